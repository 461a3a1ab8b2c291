/* Lists with room reserved. */
#include "listing.h"

static listing liquid(uint32_t count) {
    listing job = new_listing(new_scene(1, 0));
    job.input.scalar = CELLFOLD_F32, job.options.skin = 0.2, job.options.index_base = 1;
    fill_scene(&job.input, PERIODIC_BOX, (particle_system){SHUFFLED, count, count, {6, 6, count / 360}});
    return job;
}

TEST(neighbors_out_of_room_leave_empty_rows_and_the_size_needed) {
    for (uint32_t count = 400; count < 2 * FEW_PARTICLES; count += FEW_PARTICLES) {
        listing job = liquid(count);
        cellfold_neighbors *neighbors = create_for_listing(context, &job);
        CHECK_OK(run_listing(context, neighbors, &job, NULL));
        const uint64_t needed = check_against_cpu(context, &job, neighbors);

        CHECK_OK(cellfold_neighbors_reserve(neighbors, count, CELLFOLD_F32, needed - 1));
        const cellfold_neighbors_view before = neighbors_view(neighbors);
        CHECK(before.row_count == 0 && before.pair_count == 0);
        uint32_t rebuilt;
        for (int waits = 0; waits < 2; waits++) {
            CHECK_FAILS(run_listing(context, neighbors, &job, waits ? &rebuilt : NULL), CELLFOLD_ERROR_MEMORY,
                        "reserve more");
            const cellfold_neighbors_view view = fetch_neighbors(context, neighbors);
            CHECK(*view.out_of_room == 1 && *view.pairs_needed == needed && view.pair_count == 0);
            const uint64_t *offsets = to_host(context, before.offsets, 8 * (count + 1));
            for (uint32_t row = 0; row <= count; row++) CHECK_EQUAL(offsets[row], 1);
        }

        CHECK_OK(cellfold_neighbors_reserve(neighbors, count, CELLFOLD_F32, needed));
        for (uint32_t step = 0; step < 2; step++) {
            CHECK_OK(run_listing(context, neighbors, &job, &rebuilt));
            const cellfold_neighbors_view view = fetch_neighbors(context, neighbors);
            CHECK(rebuilt == !step && *view.rebuilt == rebuilt && *view.out_of_room == 0);
            CHECK_EQUAL(check_against_cpu(context, &job, neighbors), needed);
        }
        cellfold_neighbors_destroy(neighbors);
    }
}

TEST(neighbors_within_a_reserve_never_move) {
    listing job = liquid(400);
    job.options.keep_vectors = job.options.keep_pairs = 1;
    cellfold_neighbors *neighbors = create_for_listing(context, &job);
    CHECK_FAILS(cellfold_neighbors_reserve(neighbors, 3000, CELLFOLD_F32, UINT64_MAX), CELLFOLD_ERROR_MEMORY, "bytes");
    CHECK_OK(cellfold_neighbors_reserve(neighbors, FEW_PARTICLES + 200, CELLFOLD_F32, 700000));
    const cellfold_neighbors_view first = neighbors_view(neighbors);
    uint64_t held, held_now;
    CHECK_OK(cellfold_neighbors_bytes_held(neighbors, &held));
    const uint32_t counts[] = {400, FEW_PARTICLES + 200, FEW_PARTICLES + 100, FEW_PARTICLES};
    for (int step = 0; step < 4; step++) {
        job.input = liquid(counts[step]).input, job.two_sets = step == 2, job.others = 700 * job.two_sets;
        CHECK_OK(run_listing(context, neighbors, &job, NULL));
        check_against_cpu(context, &job, neighbors);
        const cellfold_neighbors_view view = neighbors_view(neighbors);
        CHECK(view.offsets == first.offsets && view.indices == first.indices && view.images == first.images);
        CHECK(view.vectors == first.vectors && view.pairs == first.pairs && view.rebuilt == first.rebuilt);
        CHECK_OK(cellfold_neighbors_bytes_held(neighbors, &held_now));
        if (on_gpu()) CHECK(held_now == held && view.pair_count == CELLFOLD_PAIR_COUNT_UNKNOWN);
    }
    cellfold_neighbors_destroy(neighbors);
}
