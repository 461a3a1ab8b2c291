// What the two ways to search a task share.
#pragma once

#include "pairs.cuh"

// The candidates that a warp tests at a time: 16 a lane, at two bits each.
constexpr u32 WORDS = 16, BATCH = WORDS * WARP;
// A row goes out this many entries at a time, from the start of its first sector.
constexpr u32 STRIDE = 3 * WARP, SECTOR_WORDS = 8, STAGED = parts(BATCH + SECTOR_WORDS, STRIDE) * STRIDE;
// The 27 runs of cells around a task's stretch, and the rest of that one.
constexpr u32 OWN_RUN = 13, RUNS = 28;
// The hits that a lane keeps of a row that it searches alone. Odd, to spread over the banks.
constexpr u32 LONE_ROOM = 63;
constexpr u32 LONE = ~0u;

template <class Real>
struct alignas(16) Site {
    Real x, y, z;
    u32 particle;
};

template <class Real>
__device__ inline Site<Real> *sites_of(const NeighborsJob &job) {
    return reinterpret_cast<Site<Real> *>(job.sites);
}

// The relative error of one rounding.
template <class Real>
constexpr float ROUNDING = sizeof(Real) == sizeof(float) ? 6e-8f : 1.2e-16f;

// Whether the radius's square, and small shares of it, are far from the ends of the scalar's range.
template <class Real>
__device__ inline bool suits(double radius) {
    return sizeof(Real) == sizeof(float) ? radius > 1e-14 && radius < 1e14 : radius > 1e-140;
}

// One warp's shared memory.
template <class Real>
struct Workspace {
    union {
        // Relative to the task's center, in radii, with the particle in `w`.
        float4 kept[BATCH];
        u32 lone_hits[WARP * LONE_ROOM];
        Task new_tasks[BATCH];
    };
    float4 probes[WARP];
    // For each run that is not empty: where it sees the center, and what takes a place in all runs to a rank.
    Site<Real> runs[RUNS];
    u32 starts[WARP];
    u16 staged[STAGED];
    u8 run_of[BATCH];
    // Two bits an axis.
    u8 run_images[WARP];
};

// The last of 32 ascending starts that is at most `place`.
template <class Place>
__device__ inline u32 find_start(const Place *starts, Place place) {
    u32 bytes = 0;
#pragma unroll
    for (u32 step = WARP / 2; step; step /= 2) {
        if (reinterpret_cast<const Place *>(reinterpret_cast<const u8 *>(starts) + bytes)[step] <= place)
            bytes += step * sizeof(Place);
    }
    return bytes / sizeof(Place);
}

// How far, in radii, the f64 roundings of wrapping and of the rule for pairs can take a separation.
__device__ inline float wrapping_error(const NeighborsJob &job, u32 most_boxes) {
    const double boxes = 1.0 + most_boxes + max(job.reach[0], max(job.reach[1], job.reach[2]));
    return float(boxes * job.error_a_box);
}

struct Home {
    i64 cell[3];
    Image image;
};

// What `cellfold_grid_locate` gives a particle that the cell list took. Its division would be a call, which costs the
// loops around it half their registers.
__device__ inline Home home_of(const NeighborsJob &job, const Vector &position) {
    Home home = {};
    FOR_AXES (a) {
        const cellfold_grid_axis &axis = job.grid->axes[a];
        const double depth = cellfold_depth_(&axis, position.part);
        const i64 cells = axis.cells;
        i64 cell = cellfold_floor_(cellfold_depth_in_cells_(&axis, depth));
        if (cells && u64(cell) >= u64(cells)) {
            if (job.setting.periodic[a]) {
                int boxes = __double2int_rn(depth * job.inverse_radius * job.spread[a]);
                cell -= boxes * cells;
                const int more = (cell >= cells) - (cell < 0);
                home.image.boxes[a] = boxes + more, cell -= more * cells;
            } else {
                cell = cell < 0 ? 0 : cells - 1;
            }
        }
        home.cell[a] = cell;
    }
    return home;
}

// Decides a pair that f32 cannot. `seen` is the image between the wrapped positions.
template <class Real>
__device__ inline bool is_exactly_near(const NeighborsJob &job, u32 own, u32 other, Image seen, bool any_wrapped) {
#pragma unroll 1
    for (int sign = 1; any_wrapped && sign >= -1; sign -= 2) {
        const Image image = home_of(job, position_of<Real>(job, sign > 0 ? own : other)).image;
        FOR_AXES (a) seen.boxes[a] += sign * image.boxes[a];
    }
    const Vector from = position_of<Real>(job, own), to = position_of<Real>(job, other);
    return squared(separation(job.setting, from, to, seen)) < job.radius * job.radius;
}

// A value that all lanes have, in a form that tells the compiler so.
__device__ inline u32 uniform(u32 value) { return __shfl_sync(ALL_LANES, value, 0); }

__device__ inline Task load_task(const NeighborsJob &job, u32 number) {
    const uint4 words = reinterpret_cast<const uint4 *>(job.tasks)[number];
    return {uniform(words.x), uniform(words.y), uniform(words.z), uniform(words.w)};
}

__device__ inline bool is_saved(const Task &task) { return task.saved < UNSAVED; }
__device__ inline bool is_member_of(const Task &task) { return task.members >> lane_id() & 1; }

// Where this lane's row begins, and after that where it ends. The lane is a member.
__device__ inline u64 *offsets_of(const NeighborsJob &job, const Task &task) {
    return job.offsets + job.index[task.first + lane_id()];
}

// Lane 0 alone adds to the counter. `atomicAdd` would wait for the answer at once, to share it among the lanes.
__device__ inline u64 add_once(u64 *counter, u64 amount) {
    u64 before = 0;
    asm volatile("{ .reg .pred p; setp.eq.u32 p, %3, 0; @p atom.global.add.u64 %0, [%1], %2; }"
                 : "+l"(before)
                 : "l"(__cvta_generic_to_global(counter)), "l"(amount), "r"(lane_id()));
    return before;
}

// A request for lines to save a task's hits in. The whole warp makes it, and looks at the answer as late as it can.
struct LineRequest {
    u64 first = 0;
    u32 lines = 0;

    LineRequest() = default;
    __device__ LineRequest(const NeighborsJob &job, u32 lines)
        : first(add_once(&job.state->saved_lines, lines)), lines(lines) {}

    __device__ void grant(const NeighborsJob &job, Task &task) const {
        task.saved = uniform(first + lines <= job.saved_capacity ? u32(first) : task.saved);
    }
};

// Ends a count that has passed what the card could hold, as a cutoff in the wrong unit does.
struct Tally {
    static constexpr u32 WORTH_ADDING = 1 << 16;
    u32 pending = 0;

    __device__ bool is_hopeless_with(const NeighborsJob &job, u32 entries) {
        if ((pending += entries) < WORTH_ADDING) return false;
        const u64 total = atomicAdd((unsigned long long *)&job.state->tally, pending) + pending;
        pending = 0;
        if (total > job.most_entries) atomicMax((unsigned long long *)&job.state->tickets[0], 1ull << 40);
        return total > job.most_entries;
    }
};
