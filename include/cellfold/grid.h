/* Where a position lies in a cellfold_grid, for C, C++ and CUDA kernels.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * These functions give the library's own answers bit for bit, also under -ffast-math or nvcc's --use_fast_math. The
 * grid is in context memory, so call them on the host for a CPU context and in a kernel for a CUDA one. In 2D, pass 0
 * as z. */
#ifndef CELLFOLD_GRID_H
#define CELLFOLD_GRID_H

#include <cellfold.h>
#include <string.h>

#ifdef __CUDACC__
#define CELLFOLD_INLINE static __host__ __device__ __forceinline__
#elif defined(__GNUC__)
#define CELLFOLD_INLINE static inline __attribute__((always_inline))
#else
#define CELLFOLD_INLINE static inline
#endif

/* With everything inlined and unrolled, a location or a visitor stays in registers. */
#ifdef __CUDA_ARCH__
#define CELLFOLD_UNROLL _Pragma("unroll")
#elif defined(__GNUC__) && __GNUC__ >= 8 && !defined(__CUDACC__)
#define CELLFOLD_UNROLL _Pragma("GCC unroll 3")
#else
#define CELLFOLD_UNROLL
#endif

/* A position is in `cell` once moved back by `image` boxes. */
typedef struct cellfold_location {
    int64_t cell[3];
    int32_t image[3];
    /* 1 beyond a face of a given open box; `cell` is then the nearest. */
    int32_t outside;
} cellfold_location;

/* Names that end in an underscore are not part of the API. */

/* Hides a value from the optimizer, which would otherwise fuse or regroup the operations on it. */
CELLFOLD_INLINE double cellfold_opaque_(double value) {
#if defined(__CUDA_ARCH__)
    return value;
#elif defined(__GNUC__) && defined(__x86_64__)
    __asm__("" : "+x"(value));
    return value;
#elif defined(__GNUC__) && defined(__aarch64__)
    __asm__("" : "+w"(value));
    return value;
#else
    volatile double stored = value;
    return stored;
#endif
}

CELLFOLD_INLINE double cellfold_add_(double a, double b) {
#ifdef __CUDA_ARCH__
    return __dadd_rn(a, b);
#else
    return cellfold_opaque_(a + b);
#endif
}

CELLFOLD_INLINE double cellfold_multiply_(double a, double b) {
#ifdef __CUDA_ARCH__
    return __dmul_rn(a, b);
#else
    return cellfold_opaque_(a * b);
#endif
}

CELLFOLD_INLINE double cellfold_dot_(const double a[3], const double b[3]) {
    double first_two = cellfold_add_(cellfold_multiply_(a[0], b[0]), cellfold_multiply_(a[1], b[1]));
    return cellfold_add_(first_two, cellfold_multiply_(a[2], b[2]));
}

/* By its bits, since -ffast-math folds isfinite away. */
CELLFOLD_INLINE int cellfold_is_finite_(double value) {
    uint64_t bits;
    value = cellfold_opaque_(value);
    memcpy(&bits, &value, sizeof bits);
    return (bits >> 52 & 0x7ff) != 0x7ff;
}

/* The floor, held within 2^62 of zero. A NaN takes the lowest value. */
CELLFOLD_INLINE int64_t cellfold_floor_(double value) {
    const double limit = 4611686018427387904.0;
    value = value > -limit ? (value < limit ? value : limit) : -limit;
#ifdef __CUDA_ARCH__
    return __double2ll_rd(value);
#else
    return (int64_t)value - (value < cellfold_opaque_((double)(int64_t)value));
#endif
}

/* How far above the axis's lower face the position lies. */
CELLFOLD_INLINE double cellfold_depth_(const cellfold_grid_axis *axis, const double position[3]) {
    return cellfold_add_(cellfold_dot_(axis->normal, position), -axis->offset);
}

CELLFOLD_INLINE double cellfold_depth_in_cells_(const cellfold_grid_axis *axis, double depth) {
    return cellfold_multiply_(depth, axis->scale[depth < 0]);
}

/* Whether the image of a cell, counted from the box's own first cell, is one that the library accepts. */
CELLFOLD_INLINE int cellfold_in_range_(const cellfold_grid_axis *axis, int64_t cell) {
    int64_t distance = cell < 0 ? -cell : cell;
    return !axis->periodic || (distance >> 52 == 0 && distance >> 30 < axis->cells);
}

