//! The first step of a large build: each tile groups its points by bucket, in order.

use super::counting::{advance, for_each_unrolled, place};
use super::plan::{BucketWidth, HALF_BITS, Plan};
use super::slots::SlotSource;
use crate::geometry::batch::LANES;
use crate::runtime::{Executor, Fault, SharedSlice, simd};
use fearless_simd::{dispatch, prelude::*};

/// Where a bucket's entries begin and end within a tile's.
pub type Run = [u32; 2];

/// Replaces the slot of a point that has its entry. It is in no bucket.
const TAKEN: u32 = u32::MAX;
/// The entries were last read by any thread, and a store waits until that core has given up the line.
const WRITE_AHEAD: usize = 512;
const SAMPLES: usize = 96;
/// With eight lanes or more, this many vector passes over a tile cost as much as moving its points singly.
const MOST_CROWDED: usize = 12;

/// An entry is a point's slot within its bucket, above its place in its tile.
pub struct Tiles<'a> {
    pub plan: Plan,
    entries: &'a [u32],
    /// For each tile, a run for each bucket.
    pub runs: &'a [Run],
}

impl<'a> Tiles<'a> {
    pub fn group(
        executor: &Executor,
        plan: Plan,
        source: &SlotSource,
        work: &mut [u32],
        entries: &'a mut [u32],
        runs: &'a mut [Run],
    ) -> Result<Self, Fault> {
        let (work, all_entries, all_runs) = (SharedSlice::new(work), SharedSlice::new(entries), SharedSlice::new(runs));
        let (nth, stride) = (|index: usize, length: usize| index * length..(index + 1) * length, plan.tile_stride());
        executor.try_run_on_workers(plan.workers, plan.tiles, |worker, tile| {
            let points = tile * plan.tile..plan.count.min((tile + 1) * plan.tile);
            // SAFETY: each part belongs to this worker or to this tile, and so do the points.
            unsafe {
                let (slots, spare) = work.part(nth(worker, 2 * stride)).split_at_mut(stride);
                source.fill(points.clone(), slots)?;
                let (entries, runs) = (all_entries.part(nth(tile, stride)), all_runs.part(nth(tile, plan.buckets)));
                let mut tile = Tile { count: points.len(), width: plan.width, slots, entries, runs };
                dispatch!(simd::level(), simd => tile.group(simd, spare));
            }
            Ok(())
        })?;
        Ok(Self { plan, entries, runs })
    }

    /// A tile's entries for a bucket.
    pub fn run(&self, tile: usize, bucket: usize) -> &[u32] {
        let [begin, end] = self.runs[tile * self.plan.buckets + bucket];
        &self.entries[tile * self.plan.tile_stride()..][begin as usize..end as usize]
    }
}

struct Tile<'a> {
    count: usize,
    width: BucketWidth,
    slots: &'a mut [u32],
    entries: &'a mut [u32],
    runs: &'a mut [Run],
}

