// What follows from a row's indices: their order, and each entry's image, vector, distance and pair.
#pragma once

#include <cellfold/sort.cuh>

#include "workspace.cuh"

template <class Real>
__device__ inline void write_measures(const NeighborsJob &job, u64 entry, const Vector &vector) {
    if (job.vectors)
        FOR_AXES (a) reinterpret_cast<Real *>(job.vectors)[3 * entry + a] = Real(vector.part[a]);
    if (job.distances) reinterpret_cast<Real *>(job.distances)[entry] = Real(sqrt(squared(vector)));
}

// The entries of one neighbor are adjacent, and the first of them finds the images of all.
template <class Real>
__device__ inline void describe_entry(const NeighborsJob &job, u32 row, u64 entry, u64 row_begin, u64 row_end) {
    const u32 label = job.indices[entry];
    if (job.pairs) reinterpret_cast<uint2 *>(job.pairs)[entry] = {row + job.index_base, label};
    if (!job.images && !job.vectors && !job.distances) return;
    if (job.thin && entry > row_begin && job.indices[entry - 1] == label) return;
    for_each_image<Real>(job, row, label - label_of(job, 0), [&](const Image &image, const Vector &vector) {
        if (entry == row_end || job.indices[entry] != label) return;
        if (job.images)
            FOR_AXES (a) job.images[3 * entry + a] = image.boxes[a];
        write_measures<Real>(job, entry++, vector);
    });
}

// Brings an entry of a list that is kept up to date.
template <class Real>
__device__ inline void refresh_entry(const NeighborsJob &job, u32 row, u64 entry, bool mend) {
    const u32 other = job.indices[entry] - label_of(job, 0);
    int *image = job.images + 3 * entry;
    if (mend) {
        const Jump own = job.jumps[row], its = job.jumps[other];
        FOR_AXES (a) {
            if (own.change[a] != its.change[a]) image[a] += own.change[a] - its.change[a];
        }
    }
    if (job.vectors || job.distances) {
        const Vector from = position_of<Real>(job, row), to = position_of<Real>(job, other);
        write_measures<Real>(job, entry, separation(job.setting, from, to, {{image[0], image[1], image[2]}}));
    }
}

// A warp takes as many rows at a time as have about 256 entries.
template <class Real>
__device__ inline void finish_rows(const NeighborsJob &job) {
    __shared__ u64 all_offsets[THREADS / WARP][WARP + 1];
    const Outcome outcome = *job.outcome;
    const bool measures = job.vectors || job.distances, mend = job.state->mend;
    const bool describes = measures || job.images || job.pairs;
    if (!outcome.keep || !outcome.pairs_needed || !(outcome.rebuilt || mend || measures)) return;
    const bool sorts = outcome.rebuilt && (job.sorted || (job.thin && (measures || job.images)));
    const u32 rows = job.setting.rows, together = min(max(256 * u64(rows) / outcome.pairs_needed, u64(1)), u64(WARP));
    u64 *offsets = all_offsets[warp_id()];
    for (u64 first = u64(grid_thread() / WARP) * together; first < rows; first += grid_threads() / WARP * together) {
        const u32 count = min(u64(together), rows - first);
        __syncwarp();
        offsets[lane_id() + 1] = job.offsets[first + min(lane_id() + 1, count)] - job.index_base;
        if (lane_id() == 0) offsets[0] = job.offsets[first] - job.index_base;
        __syncwarp();
#pragma unroll 1
        for (u32 row = 0; sorts && row < count; row++) {
            const u64 length = offsets[row + 1] - offsets[row];
            if (length > MAX_SORTED_ROW) {
                report(job.faults, NEIGHBORS_LONG_ROW, first + row, length);
            } else {
                cellfold::warp_sort<cellfold::sort_lean>(job.indices + offsets[row], int(length));
            }
        }
        for (u64 entry = offsets[0] + lane_id(); describes && entry < offsets[count]; entry += WARP) {
            const u32 row = find_start(offsets, entry);
            if (outcome.rebuilt) {
                describe_entry<Real>(job, first + row, entry, offsets[row], offsets[row + 1]);
            } else {
                refresh_entry<Real>(job, first + row, entry, mend);
            }
        }
    }
}
