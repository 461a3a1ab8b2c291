/* Random scenes, real systems, and time steps. */
#include <math.h>
#include <string.h>

#include "listing.h"
#include "support/real_systems.h"

TEST(neighbors_match_all_pairs) {
    for (int seed = 0; seed < (quick_run() ? 20 : 400); seed++) {
        const size_t mark = begin_scope();
        check_listing(context, random_listing(seed, quick_run() ? 60 : seed % 10 ? 150 : 600));
        end_scope(mark);
    }
}

TEST(neighbors_of_real_systems_have_the_known_counts_and_repeat) {
    for (int which = quick_run() ? 2 : 0; which < REAL_SYSTEM_COUNT; which++) {
        listing job = new_listing(real_scene(which));
        cellfold_context *single;
        CHECK_OK(cellfold_context_create_cpu(1, &single));
        cellfold_context *other = on_gpu() ? context : single;
        job.options.keep_images = 0;
        for (job.options.half = 0; job.options.half < 2; job.options.half++) {
            const size_t mark = begin_scope();
            cellfold_neighbors *ours = create_for_listing(context, &job), *again = create_for_listing(other, &job);
            CHECK_OK(run_listing(other, again, &job, NULL));
            for (int run = 0; run < 2; run++) CHECK_OK(run_listing(context, ours, &job, NULL));
            const cellfold_neighbors_view got = fetch_neighbors(context, ours), wanted = fetch_neighbors(other, again);
            CHECK_EQUAL(check_against_cpu(context, &job, ours), real_system_at(which).pairs >> job.options.half);
            CHECK_BYTES(got.offsets, wanted.offsets, 8 * (got.row_count + 1));
            CHECK_BYTES(got.indices, wanted.indices, 4 * got.pair_count);
            cellfold_neighbors_destroy(ours), cellfold_neighbors_destroy(again);
            end_scope(mark);
        }
        cellfold_context_destroy(single);
    }
}

/* Shears and scales the box with its points, moves each point a little, and takes some across the box. */
static void take_step(scene *input, uint64_t *random, double strain, double move) {
    const double shear = random_between(random, -strain, strain), scale = 1 + random_between(random, -strain, strain);
    for (uint32_t i = 0; i < input->count + 4; i++) {
        double *p = i < 3 ? input->box.vectors[i] : i == 3 ? input->box.origin : input->positions[i - 4];
        p[0] = scale * p[0] + shear * p[1];
        if (i < 4) continue;
        const int row = random_below(random, 12), sign = random_below(random, 2) ? 1 : -1;
        for (int a = 0; a < input->dimensions; a++) {
            p[a] += random_between(random, -move, move);
            if (row < 3 && input->box.periodic[row]) p[a] += sign * input->box.vectors[row][a];
        }
    }
    round_scene(input);
}

TEST(neighbors_updates_miss_no_pair) {
    uint32_t steps = 0, rebuilds = 0, rebuilt;
    for (int seed = 0; seed < (quick_run() ? 5 : 60); seed++) {
        const size_t mark = begin_scope();
        uint64_t random = seed;
        listing job = random_listing(1000 + seed, quick_run() ? 30 : 100);
        if (seed % 5 == 4) {
            fill_scene(&job.input, seed / 5 % BOX_KIND_COUNT,
                       (particle_system){SHUFFLED, FEW_PARTICLES + 100, seed, {9, 5 + seed % 20, 4}});
            job.others = job.two_sets ? 1000 : 0, job.ghosts = job.input.count - job.others - 12;
        }
        job.options.skin = 0.2 * job.input.width;
        cellfold_neighbors *neighbors = create_for_listing(context, &job);
        for (int step = 0; step < 12; step++, steps++, rebuilds += rebuilt) {
            CHECK_OK(run_listing(context, neighbors, &job, &rebuilt));
            const double radius = job.input.width + job.options.skin;
            check_pairs(context, &job, neighbors, rebuilt ? radius : job.input.width, rebuilt ? radius : INFINITY);
            take_step(&job.input, &random, seed % 2 ? 0.01 : 0, 0.1 * job.options.skin);
        }
        cellfold_neighbors_destroy(neighbors);
        end_scope(mark);
    }
    CHECK(rebuilds > steps / 12 && rebuilds < steps / 2);
}

TEST(neighbors_rebuild_when_they_must_and_only_then) {
    listing job = new_listing(new_scene(1, 3));
    orthogonal_box(&job.input, 10, 10, 10, 1);
    job.options.skin = 0.5;
    cellfold_neighbors *neighbors = create_for_listing(context, &job);
    const struct {
        double x[3], side;
        uint32_t count, rebuilt;
    } steps[] = {
        {{0.1, 9.5, 5}, 10, 3, 1},  {{-0.14, 9.5, 5}, 10, 3, 0}, {{9.86, 9.5, 5}, 10, 3, 0},
        {{0.1, 9.5, 5}, 10, 3, 0},  {{0.36, 9.5, 5}, 10, 3, 1},  {{0.36, 5, 9.5}, 10, 3, 1},
        {{0.36, 5, 9.5}, 10, 2, 1}, {{0.324, 4.5}, 9, 2, 0},     {{0.324, 4.5}, 5, 2, 1},
    };
    for (size_t step = 0; step < sizeof steps / sizeof *steps; step++) {
        uint32_t rebuilt;
        describe_case("step %zu", step);
        for (int i = 0; i < 3; i++) job.input.positions[i][0] = steps[step].x[i];
        job.input.count = steps[step].count, job.input.box.vectors[0][0] = steps[step].side;
        CHECK_OK(run_listing(context, neighbors, &job, &rebuilt));
        CHECK_EQUAL(rebuilt, steps[step].rebuilt);
        check_pairs(context, &job, neighbors, 1, INFINITY);
    }
    cellfold_neighbors_destroy(neighbors);
}
