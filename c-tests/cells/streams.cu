// A list in the caller's streams and graphs.
#include "support/streams.cuh"

#include <cmath>

#include "scene.h"

static scene stepping_scene(uint32_t count, box_kind kind) {
    scene input = new_scene(1, 0);
    const uint32_t side = uint32_t(std::cbrt(count / 4));
    input.scalar = CELLFOLD_F32;
    describe_case("%u points, box kind %d", count, kind);
    fill_scene(&input, kind, {SHUFFLED, count, 1, {side, side, side}});
    return input;
}

// New points in the same box, and in the same memory, which holds tuples.
static void move_points(cellfold_context *context, scene *input, const cellfold_points &points, distribution kind) {
    const uint32_t side = uint32_t(std::cbrt(input->count / 4));
    fill_scene(input, input->box.size ? PERIODIC_BOX : NO_BOX, {kind, input->count, 1, {side, side, side}});
    CHECK_CUDA(cudaMemcpy(const_cast<void *>(points.x), scene_points(context, input).x, 12 * size_t(input->count),
                          cudaMemcpyDeviceToDevice));
}

static void set_word(cellfold_context *context, const uint32_t *word, uint32_t value) {
    CHECK_OK(cellfold_upload(context, &value, sizeof value, const_cast<uint32_t *>(word)));
}

static void check_replays(cellfold_context *context, uint32_t count, box_kind kind) {
    const cudaStream_t stream = use_new_stream(context, cudaStreamDefault);
    scene input = stepping_scene(count, kind);
    input.options.live_count = input.options.skip = static_cast<uint32_t *>(context_memory(context, 4));
    cellfold_cells *cells = create_for_scene(context, &input);
    const cellfold_points points = scene_points(context, &input);
    CHECK_OK(cellfold_cells_reserve(cells, count, CELLFOLD_F32));
    const cudaGraphExec_t graph =
        capture_graph(stream, [&] { return cellfold_cells_build(cells, &points, input.box.size ? &input.box : NULL); });
    auto replay = [&](uint32_t live, uint32_t skip) {
        set_word(context, input.options.live_count, live), set_word(context, input.options.skip, skip);
        CHECK_CUDA(cudaGraphLaunch(graph, stream));
        return cellfold_context_synchronize(context);
    };
    const uint32_t lives[] = {count, count / 2, 0, 7, count - 1};
    const distribution kinds[] = {SHUFFLED, CLUSTERED, HALF_BOX, COINCIDENT, COHERENT};
    for (int step = 0; step < 5; step++) {
        input.unborn = count - lives[step];
        move_points(context, &input, points, kinds[step]);
        CHECK_OK(replay(lives[step], 0));
        check_built_scene(context, cells, &input);
    }
    const scene kept = input;
    input.unborn = 3;
    move_points(context, &input, points, SHUFFLED);
    CHECK_OK(replay(count - 3, 1));
    check_built_scene(context, cells, &kept);
    CHECK_FAILS(replay(count, 0), CELLFOLD_ERROR_DATA, "NaN");
    check_empty(context, cells, cells_view(cells));
    CHECK_OK(replay(count - 3, 1));
    check_built_scene(context, cells, &input);
    cellfold_cells_destroy(cells);
}

GPU_TEST(cells_replay_from_a_graph) {
    for (uint32_t count : {300, 9000, quick_run() ? 20000 : 200000})
        for (box_kind kind : {PERIODIC_BOX, NO_BOX}) check_replays(context, count, kind);
}

