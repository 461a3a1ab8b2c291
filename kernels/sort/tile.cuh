// One block sorts a tile of keys, of one segment or of many, into the output.
//
// Each segment has as many bins as keys, spread evenly over the tile's range. Most keys then have a bin to themselves,
// and the others count the lesser ones in theirs, so the time does not depend on the keys' width. Keys that crowd into
// a bin take a radix sort in shared memory instead.
#pragma once

#include "heads.cuh"

// A note is `place in the input << PLACE_SHIFT | keys in the bin << COUNT_SHIFT | where the bin begins`.
constexpr u32 COUNT_SHIFT = 13, PLACE_SHIFT = 19;
constexpr u32 BEGIN_MASK = (1 << COUNT_SHIFT) - 1, COUNT_MASK = (1 << (PLACE_SHIFT - COUNT_SHIFT)) - 1;
static_assert(SORT_ITEMS_32 * THREADS <= 1 << COUNT_SHIFT && PLACE_SHIFT + COUNT_SHIFT == 32);

// A key in its bin. The note breaks ties, which makes the sort stable.
template <class Key>
struct Entry {
    Key key;
    u32 note;

    __device__ static Entry load(const SortJob &job, u32 slot) {
        if constexpr (sizeof(Key) == 8) return {shared_keys<Key>()[slot], shared_notes<u32>(job)[slot]};
        uint2 both = shared_keys<uint2>()[slot];
        return {both.y, both.x};
    }

    __device__ void store(const SortJob &job, u32 slot) const {
        if constexpr (sizeof(Key) == 8) shared_keys<Key>()[slot] = key, shared_notes<u32>(job)[slot] = note;
        if constexpr (sizeof(Key) == 4) shared_keys<uint2>()[slot] = {note, key};
    }

    __device__ bool operator<(Entry other) const {
        if constexpr (sizeof(Key) == 4) return (u64(key) << 32 | note) < (u64(other.key) << 32 | other.note);
        return (key < other.key) | ((key == other.key) & (note < other.note));
    }
};

// Maps an extent of more than one key onto nearly all numbers below `limit`, keeping the order.
template <class Key>
struct Stretch {
    Key low;
    u32 shift, scale;

    __device__ Stretch(Extent<Key> extent, u32 limit) : low(extent.low), shift(8 * sizeof(Key) - extent.bits()) {
        // The scale errs low, so that no key reaches the limit.
        scale = __float2uint_rz(__fdividef(0x1.ffffp31f * limit, float(top_bits(extent.high))));
    }

    __device__ u32 top_bits(Key key) const { return top_word(Key((key - low) << shift)); }
    __device__ u32 operator()(Key key) const { return __umulhi(top_bits(key), scale); }
};

// The places that the warps with any keys hold.
template <u32 COUNT>
__device__ inline u32 padded(u32 size) {
    return (size + COUNT * WARP - 1) / (COUNT * WARP) * (COUNT * WARP);
}

// Adds to each bin's count where the bin begins, unless any holds `crowd` keys, a power of two. Has barriers.
__device__ inline bool place_bins(uint4 *bins, u32 size, u32 crowd) {
    // An odd stride is free of bank conflicts.
    u32 quads = size / 4, share = parts(quads, THREADS) | 1, first = thread_id() * share;
    u32 end = min(first + share, quads), sum = 0, any = 0;
#pragma unroll 1
    for (u32 at = first; at < end; at++) {
        uint4 counts = bins[at];
        sum += counts.x + counts.y + counts.z + counts.w, any |= counts.x | counts.y | counts.z | counts.w;
    }
    u32 begin = block_exclusive_sum(sum >> COUNT_SHIFT);
    auto place = [&](u32 count) {
        u32 placed = count + begin;
        begin += count >> COUNT_SHIFT;
        return placed;
    };
#pragma unroll 1
    for (u32 at = first; at < end; at++) {
        uint4 counts = bins[at];
        bins[at] = {place(counts.x), place(counts.y), place(counts.z), place(counts.w)};
    }
    return !__syncthreads_or(any >= crowd << COUNT_SHIFT);
}

