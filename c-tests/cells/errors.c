/* Each mistake gets a status and a message that names it, leaves an empty result, and spares the next call. */
#include <math.h>
#include <stdio.h>

#include "scene.h"

static scene good_scene(uint32_t count, box_kind kind) {
    scene input = new_scene(1, 0);
    input.options.index_base = 1;
    fill_scene(&input, kind, (particle_system){SHUFFLED, count, 1, {9, 8, 7}});
    return input;
}

static cellfold_cells_view build_well(cellfold_context *context, cellfold_cells *cells, const scene *input) {
    CHECK_OK(build_scene(context, cells, input));
    check_built_scene(context, cells, input);
    return cells_view(cells);
}

/* `call` comes between two good builds of `input` on `cells`. */
#define CHECK_BUILD_FAILS(call, status, words)                                  \
    do {                                                                        \
        const cellfold_cells_view earlier = build_well(context, cells, &input); \
        CHECK_FAILS(settled(context, call), status, words);                     \
        check_empty(context, cells, earlier);                                   \
        build_well(context, cells, &input);                                     \
    } while (0)

#define CHECK_CREATE_FAILS(width, change, status, words)                                     \
    do {                                                                                     \
        cellfold_cells_options options = {.size = sizeof options};                           \
        cellfold_cells *cells = (cellfold_cells *)context;                                   \
        change;                                                                              \
        CHECK_FAILS(cellfold_cells_create(context, width, &options, &cells), status, words); \
        CHECK(cells == NULL);                                                                \
    } while (0)

TEST(cells_bad_options) {
    const cellfold_status argument = CELLFOLD_ERROR_ARGUMENT;
    CHECK_CREATE_FAILS(0, , argument, "width is 0");
    CHECK_CREATE_FAILS(-1, , argument, "width is -1");
    CHECK_CREATE_FAILS(NAN, , argument, "width is NaN");
    CHECK_CREATE_FAILS(INFINITY, options.cell_counts[0] = 2, argument, "width is inf");
    CHECK_CREATE_FAILS(1, options.size = 8, argument, "options.size is 8");
    CHECK_CREATE_FAILS(1, options.outside = 2, argument, "options.outside is 2");
    CHECK_CREATE_FAILS(1, options.index_base = 2, argument, "index_base is 2");
    CHECK_CREATE_FAILS(1, options.keep_slots = 7, argument, "options.keep_slots is 7");
    CHECK_CREATE_FAILS(1, options.skip = (uint32_t *)2, argument, "options.skip");
    CHECK_CREATE_FAILS(1, options.cell_counts[0] = options.cell_counts[2] = 65536, CELLFOLD_ERROR_LIMIT,
                       "past the limit");
    check_scene(context, good_scene(10, NO_BOX));
}

TEST(cells_null_handles_and_results) {
    const cellfold_status argument = CELLFOLD_ERROR_ARGUMENT;
    const cellfold_points points = {.size = sizeof points};
    cellfold_cells_view view = {.size = 12};
    cellfold_cells *cells;
    uint64_t bytes;
    CHECK_FAILS(cellfold_cells_create(NULL, 1, NULL, &cells), argument, "context is NULL");
    CHECK_FAILS(cellfold_cells_create(context, 1, NULL, NULL), argument, "cells is NULL");
    CHECK_FAILS(cellfold_cells_build(NULL, &points, NULL), argument, "cells is NULL");
    CHECK_FAILS(cellfold_cells_build_from_ids(NULL, NULL, 0, 0, NULL), argument, "cells is NULL");
    CHECK_FAILS(cellfold_cells_reserve(NULL, 1, CELLFOLD_F32), argument, "cells is NULL");
    CHECK_FAILS(cellfold_cells_get_view(NULL, &view), argument, "cells is NULL");
    CHECK_FAILS(cellfold_cells_bytes_held(NULL, &bytes), argument, "cells is NULL");
    cellfold_cells_destroy(NULL);
    CHECK_OK(cellfold_cells_create(context, 1, NULL, &cells));
    CHECK_FAILS(cellfold_cells_get_view(cells, NULL), argument, "view is NULL");
    CHECK_FAILS(cellfold_cells_get_view(cells, &view), argument, "view.size is 12");
    CHECK_FAILS(cellfold_cells_bytes_held(cells, NULL), argument, "bytes is NULL");
    CHECK_FAILS(cellfold_cells_reserve(cells, 1, 99), argument, "scalar is 99");
    CHECK_FAILS(cellfold_cells_reserve(cells, 4000000001, CELLFOLD_F32), CELLFOLD_ERROR_LIMIT, "4000000000");
    check_empty(context, cells, cells_view(cells));
    CHECK_OK(cellfold_cells_build(cells, &points, NULL));
    cellfold_cells_destroy(cells);
}

#define CHECK_ARGUMENTS_FAIL(change, status, words)                                   \
    do {                                                                              \
        cellfold_points points = scene_points(context, &input);                       \
        cellfold_box box = input.box;                                                 \
        change;                                                                       \
        CHECK_BUILD_FAILS(cellfold_cells_build(cells, &points, &box), status, words); \
    } while (0)

