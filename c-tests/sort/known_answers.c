/* Small cases whose answers are written out, and what a sorter holds. */
#include <math.h>

#include "reference.h"

TEST(sort_puts_floats_in_total_order) {
    float keys[] = {0.0f, NAN, -0.0f, 1, -INFINITY, -NAN, INFINITY, -1e-45f, -2, 0.0f};
    uint32_t ascending[] = {5, 4, 8, 7, 2, 0, 9, 3, 6, 1}, descending[] = {2, 7, 4, 1, 10, 3, 8, 9, 5, 6};
    cellfold_sorter *sorter = new_sorter(context);
    cellfold_sort sort = {.size = sizeof sort, .key_type = CELLFOLD_F32, .count = 10};
    sort.keys = to_context(context, keys, sizeof keys), sort.order = context_memory(context, sizeof ascending);
    CHECK_OK(cellfold_sorter_sort(sorter, &sort, NULL));
    CHECK_BYTES(to_host(context, sort.order, sizeof ascending), ascending, sizeof ascending);
    sort.descending = 1, sort.index_base = 1;
    CHECK_OK(cellfold_sorter_sort(sorter, &sort, NULL));
    CHECK_BYTES(to_host(context, sort.order, sizeof descending), descending, sizeof descending);
    cellfold_sorter_destroy(sorter);
}

TEST(sort_segments_keep_real_maxima_and_equal_keys_in_order) {
    uint32_t keys[] = {9, UINT32_MAX, 0, UINT32_MAX, 7, 7, 2, 1}, offsets[] = {2, 5, 5, 8};
    uint32_t sorted[] = {9, 0, UINT32_MAX, UINT32_MAX, 2, 7, 7, 1}, order[] = {1, 3, 2, 4, 7, 5, 6, 8};
    cellfold_sorter *sorter = new_sorter(context);
    cellfold_sort sort = {.size = sizeof sort, .key_type = CELLFOLD_U32, .count = 8, .index_base = 1};
    sort.keys = sort.sorted_keys = to_context(context, keys, sizeof keys);
    sort.order = context_memory(context, sizeof order);
    cellfold_segments segments = {.size = sizeof segments, .offset_type = CELLFOLD_U32, .count = 3};
    segments.offsets = to_context(context, offsets, sizeof offsets);
    CHECK_OK(cellfold_sorter_sort(sorter, &sort, &segments));
    CHECK_BYTES(to_host(context, sort.keys, sizeof sorted), sorted, sizeof sorted);
    CHECK_BYTES(to_host(context, sort.order, sizeof order), order, sizeof order);
    cellfold_sorter_destroy(sorter);
}

TEST(sort_of_nothing_needs_no_arrays) {
    cellfold_sorter *sorter = new_sorter(context);
    cellfold_sort sort = {.size = sizeof sort, .value_bytes = 8};
    cellfold_segments segments = {.size = sizeof segments};
    CHECK_OK(cellfold_sorter_sort(sorter, &sort, NULL));
    CHECK_OK(cellfold_sorter_sort(sorter, &sort, &segments));
    segments.length = 5;
    CHECK_OK(cellfold_sorter_sort(sorter, &sort, &segments));
    cellfold_sorter_destroy(sorter);
    cellfold_sorter_destroy(NULL);
}

TEST(sort_within_a_reserve_never_grows) {
    size_t most = quick_run() ? 6000 : 150000;
    cellfold_sorter *sorter = new_sorter(context);
    uint64_t reserved, held, *offsets = host_memory((most + 1) * sizeof *offsets);
    CHECK_OK(cellfold_sorter_reserve(sorter, most, CELLFOLD_U64, 8));
    CHECK_OK(cellfold_sorter_bytes_held(sorter, &reserved));
    CHECK(reserved > 0);
    for (uint64_t seed = 0; seed < 16; seed++) {
        sort_case c = random_case(9000 + seed, seed < 8 ? most : most / seed);
        c.type = CELLFOLD_U64;
        if (seed % 2) {
            size_t length = (size_t)1 << seed;
            for (; offsets[c.segment_count] < c.count; c.segment_count++) {
                size_t end = offsets[c.segment_count] + length;
                offsets[c.segment_count + 1] = end < c.count ? end : c.count;
            }
            c.offsets = offsets;
        }
        check_sort(context, sorter, c);
        CHECK_OK(cellfold_sorter_bytes_held(sorter, &held));
        CHECK_EQUAL(held, reserved);
    }
    cellfold_sorter_destroy(sorter);
}
