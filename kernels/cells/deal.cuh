// The first level: each tile of the input is ordered by bucket and written back in place.
#pragma once

#include "keys.cuh"

// Leaves the entries in `staged`, ordered by the cut's digit.
template <u32 N, class Source>
__device__ inline BinPair stage_in_order(const u32 (&keys)[N], u32 size, Cut cut, Source source) {
    using Rank = BlockRank<THREADS, N>;
    u32 ranks[N];
    BinPair bins = Rank::rank(keys, ranks, size, cut.shift, cut.bits, block().counters, block().totals);
    if (Rank::warp_has_keys(size))
        FOR_ITEMS (item, N) block().staged[ranks[item]] = {keys[item], source(item)};
    __syncthreads();
    return bins;
}

// For the first level, where an entry's source is its point's index.
template <u32 N>
__device__ inline BinPair stage_points(const u32 (&keys)[N], u32 first, u32 size, Cut cut) {
    return stage_in_order(keys, size, cut,
                          [own = first + BlockRank<THREADS, N>::first_place()](u32 item) { return own + item * WARP; });
}

// A tile's row of the table says where each bin begins, and ends with the tile's size.
__device__ inline void write_row(u16 *row, BinPair bins, Cut cut, u32 size) {
    u32 thread = thread_id();
    if (2 * thread < 1u << cut.bits) ((u32 *)row)[thread] = bins.begin[0] | bins.begin[1] << 16;
    if (thread == 0) row[1u << cut.bits] = size;
}

template <u32 N>
__device__ inline void write_staged(u64 *to, u32 size) {
    u32 thread = thread_id();
    FOR_ITEMS (item, N) {
        if (int(item * THREADS) < int(size - thread))
            ((Entry *)to + thread)[item * THREADS] = (block().staged + thread)[item * THREADS];
    }
}

template <class Real, u32 N>
__device__ inline void deal_entries(const CellsJob &job, u32 first, u32 size, u16 *row) {
    u32 keys[N];
    load_keys<Real, N, false>(job, first, size, keys, nullptr);
    Cut cut = block().plan.cut;
    write_row(row, stage_points(keys, first, size, cut), cut, size);
    write_staged<N>(job.entries[0] + first, size);
}

// Takes the place of the staged entries and their counters.
template <class Real>
struct RecordTile {
    using Counters = u16[WARPS][1 << RECORD_DIGIT];
    static constexpr u32 BYTES = sizeof Shared::staged + sizeof Shared::counters - sizeof(Counters);
    static constexpr u32 WARP_KEYS = RECORD_ITEMS * WARP;
    static constexpr u32 SIZE = BYTES / ((sizeof(u32) + sizeof(Point<Real>)) * WARP_KEYS) * WARP_KEYS;
    static_assert(SIZE <= THREADS * RECORD_ITEMS && SIZE <= 1 << RECORD_PLACE_BITS);

    Counters counters;
    Point<Real> points[SIZE];
    // The rest of each key above its place, in bucket order.
    u32 order[SIZE];
};

// Also copies the positions, in the same order. Those of a bucket then lie in a few megabytes, which L2 holds while its
// parts gather them. An entry's source is its own place, so only keys are written.
template <class Real>
__device__ inline void deal_records(const CellsJob &job, u32 first, u32 size, u16 *row) {
    using Rank = BlockRank<THREADS, RECORD_ITEMS>;
    auto &tile = *(RecordTile<Real> *)block().staged;
    u32 keys[RECORD_ITEMS], ranks[RECORD_ITEMS];
    load_keys<Real, RECORD_ITEMS, true>(job, first, size, keys, tile.points);
    Cut cut = block().plan.cut;
    write_row(row, Rank::rank(keys, ranks, size, cut.shift, cut.bits, tile.counters, block().totals), cut, size);
    if (u32 place = Rank::first_place(); Rank::warp_has_keys(size)) {
        FOR_ITEMS (item, RECORD_ITEMS)
            tile.order[ranks[item]] = (keys[item] << RECORD_PLACE_BITS) + place + item * WARP;
    }
    __syncthreads();
    u32 thread = thread_id(), *key_to = (u32 *)job.entries[0] + first + thread;
    auto *record_to = (Record<Real> *)job.records + first + thread;
    FOR_ITEMS (item, parts(tile.SIZE, THREADS)) {
        u32 at = min(thread + item * THREADS, size - 1), packed = tile.order[at],
            place = packed % (1u << RECORD_PLACE_BITS);
        Record<Real> record = {tile.points[place], first + place};
        if (int(item * THREADS) < int(size - thread))
            key_to[item * THREADS] = packed >> RECORD_PLACE_BITS, record_to[item * THREADS] = record;
    }
    __syncthreads();
}

