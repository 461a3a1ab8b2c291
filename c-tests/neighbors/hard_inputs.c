/* Inputs at the edges, and those that are refused. */
#include <math.h>
#include <string.h>

#include "listing.h"

/* Checks full and half lists with and without images, and gives the entries of a full one. */
static uint64_t check_every_way(cellfold_context *context, scene input) {
    listing job = new_listing(input);
    const uint64_t count = check_listing(context, job);
    for (int way = 1; way < 4; way++) {
        job.options.half = way & 1, job.options.keep_images = way < 2;
        CHECK_EQUAL(check_listing(context, job) << job.options.half, count);
    }
    if (!on_gpu() || input.count == 0) return count;
    /* Again through the cell list: with ghosts that are copies of the points, and then with ghosts in one place. */
    job = new_listing(input), job.ghosts = FEW_PARTICLES, job.input.count += job.ghosts;
    job.input.positions = host_memory(job.input.count * sizeof *input.positions);
    for (int way = 0; way < 2; way++) {
        for (uint32_t i = 0; i < job.input.count; i++)
            memcpy(job.input.positions[i], input.positions[way && i >= input.count ? 0 : i % input.count],
                   sizeof *input.positions);
        job.options.half = way;
        cellfold_neighbors *neighbors = create_for_listing(context, &job);
        CHECK_OK(run_listing(context, neighbors, &job, NULL));
        check_against_cpu(context, &job, neighbors);
        cellfold_neighbors_destroy(neighbors);
    }
    return count;
}

TEST(neighbors_cutoff_is_strict_on_a_lattice) {
    for (int way = 0; way < 4; way++) {
        scene input = new_scene(way & 1 ? nextafter(1, 2) : 1, 125);
        input.scalar = way & 2 ? CELLFOLD_F32 : CELLFOLD_F64;
        orthogonal_box(&input, 5, 5, 5, 1);
        for (int i = 0; i < 125; i++)
            input.positions[i][0] = i % 5 + 1, input.positions[i][1] = i / 5 % 5 - 7, input.positions[i][2] = i / 25;
        CHECK_EQUAL(check_every_way(context, input), way & 1 ? 750 : 0);
    }
}

TEST(neighbors_on_faces_and_in_small_boxes) {
    scene faces = new_scene(1, 4), slab = new_scene(15, 2), lone = new_scene(1.5, 1);
    orthogonal_box(&faces, 10, 75, 75, 1);
    faces.positions[0][0] = -5e-16, faces.positions[1][0] = 10, faces.positions[2][0] = -0.3;
    CHECK_EQUAL(check_every_way(context, faces), 12);
    orthogonal_box(&slab, 8, 9, 0, 1);
    slab.positions[1][0] = -20, slab.positions[1][2] = 3;
    CHECK(check_every_way(context, slab) > 30);
    orthogonal_box(&lone, 1, 1, 1, 1);
    CHECK_EQUAL(check_every_way(context, lone), 18);
    CHECK_EQUAL(check_every_way(context, new_scene(1, 0)), 0);
    CHECK_EQUAL(check_every_way(context, new_scene(1, 1)), 0);
    const uint64_t crowd = quick_run() ? 40 : 906;
    CHECK_EQUAL(check_every_way(context, new_scene(1, crowd)), crowd * (crowd - 1));
}

TEST(neighbors_far_from_the_origin) {
    const double parked[] = {0, 1e16, 1e300};
    for (int way = 0; way < 3; way++) {
        scene input = new_scene(0.01, 100);
        for (int i = 0; i < 100; i++)
            for (int a = 0; a < 3; a++)
                input.positions[i][a] = i < 3 ? parked[way] : 8000 + 1000 * unit(i / 8 + a) + 0.01 * unit(3 * i + a);
        CHECK(check_every_way(context, input) > 100);
    }
}

