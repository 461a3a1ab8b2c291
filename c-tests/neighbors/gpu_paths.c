/* Systems large enough for each of the GPU's ways to search, beside the CPU's lists. */
#include <math.h>

#include "listing.h"

/* The first build has saved no hits when it finds the size, so the second takes another way to the same bytes. */
static uint64_t check_twice(cellfold_context *context, listing job) {
    const size_t mark = begin_scope();
    cellfold_neighbors *neighbors = create_for_listing(context, &job);
    CHECK_OK(run_listing(context, neighbors, &job, NULL));
    const uint64_t count = check_against_cpu(context, &job, neighbors);
    const cellfold_neighbors_view first = fetch_neighbors(context, neighbors);
    CHECK_OK(cellfold_neighbors_reserve(neighbors, job.input.count, job.input.scalar, 10 * count));
    CHECK_OK(run_listing(context, neighbors, &job, NULL));
    if (count) CHECK_BYTES(fetch_neighbors(context, neighbors).indices, first.indices, 4 * count);
    cellfold_neighbors_destroy(neighbors);
    end_scope(mark);
    return count;
}

static void check_random_scenes(cellfold_context *context, uint32_t fewest, uint32_t most) {
    for (int seed = 0; seed < (quick_run() ? 8 : 160); seed++) {
        const size_t mark = begin_scope();
        uint64_t random = seed;
        listing job = random_listing(seed, 0);
        const distribution kinds[] = {SHUFFLED, COHERENT, HALF_BOX, CLUSTERED};
        const double densities[] = {18, 3, 8, 40, 0.05};
        particle_system system = {kinds[seed % 4], fewest + random_below(&random, most - fewest), seed, {0}};
        /* Clusters in a wide box crowd the cells of a hashed grid. */
        const double cells = system.count / densities[seed % 5];
        system.cells[2] = seed % 7 == 3 ? 0 : 1 + random_below(&random, 1.5 * cbrt(cells));
        system.cells[0] = 1 + sqrt(cells / fmax(system.cells[2], 1)), system.cells[1] = system.cells[0] - seed % 2;
        fill_scene(&job.input, random_below(&random, BOX_KIND_COUNT), system);
        if (seed % 3) scatter_scene(&job.input, seed, 1 + random_below(&random, 20), seed % 3 == 1 ? 1 : 40);
        if (seed % 11 == 5) job.input.width *= 1.7;
        job.others = job.two_sets ? random_below(&random, job.input.count) : 0;
        job.ghosts = seed % 6 == 1 ? random_below(&random, job.input.count - job.others) : 0;
        describe_case("seed %d", seed);
        check_twice(context, job);
        end_scope(mark);
    }
}

GPU_TEST(neighbors_of_random_scenes_with_cells_match_the_cpu) {
    check_random_scenes(context, FEW_PARTICLES + 1, FEW_PARTICLES + 3000);
}

GPU_TEST(neighbors_of_random_scenes_without_cells_match_the_cpu) { check_random_scenes(context, 100, FEW_PARTICLES); }

/* A warp then takes several cells along x, in which rows lie between ghosts or points of the second set. */
GPU_TEST(neighbors_of_gases_match_the_cpu) {
    const double densities[] = {4.3, 0.5, 1.2, 2.5, 7, 11};
    for (int way = 0; way < (quick_run() ? 5 : 30); way++) {
        const int kind = way % 5;
        listing job = new_listing(new_scene(1, 0));
        particle_system system = {
            way % 4 ? SHUFFLED : HALF_BOX, way % 7 == 6 ? 40000 : FEW_PARTICLES + 100, way, {17 + way, 5, 0}};
        system.cells[2] = 1 + system.count / (densities[way / 5] * 5 * system.cells[0]);
        fill_scene(&job.input, way % 3 ? PERIODIC_BOX : TRICLINIC, system);
        job.options.half = kind == 1 || kind == 2, job.two_sets = kind == 4;
        job.ghosts = kind == 2 ? system.count / 2 : kind == 3 ? system.count / 20 * 19 : 0;
        job.others = job.two_sets ? system.count / 3 : 0;
        describe_case("way %d", way);
        CHECK(check_twice(context, job) > 0);
    }
}