// Gives each of the tile's buckets a digit, through a small hash table. NO_KEY if it is too full.
__device__ inline u32 digit_for(u32 bucket) {
    constexpr u32 PROBES = 24;
    u32 digit = bucket * 0x9e3779b9u >> (32 - NEAR_DIGIT);
#pragma unroll 1
    for (u32 probe = 0; probe < PROBES; probe++, digit = (digit + 1) % NEAR_BUCKETS) {
        u32 owner = atomicCAS(&block().bucket_of_digit[digit], NO_KEY, bucket);
        if (owner == NO_KEY || owner == bucket) return digit;
    }
    return NO_KEY;
}

// A tile of nearly ordered input touches few of the final buckets, so it goes to those at once and adds its runs to
// their lists. Returns false if this tile or another has shown that the input is not like that.
template <class Real>
__device__ inline bool deal_near(const CellsJob &job, u32 first, u32 size) {
    using Rank = BlockRank<THREADS, ITEMS>;
    u32 keys[ITEMS], shift = block().plan.last_shift;
    bool failed = thread_id() == 0 && *(volatile u32 *)&job.progress->lists_overflowed;
    if (thread_id() < NEAR_BUCKETS) block().bucket_of_digit[thread_id()] = NO_KEY;
    __syncthreads();
    load_keys<Real, ITEMS, false>(job, first, size, keys, nullptr);
    if (Rank::warp_has_keys(size)) {
        u32 low_bits = WRAPS | ((1u << shift) - 1), missed = 0;
        auto bucket = [=](u32 key) { return (key & ~WRAPS) >> shift; };
        FOR_ITEMS (item, ITEMS) {
            u32 key = keys[item], leader = 31 - __clz(__match_any_sync(ALL_LANES, bucket(key))), digit = 0;
            if (leader == lane_id() && key != NO_KEY) digit = digit_for(bucket(key));
            digit = __shfl_sync(ALL_LANES, digit, leader), missed |= digit;
            keys[item] = (key & low_bits) | digit << shift;
        }
        Rank::pad(keys, size), failed |= missed == NO_KEY;
    }
    BinPair bins = stage_points(keys, first, size, {shift, NEAR_DIGIT});
    if (2 * thread_id() < NEAR_BUCKETS) {
        FOR_ITEMS (half, 2) {
            u32 bucket = block().bucket_of_digit[2 * thread_id() + half];
            Run run = {first + bins.begin[half], (half ? bins.end : bins.begin[1]) - bins.begin[half]};
            if (bucket == NO_KEY) continue;
            u32 place = atomicAdd((unsigned long long *)job.list_sizes + bucket, 1ull << 32 | run.size) >> 32;
            failed |= place >= LIST_RUNS;
            if (place < LIST_RUNS) ((Run *)job.lists)[u64(bucket) * LIST_RUNS + place] = run;
        }
    }
    write_staged<ITEMS>(job.entries[0] + first, size);
    if (failed) job.progress->lists_overflowed = 1;
    return !__syncthreads_or(failed);
}

template <class Real>
__device__ inline void deal(const CellsJob &job) {
    const Plan &plan = block().plan;
    for (u32 tile = blockIdx.x; tile < plan.tiles; tile += gridDim.x) {
        u32 first = tile * plan.tile_size, size = min(plan.tile_size, plan.count - first);
        u32 table_at = tile * plan.cut.table_stride();
        if (plan.deal == Deal::NEAR) {
            if (!deal_near<Real>(job, first, size)) return;
            continue;
        }
        if (plan.cut.shift == 0 && thread_id() == 0)
            job.tiles[0][tile] = {{}, 0, 0, 0, size, first, table_at, 0, plan.cut.bits};
        if (plan.deal == Deal::RECORDS) {
            deal_records<Real>(job, first, size, job.tables[0] + table_at);
        } else if (plan.tile_size <= THREADS * FEW_ITEMS) {
            deal_entries<Real, FEW_ITEMS>(job, first, size, job.tables[0] + table_at);
        } else {
            deal_entries<Real, ITEMS>(job, first, size, job.tables[0] + table_at);
        }
    }
}
