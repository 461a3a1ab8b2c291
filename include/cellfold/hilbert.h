/* The library's Hilbert and Morton keys, for C, C++ and CUDA kernels. docs/hilbert.md defines the curves.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * `dimensions` is 2 or 3, and `levels` is `key_bits / dimensions`: from 1 to 32 in 2D and to 21 in 3D. Coordinates are
 * below 2^levels; in 2D the third is not read, and is written as 0. With constant arguments the loops unroll.
 *
 *     uint32_t cell[3];
 *     if (cellfold_hilbert_locate(view.grid, view.levels, position, cell))
 *         key = cellfold_hilbert_key(3, view.levels, cell);
 */
#ifndef CELLFOLD_HILBERT_H
#define CELLFOLD_HILBERT_H

#include <cellfold/grid.h>

/* Puts bit i at bit `dimensions * i`. */
CELLFOLD_INLINE uint64_t cellfold_spread_(int dimensions, uint64_t bits) {
    if (dimensions == 2) {
        bits = (bits | bits << 16) & UINT64_C(0x0000ffff0000ffff);
        bits = (bits | bits << 8) & UINT64_C(0x00ff00ff00ff00ff);
        bits = (bits | bits << 4) & UINT64_C(0x0f0f0f0f0f0f0f0f);
        bits = (bits | bits << 2) & UINT64_C(0x3333333333333333);
        return (bits | bits << 1) & UINT64_C(0x5555555555555555);
    }
    bits = (bits | bits << 32) & UINT64_C(0x001f00000000ffff);
    bits = (bits | bits << 16) & UINT64_C(0x001f0000ff0000ff);
    bits = (bits | bits << 8) & UINT64_C(0x100f00f00f00f00f);
    bits = (bits | bits << 4) & UINT64_C(0x10c30c30c30c30c3);
    return (bits | bits << 2) & UINT64_C(0x1249249249249249);
}

/* The bits of x, y and z in turn, from the highest. */
CELLFOLD_INLINE uint64_t cellfold_morton_key(int dimensions, const uint32_t *cell) {
    uint64_t key = cellfold_spread_(dimensions, cell[0]) << 1 | cellfold_spread_(dimensions, cell[1]);
    return dimensions == 2 ? key : key << 1 | cellfold_spread_(3, cell[2]);
}

CELLFOLD_INLINE void cellfold_morton_cell(int dimensions, int levels, uint64_t key, uint32_t cell[3]) {
    cell[0] = cell[1] = cell[2] = 0;
    for (int level = 0; level < levels; level++) {
        if (dimensions == 3) cell[2] |= (uint32_t)(key & 1) << level, key >>= 1;
        cell[1] |= (uint32_t)(key & 1) << level;
        cell[0] |= (uint32_t)(key >> 1 & 1) << level;
        key >>= 2;
    }
}

/* Below `level`, reflects the first coordinate if `axis` has that bit set, and otherwise exchanges the two. */
CELLFOLD_INLINE void cellfold_turn_(uint32_t *first, uint32_t *axis, int level) {
    uint32_t below = (UINT32_C(1) << level) - 1, set = 0 - (*axis >> level & 1);
    uint32_t exchanged = (*first ^ *axis) & below & ~set;
    *first ^= (below & set) | exchanged;
    *axis ^= exchanged;
}

CELLFOLD_INLINE uint64_t cellfold_hilbert_key(int dimensions, int levels, const uint32_t *cell) {
    uint32_t turned[3] = {cell[0], cell[1], dimensions == 3 ? cell[2] : 0};
    for (int level = levels - 1; level > 0; level--) {
        cellfold_turn_(&turned[0], &turned[0], level);
        cellfold_turn_(&turned[0], &turned[1], level);
        if (dimensions == 3) cellfold_turn_(&turned[0], &turned[2], level);
    }
    uint64_t key = cellfold_morton_key(dimensions, turned);
    for (int shift = 1; shift < dimensions * levels; shift *= 2) key ^= key >> shift; /* undoes a Gray code */
    return key;
}

CELLFOLD_INLINE void cellfold_hilbert_cell(int dimensions, int levels, uint64_t key, uint32_t cell[3]) {
    cellfold_morton_cell(dimensions, levels, key ^ key >> 1, cell);
    for (int level = 1; level < levels; level++) {
        if (dimensions == 3) cellfold_turn_(&cell[0], &cell[2], level);
        cellfold_turn_(&cell[0], &cell[1], level);
        cellfold_turn_(&cell[0], &cell[0], level);
    }
}

/* The cell that a build gave, or would give, a position. `grid` is the one in a cellfold_hilbert_view, so it is in
 * context memory. In 2D, pass 0 as z. Returns 0 where a build would fail. */
CELLFOLD_INLINE int cellfold_hilbert_locate(const cellfold_grid *grid, int levels, const double position[3],
                                            uint32_t cell[3]) {
    cellfold_location location;
    int placed = cellfold_grid_locate(grid, position, &location);
    int finer = (int)(64 / grid->dimensions) - levels;
    CELLFOLD_UNROLL
    for (int a = 0; a < 3; a++) cell[a] = (uint32_t)location.cell[a] >> finer;
    return placed;
}

#endif
