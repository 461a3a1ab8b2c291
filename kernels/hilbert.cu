// Keys along a space-filling curve, and what follows their sort. Every kernel here is cooperative.
#include <cellfold/hilbert.h>

#include "fit.cuh"
#include "hilbert_job.h"
#include "hilbert_refit.cuh"
#include "whole_grid.cuh"

namespace {

// Whether any thread of the grid failed. It leaves the state as it found it, so call it once a kernel.
__device__ bool any_failed(HilbertState *state, bool failed) {
    if (failed) state->failed = 1;
    sync_grid();
    if (!*(volatile u64 *)&state->failed) return false;
    sync_grid();
    if (grid_thread() == 0) state->failed = 0;
    return true;
}

// `Lattice::fit` of src/hilbert/lattice.rs. One whole warp calls this on a grid in shared memory.
__device__ void fit_lattice(cellfold_grid &grid, const Bounds &bounds, bool stretch) {
    fit_grid(grid, bounds, 0, 1);
    __syncwarp();
    if (lane_id() >= grid.dimensions) return;
    cellfold_grid_axis &axis = grid.axes[lane_id()];
    double most = double(u64(1) << 64 / grid.dimensions), side = 0;
    for (u32 a = 0; a < grid.dimensions; a++) side = fmax(side, grid.axes[a].height);
    double cells = stretch ? most : fmax(ceil(axis.height / side * most), 1.0);
    axis.cells = i64(cells);
    divide_axis(axis, cells, axis.height, 0);
}

// A point that is not plainly inside the box: its cell, and in `w` whether it has one.
__device__ __noinline__ uint4 locate_anywhere(const cellfold_grid &grid, FaultSink faults, u32 index, double x,
                                              double y, double z) {
    const double position[3] = {x, y, z};
    u32 cell[3];
    bool placed = cellfold_hilbert_locate(&grid, 64 / grid.dimensions, position, cell);
    if (!placed) report_bad_point(faults, HILBERT_BAD_POINT, index, position);
    return {cell[0], cell[1], cell[2], placed};
}

// The key's first `STEPS` steps, from a cell of the finest level. Every D-th step's bits are first packed into one
// word, so that a table index then takes one shift.
template <u32 D, u32 STEPS>
__device__ u64 walk_table(const u16 *table, const u32 (&cell)[3]) {
    constexpr u32 LEVELS = D == 2 ? HILBERT_STEP_LEVELS_2D : HILBERT_STEP_LEVELS_3D, BITS = D * LEVELS;
    constexpr u32 ALL_STEPS = 64 / BITS, DIGITS = (1 << BITS) - 1;
    constexpr u32 EVERY_DTH = ((1 << LEVELS) - 1) * (1 | 1 << BITS | 1 << 2 * BITS | (D == 2) << 3 * BITS);
    u32 packed[D] = {}, entry = 0;
#pragma unroll
    for (u32 phase = 0; phase < D; phase++)
#pragma unroll
        for (u32 a = 0; a < D; a++) packed[phase] += (cell[a] >> LEVELS * phase & EVERY_DTH) << LEVELS * (D - 1 - a);
    u64 key = 0;
#pragma unroll
    for (u32 done = 0; done < STEPS; done++) {
        u32 step = ALL_STEPS - 1 - done;
        entry = table[(entry & ~DIGITS) | (packed[step % D] >> step / D * BITS & DIGITS)];
        key |= u64(entry & DIGITS) << BITS * (STEPS - 1 - done);
    }
    return key;
}

// Returns whether every point of this thread had a cell.
template <class Real, u32 D, class Key, bool CARTESIAN>
__device__ bool encode_points(const HilbertKeysJob &job, const cellfold_grid &grid, const u16 *table) {
    constexpr u32 STEP_BITS = D * (D == 2 ? HILBERT_STEP_LEVELS_2D : HILBERT_STEP_LEVELS_3D);
    constexpr u32 STEPS = sizeof(Key) == 4 ? 4 : 64 / STEP_BITS, AT_ONCE = CARTESIAN ? 16 / sizeof(Real) : 1;
    const u32 count = job.points.count, extra_bits = STEPS * STEP_BITS - D * job.levels;
    double offset[D], scale[D], cells[D];
#pragma unroll
    for (u32 a = 0; a < D; a++)
        offset[a] = grid.axes[a].offset, scale[a] = grid.axes[a].scale[0], cells[a] = double(grid.axes[a].cells);
    const PointReader<Real> points(job.points);
    bool placed = true;
    for (u32 first = grid_thread(); first < count; first += AT_ONCE * grid_threads()) {
        Point<Real> loaded[AT_ONCE];
#pragma unroll
        for (u32 k = 0; k < AT_ONCE; k++) loaded[k] = points[min(first + k * grid_threads(), count - 1)];
#pragma unroll
        for (u32 k = 0; k < AT_ONCE; k++) {
            const double position[3] = {loaded[k].x, loaded[k].y, D == 3 ? loaded[k].z : 0};
            u32 index = first + k * grid_threads(), cell[3] = {};
            if (index >= count) break;
            bool inside = true;
#pragma unroll
            for (u32 a = 0; a < D; a++) {
                double depth = (CARTESIAN ? position[a] : cellfold_dot_(grid.axes[a].normal, position)) - offset[a];
                double along = depth * scale[a];
                inside &= depth >= 0 & along < cells[a];
                cell[a] = __double2uint_rz(along);
            }
            if (!inside) {
                uint4 found = locate_anywhere(grid, job.faults, index, position[0], position[1], position[2]);
                cell[0] = found.x, cell[1] = found.y, cell[2] = found.z, placed &= found.w;
            }
            ((Key *)job.keys)[index] = Key(walk_table<D, STEPS>(table, cell) >> extra_bits);
        }
    }
    return placed;
}

template <class Real, u32 D, class Key>
__device__ bool encode_points(const HilbertKeysJob &job, const cellfold_grid &grid, const u16 *table) {
    return is_cartesian(grid.axes) ? encode_points<Real, D, Key, true>(job, grid, table)
                                   : encode_points<Real, D, Key, false>(job, grid, table);
}

template <class Real>
__device__ void make_keys(const HilbertKeysJob &job) {
    extern __shared__ uint4 table_words[];
    __shared__ cellfold_grid grid;
    __shared__ double scratch[HILBERT_KEY_THREADS / WARP][6];
    for (u32 at = threadIdx.x; at < job.table_entries / 8; at += HILBERT_KEY_THREADS)
        table_words[at] = ((const uint4 *)job.table)[at];
    if (threadIdx.x < sizeof grid / 8) ((u64 *)&grid)[threadIdx.x] = ((const u64 *)&job.grid)[threadIdx.x];
    __syncthreads();
    const u32 count = job.points.count;
    if (job.needs_fit) {
        Bounds bounds =
            grid_bounds<Real, HILBERT_KEY_THREADS>(job.points, count, grid.axes, job.partial_bounds, scratch);
        if (warp_id() == 0) fit_lattice(grid, bounds, job.stretch);
        __syncthreads();
    }
    if (blockIdx.x == 0 && threadIdx.x < sizeof grid / 8)
        ((u64 *)job.built_grid)[threadIdx.x] = ((u64 *)&grid)[threadIdx.x];

    const u16 *table = (const u16 *)table_words;
    bool flat = grid.dimensions == 2, narrow = job.key_bytes == 4;
    bool placed =
        flat ? narrow ? encode_points<Real, 2, u32>(job, grid, table) : encode_points<Real, 2, u64>(job, grid, table)
        : narrow ? encode_points<Real, 3, u32>(job, grid, table)
                 : encode_points<Real, 3, u64>(job, grid, table);
    if (!any_failed(job.state, !placed)) return;
    // Equal keys sort to the identity, so work that is already enqueued behind this build moves nothing.
    for (u64 at = grid_thread(); at < u64(count) * job.key_bytes / 4; at += grid_threads()) ((u32 *)job.keys)[at] = 0;
    if (grid_thread() == 0) job.built_grid->count = 0, job.built_grid->layout = CELLFOLD_GRID_EMPTY;
}

}  // namespace

