//! [`Grid::locate`], [`Grid::slot`] and [`Grid::wrap`] for a batch of points at a time, with the same results.
//!
//! Cells and images are whole numbers held in f64 lanes. Points too far out for that, and those that are not finite, go
//! through the scalar functions with their neighbors.

use super::batch::{BATCH, Batch, LANES, are_cartesian, dot_lanes};
use super::estimate::{Doubts, Estimator};
use super::grid::MAX_IMAGE;
use super::layout::{CELLFOLD_GRID_DENSE, cellfold_grid_axis as Axis};
use super::{Grid, Location, Points, Real};
use crate::runtime::simd;
use fearless_simd::{dispatch, prelude::*};
use std::ops::Range;

/// Below this many cells from the origin, multiplying by a reciprocal finds the image exactly.
const MAX_CELL: f64 = (1_u64 << 49) as f64;
/// Adding this to a whole number below 2^51 in size leaves it, in two's complement, in the low bits.
const TO_BITS: f64 = (3_u64 << 51) as f64;
/// After a batch with a point beyond the grid, this many more are expected to have one.
const WARY_BATCHES: u32 = 15;

/// An axis's numbers as the lanes need them.
#[derive(Clone, Copy)]
struct Limits {
    cells: f64,
    per_cell: f64,
    /// Cells from this far out are left to the scalar code.
    farthest: f64,
}

pub struct Placer<'a> {
    grid: &'a Grid,
    limits: [Limits; 3],
    cartesian: bool,
    wary_batches: u32,
    any_image: bool,
}

/// A [`Location`] in each lane.
struct Locations<S: Simd> {
    cell: [S::f64s; 3],
    image: [S::f64s; 3],
    /// Only where the grid has a slot for such points.
    outside: S::mask64s,
    /// Where the rest holds.
    near: S::mask64s,
}

impl<S: Simd> Locations<S> {
    /// Zero where the point needs no wrapping.
    #[inline(always)]
    fn image_bits(&self) -> S::u64s {
        self.image[0].to_bits() | self.image[1].to_bits() | self.image[2].to_bits()
    }
}

/// A bit for each group of [`LANES`] points in a batch that is left to the scalar code.
#[derive(Clone, Copy)]
struct FarGroups(u32);

impl FarGroups {
    #[inline(always)]
    fn note(&mut self, at: usize, far: bool) {
        self.0 |= u32::from(far) << (at / LANES);
    }

    fn points(self) -> impl Iterator<Item = usize> {
        let groups = (0..u32::BITS - self.0.leading_zeros()).filter(move |group| self.0 >> group & 1 == 1);
        groups.flat_map(|group| group as usize * LANES..(group as usize + 1) * LANES)
    }
}

impl<'a> Placer<'a> {
    pub fn new(grid: &'a Grid) -> Self {
        let limits = grid.axes.each_ref().map(|axis| {
            let cells = axis.cells as f64;
            let farthest = match (axis.periodic, axis.cells) {
                (1, _) => MAX_CELL.min(MAX_IMAGE * cells),
                (_, 0) => MAX_CELL,
                _ => f64::INFINITY,
            };
            Limits { cells, per_cell: 1.0 / cells, farthest }
        });
        let cartesian = are_cartesian(&grid.axes.each_ref().map(|axis| axis.normal));
        Self { grid, limits, cartesian, wary_batches: 0, any_image: false }
    }

    /// Whether any point placed so far lay outside a periodic box.
    pub fn met_images(&self) -> bool {
        self.any_image
    }

    /// Writes a slot for each point, the padding too, or gives the first point of the batch that cannot be placed.
    pub fn place(&mut self, batch: &Batch, slots: &mut [u32]) -> Result<(), (usize, [f64; 3])> {
        let slots = &mut slots[..batch.padded];
        let far = if self.grid.layout != CELLFOLD_GRID_DENSE {
            dispatch!(simd::level(), simd => self.place_hashed(simd, batch, slots))
        } else if self.try_interior(batch, slots) {
            FarGroups(0)
        } else {
            dispatch!(simd::level(), simd => self.place_dense(simd, batch, slots))
        };
        for at in far.points() {
            let location = self.grid.locate(batch.point(at)).ok_or((at, batch.point(at)))?;
            self.any_image |= location.image != [0; 3];
            slots[at] = self.grid.slot(&location);
        }
        Ok(())
    }

