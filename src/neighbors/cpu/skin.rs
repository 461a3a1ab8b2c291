//! Whether a list still holds, and what must follow the particles while it does.

use super::entries::Entries;
use super::scan::{STEP, Step};
use super::{Builder, ROW_GRAIN, STREAM_GRAIN, copy_sets, piece, sets, triples, widen};
use crate::geometry::{Points, Real, Scalar, dot};
use crate::neighbors::lattice::Deformation;
use crate::neighbors::{Input, Outputs, Plan};
use crate::runtime::{Buffer, Context, Executor, Result, ensure, simd};
use bytemuck::cast_slice;
use fearless_simd::{dispatch, prelude::*};
use std::array::from_fn;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

/// The points that are compared at a time.
const CHUNK: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Drift {
    Near,
    /// Near, but for whole box vectors.
    Wrapped,
    TooFar,
}

pub struct State {
    /// Both sets as the last update got them.
    positions: Buffer<u8>,
    /// For each particle, the boxes that it has been moved by since the build, and how that changed in the last update.
    jumps: Buffer<[[i32; 3]; 2]>,
    /// Whether the images allow for any jumps. If not, `jumps` means nothing.
    has_jumps: bool,
}

impl State {
    pub fn new() -> Self {
        Self { positions: Buffer::host(), jumps: Buffer::host(), has_jumps: false }
    }

    pub fn reset(&mut self) {
        self.has_jumps = false;
    }

    pub fn bytes(&self) -> usize {
        self.positions.bytes() + self.jumps.bytes()
    }

    fn refresh<T: Real>(
        &mut self,
        executor: &Executor,
        by: &Deformation,
        wrapped: bool,
        reference: &Buffer<u8>,
        input: &Input,
        outputs: &mut Outputs,
    ) -> Result<()> {
        let Plan { options, shape, .. } = &by.now;
        let now = copy_sets::<T>(executor, input, &mut self.positions)?;
        let mut jumped = false;
        if wrapped || self.has_jumps {
            self.jumps.reserve(now.len())?;
            let then = triples::<T>(reference, now.len());
            for (([total, change], &then), &now) in self.jumps.slice_mut(now.len()).iter_mut().zip(then).zip(now) {
                let jump = by.jump(by.displacement(widen(then), widen(now))).expect("checked by `drift`");
                *change = if self.has_jumps { from_fn(|axis| jump[axis] - total[axis]) } else { jump };
                (*total, jumped) = (jump, jumped | (*change != [0; 3]));
            }
            self.has_jumps = wrapped;
        }
        if !jumped && !options.measures() {
            return Ok(());
        }
        let (entries, jumps) =
            (Entries::<T>::new(&by.now, outputs), self.jumps.slice(if jumped { now.len() } else { 0 }));
        let overflowed = AtomicBool::new(false);
        executor.run(shape.rows.div_ceil(ROW_GRAIN), |task| {
            for row in piece(shape.rows, ROW_GRAIN, task) {
                // SAFETY: rows do not overlap, and each is in one piece.
                unsafe {
                    let images = entries.images.part(entries.row(row));
                    if jumped {
                        for (image, &mut index) in images.iter_mut().zip(entries.indices.part(entries.row(row))) {
                            let other = (index - options.index_base) as usize + shape.first_neighbor();
                            for (axis, boxes) in image.iter_mut().enumerate() {
                                match boxes.checked_add(jumps[row][1][axis] - jumps[other][1][axis]) {
                                    Some(sum) => *boxes = sum,
                                    None => overflowed.store(true, Ordering::Relaxed),
                                }
                            }
                        }
                    }
                    if options.measures() {
                        entries.measure(row, now, images);
                    }
                }
            }
        });
        ensure!(!overflowed.into_inner(), Limit, "an image is beyond an i32; wrap the points");
        Ok(())
    }
}

/// A first look, in f32, at a step of points in a box that has not changed.
#[inline(always)]
fn are_surely_near<S: Simd, T: Real>(simd: S, then: &Step<[T; 3]>, now: &Step<[T; 3]>, limit: f32) -> bool {
    let (lanes, mut near) = (S::f32s::LEN, true);
    let lane = S::u32s::from_fn(simd, |lane| lane as u32 % 3);
    for (then, now) in then.as_flattened().chunks_exact(3 * lanes).zip(now.as_flattened().chunks_exact(3 * lanes)) {
        let mut squares = [S::f32s::splat(simd, 0.0); 3];
        for (vector, square) in squares.iter_mut().enumerate() {
            let moved = difference(simd, &then[vector * lanes..][..lanes], &now[vector * lanes..][..lanes]);
            *square = moved * moved;
        }
        // In each lane, the three vectors hold one x, one y and one z. A point's y is a lane after its x.
        let mut axes = squares;
        for (axis, squares_along) in axes.iter_mut().enumerate() {
            let holds = |vector: usize| ((axis + 2 * vector * lanes) % 3) as u32;
            *squares_along =
                lane.simd_eq(holds(0)).select(squares[0], lane.simd_eq(holds(1)).select(squares[1], squares[2]));
        }
        let sums = axes[0] + axes[1].rotate_elements_left::<1>() + axes[2].rotate_elements_left::<2>();
        near &= sums.simd_le(limit).all_true();
    }
    near
}

