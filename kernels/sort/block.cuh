// A sorting block's shared memory, and the range of its keys.
#pragma once

#include "arrays.cuh"
#include "rank.cuh"

// Three arrays, which `TileLayout` in src/sort/cuda.rs sizes.
extern __shared__ uint4 tile_memory[];

template <class T>
__device__ inline T *shared_keys() {
    return (T *)tile_memory;
}

template <class T>
__device__ inline T *shared_notes(const SortJob &job) {
    return (T *)((u8 *)tile_memory + job.notes_at);
}

template <class T>
__device__ inline T *shared_values(const SortJob &job) {
    return (T *)((u8 *)tile_memory + job.values_at);
}

using DigitCounters = u16[WARPS][SORT_DIGITS];
__shared__ u32 warp_totals[WARPS];

// The sum over the threads below this one. Has a barrier in it, and another must separate two calls.
__device__ inline u32 block_exclusive_sum(u32 value) {
    u32 inclusive = warp_inclusive_sum(value);
    if (lane_id() == WARP - 1) warp_totals[warp_id()] = inclusive;
    __syncthreads();
    return inclusive - value + warp_sum(lane_id() < warp_id() ? warp_totals[lane_id()] : 0);
}

// Written out, since the compiler spends a select on each sum.
__device__ inline void count_if(u32 &count, bool holds) {
    asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p add.u32 %0, %0, 1; }" : "+r"(count) : "r"(u32(holds)));
}

__device__ inline u32 bit_width(u32 value) { return 32 - __clz(value); }
__device__ inline u32 bit_width(u64 value) { return 64 - __clzll(value); }

__device__ inline u64 warp_greatest(u64 value) {
    u32 high = warp_greatest(u32(value >> 32));
    return u64(high) << 32 | warp_greatest(value >> 32 == high ? u32(value) : 0);
}

// The least and the greatest of some keys.
template <class Key>
struct Extent {
    Key low = ~Key(0), high = 0;

    __device__ void add(Key key) { low = min(low, key), high = max(high, key); }

    // The bits that tell the keys apart once `low` is taken from them.
    __device__ u32 bits() const { return bit_width(Key(high - low)); }

    __device__ Extent of_warp() const { return {Key(~warp_greatest(Key(~low))), warp_greatest(high)}; }

    // Has a barrier in it, and another must separate two calls.
    __device__ Extent of_block() const {
        __shared__ Key lows[WARPS], highs[WARPS];
        Extent warp = of_warp();
        if (lane_id() == 0) lows[warp_id()] = warp.low, highs[warp_id()] = warp.high;
        __syncthreads();
        return Extent{lows[lane_id() % WARPS], highs[lane_id() % WARPS]}.of_warp();
    }
};

// Tells the compiler that all lanes have the same value, so that branches on it are cheap.
__device__ inline u32 uniform(u32 value) { return __shfl_sync(ALL_LANES, value, 0); }
__device__ inline SortTile uniform(SortTile tile) {
    return {uniform(tile.begin), uniform(tile.size), uniform(tile.place)};
}

// A warp holds COUNT * 32 consecutive elements of a tile, as in `BlockRank`. Only the last warp with any may have too
// few. It repeats the tile's last element, so that no later step needs a test for each item.
template <u32 COUNT>
struct Slice {
    u32 warp_first, tile_size;

    __device__ Slice(u32 tile_size) : warp_first(uniform(warp_id()) * COUNT * WARP), tile_size(tile_size) {}

    __device__ bool is_empty() const { return warp_first >= tile_size; }
    __device__ bool is_full() const { return warp_first + COUNT * WARP <= tile_size; }
    __device__ u32 first() const { return warp_first + lane_id(); }

    // ONCE is for global memory that the sort has no further use for, so that L2 keeps the stores' open sectors
    // instead.
    template <bool ONCE = false, class T>
    __device__ void load(const T *tile, T (&items)[COUNT]) const {
        u32 at = first();
        if (is_full()) {
#pragma unroll
            for (u32 item = 0; item < COUNT; item++)
                items[item] = ONCE ? __ldcs(tile + at + item * WARP) : (tile + at)[item * WARP];
        } else if (is_empty()) {
#pragma unroll
            for (T &item : items) item = 0;
        } else {
#pragma unroll
            for (u32 item = 0; item < COUNT; item++) items[item] = tile[min(at + item * WARP, tile_size - 1)];
            asm volatile("");  // or the compiler merges the loads of both branches, and all pay for these addresses
        }
    }

    // Calls `take(item, value)`.
    template <class Value, class Take>
    __device__ void load_values(const SortJob &job, SortTile tile, Take take) const {
        if (is_empty()) return;
        Value values[COUNT];
        if (sizeof(Value) == 4 && !job.values[tile.place]) {
            u32 index = job.index_base + tile.begin + first();
#pragma unroll
            for (u32 item = 0; item < COUNT; item++) values[item] = index + item * WARP;
        } else {
            load<true>(in_global<Value>(job.values[tile.place]) + tile.begin, values);
        }
#pragma unroll
        for (u32 item = 0; item < COUNT; item++) take(item, values[item]);
    }
};

template <class Key>
__device__ inline u32 top_word(Key key) {
    return key >> (8 * sizeof(Key) - 32);
}

__device__ inline u32 with_top_word(u32, u32 top) { return top; }
__device__ inline u64 with_top_word(u64 key, u32 top) { return u64(top) << 32 | u32(key); }
