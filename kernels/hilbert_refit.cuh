// Orders each long run of equal keys along a curve of its own, as src/hilbert/cpu/refit.rs does.
//
// Only the device knows the runs, so one kernel finds, refits and sorts them for as long as there are any. A run is
// cut into tiles, a warp each. An element is its new key above its entry in the order, so all differ and any sort of
// them is stable: tiles are sorted in registers, and then merged pairwise between two arrays.
#pragma once

#include <cellfold/hilbert.h>

#include <cellfold/sort.cuh>

#include "hilbert_job.h"
#include "points.cuh"
#include "whole_grid.cuh"

constexpr u32 REFIT_LANE_ELEMENTS = 16, REFIT_TILE = WARP * REFIT_LANE_ELEMENTS;
constexpr u64 REFIT_PADDING = ~u64(0);

// Maps the bits of doubles to integers that order alike, and back.
__device__ inline i64 flip_negative(i64 bits) { return bits ^ i64(u64(bits >> 63) >> 1); }

// `Places::find` of the CPU back end.
__device__ inline void refit_place(const HilbertFinishJob &job, bool periodic, u32 entry, double (&place)[3]) {
    double position[3];
    auto widen = [&](auto point) { position[0] = point.x, position[1] = point.y, position[2] = point.z; };
    u32 index = entry - job.index_base;
    job.scalar_bytes == 4 ? widen(load_point<float>(job.points, index)) : widen(load_point<double>(job.points, index));
    cellfold_location location = {};
    if (periodic) cellfold_grid_locate(job.grid, position, &location);
#pragma unroll
    for (u32 a = 0; a < 3; a++) {
        const cellfold_grid_axis &axis = job.grid->axes[a];
        place[a] =
            0.5 * (cellfold_dot_(axis.normal, position) - (location.image[a] ? location.image[a] * axis.height : 0));
        if (!isfinite(place[a])) place[a] = 0;
    }
}

// The first place from `low` up to `high` where `holds` fails, if it holds for a prefix.
template <class Holds>
__device__ inline u32 partition_point(u32 low, u32 high, Holds holds) {
    while (low < high) {
        u32 middle = low + (high - low) / 2;
        holds(middle) ? low = middle + 1 : high = middle;
    }
    return low;
}

// Two ascending arrays as one bitonic tile: the first, padding, and then the second backwards.
struct Valley {
    using Element = cellfold::sort_detail::Item<unsigned long long, cellfold::sort_detail::NoValue>;
    const u64 *first, *second;
    u64 *merged;
    u32 first_count, second_count;

    __device__ Element load_if(bool, u32 at) const {
        u32 back = REFIT_TILE - 1 - at;
        return {at < first_count ? first[at] : back < second_count ? second[back] : REFIT_PADDING};
    }

    __device__ void store(u32 at, Element element) const {
        if (at < first_count + second_count) merged[at] = element.key;
    }
};

// One warp's share of a run.
struct RunTile {
    HilbertRun *run;
    u32 start, length;  // the run's
    u32 first, end;     // the tile's, within the run

    __device__ u32 merges() const { return bits_for(parts(length, REFIT_TILE)); }
    __device__ double bound(u32 which) const { return __longlong_as_double(flip_negative(run->least[which])); }

    // Infinite if the points coincide, and the run is left alone.
    __device__ double scale(u32 levels) const {
        double side = 0;
        for (u32 a = 0; a < 3; a++) side = fmax(side, -bound(3 + a) - bound(a));
        return (1u << levels) / side;
    }
};

class Refit {
  public:
    __device__ Refit(const HilbertFinishJob &job, u32 round)
        : job(job),
          round(round),
          levels(HILBERT_REFIT_BITS / job.points.dimensions),
          runs(job.runs + round % 2 * job.most_runs) {}

    // Adds the long run that has an element in the `SAMPLE` after `at`, if that is the run's first such stretch.
    // `key` gives the keys from `low` up to `high`.
    template <class KeyAt>
    __device__ void look_for_run(u32 low, u32 high, u32 at, KeyAt key) const {
        if (at + SAMPLE >= high) return;
        auto own = key(at);
        if (key(at + SAMPLE) != own || (at > low && key(at - SAMPLE) == own)) return;
        u32 start = partition_point(at > low ? at - SAMPLE : at, at, [&](u32 other) { return key(other) != own; });
        u32 length = partition_point(at, high, [&](u32 other) { return key(other) == own; }) - start;
        if (length <= HILBERT_LONGEST_RUN) return;
        u64 before =
            atomicAdd((unsigned long long *)&job.state->found[round], u64(1) << 32 | parts(length, REFIT_TILE));
        runs[before >> 32] = {
            {INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX}, start, length, u32(before)};
    }

    // Returns whether there were any runs.
    __device__ bool run() {
        sync_grid();
        found = *(volatile u64 *)&job.state->found[round];
        if (!found) return false;
        periodic = job.grid->axes[0].periodic | job.grid->axes[1].periodic | job.grid->axes[2].periodic;
        each_tile([&](const RunTile &tile) { add_bounds(tile); });
        sync_grid();
        each_spread_tile([&](const RunTile &tile) { sort_tile(tile); });
        sync_grid();
        for (u32 merge = 0, merges = *(volatile u32 *)&job.state->merges[round]; merge < merges; merge++) {
            each_spread_tile([&](const RunTile &tile) { merge_tile(tile, merge); });
            sync_grid();
        }
        each_spread_tile([&](const RunTile &tile) { finish_tile(tile); });
        return true;
    }

    // A long run holds two neighbors among every so many keys.
    static constexpr u32 SAMPLE = HILBERT_LONGEST_RUN / 2;

