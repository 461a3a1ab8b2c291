//! Encodes a block of cells with no table and no branch.
//!
//! Transposing 32 vectors of words gives planes, each with the same bit of 32 points a lane. Interleaving coordinates
//! is then just a choice of planes, and one logic instruction takes a step for hundreds of points.

use crate::geometry::batch::BATCH;
use crate::hilbert::curve::{Curve, Orientation, Shape};
use crate::runtime::simd;
use fearless_simd::{dispatch, prelude::*};

/// 32 of the widest vectors.
pub const BLOCK: usize = 512;

/// Numbers of up to 64 bits: keys, or cells with their coordinates side by side and x highest.
#[repr(align(64))]
pub struct Block {
    pub low: [u32; BLOCK],
    pub high: [u32; BLOCK],
}

impl Block {
    pub fn new() -> Self {
        Self { low: [0; BLOCK], high: [0; BLOCK] }
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> u64 {
        u64::from(self.high[at]) << 32 | u64::from(self.low[at])
    }

    #[inline(always)]
    pub fn set(&mut self, at: usize, number: u64) {
        (self.low[at], self.high[at]) = (number as u32, (number >> 32) as u32);
    }

    /// In 2D, z is ignored.
    #[inline(always)]
    pub fn set_cell(&mut self, shape: Shape, at: usize, [x, y, z]: [u32; 3]) {
        let flat = u64::from(x) << shape.levels | u64::from(y);
        self.set(at, if shape.dimensions == 2 { flat } else { flat << shape.levels | u64::from(z) });
    }

    /// [`set_cell`](Self::set_cell) from `first` on, for the cells that hold these of a 64-bit key.
    pub fn set_finest_cells(&mut self, shape: Shape, first: usize, cells: &[[u32; BATCH]; 3]) {
        let (low, high) = (&mut self.low[first..][..BATCH], &mut self.high[first..][..BATCH]);
        dispatch!(simd::level(), simd => pack(simd, shape, cells, low, high));
    }

    pub fn coordinate(&self, shape: Shape, at: usize, axis: usize) -> u32 {
        (self.get(at) >> ((shape.dimensions - 1 - axis) * shape.levels) & ((1 << shape.levels) - 1)) as u32
    }

    /// Turns the first `count` cells into their keys.
    pub fn encode(&mut self, shape: Shape, count: usize) {
        self.convert::<false>(shape, count);
    }

    /// Turns the first `count` keys into their cells.
    pub fn decode(&mut self, shape: Shape, count: usize) {
        self.convert::<true>(shape, count);
    }

    fn convert<const DECODE: bool>(&mut self, shape: Shape, count: usize) {
        dispatch!(simd::level(), simd => self.convert_with::<_, DECODE>(simd, shape, count));
    }

    #[inline(always)]
    fn convert_with<S: Simd, const DECODE: bool>(&mut self, simd: S, shape: Shape, count: usize) {
        let (lanes, words) = (S::u32s::LEN, shape.bits().div_ceil(32));
        let mut given = [[S::u32s::splat(simd, 0); 32]; 2];
        let mut made = given;
        for first in (0..count).step_by(32 * lanes) {
            for (planes, word) in given.iter_mut().zip([&self.low, &self.high]).take(words) {
                let word = &word[first..][..32 * lanes];
                transpose::<S>(
                    #[inline(always)]
                    |row| S::u32s::from_slice(simd, &word[row * lanes..][..lanes]),
                    #[inline(always)]
                    |row, plane| planes[row] = plane,
                );
            }
            match shape.dimensions {
                2 => walk::<S, 2, DECODE>(simd, shape, given.as_flattened(), made.as_flattened_mut()),
                _ => walk::<S, 3, DECODE>(simd, shape, given.as_flattened(), made.as_flattened_mut()),
            }
            for (planes, word) in made.iter().zip([&mut self.low, &mut self.high]).take(words) {
                let word = &mut word[first..][..32 * lanes];
                transpose::<S>(
                    #[inline(always)]
                    |row| planes[row],
                    #[inline(always)]
                    |row, vector| vector.store_slice(&mut word[row * lanes..][..lanes]),
                );
            }
        }
    }
}

#[inline(always)]
fn pack<S: Simd>(simd: S, shape: Shape, cells: &[[u32; BATCH]; 3], low: &mut [u32], high: &mut [u32]) {
    let (lanes, levels, finer) = (S::u32s::LEN, shape.levels as u32, shape.finer_levels() as u32);
    for (vector, (low, high)) in low.chunks_exact_mut(lanes).zip(high.chunks_exact_mut(lanes)).enumerate() {
        let (mut lower, mut upper) = (S::u32s::splat(simd, 0), S::u32s::splat(simd, 0));
        for (axis, column) in cells.iter().enumerate() {
            if axis < shape.dimensions {
                // Two shifts, since one cannot be by 32.
                upper = upper << (levels - 1) << 1 | lower >> (32 - levels);
                lower =
                    lower << (levels - 1) << 1 | S::u32s::from_slice(simd, &column[vector * lanes..][..lanes]) >> finer;
            }
        }
        lower.store_slice(low);
        upper.store_slice(high);
    }
}

#[inline(always)]
fn walk<S: Simd, const D: usize, const DECODE: bool>(simd: S, shape: Shape, given: &[S::u32s], made: &mut [S::u32s]) {
    let zero = S::u32s::splat(simd, 0);
    let mut orientation = Orientation::<_, D>::new(zero);
    for level in (0..shape.levels).rev() {
        let places = |axis: usize| {
            let (in_cell, in_key) = ((D - 1 - axis) * shape.levels + level, D * level + D - 1 - axis);
            if DECODE { (in_key, in_cell) } else { (in_cell, in_key) }
        };
        let mut bits = [zero; D];
        for (axis, bit) in bits.iter_mut().enumerate() {
            *bit = given[places(axis).0];
        }
        if shape.curve == Curve::Hilbert {
            bits = if DECODE { orientation.decode(bits) } else { orientation.encode(bits) };
        }
        for (axis, bit) in bits.into_iter().enumerate() {
            made[places(axis).1] = bit;
        }
    }
}

/// In each lane, bit `b` of row `r` changes places with bit `r` of row `b`. It takes two trips, each with few enough
/// rows at a time to stay in 16 registers.
#[inline(always)]
fn transpose<S: Simd>(load: impl Fn(usize) -> S::u32s, mut store: impl FnMut(usize, S::u32s)) {
    let mut between = [load(0); 32];
    for first in 0..8 {
        let mut rows = [load(first), load(first + 8), load(first + 16), load(first + 24)];
        exchange_squares::<S, 4, 2>(&mut rows, 16, 0x0000_ffff);
        exchange_squares::<S, 4, 1>(&mut rows, 8, 0x00ff_00ff);
        for (step, row) in rows.into_iter().enumerate() {
            between[first + 8 * step] = row;
        }
    }
    for (group, &(mut rows)) in between.as_chunks::<8>().0.iter().enumerate() {
        exchange_squares::<S, 8, 4>(&mut rows, 4, 0x0f0f_0f0f);
        exchange_squares::<S, 8, 2>(&mut rows, 2, 0x3333_3333);
        exchange_squares::<S, 8, 1>(&mut rows, 1, 0x5555_5555);
        for (step, row) in rows.into_iter().enumerate() {
            store(8 * group + step, row);
        }
    }
}

/// Between rows `APART` from each other, exchanges the upper `side` bits of the first with the lower of the second.
#[inline(always)]
fn exchange_squares<S: Simd, const N: usize, const APART: usize>(rows: &mut [S::u32s; N], side: u32, lower: u32) {
    for pair in 0..N / 2 {
        let first = pair + pair / APART * APART;
        let (a, b) = (rows[first], rows[first + APART]);
        let change = ((a >> side) ^ b) & lower;
        (rows[first], rows[first + APART]) = (a ^ (change << side), b ^ change);
    }
}
