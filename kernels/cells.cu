// A repeatable cell list in one cooperative launch: a stable radix sort of the points by slot, top digit first.
//
// Deal: each tile of the input is ordered by its top digit and written back in place, with a table row that says where
// each digit begins. Every store is a whole line, and nothing can overflow.
//
// Finish: a bucket is one column of that table. If it fits in a block, the block gathers its runs, orders them by slot,
// and fetches the positions. The column also sums to the bucket's place in the result.
//
// Split: any other bucket is cut into tiles and dealt again, by as many bits as its own density asks for, so uneven
// input pays for more levels only where it is dense. A crowded one, with few slots and many points, is dealt by slot,
// and its table then gives each entry its rank.
//
// Every step keeps the order of equal digits, so indices ascend within a slot. Large inputs have two shortcuts:
// shuffled ones carry their positions along as records, and nearly ordered ones go straight to their last buckets.
#include "cells/buckets.cuh"
#include "cells/plan.cuh"

namespace {

// Deals once more, the general way, if the input was not as nearly ordered as its sample.
template <class Real>
__device__ inline void deal_input(const CellsJob &job) {
    while (true) {
        deal<Real>(job);
        sync_grid();
        if (grid_thread() == 0) job.progress->deal_tickets = 0;
        if (block().plan.deal != Deal::NEAR) return;
        if (!*(volatile u32 *)&job.progress->lists_overflowed) break;
        sync_grid();
        if (thread_id() == 0) block().plan.deal = Deal::ENTRIES, job.progress->lists_overflowed = 0;
        __syncthreads();
    }
    if (thread_id() == 0) block().plan.cut = {block().plan.last_shift};
    __syncthreads();
}

// Whether every bucket of this level was finished, which is known well before the slowest is. Also fetches `failed`.
__device__ inline bool all_settled(const CellsJob &job) {
    u32 settled = 0;
    if (thread_id() == 0) {
        block().failed = job.progress->failed;
        const volatile u32 *word = &job.progress->levels[block().level].settled;
        while ((settled = *word) < block().task_count) {
        }
    }
    return !__syncthreads_or(settled & UNSETTLED);
}

template <class Real>
__device__ inline void emit_crowded_tiles(const CellsJob &job) {
    const u32 level = block().level;
    const LevelCounts &counts = job.progress->levels[level];
    if (level ? !counts.crowded_segments : block().plan.cut.shift) return;
    constexpr u32 STRETCHES = parts(ROOM, FETCH<Real> * THREADS);
    const u32 count = STRETCHES * (level ? counts.tiles : block().plan.tiles);
#pragma unroll 1
    for (u32 number = blockIdx.x; number < count; number += gridDim.x) {
        const Tile &tile = job.tiles[block().level % 2][number / STRETCHES];
        if (tile.shift == 0) emit_crowded<Real>(job, tile, number % STRETCHES);
    }
}

template <class Real>
__device__ inline void build_cells(const CellsJob &job) {
    if (is_skipped(job)) return;
    prepare<Real>(job);
    deal_input<Real>(job);
    for (u32 buckets = bucket_count(block().plan.slots, block().plan.cut);;) {
        take_tasks<Queue::BUCKETS>(job, buckets, [&] { take_bucket<Real>(job); });
        if (all_settled(job)) break;
        sync_grid();
        emit_crowded_tiles<Real>(job);
        const LevelCounts &next = job.progress->levels[block().level + 1];
        if (__any_sync(ALL_LANES, next.buckets == 0)) break;
        take_tasks<Queue::TILES>(job, next.tiles, [&] { split_tile<Real>(job); });
        sync_grid();
        if (thread_id() == 0) block().level++;
        __syncthreads();
        buckets = job.progress->levels[block().level].buckets;
    }
    const bool failed = block().failed;
    if (failed) {
        sync_grid();
        fill_start(job, 0, 0);
        if (grid_thread() == 0) job.progress->failed = 0;
    }
    if (grid_thread() < sizeof job.grid / sizeof(u32)) {
        bool is_count = thread_id() == offsetof(cellfold_grid, count) / sizeof(u32);
        ((u32 *)job.built_grid)[thread_id()] = failed     ? 0
                                               : is_count ? block().plan.count
                                                          : ((u32 *)&block().grid)[thread_id()];
    }
}

}  // namespace

extern "C" __global__ void __launch_bounds__(THREADS, 2) build_cells_f32(const __grid_constant__ CellsJob job) {
    build_cells<float>(job);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) build_cells_f64(const __grid_constant__ CellsJob job) {
    build_cells<double>(job);
}
