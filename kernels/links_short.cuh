// Lists that are short on average, as in a cell list, are first tried without runs: one plain walk down each measures
// it, and a second puts its nodes.
#pragma once

#include "links_heads.cuh"

constexpr u32 MEAN_SHORT_LIST = 32, LONGEST_SHORT_LIST = 256;
// The lists that a thread walks at once, so that their loads overlap.
constexpr u32 AT_ONCE = 2;

// Calls `visit(list, node, rank)` for the nodes of the block's lists, up to the longest allowed, and then
// `finish(list, length, last node, what follows it)`.
template <class Visit, class Finish>
__device__ void walk_short_lists(const FlattenJob &job, ScanShare share, Visit visit, Finish finish) {
    for (u32 first = share.first + threadIdx.x; first < share.end; first += AT_ONCE * LINKS_THREADS) {
        auto list = [&](u32 k) { return first + k * LINKS_THREADS; };
        u32 link[AT_ONCE], last[AT_ONCE] = {}, length[AT_ONCE] = {};
        bool going = false;
#pragma unroll
        for (u32 k = 0; k < AT_ONCE; k++) {
            link[k] = list(k) < share.end ? head_of(job, list(k)) : LINKS_END;
            going |= is_node(link[k]);
        }
        for (u32 rank = 0; going && rank < LONGEST_SHORT_LIST; rank++) {
            RawLink raw[AT_ONCE];
#pragma unroll
            for (u32 k = 0; k < AT_ONCE; k++) raw[k] = __ldg(entry_of(job.links.next, is_node(link[k]) ? link[k] : 0));
            going = false;
#pragma unroll
            for (u32 k = 0; k < AT_ONCE; k++) {
                if (!is_node(link[k])) continue;
                visit(list(k), link[k], rank);
                last[k] = link[k], link[k] = decoded(job.links, raw[k]), length[k]++;
                going |= is_node(link[k]);
            }
        }
#pragma unroll
        for (u32 k = 0; k < AT_ONCE; k++) {
            if (list(k) < share.end) finish(list(k), length[k], last[k], link[k]);
        }
    }
}

// Returns whether it has filled `start` and put the nodes. It gives up if any list is long or flawed.
__device__ inline bool flatten_short_lists(const FlattenJob &job, u32 list_count) {
    if (list_count < job.links.count / MEAN_SHORT_LIST) return false;
    sync_grid();
    ScanShare share(list_count);
    u32 own = 0;
    auto nothing = [](auto...) {};
    walk_short_lists(job, share, nothing, [&](u32 list, u32 length, u32 last, u32 after) {
        job.start[list + 1] = length, own += length;
        if (after != LINKS_END || (length > 0 && set_bit(job.marks, last))) job.control->needs_runs = 1;
    });
    sum_lengths(job, share, own);
    if (job.control->needs_runs) {
        clear_bits(job.marks, job.links.count);
        return false;
    }
    auto put_node = [&](u32 list, u32 node, u32 rank) {
        put(job, node, Place{list, job.start[list] - job.links.index_base, 0} + rank);
    };
    walk_short_lists(job, share, put_node, nothing);
    return true;
}
