/* Inputs that have broken other cell lists. */
#include <cellfold/grid.h>
#include <float.h>
#include <math.h>

#include "scene.h"

static void place(scene *input, uint32_t i, double x, double y, double z) {
    input->positions[i][0] = x, input->positions[i][1] = y, input->positions[i][2] = z;
}

/* Checks cells and visits, and gives the ordered pairs closer than the width. */
static uint64_t checked_pairs(cellfold_context *context, scene input) {
    round_scene(&input);
    const cellfold_cells_view result = check_scene(context, input);
    check_visits(&input, &result, quick_run() ? 8 : 50);
    return visited_pairs(&result, input.width);
}

static uint32_t fullest_slot(const cellfold_cells_view *result) {
    uint32_t most = 0;
    for (uint32_t slot = 0; slot < result->slot_count; slot++)
        if (result->start[slot + 1] - result->start[slot] > most) most = result->start[slot + 1] - result->start[slot];
    return most;
}

#define FOR_BOTH_SCALARS(input) for (input.scalar = CELLFOLD_F64; input.scalar <= CELLFOLD_F64; input.scalar--)

TEST(cells_at_the_faces_of_the_box) {
    static const struct {
        double x;
        uint32_t cell;
        int32_t image;
        uint32_t open_slot;
    } cases[] = {{-5e-16, 9, -1, 10}, {10, 0, 1, 9},  {-0.3, 9, -1, 10}, {-0.0, 0, 0, 0},    {-10, 0, -1, 10},
                 {-1, 9, -1, 10},     {9.5, 9, 0, 9}, {20, 0, 2, 10},    {-31.5, 8, -4, 10}, {-1e-42, 9, -1, 10}};
    scene input = new_scene(1, sizeof cases / sizeof *cases);
    input.options.outside = CELLFOLD_OUTSIDE_BUCKET;
    for (uint32_t i = 0; i < input.count; i++) place(&input, i, cases[i].x, 0.5, 0.5);
    FOR_BOTH_SCALARS(input) {
        round_scene(&input);
        orthogonal_box(&input, 10, 1, 1, 0);
        const cellfold_cells_view open = check_scene(context, input);
        input.box.periodic[0] = 1;
        const cellfold_cells_view periodic = check_scene(context, input);
        for (uint32_t i = 0; i < input.count; i++) {
            cellfold_location location;
            describe_case("x = %g", cases[i].x);
            CHECK(cellfold_grid_locate(periodic.grid, input.positions[i], &location));
            CHECK_EQUAL(periodic.slot[i], cases[i].cell);
            CHECK_EQUAL(location.image[0], cases[i].image);
            CHECK_EQUAL(open.slot[i], cases[i].open_slot);
        }
        /* Six at 0, and one each at -0.3 and -0.5; then -1 with those two and -1.5. */
        input.width = 0.9, input.options.outside = CELLFOLD_OUTSIDE_NEAREST;
        CHECK_EQUAL(checked_pairs(context, input), 8 * 7 + 2 * 3);
        input.width = 1, input.options.outside = CELLFOLD_OUTSIDE_BUCKET;
    }
}

TEST(cells_all_coordinates_negative) {
    scene input = new_scene(1, 100);
    for (uint32_t i = 0; i < input.count; i++) place(&input, i, -0.75 * (i + 1), -1000, -0.3);
    FOR_BOTH_SCALARS(input) {
        memset(&input.box, 0, sizeof input.box);
        CHECK_EQUAL(checked_pairs(context, input), 2 * 99);
        orthogonal_box(&input, 75, 7, 7, 0);
        CHECK_EQUAL(checked_pairs(context, input), 2 * 99);
        orthogonal_box(&input, 75, 7, 7, 1);
        CHECK_EQUAL(checked_pairs(context, input), 2 * 100);
    }
}

TEST(cells_lattice_on_faces_and_a_cutoff_apart) {
    /* 49 * (1 / 49.0) is less than 1, so a plain reciprocal puts these points a cell too low. */
    static const double spacings[] = {1, 0.25, 3, 49};
    for (int s = 0; s < 4; s++) {
        const double h = spacings[s];
        scene input = new_scene(h, 7 * 7 * 7);
        describe_case("spacing %g", h);
        for (int i = 0; i < 343; i++) place(&input, i, h * (i % 7 - 7 * (i % 3)), h * (i / 7 % 7), h * (i / 49 + 7));
        orthogonal_box(&input, 7 * h, 7 * h, 7 * h, 1);
        FOR_BOTH_SCALARS(input) {
            const cellfold_cells_view result = check_scene(context, input);
            for (uint32_t i = 0; i < input.count; i++) CHECK_EQUAL(result.slot[i], i);
            CHECK_EQUAL(visited_pairs(&result, h), 0);
            CHECK_EQUAL(visited_pairs(&result, h * (1 + 1e-15)), 6 * input.count);
            input.width = 2 * h;
            CHECK_EQUAL(checked_pairs(context, input), 26 * input.count);
            input.width = h;
        }
    }
}

