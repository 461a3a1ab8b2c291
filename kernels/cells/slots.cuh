// The last step of a bucket: each entry's rank in it, and where each of its slots starts.
#pragma once

#include "block.cuh"

template <u32 N>
__device__ inline void rank_by_slot(const CellsJob &job, const Bucket &bucket, u32 offset, u32 size,
                                    const u32 (&keys)[N], u32 (&ranks)[N]) {
    BinPair bins = BlockRank<THREADS, N>::rank(keys, ranks, size, 0, max(bits_for(bucket.slots), 1u), block().counters,
                                               block().totals);
    FOR_ITEMS (half, 2) {
        u32 slot = 2 * thread_id() + half;
        if (slot < bucket.slots) job.start[bucket.first_slot + slot] = offset + bins.begin[half] + job.index_base;
    }
}

// Sparse input fills a block only from more slots than it has counters for, so it is ranked twice, low digit first.
// Of the keys, only WRAPS remains.
template <u32 N>
__device__ inline void rank_by_wide_slot(const CellsJob &job, const Bucket &bucket, u32 offset, u32 size,
                                         u32 (&keys)[N], u32 (&ranks)[N]) {
    using Rank = BlockRank<THREADS, N>;
    constexpr u32 LOW_BITS = 8, SLOTS_A_THREAD = (1 << WIDE_BITS) / THREADS;
    static_assert(SLOTS_A_THREAD * sizeof(u16) == sizeof(uint4));
    auto &wide = block().wide;
    Rank::rank(keys, ranks, size, 0, LOW_BITS, block().counters, block().totals);
    const u32 bits = bits_for(bucket.slots), slot_mask = (1u << bits) - 1;
    ((uint4 *)wide.slot_sizes)[thread_id()] = {};
    if (u32 place = Rank::first_place(); Rank::warp_has_keys(size)) {
        FOR_ITEMS (item, N)
            wide.keys[ranks[item]] = (keys[item] & (WRAPS | slot_mask)) + ((place + item * WARP) << WIDE_BITS);
    }
    __syncthreads();
    if (u32 place = Rank::first_place(); Rank::warp_has_keys(size)) {
        FOR_ITEMS (item, N) {
            u32 key = keys[item] = wide.keys[place + item * WARP];
            if (place + item * WARP < size) atomicAdd(&wide.slot_sizes[(key & slot_mask) / 2], 1u << 16 * (key % 2));
        }
    }
    Rank::rank(keys, ranks, size, LOW_BITS, bits - LOW_BITS, block().counters, block().totals);
    if (Rank::warp_has_keys(size)) {
        FOR_ITEMS (item, N) wide.ranks[(keys[item] & ~WRAPS) >> WIDE_BITS] = ranks[item] | (keys[item] & WRAPS) >> 16;
    }

    const u32 thread = thread_id();
    const uint4 packed = ((const uint4 *)wide.slot_sizes)[thread];
    const u32 pairs[4] = {packed.x, packed.y, packed.z, packed.w}, sums = pairs[0] + pairs[1] + pairs[2] + pairs[3];
    const u32 own = (sums & 0xffff) + (sums >> 16), inclusive = warp_inclusive_sum(own);
    if (lane_id() == WARP - 1) block().totals[warp_id()] = inclusive;
    __syncthreads();
    u32 start =
        offset + job.index_base + inclusive - own + warp_sum(lane_id() < warp_id() ? block().totals[lane_id()] : 0);
    FOR_ITEMS (at, SLOTS_A_THREAD)
        wide.keys[SLOTS_A_THREAD * thread + at] = start, start += pairs[at / 2] >> 16 * (at % 2) & 0xffff;
    if (u32 place = Rank::first_place(); Rank::warp_has_keys(size)) {
        FOR_ITEMS (item, N)
            keys[item] = wide.ranks[place + item * WARP] << 16, ranks[item] = (keys[item] & ~WRAPS) >> 16;
    }
    __syncthreads();
    write_out<SLOTS_A_THREAD>(job.start + bucket.first_slot, wide.keys, bucket.slots);
    __syncthreads();
}
