// Runs: the lists, cut at splitters. One node of each group of neighbors in the pool is a splitter, and starts the run
// with that group's number. A hash chooses it, so that no stride through the pool makes a run long.
#pragma once

#include "links_arrays.cuh"

// A flag beside the run in a jump: the run is the last, and the distance is to its end; or else it lies on a cycle.
constexpr u32 FINAL = 1u << 31;

__device__ inline u64 pair_of(u32 low, u32 high) { return u64(high) << 32 | low; }

// One member of a group of `1 << bits`.
__device__ inline u32 picked_from(u32 group, u32 bits) {
    u32 hash = group * 0x9e3779b1u;
    return __funnelshift_l((hash ^ hash >> 15) * 0x85ebca6bu, group, bits);
}

__device__ inline u32 splitter_of(const LinkRuns &runs, u32 run) { return picked_from(run, runs.group_bits); }

__device__ inline bool is_splitter(const LinkRuns &runs, u32 node) {
    return node == splitter_of(runs, node >> runs.group_bits);
}

// Whether a run goes on to this link.
__device__ inline bool continues(const LinkRuns &runs, u32 link) { return is_node(link) && !is_splitter(runs, link); }

// A walk to the next splitter. It also ends on a cycle that holds none, which it finds as Brent does.
struct Walk {
    u32 node, last = LINKS_END, anchor = LINKS_END, length = 0;
    // The node's link. Its load starts before it is known whether the walk goes on, so that the tests run meanwhile.
    RawLink link = 0;

    // A first node past the end of the pool gives an empty walk.
    __device__ Walk(const LinkArrays &links, u32 first) : node(first) {
        if (first < links.count) load_link(links, true);
    }

    __device__ void load_link(const LinkArrays &links, bool is_needed) {
        link = __ldg(entry_of(links.next, is_needed ? node : 0));
    }

    // Takes a chunk of steps without a branch, and returns whether there are more. At the end, `node` is what follows.
    __device__ bool advance(const LinkArrays &links, const LinkRuns &runs, u32 (&chunk)[LINKS_CHUNK]) {
        bool going = node < links.count;
        RawLink last_link = links.end;
#pragma unroll
        for (u32 &entry : chunk) {
            entry = going ? node : LINKS_END;
            last = going ? node : last, last_link = going ? link : last_link, length += going;
            node = u32(link) - links.index_base, going &= is_in_pool(links, link);
            load_link(links, going);
            going &= (last_link != RawLink(links.end)) & !is_splitter(runs, node);
        }
        node = decoded(links, last_link);
        going &= node != anchor;
        if ((length & (length - 1)) == 0) anchor = node;
        return going;
    }

    __device__ bool met_splitter(const LinkRuns &runs) const { return is_node(node) && is_splitter(runs, node); }
};

// The runs that this block walks.
struct RunShare {
    u32 first, end;
    __device__ explicit RunShare(const LinkRuns &runs)
        : first(u64(runs.count) * blockIdx.x / gridDim.x), end(u64(runs.count) * (blockIdx.x + 1) / gridDim.x) {}
};

// Walks the block's runs, and logs their nodes so that placing them later needs no second walk. Returns the number of
// chunks, which is more than the log holds if many walks from outside the lists went down the same run.
__device__ inline u32 walk_runs(const LinkArrays &links, const LinkRuns &runs) {
    __shared__ u32 runs_taken, chunks_taken;
    RunShare share(runs);
    if (threadIdx.x == 0) runs_taken = share.first + LINKS_THREADS, chunks_taken = 0;
    __syncthreads();
    u32 run = share.first + threadIdx.x;
    auto walk_from = [&](u32 run) { return Walk(links, run < share.end ? splitter_of(runs, run) : LINKS_END); };
    for (Walk walk = walk_from(run); run < share.end;) {
        u32 nodes[LINKS_CHUNK], place = walk.length, chunk = atomicAdd(&chunks_taken, 1);
        bool going = walk.advance(links, runs, nodes);
        if (chunk < runs.log_chunks) {
            size_t at = size_t(blockIdx.x) * runs.log_chunks + chunk;
            __stcs((uint4 *)runs.log_nodes + 2 * at, {nodes[0], nodes[1], nodes[2], nodes[3]});
            __stcs((uint4 *)runs.log_nodes + 2 * at + 1, {nodes[4], nodes[5], nodes[6], nodes[7]});
            runs.log_places[at] = pair_of(run, place);
        } else {
            atomicMin(&chunks_taken, runs.log_chunks + 1);  // so that the count cannot wrap
        }
        if (going) continue;
        u32 successor = walk.met_splitter(runs) ? walk.node >> runs.group_bits : LINKS_END;
        runs.successor[run] = successor;
        runs.jump[run] = pair_of(successor == LINKS_END ? FINAL | run : successor, walk.length);
        runs.last_node[run] = walk.last;
        run = atomicAdd(&runs_taken, 1);
        if (run < share.end) walk = walk_from(run);
    }
    __syncthreads();
    return chunks_taken;
}
