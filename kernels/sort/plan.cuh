// Decides from a run's counts what becomes of its keys, and queues that work.
#pragma once

#include "count.cuh"
#include "deal.cuh"

// Where each digit's bucket begins in the run, and where the last ends.
__shared__ u32 bucket_begin[SORT_DIGITS + 1];

__device__ inline u32 bucket_size(u32 digit) { return bucket_begin[digit + 1] - bucket_begin[digit]; }

// A long bucket becomes a run of the next level. Short ones that begin in the same window share a tile, except that
// the last has one of its own if it reaches too far.
template <class Key>
__device__ inline void queue_buckets(const SortJob &job, const SortRun &run, Digit<Key> digit, Extent<Key> extent,
                                     u32 target) {
    u32 begin = bucket_begin[thread_id()], end = bucket_begin[thread_id() + 1];
    if (end - begin > job.capacity) {
        Extent<Key> keys = digit.keys_of(thread_id(), extent);
        // Keys that thin out steeply within each power of two are likely to do so within a bucket too.
        u32 octave = digit.method == SORT_BY_MAGNITUDE ? thread_id() >> digit.shift << digit.shift : 0;
        // A bucket far above its share often holds a cluster. An open one must next lose bits for certain.
        bool is_heavy = (end - begin) / 8 > run.size >> digit.bits && !digit.is_open(thread_id());
        bool is_steep = digit.method == SORT_BY_MAGNITUDE && bucket_size(octave) / 4 > bucket_size(octave + 1);
        u16 method = keys.low == keys.high                       ? SORT_SETTLED
                     : is_steep && keys.bits() > SORT_DIGIT_BITS ? SORT_BY_MAGNITUDE
                     : is_heavy                                  ? SORT_SAMPLED
                                                                 : SORT_LINEAR;
        return queue_run(job, level.next_list(),
                         {keys.low, keys.high, run.begin + begin, end - begin, 0, u16(target), method});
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
    if (end > begin) job.tiles[atomicAdd(&job.state->tiles.count, 1)] = {run.begin + begin, end - begin, target};
}

// The same for every piece of a run.
enum class Outcome { RECOUNT, UNFINISHED, FINISHED };

// Leaves in `deal` what to do with this piece, and in `next_in_bucket` where its keys go. Ends with a barrier.
template <class Key>
__device__ inline Outcome plan_piece(const SortJob &job, SortDeal &deal) {
    SortRun run = piece.run;
    auto digit = Digit<Key>::of(job, run, level.depth, level.is_brief());
    RunTotals<Key> totals;
    if (run.method != SORT_SETTLED) totals = RunTotals<Key>(job, digit.bits);
    Extent<Key> extent = totals.extent;
    SortTile whole{piece.begin, piece.size, run.place};
    bool leads = piece.leads();
    if (run.method == SORT_SETTLED || extent.low == extent.high) {
        if (thread_id() == 0) deal = {whole};
        __syncthreads();
        return Outcome::FINISHED;
    }
    // Counting again is cheaper than dealing most keys into a few buckets.
    auto recount = [&](u16 method) {
        run.low = extent.low, run.high = extent.high, run.method = method;
        if (leads && thread_id() == 0) queue_run(job, level.next_list(), run);
        return Outcome::RECOUNT;
    };
    if (digit.method == SORT_CLAMPED && extent.low >= run.low && extent.high <= run.high) digit.method = SORT_LINEAR;
    bool is_narrower = !digit.is_last() && extent.bits() + 3 <= bit_width(run.high - run.low);
    if (is_narrower || (extent.high > run.high && digit.method != SORT_CLAMPED)) return recount(SORT_LINEAR);

    bool output_is_free = run.place == SORT_SCRATCH || (run.place == SORT_INPUT && !job.in_place);
    bool finishes = digit.is_last() && output_is_free;
    u8 target = finishes || run.place == SORT_SCRATCH ? SORT_OUTPUT : SORT_SCRATCH;
    u32 begin = bucket_begin[thread_id()] = block_exclusive_sum(totals.count);
    next_in_bucket[thread_id()] = run.begin + begin + totals.in_earlier_pieces;
    if (thread_id() == 0) {
        deal = {whole, 0, 0, u8(digit.bits), u8(digit.shift), u8(digit.method), target, digit.low};
        bucket_begin[SORT_DIGITS] = run.size;
    }
    __syncthreads();
    bool mostly_tiny = bucket_size(0) > max(run.size / 3, 2 * job.capacity);
    if (mostly_tiny && digit.shift > SORT_DIGIT_BITS) return recount(SORT_BY_MAGNITUDE);

    if (leads && !digit.is_last()) queue_buckets(job, run, digit, extent, target);
    if (leads && digit.is_last() && !finishes && thread_id() == 0)
        queue_run(job, level.next_list(), {0, 0, run.begin, run.size, 0, target, SORT_SETTLED});
    return finishes ? Outcome::FINISHED : Outcome::UNFINISHED;
}

// Shares the piece's tiles out among all blocks.
__device__ inline void queue_deals(const SortJob &job, SortDeal deal) {
    u32 tiles = parts(piece.size, job.capacity), first_row = first_tile_row(job);
    if (thread_id() >> deal.bits == 0) tile_counts(job, first_row)[thread_id()] = next_in_bucket[thread_id()];
    if (warp_id() > 0) return;
    u32 first = uniform(lane_id() == 0 ? atomicAdd(&job.state->deals.count, tiles) : 0);
#pragma unroll 1
    for (u32 tile = lane_id(); tile < tiles; tile += WARP) {
        deal.tile.begin = piece.begin + tile * job.capacity;
        deal.tile.size = min(piece.size - tile * job.capacity, job.capacity);
        deal.row = first_row + tile, deal.first_row = first_row;
        job.deals[first + tile] = deal;
    }
}

// A small level spares the grid a wait: each block deals its own pieces.
template <class Key>
__device__ inline void deal_piece(const SortJob &job, const SortDeal &whole) {
    if (whole.bits == 0) return copy_to_output<Key>(job, whole.tile.place, piece.begin, piece.begin + piece.size);
    // Fewer keys a warp keep more warps busy.
    constexpr u32 COUNT = 8;
    const u32 most = min(COUNT * THREADS, job.capacity / (COUNT * WARP) * (COUNT * WARP));
    const u32 step = parts(parts(piece.size, parts(piece.size, most)), COUNT * WARP) * (COUNT * WARP);
#pragma unroll 1
    for (u32 done = 0; done < piece.size; done += step) {
        SortDeal deal = whole;
        deal.tile.begin += done, deal.tile.size = min(piece.size - done, step);
        if (done) __syncthreads();
        deal_tile<Key, COUNT>(job, deal, [] {});
    }
}
