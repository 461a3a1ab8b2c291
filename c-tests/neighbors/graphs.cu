// Updates in the caller's streams and graphs.
#include <cmath>

#include "listing.h"
#include "support/streams.cuh"

static listing stepping_listing(uint32_t count) {
    listing job = new_listing(new_scene(1, 0));
    job.input.scalar = CELLFOLD_F32, job.options.skin = 0.2, job.options.keep_distances = 1;
    fill_scene(&job.input, PERIODIC_BOX, {SHUFFLED, count, 1, {7, 7, count / 400}});
    return job;
}

static void check_replays(cellfold_context *context, uint32_t count) {
    const cudaStream_t stream = use_new_stream(context);
    listing job = stepping_listing(count);
    cellfold_neighbors *neighbors = create_for_listing(context, &job);
    const cellfold_points points = scene_points(context, &job.input);
    CHECK_OK(cellfold_neighbors_reserve(neighbors, count, CELLFOLD_F32, 100 * count));
    const cudaGraphExec_t graph = capture_graph(
        stream, [&] { return cellfold_neighbors_update(neighbors, &points, &job.input.box, nullptr, nullptr); });
    auto replay = [&] {
        round_scene(&job.input);
        CHECK_CUDA(cudaMemcpyAsync(const_cast<void *>(points.x), scene_points(context, &job.input).x,
                                   12 * size_t(count), cudaMemcpyDeviceToDevice, stream));
        CHECK_CUDA(cudaGraphLaunch(graph, stream));
        return cellfold_context_synchronize(context);
    };
    auto check_step = [&](uint32_t rebuilt) {
        CHECK_OK(replay());
        CHECK_EQUAL(*fetch_neighbors(context, neighbors).rebuilt, rebuilt);
        if (rebuilt) check_against_cpu(context, &job, neighbors);
        if (!rebuilt) check_pairs(context, &job, neighbors, 1, INFINITY);
    };
    double(*positions)[3] = job.input.positions;
    check_step(1);
    positions[5][1] += 0.09, positions[6][0] += job.input.box.vectors[0][0];
    check_step(0);
    positions[5][1] += 0.02;
    check_step(1);

    positions[9][2] = NAN;
    CHECK_FAILS(replay(), CELLFOLD_ERROR_DATA, "point 9");
    CHECK_EQUAL(fetch_neighbors(context, neighbors).pair_count, 0);
    positions[9][2] = 0;
    check_step(1);

    for (uint32_t i = 0; i < count / 2; i++) positions[i][0] = positions[i][1] = positions[i][2] = 0;
    CHECK_FAILS(replay(), CELLFOLD_ERROR_MEMORY, "reserve more");
    const cellfold_neighbors_view full = fetch_neighbors(context, neighbors);
    CHECK(*full.out_of_room == 1 && *full.pairs_needed > 100 * count && full.pair_count == 0);
    job = stepping_listing(count);
    check_step(1);
    cellfold_neighbors_destroy(neighbors);
}

GPU_TEST(neighbors_replay_from_a_graph) {
    check_replays(context, 800);
    check_replays(context, FEW_PARTICLES + 400);
}

// After a few like calls the list launches a graph of its own, which must follow all that then changes.
GPU_TEST(neighbors_of_repeated_steps_follow_their_input) {
    for (int way = 0; way < (quick_run() ? 2 : 8); way++) {
        listing job = stepping_listing(way & 1 ? FEW_PARTICLES + 400 : 800);
        job.options.keep_images = job.options.keep_distances = way >> 1 & 1;
        cellfold_neighbors *neighbors = create_for_listing(context, &job);
        if (way & 4)
            CHECK_OK(cellfold_neighbors_reserve(neighbors, job.input.count, CELLFOLD_F32, 100 * job.input.count));
        cellfold_points points = scene_points(context, &job.input);
        for (int step = 0; step < 100; step++) {
            const size_t mark = begin_scope();
            const bool moves = step % 2 == 0;
            if (moves) job.input.positions[step][0] += 0.7, round_scene(&job.input);
            if (step == 24) use_new_stream(context);
            if (step == 50) job.input.box.vectors[1][1] *= 0.8;
            if (step == 76) points.count = job.input.count -= 7;
            CHECK_CUDA(cudaMemcpy(const_cast<void *>(points.x), scene_points(context, &job.input).x, 12 * points.count,
                                  cudaMemcpyDeviceToDevice));
            CHECK_CUDA(cudaDeviceSynchronize());
            describe_case("way %d, step %d", way, step);
            CHECK_OK(cellfold_neighbors_update(neighbors, &points, &job.input.box, nullptr, nullptr));
            CHECK_EQUAL(*fetch_neighbors(context, neighbors).rebuilt, moves);
            if (moves && step % 24 < 6) check_against_cpu(context, &job, neighbors);
            end_scope(mark);
        }
        cellfold_neighbors_destroy(neighbors);
    }
}

GPU_TEST(neighbors_without_room_leave_a_capture_valid) {
    const cudaStream_t stream = use_new_stream(context);
    const listing job = stepping_listing(800);
    cellfold_neighbors *neighbors = create_for_listing(context, &job);
    const cellfold_points points = scene_points(context, &job.input);
    capture_graph(stream, [&] {
        CHECK_FAILS(cellfold_neighbors_build(neighbors, &points, &job.input.box, nullptr), CELLFOLD_ERROR_ARGUMENT,
                    "reserve before");
        return cellfold_status(CELLFOLD_OK);
    });
    cellfold_neighbors_destroy(neighbors);
}

GPU_TEST(neighbors_with_room_never_wait) {
    const cudaStream_t stream = use_new_stream(context);
    const listing job = stepping_listing(FEW_PARTICLES + 400);
    cellfold_neighbors *neighbors = create_for_listing(context, &job);
    const cellfold_points points = scene_points(context, &job.input);
    CHECK_OK(cellfold_neighbors_reserve(neighbors, job.input.count, CELLFOLD_F32, 100 * job.input.count));
    cellfold_points fewer = points;
    fewer.count--;
    // Enough like calls for the list to make graphs of its own, which the change of count then drops.
    CHECK(runs_while_blocked(stream, [&] {
        for (int step = 0; step < 12; step++) {
            CHECK_OK(cellfold_neighbors_build(neighbors, &fewer, &job.input.box, nullptr));
            CHECK_OK(cellfold_neighbors_update(neighbors, &fewer, &job.input.box, nullptr, nullptr));
        }
        CHECK_OK(cellfold_neighbors_update(neighbors, &points, &job.input.box, nullptr, nullptr));
    }));
    check_against_cpu(context, &job, neighbors);
    cellfold_neighbors_destroy(neighbors);
}
