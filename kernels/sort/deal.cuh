// Deals a tile's keys, stably, into their buckets. The tile is grouped by digit in shared memory first, since scattered
// stores are slow.
#pragma once

#include "digit.cuh"
#include "queue.cuh"

// Where the next key of each digit goes.
__shared__ __align__(8) u32 next_in_bucket[SORT_DIGITS];
// What turns a slot in shared memory into a place in the target, for each digit.
__shared__ __align__(8) u32 slot_offsets[SORT_DIGITS];
// Kept here, since the ranking needs every register.
__shared__ SortDeal deal_at_hand;

template <class Key>
__device__ inline Digit<Key> digit_of(const SortDeal &deal) {
    return {Key(deal.low), deal.bits, deal.shift, deal.method};
}

// A store to part of a 32-byte sector holds up L2 until the rest has come from memory. So the sector in which a tile's
// share of a bucket ends is asked for ahead.
template <class Key>
__device__ inline void prefetch_seam(const SortJob &job, u32 begin, u32 end) {
    if (begin == end || end % 8 == 0) return;
    prefetch_line(keys_in<Key>(job, deal_at_hand.target) + end - 1);
    if (job.value_bytes) prefetch_line(job.values[deal_at_hand.target] + size_t(end - 1) * job.value_bytes);
}

// Leaves the keys' raised distances in shared memory, grouped by digit, and gives each key's slot. Has barriers.
template <class Key, u32 COUNT>
__device__ inline void group_keys(const SortJob &job, Slice<COUNT> slice, Digit<Key> digit, Key (&keys)[COUNT],
                                  u32 (&slots)[COUNT]) {
    using Rank = BlockRank<THREADS, COUNT>;
    u32 bits = uniform(digit.bits), raise = digit.raise();
    // With a linear digit raised to the top, a key's top word is all that the ranking needs.
    to_ordered(job, keys);
    // For narrow keys the shift is a product, on a unit that the ranking leaves idle.
    u32 factor = uniform(1u << raise % 32), lowered = uniform(-u32(digit.low) * factor);
#pragma unroll
    for (Key &key : keys) key = sizeof(Key) == 4 ? u32(key) * factor + lowered : (key - digit.low) << raise;
    // Any other digit takes that word's place, while the key waits in shared memory.
    bool parked = uniform(!digit.is_linear());
    if (parked && !slice.is_empty()) {
        Key *mine = shared_keys<Key>() + slice.first();
#pragma unroll
        for (u32 item = 0; item < COUNT; item++)
            mine[item * WARP] = keys[item],
                        keys[item] = with_top_word(keys[item], digit.uneven(keys[item]) << (32 - bits));
    }
    u32 tops[COUNT];
#pragma unroll
    for (u32 item = 0; item < COUNT; item++) tops[item] = top_word(keys[item]);
    Rank::pad(tops, slice.tile_size);
    BinPair pair = Rank::template rank<SORT_DIGITS, true>(tops, slots, slice.tile_size, 32 - bits, bits,
                                                          *shared_notes<DigitCounters>(job), warp_totals);
    if (2 * thread_id() >> bits == 0) {
        uint2 next = ((uint2 *)next_in_bucket)[thread_id()], offset{next.x - pair.begin[0], next.y - pair.begin[1]};
        uint2 end{offset.x + pair.begin[1], offset.y + pair.end};
        ((uint2 *)slot_offsets)[thread_id()] = offset, ((uint2 *)next_in_bucket)[thread_id()] = end;
        prefetch_seam<Key>(job, next.x, end.x), prefetch_seam<Key>(job, next.y, end.y);
    }
    if (parked) {
        const Key *mine = shared_keys<Key>() + (slice.is_empty() ? 0 : slice.first());
#pragma unroll
        for (u32 item = 0; item < COUNT; item++) tops[item] = top_word(mine[item * WARP]);
        __syncthreads();
    }
    if (slice.is_empty()) return;
#pragma unroll
    for (u32 item = 0; item < COUNT; item++) shared_keys<Key>()[slots[item]] = with_top_word(keys[item], tops[item]);
}

