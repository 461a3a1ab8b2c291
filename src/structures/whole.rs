//! Moves whole nodes between the caller's blocks and one array in context memory.

use crate::nodes::{Blocks, Column, Nodes, Staging};
use crate::runtime::{Executor, Result};
use std::ops::Range;

/// The bytes that make a thread worth waking.
const GRAIN: usize = 1 << 19;

/// # Safety
/// The nodes are live, and `array` has room for them.
pub unsafe fn upload(staging: &mut Staging, blocks: &Blocks, array: *mut u8) -> Result<()> {
    let (executor, column) = (staging.context().executor(), Column { first: array, item_bytes: blocks.node_bytes() });
    // SAFETY: the caller's promise.
    unsafe {
        staging
            .upload(blocks.count(), &[column], |nodes, parts| copy::<false>(&executor, blocks, nodes, &parts[0], None))
    }
}

/// Writes all bytes of each node, or `only` these.
///
/// # Safety
/// The nodes are live and writable, `array` holds as many, and the ranges lie within a node.
pub unsafe fn download(
    staging: &mut Staging,
    blocks: &Blocks,
    array: *mut u8,
    only: Option<&[Range<usize>]>,
) -> Result<()> {
    let (executor, column) = (staging.context().executor(), Column { first: array, item_bytes: blocks.node_bytes() });
    // SAFETY: the caller's promise.
    unsafe {
        staging
            .download(blocks.count(), &[column], |nodes, parts| copy::<true>(&executor, blocks, nodes, &parts[0], only))
    }
}

/// # Safety
/// `part` is host memory for these nodes.
unsafe fn copy<const TO_BLOCKS: bool>(
    executor: &Executor,
    blocks: &Blocks,
    nodes: Range<usize>,
    part: &Column,
    only: Option<&[Range<usize>]>,
) -> Result<()> {
    executor.run_in_parts(nodes.len(), GRAIN.div_ceil(part.item_bytes), |own| {
        let Column { first, item_bytes } = *part;
        for (piece, in_block) in blocks.pieces(nodes.start + own.start..nodes.start + own.end) {
            let in_part = first.wrapping_add((piece.start - nodes.start) * item_bytes);
            let (to, from) = if TO_BLOCKS { (in_block, in_part) } else { (in_part, in_block) };
            // SAFETY: the caller's promise, and no other task has these nodes.
            let copy_bytes =
                |at: usize, bytes: usize| unsafe { to.add(at).copy_from_nonoverlapping(from.add(at), bytes) };
            match only {
                None => copy_bytes(0, piece.len() * item_bytes),
                Some(ranges) => (0..piece.len()).for_each(|node| {
                    ranges.iter().for_each(|range| copy_bytes(node * item_bytes + range.start, range.len()))
                }),
            }
        }
    });
    Ok(())
}
