/* Visits the particles in the cells around a particle or a position, for C, C++ and CUDA kernels.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * A visit meets every particle within the list's width, once for each periodic image, and also some that lie further
 * off: test the distance. The order is the same on every run and back end.
 *
 *     for (uint32_t rank = 0; rank < view.grid->count; rank++) {
 *         cellfold_visitor visitor;
 *         cellfold_visit_particle(&visitor, &view, rank);
 *         CELLFOLD_FOR_EACH(&visitor) {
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

/* A place on one axis of a visit: a cell in the box, its image, and how many cells are left, itself included. */
typedef struct cellfold_cursor_ {
    int64_t cell;
    int32_t image;
    uint32_t left;
} cellfold_cursor_;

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

    /* Copies, which the compiler need not load again after each store in your loop. */
    const cellfold_grid *grid_;
    const uint32_t *start_;
    const void *positions_;
    uint32_t base_, point_bytes_, hashed_;
    float single_center_[3], single_shift_[3];
    /* The rank that the visit is around, or UINT32_MAX; and where CELLFOLD_FOR_EACH's inner loop ends. */
    uint32_t self_, stop_;
    cellfold_cursor_ first_[3], at_[3];
} cellfold_visitor;

/* The bytes of a point tell its scalar and its dimensions. */
enum { CELLFOLD_F32_3D_ = 12, CELLFOLD_F64_3D_ = 24 };

CELLFOLD_INLINE const void *cellfold_point_(const void *positions, uint32_t point_bytes, uint32_t rank) {
    return (const char *)positions + (size_t)rank * point_bytes;
}

CELLFOLD_INLINE void cellfold_position_(const void *positions, uint32_t point_bytes, uint32_t rank,
                                        double position[3]) {
    if (point_bytes <= CELLFOLD_F32_3D_) {
        const float *parts = (const float *)cellfold_point_(positions, point_bytes, rank);
        position[0] = parts[0], position[1] = parts[1], position[2] = point_bytes == CELLFOLD_F32_3D_ ? parts[2] : 0;
    } else {
        const double *parts = (const double *)cellfold_point_(positions, point_bytes, rank);
        position[0] = parts[0], position[1] = parts[1], position[2] = point_bytes == CELLFOLD_F64_3D_ ? parts[2] : 0;
    }
}

/* The wrapped position of the particle at `rank`, with 0 as z in 2D. The list must keep positions. */
CELLFOLD_INLINE void cellfold_cells_position(const cellfold_cells_view *view, uint32_t rank, double position[3]) {
    cellfold_position_(view->positions, view->grid->dimensions * view->grid->scalar_bytes, rank, position);
}

/* Finds the cells within reach along one axis. Returns 0 if a build would refuse the center. */
CELLFOLD_INLINE int cellfold_cursor_start_(cellfold_cursor_ *cursor, const cellfold_grid_axis *axis,
                                           const double center[3], uint32_t hashed) {
    double along = cellfold_depth_in_cells_(axis, cellfold_depth_(axis, center));
    /* The margin covers rounding. Its cap keeps a visit within 4 cells, which a hashed grid holds apart. */
    double margin = cellfold_multiply_(cellfold_add_(along < 0 ? -along : along, axis->reach), 1e-14);
    double reach = cellfold_add_(axis->reach, margin < 0.25 ? margin : 0.25);
    int64_t low = cellfold_floor_(cellfold_add_(along, -reach)), high = cellfold_floor_(cellfold_add_(along, reach));
    cursor->cell = low, cursor->image = 0;
    if (low < 0 || high >= axis->cells) {
        int64_t cell = cellfold_floor_(along);
        if (!cellfold_in_range_(axis, cell)) return 0;
        if (!axis->periodic) {
            /* So far out that the sums above round to whole cells. */
            if (hashed && (low < cell - 2 || high > cell + 2 || high - 3 > low)) low = cell - 1, high = cell + 1;
            low = cellfold_fold_(axis, low, &cursor->image), high = cellfold_fold_(axis, high, &cursor->image);
        }
        cursor->cell = cellfold_fold_(axis, low, &cursor->image);
    }
    cursor->left = (uint32_t)(high - low + 1);
    return 1;
}

