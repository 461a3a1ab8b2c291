/* Visits the particles in the cells around a particle or a position, for C, C++ and CUDA kernels.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * A visit meets every particle within the list's width, once for each periodic image, and also some that lie further
 * off: test the distance. The order is the same on every run and back end.
 *
 *     for (uint32_t rank = 0; rank < view.grid->count; rank++) {
 *         cellfold_visitor visitor;
 *         cellfold_visit_particle(&visitor, &view, rank);
 *         while (cellfold_visitor_next(&visitor)) {
 *             double d[3], r2 = cellfold_visitor_separation(&visitor, d);
 *             if (r2 < cutoff * cutoff) add_force(view.index[rank], view.index[visitor.rank], d);
 *         }
 *     }
 *
 * A rank is a place in the view's `index` and `positions`, counted from 0. The view's arrays are in context memory, so
 * visit on the host for a CPU context and in a kernel for a CUDA one. */
#ifndef CELLFOLD_VISIT_H
#define CELLFOLD_VISIT_H

#include <cellfold/grid.h>

typedef struct cellfold_visitor {
    /* The particle met. */
    uint32_t rank;
    /* The end of the run of ranks that share its image. */
    uint32_t end;
    /* The image met lies at the particle's wrapped position, as in the view's `positions`, plus `shift`. */
    double shift[3];
    /* The shift in box vectors. */
    int32_t image[3];
    /* The position that the visit is around. */
    double center[3];

    const cellfold_cells_view *view_;
    uint32_t self_;
    /* Cells are counted from the box's first, without wrapping. */
    int64_t low_[3], high_[3], next_[3];
} cellfold_visitor;

/* The wrapped position of the particle at `rank`, with 0 as z in 2D. The list must keep positions. */
CELLFOLD_INLINE void cellfold_cells_position(const cellfold_cells_view *view, uint32_t rank, double position[3]) {
    size_t dimensions = view->grid->dimensions, first = rank * dimensions;
    if (view->scalar == CELLFOLD_F32) {
        const float *parts = (const float *)view->positions + first;
        position[0] = parts[0], position[1] = parts[1], position[2] = dimensions == 3 ? parts[2] : 0;
    } else {
        const double *parts = (const double *)view->positions + first;
        position[0] = parts[0], position[1] = parts[1], position[2] = dimensions == 3 ? parts[2] : 0;
    }
}

CELLFOLD_INLINE int cellfold_visit_nothing_(cellfold_visitor *visitor, const cellfold_cells_view *view) {
    memset(visitor, 0, sizeof *visitor);
    visitor->view_ = view, visitor->self_ = UINT32_MAX, visitor->high_[2] = -1;
    return 0;
}

/* Starts a visit around any position, inside the box or not; z is ignored in 2D. The view must outlive the visit.
 * Returns 0, and the visit meets nothing, if this header does not match the library, if the last build failed or was
 * from ids, or if a build would refuse the position. */
CELLFOLD_INLINE int cellfold_visit_position(cellfold_visitor *visitor, const cellfold_cells_view *view, double x,
                                            double y, double z) {
    const cellfold_grid *grid = view->grid;
    int placed = 1;
    cellfold_visit_nothing_(visitor, view);
    if (view->layout_version != CELLFOLD_LAYOUT_VERSION) return 0;
    if (grid->layout != CELLFOLD_GRID_DENSE && grid->layout != CELLFOLD_GRID_HASHED) return 0;
    visitor->center[0] = x, visitor->center[1] = y, visitor->center[2] = grid->dimensions == 3 ? z : 0;
    CELLFOLD_UNROLL
    for (int a = 0; a < 3; a++) {
        const cellfold_grid_axis *axis = &grid->axes[a];
        double along = cellfold_depth_in_cells_(axis, cellfold_depth_(axis, visitor->center));
        int64_t cell = cellfold_floor_(along);
        placed &= cellfold_is_finite_(visitor->center[a]) & cellfold_in_range_(axis, cell);
        /* The margin covers rounding. Its cap keeps a visit within 4 cells, which a hashed grid holds apart. */
        double margin = cellfold_multiply_((along < 0 ? -along : along) + axis->reach, 1e-14);
        double reach = cellfold_add_(axis->reach, margin < 0.25 ? margin : 0.25);
        int64_t low = cellfold_floor_(cellfold_add_(along, -reach)),
                high = cellfold_floor_(cellfold_add_(along, reach));
        if (grid->layout == CELLFOLD_GRID_HASHED && !axis->periodic &&
            (low < cell - 2 || high > cell + 2 || high - 3 > low)) {
            low = cell - 1, high = cell + 1; /* so far out that the sums above round to whole cells */
        }
        if (!axis->periodic) {
            low = cellfold_fold_(axis, low, &visitor->image[a]), high = cellfold_fold_(axis, high, &visitor->image[a]);
        }
        visitor->next_[a] = visitor->low_[a] = low, visitor->high_[a] = high;
    }
    return placed ? 1 : cellfold_visit_nothing_(visitor, view);
}

