//! Where a node keeps its pointers.

use crate::runtime::{Result, checked_index_base, ensure};
use std::ops::Range;

pub const POINTER_BYTES: usize = 8;
const MAX_NODE_BYTES: usize = 1 << 30;

/// Adjacent pointers in a node.
#[derive(Clone, Copy)]
pub struct PointerField {
    pub offset: usize,
    pub count: usize,
    /// The byte of its node that each points at.
    pub target: usize,
}

impl PointerField {
    fn end(&self) -> usize {
        self.offset + self.count * POINTER_BYTES
    }

    pub fn offsets(&self) -> impl Iterator<Item = usize> {
        (self.offset..self.end()).step_by(POINTER_BYTES)
    }
}

pub struct NodeLayout {
    pub node_bytes: usize,
    pub index_base: u32,
    /// Ascending, with neighbors of the same target joined, since each takes a pass.
    pub pointers: Vec<PointerField>,
}

impl NodeLayout {
    pub fn new(node_bytes: usize, index_base: u32, mut pointers: Vec<PointerField>) -> Result<Self> {
        ensure!(node_bytes > 0, InvalidArgument, "layout.node_bytes is 0; give the sizeof of your struct");
        ensure!(
            node_bytes <= MAX_NODE_BYTES,
            Limit,
            "layout.node_bytes is {node_bytes}, past the limit of {MAX_NODE_BYTES}"
        );
        for (index, field @ &PointerField { offset, count, target }) in pointers.iter().enumerate() {
            ensure!(
                offset < node_bytes && field.end() <= node_bytes,
                InvalidArgument,
                "layout.pointers[{index}] has {count} pointers at offset {offset}, past the end of a node of {node_bytes} bytes"
            );
            ensure!(
                offset.is_multiple_of(POINTER_BYTES) && node_bytes.is_multiple_of(POINTER_BYTES),
                InvalidArgument,
                "layout.pointers[{index}].offset is {offset} in nodes of {node_bytes} bytes; a kernel needs both to be \
                 multiples of {POINTER_BYTES}, so do not pack the struct"
            );
            ensure!(
                target < node_bytes,
                InvalidArgument,
                "layout.pointers[{index}].target_offset is {target}, past the end of a node of {node_bytes} bytes"
            );
        }
        pointers.sort_by_key(|field| field.offset);
        for pair in pointers.windows(2) {
            let (lower, upper) = (pair[0].offset, pair[1].offset);
            ensure!(
                pair[0].end() <= upper,
                InvalidArgument,
                "layout.pointers at offsets {lower} and {upper} overlap; declare each pointer once"
            );
        }
        pointers.dedup_by(|upper, lower| {
            let joins = lower.end() == upper.offset && lower.target == upper.target;
            lower.count += if joins { upper.count } else { 0 };
            joins
        });
        Ok(Self { node_bytes, index_base: checked_index_base(index_base)?, pointers })
    }

    /// The pointers that make up `fields[index]`, which has these bytes, or `None` if it is plain data.
    pub fn pointers_in(&self, index: usize, bytes: Range<usize>) -> Result<Option<PointerField>> {
        let Some(field) = self.pointers.iter().find(|field| field.offset < bytes.end && bytes.start < field.end())
        else {
            return Ok(None);
        };
        let whole = bytes.start.is_multiple_of(POINTER_BYTES) && bytes.end.is_multiple_of(POINTER_BYTES);
        ensure!(
            whole && field.offset <= bytes.start && bytes.end <= field.end(),
            InvalidArgument,
            "fields[{index}], bytes {bytes:?} of a node, mixes the pointers at offset {} with other bytes; give them a \
             field of their own",
            field.offset.max(bytes.start / POINTER_BYTES * POINTER_BYTES)
        );
        Ok(Some(PointerField { offset: bytes.start, count: bytes.len() / POINTER_BYTES, target: field.target }))
    }
}
