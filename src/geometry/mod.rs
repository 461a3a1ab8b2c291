//! Points, boxes and grids.

pub mod batch;
pub mod bounds;
pub mod estimate;
mod frame;
mod grid;
pub mod job;
pub mod layout;
pub mod placing;
mod points;

pub use frame::{Frame, SimulationBox, cross, dot};
pub use grid::{Grid, Location};
pub use points::{Points, Real, Scalar, describe_bad_point};
