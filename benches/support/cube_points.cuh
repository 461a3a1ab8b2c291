// The inputs of the GPU cell-list rows, in a cube of unit cells.
#pragma once

#include "baselines/cells.cuh"

inline Vec<float3> make_points(const std::string &kind, CellList &list) {
    float box = list.grid.side;
    Vec<float3> points = shuffled_points(list.n, box);
    float3 *p = raw(points);
    if (kind == "coherent" || kind == "jumpers") make_coherent(points, list);
    if (kind == "jumpers")
        each(list.n, [=] __device__(u32 i) {
            if (mix(i) % 10 == 0) p[i].z = box * unit(~i);
        });
    if (kind == "half box") each(list.n, [=] __device__(u32 i) { p[i].z /= 2; });
    if (kind == "coincident") each(list.n, [=] __device__(u32 i) { p[i] = {1.5f, 2.5f, 3.5f}; });
    if (kind == "clustered")
        each(list.n, [=] __device__(u32 i) {  // drawn towards one of 8 centers
            auto pull = [=](float x, int axis) {
                float center = box * unit(mix(i) % 8 * 3 + axis), keep = unit(~i);
                return center + (x - center) * keep * keep;
            };
            p[i] = {pull(p[i].x, 0), pull(p[i].y, 1), pull(p[i].z, 2)};
        });
    return points;
}
