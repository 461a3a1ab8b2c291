#include "sort_cub.h"

#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_store.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

using u32 = unsigned;
using u64 = unsigned long long;

template <class Key>
void cub_radix_sort(void *workspace, size_t &bytes, const Key *keys, Key *sorted, const u32 *values, u32 *moved,
                    u32 count, int bits) {
    cub::DeviceRadixSort::SortPairs(workspace, bytes, keys, sorted, values, moved, count, 0, bits);
}
template void cub_radix_sort(void *, size_t &, const u32 *, u32 *, const u32 *, u32 *, u32, int);
template void cub_radix_sort(void *, size_t &, const u64 *, u64 *, const u32 *, u32 *, u32, int);
template void cub_radix_sort(void *, size_t &, const float *, float *, const u32 *, u32 *, u32, int);

void cub_segmented_sort(void *workspace, size_t &bytes, const u32 *keys, u32 *sorted, u32 count, u32 segments,
                        const u32 *offsets) {
    cub::DeviceSegmentedSort::SortKeys(workspace, bytes, keys, sorted, count, segments, offsets, offsets + 1);
}

void cub_segmented_sort_pairs(void *workspace, size_t &bytes, const u32 *keys, u32 *sorted, const u32 *values,
                              u32 *moved, u32 count, u32 segments, const u32 *offsets) {
    cub::DeviceSegmentedSort::StableSortPairs(workspace, bytes, keys, sorted, values, moved, count, segments, offsets,
                                              offsets + 1);
}

template <int THREADS, int ITEMS>
__global__ void block_radix_sort(const u32 *in, u32 *out, u32 length) {
    using Sort = cub::BlockRadixSort<u32, THREADS, ITEMS, cub::NullType, 6>;
    __shared__ typename Sort::TempStorage storage;
    u32 keys[ITEMS];
    size_t base = size_t(blockIdx.x) * length;
    cub::LoadDirectStriped<THREADS>(threadIdx.x, in + base, keys, length, ~0u);
    Sort(storage).SortBlockedToStriped(keys, 0, 17);
    cub::StoreDirectStriped<THREADS>(threadIdx.x, out + base, keys, length);
}

void cub_block_radix_sort(const u32 *keys, u32 *sorted, u32 segments, u32 length) {
    if (length == 1000) block_radix_sort<64, 16><<<segments, 64>>>(keys, sorted, length);
    if (length == 5000) block_radix_sort<256, 20><<<segments, 256>>>(keys, sorted, length);
}
