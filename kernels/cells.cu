// A repeatable cell list in one cooperative launch: a stable radix sort of the points by slot, top digit first.
//
//   deal    Each tile of the input is ordered by its top digit and written back in place, with a table row that says
//           where each digit begins. Every store is a whole line, no counter is shared, and nothing can overflow.
//   finish  A bucket is one column of that table. If it fits in a block, the block gathers its runs, orders them by
//   slot,
//           and fetches the positions. The column also sums to the bucket's place in the result.
//   split   Any other bucket is cut into tiles and dealt again, by as many bits as its own density asks for. So uneven
//           input pays for more levels only where it is dense.
//   crowded A bucket of few slots and many points is dealt by slot; its table then gives each entry its rank.
//
// Every step keeps the order of equal digits, so indices ascend within a slot without being compared. Large inputs have
// two shortcuts: shuffled ones carry their positions through the first level, and nearly ordered ones skip a level.
#include <cooperative_groups.h>

#include "cells/buckets.cuh"
#include "fit.cuh"

namespace {

__device__ inline void sync_grid() { cooperative_groups::this_grid().sync(); }
__device__ inline u32 grid_thread() { return blockIdx.x * THREADS + thread_id(); }

__device__ inline void fill_start(const CellsJob &job, u32 first_slot, u32 rank) {
    for (u32 slot = first_slot + grid_thread(); slot <= job.grid.slot_count; slot += gridDim.x * THREADS)
        job.start[slot] = rank + job.index_base;
}

__device__ inline bool is_skipped(const CellsJob &job) {
    if (!job.skip || !*job.skip) return false;
    const cellfold_grid &last = *job.built_grid, &next = job.grid;
    return last.layout != CELLFOLD_GRID_EMPTY && last.capacity == next.capacity && last.slot_count == next.slot_count &&
           last.dimensions == next.dimensions && last.scalar_bytes == next.scalar_bytes;
}

__device__ inline u32 live_count(const CellsJob &job) {
    u32 count = job.live_count ? *job.live_count : job.grid.capacity;
    if (count <= job.grid.capacity) return count;
    if (grid_thread() == 0)
        report(job.faults, CELLS_BAD_LIVE_COUNT, 0, count, job.grid.capacity), job.progress->failed = 1;
    return 0;
}

// Equal rounds for all blocks.
__device__ inline void plan_tiles(Plan &plan, Deal deal, u32 count, u32 largest) {
    u32 rounds = max(parts(count, gridDim.x * largest), 1u);
    plan.deal = deal, plan.tile_size = max(parts(parts(count, rounds * gridDim.x), WARP) * WARP, THREADS);
    plan.tiles = parts(count, plan.tile_size);
}

__device__ inline void plan_cut(const CellsJob &job, Plan &plan, u32 slots, u32 count, u32 room) {
    u32 shift = last_shift_for(room, count, slots);
    // A small input takes narrower buckets, so that at least half of the blocks get one.
    while (shift > 1 && slots >> (shift - 1) < gridDim.x) shift--;
    plan.room = room, plan.split_tile = room == ROOM ? SPLIT_TILE : room / 9 * 8;
    plan.count = count, plan.slots = slots, plan.last_shift = shift,
    plan.cut = cut_toward(shift, slots, count < job.records_from ? LAST_DIGIT : 9);
}

// Whether neighbors in the input mostly share a bucket. Every block takes the same sample, so all agree.
template <class Real>
__device__ inline bool is_nearly_ordered(const CellsJob &job) {
    const Plan &plan = block().plan;
    constexpr u32 PAIRS = 64;
    bool together = false;
    if (thread_id() < 2 * PAIRS) {
        u32 index = __umulhi(thread_id() / 2 * 0x9e3779b9u, plan.count - 1) + thread_id() % 2;
        u32 bucket = (key_of<Real>(job, index, nullptr) & ~WRAPS) >> plan.last_shift;
        together = bucket == __shfl_xor_sync(ALL_LANES, bucket, 1);
    }
    return __syncthreads_count(together) > PAIRS;
}

template <class Real>
__device__ inline void prepare(const CellsJob &job) {
    Plan &plan = block().plan;
    // A few words a warp, since a warp reads its arguments one at a time.
    if (u32 word = warp_id() * 8 + lane_id(); lane_id() < 8 && word < sizeof job.grid / sizeof(u32)) {
        ((u32 *)&block().grid)[word] = ((const u32 *)&job.grid)[word];
    }
    if (grid_thread() < sizeof job.progress->levels / sizeof(u32)) ((u32 *)job.progress->levels)[thread_id()] = 0;
    u32 count = live_count(job), cell_slots = job.grid.cell_slots, layout = job.grid.layout;
    if (layout == CELLFOLD_GRID_EMPTY) {
        __syncthreads();
        Bounds bounds =
            grid_bounds<Real, THREADS>(job.points, count, block().grid.axes, job.block_bounds, block().bounds);
        if (warp_id() == 0) fit_grid(block().grid, bounds, job.width, job.grid.slot_count - job.grid.has_outside_slot);
        __syncthreads();
        cell_slots = block().grid.cell_slots, layout = block().grid.layout;
    }
    u32 slots = job.grid.has_outside_slot ? job.grid.slot_count : cell_slots;
    if (thread_id() == THREADS - 1 * WARP) plan_cut(job, plan, slots, count, ROOM);
    if (thread_id() == THREADS - 2 * WARP) plan_tiles(plan, Deal::ENTRIES, count, ROOM);
    if (thread_id() == 0) block().level = 0;
    if (thread_id() == THREADS - 3 * WARP)
        plan.is_skewed = layout == CELLFOLD_GRID_DENSE && !is_cartesian(job.grid.axes);
    fill_start(job, slots, count);
    __syncthreads();

    u32 lists = ((slots - 1) >> plan.last_shift) + 1;
    bool may_skip_level = plan.cut.bucket_shift() > plan.last_shift && plan.cut.shift > 0 && plan.last_shift > 0 &&
                          lists <= job.list_capacity;
    bool may_carry = count >= job.records_from;
    if (count < 2 || !(may_skip_level || may_carry)) return;
    bool ordered = is_nearly_ordered<Real>(job);
    if (thread_id() == 0 && !ordered && may_carry) {
        Plan carrying = plan;
        plan_cut(job, carrying, slots, count, job.record_room),
            plan_tiles(carrying, Deal::RECORDS, count, RecordTile<Real>::SIZE);
        const Cut &cut = carrying.cut;
        if (cut.bits <= RECORD_DIGIT && cut.shift > 0 && cut.shift + RECORD_PLACE_BITS <= 32) plan = carrying;
    }
    if (ordered && may_skip_level) {
        if (thread_id() == 0) plan.deal = Deal::NEAR;
        if (thread_id() < NEAR_BUCKETS) block().bucket_of_digit[thread_id()] = NO_KEY;
        for (u32 list = grid_thread(); list < lists; list += gridDim.x * THREADS) job.list_sizes[list] = 0;
        sync_grid();
    }
    __syncthreads();
}

template <class Real>
__device__ inline void deal_input(const CellsJob &job) {
    while (true) {
        deal<Real>(job);
        sync_grid();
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
#pragma unroll 1
    for (u32 number = blockIdx.x, tiles = level ? counts.tiles : block().plan.tiles; number < tiles;
         number += gridDim.x) {
        const Tile &tile = job.tiles[block().level % 2][number];
        if (tile.shift == 0) emit_crowded_tile<Real>(job, tile);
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
