//! The extent of points in host memory.

use super::batch::{Batch, are_cartesian, batches, dot_lanes};
use super::{Points, Real};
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

    #[inline(always)]
    fn of_range<S: Simd, T: Real>(simd: S, points: &Points, range: Range<usize>, normals: &[[f64; 3]; 3]) -> Self {
        let mut batch = Batch::default();
        let cartesian = are_cartesian(normals);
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

    pub fn join(self, other: Self) -> Self {
        Self {
            low: [0, 1, 2].map(|axis| self.low[axis].min(other.low[axis])),
            high: [0, 1, 2].map(|axis| self.high[axis].max(other.high[axis])),
        }
    }
}
