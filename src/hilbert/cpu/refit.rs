//! Orders each long run of equal keys along a curve of its own, fitted to its points. `kernels/hilbert_refit.cuh` does
//! the same, with the same operations.

use super::planes::{BLOCK, Block};
use super::{GRAIN, encode_all};
use crate::geometry::batch::BATCH;
use crate::geometry::bounds::Bounds;
use crate::geometry::{Grid, Points, Scalar, dot};
use crate::hilbert::curve::Shape;
use crate::hilbert::job::{HILBERT_LONGEST_RUN, HILBERT_MOST_REFITS, HILBERT_REFIT_BITS};
use crate::hilbert::{Arrays, Options};
use crate::runtime::{Executor, Result, SharedSlice, simd};
use crate::sort::{KeyType, Payload, Request, Segments, Sorter};
use fearless_simd::{dispatch, prelude::*};
use std::array::from_fn;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Any long run holds two neighbors among every `STEP`th key.
const STEP: usize = HILBERT_LONGEST_RUN as usize / 2;

/// Looking up a few keys costs less than having the sort keep them all.
fn may_have_long_runs(executor: &Executor, keys: &[u64], order: &[u32], base: u32) -> bool {
    const AHEAD: usize = 32;
    let (samples, found) = (order.len().div_ceil(STEP), AtomicBool::new(false));
    executor.run_in_parts(samples.saturating_sub(1), GRAIN, |part| {
        let key = |sample: usize| &keys[(order[sample.min(samples - 1) * STEP] - base) as usize];
        let repeats = |sample: usize| {
            simd::prefetch(order.as_ptr().wrapping_add((sample + 2 * AHEAD) * STEP));
            simd::prefetch(key(sample + AHEAD));
            key(sample) == key(sample + 1)
        };
        found.fetch_or(part.into_iter().any(repeats), Relaxed);
    });
    found.into_inner()
}

/// The first long run that starts at or after `from`.
fn next_long_run<K: Eq>(keys: &[K], from: usize) -> Option<Range<usize>> {
    let mut at = from;
    while at + STEP < keys.len() {
        if keys[at] != keys[at + STEP] {
            at += STEP;
            continue;
        }
        let same = |key: &&K| **key == keys[at];
        let start = at - keys[from..at].iter().rev().take_while(same).count();
        let end = at + keys[at..].iter().take_while(same).count();
        if end - start > HILBERT_LONGEST_RUN as usize {
            return Some(start..end);
        }
        at = end;
    }
    None
}

struct Places<'a> {
    grid: &'a Grid,
    points: &'a Points<'a>,
    index_base: u32,
}

type Columns = [[f64; BATCH]; 3];

impl Places<'_> {
    /// For up to [`BATCH`] entries of the order: half the point's wrapped distance from zero along each normal. It leaves
    /// out the grid's offset, which an outlier may have made too large to subtract, and halving keeps differences finite.
    #[inline(always)]
    fn find(&self, entries: &[u32], [x, y, z]: &mut Columns) {
        let (grid, count) = (*self.grid, entries.len());
        let position = |entry: u32| match (self.points.scalar(), (entry - self.index_base) as usize) {
            (Scalar::F32, index) => self.points.get::<f32>(index).map(f64::from),
            (Scalar::F64, index) => self.points.get::<f64>(index),
        };
        let place = |position: [f64; 3], shift: [f64; 3]| -> [f64; 3] {
            let along = |axis: usize| 0.5 * (dot(grid.axes[axis].normal, position) - shift[axis]);
            [along(0), along(1), along(2)].map(|place| if place.is_finite() { place } else { 0.0 })
        };
        for (at, &entry) in (0..BATCH).zip(entries) {
            [x[at], y[at], z[at]] = position(entry);
        }
        let mut are_inside = true;
        for at in 0..count.min(BATCH) {
            are_inside &= grid.needs_no_wrap([x[at], y[at], z[at]]);
            [x[at], y[at], z[at]] = place([x[at], y[at], z[at]], [0.0; 3]);
        }
        for (at, &entry) in entries.iter().enumerate().take(if are_inside { 0 } else { BATCH }) {
            let image = grid.image_of(position(entry));
            let shift =
                from_fn(|axis| if image[axis] == 0 { 0.0 } else { f64::from(image[axis]) * grid.axes[axis].height });
            [x[at], y[at], z[at]] = place(position(entry), shift);
        }
    }

    #[inline(always)]
    fn bounds<S: Simd>(&self, simd: S, order: &[u32]) -> Bounds {
        let (lanes, mut columns) = (S::f64s::LEN, [[0.0; BATCH]; 3]);
        let mut low = [S::f64s::splat(simd, f64::INFINITY); 3];
        let mut high = [S::f64s::splat(simd, f64::NEG_INFINITY); 3];
        for entries in order.chunks(BATCH) {
            self.find(entries, &mut columns);
            for (axis, column) in columns.iter_mut().enumerate() {
                let (first, padded) = (column[0], entries.len().next_multiple_of(lanes));
                column[entries.len()..padded].fill(first);
                for places in column[..padded].chunks_exact(lanes) {
                    let places = S::f64s::from_slice(simd, places);
                    (low[axis], high[axis]) = (low[axis].min(places), high[axis].max(places));
                }
            }
        }
        Bounds { low: low.map(|lanes| lanes.reduce_min()), high: high.map(|lanes| lanes.reduce_max()) }
    }
}

