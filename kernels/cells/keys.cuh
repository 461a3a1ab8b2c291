// From the caller's points or ids to keys.
#pragma once

#include <cfloat>

#include "block.cuh"

template <class Real>
__device__ inline Point<Real> moved_in(Point<Real> point, const cellfold_location &location) {
    double shift[3];
    cellfold_grid_shift(&block().grid, location.image, shift);
    return {Real(point.x - shift[0]), Real(point.y - shift[1]), Real(point.z - shift[2])};
}

// A bad element still gets a key, so that the build runs to its end within bounds; the result is then emptied.
__device__ inline u32 key_of_id(const CellsJob &job, u32 index) {
    u32 id = __ldg((const u32 *)(job.ids + index * job.id_stride));
    if (id - job.index_base < job.grid.cell_slots) return id - job.index_base;
    report(job.faults, CELLS_BAD_ID, index, id, job.id_limits), job.progress->failed = 1;
    return 0;
}

// Right for every grid and point. `kept`, if not null, gets the wrapped position.
template <class Real>
__device__ inline u32 key_of(const CellsJob &job, u32 index, Point<Real> *kept) {
    if (job.ids) return key_of_id(job, index);
    Point<Real> point = load_point<Real>(job.points, index);
    const double position[3] = {point.x, point.y, point.z};
    cellfold_location location;
    if (!cellfold_grid_locate(&block().grid, position, &location)) {
        report_bad_point(job.faults, CELLS_BAD_POINT, index, position), job.progress->failed = 1;
        return 0;
    }
    bool wraps = location.image[0] | location.image[1] | location.image[2];
    if (wraps && kept) *kept = moved_in(point, location), wraps = false;
    return cellfold_grid_slot(&block().grid, &location) | (wraps ? WRAPS : 0);
}

// `key_of` for a point inside a plain grid, in a tenth of the instructions. Any other point gets NO_KEY.
struct PlainGrid {
    double offset[3], scale[3];
    u32 cells[3];

    __device__ explicit PlainGrid(const cellfold_grid &grid) {
        FOR_ITEMS (a, 3)
            offset[a] = grid.axes[a].offset, scale[a] = grid.axes[a].scale[0], cells[a] = grid.axes[a].cells;
        if (grid.dimensions == 2) offset[2] = -DBL_MAX, scale[2] = 0;  // whatever a PointReader gives as z
    }

    template <class Real>
    __device__ u32 key(Point<Real> point) const {
        const Real position[3] = {point.x, point.y, point.z};
        u32 cell[3], signs = 0, high_words = 0;
        FOR_ITEMS (a, 3) {
            // Adding 2^52 while rounding down leaves the floor in the low word, and the high word as it was.
            double depth = position[a] - offset[a], floored = __dadd_rd(depth * scale[a], 0x1p52);
            cell[a] = __double2loint(floored), signs |= __double2hiint(depth), high_words |= __double2hiint(floored);
        }
        u32 key = cell[0] + cells[0] * (cell[1] + cells[1] * cell[2]);
        // Written out, since the compiler would not chain the comparisons.
        asm("{ .reg .pred in; setp.eq.u32 in, %1, 0x43300000; setp.lt.and.u32 in, %2, %3, in;\n"
            "  setp.lt.and.u32 in, %4, %5, in; setp.lt.and.u32 in, %6, %7, in; selp.u32 %0, %0, 0xffffffff, in; }"
            : "+r"(key)
            : "r"(high_words | (signs & 1u << 31)), "r"(cell[0]), "r"(cells[0]), "r"(cell[1]), "r"(cells[1]),
              "r"(cell[2]), "r"(cells[2]));
        return key;
    }
};

// The padded keys of `size` points from `first` on. With KEEP, `kept` gets their wrapped positions.
template <class Real, u32 N, bool KEEP>
__device__ inline void load_keys(const CellsJob &job, u32 first, u32 size, u32 (&keys)[N], Point<Real> *kept) {
    using Rank = BlockRank<THREADS, N>;
    FOR_ITEMS (item, N) keys[item] = NO_KEY;
    if (!Rank::warp_has_keys(size)) return;
    // Lanes past the end repeat the last point, so that no load waits on a branch.
    const u32 place = Rank::first_place(), last = first + size - 1;
    auto index = [=, own = first + place](u32 item) { return min(own + item * WARP, last); };
    if (!job.ids || KEEP) {
        constexpr u32 BATCH = sizeof(Real) == 4 ? N : (N + 1) / 2;
        PointReader<Real> reader(job.points);
#pragma unroll
        for (u32 batch = 0; batch < N; batch += BATCH) {
            Point<Real> points[BATCH];
            FOR_ITEMS (at, min(BATCH, N - batch)) points[at] = reader[index(batch + at)];
            PlainGrid grid(block().grid);
            if (!block().plan.plain_grid) grid.cells[0] = 0;
            FOR_ITEMS (at, min(BATCH, N - batch)) {
                if (KEEP) kept[place + (batch + at) * WARP] = points[at];
                keys[batch + at] = grid.key(points[at]);
            }
        }
    }
    if (job.ids) {
        FOR_ITEMS (item, N) keys[item] = __ldg((const u32 *)(job.ids + index(item) * job.id_stride)) - job.index_base;
        FOR_ITEMS (item, N) keys[item] |= keys[item] < job.grid.cell_slots ? 0 : NO_KEY;
    }
    u32 any = 0;
    FOR_ITEMS (item, N) any |= keys[item];
    if (any == NO_KEY) {
        u32 unplaced = 0;
        FOR_ITEMS (item, N) unplaced |= u32(keys[item] == NO_KEY && place + item * WARP < size) << item;
#pragma unroll 1
        for (; unplaced; unplaced &= unplaced - 1) {
            u32 which = __ffs(unplaced) - 1, at = place + which * WARP;
            u32 key = key_of<Real>(job, first + at, KEEP ? kept + at : nullptr);
            FOR_ITEMS (item, N) keys[item] = item == which ? key : keys[item];
        }
    }
    Rank::pad(keys, size);
    if (job.slot) {
        FOR_ITEMS (item, N) {
            if (keys[item] != NO_KEY) (job.slot + first + place)[item * WARP] = (keys[item] & ~WRAPS) + job.index_base;
        }
    }
}
