// Skilling's encoder without branches, and then CUB's radix sort.
#pragma once

#include <cub/device/device_radix_sort.cuh>

#include "support/gpu.cuh"

// Skilling's transform, a level at a time and without branches.
template <class Key, int LEVELS>
__device__ Key hilbert_key(u32 x, u32 y, u32 z) {
    auto turn = [&](u32 &axis, int level) {
        u32 below = (1u << level) - 1, set = -(axis >> level & 1), swapped = (x ^ axis) & below & ~set;
        x ^= (below & set) | swapped, axis ^= swapped;
    };
#pragma unroll
    for (int level = LEVELS - 1; level > 0; level--)
        x ^= ((1u << level) - 1) & -(x >> level & 1), turn(y, level), turn(z, level);
    auto spread = [](u64 v) {
        v = (v | v << 32) & 0x1f00000000ffff, v = (v | v << 16) & 0x1f0000ff0000ff;
        v = (v | v << 8) & 0x100f00f00f00f00f, v = (v | v << 4) & 0x10c30c30c30c30c3;
        return Key((v | v << 2) & 0x1249249249249249);
    };
    Key key = spread(x) << 2 | spread(y) << 1 | spread(z);
    for (int shift = 1; shift < 3 * LEVELS; shift *= 2) key ^= key >> shift;  // undo the Gray code
    return key;
}

// Orders points that lie in a cube of side 2^LEVELS from zero.
template <class Key, int LEVELS>
struct SkillingOrder {
    u32 n;
    Vec<Key> keys, sorted;
    Vec<u32> ids, order;
    Workspace cub;
    explicit SkillingOrder(u32 n) : n(n), keys(n), sorted(n), ids(n), order(n) {}

    void encode(const float3 *p) {
        Key *k = raw(keys);
        u32 *id = raw(ids);
        each(n, [=] __device__(u32 i) { k[i] = hilbert_key<Key, LEVELS>(p[i].x, p[i].y, p[i].z), id[i] = i; });
    }

    void encode_and_sort(const float3 *p) {
        encode(p);
        cub([&](void *t, size_t &b) {
            cub::DeviceRadixSort::SortPairs(t, b, raw(keys), raw(sorted), raw(ids), raw(order), n, 0, 3 * LEVELS);
        });
    }
};
