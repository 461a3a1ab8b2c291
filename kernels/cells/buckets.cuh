// What becomes of a bucket: a block finishes it, or it is split again as a segment of the next level.
#pragma once

#include "deal.cuh"
#include "emit.cuh"
#include "records.cuh"
#include "slots.cuh"
#include "tasks.cuh"

// In LevelCounts::settled: some bucket is being split.
constexpr u32 UNSETTLED = 1u << 31;

template <class Real, u32 N, bool WIDE>
__device__ inline void finish_bucket(const CellsJob &job, u32 offset, u32 size) {
    u32 keys[N], sources[N], ranks[N];
    load_marked(job, size, keys, sources);
    const Bucket &bucket = current_task().tile.source;
    if constexpr (WIDE) {
        rank_by_wide_slot(job, bucket, offset, size, keys, ranks);
    } else {
        rank_by_slot(job, bucket, offset, size, keys, ranks);
    }
    if (has_records()) return emit_records<Real>(job, offset, size, sources, ranks);
    stage(keys, sources, ranks, size);
    emit_staged<Real, N>(job, offset, size);
}

// Plans the tiles and buckets that the next level makes of a bucket with too many entries or slots.
__device__ inline void plan_split(const CellsJob &job, const Task &task, const Runs &runs, u32 offset) {
    const Bucket &bucket = task.tile.source;
    const u32 tile_size = block().plan.split_tile, size = runs.size, tiles = parts(size, tile_size),
              level = block().level, thread = thread_id();
    const bool crowded = bucket.slots <= 1u << LAST_DIGIT;
    const Cut cut = crowded
                        ? Cut{0, max(bits_for(bucket.slots), 1u), tiles <= WARPS ? 4u : 0}
                        : cut_toward(last_shift_for(block().plan.room, size, bucket.slots), bucket.slots, SPLIT_DIGIT);
    const u32 buckets = bucket_count(bucket.slots, cut);
    LevelCounts &next = job.progress->levels[level + 1], &claimed = block().claimed;
    if (thread == 0 * WARP) claimed.tiles = atomicAdd(&next.tiles, tiles);
    if (thread == 1 * WARP) claimed.buckets = atomicAdd(&next.buckets, buckets);
    if (thread == 2 * WARP) claimed.table_size = atomicAdd(&next.table_size, tiles * cut.table_stride());
    if (thread == 3 * WARP && crowded) atomicAdd(&next.crowded_segments, 1);
    if (bucket.kind == IN_LIST && thread < bucket.tiles) list_of(job, bucket)[thread] = task.runs[thread];
    __syncthreads();

    Bucket segment = {bucket.first_slot, bucket.slots, offset, tiles, tile_size, claimed.table_size};
    if (thread < buckets) {
        alignas(16) Bucket part = bucket_of(segment, cut, thread);
        copy_whole(job.buckets[(level + 1) % 2][claimed.buckets + thread], part);
    }
    Tile *planned = job.tiles[(level + 1) % 2] + claimed.tiles;
#pragma unroll 1
    for (u32 number = thread; number < tiles; number += THREADS) {
        u32 first = number * tile_size, table_at = segment.table_at + number * cut.table_stride();
        alignas(16)
            Tile tile = {bucket, 0, 0, 0, min(tile_size, size - first), offset + first, table_at, cut.shift, cut.bits};
        copy_whole(planned[number], tile);
    }
    __syncthreads();
    runs.each([&](u32 number, Run run, u32 place) {
        const u32 end = place + run.size;
#pragma unroll 1
        for (u32 tile = place / tile_size, first; (first = tile * tile_size) < end; tile++) {
            if (first >= place) planned[tile].first_run = number, planned[tile].skip = first - place;
            if (min(first + tile_size, size) <= end) planned[tile].last_run = number;
        }
    });
}

