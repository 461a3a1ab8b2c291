// The rule that defines a pair: `Lattice::separation` of src/neighbors/lattice.rs, operation for operation.
#pragma once

#include <cellfold/grid.h>

#include "points.cuh"
#include "whole_grid.cuh"
// After the types that it uses.
#include "neighbors_job.h"

#define FOR_AXES(a) _Pragma("unroll") for (int a = 0; a < 3; a++)

struct Vector {
    double part[3];
};

struct Image {
    int boxes[3];

    __device__ bool is_zero() const { return !(boxes[0] | boxes[1] | boxes[2]); }
    __device__ bool is_positive() const { return (boxes[0] ? boxes[0] : boxes[1] ? boxes[1] : boxes[2]) > 0; }
};

template <class Real>
__device__ inline Vector widen(Point<Real> point) {
    return {{point.x, point.y, point.z}};
}

template <class Real>
__device__ inline Vector position_of(const NeighborsJob &job, u32 particle) {
    return widen(load_point<Real>(job.points, particle));
}

__device__ inline double squared(const Vector &vector) { return cellfold_dot_(vector.part, vector.part); }

__device__ inline Vector shift_of(const Setting &box, const Image &image) {
    Vector shift;
    FOR_AXES (a) {
        shift.part[a] = image.boxes[0] * box.vectors[0][a] + image.boxes[1] * box.vectors[1][a] +
                        image.boxes[2] * box.vectors[2][a];
    }
    return shift;
}

__device__ inline Vector separation(const Setting &box, const Vector &from, const Vector &to, const Image &image) {
    Vector vector = shift_of(box, image);
    FOR_AXES (a) vector.part[a] = (to.part[a] - from.part[a]) + vector.part[a];
    return vector;
}

// Whether the row of `own` takes this image of `other`, if it is near.
__device__ inline bool belongs(const NeighborsJob &job, u32 own, u32 other, const Image &image) {
    if (other == own) return job.half ? image.is_positive() : !image.is_zero();
    return other >= (job.half ? own : job.setting.first_neighbor);
}

// Calls `take(image, vector)` for each image through which the row of `own` has `other`, in ascending order.
template <class Real, class Take>
__device__ inline void for_each_image(const NeighborsJob &job, u32 own, u32 other, Take take) {
    const Vector from = position_of<Real>(job, own), to = position_of<Real>(job, other);
    Image low = {}, high = {}, image;
    FOR_AXES (a) {
        if (!job.setting.periodic[a]) continue;
        double boxes = 0, size = 0;
        FOR_AXES (part) {
            const double term = job.setting.duals[a][part] * (from.part[part] - to.part[part]);
            boxes += term, size += fabs(term);
        }
        if (!(fabs(boxes) < 2.0 * MAX_IMAGE + 16)) return;
        const double spread = job.spread[a] * (1 + 1e-9) + fmin(1e-14 * size, 0.5);
        low.boxes[a] = int(ceil(boxes - spread)), high.boxes[a] = int(floor(boxes + spread));
    }
#pragma unroll 1
    for (image.boxes[0] = low.boxes[0]; image.boxes[0] <= high.boxes[0]; image.boxes[0]++) {
#pragma unroll 1
        for (image.boxes[1] = low.boxes[1]; image.boxes[1] <= high.boxes[1]; image.boxes[1]++) {
#pragma unroll 1
            for (image.boxes[2] = low.boxes[2]; image.boxes[2] <= high.boxes[2]; image.boxes[2]++) {
                const Vector vector = separation(job.setting, from, to, image);
                if (squared(vector) < job.radius * job.radius && belongs(job, own, other, image)) take(image, vector);
            }
        }
    }
}

// Whether a position is finite, and not too many boxes away. Where `spread` is given, nor too many cells.
__device__ inline bool is_placeable(const Setting &box, const Vector &position, const double *spread = nullptr) {
    Vector inside;
    bool good = true;
    FOR_AXES (a) inside.part[a] = position.part[a] - box.origin[a], good &= isfinite(position.part[a]);
    FOR_AXES (a) {
        const double most = spread ? fmin(double(MAX_IMAGE), double(MAX_CELLS_AWAY) * spread[a]) : MAX_IMAGE;
        good &= !box.periodic[a] || fabs(cellfold_dot_(box.duals[a], inside.part)) <= most;
    }
    return good;
}

// Reports a particle that is not, in the numbering of its own set.
__device__ inline bool check_particle(const NeighborsJob &job, u32 particle, const Vector &position) {
    const bool good = is_placeable(job.setting, position, job.spread);
    if (!good) {
        const u32 points = job.given[0].count;
        if (particle < points) report_bad_point(job.faults, NEIGHBORS_BAD_POINT, particle, position.part);
        if (particle >= points) report_bad_point(job.faults, NEIGHBORS_BAD_OTHER, particle - points, position.part);
    }
    return good;
}

// This thread's word of a `Setting`, or the last. Each warp has few, since it reads its arguments one at a time.
__device__ inline u32 setting_word() {
    return min(lane_id() * (blockDim.x / WARP) + warp_id(), u32(sizeof(Setting) / sizeof(u32) - 1));
}

// What the list's indices call a particle.
__device__ inline u32 label_of(const NeighborsJob &job, u32 particle) {
    return particle - job.setting.first_neighbor + job.index_base;
}
