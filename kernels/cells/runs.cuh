// Reads a bucket back: its runs, tile after tile, are its entries in the order of their indices.
#pragma once

#include "block.cuh"

// Some of a bucket's runs, shared out so that each thread has a few consecutive ones.
class Runs {
    const u16 *column;
    const Run *list;
    u32 offset, tile_size, stride, begin, end;
    // Before this thread's runs: the entries, and the runs that are not empty.
    u32 entries_before = 0, runs_before = 0;
    Run first_run = {};

    // `skipped` gains the entries of the run's tile that lie in earlier buckets.
    __device__ Run at(u32 number, u32 &skipped) const {
        if (list) return list[number];
        u32 first = column[number * stride], last = column[number * stride + 1];
        return skipped += first, Run{offset + number * tile_size + first, last - first};
    }

  public:
    // The entries of these runs, and those of the same tiles in earlier buckets.
    u32 size, skipped;

    // Takes runs `first` up to `last`, from `list` if it is not null. Each thread may add to `skipped`. Has a barrier.
    __device__ Runs(const Bucket &bucket, const u16 *table, const Run *list, u32 first, u32 last, u32 own_skipped = 0)
        : column(table + bucket.table_at),
          list(list),
          offset(bucket.offset),
          tile_size(bucket.tile_size),
          stride(bucket.table_stride) {
        const u32 thread = thread_id(), lane = thread % WARP, warp = thread / WARP,
                  share = (last - first + THREADS - 1) / THREADS;
        begin = first + thread * share, end = min(begin + share, last);
        u32 entries = 0, runs = 0;
        if (thread < ROOM / WARP) block().heads[thread] = 0;
        const bool has_runs = __any_sync(ALL_LANES, begin < end);
        uint4 sums = {};
        if (has_runs) {
            if (begin < end) first_run = at(begin, own_skipped), entries = first_run.size, runs = entries != 0;
#pragma unroll 4
            for (u32 number = begin + 1; number < end; number++) {
                u32 run_size = at(number, own_skipped).size;
                entries += run_size, runs += run_size != 0;
            }
            sums.x = warp_inclusive_sum(entries), sums.y = warp_inclusive_sum(runs);
        }
        sums.z = warp_sum(own_skipped);
        if (lane == WARP - 1) block().run_totals[warp] = sums;
        __syncthreads();
        uint4 totals = lane < WARPS ? block().run_totals[lane] : uint4{};
        size = warp_sum(totals.x), skipped = warp_sum(totals.z);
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
            Run run = number == begin ? first_run : at(number, unused);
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
__device__ inline void load_marked(const CellsJob &job, u32 level, u32 size, u32 (&keys)[N], u32 (&sources)[N]) {
    using Rank = BlockRank<THREADS, N>;
    FOR_ITEMS (item, N) keys[item] = sources[item] = NO_KEY;
    if (!Rank::warp_has_keys(size)) return;
    const u32 place = Rank::first_place(), lane = place % WARP, first_word = place / WARP,
              lanes_to_here = ~(~1u << lane);
    u32 earlier = 0;
    FOR_ITEMS (step, parts(THREADS * N, WARP * WARP)) {
        if (lane + step * WARP < first_word) earlier += __popc(block().heads[lane + step * WARP]);
    }
    const u32 *offsets = block().run_offsets + warp_sum(earlier) - 1, *heads = block().heads + first_word;
    FOR_ITEMS (item, N) {
        sources[item] = offsets[__popc(heads[item] & lanes_to_here)] + min(place + item * WARP, size - 1);
        offsets += __popc(heads[item]);
    }
    if (level == 0 && block().plan.deal == Deal::RECORDS) {
        FOR_ITEMS (item, N) keys[item] = ((const u32 *)job.entries[0])[sources[item]];
    } else {
        FOR_ITEMS (item, N) {
            Entry entry = ((const Entry *)job.entries[level % 2])[sources[item]];
            keys[item] = entry.key, sources[item] = entry.source;
        }
    }
    Rank::pad(keys, size);
}

// Puts a list's runs, which tiles added as they came, in the order of their tiles, in shared memory.
__device__ inline const Run *sort_list(const Run *list, u32 count) {
    Run *arrived = block().list.arrived, *sorted = block().list.sorted;
    if (thread_id() < count) arrived[thread_id()] = list[thread_id()];
    __syncthreads();
    if (thread_id() < count) {
        u32 place = 0;
        for (u32 other = 0; other < count; other++) place += arrived[other].first < arrived[thread_id()].first;
        sorted[place] = arrived[thread_id()];
    }
    __syncthreads();
    return sorted;
}
