//! The steps of a stable counting sort.

use super::plan::GRAIN;
use crate::runtime::{Executor, SharedSlice, simd};
use fearless_simd::{dispatch, prelude::*, u32x4};

/// Sorts points by `slots`. `ends` is the result's `start` without its first entry.
pub fn sort(slots: &[u32], base: u32, ends: &mut [u32], index: &mut [u32]) {
    ends.fill(0);
    for_each_unrolled(slots, |_, slot| ends[slot as usize] += 1);
    counts_to_starts(ends, base);
    for_each_unrolled(slots, |at, slot| index[advance(&mut ends[slot as usize]) - base as usize] = at as u32 + base);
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
