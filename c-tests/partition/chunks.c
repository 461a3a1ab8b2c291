/* Who owns each particle, and what the halos hold. */
#include <math.h>
#include <string.h>

#include "cloud.h"

static cellfold_box random_box(uint64_t *state, int dimensions) {
    cellfold_box box = {.size = sizeof box};
    const int skewed = random_below(state, 2);
    for (int a = 0; a < dimensions; a++) {
        box.periodic[a] = random_below(state, 3) > 0;
        box.origin[a] = random_between(state, -20, 20);
        box.vectors[a][a] = random_below(state, 6) ? random_between(state, 8, 16) : random_between(state, 0.5, 2);
        for (int part = 0; part < a && skewed; part++)
            box.vectors[a][part] = random_between(state, -0.4, 0.4) * box.vectors[a][a];
    }
    return box;
}

TEST(partition_halos_match_all_pairs) {
    uint64_t refused = 0, split = 0;
    const uint64_t cases = quick_run() ? 6 : on_gpu() ? 30 : 120;
    for (uint64_t seed = 0; seed < cases; seed++) {
        const size_t scope = begin_scope();
        uint64_t state = seed;
        const int dimensions = 2 + (random_below(&state, 3) > 0);
        const uint64_t count = 1 + random_below(&state, quick_run() ? 300 : 1500);
        const double halo = random_below(&state, 8) ? random_between(&state, 0.01, 1.2) : 0;
        const cellfold_box box = random_box(&state, dimensions);
        double *xyz = cloud_positions(seed % DISTRIBUTION_COUNT, count, seed, dimensions, &box);
        for (uint64_t i = 0; i < count && seed % 2; i++) {
            const int axis = (int)random_below(&state, dimensions), boxes = (int)random_below(&state, 7) - 3;
            for (int a = 0; a < 3 && box.periodic[axis]; a++) xyz[3 * i + a] += boxes * box.vectors[axis][a];
        }
        const cloud system =
            cloud_of(xyz, count, dimensions, random_below(&state, 2), random_below(&state, ARRANGEMENT_COUNT), box);
        cellfold_partition_options options = cloud_options(1 + random_below(&state, count / 2 + 1));
        describe_case("seed %d", (int)seed);

        cellfold_partition *partition;
        CHECK_OK(cellfold_partition_create(context, halo, &options, &partition));
        if (cellfold_partition_build(partition, &system.points, &box) == CELLFOLD_ERROR_LIMIT) {
            CHECK(cloud_view(partition).needed_particles > options.max_particles);
            options.max_particles = cloud_view(partition).needed_particles, refused++;
            cellfold_partition_destroy(partition);
            partition = cloud_partition(context, &system, halo, options);
        }
        check_ownership(partition, &system, options.max_particles);
        if (halo > 0) check_halos(partition, &system, halo);
        if (halo == 0) CHECK_EQUAL(cloud_view(partition).halo_count, 0);
        check_same_as_one_thread(partition, &system, halo, options);
        split += cloud_view(partition).chunk_count > 2;
        cellfold_partition_destroy(partition);
        end_scope(scope);
    }
    CHECK(quick_run() || (refused > cases / 20 && split > cases / 2));
}

/* Enough particles for several threads, and a budget that gives the GPU several pieces. The wide halo overflows them.
 */
TEST(partition_is_the_same_by_every_method) {
    const uint64_t count = quick_run() ? 3000 : 150001;
    for (int c = 0; c < 4; c++) {
        const size_t scope = begin_scope();
        const cellfold_box box = cloud_cube(50, c != 1);
        const int dimensions = c == 2 ? 2 : 3;
        const double halo = c == 3 ? 4 : 0.2,
                     *xyz = cloud_positions(c % 3 ? CLUSTERED : SHUFFLED, count, c, dimensions, &box);
        const cloud system = cloud_of(xyz, count, dimensions, c % 2, c, box);
        cellfold_partition_options options = cloud_options(count / 5);
        options.max_bytes = 6 << 20;
        describe_case("case %d", c);
        cellfold_partition *partition = cloud_partition(context, &system, halo, options);
        CHECK_EQUAL(cloud_view(partition).method, on_gpu() ? CELLFOLD_PARTITION_GPU : CELLFOLD_PARTITION_CPU);
        check_ownership(partition, &system, options.max_particles);
        check_same_as_one_thread(partition, &system, halo, options);
        cellfold_partition_destroy(partition);
        end_scope(scope);
    }
}