    /// What [`place_by_estimate`](Self::place_by_estimate) needs, if it serves these points.
    pub fn estimator(&self, points: &Points) -> Option<Estimator> {
        (self.grid.layout == CELLFOLD_GRID_DENSE).then(|| Estimator::new(self.grid, points, 0))?
    }

    /// As [`place`](Self::place) for one of the `batches`, and quicker. `None` leaves the batch to `place`.
    pub fn place_by_estimate(
        &mut self,
        estimator: &mut Estimator,
        points: &Points,
        range: Range<usize>,
        slots: &mut [u32],
    ) -> Option<()> {
        let (first, slots) = (range.start, slots.first_chunk_mut()?);
        let doubts = dispatch!(simd::level(), simd => self.estimate_slots(simd, estimator, points, range, slots))?;
        doubts.try_for_each(|at| {
            let location = self.grid.locate(points.get::<f32>(first + at).map(f64::from))?;
            self.any_image |= location.image != [0; 3];
            slots[at] = self.grid.slot(&location);
            Some(())
        })
    }

    #[inline(always)]
    fn estimate_slots<S: Simd>(
        &self,
        simd: S,
        estimator: &mut Estimator,
        points: &Points,
        range: Range<usize>,
        slots: &mut [u32; BATCH],
    ) -> Option<Doubts> {
        let (bits, [row, plane]) = (estimator.step_bits, self.row_and_plane().map(|cells| cells as u32));
        estimator.estimate(
            simd,
            points,
            range,
            #[inline(always)]
            |at, [x, y, z]| {
                ((x >> bits) + (y >> bits) * row + (z >> bits) * plane).store_slice(&mut slots[at..at + S::u32s::LEN])
            },
        )
    }

    /// As [`place`](Self::place), but writes each point's cell along each axis, of which there are at most 2^32.
    pub fn find_cells(&mut self, batch: &Batch, cells: &mut [[u32; BATCH]; 3]) -> Result<(), (usize, [f64; 3])> {
        if self
            .try_unless_wary(|placer| dispatch!(simd::level(), simd => placer.find_interior_cells(simd, batch, cells)))
        {
            return Ok(());
        }
        let far = dispatch!(simd::level(), simd => self.find_near_cells(simd, batch, cells));
        self.find_far_cells(batch, far, |at, cell| {
            [cells[0][at], cells[1][at], cells[2][at]] = cell.map(|cell| cell as u32)
        })
    }

    /// As [`find_cells`](Self::find_cells), for a grid of any size.
    pub fn find_wide_cells(&mut self, batch: &Batch, cells: &mut [[i64; BATCH]; 3]) -> Result<(), (usize, [f64; 3])> {
        let far = dispatch!(simd::level(), simd => self.find_near_wide_cells(simd, batch, cells));
        self.find_far_cells(batch, far, |at, cell| [cells[0][at], cells[1][at], cells[2][at]] = cell)
    }

    fn find_far_cells(
        &self,
        batch: &Batch,
        far: FarGroups,
        mut store: impl FnMut(usize, [i64; 3]),
    ) -> Result<(), (usize, [f64; 3])> {
        for at in far.points() {
            store(at, self.grid.locate(batch.point(at)).ok_or((at, batch.point(at)))?.cell);
        }
        Ok(())
    }

    /// As [`place_interior`](Self::place_interior), for Cartesian axes. Along one without bounds, the cells are folded.
    #[inline(always)]
    fn find_interior_cells<S: Simd>(&self, simd: S, batch: &Batch, cells: &mut [[u32; BATCH]; 3]) -> bool {
        if !self.cartesian {
            return false;
        }
        let (lanes, mut inside) = (S::f64s::LEN, true);
        for (stream, ((column, cells), &axis)) in batch.columns.iter().zip(cells).zip(&self.grid.axes).enumerate() {
            let mut highest = S::u32s::splat(simd, 0);
            let vectors = column[..batch.padded].chunks_exact(2 * lanes).zip(cells.chunks_exact_mut(2 * lanes));
            for (vector, (given, cells)) in vectors.enumerate() {
                (0..lanes.div_ceil(4)).for_each(|eight| batch.prefetch_stream(stream, 2 * lanes * vector + 8 * eight));
                let first = S::f64s::from_slice(simd, &given[..lanes]) - axis.offset;
                let second = S::f64s::from_slice(simd, &given[lanes..]) - axis.offset;
                if axis.cells == 0 {
                    let (first, second) = (cell_at(simd, &axis, first), cell_at(simd, &axis, second));
                    highest = highest.max(first.abs().bitcast::<S::u32s>().max(second.abs().bitcast::<S::u32s>()));
                    folded::<S>(first).narrow(folded::<S>(second)).store_slice(cells);
                    continue;
                }
                let (first, second) = ((first * axis.scale[0]).floor(), (second * axis.scale[0]).floor());
                highest = highest.max(first.bitcast::<S::u32s>().max(second.bitcast::<S::u32s>()));
                (first + TO_BITS).to_bits().narrow((second + TO_BITS).to_bits()).store_slice(cells);
            }
            let end = if axis.cells == 0 { MAX_CELL } else { (axis.cells as f64).min(2_f64.powi(32)) };
            inside &= highest.bitcast::<S::u64s>().reduce_max() >> 32 < end.to_bits() >> 32;
        }
        inside
    }

