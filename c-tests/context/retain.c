/* Retained arrays outlive a move and their handle. Valgrind and the GPU's guards see what is freed early or never. */
#include "support/check.h"

enum { SMALL = 100, LARGE = 1000 };

/* Bins `count` particles into cell 0, which lists them in order. */
static const uint32_t *list_in_order(cellfold_context *context, cellfold_cells *cells, uint32_t count) {
    cellfold_cells_view view = {.size = sizeof view};
    const uint32_t *ids = to_context(context, host_memory(4 * count), 4 * count);
    CHECK_OK(cellfold_cells_build_from_ids(cells, ids, 0, count, NULL));
    CHECK_OK(cellfold_cells_get_view(cells, &view));
    return view.index;
}

static void check_in_order(cellfold_context *context, const uint32_t *index, uint32_t count) {
    const uint32_t *got = to_host(context, index, 4 * count);
    for (uint32_t i = 0; i < count; i++) CHECK_EQUAL(got[i], i);
}

static cellfold_cells *one_cell(cellfold_context *context) {
    const cellfold_cells_options options = {.size = sizeof options, .cell_counts = {1}};
    cellfold_cells *cells;
    CHECK_OK(cellfold_cells_create(context, 0, &options, &cells));
    return cells;
}

TEST(context_retained_arrays_outlive_a_move_and_their_handle) {
    cellfold_cells *cells = one_cell(context);
    const uint32_t *small = list_in_order(context, cells, SMALL);
    CHECK_OK(cellfold_retain(context, small));
    CHECK_OK(cellfold_retain(context, small));
    const uint32_t *large = list_in_order(context, cells, LARGE);
    CHECK(large != small);
    CHECK_OK(cellfold_retain(context, large));
    cellfold_cells_destroy(cells);

    CHECK_OK(cellfold_release(context, small));
    check_in_order(context, small, SMALL);
    CHECK_OK(cellfold_release(context, small));
    CHECK_FAILS(cellfold_release(context, small), CELLFOLD_ERROR_ARGUMENT, "not retained");
    check_in_order(context, large, LARGE); /* the context's end frees it */
}

TEST(context_releasing_leaves_a_handle_its_array) {
    cellfold_cells *cells = one_cell(context);
    const uint32_t *index = list_in_order(context, cells, SMALL);
    CHECK_OK(cellfold_retain(context, index));
    CHECK(list_in_order(context, cells, SMALL) == index);
    CHECK_OK(cellfold_release(context, index));
    check_in_order(context, index, SMALL);
    cellfold_cells_destroy(cells);

    CHECK_OK(cellfold_retain(context, NULL));
    CHECK_OK(cellfold_release(context, NULL));
    CHECK_FAILS(cellfold_retain(NULL, index), CELLFOLD_ERROR_ARGUMENT, "context is NULL");
}
