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

// Ranks more bits than a block has counters for in two steps, low digit first. Of the keys, only WRAPS remains.
template <u32 N>
__device__ inline void rank_twice(u32 bits, u32 size, u32 (&keys)[N], u32 (&ranks)[N]) {
    using Rank = BlockRank<THREADS, N>;
    constexpr u32 LOW_BITS = 8, KEPT = WRAPS | ((1u << WIDE_BITS) - 1);
    auto &wide = block().wide;
    Rank::rank(keys, ranks, size, 0, LOW_BITS, block().counters, block().totals);
    if (u32 place = Rank::first_place(); Rank::warp_has_keys(size)) {
        FOR_ITEMS (item, N) wide.keys[ranks[item]] = (keys[item] & KEPT) + ((place + item * WARP) << WIDE_BITS);
    }
    __syncthreads();
    if (u32 place = Rank::first_place(); Rank::warp_has_keys(size))
        FOR_ITEMS (item, N) keys[item] = wide.keys[place + item * WARP];
    Rank::rank(keys, ranks, size, LOW_BITS, bits - LOW_BITS, block().counters, block().totals);
    if (Rank::warp_has_keys(size)) {
        FOR_ITEMS (item, N) wide.places[(keys[item] & ~WRAPS) >> WIDE_BITS] = ranks[item] | (keys[item] & WRAPS) >> 16;
    }
    __syncthreads();
    if (u32 place = Rank::first_place(); Rank::warp_has_keys(size)) {
        FOR_ITEMS (item, N)
            keys[item] = wide.places[place + item * WARP] << 16, ranks[item] = (keys[item] & ~WRAPS) >> 16;
    }
}

// Turns the slots' sizes into `begins`, and says whether any has over `limit` entries. Has barriers before and after.
__device__ inline bool sum_slot_sizes(const uint4 *sizes, u32 limit) {
    static_assert(THREADS * sizeof(uint4) == sizeof(u16) << WIDE_BITS);
    __syncthreads();
    const u32 thread = thread_id(), lane = thread % WARP, warp = thread / WARP;
    const uint4 packed = sizes[thread];
    u32 pairs[4] = {packed.x, packed.y, packed.z, packed.w}, own = 0, largest = 0;
    for (u32 &pair : pairs) {
        u32 low = pair & 0xffff, high = pair >> 16;
        pair = own * 0x10001 + (low << 16), own += low + high, largest = max(largest, max(low, high));
    }
    const u32 inclusive = warp_inclusive_sum(own);
    if (lane == WARP - 1) block().totals[warp] = inclusive;
    const bool any_larger = __syncthreads_or(largest > limit);
    const u32 begin = inclusive - own + warp_sum(lane < warp ? block().totals[lane] : 0), both = begin * 0x10001;
    ((uint4 *)block().wide.begins)[thread] = {pairs[0] + both, pairs[1] + both, pairs[2] + both, pairs[3] + both};
    if (thread == THREADS - 1) block().wide.begins[1 << WIDE_BITS] = begin + own;
    __syncthreads();
    return any_larger;
}

// Sparse input fills a block only from thousands of slots. Atomics group its entries in any order, and each entry then
// counts those of its slot that came before it, unless some slot has too many for that.
template <u32 N>
__device__ inline void rank_by_wide_slot(const CellsJob &job, const Bucket &bucket, u32 offset, u32 size,
                                         u32 (&keys)[N], u32 (&ranks)[N]) {
    using Rank = BlockRank<THREADS, N>;
    constexpr u32 USUAL = 4, MOST = 32;
    auto &wide = block().wide;
    u32 *sizes = (u32 *)block().counters;
    const u32 bits = bits_for(bucket.slots), slot_mask = (1u << bits) - 1, place = Rank::first_place();
    const bool active = Rank::warp_has_keys(size);
    auto is_live = [=](u32 item) { return place + item * WARP < size; };
    ((uint4 *)sizes)[thread_id()] = {};
    __syncthreads();
    FOR_ITEMS (item, N) {
        u32 half = 16 * (keys[item] % 2);
        ranks[item] = is_live(item) ? atomicAdd(&sizes[(keys[item] & slot_mask) / 2], 1u << half) >> half & 0xffff : 0;
    }
    const bool crowded = sum_slot_sizes((const uint4 *)sizes, MOST);
    u32 *start = job.start + bucket.first_slot;
    FOR_ITEMS (step, (1u << WIDE_BITS) / THREADS) {
        if (u32 slot = thread_id() + step * THREADS; slot < bucket.slots)
            start[slot] = offset + job.index_base + wide.begins[slot];
    }
    if (crowded) {
        rank_twice(bits, size, keys, ranks);
    } else {
        FOR_ITEMS (item, N)
            if (is_live(item)) wide.places[wide.begins[keys[item] & slot_mask] + ranks[item]] = place + item * WARP;
        __syncthreads();
        if (active)
            FOR_ITEMS (item, N) {
                const u32 own = place + item * WARP, begin = wide.begins[keys[item] & slot_mask],
                          end = wide.begins[(keys[item] & slot_mask) + 1];
                ranks[item] = is_live(item) ? begin : own;
                if (!is_live(item) || end - begin == 1) continue;
                FOR_ITEMS (other, USUAL) ranks[item] += (begin + other < end) & (wide.places[begin + other] < own);
#pragma unroll 1
                for (u32 other = begin + USUAL; other < end; other++) ranks[item] += wide.places[other] < own;
            }
    }
    __syncthreads();
}
