/* One list over many steps: nothing stale, fixed addresses, skipped rebuilds. */
#include <cellfold/visit.h>
#include <math.h>

#include "scene.h"

static uint64_t bytes_held(const cellfold_cells *cells) {
    uint64_t bytes;
    CHECK_OK(cellfold_cells_bytes_held(cells, &bytes));
    return bytes;
}

TEST(cells_follow_a_wrapped_atom_and_a_shrinking_box) {
    scene input = new_scene(1, 0);
    fill_scene(&input, PERIODIC_BOX, (particle_system){SHUFFLED, 800, 5, {8, 8, 8}});
    cellfold_cells *cells = create_for_scene(context, &input);
    for (int step = 0; step < 8; step++) {
        CHECK_OK(build_scene(context, cells, &input));
        const cellfold_cells_view result = check_built_scene(context, cells, &input);
        check_visits(&input, &result, quick_run() ? 4 : 30);
        input.positions[step][0] -= input.box.vectors[0][0];
        if (step % 2) input.box.vectors[step % 3][step % 3] *= 0.4;
    }
    cellfold_cells_destroy(cells);
}

TEST(cells_reserve_fixes_addresses_and_bytes) {
    const uint32_t most = quick_run() ? 6000 : 50000;
    for (int seed = 50000; seed < (quick_run() ? 50020 : 50060); seed += 10) {
        const size_t mark = begin_scope();
        scene input = random_scene(seed, most);
        cellfold_cells *cells = create_for_scene(context, &input);
        CHECK_OK(cellfold_cells_reserve(cells, most, CELLFOLD_F64));
        const cellfold_cells_view reserved = cells_view(cells);
        const uint64_t bytes = bytes_held(cells);
        CHECK(bytes >= 4 * most);
        for (int step = 0; step < 10; step++) {
            redraw_scene(&input, seed + step, most);
            CHECK_OK(build_scene(context, cells, &input));
            /* A reserve that need not grow keeps the result. */
            CHECK_OK(cellfold_cells_reserve(cells, most - step, CELLFOLD_F32));
            const cellfold_cells_view view = cells_view(cells);
            CHECK(view.start == reserved.start && view.index == reserved.index && view.slot == reserved.slot);
            CHECK(view.positions == reserved.positions && view.grid == reserved.grid);
            CHECK_EQUAL(bytes_held(cells), bytes);
        }
        check_built_scene(context, cells, &input);
        cellfold_cells_destroy(cells);
        end_scope(mark);
    }
}

TEST(cells_scratch_is_at_most_56_bytes_a_point) {
    const uint64_t count = quick_run() ? 1000000 : 16000000, outputs = 4 * (2 * count + 2049) + (4 + 4 + 12) * count;
    scene input = new_scene(1, 0);
    cellfold_cells *cells = create_for_scene(context, &input);
    CHECK_OK(cellfold_cells_reserve(cells, count, CELLFOLD_F32));
    CHECK(bytes_held(cells) >= outputs && bytes_held(cells) <= outputs + 56 * count);
    cellfold_cells_destroy(cells);
}

TEST(cells_skip_keeps_the_last_result_if_it_fits) {
    const uint32_t yes = 7, no = 0;
    uint32_t *skip = to_context(context, &yes, 4);
    scene first = new_scene(1, 0);
    first.options.skip = skip;
    fill_scene(&first, NO_BOX, (particle_system){SHUFFLED, 3000, 1, {9, 9, 9}});
    scene moved = first;
    fill_scene(&moved, NO_BOX, (particle_system){CLUSTERED, 3000, 2, {9, 9, 9}});
    scene fewer = moved;
    fewer.count--;
    cellfold_cells *cells = create_for_scene(context, &first);
    /* With nothing to keep, or a result of another shape, it builds. */
    const scene *given[] = {&first, &moved, &fewer, &moved}, *wanted[] = {&first, &first, &fewer, &moved};
    for (int step = 0; step < 4; step++) {
        describe_case("step %d", step);
        CHECK_OK(build_scene(context, cells, given[step]));
        check_built_scene(context, cells, wanted[step]);
    }
    moved.positions[5][0] = NAN;
    CHECK_OK(build_scene(context, cells, &moved));
    CHECK_OK(cellfold_upload(context, &no, 4, skip));
    CHECK_FAILS(build_scene(context, cells, &moved), CELLFOLD_ERROR_DATA, "point 5 ");
    CHECK_OK(cellfold_upload(context, &yes, 4, skip));
    CHECK_OK(build_scene(context, cells, &first));
    check_built_scene(context, cells, &first);
    cellfold_cells_destroy(cells);
}

/* A quadratic build would take minutes, and the 10^12 pairs are counted a run at a time. */
TEST(cells_million_coincident_points) {
    scene input = new_scene(1, quick_run() ? 70000 : 1000000);
    input.scalar = CELLFOLD_F32;
    const cellfold_cells_view result = check_scene(context, input);
    uint64_t met = 0;
    for (uint32_t rank = 0; rank < input.count; rank++) {
        cellfold_visitor visitor;
        cellfold_visit_particle(&visitor, &result, rank);
        while (cellfold_visitor_next_run(&visitor)) met += visitor.end - visitor.rank;
    }
    CHECK_EQUAL(met, (uint64_t)input.count * input.count);
}
