/* The real particle files, repeated to any size. */
#ifndef TILED_H
#define TILED_H

#include <math.h>

#include "bench.h"
#include "support/real_systems.h"

typedef struct {
    uint32_t count;
    float *xyz; /* from malloc */
    /* The system's box, repeated; for an open system, the bounds of the points in whole cutoffs. */
    cellfold_box box;
} tiled_system;

static inline cellfold_box bounding_box(const float *xyz, size_t count, double width) {
    cellfold_box box = {sizeof box, {0, 0, 0}, {INFINITY, INFINITY, INFINITY}, {{0}}};
    for (int a = 0; a < 3; a++) {
        double high = -INFINITY;
        for (size_t i = 0; i < count; i++)
            box.origin[a] = fmin(box.origin[a], xyz[3 * i + a]), high = fmax(high, xyz[3 * i + a]);
        box.vectors[a][a] = (floor((high - box.origin[a]) / width) + 1) * width;
    }
    return box;
}

/* How many copies along each axis give at least `count` points. */
static inline int copies_for(real_system system, double count) {
    return (int)ceil(pow(count / system.count, 1.0 / system.dimensions));
}

static inline tiled_system tile_real_system(const char *folder, real_system system, int copies) {
    const uint32_t count = system.count * copies * copies * (system.dimensions == 3 ? copies : 1);
    tiled_system tiled = {count, (float *)calloc(count, 12), system.box};
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, system.file);
    FILE *file = fopen(path, "rb");
    expect(tiled.xyz && file && fread(tiled.xyz, 12, system.count, file) == system.count, path);
    fclose(file);
    if (!system.box.periodic[0]) tiled.box = bounding_box(tiled.xyz, system.count, system.cutoff);
    for (size_t i = system.count; i < count; i++) {
        const int copy = (int)(i / system.count),
                  at[3] = {copy % copies, copy / copies % copies, copy / copies / copies};
        for (int a = 0; a < 3; a++) {
            double moved = tiled.xyz[3 * (i % system.count) + a];
            for (int axis = 0; axis < 3; axis++) moved += at[axis] * tiled.box.vectors[axis][a];
            tiled.xyz[3 * i + a] = (float)moved;
        }
    }
    for (int axis = 0; axis < 3; axis++)
        for (int a = 0; a < 3; a++) tiled.box.vectors[axis][a] *= copies;
    return tiled;
}

#endif
