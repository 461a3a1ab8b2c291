/* Hands scenes to the library, and brings the results back. */
#include <string.h>

#include "scene.h"

static size_t scalar_bytes(cellfold_scalar scalar) { return scalar == CELLFOLD_F32 ? 4 : 8; }

cellfold_cells *create_for_scene(cellfold_context *context, scene *input) {
    cellfold_cells *cells;
    if (input->options.live_count) input->options.live_count = context_memory(context, sizeof(uint32_t));
    CHECK_OK(cellfold_cells_create(context, input->width, &input->options, &cells));
    return cells;
}

/* Bytes that the library must not use are all ones: a NaN, or an id out of range. */
static char *poisoned(size_t bytes) { return memset(host_memory(bytes), 0xff, bytes); }

cellfold_points scene_points(cellfold_context *context, const scene *input) {
    /* Offsets and steps count scalars. Nothing follows the last point, so that a sanitizer sees a read past it. */
    const size_t size = scalar_bytes(input->scalar), room = input->count ? input->count : 1;
    const ptrdiff_t n = (ptrdiff_t)room, d = input->dimensions;
    const struct {
        ptrdiff_t first[3], step, length;
    } layouts[] = {
        [TUPLES] = {{0, 1, 2}, d, d * n},
        [QUADS] = {{0, 1, 2}, 4, 4 * (n - 1) + d},
        [SEPARATE] = {{0, n + 1, 2 * n + 2}, 1, d * (n + 1) - 1},
        [STRUCTS] = {{4, 1, 3}, 7, 7 * n - 2},
        [BACKWARDS] = {{d * (n - 1) + 1, d * (n - 1) + 2, d * (n - 1) + 3}, -d, d * n + 1},
    };
    const ptrdiff_t *first = layouts[input->layout].first, step = layouts[input->layout].step;
    const size_t mark = begin_scope(), bytes = (size_t)layouts[input->layout].length * size;
    char *memory = context_memory(context, bytes), *host = poisoned(bytes);
    for (ptrdiff_t i = 0; i < input->count - input->unborn; i++) {
        for (int a = 0; a < d; a++) {
            if (size == 4) ((float *)host)[first[a] + i * step] = (float)input->positions[i][a];
            if (size == 8) ((double *)host)[first[a] + i * step] = input->positions[i][a];
        }
    }
    CHECK_OK(cellfold_upload(context, host, bytes, memory));
    end_scope(mark + 1);
    const int packed = (input->layout == TUPLES || input->layout == SEPARATE) && input->count % 2;
    return (cellfold_points){.size = sizeof(cellfold_points),
                             .scalar = input->scalar,
                             .count = input->count,
                             .x = memory + first[0] * size,
                             .y = memory + first[1] * size,
                             .z = d == 3 ? memory + first[2] * size : NULL,
                             .stride = packed ? 0 : step * (ptrdiff_t)size};
}

static cellfold_status build_from_scene_ids(cellfold_context *context, cellfold_cells *cells, const scene *input,
                                            const cellfold_points *points) {
    const ptrdiff_t step = input->layout == BACKWARDS ? -1 : input->layout == STRUCTS ? 3 : 1;
    const size_t length = input->count * (size_t)(step == 3 ? 3 : 1), first = step < 0 && length ? length - 1 : 0;
    uint32_t *host = (uint32_t *)poisoned(4 * length);
    for (ptrdiff_t i = 0; i < input->count - input->unborn; i++) (host + first)[i * step] = input->ids[i];
    const uint32_t *ids = to_context(context, host, 4 * length);
    return cellfold_cells_build_from_ids(cells, ids + first, input->layout == TUPLES ? 0 : 4 * step, input->count,
                                         input->options.keep_positions || input->count % 2 ? points : NULL);
}

cellfold_status build_scene(cellfold_context *context, cellfold_cells *cells, const scene *input) {
    const size_t mark = begin_scope();
    const uint32_t live = input->count - input->unborn;
    const cellfold_points points = scene_points(context, input);
    if (input->options.live_count) CHECK_OK(cellfold_upload(context, &live, 4, (void *)input->options.live_count));
    const cellfold_status status =
        settled(context, input->ids ? build_from_scene_ids(context, cells, input, &points)
                                    : cellfold_cells_build(cells, &points, input->box.size ? &input->box : NULL));
    end_scope(mark);
    return status;
}

cellfold_cells_view cells_view(const cellfold_cells *cells) {
    cellfold_cells_view view = {.size = sizeof view};
    CHECK_OK(cellfold_cells_get_view(cells, &view));
    return view;
}

static size_t position_bytes(const cellfold_grid *grid) {
    return (size_t)grid->count * grid->dimensions * grid->scalar_bytes;
}

cellfold_cells_view fetch_view(cellfold_context *context, cellfold_cells_view view) {
    view.grid = to_host(context, view.grid, sizeof *view.grid);
    CHECK(view.grid->count <= view.count);
    view.start = to_host(context, view.start, 4 * (view.slot_count + (size_t)1));
    view.index = to_host(context, view.index, 4 * (size_t)view.grid->count);
    if (view.slot) view.slot = to_host(context, view.slot, 4 * (size_t)view.grid->count);
    if (view.positions) view.positions = to_host(context, view.positions, position_bytes(view.grid));
    return view;
}

static void check_same_as_one_thread(scene input, const cellfold_cells_view *result) {
    const size_t mark = begin_scope();
    cellfold_context *cpu;
    CHECK_OK(cellfold_context_create_cpu(1, &cpu));
    input.options.skip = NULL;
    cellfold_cells *cells = create_for_scene(cpu, &input);
    CHECK_OK(build_scene(cpu, cells, &input));
    const cellfold_cells_view wanted = cells_view(cells);
    const size_t count = wanted.grid->count;
    CHECK_EQUAL(result->slot_count, wanted.slot_count);
    CHECK_BYTES(result->grid, wanted.grid, sizeof *wanted.grid);
    CHECK_BYTES(result->start, wanted.start, 4 * (wanted.slot_count + (size_t)1));
    CHECK_BYTES(result->index, wanted.index, 4 * count);
    if (wanted.slot) CHECK_BYTES(result->slot, wanted.slot, 4 * count);
    if (wanted.positions) CHECK_BYTES(result->positions, wanted.positions, position_bytes(wanted.grid));
    cellfold_cells_destroy(cells);
    end_scope(mark);
    cellfold_context_destroy(cpu);
}

cellfold_cells_view check_built_scene(cellfold_context *context, const cellfold_cells *cells, const scene *input) {
    const cellfold_cells_view result = fetch_view(context, cells_view(cells));
    check_cells_by_reference(input, &result);
    check_same_as_one_thread(*input, &result);
    return result;
}

cellfold_cells_view check_scene(cellfold_context *context, scene input) {
    cellfold_cells *cells = create_for_scene(context, &input);
    CHECK_OK(build_scene(context, cells, &input));
    const cellfold_cells_view result = check_built_scene(context, cells, &input);
    cellfold_cells_destroy(cells);
    return result;
}

void check_empty(cellfold_context *context, const cellfold_cells *cells, cellfold_cells_view earlier) {
    const cellfold_cells_view views[] = {cells_view(cells), earlier};
    for (int v = 0; v < 2; v++) {
        const cellfold_cells_view result = fetch_view(context, views[v]);
        CHECK_EQUAL(result.grid->count, 0);
        CHECK_EQUAL(result.grid->layout, CELLFOLD_GRID_EMPTY);
        for (size_t slot = 0; slot <= result.slot_count; slot++) CHECK_EQUAL(result.start[slot], result.index_base);
    }
}
