//! What the host and the neighbor kernels share. The kernels see this file as `neighbors_job.h`.

use crate::geometry::job::RawPoints;
use crate::geometry::layout::cellfold_grid;
use crate::runtime::job::FaultSink;

pub const NEIGHBORS_BAD_POINT: u32 = 0;
pub const NEIGHBORS_BAD_OTHER: u32 = 1;
pub const NEIGHBORS_TOO_MANY: u32 = 2;
pub const NEIGHBORS_OUT_OF_ROOM: u32 = 3;
pub const NEIGHBORS_LONG_ROW: u32 = 4;

/// 2^30 - 4096: leaves room in an i32 for the difference of two particles' images, for their jumps, and for the boxes
/// that a cutoff spans.
pub const MAX_IMAGE: i32 = 1_073_737_728;
/// 2^52: how many cells away a cell list can still place a particle.
pub const MAX_CELLS_AWAY: u64 = 4_503_599_627_370_496;
/// The most boxes that a particle may be moved by while a list is kept.
pub const MAX_JUMP: u32 = 1024;
/// 2^29, the most that one warp sorts.
pub const MAX_SORTED_ROW: u32 = 536_870_912;

/// The search's block is small, since each warp takes 11 kB of shared memory.
pub const SEARCH_THREADS: u32 = 128;
pub const THREADS: u32 = 256;
/// A lane that searches alone reads this many sites past the end of a run.
pub const SPARE_SITES: u32 = 3;
/// The search's counters are spread over this many cache lines.
pub const POOLS: usize = 16;
/// Past every line of saved hits.
pub const UNSAVED: u32 = 0x8000_0000;
/// Up to this many particles, every pair is tested. A lane keeps a bit for each of its candidates.
pub const FEW: u32 = 2048;

/// What decides whether a list can be kept. The kernels compare it word by word, so it has no padding.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Setting {
    pub rows: u32,
    /// The particles of both sets.
    pub count: u32,
    /// The number of the first particle that can be a neighbor.
    pub first_neighbor: u32,
    pub dimensions: u32,
    pub scalar_bytes: u32,
    pub periodic: [u32; 3],
    pub origin: [f64; 3],
    /// Zero on open axes.
    pub vectors: [[f64; 3]; 3],
    pub basis: [[f64; 3]; 3],
    pub duals: [[f64; 3]; 3],
}

/// How the last call ended.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    pub pairs_needed: u64,
    pub rebuilt: u32,
    pub out_of_room: u32,
    /// 1 while the list holds. The cell list takes this as its `skip`.
    pub keep: u32,
    /// The answer of a check.
    pub stale: u32,
}

/// What a waiting call learns, in pinned host memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct News {
    pub outcome: Outcome,
    /// Not zero if any kernel has reported a fault.
    pub fault: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct NewsJob {
    pub outcome: *const Outcome,
    pub faults: FaultSink,
    pub news: *mut News,
}

/// The counters of the warps that have one share of the tasks and of the lines for saved hits. It fills a cache line.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pool {
    pub tickets: [u64; 2],
    pub saved_lines: u64,
    pub padding: [u64; 13],
}

/// What only the kernels know, since a step that replays from a graph cannot tell the host.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct State {
    pub built: Setting,
    /// Whether any particle has jumped since the build; in this update; and that again, for the last kernel.
    pub has_jumps: u32,
    pub jumped: u32,
    pub mend: u32,
    /// The tasks of a search whose rows are left to write.
    pub tasks_to_write: u32,

    /// These three are zero between searches.
    pub failed: u32,
    pub most_boxes: u32,
    pub tasks: u64,

    pub pools: [Pool; POOLS],
    pub unsaved_tasks: u64,
    /// The pairs of the heavier tasks so far.
    pub tally: u64,
}

/// Up to 32 rows at nearby ranks, for one warp.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Task {
    pub first: u32,
    /// Bit `lane` stands for rank `first + lane`.
    pub members: u32,
    /// `LONE`, or the first slot of the members' cells. Once their hits are saved, their words.
    pub slot: u32,
    /// The first line of the saved hits, or `UNSAVED` plus the number of cells.
    pub saved: u32,
}

/// The boxes that a particle has been moved by since the build, and how the last update changed that.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Jump {
    pub total: [i16; 4],
    pub change: [i16; 4],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct NeighborsJob {
    pub setting: Setting,
    /// Both sets as one: the caller's points, or `joined`.
    pub points: RawPoints,
    pub given: [RawPoints; 2],

    pub cutoff: f64,
    pub radius: f64,
    pub inverse_radius: f64,
    /// How far, in radii, the f64 roundings of a shift by one box can take a separation.
    pub error_a_box: f64,
    /// The radius in boxes, along each periodic axis.
    pub spread: [f64; 3],
    /// How many cells to either side can hold a neighbor.
    pub reach: [u32; 3],
    /// 1 if two particles may be neighbors through several images.
    pub thin: u32,
    /// Where every pair is tested: the periodic duals and vectors, and the sum of distances up to which f32 will do.
    pub single_duals: [[f32; 3]; 3],
    pub single_vectors: [[f32; 3]; 3],
    pub single_range: f32,

    pub index_base: u32,
    pub half: u32,
    pub sorted: u32,
    pub may_keep: u32,
    pub only_check: u32,
    pub room_is_fixed: u32,
    pub saved_capacity: u32,
    /// The most rows of a crowded cell that one warp takes: a power of two.
    pub task_rows: u32,
    /// The entries that the outputs hold, and the most that the card could.
    pub room: u64,
    pub most_entries: u64,

    /// Arrays that were not asked for are null.
    pub offsets: *mut u64,
    pub indices: *mut u32,
    pub images: *mut i32,
    pub vectors: *mut u8,
    pub distances: *mut u8,
    pub pairs: *mut u32,
    pub outcome: *mut Outcome,

    pub grid: *const cellfold_grid,
    pub start: *const u32,
    pub index: *const u32,

    pub state: *mut State,
    /// Triples: a copy of two sets, and with a skin, the positions of the last build.
    pub joined: *mut u8,
    pub reference: *mut u8,
    pub jumps: *mut Jump,
    /// By rank: the wrapped position and the particle, in four scalars.
    pub sites: *mut u8,
    pub tasks: *mut Task,
    pub unsaved_tasks: *mut u32,
    /// Lines of 32 words.
    pub saved: *mut u32,
    /// A sum for each block, or a length for each of a few particles.
    pub sums: *mut u64,
    pub faults: FaultSink,
}
