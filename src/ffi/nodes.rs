//! The fields of the caller's structs, and the blocks that the structs lie in.

use super::arguments::{read_each, slice};
use crate::nodes::{Blocks, Column, Field};
use crate::runtime::Result;
use std::ffi::c_void;

/// A field of your struct, and the array that holds it for every node.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_field {
    pub size: u32,
    /// The field's `sizeof`. Adjacent fields, such as x, y and z, may be taken as one.
    pub bytes: u32,
    /// The field's `offsetof`.
    pub offset: usize,
    /// Your array, in context memory, with `bytes` bytes for each node.
    pub array: *mut c_void,
}

/// # Safety
/// `fields` is null or holds `count` structs, each as large as the first says.
pub(super) unsafe fn read_fields(fields: *const cellfold_field, count: usize) -> Result<Vec<Field>> {
    let field = |given: cellfold_field| Field {
        offset: given.offset,
        array: Column { first: given.array.cast(), item_bytes: given.bytes as usize },
    };
    // SAFETY: the caller's promise.
    unsafe { read_each("fields", fields, count, |_, given| Ok(field(given))) }
}

/// `name` is the descriptor that holds `blocks` and `block_lengths`. `node_bytes` is not zero.
///
/// # Safety
/// Each array is null or holds `count` entries.
pub(super) unsafe fn read_blocks(
    name: &str,
    node_bytes: usize,
    blocks: *const *mut c_void,
    lengths: *const u64,
    count: usize,
) -> Result<Blocks> {
    let (blocks_name, lengths_name) = (format_args!("{name}.blocks"), format_args!("{name}.block_lengths"));
    // SAFETY: the caller's promise.
    let (blocks, lengths) = unsafe { (slice(blocks_name, blocks, count)?, slice(lengths_name, lengths, count)?) };
    Blocks::new(blocks_name, node_bytes, blocks.iter().zip(lengths).map(|(block, &length)| (block.cast(), length)))
}