/* Starts a visit around the particle at `rank`. It leaves out the particle itself, but not its other images. Returns 0
 * as cellfold_visit_position does, and also if the list keeps no positions or has no such rank. */
CELLFOLD_INLINE int cellfold_visit_particle(cellfold_visitor *visitor, const cellfold_cells_view *view, uint32_t rank) {
    double position[3];
    if (view->layout_version != CELLFOLD_LAYOUT_VERSION || !view->positions || rank >= view->grid->count) {
        return cellfold_visit_nothing_(visitor, view);
    }
    cellfold_cells_position(view, rank, position);
    int started = cellfold_visit_position(visitor, view, position[0], position[1], position[2]);
    visitor->self_ = rank;
    return started;
}

/* Moves to the next run: ranks `rank` up to `end`, at least one, which share `shift`. Returns 0 after the last. This is
 * for an inner loop of your own, in float or vectorized, in place of cellfold_visitor_next. Runs leave nobody out: the
 * visited particle itself comes with an `image` of zeros. */
CELLFOLD_INLINE int cellfold_visitor_next_run(cellfold_visitor *visitor) {
    const cellfold_cells_view *view = visitor->view_;
    const cellfold_grid *grid = view->grid;
    int64_t *next = visitor->next_;
    while (next[2] <= visitor->high_[2]) {
        int64_t x = cellfold_fold_(&grid->axes[0], next[0], &visitor->image[0]);
        int64_t y = cellfold_fold_(&grid->axes[1], next[1], &visitor->image[1]);
        int64_t z = cellfold_fold_(&grid->axes[2], next[2], &visitor->image[2]);
        /* Cells along x have adjacent slots, up to the end of the box or of a hashed block. */
        int64_t length = visitor->high_[0] - next[0] + 1;
        if (grid->axes[0].cells && length > grid->axes[0].cells - x) length = grid->axes[0].cells - x;
        if (grid->layout == CELLFOLD_GRID_HASHED && length > 4 - (x & 3)) length = 4 - (x & 3);
        const uint32_t *start = view->start + cellfold_grid_cell_slot(grid, x, y, z);
        visitor->rank = start[0] - view->index_base, visitor->end = start[length] - view->index_base;
        if ((next[0] += length) > visitor->high_[0]) {
            next[0] = visitor->low_[0];
            if (++next[1] > visitor->high_[1]) next[1] = visitor->low_[1], next[2]++;
        }
        if (visitor->rank == visitor->end) continue;
        if (visitor->image[0] | visitor->image[1] | visitor->image[2]) {
            cellfold_grid_shift(grid, visitor->image, visitor->shift);
        } else {
            visitor->shift[0] = visitor->shift[1] = visitor->shift[2] = 0;
        }
        return 1;
    }
    visitor->rank = visitor->end = 0;
    return 0;
}

/* Moves to the next particle. Returns 0 after the last. */
CELLFOLD_INLINE int cellfold_visitor_next(cellfold_visitor *visitor) {
    do {
        if (++visitor->rank >= visitor->end && !cellfold_visitor_next_run(visitor)) return 0;
    } while (visitor->rank == visitor->self_ && !(visitor->image[0] | visitor->image[1] | visitor->image[2]));
    return 1;
}

/* Gives the vector from the center to the image met, and returns its squared length. The list must keep positions. */
CELLFOLD_INLINE double cellfold_visitor_separation(const cellfold_visitor *visitor, double separation[3]) {
    cellfold_cells_position(visitor->view_, visitor->rank, separation);
    CELLFOLD_UNROLL
    for (int a = 0; a < 3; a++) separation[a] = separation[a] - visitor->center[a] + visitor->shift[a];
    return separation[0] * separation[0] + separation[1] * separation[1] + separation[2] * separation[2];
}

#endif
