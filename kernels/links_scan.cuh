// Running sums over the whole grid.
#pragma once

#include <cub/block/block_scan.cuh>

#include "links_arrays.cuh"

// A block's part of a sequence whose running sums are wanted. A short sequence is all the first block's.
struct ScanShare {
    u32 first, end, blocks;

    __device__ explicit ScanShare(u32 count) {
        u32 size = max(parts(parts(count, gridDim.x), WARP) * WARP, LINKS_THREADS);
        first = min(blockIdx.x * size, count), end = min(first + size, count), blocks = parts(count, size);
    }

    // Calls `take(i, sum up to and with i)` for each of the block's `value(i)`. `own` is this thread's part of the
    // block's sum.
    template <class Value, class Take>
    __device__ void scan(u32 *block_sums, u32 own, Value value, Take take) const {
        using Scan = cub::BlockScan<u32, LINKS_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
        __shared__ typename Scan::TempStorage storage;
        u32 before = 0, total;
        auto running_sum = [&](u32 part) {
            Scan(storage).InclusiveSum(part, part, total);
            __syncthreads();
            return part;
        };
        if (blocks > 1) {
            running_sum(own);
            if (threadIdx.x == 0) block_sums[blockIdx.x] = total;
            sync_grid();
            running_sum(threadIdx.x < blockIdx.x ? block_sums[threadIdx.x] : 0);
            before = total;
        }
        u32 i = first + threadIdx.x, coming = i < end ? value(i) : 0;
        for (u32 tile = first; tile < end; tile += LINKS_THREADS, i += LINKS_THREADS, before += total) {
            u32 part = coming;
            coming = i + LINKS_THREADS < end ? value(i + LINKS_THREADS) : 0;
            part = running_sum(part);
            if (i < end) take(i, before + part);
        }
    }
};
