// A whole reordering captured in a graph, and the encoder header in a kernel.
#include <cmath>
#include <vector>

#include "built.h"
#include "support/streams.cuh"

__global__ void encode_by_header(cellfold_hilbert_view view, const double *xyz, uint64_t *keys) {
    uint32_t i = blockIdx.x * blockDim.x + threadIdx.x, cell[3];
    if (i < view.count && cellfold_hilbert_locate(view.grid, view.levels, xyz + 3 * i, cell))
        keys[i] = cellfold_hilbert_key(3, view.levels, cell);
}

GPU_TEST(hilbert_header_agrees_in_a_kernel) {
    for (int kind = 0; kind < BOX_KIND_COUNT; kind++) {
        scene input = new_scene(1, 0);
        fill_scene(&input, box_kind(kind), {SHUFFLED, 1000, uint64_t(kind), {3, 5, 9}});
        scatter_scene(&input, kind, 4, 3);
        cellfold_hilbert *hilbert = create_hilbert(context, {});
        const cellfold_points points = scene_points(context, &input);
        CHECK_OK(cellfold_hilbert_build_keys(hilbert, &points, input.box.size ? &input.box : nullptr));
        auto *keys = static_cast<uint64_t *>(context_memory(context, 8000));
        encode_by_header<<<4, 256>>>(hilbert_view(hilbert), static_cast<const double *>(points.x), keys);
        CHECK_BYTES(to_host(context, keys, 8000), to_host(context, hilbert_view(hilbert).keys, 8000), 8000);
        cellfold_hilbert_destroy(hilbert);
    }
}

// The replays meet plain points, a far outlier, a NaN, and plain points again.
GPU_TEST(hilbert_reordering_replays_from_a_graph) {
    const cudaStream_t stream = use_new_stream(context, cudaStreamDefault);
    const uint32_t count = quick_run() ? 3000 : 60000;
    const size_t bytes = 24 * size_t(count);
    auto *xyz = static_cast<double *>(context_memory(context, bytes));
    auto *links = static_cast<uint32_t *>(context_memory(context, 4 * count));
    cellfold_hilbert *hilbert = create_hilbert(context, {});
    cellfold_reorderer *reorderer;
    CHECK_OK(cellfold_reorderer_create(context, &reorderer));
    CHECK_OK(cellfold_hilbert_reserve(hilbert, count));
    CHECK_OK(cellfold_reorderer_reserve(reorderer, count, 24));
    const cudaGraphExec_t graph = capture_graph(stream, [&] {
        const cellfold_points points = {sizeof points, CELLFOLD_F64, count, xyz, xyz + 1, xyz + 2, 0};
        if (cellfold_status status = cellfold_hilbert_build(hilbert, &points, nullptr)) return status;
        const cellfold_order order = {sizeof order, 4, count, hilbert_view(hilbert).order, 0, 0, 0};
        const cellfold_array array = {sizeof array, 24, xyz, xyz, 0, 0};
        const cellfold_index_list list = {sizeof list, 4, count, links, 0, 0, 0, 1, 0, 0};
        return cellfold_reorderer_apply(reorderer, &order, &array, 1, &list, 1);
    });
    std::vector<uint32_t> identity(count);
    for (uint32_t i = 0; i < count; i++) identity[i] = i;
    uint64_t seed = 0;
    for (double odd : {0.0, 1e30, double(NAN), 1.0}) {
        scene input = new_scene(1, 0);
        fill_scene(&input, NO_BOX, {SHUFFLED, count, seed++, {9, 9, 9}});
        input.positions[77][1] = odd;
        CHECK_OK(cellfold_upload(context, input.positions, bytes, xyz));
        CHECK_OK(cellfold_upload(context, identity.data(), 4 * count, links));
        CHECK_CUDA(cudaGraphLaunch(graph, stream));
        const uint32_t *order = identity.data();
        if (std::isnan(odd)) {
            CHECK_FAILS(cellfold_context_synchronize(context), CELLFOLD_ERROR_DATA, "point 77");
        } else {
            order = build_hilbert(context, &input, {}).order;
        }
        const auto *moved = static_cast<const double *>(to_host(context, xyz, bytes));
        const auto *renumbered = static_cast<const uint32_t *>(to_host(context, links, 4 * count));
        for (uint32_t i = 0; i < count; i++) {
            CHECK_BYTES(moved + 3 * i, input.positions[order[i]], 24);
            CHECK_EQUAL(renumbered[order[i]], i);
        }
    }
    cellfold_reorderer_destroy(reorderer);
    cellfold_hilbert_destroy(hilbert);
}