GPU_TEST(partition_defaults_to_the_gpu_where_threads_are_few_and_it_has_the_memory) {
    if (quick_run()) return;
    const cloud system = cloud_uniform(1000000);
    const struct {
        unsigned threads;
        uint64_t max_bytes;
        cellfold_partition_method taken;
    } cases[] = {{1, 16 << 20, CELLFOLD_PARTITION_GPU},
                 {3, 16 << 20, CELLFOLD_PARTITION_CPU},
                 {1, 3 << 20, CELLFOLD_PARTITION_CPU}};
    for (int c = 0; c < 3; c++) {
        const cellfold_partition_options options = {.size = sizeof options, .max_bytes = cases[c].max_bytes};
        CHECK_OK(cellfold_context_set_threads(context, cases[c].threads, NULL, NULL));
        describe_case("case %d", c);
        cellfold_partition *partition = cloud_partition(context, &system, 1, options);
        CHECK_EQUAL(cloud_view(partition).method, cases[c].taken);
        check_same_as_one_thread(partition, &system, 1, options);
        cellfold_partition_destroy(partition);
    }
}

/* The CPU estimates the cells of packed f32 points, but not of those that lie backwards. Some of these are within a few
 * cells of a leaf's face or a halo's edge. */
CPU_TEST(partition_is_the_same_from_estimated_cells) {
    const uint64_t count = quick_run() ? 2000 : 60000;
    for (uint64_t seed = 0; seed < (quick_run() ? 2 : 16); seed++) {
        const size_t scope = begin_scope();
        uint64_t state = seed;
        const double side = random_between(&state, 1, 100), halo = side * random_between(&state, 0.001, 0.02);
        cellfold_box box = cloud_cube(side, seed % 4 != 3);
        box.vectors[1][1] *= seed % 3 ? 1 : 0.77;
        for (int a = 0; a < 3; a++) box.origin[a] = side * random_between(&state, -1, 1) * seed;
        double *xyz = cloud_positions(seed % 5 ? SHUFFLED : CLUSTERED, count, seed, 3, &box);
        for (uint64_t at = 0; at < 3 * count; at += 20) {
            const double edge = side * random_below(&state, 9) / 8 + (at % 200 ? at % 40 ? halo : -halo : 0);
            const double along = edge + ldexp(side, -21) * random_between(&state, -4, 4);
            if (at % 200 == 0 || (along > 0 && along < 0.77 * side)) xyz[at] = box.origin[at % 3] + along;
        }
        const cloud narrow = cloud_of(xyz, count, 3, CELLFOLD_F32, seed % 2 ? TUPLES : SEPARATE, box);
        const cloud backwards = cloud_of(xyz, count, 3, CELLFOLD_F32, BACKWARDS, box);
        describe_case("seed %d", (int)seed);
        cellfold_partition *partition = cloud_partition(context, &narrow, halo, cloud_options(count / 2));
        check_same_as_one_thread(partition, &backwards, halo, cloud_options(count / 2));
        cellfold_partition_destroy(partition);
        end_scope(scope);
    }
}

CPU_TEST(partition_chunks_are_balanced_and_compact) {
    const uint64_t count = 400000, capacity = 30000;
    for (distribution kind = SHUFFLED; kind <= CLUSTERED && !quick_run(); kind++) {
        const size_t scope = begin_scope();
        const cellfold_box box = cloud_cube(100, 1);
        const cloud system = cloud_of(cloud_positions(kind, count, 5, 3, &box), count, 3, CELLFOLD_F32, TUPLES, box);
        cellfold_partition *partition =
            cloud_partition(context, &system, kind == CLUSTERED ? 0.1 : 1, cloud_options(capacity));
        describe_case("%s", distribution_name(kind));
        for (uint64_t number = 0; number < cloud_view(partition).chunk_count; number++) {
            const cellfold_chunk chunk = cloud_chunk(partition, number);
            CHECK(chunk.owned_count + chunk.halo_count > 0.75 * capacity);
        }
        CHECK(cloud_view(partition).halo_count < 0.4 * count);
        cellfold_partition_destroy(partition);
        end_scope(scope);
    }
}

CPU_TEST(partition_chunks_follow_the_hilbert_curve) {
    const uint64_t count = quick_run() ? 1000 : 20000;
    for (int dimensions = 2; dimensions <= 3; dimensions++) {
        cellfold_box box = cloud_cube(30, 1);
        box.vectors[1][1] = 19;
        const double *xyz = cloud_positions(CLUSTERED, count, 2, dimensions, &box);
        const cloud system = cloud_of(xyz, count, dimensions, CELLFOLD_F64, TUPLES, box);
        cellfold_partition *partition = cloud_partition(context, &system, 0, cloud_options(count / 40));
        cellfold_hilbert *hilbert;
        cellfold_hilbert_view curve = {.size = sizeof curve};
        CHECK_OK(cellfold_hilbert_create(context, NULL, &hilbert));
        CHECK_OK(cellfold_hilbert_build_keys(hilbert, &system.points, &box));
        CHECK_OK(cellfold_hilbert_get_view(hilbert, &curve));
        const uint64_t *keys = curve.keys;
        for (uint64_t number = 0, highest = 0; number < cloud_view(partition).chunk_count; number++) {
            const cellfold_chunk chunk = cloud_chunk(partition, number);
            for (uint64_t at = 0, earlier = highest; at < chunk.owned_count; at++) {
                CHECK(number == 0 || keys[chunk.owned[at]] > earlier);
                if (keys[chunk.owned[at]] > highest) highest = keys[chunk.owned[at]];
            }
        }
        CHECK(cloud_view(partition).chunk_count >= 40);
        cellfold_hilbert_destroy(hilbert), cellfold_partition_destroy(partition);
    }
}

