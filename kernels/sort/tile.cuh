// One block sorts a tile of keys, of one segment or of many, into the output.
//
// Each segment has as many bins as keys, spread evenly over the tile's range. Most keys then have a bin to themselves,
// and the others count the lesser ones in theirs, so the time does not depend on the keys' width. Keys that crowd into
// a bin take a radix sort in shared memory instead.
#pragma once

#include "heads.cuh"

// A note is `place in the input << PLACE_SHIFT | keys in the bin << COUNT_SHIFT | where the bin begins`.
constexpr u32 COUNT_SHIFT = 13, PLACE_SHIFT = 19, MOST_CROWD = 1 << (PLACE_SHIFT - COUNT_SHIFT);
constexpr u32 BEGIN_MASK = (1 << COUNT_SHIFT) - 1, COUNT_MASK = (1 << (PLACE_SHIFT - COUNT_SHIFT)) - 1;
static_assert(SORT_ITEMS_32 * THREADS <= 1 << COUNT_SHIFT && PLACE_SHIFT + COUNT_SHIFT == 32);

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

// Whether this warp's keys alone crowd the bin. Counting them all there would take an atomic's turn each.
template <u32 COUNT>
__device__ inline bool fills_bin(const u32 (&tags)[COUNT], u32 bin) {
    if (__popc(__ballot_sync(ALL_LANES, tags[0] == bin)) < MOST_CROWD / COUNT) return false;
    u32 count = 0;
#pragma unroll
    for (u32 tag : tags) count += tag == bin;
    return warp_sum(count) >= MOST_CROWD;
}

// Leaves the keys and their notes in shared memory, bin after bin, and says whether it did.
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
        if (const u32 least = ~warp_greatest(~tags[0]); fills_bin(tags, least)) {
            if (lane_id() == 0) atomicAdd(bins + least, MOST_CROWD << COUNT_SHIFT);
        } else {
#pragma unroll
            for (u32 &tag : tags) tag += atomicAdd(bins + tag, 1 << COUNT_SHIFT);
        }
    }
    __syncthreads();
    // The fewer passes the radix sort would take, the sooner it wins.
    u32 crowd = many || extent.bits() > 2 * SORT_DIGIT_BITS ? MOST_CROWD : extent.bits() > SORT_DIGIT_BITS ? 32 : 16;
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
            u32 slot = (found[k] & BEGIN_MASK) + (tags[item] >> COUNT_SHIFT);
            shared_keys<Key>()[slot] = keys[item];
            shared_notes<u32>(job)[slot] = found[k] + place + (item * WARP << PLACE_SHIFT);
        }
    }
    return true;
}

// Where the key in this slot belongs. Ties go by the notes if the sort must be STABLE, and otherwise by the slots,
// which takes fewer loads.
template <bool STABLE, class Key>
__device__ inline u32 rank_in_tile(const SortJob &job, u32 slot, Key key, u32 note) {
    constexpr u32 USUAL = 4;
    u32 begin = note & BEGIN_MASK, count = note >> COUNT_SHIFT & COUNT_MASK, rank = begin;
    const Key *keys = shared_keys<Key>() + begin;
    const u32 *notes = shared_notes<u32>(job) + begin;
    auto compare_with = [&](u32 other) {
        u32 my_tie = STABLE ? note : slot - begin, its_tie = STABLE ? notes[other] : other;
        bool is_less = sizeof(Key) == 4 ? (u64(keys[other]) << 32 | its_tie) < (u64(key) << 32 | my_tie)
                                        : (keys[other] < key) | ((keys[other] == key) & (its_tie < my_tie));
        count_if(rank, is_less & (other < count));
    };
#pragma unroll
    for (u32 other = 0; other < USUAL; other++) compare_with(other);
#pragma unroll 1
    for (u32 other = USUAL; other < count; other++) compare_with(other);
    return rank;
}

// Sorts the places in the notes, stably, by the low `bits` of `number_of(place)`. Notes that `are_numbers` stand for
// themselves, which spares the look-ups.
template <class Key, class NumberOf>
__device__ inline void radix_sort_notes(const SortJob &job, const u32 &tile_size, u32 bits, bool are_numbers,
                                        NumberOf number_of) {
    using Rank = BlockRank<THREADS, ITEMS<Key>>;
    u32 *order = shared_notes<u32>(job), digit_bits = bits ? parts(bits, parts(bits, SORT_DIGIT_BITS)) : 0;
#pragma unroll 1
    for (u32 shift = 0; shift < bits; shift += digit_bits) {
        u32 size = uniform(tile_size);
        Slice<ITEMS<Key>> slice(size);
        u32 tagged[ITEMS<Key>], ranks[ITEMS<Key>];
        slice.load(order, tagged);
        if (!slice.is_empty()) {
            if (are_numbers) {
#pragma unroll
                for (u32 &number : tagged) number = __funnelshift_r(number, number, shift + digit_bits);
            } else {
#pragma unroll
                for (u32 &place : tagged) place += u32(number_of(place) >> shift) << (32 - digit_bits);
            }
            Rank::pad(tagged, size);
        }
        Rank::template rank<SORT_DIGITS, true>(tagged, ranks, size, 32 - digit_bits, digit_bits,
                                               *shared_values<DigitCounters>(job), warp_totals);
        if (!slice.is_empty()) {
            const u32 turn = shift + digit_bits;
#pragma unroll
            for (u32 item = 0; item < ITEMS<Key>; item++) {
                const u32 note = tagged[item];
                order[ranks[item]] = are_numbers ? __funnelshift_l(note, note, turn) : note & 0xffff;
            }
        }
        __syncthreads();
    }
}

