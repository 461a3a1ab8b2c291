// What every block works out for itself before it deals: the count, the grid, and how the first level is cut.
#pragma once

#include "deal.cuh"
#include "fit.cuh"
#include "whole_grid.cuh"

__device__ inline void fill_start(const CellsJob &job, u32 first_slot, u32 rank) {
    for (u32 slot = first_slot + grid_thread(); slot <= job.grid.slot_count; slot += grid_threads())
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
    plan.count = count, plan.slots = slots, plan.last_shift = shift;
    plan.cut = cut_toward(shift, slots, count < job.records_from ? LAST_DIGIT : SPLIT_DIGIT);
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
        plan_cut(job, carrying, slots, count, job.record_room);
        plan_tiles(carrying, Deal::RECORDS, count, RecordTile<Real>::SIZE);
        const Cut &cut = carrying.cut;
        if (cut.bits <= RECORD_DIGIT && cut.shift > 0 && cut.shift + RECORD_PLACE_BITS <= 32) plan = carrying;
    }
    if (ordered && may_skip_level) {
        if (thread_id() == 0) plan.deal = Deal::NEAR;
        if (thread_id() < NEAR_BUCKETS) block().bucket_of_digit[thread_id()] = NO_KEY;
        for (u32 list = grid_thread(); list < lists; list += grid_threads()) job.list_sizes[list] = 0;
        sync_grid();
    }
    __syncthreads();
}
