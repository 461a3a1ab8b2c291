/* Generated particle systems, shared by tests and benchmarks. Each point follows from its index alone, so a kernel can
 * make them too. */
#ifndef PARTICLES_H
#define PARTICLES_H

#include "random.h"

typedef enum {
    SHUFFLED,     /* uniform, in random order */
    COHERENT,     /* uniform, in cell order, then moved by up to a tenth of a cell, as after a time step */
    FEW_JUMPERS,  /* coherent, but 1% lie anywhere */
    MANY_JUMPERS, /* coherent, but 10% lie anywhere */
    HALF_BOX,     /* shuffled, in the lower half of the last axis */
    CLUSTERED,    /* shuffled, in 16 clumps that are densest at their centers */
    COINCIDENT,   /* all at one place */
    DISTRIBUTION_COUNT
} distribution;

static inline const char *distribution_name(distribution kind) {
    static const char *const names[] = {"shuffled", "coherent",  "1% jumpers", "10% jumpers",
                                        "half box", "clustered", "coincident"};
    return names[kind];
}

typedef struct {
    distribution kind;
    uint64_t count, seed;
    uint32_t cells[3]; /* the grid that coherent points are ordered by; cells[2] is 0 in 2D */
} particle_system;

/* Point `i` in fractions of the box vectors. Coherent and clustered points may lie a little outside [0, 1). */
RANDOM_INLINE void particle_fractions(const particle_system *system, uint64_t i, double fractions[3]) {
    const distribution kind = system->kind;
    const int dimensions = system->cells[2] ? 3 : 2;
    const uint64_t first = mix(system->seed), own = first + 8 * (i + 16);
    const float jumpers = kind == COHERENT ? 0 : kind == FEW_JUMPERS ? 0.01f : kind == MANY_JUMPERS ? 0.1f : 1;
    const float draw = unit(own + 6);
    const double cell_count = (double)system->cells[0] * system->cells[1] * (dimensions == 3 ? system->cells[2] : 1);
    uint64_t cell = (uint64_t)((double)i / (double)system->count * cell_count);
    fractions[2] = 0;
    for (int a = 0; a < dimensions; a++) {
        double f = unit((kind == COINCIDENT ? first : own) + a);
        if (draw >= jumpers) {
            f = ((double)(cell % system->cells[a]) + f + 0.2 * unit(own + 3 + a) - 0.1) / system->cells[a];
            cell /= system->cells[a];
        } else if (kind == CLUSTERED) {
            f = unit(first + 8 * (mix(own + 7) % 16) + a) + 0.1 * draw * (f + unit(own + 3 + a) - 1);
        } else if (kind == HALF_BOX && a == dimensions - 1) {
            f /= 2;
        }
        fractions[a] = f;
    }
}

#endif
