//! Lets host threads fill or read arrays in context memory. For a GPU the data passes through two pinned buffers, so
//! that the threads work on one piece while the link carries another.

use crate::runtime::cuda::Gpu;
use crate::runtime::{Context, Result};
use std::ops::Range;
use std::sync::Arc;

/// Large enough that a piece is worth sharing among threads, and small enough to stay in the last cache.
const PIECE_BYTES: usize = 4 << 20;
const CACHE_LINE: usize = 64;

/// An array with one item for each node.
#[derive(Clone, Copy)]
pub struct Column {
    pub first: *mut u8,
    pub item_bytes: usize,
}

// SAFETY: only an address; whoever uses it answers for that.
unsafe impl Sync for Column {}

pub struct Staging {
    context: Arc<Context>,
    pinned: *mut u8,
    /// The size of each of the two buffers.
    half_bytes: usize,
}

/// A range of items, and where each column's part of it lies in a pinned buffer.
struct Piece {
    items: Range<usize>,
    parts: Vec<Column>,
}

impl Piece {
    /// # Safety
    /// The columns hold the piece's items.
    unsafe fn copy(&self, gpu: &Gpu, columns: &[Column], is_upload: bool) -> Result<()> {
        columns.iter().zip(&self.parts).try_for_each(|(column, part)| {
            let on_gpu = column.first.wrapping_add(self.items.start * column.item_bytes);
            let (to, from) = if is_upload { (on_gpu, part.first) } else { (part.first, on_gpu) };
            // SAFETY: the caller's promise, and the part has room.
            unsafe { gpu.copy(to, from, self.items.len() * column.item_bytes) }
        })
    }
}

impl Staging {
    pub fn new(context: &Arc<Context>) -> Self {
        Self { context: Arc::clone(context), pinned: std::ptr::null_mut(), half_bytes: 0 }
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub fn bytes(&self) -> usize {
        2 * self.half_bytes
    }

    /// Calls `fill(items, parts)` for ascending ranges that cover `0..count`. Each part is host memory for one column's
    /// share of those items. Waits, but leaves any fault unreported.
    ///
    /// # Safety
    /// Each column is context memory with room for `count` items.
    pub unsafe fn upload(
        &mut self,
        count: usize,
        columns: &[Column],
        mut fill: impl FnMut(Range<usize>, &[Column]) -> Result<()>,
    ) -> Result<()> {
        let context = Arc::clone(&self.context);
        let Some(gpu) = context.gpu()? else { return fill(0..count, columns) };
        let outcome = self.pieces(&gpu, count, columns)?.try_for_each(|piece| {
            fill(piece.items.clone(), &piece.parts)?;
            // The next piece is filled where the last one lay.
            gpu.wait()?;
            // SAFETY: the caller's promise.
            unsafe { piece.copy(&gpu, columns, true) }
        });
        outcome.and(gpu.wait())
    }

    /// As [`upload`](Self::upload), but `drain` reads the parts. A fault that kernels have found is reported first, and
    /// then `drain` is never called.
    ///
    /// # Safety
    /// Each column is context memory with `count` items.
    pub unsafe fn download(
        &mut self,
        count: usize,
        columns: &[Column],
        mut drain: impl FnMut(Range<usize>, &[Column]) -> Result<()>,
    ) -> Result<()> {
        let context = Arc::clone(&self.context);
        let Some(gpu) = context.gpu()? else { return drain(0..count, columns) };
        gpu.synchronize()?;
        let mut arrived: Option<Piece> = None;
        for piece in self.pieces(&gpu, count, columns)? {
            // SAFETY: the caller's promise.
            let outcome = unsafe { piece.copy(&gpu, columns, false) };
            let outcome =
                outcome.and_then(|()| arrived.replace(piece).map_or(Ok(()), |last| drain(last.items, &last.parts)));
            outcome.and(gpu.wait())?;
        }
        arrived.map_or(Ok(()), |last| drain(last.items, &last.parts))
    }

    /// Pieces lie in the two buffers by turns.
    fn pieces(&mut self, gpu: &Gpu, count: usize, columns: &[Column]) -> Result<impl Iterator<Item = Piece>> {
        gpu.refuse_capture("wait")?;
        let item_bytes = columns.iter().map(|column| column.item_bytes).sum::<usize>();
        let step = (PIECE_BYTES / item_bytes.max(1)).max(1).min(count);
        let part_bytes = move |column: &Column| (step * column.item_bytes).next_multiple_of(CACHE_LINE);
        let needed = columns.iter().map(part_bytes).sum::<usize>();
        if needed > self.half_bytes {
            // Pinning is slow, so grow in few steps.
            let roomy = needed.next_power_of_two().min(needed.next_multiple_of(PIECE_BYTES / 8));
            self.release(gpu);
            (self.pinned, self.half_bytes) = (gpu.allocate_pinned(2 * roomy)?, roomy);
        }
        let halves = [self.pinned, self.pinned.wrapping_add(self.half_bytes)].into_iter().cycle();
        Ok((0..count).step_by(step.max(1)).zip(halves).map(move |(first, mut free)| {
            let parts = columns.iter().map(|column| {
                let part = Column { first: free, ..*column };
                free = free.wrapping_add(part_bytes(column));
                part
            });
            Piece { items: first..count.min(first + step), parts: parts.collect() }
        }))
    }

    fn release(&mut self, gpu: &Gpu) {
        if std::mem::take(&mut self.half_bytes) > 0 {
            // SAFETY: every transfer waits for its last copy.
            unsafe { gpu.free_pinned(self.pinned) };
        }
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if let Ok(Some(gpu)) = Arc::clone(&self.context).gpu() {
            self.release(&gpu);
        }
    }
}
