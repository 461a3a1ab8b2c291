// Sorts the segments that are too long for one block, in one launch, from the top digit down.
//
// A level counts a digit in every run and deals each run into buckets. Buckets that are still too long are the next
// level's runs; the others wait as tiles, which blocks sort in shared memory at the end. Each digit comes from the
// range that its run really has, so the work follows the keys rather than their type.
#include "sort/plan.cuh"
#include "sort/tile.cuh"
#include "whole_grid.cuh"

template <class Key>
__device__ __forceinline__ void sort_long(const SortJob &job) {
    __shared__ SortDeal planned;
    SortState &state = *job.state;
    auto leads = [] { return blockIdx.x == 0 && thread_id() == 0; };
    auto other_groups = [&] { return u32(level.groups == state.group_counts[0]); };
    u32 *groups = state.group_counts[state.clean_groups];
#pragma unroll 1
    for (u32 depth = 0;; depth = level.depth + 1, groups = state.group_counts[other_groups()]) {
        begin_level(job, depth, groups);
        if (level.runs == 0) break;
        for_pieces<Key>(job, [&] {
            if (piece.run.method != SORT_SETTLED) count_piece<Key>(job);
        });
#pragma unroll 1
        for (u32 at = blockIdx.x * THREADS + thread_id(); at < SORT_GROUP_WORDS; at += gridDim.x * THREADS)
            state.group_counts[other_groups()][at] = 0;
        if (leads()) state.queued[level.next_list()] = 0, state.deals = {};
        if (leads() && level.depth == 0) state.tiles = {};
        sync_grid();

        if (leads()) state.clean_groups = other_groups();
        bool finished = false;
        for_pieces<Key>(job, [&] {
            Outcome outcome = plan_piece<Key>(job, planned);
            finished = outcome == Outcome::FINISHED;
            if (outcome != Outcome::RECOUNT)
                level.is_small() ? deal_piece<Key>(job, planned) : queue_deals(job, planned);
        });
        if (!level.is_small()) {
            sync_grid();
            deal_queued_tiles<Key>(job);
        }
        // The one run of a whole array, if every block has a piece of it and so knows that it is done.
        if (finished && !level.list && level.runs == 1 && (gridDim.x - 1) * level.share < level.keys) return;
        sync_grid();
    }
    if (level.depth == 0) return;
    if (leads() && level.depth % 2) state.queued[0] = 0;
    NoHeads heads;
    for_queued<Key>(job, state.tiles, job.tiles,
                    [&](SortTile tile) { sort_tile<Key>(job, uniform(tile), heads, false); });
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) sort_long_32(const __grid_constant__ SortJob job) {
    sort_long<u32>(job);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) sort_long_64(const __grid_constant__ SortJob job) {
    sort_long<u64>(job);
}
