// Runs: the lists, cut at splitters. One node of each group of neighbors in the pool is a splitter, and starts the run
// with that group's number. A hash chooses it, so that no stride through the pool makes a run long.
#pragma once

#include "links_arrays.cuh"

// Flags beside the run in a jump. FINAL: the run is the last, and the distance is to its end. ENDLESS: the run lies on
// a cycle.
constexpr u32 FINAL = 1u << 31, ENDLESS = 1u << 30, RUN_MASK = ENDLESS - 1;

__device__ inline u64 pair_of(u32 low, u32 high) { return u64(high) << 32 | low; }

__device__ inline u32 splitter_of(const LinkRuns &runs, u32 run) {
    u32 hash = run * 0x9e3779b1u;
    hash = (hash ^ hash >> 15) * 0x85ebca6bu;
    return __funnelshift_l(hash, run, runs.group_bits);
}

// Whether a run goes on to this link.
__device__ inline bool continues(const LinkRuns &runs, u32 link) {
    return is_node(link) && link != splitter_of(runs, link >> runs.group_bits);
}

// A walk to the next splitter. It also ends on a cycle that holds none, which it finds as Brent does.
struct Walk {
    u32 node, last = LINKS_END, anchor = LINKS_END, length = 0;

    // Returns whether there is another step to take.
    __device__ bool step(const LinkArrays &links, const LinkRuns &runs) {
        last = node, node = next_of(links, node);
        if ((length & (length + 1)) == 0) anchor = last;
        length++;
        return continues(runs, node) && node != anchor;
    }

    __device__ bool met_splitter(const LinkRuns &runs) const { return is_node(node) && !continues(runs, node); }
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
    Walk walk{splitter_of(runs, run)};
    while (run < share.end) {
        u32 nodes[LINKS_CHUNK], place = walk.length;
        bool going = walk.node < links.count;  // the last group may end before its splitter
#pragma unroll
        for (u32 &node : nodes) {
            node = going ? walk.node : LINKS_END;
            if (going) going = walk.step(links, runs);
        }
        u32 chunk = atomicAdd(&chunks_taken, 1);
        if (chunk < runs.log_chunks) {
            size_t at = size_t(blockIdx.x) * runs.log_chunks + chunk;
            __stcs((uint4 *)runs.log_nodes + 2 * at, {nodes[0], nodes[1], nodes[2], nodes[3]});
            __stcs((uint4 *)runs.log_nodes + 2 * at + 1, {nodes[4], nodes[5], nodes[6], nodes[7]});
            runs.log_places[at] = pair_of(run, place);
        } else {
            atomicMin(&chunks_taken, runs.log_chunks + 1);  // so that the count cannot wrap
        }
        if (going) continue;
        bool leads_on = walk.length > 0 && walk.met_splitter(runs);
        runs.jump[run] = pair_of(leads_on ? walk.node >> runs.group_bits : FINAL | run, walk.length);
        runs.last_node[run] = walk.last;
        run = atomicAdd(&runs_taken, 1);
        walk = Walk{splitter_of(runs, run)};
    }
    __syncthreads();
    return chunks_taken;
}

// Notes that something leads to the run.
__device__ inline void enter_run(const FlattenJob &job, u32 run) {
    if (set_bit(job.runs.entered, run)) job.control->merged = 1;
}

// Pointer jumping, until every jump is final. A jump is one word and true whenever it is read, so rounds need no
// barrier between them.
__device__ inline void jump_to_ends(const FlattenJob &job) {
    volatile u64 *jumps = job.runs.jump;
    for (bool first_round = true, busy = true; busy; first_round = false) {
        busy = false;
        FOR_GRID(run, job.runs.count) {
            u64 jump = jumps[run];
            if (jump & FINAL) continue;
            u64 onward = jumps[u32(jump)], distance = (jump >> 32) + (onward >> 32);
            u32 target = u32(onward);
            if (!(target & FINAL) && distance > job.links.count) target |= FINAL | ENDLESS;
            jumps[run] = pair_of(target, u32(distance));
            busy |= !(target & FINAL);
            if (first_round) enter_run(job, u32(jump));
        }
    }
}

// Spreads `reached` from the runs that heads lead to over all later ones, twice as far each round.
__device__ inline void spread_reached(const LinkArrays &links, const LinkRuns &runs) {
    u32 *hops = runs.hops, *doubled = runs.hops + runs.count;
    FOR_GRID(run, runs.count) {
        u32 last = runs.last_node[run], after = is_node(last) ? next_of(links, last) : LINKS_END;
        hops[run] = is_node(after) && !continues(runs, after) ? after >> runs.group_bits : LINKS_END;
    }
    for (u32 round = bits_for(runs.count); round > 0; round--) {
        sync_grid();
        FOR_GRID(run, runs.count) {
            u32 hop = hops[run];
            doubled[run] = hop == LINKS_END ? hop : hops[hop];
            if (hop != LINKS_END && has_bit(runs.reached, run)) set_bit(runs.reached, hop);
        }
        u32 *spare = hops;
        hops = doubled, doubled = spare;
    }
    sync_grid();
}
