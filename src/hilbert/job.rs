//! What the Hilbert kernels share with the host. The kernels see this file as `hilbert_job.h`.

use crate::geometry::job::RawPoints;
use crate::geometry::layout::cellfold_grid;
use crate::runtime::job::FaultSink;

pub const HILBERT_BAD_POINT: u32 = 0;
/// The element counts coordinates. The values are the coordinate, and `levels << 8 | dimensions`.
pub const HILBERT_CELL_TOO_LARGE: u32 = 1;
/// The values are the key and its bits.
pub const HILBERT_KEY_TOO_LARGE: u32 = 2;

/// The levels that one look at the table settles.
pub const HILBERT_STEP_LEVELS_2D: u32 = 4;
pub const HILBERT_STEP_LEVELS_3D: u32 = 3;

/// More equal keys than this are refitted. Fewer points fill a few cache lines in any order.
pub const HILBERT_LONGEST_RUN: u32 = 32;
/// A refit's key has this many bits, which leaves room beside it for the point's index.
pub const HILBERT_REFIT_BITS: u32 = 32;
/// Bounds the time on input that has outliers at every scale.
pub const HILBERT_MOST_REFITS: u32 = 16;

pub const HILBERT_KEY_THREADS: u32 = 1024;
pub const HILBERT_THREADS: u32 = 256;

/// Device words that kernels leave zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct HilbertState {
    /// For each refit, the runs in the upper half and their tiles in the lower.
    pub found: [u64; HILBERT_MOST_REFITS as usize],
    /// For each refit, the merges that its longest run takes.
    pub merges: [u32; HILBERT_MOST_REFITS as usize],
    pub failed: u64,
}

/// A stretch of the order whose keys are equal.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct HilbertRun {
    /// The lower bounds, and the upper ones negated, as integers that order alike.
    pub least: [i64; 6],
    pub start: u32,
    pub length: u32,
    pub first_tile: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct HilbertKeysJob {
    pub grid: cellfold_grid,
    pub points: RawPoints,
    pub faults: FaultSink,
    pub state: *mut HilbertState,
    pub built_grid: *mut cellfold_grid,
    /// Six numbers a block.
    pub partial_bounds: *mut f64,
    pub table: *const u16,
    pub keys: *mut u8,
    pub table_entries: u32,
    pub levels: u32,
    pub key_bytes: u32,
    pub needs_fit: u32,
    pub stretch: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct HilbertFinishJob {
    pub points: RawPoints,
    pub state: *mut HilbertState,
    pub grid: *const cellfold_grid,
    /// Null unless long runs are refitted, which overwrites it and `spare`.
    pub sorted_keys: *mut u64,
    pub spare: *mut u64,
    /// Two lists of `most_runs`: one refit's, and the next one's.
    pub runs: *mut HilbertRun,
    pub order: *mut u32,
    /// Null if it is not wanted.
    pub inverse: *mut u32,
    pub most_runs: u32,
    pub scalar_bytes: u32,
    pub morton: u32,
    pub index_base: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct HilbertConvertJob {
    pub faults: FaultSink,
    pub state: *mut HilbertState,
    pub cells: *mut u32,
    pub keys: *mut u8,
    pub count: u32,
    pub dimensions: u32,
    pub levels: u32,
    pub key_bytes: u32,
    pub morton: u32,
    pub decode: u32,
}
