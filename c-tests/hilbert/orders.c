/* Keys from positions, and the order that they give. */
#include <math.h>

#include "built.h"
#include "context/allocator.h"
#include "support/real_systems.h"

enum { LONGEST_RUN = 32 };

/* The order is a permutation that sorts the keys, stably wherever it is not refitted. */
static void check_sorted(const scene *input, cellfold_hilbert_options options, built result) {
    const uint32_t base = options.index_base, *order = result.order;
    char *seen = host_memory(input->count);
    for (uint32_t place = 0; place < input->count; place++) {
        CHECK(order[place] - base < input->count && !seen[order[place] - base]++);
        if (result.inverse) CHECK_EQUAL(result.inverse[order[place] - base], place + base);
    }
    for (uint32_t start = 0, end; start < input->count; start = end) {
        const uint64_t key = result.keys[order[start] - base];
        for (end = start + 1; end < input->count && result.keys[order[end] - base] == key;) end++;
        if (end < input->count) CHECK(key < result.keys[order[end] - base]);
        for (uint32_t place = start + 1; place < end; place++) {
            const int coincide =
                !memcmp(input->positions[order[place] - base], input->positions[order[place - 1] - base], 24);
            if (options.key_bits || end - start <= LONGEST_RUN || coincide) CHECK(order[place - 1] < order[place]);
        }
    }
}

/* Checks a build by the header's encoder, by the definition of a sort, and bit for bit against one CPU thread. */
static built check_build(cellfold_context *context, const scene *input, cellfold_hilbert_options options) {
    const built result = build_hilbert(context, input, options);
    CHECK_EQUAL(result.grid.count, input->count);
    if (input->count) CHECK_EQUAL(result.levels, (options.key_bits ? options.key_bits : 64) / input->dimensions);
    for (uint32_t i = 0; i < input->count; i++) {
        uint32_t cell[3];
        CHECK(cellfold_hilbert_locate(&result.grid, result.levels, input->positions[i], cell));
        CHECK_EQUAL(result.keys[i], key_by_header(options.curve, input->dimensions, result.levels, cell));
    }
    check_sorted(input, options, result);

    cellfold_context *plain;
    CHECK_OK(cellfold_context_create_cpu(1, &plain));
    const size_t mark = begin_scope();
    const built wanted = build_hilbert(plain, input, options);
    CHECK_BYTES(&result.grid, &wanted.grid, sizeof wanted.grid);
    CHECK_BYTES(result.order, wanted.order, 4 * (size_t)input->count);
    end_scope(mark);
    cellfold_context_destroy(plain);
    return result;
}

static cellfold_hilbert_options random_options(uint64_t random) {
    const uint32_t bits[] = {0, 0, 0, 32, 64, 3 + (uint32_t)random_below(&random, 62)};
    const uint64_t draw = random_bits(&random);
    return (cellfold_hilbert_options){.curve = draw % 4 == 0,
                                      .key_bits = bits[random_below(&random, 6)],
                                      .stretch = draw >> 2 & 1,
                                      .index_base = draw >> 3 & 1,
                                      .keep_keys = draw >> 4 & 1,
                                      .keep_inverse = draw >> 5 & 1};
}

TEST(hilbert_random_scenes) {
    for (uint64_t seed = 0; seed < (quick_run() ? 12 : 160); seed++) {
        const size_t mark = begin_scope();
        scene input = random_scene(seed, seed % 16 == 15 ? 200000 : 3000);
        input.unborn = 0;
        describe_case("seed %d, %u points", (int)seed, input.count);
        check_build(context, &input, random_options(seed));
        end_scope(mark);
    }
}

