// Sorts never wait, and one CUDA graph serves whatever keys and offsets it later finds.
#include <algorithm>
#include <numeric>
#include <vector>

#include "keys.h"
#include "support/streams.cuh"

namespace {

constexpr uint32_t COUNT = 60000, SEGMENTS = 50;

struct Argsort {
    cellfold_context *context;
    cellfold_sorter *sorter;
    uint64_t *keys;
    uint32_t *offsets;
    cellfold_sort sort;
    cellfold_segments segments;
    std::vector<uint32_t> wanted;

    explicit Argsort(cellfold_context *context) : context(context) {
        CHECK_OK(cellfold_sorter_create(context, &sorter));
        CHECK_OK(cellfold_sorter_reserve(sorter, COUNT, CELLFOLD_U64, sizeof(uint32_t)));
        keys = (uint64_t *)context_memory(context, COUNT * sizeof *keys);
        offsets = (uint32_t *)context_memory(context, (SEGMENTS + 1) * sizeof *offsets);
        sort = {sizeof sort, CELLFOLD_U64, COUNT, keys};
        sort.order = (uint32_t *)context_memory(context, COUNT * sizeof(uint32_t));
        segments = {sizeof segments, CELLFOLD_U32, SEGMENTS, offsets};
    }

    cellfold_status enqueue(bool segmented) {
        return cellfold_sorter_sort(sorter, &sort, segmented ? &segments : nullptr);
    }

    // Segments are short for an even shape, and up to nearly all the keys for an odd one.
    void refill(key_shape shape, bool segmented) {
        std::vector<uint64_t> new_keys(COUNT);
        for (uint32_t i = 0; i < COUNT; i++) new_keys[i] = shaped_key(shape, i, COUNT, 64, shape);
        std::vector<uint32_t> begins(SEGMENTS + 1, COUNT);
        for (uint32_t s = 0; s < SEGMENTS; s++)
            begins[s] = shape % 2 ? COUNT - COUNT / (s * shape + 1) : s * (COUNT / SEGMENTS);
        CHECK_OK(cellfold_upload(context, new_keys.data(), COUNT * sizeof *keys, keys));
        CHECK_OK(cellfold_upload(context, begins.data(), begins.size() * sizeof *offsets, offsets));
        if (!segmented) begins = {0, COUNT};
        wanted.resize(COUNT);
        std::iota(wanted.begin(), wanted.end(), 0);
        for (size_t s = 0; s + 1 < begins.size(); s++) {
            std::stable_sort(wanted.begin() + begins[s], wanted.begin() + begins[s + 1],
                             [&](uint32_t a, uint32_t b) { return new_keys[a] < new_keys[b]; });
        }
    }

    void check() { CHECK_BYTES(to_host(context, sort.order, 4 * COUNT), wanted.data(), 4 * COUNT); }
};

}  // namespace

GPU_TEST(sort_graph_follows_new_keys_and_offsets) {
    cudaStream_t stream = use_new_stream(context);
    Argsort argsort(context);
    cudaGraphExec_t graphs[2];
    for (bool segmented : {false, true})
        graphs[segmented] = capture_graph(stream, [&] { return argsort.enqueue(segmented); });
    for (int shape = 0; shape < (quick_run() ? 2 : SHAPE_COUNT); shape++)
        for (bool segmented : {false, true}) {
            describe_case("%s keys, segmented %d", shape_name(key_shape(shape)), segmented);
            argsort.refill(key_shape(shape), segmented);
            CHECK_CUDA(cudaGraphLaunch(graphs[segmented], stream));
            argsort.check();
        }
    cellfold_sorter_destroy(argsort.sorter);
}

GPU_TEST(sort_graph_survives_a_bad_offset) {
    cudaStream_t stream = use_new_stream(context);
    Argsort argsort(context);
    cudaGraphExec_t graph = capture_graph(stream, [&] { return argsort.enqueue(true); });
    argsort.refill(SORTED, true);
    const uint32_t too_far = COUNT + 1;
    CHECK_OK(cellfold_upload(context, &too_far, sizeof too_far, argsort.offsets + 7));
    CHECK_CUDA(cudaGraphLaunch(graph, stream));
    CHECK_FAILS(cellfold_context_synchronize(context), CELLFOLD_ERROR_DATA, "offsets[7]");
    argsort.refill(FEW_VALUES, true);
    CHECK_CUDA(cudaGraphLaunch(graph, stream));
    argsort.check();
    cellfold_sorter_destroy(argsort.sorter);
}

GPU_TEST(sort_never_waits_within_a_reserve) {
    cudaStream_t stream = use_new_stream(context);
    Argsort argsort(context);
    for (bool segmented : {false, true}) {
        argsort.refill(LOG_UNIFORM, segmented);
        cellfold_status status;
        CHECK(runs_while_blocked(stream, [&] { status = argsort.enqueue(segmented); }));
        CHECK_OK(status);
        argsort.check();
    }
    cellfold_sorter_destroy(argsort.sorter);
}