// A crowded segment's tiles are ordered by slot. A thread follows one slot down them. Where there are many tiles a
// strip is one warp wide, and each warp takes some of them.
__device__ inline void rank_strip(const CellsJob &job, const Bucket &strip) {
    const u32 width = strip.columns * WARP, thread = thread_id(), slot = thread % width, group = thread / width;
    const u32 share = parts(strip.tiles, THREADS / width), begin = group * share;
    u32 end = slot < strip.slots ? min(begin + share, strip.tiles) : 0, before = 0, own = 0;
    const u16 *column = job.tables[block().level % 2] + strip.table_at + slot;
#pragma unroll 8
    for (u32 tile = begin; tile < end; tile++) {
        u32 first = column[tile * strip.table_stride];
        before += first, own += column[tile * strip.table_stride + 1] - first;
    }
    auto &sums = block().strip;
    sums[0][thread] = before, sums[1][thread] = own;
    __syncthreads();
    u32 rank = strip.offset;
#pragma unroll 4
    for (u32 other = slot; other < THREADS; other += width)
        rank += sums[0][other] + (other < thread ? sums[1][other] : 0);
    if (thread < strip.slots) job.start[strip.first_slot + slot] = rank + job.index_base;
    constexpr u32 BATCH = 8;
    for (u32 batch = begin; batch < end; batch += BATCH) {
        u32 first[BATCH], last[BATCH];
        FOR_ITEMS (step, BATCH) {
            const u16 *cell = column + min(batch + step, end - 1) * strip.table_stride;
            first[step] = cell[0], last[step] = cell[1];
        }
        FOR_ITEMS (step, BATCH) {
            if (batch + step < end)
                job.moves[strip.table_at + slot + (batch + step) * strip.table_stride] = rank - first[step];
            rank += last[step] - first[step];
        }
    }
}

// Tells the other blocks, which may leave without a barrier once every bucket has settled, and finds the next task.
__device__ inline void move_on(const CellsJob &job, bool halve, bool unsettled) {
    const Task &task = current_task();
    const bool has_parts_left = halve || task.tile.source.first_slot + task.tile.source.slots < task.end_slot;
    u32 *settled = &job.progress->levels[block().level].settled;
    if (lane_id() == 0 && unsettled) atomicOr(settled, UNSETTLED);
    if (lane_id() == 0 && !has_parts_left) atomicAdd(settled, 1);
    if (has_parts_left) {
        look_within(halve);
    } else {
        look_ahead<Queue::BUCKETS>(job);
    }
}

template <class Real>
__device__ inline void take_bucket(const CellsJob &job) {
    u32 offset = 0, size = 0;
    bool halve = false, unsettled = true;
    if (const Task &task = current_task(); __any_sync(ALL_LANES, task.tile.source.kind == STRIP)) {
        rank_strip(job, task.tile.source);
    } else {
        const Bucket &bucket = task.tile.source;
        const Runs runs(job, task);
        const u32 room = block().plan.room;
        offset = bucket.offset + runs.skipped;
        // A segment's last bucket may be short of its columns' slots.
        halve = runs.size > room && runs.size <= bucket.columns * room &&
                bucket.slots == bucket.columns * u32(bucket.column_slots);
        unsettled = !halve && (runs.size > room || bucket.slots > 1u << WIDE_BITS);
        if (__any_sync(ALL_LANES, unsettled)) {
            plan_split(job, task, runs, offset);
        } else if (__any_sync(ALL_LANES, runs.size == 0)) {
#pragma unroll 1
            for (u32 slot = thread_id(); slot < bucket.slots; slot += THREADS)
                job.start[bucket.first_slot + slot] = offset + job.index_base;
        } else if (__any_sync(ALL_LANES, !halve)) {
            size = runs.size, runs.mark(0, size);
        }
    }
    if (looks_ahead()) move_on(job, halve, unsettled);
    if (__all_sync(ALL_LANES, size == 0)) return;
    if (__any_sync(ALL_LANES, current_task().tile.source.slots > 1u << LAST_DIGIT))
        return finish_bucket<Real, ITEMS, true>(job, offset, size);
    with_items_for(size, [&](auto items) { finish_bucket<Real, items.COUNT, false>(job, offset, size); });
}

// Orders a tile of a bucket by the next digit, as the first level does with the input.
template <class Real>
__device__ inline void split_tile(const CellsJob &job) {
    u32 keys[ITEMS], sources[ITEMS], ranks[ITEMS], size = current_task().tile.size;
    Runs(job, current_task()).mark(current_task().tile.skip, size);
    if (looks_ahead()) look_ahead<Queue::TILES>(job);

    load_marked(job, size, keys, sources);
    const Tile &tile = current_task().tile;
    BinPair bins =
        BlockRank<THREADS, ITEMS>::rank(keys, ranks, size, tile.shift, tile.bits, block().counters, block().totals);
    write_row(job.tables[(block().level + 1) % 2] + tile.table_at, bins, {tile.shift, tile.bits}, size);
    if (has_records()) return write_records<Real>(job, tile.offset, size, keys, sources, ranks);
    stage(keys, sources, ranks, size);
    write_out<ITEMS>((Entry *)job.entries[(block().level + 1) % 2] + tile.offset, block().staged, size);
}
