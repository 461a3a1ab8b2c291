/* Budgets, and builds that fail. */
#include <math.h>
#include <stdio.h>

#include "cloud.h"

static int do_nothing(void *user, const cellfold_chunk_arrays *arrays) { return (void)user, (void)arrays, 0; }

TEST(partition_stays_within_a_budget_of_bytes) {
    const cloud system = cloud_uniform(quick_run() ? 3000 : 40000);
    const size_t count = system.points.count;
    cellfold_array array = {sizeof array, 7, host_memory(8 * count), host_memory(8 * count), 0, 0};
    const cellfold_stream_job job = {sizeof job, 1, &array, do_nothing, NULL, NULL, 0};
    for (uint32_t scratch = 0; scratch <= 100; scratch += 100) {
        const cellfold_partition_options options = {
            .size = sizeof options, .max_bytes = 30 * count + 1, .array_bytes = 14, .scratch_bytes = scratch};
        cellfold_partition *partition = cloud_partition(context, &system, 0.4, options);
        uint64_t held;
        array.element_bytes = 7;
        CHECK_OK(cellfold_partition_stream(partition, &system.points, &job, NULL));
        CHECK_OK(cellfold_partition_bytes_held(partition, &held));
        const uint64_t largest = cloud_view(partition).largest_count;
        CHECK(held >= largest * (12 + 8 + 14) && held + scratch * largest <= options.max_bytes);
        CHECK(largest * (2 * (12 + 8 + 14) + scratch) > options.max_bytes / 2);
        array.element_bytes = 8;
        CHECK_FAILS(cellfold_partition_stream(partition, &system.points, &job, NULL), CELLFOLD_ERROR_ARGUMENT,
                    "set it to 16");
        cellfold_partition_destroy(partition);
    }
}

/* The build fails, and the sizes in its message and its view work. Gives the particles. */
static uint64_t check_advice(cellfold_context *context, const cloud *system, double halo,
                             cellfold_partition_options options) {
    cellfold_partition *partition;
    char advice[80];
    CHECK_OK(cellfold_partition_create(context, halo, &options, &partition));
    CHECK_EQUAL(cellfold_partition_build(partition, &system->points, &system->box), CELLFOLD_ERROR_LIMIT);
    const cellfold_partition_view view = cloud_view(partition);
    uint64_t *limit = options.max_bytes ? &options.max_bytes : &options.max_particles;
    const uint64_t needed = options.max_bytes ? view.needed_bytes : view.needed_particles;
    snprintf(advice, sizeof advice, "from %llu to %llu", (unsigned long long)*limit, (unsigned long long)needed);
    CHECK_FAILS(cellfold_partition_build(partition, &system->points, &system->box), CELLFOLD_ERROR_LIMIT, advice);
    CHECK(view.count == 0 && view.chunk_count == 0);
    cellfold_partition_destroy(partition);

    *limit = needed;
    partition = cloud_partition(context, system, halo, options);
    check_ownership(partition, system, view.needed_particles + (options.max_bytes ? 31 : 0));
    CHECK_EQUAL(cloud_view(partition).needed_particles, 0);
    cellfold_partition_destroy(partition);
    return view.needed_particles;
}

TEST(partition_budget_too_small_gets_a_size_that_works) {
    const cloud system = cloud_uniform(quick_run() ? 1000 : 4000);
    /* A sphere of this halo holds 14 particles on average. */
    const uint64_t needed = check_advice(context, &system, 1.5, cloud_options(10));
    CHECK(needed > 14 && needed < 250);
    cellfold_partition_options options = {.size = sizeof options, .max_bytes = 4000, .array_bytes = 4};
    check_advice(context, &system, 1.5, options);
    options.max_bytes = 4; /* as if it were in gigabytes */
    check_advice(context, &system, 1.5, options);
}

TEST(partition_keeps_coincident_points_together) {
    const uint64_t count = quick_run() ? 500 : 50000;
    for (int c = 0; c < 4; c++) {
        const cellfold_box box = cloud_cube(10, c % 2);
        double *xyz = cloud_positions(COINCIDENT, count, 1, 3, &box);
        xyz[0] = xyz[0] < 5 ? xyz[0] + 4 : xyz[0] - 4;
        const cloud system = cloud_of(xyz, count, 3, CELLFOLD_F32, TUPLES, box);
        CHECK_EQUAL(check_advice(context, &system, c / 2 * 0.1, cloud_options(100)), count - 1);
    }
}

