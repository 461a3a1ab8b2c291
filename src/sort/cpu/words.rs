//! A vector quicksort of 32-bit words, for as many as fit in the nearest caches.

use super::network::{self, OVERRUN, lanes_below};
use super::segments::Bounds;
use crate::runtime::simd;
use fearless_simd::{dispatch, prelude::*};

/// The most words in one sort.
pub const CAPACITY: usize = 8192;
/// After this many levels a pivot halves the range of values instead, which bounds the depth on any input.
const SAMPLED_LEVELS: u32 = 16;

pub type Words = [u32; CAPACITY + OVERRUN];

/// The length of segment that costs least for each word, or down to half of it.
pub fn best_length() -> usize {
    dispatch!(simd::level(), simd => network::capacity(simd)) * 4 / 5
}

/// Sorts each segment of `words` into the same place of `sorted`, which also loses [`OVERRUN`] words after the last.
/// `words` and `spare` are lost.
pub fn sort(words: &mut Words, spare: &mut Words, sorted: &mut Words, bounds: Bounds) {
    dispatch!(simd::level(), simd => sort_segments(simd, words, spare, sorted, bounds));
}

/// Words that are still to be sorted, all from `least` to `greatest`.
#[derive(Clone, Copy)]
struct Part {
    first: usize,
    count: usize,
    least: u32,
    greatest: u32,
    level: u32,
}

#[inline(always)]
fn sort_segments<S: Simd>(simd: S, words: &mut Words, spare: &mut Words, sorted: &mut Words, bounds: Bounds) {
    let mut first = bounds.start(0);
    for segment in 1..=bounds.count() {
        let count = bounds.start(segment) - first;
        if count > 2 * S::u32s::LEN {
            quicksort(simd, words, spare, sorted, Part { first, count, least: 0, greatest: u32::MAX, level: 0 });
        } else if count > 1 {
            network::sort(simd, &words[first..], &mut sorted[first..], count);
        } else {
            sorted[first] = words[first];
        }
        first += count;
    }
}

/// The parts finish from left to right, so each overwrites what the one before wrote past its end.
#[inline(never)]
fn quicksort<S: Simd>(simd: S, words: &mut Words, spare: &mut Words, sorted: &mut Words, part: Part) {
    simd.vectorize(
        #[inline(always)]
        || {
            let Part { first, count, least, greatest, level } = part;
            if count <= network::capacity(simd) {
                return network::sort(simd, &words[first..], &mut sorted[first..], count);
            }
            if least == greatest {
                return sorted[first..][..count].fill(least);
            }
            let (from, to) = (&words[first..][..count], &mut spare[first..][..count]);
            let pivot = if level < SAMPLED_LEVELS { sample_median(simd, from) } else { least.midpoint(greatest) };
            let pivot = pivot.min(greatest - 1);
            let (low, level) = (split(simd, from, to, pivot), level + 1);
            quicksort(simd, spare, words, sorted, Part { first, count: low, least, greatest: pivot, level });
            let high = Part { first: first + low, count: count - low, least: pivot + 1, greatest, level };
            quicksort(simd, spare, words, sorted, high);
        },
    );
}

#[inline(always)]
fn sample_median<S: Simd>(simd: S, words: &[u32]) -> u32 {
    let lanes = S::u32s::LEN;
    let load = |at: usize| S::u32s::from_slice(simd, &words[at..][..lanes]);
    let (first, middle, last) = (load(0), load(words.len() / 2), load(words.len() - lanes));
    let medians = first.min(last).max(first.max(last).min(middle));
    network::sort_lanes(simd, medians)[lanes / 2]
}

/// Puts the words up to `pivot` first, and counts them. There are at least three vectors of words.
#[inline(always)]
fn split<S: Simd>(simd: S, from: &[u32], to: &mut [u32], pivot: u32) -> usize {
    let lanes = S::u32s::LEN;
    let (odd, mut low, mut high) = (from.len() % lanes, 0, to.len());
    // Whole vectors are stored at both ends; their unused lanes fall in the gap between, which is filled later.
    let words = S::u32s::from_slice(simd, &from[..lanes]);
    let (real, is_low) = (lanes_below(simd, odd as i32), words.simd_le(pivot));
    words.compress(is_low & real).store_slice(&mut to[..lanes]);
    words.compress(!is_low & real).reverse().store_slice(&mut to[high - lanes..]);
    low += (is_low & real).to_bitmask().count_ones() as usize;
    high -= odd - low;

    let (middle, last) = from[odd..].split_at(from.len() - odd - lanes);
    for words in middle.chunks_exact(lanes) {
        let words = S::u32s::from_slice(simd, words);
        let is_low = words.simd_le(pivot);
        // SAFETY: the gap from `low` to `high` is as long as the words left, which are two vectors or more.
        unsafe {
            words.compress(is_low).store_slice(to.get_unchecked_mut(low..low + lanes));
            words.compress(!is_low).reverse().store_slice(to.get_unchecked_mut(high - lanes..high));
        }
        let lows = is_low.to_bitmask().count_ones() as usize;
        (low, high) = (low + lows, high + lows - lanes);
    }

    let words = S::u32s::from_slice(simd, last);
    let is_low = words.simd_le(pivot);
    words.compress_merge(is_low, words.compress(!is_low).reverse()).store_slice(&mut to[low..][..lanes]);
    low + is_low.to_bitmask().count_ones() as usize
}
