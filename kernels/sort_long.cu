// Sorts the segments that are too long for one block, in one launch, from the top digit down.
//
// A level counts a digit in every run and deals each run into buckets. Buckets that are still too long are the next
// level's runs; the others wait as tiles, which blocks sort in shared memory at the end. Each digit comes from the
// range that its run really has, so the work follows the keys rather than their type.
#include <cooperative_groups.h>

#include "sort/deal.cuh"
#include "sort/tile.cuh"

template <class Key>
__device__ inline void sort_queued_tiles(const SortJob &job) {
    // A block knows its next tile a turn ahead, so that it can prefetch it.
    __shared__ u32 tiles, current, coming;
    NoHeads heads;
    if (thread_id() == 0) tiles = job.state->tiles, current = blockIdx.x, coming = blockIdx.x + gridDim.x;
#pragma unroll 1
    for (;;) {
        __syncthreads();
        if (current >= tiles) return;
        SortTile tile = job.tiles[current];
        u32 ticket = 0;
        if (coming < tiles) {
            if (thread_id() == 0) ticket = atomicAdd(&job.state->tickets, 1);
            SortTile next = job.tiles[coming];
            prefetch_keys<Key>(job, next.place, next.begin, next.size);
        }
        sort_tile<Key>(job, {uniform(tile.begin), uniform(tile.size), uniform(tile.place)}, heads, false);
        if (thread_id() == 0) current = coming, coming = 2 * gridDim.x + ticket;
    }
}

template <class Key>
__device__ inline void sort_long(const SortJob &job) {
    SortState &state = *job.state;
    auto leads = [] { return blockIdx.x == 0 && thread_id() == 0; };
    auto other_groups = [&] { return u32(level.groups == state.group_counts[0]); };
    u32 *groups = state.group_counts[state.clean_groups];
#pragma unroll 1
    for (u32 depth = 0;; depth = level.depth + 1, groups = state.group_counts[other_groups()]) {
        begin_level(job, depth, groups);
        if (level.runs == 0) break;
        for_pieces(job, [&] {
            if (!piece.run.settled) count_piece<Key>(job);
        });
#pragma unroll 1
        for (u32 at = blockIdx.x * THREADS + thread_id(); at < SORT_GROUP_WORDS; at += gridDim.x * THREADS)
            state.group_counts[other_groups()][at] = 0;
        if (leads()) state.queued[level.next_list()] = 0;
        if (leads() && level.depth == 0) state.tiles = state.tickets = 0;
        cooperative_groups::this_grid().sync();

        if (leads()) state.clean_groups = other_groups();
        bool finished = false;
        for_pieces(job, [&] { finished = deal_piece<Key>(job); });
        // The one run of a whole array, if every block has a piece of it and so knows that it is done.
        if (finished && !level.list && level.runs == 1 && (gridDim.x - 1) * level.share < level.keys) return;
        cooperative_groups::this_grid().sync();
    }
    if (level.depth == 0) return;
    if (leads() && level.depth % 2) state.queued[0] = 0;
    sort_queued_tiles<Key>(job);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) sort_long_32(const __grid_constant__ SortJob job) {
    sort_long<u32>(job);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) sort_long_64(const __grid_constant__ SortJob job) {
    sort_long<u64>(job);
}
