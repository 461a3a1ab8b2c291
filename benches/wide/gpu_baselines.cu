#include "gpu_baselines.h"

#include "baselines/gathers.cuh"
#include "baselines/hilbert.cuh"
#include "baselines/neighbors.cuh"
#include "baselines/sort_cub.h"
#include "timing.h"

namespace {

template <class Enqueue>
double least_gpu_us(Enqueue enqueue) {
    enqueue();
    const double least = least_us([&] { enqueue(), cudaStreamSynchronize(nullptr); });
    return require(true, "a baseline"), least;
}

}  // namespace

double gpu_cells_us(const void *triples, uint32_t count, const int (&cells)[3], float width) {
    CellList list({cells[0], width, cells[1], cells[2]}, count);
    auto time = [&](bool search) { return least_gpu_us([&] { list.by_sort((const float3 *)triples, search); }); };
    return std::min(time(false), time(true));
}

double gpu_neighbors_us(const void *triples, uint32_t count, float side) {
    constexpr u32 CAPACITY = 80;
    CellList list({int(side), side / int(side)}, count);
    Vec<float4> packed(count);
    Vec<u32> matrix(size_t(count) * CAPACITY), counts(count);
    return least_gpu_us([&] {
        list.by_atomics((const float3 *)triples);
        find_neighbors(list, raw(packed), 1, CAPACITY, raw(matrix), raw(counts));
    });
}

double gpu_hilbert_us(const float *triples, uint32_t count) {
    constexpr int LEVELS = 21;
    std::vector<float> scaled(triples, triples + 3 * size_t(count));
    const float scale = ((1 << LEVELS) - 1) / (*std::max_element(scaled.begin(), scaled.end()) + 1);
    for (float &coordinate : scaled) coordinate *= scale;
    Vec<float> points = scaled;
    SkillingOrder<u64, LEVELS> order(count);
    return least_gpu_us([&] { order.encode_and_sort((const float3 *)raw(points)); });
}

double gpu_sort_us(const cellfold_sort &sort, const cellfold_segments &segments) {
    const bool is_wide = sort.key_type == CELLFOLD_U64;
    if (is_wide && segments.count > 1) return 0;
    const u32 count = sort.count;
    Vec<u64> sorted(count);
    Vec<u32> values(count), moved(count);
    Workspace workspace;
    auto run = [&](void *room, size_t &bytes) {
        const u32 *narrow = (const u32 *)sort.keys;
        if (segments.count > 1) {
            cub_segmented_sort_pairs(room, bytes, narrow, (u32 *)raw(sorted), raw(values), raw(moved), count,
                                     segments.count, (const u32 *)segments.offsets);
        } else if (is_wide) {
            cub_radix_sort(room, bytes, (const u64 *)sort.keys, raw(sorted), raw(values), raw(moved), count, 64);
        } else {
            cub_radix_sort(room, bytes, narrow, (u32 *)raw(sorted), raw(values), raw(moved), count, 32);
        }
    };
    return least_gpu_us([&] { workspace(run); });
}

double gpu_apply_us(const cellfold_order &order, const std::vector<cellfold_array> &arrays) {
    return least_gpu_us([&] { gather_each_on_gpu(order, arrays); });
}
