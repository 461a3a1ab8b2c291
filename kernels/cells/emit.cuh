// Writes the results: an index, and on request a position, for each entry.
#pragma once

#include "keys.cuh"

// How many points a thread fetches at once.
template <class Real>
constexpr u32 FETCH = sizeof(Real) == 4 ? 5 : 3;

template <class Real>
struct alignas(2 * sizeof(Real)) Pair {
    Real x, y;
};

// The entries' indices, and their positions if those are kept.
template <class Real, u32 N>
__device__ inline void fetch(const CellsJob &job, const Entry (&entries)[N], Record<Real> (&records)[N]) {
    if (block().plan.deal == Deal::RECORDS) {
        FOR_ITEMS (step, N) records[step] = ((const Record<Real> *)job.records)[entries[step].source];
        return;
    }
    FOR_ITEMS (step, N) records[step] = {{}, entries[step].source};
    if (!job.positions) return;
    PointReader<Real> reader(job.points);
    FOR_ITEMS (step, N) records[step].point = reader[entries[step].source];
}

template <class Real>
__device__ inline void store_position(const CellsJob &job, u32 rank, Point<Real> point) {
    if (job.points.dimensions == 2) {
        ((Pair<Real> *)job.positions)[rank] = {point.x, point.y};
    } else {
        ((Point<Real> *)job.positions)[rank] = point;
    }
}

// Overwrites the position of a point outside a periodic box. Doing it afterwards keeps the common loop lean.
template <class Real>
__device__ inline void store_wrapped(const CellsJob &job, u32 rank, u32 index) {
    Point<Real> point = load_point<Real>(job.points, index);
    const double position[3] = {point.x, point.y, point.z};
    cellfold_location location;
    cellfold_grid_locate(&block().grid, position, &location);
    store_position(job, rank, moved_in(point, location));
}

// A bit for each entry that needs `store_wrapped`.
template <u32 N>
__device__ inline u32 wrapping(const Entry (&entries)[N]) {
    u32 bits = 0;
    FOR_ITEMS (step, N) bits = __funnelshift_l(entries[N - 1 - step].key, bits, 1);
    return bits;
}

// Writes a finished bucket. The threads start a little early, so that a warp's stores begin on a line.
template <class Real>
__device__ inline void emit_staged(const CellsJob &job, u32 offset, u32 size) {
    constexpr u32 N = FETCH<Real>;
    const u32 thread = thread_id(), lane = thread % WARP, part = lane % 3;
#pragma unroll 1
    for (int first = thread - lane - offset % WARP; __any_sync(ALL_LANES, first < int(size)); first += N * THREADS) {
        Entry entries[N];
        Record<Real> records[N];
        const u32 at = first + lane;
        FOR_ITEMS (step, N) entries[step] = block().staged[min(at + step * THREADS, size - 1)];
        u32 wraps = wrapping(entries);
        fetch(job, entries, records);
        u32 *index = job.index + (offset + at);
        FOR_ITEMS (step, N)
            if (at + step * THREADS < size) __stcs(index + step * THREADS, records[step].index + job.index_base);
        if (!job.positions) continue;
        if (job.points.dimensions == 2) {
            auto *to = (Pair<Real> *)job.positions + (offset + at);
            FOR_ITEMS (step, N)
                if (at + step * THREADS < size) to[step * THREADS] = {records[step].point.x, records[step].point.y};
        } else {
            // A warp's 32 triples leave as three whole lines. 11 is the inverse of 3 modulo 32.
            Real *to = (Real *)job.positions + 3 * u64(offset + first) + lane;
            const u32 word = 3 * first + lane;
            FOR_ITEMS (step, N) {
                Real x = __shfl_sync(ALL_LANES, records[step].point.x, 11 * lane);
                Real y = __shfl_sync(ALL_LANES, records[step].point.y, 11 * (lane - 1));
                Real z = __shfl_sync(ALL_LANES, records[step].point.z, 11 * (lane - 2));
                const Real lines[3] = {part == 0   ? x
                                       : part == 1 ? y
                                                   : z,
                                       part == 0   ? z
                                       : part == 1 ? x
                                                   : y,
                                       part == 0   ? y
                                       : part == 1 ? z
                                                   : x};
                FOR_ITEMS (line, 3) {
                    u32 further = 3 * step * THREADS + line * WARP;
                    if (word + further < 3 * size) __stcs(to + further, lines[line]);
                }
            }
        }
        __syncwarp();

#pragma unroll 1
        for (; wraps; wraps &= wraps - 1) {
            u32 place = at + (__ffs(wraps) - 1) * THREADS;
            if (place < size) store_wrapped<Real>(job, offset + place, block().staged[place].source);
        }
    }
}

// Writes a tile of a crowded segment, whose ranks `rank_strip` has worked out.
template <class Real>
__device__ inline void emit_crowded_tile(const CellsJob &job, u32 level, const Tile &tile) {
    constexpr u32 N = FETCH<Real>;
    const u32 *moves = job.moves + tile.table_at;
    const Entry *ordered = (const Entry *)job.entries[level % 2] + tile.offset;
    const u32 size = tile.size, mask = (1u << tile.bits) - 1;
#pragma unroll 1
    for (u32 at = thread_id(); at < size; at += N * THREADS) {
        Entry entries[N];
        Record<Real> records[N];
        u32 ranks[N];
        FOR_ITEMS (step, N) entries[step] = ordered[min(at + step * THREADS, size - 1)];
        u32 wraps = job.positions ? wrapping(entries) : 0;
        FOR_ITEMS (step, N) ranks[step] = moves[entries[step].key & mask] + at + step * THREADS;
        fetch(job, entries, records);
        FOR_ITEMS (step, N) {
            if (at + step * THREADS >= size) break;
            job.index[ranks[step]] = records[step].index + job.index_base;
            if (job.positions) store_position(job, ranks[step], records[step].point);
        }
#pragma unroll 1
        for (; wraps; wraps &= wraps - 1) {
            u32 place = at + (__ffs(wraps) - 1) * THREADS;
            if (place < size) store_wrapped<Real>(job, moves[ordered[place].key & mask] + place, ordered[place].source);
        }
    }
}