/* Returns whether cells are left. */
CELLFOLD_INLINE int cellfold_cursor_advance_(cellfold_cursor_ *cursor, const cellfold_grid_axis *axis, uint32_t by) {
    cursor->cell += by;
    if (cursor->cell == axis->cells && axis->cells) cursor->cell = 0, cursor->image++;
    return (cursor->left -= by) != 0;
}

CELLFOLD_INLINE void cellfold_visitor_clear_(cellfold_visitor *visitor, const cellfold_cells_view *view) {
    const cellfold_cursor_ nowhere = {0, 0, 0};
    visitor->rank = visitor->end = visitor->stop_ = visitor->point_bytes_ = visitor->hashed_ = 0;
    visitor->self_ = UINT32_MAX;
    visitor->grid_ = view->grid, visitor->start_ = view->start, visitor->positions_ = view->positions;
    visitor->base_ = view->index_base;
    CELLFOLD_UNROLL
    for (int a = 0; a < 3; a++) {
        visitor->shift[a] = visitor->center[a] = 0, visitor->single_shift_[a] = visitor->single_center_[a] = 0;
        visitor->image[a] = 0, visitor->first_[a] = visitor->at_[a] = nowhere;
    }
}

/* Starts a visit around any position, inside the box or not; z is ignored in 2D. Returns 0, and the visit meets
 * nothing, if this header does not match the library, if the last build failed or was from ids, or if a build would
 * refuse the position. */
CELLFOLD_INLINE int cellfold_visit_position(cellfold_visitor *visitor, const cellfold_cells_view *view, double x,
                                            double y, double z) {
    const cellfold_grid *grid = view->grid;
    cellfold_visitor_clear_(visitor, view);
    if (view->layout_version != CELLFOLD_LAYOUT_VERSION) return 0;
    if (grid->layout != CELLFOLD_GRID_DENSE && grid->layout != CELLFOLD_GRID_HASHED) return 0;
    visitor->point_bytes_ = grid->dimensions * grid->scalar_bytes,
    visitor->hashed_ = grid->layout == CELLFOLD_GRID_HASHED;
    visitor->center[0] = x, visitor->center[1] = y, visitor->center[2] = z = grid->dimensions == 3 ? z : 0;
    if (!(cellfold_is_finite_(x) & cellfold_is_finite_(y) & cellfold_is_finite_(z))) return 0;
    CELLFOLD_UNROLL
    for (int a = 0; a < 3; a++) {
        if (!cellfold_cursor_start_(&visitor->first_[a], &grid->axes[a], visitor->center, visitor->hashed_)) return 0;
        visitor->at_[a] = visitor->first_[a], visitor->single_center_[a] = (float)visitor->center[a];
    }
    /* Testing the scalar for each particle instead would cost a kernel a quarter of its speed. */
    const uint32_t not_a_number = 0x7fc00000;
    if (view->scalar != CELLFOLD_F32) memcpy(&visitor->single_center_[0], &not_a_number, sizeof(float));
    return 1;
}

/* Starts a visit around the particle at `rank`. It leaves out the particle itself, but not its other images. Returns 0
 * as cellfold_visit_position does, and also if the list keeps no positions or has no such rank. */
CELLFOLD_INLINE int cellfold_visit_particle(cellfold_visitor *visitor, const cellfold_cells_view *view, uint32_t rank) {
    double position[3];
    if (view->layout_version != CELLFOLD_LAYOUT_VERSION || !view->positions || rank >= view->grid->count) {
        cellfold_visitor_clear_(visitor, view);
        return 0;
    }
    cellfold_cells_position(view, rank, position);
    int started = cellfold_visit_position(visitor, view, position[0], position[1], position[2]);
    visitor->self_ = rank;
    return started;
}

CELLFOLD_INLINE void cellfold_visitor_take_image_(cellfold_visitor *visitor) {
    const cellfold_cursor_ *at = visitor->at_;
    int32_t *image = visitor->image;
    if ((image[0] ^ at[0].image) | (image[1] ^ at[1].image) | (image[2] ^ at[2].image)) {
        image[0] = at[0].image, image[1] = at[1].image, image[2] = at[2].image;
        cellfold_grid_shift(visitor->grid_, image, visitor->shift);
        CELLFOLD_UNROLL
        for (int a = 0; a < 3; a++) visitor->single_shift_[a] = (float)visitor->shift[a];
    }
}

