// A neighbor loop with a thread for each particle, before and after reordering. Groups: the real files' names.
#include "support/gpu.cuh"
#include "support/locality.h"

// The list goes to the GPU with the k-th neighbors of 32 particles side by side, so that reading it is coalesced.
double time_loop(const neighborhood *system, float *sums) {
    const u32 n = system->count;
    std::vector<u32> first((n + 31) / 32 + 1);
    for (u32 i = 0; i < n; i++)
        first[i / 32 + 1] = std::max(first[i / 32 + 1], first[i / 32] + system->start[i + 1] - system->start[i]);
    Vec<u32> start(system->start, system->start + n + 1), rows(system->neighbors, system->neighbors + system->start[n]);
    Vec<u32> slices = first, columns(32 * size_t(first.back()));
    Vec<float> xyz(system->xyz, system->xyz + 3 * size_t(n)), results(n);
    const u32 *begin = raw(start), *row = raw(rows), *slice = raw(slices);
    const float *positions = raw(xyz);
    u32 *column = raw(columns);
    float *result = raw(results);
    each(n, [=] __device__(u32 i) {
        for (u32 k = 0; k < begin[i + 1] - begin[i]; k++)
            column[32 * size_t(slice[i / 32] + k) + i % 32] = row[begin[i] + k];
    });
    const double time = median_us(
        [&] {
            each(n, [=] __device__(u32 i) {
                result[i] = neighbor_sum(positions, i, column + 32 * size_t(slice[i / 32]) + i % 32,
                                         begin[i + 1] - begin[i], 32);
            });
        },
        9);
    thrust::copy(results.begin(), results.end(), sums);
    return time;
}

int main(int argc, char **argv) {
    cellfold_context *context = open_gpu();
    compare_orders_of_real_systems(argc, argv, time_loop);
    cellfold_context_destroy(context);
}
