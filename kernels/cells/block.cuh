// What a block keeps in shared memory, and how a segment is cut into buckets.
#pragma once

#include <cellfold/grid.h>

#include "points.cuh"
#include "rank.cuh"
// After the headers of the types that it uses.
#include "cells_job.h"

constexpr u32 WARPS = THREADS / WARP;
// The widest digit that a block has counters for. sm_75 is short of shared memory.
constexpr u32 LAST_DIGIT = __CUDA_ARCH__ >= 800 ? WIDEST_DIGIT : WIDEST_DIGIT - 1;

// The widest digit of a later level, whose buckets a block lists with a thread each.
constexpr u32 SPLIT_DIGIT = 9;
// Tiles that carry their positions need shared memory for those too.
constexpr u32 RECORD_ITEMS = 8, RECORD_PLACE_BITS = 12, RECORD_DIGIT = 8;
// Nearly ordered input: a tile may touch this many buckets.
constexpr u32 NEAR_DIGIT = 8, NEAR_BUCKETS = 1 << NEAR_DIGIT;

// Above a key's slot: the point lies outside a periodic box.
constexpr u32 WRAPS = 1u << 31;
constexpr u32 NO_KEY = ~0u;

// A point's key, and its index or the place of its record.
struct alignas(8) Entry {
    u32 key, source;
};

// Consecutive entries in the scratch.
struct alignas(8) Run {
    u32 first, size;
};

template <class Real>
struct alignas(16) Record {
    Point<Real> point;
    u32 index;
};

enum BucketKind : u8 {
    IN_TABLE,
    IN_LIST,
    // Not a bucket, but some slots of a crowded segment whose ranks are to be worked out.
    STRIP,
};

enum class Deal : u32 { ENTRIES, RECORDS, NEAR };

// Splits slots by `bits` bits from `shift` up. With a shift of zero a bin is one slot, and the segment is crowded.
struct Cut {
    u32 shift, bits;
    // A bucket spans 2^spare_bits bins, so that one that turns out too full can be taken in parts. A strip spans that
    // many warps of bins.
    u32 spare_bits;

    __device__ u32 table_stride() const { return (1u << bits) + 2; }
    __device__ u32 bucket_shift() const { return (shift ? shift : 5) + spare_bits; }
};

struct Plan {
    u32 count, slots, tiles, tile_size;
    // The most entries of a bucket that a block finishes, and of a later level's tile.
    u32 room, split_tile;
    // `last_shift` would go straight to buckets that a block can finish.
    u32 last_shift;
    Cut cut;
    Deal deal;
    // The grid is dense, but its faces are not Cartesian.
    bool is_skewed;
};

// A bucket or a tile that a block is to take.
struct alignas(16) Task {
    // For a bucket, only the source and its runs count.
    Tile tile;
    u32 number;
    // Where the whole bucket ends, if this is a part of it.
    u32 end_slot;
    // Whether `runs` holds the runs, and then how many entries of the segment lie before them.
    u32 has_runs, skipped;
    Run runs[LIST_RUNS];
};

// What loops carry lives here: in a register it would be spilled, and a reload would wait behind the block's gathers.
struct Shared {
    cellfold_grid grid;
    Plan plan;
    u32 level, task_count, ticket, current, failed;

    u32 totals[WARPS];
    uint4 run_totals[WARPS];
    LevelCounts claimed;
    // A bit for each entry of the block that begins a run.
    u32 heads[ROOM / WARP];
    Task tasks[2];
    union {
        u32 bucket_of_digit[NEAR_BUCKETS];
        Run unsorted_runs[LIST_RUNS];
        double bounds[WARPS][6];
    };
    union alignas(16) {
        Entry staged[ROOM];
        // For each run, its first entry less its place in the block.
        u32 run_offsets[ROOM];
        u32 strip[2][THREADS];
        struct {
            u32 keys[ROOM];
            u16 places[ROOM], begins[(1 << WIDE_BITS) + 1];
        } wide;
    };
    u16 counters[WARPS][1 << LAST_DIGIT];
};
static_assert(offsetof(Shared, counters) <= FIXED_SHARED_BYTES);