    #[inline(always)]
    fn find_near_cells<S: Simd>(&self, simd: S, batch: &Batch, cells: &mut [[u32; BATCH]; 3]) -> FarGroups {
        simd::align_spills();
        let mut far = FarGroups(0);
        for at in (0..batch.padded).step_by(S::u32s::LEN) {
            let first = self.locate(simd, batch.lanes(simd, at));
            let second = self.locate(simd, batch.lanes(simd, at + S::f64s::LEN));
            for (axis, column) in cells.iter_mut().enumerate() {
                let both = (first.cell[axis] + TO_BITS).to_bits().narrow((second.cell[axis] + TO_BITS).to_bits());
                both.store_slice(&mut column[at..][..S::u32s::LEN]);
            }
            far.note(at, (first.near & second.near).any_false());
        }
        far
    }

    /// Moves packed pairs or triples that have been placed into the periodic box.
    pub fn wrap<T: Real, const N: usize>(&self, tuples: &mut [[T; N]]) {
        let mut batch = Batch::default();
        for tuples in tuples.chunks_mut(BATCH) {
            batch.read_packed(tuples);
            let far = dispatch!(simd::level(), simd => self.wrap_near(simd, &batch, tuples));
            let count = tuples.len();
            for at in far.points().take_while(|&at| at < count) {
                let Location { image, .. } = self.grid.locate(batch.point(at)).expect("placed before");
                let wrapped = self.grid.wrap(batch.point(at), image);
                tuples[at] = std::array::from_fn(|axis| T::round_from(wrapped[axis]));
            }
        }
    }

    /// `attempt` says whether the batch lay within the cells.
    #[inline(always)]
    fn try_unless_wary(&mut self, attempt: impl FnOnce(&Self) -> bool) -> bool {
        if self.wary_batches > 0 {
            self.wary_batches -= 1;
            return false;
        }
        let inside = attempt(self);
        self.wary_batches = if inside { 0 } else { WARY_BATCHES };
        inside
    }

    fn try_interior(&mut self, batch: &Batch, slots: &mut [u32]) -> bool {
        self.try_unless_wary(|placer| match placer.cartesian {
            true => dispatch!(simd::level(), simd => placer.place_interior::<_, true>(simd, batch, slots)),
            false => dispatch!(simd::level(), simd => placer.place_interior::<_, false>(simd, batch, slots)),
        })
    }

    /// Places points as if all lay within the cells, and says whether they surely do.
    #[inline(always)]
    fn place_interior<S: Simd, const CARTESIAN: bool>(&self, simd: S, batch: &Batch, slots: &mut [u32]) -> bool {
        simd::align_spills();
        let axes = self.grid.axes;
        let row_and_plane = self.row_and_plane();
        // The upper words of f64s order as integers, with negative numbers and NaNs above all others.
        let mut highest = [S::u32s::splat(simd, 0); 3];
        for (at, slots) in (0..BATCH).step_by(S::u32s::LEN).zip(slots.chunks_exact_mut(S::u32s::LEN)) {
            let mut halves = [S::u64s::splat(simd, 0); 2];
            for (half, slot) in halves.iter_mut().enumerate() {
                let lanes = batch.lanes(simd, at + half * S::f64s::LEN);
                let mut cell = lanes;
                for (index, axis) in axes.iter().enumerate() {
                    let projection = if CARTESIAN { lanes[index] } else { dot_lanes::<S>(axis.normal, lanes) };
                    cell[index] = ((projection - axis.offset) * axis.scale[0]).floor();
                    highest[index] = highest[index].max(cell[index].bitcast::<S::u32s>());
                }
                *slot = dense_slot::<S>(cell, row_and_plane);
            }
            halves[0].narrow(halves[1]).store_slice(slots);
        }
        let mut inside = true;
        for (highest, limits) in highest.into_iter().zip(&self.limits) {
            inside &= highest.bitcast::<S::u64s>().reduce_max() >> 32 < limits.cells.to_bits() >> 32;
        }
        inside
    }

