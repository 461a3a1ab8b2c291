// Reads a bucket back: its runs, tile after tile, are its entries in the order of their indices.
#pragma once

#include "block.cuh"

// Finds the runs of a bucket of the current level in the table.
class Column {
    const u16 *column;
    u32 offset, tile_size, stride, columns;

  public:
    __device__ Column(const CellsJob &job, const Bucket &bucket)
        : column(job.tables[block().level % 2] + bucket.table_at),
          offset(bucket.offset),
          tile_size(bucket.tile_size),
          stride(bucket.table_stride),
          columns(bucket.columns) {}

    // `skipped` gains the entries of the run's tile that lie in earlier buckets.
    __device__ Run run(u32 number, u32 &skipped) const {
        u32 first = column[number * stride], last = column[number * stride + columns];
        return skipped += first, Run{offset + number * tile_size + first, last - first};
    }
};

// A task's runs, shared out so that each thread has a few consecutive ones.
class Runs {
    Column column;
    u32 begin, end;
    // Before this thread's runs: the entries, and the runs that are not empty.
    u32 entries_before = 0, runs_before = 0;
    Run first_run = {};

  public:
    // The entries of these runs, and those of the same tiles in earlier buckets.
    u32 size, skipped;

    // Has a barrier.
    __device__ Runs(const CellsJob &job, const Task &task) : column(job, task.tile.source) {
        const u32 first = task.tile.first_run, last = task.tile.last_run + 1;
        u32 own_skipped = 0;
        const u32 thread = thread_id(), lane = thread % WARP, warp = thread / WARP,
                  share = (last - first + THREADS - 1) / THREADS;
        begin = first + thread * share, end = min(begin + share, last);
        u32 entries = 0, runs = 0;
        if (thread < ROOM / WARP) block().heads[thread] = 0;
        const bool has_runs = __any_sync(ALL_LANES, begin < end);
        uint4 sums = {};
        if (has_runs) {
            if (begin < end) first_run = task.has_runs ? task.runs[thread] : column.run(begin, own_skipped);
            entries = first_run.size, runs = entries != 0;
#pragma unroll 8
            for (u32 number = begin + 1; number < end; number++) {
                u32 run_size = column.run(number, own_skipped).size;
                entries += run_size, runs += run_size != 0;
            }
            sums.x = warp_inclusive_sum(entries), sums.y = warp_inclusive_sum(runs), sums.z = warp_sum(own_skipped);
        }
        if (lane == WARP - 1) block().run_totals[warp] = sums;
        __syncthreads();
        uint4 totals = lane < WARPS ? block().run_totals[lane] : uint4{};
        size = warp_sum(totals.x), skipped = task.skipped + warp_sum(totals.z);
        if (has_runs) {
            entries_before = sums.x - entries + warp_sum(lane < warp ? totals.x : 0);
            runs_before = sums.y - runs + warp_sum(lane < warp ? totals.y : 0);
        }
    }

    // Calls `visit(number, run, place)` for this thread's runs that are not empty; `place` counts entries.
    template <class Visit>
    __device__ void each(Visit visit) const {
#pragma unroll 1
        for (u32 number = begin, place = entries_before, unused = 0; number < end; number++) {
            Run run = number == begin ? first_run : column.run(number, unused);
            if (run.size) visit(number, run, place);
            place += run.size;
        }
    }

    // Notes where `count` entries lie, from `skip` into the first run on, for `load_marked`. Has a barrier.
    __device__ void mark(u32 skip, u32 count) const {
        u32 marked = runs_before;
        each([&](u32, Run run, u32 place) {
            u32 head = max(place, skip) - skip;
            if (head >= count) return;
            atomicOr(&block().heads[head / WARP], 1u << head % WARP);
            block().run_offsets[marked++] = run.first - (place - skip);
        });
        __syncthreads();
    }
};

// An entry's run is the number of heads up to it.
template <u32 N>
__device__ inline void load_marked(const CellsJob &job, u32 size, u32 (&keys)[N], u32 (&sources)[N]) {
    using Rank = BlockRank<THREADS, N>;
    FOR_ITEMS (item, N) keys[item] = sources[item] = NO_KEY;
    if (!Rank::warp_has_keys(size)) return;
    const u32 place = Rank::first_place(), lane = place % WARP, first_word = place / WARP,
              lanes_to_here = ~(~1u << lane);
    u32 earlier = 0;
    FOR_ITEMS (step, parts(THREADS * N, WARP * WARP)) {
        if (lane + step * WARP < first_word) earlier += __popc(block().heads[lane + step * WARP]);
    }
    const auto *entries = (const Entry *)job.entries[block().level % 2];
    const u32 *offsets = block().run_offsets + warp_sum(earlier) - 1, *heads = block().heads + first_word;
    FOR_ITEMS (item, N) {
        sources[item] = offsets[__popc(heads[item] & lanes_to_here)] + min(place + item * WARP, size - 1);
        offsets += __popc(heads[item]);
    }
    const Format format = format_at(block().level);
    if (format == Format::ENTRY) {
        FOR_ITEMS (item, N) {
            Entry entry = entries[sources[item]];
            keys[item] = entry.key, sources[item] = entry.source;
        }
    } else if (format == Format::SHORT_KEY) {
        FOR_ITEMS (item, N) keys[item] = ((const u16 *)entries)[sources[item]];
    } else {
        FOR_ITEMS (item, N) keys[item] = ((const u32 *)entries)[sources[item]];
        if (format == Format::PACKED)
            FOR_ITEMS (item, N) sources[item] += (keys[item] >> PACKED_KEY_BITS) % (2 * PACKED_BIAS) - PACKED_BIAS;
    }
    Rank::pad(keys, size);
}
