// From heads to offsets: finds the heads if need be, then measures and checks each list.
#pragma once

#include <cub/block/block_scan.cuh>

#include "links_runs.cuh"

// A block's part of a sequence whose running sums are wanted. A short sequence is all the first block's.
struct ScanShare {
    u32 first, end, blocks;

    __device__ explicit ScanShare(u32 count) {
        u32 size = max(parts(parts(count, gridDim.x), LINKS_THREADS), 1) * LINKS_THREADS;
        first = min(blockIdx.x * size, count), end = min(first + size, count), blocks = parts(count, size);
    }

    // Calls `take(i, sum before i)` for each of the block's `value(i)`. `own` is this thread's part of the block's sum.
    template <class Value, class Take>
    __device__ void scan(u32 *block_sums, u32 own, Value value, Take take) const {
        using Scan = cub::BlockScan<u32, LINKS_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
        __shared__ typename Scan::TempStorage storage;
        u32 before = 0, total;
        auto sum_below = [&](u32 part) {
            Scan(storage).ExclusiveSum(part, part, total);
            __syncthreads();
            return part;
        };
        if (blocks > 1) {
            sum_below(own);
            if (threadIdx.x == 0) block_sums[blockIdx.x] = total;
            sync_grid();
            sum_below(threadIdx.x < blockIdx.x ? block_sums[threadIdx.x] : 0);
            before = total;
        }
        for (u32 tile = first; tile < end; tile += LINKS_THREADS, before += total) {
            u32 i = tile + threadIdx.x, below = sum_below(i < end ? value(i) : 0);
            if (i < end) take(i, before + below);
        }
    }
};

// Lists the nodes that no link names, ascending, and returns their number.
__device__ inline u32 find_heads(const FlattenJob &job) {
    const LinkArrays &links = job.links;
    clear_bits(job.marks, links.count);
    if (leads_grid()) job.counts[0] = 0;
    sync_grid();
    FOR_GRID(node, links.count) {
        u32 named = node == links.end_node ? node : next_of(links, node);
        if (is_node(named)) set_bit(job.marks, named);
    }
    sync_grid();
    u32 words = parts(links.count, 32), own = 0;
    auto heads_in = [&](u32 word) { return ~job.marks[word] & ~0u >> (32 - min(links.count - 32 * word, 32)); };
    auto count_in = [&](u32 word) { return __popc(heads_in(word)); };
    ScanShare share(words);
    for (u32 word = share.first + threadIdx.x; word < share.end; word += LINKS_THREADS) own += count_in(word);
    share.scan(job.block_sums, own, count_in, [&](u32 word, u32 list) {
        for (u32 bits = heads_in(word); bits; bits &= bits - 1) job.found_heads[list++] = 32 * word + __ffs(bits) - 1;
        if (word == words - 1) job.counts[0] = list;
    });
    sync_grid();
    return __ldcg(job.counts);
}

__device__ inline u32 head_of(const FlattenJob &job, u32 list) {
    return job.links.heads.first ? read_link(job.links, job.links.heads, list) : job.found_heads[list];
}

// Where a list leads: through its lead, the nodes before the first splitter, and then by that run's jump.
struct Course {
    u32 length, last, first_run = LINKS_END, last_run = LINKS_END;
    // What follows the last node. A node means a cycle, and `last` is then on it.
    u32 after;

    __device__ Course(const FlattenJob &job, u32 list) {
        const LinkRuns &runs = job.runs;
        Walk walk{head_of(job, list)};
        for (bool going = continues(runs, walk.node); going;) going = walk.step(job.links, runs);
        length = walk.length, last = walk.last, after = walk.node;
        if (!walk.met_splitter(runs)) return;
        first_run = walk.node >> runs.group_bits;
        u64 jump = runs.jump[first_run];
        length += jump >> 32, last_run = jump & RUN_MASK, last = runs.last_node[last_run];
        after = next_of(job.links, last);
    }
};

// Fills `start`, and tells each list's last run whose it is. Lists that meet anywhere end at the same node.
__device__ inline void measure_lists(const FlattenJob &job, u32 list_count) {
    const LinkArrays &links = job.links;
    ScanShare share(list_count);
    u32 own = 0;
    for (u32 list = share.first + threadIdx.x; list < share.end; list += LINKS_THREADS) {
        Course course(job, list);
        job.start[list + 1] = course.length, own += course.length;
        if (course.first_run != LINKS_END) {
            enter_run(job, course.first_run), set_bit(job.runs.reached, course.first_run);
            job.runs.ended_list[course.last_run] = list;
        }
        if (course.after == LINKS_END) {
            if (!is_node(course.last) || !set_bit(job.marks, course.last)) continue;
            job.control->failed = 1, atomicMin(&job.control->shared_tail, course.last);
        } else if (is_node(course.after)) {
            fail(job, LINKS_CYCLE, list, course.last);
        } else if (is_node(course.last)) {
            fail(job, LINKS_BAD_LINK, list, read_raw(links, links.next, course.last),
                 pair_of(links.count, course.last));
        } else {
            fail(job, LINKS_BAD_HEAD, list, read_raw(links, links.heads, list), links.count);
        }
    }
    auto length_of = [&](u32 list) { return job.start[list + 1]; };
    share.scan(job.block_sums, own, length_of,
               [&](u32 list, u32 before) { job.start[list + 1] += before + links.index_base; });
}

// Finds two of the lists that end at the shared tail, for the message.
__device__ inline void report_shared_tail(const FlattenJob &job, u32 list_count) {
    LinksControl *control = job.control;
    u32 tail = control->shared_tail;
    if (tail == LINKS_END) return;
    FOR_GRID(list, list_count) {
        if (Course(job, list).last != tail) continue;
        atomicMin(&control->first_sharer, list), atomicMax(&control->last_sharer, list);
    }
    sync_grid();
    if (leads_grid()) fail(job, LINKS_SHARED_TAIL, tail, control->first_sharer, control->last_sharer);
}
