// Index lists on the caller's stream and in CUDA graphs.
#include "pool.h"
#include "support/streams.cuh"

static void overwrite(cellfold_context *context, const stored_pool &stored, const stored_pool &with) {
    CHECK_OK(cellfold_upload(context, with.host_next, with.next_bytes, stored.next));
    CHECK_OK(cellfold_upload(context, with.host_heads, with.heads_bytes, stored.heads));
}

// A replay reads the links afresh, and neither good nor bad ones leave anything behind for the next.
GPU_TEST(links_replay_from_a_graph) {
    const uint32_t count = quick_run() ? 3000 : 100000;
    cudaStream_t stream = use_new_stream(context);
    cellfold_lists *flat = create_lists(context, 1, 1);
    CHECK_OK(cellfold_lists_reserve(flat, count, 0));
    for (uint64_t layout = 0; layout < 4; layout++) {
        uint64_t seed = layout;
        auto make = [&] {
            pool lists = make_pool(&seed, count, RANDOM_ORDER, 0, layout % 2 ? NO_STRAYS : STRAY_ANYWHERE);
            if (layout % 2) lists.heads = nullptr;
            return lists;
        };
        const pool first = make();
        const stored_pool stored = store_pool(context, &first, layout);
        cudaGraphExec_t graph = capture_graph(stream, [&] { return cellfold_lists_flatten(flat, &stored.links); });
        for (int replay = 0; replay < 3; replay++) {
            pool lists = make();
            const uint32_t *order = walk_pool(&lists, 0).order;
            if (replay == 1) lists.next[order[1000]] = order[500];
            overwrite(context, stored, store_pool(context, &lists, layout));
            CHECK_CUDA(cudaGraphLaunch(graph, stream));
            if (replay == 1) {
                CHECK_FAILS(cellfold_context_synchronize(context), CELLFOLD_ERROR_DATA, "runs into a cycle");
            } else {
                check_flattened(context, flat, &lists, stored.links.index_base);
            }
        }
    }
    cellfold_lists_destroy(flat);
}

GPU_TEST(links_go_there_and_back_without_waiting) {
    uint64_t seed = 1;
    const pool lists = make_pool(&seed, 5000, RANDOM_ORDER, 50, NO_STRAYS);
    const stored_pool stored = store_pool(context, &lists, seed);
    cudaStream_t stream = use_new_stream(context);
    cellfold_lists *flat = create_lists(context, 0, 0);
    cellfold_lists_view view{sizeof view};
    CHECK_OK(cellfold_lists_reserve(flat, lists.count, lists.list_count));
    auto there_and_back = [&] {
        CHECK_OK(cellfold_lists_flatten(flat, &stored.links));
        CHECK_OK(cellfold_lists_get_view(flat, &view));
        return cellfold_lists_link(flat, view.start, view.order, lists.count, &stored.links);
    };
    CHECK_CUDA(cudaGraphLaunch(capture_graph(stream, there_and_back), stream));
    // A sanitizer makes every launch wait.
    if (!quick_run()) CHECK(runs_while_blocked(stream, [&] { CHECK_OK(there_and_back()); }));
    check_flattened(context, flat, &lists, stored.links.index_base);
    check_stored(context, &stored);
    cellfold_lists_destroy(flat);
}
