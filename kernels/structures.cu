// Rewrites references to nodes: the caller's pointers, pointers into the copy, and indices. Moves plain fields.
#include "common.cuh"
#include "structures_job.h"

// No node has these numbers.
constexpr u32 NO_NODE = STRUCTURES_NO_NODE, BAD_NODE = NO_NODE - 1;

// The last block whose key is not above `wanted`, or else the first. There is at least one.
template <class Key>
__device__ inline HostBlock find_block(const HostBlock *blocks, u32 count, Key HostBlock::*key, Key wanted) {
    while (count > 1) {
        u32 half = count / 2;
        if (__ldg(&(blocks[half].*key)) <= wanted) blocks += half;
        count -= half;
    }
    return *blocks;
}

__device__ inline u32 node_in(HostBlock block, u64 node_bytes, u64 address) {
    u64 offset = address - block.address, index = offset / node_bytes;
    return index < block.count && index * node_bytes == offset ? block.first_node + u32(index) : BAD_NODE;
}

__device__ inline u32 read_node(const TranslateJob &job, u64 row, u32 column) {
    const References &from = job.translation.from;
    const Numbering &numbering = job.numbering;
    const u8 *references = from.first + row * from.stride;
    if (from.form == STRUCTURES_INDEX) {
        u32 node = ((const u32 *)references)[column] - numbering.index_base;
        return node < numbering.count || node == NO_NODE ? node : BAD_NODE;
    }
    u64 pointer = ((const u64 *)references)[column], address = pointer - job.translation.target;
    if (pointer == 0) return NO_NODE;
    HostBlock block = {numbering.copy, 0, numbering.count};
    if (from.form == STRUCTURES_HOST && job.block_count > 0)
        block = find_block(job.by_address, job.block_count, &HostBlock::address, address);
    return node_in(block, numbering.node_bytes, address);
}

__device__ inline void write_node(const TranslateJob &job, u64 row, u32 column, u32 node) {
    const References &to = job.translation.to;
    u8 *references = to.first + row * to.stride;
    if (to.form == STRUCTURES_INDEX) {
        ((u32 *)references)[column] = node + job.numbering.index_base;
    } else if (node == NO_NODE) {
        ((u64 *)references)[column] = 0;
    } else {
        HostBlock block = {job.numbering.copy, 0, 0};
        if (to.form == STRUCTURES_HOST) block = find_block(job.in_order, job.block_count, &HostBlock::first_node, node);
        u64 address = block.address + (node - block.first_node) * job.numbering.node_bytes;
        ((u64 *)references)[column] = address + job.translation.target;
    }
}

extern "C" __global__ void __launch_bounds__(STRUCTURES_THREADS) structures_translate(const TranslateJob job) {
    const u64 length = job.translation.row_length, total = job.translation.rows * length;
    const u64 step = u64(gridDim.x) * STRUCTURES_THREADS;
    for (u64 place = u64(blockIdx.x) * STRUCTURES_THREADS + threadIdx.x; place < total; place += step) {
        u64 row = place / length;
        u32 column = place - row * length, node = read_node(job, row, column);
        if (node == BAD_NODE) {
            atomicMin((unsigned long long *)job.first_bad, place);
            return;
        }
        write_node(job, row, column, node);
    }
}

// A byte a thread suits any alignment, and is still far faster than the link that the nodes cross.
extern "C" __global__ void __launch_bounds__(STRUCTURES_THREADS) structures_move(const MoveJob job) {
    const u64 total = job.rows * job.row_bytes, step = u64(gridDim.x) * STRUCTURES_THREADS;
    for (u64 place = u64(blockIdx.x) * STRUCTURES_THREADS + threadIdx.x; place < total; place += step) {
        u64 row = place / job.row_bytes, byte = place - row * job.row_bytes;
        job.to[row * job.to_stride + byte] = job.from[row * job.from_stride + byte];
    }
}
