// The caller's links, and the steps that both list kernels use. The including file defines RawLink.
#pragma once

#include "fault.cuh"
#include "links_job.h"
#include "whole_grid.cuh"

// A loop that the whole grid shares. Counts stay far enough below 2^32 for the index not to wrap.
#define FOR_GRID(i, count) \
    for (u32 i = blockIdx.x * LINKS_THREADS + threadIdx.x; i < (count); i += gridDim.x * LINKS_THREADS)

__device__ inline bool leads_grid() { return blockIdx.x == 0 && threadIdx.x == 0; }

__device__ inline RawLink *entry_of(LinkColumn column, u32 at) {
    return (RawLink *)(column.first + at * column.stride);
}

// A negative link wraps past every count that its type allows.
__device__ inline bool is_in_pool(const LinkArrays &links, RawLink raw) { return raw - links.index_base < links.count; }

// A node, LINKS_END or LINKS_BAD.
__device__ inline u32 decoded(const LinkArrays &links, RawLink raw) {
    return raw == RawLink(links.end) ? LINKS_END : is_in_pool(links, raw) ? u32(raw) - links.index_base : LINKS_BAD;
}

// As a fault holds it.
__device__ inline u64 widened(const LinkArrays &links, RawLink raw) {
    return sizeof raw == sizeof(u32) && links.is_signed ? u64(int(raw)) : raw;
}

__device__ inline u32 next_of(const LinkArrays &links, u32 node) {
    return decoded(links, __ldg(entry_of(links.next, node)));
}
__device__ inline bool is_node(u32 link) { return link < LINKS_BAD; }

__device__ inline void clear_bits(u32 *bits, u32 count) { FOR_GRID(word, parts(count, 32)) bits[word] = 0; }
__device__ inline bool has_bit(const u32 *bits, u32 at) { return __ldcg(bits + at / 32) >> at % 32 & 1; }

// Returns whether the bit was set before.
__device__ inline bool set_bit(u32 *bits, u32 at) { return atomicOr(bits + at / 32, 1u << at % 32) >> at % 32 & 1; }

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

template <class Job>
__device__ void fail(const Job &job, u32 code, u32 element, u64 first = 0, u64 second = 0) {
    u32 format = job.links.index_base * LINKS_BASE_BIT | job.links.is_signed * LINKS_SIGNED_BIT;
    job.control->failed = 1;
    report(job.faults, code, u64(element) << LINKS_FORMAT_BITS | format, first, second);
}
