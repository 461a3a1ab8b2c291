//! What the partition kernels share with the host. The kernels see this file as `partition_job.h`.

/// 2^31. A node from here up is a branch.
pub const PARTITION_BRANCH: u32 = 2_147_483_648;
/// A branch has its levels in three bits from here, and below them the first node of its table.
pub const PARTITION_LEVELS_SHIFT: u32 = 28;
/// A spot takes this many bits for each axis.
pub const PARTITION_SPOT_BITS: u32 = 2;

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
    /// A bit for each spot that some claim touches.
    pub spots: u64,
    pub part: u32,
    pub first_claim: u32,
}