static void check_refused(cellfold_context *context, listing job, cellfold_status status, const char *words) {
    cellfold_neighbors *neighbors = create_for_listing(context, &job);
    listing good = new_listing(new_scene(job.input.width, 3));
    CHECK_OK(run_listing(context, neighbors, &good, NULL));
    CHECK_FAILS(run_listing(context, neighbors, &job, NULL), status, words);
    const cellfold_neighbors_view view = fetch_neighbors(context, neighbors);
    CHECK(view.row_count == 0 && view.pair_count == 0 && view.offsets[0] == 0);
    CHECK_OK(run_listing(context, neighbors, &good, NULL));
    CHECK_EQUAL(neighbors_view(neighbors).pair_count, 6 >> job.options.half);
    cellfold_neighbors_destroy(neighbors);
}

TEST(neighbors_refuse_bad_input) {
    const double cutoffs[] = {0, -1, NAN, INFINITY};
    cellfold_neighbors *neighbors;
    for (int c = 0; c < 4; c++)
        CHECK_FAILS(cellfold_neighbors_create(context, cutoffs[c], NULL, &neighbors), CELLFOLD_ERROR_ARGUMENT,
                    "cutoff is");
    const cellfold_neighbors_options options = {.size = sizeof options, .skin = -1};
    CHECK_FAILS(cellfold_neighbors_create(context, 1, &options, &neighbors), CELLFOLD_ERROR_ARGUMENT, "skin is -1");

    listing job;
    for (uint32_t count = 10; count < 2 * FEW_PARTICLES; count += FEW_PARTICLES) {
        job = new_listing(new_scene(1, count));
        orthogonal_box(&job.input, 4, 4, 4, 1);
        job.input.positions[7][1] = 1e11;
        check_refused(context, job, CELLFOLD_ERROR_LIMIT, "point 7");
        job.input.positions[7][1] = 4.0 * ((1 << 30) - 100);
        check_refused(context, job, CELLFOLD_ERROR_LIMIT, "point 7");
        job.input.positions[8][1] = INFINITY;
        check_refused(context, job, CELLFOLD_ERROR_LIMIT, "point 7");
        job.input.positions[8][1] = 0, job.input.positions[7][1] = 1e18;
        orthogonal_box(&job.input, 4, 1e11, 4, 1);
        check_refused(context, job, CELLFOLD_ERROR_LIMIT, "point 7");
        orthogonal_box(&job.input, 4, 1e13, 4, 1);
        check_refused(context, job, CELLFOLD_ERROR_LIMIT, "over 2^40 times");
        orthogonal_box(&job.input, 4, 1e-30, 4, 1);
        check_refused(context, job, CELLFOLD_ERROR_LIMIT, "height 1e-30");
        orthogonal_box(&job.input, 4, 4, 4, 1);
        job.input.positions[7][1] = NAN;
        check_refused(context, job, CELLFOLD_ERROR_DATA, "point 7");
        job.two_sets = 1, job.others = count - 5;
        check_refused(context, job, CELLFOLD_ERROR_DATA, "in sets.others, point 2");
    }
    job.options.half = 1;
    check_refused(context, job, CELLFOLD_ERROR_ARGUMENT, "half list");
    job = new_listing(new_scene(1, 10)), job.ghosts = 11;
    check_refused(context, job, CELLFOLD_ERROR_ARGUMENT, "owned_count");
}

TEST(neighbors_refuse_a_cutoff_in_the_wrong_unit) {
    listing job = new_listing(new_scene(900, 1000));
    orthogonal_box(&job.input, 1, 1, 1, 1);
    check_refused(context, job, CELLFOLD_ERROR_MEMORY, "check the cutoff's unit");
    if (quick_run()) return;
    job = new_listing(new_scene(1, 1000000));
    job.options.keep_vectors = job.options.keep_distances = job.options.keep_pairs = 1;
    check_refused(context, job, CELLFOLD_ERROR_MEMORY, "check the cutoff's unit");
}
