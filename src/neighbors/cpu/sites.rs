//! The particles in cell order, wrapped into the box, and the cells around a cell.

use super::bins::Bins;
use super::scan::{STEP, Step};
use super::sparse::cells_before;
use super::{MARGIN, STREAM_GRAIN, bad_particle, piece, widen};
use crate::geometry::{Grid, Real, Scalar};
use crate::neighbors::Plan;
use crate::neighbors::lattice::MAX_IMAGE;
use crate::runtime::simd::{self, prefetch};
use crate::runtime::{Buffer, Executor, Result, SharedSlice};
use fearless_simd::dispatch;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

/// The ranks that are copied and then checked together, within the first-level cache.
const BLOCK: usize = 256;

/// Sparse cells are joined until they have this many particles, to share the cost of gathering candidates.
const STRIP_ROWS: usize = 14;
const MAX_STRIP: i64 = 16;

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

/// Where the search for each of the last strip's runs ended among the occupied cells. The next strip's are mostly just
/// after them.
pub type Hints = [usize; 32];

/// Positions as the caller gave them, by particle.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    bytes: &'a [u8],
    scalar: Scalar,
}

impl<'a> Given<'a> {
    #[inline(always)]
    pub fn triples<T: Real>(self) -> &'a [[T; 3]] {
        assert!(T::SCALAR == self.scalar);
        bytemuck::cast_slice(self.bytes)
    }

    #[inline(always)]
    pub fn get(self, particle: usize) -> [f64; 3] {
        match self.scalar {
            Scalar::F32 => widen(self.triples::<f32>()[particle]),
            Scalar::F64 => self.triples()[particle],
        }
    }
}

/// What [`Sites`] keeps by rank.
pub struct Storage {
    columns: Buffer<f64>,
    wrapped: Buffer<u64>,
}

impl Storage {
    pub fn new() -> Self {
        Self { columns: Buffer::host(), wrapped: Buffer::host() }
    }

    pub fn bytes(&self) -> usize {
        self.columns.bytes() + self.wrapped.bytes()
    }
}

pub struct Sites<'a> {
    pub plan: &'a Plan,
    pub given: Given<'a>,
    /// The particle at each rank.
    pub index: &'a [u32],
    /// Wrapped coordinates by rank, with a [`STEP`] to spare.
    pub columns: [&'a [f64]; 3],
    /// A bit for each rank whose particle was wrapped, with a word to spare.
    wrapped: &'a [u64],
    /// The size of the numbers that went into wrapping, which its rounding follows.
    pub wrap_size: f64,
    any_wrapped: bool,
    grid: &'a Grid,
    start: &'a [u32],
    occupied: Option<&'a [[i64; 3]]>,
    /// How many cells to either side can hold a neighbor.
    reach: [i64; 3],
}

/// Wraps up to [`BLOCK`] positions, and calls `note(place, image)` for each that moved.
#[inline(always)]
fn wrap_block(grid: &Grid, [x, y, z]: [&mut [f64]; 3], mut note: impl FnMut(usize, [i32; 3])) {
    let mut outside = [0_u8; BLOCK];
    for (outside, ((&x, &y), &z)) in outside.iter_mut().zip(x.iter().zip(&*y).zip(&*z)) {
        *outside = u8::from(!grid.needs_no_wrap([x, y, z]));
    }
    for (eighth, &flags) in outside.as_chunks().0.iter().enumerate() {
        let mut flags = u64::from_le_bytes(flags);
        while flags != 0 {
            let at = 8 * eighth + flags.trailing_zeros() as usize / 8;
            let image = grid.locate([x[at], y[at], z[at]]).expect("placed before").image;
            [x[at], y[at], z[at]] = grid.wrap([x[at], y[at], z[at]], image);
            note(at, image);
            flags &= flags - 1;
        }
    }
}

