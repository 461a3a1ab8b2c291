/* The real particle files in CELLFOLD_TEST_DATA, shared by tests and benchmarks. Each is little-endian float triples.
 * docs/testing.md says where they come from. */
#ifndef REAL_SYSTEMS_H
#define REAL_SYSTEMS_H

#include <cellfold.h>

typedef struct {
    const char *file;
    uint32_t count;
    int dimensions;   /* in 2D the third float is a radius */
    cellfold_box box; /* all zeros but its size where the system is open */
    double cutoff;
    /* Ordered pairs closer than the cutoff, in f64, as SciPy's cKDTree and vesin count them. */
    uint64_t pairs;
} real_system;

enum { REAL_SYSTEM_COUNT = 4 };

static inline real_system real_system_at(int which) {
    const double side = 321.86252746022836, corner = 9.95143358025075;
    const cellfold_box open = {sizeof open, {0, 0, 0}, {0, 0, 0}, {{0}}};
    const cellfold_box dodecahedron = {
        sizeof open, {1, 1, 1}, {0, 0, 0}, {{8.0017, 0, 0}, {0, 8.0017, 0}, {4.00085, 4.00085, 5.65806}}};
    const cellfold_box square = {sizeof open, {1, 1, 0}, {corner, corner, 0}, {{side, 0, 0}, {0, side, 0}, {0, 0, 0}}};
    const real_system systems[REAL_SYSTEM_COUNT] = {
        {"protein_in_water.f32", 47681, 3, dodecahedron, 0.6005, 5645710},
        {"star_cluster.f32", 36000, 3, open, 1.0, 16243660},
        {"dam_break.f32", 4732, 3, open, 0.1, 73272},
        {"granular_discs.f32", 10000, 2, square, 3.0, 62040},
    };
    return systems[which];
}

#endif
