//! The particles in cell order, wrapped into the box, and the cells around a cell.

use super::{MARGIN, STREAM_GRAIN, bad_particle, piece, widen};
use crate::cells::CellList;
use crate::geometry::layout::CELLFOLD_GRID_DENSE;
use crate::geometry::{Grid, Real, dot};
use crate::neighbors::Plan;
use crate::neighbors::lattice::MAX_IMAGE;
use crate::runtime::simd::prefetch;
use crate::runtime::{Buffer, Executor, Result, SharedSlice};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

/// The most 32-bit lanes in a vector. Columns have this many to spare.
pub const PADDING: usize = 16;

/// Sparse cells are joined until they have this many particles, to share the cost of gathering candidates.
const STRIP_ROWS: usize = 11;
const MAX_STRIP: i64 = 12;

/// A cell and `more` that follow it along the first axis.
#[derive(Clone, Copy)]
pub struct Strip {
    cell: [i64; 3],
    more: i64,
}

/// Consecutive ranks, seen through one image of the box.
#[derive(Clone, Copy)]
pub struct Run {
    pub ranks: [u32; 2],
    pub image: [i32; 3],
}

pub struct Sites<'a, T> {
    pub plan: &'a Plan,
    /// Positions as the caller gave them, by particle.
    pub given: &'a [[T; 3]],
    /// The particle at each rank.
    pub index: &'a [u32],
    /// Wrapped coordinates by rank.
    pub columns: [&'a [f64]; 3],
    /// The size of the numbers that went into wrapping, which its rounding follows.
    pub wrap_size: f64,
    any_wrapped: bool,
    grid: &'a Grid,
    start: &'a [u32],
    /// How many cells to either side can hold a neighbor.
    reach: [i64; 3],
}

/// The boxes that a placed particle is moved back by.
#[inline(always)]
fn image_of(grid: &Grid, position: [f64; 3]) -> [i32; 3] {
    let mut inside = true;
    for axis in &grid.axes {
        let depth = dot(axis.normal, position) - axis.offset;
        inside &= (axis.periodic == 0) | ((depth >= 0.0) & (depth * axis.scale[0] < axis.cells as f64));
    }
    if inside { [0; 3] } else { grid.locate(position).expect("placed before").image }
}

impl<'a, T: Real> Sites<'a, T> {
    /// `cells` was built from `given`.
    pub fn new(
        executor: &Executor,
        plan: &'a Plan,
        given: &'a [[T; 3]],
        cells: &'a CellList,
        columns: &'a mut Buffer<f64>,
    ) -> Result<Self> {
        let (view, count, length) = (cells.view(), given.len(), given.len() + PADDING);
        // SAFETY: the list's arrays, in host memory, which the borrow keeps as they are.
        let (grid, start, index) = unsafe {
            let index = if count == 0 { &[] } else { std::slice::from_raw_parts(view.index, count) };
            (&*view.grid, std::slice::from_raw_parts(view.start, view.slot_count + 1), index)
        };
        columns.reserve(3 * length)?;
        let (shared, most_boxes) = (SharedSlice::new(columns.slice_mut(3 * length)), AtomicU32::new(0));
        let wrapped = executor.try_run(count.div_ceil(STREAM_GRAIN), |task| {
            let (mut most, mut first_bad) = (0, u32::MAX);
            for rank in piece(count, STREAM_GRAIN, task) {
                prefetch(given.as_ptr().wrapping_add(index.get(rank + 32).map_or(0, |&later| later as usize)));
                let mut position = widen(given[index[rank] as usize]);
                let image = image_of(grid, position);
                if image != [0; 3] {
                    let boxes = image.iter().fold(0, |most, boxes| boxes.unsigned_abs().max(most));
                    first_bad = first_bad.min(if boxes > MAX_IMAGE as u32 { index[rank] } else { u32::MAX });
                    (most, position) = (most.max(boxes), grid.wrap(position, image));
                }
                // SAFETY: in bounds, and pieces do not overlap.
                (0..3).for_each(|axis| unsafe { shared.write(axis * length + rank, position[axis]) });
            }
            most_boxes.fetch_max(most, Ordering::Relaxed);
            if first_bad == u32::MAX { Ok(()) } else { Err(first_bad as usize) }
        });
        wrapped.map_err(|number| bad_particle(plan, number, widen(given[number])))?;
        let (most_boxes, radius) = (most_boxes.into_inner(), plan.options.radius() * (1.0 + MARGIN / 2.0));
        let reach =
            grid.axes.map(|axis| if axis.periodic == 1 { (radius * axis.scale[0]).ceil().max(1.0) as i64 } else { 1 });
        let boxes = f64::from(most_boxes) + reach[0].max(reach[1]).max(reach[2]) as f64;
        let all = columns.slice(3 * length);
        let columns = [0, 1, 2].map(|axis| &all[axis * length..][..length]);
        let (wrap_size, any_wrapped) = (boxes * plan.lattice.span(), most_boxes > 0);
        Ok(Self { plan, given, index, columns, wrap_size, any_wrapped, grid, start, reach })
    }

