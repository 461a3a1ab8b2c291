// What becomes of a bucket: a block finishes it, or it is split again as a segment of the next level.
#pragma once

#include "deal.cuh"
#include "emit.cuh"
#include "runs.cuh"

template <u32 N>
__device__ inline void order_by_slot(const CellsJob &job, u32 level, u32 first_slot, u32 slots, u32 offset, u32 size,
                                     u32 bits) {
    u32 keys[N], sources[N];
    load_marked(job, level, size, keys, sources);
    auto bins = stage_in_order(keys, size, {0, bits}, [&](u32 item) { return sources[item]; });
    FOR_ITEMS (half, 2) {
        u32 slot = 2 * thread_id() + half;
        if (slot < slots) job.start[first_slot + slot] = offset + bins.begin[half] + job.index_base;
    }
}

// Plans the tiles and buckets that the next level makes of a bucket with too many entries or slots.
__device__ inline void plan_split(const CellsJob &job, u32 level, const Bucket &bucket, const Runs &runs, u32 offset) {
    u32 size = runs.size, tiles = parts(size, ROOM), side = (level + 1) % 2;
    bool crowded = bucket.slots <= 1u << LAST_DIGIT;
    Cut cut = crowded ? Cut{0, max(bits_for(bucket.slots), 1u)}
                      : cut_toward(last_shift_for(size, bucket.slots), bucket.slots);
    u32 buckets = bucket_count(bucket.slots, cut);
    LevelCounts &next = job.progress->levels[level + 1], &claimed = block().claimed;
    if (thread_id() == 0 * WARP) claimed.tiles = atomicAdd(&next.tiles, tiles);
    if (thread_id() == 1 * WARP) claimed.buckets = atomicAdd(&next.buckets, buckets);
    if (thread_id() == 2 * WARP) claimed.table_size = atomicAdd(&next.table_size, tiles * cut.table_stride());
    if (thread_id() == 3 * WARP && crowded) atomicAdd(&next.crowded_segments, 1);
    __syncthreads();

    Bucket segment = {bucket.first_slot, bucket.slots, offset, tiles, ROOM, claimed.table_size};
    if (thread_id() < buckets) job.buckets[side][claimed.buckets + thread_id()] = bucket_of(segment, cut, thread_id());
    Tile *planned = job.tiles[side] + claimed.tiles;
    for (u32 number = thread_id(); number < tiles; number += THREADS) {
        Tile &tile = planned[number];
        tile.source = bucket, tile.size = min(ROOM, size - number * ROOM), tile.offset = offset + number * ROOM;
        tile.table_at = segment.table_at + number * cut.table_stride(), tile.shift = cut.shift, tile.bits = cut.bits;
    }
    // No run is longer than a tile, so each holds at most one tile's first entry.
    runs.each([&](u32 number, Run run, u32 place) {
        u32 end = place + run.size, low = place / ROOM, high = (end - 1) / ROOM;
        if (high * ROOM >= place) planned[high].first_run = number, planned[high].skip = high * ROOM - place;
        if (low < high) planned[low].last_run = number;
        if (end % ROOM == 0 || end == size) planned[high].last_run = number;
    });
}

// A crowded segment's tiles are ordered by slot. A lane follows one slot down them, a warp some of the tiles.
__device__ inline void rank_strip(const CellsJob &job, u32 level, const Bucket &strip) {
    u32 share = parts(strip.tiles, WARPS), begin = warp_id() * share, lane = lane_id();
    u32 end = lane < strip.slots ? min(begin + share, strip.tiles) : 0, before = 0, own = 0;
    const u16 *column = job.tables[level % 2] + strip.table_at + lane;
#pragma unroll 8
    for (u32 tile = begin; tile < end; tile++) {
        u32 first = column[tile * strip.table_stride];
        before += first, own += column[tile * strip.table_stride + 1] - first;
    }
    auto &sums = block().strip;
    sums[0][warp_id()][lane] = before, sums[1][warp_id()][lane] = own;
    __syncthreads();
    u32 rank = strip.offset;
    for (u32 warp = 0; warp < WARPS; warp++) rank += sums[0][warp][lane] + (warp < warp_id() ? sums[1][warp][lane] : 0);
    if (thread_id() < strip.slots) job.start[strip.first_slot + lane] = rank + job.index_base;
    constexpr u32 BATCH = 8;
    for (u32 batch = begin; batch < end; batch += BATCH) {
        u32 first[BATCH], last[BATCH];
        FOR_ITEMS (step, BATCH) {
            const u16 *cell = column + min(batch + step, end - 1) * strip.table_stride;
            first[step] = cell[0], last[step] = cell[1];
        }
        FOR_ITEMS (step, BATCH) {
            if (batch + step < end)
                job.moves[strip.table_at + lane + (batch + step) * strip.table_stride] = rank - first[step];
            rank += last[step] - first[step];
        }
    }
}

// Returns how many entries of the segment lie before the bucket. For a list, the threads' `skipped` add up to that.
template <class Real>
__device__ inline u32 take_bucket(const CellsJob &job, u32 level, const Bucket &bucket, u32 skipped) {
    if (bucket.kind == STRIP) return rank_strip(job, level, bucket), 0;
    Run *stored = (Run *)job.lists + u64(bucket.table_at) * LIST_RUNS;
    const Run *list = bucket.kind == IN_LIST ? sort_list(stored, bucket.tiles) : nullptr;
    Runs runs(bucket, job.tables[level % 2], list, 0, bucket.tiles, skipped);
    u32 offset = bucket.offset + runs.skipped, size = runs.size, bits = max(bits_for(bucket.slots), 1u);
    if (size > ROOM || bits > LAST_DIGIT) {
        if (list && thread_id() < bucket.tiles) stored[thread_id()] = list[thread_id()];
        plan_split(job, level, bucket, runs, offset);
    } else if (size == 0) {
        for (u32 slot = thread_id(); slot < bucket.slots; slot += THREADS)
            job.start[bucket.first_slot + slot] = offset + job.index_base;
    } else {
        runs.mark(0, size);
        if (size <= THREADS * FEW_ITEMS) {
            order_by_slot<FEW_ITEMS>(job, level, bucket.first_slot, bucket.slots, offset, size, bits);
        } else {
            order_by_slot<ITEMS>(job, level, bucket.first_slot, bucket.slots, offset, size, bits);
        }
        emit_staged<Real>(job, offset, size);
    }
    return runs.skipped;
}

// Orders a tile of a bucket of `level` by the next digit, as the first level does with the input.
__device__ inline void split_tile(const CellsJob &job, u32 level, const Tile &tile) {
    const Run *list =
        tile.source.kind == IN_LIST ? (const Run *)job.lists + u64(tile.source.table_at) * LIST_RUNS : nullptr;
    u32 keys[ITEMS], sources[ITEMS], side = (level + 1) % 2, size = tile.size;
    Cut cut = {tile.shift, tile.bits};
    Runs(tile.source, job.tables[level % 2], list, tile.first_run, tile.last_run + 1).mark(tile.skip, size);
    load_marked(job, level, size, keys, sources);
    auto bins = stage_in_order(keys, size, cut, [&](u32 item) { return sources[item]; });
    write_row(job.tables[side] + tile.table_at, bins, cut, size);
    write_staged<ITEMS>(job.entries[side] + tile.offset, size);
}
