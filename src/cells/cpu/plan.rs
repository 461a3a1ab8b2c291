//! How a build is cut into tiles and buckets, and the scratch that takes.
//!
//! A tile is a range of points and a bucket a range of slots, each at most 2^16 long, so one 32-bit entry names a point
//! within its tile and its slot within its bucket. No thread needs a histogram of all slots.

use crate::geometry::batch::LANES;
use crate::runtime::Executor;

/// The points that are worth waking a thread for.
pub const GRAIN: usize = 1 << 15;
/// One thread sorts in one step while the points and slots together are at most this many.
const ONE_STEP_WORDS: usize = 1 << 19;
/// A bucket of this many points sorts within the second-level cache.
const BUCKET_POINTS: usize = 1 << 17;
/// The counters of this many slots fit the first-level cache however they are spaced.
const ALIASED_WIDTH: usize = 1 << 13;
/// Grouping a tile writes to as many places as there are buckets, so more are made only if entries need it.
const MOST_CHOSEN_BUCKETS: usize = 512;
/// The entries that a tile should have for each bucket, so that they are read as a stream.
const RUN_ENTRIES: usize = 512;
/// Tiles shrink to give each thread several, but keep this many entries for each bucket.
const LEAST_RUN_ENTRIES: usize = 32;
const LEAST_TILE: usize = 1 << 13;
pub const HALF_BITS: u32 = 16;
const MOST_IN_HALF: usize = 1 << HALF_BITS;

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub count: usize,
    pub workers: usize,
    /// The points in each tile but the last.
    pub tile: usize,
    pub tiles: usize,
    pub width: BucketWidth,
    pub buckets: usize,
}

/// The slots in each bucket but the last. Any number will do, so that threads get equal shares.
#[derive(Clone, Copy, Debug)]
pub struct BucketWidth {
    pub slots: u32,
    /// 2^48 / `slots`, rounded up, which divides exactly below 2^32.
    reciprocal: u64,
}

impl BucketWidth {
    fn new(slots: usize) -> Self {
        Self { slots: slots as u32, reciprocal: (1_u64 << 48).div_ceil(slots as u64) }
    }

    #[inline(always)]
    pub fn bucket_of(self, slot: u32) -> usize {
        ((u64::from(slot) * self.reciprocal) >> 48) as usize
    }
}

/// The lengths of the builder's buffers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scratch {
    pub work: usize,
    pub entries: usize,
    pub runs: usize,
    pub bucket_starts: usize,
}

impl Plan {
    /// `None` if one counting sort on one thread is best. `slots_alias` says whether the counters of successive points
    /// evict each other from the cache.
    pub fn new(executor: &Executor, count: usize, slots: usize, slots_alias: impl FnOnce() -> bool) -> Option<Self> {
        if count < 2 * GRAIN {
            return None;
        }
        let (threads, aliased) = (executor.threads_for(count, GRAIN), slots_alias());
        if threads == 1 && count + slots <= ONE_STEP_WORDS && !aliased {
            return None;
        }
        let for_cache = (count / BUCKET_POINTS).max(if aliased { slots / ALIASED_WIDTH } else { 0 });
        // Several buckets a thread even out uneven input, but few in all are grouped faster.
        let wanted = for_cache.max(threads.min(4) * threads).next_multiple_of(threads);
        let width = slots.div_ceil(wanted.min(MOST_CHOSEN_BUCKETS)).min(MOST_IN_HALF);
        let buckets = slots.div_ceil(width);
        let tile = (buckets * RUN_ENTRIES).min(count / (4 * threads)).max(buckets * LEAST_RUN_ENTRIES);
        let tile = tile.next_power_of_two().clamp(LEAST_TILE, MOST_IN_HALF);
        let tiles = count.div_ceil(tile);
        Some(Self { count, workers: threads.min(tiles), tile, tiles, width: BucketWidth::new(width), buckets })
    }

    /// The room for a tile. Vector stores reach past its end.
    pub fn tile_stride(&self) -> usize {
        self.tile + LANES
    }

    pub fn scratch(&self) -> Scratch {
        Scratch {
            work: 2 * self.workers * self.tile_stride(),
            entries: self.tiles * self.tile_stride(),
            runs: self.tiles * self.buckets,
            bucket_starts: self.buckets + 1,
        }
    }
}

/// No build of up to `count` points and `slots` slots needs more.
pub fn most_scratch(count: usize, slots: usize) -> Scratch {
    if count < 2 * GRAIN {
        return Scratch { work: count.next_multiple_of(LANES), ..Scratch::default() };
    }
    let whole_tiles = count.next_multiple_of(MOST_IN_HALF);
    let entries = whole_tiles + whole_tiles / LEAST_TILE * LANES;
    let buckets = MOST_CHOSEN_BUCKETS.max(slots.div_ceil(MOST_IN_HALF));
    let runs = (whole_tiles / LEAST_RUN_ENTRIES).max(whole_tiles / MOST_IN_HALF * buckets);
    Scratch { work: 2 * entries, entries, runs, bucket_starts: buckets + 1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reserved_scratch_covers_every_smaller_plan_within_56_bytes_a_point() {
        let ladder =
            |limit: usize| std::iter::successors(Some(1), move |size| (*size < limit).then(|| size * 3 / 2 + 1));
        for executor in [1, 2, 3, 16, 4096].map(|threads| Executor::new(threads).unwrap()) {
            for (count, slots) in ladder(1 << 31).flat_map(|count| ladder(1 << 31).map(move |slots| (count, slots))) {
                for plan in
                    [false, true].into_iter().filter_map(|aliased| Plan::new(&executor, count, slots, || aliased))
                {
                    let words = |sizes: Scratch| [sizes.work, sizes.entries, 2 * sizes.runs, sizes.bucket_starts];
                    let (needed, most) = (words(plan.scratch()), words(most_scratch(count, slots)));
                    assert!(needed.iter().zip(most).all(|(&needed, most)| needed <= most), "{plan:?}");
                    assert!(4 * most.iter().sum::<usize>() <= 56 * count, "{plan:?}");
                }
            }
        }
    }
}
