/* Small cases whose answers are worked out by hand. */
#include "support/check.h"

TEST(cells_group_points_and_keep_their_order) {
    float xy[][2] = {{2.5f, 0.5f}, {0.5f, 1.5f}, {-0.25f, 0.5f}, {0.1f, 0.1f}, {3, 2}};
    float *p = to_context(context, xy, sizeof xy);
    cellfold_points points = {.size = sizeof points, .count = 5, .x = p, .y = p + 1};
    cellfold_box box = {.size = sizeof box, .vectors = {{3}, {0, 2}}, .periodic = {1, 1}};
    cellfold_cells_options options = {.size = sizeof options, .keep_positions = 1, .keep_slots = 1};
    cellfold_cells_view view = {.size = sizeof view};
    cellfold_cells *cells;
    CHECK_OK(cellfold_cells_create(context, 1, &options, &cells));
    CHECK_OK(cellfold_cells_build(cells, &points, &box));
    CHECK_OK(cellfold_cells_get_view(cells, &view));

    uint32_t start[] = {0, 2, 2, 4, 5, 5, 5}, index[] = {3, 4, 0, 2, 1}, slot[] = {2, 3, 2, 0, 0};
    float wrapped[][2] = {{0.1f, 0.1f}, {0, 0}, {2.5f, 0.5f}, {2.75f, 0.5f}, {0.5f, 1.5f}};
    CHECK_EQUAL(view.slot_count, 6);
    CHECK_BYTES(to_host(context, view.start, sizeof start), start, sizeof start);
    CHECK_BYTES(to_host(context, view.index, sizeof index), index, sizeof index);
    CHECK_BYTES(to_host(context, view.slot, sizeof slot), slot, sizeof slot);
    CHECK_BYTES(to_host(context, view.positions, sizeof wrapped), wrapped, sizeof wrapped);
    cellfold_cells_destroy(cells);
}
