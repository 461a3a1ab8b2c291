// Cell lists as a competent CUDA programmer writes them with CUB, and the inputs that they are timed on.
#pragma once

#include <thrust/binary_search.h>

#include <cub/cub.cuh>

#include "support/gpu.cuh"

// Cells that are each `width` wide: a cube of side^3, unless rows and layers are given.
struct Grid {
    int side;
    float width;
    int rows = side, layers = side;
    __host__ __device__ u32 cells() const { return u32(side) * rows * layers; }
    __device__ int along(float x, int count) const { return min(max(int(x * (1 / width)), 0), count - 1); }
    __device__ u32 cell(float3 p) const {
        return (along(p.z, layers) * rows + along(p.y, rows)) * side + along(p.x, side);
    }
};

// Output of both builds: start[cells + 1], index[n] and the positions in cell order.
struct CellList {
    Grid grid;
    u32 n;
    Vec<u32> key, sorted_key, slot, index, count, start;
    Vec<float3> sorted;
    Workspace sort, scan;
    CellList(Grid grid, u32 n)
        : grid(grid),
          n(n),
          key(n),
          sorted_key(n),
          slot(n),
          index(n),
          count(grid.cells() + 1),
          start(grid.cells() + 1),
          sorted(n) {}

    // Repeatable: indices ascend within a cell. With long runs of empty cells, `search` finds starts faster.
    void by_sort(const float3 *p, bool search = false) {
        Grid g = grid;
        u32 total = n, *k = raw(key), *sk = raw(sorted_key), *id = raw(slot), *ix = raw(index), *s = raw(start);
        float3 *out = raw(sorted);
        each(n, [=] __device__(u32 i) { k[i] = g.cell(p[i]), id[i] = i; });
        sort([&](void *t, size_t &b) {
            cub::DeviceRadixSort::SortPairs(t, b, k, sk, id, ix, n, 0, bits_for(g.cells()));
        });
        each(std::max(n, g.cells()) + 1, [=] __device__(u32 i) {
            if (search && i <= g.cells()) s[i] = thrust::lower_bound(thrust::seq, sk, sk + total, i) - sk;
            if (!search && i <= total)
                for (u32 c = i ? sk[i - 1] + 1 : 0, last = i < total ? sk[i] : g.cells(); c <= last; c++) s[c] = i;
            if (i < total) out[i] = p[ix[i]];
        });
    }

    // Not repeatable: the order within a cell is whatever the atomics gave.
    void by_atomics(const float3 *p) {
        Grid g = grid;
        u32 *c = raw(count), *r = raw(slot), *ix = raw(index), *s = raw(start);
        float3 *out = raw(sorted);
        cudaMemsetAsync(c, 0, count.size() * sizeof(u32));
        each(n, [=] __device__(u32 i) { r[i] = atomicAdd(c + g.cell(p[i]), 1); });
        scan([&](void *t, size_t &b) { cub::DeviceScan::ExclusiveSum(t, b, c, s, g.cells() + 1); });
        each(n, [=] __device__(u32 i) {
            float3 q = p[i];
            u32 to = s[g.cell(q)] + r[i];
            ix[to] = i, out[to] = q;
        });
    }
};

inline Vec<float3> shuffled_points(u32 n, float box) {
    Vec<float3> points(n);
    float3 *p = raw(points);
    each(n, [=] __device__(size_t i) { p[i] = {box * unit(3 * i), box * unit(3 * i + 1), box * unit(3 * i + 2)}; });
    return points;
}

// What a time step sees: put in cell order earlier, then moved by up to a tenth of a cell.
inline void make_coherent(Vec<float3> &points, CellList &list) {
    list.by_sort(raw(points));
    float3 *p = raw(points), *sorted = raw(list.sorted);
    float step = 0.2f * list.grid.width, top = list.grid.side * list.grid.width * 0.999999f;
    each(list.n, [=] __device__(size_t i) {
        auto move = [=](float x, u64 k) { return fminf(fmaxf(x + step * (unit(~k) - 0.5f), 0), top); };
        p[i] = {move(sorted[i].x, 3 * i), move(sorted[i].y, 3 * i + 1), move(sorted[i].z, 3 * i + 2)};
    });
}
