//! What the partition kernels share with the host. The kernels see this file as `partition_job.h`.

use crate::geometry::layout::cellfold_grid;

pub const PARTITION_THREADS: u32 = 256;

/// 2^31. A node from here up is a branch.
pub const PARTITION_BRANCH: u32 = 2_147_483_648;
/// A branch has its levels in three bits from here, and below them the first node of its table.
pub const PARTITION_LEVELS_SHIFT: u32 = 28;

/// A box of lattice cells, both ends included.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PartitionCells {
    pub low: [u32; 3],
    pub high: [u32; 3],
}

/// The particles in these cells are halo of this group.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PartitionClaim {
    pub cells: PartitionCells,
    pub group: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PartitionLeaf {
    pub part: u32,
    pub first_claim: u32,
}

/// A particle, counted within its piece or task, that a group needs.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PartitionEntry {
    pub group: u32,
    pub particle: u32,
}

/// Packed pairs or triples, and the tree that they fall in.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PartitionPiece {
    pub grid: cellfold_grid,
    pub positions: *const u8,
    pub nodes: *const u32,
    pub count: u32,
    pub scalar_bytes: u32,
    pub root_shift: u32,
    pub roots: [u32; 3],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PartitionCountJob {
    pub piece: PartitionPiece,
    pub first_index: u64,
    /// One a leaf.
    pub counts: *mut u64,
    pub first_bad: *mut u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PartitionScatterJob {
    pub piece: PartitionPiece,
    pub leaves: *const PartitionLeaf,
    pub claims: *const PartitionClaim,
    /// Each particle's chunk, and those sorted.
    pub parts: *mut u32,
    pub sorted_parts: *mut u32,
    /// How many halo entries each block has.
    pub block_entries: *mut u32,
    /// Gets `entry_room` of the entries, after the first `skipped`.
    pub entries: *mut PartitionEntry,
    /// Gets the number of entries, and then where each chunk starts in `sorted_parts`.
    pub summary: *mut u64,
    pub skipped: u64,
    pub entry_room: u64,
    pub chunks: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PartitionShiftJob {
    pub grid: cellfold_grid,
    pub positions: *mut u8,
    pub count: u32,
    pub scalar_bytes: u32,
    pub image: [i32; 3],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PartitionNumberJob {
    pub indices: *mut u64,
    pub first: u64,
    pub count: u64,
}
