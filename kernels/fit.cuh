// `Grid::fit` of src/geometry/grid.rs, operation for operation, for grids that are fitted without a wait.
#pragma once

#include <cfloat>

#include "bounds.cuh"

__device__ inline void divide_axis(cellfold_grid_axis &axis, double cells, double length, double width) {
    double scale = cells / length, excess = fma(scale, length, -cells);
    auto step = [=](int by) { return __longlong_as_double(__double_as_longlong(scale) + by); };
    bool normal = scale >= DBL_MIN && scale <= DBL_MAX;
    axis.scale[0] = normal ? step(excess < 0) : 0;
    axis.scale[1] = normal ? step(-(excess > 0)) : 0;
    axis.reach = width > 0 ? width * axis.scale[0] : 1;
}

// One whole warp calls this on a grid in shared memory; a lane takes an axis.
__device__ inline void fit_grid(cellfold_grid &grid, const Bounds &bounds, double width, u32 slots) {
    u32 a = min(lane_id(), 2u);
    cellfold_grid_axis &axis = grid.axes[a];
    bool fits = lane_id() < 3 && axis.fitted;
    if (fits) {
        auto mine = [=](const double(&values)[3]) { return a == 0 ? values[0] : a == 1 ? values[1] : values[2]; };
        double low = mine(bounds.low), high = mine(bounds.high);
        axis.offset = low <= high ? low + 0.0 : 0, axis.height = low <= high ? fmax(high - low, 0.0) + 0.0 : 0;
        if (axis.cells == 0) axis.cells = i64(fmin(fmax(floor(axis.height / width), 1.0), double(MAX_AXIS_CELLS)));
        divide_axis(axis, double(axis.cells), axis.height, width);
    }
    __syncwarp();
    double cells = double(grid.axes[0].cells) * double(grid.axes[1].cells) * double(grid.axes[2].cells);
    u32 block_bits = 2 * grid.dimensions;
    bool dense = cells <= slots;
    __syncwarp();
    if (lane_id() == 0) {
        grid.layout = dense ? CELLFOLD_GRID_DENSE : CELLFOLD_GRID_HASHED;
        grid.cell_slots = dense ? u32(cells) : slots >> block_bits << block_bits;
    }
    if (fits && !dense) axis.offset = 0, axis.cells = 0, divide_axis(axis, 1, width, width);
}
