// What becomes of a bucket: a block finishes it, or it is split again as a segment of the next level.
#pragma once

#include "deal.cuh"
#include "emit.cuh"
#include "records.cuh"
#include "slots.cuh"
#include "tasks.cuh"

// In LevelCounts::settled: some bucket is being split.
constexpr u32 UNSETTLED = 1u << 31;

__device__ inline bool is_wide(const Bucket &bucket) { return __any_sync(ALL_LANES, bucket.slots > 1u << LAST_DIGIT); }

template <class Real, u32 N>
__device__ inline void finish_bucket(const CellsJob &job, u32 offset, u32 size) {
    u32 keys[N], sources[N], ranks[N];
    load_marked(job, size, keys, sources);
    const Bucket &bucket = current_task().tile.source;
    if (N == ITEMS && is_wide(bucket)) {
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
    const Cut cut = crowded ? Cut{0, max(bits_for(bucket.slots), 1u)}
                            : cut_toward(last_shift_for(block().plan.room, size, bucket.slots), bucket.slots, 9);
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

// A crowded segment's tiles are ordered by slot. A lane follows one slot down them, a warp some of the tiles.
__device__ inline void rank_strip(const CellsJob &job, const Bucket &strip) {
    u32 share = parts(strip.tiles, WARPS), begin = warp_id() * share, lane = lane_id();
    u32 end = lane < strip.slots ? min(begin + share, strip.tiles) : 0, before = 0, own = 0;
    const u16 *column = job.tables[block().level % 2] + strip.table_at + lane;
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
    if (__any_sync(ALL_LANES, size))
        with_items_for(is_wide(current_task().tile.source) ? ROOM : size,
                       [&](auto items) { finish_bucket<Real, items.COUNT>(job, offset, size); });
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
