// Whether a list still holds: `Deformation` of src/neighbors/lattice.rs, for a box that only the device remembers.
#pragma once

#include "pairs.cuh"

struct Deformation {
    double matrix[3][3], offset[3];
    // Negative if the list must be rebuilt wherever the particles are.
    double slack_squared;
    bool is_identity;
};

__device__ inline double least_stretch(const NeighborsJob &job, Deformation &by) {
    const Setting &old = job.state->built, &now = job.setting;
    FOR_AXES (row) {
        FOR_AXES (part) {
            by.matrix[row][part] = now.basis[0][row] * old.duals[0][part] + now.basis[1][row] * old.duals[1][part] +
                                   now.basis[2][row] * old.duals[2][part];
        }
        by.offset[row] = now.origin[row] - cellfold_dot_(by.matrix[row], old.origin);
    }
    auto metric = [&](int a, int b) {
        return by.matrix[0][a] * by.matrix[0][b] + by.matrix[1][a] * by.matrix[1][b] +
               by.matrix[2][a] * by.matrix[2][b];
    };
    double least = INFINITY;
    FOR_AXES (a) {
        const double circle = metric(a, a) - fabs(metric(a, (a + 1) % 3)) - fabs(metric(a, (a + 2) % 3));
        if (a < now.dimensions) least = fmin(least, circle);
    }
    return sqrt(least);
}

// The whole block calls this, with `by` in shared memory.
__device__ inline void find_deformation(const NeighborsJob &job, Deformation &by) {
    const u32 word = setting_word();
    const bool differs =
        reinterpret_cast<const u32 *>(&job.state->built)[word] != reinterpret_cast<const u32 *>(&job.setting)[word];
    const bool is_lost = __syncthreads_or(!job.may_keep || !job.outcome->keep ||
                                          (differs && word < offsetof(Setting, origin) / sizeof(u32)));
    const bool is_identity = !__syncthreads_or(differs);
    if (threadIdx.x == 0) {
        const double stretch = is_lost ? 0 : is_identity ? 1 : least_stretch(job, by);
        const double slack = (stretch * job.radius - job.cutoff) / 2;
        by.slack_squared = slack > 0 && isfinite(slack) ? slack * slack : -1, by.is_identity = is_identity;
    }
    __syncthreads();
}

// Finds the whole boxes in a particle's move, and says whether what remains is within the slack.
__device__ inline bool find_jump(const Setting &box, const Deformation &by, const Vector &then, const Vector &now,
                                 Image &jump) {
    Vector moved;
    FOR_AXES (a) {
        moved.part[a] =
            now.part[a] - (by.is_identity ? then.part[a] : cellfold_dot_(by.matrix[a], then.part) + by.offset[a]);
    }
    if (squared(moved) <= by.slack_squared) return true;
    FOR_AXES (a) {
        const double boxes = box.periodic[a] ? rint(cellfold_dot_(box.duals[a], moved.part)) : 0;
        if (!(fabs(boxes) <= MAX_JUMP)) return false;
        jump.boxes[a] = int(boxes);
    }
    return squared(separation(box, moved, {}, jump)) <= by.slack_squared;
}

__device__ inline void note_jump(const NeighborsJob &job, u32 particle, const Image &boxes) {
    Jump jump = job.jumps[particle];
    bool was_changed = false, is_changed = false;
    FOR_AXES (a) {
        was_changed |= jump.change[a] != 0;
        jump.change[a] = boxes.boxes[a] - jump.total[a], jump.total[a] = boxes.boxes[a];
        is_changed |= jump.change[a] != 0;
    }
    if (was_changed || is_changed) job.jumps[particle] = jump;
    if (is_changed) job.state->has_jumps = job.state->jumped = 1;
}

// Joins two sets, and gives up the list if a particle has moved too far.
template <class Real>
__device__ inline void watch(const NeighborsJob &job) {
    constexpr u32 AHEAD = 4;
    __shared__ Deformation by;
    const u32 count = job.setting.count, points = job.given[0].count;
    auto load = [&](u32 particle) {
        return particle < points ? load_point<Real>(job.given[0], particle)
                                 : load_point<Real>(job.given[1], particle - points);
    };
    for (u64 particle = grid_thread(); job.joined && !job.only_check && particle < count; particle += grid_threads()) {
        reinterpret_cast<Point<Real> *>(job.joined)[particle] = load(particle);
    }
    if (!job.reference) return;
    find_deformation(job, by);
    const bool tracks_jumps = job.jumps && !job.only_check, has_jumps = tracks_jumps && job.state->has_jumps;
    // Most particles are well within the slack, which their own scalar can tell.
    const Real surely = by.is_identity && by.slack_squared > 1e-30 && by.slack_squared < 1e30 && !has_jumps
                            ? Real(0.9999 * by.slack_squared)
                            : -1;
    bool holds = by.slack_squared >= 0;
    for (u64 first = grid_thread(); holds && first < count; first += AHEAD * grid_threads()) {
        Point<Real> then[AHEAD], now[AHEAD];
#pragma unroll
        for (u32 k = 0; k < AHEAD; k++) {
            const u32 particle = min(first + k * grid_threads(), u64(count - 1));
            then[k] = reinterpret_cast<const Point<Real> *>(job.reference)[particle], now[k] = load(particle);
        }
#pragma unroll
        for (u32 k = 0; k < AHEAD; k++) {
            const u64 particle = first + k * grid_threads();
            const Real x = now[k].x - then[k].x, y = now[k].y - then[k].y, z = now[k].z - then[k].z;
            if (x * x + y * y + z * z <= surely || particle >= count) continue;
            Image jump = {};
            holds &= find_jump(job.setting, by, widen(then[k]), widen(now[k]), jump);
            if (holds && (has_jumps || (tracks_jumps && !jump.is_zero()))) note_jump(job, particle, jump);
        }
    }
    if (__syncthreads_or(!holds) && threadIdx.x == 0) {
        if (job.only_check) job.outcome->stale = 1;
        if (!job.only_check) job.outcome->keep = 0;
    }
    if (grid_thread() == 0 && !job.only_check) job.outcome->rebuilt = 0;
}
