//! A bitonic network over up to 16 vector registers of 32-bit words.
//!
//! Word `i` of the result is first built in register `i % R`, lane `i / R`. The most frequent steps, those between near
//! words, are then a minimum and a maximum of whole registers, with no shuffle. A transposition ends the sort.

use fearless_simd::prelude::*;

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
        0 | 1 => sort_in::<S, 1>(simd, from, to, count),
        2 => sort_in::<S, 2>(simd, from, to, count),
        3 | 4 => sort_in::<S, 4>(simd, from, to, count),
        5..=8 => sort_in::<S, 8>(simd, from, to, count),
        _ => sort_in::<S, MOST_REGISTERS>(simd, from, to, count),
    }
}

#[inline(always)]
pub fn sort_lanes<S: Simd>(simd: S, words: S::u32s) -> S::u32s {
    let mut registers = [words];
    run_steps(simd, &mut registers);
    registers[0]
}

/// Which lanes are below `count`.
#[inline(always)]
pub fn lanes_below<S: Simd>(simd: S, count: i32) -> S::mask32s {
    S::i32s::from_fn(simd, |lane| lane as i32).simd_lt(count)
}

#[inline(always)]
fn sort_in<S: Simd, const R: usize>(simd: S, from: &[u32], to: &mut [u32], count: usize) {
    let lanes = S::u32s::LEN;
    let (from, to) = (&from[..R * lanes], &mut to[..R * lanes]);
    let padding = S::u32s::splat(simd, u32::MAX);
    let mut registers = [padding; R];
    for r in 0..R {
        let words = S::u32s::from_slice(simd, &from[r * lanes..][..lanes]);
        let real = lanes_below(simd, count as i32 - (r * lanes) as i32);
        registers[r] = if r < R / 2 { words } else { real.select(words, padding) };
    }
    run_steps(simd, &mut registers);
    interleave_halves::<S, R, 2>(&mut registers);
    interleave_halves::<S, R, 4>(&mut registers);
    interleave_halves::<S, R, 8>(&mut registers);
    interleave_halves::<S, R, 16>(&mut registers);
    for r in 0..R {
        registers[r].store_slice(&mut to[r * lanes..][..lanes]);
    }
}

/// One of the rounds that transpose, which only `LEAST` registers or more need.
#[inline(always)]
fn interleave_halves<S: Simd, const R: usize, const LEAST: usize>(registers: &mut [S::u32s; R]) {
    let before = *registers;
    for r in 0..if R >= LEAST { R / 2 } else { 0 } {
        (registers[2 * r], registers[2 * r + 1]) = before[r].interleave(before[r + R / 2]);
    }
}

#[inline(always)]
fn run_steps<S: Simd, const R: usize>(simd: S, registers: &mut [S::u32s; R]) {
    // Spelled out, since the registers stay out of memory only if every index is a constant.
    macro_rules! merge {
        ($mirror:literal $(, $distance:literal)*) => {
            if const { $mirror < R * S::u32s::LEN } {
                step::<S, R, $mirror>(simd, registers);
                $(step::<S, R, $distance>(simd, registers);)*
            }
        };
    }
    merge!(1);
    merge!(3, 1);
    merge!(7, 2, 1);
    merge!(15, 4, 2, 1);
    merge!(31, 8, 4, 2, 1);
    merge!(63, 16, 8, 4, 2, 1);
    merge!(127, 32, 16, 8, 4, 2, 1);
    merge!(255, 64, 32, 16, 8, 4, 2, 1);
}

/// Orders each word `i` with word `i ^ PARTNER`.
#[inline(always)]
fn step<S: Simd, const R: usize, const PARTNER: usize>(simd: S, registers: &mut [S::u32s; R]) {
    let (other_register, other_lane) = const { (PARTNER % R, PARTNER / R) };
    let upper = S::mask32s::from_bitmask(simd, const { upper_lanes(PARTNER / R) });
    for r in 0..R {
        let partner = r ^ other_register;
        if partner < r {
            continue;
        }
        let ours = registers[r];
        if const { PARTNER < R } {
            (registers[r], registers[partner]) = (ours.min(registers[partner]), ours.max(registers[partner]));
            continue;
        }
        let theirs = swap_lanes(simd, registers[partner], other_lane);
        let (low, high) = (ours.min(theirs), ours.max(theirs));
        registers[partner] = swap_lanes(simd, upper.select(low, high), other_lane);
        registers[r] = upper.select(high, low);
    }
}

/// A bit for each lane that is above lane `lane ^ other`.
const fn upper_lanes(other: usize) -> u64 {
    let (mut bits, mut lane) = (0, 0);
    while lane < MOST_LANES {
        bits |= ((lane ^ other < lane) as u64) << lane;
        lane += 1;
    }
    bits
}

/// Moves each lane to lane `lane ^ other`.
#[inline(always)]
fn swap_lanes<S: Simd>(simd: S, words: S::u32s, other: usize) -> S::u32s {
    let bytes = S::u8s::from_fn(simd, |byte| byte as u8) ^ (4 * other) as u8;
    words.swizzle_dyn(bytes)
}
