//! The cells of f32 points without the cost of f64: an estimate with a known error, which settles all points but those
//! at a face or beyond the grid.
//!
//! One multiply-add takes a coordinate into a range of floats with one exponent. Their bits are then a fixed-point
//! number of cells, which is never below the true one and never far above.

use super::batch::{AHEAD, BATCH, are_cartesian};
use super::{Grid, Points, Scalar};
use crate::runtime::simd;
use fearless_simd::prelude::*;
use std::ops::Range;

const MANTISSA_BITS: u32 = f32::MANTISSA_DIGITS - 1;
/// A cube has at least this many steps for each that the estimate may be out by.
const LEAST_PRECISION: f64 = 128.0;
/// A batch with more doubtful points is quicker in f64, and so are likely to be this many after it.
const MOST_DOUBTS: u32 = 12;
const WARY_BATCHES: u32 = 7;

/// A bit for each point of a batch.
#[derive(Clone, Copy)]
pub struct Doubts([u64; BATCH / 64]);

impl Doubts {
    pub const ALL: Self = Self([u64::MAX; BATCH / 64]);

    #[inline(always)]
    pub fn has(&self, at: usize) -> bool {
        self.0[at / 64] >> (at % 64) & 1 == 1
    }

    /// Stops at the first `None`.
    #[inline(always)]
    pub fn try_for_each(self, mut visit: impl FnMut(usize) -> Option<()>) -> Option<()> {
        for (first, mut word) in (0..).step_by(64).zip(self.0) {
            while word != 0 {
                visit(first + word.trailing_zeros() as usize)?;
                word &= word - 1;
            }
        }
        Some(())
    }
}

#[derive(Clone, Copy)]
pub struct Estimator {
    /// An estimate counts steps, of which a cube is 2^this wide.
    pub step_bits: u32,
    /// The most steps by which it is too high.
    pub error: u32,
    scale: [f32; 3],
    bias: [f32; 3],
    /// The bits of the float that stands for no steps.
    zero: u32,
    /// The steps to the end of the grid.
    ends: [u32; 3],
    wary_batches: u32,
}

impl Estimator {
    /// For cubes of 2^`shift` cells. `None` unless the points are f32 in 3D, the axes are Cartesian, and f32 is precise
    /// enough for the grid.
    pub fn new(grid: &Grid, points: &Points, shift: u32) -> Option<Self> {
        if points.count() < BATCH || points.scalar() != Scalar::F32 || points.dimensions() != 3 {
            return None;
        }
        let (cells, cube) = (grid.axes.each_ref().map(|axis| axis.cells as u64), (1_u64 << shift) as f64);
        let cubes = cells.into_iter().max()?.div_ceil(1 << shift).next_power_of_two();
        let step_bits = MANTISSA_BITS.checked_sub(cubes.ilog2())?;
        let (scale, steps) = (grid.axes.each_ref().map(|axis| axis.scale[0] / cube), f64::from(1 << step_bits));
        let origin = [0, 1, 2].map(|axis| grid.axes[axis].offset * scale[axis]);
        // The scale, the bias, the sum, and the product unless it is fused, each round by half a step for each width of
        // the grid in their size.
        let widths = origin.iter().map(|origin| origin.abs() / cubes as f64).fold(0.0, f64::max);
        let margin = (2.1 + 1.6 * widths).ceil();
        let fits = 2.0 * margin * LEAST_PRECISION <= steps && scale.iter().all(|&scale| (scale as f32).is_normal());
        let is_plain = !cells.contains(&0) && are_cartesian(&grid.axes.each_ref().map(|axis| axis.normal));
        (fits && is_plain).then(|| Self {
            step_bits,
            error: 2 * margin as u32,
            scale: scale.map(|scale| scale as f32),
            bias: origin.map(|origin| (cubes as f64 - origin + margin / steps) as f32),
            zero: (cubes as f32).to_bits(),
            ends: cells.map(|cells| (cells << step_bits >> shift) as u32),
            wary_batches: 0,
        })
    }

    /// Calls `store(at, steps)` for each vector of a batch, and gives the points whose cubes may be wrong. Their steps
    /// are within the grid or at its end. `None` if the batch is better left to f64.
    #[inline(always)]
    pub fn estimate<S: Simd>(
        &mut self,
        simd: S,
        points: &Points,
        range: Range<usize>,
        store: impl FnMut(usize, [S::u32s; 3]),
    ) -> Option<Doubts> {
        simd::align_spills();
        if self.wary_batches > 0 || range.len() != BATCH {
            self.wary_batches = self.wary_batches.saturating_sub(1);
            return None;
        }
        let later = range.start + AHEAD;
        let doubts = if let Some(triples) = points.tuples::<f32, 3>(range.clone()) {
            Some(self.run(simd, Triples(triples.try_into().ok()?), points, later, store))
        } else if let Some(quads) = points.tuples::<f32, 4>(range.clone()) {
            Some(self.run(simd, Quads(quads.try_into().ok()?), points, later, store))
        } else if let Some(mut arrays) = points.arrays::<f32>(range) {
            let mut next = || arrays.next()?.try_into().ok();
            Some(self.run(simd, Arrays([next()?, next()?, next()?]), points, later, store))
        } else {
            None
        };
        let doubts =
            doubts.filter(|Doubts(words)| words.iter().map(|word| word.count_ones()).sum::<u32>() <= MOST_DOUBTS);
        self.wary_batches = if doubts.is_some() { 0 } else { WARY_BATCHES };
        doubts
    }

