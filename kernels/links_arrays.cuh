// The caller's links, and the steps that both list kernels use.
#pragma once

#include <cooperative_groups.h>

#include "fault.cuh"
#include "links_job.h"

// A loop that the whole grid shares. Counts stay far enough below 2^32 for the index not to wrap.
#define FOR_GRID(i, count) \
    for (u32 i = blockIdx.x * LINKS_THREADS + threadIdx.x; i < (count); i += gridDim.x * LINKS_THREADS)

__device__ inline void sync_grid() { cooperative_groups::this_grid().sync(); }
__device__ inline bool leads_grid() { return blockIdx.x == 0 && threadIdx.x == 0; }

__device__ inline u64 read_raw(const LinkArrays &links, LinkColumn column, u32 at) {
    const u8 *address = column.first + at * column.stride;
    if (links.is_wide) return __ldg((const unsigned long long *)address);
    u32 narrow = __ldg((const u32 *)address);
    return links.is_signed ? u64(int(narrow)) : narrow;
}

__device__ inline void write_raw(const LinkArrays &links, LinkColumn column, u32 at, u64 value) {
    u8 *address = column.first + at * column.stride;
    if (links.is_wide) {
        *(u64 *)address = value;
    } else {
        *(u32 *)address = u32(value);
    }
}

// A node, LINKS_END or LINKS_BAD.
__device__ inline u32 read_link(const LinkArrays &links, LinkColumn column, u32 at) {
    u64 raw = read_raw(links, column, at), node = raw - links.index_base;
    return raw == links.end ? LINKS_END : node < links.count ? u32(node) : LINKS_BAD;
}

__device__ inline u32 next_of(const LinkArrays &links, u32 node) { return read_link(links, links.next, node); }
__device__ inline bool is_node(u32 link) { return link < LINKS_BAD; }

__device__ inline void clear_bits(u32 *bits, u32 count) { FOR_GRID(word, parts(count, 32)) bits[word] = 0; }
__device__ inline bool has_bit(const u32 *bits, u32 at) { return __ldcg(bits + at / 32) >> at % 32 & 1; }

// Returns whether the bit was set before.
__device__ inline bool set_bit(u32 *bits, u32 at) { return atomicOr(bits + at / 32, 1u << at % 32) >> at % 32 & 1; }

template <class Job>
__device__ void fail(const Job &job, u32 code, u32 element, u64 first = 0, u64 second = 0) {
    u32 format = job.links.index_base * LINKS_BASE_BIT | job.links.is_signed * LINKS_SIGNED_BIT;
    job.control->failed = 1;
    report(job.faults, code, u64(element) << LINKS_FORMAT_BITS | format, first, second);
}
