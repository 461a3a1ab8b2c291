//! The caller's structs in host memory: where they lie, and copies of their fields in context memory.

mod blocks;
mod fields;
mod staging;

pub use blocks::{Block, Blocks, Landing};
pub use fields::{Field, Fields, Nodes, overlap};
pub use staging::{Column, Staging};

/// No node lies in the first page or among the kernel's addresses, so a pointer there is a marker such as `(node *)-1`.
#[inline(always)]
pub fn can_be_node(address: usize) -> bool {
    (4096..isize::MAX as usize).contains(&address)
}
