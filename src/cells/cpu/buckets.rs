//! The second step of a large build: each bucket sorts the entries that the tiles made for it.

use super::counting::{advance, counts_to_starts, for_each_unrolled, place};
use super::plan::HALF_BITS;
use super::tiles::Tiles;
use crate::runtime::{Executor, SharedSlice, simd};

/// `ends` is the result's `start` without its first entry.
pub fn sort(executor: &Executor, tiles: &Tiles, base: u32, starts: &mut [u32], ends: &mut [u32], index: &mut [u32]) {
    let plan = &tiles.plan;
    starts.fill(0);
    for runs in tiles.runs.chunks_exact(plan.buckets) {
        starts.iter_mut().zip(runs).for_each(|(count, [begin, end])| *count += end - begin);
    }
    counts_to_starts(starts, 0);
    let (slots, ends, index) = (ends.len(), SharedSlice::new(ends), SharedSlice::new(index));
    let sorted = executor.try_run_on_workers(plan.workers, plan.buckets, |_, bucket| {
        let width = plan.width.slots as usize;
        let own_slots = bucket * width..slots.min((bucket + 1) * width);
        let own_ranks = starts[bucket] as usize..starts[bucket + 1] as usize;
        // SAFETY: no two buckets share a slot or a rank.
        let (ends, index) = unsafe { (ends.part(own_slots), index.part(own_ranks)) };
        sort_bucket(tiles, bucket, base, starts[bucket] + base, ends, index);
        Ok::<_, std::convert::Infallible>(())
    });
    let Ok(()) = sorted;
}

fn sort_bucket(tiles: &Tiles, bucket: usize, base: u32, first: u32, ends: &mut [u32], index: &mut [u32]) {
    if index.is_empty() {
        return ends.fill(first);
    }
    let (plan, mut counted) = (&tiles.plan, 0);
    ends.fill(0);
    for tile in 0..plan.tiles {
        let (run, next) = (tiles.run(tile, bucket), tiles.run((tile + 1).min(plan.tiles - 1), bucket));
        for_each_unrolled(run, |at, entry| {
            if at % 8 == 0 {
                simd::prefetch(next.as_ptr().wrapping_add(at));
                simd::prefetch_for_write(index.as_ptr().wrapping_add(counted + at));
            }
            ends[(entry >> HALF_BITS) as usize] += 1;
        });
        counted += run.len();
    }
    assert_eq!(counted, index.len());
    counts_to_starts(ends, first);
    let by_rank = index.as_mut_ptr().wrapping_sub(first as usize);
    for tile in 0..plan.tiles {
        let first_point = (tile * plan.tile) as u32 + base;
        // SAFETY: counting has checked the slots, and their ranks from `first` on are those of the index.
        unsafe {
            let mut rank = |entry: u32| advance(ends.get_unchecked_mut((entry >> HALF_BITS) as usize));
            place(tiles.run(tile, bucket), |_, entry| (rank(entry), first_point + u32::from(entry as u16)), by_rank);
        }
    }
}
