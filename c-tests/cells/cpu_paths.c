/* Inputs on each side of the sizes at which the CPU back end changes its method. */
#include <cellfold/grid.h>
#include <math.h>

#include "scene.h"

static scene box_scene(uint32_t count, distribution kind, box_kind box, uint32_t x, uint32_t y, uint32_t z) {
    scene input = new_scene(1, 0);
    input.scalar = count % 2 ? CELLFOLD_F32 : CELLFOLD_F64, input.layout = count % POINT_LAYOUT_COUNT;
    input.options.index_base = count % 3 == 0;
    describe_case("%u %s points in %u x %u x %u cells", count, distribution_name(kind), x, y, z);
    fill_scene(&input, box, (particle_system){kind, count, count, {x, y, z}});
    return input;
}

static cellfold_context *with_threads(uint32_t threads) {
    cellfold_context *context;
    CHECK_OK(cellfold_context_create_cpu(threads, &context));
    return context;
}

static void check_on_threads(uint32_t threads, scene input) {
    cellfold_context *context = with_threads(threads);
    const size_t mark = begin_scope();
    check_scene(context, input);
    end_scope(mark);
    cellfold_context_destroy(context);
}

HOST_TEST(cells_cpu_tiles_with_short_ends) {
    /* Threads share from 65536 points, in tiles of 8192 that are read in vectors of up to 16. */
    static const uint32_t counts[] = {65535, 65536, 65537, 65551, 65552, 65553, 73727, 98304, 131073};
    for (uint32_t c = 0; c < (quick_run() ? 3 : 9); c++)
        check_on_threads(2 + c % 3, box_scene(counts[c], c % DISTRIBUTION_COUNT, c % BOX_KIND_COUNT, 31, 23, 19));
}

HOST_TEST(cells_cpu_few_and_many_buckets) {
    /* From one slot for all to buckets of the greatest width; few are picked by vectors, and many are not. */
    static const uint32_t sides[] = {1, 2, 3, 64, 511, 512, 513, 2500};
    for (uint32_t s = 0; s < (quick_run() ? 4 : 8); s++) {
        const size_t mark = begin_scope();
        const uint32_t threads = s % 2 ? 4 : 2, count = 32768 * threads + s;
        scene input = box_scene(count, s % 4 == 3 ? MANY_JUMPERS : SHUFFLED, OPEN_BOX, sides[s], sides[s], 0);
        input.options.cell_counts[0] = input.options.cell_counts[1] = sides[s];
        input.options.outside = s % 3 == 0;
        if (s % 3 == 1) give_scene_ids(&input);
        check_on_threads(threads, input);
        end_scope(mark);
    }
}

HOST_TEST(cells_cpu_one_thread_starts_to_tile) {
    /* When points and slots together pass 2^19. */
    for (uint32_t more = 0; more < 2 && !quick_run(); more++) {
        scene input = box_scene((1 << 19) - 400 * 1000 + more, CLUSTERED, PERIODIC_BOX, 400, 1000, 0);
        input.options.cell_counts[0] = 400, input.options.cell_counts[1] = 1000;
        check_on_threads(1, input);
    }
}

CPU_TEST(cells_cpu_lattice_in_nested_loops) {
    /* Successive slots lie 1024 apart, which narrows the buckets and makes even one thread tile. */
    scene input = new_scene(1, 32 * 32 * 67);
    input.box = (cellfold_box){sizeof input.box, {1, 1, 1}, {0, 0, 0}, {{32}, {0, 32}, {0, 0, 67}}};
    for (uint32_t i = 0; i < input.count; i++) {
        const uint32_t cell[] = {i / 67 / 32, i / 67 % 32, i % 67};
        for (int a = 0; a < 3; a++) input.positions[i][a] = cell[a] + 0.5;
    }
    check_scene(context, input);

    /* A bad point in the middle, where the build samples, does not hide an earlier one. */
    cellfold_cells *cells = create_for_scene(context, &input);
    input.positions[7][0] = input.positions[input.count / 2][0] = NAN;
    CHECK_FAILS(build_scene(context, cells, &input), CELLFOLD_ERROR_DATA, "point 7 ");
    cellfold_cells_destroy(cells);
}

HOST_TEST(cells_cpu_more_threads_than_shares) {
    const uint32_t threads = quick_run() ? 5 : 70;
    check_on_threads(threads, box_scene(32768 * threads + 1, FEW_JUMPERS, SLAB, 90, 80, 70));
}