TEST(cells_bad_points_and_boxes) {
    const cellfold_status argument = CELLFOLD_ERROR_ARGUMENT, limit = CELLFOLD_ERROR_LIMIT;
    scene input = good_scene(100, PERIODIC_BOX);
    cellfold_cells *cells = create_for_scene(context, &input);
    CHECK_BUILD_FAILS(cellfold_cells_build(cells, NULL, NULL), argument, "points is NULL");
    CHECK_BUILD_FAILS(cellfold_cells_build_from_ids(cells, NULL, 0, 0, NULL), argument, "needs options.cell_counts");
    CHECK_ARGUMENTS_FAIL(points.size = 0, argument, "points.size is 0");
    CHECK_ARGUMENTS_FAIL(points.scalar = 77, argument, "points.scalar is 77");
    CHECK_ARGUMENTS_FAIL(points.x = NULL, argument, "points.x is NULL");
    CHECK_ARGUMENTS_FAIL(points.y = NULL, argument, "points.y is NULL");
    CHECK_ARGUMENTS_FAIL(points.z = (const char *)points.z - 4, argument, "align it to 8 bytes");
    CHECK_ARGUMENTS_FAIL(points.stride = 3, argument, "points.stride is 3");
    CHECK_ARGUMENTS_FAIL(points.stride = 8, argument, "points.stride is 8");
    CHECK_ARGUMENTS_FAIL((points.stride = 0, points.scalar = CELLFOLD_F32), argument, "are 8 bytes apart");
    CHECK_ARGUMENTS_FAIL((points.stride = 0, points.y = points.z, points.z = NULL), argument, "are 16 bytes apart");
    CHECK_ARGUMENTS_FAIL((points.stride = 0, points.z = (const char *)points.z + 8), argument, "z does not follow y");
    CHECK_ARGUMENTS_FAIL(points.stride = 28, argument, "a multiple of 8");
    CHECK_ARGUMENTS_FAIL(points.stride = PTRDIFF_MIN, limit, "past the limit of 2^31 bytes");
    CHECK_ARGUMENTS_FAIL(points.count = (uint64_t)-1, limit, "past the limit of 4000000000");
    CHECK_ARGUMENTS_FAIL((points.z = cells_view(cells).positions, points.count = 50), argument,
                         "this list's own result");
    CHECK_ARGUMENTS_FAIL(box.size -= 8, argument, "box.size is 104");
    CHECK_ARGUMENTS_FAIL(box.periodic[1] = 2, argument, "box.periodic[1] is 2");
    CHECK_ARGUMENTS_FAIL(box.origin[2] = NAN, argument, "box.origin");
    CHECK_ARGUMENTS_FAIL(box.vectors[1][0] = INFINITY, argument, "box.vectors[1]");
    CHECK_ARGUMENTS_FAIL(box.vectors[2][2] = 0, argument, "singular");
    CHECK_ARGUMENTS_FAIL((box.vectors[2][2] = 0, box.vectors[2][0] = box.vectors[2][1] = 1), argument, "singular");
    CHECK_ARGUMENTS_FAIL((box.vectors[1][1] = 0, box.vectors[1][0] = 2), argument, "singular");
    CHECK_ARGUMENTS_FAIL(box.vectors[0][0] = 1e-4, limit, "over 1024 times");
    CHECK_ARGUMENTS_FAIL(box.vectors[0][0] = 1e200, limit, "1e150");
    cellfold_cells_destroy(cells);
}

TEST(cells_width_past_what_a_visit_counts) {
    scene input = new_scene(1000, 1);
    input.options.cell_counts[0] = 1 << 21;
    orthogonal_box(&input, 1, 1, 1, 1);
    cellfold_cells *cells = create_for_scene(context, &input);
    CHECK_FAILS(build_scene(context, cells, &input), CELLFOLD_ERROR_LIMIT, "spans over 1073741824 cells");
    cellfold_cells_destroy(cells);
}

TEST(cells_structs_from_a_later_header) {
    struct {
        cellfold_cells_options known;
        uint64_t later;
    } options = {{.size = sizeof options}, 1};
    struct {
        cellfold_cells_view known;
        uint64_t later;
    } view = {{.size = sizeof view}, 1};
    cellfold_cells *cells;
    CHECK_FAILS(cellfold_cells_create(context, 1, &options.known, &cells), CELLFOLD_ERROR_ARGUMENT, "update Cellfold");
    options.later = 0;
    CHECK_OK(cellfold_cells_create(context, 1, &options.known, &cells));
    CHECK_OK(cellfold_cells_get_view(cells, &view.known));
    CHECK(view.known.size == sizeof view && view.later == 0);
    cellfold_cells_destroy(cells);
}

