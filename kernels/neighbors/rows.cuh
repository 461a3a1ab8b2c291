// From the hits of a crowded task to its rows. Each lane has a bit for each of its 16 candidates.
#pragma once

#include "workspace.cuh"

constexpr u32 HIT_BITS = 0xaaaaaaaa, SURE_BITS = 0x55555555;

// Four rows, two to a word. Candidate `k` is bit `2 * k + 1` for the first of two, and bit `2 * k` for the second.
struct Hits {
    uint2 words;

    __device__ u32 of_row(u32 row) const { return (row & 2 ? words.y : words.x) << (row & 1); }

    // This lane's hits in each row, at 16 bits a row.
    __device__ uint2 counts() const {
        auto both = [](u32 two) { return u32(__popc(two & HIT_BITS) | __popc(two & SURE_BITS) << 16); };
        return {both(words.x), both(words.y)};
    }
};

__device__ inline u32 count_of_row(uint2 counts, u32 row) {
    return (row & 2 ? counts.y : counts.x) >> 16 * (row & 1) & 0xffff;
}

// Keeps the compiler from working out an address in global memory again at each use.
template <class T>
__device__ inline T *computed_once(T *address) {
    asm("" : "+l"(address));
    __builtin_assume(__isGlobal(address));
    return address;
}

// The first entry of this lane's row. It lies inside a sector, and writing part of a sector that L2 lacks is slow.
__device__ inline u64 begin_row(const NeighborsJob &job, const Task &task) {
    if (!is_member_of(task)) return 0;
    const u64 entry = *offsets_of(job, task) - job.index_base;
    if (entry < job.room && entry % SECTOR_WORDS) prefetch_line(job.indices + entry);
    return entry;
}

// Appends the hits to the rows of lanes `group` to `group + 3`, whose `to` says where. Each lane lists `value(k)` for
// its own hits in shared memory, so that a row goes out in whole sectors, as `label(value)`.
template <class Staged, class Value, class Label>
__device__ inline void write_rows(u32 *indices, u64 &to, u32 group, Hits hits, u32 words, Staged *staged, Value value,
                                  Label label) {
    const u32 lane = lane_id();
    const uint2 own = hits.counts(), through = {warp_inclusive_sum(own.x), warp_inclusive_sum(own.y)};
    const uint2 below = {through.x - own.x, through.y - own.y};
    const uint2 lengths = {__shfl_sync(ALL_LANES, through.x, WARP - 1), __shfl_sync(ALL_LANES, through.y, WARP - 1)};
#pragma unroll
    for (u32 row = 0; row < 4; row++) {
        const u32 length = count_of_row(lengths, row), bits = hits.of_row(row);
        if (length == 0) continue;
        const u64 first = __shfl_sync(ALL_LANES, to, group + row);
        const u32 skew = u32(first) % SECTOR_WORDS;
        Staged *next = staged + skew + count_of_row(below, row);
#pragma unroll
        for (u32 k = 0; k < WORDS; k++) {
            if ((k == 8 || k == 12) && words <= k) break;
            if (bits >> (2 * k + 1) & 1) *next++ = value(k);
        }
        __syncwarp();
        u32 *out = computed_once(indices + (first - skew) + lane), done = 0;
#pragma unroll 1
        do {
            Staged values[STRIDE / WARP];
#pragma unroll
            for (u32 k = 0; k < STRIDE / WARP; k++) values[k] = (staged + done + lane)[WARP * k];
#pragma unroll
            for (u32 k = 0; k < STRIDE / WARP; k++) {
                if (done + lane - skew + WARP * k < length) out[WARP * k] = label(values[k]);
            }
            done += STRIDE, out += STRIDE;
        } while (done < skew + length);
        __syncwarp();
    }
    if (lane - group < 4) to += count_of_row(lengths, lane);
}