CPU_TEST(cells_cpu_one_stray_among_interior_points) {
    /* Batches of 256 assume that no point is outside; a failure makes the next 15 look. */
    static const uint32_t strays[] = {0, 255, 256, 4095, 4351, 4352, 4999};
    static const double places[] = {-1e-320, -0.0, 7, 7.000000001, -3.5, 7e9};
    for (int s = 0; s < 7; s++) {
        for (int p = 0; p < (quick_run() ? 1 : 6); p++) {
            const size_t mark = begin_scope();
            scene input = new_scene(1, 5000);
            describe_case("point %u at %g", strays[s], places[p]);
            orthogonal_box(&input, 7, 7, 7, s % 2);
            input.options.outside = CELLFOLD_OUTSIDE_BUCKET;
            for (uint32_t i = 0; i < 3 * input.count; i++) input.positions[i / 3][i % 3] = 7 * unit(i);
            input.positions[strays[s]][s % 3] = places[p];
            check_scene(context, input);
            end_scope(mark);
        }
    }
}

CPU_TEST(cells_cpu_cells_too_far_for_vectors) {
    /* From 2^49 cells out a point and its 15 neighbors take the scalar code, in a periodic box and in none. */
    for (int periodic = 0; periodic < 2; periodic++) {
        scene input = new_scene(1, 700);
        if (periodic) orthogonal_box(&input, 30000001, 5, 5, 1);
        for (uint32_t i = 0; i < input.count; i++) {
            const double far = i < 300 ? ldexp(1, 49) - 280 + i : i % 50 ? i * 1e6 : ldexp(i, 42);
            input.positions[i][0] = i % 3 ? far : -far, input.positions[i][1] = 20 * unit(i) - 10;
        }
        /* The reference allows for rounding, which is several cells out there; the public header is exact. */
        cellfold_cells *cells = create_for_scene(context, &input);
        CHECK_OK(build_scene(context, cells, &input));
        const cellfold_cells_view view = cells_view(cells);
        for (uint32_t rank = 0; rank < input.count; rank++) {
            const double *position = input.positions[view.index[rank]], *kept = view.positions;
            cellfold_location location;
            double shift[3];
            CHECK(cellfold_grid_locate(view.grid, position, &location));
            CHECK_EQUAL(view.slot[view.index[rank]], cellfold_grid_slot(view.grid, &location));
            cellfold_grid_shift(view.grid, location.image, shift);
            for (int a = 0; a < 3; a++) CHECK(kept[3 * rank + a] == position[a] - shift[a]);
        }
        cellfold_cells_destroy(cells);
    }
}

CPU_TEST(cells_cpu_first_bad_point_of_many_tiles) {
    scene input = box_scene(100001, SHUFFLED, PERIODIC_BOX, 30, 30, 30);
    cellfold_cells *cells = create_for_scene(context, &input);
    input.positions[100000][2] = NAN;
    CHECK_FAILS(build_scene(context, cells, &input), CELLFOLD_ERROR_DATA, "point 100000 ");
    for (uint32_t i = 32767; i < input.count; i += 4001) input.positions[i][1] = INFINITY;
    CHECK_FAILS(build_scene(context, cells, &input), CELLFOLD_ERROR_DATA, "point 32767 ");
    cellfold_cells_destroy(cells);
}

CPU_TEST(cells_cpu_f32_points_within_ulps_of_faces) {
    /* An estimate in f32 places most points of a batch, and must leave these few to f64 wherever the box lies. */
    for (uint64_t seed = 0; seed < (quick_run() ? 5 : 120); seed++) {
        const size_t mark = begin_scope();
        uint64_t state = seed;
        scene input = new_scene(random_between(&state, 0.01, 3), 2048);
        input.scalar = CELLFOLD_F32, input.layout = seed % POINT_LAYOUT_COUNT;
        orthogonal_box(&input, 1, 1, 1, seed % 2);
        for (int a = 0; a < 3; a++) {
            const uint32_t cells = input.options.cell_counts[a] =
                1 + random_below(&state, seed % 3 == (uint64_t)a ? 600 : 9);
            const double side = input.box.vectors[a][a] = cells * input.width * random_between(&state, 1, 1.5);
            const double origin = input.box.origin[a] =
                side * ldexp(random_between(&state, -1, 1), (int)(seed % 7) - 1);
            for (uint32_t i = 0; i < input.count; i++) {
                const double face = origin + side * random_below(&state, cells + 1) / cells;
                const double near = face * (1 + ldexp(random_between(&state, -2, 2), -23));
                input.positions[i][a] = (float)(i % 120 == 40u * a ? near : origin + side * unit(random_bits(&state)));
            }
        }
        describe_case("seed %d", (int)seed);
        const cellfold_cells_view view = check_scene(context, input);
        for (uint32_t i = 0; i < input.count; i++) {
            cellfold_location location;
            CHECK(cellfold_grid_locate(view.grid, input.positions[i], &location));
            CHECK_EQUAL(view.slot[i], cellfold_grid_slot(view.grid, &location));
        }
        end_scope(mark);
    }
}