TEST(cells_boxes_smaller_than_the_width) {
    scene slab = new_scene(15, 2), lone = new_scene(2.5, 1);
    uint64_t images = 0;
    place(&slab, 1, 0, 0, 12);
    orthogonal_box(&slab, 8, 9, 0, 1), orthogonal_box(&lone, 1, 1, 1, 1);
    for (int x = -16; x <= 16; x += 8)
        for (int y = -18; y <= 18; y += 9) images += ((x || y) && x * x + y * y < 225) + (x * x + y * y + 144 < 225);
    FOR_BOTH_SCALARS(slab) CHECK_EQUAL(checked_pairs(context, slab), 2 * images);
    FOR_BOTH_SCALARS(lone) CHECK_EQUAL(checked_pairs(context, lone), 6 + 12 + 8 + 6 + 24 + 24);
}

/* With two cells along one axis, some libraries fall back to all pairs. */
TEST(cells_thin_box_takes_linear_work) {
    scene input = new_scene(5, 4500);
    orthogonal_box(&input, 10, 75, 75, 1);
    for (uint32_t i = 0; i < input.count; i++)
        place(&input, i, 10 * unit(3 * i), 75 * unit(3 * i + 1), 75 * unit(3 * i + 2));
    const cellfold_cells_view result = check_scene(context, input);
    check_visits(&input, &result, 10);
    CHECK_EQUAL(result.slot_count, 2 * 15 * 15);
    CHECK(visited_pairs(&result, INFINITY) < 28 * 10 * input.count);
}

TEST(cells_skewed_box_is_divided_by_its_heights) {
    /* The first vector is 10 long, but its faces are only 10 / sqrt(10) apart. */
    static const double boxes[][3][3] = {{{10, 0, 0}, {30, 10, 0}, {0, 0, 10}},
                                         {{10, 0, 0}, {30, 10, 0}, {0, 0, -10}},
                                         {{6, 8, 0}, {10, 30, 0}, {0, 0, 10}}};
    for (int b = 0; b < 3; b++) {
        scene input = new_scene(0.99, 600);
        orthogonal_box(&input, 1, 1, 1, 1);
        memcpy(input.box.vectors, boxes[b], sizeof boxes[b]);
        scatter_scene(&input, b, 1, 1);
        const cellfold_cells_view result = check_scene(context, input);
        CHECK_EQUAL(result.slot_count, 3 * 10 * 10);
        check_visits(&input, &result, quick_run() ? 8 : 100);
    }
}

TEST(cells_two_atoms_outside_a_triclinic_box) {
    scene input = new_scene(1, 2);
    orthogonal_box(&input, 5, 5, 5, 1);
    input.box.vectors[1][0] = 2, input.box.vectors[2][1] = -2;
    place(&input, 0, -0.25, -0.125, 5.25), place(&input, 1, 0.25 + 12, 0.125 + 5, 4.75);
    FOR_BOTH_SCALARS(input) CHECK_EQUAL(checked_pairs(context, input), 2);
}

/* Pairs 0.004 apart, far from the other pairs, and a last point at `outlier`. */
static void check_sparse(cellfold_context *context, double outlier, int boxed) {
    scene input = new_scene(0.01, 2001);
    describe_case("outlier at %g, box %d", outlier, boxed);
    for (uint32_t i = 0; i < 2000; i++)
        place(&input, i, 8000 + i / 2 + 0.004 * (i % 2), 8000 + 1000 * unit(i / 2), 8000 + 1000 * unit(~(i / 2)));
    place(&input, 2000, outlier, outlier, -outlier);
    if (boxed) orthogonal_box(&input, 9000, 9000, 9000, boxed == 2);
    FOR_BOTH_SCALARS(input) {
        CHECK_EQUAL(checked_pairs(context, input), 2000);
        round_scene(&input);
        const cellfold_cells_view result = check_scene(context, input);
        CHECK(fullest_slot(&result) <= 16);
    }
}

TEST(cells_sparse_points_take_room_by_their_number) {
    for (int boxed = 0; boxed < 3; boxed++) check_sparse(context, 0, boxed);
    check_sparse(context, 1e16, 1);
}