/* Moves to the next run: ranks `rank` up to `end`, at least one, which share `shift`. Returns 0 after the last. This is
 * for an inner loop of your own, in place of CELLFOLD_FOR_EACH. Runs leave nobody out: the visited particle itself
 * comes with an `image` of zeros. */
CELLFOLD_INLINE int cellfold_visitor_next_run(cellfold_visitor *visitor) {
    const cellfold_grid_axis *axes = visitor->grid_->axes;
    cellfold_cursor_ *at = visitor->at_;
    while (at[2].left) {
        /* Cells along x have adjacent slots, up to the end of the box or of a hashed block. */
        uint32_t length = (uint32_t)(axes[0].cells - at[0].cell);
        if (visitor->hashed_) {
            uint32_t in_block = 4 - ((uint32_t)at[0].cell & 3);
            if (!axes[0].cells || axes[0].cells - at[0].cell > in_block) length = in_block;
        }
        if (length > at[0].left) length = at[0].left;
        const uint32_t *start =
            visitor->start_ + cellfold_grid_cell_slot(visitor->grid_, at[0].cell, at[1].cell, at[2].cell);
        visitor->rank = start[0] - visitor->base_, visitor->end = start[length] - visitor->base_;
        cellfold_visitor_take_image_(visitor);
        if (!cellfold_cursor_advance_(&at[0], &axes[0], length)) {
            at[0] = visitor->first_[0];
            if (!cellfold_cursor_advance_(&at[1], &axes[1], 1)) {
                at[1] = visitor->first_[1];
                cellfold_cursor_advance_(&at[2], &axes[2], 1);
            }
        }
        if (visitor->rank != visitor->end) return 1;
    }
    visitor->rank = visitor->end = visitor->stop_ = 0;
    return 0;
}

/* Moves to the next ranks up to `stop_`: a run, or its part before or after the visited particle. */
CELLFOLD_INLINE int cellfold_visitor_next_part_(cellfold_visitor *visitor) {
    if (visitor->rank < visitor->end) {
        visitor->rank++, visitor->stop_ = visitor->end;
        return 1;
    }
    if (!cellfold_visitor_next_run(visitor)) return 0;
    int holds_self = visitor->self_ - visitor->rank < visitor->end - visitor->rank &&
                     !(visitor->image[0] | visitor->image[1] | visitor->image[2]);
    visitor->stop_ = holds_self ? visitor->self_ : visitor->end;
    return 1;
}

/* A loop over the particles that a visit meets, in which `break` and `continue` work as usual. Its inner loop is a
 * plain count, which compilers unroll and vectorize, and the threads of a warp change runs together. */
#define CELLFOLD_FOR_EACH(visitor)                                                      \
    while ((visitor)->rank >= (visitor)->stop_ && cellfold_visitor_next_part_(visitor)) \
        for (; (visitor)->rank < (visitor)->stop_; (visitor)->rank++)

/* Gives the vector from the center to the image met, and returns its squared length. The list must keep positions.
 * Two particles get exactly opposite vectors, so their forces cancel. */
CELLFOLD_INLINE double cellfold_visitor_separation(const cellfold_visitor *visitor, double separation[3]) {
    cellfold_position_(visitor->positions_, visitor->point_bytes_, visitor->rank, separation);
    CELLFOLD_UNROLL
    for (int a = 0; a < 3; a++) separation[a] = separation[a] - visitor->center[a] + visitor->shift[a];
    return separation[0] * separation[0] + separation[1] * separation[1] + separation[2] * separation[2];
}

/* The same in float, which is faster, for a list of f32 positions. An f64 list gives NaN. */
CELLFOLD_INLINE float cellfold_visitor_separation_f32(const cellfold_visitor *visitor, float separation[3]) {
    const float *parts = (const float *)cellfold_point_(visitor->positions_, visitor->point_bytes_, visitor->rank);
    separation[0] = parts[0], separation[1] = parts[1];
    separation[2] = visitor->point_bytes_ == CELLFOLD_F32_3D_ ? parts[2] : 0;
    CELLFOLD_UNROLL
    for (int a = 0; a < 3; a++) separation[a] = separation[a] - visitor->single_center_[a] + visitor->single_shift_[a];
    return separation[0] * separation[0] + separation[1] * separation[1] + separation[2] * separation[2];
}

#endif
