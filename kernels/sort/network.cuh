// Sorts very short segments of keys without values in registers, a few lanes a segment, by the network of
// cellfold/sort.cuh. It is not stable, which equal keys alone cannot show.
#pragma once

#include <cellfold/sort.cuh>

#include "segments.cuh"

// Each group of 2^LANE_BITS lanes holds a segment, COUNT keys a lane.
template <class Key, u32 COUNT, u32 LANE_BITS>
__device__ inline void sort_in_lanes(const SortJob &job, Span segments) {
    using Network =
        cellfold::sort_detail::Tile<cellfold::sort_detail::Arrays<Key, cellfold::sort_detail::NoValue>, COUNT>;
    constexpr u32 PREFETCH_DISTANCE = 32768 / sizeof(Key), PREFETCH_STEP = 64 / sizeof(Key);
    const u32 lane = lane_id(), warp = uniform(warp_id()), member = lane & ((1 << LANE_BITS) - 1);
    const u32 groups = WARP >> LANE_BITS, last_end = segment_begin(job, segments.end);
    const Key *input = keys_in<Key>(job, SORT_INPUT), padding = to_stored(job, ~Key(0));
    // A gap after every 32 keys keeps the lanes in different banks.
    Key *staged = shared_keys<Key>() + warp * COUNT * (WARP + 1);
    auto segment_at = [&](u32 first) {
        u32 segment = first + (lane >> LANE_BITS);
        return Span{segment_begin(job, min(segment, segments.end)), segment_begin(job, min(segment + 1, segments.end))};
    };
    u32 first = segments.begin + warp * groups;
#pragma unroll 1
    for (Span coming = segment_at(first); first < segments.end;) {
        Span mine = coming, all{uniform(mine.begin), __shfl_sync(ALL_LANES, mine.end, WARP - 1)};
        Key keys[COUNT];
        const Key *from = input + mine.begin + member;
        int own = (mine.end - mine.begin + (1 << LANE_BITS) - 1 - member) >> LANE_BITS;
#pragma unroll
        for (int k = 0; k < COUNT; k++) keys[k] = k < own ? from[k << LANE_BITS] : padding;
        coming = segment_at(first += WARPS * groups);
        if (u32 at = all.begin + lane * PREFETCH_STEP; at < all.end && at + PREFETCH_DISTANCE < last_end)
            prefetch_line(input + at + PREFETCH_DISTANCE);
        to_ordered(job, keys);

        Network network{int(lane), __ballot_sync(ALL_LANES, true) & 1};
#pragma unroll
        for (u32 k = 0; k < COUNT; k++) network.item[k].key = keys[k];
        network.sort_registers();
#pragma unroll
        for (u32 level = 0; level != LANE_BITS; level++) {
            network.template order_lanes<true>(1 << level);
#pragma unroll
            for (u32 bit = level; bit > 0; bit--) network.template order_lanes<false>(1 << (bit - 1));
            network.merge_registers();
        }

        __syncwarp();
        own = mine.end - mine.begin - COUNT * member;
        u32 at = mine.begin - all.begin + COUNT * member;
        Key *to = staged + at + at / WARP;
#pragma unroll
        for (int k = 0; k < COUNT; k++)
            if (k < own) to[k + (at % WARP + k) / WARP] = network.item[k].key;
        __syncwarp();
        // A segment's last key is its greatest.
        if (u32 last = mine.end - all.begin - 1; job.key_bits < 8 * sizeof(Key)) {
            bool wide = mine.end > mine.begin && staged[last + last / WARP] > job.key_mask;
            if (__any_sync(ALL_LANES, wide)) report_wide_keys<Key>(job, all.begin + lane, all.end, WARP), __syncwarp();
        }
        Key *output = keys_in<Key>(job, SORT_OUTPUT) + all.begin + lane;
        int left = all.end - all.begin - lane;
#pragma unroll
        for (u32 k = 0; k < COUNT; k++) {
            Key key = to_stored(job, staged[k * (WARP + 1) + lane]);
            if (int(k * WARP) < left) output[k * WARP] = key;
        }
    }
}

// Takes the smallest network that holds `longest` keys, from 2^BITS up. A lane's first four keys cost little, and
// beyond eight lanes more keys a lane save shuffles. Says whether any was worth it.
template <class Key, u32 BITS = 2>
__device__ inline bool sort_by_networks(const SortJob &job, Share share) {
    constexpr u32 COUNT_BITS = BITS <= 4 ? 2 : BITS == 5 || sizeof(Key) == 8 ? 3 : 4, MOST_LANE_BITS = 4;
    if (share.longest > 1 << BITS) {
        if constexpr (BITS < COUNT_BITS + MOST_LANE_BITS) return sort_by_networks<Key, BITS + 1>(job, share);
        return false;
    }
    // Every segment takes as long as the longest, so this suits only lengths that are alike.
    constexpr u32 ALLOWED_WASTE = BITS <= 4 ? 4 : 2;
    if (job.value_bytes || u64(job.segments) << BITS > u64(job.count) * ALLOWED_WASTE) return false;
    sort_in_lanes<Key, 1 << COUNT_BITS, BITS - COUNT_BITS>(job, share.segments);
    return true;
}