/* Shrinks groups of points towards one of theirs, again and again, so that runs of every length nest in each other. */
TEST(hilbert_nested_clusters) {
    for (uint64_t seed = 0; seed < (quick_run() ? 4 : 42); seed++) {
        const size_t mark = begin_scope();
        uint64_t random = mix(seed);
        scene input = new_scene(1, 0);
        const uint32_t count = seed % 14 == 13 ? 150000 : 5000;
        fill_scene(&input, seed % BOX_KIND_COUNT, (particle_system){SHUFFLED, count, seed, {9, 9, seed % 3 ? 9 : 0}});
        for (int group = 0; group < 30; group++) {
            const uint32_t length = group < 8 ? 29u + group : 1 + (uint32_t)(random_below(&random, count) >> group % 7);
            const uint32_t first = (uint32_t)random_below(&random, count - length + 1);
            const double factor = group < 8 ? 1e-11 : group % 9 ? 1e-4 : 0;
            for (uint32_t i = first + 1; i < first + length; i++)
                for (int a = 0; a < 3; a++)
                    input.positions[i][a] =
                        input.positions[first][a] + factor * (input.positions[i][a] - input.positions[first][a]);
        }
        scatter_scene(&input, seed, 50, 1);
        cellfold_hilbert_options options = random_options(seed);
        options.key_bits = 0;
        describe_case("seed %d", (int)seed);
        check_build(context, &input, options);
        end_scope(mark);
    }
}

static scene uniform_scene(uint32_t count, double length) {
    scene input = new_scene(1, count);
    for (uint32_t i = 0; i < 3 * count; i++) input.positions[i / 3][i % 3] = unit(i) * (i % 3 == 1 ? length : 1);
    return input;
}

/* The mean distance from one point to the next, leaving out steps longer than `far`. */
static double mean_step(const scene *input, const uint32_t *order, double far) {
    double sum = 0;
    for (uint32_t place = 1; place < input->count; place++) {
        const double *a = input->positions[order[place - 1]], *b = input->positions[order[place]];
        const double step = hypot(hypot(a[0] - b[0], a[1] - b[1]), a[2] - b[2]);
        sum += step < far ? step : 0;
    }
    return sum / input->count;
}

/* Along a Hilbert curve, uniform points follow each other at about their mean spacing. */
TEST(hilbert_default_order_stays_local) {
    const cellfold_hilbert_options defaults = {0};
    const uint32_t count = quick_run() ? 3000 : 40000;
    const double spacing = cbrt(1.0 / count), outliers[] = {1e9, -1e16, 1e100, -1.7e308, 1.7e308};
    scene input = uniform_scene(count, count / 40);
    describe_case("long and thin");
    CHECK(mean_step(&input, check_build(context, &input, defaults).order, INFINITY) < 1.3 * cbrt(1.0 / 40));
    input = uniform_scene(count, 1);
    for (int outlier = 0; outlier < 5; outlier++) {
        describe_case("outliers out to %g", outliers[outlier]);
        input.positions[7 * outlier][outlier % 2] = outliers[outlier];
        if (outlier == 4) input.positions[1][0] = -outliers[outlier]; /* the extent overflows */
        CHECK(mean_step(&input, check_build(context, &input, defaults).order, 2) < 1.2 * spacing);
    }
    input = uniform_scene(count, 1);
    orthogonal_box(&input, 1e9, 1e9, 1e9, 1);
    for (uint32_t i = 0; i < count; i++) input.positions[i][0] += 1e8 * (i % 8) + 0.5;
    describe_case("tight clusters in a wide box");
    CHECK(mean_step(&input, check_build(context, &input, defaults).order, 2) < 1.2 * 2 * spacing);
}

/* Each refit here splits off just one outlier, so the build must give up in time and still give a permutation. */
TEST(hilbert_outliers_at_every_scale) {
    scene input = uniform_scene(2000, 1);
    for (int i = 0; i < 40; i++) input.positions[i][0] = pow(1e7, i + 1);
    check_build(context, &input, (cellfold_hilbert_options){.keep_inverse = 1});
}

