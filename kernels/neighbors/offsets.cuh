// From the rows' lengths to their offsets, in place.
#pragma once

#include <cub/block/block_scan.cuh>

#include "pairs.cuh"

class OffsetScan {
    using Scan = cub::BlockScan<u64, SEARCH_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    static constexpr u32 ITEMS = 4, TILE = ITEMS * SEARCH_THREADS;

  public:
    using Storage = Scan::TempStorage;
    u64 total;

    // Every thread of the grid takes part.
    __device__ OffsetScan(const NeighborsJob &job, Storage &storage) : job(job), storage(storage) {
        const u64 rows = job.setting.rows, share = u64(parts(parts(rows, TILE), gridDim.x)) * TILE;
        begin = min(blockIdx.x * share, rows), end = min(begin + share, rows);
        u64 own = 0, earlier = 0;
#pragma unroll 4
        for (u64 row = begin + threadIdx.x; row < end; row += SEARCH_THREADS) own += job.offsets[row];
        sum_below(own, total);
        if (threadIdx.x == 0) job.sums[blockIdx.x] = total;
        sync_grid();
        own = 0;
#pragma unroll 4
        for (u32 block = threadIdx.x; block < gridDim.x; block += SEARCH_THREADS) {
            const u64 sum = job.sums[block];
            own += sum, earlier += block < blockIdx.x ? sum : 0;
        }
        sum_below(own, total), sum_below(earlier, before);
    }

    __device__ void write() {
        if (grid_thread() == 0) job.offsets[job.setting.rows] = total + job.index_base;
        for (u64 tile = begin, tile_sum; tile < end; tile += TILE, before += tile_sum) {
            const u64 first = tile + ITEMS * threadIdx.x;
            u64 lengths[ITEMS], own = 0;
#pragma unroll
            for (u32 k = 0; k < ITEMS; k++) own += lengths[k] = first + k < end ? job.offsets[first + k] : 0;
            u64 offset = job.index_base + before + sum_below(own, tile_sum);
#pragma unroll
            for (u32 k = 0; k < ITEMS; offset += lengths[k++]) {
                if (first + k < end) job.offsets[first + k] = offset;
            }
        }
    }

  private:
    const NeighborsJob &job;
    Storage &storage;
    // The block's rows, and the entries before them.
    u64 begin, end, before;

    __device__ u64 sum_below(u64 value, u64 &all) {
        Scan(storage).ExclusiveSum(value, value, all);
        __syncthreads();
        return value;
    }
};
