// Ranks the runs by pointer jumping, in two stages. The grid jumps each run as far as the next hub, which is to runs
// what a splitter is to nodes. Hubs are so few that each block then jumps all of them in its own shared memory.
#pragma once

#include "links_runs.cuh"

// Another block may be writing the jump. It is one word, and true whenever it is read.
__device__ inline u64 load_jump(const u64 *jump) {
    u64 value;
    asm volatile("ld.relaxed.gpu.u64 %0, [%1];" : "=l"(value) : "l"(jump) : "memory");
    return value;
}

__device__ inline void store_jump(u64 *jump, u64 value) {
    asm volatile("st.relaxed.gpu.u64 [%0], %1;" : : "l"(jump), "l"(value) : "memory");
}

// One jump and then another. A path with more nodes than the pool has gone round a cycle.
__device__ inline u64 joined(const LinkArrays &links, u64 jump, u64 onward) {
    u64 distance = (jump >> 32) + (onward >> 32);
    return pair_of(u32(onward) | (distance > links.count ? FINAL : 0), u32(distance));
}

// Rounds need no barrier between them: an old jump is only a shorter one.
__device__ inline void jump_to_hubs(const LinkArrays &links, const LinkRuns &runs) {
    auto is_hub = [&](u32 run) { return run == picked_from(run >> runs.hub_bits, runs.hub_bits); };
    auto has_arrived = [&](u64 jump) { return jump & FINAL || is_hub(u32(jump)); };
    // Most threads have one run, whose jump stays in a register.
    u32 first = blockIdx.x * LINKS_THREADS + threadIdx.x;
    u64 kept = first < runs.count ? runs.jump[first] : FINAL;
    for (bool busy = true; busy;) {
        busy = false;
        FOR_GRID(run, runs.count) {
            u64 jump = run == first ? kept : load_jump(runs.jump + run);
            if (has_arrived(jump)) continue;
            jump = joined(links, jump, load_jump(runs.jump + u32(jump)));
            store_jump(runs.jump + run, jump);
            if (run == first) kept = jump;
            busy |= !has_arrived(jump);
        }
    }
    FOR_GRID(run, runs.count) {
        if (is_hub(run)) runs.hub_jump[run >> runs.hub_bits] = run == first ? kept : load_jump(runs.jump + run);
    }
}

// Each hub's final jump.
struct Hubs {
    u64 jumps[LINKS_HUBS];

    __device__ void jump_to_ends(const LinkArrays &links, const LinkRuns &runs) {
        constexpr u32 OWN = LINKS_HUBS / LINKS_THREADS;
        u64 own[OWN];
        bool has_moved[OWN];
        for (u32 k = 0, hub = threadIdx.x; k < OWN; k++, hub += LINKS_THREADS) {
            has_moved[k] = picked_from(hub, runs.hub_bits) < runs.count;
            own[k] = has_moved[k] ? runs.hub_jump[hub] : FINAL;
        }
        for (bool busy = true; busy;) {
            for (u32 k = 0; k < OWN; k++) {
                if (has_moved[k]) jumps[threadIdx.x + k * LINKS_THREADS] = own[k];
            }
            __syncthreads();
            busy = false;
            for (u32 k = 0; k < OWN; k++)
                busy |= has_moved[k] = !(own[k] & FINAL), own[k] = through(links, runs, own[k]);
            busy = __syncthreads_or(busy);
        }
    }

    // Extends a jump that is final or leads to a hub.
    __device__ u64 through(const LinkArrays &links, const LinkRuns &runs, u64 jump) const {
        return jump & FINAL ? jump : joined(links, jump, jumps[u32(jump) >> runs.hub_bits]);
    }

    __device__ u64 final_jump(const FlattenJob &job, u32 run) const {
        return through(job.links, job.runs, job.runs.jump[run]);
    }
};

// Each run has written its number to its successor, so where two lead to one, one of them finds the other's.
__device__ inline void look_for_merges(const FlattenJob &job) {
    FOR_GRID(run, job.runs.count) {
        u32 successor = job.runs.successor[run];
        if (successor != LINKS_END && job.runs.predecessor[successor] != run) job.control->merged = 1;
    }
}

// Spreads `reached` from the runs that heads lead to over all later ones, twice as far each round. Uses up
// `successor` and `predecessor`.
__device__ inline void spread_reached(const LinkRuns &runs) {
    u32 *hops = runs.successor, *doubled = runs.predecessor;
    for (u32 round = bits_for(runs.count); round > 0; round--) {
        FOR_GRID(run, runs.count) {
            u32 hop = hops[run];
            doubled[run] = hop == LINKS_END ? hop : hops[hop];
            if (hop != LINKS_END && has_bit(runs.reached, run)) set_bit(runs.reached, hop);
        }
        u32 *spare = hops;
        hops = doubled, doubled = spare;
        sync_grid();
    }
}
