/* The loop over 27 cells that people write by hand, for f32 triples in a periodic cube of cells 1 wide. */
#ifndef CELL_LOOP_H
#define CELL_LOOP_H

#include <cellfold/grid.h>

/* The poly6 kernel of SPH, without its constant. */
CELLFOLD_INLINE float density_weight(float r2) { return r2 < 1 ? (1 - r2) * (1 - r2) * (1 - r2) : 0; }

CELLFOLD_INLINE float density_by_hand(const uint32_t *start, const float *xyz, int side, uint32_t rank) {
    const float x = xyz[3 * rank], y = xyz[3 * rank + 1], z = xyz[3 * rank + 2];
    float sum = 0;
    for (int k = (int)z - 1; k <= (int)z + 1; k++) {
        const int shift_z = k < 0 ? -side : k >= side ? side : 0;
        for (int j = (int)y - 1; j <= (int)y + 1; j++) {
            const int shift_y = j < 0 ? -side : j >= side ? side : 0;
            for (int i = (int)x - 1; i <= (int)x + 1; i++) {
                const int shift_x = i < 0 ? -side : i >= side ? side : 0;
                const int cell = i - shift_x + side * (j - shift_y + side * (k - shift_z));
                const float from_x = x - (float)shift_x, from_y = y - (float)shift_y, from_z = z - (float)shift_z;
                for (size_t other = start[cell], end = start[cell + 1]; other < end; other++) {
                    const float dx = xyz[3 * other] - from_x, dy = xyz[3 * other + 1] - from_y;
                    const float dz = xyz[3 * other + 2] - from_z;
                    sum += density_weight(dx * dx + dy * dy + dz * dz);
                }
            }
        }
    }
    return sum;
}

#endif
