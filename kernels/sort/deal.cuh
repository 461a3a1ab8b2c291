// Deals a run's keys, stably, into a bucket for each digit, and queues the buckets for the next step.
#pragma once

#include "count.cuh"

// Where each digit's bucket begins in the run, and where the last ends.
__shared__ u32 bucket_begin[SORT_DIGITS + 1];
// Where this piece's next key of each digit goes, and the same less its slot in the tile at hand.
__shared__ uint2 next_of_pair[SORT_DIGITS / 2], offset_of_pair[SORT_DIGITS / 2];

// What is being done with the piece.
template <class Key>
struct Dealing {
    Digit<Key> digit;
    u32 target;
    bool keys_wanted;
};

// A tile is grouped by digit in shared memory first, since scattered stores are slow.
template <class Key, u32 COUNT>
__device__ inline void deal_tile(const SortJob &job, const Dealing<Key> &dealing, u32 done) {
    using Rank = BlockRank<THREADS, COUNT>;
    const Digit<Key> &digit = dealing.digit;
    auto tile_at = [&](u32 first) {
        return SortTile{piece.begin + first, min(piece.size - first, job.capacity), piece.run.place};
    };
    SortTile tile = tile_at(done), coming = tile_at(done + tile.size);
    Slice<COUNT> slice(tile.size);
    Key keys[COUNT];
    slice.load(keys_in<Key>(job, tile.place) + tile.begin, keys);
    prefetch_values(job, tile.place, tile.begin, tile.size);
    prefetch_keys<Key>(job, coming.place, coming.begin, coming.size);
    to_ordered(job, keys);
    // With its digit moved to the top, a key's top word is all that the ranking needs.
    u32 tops[COUNT], slots[COUNT], raise = 8 * sizeof(Key) - digit.bits - digit.shift;
#pragma unroll
    for (u32 item = 0; item < COUNT; item++)
        keys[item] = (keys[item] - digit.low) << raise, tops[item] = top_word(keys[item]);
    Rank::pad(tops, tile.size);
    BinPair pair =
        Rank::rank(tops, slots, tile.size, 32 - digit.bits, digit.bits, *shared_notes<DigitCounters>(job), warp_totals);
    if (2 * thread_id() >> digit.bits == 0) {
        uint2 next = next_of_pair[thread_id()];
        offset_of_pair[thread_id()] = {next.x - pair.begin[0], next.y - pair.begin[1]};
        next_of_pair[thread_id()] = {next.x + pair.begin[1] - pair.begin[0], next.y + pair.end - pair.begin[1]};
    }
    if (!slice.is_empty()) {
#pragma unroll
        for (u32 item = 0; item < COUNT; item++)
            shared_keys<Key>()[slots[item]] = sizeof(Key) == 4 ? tops[item] : u64(tops[item]) << 32 | u32(keys[item]);
    }

    with_value_type(job, [&](auto type) {
        using Value = decltype(type);
        Value *values = shared_values<Value>(job);
        if constexpr (IS_VALUE<Value>)
            slice.template load_values<Value>(job, tile_at(done),
                                              [&](u32 item, Value value) { values[slots[item]] = value; });
        __syncthreads();
        Digit<Key> digit = dealing.digit;
        u32 target = dealing.target;
        bool keys_wanted = dealing.keys_wanted;
        u32 raise = 8 * sizeof(Key) - digit.bits - digit.shift, below_digit = 32 - digit.bits;
        Key *dealt_keys = keys_in<Key>(job, target);
        Value *dealt_values = in_global<Value>(job.values[target]);
        for_slots<4>(tile.size, [&](u32 slot) {
            Key key = shared_keys<Key>()[slot];
            u32 to = ((u32 *)offset_of_pair)[top_word(key) >> below_digit] + slot;
            if (!IS_VALUE<Value> || keys_wanted) dealt_keys[to] = to_stored(job, Key((key >> raise) + digit.low));
            if constexpr (IS_VALUE<Value>) dealt_values[to] = values[slot];
        });
    });
}

