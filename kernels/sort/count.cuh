// Chooses a run's digit, counts it in each piece, and adds up the pieces.
#pragma once

#include "deal.cuh"
#include "runs.cuh"

static_assert(SORT_DIGITS == THREADS && SORT_DIGITS == 1 << SORT_DIGIT_BITS, "a thread for each digit");

__device__ inline u32 *piece_counts(const SortJob &job, u32 block) {
    return job.piece_counts + size_t(piece.run_number + block) * SORT_DIGITS;
}

__device__ inline u64 *piece_extent(const SortJob &job, u32 block) {
    return job.piece_extents + 2 * size_t(piece.run_number + block);
}

// A group's counts add up those pieces of its blocks whose run goes on into the next block.
__device__ inline u32 *group_counts(u32 block) { return level.groups + block / SORT_GROUP_BLOCKS * SORT_DIGITS; }

// A piece's tiles have consecutive rows in the job's tile counts, which no other piece's overlap.
__device__ inline u32 first_tile_row(const SortJob &job) {
    return (piece.run.position + piece.begin - piece.run.begin) / job.capacity + piece.run_number + blockIdx.x;
}

template <class Key>
__device__ inline void count_tile(const SortJob &job, SortTile tile, Digit<Key> digit, u32 *counts,
                                  Extent<Key> &extent) {
    Slice<ITEMS<Key>> slice(tile.size);
    if (slice.is_empty()) return;
    Key keys[ITEMS<Key>];
    slice.load(keys_in<Key>(job, tile.place) + tile.begin, keys);
    to_ordered(job, keys);
#pragma unroll
    for (Key key : keys) extent.add(key);
    digit.with_function([&](auto digit_of) {
        // A key past the declared bits lies outside the run's bounds.
        auto count_of = [&](Key key) { return counts + digit_of(key - digit.low) % SORT_DIGITS; };
#pragma unroll
        for (Key key : keys) atomicAdd(count_of(key), 1);
        // Takes back the repeats of the last key.
        u32 repeats = slice.warp_first + ITEMS<Key> * WARP - tile.size;
        if (!slice.is_full() && lane_id() == WARP - 1) atomicSub(count_of(keys[ITEMS<Key> - 1]), repeats);
    });
}

// Each tile's row but the first gets the counts of the piece's earlier tiles.
template <class Key>
__device__ inline void count_piece(const SortJob &job) {
    // The tiles of a batch have their own counts in shared memory, so no barrier parts them.
    constexpr u32 BATCH = 16;
    const SortRun &run = piece.run;
    auto digit = Digit<Key>::of(job, run, level.depth, level.is_brief());
    Extent<Key> extent;
    u32 *counts = shared_keys<u32>(), count = 0, tiles = parts(piece.size, job.capacity);
#pragma unroll 1
    for (u32 first = 0; first < tiles; first += BATCH) {
        u32 batch = min(tiles - first, BATCH);
#pragma unroll 1
        for (u32 tile = 0; tile < batch; tile++) counts[tile * SORT_DIGITS + thread_id()] = 0;
        __syncthreads();
#pragma unroll 1
        for (u32 tile = 0, done = first * job.capacity; tile < batch; tile++, done += job.capacity) {
            SortTile keys{piece.begin + done, min(piece.size - done, job.capacity), run.place};
            count_tile(job, uniform(keys), digit, counts + tile * SORT_DIGITS, extent);
        }
        __syncthreads();
#pragma unroll 1
        for (u32 tile = 0; tile < batch && thread_id() >> digit.bits == 0; tile++) {
            if (first + tile > 0) tile_counts(job, first_tile_row(job) + first + tile)[thread_id()] = count;
            count += counts[tile * SORT_DIGITS + thread_id()];
        }
    }
    extent = extent.of_block();
    if (extent.high > Key(job.key_mask) && run.place == SORT_INPUT)
        report_wide_keys<Key>(job, piece.begin + thread_id(), piece.begin + piece.size, THREADS);
    if (thread_id() < 2) piece_extent(job, blockIdx.x)[thread_id()] = thread_id() ? extent.high : extent.low;
    if (thread_id() >> digit.bits) return;
    piece_counts(job, blockIdx.x)[thread_id()] = count;
    bool goes_on = piece.begin + piece.size < run.begin + run.size;
    if (goes_on && count) atomicAdd(group_counts(blockIdx.x) + thread_id(), count);
}

// What all the pieces of a run have found. The counts are those of this thread's digit.
template <class Key>
struct RunTotals {
    Extent<Key> extent;
    u32 count = 0, in_earlier_pieces = 0;

    RunTotals() = default;

    // May have barriers.
    __device__ RunTotals(const SortJob &job, u32 bits) {
        const SortRun &run = piece.run;
        u32 first = run.position / level.share, last = (run.position + run.size - 1) / level.share;
        if (last - first < BATCH) {
            if (first + lane_id() <= last) extent = extent_of(job, first + lane_id());
            if (last - first < FEW)
                add_rows<FEW>(bits, last - first + 1, blockIdx.x - first, Adjacent{piece_counts(job, first)});
            else
                add_rows<BATCH>(bits, last - first + 1, blockIdx.x - first, Adjacent{piece_counts(job, first)});
            extent = extent.of_warp();
            return;
        }
        constexpr u32 GROUP = SORT_GROUP_BLOCKS;
        // The rows to add: a group's if all its blocks lie on one side of this one, and otherwise each block's.
        __shared__ const u32 *rows[SORT_MOST_BLOCKS / GROUP + 3 * GROUP];
        u32 block = first + thread_id(), leader = block / GROUP * GROUP;
        bool grouped = leader >= first && leader + GROUP <= last && leader != blockIdx.x / GROUP * GROUP;
        bool has_row = block <= last && (!grouped || block == leader);
        if (block <= last) extent = extent_of(job, block);
        u32 row_count = __syncthreads_count(has_row), row = block_exclusive_sum(has_row);
        if (has_row) rows[row] = grouped ? group_counts(block) : piece_counts(job, block);
        u32 earlier_rows = __syncthreads_count(has_row && block < blockIdx.x);
#pragma unroll 1
        for (u32 batch = 0; batch < row_count; batch += BATCH)
            add_rows<BATCH>(bits, row_count - batch, earlier_rows - batch, rows + batch);
        extent = extent.of_block();
    }

  private:
    static constexpr u32 FEW = 4, BATCH = 24;

    struct Adjacent {
        const u32 *first;
        __device__ const u32 *operator[](u32 row) const { return first + row * SORT_DIGITS; }
    };

    __device__ static Extent<Key> extent_of(const SortJob &job, u32 block) {
        return {Key(piece_extent(job, block)[0]), Key(piece_extent(job, block)[1])};
    }

    template <int MOST, class Rows>
    __device__ void add_rows(u32 bits, int row_count, int earlier_rows, Rows rows) {
        u32 digit = thread_id(), counts[MOST];
        if (digit >> bits) return;
#pragma unroll
        for (int row = 0; row < MOST; row++) counts[row] = row < row_count ? __ldcg(rows[row] + digit) : 0;
#pragma unroll
        for (int row = 0; row < MOST; row++)
            count += counts[row], in_earlier_pieces += row < earlier_rows ? counts[row] : 0;
    }
};
