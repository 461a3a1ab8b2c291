//! The positions in cell order.

use super::plan::GRAIN;
use crate::geometry::batch::BATCH;
use crate::geometry::placing::Placer;
use crate::geometry::{Grid, Points, Real};
use crate::runtime::{Executor, SharedSlice};

/// Copies point `index[rank] - base` to each rank of `sorted`, and wraps it if there is a grid to wrap by.
pub fn gather<T: Real>(
    executor: &Executor,
    points: &Points,
    index: &[u32],
    base: u32,
    wrap_by: Option<&Grid>,
    sorted: &mut [T],
) {
    let (dimensions, sorted) = (points.dimensions(), SharedSlice::new(sorted));
    executor.run_in_parts(index.len(), GRAIN, |ranks| {
        // SAFETY: the parts do not overlap.
        let sorted = unsafe { sorted.part(ranks.start * dimensions..ranks.end * dimensions) };
        match dimensions {
            2 => gather_part::<T, 2>(points, &index[ranks], base, wrap_by, sorted.as_chunks_mut().0),
            _ => gather_part::<T, 3>(points, &index[ranks], base, wrap_by, sorted.as_chunks_mut().0),
        }
    });
}

fn gather_part<T: Real, const N: usize>(
    points: &Points,
    index: &[u32],
    base: u32,
    wrap_by: Option<&Grid>,
    sorted: &mut [[T; N]],
) {
    let Some(grid) = wrap_by else { return points.gather(index, base, sorted) };
    let placer = Placer::new(grid);
    for (index, sorted) in index.chunks(16 * BATCH).zip(sorted.chunks_mut(16 * BATCH)) {
        points.gather(index, base, sorted);
        placer.wrap(sorted);
    }
}
