// The passes of a partition over one piece of the particles, and what a streamed chunk needs before its callback.
// Each kernel has a thread for each particle. src/partition/tree.rs and halos.rs describe the tables.
#include <cellfold/grid.h>

#include "common.cuh"
#include "partition_job.h"

namespace {

constexpr u32 WARPS = PARTITION_THREADS / WARP, NO_LEAF = ~0u;

__device__ u64 particle_id() { return u64(blockIdx.x) * PARTITION_THREADS + threadIdx.x; }

__device__ void load(const u8 *tuples, u32 scalar_bytes, u32 dimensions, u64 particle, double (&position)[3]) {
#pragma unroll
    for (u32 a = 0; a < 3; a++) {
        const u64 at = particle * dimensions + a;
        position[a] = a >= dimensions     ? 0
                      : scalar_bytes == 4 ? ((const float *)tuples)[at]
                                          : ((const double *)tuples)[at];
    }
}

struct Located {
    u32 leaf, cell[3];
};

// The leaf is NO_LEAF for a thread past the piece, and for a point that has no cell.
__device__ Located locate(const PartitionPiece &piece) {
    if (particle_id() >= piece.count) return {NO_LEAF, {}};
    double position[3];
    cellfold_location location;
    load(piece.positions, piece.scalar_bytes, piece.grid.dimensions, particle_id(), position);
    if (!cellfold_grid_locate(&piece.grid, position, &location)) return {NO_LEAF, {}};
    const u32 x = u32(location.cell[0]), y = u32(location.cell[1]), z = u32(location.cell[2]);
    u32 shift = piece.root_shift;
    u32 node = piece.nodes[((x >> shift) * piece.roots[1] + (y >> shift)) * piece.roots[2] + (z >> shift)];
    while (node >= PARTITION_BRANCH) {
        const u32 levels = (node - PARTITION_BRANCH) >> PARTITION_LEVELS_SHIFT, mask = (1u << levels) - 1;
        shift -= levels;
        const u32 row = (x >> shift & mask) << levels | (y >> shift & mask);
        const u32 child = row << levels * (piece.grid.dimensions - 2) | (z >> shift & mask);
        node = piece.nodes[node % (1u << PARTITION_LEVELS_SHIFT) + child];
    }
    return {node, {x, y, z}};
}

template <class Visit>
__device__ void for_each_group(const PartitionScatterJob &job, const Located &found, Visit visit) {
    if (found.leaf == NO_LEAF) return;
    u32 last = ~0u;
    for (u32 at = job.leaves[found.leaf].first_claim; at < job.leaves[found.leaf + 1].first_claim; at++) {
        const PartitionClaim &claim = job.claims[at];
        bool wanted = claim.group != last;
#pragma unroll
        for (u32 a = 0; a < 3; a++)
            wanted &= claim.cells.low[a] <= found.cell[a] && found.cell[a] <= claim.cells.high[a];
        if (wanted) visit(last = claim.group);
    }
}

__device__ u32 count_groups(const PartitionScatterJob &job, const Located &found) {
    u32 groups = 0;
    for_each_group(job, found, [&](u32) { groups++; });
    return groups;
}

struct Sums {
    u64 before, all;
};

// Over the block's earlier threads, and over all of them.
__device__ Sums block_sums(u64 value) {
    __shared__ u64 of_warp[WARPS];
    u64 inclusive = value;
    for (u32 step = 1; step < WARP; step *= 2) {
        const u64 lower = __shfl_up_sync(ALL_LANES, inclusive, step);
        if (lane_id() >= step) inclusive += lower;
    }
    if (lane_id() == WARP - 1) of_warp[warp_id()] = inclusive;
    __syncthreads();
    Sums sums = {inclusive - value, 0};
    for (u32 warp = 0; warp < WARPS; warp++) {
        if (warp < warp_id()) sums.before += of_warp[warp];
        sums.all += of_warp[warp];
    }
    __syncthreads();
    return sums;
}

__device__ u32 first_not_below(const u32 *sorted, u32 count, u64 value) {
    u32 low = 0, high = count;
    while (low < high) {
        const u32 middle = (low + high) / 2;
        if (sorted[middle] < value) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

}  // namespace

extern "C" __global__ void __launch_bounds__(PARTITION_THREADS)
    partition_count(const __grid_constant__ PartitionCountJob job) {
    const u32 leaf = locate(job.piece).leaf;
    // Ordered or clustered particles would otherwise queue up on one counter.
    const u32 peers = __match_any_sync(ALL_LANES, leaf);
    if (peers & lanes_below() || particle_id() >= job.piece.count) return;
    if (leaf == NO_LEAF) {
        atomicMin((unsigned long long *)job.first_bad, (unsigned long long)(job.first_index + particle_id()));
    } else {
        atomicAdd((unsigned long long *)job.counts + leaf, (unsigned long long)__popc(peers));
    }
}

extern "C" __global__ void __launch_bounds__(PARTITION_THREADS)
    partition_classify(const __grid_constant__ PartitionScatterJob job) {
    const Located found = locate(job.piece);
    if (particle_id() < job.piece.count) {
        // Only a point that changed since it was counted has no chunk. It must still get a key that the sort takes.
        const u32 part = found.leaf == NO_LEAF ? 0 : job.leaves[found.leaf].part;
        job.parts[particle_id()] = part < job.chunks ? part : 0;
    }
    const u64 entries = block_sums(count_groups(job, found)).all;
    if (threadIdx.x == 0) job.block_entries[blockIdx.x] = u32(entries);
}

// Lists the halo entries in the order of their particles, and finds where each chunk starts among the sorted ones.
extern "C" __global__ void __launch_bounds__(PARTITION_THREADS)
    partition_list(const __grid_constant__ PartitionScatterJob job) {
    for (u64 chunk = particle_id(); chunk < job.chunks; chunk += u64(gridDim.x) * PARTITION_THREADS)
        job.summary[1 + chunk] = first_not_below(job.sorted_parts, job.piece.count, chunk);
    u64 earlier = 0;
    for (u32 block = threadIdx.x; block < blockIdx.x; block += PARTITION_THREADS) earlier += job.block_entries[block];
    earlier = block_sums(earlier).all;

    const Located found = locate(job.piece);
    const Sums own = block_sums(count_groups(job, found));
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) job.summary[0] = earlier + own.all;
    // A skipped entry's place wraps round to a large number.
    u64 place = earlier + own.before - job.skipped;
    for_each_group(job, found, [&](u32 group) {
        if (place < job.entry_room) job.entries[place] = {group, u32(particle_id())};
        place++;
    });
}

// `Space::shift` of src/partition/space.rs.
extern "C" __global__ void __launch_bounds__(PARTITION_THREADS)
    partition_shift(const __grid_constant__ PartitionShiftJob job) {
    if (particle_id() >= job.count) return;
    const u32 dimensions = job.grid.dimensions;
    double position[3], shift[3];
    cellfold_location location;
    load(job.positions, job.scalar_bytes, dimensions, particle_id(), position);
    cellfold_grid_locate(&job.grid, position, &location);
    const int32_t back[3] = {location.image[0] - job.image[0], location.image[1] - job.image[1],
                             location.image[2] - job.image[2]};
    if ((back[0] | back[1] | back[2]) == 0) return;
    cellfold_grid_shift(&job.grid, back, shift);
#pragma unroll
    for (u32 a = 0; a < 3; a++) {
        const u64 at = particle_id() * dimensions + a;
        if (a < dimensions && job.scalar_bytes == 4) ((float *)job.positions)[at] = float(position[a] - shift[a]);
        if (a < dimensions && job.scalar_bytes == 8) ((double *)job.positions)[at] = position[a] - shift[a];
    }
}

extern "C" __global__ void __launch_bounds__(PARTITION_THREADS) partition_number(PartitionNumberJob job) {
    if (particle_id() < job.count) job.indices[particle_id()] = job.first + particle_id();
}
