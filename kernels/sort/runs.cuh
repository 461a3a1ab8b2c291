// The lists of runs that are too long for a tile, and each block's share of a list.
#pragma once

#include "block.cuh"

// One atomic takes both the slot and the position, so positions ascend along the list.
__device__ inline void queue_run(const SortJob &job, u32 list, SortRun run) {
    u64 earlier = atomicAdd((unsigned long long *)job.state->queued + list, 1ull << 32 | run.size);
    run.position = u32(earlier);
    // Only bad offsets can overlap, and so make too many.
    if (earlier >> 32 < job.most_runs) job.runs[list][earlier >> 32] = run;
}

__device__ inline SortRun run_of_input(const SortJob &job, u32 begin, u32 size) {
    constexpr u32 WORTH_A_SAMPLE = 1 << 18;
    return {0, job.key_mask, begin, size, begin, SORT_INPUT, size >= WORTH_A_SAMPLE ? SORT_SAMPLED : SORT_LINEAR};
}

// Narrows a run's bounds to a window around most of its keys, if a sample shows one. Every warp gets the same answer.
template <class Key>
__device__ inline void choose_window(const SortJob &job, SortRun &run) {
    constexpr u32 SAMPLES = 4, LEAST_BITS = 8, LEAST_GAIN = 3;
    const u32 run_bits = bit_width(Key(run.high - run.low));
    run.method = SORT_LINEAR;
    if (run_bits < LEAST_BITS + LEAST_GAIN) return;
    Key keys[SAMPLES];
#pragma unroll
    for (u32 k = 0; k < SAMPLES; k++)
        keys[k] = keys_in<Key>(job, run.place)[run.begin + __umulhi((k * WARP + lane_id()) * 0x9e3779b9u, run.size)];
    Extent<Key> seen;
#pragma unroll
    for (Key &key : keys) seen.add(key = min(to_ordered(job, key), Key(run.high)));
    u32 in_majority = __ballot_sync(ALL_LANES, __popc(__match_any_sync(ALL_LANES, keys[0])) > WARP / 2);
    seen = seen.of_warp();
    if (in_majority) seen.low = seen.high = __shfl_sync(ALL_LANES, keys[0], __ffs(in_majority) - 1);
    const u32 bits = max(seen.bits(), LEAST_BITS);
    if (bits + LEAST_GAIN > run_bits) return;
    // Keys that share their top bits are likely to fill just that range.
    const Key span = (Key(1) << bits) - 1, spare = span - (seen.high - seen.low);
    const Key below =
        bit_width(Key(seen.low ^ seen.high)) == seen.bits() && bits > LEAST_BITS ? seen.low & span : spare / 2;
    run.low = min(Key(seen.low - min(below, Key(seen.low - run.low))), Key(run.high - span));
    run.high = run.low + span, run.method = SORT_CLAMPED;
}

// One block's share of one run.
struct Piece {
    SortRun run;
    u32 begin, size;
    // Its row in the job's counts and extents is this plus its block. No two pieces have the same sum.
    u32 run_number;

    __device__ bool leads() const { return begin == run.begin; }
};

// The runs of one level, laid end to end and cut into an equal share for each block.
struct Level {
    // Null for segments of one length, which need no list.
    const SortRun *list;
    // Where the blocks add up their counts.
    u32 *groups;
    u32 depth, runs, keys, share, first_run;

    __device__ u32 next_list() const { return (depth + 1) % 2; }
    // Whether each block deals its own pieces.
    __device__ bool is_small() const { return share <= 36 * THREADS; }
    // Whether it is bound by its waits, so that a wide digit costs nothing.
    __device__ bool is_brief() const { return share <= 8 * THREADS; }
};

// What lasts through a step is kept here, since the steps need every register.
__shared__ Level level;
__shared__ Piece piece;

// Has barriers.
__device__ inline void begin_level(const SortJob &job, u32 depth, u32 *groups) {
    Level next{nullptr, groups, depth, job.segments, job.count};
    if (depth > 0 || job.offsets) {
        u64 queued = job.state->queued[depth % 2];
        next.list = job.runs[depth % 2], next.runs = queued >> 32, next.keys = u32(queued);
    }
    next.share = max(parts(parts(next.keys, gridDim.x), WARP) * WARP, SORT_LEAST_SHARE);
    u32 position = blockIdx.x * next.share;
    next.first_run = next.list ? 0 : position / job.length;
#pragma unroll 1
    for (u32 first = 1; next.list && first < next.runs; first += THREADS) {
        u32 run = first + thread_id();
        next.first_run += __syncthreads_count(run < next.runs && next.list[run].position <= position);
    }
    __syncthreads();
    if (thread_id() == 0) level = next;
    __syncthreads();
}

// Calls `use()` with each of this block's pieces in `piece`.
template <class Key, class Use>
__device__ inline void for_pieces(const SortJob &job, Use use) {
#pragma unroll 1
    for (u32 position = blockIdx.x * level.share, number = level.first_run;;) {
        u32 end = min((blockIdx.x + 1) * level.share, level.keys);
        if (position >= end) return;
        __syncthreads();
        if (warp_id() == 0) {
            SortRun run = level.list ? level.list[number] : run_of_input(job, number * job.length, job.length);
            if (run.method == SORT_SAMPLED) choose_window<Key>(job, run);
            if (lane_id() == 0)
                piece = {run, run.begin + position - run.position, min(end, run.position + run.size) - position,
                         number};
        }
        __syncthreads();
        use();
        position = piece.run.position + piece.run.size, number = piece.run_number + 1;
    }
}
