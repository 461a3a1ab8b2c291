// The inputs and variants of the neighbor benchmarks.
#pragma once

#include <vector>

#include "support/particles.h"
#include "tiled.h"

// What a cutoff of 2.8 gives.
constexpr double USUAL_NEIGHBORS = 77.63;

struct System {
    std::vector<float> xyz;
    cellfold_box box;
    double cutoff;
    int dimensions;
};

inline System periodic(distribution kind, uint32_t count, double thickness, double side, double cutoff) {
    const double sides[] = {thickness, side, side};
    const uint32_t cells = uint32_t(side / cutoff);
    const particle_system points = {kind, count, 1, {uint32_t(thickness / cutoff), cells, cells}};
    System system = {{}, {sizeof system.box, {1, 1, 1}, {}, {{thickness}, {0, side}, {0, 0, side}}}, cutoff, 3};
    for (uint32_t i = 0; i < count; i++) {
        double fractions[3];
        particle_fractions(&points, i, fractions);
        for (int axis = 0; axis < 3; axis++) system.xyz.push_back(float(fractions[axis] * sides[axis]));
    }
    return system;
}

inline System liquid(distribution kind, uint32_t count, double neighbors) {
    const double density = 0.8442, side = cbrt(count / density);
    return periodic(kind, count, side, side, cbrt(neighbors / density * 3 / (4 * M_PI)));
}

inline System read_system(const char *folder, const real_system &real) {
    const tiled_system read = tile_real_system(folder, real, 1);
    System system = {{read.xyz, read.xyz + 3 * read.count}, real.box, real.cutoff, real.dimensions};
    for (uint32_t i = 0; real.dimensions == 2 && i < read.count; i++) system.xyz[3 * i + 2] = 0;
    free(read.xyz);
    return system;
}

// `xyz` is the system's positions, or a copy of them.
template <class T>
cellfold_points points_of(const T *xyz, const System &system) {
    const cellfold_scalar scalar = sizeof(T) == 4 ? CELLFOLD_F32 : CELLFOLD_F64;
    const T *z = system.dimensions == 3 ? xyz + 2 : nullptr;
    return {sizeof(cellfold_points), scalar, system.xyz.size() / 3, xyz, xyz + 1, z, 3 * sizeof(T)};
}

enum { HALF = 1, DOUBLES = 2, IMAGES = 4, SORTED = 8 };

inline cellfold_neighbors_options options_for(int variant) {
    cellfold_neighbors_options options = {};
    options.size = sizeof options, options.half = variant & HALF, options.keep_images = !!(variant & IMAGES);
    options.sorted = !!(variant & SORTED);
    return options;
}