// Leaves an `Entry` for each key, bin after bin, and says whether it did.
template <class Key, u32 COUNT, class Segments>
__device__ inline bool bin_keys(const SortJob &job, const Key (&keys)[COUNT], Slice<COUNT> slice, Extent<Key> extent,
                                const Segments &heads, bool many) {
    constexpr u32 FRACTION_BITS = 18;
    u32 size = slice.tile_size;
    // With few distinct keys the bins are sure to be crowded.
    if (extent.high - extent.low <= (many ? 0 : size / 8)) return false;
    // A tag is `rank in the bin << COUNT_SHIFT | bin`.
    u32 *bins = shared_values<u32>(job), tags[COUNT] = {};
    if (!slice.is_empty()) {
        Stretch<Key> stretch(extent, many ? 1 << FRACTION_BITS : size);
#pragma unroll
        for (u32 item = 0; item < COUNT; item++) tags[item] = stretch(keys[item]);
        if constexpr (Segments::MANY) {
            if (many) {
                u32 lane = lane_id();
#pragma unroll
                for (u32 item = 0; item < COUNT; item++) {
                    const u16 *begin = shared_keys<u16>() + heads.segment_of(slice.warp_first / WARP + item, lane);
                    Span segment{begin[0], begin[1]};
                    tags[item] = segment.begin + (tags[item] * (segment.end - segment.begin) >> FRACTION_BITS);
                }
            }
        }
        // Places past the end have a bin each.
        if (!slice.is_full()) {
#pragma unroll
            for (u32 item = 0, at = slice.first(); item < COUNT; item++, at += WARP)
                tags[item] = at < size ? tags[item] : at;
        }
#pragma unroll
        for (u32 &tag : tags) tag += atomicAdd(bins + tag, 1 << COUNT_SHIFT);
    }
    __syncthreads();
    // The fewer passes the radix sort would take, the sooner it wins.
    u32 crowd = many || extent.bits() > 2 * SORT_DIGIT_BITS ? 64 : extent.bits() > SORT_DIGIT_BITS ? 32 : 16;
    if (!place_bins((uint4 *)bins, padded<COUNT>(size), crowd)) return false;
    if (slice.is_empty()) return true;
    constexpr u32 BATCH = 4;
    u32 place = slice.first() << PLACE_SHIFT;
#pragma unroll
    for (u32 batch = 0; batch < COUNT; batch += BATCH) {
        u32 found[BATCH];
#pragma unroll
        for (u32 k = 0; k < BATCH; k++) found[k] = bins[tags[batch + k] & BEGIN_MASK];
#pragma unroll
        for (u32 k = 0, item = batch; k < BATCH; k++, item++) {
            Entry<Key> entry{keys[item], found[k] + place + (item * WARP << PLACE_SHIFT)};
            entry.store(job, (found[k] & BEGIN_MASK) + (tags[item] >> COUNT_SHIFT));
        }
    }
    return true;
}

template <class Key>
__device__ inline u32 rank_in_tile(const SortJob &job, Entry<Key> mine) {
    constexpr u32 USUAL = 4;
    u32 begin = mine.note & BEGIN_MASK, count = mine.note >> COUNT_SHIFT & COUNT_MASK, rank = begin;
#pragma unroll
    for (u32 other = 0; other < USUAL; other++) rank += (Entry<Key>::load(job, begin + other) < mine) & (other < count);
#pragma unroll 1
    for (u32 other = USUAL; other < count; other++) rank += Entry<Key>::load(job, begin + other) < mine;
    return rank;
}

// Sorts the places in the notes, stably, by the low `bits` of `number_of(place)`.
template <class Key, class NumberOf>
__device__ inline void radix_sort_places(const SortJob &job, u32 size, u32 bits, NumberOf number_of) {
    using Rank = BlockRank<THREADS, ITEMS<Key>>;
    u32 *order = shared_notes<u32>(job), digit_bits = bits ? parts(bits, parts(bits, SORT_DIGIT_BITS)) : 0;
#pragma unroll 1
    for (u32 shift = 0; shift < bits; shift += digit_bits) {
        Slice<ITEMS<Key>> slice(size);
        u32 tagged[ITEMS<Key>], ranks[ITEMS<Key>];
        slice.load(order, tagged);
        if (!slice.is_empty()) {
#pragma unroll
            for (u32 &place : tagged) place += u32(number_of(place) >> shift) << 16;
            Rank::pad(tagged, size);
        }
        Rank::rank(tagged, ranks, size, 16, digit_bits, *shared_values<DigitCounters>(job), warp_totals);
        if (!slice.is_empty()) {
#pragma unroll
            for (u32 item = 0; item < ITEMS<Key>; item++) order[ranks[item]] = tagged[item] & 0xffff;
        }
        __syncthreads();
    }
}

