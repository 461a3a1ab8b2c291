// What a block keeps in shared memory, and how a segment is cut into buckets.
#pragma once

#include <cellfold/grid.h>

#include "points.cuh"
#include "rank.cuh"
// After the headers of the types that it uses.
#include "cells_job.h"

constexpr u32 WARPS = THREADS / WARP;
// The most slots that a finished bucket has. sm_75 is short of shared memory.
constexpr u32 LAST_DIGIT = __CUDA_ARCH__ >= 800 ? WIDEST_DIGIT : WIDEST_DIGIT - 1;
// Short tiles and buckets take a thinner share a thread, which spreads them over more warps.
constexpr u32 FEW_ITEMS = 3;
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

enum BucketKind : u32 {
    IN_TABLE,
    IN_LIST,
    // Not a bucket, but 32 slots of a crowded segment whose ranks are to be worked out.
    STRIP,
};

enum class Deal : u32 { ENTRIES, RECORDS, NEAR };

// Splits slots by `bits` bits from `shift` up. With a shift of zero a bin is one slot, and the segment is crowded.
struct Cut {
    u32 shift, bits;
    __device__ u32 table_stride() const { return (1u << bits) + 2; }
};

struct Plan {
    u32 count, slots, tiles, tile_size;
    // `last_shift` would go straight to buckets that a block can finish.
    u32 last_shift;
    Cut cut;
    Deal deal;
    // The grid is dense and its faces are Cartesian.
    bool plain_grid;
};

struct Shared {
    cellfold_grid grid;
    Plan plan;
    u32 totals[WARPS];
    uint4 run_totals[WARPS];
    u32 ticket;
    LevelCounts claimed;
    // A bit for each entry of the block that begins a run.
    u32 heads[ROOM / WARP];
    union {
        u32 bucket_of_digit[NEAR_BUCKETS];
        struct {
            Run arrived[LIST_RUNS], sorted[LIST_RUNS];
        } list;
        u32 strip[2][WARPS][WARP];
        double bounds[WARPS][6];
    };
    union alignas(16) {
        Entry staged[ROOM];
        // For each run, its first entry less its place in the block.
        u32 run_offsets[ROOM];
    };
    u16 counters[WARPS][1 << LAST_DIGIT];
};
static_assert(offsetof(Shared, counters) <= FIXED_SHARED_BYTES);

extern __shared__ Shared shared_memory[];
__device__ inline Shared &block() { return shared_memory[0]; }

#define FOR_ITEMS(item, count) _Pragma("unroll") for (u32 item = 0; item < (count); item++)

// The widest buckets that a block can finish, going by the mean density.
__device__ inline u32 last_shift_for(u32 size, u32 slots) {
    return 31 - __clz(u32(fminf(fmaxf(__fdividef(float(FILL) * slots, size), 1), 1 << LAST_DIGIT)));
}

// One step if few bits are left. Otherwise equal steps, which keep the runs of every level long.
__device__ inline Cut cut_toward(u32 last_shift, u32 slots) {
    u32 slot_bits = max(bits_for(slots), last_shift + 1), left = slot_bits - last_shift;
    u32 bits = left <= 9 ? left : left <= 16 ? (left + 1) / 2 : min((left + 2) / 3, RECORD_DIGIT);
    return {slot_bits - bits, bits};
}

__device__ inline u32 bucket_count(u32 slots, Cut cut) { return ((slots - 1) >> (cut.shift ? cut.shift : 5)) + 1; }

// One bucket, or strip, of a whole segment.
__device__ inline Bucket bucket_of(Bucket segment, Cut cut, u32 number) {
    u32 width = cut.shift ? 1u << cut.shift : WARP, first = number * width;
    segment.first_slot += first, segment.slots = min(width, segment.slots - first);
    segment.table_at += cut.shift ? number : first, segment.table_stride = cut.table_stride();
    segment.kind = cut.shift ? IN_TABLE : STRIP;
    return segment;
}

// Calls `work` for each number below `count`, in order and by whichever block is free: buckets differ in size, and
// those that run together should share their records in L2.
template <class Work>
__device__ inline void share_by_tickets(u32 count, u32 *tickets, Work work) {
    for (u32 number = blockIdx.x; number < count;) {
        u32 next = thread_id() == 0 ? gridDim.x + atomicAdd(tickets, 1) : 0;
        work(number);
        if (thread_id() == 0) block().ticket = next;
        __syncthreads();
        number = block().ticket;
    }
}
