// Hands a level's buckets, or its tiles, to whichever block is free.
//
// Finding a task takes three dependent reads, each of which queues behind the SM's gathers. So a block's last warp,
// which seldom has entries to rank, finds the next task meanwhile.
#pragma once

#include "runs.cuh"

enum class Queue { BUCKETS, TILES };

__device__ inline Task &current_task() { return block().tasks[block().current]; }
__device__ inline bool looks_ahead() { return __any_sync(ALL_LANES, warp_id() == WARPS - 1); }

template <class T>
__device__ inline void copy_whole(T &to, const T &from) {
    FOR_ITEMS (at, sizeof(T) / sizeof(uint4)) ((uint4 *)&to)[at] = ((const uint4 *)&from)[at];
}

__device__ inline Run *list_of(const CellsJob &job, const Bucket &bucket) {
    return (Run *)job.lists + u64(bucket.table_at) * LIST_RUNS;
}

// Tiles added their runs to the list as they came. Lists have no table to sum either, so the warp adds up the sizes
// since its block's last bucket.
__device__ inline void fetch_list(const CellsJob &job, Task &task, u32 last_number, u32 last_skipped) {
    Run *list = list_of(job, task.tile.source), *unsorted = block().unsorted_runs, own = list[lane_id()];
    u32 count = job.list_sizes[task.number] >> 32, skipped = 0;
#pragma unroll 8
    for (u32 other = last_number + lane_id(); other < task.number; other += WARP) skipped += u32(job.list_sizes[other]);
    unsorted[lane_id()] = own;
#pragma unroll 1
    for (u32 at = WARP + lane_id(); at < count; at += WARP) unsorted[at] = list[at];
    __syncwarp();
#pragma unroll 1
    for (u32 at = lane_id(); at < count; at += WARP) {
        u32 place = 0;
#pragma unroll 4
        for (u32 other = 0; other < count; other++) place += unsorted[other].first < unsorted[at].first;
        task.runs[place] = unsorted[at];
    }
    skipped = last_skipped + warp_sum(skipped);
    if (lane_id() == 0)
        task.tile.source.tiles = count, task.tile.last_run = count - 1, task.skipped = skipped, task.has_runs = true;
}

__device__ inline void fetch_runs(const CellsJob &job, Task &task) {
    const u32 first = task.tile.first_run, count = task.tile.last_run + 1 - first;
    if (count > LIST_RUNS || task.tile.source.kind == STRIP) return;
    const Column column(job, task.tile.source);
    const Run *list = task.tile.source.kind == IN_LIST ? list_of(job, task.tile.source) : nullptr;
    u32 skipped = 0;
    Run runs[LIST_RUNS / WARP];
    FOR_ITEMS (step, LIST_RUNS / WARP) {
        u32 at = lane_id() + step * WARP;
        runs[step] = at >= count ? Run{} : list ? list[first + at] : column.run(first + at, skipped);
    }
    FOR_ITEMS (step, LIST_RUNS / WARP) task.runs[lane_id() + step * WARP] = runs[step];
    skipped = warp_sum(skipped);
    if (lane_id() == 0) task.skipped = skipped, task.has_runs = true;
}

// One warp fills in task `number`. The block reads the runs of its first task itself where it can, which is sooner
// done.
template <Queue QUEUE>
__device__ inline void find_task(const CellsJob &job, Task &task, u32 number, const Task *last) {
    const Plan &plan = block().plan;
    const u32 level = block().level;
    const bool exists = number < block().task_count,
               near = QUEUE == Queue::BUCKETS && level == 0 && plan.deal == Deal::NEAR;
    if (lane_id() == 0) {
        task.number = number, task.has_runs = task.skipped = 0;
        Bucket &bucket = task.tile.source;
        if (exists && QUEUE == Queue::TILES) copy_whole(task.tile, job.tiles[(level + 1) % 2][number]);
        if (exists && QUEUE == Queue::BUCKETS) {
            if (level) {
                copy_whole(bucket, job.buckets[level % 2][number]);
            } else {
                bucket = bucket_of({0, plan.slots, 0, plan.tiles, plan.tile_size}, plan.cut, number);
                if (near) bucket.kind = IN_LIST;
            }
            task.tile.first_run = 0, task.tile.last_run = bucket.tiles - 1,
            task.end_slot = bucket.first_slot + bucket.slots;
        }
    }
    __syncwarp();
    if (!exists) return;
    if (near) {
        fetch_list(job, task, last ? last->number : 0, last ? last->skipped : 0);
    } else if (last || task.tile.source.kind == IN_LIST) {
        fetch_runs(job, task);
    }
}

// The next task is the block's next ticket. Drawing it any earlier would leave some blocks with a longer tail.
template <Queue QUEUE>
__device__ inline void look_ahead(const CellsJob &job) {
    LevelCounts *levels = job.progress->levels + block().level;
    u32 *tickets = QUEUE == Queue::TILES ? &levels[1].tile_tickets : &levels[0].bucket_tickets;
    u32 drawn = lane_id() == 0 && block().task_count > gridDim.x ? atomicAdd(tickets, 1) : 0;
    u32 number = gridDim.x + __shfl_sync(ALL_LANES, drawn, 0);
    find_task<QUEUE>(job, block().tasks[block().current ^ 1], number, &current_task());
}

// The next task is a part of the current bucket: its first half, or else the part after it.
__device__ inline void look_within(bool halve) {
    if (lane_id() != 0) return;
    const Task &task = current_task();
    Task &next = block().tasks[block().current ^ 1];
    copy_whole(next.tile, task.tile);
    next.number = task.number, next.end_slot = task.end_slot, next.has_runs = next.skipped = 0;
    Bucket &part = next.tile.source;
    if (halve) {
        part.slots /= 2, part.columns /= 2;
    } else {
        part.first_slot += part.slots, part.table_at += part.columns;
    }
}

// `take` works on the current task, and has the last warp fill in the next.
template <Queue QUEUE, class Take>
__device__ inline void take_tasks(const CellsJob &job, u32 count, Take take) {
    if (looks_ahead()) {
        if (lane_id() == 0) block().task_count = count, block().current = 0;
        __syncwarp();
        find_task<QUEUE>(job, block().tasks[0], blockIdx.x, nullptr);
    }
    __syncthreads();
    while (__any_sync(ALL_LANES, current_task().number < block().task_count)) {
        take();
        __syncthreads();
        if (thread_id() == 0) block().current ^= 1;
        __syncthreads();
    }
}
