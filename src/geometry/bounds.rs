//! The extent of points in host memory.

use super::batch::{AHEAD, Batch, are_cartesian, batches, dot_lanes};
use super::{Frame, Points, Real, Scalar};
use crate::runtime::{Executor, simd};
use fearless_simd::{dispatch, prelude::*};
use std::ops::Range;
use std::sync::Mutex;

/// The points that are worth waking a thread for.
const GRAIN: usize = 1 << 16;

/// The least and greatest projection on each of three directions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub low: [f64; 3],
    pub high: [f64; 3],
}

impl Bounds {
    pub const EMPTY: Self = Self { low: [f64::INFINITY; 3], high: [f64::NEG_INFINITY; 3] };

    /// Means nothing if a point is not finite; placing that point reports it. A zero may have either sign.
    pub fn of<T: Real>(points: &Points, normals: [[f64; 3]; 3], executor: &Executor) -> Self {
        let all = Mutex::new(Self::EMPTY);
        executor.run_in_parts(points.count(), GRAIN, |range| {
            let found = dispatch!(simd::level(), simd => Self::of_range::<_, T>(simd, points, range, &normals));
            let mut all = all.lock().expect("joining does not panic");
            *all = all.join(found);
        });
        all.into_inner().expect("joining does not panic")
    }

    /// What fitting the frame needs to know of the points, which is nothing if it has all its faces.
    pub fn for_fitting(frame: &Frame, points: &Points, executor: &Executor) -> Self {
        let normals = frame.axes.map(|axis| axis.normal);
        match points.scalar() {
            _ if !frame.needs_fit() => Self::EMPTY,
            Scalar::F32 => Self::of::<f32>(points, normals, executor),
            Scalar::F64 => Self::of::<f64>(points, normals, executor),
        }
    }

    #[inline(always)]
    fn of_range<S: Simd, T: Real>(simd: S, points: &Points, range: Range<usize>, normals: &[[f64; 3]; 3]) -> Self {
        let cartesian = are_cartesian(normals);
        if cartesian && T::SCALAR == Scalar::F32 && range.len() > 1 {
            let found = Self::of_tuples::<S, 3>(simd, points, range.clone())
                .or_else(
                    #[inline(always)]
                    || Self::of_tuples::<S, 4>(simd, points, range.clone()),
                )
                .or_else(
                    #[inline(always)]
                    || Self::of_tuples::<S, 2>(simd, points, range.clone()),
                );
            if let Some(found) = found {
                return found;
            }
        }
        let mut batch = Batch::default();
        let mut low = [S::f64s::splat(simd, f64::INFINITY); 3];
        let mut high = [S::f64s::splat(simd, f64::NEG_INFINITY); 3];
        for range in batches(range) {
            batch.read_as::<T>(points, range);
            for vector in 0..batch.padded / S::f64s::LEN {
                let lanes = batch.lanes(simd, vector * S::f64s::LEN);
                for axis in 0..3 {
                    let along = if cartesian { lanes[axis] } else { dot_lanes::<S>(normals[axis], lanes) };
                    // Written so, a NaN from overflow is passed over on every processor.
                    low[axis] = along.simd_lt(low[axis]).select(along, low[axis]);
                    high[axis] = along.simd_gt(high[axis]).select(along, high[axis]);
                }
            }
        }
        Self { low: low.map(|lanes| lanes.reduce_min()), high: high.map(|lanes| lanes.reduce_max()) }
    }

    /// For points of `N` floats each. Three vectors hold whole points, so each of their lanes keeps to one axis.
    #[inline(always)]
    fn of_tuples<S: Simd, const N: usize>(simd: S, points: &Points, range: Range<usize>) -> Option<Self> {
        // The last point's tuple may reach past the array.
        let tuples = (N >= points.dimensions()).then(|| points.tuples::<f32, N>(range.start..range.end - 1))??;
        let (lanes, mut all) = (S::f32s::LEN, Self::EMPTY);
        all.include(points.get::<f32>(range.end - 1).map(f64::from));
        let mut low = [S::f32s::splat(simd, f32::INFINITY); 3];
        let mut high = [S::f32s::splat(simd, f32::NEG_INFINITY); 3];
        let mut groups = tuples.as_flattened().chunks_exact(3 * lanes);
        for group in &mut groups {
            for vector in 0..3 {
                simd::prefetch(group.as_ptr().wrapping_add(3 * AHEAD + vector * lanes));
                let given = S::f32s::from_slice(simd, &group[vector * lanes..][..lanes]);
                low[vector] = given.simd_lt(low[vector]).select(given, low[vector]);
                high[vector] = given.simd_gt(high[vector]).select(given, high[vector]);
            }
        }
        let mut include = |at: usize, low: f32, high: f32| {
            if at % N < points.dimensions() {
                all.low[at % N] = all.low[at % N].min(low.into());
                all.high[at % N] = all.high[at % N].max(high.into());
            }
        };
        for at in 0..3 * lanes {
            include(at, low[at / lanes].as_slice()[at % lanes], high[at / lanes].as_slice()[at % lanes]);
        }
        groups.remainder().iter().enumerate().for_each(|(at, &given)| include(at, given, given));
        Some(all)
    }

    /// Passes over a NaN, as [`join`](Self::join) does, in fewer instructions.
    #[inline(always)]
    pub fn include(&mut self, along: [f64; 3]) {
        for ((low, high), along) in self.low.iter_mut().zip(&mut self.high).zip(along) {
            (*low, *high) = (if along < *low { along } else { *low }, if along > *high { along } else { *high });
        }
    }

    pub fn join(self, other: Self) -> Self {
        Self {
            low: [0, 1, 2].map(|axis| self.low[axis].min(other.low[axis])),
            high: [0, 1, 2].map(|axis| self.high[axis].max(other.high[axis])),
        }
    }
}