// A long bucket becomes a run of the next level. Short ones that begin in the same window share a tile, except that
// the last has one of its own if it reaches too far.
template <class Key>
__device__ inline void queue_buckets(const SortJob &job, const SortRun &run, Digit<Key> digit, Extent<Key> extent,
                                     u32 target, u32 next_list) {
    u32 begin = bucket_begin[thread_id()], end = bucket_begin[thread_id() + 1];
    if (end - begin > job.capacity) {
        Key low = digit.low + (Key(thread_id()) << digit.shift);
        Key high = low + min(Key((Key(1) << digit.shift) - 1), Key(extent.high - low));
        return queue_run(job, next_list,
                         {max(low, extent.low), high, run.begin + begin, end - begin, 0, u16(target), false});
    }
    u32 window = begin / job.window * job.window, reach = window + min(job.window / 2 * 3 + THREADS, job.capacity);
    if (end <= reach) {
        if (thread_id() > 0 && bucket_begin[thread_id() - 1] >= window) return;
        u32 last = thread_id();
        for (u32 step = SORT_DIGITS / 2; step; step /= 2) {
            u32 other = last + step;
            if (other < SORT_DIGITS && bucket_begin[other] < window + job.window && bucket_begin[other + 1] <= reach)
                last = other;
        }
        end = bucket_begin[last + 1];
    }
    if (end > begin) job.tiles[atomicAdd(&job.state->tiles, 1)] = {run.begin + begin, end - begin, target};
}

// Says whether the run is then sorted and in the output, which all its pieces agree on.
template <class Key>
__device__ inline bool deal_piece(const SortJob &job) {
    __shared__ Dealing<Key> dealing;
    SortRun run = piece.run;
    u32 next_list = level.next_list();
    Digit<Key> digit(job, run);
    RunTotals<Key> totals;
    if (!run.settled) totals = RunTotals<Key>(job, digit.bits);
    Extent<Key> extent = totals.extent;
    if (run.settled || extent.low == extent.high) {
        copy_to_output<Key>(job, run.place, piece.begin, piece.begin + piece.size);
        return true;
    }
    bool leads = piece.leads();
    // Counting again is cheaper than dealing into a few buckets.
    if (extent.high > run.high || (digit.shift && extent.bits() + 3 <= digit.shift + digit.bits)) {
        run.low = extent.low, run.high = extent.high;
        if (leads && thread_id() == 0) queue_run(job, next_list, run);
        return false;
    }

    bool output_is_free = run.place == SORT_SCRATCH || (run.place == SORT_INPUT && !job.in_place);
    bool finishes = digit.shift == 0 && output_is_free;
    u32 target = finishes || run.place == SORT_SCRATCH ? SORT_OUTPUT : SORT_SCRATCH;
    u32 begin = bucket_begin[thread_id()] = block_exclusive_sum(totals.count);
    ((u32 *)next_of_pair)[thread_id()] = run.begin + begin + totals.in_earlier_pieces;
    if (thread_id() == 0) bucket_begin[SORT_DIGITS] = run.size, dealing = {digit, target, job.keys_wanted || !finishes};
    __syncthreads();
    if (leads && digit.shift) queue_buckets(job, run, digit, extent, target, next_list);
    if (leads && !digit.shift && !finishes && thread_id() == 0)
        queue_run(job, next_list, {0, 0, run.begin, run.size, 0, u16(target), true});

    // The ranking gives a warp many keys in a row, which would leave most warps without any of a small piece.
    constexpr u32 FEW = 4;
    if (piece.size <= FEW * THREADS) {
        deal_tile<Key, FEW>(job, dealing, 0);
    } else {
#pragma unroll 1
        for (u32 done = 0; done < piece.size; done += job.capacity) deal_tile<Key, ITEMS<Key>>(job, dealing, done);
    }
    return dealing.digit.shift == 0 && dealing.target == SORT_OUTPUT;
}
