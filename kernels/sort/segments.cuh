// Reads and checks the segments' offsets, and shares the segments out among the blocks.
#pragma once

#include "heads.cuh"
#include "runs.cuh"
#include "whole_grid.cuh"

__device__ inline u64 stored_offset(const SortJob &job, u32 index) {
    return job.offset_bytes == 4 ? __ldg((const u32 *)job.offsets + index) : __ldg((const u64 *)job.offsets + index);
}

// Where a segment begins, once the offsets have been checked.
__device__ inline u32 segment_begin(const SortJob &job, u32 segment) {
    if (!job.offsets) return segment * job.length;
    return __ldg((const u32 *)(job.offsets + size_t(segment) * job.offset_bytes)) - job.index_base;
}

constexpr u32 BAD_OFFSETS = ~0u;

// Checks the offsets, queues the long segments, and notes where each block's share begins. Gives the longest segment
// that this thread saw, or BAD_OFFSETS.
__device__ inline u32 survey_offsets(const SortJob &job) {
    constexpr u32 BATCH = 4;
    // Keys and segments both count as work, so that a stretch of empty segments is shared too.
    u32 scale = min((u64(gridDim.x) << 32) / (job.count / 2 + job.segments / 2 + 1), u64(~0u)), longest = 0;
    auto block_of = [&](u32 segment, u32 begin) { return __umulhi(segment / 2 + begin / 2, scale); };
    auto report_if_outside = [&](u32 index, u64 offset) {
        if (offset - job.index_base <= job.count) return;
        report(job.faults, SORT_OFFSET_OUT_OF_RANGE, index, offset, u64(job.index_base) << 32 | job.count);
    };
#pragma unroll 1
    for (u32 first = blockIdx.x * BATCH * THREADS + thread_id(); first < job.segments;
         first += gridDim.x * BATCH * THREADS) {
        u64 begins[BATCH], ends[BATCH];
#pragma unroll
        for (u32 k = 0; k < BATCH; k++) {
            u32 segment = min(first + k * THREADS, job.segments - 1);
            begins[k] = stored_offset(job, segment), ends[k] = stored_offset(job, segment + 1);
        }
#pragma unroll
        for (u32 k = 0; k < BATCH; k++) {
            u32 segment = first + k * THREADS;
            if (segment >= job.segments) break;
            if (begins[k] < job.index_base || ends[k] < begins[k] || ends[k] - job.index_base > job.count) {
                report_if_outside(segment, begins[k]), report_if_outside(segment + 1, ends[k]);
                if (ends[k] < begins[k]) report(job.faults, SORT_OFFSET_DESCENDS, segment + 1, ends[k], begins[k]);
                longest = BAD_OFFSETS;
                continue;
            }
            u32 begin = begins[k] - job.index_base, size = ends[k] - begins[k];
            longest = max(longest, size);
            if (size > job.capacity) queue_run(job, 0, run_of_input(job, begin, size));
            // Blocks up to the first segment's begin with it; those after the last segment's have none.
            u32 block = block_of(segment, begin);
            u32 last = segment + 1 < job.segments ? block_of(segment + 1, begin + size) : gridDim.x - 1;
#pragma unroll 1
            for (u32 other = segment ? block + 1 : 0; other <= last; other++)
                job.state->first_segment[other] = segment + (other > block);
        }
    }
    return longest;
}

// A block's segments, and the longest that any block has.
struct Share {
    Span segments;
    u32 longest;
};

// With offsets, the whole grid waits here until they are checked: overlapping segments would lose keys.
__device__ inline Share share_segments(const SortJob &job) {
    if (!job.offsets) {
        auto first_of = [&](u32 block) { return u32(u64(job.segments) * block / gridDim.x); };
        return {{first_of(blockIdx.x), first_of(blockIdx.x + 1)}, job.length};
    }
    SortState &state = *job.state;
    u32 longest = Extent<u32>{0, survey_offsets(job)}.of_block().high;
    if (thread_id() == 0) state.longest[blockIdx.x] = longest;
    sync_grid();
    Span segments{state.first_segment[blockIdx.x],
                  blockIdx.x + 1 < gridDim.x ? state.first_segment[blockIdx.x + 1] : job.segments};
    return {{uniform(segments.begin), uniform(segments.end)},
            Extent<u32>{0, thread_id() < gridDim.x ? state.longest[thread_id()] : 0}.of_block().high};
}
