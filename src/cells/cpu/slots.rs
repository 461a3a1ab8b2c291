//! Each point's slot, from its position or from the caller's id.

use crate::cells::job::{CELLS_BAD_ID, CELLS_BAD_POINT};
use crate::cells::{Build, Ids};
use crate::geometry::batch::{Batch, batches};
use crate::geometry::placing::Placer;
use crate::geometry::{Grid, Points};
use crate::runtime::{Fault, SharedSlice, simd};
use fearless_simd::dispatch;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

const SAMPLED: usize = 64;
/// Counters this many slots apart share a set of the first-level cache.
const SET_PERIOD: u32 = 1024;

pub struct SlotSource<'a> {
    build: &'a Build<'a>,
    grid: &'a Grid,
    /// The result's `slot`.
    kept: Option<SharedSlice<'a, u32>>,
    met_images: AtomicBool,
}

// SAFETY: the options' pointers are all that is not `Sync`, and a source never follows them.
unsafe impl Sync for SlotSource<'_> {}

impl<'a> SlotSource<'a> {
    pub(in crate::cells) fn new(build: &'a Build, grid: &'a Grid, kept: Option<SharedSlice<'a, u32>>) -> Self {
        Self { build, grid, kept, met_images: AtomicBool::new(false) }
    }

    pub fn met_images(&self) -> bool {
        self.met_images.load(Ordering::Relaxed)
    }

    /// Whether the counters of successive points mostly share a cache set, as when nested loops over x, y and z fill a
    /// lattice whose side is a power of two. It samples the middle of at least twice [`SAMPLED`] points.
    pub fn slots_alias(&mut self) -> bool {
        let (first, mut slots) = (self.grid.count as usize / 2, [0; SAMPLED]);
        // SAFETY: nothing else has the source.
        let placed = unsafe { self.fill(first..first + SAMPLED, &mut slots) }.is_ok();
        let share_a_set = |pair: &&[u32]| pair[0] != pair[1] && pair[0].abs_diff(pair[1]).is_multiple_of(SET_PERIOD);
        placed && 2 * slots.windows(2).filter(share_a_set).count() > SAMPLED
    }

    /// Writes the slots of `range`, counted from 0, to the start of `slots`, which has room for whole vectors.
    ///
    /// # Safety
    /// Calls that overlap in time have ranges that do not.
    pub unsafe fn fill(&self, range: Range<usize>, slots: &mut [u32]) -> Result<(), Fault> {
        match (&self.build.ids, &self.build.points) {
            (Some(ids), _) => self.copy_ids(ids, range.clone(), &mut slots[..range.len()]),
            (None, points) => self.place(points.as_ref().expect("planned"), range.clone(), slots),
        }?;
        if let Some(kept) = self.kept {
            let base = self.build.options.index_base;
            // SAFETY: the caller's promise.
            unsafe { kept.part(range) }.iter_mut().zip(slots).for_each(|(kept, slot)| *kept = *slot + base);
        }
        Ok(())
    }

    fn place(&self, points: &Points, range: Range<usize>, slots: &mut [u32]) -> Result<(), Fault> {
        let mut batch = Batch::default();
        let mut placer = Placer::new(self.grid);
        let mut estimator = placer.estimator(points);
        for part in batches(range.clone()) {
            let slots = &mut slots[part.start - range.start..];
            if estimator.as_mut().and_then(|by| placer.place_by_estimate(by, points, part.clone(), slots)).is_some() {
                continue;
            }
            batch.read(points, part.clone());
            let placed = placer.place(&batch, slots);
            placed.map_err(|(at, position)| Grid::bad_point(CELLS_BAD_POINT, part.start + at, position))?;
        }
        if placer.met_images() {
            self.met_images.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    fn copy_ids(&self, ids: &Ids, range: Range<usize>, slots: &mut [u32]) -> Result<(), Fault> {
        assert!(range.end <= ids.count);
        let (base, limit) = (self.build.options.index_base, self.grid.cell_slots);
        let (first, start) = (ids.first, range.start);
        let copy = move |slots: &mut [u32], stride: isize| {
            // Copies, which no write to `slots` can change, so the loop can use vectors.
            let (first, base, mut highest) = (first.wrapping_offset(start as isize * stride), base, 0);
            for (index, slot) in slots.iter_mut().enumerate() {
                // SAFETY: in bounds, so the promise made to `Ids::new` covers it.
                *slot = unsafe { first.offset(index as isize * stride).cast::<u32>().read() }.wrapping_sub(base);
                highest = highest.max(*slot);
            }
            highest
        };
        // A constant stride lets the compiler use vectors.
        let highest =
            if ids.stride == 4 { dispatch!(simd::level(), _simd => copy(slots, 4)) } else { copy(slots, ids.stride) };
        if highest < limit {
            return Ok(());
        }
        let at = slots.iter().position(|&slot| slot >= limit).expect("one was too high");
        let values = [slots[at].wrapping_add(base).into(), self.build.id_limits()];
        Err(Fault { code: CELLS_BAD_ID, element: (range.start + at) as u64, values })
    }
}
