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

// Adding 2^52 while rounding down leaves the floor in the low word. The high word is this if the floor fits there.
constexpr u32 FLOORED_HIGH_WORD = 0x43300000;
__device__ inline double floor_in_low_word(double value) { return __dadd_rd(value, 0x1p52); }

// `key_of` for a point inside a dense Cartesian grid, in a tenth of the instructions. Any other point gets NO_KEY.
struct PlainGrid {
    double offset[3], scale[3];
    u32 cells[3];

    __device__ explicit PlainGrid(const cellfold_grid &grid) {
        FOR_ITEMS (a, 3)
            offset[a] = grid.axes[a].offset, scale[a] = grid.axes[a].scale[0], cells[a] = grid.axes[a].cells;
        if (grid.layout != CELLFOLD_GRID_DENSE) cells[0] = 0;
        if (grid.dimensions == 2) offset[2] = -DBL_MAX, scale[2] = 0;  // whatever a PointReader gives as z
    }

    template <class Real>
    __device__ u32 key(Point<Real> point) const {
        const Real position[3] = {point.x, point.y, point.z};
        u32 cell[3], signs = 0, high_words = 0;
        FOR_ITEMS (a, 3) {
            double depth = position[a] - offset[a], floored = floor_in_low_word(depth * scale[a]);
            cell[a] = __double2loint(floored), signs |= __double2hiint(depth), high_words |= __double2hiint(floored);
        }
        u32 key = cell[0] + cells[0] * (cell[1] + cells[1] * cell[2]);
        // Written out, since the compiler would not chain the comparisons.
        asm("{ .reg .pred in; setp.eq.u32 in, %1, %8; setp.lt.and.u32 in, %2, %3, in;\n"
            "  setp.lt.and.u32 in, %4, %5, in; setp.lt.and.u32 in, %6, %7, in; selp.u32 %0, %0, 0xffffffff, in; }"
            : "+r"(key)
            : "r"(high_words | (signs & 1u << 31)), "r"(cell[0]), "r"(cells[0]), "r"(cell[1]), "r"(cells[1]),
              "r"(cell[2]), "r"(cells[2]), "n"(FLOORED_HIGH_WORD));
        return key;
    }
};

// The same for a dense grid of any shape, an axis at a time, from the last. In 2D the normals have no z.
struct SkewedAxis {
    double normal[3], offset, scale;
    u32 cells;

    __device__ explicit SkewedAxis(const cellfold_grid_axis &axis)
        : normal{axis.normal[0], axis.normal[1], axis.normal[2]},
          offset(axis.offset),
          scale(axis.scale[0]),
          cells(axis.cells) {}

    // Converts afresh for each axis, since there are no registers to keep the doubles in.
    __device__ static double widened(double value) { return value; }
    __device__ static double widened(float value) {
        double wide;
        asm volatile("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(value));
        return wide;
    }

    template <class Real>
    __device__ u32 extend(u32 key, Point<Real> point) const {
        const double position[3] = {widened(point.x), widened(point.y), widened(point.z)};
        double depth = cellfold_dot_(normal, position) - offset, floored = floor_in_low_word(depth * scale);
        u32 cell = __double2loint(floored),
            high_word = __double2hiint(floored) | ((__double2hiint(depth) | key) & 1u << 31);
        return high_word == FLOORED_HIGH_WORD && cell < cells ? key * cells + cell : NO_KEY;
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
    auto in_batches = [&](auto items, auto place_batch) {
        constexpr u32 BATCH = items.COUNT;
        const PointReader<Real> reader(job.points);
#pragma unroll
        for (u32 batch = 0; batch < N; batch += BATCH) {
            Point<Real> points[BATCH];
            FOR_ITEMS (at, BATCH) points[at] = reader[index(batch + at)];
            if (KEEP)
                FOR_ITEMS (at, BATCH) kept[place + (batch + at) * WARP] = points[at];
            place_batch(points, keys + batch);
        }
    };
    constexpr u32 HALF = N > 5 ? N / 2 : N, WHOLE = sizeof(Real) == 4 ? N : HALF;
    if (block().plan.is_skewed) {
        in_batches(Items<HALF>(), [&](const Point<Real>(&points)[HALF], u32 *found) {
            FOR_ITEMS (at, HALF) found[at] = 0;
#pragma unroll 1
            for (int a = job.points.dimensions - 1; a >= 0; a--) {
                const SkewedAxis axis(block().grid.axes[a]);
                FOR_ITEMS (at, HALF) found[at] = axis.extend(found[at], points[at]);
            }
        });
    } else if (!job.ids || KEEP) {
        in_batches(Items<WHOLE>(), [&](const Point<Real>(&points)[WHOLE], u32 *found) {
            const PlainGrid grid(block().grid);
            FOR_ITEMS (at, WHOLE) found[at] = grid.key(points[at]);
        });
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
