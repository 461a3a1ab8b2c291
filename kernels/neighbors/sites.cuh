// Puts the wrapped positions in cell order, and cuts the ranks into tasks.
#pragma once

#include "workspace.cuh"

// Where four adjacent slots have this many particles, their cells are worth a warp each.
constexpr u32 CROWD = 32;

// A warp's tasks wait in shared memory, since all warps append to one list.
template <class Real>
__device__ inline void post_tasks(const NeighborsJob &job, Workspace<Real> &work, u32 &count) {
    u64 first = 0;
    if (lane_id() == 0) first = atomicAdd((unsigned long long *)&job.state->tasks, count);
    first = __shfl_sync(ALL_LANES, first, 0);
    __syncwarp();
    for (u32 task = lane_id(); task < count; task += WARP) job.tasks[first + task] = work.new_tasks[task];
    __syncwarp();
    count = 0;
}

// The task that begins at this lane's rank, if it has any members. The whole warp calls it, with consecutive ranks.
__device__ inline Task task_at(const NeighborsJob &job, u32 rank, bool is_row, const Home &home) {
    const cellfold_grid &grid = *job.grid;
    const u32 slot = cellfold_grid_cell_slot(&grid, home.cell[0], home.cell[1], home.cell[2]);
    const u32 four = min(slot / 4 * 4, max(grid.cell_slots, 4u) - 4);
    const bool is_crowded = job.start[min(four + 4, grid.cell_slots)] - job.start[four] >= CROWD &&
                            job.reach[0] + job.reach[1] + job.reach[2] == 3;
    const u32 begin = job.start[slot], end = job.start[slot + 1];
    const u32 rows = __ballot_sync(ALL_LANES, is_row), crowded = __ballot_sync(ALL_LANES, is_crowded);
    u32 peers = rows & (is_crowded ? crowded : ~crowded);
    if (grid.layout == CELLFOLD_GRID_HASHED && crowded) {
        // Distant cells may share a slot.
        FOR_AXES (a) peers &= __match_any_sync(ALL_LANES, is_crowded ? (long long)home.cell[a] : 0);
    }
    u32 members = is_row && !(peers & lanes_below()) ? peers >> lane_id() : 0;
    if (is_crowded && grid.layout == CELLFOLD_GRID_DENSE) {
        // The search drops the members that have no row.
        const u32 most = job.task_rows;
        members = is_row && !((rank - begin) & (most - 1)) ? ALL_LANES >> (WARP - min(end - rank, most)) : 0;
    }
    return {rank, members, is_crowded ? slot : LONE, UNSAVED};
}

template <class Real>
__device__ inline void prepare_sites(const NeighborsJob &job, Workspace<Real> &work) {
    const u32 count = job.setting.count, share = parts(parts(count, WARP), grid_threads() / WARP) * WARP;
    const u32 begin = min(u64(uniform(grid_thread() / WARP)) * share, u64(count)),
              end = min(u64(begin) + share, u64(count));
    if (begin == end) return;
    auto particle_at = [&](u32 first) { return job.index[min(first + lane_id(), end - 1)]; };
    u32 next_particle = particle_at(begin), later_particle = particle_at(begin + WARP), tasks = 0, most_boxes = 0;
    Point<Real> next_point = load_point<Real>(job.points, next_particle);
#pragma unroll 1
    for (u32 first = begin; first < end; first += WARP) {
        const u32 rank = first + lane_id(), particle = next_particle;
        const Vector position = widen(next_point);
        Site<Real> site = {next_point.x, next_point.y, next_point.z, particle};
        next_particle = later_particle, next_point = load_point<Real>(job.points, next_particle);
        later_particle = particle_at(first + 2 * WARP);

        const Home home = home_of(job, position);
        const Image &image = home.image;
        if (!image.is_zero()) {
            const Vector wrapped = separation(job.setting, shift_of(job.setting, image), position, {});
            site = {Real(wrapped.part[0]), Real(wrapped.part[1]), Real(wrapped.part[2]), particle};
            FOR_AXES (a) most_boxes = max(most_boxes, u32(abs(image.boxes[a])));
            if (!is_placeable(job.setting, position)) job.state->failed = 1;
        }
        if (rank < end) sites_of<Real>(job)[rank] = site;

        const Task task = task_at(job, rank, rank < end && particle < job.setting.rows, home);
        const u32 leaders = __ballot_sync(ALL_LANES, task.members);
        if (task.members) work.new_tasks[tasks + __popc(leaders & lanes_below())] = task;
        if ((tasks += __popc(leaders)) > BATCH - WARP) post_tasks(job, work, tasks);
    }
    if (tasks) post_tasks(job, work, tasks);
    most_boxes = warp_greatest(most_boxes);
    if (lane_id() == 0 && most_boxes > *(volatile u32 *)&job.state->most_boxes) {
        atomicMax(&job.state->most_boxes, most_boxes);
    }
}
