// The lists of runs that are too long for a tile, and each block's share of a list.
#pragma once

#include "block.cuh"

// One atomic takes both the slot and the position, so positions ascend along the list.
__device__ inline void queue_run(const SortJob &job, u32 list, SortRun run) {
    u64 earlier = atomicAdd((unsigned long long *)job.state->queued + list, 1ull << 32 | run.size);
    run.position = u32(earlier);
    // Only bad offsets can overlap, and so make too many.
    if (earlier >> 32 < job.most_runs) job.runs[list][earlier >> 32] = run;
}

__device__ inline SortRun run_of_input(const SortJob &job, u32 begin, u32 size) {
    return {0, job.key_mask, begin, size, begin, SORT_INPUT, SORT_LINEAR};
}

// One block's share of one run.
struct Piece {
    SortRun run;
    u32 begin, size;
    // Its row in the job's counts and extents is this plus its block. No two pieces have the same sum.
    u32 run_number;

    __device__ bool leads() const { return begin == run.begin; }
};

// The runs of one level, laid end to end and cut into an equal share for each block.
struct Level {
    // Null for segments of one length, which need no list.
    const SortRun *list;
    // Where the blocks add up their counts.
    u32 *groups;
    u32 depth, runs, keys, share, first_run;

    __device__ u32 next_list() const { return (depth + 1) % 2; }
    // Whether each block deals its own pieces.
    __device__ bool is_small() const { return share <= 16 * THREADS; }
};

// What lasts through a step is kept here, since the steps need every register.
__shared__ Level level;
__shared__ Piece piece;

// Has barriers.
__device__ inline void begin_level(const SortJob &job, u32 depth, u32 *groups) {
    Level next{nullptr, groups, depth, job.segments, job.count};
    if (depth > 0 || job.offsets) {
        u64 queued = job.state->queued[depth % 2];
        next.list = job.runs[depth % 2], next.runs = queued >> 32, next.keys = u32(queued);
    }
    next.share = max(parts(parts(next.keys, gridDim.x), WARP) * WARP, SORT_LEAST_SHARE);
    u32 position = blockIdx.x * next.share;
    next.first_run = next.list ? 0 : position / job.length;
#pragma unroll 1
    for (u32 first = 1; next.list && first < next.runs; first += THREADS) {
        u32 run = first + thread_id();
        next.first_run += __syncthreads_count(run < next.runs && next.list[run].position <= position);
    }
    __syncthreads();
    if (thread_id() == 0) level = next;
    __syncthreads();
}

// Calls `use()` with each of this block's pieces in `piece`.
template <class Use>
__device__ inline void for_pieces(const SortJob &job, Use use) {
#pragma unroll 1
    for (u32 position = blockIdx.x * level.share, number = level.first_run;;) {
        u32 end = min((blockIdx.x + 1) * level.share, level.keys);
        if (position >= end) return;
        __syncthreads();
        if (thread_id() == 0) {
            SortRun run = level.list ? level.list[number] : run_of_input(job, number * job.length, job.length);
            piece = {run, run.begin + position - run.position, min(end, run.position + run.size) - position, number};
        }
        __syncthreads();
        use();
        position = piece.run.position + piece.run.size, number = piece.run_number + 1;
    }
}
