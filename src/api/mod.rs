//! The safe API: slices and lifetimes around the C API, which does the checking and the work.

mod cells;
mod geometry;
mod handle;
mod hilbert;
mod lists;
mod neighbors;
mod partition;
mod reorder;
mod scalar;
mod sort;

pub use crate::geometry::layout::{cellfold_grid, cellfold_grid_axis};
pub use crate::runtime::{Error, ErrorKind, Result};
pub use bytemuck::Pod;
pub use cells::{CellList, CellOptions};
pub use geometry::{Points, SimulationBox};
pub use handle::Context;
pub use hilbert::{Curve, Hilbert, HilbertOptions, Keys};
pub use lists::{LinkStyle, ListOptions, Lists};
pub use neighbors::{NeighborList, NeighborOptions, Sets};
pub use partition::{Chunk, Partition};
pub use reorder::Reorderer;
pub use scalar::{Integer, Real, Scalar};
pub use sort::{Segments, SortOptions, Sorter};
