//! Reordering on the CPU: checks the order, and runs the steps in turn.

mod lists;
mod moving;

pub use moving::{copy_picked, copy_straight};

use super::job::{REORDER_ENTRY_OUT_OF_RANGE, REORDER_ENTRY_REPEATED};
use super::{Order, Request};
use crate::runtime::{Executor, Fault, Unsigned, share, simd};
use fearless_simd::dispatch;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};

/// The elements that are worth waking a thread for.
const GRAIN: usize = 1 << 15;

type Outcome = Result<(), Fault>;

/// Shares `0..count` over the threads.
fn try_in_parts(executor: &Executor, count: usize, task: impl Fn(Range<usize>) -> Outcome + Sync) -> Outcome {
    let parts = executor.threads_for(count, GRAIN);
    executor.try_run(parts, |part| task(share(count, parts, part)))
}

/// # Safety
/// As for [`std::slice::from_raw_parts_mut`], but `first` may be null if `count` is zero.
unsafe fn slice_mut<'a, T>(first: *mut u8, count: usize) -> &'a mut [T] {
    // SAFETY: the caller's promise.
    if count == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(first.cast(), count) } }
}

/// An order whose entries are in range.
#[derive(Clone, Copy)]
struct Checked<'a, E> {
    entries: &'a [E],
    base: usize,
}

impl<'a, E: Unsigned> Checked<'a, E> {
    fn new(executor: &Executor, entries: &'a [E], order: &Order) -> Result<Self, Fault> {
        let (base, limit) = (u64::from(order.index_base), order.source_count as u64);
        let from_zero = |entry: E| E::truncate(entry.into().wrapping_sub(base));
        try_in_parts(executor, entries.len(), |mut range| {
            let part = &entries[range.clone()];
            let greatest = dispatch!(simd::level(), _simd => part.iter().fold(E::truncate(0), |most, &entry| most.max(from_zero(entry))));
            if greatest.into() < limit {
                return Ok(());
            }
            range.find(|&place| from_zero(entries[place]).into() >= limit).map_or(Ok(()), |place| {
                let values = [entries[place].into(), base << 32 | limit];
                Err(Fault { code: REORDER_ENTRY_OUT_OF_RANGE, element: place as u64, values })
            })
        })?;
        Ok(Self { entries, base: base as usize })
    }

    /// Counted from 0.
    #[inline(always)]
    fn pick(self, entry: E) -> usize {
        entry.into() as usize - self.base
    }

    /// Entries are distinct if they mark as many bytes as there are of them.
    fn check_distinct(self, executor: &Executor, marks: &mut [u8]) -> Outcome {
        marks.fill(0);
        // SAFETY: an atomic byte has a byte's layout, and the borrow is exclusive.
        let shared = unsafe { &*(std::ptr::from_mut(marks) as *const [AtomicU8]) };
        executor.run_in_parts(self.entries.len(), GRAIN, |range| {
            // Copies, which no store can change, so that the loop need not read them again.
            let (order, marks, (groups, rest)) = (self, shared, self.entries[range].as_chunks::<8>());
            // SAFETY: the entries are in range.
            let mark = move |entry: E| unsafe { marks.get_unchecked(order.pick(entry)) }.store(1, Relaxed);
            for group in groups {
                simd::prefetch(group.as_ptr().wrapping_add(512));
                (*group).into_iter().for_each(mark);
            }
            rest.iter().copied().for_each(mark);
        });
        let marked = AtomicUsize::new(0);
        executor.run_in_parts(marks.len(), GRAIN, |range| {
            let sum = |chunk: &[u8]| usize::from(chunk.iter().sum::<u8>());
            marked.fetch_add(marks[range].chunks(128).map(sum).sum(), Relaxed);
        });
        if marked.into_inner() == self.entries.len() {
            return Ok(());
        }
        let again = self.entries.iter().position(|&entry| std::mem::take(&mut marks[self.pick(entry)]) == 0);
        let again = again.expect("some entry repeats");
        let first = self.entries.iter().position(|&entry| entry == self.entries[again]).expect("it is there");
        Err(Fault {
            code: REORDER_ENTRY_REPEATED,
            element: again as u64,
            values: [self.entries[again].into(), first as u64],
        })
    }
}

/// # Safety
/// As for [`run`], and the entries are of type `E`.
unsafe fn run_with<E: Unsigned>(executor: &Executor, request: &Request, scratch: *mut u8) -> Outcome {
    let Order { entries, count, source_count, .. } = request.order;
    // SAFETY: the caller's promise. Each use of the scratch ends before the next begins.
    unsafe {
        let entries: &[E] = if count == 0 { &[] } else { std::slice::from_raw_parts(entries.cast(), count) };
        let order = Checked::new(executor, entries, &request.order)?;
        if request.needs_distinct_entries() {
            order.check_distinct(executor, slice_mut(scratch, source_count))?;
        }
        if !request.lists.is_empty() {
            lists::renumber(executor, request, order, slice_mut(scratch, source_count))?;
        }
        moving::move_arrays(executor, request, order, scratch);
    }
    Ok(())
}

/// # Safety
/// The request is checked, and `scratch` has the room that it asks for.
pub unsafe fn run(executor: &Executor, request: &Request, scratch: *mut u8) -> Outcome {
    let run = if request.order.entry_bytes == 4 { run_with::<u32> } else { run_with::<u64> };
    // SAFETY: the caller's promise.
    unsafe { run(executor, request, scratch) }
}
