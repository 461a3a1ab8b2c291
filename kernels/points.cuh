// Reads the caller's positions in place.
#pragma once

#include "fault.cuh"
#include "geometry_job.h"

template <class Real>
struct Point {
    Real x, y, z;
};

// For hot loops: one multiply-add an address, and no branch. In 2D, z repeats y.
template <class Real>
class PointReader {
    // The multiplier is signed, so indices count from 2^31.
    static constexpr u32 MIDDLE = 1u << 31;
    const u8 *middle[3];
    int stride;

    __device__ const Real *address_of(u32 axis, u32 index) const {
        const Real *address;
        asm("mad.wide.s32 %0, %1, %2, %3;" : "=l"(address) : "r"(index + MIDDLE), "r"(stride), "l"(middle[axis]));
        return address;
    }

  public:
    __device__ explicit PointReader(const RawPoints &points) : stride(points.stride) {
        middle[0] = points.axes[0], middle[1] = points.axes[1],
        middle[2] = points.dimensions == 3 ? points.axes[2] : points.axes[1];
        for (const u8 *&axis : middle) axis += points.stride * MIDDLE;
    }

    __device__ Real part(u32 axis, u32 index) const { return __ldg(address_of(axis, index)); }
    __device__ Point<Real> operator[](u32 index) const { return {part(0, index), part(1, index), part(2, index)}; }

    // A reader whose axes 0, 1 and 2 are this one's `first`, the one before it, and the one before that.
    __device__ PointReader descending_from(u32 first) const {
        PointReader turned = *this;
        for (u32 axis = 0; axis < 3; axis++) {
            turned.middle[axis] = first == axis ? middle[0] : first == (axis + 1) % 3 ? middle[1] : middle[2];
        }
        return turned;
    }
};

// In 2D, z is zero.
template <class Real>
__device__ inline Point<Real> load_point(const RawPoints &points, u32 index) {
    i64 at = index * points.stride;
    auto part = [&](int axis) { return __ldg((const Real *)(points.axes[axis] + at)); };
    return {part(0), part(1), points.dimensions == 3 ? part(2) : Real(0)};
}

// Reports the first coordinate that is not finite, or else the largest, as `describe_bad_point` expects.
__device__ inline void report_bad_point(FaultSink sink, u32 code, u32 index, const double (&position)[3]) {
    u32 axis = 0;
    double worst = position[0];
#pragma unroll
    for (u32 other = 1; other < 3; other++) {
        if (isfinite(worst) && !(fabs(position[other]) <= fabs(worst))) axis = other, worst = position[other];
    }
    report(sink, code, index, axis, __double_as_longlong(worst));
}