GPU_TEST(neighbors_of_droplets_in_a_wide_box_match_the_cpu) {
    for (int way = 0; way < (quick_run() ? 2 : 24); way++) {
        listing job = new_listing(new_scene(1, quick_run() ? FEW_PARTICLES + 100 : way < 12 ? 12000 : 1500));
        const double side = way % 3 == 0 ? 300 : way % 3 == 1 ? 2e4 : 3e6;
        job.input.scalar = way % 2 ? CELLFOLD_F64 : CELLFOLD_F32, job.options.half = way % 4 == 1;
        if (way % 12 < 6) orthogonal_box(&job.input, side, side, side, 1);
        for (uint32_t i = 0; i < job.input.count; i++) {
            const uint32_t droplet = i % (job.input.count / 150);
            for (int a = 0; a < 3; a++)
                job.input.positions[i][a] = (droplet ? side * unit(~(3 * droplet + a)) : -1) + 2 * unit(3 * i + a);
        }
        round_scene(&job.input);
        describe_case("way %d", way);
        CHECK(check_twice(context, job) > 10 * job.input.count);
    }
}

/* Every pair of a lattice that is a cutoff apart is too close to call in f32. */
GPU_TEST(neighbors_of_a_crowded_lattice_keep_the_cutoff_strict) {
    for (int way = 0; way < (quick_run() ? 2 : 16); way++) {
        const uint32_t side = way & 8 ? 11 : 18;
        listing job = new_listing(new_scene(way & 1 ? nextafter(3, 4) : 3, side * side * side));
        job.input.scalar = way & 2 ? CELLFOLD_F64 : CELLFOLD_F32;
        orthogonal_box(&job.input, side, side, side, 1);
        for (uint32_t i = 0; i < job.input.count; i++)
            for (uint32_t a = 0, rest = i; a < 3; a++, rest /= side)
                job.input.positions[i][a] = rest % side + (way & 4 ? side * (i % 7 - 4.0) : 0);
        /* The integer vectors shorter than 3, and those no longer, less the zero one. */
        CHECK_EQUAL(check_twice(context, job), job.input.count * (way & 1 ? 122 : 92));
    }
}

GPU_TEST(neighbors_in_any_unit_of_length_match_the_cpu) {
    const double units[] = {1e-30, 1e-10, 1e20, 1e-145, 1e140};
    for (int way = 0; way < (quick_run() ? 2 : 10); way++) {
        listing job = new_listing(new_scene(units[way / 2], 0));
        job.input.scalar = way < 6 ? CELLFOLD_F32 : CELLFOLD_F64;
        fill_scene(&job.input, TRICLINIC,
                   (particle_system){SHUFFLED, way % 2 ? FEW_PARTICLES + 1 : 900, way, {7, 8, 7}});
        describe_case("way %d", way);
        CHECK(check_twice(context, job) > job.input.count);
    }
}

/* The box is thinner than the cutoff, so a query point lies near its own images, which are not of the second set. */
GPU_TEST(neighbors_of_two_sets_in_a_thin_box_match_the_cpu) {
    listing job = new_listing(new_scene(1, FEW_PARTICLES + 500));
    orthogonal_box(&job.input, 40, 40, 0.6, 1);
    for (uint32_t i = 0; i < job.input.count; i++)
        for (int a = 0; a < 3; a++) job.input.positions[i][a] = a < 2 ? 40 * unit(2 * i + a) : 0.25;
    round_scene(&job.input);
    job.two_sets = 1, job.others = 1000;
    CHECK(check_twice(context, job) > job.input.count);
}

GPU_TEST(neighbors_of_a_large_liquid_match_the_cpu) {
    if (quick_run()) return;
    for (int way = 0; way < 2; way++) {
        listing job = new_listing(new_scene(2.8, 0));
        job.input.scalar = CELLFOLD_F32, job.options.keep_images = 0;
        fill_scene(&job.input, PERIODIC_BOX, (particle_system){SHUFFLED, 300000, 1, {25, 25, way ? 100 : 25}});
        CHECK(check_twice(context, job) > 10 * job.input.count);
    }
}

GPU_TEST(neighbors_refuse_a_cutoff_of_too_many_boxes_for_the_gpu) {
    listing job = new_listing(new_scene(70, 1));
    orthogonal_box(&job.input, 1, 1, 1, 1);
    cellfold_neighbors *neighbors = create_for_listing(context, &job);
    CHECK_FAILS(run_listing(context, neighbors, &job, NULL), CELLFOLD_ERROR_LIMIT, "images of the box");
    cellfold_neighbors_destroy(neighbors);
}
