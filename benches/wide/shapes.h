// Particle systems that no path was tuned to. Where the shape allows, a particle has about 30 others within a distance
// of 1.
#pragma once

#include <cellfold.h>

#include <cmath>
#include <cstring>
#include <string>
#include <vector>

#include "support/particles.h"

struct Shape {
    std::string name;
    // Sets the place of particle `i`, which starts uniform in the unit cube, and gives its size to the system.
    void (*place)(double (&at)[3], uint64_t i, uint64_t count);
    enum Walls { PERIODIC, NO_BOX, SKEWED, VAST } walls = PERIODIC;
    int dimensions = 3;
    size_t scalar_bytes = 4, stride = 12;
    // Pairs grow with the square of the count.
    bool is_crowded = false;
};

constexpr double DENSITY = 7;

inline double cube_side(uint64_t count) { return std::fmax(std::cbrt(count / DENSITY), 3); }

inline void stretch(double (&at)[3], double x, double y, double z) { at[0] *= x, at[1] *= y, at[2] *= z; }

inline void in_cube(double (&at)[3], uint64_t, uint64_t count) {
    stretch(at, cube_side(count), cube_side(count), cube_side(count));
}

template <distribution KIND>
void generated(double (&at)[3], uint64_t i, uint64_t count) {
    const uint32_t side = uint32_t(cube_side(count));
    const particle_system system = {KIND, count, 1, {side, side, side}};
    particle_fractions(&system, i, at), in_cube(at, i, count);
}

inline void in_droplets(double (&at)[3], uint64_t i, uint64_t count) {
    const uint64_t droplet = mix(i) % (count / 2000 + 1);
    for (int a = 0; a < 3; a++) at[a] = at[a] * cube_side(2000) + 5 * cube_side(count) * unit(~(3 * droplet + a));
}

inline void in_film(double (&at)[3], uint64_t, uint64_t count) {
    stretch(at, 0.1, std::sqrt(count / 10.0), std::sqrt(count / 10.0));
}

inline void in_square(double (&at)[3], uint64_t, uint64_t count) {
    stretch(at, std::sqrt(count / 10.0) + 3, std::sqrt(count / 10.0) + 3, 0);
}

inline void on_diagonal(double (&at)[3], uint64_t, uint64_t count) { at[1] = at[2] = at[0] *= count / 26.0; }

inline void on_lattice(double (&at)[3], uint64_t i, uint64_t count) {
    for (uint64_t a = 0, side = uint64_t(std::ceil(std::cbrt(count))); a < 3; a++, i /= side) at[a] = i % side / 2.0;
}

inline void unwrapped(double (&at)[3], uint64_t i, uint64_t count) {
    for (int a = 0; a < 3; a++) at[a] += double(mix(3 * i + a) % 5) - 2;
    in_cube(at, i, count);
}

inline void with_outlier(double (&at)[3], uint64_t i, uint64_t count) {
    in_cube(at, i, count);
    if (i == count / 2) at[0] = 1e12;
}

// The first is the headline case.
inline const std::vector<Shape> SHAPES = {
    {"uniform", in_cube},
    {"coherent", generated<COHERENT>},
    {"no box", in_cube, Shape::NO_BOX},
    {"skewed box", in_cube, Shape::SKEWED},
    {"unwrapped", unwrapped},
    {"f64", in_cube, Shape::PERIODIC, 3, 8, 24},
    {"wide structs", in_cube, Shape::PERIODIC, 3, 4, 128},
    {"2D", in_square, Shape::NO_BOX, 2},
    {"thin film", in_film, Shape::NO_BOX},
    {"line", on_diagonal, Shape::NO_BOX},
    {"lattice", on_lattice, Shape::NO_BOX},
    {"droplets", in_droplets, Shape::NO_BOX},
    {"droplet in a huge box", in_cube, Shape::VAST},
    {"far outlier", with_outlier, Shape::NO_BOX},
    {"clusters", generated<CLUSTERED>, Shape::PERIODIC, 3, 4, 12, true},
    {"coincident", generated<COINCIDENT>, Shape::PERIODIC, 3, 4, 12, true},
};

inline std::vector<char> positions_of(const Shape &shape, uint64_t count) {
    std::vector<char> bytes(count * shape.stride);
    for (uint64_t i = 0; i < count; i++) {
        double wide[3] = {unit(3 * i), unit(3 * i + 1), unit(3 * i + 2)};
        shape.place(wide, i, count);
        const float narrow[3] = {float(wide[0]), float(wide[1]), float(wide[2])};
        std::memcpy(&bytes[i * shape.stride], shape.scalar_bytes == 8 ? (const void *)wide : narrow,
                    3 * shape.scalar_bytes);
    }
    return bytes;
}

inline cellfold_box box_of(const Shape &shape, uint64_t count) {
    const double side = shape.walls == Shape::VAST ? 1e6 : cube_side(count);
    const double lean = shape.walls == Shape::SKEWED ? side / 2 : 0;
    return {sizeof(cellfold_box), {1, 1, 1}, {}, {{side}, {lean, side}, {lean, lean, side}}};
}
