//! The caller's structs in host memory: where they lie, and copies of their fields in context memory.

mod blocks;
mod fields;
mod staging;

pub use blocks::{Block, Blocks, Landing};
pub use fields::{Field, Fields, Nodes, overlap};
pub use staging::{Column, Staging};