extern __shared__ Shared shared_memory[];
__device__ inline Shared &block() { return shared_memory[0]; }

#define FOR_ITEMS(item, count) _Pragma("unroll") for (u32 item = 0; item < (count); item++)

__device__ inline bool has_records() { return __any_sync(ALL_LANES, block().plan.deal == Deal::RECORDS); }

// How a level's entries are stored.
enum class Format {
    ENTRY,
    // At the first level: WRAPS, how far the index lies from the entry's own place, and the key's low bits, in one
    // word.
    PACKED,
    // The key alone. Its record lies at the same place.
    KEY,
    SHORT_KEY,
};
constexpr u32 PACKED_KEY_BITS = 17, PACKED_BIAS = 1 << 13;
static_assert(ROOM <= PACKED_BIAS && u64(2 * PACKED_BIAS) << PACKED_KEY_BITS == WRAPS);

__device__ inline Format format_at(u32 level) {
    const Plan &plan = block().plan;
    if (plan.deal == Deal::RECORDS) return level || plan.cut.shift <= 16 ? Format::SHORT_KEY : Format::KEY;
    bool packs = plan.deal == Deal::NEAR || (plan.cut.shift > 0 && plan.cut.bucket_shift() <= PACKED_KEY_BITS);
    return level == 0 && packs ? Format::PACKED : Format::ENTRY;
}

template <u32 N>
struct Items {
    static constexpr u32 COUNT = N;
};

// Short tiles and buckets take a thinner share a thread, which spreads them over more warps.
template <class Work>
__device__ inline void with_items_for(u32 size, Work work) {
    if (__any_sync(ALL_LANES, size <= 2 * THREADS)) {
        work(Items<2>());
    } else if (__any_sync(ALL_LANES, size <= 5 * THREADS)) {
        work(Items<5>());
    } else {
        work(Items<ITEMS>());
    }
}

template <u32 N, class T>
__device__ inline void write_out(T *to, const T *staged, u32 size) {
    u32 thread = thread_id();
    FOR_ITEMS (item, N)
        if (int(item * THREADS) < int(size - thread)) (to + thread)[item * THREADS] = (staged + thread)[item * THREADS];
}

// The widest buckets that a block can finish, going by the mean density, with a margin for chance.
__device__ inline u32 last_shift_for(u32 room, u32 size, u32 slots) {
    return 31 - __clz(u32(fminf(fmaxf(__fdividef(float(room - room / 16) * slots, size), 1), 1 << WIDE_BITS)));
}

// One step if at most `widest` bits are left. Otherwise equal steps, which keep the runs of every level long.
__device__ inline Cut cut_toward(u32 last_shift, u32 slots, u32 widest) {
    u32 slot_bits = max(bits_for(slots), last_shift + 1), left = slot_bits - last_shift;
    if (left <= widest) {
        u32 spare_bits = min(min(widest - left, max(last_shift, 1u) - 1), left <= 5 ? 2u : 1u);
        return {last_shift - spare_bits, left + spare_bits, spare_bits};
    }
    u32 bits = left <= 16 ? (left + 1) / 2 : min((left + 2) / 3, RECORD_DIGIT);
    return {slot_bits - bits, bits};
}

__device__ inline u32 bucket_count(u32 slots, Cut cut) { return ((slots - 1) >> cut.bucket_shift()) + 1; }

// One bucket, or strip, of a whole segment.
__device__ inline Bucket bucket_of(Bucket segment, Cut cut, u32 number) {
    u32 width = 1u << cut.bucket_shift(), first = number * width;
    segment.first_slot += first, segment.slots = min(width, segment.slots - first);
    segment.table_at += first >> cut.shift, segment.table_stride = cut.table_stride();
    segment.kind = cut.shift ? IN_TABLE : STRIP;

    segment.columns = 1u << cut.spare_bits, segment.column_slots = 1u << cut.shift;
    return segment;
}