impl<'a> Sites<'a> {
    /// The bins are those of `given`.
    pub fn new<T: Real>(
        executor: &Executor,
        plan: &'a Plan,
        given: &'a [[T; 3]],
        Bins { grid, index, start, occupied }: Bins<'a>,
        Storage { columns, wrapped }: &'a mut Storage,
    ) -> Result<Self> {
        let (count, length) = (given.len(), given.len() + STEP);
        columns.reserve(3 * length)?;
        let words = count.div_ceil(64) + 1;
        wrapped.reserve(words)?;
        wrapped.slice_mut(words).fill(0);
        let (shared, bits) =
            (SharedSlice::new(columns.slice_mut(3 * length)), SharedSlice::new(wrapped.slice_mut(words)));
        let most_boxes = AtomicU32::new(0);
        let placed = executor.try_run(count.div_ceil(STREAM_GRAIN), |task| {
            let (mut most, mut first_bad, ranks) = (0, u32::MAX, piece(count, STREAM_GRAIN, task));
            for first in ranks.clone().step_by(BLOCK) {
                let end = ranks.end.min(first + BLOCK);
                // SAFETY: pieces do not overlap, and begin at whole words of bits.
                let ([x, y, z], bits) = unsafe {
                    let column = |axis: usize| shared.part(axis * length + first..axis * length + end);
                    ([column(0), column(1), column(2)], bits.part(first / 64..end.div_ceil(64)))
                };
                for (rank, ((x, y), z)) in (first..end).zip(x.iter_mut().zip(&mut *y).zip(&mut *z)) {
                    prefetch(given.as_ptr().wrapping_add(index.get(rank + 32).map_or(0, |&later| later as usize)));
                    [*x, *y, *z] = widen(given[index[rank] as usize]);
                }
                let note = |at: usize, image: [i32; 3]| {
                    let boxes = image.iter().fold(0, |most, boxes| boxes.unsigned_abs().max(most));
                    first_bad = first_bad.min(if boxes > MAX_IMAGE as u32 { index[first + at] } else { u32::MAX });
                    most = most.max(boxes);
                    bits[at / 64] |= u64::from(boxes > 0) << (at % 64);
                };
                if plan.lattice.fitted.periodic != [false; 3] {
                    dispatch!(simd::level(), _simd => wrap_block(grid, [x, y, z], note));
                }
            }
            most_boxes.fetch_max(most, Ordering::Relaxed);
            if first_bad == u32::MAX { Ok(()) } else { Err(first_bad as usize) }
        });
        placed.map_err(|number| bad_particle(plan, number, widen(given[number])))?;
        let (most_boxes, radius) = (most_boxes.into_inner(), plan.options.radius() * (1.0 + MARGIN / 2.0));
        let reach =
            grid.axes.map(|axis| if axis.periodic == 1 { (radius * axis.scale[0]).ceil().max(1.0) as i64 } else { 1 });
        let boxes = f64::from(most_boxes) + reach[0].max(reach[1]).max(reach[2]) as f64;
        let all = columns.slice(3 * length);
        let columns = [0, 1, 2].map(|axis| &all[axis * length..][..length]);
        let (wrap_size, any_wrapped) = (boxes * plan.lattice.span(), most_boxes > 0);
        let (given, wrapped) = (Given { bytes: bytemuck::cast_slice(given), scalar: T::SCALAR }, wrapped.slice(words));
        Ok(Self { plan, given, index, columns, wrapped, wrap_size, any_wrapped, grid, start, occupied, reach })
    }

