/* Seeded scenes against the reference, over every option, size and distribution. */
#include <math.h>

#include "scene.h"

static void check_random_scenes(cellfold_context *context, int first_seed, int scenes, uint32_t max_count) {
    for (int seed = first_seed; seed < first_seed + (quick_run() ? scenes / 10 : scenes); seed++) {
        const size_t mark = begin_scope();
        check_scene(context, random_scene(seed, max_count));
        end_scope(mark);
    }
}

TEST(cells_random_small) { check_random_scenes(context, 0, on_gpu() ? 300 : 1500, 700); }
TEST(cells_random_medium) { check_random_scenes(context, 10000, 150, 12000); }
TEST(cells_random_large) { check_random_scenes(context, 20000, 30, quick_run() ? 40000 : 300000); }

/* Where the back ends would part if one rounded differently. */
TEST(cells_points_within_rounding_of_faces) {
    for (int seed = 0; seed < (quick_run() ? 2 : 6) * BOX_KIND_COUNT; seed++)
        check_scene(context, scene_on_faces(seed));
}

TEST(cells_reused_while_box_and_count_change) {
    for (int seed = 30000; seed < (quick_run() ? 30030 : 30120); seed += 10) {
        const size_t list_mark = begin_scope();
        scene input = random_scene(seed, 3000);
        cellfold_cells *cells = create_for_scene(context, &input);
        for (int step = 0; step < 10; step++) {
            const size_t mark = begin_scope();
            redraw_scene(&input, seed + step, step % 3 == 1 && !quick_run() ? 70000 : 3000);
            CHECK_OK(build_scene(context, cells, &input));
            check_built_scene(context, cells, &input);
            end_scope(mark);
        }
        cellfold_cells_destroy(cells);
        end_scope(list_mark);
    }
}

/* The commonest use, f32 triples in a cube, which back ends may have paths of their own for. */
static scene cube_scene(uint32_t count, double per_cell, distribution kind, box_kind box) {
    const uint32_t side = (uint32_t)fmax(1, round(cbrt(count / per_cell)));
    scene input = new_scene(1.25, 0);
    input.scalar = CELLFOLD_F32, input.options.keep_slots = 0;
    describe_case("%u %s points, %g a cell, box kind %d", count, distribution_name(kind), per_cell, box);
    fill_scene(&input, box, (particle_system){kind, count, count + kind, {side, side, side}});
    return input;
}

TEST(cells_counts_around_block_sizes) {
    static const uint32_t sizes[] = {1, 32, 256, 512, 1024, 2048, 4096, 5120, 8192, 16384, 65536};
    uint32_t turn = 0;
    for (size_t s = 0; s < sizeof sizes / sizeof *sizes - (quick_run() ? 3 : 0); s++) {
        for (uint32_t count = sizes[s] - 1; count <= sizes[s] + 1; count++) {
            const size_t mark = begin_scope();
            check_scene(context, cube_scene(count, 4, SHUFFLED, PERIODIC_BOX));
            turn++;
            check_scene(context, cube_scene(count, 4, turn % DISTRIBUTION_COUNT, turn % BOX_KIND_COUNT));
            end_scope(mark);
        }
    }
}

TEST(cells_every_distribution_and_density) {
    static const double densities[] = {0.01, 0.6, 4, 18, 300, 10000};
    for (int kind = 0; kind < DISTRIBUTION_COUNT; kind++) {
        for (int d = 0; d < 6; d++) {
            if (quick_run() && (kind + d) % 3) continue;
            const size_t mark = begin_scope();
            const uint32_t count = quick_run() ? 11000 : (kind + d) % 3 ? 30011 : 150001;
            check_scene(context, cube_scene(count, densities[d], kind, (kind + d) % 4 ? PERIODIC_BOX : NO_BOX));
            end_scope(mark);
        }
    }
}

TEST(cells_far_more_cells_than_points) {
    static const struct {
        uint32_t count, cells[3];
        distribution kind;
    } cases[] = {
        {3, {1 << 20, 1, 1}, SHUFFLED}, {4000, {128, 128, 129}, CLUSTERED}, {200000, {257, 256, 256}, SHUFFLED}};
    for (int c = 0; c < (quick_run() ? 1 : 3); c++) {
        const size_t mark = begin_scope();
        particle_system system = {cases[c].kind, cases[c].count, c, {0}};
        scene input = new_scene(0, 0);
        describe_case("case %d", c);
        for (int a = 0; a < 3; a++) input.options.cell_counts[a] = system.cells[a] = cases[c].cells[a];
        fill_scene(&input, PERIODIC_BOX, system);
        check_scene(context, input);
        end_scope(mark);
    }
}

static void check_millions(cellfold_context *context, uint32_t count, double per_cell, distribution kind,
                           box_kind box) {
    const size_t mark = begin_scope();
    check_scene(context, cube_scene(quick_run() ? count / 64 : count, per_cell, kind, box));
    end_scope(mark);
}

TEST(cells_millions_shuffled) {
    check_millions(context, 1250000, 4, SHUFFLED, PERIODIC_BOX);
    check_millions(context, 6000001, 4, SHUFFLED, PERIODIC_BOX);
}

TEST(cells_millions_coherent) {
    check_millions(context, 1400003, 1, MANY_JUMPERS, PERIODIC_BOX);
    check_millions(context, 3200000, 4, FEW_JUMPERS, OPEN_BOX);
}

TEST(cells_millions_uneven) {
    check_millions(context, 1000000, 4, COINCIDENT, PERIODIC_BOX);
    check_millions(context, 1350000, 18, HALF_BOX, TRICLINIC);
    check_millions(context, 2900000, 4, CLUSTERED, NO_BOX);
}

/* From about 4.2 M points on an H200, shuffled positions travel with their keys. */
GPU_TEST(cells_millions_carried) {
    check_millions(context, 4400001, 1, SHUFFLED, NO_BOX);
    check_millions(context, 4300000, 4, CLUSTERED, TRICLINIC);
    scene input = new_scene(1, 0);
    input.options.index_base = 1;
    fill_scene(&input, PERIODIC_BOX, (particle_system){CLUSTERED, quick_run() ? 30000 : 2300003, 5, {700, 700, 0}});
    check_scene(context, input);
}

/* Nearly ordered points of that many skip a level, until a tile has too many buckets or a bucket too many tiles. */
GPU_TEST(cells_millions_nearly_ordered) {
    check_millions(context, 4500001, 4, FEW_JUMPERS, PERIODIC_BOX);
    check_millions(context, 4300000, 1, COHERENT, TRICLINIC);
    check_millions(context, 4300000, 4, MANY_JUMPERS, OPEN_BOX);
    check_millions(context, 4300000, 4, COINCIDENT, OPEN_BOX);
}

TEST(cells_millions_with_every_option) {
    static const uint32_t placeholder;
    const uint32_t count = quick_run() ? 20000 : 1500000;
    scene input = new_scene(0.7, 0);
    input.layout = STRUCTS, input.unborn = count / 20;
    input.options.index_base = 1, input.options.outside = CELLFOLD_OUTSIDE_BUCKET;
    input.options.live_count = &placeholder;
    fill_scene(&input, OPEN_BOX, (particle_system){COHERENT, count, 1, {3000, 2000, 0}});
    scatter_scene(&input, 1, 8, 1);
    check_scene(context, input);
}
