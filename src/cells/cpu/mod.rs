//! Cell lists on the CPU.
//!
//! A small input takes one counting sort. A large or shared one is cut into tiles of points, each of which groups its
//! points by bucket, a range of slots; each bucket then takes a counting sort that fits the cache. See `plan`.

mod buckets;
mod counting;
mod plan;
mod positions;
mod slots;
mod tiles;

use super::job::CELLS_BAD_LIVE_COUNT;
use super::{Build, Outputs, Room};
use crate::geometry::batch::LANES;
use crate::geometry::bounds::Bounds;
use crate::geometry::layout::CELLFOLD_GRID_EMPTY;
use crate::geometry::{Grid, Real, Scalar};
use crate::runtime::{Buffer, Executor, Fault, Result, SharedSlice};
use plan::Plan;
use slots::SlotSource;
use tiles::Tiles;

pub struct Builder {
    /// The slots of all points, or of the tiles at hand.
    work: Buffer<u32>,
    entries: Buffer<u32>,
    runs: Buffer<tiles::Run>,
    bucket_starts: Buffer<u32>,
}

impl Builder {
    pub fn new() -> Self {
        Self { work: Buffer::host(), entries: Buffer::host(), runs: Buffer::host(), bucket_starts: Buffer::host() }
    }

    /// Enough for any number of threads.
    pub fn reserve(&mut self, room: Room) -> Result<()> {
        let most = plan::most_scratch(room.count, room.slots);
        self.work.reserve(most.work)?;
        self.entries.reserve(most.entries)?;
        self.runs.reserve(most.runs)?;
        self.bucket_starts.reserve(most.bucket_starts).map(drop)
    }

    pub fn bytes(&self) -> usize {
        self.work.bytes() + self.entries.bytes() + self.runs.bytes() + self.bucket_starts.bytes()
    }

    pub fn build(
        &mut self,
        executor: &Executor,
        build: &Build,
        outputs: &mut Outputs,
    ) -> std::result::Result<(), Fault> {
        // SAFETY: the promise made to `CellList::new`.
        let (live_count, skip) = unsafe { (build.options.live_count.as_ref(), build.options.skip.as_ref()) };
        let shape = |grid: &Grid| (grid.capacity, grid.slot_count, grid.dimensions, grid.scalar_bytes);
        let last = &outputs.grid.slice(1)[0];
        if skip.is_some_and(|&skip| skip != 0)
            && last.layout != CELLFOLD_GRID_EMPTY
            && shape(last) == shape(&build.grid)
        {
            return Ok(());
        }
        let capacity = build.grid.capacity;
        let count = live_count.map_or(capacity, |&count| count);
        if count > capacity {
            return Err(Fault { code: CELLS_BAD_LIVE_COUNT, element: 0, values: [count.into(), capacity.into()] });
        }
        match build.points.map(|points| points.scalar()) {
            Some(Scalar::F64) => self.build_as::<f64>(executor, build, count as usize, outputs),
            _ => self.build_as::<f32>(executor, build, count as usize, outputs),
        }
    }

    fn build_as<T: Real>(
        &mut self,
        executor: &Executor,
        build: &Build,
        count: usize,
        outputs: &mut Outputs,
    ) -> std::result::Result<(), Fault> {
        let mut grid = Grid { count: count as u32, ..build.grid };
        if let (true, Some(points)) = (build.needs_fit(), &build.points) {
            let bounds = Bounds::of::<T>(&points.prefix(count), grid.axes.map(|axis| axis.normal), executor);
            grid.fit(bounds, build.options.width, build.slots_for_cells());
        }
        let met_images = self.sort(executor, build, &grid, outputs)?;
        if let (true, Some(points)) = (build.options.keep_positions && count > 0, &build.points) {
            let bytes = outputs.positions.slice_mut(count * points.dimensions() * size_of::<T>());
            let (index, base) = (outputs.index.slice(count), build.options.index_base);
            let wrap_by = met_images.then_some(&grid);
            positions::gather::<T>(executor, points, index, base, wrap_by, bytemuck::cast_slice_mut(bytes));
        }
        outputs.grid.slice_mut(1)[0] = grid;
        Ok(())
    }

    /// Fills `start`, `index` and `slot`, and says whether any point lay outside a periodic box.
    fn sort(
        &mut self,
        executor: &Executor,
        build: &Build,
        grid: &Grid,
        outputs: &mut Outputs,
    ) -> std::result::Result<bool, Fault> {
        let (count, base) = (grid.count as usize, build.options.index_base);
        let used = if grid.has_outside_slot == 1 { grid.slot_count } else { grid.cell_slots } as usize;
        let kept = build.options.keep_slots.then(|| SharedSlice::new(outputs.slot.slice_mut(count)));
        let mut source = SlotSource::new(build, grid, kept);
        let (first, ends) = outputs.start.slice_mut(grid.slot_count as usize + 1).split_at_mut(1);
        let (ends, unused) = ends.split_at_mut(used);
        let index = outputs.index.slice_mut(count);
        if let Some(plan) = Plan::new(executor, count, used, || source.slots_alias()) {
            let sizes = plan.scratch();
            let (entries, runs) = (self.entries.slice_mut(sizes.entries), self.runs.slice_mut(sizes.runs));
            let tiles = Tiles::group(executor, plan, &source, self.work.slice_mut(sizes.work), entries, runs)?;
            buckets::sort(executor, &tiles, base, self.bucket_starts.slice_mut(sizes.bucket_starts), ends, index);
        } else {
            let slots = self.work.slice_mut(count.next_multiple_of(LANES));
            // SAFETY: the only call.
            unsafe { source.fill(0..count, slots) }?;
            counting::sort(&slots[..count], base, ends, index);
        }
        first[0] = base;
        counting::fill(executor, unused, count as u32 + base);
        Ok(source.met_images())
    }
}
