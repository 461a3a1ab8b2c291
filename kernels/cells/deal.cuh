// The first level: each tile of the input is ordered by bucket and written back in place.
#pragma once

#include "keys.cuh"

// Leaves ranked entries in `staged`, in order.
template <u32 N>
__device__ inline void stage(const u32 (&keys)[N], const u32 (&sources)[N], const u32 (&ranks)[N], u32 size) {
    if (BlockRank<THREADS, N>::warp_has_keys(size))
        FOR_ITEMS (item, N) block().staged[ranks[item]] = {keys[item], sources[item]};
    __syncthreads();
}

// A tile's row of the table says where each bin begins, and ends with the tile's size.
__device__ inline void write_row(u16 *row, BinPair bins, Cut cut, u32 size) {
    u32 thread = thread_id();
    if (2 * thread < 1u << cut.bits) ((u32 *)row)[thread] = bins.begin[0] | bins.begin[1] << 16;
    if (thread == 0) row[1u << cut.bits] = size;
}

template <u32 N>
__device__ inline void write_packed(const CellsJob &job, const u32 (&keys)[N], const u32 (&ranks)[N], u32 first,
                                    u32 size) {
    using Rank = BlockRank<THREADS, N>;
    constexpr u32 KEPT = WRAPS | ((1u << PACKED_KEY_BITS) - 1);
    u32 *words = (u32 *)block().staged;
    if (u32 place = Rank::first_place() + PACKED_BIAS; Rank::warp_has_keys(size)) {
        FOR_ITEMS (item, N)
            words[ranks[item]] = (keys[item] & KEPT) + ((place + item * WARP - ranks[item]) << PACKED_KEY_BITS);
    }
    __syncthreads();
    write_out<N>((u32 *)job.entries[0] + first, words, size);
}

template <class Real, u32 N>
__device__ inline void deal_entries(const CellsJob &job, u32 first, u32 size, u16 *row) {
    using Rank = BlockRank<THREADS, N>;
    u32 keys[N], ranks[N], indices[N];
    load_keys<Real, N, false>(job, first, size, keys, nullptr);
    Cut cut = block().plan.cut;
    write_row(row, Rank::rank(keys, ranks, size, cut.shift, cut.bits, block().counters, block().totals), cut, size);
    if (__any_sync(ALL_LANES, format_at(0) == Format::PACKED)) return write_packed(job, keys, ranks, first, size);
    const u32 own = first + Rank::first_place();
    FOR_ITEMS (item, N) indices[item] = own + item * WARP;
    stage(keys, indices, ranks, size);
    write_out<N>((Entry *)job.entries[0] + first, block().staged, size);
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

// Moves each position and index along with its key: gathering them at the end would be bound by L2's rate of requests.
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
    const u32 thread = thread_id();
    const bool is_short = format_at(0) == Format::SHORT_KEY;
    auto *record_to = (Record<Real> *)job.records[0] + first + thread;
    FOR_ITEMS (item, parts(tile.SIZE, THREADS)) {
        u32 at = min(thread + item * THREADS, size - 1), packed = tile.order[at],
            place = packed % (1u << RECORD_PLACE_BITS);
        Record<Real> record = {tile.points[place], first + place};
        if (int(item * THREADS) < int(size - thread)) {
            record_to[item * THREADS] = record;
            if (is_short) ((u16 *)job.entries[0] + first + thread)[item * THREADS] = packed >> RECORD_PLACE_BITS;
            if (!is_short) ((u32 *)job.entries[0] + first + thread)[item * THREADS] = packed >> RECORD_PLACE_BITS;
        }
    }
}

// Gives each of the tile's buckets a digit, through a small hash table, and puts it in their keys in place of the
// bucket. A lane speaks for its peers. Returns false if the table is too full.
__device__ inline bool number_buckets(u32 (&keys)[ITEMS], u32 (&peers)[ITEMS], u32 shift) {
    constexpr u32 PROBES = 24;
    const u32 lanes_above = ~1u << lane_id(), low_bits = WRAPS | ((1u << shift) - 1);
    auto bucket = [=](u32 key) { return (key & ~WRAPS) >> shift; };
    auto claim = [](u32 digit, u32 wanted) {
        u32 owner = atomicCAS(&block().bucket_of_digit[digit], NO_KEY, wanted);
        return owner == NO_KEY || owner == wanted;
    };
    u32 digits[ITEMS], missed = 0;
    FOR_ITEMS (item, ITEMS) peers[item] = __match_any_sync(ALL_LANES, bucket(keys[item]));
    FOR_ITEMS (item, ITEMS) {
        // Padding takes the last digit, which no bucket gets.
        digits[item] = __umulhi(bucket(keys[item]) * 0x9e3779b9u, NEAR_BUCKETS - 1);
        if (keys[item] == NO_KEY) digits[item] = NEAR_BUCKETS - 1;
        bool speaks = !(peers[item] & lanes_above) && keys[item] != NO_KEY;
        if (speaks && !claim(digits[item], bucket(keys[item]))) missed |= 1u << item;
    }
    bool fits = true;
    if (__any_sync(ALL_LANES, missed)) {
        FOR_ITEMS (item, ITEMS) {
#pragma unroll 1
            for (u32 probe = 0; missed >> item & 1 && fits; fits = ++probe < PROBES) {
                digits[item] = (digits[item] + 1) % (NEAR_BUCKETS - 1);
                if (claim(digits[item], bucket(keys[item]))) break;
            }
            digits[item] = __shfl_sync(ALL_LANES, digits[item], 31 - __clz(peers[item]));
        }
    }
    FOR_ITEMS (item, ITEMS) keys[item] = (keys[item] & low_bits) | digits[item] << shift;
    return fits;
}

