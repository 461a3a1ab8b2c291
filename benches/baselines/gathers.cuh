// One gather kernel for each array.
#pragma once

#include "support/gpu.cuh"

template <class T>
void gather(const cellfold_order &order, const cellfold_array &array) {
    const u32 *entries = static_cast<const u32 *>(order.entries);
    const T *from = static_cast<const T *>(array.from);
    T *to = static_cast<T *>(array.to);
    each(order.count, [=] __device__(u32 i) { to[i] = from[entries[i]]; });
}

struct Line {
    float4 parts[8];
};

inline void gather_each_on_gpu(const cellfold_order &order, const std::vector<cellfold_array> &arrays) {
    for (const cellfold_array &array : arrays) {
        if (array.element_bytes == 1) gather<char>(order, array);
        if (array.element_bytes == 4) gather<float>(order, array);
        if (array.element_bytes == 8) gather<double>(order, array);
        if (array.element_bytes == 12) gather<float3>(order, array);
        if (array.element_bytes == 16) gather<float4>(order, array);
        if (array.element_bytes == 24) gather<double3>(order, array);
        if (array.element_bytes == 128) gather<Line>(order, array);
    }
}
