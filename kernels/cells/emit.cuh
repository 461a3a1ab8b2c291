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
        FOR_ITEMS (step, N)
            records[step] = ((const Record<Real> *)job.records[block().level % 2])[entries[step].source];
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

// The steps of a thread that writes a finished bucket: places `at`, and each further THREADS on, of which the first
// may lie before the bucket and the last after it. A warp's places make up whole lines of the results.
template <class Real, u32 N>
struct Steps {
    u32 offset, size, at;

    __device__ bool is_inside(u32 step) const { return at + step * THREADS < size; }
    __device__ Entry entry(u32 place) const { return block().staged[min(place, size - 1)]; }

    __device__ void store_index(const CellsJob &job, u32 step, u32 index) const {
        if (is_inside(step)) __stcs(job.index + (offset + at) + step * THREADS, index + job.index_base);
    }

    // A warp's 32 triples leave as three lines. In line `line` this lane has part `(lane - line) mod 3` of a point.
    __device__ void store_lines(const CellsJob &job, const Real (&lines)[N][3]) const {
        const u32 lane = lane_id(), word = 3 * (at - lane) + lane;
        Real *to = (Real *)job.positions + 3 * u64(offset + at - lane) + lane;
        FOR_ITEMS (step, N)
            FOR_ITEMS (line, 3) {
                u32 further = 3 * step * THREADS + line * WARP;
                if (word + further < 3 * size) __stcs(to + further, lines[step][line]);
            }
    }

    // Each lane reads the very words that it stores, so that one load serves a point's three parts.
    __device__ void copy_triples(const CellsJob &job) const {
        const u32 lane = lane_id();
        const auto reader = PointReader<Real>(job.points).descending_from(lane % 3);
        Real lines[N][3];
        FOR_ITEMS (line, 3) {
            const u32 first = at - lane + (line * WARP + lane) / 3;
            FOR_ITEMS (step, N) lines[step][line] = reader.part(line, entry(first + step * THREADS).source);
        }
        store_lines(job, lines);
    }

    __device__ void copy_pairs(const CellsJob &job) const {
        const PointReader<Real> reader(job.points);
        Pair<Real> pairs[N], *to = (Pair<Real> *)job.positions + (offset + at);
        FOR_ITEMS (step, N) {
            u32 index = entry(at + step * THREADS).source;
            pairs[step] = {reader.part(0, index), reader.part(1, index)};
        }
        FOR_ITEMS (step, N)
            if (is_inside(step)) to[step * THREADS] = pairs[step];
    }

    __device__ void write(const CellsJob &job) const {
        u32 wraps = 0;
        FOR_ITEMS (step, N) {
            Entry found = entry(at + step * THREADS);
            store_index(job, step, found.source), wraps = __funnelshift_l(found.key, wraps, 1);
        }
        if (!job.positions) return;
        if (job.points.dimensions == 3) {
            copy_triples(job);
        } else {
            copy_pairs(job);
        }
        __syncwarp();
#pragma unroll 1
        for (; wraps; wraps &= wraps - 1) {
            u32 place = at + (N - __ffs(wraps)) * THREADS;
            if (place < size) store_wrapped<Real>(job, offset + place, block().staged[place].source);
        }
    }
};

// Writes a finished bucket that was ranked with COUNT items a thread. Most take one round of loads.
template <class Real, u32 COUNT>
__device__ inline void emit_staged(const CellsJob &job, u32 offset, u32 size) {
    constexpr u32 MOST = sizeof(Real) == 4 ? 9 : 5, N = COUNT < MOST ? COUNT : MOST;
#pragma unroll 1
    for (int at = thread_id() - offset % WARP; __any_sync(ALL_LANES, at < int(size)); at += N * THREADS) {
        Steps<Real, N>{offset, size, u32(at)}.write(job);
    }
}

// Writes a stretch of a crowded segment's tile, whose ranks `rank_strip` has worked out.
template <class Real>
__device__ inline void emit_crowded(const CellsJob &job, const Tile &tile, u32 stretch) {
    constexpr u32 N = FETCH<Real>;
    const u32 *moves = job.moves + tile.table_at;
    const u32 offset = tile.offset, size = tile.size, mask = (1u << tile.bits) - 1,
              at = stretch * N * THREADS + thread_id();
    if (at >= size) return;
    // With records, only a later level is crowded.
    auto entry = [&, from = job.entries[block().level % 2], is_short = block().plan.deal == Deal::RECORDS](u32 place) {
        return is_short ? Entry{((const u16 *)from)[offset + place], offset + place}
                        : ((const Entry *)from)[offset + place];
    };
    Entry entries[N];
    Record<Real> records[N];
    u32 ranks[N];
    FOR_ITEMS (step, N) entries[step] = entry(min(at + step * THREADS, size - 1));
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
        if (place < size) store_wrapped<Real>(job, moves[entry(place).key & mask] + place, entry(place).source);
    }
}
