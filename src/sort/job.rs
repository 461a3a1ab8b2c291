//! What the host and the sort kernels share. The kernels see this file as `sort_job.h`.

#![allow(dead_code, reason = "only the kernels read some of it")]

use crate::runtime::job::FaultSink;

/// Element: the index of an offset below `index_base` or past `count + index_base`. Values: that offset, and
/// `index_base << 32 | count`.
pub const SORT_OFFSET_OUT_OF_RANGE: u32 = 0;
/// Element: the index of an offset that is less than the one before. Values: that offset, and the one before.
pub const SORT_OFFSET_DESCENDS: u32 = 1;
/// Element: the index of a key in a segment with a bit set past the declared ones. Values: its bits, and `key_bits`.
pub const SORT_KEY_TOO_WIDE: u32 = 2;

pub const SORT_THREADS: u32 = 512;
/// A thread may have to look at each block of the grid.
pub const SORT_MOST_BLOCKS: u32 = SORT_THREADS;
/// The keys that a thread holds, of 4 bytes and of 8.
pub const SORT_ITEMS_32: u32 = 16;
pub const SORT_ITEMS_64: u32 = 12;
pub const SORT_DIGIT_BITS: u32 = 9;
pub const SORT_DIGITS: u32 = 512;
/// Blocks add up their digit counts in groups of this many, so that no block reads every other's.
pub const SORT_GROUP_BLOCKS: u32 = 16;
pub const SORT_GROUP_WORDS: u32 = SORT_MOST_BLOCKS / SORT_GROUP_BLOCKS * SORT_DIGITS;
/// Fewer keys are not worth a block of their own.
pub const SORT_LEAST_SHARE: u32 = 1024;
/// The block that ranks keys by counting, and the bytes of keys that each of its warps takes.
pub const SORT_FEW_THREADS: u32 = 1024;
pub const SORT_FEW_WARP_BYTES: u32 = 16;
/// The most static shared memory of any sort kernel.
pub const SORT_STATIC_SHARED_BYTES: u32 = 8192;

/// The places where keys and values can be.
pub const SORT_INPUT: u32 = 0;
pub const SORT_OUTPUT: u32 = 1;
pub const SORT_SCRATCH: u32 = 2;

/// How a run is dealt: see `Digit` in `kernels/sort/digit.cuh`.
pub const SORT_LINEAR: u16 = 0;
pub const SORT_BY_MAGNITUDE: u16 = 1;
/// Linear over a window that holds most keys. The others join the first or the last bucket.
pub const SORT_CLAMPED: u16 = 3;
/// A sample is to choose between linear and clamped.
pub const SORT_SAMPLED: u16 = 4;
/// The keys are in order, and only have to reach the output.
pub const SORT_SETTLED: u16 = 2;

/// Adjacent keys that one block sorts in shared memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SortTile {
    pub begin: u32,
    pub size: u32,
    pub place: u32,
}

/// Adjacent keys that are too many for a tile.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SortRun {
    /// Bounds on the keys, as unsigned numbers in the order asked for.
    pub low: u64,
    pub high: u64,
    pub begin: u32,
    pub size: u32,
    /// The keys in the earlier runs of its list.
    pub position: u32,
    pub place: u16,
    pub method: u16,
}

/// A tile of a run, to be dealt into buckets by a digit.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SortDeal {
    pub tile: SortTile,
    /// Its row in the tile counts, and that of its piece's first tile, which says where the piece's keys go.
    pub row: u32,
    pub first_row: u32,
    /// With `low`, these three are the `Digit`. With no bits, the tile is only copied to the output.
    pub bits: u8,
    pub shift: u8,
    pub method: u8,
    pub target: u8,
    pub low: u64,
}

/// The length of a list of work, and how much of it has been drawn.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SortQueue {
    pub count: u32,
    pub tickets: u32,
}

/// What the blocks tell each other. It starts as zeros, and each sort leaves it ready for the next.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SortState {
    /// `runs << 32 | keys` for each list of runs. The first is zero between sorts.
    pub queued: [u64; 2],
    pub deals: SortQueue,
    pub tiles: SortQueue,
    /// Which of `group_counts` is zero between sorts.
    pub clean_groups: u32,
    pub group_counts: [[u32; SORT_GROUP_WORDS as usize]; 2],
    /// The longest segment that each block has seen, or all ones after a bad offset.
    pub longest: [u32; SORT_MOST_BLOCKS as usize],
    /// Where each block's segments begin.
    pub first_segment: [u32; SORT_MOST_BLOCKS as usize],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct SortJob {
    /// By place. An order has no input values.
    pub keys: [*mut u8; 3],
    pub values: [*mut u8; 3],
    /// See `Request::flips`.
    pub flips: [u64; 2],
    pub key_mask: u64,
    /// Null if every segment has `length` keys.
    pub offsets: *const u8,
    pub state: *mut SortState,
    /// The lists of even and of odd levels, each with room for `most_runs`.
    pub runs: [*mut SortRun; 2],
    pub tiles: *mut SortTile,
    pub deals: *mut SortDeal,
    /// A row of `SORT_DIGITS` for each tile that is to be dealt.
    pub tile_counts: *mut u32,
    /// A piece is one block's share of one run. Each has `SORT_DIGITS` counts, and its least and greatest key.
    pub piece_counts: *mut u32,
    pub piece_extents: *mut u64,
    pub faults: FaultSink,
    pub count: u32,
    pub segments: u32,
    pub length: u32,
    pub offset_bytes: u32,
    pub index_base: u32,
    pub value_bytes: u32,
    pub key_bits: u32,
    /// If 0, the output's keys are a second scratch array.
    pub keys_wanted: u32,
    pub in_place: u32,
    pub most_runs: u32,
    /// The most keys in a tile.
    pub capacity: u32,
    /// Small buckets that begin in the same stretch of this many keys share a tile.
    pub window: u32,
    /// Where the second and third arrays begin in dynamic shared memory.
    pub notes_at: u32,
    pub values_at: u32,
}