/* Brings a cell that is in range into the box, and gives the image that it lay in. */
CELLFOLD_INLINE int64_t cellfold_fold_(const cellfold_grid_axis *axis, int64_t cell, int32_t *image) {
    int64_t cells = axis->cells;
    *image = 0;
    if ((uint64_t)cell < (uint64_t)cells || cells == 0) return cell;
    if (!axis->periodic) return cell < 0 ? 0 : cells - 1;
    if (cell >= -cells && cell < 2 * cells) {
        *image = cell < 0 ? -1 : 1;
    } else {
        *image = (int32_t)(cell < 0 ? ~(~cell / cells) : cell / cells);
    }
    return cell - *image * cells;
}

/* Finds a position's cell and image in a dense or hashed grid. Returns 0, where a build would fail, if the position is
 * not finite or lies over 2^30 periodic boxes or 2^52 cells away. */
CELLFOLD_INLINE int cellfold_grid_locate(const cellfold_grid *grid, const double position[3],
                                         cellfold_location *location) {
    int placed = 1;
    location->outside = 0;
    CELLFOLD_UNROLL
    for (int a = 0; a < 3; a++) {
        const cellfold_grid_axis *axis = &grid->axes[a];
        double depth = cellfold_depth_(axis, position);
        int64_t cell = cellfold_floor_(cellfold_depth_in_cells_(axis, depth));
        placed &= cellfold_is_finite_(position[a]) & cellfold_in_range_(axis, cell);
        location->cell[a] = cellfold_fold_(axis, placed ? cell : 0, &location->image[a]);
        if (!axis->periodic && !axis->fitted && !(depth >= 0 && depth <= axis->height)) location->outside = 1;
    }
    return placed;
}

/* The number of a cell's block of four along an axis, folded into 30 bits. */
CELLFOLD_INLINE uint32_t cellfold_block_(int64_t cell) {
    return ((uint32_t)cell + ((uint32_t)((uint64_t)cell >> 32) << 2)) >> 2;
}

/* The slot of a cell that lies in the box, counted from 0. */
CELLFOLD_INLINE uint32_t cellfold_grid_cell_slot(const cellfold_grid *grid, int64_t x, int64_t y, int64_t z) {
    if (grid->layout == CELLFOLD_GRID_DENSE) {
        return (uint32_t)x +
               (uint32_t)grid->axes[0].cells * ((uint32_t)y + (uint32_t)grid->axes[1].cells * (uint32_t)z);
    }
    uint32_t block_bits = 2 * grid->dimensions;
    uint32_t mixed =
        cellfold_block_(x) * 0x9e3779b1u + cellfold_block_(y) * 0x85ebca77u + cellfold_block_(z) * 0xc2b2ae3du;
    mixed = (mixed ^ mixed >> 16) * 0x27d4eb2fu;
    uint32_t hash = (mixed ^ mixed >> 15) * 0x165667b1u;
    uint32_t block = (uint32_t)((uint64_t)hash * (grid->cell_slots >> block_bits) >> 32);
    return block << block_bits | (uint32_t)((x & 3) | (y & 3) << 2 | (z & 3) << 4);
}

/* The slot that a build gives a point at this location, counted from 0. */
CELLFOLD_INLINE uint32_t cellfold_grid_slot(const cellfold_grid *grid, const cellfold_location *location) {
    if (location->outside && grid->has_outside_slot) return grid->slot_count - 1;
    return cellfold_grid_cell_slot(grid, location->cell[0], location->cell[1], location->cell[2]);
}

/* `image` times the box vectors. A position minus the shift of its own image is its wrapped position. */
CELLFOLD_INLINE void cellfold_grid_shift(const cellfold_grid *grid, const int32_t image[3], double shift[3]) {
    const double boxes[3] = {(double)image[0], (double)image[1], (double)image[2]};
    CELLFOLD_UNROLL
    for (int part = 0; part < 3; part++) {
        const double parts[3] = {grid->axes[0].vector[part], grid->axes[1].vector[part], grid->axes[2].vector[part]};
        shift[part] = cellfold_dot_(boxes, parts);
    }
}

#endif
