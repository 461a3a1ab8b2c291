// A few particles: one launch and no cell list. A warp takes a row, and tests every other particle.
#pragma once

#include "step.cuh"

// A lane's share of a row. Bit `k` stands for particle `first_neighbor + 32 * k + lane`.
struct Share {
    // Those that are neighbors once, and those whose images must be counted exactly.
    u64 once, unsure;
    u32 length;
};

template <class Real>
__device__ inline u32 count_images(const NeighborsJob &job, u32 row, u32 other) {
    u32 images = 0;
    for_each_image<Real>(job, row, other, [&](const Image &, const Vector &) { images++; });
    return images;
}

// Tests 32 candidates a lane in f32, through their nearest images.
template <class Real>
__device__ inline uint2 sift(const NeighborsJob &job, u32 row, u32 first) {
    const Point<Real> own = load_point<Real>(job.points, row);
    const u32 count = job.setting.count, least = job.half ? row : 0;
    const float inside = float(0.99 * job.radius * job.radius), outside = float(1.01 * job.radius * job.radius);
    u32 once = 0, unsure = 0;
#pragma unroll 8
    for (u32 k = 0; k < min(WARP, parts(count - first, WARP)); k++) {
        const u32 other = first + WARP * k + lane_id();
        const Point<Real> point = load_point<Real>(job.points, min(other, count - 1));
        const float apart[3] = {float(point.x - own.x), float(point.y - own.y), float(point.z - own.z)};
        float nearest[3] = {apart[0], apart[1], apart[2]};
        FOR_AXES (a) {
            const float(&dual)[3] = job.single_duals[a];
            const float rounding = 12582912;  // 1.5 * 2^23
            const float boxes = fmaf(dual[0], apart[0], fmaf(dual[1], apart[1], dual[2] * apart[2])) + rounding;
            FOR_AXES (part) nearest[part] = fmaf(rounding - boxes, job.single_vectors[a][part], nearest[part]);
        }
        const float square = fmaf(nearest[0], nearest[0], fmaf(nearest[1], nearest[1], nearest[2] * nearest[2]));
        const bool is_precise = fabsf(apart[0]) + fabsf(apart[1]) + fabsf(apart[2]) < job.single_range;
        const bool takes = other < count && other >= least;
        once |= u32(takes && is_precise && square < inside && other != row) << k;
        unsure |= u32(takes && !(is_precise && (square < inside || square > outside))) << k;
    }
    return {once, unsure};
}

template <class Real>
__device__ inline Share find_share(const NeighborsJob &job, u32 row) {
    const u32 first = job.setting.first_neighbor;
    Share share = {};
#pragma unroll 1
    for (u32 done = 0; first + WARP * done < job.setting.count; done += WARP) {
        const uint2 found = sift<Real>(job, row, first + WARP * done);
        share.once |= u64(found.x) << done, share.unsure |= u64(found.y) << done;
    }
    for (u64 left = share.unsure; left; left &= left - 1) {
        const u64 bit = left & -left;
        const u32 images = count_images<Real>(job, row, first + WARP * (__ffsll(left) - 1) + lane_id());
        if (images == 1) share.once |= bit;
        if (images <= 1) share.unsure ^= bit;
        if (images > 1) share.length += images;
    }
    share.length += __popcll(share.once);
    return share;
}

template <class Real>
__device__ inline void write_share(const NeighborsJob &job, u32 row, const Share &share, u64 offset) {
    u32 *to = job.indices + offset + (warp_inclusive_sum(share.length) - share.length);
    for (u64 left = share.once | share.unsure; left; left &= left - 1) {
        const u32 other = job.setting.first_neighbor + WARP * (__ffsll(left) - 1) + lane_id();
        u32 images = share.once & left & -left ? 1 : count_images<Real>(job, row, other);
#pragma unroll 1
        for (; images; images--) *to++ = label_of(job, other);
    }
}

// The host sees to it that there are under 2^31 pairs.
template <class Real>
__device__ inline void search_few(const NeighborsJob &job) {
    constexpr u32 BAD = 1u << 31;
    if (is_kept(job)) return;
    const u32 count = job.setting.count, rows = job.setting.rows;
    const u32 first = grid_thread() / WARP, warps = grid_threads() / WARP;
    u32 *lengths = reinterpret_cast<u32 *>(job.sums);
    Share share = {};
    // Backwards, so that the share at hand after the barrier is that of the first row.
#pragma unroll 1
    for (u32 turn = first < count ? parts(count - first, warps) : 0; turn--;) {
        const u32 particle = first + turn * warps;
        if (particle < rows) share = find_share<Real>(job, particle);
        const u32 length = particle < rows ? warp_sum(share.length) : 0;
        if (lane_id() == 0) {
            lengths[particle] = check_particle(job, particle, position_of<Real>(job, particle)) ? length : BAD;
        }
    }
    note_positions<Real>(job);
    sync_grid();
    u32 offset = 0, total = 0, flags = 0;
#pragma unroll 16
    for (u32 other = lane_id(); other < count; other += WARP) {
        const u32 length = lengths[other];
        total += length, flags |= length, offset += other < first ? length : 0;
    }
    total = warp_sum(total), offset = warp_sum(offset);
    if (!conclude(job, __any_sync(ALL_LANES, flags & BAD), total, 0)) return empty_rows(job);
    if (grid_thread() == 0) job.offsets[rows] = total + job.index_base;
#pragma unroll 1
    for (u32 row = first; row < rows; row += warps) {
        if (row != first) {
            u32 between = 0;
            for (u32 other = row - warps + lane_id(); other < row; other += WARP) between += lengths[other];
            offset += warp_sum(between), share = find_share<Real>(job, row);
        }
        if (lane_id() == 0) job.offsets[row] = offset + job.index_base;
        write_share<Real>(job, row, share, offset);
    }
}
