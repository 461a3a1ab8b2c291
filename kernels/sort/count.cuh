// Chooses a run's digit, counts it in each piece, and adds up the pieces.
#pragma once

#include "runs.cuh"

static_assert(SORT_DIGITS == THREADS && SORT_DIGITS == 1 << SORT_DIGIT_BITS, "a thread for each digit");

// The top bits of a run's range.
template <class Key>
struct Digit {
    Key low;
    u32 shift, bits;

    Digit() = default;

    __device__ Digit(const SortJob &job, const SortRun &run) : low(run.low) {
        u32 range_bits = max(bit_width(Key(run.high - run.low)), 1u);
        // Eight bits are cheaper than nine, unless the ninth spares a level.
        u32 fitting = job.capacity / 16 * 15, wanted_bits = min(bits_for(parts(run.size, fitting)), range_bits);
        bits = wanted_bits == 9 || wanted_bits > 16 ? 9 : 8;
        if (range_bits <= SORT_DIGIT_BITS)
            bits = range_bits;
        else if (range_bits <= 2 * SORT_DIGIT_BITS && wanted_bits > SORT_DIGIT_BITS)
            bits = parts(range_bits, 2);
        shift = range_bits - bits;
    }

    __device__ u32 operator()(Key key) const { return (key - low) >> shift; }
};

__device__ inline u32 *piece_counts(const SortJob &job, u32 block) {
    return job.piece_counts + size_t(piece.run_number + block) * SORT_DIGITS;
}

__device__ inline u64 *piece_extent(const SortJob &job, u32 block) {
    return job.piece_extents + 2 * size_t(piece.run_number + block);
}

// A group's counts add up those pieces of its blocks whose run goes on into the next block.
__device__ inline u32 *group_counts(u32 block) { return level.groups + block / SORT_GROUP_BLOCKS * SORT_DIGITS; }

template <class Key>
__device__ inline void count_piece(const SortJob &job) {
    const SortRun &run = piece.run;
    constexpr u32 CHUNK = ITEMS<Key> * THREADS;
    Digit<Key> digit(job, run);
    u32 *counts = shared_keys<u32>();
    counts[thread_id()] = 0;
    __syncthreads();
    Extent<Key> extent;
    // Backwards, so that the keys which are dealt first are still in L2.
#pragma unroll 1
    for (u32 chunk = parts(piece.size, CHUNK); chunk-- > 0;) {
        Slice<ITEMS<Key>> slice(min(piece.size - chunk * CHUNK, CHUNK));
        if (slice.is_empty()) continue;
        Key keys[ITEMS<Key>];
        slice.load(keys_in<Key>(job, run.place) + piece.begin + chunk * CHUNK, keys);
        to_ordered(job, keys);
        // A key past the declared bits lies outside the run's bounds.
        auto count_of = [&](Key key) { return counts + digit(key) % SORT_DIGITS; };
#pragma unroll
        for (Key key : keys) extent.add(key), atomicAdd(count_of(key), 1);
        // Takes back the repeats of the last key.
        u32 repeats = slice.warp_first + ITEMS<Key> * WARP - slice.tile_size;
        if (!slice.is_full() && lane_id() == WARP - 1) atomicSub(count_of(keys[ITEMS<Key> - 1]), repeats);
    }
    extent = extent.of_block();
    if (extent.high > Key(job.key_mask) && run.place == SORT_INPUT)
        report_wide_keys<Key>(job, piece.begin + thread_id(), piece.begin + piece.size, THREADS);
    if (thread_id() < 2) piece_extent(job, blockIdx.x)[thread_id()] = thread_id() ? extent.high : extent.low;
    if (thread_id() >> digit.bits) return;
    u32 count = piece_counts(job, blockIdx.x)[thread_id()] = counts[thread_id()];
    bool goes_on = piece.begin + piece.size < run.begin + run.size;
    if (goes_on && count) atomicAdd(group_counts(blockIdx.x) + thread_id(), count);
}

// What all the pieces of a run have found. The counts are those of this thread's digit.
template <class Key>
struct RunTotals {
    Extent<Key> extent;
    u32 count = 0, in_earlier_pieces = 0;

    RunTotals() = default;

    // Has barriers.
    __device__ RunTotals(const SortJob &job, u32 bits) {
        const SortRun &run = piece.run;
        constexpr u32 GROUP = SORT_GROUP_BLOCKS;
        // The rows to add: a group's if all its blocks lie on one side of this one, and otherwise each block's.
        __shared__ const u32 *rows[SORT_MOST_BLOCKS / GROUP + 3 * GROUP];
        u32 first = run.position / level.share, last = (run.position + run.size - 1) / level.share;
        u32 block = first + thread_id(), leader = block / GROUP * GROUP;
        bool grouped = leader >= first && leader + GROUP <= last && leader != blockIdx.x / GROUP * GROUP;
        bool has_row = block <= last && (!grouped || block == leader);
        if (block <= last) extent = {Key(piece_extent(job, block)[0]), Key(piece_extent(job, block)[1])};
        u32 row_count = __syncthreads_count(has_row);
        u32 row = block_exclusive_sum(has_row);
        if (has_row) rows[row] = grouped ? group_counts(block) : piece_counts(job, block);
        u32 earlier_rows = __syncthreads_count(has_row && block < blockIdx.x);
        constexpr u32 BATCH = 16;
#pragma unroll 1
        for (u32 batch = 0; batch < row_count && thread_id() >> bits == 0; batch += BATCH) {
            u32 counts[BATCH];
#pragma unroll
            for (u32 k = 0; k < BATCH; k++)
                counts[k] = batch + k < row_count ? __ldcg(rows[batch + k] + thread_id()) : 0;
#pragma unroll
            for (u32 k = 0; k < BATCH; k++)
                count += counts[k], in_earlier_pieces += batch + k < earlier_rows ? counts[k] : 0;
        }
        extent = extent.of_block();
    }
};
