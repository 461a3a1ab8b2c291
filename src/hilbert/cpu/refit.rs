//! Orders each long run of equal keys along a curve of its own, fitted to its points. `kernels/hilbert_refit.cuh` does
//! the same, with the same operations.

use super::planes::Block;
use super::{GRAIN, encode_all};
use crate::geometry::bounds::Bounds;
use crate::geometry::{Grid, Points, Scalar, dot};
use crate::hilbert::curve::Shape;
use crate::hilbert::job::{HILBERT_LONGEST_RUN, HILBERT_MOST_REFITS, HILBERT_REFIT_BITS};
use crate::hilbert::{Arrays, Options};
use crate::runtime::{Executor, Result};
use crate::sort::{KeyType, Payload, Request, Segments, Sorter};
use std::ops::Range;
use std::sync::Mutex;

/// The first long run that starts at or after `from`.
fn next_long_run<K: Eq>(keys: &[K], from: usize) -> Option<Range<usize>> {
    // Any such run holds two neighbors among every `STEP`th key.
    const STEP: usize = HILBERT_LONGEST_RUN as usize / 2;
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
    periodic: bool,
    index_base: u32,
}

impl Places<'_> {
    /// Half the point's wrapped distance from zero along each normal. It leaves out the grid's offset, which an outlier
    /// may have made too large to subtract, and halving keeps differences finite.
    #[inline(always)]
    fn of(&self, entry: u32) -> [f64; 3] {
        let index = (entry - self.index_base) as usize;
        let position = match self.points.scalar() {
            Scalar::F32 => self.points.get::<f32>(index).map(f64::from),
            Scalar::F64 => self.points.get::<f64>(index),
        };
        let image = if self.periodic { self.grid.locate(position).expect("placed before").image } else { [0; 3] };
        std::array::from_fn(|index| {
            let axis = &self.grid.axes[index];
            let shift = if image[index] == 0 { 0.0 } else { f64::from(image[index]) * axis.height };
            let place = 0.5 * (dot(axis.normal, position) - shift);
            if place.is_finite() { place } else { 0.0 }
        })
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
            let places = order[part].iter().map(|&entry| places.of(entry));
            let found = places.fold(Bounds::EMPTY, |bounds, place| bounds.join(Bounds { low: place, high: place }));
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
        let fill = |range: Range<usize>, block: &mut Block| {
            for (at, &entry) in order[range].iter().enumerate() {
                let place = places.of(entry);
                block.set_cell(
                    shape,
                    at,
                    [0, 1, 2].map(|axis| ((place[axis] - low[axis]) * scale).min(cells - 1.0) as u32),
                );
            }
            Ok(())
        };
        encode_all(self.executor, shape, keys, || fill).expect("every place has a cell");
        let (sorted_keys, values) = (keys.as_mut_ptr().cast(), order.as_mut_ptr().cast());
        let request = Request {
            key_type: KeyType::U32,
            key_bits: shape.bits() as u32,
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
    let periodic = grid.axes.iter().any(|axis| axis.periodic == 1);
    let mut refitter = Refitter {
        executor,
        shape: Shape::new(options.curve, points.dimensions(), HILBERT_REFIT_BITS),
        places: Places { grid, points, periodic, index_base: options.index_base },
        sorter: &mut arrays.sorter,
    };
    let (keys, order, mut from) = (arrays.sorted_keys.slice_mut(count), arrays.order.slice_mut(count), 0);
    while let Some(run) = next_long_run(keys, from) {
        from = run.end;
        let scratch = &mut bytemuck::cast_slice_mut(&mut keys[run.clone()])[..run.len()];
        refitter.refit(&mut order[run], scratch, HILBERT_MOST_REFITS)?;
    }
    Ok(())
}
