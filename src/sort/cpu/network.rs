//! Bitonic networks that sort 32-bit words in 1 to 16 vector registers.

use super::schedule::{Schedule, Step, schedule};
use fearless_simd::prelude::*;
use std::marker::PhantomData;

const MOST_REGISTERS: usize = 16;
const MOST_LANES: usize = 16;
/// How far past its words the network may read and write.
pub const OVERRUN: usize = MOST_REGISTERS / 2 * MOST_LANES;

/// The most words that the network sorts.
#[inline(always)]
pub fn capacity<S: Simd>(_: S) -> usize {
    MOST_REGISTERS * S::u32s::LEN
}

/// Sorts the first `count` of `from` into `to`. Both have [`OVERRUN`] more words, which `to` loses.
#[inline(always)]
pub fn sort<S: Simd>(simd: S, from: &[u32], to: &mut [u32], count: usize) {
    match count.div_ceil(S::u32s::LEN) {
        0 | 1 => sort_lanes(simd, load_padded(simd, from, count as i32)).store_slice(&mut to[..S::u32s::LEN]),
        2 => sort_in::<S, 2, 2>(simd, from, to, &[count]),
        3 | 4 => sort_in::<S, 4, 4>(simd, from, to, &[count]),
        5..=8 => sort_in::<S, 8, 8>(simd, from, to, &[count]),
        _ => sort_in::<S, 16, 16>(simd, from, to, &[count]),
    }
}

/// As [`sort`], for two adjacent runs of at most half the capacity. One small network alone mostly waits for itself.
#[inline(always)]
pub fn sort_two<S: Simd>(simd: S, from: &[u32], to: &mut [u32], counts: [usize; 2]) {
    match counts[0].max(counts[1]).div_ceil(S::u32s::LEN) {
        0..=2 => sort_in::<S, 2, 4>(simd, from, to, &counts),
        3 | 4 => sort_in::<S, 4, 8>(simd, from, to, &counts),
        _ => sort_in::<S, 8, 16>(simd, from, to, &counts),
    }
}

#[inline(always)]
pub fn sort_lanes<S: Simd>(simd: S, mut words: S::u32s) -> S::u32s {
    macro_rules! merge {
        ($mirror:literal $(, $distance:literal)*) => {
            if $mirror < S::u32s::LEN {
                words = order_lanes(simd, words, $mirror);
                $(words = order_lanes(simd, words, $distance);)*
            }
        };
    }
    merge!(1);
    merge!(3, 1);
    merge!(7, 2, 1);
    merge!(15, 4, 2, 1);
    words
}

/// Which lanes are below `count`.
#[inline(always)]
pub fn lanes_below<S: Simd>(simd: S, count: i32) -> S::mask32s {
    S::i32s::from_fn(simd, |lane| lane as i32).simd_lt(count)
}

#[inline(always)]
fn load_padded<S: Simd>(simd: S, from: &[u32], count: i32) -> S::u32s {
    lanes_below(simd, count).select(S::u32s::from_slice(simd, &from[..S::u32s::LEN]), S::u32s::splat(simd, u32::MAX))
}

struct Network<S, const R: usize>(PhantomData<S>);

impl<S: Simd, const R: usize> Network<S, R> {
    const SCHEDULE: Schedule = schedule(R, S::u32s::LEN);
}

/// Sorts one run, or two, in `R` of `ALL` registers each. A lone run fills more than half of them.
#[cfg_attr(optimized, inline(always))]
fn sort_in<S: Simd, const R: usize, const ALL: usize>(simd: S, from: &[u32], to: &mut [u32], counts: &[usize]) {
    let lanes = S::u32s::LEN;
    let span = |run: usize| run * counts[0]..run * counts[0] + R * lanes;
    let mut registers = [S::u32s::splat(simd, 0); ALL];
    for (r, register) in registers.iter_mut().enumerate() {
        let real = if R == ALL && r < R / 2 { lanes as i32 } else { counts[r / R] as i32 - (r % R * lanes) as i32 };
        *register = load_padded(simd, &from[span(r / R)][r % R * lanes..], real);
    }
    // Spelled out, since the registers stay out of memory only if every index is a constant.
    macro_rules! steps {
        ($($step:literal)*) => {$(
            if const { Network::<S, R>::SCHEDULE.steps[$step].pair != 0 } {
                apply::<S, R, ALL, $step>(simd, &mut registers);
            }
        )*};
    }
    steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39);
    for r in 0..ALL {
        let sorted = registers[r / R * R + const { Network::<S, R>::SCHEDULE.registers }[r % R]];
        sorted.store_slice(&mut to[span(r / R)][r % R * lanes..][..lanes]);
    }
}

// Inlined without optimization, the steps would take megabytes of stack.
#[cfg_attr(optimized, inline(always))]
fn apply<S: Simd, const R: usize, const ALL: usize, const STEP: usize>(simd: S, registers: &mut [S::u32s; ALL]) {
    let Step { pair, trade, mirror_registers, mirror_lanes, compare } = const { Network::<S, R>::SCHEDULE.steps[STEP] };
    let before = *registers;
    for index in 0..ALL / 2 {
        let lower = index + (index & pair.wrapping_neg());
        let (low, _) = traded(simd, before[lower], before[lower | pair], trade);
        let (_, high) = traded(simd, before[lower ^ mirror_registers], before[lower ^ mirror_registers | pair], trade);
        let high = swap_lanes(simd, high, mirror_lanes);
        (registers[lower], registers[lower | pair]) =
            if compare { (low.min(high), low.max(high)) } else { (low, high) };
    }
}

/// The lanes without the bit `lane_bit` of both vectors, and those with it.
#[inline(always)]
fn traded<S: Simd>(simd: S, low: S::u32s, high: S::u32s, lane_bit: usize) -> (S::u32s, S::u32s) {
    if lane_bit == 0 {
        return (low, high);
    }
    let has_bit = upper_lanes(simd, lane_bit);
    (has_bit.select(swap_lanes(simd, high, lane_bit), low), has_bit.select(high, swap_lanes(simd, low, lane_bit)))
}

/// Orders each lane with lane `lane ^ other`.
#[inline(always)]
fn order_lanes<S: Simd>(simd: S, words: S::u32s, other: usize) -> S::u32s {
    let theirs = swap_lanes(simd, words, other);
    upper_lanes(simd, other).select(words.max(theirs), words.min(theirs))
}

/// Which lanes are above lane `lane ^ other`.
#[inline(always)]
fn upper_lanes<S: Simd>(simd: S, other: usize) -> S::mask32s {
    let lanes = S::i32s::from_fn(simd, |lane| lane as i32);
    (lanes ^ other as i32).simd_lt(lanes)
}

/// Moves each lane to lane `lane ^ other`.
#[inline(always)]
fn swap_lanes<S: Simd>(simd: S, words: S::u32s, other: usize) -> S::u32s {
    let bytes = S::u8s::from_fn(simd, |byte| byte as u8) ^ (4 * other) as u8;
    if other == 0 { words } else { words.swizzle_dyn(bytes) }
}
