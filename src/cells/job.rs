//! What the host and the cell kernels share. The kernels see this file as `cells_job.h`.

use crate::geometry::job::RawPoints;
use crate::geometry::layout::cellfold_grid;
use crate::runtime::job::FaultSink;

pub const CELLS_BAD_LIVE_COUNT: u32 = 0;
pub const CELLS_BAD_POINT: u32 = 1;
pub const CELLS_BAD_ID: u32 = 2;

pub const THREADS: u32 = 512;
/// As many entries a thread as two blocks an SM have registers for.
pub const ITEMS: u32 = 10;
/// The entries that a block holds: a tile, or a bucket that it can finish.
pub const ROOM: u32 = THREADS * ITEMS;

/// A split bucket's tiles leave a warp free to look ahead.
pub const SPLIT_TILE: u32 = ROOM - 32 * ITEMS;
/// Shared memory but for the ranking counters: the entries, and a few kilobytes of bookkeeping.
pub const FIXED_SHARED_BYTES: u32 = 8 * ROOM + 8192;
/// The widest digit that a block ranks at once. Cards short of shared memory use less.
pub const WIDEST_DIGIT: u32 = 10;
/// A finished bucket has at most this many bits of slots.
pub const WIDE_BITS: u32 = 12;
/// Splits take 5 bits or more until the last two.
pub const MAX_LEVELS: u32 = 9;
/// The most tiles that may feed one bucket when nearly ordered input goes straight to its buckets.
pub const LIST_RUNS: u32 = 256;

/// A range of slots whose entries lie in a run in each of a segment's tiles.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Bucket {
    pub first_slot: u32,
    pub slots: u32,
    /// Where the segment's tiles begin.
    pub offset: u32,
    pub tiles: u32,
    pub tile_size: u32,
    /// The bucket's column in the table, or its list.
    pub table_at: u32,
    pub table_stride: u32,
    /// A `BucketKind` of the kernel.
    pub kind: u8,
    /// How many columns of the table it spans, and the slots of each if that is more than one.
    pub columns: u8,
    pub column_slots: u16,
}

/// Up to `SPLIT_TILE` consecutive entries of a bucket that is being split.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tile {
    pub source: Bucket,
    pub first_run: u32,
    pub last_run: u32,
    /// The entries of the first run that belong to the tile before.
    pub skip: u32,
    pub size: u32,
    /// Where its entries go, and its row in the table.
    pub offset: u32,
    pub table_at: u32,
    pub shift: u32,
    pub bits: u32,
}

/// What the buckets of one level have left for the next.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LevelCounts {
    pub tiles: u32,
    pub buckets: u32,
    pub table_size: u32,
    pub crowded_segments: u32,
    pub tile_tickets: u32,
    pub bucket_tickets: u32,
    /// How many of this level's own buckets need no more levels, and whether any does.
    pub settled: u32,
}

/// The kernel leaves all but `levels` zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Progress {
    pub failed: u32,
    pub lists_overflowed: u32,
    pub deal_tickets: u32,
    pub levels: [LevelCounts; MAX_LEVELS as usize],
}

/// Arrays that come in pairs alternate between levels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CellsJob {
    pub points: RawPoints,
    /// Null unless slots come from the caller's ids.
    pub ids: *const u8,
    pub id_stride: i64,
    pub id_limits: u64,
    pub live_count: *const u32,
    pub skip: *const u32,
    pub index_base: u32,

    /// From this count, shuffled positions travel with their keys, as records.
    pub records_from: u32,
    /// How many records a block holds, in the place of its entries and counters.
    pub record_room: u32,
    /// How many buckets `lists` has room for.
    pub list_capacity: u32,

    pub start: *mut u32,
    pub index: *mut u32,
    pub slot: *mut u32,
    pub positions: *mut u8,
    pub built_grid: *mut cellfold_grid,

    pub progress: *mut Progress,
    /// Entries, or only their keys where there are records.
    pub entries: [*mut u64; 2],
    pub records: [*mut u8; 2],
    pub tables: [*mut u16; 2],
    pub tiles: [*mut Tile; 2],
    pub buckets: [*mut Bucket; 2],
    /// Beside the table of a crowded segment: what to add to an entry's place in its tile to get its rank.
    pub moves: *mut u32,

    pub lists: *mut u64,
    /// A bucket's entries in the low half, and its runs in the high half.
    pub list_sizes: *mut u64,
    pub block_bounds: *mut f64,

    pub faults: FaultSink,
    pub width: f64,
    pub grid: cellfold_grid,
}
