//! A few points of any type and layout as columns of f64, which is the form that vector code wants.

use super::frame::CARTESIAN;
use super::points::Streams;
use super::{Points, Real, Scalar};
use crate::runtime::simd;
use fearless_simd::{dispatch, prelude::*};
use std::ops::Range;

/// The most points in a batch. It stays in the first-level cache.
pub const BATCH: usize = 256;
/// Columns are padded to a multiple of this, the most 32-bit lanes that any vector has.
pub const LANES: usize = 16;
/// How far beyond a batch's points those lie that are prefetched while it is worked on.
pub(super) const AHEAD: usize = 2 * BATCH;

#[repr(align(64))]
pub struct Batch {
    /// In 2D the last is zero.
    pub(super) columns: [[f64; BATCH]; 3],
    /// The points read, and then copies of the last up to a multiple of [`LANES`].
    pub(super) padded: usize,
    coming: Streams,
}

/// `range` in pieces of up to [`BATCH`].
pub fn batches(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(BATCH).map(move |first| first..range.end.min(first + BATCH))
}

/// Whether each point's projections on `normals` are just its coordinates.
pub(super) fn are_cartesian(normals: &[[f64; 3]; 3]) -> bool {
    *normals == CARTESIAN
}

/// `frame::dot` for each lane.
#[inline(always)]
pub(super) fn dot_lanes<S: Simd>(direction: [f64; 3], lanes: [S::f64s; 3]) -> S::f64s {
    lanes[0] * direction[0] + lanes[1] * direction[1] + lanes[2] * direction[2]
}

impl Default for Batch {
    #[inline(always)]
    fn default() -> Self {
        Self { columns: [[0.0; BATCH]; 3], padded: 0, coming: Streams { firsts: [std::ptr::null(); 3], stride: 0 } }
    }
}

impl Batch {
    /// Reads one of the [`batches`] of points in host memory. A batch serves points of one dimension only.
    pub fn read(&mut self, points: &Points, range: Range<usize>) {
        match points.scalar() {
            Scalar::F32 => self.read_as::<f32>(points, range),
            Scalar::F64 => self.read_as::<f64>(points, range),
        }
    }

    #[inline(never)]
    pub(super) fn read_as<T: Real>(&mut self, points: &Points, range: Range<usize>) {
        let count = range.len();
        self.coming = points.streams(range.start + AHEAD);
        dispatch!(simd::level(), _simd => self.widen::<T>(points, range));
        self.pad(count);
    }

    /// Reads up to [`BATCH`] packed pairs or triples.
    pub(super) fn read_packed<T: Real, const N: usize>(&mut self, tuples: &[[T; N]]) {
        dispatch!(simd::level(), _simd => self.widen_tuples::<T, N, N>(tuples));
        self.coming = Streams { firsts: [tuples.as_ptr().cast(); 3], stride: 0 };
        self.pad(tuples.len());
    }

    /// Starts to bring near a third of eight points of a later batch, for work that does not read [`lanes`](Self::lanes).
    #[inline(always)]
    pub(super) fn prefetch_stream(&self, stream: usize, at: usize) {
        self.coming.prefetch_stream(stream, at);
    }

    /// The vector of points that starts at `at`.
    #[inline(always)]
    pub(super) fn lanes<S: Simd>(&self, simd: S, at: usize) -> [S::f64s; 3] {
        // The processor's own prefetcher rests while a batch is worked on, and a burst of prefetches would stall.
        self.coming.prefetch(at);
        let [x, y, z] = &self.columns;
        let range = at..at + S::f64s::LEN;
        [
            S::f64s::from_slice(simd, &x[range.clone()]),
            S::f64s::from_slice(simd, &y[range.clone()]),
            S::f64s::from_slice(simd, &z[range]),
        ]
    }

    pub(super) fn point(&self, at: usize) -> [f64; 3] {
        self.columns.each_ref().map(|column| column[at])
    }

    /// The common layouts have a stride that the compiler knows, so it can shuffle whole vectors.
    #[inline(always)]
    fn widen<T: Real>(&mut self, points: &Points, range: Range<usize>) {
        let flat = points.dimensions() == 2;
        if let (false, Some(triples)) = (flat, points.tuples(range.clone())) {
            self.widen_tuples::<T, 3, 3>(triples);
        } else if let (false, Some(quads)) = (flat, points.tuples(range.clone())) {
            self.widen_tuples::<T, 4, 3>(quads);
        } else if let (true, Some(pairs)) = (flat, points.tuples(range.clone())) {
            self.widen_tuples::<T, 2, 2>(pairs);
        } else if let (true, Some(triples)) = (flat, points.tuples(range.clone())) {
            self.widen_tuples::<T, 3, 2>(triples);
        } else if let Some(arrays) = points.arrays::<T>(range.clone()) {
            for (column, array) in self.columns.iter_mut().zip(arrays) {
                column.iter_mut().zip(array).for_each(|(wide, &given)| *wide = given.into());
            }
        } else {
            let [x, y, z] = &mut self.columns;
            for (at, index) in (0..BATCH).zip(range) {
                [x[at], y[at], z[at]] = points.get::<T>(index).map(Into::into);
            }
        }
    }

    #[inline(always)]
    fn widen_tuples<T: Real, const STRIDE: usize, const N: usize>(&mut self, tuples: &[[T; STRIDE]]) {
        for (at, tuple) in (0..BATCH).zip(tuples) {
            for (column, &coordinate) in self.columns.iter_mut().zip(&tuple[..N]) {
                column[at] = coordinate.into();
            }
        }
    }

    fn pad(&mut self, count: usize) {
        self.padded = count.next_multiple_of(LANES);
        if count < self.padded {
            for column in &mut self.columns {
                let last = column[count - 1];
                column[count..self.padded].fill(last);
            }
        }
    }
}
