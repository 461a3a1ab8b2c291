// A full periodic list with one thread a particle, into a column-major matrix. It is an easier job than ours: rows are
// padded, in cell order, and not repeatable.
#pragma once

#include "cells.cuh"

inline void find_neighbors(CellList &list, float4 *packed, float cutoff, u32 capacity, u32 *matrix, u32 *counts) {
    Grid g = list.grid;
    u32 n = list.n, *start = raw(list.start), *index = raw(list.index);
    float3 *p = raw(list.sorted);
    each(n, [=] __device__(u32 i) { packed[i] = {p[i].x, p[i].y, p[i].z, __uint_as_float(index[i])}; });
    each(n, [=] __device__(u32 i) {
        float4 q = packed[i];
        float box = g.side * g.width;
        u32 found = 0;
        auto visit = [&](int first_cell, int cell_count, float x, float y, float z) {
            for (u32 j = start[first_cell], end = start[first_cell + cell_count]; j < end; j++) {
                float4 r = packed[j];
                float dx = r.x - x, dy = r.y - y, dz = r.z - z;
                if (dx * dx + dy * dy + dz * dz >= cutoff * cutoff || j == i) continue;
                if (found < capacity) matrix[size_t(found) * n + i] = __float_as_uint(r.w);
                found++;
            }
        };
        int cx = g.along(q.x, g.side), low = max(cx - 1, 0), high = min(cx + 1, g.side - 1);
        for (int k = 0; k < 9; k++) {
            int cy = g.along(q.y, g.side) + k % 3 - 1, cz = g.along(q.z, g.side) + k / 3 - 1;
            int iy = cy < 0 ? -1 : cy >= g.side, iz = cz < 0 ? -1 : cz >= g.side;
            int row = ((cz - iz * g.side) * g.side + cy - iy * g.side) * g.side;
            float y = q.y - iy * box, z = q.z - iz * box;
            visit(row + low, high - low + 1, q.x, y, z);
            if (cx == 0) visit(row + g.side - 1, 1, q.x + box, y, z);
            if (cx == g.side - 1) visit(row, 1, q.x - box, y, z);
        }
        counts[i] = found;
    });
}
