// Checks an order, renumbers lists through it and moves arrays by it, as steps of one cooperative launch.
// Arrays move one after another, so that each has the cache to itself while it is read at random.
#include "fault.cuh"
#include "reorder_job.h"
#include "whole_grid.cuh"

namespace {

// A thread's part of one tile: the same word of several rows, `pass_rows` apart.
struct Part {
    u32 first_row, word, pass_rows, rows;

    __device__ u32 row(u32 pass) const { return first_row + pass * pass_rows; }
    __device__ bool has(u32 pass) const { return row(pass) < rows; }
    // A row past the end reads the last one, so that no branch keeps the loads from overlapping.
    __device__ u32 row_to_read(u32 pass) const { return min(row(pass), rows - 1); }
};

// Calls `work` for each of this block's tiles, and with `holds` at least once. Adjacent threads have adjacent words.
// Random reads run faster on some multiprocessors than on others, so the tiles of a long step go to whoever is free.
template <u32 PASSES, class Work>
__device__ void each_tile(const ReorderJob &job, const ReorderStep &step, Work work) {
    __shared__ u32 next_tile[2];
    const u32 words = step.words, rows = step.rows, pass_rows = step.pass_rows, across = parts(words, REORDER_THREADS);
    const u32 own_row = thread_id() / words, own_word = thread_id() % words;
    const u32 end = step.holds ? gridDim.x : step.tiles;
    const bool shared_out = end > 4 * gridDim.x, asks = shared_out && thread_id() == 0;
    u32 tile = blockIdx.x + (blockIdx.x < step.first_block ? gridDim.x : 0) - step.first_block;
    for (u32 turn = 0; tile < end; turn ^= 1) {
        // Each tile draws once, which brings the counter round to zero.
        const u32 drawn = asks ? atomicInc(&job.state->drawn[&step - job.steps], end - 1) : 0;
        u32 down = tile, word = own_word;
        if (across > 1) down = tile / across, word += tile % across * REORDER_THREADS;
        bool idle = own_row >= pass_rows || word >= words;
        work(Part{idle ? rows : down * PASSES * pass_rows + own_row, idle ? 0 : word, pass_rows, rows});
        if (asks) next_tile[turn] = drawn;
        if (shared_out) __syncthreads(), tile = next_tile[turn];
        tile += gridDim.x;
    }
    if (shared_out) __syncthreads();
}

template <u32 PASSES, class Visit>
__device__ void each_pass(Visit visit) {
#pragma unroll
    for (u32 pass = 0; pass < PASSES; pass++) visit(pass);
}

// An entry that is known to be in range, counted from 0.
__device__ u32 checked_entry(const ReorderJob &job, u32 place) {
    return __ldg((const u32 *)(job.entries + u64(place) * job.entry_bytes)) - job.index_base;
}

// Waits for the grid, and says whether this step or an earlier one failed.
__device__ bool has_failed(const ReorderJob &job, u32 step) {
    sync_grid();
    return *(volatile u32 *)&job.state->failed_step - 1 < step;
}

__device__ void fill_scratch(const ReorderJob &job, u64 bytes, u32 word) {
    for (u64 at = grid_thread(); 16 * at < bytes; at += grid_threads())
        ((uint4 *)job.scratch)[at] = {word, word, word, word};
    sync_grid();
}

// With `marks`, also sets the byte of each entry.
template <class Entry>
__device__ void check_range(const ReorderJob &job, u32 step, u8 *marks) {
    constexpr u32 AT_ONCE = REORDER_BYTES_AT_ONCE / sizeof(Entry), TILE = AT_ONCE * REORDER_THREADS;
    const Entry *entries = (const Entry *)job.entries;
    for (u32 first = blockIdx.x * TILE + thread_id(); first < job.count; first += gridDim.x * TILE) {
        Entry picked[AT_ONCE], greatest = 0;
        each_pass<AT_ONCE>([&](u32 k) {
            picked[k] = __ldg(entries + min(first + k * REORDER_THREADS, job.count - 1)) - job.index_base;
            greatest = max(greatest, picked[k]);
        });
        if (greatest >= job.source_count) {
            while (first < job.count - 1 && entries[first] - job.index_base < job.source_count)
                first = min(first + REORDER_THREADS, job.count - 1);
            job.state->failed_step = step;
            return report(job.faults, REORDER_ENTRY_OUT_OF_RANGE, first, entries[first],
                          u64(job.index_base) << 32 | job.source_count);
        }
        if (marks) each_pass<AT_ONCE>([&](u32 k) { marks[picked[k]] = 1; });
    }
}

__device__ bool is_in_range(const ReorderJob &job, u32 step, u8 *marks) {
    job.entry_bytes == 4 ? check_range<u32>(job, step, marks) : check_range<u64>(job, step, marks);
    return !has_failed(job, step);
}

__device__ void report_repeat(const ReorderJob &job) {
    u32 *first_place = (u32 *)job.scratch;
    fill_scratch(job, 4 * u64(job.source_count), ~0u);
    for (u32 place = grid_thread(); place < job.count; place += grid_threads())
        atomicMin(first_place + checked_entry(job, place), place);
    sync_grid();
    for (u32 place = grid_thread(); place < job.count; place += grid_threads()) {
        u32 entry = checked_entry(job, place);
        if (first_place[entry] != place)
            return report(job.faults, REORDER_ENTRY_REPEATED, place, entry + job.index_base, first_place[entry]);
    }
}

// Entries are distinct if they mark as many bytes as there are of them. That takes plain stores, and little cache.
__device__ bool is_distinct(const ReorderJob &job, u32 step) {
    __shared__ u32 block_marked;
    if (threadIdx.x == 0) block_marked = 0;
    if (grid_thread() == 0) job.state->marked = 0;
    fill_scratch(job, job.source_count, 0);
    if (!is_in_range(job, step, job.scratch)) return false;
    u32 marked = 0;
    for (u32 at = grid_thread(); at < parts(job.source_count, 16); at += grid_threads()) {
        uint4 marks = ((uint4 *)job.scratch)[at];
        marked += __popc(marks.x | marks.y << 1 | marks.z << 2 | marks.w << 3);
    }
    marked = warp_sum(marked);
    if (lane_id() == 0) atomicAdd(&block_marked, marked);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(&job.state->marked, block_marked);
    sync_grid();
    if (*(volatile u32 *)&job.state->marked == job.count) return true;
    report_repeat(job);
    if (grid_thread() == 0) job.state->failed_step = step;
    return false;
}

__device__ void invert(const ReorderJob &job) {
    if (job.count < job.source_count) fill_scratch(job, 4 * u64(job.source_count), REORDER_LEFT_OUT);
#pragma unroll 8
    for (u32 place = grid_thread(); place < job.count; place += grid_threads())
        ((u32 *)job.scratch)[checked_entry(job, place)] = place;
    sync_grid();
}

// With `CHANGE`, rewrites a list. Without, reports the indices that could not be rewritten.
template <class Index, bool CHANGE>
__device__ void renumber(const ReorderJob &job, const ReorderStep &list, u32 step) {
    constexpr u32 AT_ONCE = REORDER_BYTES_AT_ONCE / sizeof(Index);
    const u32 old_count = job.inverse ? job.count : job.source_count, base = list.index_base;
    const bool looks_up = old_count > 0 && (CHANGE || (!list.has_none && job.count < old_count));
    each_tile<AT_ONCE>(job, list, [&](Part part) {
        auto address = [&](u32 row) { return (Index *)(list.to + row * list.to_stride) + part.word; };
        Index index[AT_ONCE];
        u32 place[AT_ONCE] = {};
        each_pass<AT_ONCE>([&](u32 k) { index[k] = *address(part.row_to_read(k)); });
        each_pass<AT_ONCE>([&](u32 k) {
            Index old = index[k] - base;
            u32 safe = old < old_count ? old : 0;
            if (looks_up) place[k] = job.inverse ? checked_entry(job, safe) : ((const u32 *)job.scratch)[safe];
        });
        each_pass<AT_ONCE>([&](u32 k) {
            bool nowhere = index[k] - base >= old_count || place[k] == REORDER_LEFT_OUT;
            if (!part.has(k)) return;
            if (CHANGE) {
                *address(part.row(k)) = nowhere ? Index(list.none) : place[k] + base;
            } else if (nowhere && !(list.has_none && index[k] == Index(list.none))) {
                job.state->failed_step = step;
                report(job.faults, REORDER_BAD_INDEX, u64(part.row(k)) * list.words + part.word, index[k], list.label);
            }
        });
    });
}

template <bool CHANGE>
__device__ void renumber(const ReorderJob &job, const ReorderStep &list, u32 step) {
    list.word_bytes == 4 ? renumber<u32, CHANGE>(job, list, step) : renumber<u64, CHANGE>(job, list, step);
}

template <class Word, u32 ACTION>
__device__ void move_words(const ReorderJob &job, const ReorderStep &step) {
    constexpr u32 AT_ONCE = sizeof(Word) <= 4 ? REORDER_BYTES_AT_ONCE / 4 : REORDER_BYTES_AT_ONCE / sizeof(Word);
    const i64 from_stride = step.from_stride, to_stride = step.to_stride;
    each_tile<AT_ONCE>(job, step, [&](Part part) {
        const u8 *from = step.from + part.word * sizeof(Word);
        u8 *to = step.to + part.word * sizeof(Word);
        u32 picked[AT_ONCE];
        Word held[AT_ONCE];
        each_pass<AT_ONCE>(
            [&](u32 k) { picked[k] = ACTION == REORDER_COPY ? 0 : checked_entry(job, part.row_to_read(k)); });
        each_pass<AT_ONCE>([&](u32 k) {
            held[k] =
                *(const Word *)(from + (ACTION == REORDER_GATHER ? picked[k] : part.row_to_read(k)) * from_stride);
        });
        if (step.holds) sync_grid();
        each_pass<AT_ONCE>([&](u32 k) {
            if (part.has(k))
                *(Word *)(to + (ACTION == REORDER_SCATTER ? picked[k] : part.row(k)) * to_stride) = held[k];
        });
    });
}

template <u32 ACTION>
__device__ void move(const ReorderJob &job, const ReorderStep &step) {
    switch (step.word_bytes) {
        case 1:
            return move_words<u8, ACTION>(job, step);
        case 2:
            return move_words<u16, ACTION>(job, step);
        case 4:
            return move_words<u32, ACTION>(job, step);
        case 8:
            return move_words<uint2, ACTION>(job, step);
        default:
            return move_words<uint4, ACTION>(job, step);
    }
}

// Returns false, for the whole grid, if the step was a check and failed.
__device__ bool take_step(const ReorderJob &job, const ReorderStep &step, u32 number) {
    if (step.waits) sync_grid();
    switch (step.action) {
        case REORDER_CHECK_RANGE:
            return is_in_range(job, number, nullptr);
        case REORDER_CHECK_DISTINCT:
            return is_distinct(job, number);
        case REORDER_INVERT:
            return invert(job), true;
        case REORDER_CHECK_LIST:
            return renumber<false>(job, step, number), !has_failed(job, number);
        case REORDER_RENUMBER:
            return renumber<true>(job, step, number), true;
        case REORDER_GATHER:
            return move<REORDER_GATHER>(job, step), true;
        case REORDER_SCATTER:
            return move<REORDER_SCATTER>(job, step), true;
        default:
            return move<REORDER_COPY>(job, step), true;
    }
}

}  // namespace

extern "C" __global__ void __launch_bounds__(REORDER_THREADS, 2) reorder(const __grid_constant__ ReorderJob job) {
    bool passed = job.first_step == 1 || job.state->failed_step - 1 >= job.first_step - 1;
    for (u32 at = 0; passed && at < job.step_count; at++) passed = take_step(job, job.steps[at], job.first_step + at);
    if (passed || !job.is_last) return;
    sync_grid();
    if (grid_thread() == 0) job.state->failed_step = 0;
}
