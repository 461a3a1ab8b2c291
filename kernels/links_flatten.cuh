// Index lists to arrays, in one cooperative launch.
#pragma once

#include "links_short.cuh"

// Puts the nodes from this one up to the next splitter.
__device__ inline void put_walking(const FlattenJob &job, u32 node, Place place) {
    do {
        put(job, node, place);
        node = next_of(job.links, node), place = place + 1;
    } while (continues(job.runs, node));
}

// The place of a run's first node. Its list is LINKS_END if no head reaches it.
__device__ inline Place place_of(const FlattenJob &job, const Hubs &hubs, u32 run, bool merged) {
    u64 jump = hubs.final_jump(job, run);
    u32 list = job.runs.ended_list[u32(jump) & ~FINAL];
    if (list == LINKS_END || (merged && !has_bit(job.runs.reached, run))) return {LINKS_END};
    u32 at = job.start[list + 1] - u32(jump >> 32);
    return {list, at - job.links.index_base, at - job.start[list]};
}

// A warp looks up the places of 32 chunks, then copies them with adjacent lanes on adjacent nodes.
__device__ inline void put_logged(const FlattenJob &job, const Hubs &hubs, u32 chunks, bool merged) {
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
            own = place_of(job, hubs, u32(logged), merged) + u32(logged >> 32);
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

__device__ inline void put_lists(const FlattenJob &job, const Hubs &hubs, u32 list_count, u32 chunks, bool merged) {
    const LinkRuns &runs = job.runs;
    FOR_GRID(list, list_count) {
        u32 head = head_of(job, list);
        if (continues(runs, head)) put_walking(job, head, {list, job.start[list] - job.links.index_base, 0});
    }
    __syncwarp();
    if (chunks <= runs.log_chunks) return put_logged(job, hubs, chunks, merged);
    RunShare share(runs);
    for (u32 run = share.first + threadIdx.x; run < share.end; run += LINKS_THREADS) {
        Place place = place_of(job, hubs, run, merged);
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

// Fills `start` and puts the nodes, for lists of any length. If it fails it has reported why.
__device__ inline bool flatten_by_runs(const FlattenJob &job, u32 list_count) {
    __shared__ Hubs hubs;
    const LinkRuns &runs = job.runs;

    // Walk every run, whether or not a head reaches it: that is not known yet.
    clear_bits(runs.reached, runs.count);
    FOR_GRID(run, runs.count) runs.ended_list[run] = runs.predecessor[run] = LINKS_END;
    u32 chunks = walk_runs(job.links, runs);
    sync_grid();

    // Give each run its distance to the end of its list, and each list its length.
    FOR_GRID(run, runs.count) {
        if (runs.successor[run] != LINKS_END) runs.predecessor[runs.successor[run]] = run;
    }
    jump_to_hubs(job.links, runs);
    sync_grid();
    look_for_merges(job);
    hubs.jump_to_ends(job.links, runs);
    measure_lists(job, hubs, list_count);
    bool merged = job.control->merged;
    if (job.control->failed) {
        report_shared_tail(job, hubs, list_count);
        return false;
    }

    // A run that ends where a list does is part of it, unless paths have merged on the way.
    if (merged) spread_reached(runs);
    put_lists(job, hubs, list_count, chunks, merged);
    return true;
}

extern "C" __global__ void __launch_bounds__(LINKS_THREADS, 1) flatten_lists(const __grid_constant__ FlattenJob job) {
    const LinkArrays &links = job.links;
    u32 list_count = links.heads.first ? links.list_count : find_heads(job);
    if (leads_grid()) *job.control = {0, 0, 0, LINKS_END, LINKS_END, 0}, job.start[0] = links.index_base;
    clear_bits(job.marks, links.count);
    unlist_nodes(job);
    if (flatten_short_lists(job, list_count) || flatten_by_runs(job, list_count)) {
        u32 listed = job.start[list_count] - links.index_base;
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