    /// The particles of a step of ranks. Near the end they are copied to `spare`.
    #[inline(always)]
    pub fn particles_from<'b>(&'b self, rank: usize, spare: &'b mut Step<u32>) -> &'b Step<u32> {
        #[cold]
        fn pad<'b>(rest: &[u32], spare: &'b mut Step<u32>) -> &'b Step<u32> {
            spare[..rest.len()].copy_from_slice(rest);
            spare
        }
        match self.index.get(rank..rank + STEP) {
            Some(whole) => whole.try_into().expect("a step"),
            None => pad(&self.index[rank..], spare),
        }
    }

    /// A bit for each of 32 ranks, which is set if its particle was wrapped.
    #[inline(always)]
    pub fn wrapped_from(&self, rank: usize) -> u32 {
        let both = u128::from(self.wrapped[rank / 64]) | u128::from(self.wrapped[rank / 64 + 1]) << 64;
        (both >> (rank % 64)) as u32
    }

    /// Added to a neighbor's number, with wrapping, this gives its index in the list.
    #[inline(always)]
    pub fn label_offset(&self) -> u32 {
        self.plan.options.index_base.wrapping_sub(self.plan.shape.first_neighbor() as u32)
    }

    #[inline(always)]
    pub fn image(&self, particle: usize) -> [i32; 3] {
        if self.any_wrapped { self.grid.image_of(self.given.get(particle)) } else { [0; 3] }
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

    /// The number of particles in a rank's slot.
    pub fn cell_mates(&self, rank: usize) -> usize {
        let slot = self.slot_of(rank);
        (self.start[slot + 1] - self.start[slot]) as usize
    }

    /// The particles of each slot.
    pub fn slots(&self) -> impl Iterator<Item = &[u32]> {
        self.start.windows(2).map(|ends| &self.index[ends[0] as usize..ends[1] as usize])
    }

    /// Takes the first of `ranks` that share a strip. `slot` is at or before theirs, and is moved up to it.
    #[inline(always)]
    pub fn next_strip(&self, ranks: &mut Range<usize>, slot: &mut usize) -> (Strip, Range<usize>) {
        let first = ranks.start;
        while self.start[*slot + 1] as usize <= first {
            *slot += 1;
        }
        let end_of = |slot: usize| ranks.end.min(self.start[slot + 1] as usize);
        let (nx, ny, own) = (self.grid.axes[0].cells as u32, self.grid.axes[1].cells as u32, *slot);
        let cell = match self.occupied {
            Some(occupied) => [occupied[own][2], occupied[own][1], occupied[own][0]],
            None => [own as u32 % nx, own as u32 / nx % ny, own as u32 / nx / ny].map(i64::from),
        };
        // How far along the strip a later slot's cell lies, if it is in the same row.
        let along = |slot: usize| match self.occupied {
            Some(occupied) => {
                let [z, y, x] = occupied[slot];
                (z == cell[2] && y == cell[1]).then(|| x.saturating_sub(cell[0]))
            }
            None => Some((slot - own) as i64).filter(|more| cell[0] + more < nx.into()),
        };
        let mut strip = Strip { cell, more: 0 };
        while end_of(*slot) - first < STRIP_ROWS && end_of(*slot) < ranks.end {
            let Some(more) = along(*slot + 1).filter(|&more| more < MAX_STRIP) else { break };
            (*slot, strip.more) = (*slot + 1, more);
        }
        ranks.start = end_of(*slot);
        (strip, first..ranks.start)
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

    /// Lists the runs around a strip, and gives their total length.
    #[inline(always)]
    pub fn find_runs(&self, strip: Strip, runs: &mut Vec<Run>, hints: &mut Hints) -> usize {
        let ((x_low, x_high), (y_low, y_high), (z_low, z_high)) =
            (self.around(strip, 0), self.around(strip, 1), self.around(strip, 2));
        let mut total = 0;
        runs.clear();
        let mut along = x_low;
        while along <= x_high {
            let ((x, x_image), cells) = (self.fold(along, 0), self.grid.axes[0].cells);
            // Slots follow each other along x, up to the end of the box.
            let in_box = if cells == 0 { i64::MAX } else { cells - x };
            let width = (x_high + 1 - along).min(in_box);
            for z in z_low..z_high + 1 {
                let (z, z_image) = self.fold(z, 2);
                for y in y_low..y_high + 1 {
                    let (y, y_image) = self.fold(y, 1);
                    let (first, end) = if let Some(occupied) = self.occupied {
                        let hint = &mut hints[runs.len() % hints.len()];
                        *hint = cells_before(occupied, [z, y, x], *hint);
                        (*hint, cells_before(occupied, [z, y, x + width], *hint))
                    } else {
                        let first = self.grid.slot_of_cell([x, y, z]) as usize;
                        (first, first + width as usize)
                    };
                    let ranks = [self.start[first], self.start[end]];
                    total += (ranks[1] - ranks[0]) as usize;
                    runs.push(Run { ranks, image: [x_image, y_image, z_image] });
                }
            }
            along += width;
        }
        total
    }
}
