// Index lists to arrays and back, each in one cooperative launch.
#include "links_heads.cuh"

// Where a node goes: its list, its place in `order`, and its rank. All count from 0.
struct Place {
    u32 list, at, rank;
    __device__ Place operator+(u32 steps) const { return {list, at + steps, rank + steps}; }
};

__device__ inline void put(const FlattenJob &job, u32 node, Place place) {
    u32 base = job.links.index_base;
    job.order[place.at] = node + base;
    if (job.list) job.list[node] = place.list + base;
    if (job.rank) job.rank[node] = place.rank + base;
}

// Puts the nodes from this one up to the next splitter.
__device__ inline void put_walking(const FlattenJob &job, u32 node, Place place) {
    do {
        put(job, node, place);
        node = next_of(job.links, node), place = place + 1;
    } while (continues(job.runs, node));
}

// The place of a run's first node. Its list is LINKS_END if no head reaches it.
__device__ inline Place place_of(const FlattenJob &job, u32 run, bool merged) {
    u64 jump = job.runs.jump[run];
    u32 list = job.runs.ended_list[jump & RUN_MASK];
    if (list == LINKS_END || (merged && !has_bit(job.runs.reached, run))) return {LINKS_END};
    u32 at = job.start[list + 1] - u32(jump >> 32);
    return {list, at - job.links.index_base, at - job.start[list]};
}

// A warp looks up the places of 32 chunks, then copies them with adjacent lanes on adjacent nodes.
__device__ inline void put_logged(const FlattenJob &job, u32 chunks, bool merged) {
    size_t first = size_t(blockIdx.x) * job.runs.log_chunks;
    for (u32 tile = WARP * warp_id(); tile < chunks; tile += LINKS_THREADS) {
        u32 nodes[LINKS_CHUNK];
#pragma unroll
        for (u32 k = 0; k < LINKS_CHUNK; k++) {
            u32 entry = WARP * k + lane_id();
            bool logged = tile + entry / LINKS_CHUNK < chunks;
            nodes[k] = logged ? __ldcs(job.runs.log_nodes + (first + tile) * LINKS_CHUNK + entry) : LINKS_END;
        }
        Place own{LINKS_END};
        if (tile + lane_id() < chunks) {
            u64 logged = job.runs.log_places[first + tile + lane_id()];
            own = place_of(job, u32(logged), merged) + u32(logged >> 32);
        }
#pragma unroll
        for (u32 k = 0; k < LINKS_CHUNK; k++) {
            auto from_owner = [&](u32 value) {
                return __shfl_sync(ALL_LANES, value, (WARP * k + lane_id()) / LINKS_CHUNK);
            };
            Place place{from_owner(own.list), from_owner(own.at), from_owner(own.rank)};
            if (place.list != LINKS_END && is_node(nodes[k])) put(job, nodes[k], place + lane_id() % LINKS_CHUNK);
        }
    }
}

__device__ inline void put_lists(const FlattenJob &job, u32 list_count, u32 chunks, bool merged) {
    const LinkRuns &runs = job.runs;
    FOR_GRID(list, list_count) {
        u32 head = head_of(job, list);
        if (continues(runs, head)) put_walking(job, head, {list, job.start[list] - job.links.index_base, 0});
    }
    __syncwarp();
    if (chunks <= runs.log_chunks) return put_logged(job, chunks, merged);
    RunShare share(runs);
    for (u32 run = share.first + threadIdx.x; run < share.end; run += LINKS_THREADS) {
        Place place = place_of(job, run, merged);
        if (place.list != LINKS_END) put_walking(job, splitter_of(runs, run), place);
    }
}

// Without heads every node is in a list, so one that is missing from `order` lies on a cycle.
__device__ inline void report_headless_cycle(const FlattenJob &job, u32 listed) {
    clear_bits(job.marks, job.links.count);
    sync_grid();
    FOR_GRID(at, listed) set_bit(job.marks, job.order[at] - job.links.index_base);
    sync_grid();
    FOR_GRID(node, job.links.count) {
        if (node != job.links.end_node && !has_bit(job.marks, node)) return fail(job, LINKS_HEADLESS_CYCLE, node);
    }
}

__device__ inline void unlist_nodes(const FlattenJob &job) {
    if (job.list) FOR_GRID(node, job.links.count) job.list[node] = LINKS_END;
    if (job.rank) FOR_GRID(node, job.links.count) job.rank[node] = LINKS_END;
}

extern "C" __global__ void __launch_bounds__(LINKS_THREADS) flatten_lists(const __grid_constant__ FlattenJob job) {
    const LinkArrays &links = job.links;
    const LinkRuns &runs = job.runs;
    u32 list_count = links.heads.first ? links.list_count : find_heads(job);

    // Walk every run, whether or not a head reaches it: that is not known yet.
    if (leads_grid()) *job.control = {0, 0, LINKS_END, LINKS_END, 0}, job.start[0] = links.index_base;
    clear_bits(job.marks, links.count), clear_bits(runs.entered, runs.count), clear_bits(runs.reached, runs.count);
    FOR_GRID(run, runs.count) runs.ended_list[run] = LINKS_END;
    unlist_nodes(job);
    u32 chunks = walk_runs(links, runs);
    sync_grid();

    // Give each run its distance to the end of its list, and each list its length.
    jump_to_ends(job);
    sync_grid();
    measure_lists(job, list_count);
    sync_grid();

    u32 listed = job.start[list_count] - links.index_base;
    bool merged = job.control->merged;
    if (job.control->failed) {
        report_shared_tail(job, list_count);
    } else {
        if (merged) spread_reached(links, runs);
        put_lists(job, list_count, chunks, merged);
        if (links.heads.first || listed == links.count - is_node(links.end_node)) {
            if (leads_grid()) job.counts[0] = list_count, job.counts[1] = listed;
            return;
        }
        report_headless_cycle(job, listed);
    }

    // A failure leaves every list empty.
    sync_grid();
    FOR_GRID(list, list_count) job.start[list + 1] = links.index_base;
    unlist_nodes(job);
    if (leads_grid()) job.counts[0] = job.counts[1] = 0;
}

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
    FOR_GRID(at, max(listed, 1) - 1) write_raw(links, links.next, order[at] - base, order[at + 1]);
    sync_grid();
    FOR_GRID(list, links.list_count) {
        u32 first = start[list] - base, end = start[list + 1] - base;
        if (links.heads.first) write_raw(links, links.heads, list, first < end ? order[first] : links.end);
        if (first < end) write_raw(links, links.next, order[end - 1] - base, links.end);
    }
}