/// A vector of `now - then`, rounded to f32.
#[inline(always)]
fn difference<S: Simd, T: Real>(simd: S, then: &[T], now: &[T]) -> S::f32s {
    if T::SCALAR == Scalar::F32 {
        return S::f32s::from_slice(simd, cast_slice(now)) - S::f32s::from_slice(simd, cast_slice(then));
    }
    let (then, now) = (cast_slice(then).split_at(S::f64s::LEN), cast_slice(now).split_at(S::f64s::LEN));
    let first = S::f64s::from_slice(simd, now.0) - S::f64s::from_slice(simd, then.0);
    first.narrow(S::f64s::from_slice(simd, now.1) - S::f64s::from_slice(simd, then.1))
}

#[inline(always)]
fn exact_drift<T: Real>(by: &Deformation, then: &[[T; 3]], now: &[[T; 3]]) -> Drift {
    let mut near = 0_u32;
    for (&then, &now) in then.iter().zip(now) {
        let moved = by.displacement(widen(then), widen(now));
        near += u32::from(dot(moved, moved) <= by.slack_squared);
    }
    if near as usize == then.len() {
        return Drift::Near;
    }
    for (&then, &now) in then.iter().zip(now) {
        if by.jump(by.displacement(widen(then), widen(now))).is_none() {
            return Drift::TooFar;
        }
    }
    Drift::Wrapped
}

#[inline(always)]
fn drift_of<S: Simd, T: Real>(
    simd: S,
    by: &Deformation,
    set: &Points,
    reference: &[[T; 3]],
    range: Range<usize>,
) -> Drift {
    simd::align_spills();
    let (mut chunk, mut worst) = ([[T::zeroed(); 3]; CHUNK], Drift::Near);
    let limit = (by.slack_squared * 0.99999) as f32;
    let has_first_look = by.is_identity() && (1e-30..1e30).contains(&limit);
    for (first, then) in range.clone().step_by(CHUNK).zip(reference[range].chunks(CHUNK)) {
        let now = set.triples(first..first + then.len()).unwrap_or_else(|| {
            set.copy_to(first, &mut chunk[..then.len()]);
            &chunk[..then.len()]
        });
        let looked_at = if has_first_look { then.len() / STEP * STEP } else { 0 };
        for (then, now) in then[..looked_at].as_chunks().0.iter().zip(now.as_chunks().0) {
            if !are_surely_near(simd, then, now, limit) {
                worst = worst.max(exact_drift(by, then, now));
            }
        }
        worst = worst.max(exact_drift(by, &then[looked_at..], &now[looked_at..]));
        if worst == Drift::TooFar {
            break;
        }
    }
    worst
}

impl Builder {
    /// How the particles lie against the last build, which had the same shape.
    pub fn drift(&self, context: &Context, by: &Deformation, input: &Input) -> Drift {
        match by.now.shape.scalar {
            Scalar::F32 => self.drift_as::<f32>(&context.executor(), by, input),
            Scalar::F64 => self.drift_as::<f64>(&context.executor(), by, input),
        }
    }

    fn drift_as<T: Real>(&self, executor: &Executor, by: &Deformation, input: &Input) -> Drift {
        let reference = triples::<T>(&self.reference, by.now.shape.count());
        let (wrapped, too_far) = (AtomicBool::new(false), AtomicBool::new(false));
        for (first, set) in sets(input) {
            executor.run(set.count().div_ceil(4 * STREAM_GRAIN), |task| {
                if too_far.load(Ordering::Relaxed) {
                    return;
                }
                let range = piece(set.count(), 4 * STREAM_GRAIN, task);
                match dispatch!(simd::level(), simd => drift_of(simd, by, &set, &reference[first..], range)) {
                    Drift::Near => {}
                    Drift::Wrapped => wrapped.store(true, Ordering::Relaxed),
                    Drift::TooFar => too_far.store(true, Ordering::Relaxed),
                }
            });
        }
        match (too_far.into_inner(), wrapped.into_inner()) {
            (true, _) => Drift::TooFar,
            (_, true) => Drift::Wrapped,
            _ => Drift::Near,
        }
    }

    /// Makes the images, vectors and distances of a list that still holds those of the present positions.
    pub fn refresh(
        &mut self,
        context: &Context,
        by: &Deformation,
        drift: Drift,
        input: &Input,
        outputs: &mut Outputs,
    ) -> Result<()> {
        let (options, wrapped) = (&by.now.options, drift == Drift::Wrapped);
        if !(options.measures() || (options.keep_images && (wrapped || self.skin.has_jumps))) {
            return Ok(());
        }
        let executor = &context.executor();
        match by.now.shape.scalar {
            Scalar::F32 => self.skin.refresh::<f32>(executor, by, wrapped, &self.reference, input, outputs),
            Scalar::F64 => self.skin.refresh::<f64>(executor, by, wrapped, &self.reference, input, outputs),
        }
    }
}
