//! The fields of the caller's structs, and the blocks that the structs lie in.

use super::arguments::{read_struct, slice};
use crate::nodes::{Blocks, Column, Field};
use crate::runtime::{Result, ensure};
use std::ffi::c_void;

const MAX_FIELDS: usize = 4096;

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
    ensure!(count <= MAX_FIELDS, Limit, "field_count is {count}, past the limit of {MAX_FIELDS}; join adjacent fields");
    let mut stride = 0;
    let read = |index| {
        // SAFETY: the caller's promise.
        let given = unsafe { read_struct(&format!("fields[{index}]"), fields.wrapping_byte_add(index * stride))? };
        stride = if index == 0 { given.size as usize } else { stride };
        Ok(Field {
            offset: given.offset,
            array: Column { first: given.array.cast(), item_bytes: given.bytes as usize },
        })
    };
    (0..count).map(read).collect()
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
    let (blocks_name, lengths_name) = (format!("{name}.blocks"), format!("{name}.block_lengths"));
    // SAFETY: the caller's promise.
    let (blocks, lengths) = unsafe { (slice(&blocks_name, blocks, count)?, slice(&lengths_name, lengths, count)?) };
    Blocks::new(&blocks_name, node_bytes, blocks.iter().zip(lengths).map(|(block, &length)| (block.cast(), length)))
}
