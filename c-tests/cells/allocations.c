/* What a list asks of the host's allocator. */
#include "context/allocator.h"
#include "scene.h"

/* Those that the last watched build asked for. */
static int buffers;

static cellfold_status watched_build(cellfold_context *context, cellfold_cells *cells, const scene *input, int refuse) {
    const cellfold_points points = scene_points(context, input);
    watch_buffers(refuse);
    const cellfold_status status = cellfold_cells_build(cells, &points, &input->box);
    buffers = stop_watching_buffers();
    return status;
}

static scene watched_scene(int turn) {
    scene input = new_scene(1, 0);
    const uint32_t count = (quick_run() ? 20000 : 200000) - 1000 * turn, side = 2 << turn;
    fill_scene(&input, turn % 2 ? SLAB : TRICLINIC, (particle_system){turn, count, turn, {side, side, side}});
    return input;
}

TEST(cells_warm_builds_allocate_no_buffer) {
    scene input = watched_scene(0);
    cellfold_cells *cells = create_for_scene(context, &input);
    CHECK_OK(cellfold_cells_reserve(cells, input.count, input.scalar));
    for (int turn = 0; turn < DISTRIBUTION_COUNT; turn++) {
        input = watched_scene(turn);
        CHECK_OK(watched_build(context, cells, &input, 0));
        CHECK_EQUAL(buffers, 0);
    }
    cellfold_cells_destroy(cells);
}

CPU_TEST(cells_out_of_host_memory_at_each_buffer) {
    scene input = watched_scene(4), small = input;
    small.count = 100;
    for (int refuse = 1;; refuse++) {
        const size_t mark = begin_scope();
        uint64_t bytes;
        cellfold_cells *cells = create_for_scene(context, &input);
        describe_case("buffer %d", refuse);
        CHECK_OK(build_scene(context, cells, &small));
        const cellfold_status status = watched_build(context, cells, &input, refuse);
        if (status != CELLFOLD_OK) {
            CHECK_FAILS(status, CELLFOLD_ERROR_MEMORY, "bytes of host memory");
            check_empty(context, cells, cells_view(cells));
            CHECK_OK(cellfold_cells_bytes_held(cells, &bytes));
            CHECK(bytes < input.count);
            CHECK_OK(build_scene(context, cells, &input));
        }
        check_built_scene(context, cells, &input);
        cellfold_cells_destroy(cells);
        end_scope(mark);
        if (buffers < refuse) break;
    }
    CHECK(buffers > 3);
}
