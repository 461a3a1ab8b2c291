// Neighbor lists, with no wait on the host.
//
// Watch: with a skin, compares the particles with those of the last build. If the list holds, the cell list and the
// search return at once.
//
// Search: cuts the ranks of the cell list into tasks, counts each task's rows, and sums the lengths to offsets. Tests
// are in f32 near the task; one that is too close to call is made again by the rule in f64. A task saves what it found
// while there is room, and is otherwise searched a second time once the offsets are known.
//
// Write: turns the saved hits into rows. It needs few registers and little shared memory, so more warps hide the
// writes.
//
// Finish: sorts rows, and derives images, vectors, distances and pairs from the indices.
#include "neighbors/crowded.cuh"
#include "neighbors/drift.cuh"
#include "neighbors/entries.cuh"
#include "neighbors/few.cuh"
#include "neighbors/lone.cuh"
#include "neighbors/offsets.cuh"
#include "neighbors/sites.cuh"

namespace {

// Shares `count` tasks among the grid's warps.
template <class Take>
__device__ inline void take_tasks(u64 *tickets, u32 count, Take take) {
    const u32 warps = grid_threads() / WARP;
#pragma unroll 1
    for (u32 number = uniform(warp_id()) * gridDim.x + blockIdx.x; number < count;) {
        take(number);
        const u64 ticket = count > warps ? add_once(tickets, 1) : count;
        number = uniform(min(ticket + warps, u64(count)));
    }
}

template <class Real>
__device__ inline void count_task(const NeighborsJob &job, Workspace<Real> &work, u32 number, u32 most_boxes) {
    Task task = load_task(job, number);
    if (task.slot != LONE) {
        CrowdedSearch<Real> search(job, work, task, most_boxes);
        if (search.aim(task.members)) {
            const u64 length = count_crowded(job, search, task);
            if (is_member_of(task)) job.offsets[search.particle] = length;
        } else {
            task.slot = LONE;
        }
    }
    if (task.slot == LONE) {
        const u64 length = count_lone(job, work, task, most_boxes);
        if (is_member_of(task)) *offsets_of(job, task) = length;
    }
    if (lane_id() != 0) return;
    job.tasks[number] = task;
    if (!is_saved(task)) job.unsaved_tasks[atomicAdd((unsigned long long *)&job.state->unsaved_tasks, 1)] = number;
}

template <class Real>
__device__ inline void write_unsaved(const NeighborsJob &job, Workspace<Real> &work, Task task, u32 most_boxes) {
    const u64 to = begin_row(job, task);
    if (task.slot == LONE) return write_lone<Real>(job, task, most_boxes, to);
    CrowdedSearch<Real> search(job, work, task, most_boxes);
    search.aim(task.members);
    write_crowded(job, search, work.staged, to);
}

template <class Real>
__device__ inline void search(const NeighborsJob &job) {
    __shared__ union {
        Workspace<Real> works[SEARCH_THREADS / WARP];
        OffsetScan::Storage scan;
    } shared;
    if (is_kept(job)) return;
    Workspace<Real> &work = shared.works[uniform(warp_id())];
    State &state = *job.state;
    if (grid_thread() == 0)
        state.tickets[0] = state.tickets[1] = state.unsaved_tasks = state.saved_lines = state.tally = 0;
    const bool has_cells = job.grid->layout != CELLFOLD_GRID_EMPTY;
    if (has_cells) prepare_sites(job, work);
    note_positions<Real>(job);
    sync_grid();

    const bool failed = !has_cells || state.failed;
    const u32 tasks = uniform(failed ? 0 : state.tasks), most_boxes = uniform(state.most_boxes);
    take_tasks(&state.tickets[0], tasks, [&](u32 number) { count_task(job, work, number, most_boxes); });
    sync_grid();

    // The cell list may have refused a point already, but cannot say of which set.
    for (u64 particle = grid_thread(); failed && particle < job.setting.count; particle += grid_threads()) {
        check_particle(job, particle, position_of<Real>(job, particle));
    }
    if (failed || state.tally > job.most_entries) return conclude(job, failed, state.tally, 0), empty_rows(job);
    OffsetScan scan(job, shared.scan);
    if (!conclude(job, false, scan.total, tasks)) return empty_rows(job);
    scan.write();
    const u32 unsaved = uniform(state.unsaved_tasks);
    if (unsaved == 0) return;
    sync_grid();
    take_tasks(&state.tickets[1], unsaved,
               [&](u32 number) { write_unsaved(job, work, load_task(job, job.unsaved_tasks[number]), most_boxes); });
}

}  // namespace

#define KERNEL(name, ...) \
    extern "C" __global__ void __launch_bounds__(__VA_ARGS__) name(const __grid_constant__ NeighborsJob job)

KERNEL(watch_f32, THREADS) { watch<float>(job); }
KERNEL(watch_f64, THREADS) { watch<double>(job); }
KERNEL(search_few_f32, THREADS, 2) { search_few<float>(job); }
KERNEL(search_few_f64, THREADS, 2) { search_few<double>(job); }
KERNEL(search_f32, SEARCH_THREADS, 4) { search<float>(job); }
KERNEL(search_f64, SEARCH_THREADS, 4) { search<double>(job); }
KERNEL(finish_f32, THREADS, 3) { finish_rows<float>(job); }
KERNEL(finish_f64, THREADS, 3) { finish_rows<double>(job); }

KERNEL(write_saved, THREADS, 5) {
    __shared__ __align__(8) u32 all_staged[THREADS / WARP][STAGED];
    u32 *staged = all_staged[uniform(warp_id())];
    const u32 tasks = uniform(job.state->tasks_to_write);
    // Several warps a task repeat its loads, but shorten the kernel while tasks are few.
    const u32 writers = tasks < 3000 ? MOST_WRITERS : tasks < 20000 ? 2 : 1;
    const u32 warp = uniform(grid_thread() / WARP);
    const u32 shift = __ffs(writers) - 1, writer = warp & (writers - 1);
    for (u32 number = warp >> shift; number < tasks; number += grid_threads() / WARP >> shift) {
        const Task task = load_task(job, tasks - 1 - number);  // the last hits are still in L2
        if (!is_saved(task)) continue;
        if (task.slot != LONE) {
            write_saved_crowded(job, task, staged, 4 * writer, 4 * writers);
        } else if (writer == 0) {
            write_saved_lone(job, task, staged);
        }
    }
}

KERNEL(clear_rows, THREADS) {
    if (grid_thread() == 0) job.outcome->keep = 0;
    empty_rows(job);
}