// Leaves the keys in shared memory as they came, and their sorted order in the notes.
template <class Key, u32 COUNT, class Segments>
__device__ inline void order_crowded_keys(const SortJob &job, const Key (&keys)[COUNT], Slice<COUNT> slice,
                                          Extent<Key> extent, Segments &heads, bool many) {
    if (!slice.is_empty()) {
#pragma unroll
        for (u32 item = 0, at = slice.first(); item < COUNT; item++, at += WARP)
            shared_keys<Key>()[at] = keys[item], shared_notes<u32>(job)[at] = at;
    }
    __syncthreads();
    u32 size = slice.tile_size;
    radix_sort_places<Key>(job, size, extent.bits(), [&](u32 at) { return shared_keys<Key>()[at] - extent.low; });
    if constexpr (Segments::MANY)
        if (many && extent.bits())
            radix_sort_places<Key>(job, size, bits_for(heads.most_segments()),
                                   [&](u32 at) { return heads.segment_of(at / WARP, at % WARP); });
}

// The whole block calls this, after a barrier. `many` says that `heads` are marked.
template <class Key, class Segments>
__device__ inline void sort_tile(const SortJob &job, SortTile tile, Segments &heads, bool many) {
    Slice<ITEMS<Key>> slice(tile.size);
    Key keys[ITEMS<Key>];
    slice.load(keys_in<Key>(job, tile.place) + tile.begin, keys);
    prefetch_values(job, tile.place, tile.begin, tile.size);
    if constexpr (Segments::MANY)
        if (many) heads.number(shared_keys<u16>());
    Extent<Key> extent;
    if (!slice.is_empty()) {
        uint4 *bins = shared_values<uint4>(job) + slice.warp_first / 4 + lane_id();
#pragma unroll
        for (u32 quad = 0; quad < ITEMS<Key> / 4; quad++) bins[quad * WARP] = {};
        to_ordered(job, keys);
#pragma unroll
        for (Key key : keys) extent.add(key);
    }
    extent = extent.of_block();

    bool binned = bin_keys(job, keys, slice, extent, heads, many);
    if (!binned) order_crowded_keys(job, keys, slice, extent, heads, many);
    if (Segments::MANY && extent.high > Key(job.key_mask))
        report_wide_keys<Key>(job, tile.begin + thread_id(), tile.begin + tile.size, THREADS);
    __syncthreads();

    with_value_type(job, [&](auto type) {
        using Value = decltype(type);
        Value *values = shared_values<Value>(job);
        if constexpr (IS_VALUE<Value>) {
            Value *mine = values + slice.first();
            slice.template load_values<Value>(job, tile, [&](u32 item, Value value) { mine[item * WARP] = value; });
            __syncthreads();
        }
        Key *sorted_keys = keys_in<Key>(job, SORT_OUTPUT) + tile.begin;
        Value *sorted_values = in_global<Value>(job.values[SORT_OUTPUT]) + tile.begin;
        auto write = [&](u32 rank, Key key, u32 place) {
            if (!IS_VALUE<Value> || job.keys_wanted) sorted_keys[rank] = to_stored(job, key);
            if constexpr (IS_VALUE<Value>) sorted_values[rank] = values[place];
        };
        if (binned) {
            for_slots<1>(tile.size, [&](u32 slot) {
                Entry<Key> entry = Entry<Key>::load(job, slot);
                write(rank_in_tile(job, entry), entry.key, entry.note >> PLACE_SHIFT);
            });
        } else {
            for_slots<4>(tile.size, [&](u32 rank) {
                u32 place = shared_notes<u32>(job)[rank];
                write(rank, shared_keys<Key>()[place], place);
            });
        }
    });
}