TEST(cells_name_the_first_bad_point) {
    static const struct {
        uint32_t count, first;
        box_kind box;
        int axis;
        double value;
        const char *words;
    } cases[] = {
        {1, 0, NO_BOX, 0, NAN, "x = NaN"},
        {300, 299, OPEN_BOX, 2, INFINITY, "z = inf"},
        {5000, 17, SLAB, 1, -INFINITY, "y = -inf"},
        {5000, 4096, PERIODIC_BOX, 1, 0x1p60, "periodic boxes"},
        {9000, 6000, TRICLINIC, 2, NAN, "z = NaN"},
        {200000, 77777, NO_BOX, 0, INFINITY, "x = inf"},
        {200000, 150000, PERIODIC_BOX, 0, NAN, "x = NaN"},
    };
    for (int c = 0; c < (quick_run() ? 5 : 7); c++) {
        char point[40];
        scene input = good_scene(cases[c].count, cases[c].box), bad = good_scene(cases[c].count, cases[c].box);
        describe_case("case %d", c);
        input.scalar = bad.scalar = c % 2 ? CELLFOLD_F64 : CELLFOLD_F32;
        round_scene(&input);
        for (uint32_t i = cases[c].first + 1; i < bad.count; i += 7) bad.positions[i][2] = NAN;
        bad.positions[cases[c].first][cases[c].axis] = cases[c].value;
        snprintf(point, sizeof point, "point %u ", cases[c].first);
        cellfold_cells *cells = create_for_scene(context, &input);
        const cellfold_status status = isfinite(cases[c].value) ? CELLFOLD_ERROR_LIMIT : CELLFOLD_ERROR_DATA;
        CHECK_FAILS(build_scene(context, cells, &bad), status, point);
        CHECK_BUILD_FAILS(build_scene(context, cells, &bad), status, cases[c].words);
        cellfold_cells_destroy(cells);
    }
}

TEST(cells_bad_ids) {
    const cellfold_status argument = CELLFOLD_ERROR_ARGUMENT, data = CELLFOLD_ERROR_DATA;
    scene input = good_scene(quick_run() ? 3000 : 60000, PERIODIC_BOX), bad;
    input.options.cell_counts[0] = 10, input.options.cell_counts[2] = 5;
    cellfold_cells *cells = create_for_scene(context, &input);
    bad = input;
    give_scene_ids(&input), give_scene_ids(&bad);
    bad.ids[bad.count - 1] = UINT32_MAX, bad.ids[2500] = 51;
    CHECK_BUILD_FAILS(build_scene(context, cells, &bad), data, "ids[2500] (counting from 0) is 51");
    bad.ids[9] = 0;
    CHECK_BUILD_FAILS(build_scene(context, cells, &bad), data,
                      "is 0, out of range; with these cell_counts use 1 to 50");

    cellfold_points points = scene_points(context, &input);
    const uint32_t *ids = to_context(context, input.ids, 4 * input.count);
    CHECK_BUILD_FAILS(cellfold_cells_build_from_ids(cells, NULL, 0, input.count, &points), argument, "ids is NULL");
    CHECK_BUILD_FAILS(cellfold_cells_build_from_ids(cells, ids, 1, input.count, &points), argument, "stride of ids");
    CHECK_BUILD_FAILS(cellfold_cells_build_from_ids(cells, ids, 0, input.count, NULL), argument, "points is NULL");
    CHECK_BUILD_FAILS(cellfold_cells_build_from_ids(cells, ids, 0, 5, &points), argument, "but count is 5");
    CHECK_BUILD_FAILS(cellfold_cells_build_from_ids(cells, cells_view(cells).slot, 0, input.count, &points), argument,
                      "own result");
    points.z = NULL;
    CHECK_BUILD_FAILS(cellfold_cells_build(cells, &points, NULL), argument, "cell_counts[2] is 5");
    cellfold_cells_destroy(cells);
}

TEST(cells_live_count_past_the_count) {
    const uint32_t too_many = 101;
    scene input = good_scene(100, NO_BOX);
    input.options.live_count = &too_many;
    cellfold_cells *cells = create_for_scene(context, &input);
    const cellfold_points points = scene_points(context, &input);
    CHECK_BUILD_FAILS((CHECK_OK(cellfold_upload(context, &too_many, 4, (void *)input.options.live_count)),
                       cellfold_cells_build(cells, &points, NULL)),
                      CELLFOLD_ERROR_DATA, "*live_count is 101");
    cellfold_cells_destroy(cells);
}

/* The largest list takes over 300 GB. Host memory runs out in allocations.c. */
GPU_TEST(cells_out_of_gpu_memory) {
    scene input = good_scene(100, NO_BOX);
    cellfold_cells *cells = create_for_scene(context, &input);
    uint64_t bytes;
    build_well(context, cells, &input);
    CHECK_FAILS(cellfold_cells_reserve(cells, 4000000000, CELLFOLD_F64), CELLFOLD_ERROR_MEMORY, "GPU memory");
    check_empty(context, cells, cells_view(cells));
    CHECK_OK(cellfold_cells_bytes_held(cells, &bytes));
    CHECK(bytes < 64 << 20);
    build_well(context, cells, &input);
    cellfold_cells_destroy(cells);
}
