//! The steps of a stable counting sort.

use super::plan::GRAIN;
use crate::runtime::{Executor, SharedSlice, simd};
use fearless_simd::{dispatch, prelude::*, u32x4};

/// Sorts points by `slots`. `ends` is the result's `start` without its first entry.
pub fn sort(slots: &[u32], base: u32, ends: &mut [u32], index: &mut [u32]) {
    ends.fill(0);
    for_each_unrolled(slots, |_, slot| ends[slot as usize] += 1);
    counts_to_starts(ends, base);
    assert_eq!(index.len(), slots.len());
    // SAFETY: counting has checked the slots, and their ranks from `base` on are those of the index.
    unsafe {
        let entry = |at, slot: u32| (advance(ends.get_unchecked_mut(slot as usize)), at as u32 + base);
        place(slots, entry, index.as_mut_ptr().wrapping_sub(base as usize));
    }
}

/// For each word, writes a value to `to[rank]`. `entry(position, word)` gives the rank and the value.
///
/// A group's ranks are all taken before its values are written. Many virtual machines make a read wait for the addresses
/// of earlier writes, and writes miss the cache one at a time where prefetches do so together.
///
/// # Safety
/// Every rank is a place that may be written.
#[inline(always)]
pub unsafe fn place(words: &[u32], mut entry: impl FnMut(usize, u32) -> (usize, u32), to: *mut u32) {
    let (groups, rest) = words.as_chunks::<8>();
    // SAFETY: the caller's promise.
    let write = |(rank, value): (usize, u32)| unsafe { to.wrapping_add(rank).write(value) };
    for (group, &words) in groups.iter().enumerate() {
        let mut entries = [(0, 0); 8];
        for (at, taken) in entries.iter_mut().enumerate() {
            *taken = entry(8 * group + at, words[at]);
            simd::prefetch_for_write(to.wrapping_add(taken.0));
        }
        entries.into_iter().for_each(write);
    }
    (8 * groups.len()..).zip(rest).for_each(|(at, &word)| write(entry(at, word)));
}

/// Takes the next place from a cursor.
#[inline(always)]
pub fn advance(cursor: &mut u32) -> usize {
    std::mem::replace(cursor, *cursor + 1) as usize
}

/// Calls `visit(position, word)` for each. The compiler does not unroll loops that check bounds by itself.
#[inline(always)]
pub fn for_each_unrolled(words: &[u32], mut visit: impl FnMut(usize, u32)) {
    let (groups, rest) = words.as_chunks::<8>();
    for (group, &words) in groups.iter().enumerate() {
        for (at, word) in words.into_iter().enumerate() {
            visit(8 * group + at, word);
        }
    }
    rest.iter().enumerate().for_each(|(at, &word)| visit(8 * groups.len() + at, word));
}

/// Replaces each count with `first` plus the sum of those before it.
pub fn counts_to_starts(counts: &mut [u32], first: u32) {
    let (vectors, rest) = counts.as_chunks_mut::<4>();
    let mut sum = dispatch!(simd::level(), simd => {
        let mut before = u32x4::splat(simd, first);
        for vector in vectors {
            let counts = u32x4::load_array_ref(simd, vector);
            let pairs = counts + counts.shift_elements_right::<1>(0);
            let sums = pairs + pairs.shift_elements_right::<2>(0);
            (before + (sums - counts)).store_array(vector);
            before += sums[3];
        }
        before[0]
    });
    rest.iter_mut().for_each(|count| sum += std::mem::replace(count, sum));
}

pub fn fill(executor: &Executor, words: &mut [u32], value: u32) {
    let (count, words) = (words.len(), SharedSlice::new(words));
    // SAFETY: the parts do not overlap.
    executor.run_in_parts(count, 16 * GRAIN, |part| unsafe { words.part(part) }.fill(value));
}
