//! What the reordering kernel shares with the host. The kernel sees this file as `reorder_job.h`.

use crate::runtime::job::FaultSink;

/// The values are the entry, and `index_base << 32 | source_count`.
pub const REORDER_ENTRY_OUT_OF_RANGE: u32 = 0;
/// The values are the entry, and the place that has it first.
pub const REORDER_ENTRY_REPEATED: u32 = 1;
/// Out of range, or left out by the order in a list with no "none". The element counts the list's indices; the values
/// are the index and the list's `label`.
pub const REORDER_BAD_INDEX: u32 = 2;

/// In the inverse of an order, an element that it leaves out.
pub const REORDER_LEFT_OUT: u32 = 0xffff_ffff;

pub const REORDER_THREADS: u32 = 512;
/// What a thread has in flight. A narrower word counts as 4 bytes.
pub const REORDER_BYTES_AT_ONCE: u32 = 32;
pub const REORDER_STEPS: u32 = 14;

/// What a step does. A check that fails ends the whole call.
pub const REORDER_CHECK_RANGE: u32 = 0;
pub const REORDER_CHECK_DISTINCT: u32 = 1;
pub const REORDER_INVERT: u32 = 2;
pub const REORDER_CHECK_LIST: u32 = 3;
pub const REORDER_RENUMBER: u32 = 4;
pub const REORDER_GATHER: u32 = 5;
pub const REORDER_SCATTER: u32 = 6;
pub const REORDER_COPY: u32 = 7;

/// Device words that outlast a launch.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ReorderState {
    /// The number of the step that failed; zero between calls.
    pub failed_step: u32,
    pub marked: u32,
    /// For each step of a launch, the tiles handed out; zero between launches.
    pub drawn: [u32; REORDER_STEPS as usize],
}

/// `rows` rows of `words` words each: an array's elements, or a list's records, which are rewritten at `to`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ReorderStep {
    pub from: *const u8,
    pub to: *mut u8,
    pub from_stride: i64,
    pub to_stride: i64,
    pub none: u64,
    pub label: u64,
    pub rows: u32,
    pub words: u32,
    /// The rows that a block's threads take side by side. A tile is several such passes.
    pub pass_rows: u32,
    pub tiles: u32,
    pub word_bytes: u8,
    pub action: u8,
    /// Whether the step reads or overwrites what the one before it works on.
    pub waits: u8,
    /// The grid's registers hold the whole array, so it moves in place with no scratch.
    pub holds: u8,
    pub has_none: u8,
    pub index_base: u8,
    /// The block that takes the first tile. Small steps then run side by side.
    pub first_block: u16,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ReorderJob {
    pub faults: FaultSink,
    pub state: *mut ReorderState,
    pub entries: *const u8,
    pub scratch: *mut u8,
    pub entry_bytes: u32,
    pub count: u32,
    pub source_count: u32,
    pub index_base: u32,
    pub inverse: u32,
    /// A call's steps are numbered from 1, through all its launches.
    pub first_step: u32,
    pub step_count: u32,
    pub is_last: u32,
    pub steps: [ReorderStep; REORDER_STEPS as usize],
}
