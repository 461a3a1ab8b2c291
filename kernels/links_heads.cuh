// From heads to offsets: finds the heads if need be, then measures and checks each list.
#pragma once

#include "links_jumps.cuh"
#include "links_scan.cuh"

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
    share.scan(job.block_sums, own, count_in, [&](u32 word, u32 end) {
        u32 list = end - count_in(word);
        for (u32 bits = heads_in(word); bits; bits &= bits - 1) job.found_heads[list++] = 32 * word + __ffs(bits) - 1;
        if (word == words - 1) job.counts[0] = end;
    });
    sync_grid();
    return __ldcg(job.counts);
}

__device__ inline u32 head_of(const FlattenJob &job, u32 list) {
    return job.links.heads.first ? decoded(job.links, __ldg(entry_of(job.links.heads, list))) : job.found_heads[list];
}

// Turns the length that follows each list's entry in `start` into its end, and lets the grid see it.
__device__ inline void sum_lengths(const FlattenJob &job, ScanShare share, u32 own) {
    auto length_of = [&](u32 list) { return job.start[list + 1]; };
    auto take = [&](u32 list, u32 end) { job.start[list + 1] = end + job.links.index_base; };
    share.scan(job.block_sums, own, length_of, take);
    sync_grid();
}

// Where a list leads: through its lead, the nodes before the first splitter, and then by that run's jump.
struct Course {
    u32 length, last, first_run = LINKS_END, last_run = LINKS_END;
    // What follows the last node. A node means a cycle, and `last` is then on it.
    u32 after;

    __device__ Course(const FlattenJob &job, const Hubs &hubs, u32 list) {
        const LinkRuns &runs = job.runs;
        Walk walk(job.links, head_of(job, list));
        u32 unlogged[LINKS_CHUNK];
        for (bool going = continues(runs, walk.node); going;) going = walk.advance(job.links, runs, unlogged);
        length = walk.length, last = walk.last, after = walk.node;
        if (!walk.met_splitter(runs)) return;
        first_run = walk.node >> runs.group_bits;
        u64 jump = hubs.final_jump(job, first_run);
        length += jump >> 32, last_run = u32(jump) & ~FINAL, last = runs.last_node[last_run];
        after = next_of(job.links, last);
    }
};

// Fills `start`, and tells each list's last run whose it is. Lists that meet anywhere end at the same node.
__device__ inline void measure_lists(const FlattenJob &job, const Hubs &hubs, u32 list_count) {
    const LinkArrays &links = job.links;
    ScanShare share(list_count);
    u32 own = 0;
    for (u32 list = share.first + threadIdx.x; list < share.end; list += LINKS_THREADS) {
        Course course(job, hubs, list);
        job.start[list + 1] = course.length, own += course.length;
        if (course.first_run != LINKS_END) {
            if (job.runs.predecessor[course.first_run] != LINKS_END) job.control->merged = 1;
            set_bit(job.runs.reached, course.first_run);
            job.runs.ended_list[course.last_run] = list;
        }
        if (course.after == LINKS_END) {
            if (!is_node(course.last) || !set_bit(job.marks, course.last)) continue;
            job.control->failed = 1, atomicMin(&job.control->shared_tail, course.last);
        } else if (is_node(course.after)) {
            fail(job, LINKS_CYCLE, list, course.last);
        } else if (is_node(course.last)) {
            fail(job, LINKS_BAD_LINK, list, widened(links, *entry_of(links.next, course.last)),
                 pair_of(links.count, course.last));
        } else {
            fail(job, LINKS_BAD_HEAD, list, widened(links, *entry_of(links.heads, list)), links.count);
        }
    }
    sum_lengths(job, share, own);
}

// Finds two of the lists that end at the shared tail, for the message.
__device__ inline void report_shared_tail(const FlattenJob &job, const Hubs &hubs, u32 list_count) {
    LinksControl *control = job.control;
    u32 tail = control->shared_tail;
    if (tail == LINKS_END) return;
    FOR_GRID(list, list_count) {
        if (Course(job, hubs, list).last != tail) continue;
        atomicMin(&control->first_sharer, list), atomicMax(&control->last_sharer, list);
    }
    sync_grid();
    if (leads_grid()) fail(job, LINKS_SHARED_TAIL, tail, control->first_sharer, control->last_sharer);
}