// Brings the values into shared memory as they come, and calls `emit(value, write)`, where `value` has their type and
// `write(rank, key, place)` puts a key and the value from that place into the output. Has barriers.
template <class Key, class Emit>
__device__ inline void write_tile(const SortJob &job, SortTile tile, Emit emit) {
    with_value_type(job, [&](auto type) {
        using Value = decltype(type);
        Value *values = shared_values<Value>(job);
        if constexpr (IS_VALUE<Value>) {
            Slice<ITEMS<Key>> slice(tile.size);
            Value *mine = values + slice.first();
            slice.template load_values<Value>(job, tile, [&](u32 item, Value value) { mine[item * WARP] = value; });
            __syncthreads();
        }
        Key *sorted_keys = keys_in<Key>(job, SORT_OUTPUT);
        Value *sorted_values = in_global<Value>(job.values[SORT_OUTPUT]);
        emit(type, [&](u32 rank, Key key, u32 place) {
            if (!IS_VALUE<Value> || job.keys_wanted) sorted_keys[tile.begin + rank] = to_stored(job, key);
            if constexpr (IS_VALUE<Value>) sorted_values[tile.begin + rank] = values[place];
        });
    });
}

template <class Key>
__device__ inline void finish_binned_tile(const SortJob &job, SortTile tile) {
    __syncthreads();
    write_tile<Key>(job, tile, [&](auto value, auto write) {
#pragma unroll 2
        for (u32 slot = aligned_thread(tile.begin); slot < tile.size; slot += THREADS) {
            Key key = shared_keys<Key>()[slot];
            u32 note = shared_notes<u32>(job)[slot];
            write(rank_in_tile<IS_VALUE<decltype(value)>>(job, slot, key, note), key, note >> PLACE_SHIFT);
        }
    });
}

// The keys stay in shared memory as they came, and a radix sort orders their places. In a job of segments, narrow keys
// without values are sorted themselves.
template <class Key, u32 COUNT, class Segments>
__device__ inline void finish_crowded_tile(const SortJob &job, SortTile given, const Key (&keys)[COUNT],
                                           Extent<Key> extent, Segments &heads, bool many) {
    // Kept here, since the ranking needs every register.
    __shared__ SortTile tile;
    __shared__ Key low;
    __shared__ u32 segment_bits;
    if (thread_id() == 0)
        tile = given, low = extent.low, segment_bits = many && extent.bits() ? bits_for(heads.most_segments()) : 0;
    u32 *order = shared_notes<u32>(job);
    const bool is_bare = Segments::MANY && sizeof(Key) == 4 && !many && !job.value_bytes;
    if (Slice<COUNT> slice(given.size); !slice.is_empty()) {
#pragma unroll
        for (u32 item = 0, at = slice.first(); item < COUNT; item++, at += WARP)
            shared_keys<Key>()[at] = keys[item], order[at] = is_bare ? u32(keys[item] - extent.low) : at;
    }
    __syncthreads();
    radix_sort_notes<Key>(job, tile.size, extent.bits(), is_bare, [&](u32 at) { return shared_keys<Key>()[at] - low; });
    if constexpr (Segments::MANY)
        radix_sort_notes<Key>(job, tile.size, segment_bits, false,
                              [&](u32 at) { return heads.segment_of(at / WARP, at % WARP); });
    SortTile sorted = uniform(tile);
    write_tile<Key>(job, sorted, [&](auto, auto write) {
#pragma unroll 2
        for (u32 rank = aligned_thread(sorted.begin); rank < sorted.size; rank += THREADS)
            write(rank, is_bare ? low + order[rank] : shared_keys<Key>()[order[rank]], order[rank]);
    });
}

// The whole block calls this, after a barrier. `many` says that `heads` are marked.
template <class Key, class Segments>
__device__ inline void sort_tile(const SortJob &job, SortTile tile, Segments &heads, bool many) {
    Slice<ITEMS<Key>> slice(tile.size);
    Key keys[ITEMS<Key>];
    slice.template load<true>(keys_in<Key>(job, tile.place) + tile.begin, keys);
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
    // The tile is left as it is, with all its keys.
    if (Segments::MANY && extent.high > Key(job.key_mask))
        return report_wide_keys<Key>(job, tile.begin + thread_id(), tile.begin + tile.size, THREADS);
    if (bin_keys(job, keys, slice, extent, heads, many)) return finish_binned_tile<Key>(job, tile);
    finish_crowded_tile(job, tile, keys, extent, heads, many);
}
