//! Cellfold turns a simulation's irregular data into ordered arrays, on CPUs and NVIDIA GPUs.
//!
//! The types here are a safe API for the CPU. [`ffi`] is the whole C API, the GPU included.
//!
//! ```
//! use cellfold::{Context, NeighborList, NeighborOptions, SimulationBox};
//!
//! let positions = [[0.5, 1.0, 1.0], [9.5, 1.0, 1.0], [5.0, 5.0, 5.0]];
//! let mut list = NeighborList::new(&Context::new(4)?, 1.5, NeighborOptions::default())?;
//! list.build(&positions, &SimulationBox::periodic([10.0; 3]))?;
//! assert_eq!(list.row(0), [1]);
//! # Ok::<(), cellfold::Error>(())
//! ```

mod api;
mod cells;
mod domain;
pub mod ffi;
mod geometry;
mod hilbert;
mod links;
mod neighbors;
mod nodes;
mod partition;
mod reorder;
mod runtime;
mod sort;
mod structures;

pub use api::*;

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct Manual;