template <class Key, class Value>
__device__ inline void write_groups(const SortJob &job, const SortDeal &deal) {
    Digit<Key> digit = digit_of<Key>(deal);
    Key *dealt_keys = keys_in<Key>(job, deal.target);
    Value *dealt_values = in_global<Value>(job.values[deal.target]), *values = shared_values<Value>(job);
    bool keys_wanted = !IS_VALUE<Value> || job.keys_wanted || !digit.is_last() || deal.target != SORT_OUTPUT;
    u32 raise = digit.raise(), size = deal.tile.size;
    auto write = [&](u32 slot, auto digit_of, auto stored) {
        Key distance = shared_keys<Key>()[slot] >> raise;
        u32 to = slot_offsets[digit_of(distance)] + slot;
        stored(dealt_keys + to, Key(distance + digit.low));
        if constexpr (IS_VALUE<Value>) dealt_values[to] = values[slot];
    };
    u32 slot = thread_id();
    // The waits of a batch overlap.
    constexpr u32 BATCH = 4;
    auto any_key = [&](Key *to, Key key) {
        if (keys_wanted) *to = to_stored(job, key);
    };
    auto in_batches = [&](auto digit_of, auto stored) {
#pragma unroll 1
        for (; slot + (BATCH - 1) * THREADS < size; slot += BATCH * THREADS) {
#pragma unroll
            for (u32 k = 0; k < BATCH; k++) write(slot + k * THREADS, digit_of, stored);
        }
    };
    digit.with_function([&](auto digit_of) {
        if (keys_wanted && !has_flips<Key>(job)) in_batches(digit_of, [](Key *to, Key key) { *to = key; });
        in_batches(digit_of, any_key);
#pragma unroll 1
        for (; slot < size; slot += THREADS) write(slot, digit_of, any_key);
    });
}

// The block calls this after a barrier. `prepare()` may set `next_in_bucket` while the keys are on their way.
template <class Key, u32 COUNT, class Prepare>
__device__ inline void deal_tile(const SortJob &job, const SortDeal &deal, Prepare prepare) {
    SortTile tile = uniform(deal.tile);
    Slice<COUNT> slice(tile.size);
    Key keys[COUNT];
    slice.template load<true>(keys_in<Key>(job, tile.place) + tile.begin, keys);
    prefetch_values(job, tile.place, tile.begin, tile.size);
    if (thread_id() == 0) deal_at_hand = deal;
    prepare();
    u32 slots[COUNT];
    group_keys(job, slice, digit_of<Key>(deal), keys, slots);
    with_value_type(job, [&](auto type) {
        using Value = decltype(type);
        auto place = [&](u32 item, Value value) { shared_values<Value>(job)[slots[item]] = value; };
        if constexpr (IS_VALUE<Value>) slice.template load_values<Value>(job, deal_at_hand.tile, place);
        __syncthreads();
        write_groups<Key, Value>(job, deal_at_hand);
    });
}

__device__ inline u32 *tile_counts(const SortJob &job, u32 row) { return job.tile_counts + size_t(row) * SORT_DIGITS; }

// Blocks take adjacent tiles at the same time, so that their short writes to a bucket join up in L2.
template <class Key>
__device__ inline void deal_queued_tiles(const SortJob &job) {
    for_queued<Key>(job, job.state->deals, job.deals, [&](const SortDeal &deal) {
        if (deal.bits == 0) {
            copy_to_output<Key>(job, deal.tile.place, deal.tile.begin, deal.tile.begin + deal.tile.size);
            return __syncthreads();
        }
        deal_tile<Key, ITEMS<Key>>(job, deal, [&] {
            if (u32 digit = thread_id(); digit >> deal.bits == 0) {
                u32 in_earlier_tiles = deal.row > deal.first_row ? tile_counts(job, deal.row)[digit] : 0;
                next_in_bucket[digit] = tile_counts(job, deal.first_row)[digit] + in_earlier_tiles;
            }
        });
    });
}
