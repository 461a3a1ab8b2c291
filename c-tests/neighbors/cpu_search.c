/* The CPU search's own seams: many tasks, masks that are kept or found again, and the first look of an update. */
#include <math.h>

#include "listing.h"

static void check_same_list(const cellfold_neighbors *ours, const cellfold_neighbors *other) {
    const cellfold_neighbors_view got = neighbors_view(ours), wanted = neighbors_view(other);
    CHECK_EQUAL(got.pair_count, wanted.pair_count);
    CHECK_BYTES(got.offsets, wanted.offsets, 8 * (got.row_count + 1));
    CHECK_BYTES(got.indices, wanted.indices, 4 * got.pair_count);
    if (got.images) CHECK_BYTES(got.images, wanted.images, 12 * got.pair_count);
}

/* A first build of a dense system has room for few of its masks, and the second for more. */
static void check_cold_and_warm(cellfold_context *context, listing job) {
    cellfold_context *single;
    CHECK_OK(cellfold_context_create_cpu(1, &single));
    cellfold_neighbors *ours = create_for_listing(context, &job), *cold = create_for_listing(single, &job);
    CHECK_OK(run_listing(context, cold, &job, NULL));
    for (int build = 0; build < 2; build++) {
        CHECK_OK(run_listing(context, ours, &job, NULL));
        check_same_list(ours, cold);
    }
    check_pairs(context, &job, ours, job.input.width, job.input.width);
    cellfold_neighbors_destroy(ours), cellfold_neighbors_destroy(cold);
    cellfold_context_destroy(single);
}

CPU_TEST(neighbors_of_many_tasks_are_the_same_cold_and_warm) {
    const box_kind boxes[] = {TRICLINIC, PERIODIC_BOX, NO_BOX, SLAB, MIXED_BOX, NO_BOX};
    for (uint32_t way = 0; way < (quick_run() ? 1 : 6); way++) {
        const uint32_t count = quick_run() ? 600 : 2100, side = way == 4 ? 12 : 3;
        describe_case("way %u", way);
        listing job = new_listing(new_scene(1, count));
        fill_scene(&job.input, boxes[way], (particle_system){SHUFFLED, count, way, {side, side, 3}});
        scatter_scene(&job.input, way, 20, 2);
        if (way == 5) job.input.positions[0][0] = 1e9; /* only occupied cells get slots */
        job.options.half = way == 1, job.options.sorted = way == 3, job.options.keep_images = way % 3 == 0;
        job.ghosts = way == 2 ? 500 : 0;
        check_cold_and_warm(context, job);
    }
}

/* The cells' keys take one, two and three words. The first clump lies across the box's corner. */
CPU_TEST(neighbors_of_clumps_in_a_vast_space) {
    const double sides[] = {300, 1e7, 1e10};
    for (uint32_t way = 0; way < 12; way++) {
        const size_t mark = begin_scope();
        const double side = sides[way % 3];
        describe_case("way %u", way);
        listing job = new_listing(new_scene(1, quick_run() ? 100 : 2100));
        if (way % 6 < 3) orthogonal_box(&job.input, side, side, side, 1);
        job.input.dimensions = way < 6 ? 3 : 2, job.options.half = way % 2;
        for (uint32_t i = 0; i < job.input.count; i++) {
            /* Clumps share planes and rows of cells, and some are long, with gaps. */
            const uint32_t clump = i % 27, places[] = {clump % 3, clump / 3 % 3, clump / 9};
            for (int a = 0; a < job.input.dimensions; a++)
                job.input.positions[i][a] =
                    places[a] * side / 3 + (a == 0 && clump % 4 == 1 ? 60 : 3) * (unit(3 * i + a) - 0.5);
        }
        check_cold_and_warm(context, job);
        end_scope(mark);
    }
}

CPU_TEST(neighbors_with_rows_too_long_to_keep_their_masks) {
    listing job = new_listing(new_scene(1, quick_run() ? 600 : 17000));
    job.options.keep_images = 0, job.ghosts = job.input.count - 520;
    for (uint32_t i = 0; i < job.input.count; i++) job.input.positions[i][0] = 1.3 * unit(i);
    check_cold_and_warm(context, job);
}

static uint32_t is_stale(cellfold_context *context, const cellfold_neighbors *neighbors, const scene *input) {
    const size_t mark = begin_scope();
    const cellfold_points points = scene_points(context, input);
    uint32_t stale;
    CHECK_OK(cellfold_neighbors_check(neighbors, &points, &input->box, NULL, &stale));
    end_scope(mark);
    return stale;
}

CPU_TEST(neighbors_notice_each_particle_that_leaves_half_the_skin) {
    for (int way = 0; way < 4; way++) {
        listing job = new_listing(new_scene(1, 53));
        job.options.skin = 2;
        job.input.scalar = way & 1 ? CELLFOLD_F32 : CELLFOLD_F64, job.input.layout = way & 2 ? SEPARATE : TUPLES;
        orthogonal_box(&job.input, 20, 20, 20, 1);
        cellfold_neighbors *neighbors = create_for_listing(context, &job);
        CHECK_OK(run_listing(context, neighbors, &job, NULL));
        for (uint32_t i = 0; i < job.input.count; i++) {
            describe_case("way %d, particle %u", way, i);
            double *p = job.input.positions[i];
            /* Only the sum of all three squares is over 1. */
            p[0] = p[1] = p[2] = 0.578125;
            CHECK_EQUAL(is_stale(context, neighbors, &job.input), 1);
            p[0] = p[1] = p[2] = 0.5625;
            CHECK_EQUAL(is_stale(context, neighbors, &job.input), 0);
            p[0] = p[1] = p[2] = 0, p[i % 3] = NAN;
            CHECK_EQUAL(is_stale(context, neighbors, &job.input), 1);
            p[i % 3] = 0;
        }
        cellfold_neighbors_destroy(neighbors);
    }
}