// A tile of nearly ordered input touches few of the final buckets, so it goes to those at once and adds its runs to
// their lists. Returns false if this tile or another has shown that the input is not like that.
template <class Real>
__device__ inline bool deal_near(const CellsJob &job, u32 first, u32 size) {
    using Rank = BlockRank<THREADS, ITEMS>;
    u32 keys[ITEMS], ranks[ITEMS] = {};
    load_keys<Real, ITEMS, false>(job, first, size, keys, nullptr);
    const u32 shift = block().plan.last_shift;
    if (__syncthreads_or(Rank::warp_has_keys(size) && !number_buckets(keys, ranks, shift))) return false;
    BinPair bins = Rank::rank_among_peers(keys, ranks, size, shift, NEAR_DIGIT, block().counters, block().totals);

    // The atomics are under way while the entries are written.
    u32 buckets[2] = {NO_KEY, NO_KEY}, places[2] = {}, failed = 0;
    const Run runs[2] = {{first + bins.begin[0], bins.begin[1] - bins.begin[0]},
                         {first + bins.begin[1], bins.end - bins.begin[1]}};
    if (u32 thread = thread_id(); 2 * thread < NEAR_BUCKETS) {
        FOR_ITEMS (half, 2) {
            buckets[half] = block().bucket_of_digit[2 * thread + half],
            block().bucket_of_digit[2 * thread + half] = NO_KEY;
            auto *sizes = (unsigned long long *)job.list_sizes + buckets[half];
            if (buckets[half] != NO_KEY) places[half] = atomicAdd(sizes, 1ull << 32 | runs[half].size) >> 32;
        }
        if (thread == 0) failed = *(volatile u32 *)&job.progress->lists_overflowed;
    }
    write_packed(job, keys, ranks, first, size);
    FOR_ITEMS (half, 2) {
        failed |= places[half] >= LIST_RUNS;
        if (buckets[half] != NO_KEY && !failed)
            ((Run *)job.lists)[u64(buckets[half]) * LIST_RUNS + places[half]] = runs[half];
    }
    return !__syncthreads_or(failed);
}

// Returns false if the input is not as nearly ordered as its sample was.
template <class Real>
__device__ inline bool deal_tile(const CellsJob &job, u32 tile) {
    const Plan &plan = block().plan;
    const u32 first = tile * plan.tile_size, size = min(plan.tile_size, plan.count - first);
    if (__any_sync(ALL_LANES, plan.deal == Deal::NEAR)) return deal_near<Real>(job, first, size);
    const u32 table_at = tile * plan.cut.table_stride();
    if (plan.cut.shift == 0 && thread_id() == 0)
        job.tiles[0][tile] = {{}, 0, 0, 0, size, first, table_at, 0, plan.cut.bits};
    if (has_records()) {
        deal_records<Real>(job, first, size, job.tables[0] + table_at);
    } else {
        with_items_for(
            size, [&](auto items) { deal_entries<Real, items.COUNT>(job, first, size, job.tables[0] + table_at); });
    }
    return true;
}

// SMs differ in how fast they reach memory, so after its first tile a block draws tickets.
template <class Real>
__device__ inline void deal(const CellsJob &job) {
    for (u32 tile = blockIdx.x; __any_sync(ALL_LANES, tile < block().plan.tiles); tile = gridDim.x + block().ticket) {
        __syncthreads();
        if (thread_id() == THREADS - WARP) {
            block().ticket = block().plan.tiles > gridDim.x ? atomicAdd(&job.progress->deal_tickets, 1) : 0;
        }
        if (!deal_tile<Real>(job, tile)) return void(job.progress->lists_overflowed = 1);
    }
}
