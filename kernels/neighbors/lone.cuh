// A task whose rows have few candidates, or unusual ones: each lane searches the cells around its own particle.
#pragma once

#include <cellfold/visit.h>

#include "rows.cuh"

// Calls `visit(first, end, image)` for each run of ranks within reach of a cell, until one returns false. The whole
// warp keeps in step, or its lanes would drift apart for good; a lane that is idle or has finished gets empty runs.
template <class Visit>
__device__ inline void for_each_run(const NeighborsJob &job, const i64 (&cell)[3], bool is_idle, Visit visit) {
    // A copy of what finds a slot, which stays in registers.
    cellfold_grid grid;
    grid.layout = job.grid->layout, grid.dimensions = job.grid->dimensions, grid.cell_slots = job.grid->cell_slots;
    cellfold_cursor_ first[3];
    FOR_AXES (a) {
        cellfold_grid_axis &axis = grid.axes[a];
        axis.cells = job.grid->axes[a].cells, axis.periodic = job.setting.periodic[a];
        i64 low = cell[a] - job.reach[a], high = cell[a] + job.reach[a];
        if (!axis.periodic && axis.cells) low = max(low, i64(0)), high = min(high, axis.cells - 1);
        // Only an axis of one cell is reached across more than once.
        const int boxes = axis.periodic && low < 0 ? low : 0;
        first[a] = {boxes ? axis.cells - 1 : low, boxes, u32(high - low + 1)};
    }
    // Lanes at a face have a second stretch along x. It comes last, so that all lanes take their long runs together.
    if (is_idle) first[0].left = 0;
    for (cellfold_cursor_ x = first[0]; __any_sync(ALL_LANES, x.left);) {
        u32 width = grid.axes[0].cells ? min(i64(x.left), grid.axes[0].cells - x.cell) : x.left;
        if (grid.layout == CELLFOLD_GRID_HASHED) width = min(width, 4 - u32(x.cell) % 4);
        cellfold_cursor_ y = first[1], z = first[2];
        if (!x.left) z.left = 0;
        auto ranks_at_cursor = [&] {
            if (!z.left) return uint2{0, 0};
            const u32 *start = job.start + cellfold_grid_cell_slot(&grid, x.cell, y.cell, z.cell);
            return uint2{start[0], start[width]};
        };
        for (uint2 coming = ranks_at_cursor(); __any_sync(ALL_LANES, z.left);) {
            const uint2 ranks = coming;
            const Image image = {{x.image, y.image, z.image}};
            if (z.left && !cellfold_cursor_advance_(&y, &grid.axes[1], 1))
                y = first[1], cellfold_cursor_advance_(&z, &grid.axes[2], 1);
            coming = ranks_at_cursor();
            if (!visit(ranks.x, ranks.y, image)) return;
        }
        if (x.left) cellfold_cursor_advance_(&x, &grid.axes[0], width);
    }
}

// A row's particle as one image of the box sees it, and what its own scalar can decide from there.
template <class Real>
struct Probe {
    Real x, y, z;
    // The radius's square. A squared distance that is further than `doubt` from it is surely on that side.
    Real square, doubt;
    // The particle that the row does not take through this image.
    u32 skipped;

    __device__ Probe(const NeighborsJob &job, const Site<Real> &own, const Image &image, u32 most_boxes)
        : x(own.x), y(own.y), z(own.z), skipped(belongs(job, own.particle, own.particle, image) ? ~0u : own.particle) {
        Real error = wrapping_error(job, most_boxes) + 8 * ROUNDING<Real>;
        if (!image.is_zero()) {
            const Vector origin = separation(job.setting, shift_of(job.setting, image), {{own.x, own.y, own.z}}, {});
            x = origin.part[0], y = origin.part[1], z = origin.part[2];
        }
        if (most_boxes || !image.is_zero()) {
            const Real size = 2 * (fabs(x) + fabs(y) + fabs(z)) + fabs(own.x) + fabs(own.y) + fabs(own.z);
            error += 2 * ROUNDING<Real> * size * Real(job.inverse_radius);
        }
        square = Real(job.radius * job.radius);
        doubt = suits<Real>(job.radius) && error < Real(0.25) ? 3 * error * square : INFINITY;
    }

    __device__ Real excess(const Site<Real> &site) const {
        const Real apart[3] = {site.x - x, site.y - y, site.z - z};
        return fma(apart[0], apart[0], fma(apart[1], apart[1], fma(apart[2], apart[2], -square)));
    }
};