    #[inline(always)]
    fn run<S: Simd>(
        self,
        simd: S,
        layout: impl Layout,
        points: &Points,
        later: usize,
        mut store: impl FnMut(usize, [S::u32s; 3]),
    ) -> Doubts {
        let (lanes, within_cube, coming) = (S::u32s::LEN, (1 << self.step_bits) - 1, points.streams(later));
        let ends_in_a_cube = self.ends.iter().any(|end| end & within_cube != 0);
        let mut doubts = Doubts([0; BATCH / 64]);
        for (word, first) in doubts.0.iter_mut().zip((0..BATCH).step_by(64)) {
            for at in (first..first + 64).step_by(lanes) {
                if at % 8 == 0 {
                    (0..lanes.div_ceil(8)).for_each(|eight| coming.prefetch(at + 8 * eight));
                }
                let (given, mut steps) = (layout.load(simd, at), [S::u32s::splat(simd, 0); 3]);
                for axis in 0..3 {
                    // Points below the grid, NaNs and infinities all have bits beyond its end.
                    let bits = given[axis].mul_add(self.scale[axis], self.bias[axis]).to_bits();
                    steps[axis] = (bits - self.zero).min(self.ends[axis]);
                }
                let mut past_a_face = (steps[0] & within_cube).min(steps[1] & within_cube).min(steps[2] & within_cube);
                if ends_in_a_cube {
                    for (steps, end) in steps.into_iter().zip(self.ends) {
                        past_a_face = past_a_face.min(S::u32s::splat(simd, end) - steps);
                    }
                }
                *word |= past_a_face.bitcast::<S::i32s>().simd_lt(self.error as i32).to_bitmask() << (at % 64);
                store(at, steps);
            }
        }
        doubts
    }
}

/// The cell of a point whose estimate was not in doubt, as [`Grid::locate`] gives it.
#[inline(always)]
pub fn inner_cell(grid: &Grid, [x, y, z]: [f32; 3]) -> [u32; 3] {
    let along = |axis: usize, at: f32| ((f64::from(at) - grid.axes[axis].offset) * grid.axes[axis].scale[0]) as u32;
    [along(0, x), along(1, y), along(2, z)]
}

/// How a batch lies in memory.
trait Layout {
    /// The x, y and z of a vector of points.
    fn load<S: Simd>(&self, simd: S, at: usize) -> [S::f32s; 3];
}

struct Triples<'a>(&'a [[f32; 3]; BATCH]);
struct Quads<'a>(&'a [[f32; 4]; BATCH]);
struct Arrays<'a>([&'a [f32; BATCH]; 3]);

#[inline(always)]
fn vector<S: Simd>(simd: S, values: &[f32], at: usize) -> S::f32s {
    S::f32s::from_slice(simd, &values[at..at + S::f32s::LEN])
}

impl Layout for Triples<'_> {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, at: usize) -> [S::f32s; 3] {
        let (lanes, values) = (S::f32s::LEN, self.0[at..at + S::f32s::LEN].as_flattened());
        let mixed = [vector(simd, values, 0), vector(simd, values, lanes), vector(simd, values, 2 * lanes)];
        let (lane, mut axes) = (S::u32s::from_fn(simd, |lane| lane as u32 % 3), mixed);
        // In each lane, the three vectors hold one x, one y and one z.
        for (axis, along) in axes.iter_mut().enumerate() {
            let holds = |vector: usize| ((axis + 2 * vector * lanes) % 3) as u32;
            let own = lane.simd_eq(holds(0)).select(mixed[0], lane.simd_eq(holds(1)).select(mixed[1], mixed[2]));
            *along = S::f32s::from_fn(simd, |point| own.as_slice()[(3 * point + axis) % lanes]);
        }
        axes
    }
}

impl Layout for Quads<'_> {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, at: usize) -> [S::f32s; 3] {
        let (lanes, values) = (S::f32s::LEN, self.0[at..at + S::f32s::LEN].as_flattened());
        let first = vector(simd, values, 0).deinterleave(vector(simd, values, lanes));
        let second = vector(simd, values, 2 * lanes).deinterleave(vector(simd, values, 3 * lanes));
        let (x, z) = first.0.deinterleave(second.0);
        [x, first.1.unzip_low(second.1), z]
    }
}

impl Layout for Arrays<'_> {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, at: usize) -> [S::f32s; 3] {
        [vector(simd, self.0[0], at), vector(simd, self.0[1], at), vector(simd, self.0[2], at)]
    }
}
