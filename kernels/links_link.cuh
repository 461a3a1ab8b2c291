// Arrays back to index lists, in one cooperative launch.
#pragma once

#include "links_arrays.cuh"

extern "C" __global__ void __launch_bounds__(LINKS_THREADS) link_lists(const __grid_constant__ LinkJob job) {
    const LinkArrays &links = job.links;
    const u32 *start = job.arrays.start, *order = job.arrays.order, base = links.index_base;
    if (leads_grid()) job.control->failed = 0;
    clear_bits(job.marks, links.count);
    sync_grid();

    // Check everything before the first write.
    FOR_GRID(list, links.list_count + 1) {
        u32 least = list ? start[list - 1] : base, greatest = list ? job.arrays.order_count + base : base;
        if (start[list] < least || start[list] > greatest)
            fail(job, LINKS_BAD_START, list, start[list], pair_of(greatest, least));
    }
    u32 listed = min(start[links.list_count] - base, job.arrays.order_count);
    FOR_GRID(at, listed) {
        u32 node = order[at] - base;
        if (node >= links.count || node == links.end_node) {
            fail(job, LINKS_BAD_ORDER, at, order[at], links.count);
        } else if (set_bit(job.marks, node)) {
            fail(job, LINKS_REPEATED_NODE, node);
        }
    }
    sync_grid();
    if (job.control->failed) return;

    // Chain all the nodes, then cut the chain after each list.
    FOR_GRID(at, max(listed, 1) - 1) * entry_of(links.next, order[at] - base) = order[at + 1];
    sync_grid();
    FOR_GRID(list, links.list_count) {
        u32 first = start[list] - base, end = start[list + 1] - base;
        if (links.heads.first) *entry_of(links.heads, list) = first < end ? order[first] : links.end;
        if (first < end) *entry_of(links.next, order[end - 1] - base) = links.end;
    }
}