    #[inline(always)]
    fn place_dense<S: Simd>(&mut self, simd: S, batch: &Batch, slots: &mut [u32]) -> FarGroups {
        simd::align_spills();
        let (mut far, mut images, row_and_plane) = (FarGroups(0), S::u64s::splat(simd, 0), self.row_and_plane());
        let last = S::u64s::splat(simd, self.grid.slot_count.wrapping_sub(1).into());
        for (at, slots) in (0..BATCH).step_by(S::u32s::LEN).zip(slots.chunks_exact_mut(S::u32s::LEN)) {
            let mut halves = [last; 2];
            for (half, slot) in halves.iter_mut().enumerate() {
                let found = self.locate(simd, batch.lanes(simd, at + half * S::f64s::LEN));
                *slot = found.outside.select(last, dense_slot::<S>(found.cell, row_and_plane));
                images |= found.image_bits();
                far.note(at, found.near.any_false());
            }
            halves[0].narrow(halves[1]).store_slice(slots);
        }
        self.any_image |= images.reduce_max() != 0;
        far
    }

    #[inline(always)]
    fn find_near_wide_cells<S: Simd>(&self, simd: S, batch: &Batch, cells: &mut [[i64; BATCH]; 3]) -> FarGroups {
        simd::align_spills();
        let mut far = FarGroups(0);
        for at in (0..batch.padded).step_by(S::f64s::LEN) {
            let found = self.locate(simd, batch.lanes(simd, at));
            for (column, cell) in cells.iter_mut().zip(found.cell) {
                whole::<S>(cell).bitcast::<S::i64s>().store_slice(&mut column[at..][..S::f64s::LEN]);
            }
            far.note(at, found.near.any_false());
        }
        far
    }

    #[inline(always)]
    fn place_hashed<S: Simd>(&mut self, simd: S, batch: &Batch, slots: &mut [u32]) -> FarGroups {
        simd::align_spills();
        let (mut far, none, grid) = (FarGroups(0), S::u64s::splat(simd, 0), *self.grid);
        let (mut cells, mut images) = ([[0; BATCH]; 3], none);
        if self.try_unless_wary(
            #[inline(always)]
            |placer| placer.find_interior_cells(simd, batch, &mut cells),
        ) {
            for (at, slot) in (0..BATCH).zip(slots) {
                *slot = grid.hashed_slot([cells[0][at], cells[1][at], cells[2][at]]);
            }
            return far;
        }
        // Until it is hashed, a slot says whether its point is outside.
        for (at, slots) in (0..BATCH).step_by(S::u32s::LEN).zip(slots.chunks_exact_mut(S::u32s::LEN)) {
            let first = self.locate(simd, batch.lanes(simd, at));
            let second = self.locate(simd, batch.lanes(simd, at + S::f64s::LEN));
            for (axis, column) in cells.iter_mut().enumerate() {
                let both = folded::<S>(first.cell[axis]).narrow(folded::<S>(second.cell[axis]));
                both.store_slice(&mut column[at..][..S::u32s::LEN]);
            }
            first.outside.select(none + 1, none).narrow(second.outside.select(none + 1, none)).store_slice(slots);
            images |= first.image_bits() | second.image_bits();
            far.note(at, (first.near & second.near).any_false());
        }
        for (at, slot) in (0..BATCH).zip(slots) {
            let hashed = grid.hashed_slot([cells[0][at], cells[1][at], cells[2][at]]);
            *slot = if *slot == 0 { hashed } else { grid.slot_count.wrapping_sub(1) };
        }
        self.any_image |= images.reduce_max() != 0;
        far
    }