/* With a lattice of whole numbers, each position's cell is known without the library's arithmetic. */
TEST(hilbert_positions_fall_in_their_cells) {
    enum { SIDE = 8, COUNT = 4000 };
    for (int variant = 0; variant < 8; variant++) {
        const int periodic = variant & 1, stretch = variant >> 1 & 1, d = variant & 4 ? 2 : 3;
        const double lengths[] = {3 * SIDE, stretch ? 7 * SIDE : 3 * SIDE / 2, stretch ? 5 * SIDE : 3 * SIDE};
        uint32_t(*cells)[3] = host_memory(COUNT * sizeof *cells);
        scene input = new_scene(1, COUNT);
        input.dimensions = d, input.scalar = CELLFOLD_F32;
        orthogonal_box(&input, lengths[0], lengths[1], d == 3 ? lengths[2] : 0, periodic);
        input.box.origin[0] = -10;
        for (uint32_t i = 0; i < COUNT; i++)
            for (int a = 0; a < d; a++) {
                const double width = stretch ? lengths[a] / SIDE : 3;
                const int along = (int)(lengths[a] / width), cell = (int)(mix(3 * i + a) % 64) - 32;
                input.positions[i][a] = input.box.origin[a] + width * (cell + (i % 2 ? 0.75 : 0)); /* half on faces */
                cells[i][a] = periodic ? (cell + 32) % along : cell < 0 ? 0 : cell >= along ? along - 1 : cell;
            }
        describe_case("variant %d", variant);
        const built result =
            check_build(context, &input, (cellfold_hilbert_options){.key_bits = 3 * d, .stretch = stretch});
        for (uint32_t i = 0; i < COUNT; i++) CHECK_EQUAL(result.keys[i], cellfold_hilbert_key(d, 3, cells[i]));
    }
}

TEST(hilbert_degenerate_points) {
    for (uint32_t flat_axes = 0; flat_axes < 8; flat_axes++)
        for (uint32_t count = 0; count < 2000; count = 6 * count + 1) {
            scene input = uniform_scene(count, 1);
            for (uint32_t i = 0; i < 3 * count; i++)
                if (flat_axes >> i % 3 & 1) input.positions[i / 3][i % 3] = -2.5;
            describe_case("%u points, flat axes %u", count, flat_axes);
            check_build(context, &input, (cellfold_hilbert_options){.keep_inverse = 1, .stretch = count % 2});
        }
}

TEST(hilbert_real_systems) {
    for (int which = 0; which < REAL_SYSTEM_COUNT; which++) {
        const real_system system = real_system_at(which);
        size_t bytes;
        const float *xyz = read_test_data(system.file, &bytes);
        scene input = new_scene(1, system.count);
        input.dimensions = system.dimensions, input.scalar = CELLFOLD_F32, input.box = system.box;
        for (uint32_t i = 0; i < system.count; i++)
            for (int a = 0; a < system.dimensions; a++) input.positions[i][a] = xyz[3 * i + a];
        describe_case("%s", system.file);
        check_build(context, &input, (cellfold_hilbert_options){0});
    }
}

TEST(hilbert_names_a_bad_point_and_moves_nothing) {
    const uint32_t count = quick_run() ? 3000 : 100000;
    for (int variant = 0; variant < 4; variant++) {
        scene input = uniform_scene(count, 1);
        if (variant & 1) orthogonal_box(&input, 1, 1, 1, 1);
        cellfold_hilbert *hilbert =
            create_hilbert(context, (cellfold_hilbert_options){.key_bits = variant & 2 ? 30 : 0});
        const cellfold_box *box = variant & 1 ? &input.box : NULL;
        const cellfold_points good = scene_points(context, &input);
        input.positions[count - 1][0] = INFINITY, input.positions[2500][2] = NAN;
        const cellfold_points bad = scene_points(context, &input);
        CHECK_OK(cellfold_hilbert_build(hilbert, &good, box));
        const void *first_order = to_host(context, hilbert_view(hilbert).order, 4 * count);
        CHECK_FAILS(settled(context, cellfold_hilbert_build(hilbert, &bad, box)), CELLFOLD_ERROR_DATA,
                    "point 2500 (counting from 0) has z = NaN");
        const cellfold_hilbert_view view = hilbert_view(hilbert);
        if (on_gpu()) {
            const uint32_t *order = to_host(context, view.order, 4 * count);
            for (uint32_t i = 0; i < count; i++) CHECK_EQUAL(order[i], i);
            CHECK_EQUAL(((cellfold_grid *)to_host(context, view.grid, sizeof *view.grid))->count, 0);
        } else {
            CHECK(view.count == 0 && !view.order);
        }
        CHECK_OK(cellfold_hilbert_build(hilbert, &good, box));
        CHECK_BYTES(to_host(context, hilbert_view(hilbert).order, 4 * count), first_order, 4 * count);
        CHECK_FAILS(cellfold_hilbert_build(hilbert, NULL, box), CELLFOLD_ERROR_ARGUMENT, "points is NULL");
        CHECK_EQUAL(hilbert_view(hilbert).count, 0);
        cellfold_hilbert_destroy(hilbert);
    }
}