impl Tile<'_> {
    /// When points come nearly in cell order, or buckets are few, some buckets have most of the tile. A vector pass
    /// picks out each of those, and only the other points are moved one by one.
    #[inline(always)]
    fn group<S: Simd>(&mut self, simd: S, spare: &mut [u32]) {
        self.slots[self.count..self.count.next_multiple_of(LANES)].fill(TAKEN);
        let (crowded, crowded_count) = self.crowded_buckets(S::u32s::LEN);
        let (mut picked, mut filled) = ([[0; 2]; MOST_CROWDED], 0);
        for (number, &bucket) in crowded[..crowded_count].iter().enumerate() {
            let end = match number + 1 == crowded_count {
                true => self.pick_bucket::<S, true>(simd, bucket, filled, spare),
                false => self.pick_bucket::<S, false>(simd, bucket, filled, spare),
            };
            (picked[number], filled) = ([filled as u32, end as u32], end);
        }
        if filled == 0 {
            scatter(&self.slots[..self.count], |at, slot| (at, slot), self.width, 0, self.entries, self.runs);
        } else {
            let point = |_, at: u32| (at as usize, self.slots[at as usize]);
            scatter(&spare[..self.count - filled], point, self.width, filled, self.entries, self.runs);
        }
        for (run, &bucket) in picked.into_iter().zip(&crowded[..crowded_count]) {
            self.runs[bucket as usize] = run;
        }
    }

    /// The buckets for which a pass with this many lanes looks cheaper than moving their points, and their number.
    fn crowded_buckets(&mut self, lanes: usize) -> ([u32; MOST_CROWDED], usize) {
        let (mut crowded, mut found, mut covered) = ([0; MOST_CROWDED], 0, 0);
        self.runs.fill([0; 2]);
        for sample in 0..SAMPLES {
            let bucket = self.width.bucket_of(self.slots[sample * self.count / SAMPLES]) as u32;
            let seen = advance(&mut self.runs[bucket as usize][0]) + 1;
            if seen == SAMPLES / MOST_CROWDED.min(3 * lanes / 2) + 1 {
                (crowded[found], found) = (bucket, found + 1);
            }
        }
        crowded[..found].iter().for_each(|&bucket| covered += self.runs[bucket as usize][0] as usize);
        (crowded, if 4 * covered >= 3 * SAMPLES { found } else { 0 })
    }

    /// Appends the bucket's entries to the first `filled`, and gives their end. The `LAST` pass also lists in `left` the
    /// places of the points that still have no entry.
    #[inline(always)]
    fn pick_bucket<S: Simd, const LAST: bool>(
        &mut self,
        simd: S,
        bucket: u32,
        mut filled: usize,
        left: &mut [u32],
    ) -> usize {
        let (first, width, lanes) = (bucket * self.width.slots, self.width.slots, S::u32s::LEN);
        let (mut at, taken) = (S::u32s::from_fn(simd, |lane| lane as u32), S::u32s::splat(simd, TAKEN));
        let (entries, mut left_count) = (&mut *self.entries, 0);
        for vector in self.slots[..self.count.next_multiple_of(LANES)].chunks_exact_mut(lanes) {
            let slots = S::u32s::from_slice(simd, vector);
            let within = slots - first;
            let chosen = within.simd_lt(width);
            let bits = chosen.to_bitmask();
            simd::prefetch_for_write(entries.as_ptr().wrapping_add(filled + WRITE_AHEAD));
            simd::compress(simd, within << HALF_BITS | at, bits).store_slice(&mut entries[filled..filled + lanes]);
            filled += bits.count_ones() as usize;
            if LAST {
                let others = slots.simd_ne(TAKEN).to_bitmask() ^ bits;
                simd::compress(simd, at, others).store_slice(&mut left[left_count..left_count + lanes]);
                left_count += others.count_ones() as usize;
            } else {
                chosen.select(taken, slots).store_slice(vector);
            }
            at += lanes as u32;
        }
        filled
    }
}

/// A counting sort by bucket into `entries`, from `first` on. `point` turns an item into a place and a slot.
#[inline(always)]
fn scatter(
    items: &[u32],
    point: impl Fn(usize, u32) -> (usize, u32),
    width: BucketWidth,
    first: usize,
    entries: &mut [u32],
    runs: &mut [Run],
) {
    runs.fill([0; 2]);
    for_each_unrolled(items, |item, word| {
        if item % 8 == 0 {
            simd::prefetch_for_write(entries.as_ptr().wrapping_add(first + item));
        }
        runs[width.bucket_of(point(item, word).1)][1] += 1;
    });
    runs.iter_mut().fold(first as u32, |begin, run| begin + std::mem::replace(run, [begin; 2])[1]);
    let entry = |item, word| {
        let (at, slot) = point(item, word);
        let bucket = width.bucket_of(slot);
        // SAFETY: counting has checked the bucket.
        let rank = advance(&mut unsafe { runs.get_unchecked_mut(bucket) }[1]);
        (rank, (slot - bucket as u32 * width.slots) << HALF_BITS | at as u32)
    };
    assert!(first + items.len() <= entries.len());
    // SAFETY: the runs share out that many entries.
    unsafe { place(items, entry, entries.as_mut_ptr()) };
}
