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
/// Where tasks are few, up to this many warps write the rows of one.
pub const MOST_WRITERS: u32 = 4;
/// Past every line of saved hits.
pub const UNSAVED: u32 = 0x8000_0000;
/// Where every pair is tested, a block holds this many candidates at a time, and a warp tests this many a step.
pub const FEW_TILE: u32 = 1024;
#[allow(dead_code, reason = "only the kernels read it")]
pub const FEW_STEP: u32 = 128;
/// With more tiles, a cell list is quicker.
pub const FEW_TILES: u32 = 5;
/// Each warp then reads the total of every block.
pub const FEW_BLOCKS: u32 = 288;
/// The bits of a fraction of a period.
pub const TORUS_BITS: u32 = 23;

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

/// Space folded by three periods. Each divides a periodic vector of the box, or lies along an open axis.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Torus {
    /// Row `a` takes a displacement to its multiple of period `a`.
    pub duals: [[f64; 3]; 3],
    /// 1 where the period is not the box's own.
    pub is_cut: [u32; 3],
    /// With `centering`, takes fractions of the periods plus 1.5 to a vector whose square is `gain` at the radius.
    pub triangle: [[f32; 3]; 3],
    pub centering: [f32; 3],
    /// A square that is 2 or more from this is surely on that side.
    pub gain: f32,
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

    pub tickets: [u64; 2],
    pub unsaved_tasks: u64,
    pub saved_lines: u64,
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
    pub torus: Torus,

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
    /// A sum for each block.
    pub sums: *mut u64,
    pub faults: FaultSink,
}
