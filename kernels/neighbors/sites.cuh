// Puts the wrapped positions in cell order, and cuts the ranks into tasks.
#pragma once

#include "workspace.cuh"

// The fewest rows that are worth a warp's common search.
constexpr u32 CROWD = 8;

// Cells along x whose particles are searched together.
struct Stretch {
    u32 slot, width, begin, end;
    bool is_crowded;
};

// All particles of a stretch get the same answer, since it follows from the aligned window of cells that holds it.
__device__ inline Stretch stretch_at(const NeighborsJob &job, const Home &home) {
    constexpr u32 WIDEST = 16, HASHED_WINDOW = 4, MOST_ROWS = 24;
    const cellfold_grid &grid = *job.grid;
    const bool is_dense = grid.layout == CELLFOLD_GRID_DENSE;
    const u32 slot = cellfold_grid_cell_slot(&grid, home.cell[0], home.cell[1], home.cell[2]);
    const u32 x = is_dense ? home.cell[0] : slot, cells = is_dense ? grid.axes[0].cells : 1;
    const u32 span = is_dense ? WIDEST : HASHED_WINDOW;
    const u32 window = min(slot - (x & (span - 1)), max(grid.cell_slots, span) - span);
    const u32 nearby = job.start[min(window + span, grid.cell_slots)] - job.start[window];
    Stretch stretch;
    stretch.is_crowded =
        u64(nearby) * min(cells, WIDEST) >= CROWD * span && job.reach[0] + job.reach[1] + job.reach[2] == 3;
#pragma unroll 1
    for (u32 width = is_dense ? max(WIDEST >> (32 - __clz(nearby / MOST_ROWS)), 1u) : 1;; width /= 2) {
        const u32 back = x & (width - 1);
        stretch.slot = slot - back, stretch.width = is_dense ? min(width, cells - (x - back)) : 1;
        stretch.begin = job.start[stretch.slot], stretch.end = job.start[stretch.slot + stretch.width];
        if (width == 1 || stretch.end - stretch.begin <= WARP) return stretch;
    }
}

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
    const auto [slot, width, begin, end, is_crowded] = stretch_at(job, home);
    const u32 rows = __ballot_sync(ALL_LANES, is_row), crowded = __ballot_sync(ALL_LANES, is_crowded);
    u32 peers = rows & (is_crowded ? crowded : ~crowded);
    if (grid.layout == CELLFOLD_GRID_HASHED && crowded) {
        // Distant cells may share a slot.
        FOR_AXES (a) peers &= __match_any_sync(ALL_LANES, is_crowded ? (long long)home.cell[a] : 0);
    }
    u32 members = is_row && !(peers & lanes_below()) ? peers >> lane_id() : 0;
    if (is_crowded && grid.layout == CELLFOLD_GRID_DENSE) {
        // The search drops the members that have no row. Within one cell, those come last.
        const u32 most = job.task_rows;
        const bool may_lead = is_row || (width > 1 && rank < end);
        members = may_lead && !((rank - begin) & (most - 1)) ? ALL_LANES >> (WARP - min(end - rank, most)) : 0;
    }
    return {rank, members, is_crowded ? slot : LONE, UNSAVED + width};
}

template <class Real>
__device__ inline void prepare_sites(const NeighborsJob &job, Workspace<Real> &work) {
    const u32 count = job.setting.count, share = parts(parts(count, WARP), grid_threads() / WARP) * WARP;
    const u32 begin = min(u64(uniform(grid_thread() / WARP)) * share, u64(count)),
              end = min(u64(begin) + share, u64(count));
    if (grid_thread() < SPARE_SITES) sites_of<Real>(job)[u64(count) + grid_thread()] = {};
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