    #[inline(always)]
    pub fn image(&self, particle: usize) -> [i32; 3] {
        if self.any_wrapped { image_of(self.grid, widen(self.given[particle])) } else { [0; 3] }
    }

    pub fn cells_in_reach(&self) -> f64 {
        self.reach.iter().map(|&reach| (2 * reach + 1) as f64).product()
    }

    /// Whether a particle can be near an image of itself.
    pub fn has_self_images(&self) -> bool {
        self.reach != [1; 3]
    }

    pub fn slot_of(&self, rank: usize) -> usize {
        self.start.partition_point(|&start| start as usize <= rank) - 1
    }

    /// Takes the first of `ranks` that share a strip. `slot` is at or before theirs, and is moved up to it.
    #[inline(always)]
    pub fn next_strip(&self, ranks: &mut Range<usize>, slot: &mut usize) -> (Strip, Range<usize>) {
        let first = ranks.start;
        while self.start[*slot + 1] as usize <= first {
            *slot += 1;
        }
        let end_of = |slot: usize| ranks.end.min(self.start[slot + 1] as usize);
        let (mut strip, mut end) = (Strip { cell: [0; 3], more: 0 }, first + 1);
        if self.grid.layout == CELLFOLD_GRID_DENSE {
            let (own, nx, ny) = (*slot as u32, self.grid.axes[0].cells as u32, self.grid.axes[1].cells as u32);
            strip.cell = [(own % nx).into(), (own / nx % ny).into(), (own / nx / ny).into()];
            let most = MAX_STRIP.min(i64::from(nx) - strip.cell[0]);
            while end_of(*slot) - first < STRIP_ROWS && end_of(*slot) < ranks.end && strip.more + 1 < most {
                (*slot, strip.more) = (*slot + 1, strip.more + 1);
            }
            end = end_of(*slot);
        } else {
            // Two cells at most: only the four cells around them are sure to have different slots.
            strip.cell = self.cell_at(first);
            while end < ranks.end {
                let ([x, y, z], [own_x, own_y, own_z]) = (self.cell_at(end), strip.cell);
                if y != own_y || z != own_z || !(x == own_x || x == own_x + 1) {
                    break;
                }
                (strip.more, end) = (strip.more.max(x - own_x), end + 1);
            }
        }
        ranks.start = end;
        (strip, first..end)
    }

    #[inline(always)]
    fn cell_at(&self, rank: usize) -> [i64; 3] {
        self.grid.locate(widen(self.given[self.index[rank] as usize])).expect("placed before").cell
    }

    #[inline(always)]
    fn around(&self, Strip { cell, more }: Strip, axis: usize) -> (i64, i64) {
        let (last, along) = (cell[axis] + if axis == 0 { more } else { 0 }, &self.grid.axes[axis]);
        let (low, high) = (cell[axis] - self.reach[axis], last + self.reach[axis]);
        if along.periodic == 1 || along.cells == 0 { (low, high) } else { (low.max(0), high.min(along.cells - 1)) }
    }

    #[inline(always)]
    fn fold(&self, cell: i64, axis: usize) -> (i64, i32) {
        let cells = self.grid.axes[axis].cells;
        if cells == 0 || (0..cells).contains(&cell) {
            (cell, 0)
        } else {
            (cell.rem_euclid(cells), cell.div_euclid(cells) as i32)
        }
    }

    /// Lists the runs around a strip, and gives their total length. Hashed cells bring distant particles with them.
    #[inline(always)]
    pub fn find_runs(&self, strip: Strip, runs: &mut Vec<Run>) -> usize {
        let ((x_low, x_high), (y_low, y_high), (z_low, z_high)) =
            (self.around(strip, 0), self.around(strip, 1), self.around(strip, 2));
        let (dense, mut total) = (self.grid.layout == CELLFOLD_GRID_DENSE, 0);
        runs.clear();
        let mut along = x_low;
        while along <= x_high {
            let ((x, x_image), cells) = (self.fold(along, 0), self.grid.axes[0].cells);
            // Slots follow each other along x, up to the end of the box or of a hashed block.
            let in_box = if cells == 0 { i64::MAX } else { cells - x };
            let width = (x_high + 1 - along).min(in_box).min(if dense { i64::MAX } else { 4 - (x & 3) });
            for z in z_low..z_high + 1 {
                let (z, z_image) = self.fold(z, 2);
                for y in y_low..y_high + 1 {
                    let (y, y_image) = self.fold(y, 1);
                    let slot = self.grid.slot_of_cell([x, y, z]) as usize;
                    let ranks = [self.start[slot], self.start[slot + width as usize]];
                    total += (ranks[1] - ranks[0]) as usize;
                    runs.push(Run { ranks, image: [x_image, y_image, z_image] });
                }
            }
            along += width;
        }
        total
    }
}
