/* How much memory a list takes: its scratch, a list that cannot fit, and one with over 2^32 entries. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "listing.h"

/* The bound in docs/performance/neighbors-cpu.md, and what three threads hold at these densities. */
enum { SCRATCH_A_POINT = 200, SCRATCH_OF_THREADS = 1 << 20 };

static listing liquid(distribution kind, uint32_t count, double neighbors) {
    const uint32_t side = (uint32_t)round(cbrt(count / neighbors * 4 / 3 * M_PI));
    listing job = new_listing(new_scene(1, count));
    job.options.keep_images = 0;
    fill_scene(&job.input, PERIODIC_BOX, (particle_system){kind, count, 1, {side, side, side}});
    return job;
}

static uint64_t bytes_held(const cellfold_neighbors *neighbors) {
    uint64_t bytes;
    CHECK_OK(cellfold_neighbors_bytes_held(neighbors, &bytes));
    return bytes;
}

CPU_TEST(neighbors_scratch_follows_the_points_or_half_the_list) {
    const double densities[] = {1e-6, 1, 78, 500};
    for (int way = 0; way < 8; way++) {
        const size_t mark = begin_scope();
        listing job = liquid(SHUFFLED, quick_run() ? 700 : 30000, densities[way / 2]);
        job.options.half = way % 2;
        cellfold_neighbors *neighbors = create_for_listing(context, &job);
        for (int build = 0; build < 3; build++) {
            CHECK_OK(run_listing(context, neighbors, &job, NULL));
            const uint64_t count = job.input.count, list = 4 * neighbors_view(neighbors).pair_count + 8 * count;
            const uint64_t scratch = bytes_held(neighbors) - list;
            describe_case("way %d: %llu bytes a point", way, (unsigned long long)(scratch / count));
            CHECK(scratch <= SCRATCH_A_POINT * count + list / 2 + SCRATCH_OF_THREADS);
            if (densities[way / 2] < 100) CHECK(scratch <= SCRATCH_A_POINT * count + SCRATCH_OF_THREADS);
        }
        cellfold_neighbors_destroy(neighbors);
        end_scope(mark);
    }
}

/* The box is four cutoffs wide, so its size proves nothing. The whole list would take 3.7 TB. */
TEST(neighbors_stop_counting_a_list_that_cannot_fit) {
    if (quick_run()) return;
    const double count = 1e6, each = 65000;
    listing job = liquid(SHUFFLED, (uint32_t)count, each);
    job.options.keep_images = job.options.keep_vectors = job.options.keep_distances = job.options.keep_pairs = 1;
    cellfold_neighbors *neighbors = create_for_listing(context, &job);
    CHECK_FAILS(run_listing(context, neighbors, &job, NULL), CELLFOLD_ERROR_MEMORY, "at least ");
    const double counted = strtod(strstr(cellfold_last_error(), "at least ") + strlen("at least "), NULL);
    CHECK(counted > 0 && counted < count * each / 2);
    CHECK(bytes_held(neighbors) < 400 * count);
    cellfold_neighbors_destroy(neighbors);
}

/* The points coincide, so each row has every other index once, in any order. */
TEST(neighbors_list_over_2_to_the_32_pairs) {
    if (!getenv("CELLFOLD_TEST_LARGE")) skip_test("CELLFOLD_TEST_LARGE, and 17.3 GB of memory");
    const uint64_t count = 65600;
    listing job = new_listing(new_scene(1, count));
    job.options.keep_images = 0;
    cellfold_neighbors *neighbors = create_for_listing(context, &job);
    CHECK_OK(run_listing(context, neighbors, &job, NULL));
    const cellfold_neighbors_view view = neighbors_view(neighbors);
    CHECK_EQUAL(view.pair_count, count * (count - 1));
    const uint64_t *offsets = to_host(context, view.offsets, 8 * (count + 1));
    uint32_t *row = host_memory(4 * count);
    uint64_t all = 0;
    for (uint64_t j = 0; j < count; j++) all += j * (j + count);
    for (uint64_t i = 0; i < count; i++) {
        CHECK_EQUAL(offsets[i + 1], (i + 1) * (count - 1));
        if (i % 61 && i < count - 200) continue;
        CHECK_OK(cellfold_download(context, view.indices + offsets[i], 4 * (count - 1), row));
        uint64_t sum = i * (i + count);
        for (uint64_t at = 0; at < count - 1; at++) sum += row[at] * (row[at] + count);
        CHECK_EQUAL(sum, all);
    }
    cellfold_neighbors_destroy(neighbors);
}
