// The extent of all points, found by a whole cooperative grid.
#pragma once

#include <cellfold/grid.h>
#include <cooperative_groups.h>

#include "points.cuh"

// The least and greatest projection on each axis's normal. It means nothing if a point is not finite.
struct Bounds {
    double low[3], high[3];
};

__device__ inline bool is_cartesian(const cellfold_grid_axis (&axes)[3]) {
    bool along = true;
    for (int a = 0; a < 3; a++)
        for (int part = 0; part < 3; part++) along &= axes[a].normal[part] == (a == part);
    return along;
}

// Leaves the block's least of each value in `least`, in shared memory.
template <u32 THREADS>
__device__ inline void block_least(double (&values)[6], double (&least)[THREADS / WARP][6]) {
#pragma unroll
    for (int at = 0; at < 6; at++) {
        for (u32 step = WARP / 2; step; step /= 2)
            values[at] = fmin(values[at], __shfl_xor_sync(ALL_LANES, values[at], step));
        if (lane_id() == 0) least[warp_id()][at] = values[at];
    }
    __syncthreads();
    if (thread_id() < 6) {
        for (u32 warp = 1; warp < THREADS / WARP; warp++)
            least[0][thread_id()] = fmin(least[0][thread_id()], least[warp][thread_id()]);
    }
    __syncthreads();
}

// Every thread gets the bounds of the first `count` points. `partial` has 6 doubles a block; `scratch` is shared.
template <class Real, u32 THREADS>
__device__ inline Bounds grid_bounds(const RawPoints &points, u32 count, const cellfold_grid_axis (&axes)[3],
                                     double *partial, double (&scratch)[THREADS / WARP][6]) {
    // The upper bounds are kept negated, so that one reduction serves all six.
    double least[6] = {INFINITY, INFINITY, INFINITY, INFINITY, INFINITY, INFINITY};
    u32 first = blockIdx.x * THREADS + thread_id(), step = gridDim.x * THREADS;
    auto include = [](auto(&bounds)[6], int a, auto along) {
        bounds[a] = fmin(bounds[a], along), bounds[3 + a] = fmin(bounds[3 + a], -along);
    };
    if (is_cartesian(axes)) {
        Real narrow[6] = {INFINITY, INFINITY, INFINITY, INFINITY, INFINITY, INFINITY};
#pragma unroll 4
        for (u32 index = first; index < count; index += step) {
            Point<Real> point = load_point<Real>(points, index);
            include(narrow, 0, point.x), include(narrow, 1, point.y), include(narrow, 2, point.z);
        }
        for (int at = 0; at < 6; at++) least[at] = narrow[at];
    } else {
#pragma unroll 2
        for (u32 index = first; index < count; index += step) {
            Point<Real> point = load_point<Real>(points, index);
            const double position[3] = {point.x, point.y, point.z};
            for (int a = 0; a < 3; a++) include(least, a, cellfold_dot_(axes[a].normal, position));
        }
    }
    block_least<THREADS>(least, scratch);
    if (thread_id() < 6) partial[6 * blockIdx.x + thread_id()] = scratch[0][thread_id()];
    cooperative_groups::this_grid().sync();
    for (u32 block = thread_id(); block < gridDim.x; block += THREADS)
        for (int at = 0; at < 6; at++) least[at] = fmin(least[at], partial[6 * block + at]);
    block_least<THREADS>(least, scratch);
    const double *found = scratch[0];
    return {{found[0], found[1], found[2]}, {-found[3], -found[4], -found[5]}};
}
