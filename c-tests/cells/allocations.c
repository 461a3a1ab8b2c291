/* What a list asks of the host's allocator. rules.mk has the linker send the library's calls here. */
#include <errno.h>
#include <sys/mman.h>

#include "scene.h"

/* Less than this is bookkeeping, not a buffer. */
enum { BUFFER_BYTES = 16384 };

/* While watching, buffers are counted and the one with this number is refused. */
static int watching, buffers, refused;

static int is_refused(size_t bytes) {
    return bytes >= BUFFER_BYTES && watching && __atomic_add_fetch(&buffers, 1, __ATOMIC_RELAXED) == refused;
}

#define WRAP(type, name, parameters, arguments, bytes, failure) \
    type __real_##name parameters;                              \
    type __wrap_##name parameters { return is_refused(bytes) ? failure : __real_##name arguments; }

WRAP(void *, malloc, (size_t bytes), (bytes), bytes, NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), (count * size), NULL)
WRAP(void *, realloc, (void *old, size_t bytes), (old, bytes), bytes, NULL)
WRAP(int, posix_memalign, (void **memory, size_t alignment, size_t bytes), (memory, alignment, bytes), bytes, ENOMEM)
WRAP(void *, mmap, (void *at, size_t bytes, int access, int kind, int file, off_t offset),
     (at, bytes, access, kind, file, offset), bytes, MAP_FAILED)

static cellfold_status watched_build(cellfold_context *context, cellfold_cells *cells, const scene *input, int refuse) {
    const cellfold_points points = scene_points(context, input);
    watching = 1, buffers = 0, refused = refuse;
    const cellfold_status status = cellfold_cells_build(cells, &points, &input->box);
    watching = 0;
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
    CHECK(refused > 4);
}
