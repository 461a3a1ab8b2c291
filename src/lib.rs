//! Cellfold turns a simulation's irregular data into ordered arrays, on CPUs and NVIDIA GPUs.
//!
//! Imports point one way: [`ffi`], then the topics, then [`geometry`] and [`runtime`].

pub mod cells;
pub mod domain;
pub mod ffi;
pub mod geometry;
pub mod hilbert;
pub mod links;
pub mod neighbors;
pub mod nodes;
pub mod partition;
pub mod reorder;
pub mod runtime;
pub mod sort;
pub mod structures;