extern "C" __global__ void __launch_bounds__(HILBERT_KEY_THREADS)
    hilbert_keys_f32(const __grid_constant__ HilbertKeysJob job) {
    make_keys<float>(job);
}

extern "C" __global__ void __launch_bounds__(HILBERT_KEY_THREADS)
    hilbert_keys_f64(const __grid_constant__ HilbertKeysJob job) {
    make_keys<double>(job);
}

extern "C" __global__ void __launch_bounds__(HILBERT_THREADS, 3)
    hilbert_finish(const __grid_constant__ HilbertFinishJob job) {
    if (job.sorted_keys && job.grid->count) refit_long_runs(job);
    if (!job.inverse) return;
#pragma unroll 4
    for (u32 place = grid_thread(); place < job.points.count; place += grid_threads())
        job.inverse[job.order[place] - job.index_base] = place + job.index_base;
}

extern "C" __global__ void __launch_bounds__(HILBERT_THREADS) hilbert_convert(HilbertConvertJob job) {
    const u32 dimensions = job.dimensions, levels = job.levels, bits = job.decode ? dimensions * levels : levels;
    auto given = [&](u64 at) -> u64 {
        return !job.decode ? job.cells[at] : job.key_bytes == 4 ? ((u32 *)job.keys)[at] : ((u64 *)job.keys)[at];
    };
    bool failed = false;
    for (u64 at = grid_thread(); at < u64(job.count) * (job.decode ? 1 : dimensions) && !failed; at += grid_threads()) {
        failed = given(at) >> 1 >> (bits - 1);
        if (failed && job.decode) report(job.faults, HILBERT_KEY_TOO_LARGE, at, given(at), bits);
        if (failed && !job.decode) report(job.faults, HILBERT_CELL_TOO_LARGE, at, given(at), levels << 8 | dimensions);
    }
    if (any_failed(job.state, failed)) return;

    for (u32 at = grid_thread(); at < job.count; at += grid_threads()) {
        u32 *tuple = job.cells + u64(at) * dimensions;
        if (job.decode) {
            u32 cell[3];
            job.morton ? cellfold_morton_cell(dimensions, levels, given(at), cell)
                       : cellfold_hilbert_cell(dimensions, levels, given(at), cell);
            tuple[0] = cell[0], tuple[1] = cell[1];
            if (dimensions == 3) tuple[2] = cell[2];
        } else {
            u64 key =
                job.morton ? cellfold_morton_key(dimensions, tuple) : cellfold_hilbert_key(dimensions, levels, tuple);
            if (job.key_bytes == 4) ((u32 *)job.keys)[at] = u32(key);
            if (job.key_bytes == 8) ((u64 *)job.keys)[at] = key;
        }
    }
}
