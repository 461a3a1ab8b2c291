//! Copies fields of scattered nodes to separate arrays, and back.

use super::{Column, Staging};
use crate::runtime::{Context, Executor, Result, ensure, share, simd};
use std::ops::Range;

/// The nodes whose fields are copied one field after another, while their cache lines stay near.
const BATCH: usize = 64;
/// The fields to copy that make a thread worth waking.
const GRAIN: usize = 1 << 14;

/// Nodes in host memory, in the order of their arrays.
pub trait Nodes: Sync {
    fn count(&self) -> usize;
    /// Gives the addresses of the nodes from `first` on.
    fn addresses(&self, first: usize, addresses: &mut [*mut u8]);
}

/// Some bytes of each node, and the array that holds them.
#[derive(Clone, Copy)]
pub struct Field {
    pub offset: usize,
    pub array: Column,
}

pub fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}

/// Fields that lie within a node, with arrays that the context can reach.
pub struct Fields {
    offsets: Vec<usize>,
    arrays: Vec<Column>,
}

impl Fields {
    pub fn new(context: &Context, fields: &[Field], node_bytes: usize, count: usize) -> Result<Self> {
        for (index, &Field { offset, array: Column { first, item_bytes: bytes } }) in fields.iter().enumerate() {
            ensure!(bytes > 0, InvalidArgument, "fields[{index}].bytes is 0; give the field's sizeof");
            ensure!(
                offset.checked_add(bytes).is_some_and(|end| end <= node_bytes),
                InvalidArgument,
                "fields[{index}] has {bytes} bytes at offset {offset}, past the end of a node of {node_bytes}"
            );
            context.check_array(format_args!("fields[{index}].array"), first, count.saturating_mul(bytes), 1)?;
        }
        let (offsets, arrays) = fields.iter().map(|field| (field.offset, field.array)).unzip();
        Ok(Self { offsets, arrays })
    }

    /// Fills the arrays. Waits.
    ///
    /// # Safety
    /// The nodes are live and are those that the fields were checked for, and the arrays overlap nothing else.
    pub unsafe fn gather(&self, staging: &mut Staging, nodes: &dyn Nodes) -> Result<()> {
        let span = |array: &Column| array.first.addr()..array.first.addr() + nodes.count() * array.item_bytes;
        for (index, array) in self.arrays.iter().enumerate() {
            let other =
                self.arrays[..index].iter().position(|other| overlap(&span(other), &span(array))).unwrap_or(index);
            ensure!(
                other == index,
                InvalidArgument,
                "fields[{index}].array overlaps fields[{other}].array; give each its own"
            );
        }
        let executor = staging.context().executor();
        // SAFETY: the caller's promise.
        unsafe {
            staging
                .upload(nodes.count(), &self.arrays, |items, parts| self.copy::<false>(&executor, nodes, items, parts))
        }
    }

    /// Writes the arrays to the nodes. Waits, and writes nothing if kernels have found a fault.
    ///
    /// # Safety
    /// As for [`gather`](Self::gather), and the nodes are distinct and writable.
    pub unsafe fn scatter(&self, staging: &mut Staging, nodes: &dyn Nodes) -> Result<()> {
        let executor = staging.context().executor();
        // SAFETY: the caller's promise.
        unsafe {
            staging
                .download(nodes.count(), &self.arrays, |items, parts| self.copy::<true>(&executor, nodes, items, parts))
        }
    }

    /// # Safety
    /// Each part holds its field of these nodes.
    unsafe fn copy<const TO_NODES: bool>(
        &self,
        executor: &Executor,
        nodes: &dyn Nodes,
        items: Range<usize>,
        parts: &[Column],
    ) -> Result<()> {
        let tasks = executor.threads_for(items.len() * parts.len(), GRAIN);
        executor.run(tasks, |task| {
            let (own, mut addresses) = (share(items.len(), tasks, task), [std::ptr::null_mut(); 2 * BATCH]);
            for first in own.clone().step_by(BATCH) {
                let known = &mut addresses[..(2 * BATCH).min(own.end - first)];
                nodes.addresses(items.start + first, known);
                let (batch, coming) = known.split_at(BATCH.min(known.len()));
                for (&offset, part) in self.offsets.iter().zip(parts) {
                    let (array, bytes) = (part.first.wrapping_add(first * part.item_bytes), part.item_bytes);
                    // SAFETY: the caller's promise, and no other task has these nodes.
                    unsafe {
                        // With a constant size, each copy becomes a move or two.
                        macro_rules! copy_sizes {
                            ($($size:literal)*) => {
                                match bytes {
                                    $($size => copy_field::<TO_NODES>(batch, coming, offset, array, $size),)*
                                    _ => copy_field::<TO_NODES>(batch, coming, offset, array, bytes),
                                }
                            };
                        }
                        copy_sizes!(1 2 4 8 12 16 24 32 48 64);
                    }
                }
            }
        });
        Ok(())
    }
}

/// # Safety
/// The nodes hold the field, and the array has an item for each.
#[inline(always)]
unsafe fn copy_field<const TO_NODES: bool>(
    nodes: &[*mut u8],
    coming: &[*mut u8],
    offset: usize,
    array: *mut u8,
    bytes: usize,
) {
    for (index, &node) in nodes.iter().enumerate() {
        simd::prefetch(coming.get(index).unwrap_or(&node).wrapping_add(offset));
        let (field, item) = (node.wrapping_add(offset), array.wrapping_add(index * bytes));
        let (to, from) = if TO_NODES { (field, item) } else { (item, field) };
        // SAFETY: the caller's promise.
        unsafe { to.copy_from_nonoverlapping(from, bytes) };
    }
}
