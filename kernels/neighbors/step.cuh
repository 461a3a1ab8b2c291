// How a search begins and ends, whichever way it finds the pairs.
#pragma once

#include "pairs.cuh"

__device__ inline bool is_kept(const NeighborsJob &job) {
    if (!job.may_keep || !__any_sync(ALL_LANES, job.outcome->keep)) return false;
    if (grid_thread() == 0) job.state->tasks_to_write = 0, job.state->mend = job.state->jumped, job.state->jumped = 0;
    return true;
}

// Notes where the particles are, for later updates.
template <class Real>
__device__ inline void note_positions(const NeighborsJob &job) {
    if (!job.reference) return;
    for (u64 particle = grid_thread(); particle < job.setting.count; particle += grid_threads()) {
        reinterpret_cast<Point<Real> *>(job.reference)[particle] = load_point<Real>(job.points, particle);
        if (job.jumps) job.jumps[particle] = {};
    }
}

// Says whether the rows are to be written. Every thread calls it, after a barrier that follows its `is_kept`.
__device__ inline bool conclude(const NeighborsJob &job, bool failed, u64 entries, u32 tasks) {
    const bool fits = !failed && entries <= job.room;
    if (blockIdx.x != 0) return fits;
    State &state = *job.state;
    if (const u32 word = setting_word(); job.reference)
        reinterpret_cast<u32 *>(&state.built)[word] = reinterpret_cast<const u32 *>(&job.setting)[word];
    if (threadIdx.x == 0) {
        const bool out_of_room = !failed && !fits;
        *job.outcome = {failed ? 0 : entries, 1, out_of_room, fits, 0};
        state.has_jumps = state.jumped = state.mend = state.failed = state.most_boxes = state.tasks = 0;
        state.tasks_to_write = fits ? tasks : 0;
        if (out_of_room && entries > job.most_entries) {
            report(job.faults, NEIGHBORS_TOO_MANY, 0, entries, __double_as_longlong(job.radius));
        } else if (out_of_room && job.room_is_fixed) {
            report(job.faults, NEIGHBORS_OUT_OF_ROOM, 0, entries, job.room);
        }
    }
    return fits;
}

__device__ inline void empty_rows(const NeighborsJob &job) {
    for (u64 row = grid_thread(); row <= job.setting.rows; row += grid_threads()) job.offsets[row] = job.index_base;
}
