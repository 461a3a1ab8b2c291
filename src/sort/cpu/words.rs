//! A vector quicksort of 32-bit words, for as many as fit in the nearest caches.

use super::column::CACHE_LINE;
use super::network::{self, OVERRUN, lanes_below};
use super::segments::Bounds;
use crate::runtime::simd;
use fearless_simd::{dispatch, prelude::*};

/// The most words in one sort.
pub const CAPACITY: usize = 1 << 15;
/// After this many levels a pivot halves the range of values instead, which bounds the depth on any input.
const SAMPLED_LEVELS: u32 = 16;

pub type Words = [u32; CAPACITY + OVERRUN];

/// The most words that need no pivot, which is also the length that costs least for each word.
pub fn network_capacity() -> usize {
    dispatch!(simd::level(), simd => network::capacity(simd))
}

/// Sorts each segment of `words` into the same place of `sorted`, which also loses [`OVERRUN`] words after the last.
/// `words` and `spare` are lost. As many words from `coming` on are prefetched, a few for each segment: a processor
/// drops most of a burst.
pub fn sort(words: &mut Words, spare: &mut Words, sorted: &mut Words, bounds: Bounds, coming: Option<*const u32>) {
    dispatch!(simd::level(), simd => sort_segments(simd, [words, spare, sorted], bounds, coming));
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
fn sort_segments<S: Simd>(
    simd: S,
    [words, spare, sorted]: [&mut Words; 3],
    bounds: Bounds,
    coming: Option<*const u32>,
) {
    let (mut segment, mut first, mut asked) = (0, bounds.start(0), 0);
    let is_small = |count: usize| (S::u32s::LEN + 1..=network::capacity(simd) / 2).contains(&count);
    while segment < bounds.count() {
        let count = bounds.start(segment + 1) - first;
        while let Some(coming) = coming.filter(|_| asked < first + count) {
            simd::prefetch(coming.wrapping_add(asked));
            asked += CACHE_LINE / size_of::<u32>();
        }
        if count <= S::u32s::LEN {
            network::sort(simd, &words[first..], &mut sorted[first..], count);
        } else {
            let next = if segment + 1 < bounds.count() { bounds.rows(segment + 1..segment + 2).len() } else { 0 };
            if is_small(count) && is_small(next) {
                network::sort_two(simd, &words[first..], &mut sorted[first..], [count, next]);
                (segment, first) = (segment + 1, first + next);
            } else {
                quicksort(simd, words, spare, sorted, Part { first, count, least: 0, greatest: u32::MAX, level: 0 });
            }
        }
        (segment, first) = (segment + 1, first + count);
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
            let pivot = if level < SAMPLED_LEVELS { sample_pivot(simd, from) } else { least.midpoint(greatest) };
            let pivot = pivot.min(greatest - 1);
            let (low, level) = (split(simd, from, to, pivot), level + 1);
            quicksort(simd, spare, words, sorted, Part { first, count: low, least, greatest: pivot, level });
            let high = Part { first: first + low, count: count - low, least: pivot + 1, greatest, level };
            quicksort(simd, spare, words, sorted, high);
        },
    );
}

#[inline(always)]
fn sample_pivot<S: Simd>(simd: S, words: &[u32]) -> u32 {
    let lanes = S::u32s::LEN;
    let load = |at: usize| S::u32s::from_slice(simd, &words[at..][..lanes]);
    let (first, middle, last) = (load(0), load(words.len() / 2), load(words.len() - lanes));
    let medians = first.min(last).max(first.max(last).min(middle));
    // Just past a network's capacity, two halves would each leave one half empty. An uneven split fits a smaller one.
    let uneven = words.len() <= network::capacity(simd) * 4 / 3;
    network::sort_lanes(simd, medians)[if uneven { lanes * 3 / 4 } else { lanes / 2 }]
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
        let (front, back) = to_both_ends(simd, words, is_low);
        // SAFETY: the gap from `low` to `high` is as long as the words left, which are two vectors or more.
        unsafe {
            front.store_slice(to.get_unchecked_mut(low..low + lanes));
            back.store_slice(to.get_unchecked_mut(high - lanes..high));
        }
        let lows = is_low.to_bitmask().count_ones() as usize;
        (low, high) = (low + lows, high + lows - lanes);
    }

    let words = S::u32s::from_slice(simd, last);
    let is_low = words.simd_le(pivot);
    words.compress_merge(is_low, words.compress(!is_low).reverse()).store_slice(&mut to[low..][..lanes]);
    low + is_low.to_bitmask().count_ones() as usize
}

/// One vector that starts with the low words, and one that ends with the others.
#[inline(always)]
fn to_both_ends<S: Simd>(simd: S, words: S::u32s, is_low: S::mask32s) -> (S::u32s, S::u32s) {
    // AVX2 compresses by a table, so one permutation may as well do both ends.
    #[cfg(target_arch = "x86_64")]
    if let fearless_simd::Level::Avx2(avx2) = simd.level() {
        use fearless_simd::{Avx2, u32x8};
        fearless_simd::kernel!(
            #[inline(always)]
            fn permute(avx2: Avx2, words: u32x8<Avx2>, lanes: u32x8<Avx2>) -> u32x8<Avx2> {
                std::arch::x86_64::_mm256_permutevar8x32_epi32(words.into(), lanes.into()).simd_into(avx2)
            }
        );
        let lanes = u32x8::splat(avx2, LOW_LANES_FIRST[is_low.to_bitmask() as usize % 256]);
        let lanes = lanes >> u32x8::from_fn(avx2, |lane| 4 * lane as u32);
        let both = permute(avx2, u32x8::from_slice(avx2, words.as_slice()), lanes);
        let both = S::u32s::from_slice(simd, both.as_slice());
        return (both, both);
    }
    (words.compress(is_low), words.compress(!is_low).reverse())
}

/// For each mask of 8 lanes, the numbers of its set lanes and then of the others, 4 bits each.
#[cfg(target_arch = "x86_64")]
static LOW_LANES_FIRST: [u32; 256] = {
    let (mut table, mut entry) = ([0; 256], 0);
    while entry < 256 * 8 {
        let (mask, lane): (u32, u32) = (entry / 8, entry % 8);
        let lows_before = (mask & ((1 << lane) - 1)).count_ones();
        let place = if mask >> lane & 1 == 1 { lows_before } else { mask.count_ones() + lane - lows_before };
        table[mask as usize] |= lane << (4 * place);
        entry += 1;
    }
    table
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halving_the_range_sorts_words_that_defeat_the_samples() {
        let count = 5000;
        let [mut words, mut spare, mut sorted] = [(); 3].map(|()| Box::new([0; CAPACITY + OVERRUN]));
        for (at, word) in (0_u32..).zip(&mut words[..count]) {
            *word = if at % 7 == 0 { u32::MAX } else { at.wrapping_mul(0x9e37_79b9) >> (at % 32) };
        }
        let mut wanted = words[..count].to_vec();
        wanted.sort_unstable();
        let part = Part { first: 0, count, least: 0, greatest: u32::MAX, level: SAMPLED_LEVELS };
        dispatch!(simd::level(), simd => quicksort(simd, &mut words, &mut spare, &mut sorted, part));
        assert_eq!(sorted[..count], wanted);
    }
}
