/* cellfold/visit.h and cellfold/grid.h on the host. A GPU's result is copied back first. */
#include <cellfold/visit.h>
#include <math.h>

#include "scene.h"
#include "support/real_systems.h"

static void check_locations(const scene *input, const cellfold_cells_view *result) {
    for (uint32_t i = 0; i < result->grid->count; i++) {
        cellfold_location location;
        CHECK(cellfold_grid_locate(result->grid, input->positions[i], &location));
        CHECK_EQUAL(cellfold_grid_slot(result->grid, &location) + result->index_base, result->slot[i]);
    }
}

TEST(cells_visitor_meets_what_all_pairs_do) {
    int hashed = 0, counted = 0;
    for (int seed = 40000; seed < (quick_run() ? 40030 : on_gpu() ? 40100 : 40400); seed++) {
        const size_t mark = begin_scope();
        scene input = random_scene(seed, 400);
        input.options.keep_positions = input.options.keep_slots = 1, input.ids = NULL;
        /* With cell counts the width may span several cells. */
        if (input.options.cell_counts[0])
            input.width = (input.width > 0 ? input.width : 1) * (0.4 + seed % 3), counted++;
        const cellfold_cells_view result = check_scene(context, input);
        hashed += result.grid->layout == CELLFOLD_GRID_HASHED;
        check_locations(&input, &result);
        check_visits(&input, &result, 12);
        end_scope(mark);
    }
    CHECK(hashed > 0 && counted > 0);
}

/* Crowded enough that a visit meets several particles, and that blocks of cells share slots. */
TEST(cells_visitor_in_hashed_grids) {
    for (int kind = 0; kind < BOX_KIND_COUNT; kind++) {
        for (uint32_t layers = 0; layers <= 2; layers += 2) {
            scene input = new_scene(0.5, 0);
            describe_case("box kind %d, %u layers", kind, layers);
            fill_scene(&input, kind, (particle_system){CLUSTERED, 1500, kind, {201, 90, layers}});
            const cellfold_cells_view result = check_scene(context, input);
            CHECK_EQUAL(result.grid->layout, CELLFOLD_GRID_HASHED);
            check_visits(&input, &result, quick_run() ? 5 : 60);
        }
    }
}

TEST(cells_visitor_without_a_width_meets_the_adjacent_cells) {
    scene input = new_scene(0, 5 * 6 * 7);
    for (uint32_t a = 0; a < 3; a++) input.options.cell_counts[a] = 5 + a;
    for (uint32_t i = 0; i < input.count; i++) {
        double *p = input.positions[i];
        p[0] = 2 * (i % 5 + 0.1), p[1] = i / 5 % 6 + 0.5, p[2] = 3 * (i / 30 + 0.9);
    }
    orthogonal_box(&input, 10, 6, 21, 1);
    cellfold_cells_view result = check_scene(context, input);
    CHECK_EQUAL(visited_pairs(&result, INFINITY), 26 * input.count);
    orthogonal_box(&input, 10, 6, 21, 0);
    result = check_scene(context, input);
    CHECK_EQUAL(visited_pairs(&result, INFINITY), (3 * 5 - 2) * (3 * 6 - 2) * (3 * 7 - 2) - input.count);
}

/* An odd function of a number's bits. */
static uint64_t signed_hash(double value) {
    const double size = fabs(value);
    uint64_t bits;
    memcpy(&bits, &size, sizeof bits);
    return value > 0 ? mix(bits) : value < 0 ? -mix(bits) : 0;
}

TEST(cells_visitor_gives_a_pair_opposite_vectors) {
    scene input = new_scene(0.7, 0);
    input.scalar = CELLFOLD_F32;
    fill_scene(&input, TRICLINIC, (particle_system){SHUFFLED, 300, 1, {2, 3, 4}});
    const cellfold_cells_view result = check_scene(context, input);
    uint64_t sum = 0, shifted = 0;
    for (uint32_t rank = 0; rank < input.count; rank++) {
        cellfold_visitor visitor;
        cellfold_visit_particle(&visitor, &result, rank);
        CELLFOLD_FOR_EACH (&visitor) {
            double d[3];
            float single[3];
            if (cellfold_visitor_separation(&visitor, d) < 0.4) sum += signed_hash(d[0]), shifted += !!visitor.image[0];
            if (cellfold_visitor_separation_f32(&visitor, single) < 0.4f) sum += signed_hash(single[1]);
        }
    }
    CHECK(sum == 0 && shifted > 0);
}

TEST(cells_visitor_loops_take_break_and_continue) {
    scene input = new_scene(1, 5);
    orthogonal_box(&input, 1, 1, 1, 1);
    const cellfold_cells_view result = check_scene(context, input);
    for (uint32_t last = 1; last < 20; last++) {
        cellfold_visitor visitor;
        uint32_t met = 0;
        cellfold_visit_particle(&visitor, &result, 2);
        CELLFOLD_FOR_EACH (&visitor) {
            if (++met < last) continue;
            break;
        }
        CHECK_EQUAL(met, last);
    }
}

static void check_refused(int started, cellfold_visitor *visitor) {
    CHECK(!started && !cellfold_visitor_next_run(visitor));
}

TEST(cells_visitor_refuses_what_it_cannot_read) {
    cellfold_visitor visitor;
    scene input = new_scene(1, 3);
    orthogonal_box(&input, 4, 4, 4, 1);
    cellfold_cells_view result = check_scene(context, input);
    check_refused(cellfold_visit_particle(&visitor, &result, 3), &visitor);
    check_refused(cellfold_visit_position(&visitor, &result, 0, NAN, 0), &visitor);
    check_refused(cellfold_visit_position(&visitor, &result, 0, 0, -INFINITY), &visitor);
    check_refused(cellfold_visit_position(&visitor, &result, 1e10, 0, 0), &visitor);
    result.layout_version++;
    check_refused(cellfold_visit_particle(&visitor, &result, 0), &visitor);
    check_refused(cellfold_visit_position(&visitor, &result, 0, 0, 0), &visitor);

    input.options.keep_positions = 0;
    result = check_scene(context, input);
    check_refused(cellfold_visit_particle(&visitor, &result, 0), &visitor);
    CHECK(cellfold_visit_position(&visitor, &result, 0, 0, 0) && cellfold_visitor_next_run(&visitor));

    input.options.keep_positions = 1, input.options.cell_counts[0] = 4;
    give_scene_ids(&input);
    result = check_scene(context, input);
    check_refused(cellfold_visit_particle(&visitor, &result, 0), &visitor);

    cellfold_cells *unbuilt = create_for_scene(context, &input);
    result = fetch_view(context, cells_view(unbuilt));
    cellfold_cells_destroy(unbuilt);
    check_refused(cellfold_visit_position(&visitor, &result, 0, 0, 0), &visitor);
}

TEST(cells_real_files_have_their_pair_counts) {
    for (int which = quick_run() ? 2 : 0; which < REAL_SYSTEM_COUNT; which++) {
        scene input = real_scene(which);
        for (input.scalar = CELLFOLD_F32; input.scalar <= CELLFOLD_F64; input.scalar++) {
            const cellfold_cells_view result = check_scene(context, input);
            const double missed = fabs((double)visited_pairs(&result, input.width) - real_system_at(which).pairs);
            /* Only wrapping rounds, and only in f32. */
            CHECK(missed <= (input.scalar == CELLFOLD_F32 && input.box.periodic[0] ? 10 : 0));
        }
    }
}
