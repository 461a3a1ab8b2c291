//! Cell lists on the CPU.

use super::job::{CELLS_BAD_ID, CELLS_BAD_LIVE_COUNT, CELLS_BAD_POINT};
use super::{Build, Outputs, Room};
use crate::geometry::bounds::Bounds;
use crate::geometry::layout::CELLFOLD_GRID_EMPTY;
use crate::geometry::{Grid, Real, Scalar};
use crate::runtime::{Buffer, Executor, Fault, Result};

pub struct Builder {
    slots: Buffer<u32>,
}

impl Builder {
    pub fn new() -> Self {
        Self { slots: Buffer::host() }
    }

    pub fn reserve(&mut self, _executor: &Executor, room: Room) -> Result<()> {
        self.slots.reserve(room.count).map(drop)
    }

    pub fn bytes(&self) -> usize {
        self.slots.bytes()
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
            Some(Scalar::F64) => self.sort::<f64>(executor, build, count as usize, outputs),
            _ => self.sort::<f32>(executor, build, count as usize, outputs),
        }
    }

    fn sort<T: Real>(
        &mut self,
        executor: &Executor,
        build: &Build,
        count: usize,
        outputs: &mut Outputs,
    ) -> std::result::Result<(), Fault> {
        let (mut grid, base) = (Grid { count: count as u32, ..build.grid }, build.options.index_base);
        let points = build.points.map(|points| points.prefix(count));
        if let (true, Some(points)) = (build.needs_fit(), &points) {
            let bounds = Bounds::of::<T>(points, grid.axes.map(|axis| axis.normal), executor);
            grid.fit(bounds, build.options.width, build.slots_for_cells());
        }
        let position = |index: usize| points.expect("planned").get::<T>(index);
        let slots = self.slots.slice_mut(count);
        for (index, slot) in slots.iter_mut().enumerate() {
            *slot = if let Some(ids) = build.ids {
                // SAFETY: in bounds, so the promise made to `Ids::new` covers it.
                let id = unsafe { ids.first.offset(index as isize * ids.stride).cast::<u32>().read() };
                let fault = Fault { code: CELLS_BAD_ID, element: index as u64, values: [id.into(), build.id_limits()] };
                id.checked_sub(base).filter(|&slot| slot < grid.cell_slots).ok_or(fault)?
            } else {
                let wide = position(index).map(Into::into);
                grid.slot(&grid.locate(wide).ok_or_else(|| Grid::bad_point(CELLS_BAD_POINT, index, wide))?)
            };
        }
        let start = outputs.start.slice_mut(grid.slot_count as usize + 1);
        start.fill(0);
        slots.iter().for_each(|&slot| start[slot as usize] += 1);
        start.iter_mut().fold(base, |sum, end| {
            *end += sum;
            *end
        });
        let dimensions = grid.dimensions as usize;
        for (index, &slot) in slots.iter().enumerate().rev() {
            start[slot as usize] -= 1;
            let rank = (start[slot as usize] - base) as usize;
            outputs.index.slice_mut(count)[rank] = index as u32 + base;
            if build.options.keep_slots {
                outputs.slot.slice_mut(count)[index] = slot + base;
            }
            if build.options.keep_positions {
                let image = if build.ids.is_some() {
                    [0; 3]
                } else {
                    grid.locate(position(index).map(Into::into)).expect("placed").image
                };
                let sorted: &mut [T] =
                    bytemuck::cast_slice_mut(outputs.positions.slice_mut(count * dimensions * size_of::<T>()));
                sorted[rank * dimensions..][..dimensions]
                    .copy_from_slice(&grid.wrap(position(index), image)[..dimensions]);
            }
        }
        outputs.grid.slice_mut(1)[0] = grid;
        Ok(())
    }
}