TEST(hilbert_refuses_bad_options) {
    cellfold_hilbert *hilbert;
    cellfold_hilbert_options options = {.size = sizeof options, .key_bits = 65};
    CHECK_FAILS(cellfold_hilbert_create(context, &options, &hilbert), CELLFOLD_ERROR_ARGUMENT, "key_bits is 65");
    options.key_bits = 0, options.curve = 2;
    CHECK_FAILS(cellfold_hilbert_create(context, &options, &hilbert), CELLFOLD_ERROR_ARGUMENT, "options.curve is 2");
    CHECK_OK(cellfold_hilbert_create(context, NULL, &hilbert));
    CHECK_FAILS(cellfold_hilbert_reserve(hilbert, UINT64_C(1) << 32), CELLFOLD_ERROR_LIMIT, "4000000000");
    cellfold_hilbert_destroy(hilbert);
}

TEST(hilbert_holds_no_more_than_was_reserved) {
    cellfold_hilbert *hilbert = create_hilbert(context, (cellfold_hilbert_options){.keep_inverse = 1, .keep_keys = 1});
    uint64_t reserved, held;
    CHECK_OK(cellfold_hilbert_reserve(hilbert, 70000));
    CHECK_OK(cellfold_hilbert_bytes_held(hilbert, &reserved));
    for (uint32_t count = 7; count <= 70000; count *= 10) {
        scene input = uniform_scene(count, 1);
        input.positions[0][0] = 1e20;
        const cellfold_points points = scene_points(context, &input);
        CHECK_OK(cellfold_hilbert_build(hilbert, &points, NULL));
        CHECK_OK(cellfold_hilbert_bytes_held(hilbert, &held));
        CHECK_EQUAL(held, reserved);
    }
    cellfold_hilbert_destroy(hilbert);
}

/* Refuses each buffer of a first build in turn. The handle must then work, and a warm build ask for nothing. */
CPU_TEST(hilbert_survives_running_out_of_memory) {
    const cellfold_hilbert_options options = {.keep_inverse = 1};
    scene input = uniform_scene(quick_run() ? 3000 : 50000, 1);
    input.positions[0][0] = 1e20;
    const cellfold_points points = scene_points(context, &input);
    const uint32_t *wanted = build_hilbert(context, &input, options).order;
    for (int refused = 1, asked = 1; refused <= asked; refused++) {
        cellfold_hilbert *hilbert = create_hilbert(context, options);
        watch_buffers(refused);
        const cellfold_status status = cellfold_hilbert_build(hilbert, &points, NULL);
        asked = stop_watching_buffers() + (status != CELLFOLD_OK);
        describe_case("buffer %d refused", refused);
        CHECK_EQUAL(status, refused <= asked ? CELLFOLD_ERROR_MEMORY : CELLFOLD_OK);
        CHECK(status == CELLFOLD_OK ? refused > 4 : hilbert_view(hilbert).count == 0);
        CHECK_OK(cellfold_hilbert_build(hilbert, &points, NULL));
        watch_buffers(0);
        CHECK_OK(cellfold_hilbert_build(hilbert, &points, NULL));
        CHECK_EQUAL(stop_watching_buffers(), 0);
        CHECK_BYTES(hilbert_view(hilbert).order, wanted, 4 * (size_t)input.count);
        cellfold_hilbert_destroy(hilbert);
    }
}