GPU_TEST(cells_that_must_wait_leave_a_capture_valid) {
    const cudaStream_t stream = use_new_stream(context);
    scene input = stepping_scene(5000, PERIODIC_BOX);
    cellfold_cells *cells = create_for_scene(context, &input), *spare = create_for_scene(context, &input), *made;
    cellfold_points points = scene_points(context, &input);
    CHECK_OK(cellfold_cells_reserve(cells, 1000, CELLFOLD_F32));
    cellfold_status refused[5];
    const cudaGraphExec_t graph = capture_graph(stream, [&] {
        uint32_t word;
        refused[0] = cellfold_cells_build(cells, &points, &input.box);
        refused[1] = cellfold_cells_reserve(cells, 5000, CELLFOLD_F32);
        refused[2] = cellfold_cells_create(context, 1, NULL, &made);
        refused[3] = cellfold_download(context, points.x, sizeof word, &word);
        refused[4] = cellfold_context_synchronize(context);
        cellfold_cells_destroy(spare);
        points.count = input.count = 1000;
        return cellfold_cells_build(cells, &points, &input.box);
    });
    for (cellfold_status status : refused) CHECK_FAILS(status, CELLFOLD_ERROR_ARGUMENT, "captured into a graph");
    CHECK_CUDA(cudaGraphLaunch(graph, stream));
    check_built_scene(context, cells, &input);
    cellfold_cells_destroy(cells);
}

GPU_TEST(cells_never_wait_and_use_only_their_stream) {
    const cudaStream_t stream = use_new_stream(context);
    // A sanitizer makes every launch wait.
    for (uint32_t count = 400; !quick_run() && count <= 250000; count *= 25) {
        scene input = stepping_scene(count, NO_BOX);
        cellfold_cells *cells = create_for_scene(context, &input);
        const cellfold_points points = scene_points(context, &input);
        CHECK_OK(cellfold_cells_reserve(cells, count, CELLFOLD_F32));
        CHECK(runs_while_blocked(stream, [&] {
            CHECK_OK(cellfold_cells_build(cells, &points, NULL));
            cells_view(cells);
        }));
        check_built_scene(context, cells, &input);
        move_points(context, &input, points, CLUSTERED);
        CHECK_CUDA(cudaDeviceSynchronize());
        CHECK(runs_while_blocked(cudaStreamLegacy,
                                 [&] { CHECK_OK(settled(context, cellfold_cells_build(cells, &points, NULL))); }));
        check_built_scene(context, cells, &input);
        cellfold_cells_destroy(cells);
    }
}

// Each build may fill the card, so two that are enqueued together must not wait for each other.
GPU_TEST(cells_on_two_streams_at_once) {
    cellfold_context *other;
    CHECK_OK(cellfold_context_create_cuda(-1, NULL, &other));
    use_new_stream(context), use_new_stream(other);
    scene input = stepping_scene(quick_run() ? 9000 : 300000, PERIODIC_BOX);
    const cellfold_points points = scene_points(context, &input);
    cellfold_cells *lists[] = {create_for_scene(context, &input), create_for_scene(other, &input)};
    for (int turn = 0; turn < (quick_run() ? 4 : 40); turn++)
        CHECK_OK(cellfold_cells_build(lists[turn % 2], &points, &input.box));
    CHECK_OK(cellfold_context_synchronize(other));
    cellfold_context_destroy(other);
    for (cellfold_cells *cells : lists) check_built_scene(context, cells, &input), cellfold_cells_destroy(cells);
}

GPU_TEST(cells_set_the_status_word_until_it_is_reported) {
    scene input = stepping_scene(1000, PERIODIC_BOX);
    cellfold_cells *cells = create_for_scene(context, &input);
    const cellfold_points good = scene_points(context, &input);
    input.positions[999][1] = NAN;
    const cellfold_points bad = scene_points(context, &input);
    const uint64_t *word;
    CHECK_OK(cellfold_context_status_word(context, &word));
    auto is_set = [&] {
        uint64_t value;
        CHECK_CUDA(cudaMemcpy(&value, word, sizeof value, cudaMemcpyDeviceToHost));
        return value != 0;
    };
    CHECK_OK(cellfold_cells_build(cells, &good, &input.box));
    CHECK(!is_set());
    CHECK_OK(cellfold_cells_build(cells, &bad, &input.box));
    CHECK_OK(cellfold_cells_build(cells, &good, &input.box));
    CHECK(is_set());
    CHECK_FAILS(cellfold_context_synchronize(context), CELLFOLD_ERROR_DATA, "point 999 ");
    CHECK(!is_set());
    CHECK_EQUAL(fetch_view(context, cells_view(cells)).grid->count, 1000);
    cellfold_cells_destroy(cells);
}
