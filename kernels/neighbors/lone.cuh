// A task whose rows have few candidates, or unusual ones: each lane searches the cells around its own particle.
#pragma once

#include <cellfold/visit.h>

#include "rows.cuh"

__device__ inline u32 sign_word(float value) { return __float_as_uint(value); }
__device__ inline u32 sign_word(double value) { return __double2hiint(value); }

// Calls `visit(first, end, image)` for each run of ranks within reach of a cell, until one returns false.
template <class Visit>
__device__ inline void for_each_run(const NeighborsJob &job, const i64 (&cell)[3], Visit visit) {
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
    for (cellfold_cursor_ x = first[0]; x.left;) {
        u32 width = grid.axes[0].cells ? min(i64(x.left), grid.axes[0].cells - x.cell) : x.left;
        if (grid.layout == CELLFOLD_GRID_HASHED) width = min(width, 4 - u32(x.cell) % 4);
        cellfold_cursor_ y = first[1], z = first[2];
        auto ranks_at_cursor = [&] {
            const u32 *start = job.start + cellfold_grid_cell_slot(&grid, x.cell, y.cell, z.cell);
            return uint2{start[0], start[width]};
        };
        for (uint2 coming = ranks_at_cursor(); z.left;) {
            const uint2 ranks = coming;
            const Image image = {{x.image, y.image, z.image}};
            if (!cellfold_cursor_advance_(&y, &grid.axes[1], 1))
                y = first[1], cellfold_cursor_advance_(&z, &grid.axes[2], 1);
            if (z.left) coming = ranks_at_cursor();
            if (!visit(ranks.x, ranks.y, image)) return;
        }
        cellfold_cursor_advance_(&x, &grid.axes[0], width);
    }
}

// Calls `take(label)` for each entry in the row at `rank`, until one returns false.
template <class Real, class Take>
__device__ inline void search_alone(const NeighborsJob &job, u32 rank, u32 most_boxes, Take take) {
    const Site<Real> *sites = sites_of<Real>(job);
    const Site<Real> own = sites[rank];
    const Vector center = {{own.x, own.y, own.z}};
    const Home home = home_of(job, most_boxes ? position_of<Real>(job, own.particle) : center);
    const Real square = Real(job.radius * job.radius), scale = Real(job.inverse_radius);
    const float least_error = suits<Real>(job.radius) ? wrapping_error(job, most_boxes) + 8 * ROUNDING<Real> : INFINITY;
    for_each_run(job, home.cell, [&](u32 first, u32 end, const Image &image) {
        Real x = own.x, y = own.y, z = own.z, size = 0;
        if (!image.is_zero()) {
            const Vector origin = separation(job.setting, shift_of(job.setting, image), {{own.x, own.y, own.z}}, {});
            x = origin.part[0], y = origin.part[1], z = origin.part[2];
        }
        if (most_boxes || !image.is_zero()) {
            size = 2 * (fabs(x) + fabs(y) + fabs(z)) + fabs(own.x) + fabs(own.y) + fabs(own.z);
        }
        const Real error = least_error + 2 * ROUNDING<Real> * size * scale, outside = square * (1 + 3 * error);
        const bool is_sound = error < Real(0.25);
        auto excess = [&](const Site<Real> &site) {
            const Real apart[3] = {site.x - x, site.y - y, site.z - z};
            return fma(apart[0], apart[0], fma(apart[1], apart[1], fma(apart[2], apart[2], -outside)));
        };
        for (; first < end; first += WARP) {
            // This reads up to three sites past the run, for which there is room.
            const Site<Real> *chunk = sites + first;
            const u32 count = min(end - first, WARP);
            u32 near = 0, tested = 0;
#pragma unroll 1
            for (; tested < count; tested += 4) {
#pragma unroll
                for (u32 k = 0; k < 4; k++) near = __funnelshift_l(sign_word(excess(chunk[tested + k])), near, 1);
            }
            near = (is_sound ? __brev(near) >> (WARP - tested) : ALL_LANES) & ALL_LANES >> (WARP - count);
            for (; near; near &= near - 1) {
                const Site<Real> site = chunk[__ffs(near) - 1];
                if (!belongs(job, own.particle, site.particle, image)) continue;
                const bool is_sure = is_sound && excess(site) < -6 * error * square;
                if (!is_sure && !is_exactly_near<Real>(job, own.particle, site.particle, image, most_boxes)) continue;
                if (!take(label_of(job, site.particle))) return false;
            }
        }
        return true;
    });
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
    u32 *hits = work.lone_hits + LONE_ROOM * lane_id();
    u64 length = 0;
    __syncwarp();
    if (task.members >> lane_id() & 1) {
        search_alone<Real>(job, task.first + lane_id(), most_boxes, [&](u32 label) {
            if (length < LONE_ROOM) return hits[length++] = label, true;
            return ++length % Tally::WORTH_ADDING || !Tally().is_hopeless_with(job, Tally::WORTH_ADDING);
        });
    }
    if (__any_sync(ALL_LANES, length > LONE_ROOM)) return length;
    const u32 through = warp_inclusive_sum(length), total = __shfl_sync(ALL_LANES, through, WARP - 1);
    if ((task.saved = take_lines(job, parts(total, WARP))) == UNSAVED) return length;
    u32 *saved = job.saved + u64(task.saved) * WARP;
    work.starts[lane_id()] = through - length;
    for_each_entry(work.starts, total, [&](u32 place, u32 lane) {
        saved[place] = work.lone_hits[LONE_ROOM * lane + place - work.starts[lane]];
    });
    return length;
}

template <class Real>
__device__ inline void write_lone(const NeighborsJob &job, const Task &task, u32 most_boxes, u64 to) {
    if (task.members >> lane_id() & 1) {
        u32 *next = job.indices + to;
        search_alone<Real>(job, task.first + lane_id(), most_boxes, [&](u32 label) { return *next++ = label, true; });
    }
}

// `staged` has room for 96 words.
__device__ inline void write_saved_lone(const NeighborsJob &job, const Task &task, u32 *staged) {
    u64 to = 0, *moves = reinterpret_cast<u64 *>(staged + WARP);
    u32 length = 0;
    if (task.members >> lane_id() & 1) {
        const u64 *offsets = job.offsets + job.index[task.first + lane_id()];
        to = offsets[0] - job.index_base, length = offsets[1] - offsets[0];
        expect_write(job, to);
    }
    const u32 through = warp_inclusive_sum(length), *saved = job.saved + u64(task.saved) * WARP;
    staged[lane_id()] = through - length, moves[lane_id()] = to - (through - length);
    for_each_entry(staged, __shfl_sync(ALL_LANES, through, WARP - 1),
                   [&](u32 place, u32 lane) { job.indices[moves[lane] + place] = __ldg(saved + place); });
}
