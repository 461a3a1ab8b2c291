// Sorts the segments that fit in a block's shared memory, and queues the others for sort_long.cu.
#include "sort/network.cuh"
#include "sort/segments.cuh"
#include "sort/tile.cuh"

// Marks the heads of as many segments as fit in a tile, and says how many those are. Has barriers.
__device__ inline u32 mark_tile(const SortJob &job, Span segments, u32 begin, Heads &heads) {
    constexpr u32 BATCH = 4;
    heads.clear();
    __syncthreads();
    if (thread_id() == 0) heads.mark(0);
#pragma unroll 1
    for (u32 marked = 0;;) {
        u32 ends[BATCH];
#pragma unroll
        for (u32 k = 0; k < BATCH; k++) {
            u32 segment = segments.begin + marked + k * THREADS + thread_id();
            ends[k] = segment < segments.end ? segment_begin(job, segment + 1) - begin : ~0u;
        }
#pragma unroll
        for (u32 k = 0; k < BATCH; k++) {
            if (ends[k] <= job.capacity) heads.mark(ends[k]);
            u32 fitting = __syncthreads_count(ends[k] <= job.capacity);
            marked += fitting;
            if (fitting < THREADS) return marked;
        }
    }
}

template <class Key>
__device__ inline void sort_in_tiles(const SortJob &job, Span segments) {
    __shared__ Heads heads;
    // Kept here, since sorting a tile needs every register.
    __shared__ Span left;
#pragma unroll 1
    for (; segments.begin < segments.end; segments = left) {
        u32 begin = segment_begin(job, segments.begin), last_end = segment_begin(job, segments.end);
        u32 taken = mark_tile(job, segments, begin, heads);
        segments.begin += max(taken, 1u);
        if (thread_id() == 0) left = segments;
        u32 end = segment_begin(job, segments.begin);
        if (warp_id() == WARPS - 1) prefetch_keys<Key>(job, SORT_INPUT, end, min(last_end - end, job.capacity));
        if (taken > 0 && end > begin)
            sort_tile<Key>(job, {uniform(begin), uniform(end - begin), SORT_INPUT}, heads, taken > 1);
        __syncthreads();
    }
}

// Keys before the first segment or after the last keep their places.
template <class Key>
__device__ inline void copy_outside_keys(const SortJob &job) {
    Span outside[] = {{0, segment_begin(job, 0)}, {segment_begin(job, job.segments), job.count}};
#pragma unroll 1
    for (u32 side = 0; side < 2; side++) {
        Span keys = side ? outside[1] : outside[0];
        u32 share = parts(keys.end - keys.begin, gridDim.x), begin = keys.begin + blockIdx.x * share;
        if (share) copy_to_output<Key>(job, SORT_INPUT, begin, min(begin + share, keys.end));
    }
}

template <class Key>
__device__ inline void sort_short(const SortJob &job) {
    Share share = share_segments(job);
    if (share.longest == BAD_OFFSETS) {
        if (blockIdx.x == 0 && thread_id() == 0) job.state->queued[0] = 0;
        return;
    }
    if (!sort_by_networks<Key>(job, share)) sort_in_tiles<Key>(job, share.segments);
    copy_outside_keys<Key>(job);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) sort_short_32(const __grid_constant__ SortJob job) {
    sort_short<u32>(job);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) sort_short_64(const __grid_constant__ SortJob job) {
    sort_short<u64>(job);
}