/* So far out that rounding spans many cells, which the reference cannot follow: only the pairs are checked. */
TEST(cells_points_parked_far_away) {
    static const double parked[] = {1e16, -1e16, 1e30, FLT_MAX, -DBL_MAX};
    for (int p = 0; p < 5; p++) {
        scene input = new_scene(0.01, 1003);
        describe_case("parked at %g", parked[p]);
        input.scalar = p % 2 ? CELLFOLD_F32 : CELLFOLD_F64;
        for (uint32_t i = 0; i < 1000; i++) place(&input, i, 0.007 * i, 1, 1);
        for (uint32_t i = 1000; i < 1003; i++) place(&input, i, i < 1002 ? parked[p] : -parked[p], parked[p], 0);
        cellfold_cells *cells = create_for_scene(context, &input);
        CHECK_OK(build_scene(context, cells, &input));
        const cellfold_cells_view result = fetch_view(context, cells_view(cells));
        cellfold_cells_destroy(cells);
        CHECK_EQUAL(visited_pairs(&result, input.width), 2 * 999 + 2);
        CHECK(result.slot_count <= 2 * input.count + 2049 && fullest_slot(&result) <= 16);
    }
}

TEST(cells_walls_too_far_apart_to_matter) {
    scene input = new_scene(0.01, 1000);
    for (uint32_t i = 0; i < 1000; i++) place(&input, i, 0.007 * i, 1, 1);
    orthogonal_box(&input, 2e30, 2, 2e30, 0);
    input.box.origin[0] = input.box.origin[2] = -1e30;
    cellfold_cells *cells = create_for_scene(context, &input);
    CHECK_OK(build_scene(context, cells, &input));
    const cellfold_cells_view result = fetch_view(context, cells_view(cells));
    CHECK_EQUAL(visited_pairs(&result, input.width), 2 * 999);
    CHECK(fullest_slot(&result) <= 16);
    input.box.periodic[0] = 1;
    CHECK_FAILS(build_scene(context, cells, &input), CELLFOLD_ERROR_LIMIT, "over 2^40 times the width");
    cellfold_cells_destroy(cells);
}

/* 1291 cubed is past 2^31, and 1626 cubed past 2^32. */
TEST(cells_more_than_an_integer_counts) {
    static const uint32_t sides[] = {1291, 1626, 2048, 3000000};
    for (int s = 0; s < 4; s++) {
        scene input = new_scene(1, 0);
        describe_case("%u cells a side", sides[s]);
        fill_scene(&input, s % 2 ? OPEN_BOX : PERIODIC_BOX,
                   (particle_system){SHUFFLED, 600, s, {sides[s], sides[s], sides[s]}});
        for (uint32_t i = 0; i < 300; i++) {
            const double *p = input.positions[i];
            place(&input, 300 + i, p[0] + 0.5, p[1] - 0.5, p[2] + 0.5);
        }
        CHECK_EQUAL(checked_pairs(context, input), 600);
    }
}

TEST(cells_have_no_capacity) {
    static const uint32_t crowds[] = {173, 906};
    for (int c = 0; c < 2; c++) {
        scene input = new_scene(1, crowds[c]);
        orthogonal_box(&input, 8, 8, 8, 1);
        for (uint32_t i = 0; i < input.count; i++) place(&input, i, 0.5 * unit(i), c * 0.25 * (unit(~i) - 0.5), 0);
        FOR_BOTH_SCALARS(input) CHECK_EQUAL(checked_pairs(context, input), crowds[c] * (crowds[c] - 1));
    }
}

TEST(cells_none_one_or_all_in_a_plane) {
    for (uint32_t count = 0; count <= 2; count++) {
        for (int boxed = 0; boxed < 2; boxed++) {
            scene input = new_scene(1, count);
            if (boxed) orthogonal_box(&input, 3, 3, 3, 1);
            FOR_BOTH_SCALARS(input) CHECK_EQUAL(checked_pairs(context, input), count == 2 ? 2 : 0);
        }
    }
    scene plane = new_scene(1.1, 400);
    for (uint32_t i = 0; i < plane.count; i++) place(&plane, i, i % 20, -7, i / 20);
    FOR_BOTH_SCALARS(plane) CHECK_EQUAL(checked_pairs(context, plane), 4 * 20 * 19);
}

TEST(cells_no_points_may_be_null) {
    const cellfold_points none = {.size = sizeof none};
    const cellfold_box square = {.size = sizeof square, .periodic = {1, 1, 1}, .vectors = {{3}, {0, 2}}};
    cellfold_cells *cells;
    CHECK_OK(cellfold_cells_create(context, 1, NULL, &cells));
    CHECK_OK(cellfold_cells_build(cells, &none, &square));
    const cellfold_cells_view result = fetch_view(context, cells_view(cells));
    cellfold_cells_destroy(cells);
    CHECK_EQUAL(result.slot_count, 6);
    CHECK_BYTES(result.start, host_memory(7 * 4), 7 * 4);
}
