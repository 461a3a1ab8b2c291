// Later levels of a build whose positions travel with their keys.
#pragma once

#include "deal.cuh"

// Reads the records of ranked keys, and calls `put(item, record)` for those that are not padding. Ends with a barrier.
template <class Real, u32 N, class Put>
__device__ inline void move_records(const CellsJob &job, u32 size, const u32 (&sources)[N], const u32 (&ranks)[N],
                                    Put put) {
    constexpr u32 BATCH = sizeof(Real) == 4 || N <= 5 ? N : (N + 1) / 2;
    const auto *from = (const Record<Real> *)job.records[block().level % 2];
    if (BlockRank<THREADS, N>::warp_has_keys(size)) {
#pragma unroll
        for (u32 batch = 0; batch < N; batch += BATCH) {
            Record<Real> records[BATCH];
            FOR_ITEMS (at, min(BATCH, N - batch)) records[at] = from[sources[batch + at]];
            FOR_ITEMS (at, min(BATCH, N - batch))
                if (ranks[batch + at] < size) put(batch + at, records[at]);
        }
    }
    __syncthreads();
}

// The place in `staged`, from `base` on, that is aligned as `to` is.
template <class T>
__device__ inline T *in_phase_with(const T *to, u32 base) {
    return (T *)((u8 *)block().staged + base + u32(u64(to)) % sizeof(uint4));
}

// Copies 16 bytes a thread and whole lines a warp, from a place that is in phase with `to`.
__device__ inline void copy_in_phase(void *to, const void *from, u32 bytes) {
    const u32 thread = thread_id(), head = min(u32(-u64(to)) % 16, bytes), body = (bytes - head) / 16 * 16;
    if (u32 at = 4 * thread + (4 * thread < head ? 0 : body); at < bytes)
        *(u32 *)((u8 *)to + at) = *(const u32 *)((const u8 *)from + at);
    u8 *body_to = (u8 *)to + head;
    const u8 *body_from = (const u8 *)from + head;
#pragma unroll 2
    for (int at = 16 * thread - u32(u64(body_to)) % 128; at < int(body); at += 16 * THREADS) {
        if (at >= 0) __stcs((uint4 *)(body_to + at), *(const uint4 *)(body_from + at));
    }
}

template <class Real, u32 N>
__device__ inline void emit_records(const CellsJob &job, u32 offset, u32 size, const u32 (&sources)[N],
                                    const u32 (&ranks)[N]) {
    const u32 dimensions = job.points.dimensions;
    u32 *index_to = job.index + offset, *index = in_phase_with(index_to, 0);
    Real *positions_to = (Real *)job.positions + u64(offset) * dimensions;
    Real *positions = in_phase_with(positions_to, (size + 6) / 4 * sizeof(uint4));
    __syncthreads();  // the counters are overwritten
    move_records<Real>(job, size, sources, ranks, [&](u32 item, const Record<Real> &record) {
        Real *parts = positions + ranks[item] * dimensions;
        index[ranks[item]] = record.index + job.index_base, parts[0] = record.point.x, parts[1] = record.point.y;
        if (dimensions == 3) parts[2] = record.point.z;
    });
    copy_in_phase(job.index + offset, index, size * sizeof(u32));
    copy_in_phase((Real *)job.positions + u64(offset) * dimensions, positions, size * dimensions * sizeof(Real));
}

// Records fill the block's shared memory from the start, and their short keys take the last ninth.
template <class Real, u32 N>
__device__ inline void write_records(const CellsJob &job, u32 offset, u32 size, const u32 (&keys)[N],
                                     const u32 (&sources)[N], const u32 (&ranks)[N]) {
    auto *records = (Record<Real> *)block().staged;
    u16 *short_keys = (u16 *)(records + block().plan.split_tile);
    __syncthreads();  // the counters are overwritten
    FOR_ITEMS (item, N)
        if (BlockRank<THREADS, N>::first_place() + item * WARP < size) short_keys[ranks[item]] = keys[item];
    move_records<Real>(job, size, sources, ranks,
                       [&](u32 item, const Record<Real> &record) { records[ranks[item]] = record; });
    const u32 side = (block().level + 1) % 2;
    write_out<RECORD_ITEMS>((Record<Real> *)job.records[side] + offset, records, size);
    write_out<RECORD_ITEMS>((u16 *)job.entries[side] + offset, short_keys, size);
}