    /// The batch was read from the tuples. Those of the far groups are left unspecified.
    #[inline(always)]
    fn wrap_near<S: Simd, T: Real, const N: usize>(&self, simd: S, batch: &Batch, tuples: &mut [[T; N]]) -> FarGroups {
        simd::align_spills();
        let (mut far, [a, b, c]) = (FarGroups(0), self.grid.axes.each_ref().map(|axis| axis.vector));
        let mut last_stayed = true;
        for (at, tuples) in (0..BATCH).step_by(S::f64s::LEN).zip(tuples.chunks_mut(S::f64s::LEN)) {
            let mut lanes = batch.lanes(simd, at);
            if last_stayed && self.need_no_wrap(simd, lanes) {
                continue;
            }
            let found = self.locate(simd, lanes);
            let stays = found.image_bits().simd_eq(0);
            far.note(at, found.near.any_false());
            last_stayed = stays.all_true();
            for (part, lanes) in lanes.iter_mut().enumerate().take(N) {
                *lanes = stays.select(*lanes, *lanes - dot_lanes::<S>([a[part], b[part], c[part]], found.image));
            }
            for (lane, tuple) in (0..S::f64s::LEN).zip(tuples) {
                *tuple = std::array::from_fn(|part| T::round_from(lanes[part].as_slice()[lane]));
            }
        }
        far
    }

    /// [`Grid::needs_no_wrap`] for all lanes.
    #[inline(always)]
    fn need_no_wrap<S: Simd>(&self, simd: S, lanes: [S::f64s; 3]) -> bool {
        let mut inside = S::mask64s::splat(simd, true);
        for (index, axis) in self.grid.axes.iter().enumerate() {
            if axis.periodic == 1 {
                let depth =
                    if self.cartesian { lanes[index] } else { dot_lanes::<S>(axis.normal, lanes) } - axis.offset;
                inside &= depth.simd_ge(0.0) & (depth * axis.scale[0]).simd_lt(self.limits[index].cells);
            }
        }
        inside.all_true()
    }

    #[inline(always)]
    fn locate<S: Simd>(&self, simd: S, lanes: [S::f64s; 3]) -> Locations<S> {
        let (zero, no) = (S::f64s::splat(simd, 0.0), S::mask64s::splat(simd, false));
        let mut found = Locations { cell: [zero; 3], image: [zero; 3], outside: no, near: !no };
        // Spelled out, so that every axis is compiled with a constant index.
        self.locate_along::<S, 0>(simd, lanes, &mut found);
        self.locate_along::<S, 1>(simd, lanes, &mut found);
        if self.grid.dimensions == 3 {
            self.locate_along::<S, 2>(simd, lanes, &mut found);
        }
        found
    }

    #[inline(always)]
    fn locate_along<S: Simd, const AXIS: usize>(&self, simd: S, lanes: [S::f64s; 3], found: &mut Locations<S>) {
        let (axis, limits) = (&self.grid.axes[AXIS], &self.limits[AXIS]);
        let depth = if self.cartesian { lanes[AXIS] } else { dot_lanes::<S>(axis.normal, lanes) } - axis.offset;
        let (below, cell) = (depth.simd_lt(0.0), cell_at(simd, axis, depth));
        found.near &= cell.abs().simd_lt(limits.farthest);
        found.cell[AXIS] = if axis.periodic == 1 {
            found.image[AXIS] = ((cell + 0.5) * limits.per_cell).floor();
            found.image[AXIS].mul_add(-limits.cells, cell)
        } else {
            if self.grid.has_outside_slot > axis.fitted {
                found.outside |= below | depth.simd_gt(axis.height);
            }
            if axis.cells == 0 { cell } else { cell.max(0.0).min(limits.cells - 1.0) }
        };
    }

    fn row_and_plane(&self) -> [f64; 2] {
        [self.limits[0].cells, self.limits[0].cells * self.limits[1].cells]
    }
}

/// Before it is wrapped or clamped.
#[inline(always)]
fn cell_at<S: Simd>(simd: S, axis: &Axis, depth: S::f64s) -> S::f64s {
    let [above, below] = axis.scale;
    (depth * depth.simd_lt(0.0).select(S::f64s::splat(simd, below), S::f64s::splat(simd, above))).floor()
}

/// Whole numbers, in two's complement.
#[inline(always)]
fn whole<S: Simd>(cell: S::f64s) -> S::u64s {
    (cell + TO_BITS).to_bits() - TO_BITS.to_bits()
}

/// The low word of each lane is what `grid::folded` gives.
#[inline(always)]
fn folded<S: Simd>(cell: S::f64s) -> S::u64s {
    whole::<S>(cell) + (whole::<S>(cell) >> 32 << 2)
}

/// The slot is the low word of each lane. Nothing here rounds, so it does not matter whether `mul_add` is fused.
#[inline(always)]
fn dense_slot<S: Simd>([x, y, z]: [S::f64s; 3], [row, plane]: [f64; 2]) -> S::u64s {
    z.mul_add(plane, y.mul_add(row, x + TO_BITS)).to_bits()
}