TEST(partition_names_the_first_bad_point) {
    const uint64_t count = quick_run() ? 1000 : 100000;
    cloud system = cloud_uniform(count);
    cellfold_partition_options options = cloud_options(count / 2);
    options.max_bytes = 4 << 20;
    cellfold_partition *partition = cloud_partition(context, &system, 0.5, options);
    float *xyz = (float *)system.points.x;
    char words[80];
    xyz[3 * (count - 1)] = NAN, xyz[3 * (count / 2) + 2] = INFINITY;
    snprintf(words, sizeof words, "point %d (counting from 0) has z = inf", (int)count / 2);
    CHECK_FAILS(cellfold_partition_build(partition, &system.points, &system.box), CELLFOLD_ERROR_DATA, words);
    CHECK_FAILS(cellfold_partition_build(partition, &system.points, NULL), CELLFOLD_ERROR_DATA, words);
    CHECK_EQUAL(cloud_view(partition).chunk_count, 0);
    system.points.count = count / 2;
    CHECK_OK(cellfold_partition_build(partition, &system.points, &system.box));
    check_ownership(partition, &system, count / 2);
    cellfold_partition_destroy(partition);
}

TEST(partition_of_nothing_streams_nothing) {
    const cloud none = {.points = {.size = sizeof none.points}, .box = cloud_cube(1, 1)};
    const cellfold_stream_job job = {.size = sizeof job, .process = do_nothing};
    cellfold_partition *partition = cloud_partition(context, &none, 1, cloud_options(10));
    cellfold_chunk chunk = {.size = sizeof chunk};
    uint64_t complete = 1;
    CHECK_OK(cellfold_partition_stream(partition, &none.points, &job, &complete));
    CHECK(complete == 0 && cloud_view(partition).chunk_count == 0);
    CHECK_FAILS(cellfold_partition_get_chunk(partition, 0, &chunk), CELLFOLD_ERROR_ARGUMENT, "number is 0");
    cellfold_partition_destroy(partition);
}

TEST(partition_refuses_bad_arguments) {
    cellfold_partition_options options = cloud_options(0);
    cellfold_partition *partition;
    CHECK_FAILS(cellfold_partition_create(context, 1, NULL, &partition), CELLFOLD_ERROR_ARGUMENT, "options is NULL");
    CHECK_FAILS(cellfold_partition_create(context, 1, &options, &partition), CELLFOLD_ERROR_ARGUMENT, "both 0");
    options.max_bytes = 100000;
    CHECK_FAILS(cellfold_partition_create(context, -1, &options, &partition), CELLFOLD_ERROR_ARGUMENT, "halo is -1");
    CHECK_FAILS(cellfold_partition_create(context, NAN, &options, &partition), CELLFOLD_ERROR_ARGUMENT, "halo is NaN");
    options.method = 3;
    CHECK_FAILS(cellfold_partition_create(context, 1, &options, &partition), CELLFOLD_ERROR_ARGUMENT, "method is 3");

    cloud system = cloud_uniform(1000);
    options.method = CELLFOLD_PARTITION_GPU;
    if (on_gpu()) {
        CHECK_OK(cellfold_partition_create(context, 1, &options, &partition));
        CHECK_FAILS(cellfold_partition_build(partition, &system.points, NULL), CELLFOLD_ERROR_MEMORY,
                    "at least 4194304");
        cellfold_partition_destroy(partition);
    } else {
        CHECK_FAILS(cellfold_partition_create(context, 1, &options, &partition), CELLFOLD_ERROR_ARGUMENT,
                    "a CUDA context");
    }
    options.method = CELLFOLD_PARTITION_DEFAULT;
    CHECK_OK(cellfold_partition_create(context, 161, &options, &partition));
    CHECK_FAILS(cellfold_partition_build(partition, &system.points, &system.box), CELLFOLD_ERROR_LIMIT,
                "over 16 times");
    CHECK_FAILS(cellfold_partition_build(partition, NULL, NULL), CELLFOLD_ERROR_ARGUMENT, "points is NULL");
    system.points.count = UINT64_MAX;
    CHECK_FAILS(cellfold_partition_build(partition, &system.points, NULL), CELLFOLD_ERROR_LIMIT, "points.count");
    cellfold_partition_destroy(partition);
}
