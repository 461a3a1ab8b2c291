//! Splits particles into compact parts along the Hilbert curve, each with a halo.

pub mod cut;
mod halos;
mod job;
mod locate;
mod space;
mod tree;

pub use halos::{Group, Halos, NOBODY};
pub use locate::{Located, Locator};
pub use space::Space;
pub use tree::{Leaf, Tree};