TEST(partition_of_ordered_points_keeps_their_order) {
    const uint64_t count = quick_run() ? 2000 : 30000;
    const cellfold_box box = cloud_cube(30, 0);
    const cloud before = cloud_of(cloud_positions(CLUSTERED, count, 3, 3, &box), count, 3, CELLFOLD_F32, TUPLES, box);
    cellfold_partition *partition = cloud_partition(context, &before, 0.05, cloud_options(count / 6));
    double(*moved)[3] = host_memory(count * sizeof *moved);
    const uint64_t *order = cloud_view(partition).order;
    for (uint64_t i = 0; i < count; i++) memcpy(moved[i], before.given[order[i]], sizeof *moved);
    const cloud after = cloud_of(*moved, count, 3, CELLFOLD_F32, SEPARATE, box);
    CHECK_OK(cellfold_partition_build(partition, &after.points, &box));
    order = cloud_view(partition).order;
    for (uint64_t i = 0; i < count; i++) CHECK_EQUAL(order[i], i);
    cellfold_partition_destroy(partition);
}

/* An even spread within each leaf is a wrong guess here: all particles lie at the faces that leaves share. */
TEST(partition_fits_particles_that_crowd_the_cuts) {
    enum { COUNT = 4096 };
    const cellfold_box box = cloud_cube(16, 1);
    double *xyz = cloud_positions(SHUFFLED, COUNT, 4, 3, &box);
    for (int at = 0; at < 3 * COUNT; at++)
        xyz[at] = 4 * floor(xyz[at] / 4) + (xyz[at] / 4 - floor(xyz[at] / 4) - 0.5) / 100;
    const cloud system = cloud_of(xyz, COUNT, 3, CELLFOLD_F64, TUPLES, box);
    cellfold_partition *partition = cloud_partition(context, &system, 0.02, cloud_options(3500));
    check_ownership(partition, &system, 3500);
    check_halos(partition, &system, 0.02);
    cellfold_partition_destroy(partition);
}

TEST(partition_hard_inputs) {
    enum { SIDE = 10, COUNT = SIDE * SIDE * SIDE };
    for (int c = 0; c < 5; c++) {
        static const char *const names[] = {"lattice on the faces", "one plane", "outliers", "far cluster", "one line"};
        double(*xyz)[3] = host_memory(COUNT * sizeof *xyz);
        for (int i = 0; i < COUNT; i++) {
            xyz[i][0] = i % SIDE, xyz[i][1] = i / SIDE % SIDE, xyz[i][2] = i / SIDE / SIDE;
            if (c == 1) xyz[i][0] += SIDE * xyz[i][2], xyz[i][2] = -3;
            if (c == 3) xyz[i][0] += 8e6 * (i > 0);
            if (c == 4) xyz[i][0] = xyz[i][2] = 7, xyz[i][1] = -i;
        }
        if (c == 2) xyz[5][0] = 1e16, xyz[6][1] = -1e16, xyz[7][2] = 1e9;
        const cloud system = cloud_of(*xyz, COUNT, 3, CELLFOLD_F64, TUPLES, cloud_cube(c == 0 ? 16 : 0, c == 0));
        describe_case("%s", names[c]);
        cellfold_partition *partition = cloud_partition(context, &system, 1, cloud_options(400));
        check_ownership(partition, &system, 400);
        check_halos(partition, &system, 1);
        cellfold_partition_destroy(partition);
    }
}

TEST(partition_of_one_point_has_its_images) {
    const double xyz[3] = {0.3, 0.4, 0.5};
    const cloud system = cloud_of(xyz, 1, 3, CELLFOLD_F64, TUPLES, cloud_cube(1, 1));
    cellfold_partition *partition = cloud_partition(context, &system, 2.5, cloud_options(1000));
    check_ownership(partition, &system, 1000);
    check_halos(partition, &system, 2.5);
    CHECK(cloud_view(partition).halo_count >= 80);
    cellfold_partition_destroy(partition);
}
