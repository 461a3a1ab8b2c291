// Tells each key of a tile which segment it is in, from a bit for each place where a segment begins or the last ends.
#pragma once

#include "block.cuh"

struct Span {
    u32 begin, end;
};

// For tiles that hold one segment.
struct NoHeads {
    static constexpr bool MANY = false;

    __device__ u32 most_segments() const { return 1; }
};

// A barrier separates each step from the next: clear, mark, number, and the questions.
struct Heads {
    static constexpr bool MANY = true;
    static constexpr u32 WORDS = SORT_ITEMS_32 * WARPS + 1;

    // The bits of 32 places, and the number of heads before them.
    struct alignas(8) Word {
        u32 bits, earlier;
    } words[WORDS];

    __device__ void clear() {
        if (thread_id() < WORDS) words[thread_id()].bits = 0;
    }

    __device__ void mark(u32 place) { atomicOr(&words[place / WARP].bits, 1u << place % WARP); }

    // Lists the heads in `begins`. Has a barrier in it.
    __device__ void number(u16 *begins) {
        u32 word = thread_id(), bits = word < WORDS ? words[word].bits : 0, earlier = block_exclusive_sum(__popc(bits));
        if (word < WORDS) words[word].earlier = earlier;
#pragma unroll 1
        for (; bits; bits &= bits - 1) begins[earlier++] = word * WARP + __ffs(bits) - 1;
    }

    // Counts only segments that have keys.
    __device__ u32 segment_of(u32 word, u32 bit) const {
        Word near = words[word];
        return near.earlier + __popc(near.bits & ~(~1u << bit)) - 1;
    }

    __device__ u32 most_segments() const { return words[WORDS - 1].earlier; }
};