// Calls `take(particle, is_entry)` for each candidate of this lane's row of the task, and gives the row's length. With
// COUNTS, it stops once the list is hopeless. The whole warp calls it.
template <class Real, bool COUNTS, class Take>
__device__ inline u64 search_alone(const NeighborsJob &job, const Task &task, u32 most_boxes, Take take) {
    constexpr u32 STEP = SPARE_SITES + 1;
    const bool is_member = is_member_of(task);
    const Site<Real> *sites = sites_of<Real>(job);
    const Site<Real> own = sites[task.first + (is_member ? lane_id() : 0)];
    const Vector center = {{own.x, own.y, own.z}};
    const Home home = home_of(job, most_boxes ? position_of<Real>(job, own.particle) : center);
    const u32 least = job.half ? own.particle : job.setting.first_neighbor;
    const Probe<Real> plain(job, own, {}, most_boxes);
    Tally tally;
    u64 length = 0;
    for_each_run(job, home.cell, !is_member, [&](u32 first, u32 end, const Image &image) {
        Probe<Real> probe = plain;
        if (first < end && !image.is_zero()) probe = Probe<Real>(job, own, image, most_boxes);
        // The shuffle also keeps the compiler from working the square out again in the loop.
        probe.square = __shfl_sync(ALL_LANES, probe.square, 0);
        u32 found = 0;
#pragma unroll 1
        for (; first < end; first += STEP) {
            Real excesses[STEP];
            u32 others[STEP];
            bool is_sure = true;
#pragma unroll
            for (u32 k = 0; k < STEP; k++) {
                const Site<Real> site = (sites + first)[k];
                excesses[k] = probe.excess(site), others[k] = site.particle;
                is_sure &= fabs(excesses[k]) > probe.doubt;
            }
#pragma unroll 1
            for (u32 k = 0; !is_sure && k < STEP; k++) {
                Real excess = excesses[0];
                const u32 other = others[0];
                if (k < end - first && !(fabs(excess) > probe.doubt))
                    excess = is_exactly_near<Real>(job, own.particle, other, image, most_boxes) ? -1 : 1;
                    // Turning the arrays keeps them in registers.
#pragma unroll
                for (u32 at = 0; at < STEP; at++) {
                    excesses[at] = at + 1 < STEP ? excesses[at + 1] : excess;
                    others[at] = at + 1 < STEP ? others[at + 1] : other;
                }
            }
#pragma unroll
            for (u32 k = 0; k < STEP; k++) {
                const bool is_entry =
                    (k < end - first) & (others[k] >= least) & (others[k] != probe.skipped) & (excesses[k] < 0);
                take(others[k], is_entry), found += is_entry;
            }
        }
        length += found;
        return !COUNTS || !__any_sync(ALL_LANES, tally.is_hopeless_with(job, found));
    });
    return length;
}

// Calls `take(place, lane)` for each place in the lanes' rows, laid end to end. `starts` then says where each begins.
template <class Take>
__device__ inline void for_each_entry(const u32 *starts, u32 total, Take take) {
    __syncwarp();
#pragma unroll 4
    for (u32 place = lane_id(); place < total; place += WARP) take(place, find_start(starts, place));
    __syncwarp();
}

// Gives this lane's length. If all rows are short, it saves them end to end.
template <class Real>
__device__ inline u64 count_lone(const NeighborsJob &job, Workspace<Real> &work, Task &task, u32 most_boxes) {
    u32 next = LONE_ROOM * lane_id();
    const u32 last = next + LONE_ROOM - 1;
    __syncwarp();
    const u64 length = search_alone<Real, true>(job, task, most_boxes, [&](u32 particle, bool is_entry) {
        // Storing each candidate spares a branch, and the last place takes all that do not fit.
        work.lone_hits[next] = particle, next = min(next + is_entry, last);
    });
    if (__any_sync(ALL_LANES, length >= LONE_ROOM)) return length;
    const u32 through = warp_inclusive_sum(length), total = __shfl_sync(ALL_LANES, through, WARP - 1);
    LineRequest(job, parts(total, WARP)).grant(job, task);
    if (!is_saved(task)) return length;
    u32 *saved = job.saved + u64(task.saved) * WARP;
    work.starts[lane_id()] = through - length;
    for_each_entry(work.starts, total, [&](u32 place, u32 lane) {
        saved[place] = label_of(job, work.lone_hits[LONE_ROOM * lane + place - work.starts[lane]]);
    });
    return length;
}

template <class Real>
__device__ inline void write_lone(const NeighborsJob &job, const Task &task, u32 most_boxes, u64 to) {
    u32 *next = job.indices + to;
    search_alone<Real, false>(job, task, most_boxes, [&](u32 particle, bool is_entry) {
        if (is_entry) *next++ = label_of(job, particle);
    });
}

// `staged` has room for 96 words.
__device__ inline void write_saved_lone(const NeighborsJob &job, const Task &task, u32 *staged) {
    u64 to = begin_row(job, task), *moves = reinterpret_cast<u64 *>(staged + WARP);
    const u32 length = is_member_of(task) ? offsets_of(job, task)[1] - job.index_base - to : 0;
    const u32 through = warp_inclusive_sum(length), *saved = job.saved + u64(task.saved) * WARP;
    staged[lane_id()] = through - length, moves[lane_id()] = to - (through - length);
    for_each_entry(staged, __shfl_sync(ALL_LANES, through, WARP - 1),
                   [&](u32 place, u32 lane) { job.indices[moves[lane] + place] = __ldg(saved + place); });
}
