// What the two ways to search a task share.
#pragma once

#include "pairs.cuh"

// The candidates that a warp tests at a time: 16 a lane, at two bits each.
constexpr u32 WORDS = 16, BATCH = WORDS * WARP;
// The 27 cells around a task's own, and the rest of that one.
constexpr u32 OWN_RUN = 13, RUNS = 28;
// The hits that a lane keeps of a row that it searches alone. Odd, to spread over the banks.
constexpr u32 LONE_ROOM = 63;
constexpr u32 LONE = ~0u, UNSAVED = ~0u;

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
    // Where the center lies as each run sees it, and what takes a place in the sequence of all runs to a rank.
    Site<Real> runs[RUNS];
    u32 starts[WARP];
    u16 staged[BATCH];
    u8 run_of[BATCH];
    // Two bits an axis.
    u8 run_images[WARP];
};

// The last of 32 ascending starts that is at most `place`.
template <class Place>
__device__ inline u32 find_start(const Place *starts, Place place) {
    const Place *found = starts;
#pragma unroll
    for (u32 step = WARP / 2; step; step /= 2) {
        if (found[step] <= place) found += step;
    }
    return found - starts;
}

// How far, in radii, the f64 roundings of wrapping and of the rule for pairs can take a separation.
__device__ inline float wrapping_error(const NeighborsJob &job, u32 most_boxes) {
    const double boxes = 1.0 + most_boxes + max(job.reach[0], max(job.reach[1], job.reach[2]));
    return float(2e-15 * boxes * job.span / job.radius);
}

// Decides a pair that f32 cannot. `seen` is the image between the wrapped positions.
template <class Real>
__device__ __noinline__ bool is_exactly_near(const NeighborsJob &job, u32 own, u32 other, Image seen,
                                             bool any_wrapped) {
    const Vector from = position_of<Real>(job, own), to = position_of<Real>(job, other);
#pragma unroll 1
    for (int sign = 1; any_wrapped && sign >= -1; sign -= 2) {
        const Vector position = sign > 0 ? from : to;
        cellfold_location location;
        cellfold_grid_locate(job.grid, position.part, &location);
        FOR_AXES (a) seen.boxes[a] += sign * location.image[a];
    }
    return squared(separation(job.setting, from, to, seen)) < job.radius * job.radius;
}

// Takes lines for a task's hits, or gives `UNSAVED`. The whole warp calls it.
__device__ inline u32 take_lines(const NeighborsJob &job, u32 lines) {
    u64 first = 0;
    if (lane_id() == 0) first = atomicAdd((unsigned long long *)&job.state->saved_lines, lines);
    return __shfl_sync(ALL_LANES, first + lines <= job.saved_capacity ? u32(first) : UNSAVED, 0);
}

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