  private:
    const HilbertFinishJob &job;
    const u32 round, levels;
    HilbertRun *const runs;
    u64 found;
    bool periodic;

    template <class Work>
    __device__ void each_tile(Work work) const {
        for (u32 tile = grid_thread() / WARP; tile < u32(found); tile += grid_threads() / WARP) {
            HilbertRun *run =
                runs + partition_point(1, found >> 32, [&](u32 r) { return runs[r].first_tile <= tile; }) - 1;
            u32 first = (tile - u32(run->first_tile)) * REFIT_TILE;
            work(RunTile{run, run->start, run->length, first, min(first + REFIT_TILE, run->length)});
        }
    }

    template <class Work>
    __device__ void each_spread_tile(Work work) const {
        each_tile([&](const RunTile &tile) {
            if (isfinite(tile.scale(levels))) work(tile);
        });
    }

    // Where a run's elements are with this many merges to go.
    __device__ u64 *elements(const RunTile &tile, u32 merges_left) const {
        return (merges_left % 2 ? job.spare : job.sorted_keys) + tile.start;
    }

    __device__ void add_bounds(const RunTile &tile) const {
        double least[6] = {INFINITY, INFINITY, INFINITY, INFINITY, INFINITY, INFINITY}, place[3];
        for (u32 at = tile.first + lane_id(); at < tile.end; at += WARP) {
            refit_place(job, periodic, job.order[tile.start + at], place);
#pragma unroll
            for (u32 a = 0; a < 3; a++)
                least[a] = fmin(least[a], place[a]), least[3 + a] = fmin(least[3 + a], -place[a]);
        }
#pragma unroll
        for (u32 which = 0; which < 6; which++) {
            double value = least[which];
            for (u32 step = WARP / 2; step; step /= 2) value = fmin(value, __shfl_xor_sync(ALL_LANES, value, step));
            long long ordered = flip_negative(__double_as_longlong(value)), *all = (long long *)&tile.run->least[which];
            if (lane_id() == 0 && ordered < *(volatile long long *)all) atomicMin(all, ordered);
        }
    }

    __device__ void sort_tile(const RunTile &tile) const {
        const double scale = tile.scale(levels), low[3] = {tile.bound(0), tile.bound(1), tile.bound(2)};
        u64 *own = elements(tile, tile.merges());
        for (u32 at = tile.first + lane_id(); at < tile.end; at += WARP) {
            u32 entry = job.order[tile.start + at], dimensions = job.points.dimensions, cell[3];
            double place[3];
            refit_place(job, periodic, entry, place);
#pragma unroll
            for (u32 a = 0; a < 3; a++) cell[a] = min(u32((place[a] - low[a]) * scale), (1u << levels) - 1);
            u64 key =
                job.morton ? cellfold_morton_key(dimensions, cell) : cellfold_hilbert_key(dimensions, levels, cell);
            own[at] = key << 32 | entry;
        }
        cellfold::warp_sort(own + tile.first, tile.end - tile.first);
        if (tile.first == 0 && lane_id() == 0 && tile.merges()) atomicMax(&job.state->merges[round], tile.merges());
    }

    // Fills the tile from the two sorted stretches that hold its elements between them.
    __device__ void merge_tile(const RunTile &tile, u32 merge) const {
        if (merge >= tile.merges()) return;
        u32 width = REFIT_TILE << merge, begin = tile.first & ~(2 * width - 1), rest = tile.length - begin;
        u32 first_count = min(width, rest), second_count = min(width, rest - first_count);
        const u64 *first = elements(tile, tile.merges() - merge) + begin, *second = first + first_count;
        // Even lanes find how many of the first come before the tile, and odd lanes before its end.
        u32 rank = (lane_id() % 2 ? tile.end : tile.first) - begin;
        u32 taken = partition_point(rank - min(rank, second_count), min(rank, first_count),
                                    [&](u32 at) { return first[at] < second[rank - 1 - at]; });
        u32 before = __shfl_sync(ALL_LANES, taken, 0), count = __shfl_sync(ALL_LANES, taken, 1) - before;
        Valley valley = {first + before, second + (tile.first - begin - before),
                         elements(tile, tile.merges() - merge - 1) + tile.first, count, tile.end - tile.first - count};
        cellfold::sort_detail::Tile<Valley, REFIT_LANE_ELEMENTS>{int(lane_id()), 1}.merge(valley, REFIT_TILE);
    }

    __device__ void finish_tile(const RunTile &tile) const {
        const u64 *sorted = job.sorted_keys;
        for (u32 at = tile.start + tile.first + lane_id(); at < tile.start + tile.end; at += WARP)
            job.order[at] = u32(sorted[at]);
        static_assert(REFIT_TILE == WARP * SAMPLE);
        if (round + 1 == HILBERT_MOST_REFITS) return;
        Refit(job, round + 1)
            .look_for_run(tile.start, tile.start + tile.length, tile.start + tile.first + SAMPLE * lane_id(),
                          [=](u32 at) { return u32(sorted[at] >> 32); });
    }
};

// The order is whole for every thread when this returns.
__device__ inline void refit_long_runs(const HilbertFinishJob &job) {
    for (u32 at = Refit::SAMPLE * grid_thread(); at < job.points.count; at += Refit::SAMPLE * grid_threads())
        Refit(job, 0).look_for_run(0, job.points.count, at, [&](u32 other) { return job.sorted_keys[other]; });
    u32 rounds = 0;
    while (rounds < HILBERT_MOST_REFITS && Refit(job, rounds).run()) rounds++;
    if (rounds == HILBERT_MOST_REFITS) sync_grid();
    if (grid_thread() < rounds) job.state->found[grid_thread()] = job.state->merges[grid_thread()] = 0;
}