struct Refitter<'a> {
    executor: &'a Executor,
    shape: Shape,
    places: Places<'a>,
    sorter: &'a mut Sorter,
}

impl Refitter<'_> {
    fn bounds(&self, order: &[u32]) -> Bounds {
        let (places, all) = (&self.places, Mutex::new(Bounds::EMPTY));
        self.executor.run_in_parts(order.len(), GRAIN, |part| {
            let found = dispatch!(simd::level(), simd => places.bounds(simd, &order[part]));
            let mut all = all.lock().expect("joining does not panic");
            *all = all.join(found);
        });
        all.into_inner().expect("joining does not panic")
    }

    /// `keys` is scratch as long as the run.
    fn refit(&mut self, order: &mut [u32], keys: &mut [u32], refits_left: u32) -> Result<()> {
        let (Bounds { low, high }, shape, places) = (self.bounds(order), self.shape, &self.places);
        let cells = f64::from(1_u32 << shape.levels);
        let scale = cells / (0..3).fold(0.0, |side, axis| (high[axis] - low[axis]).max(side));
        if !scale.is_finite() {
            return Ok(()); // the points coincide
        }
        // SAFETY: clamped to a few bits. A cast that checks would keep the loop from vector instructions.
        let cell = |place: f64, low: f64| unsafe {
            ((place - low) * scale).max(0.0).min(cells - 1.0).to_int_unchecked::<i32>()
        } as u32;
        let fill = |range: Range<usize>, block: &mut Block| {
            let mut columns = [[0.0; BATCH]; 3];
            dispatch!(simd::level(), _simd => {
                for (first, entries) in (0..BLOCK).step_by(BATCH).zip(order[range].chunks(BATCH)) {
                    places.find(entries, &mut columns);
                    let [x, y, z] = &columns;
                    for (at, ((&x, &y), &z)) in (first..first + entries.len()).zip(x.iter().zip(y).zip(z)) {
                        block.set_cell(shape, at, [cell(x, low[0]), cell(y, low[1]), cell(z, low[2])]);
                    }
                }
            });
            Ok(())
        };
        encode_all(self.executor, shape, keys, || fill).expect("every place has a cell");
        let (sorted_keys, values) = (keys.as_mut_ptr().cast(), order.as_mut_ptr().cast());
        let request = Request {
            key_type: KeyType::U32,
            key_bits: shape.bits() as u32,
            keys_fit: true,
            descending: false,
            index_base: 0,
            count: keys.len(),
            keys: sorted_keys,
            sorted_keys,
            payload: Payload::Values { bytes: 4, from: values, to: values },
            segments: Segments::Whole,
        };
        // SAFETY: two slices of that length, sorted in place.
        unsafe { self.sorter.sort(&request)? };
        let mut from = 0;
        while let Some(run) = next_long_run(keys, from).filter(|_| refits_left > 1) {
            from = run.end;
            self.refit(&mut order[run.clone()], &mut keys[run], refits_left - 1)?;
        }
        Ok(())
    }
}

pub fn refit_long_runs(executor: &Executor, options: &Options, points: &Points, arrays: &mut Arrays) -> Result<()> {
    let (count, grid) = (points.count(), &arrays.grid.slice(1)[0]);
    let (given, order, base) = (arrays.keys.slice(count), arrays.order.slice_mut(count), options.index_base);
    if !may_have_long_runs(executor, given, order, base) {
        return Ok(());
    }
    let keys = SharedSlice::new(arrays.sorted_keys.slice_mut(count));
    executor.run_in_parts(count, GRAIN, |part| {
        // SAFETY: the parts do not overlap.
        let sorted = unsafe { keys.part(part.clone()) };
        sorted.iter_mut().zip(&order[part]).for_each(|(key, &entry)| *key = given[(entry - base) as usize]);
    });
    let mut refitter = Refitter {
        executor,
        shape: Shape::new(options.curve, points.dimensions(), HILBERT_REFIT_BITS),
        places: Places { grid, points, index_base: base },
        sorter: &mut arrays.sorter,
    };
    let (keys, mut from) = (arrays.sorted_keys.slice_mut(count), 0);
    while let Some(run) = next_long_run(keys, from) {
        from = run.end;
        let scratch = &mut bytemuck::cast_slice_mut(&mut keys[run.clone()])[..run.len()];
        refitter.refit(&mut order[run], scratch, HILBERT_MOST_REFITS)?;
    }
    Ok(())
}
