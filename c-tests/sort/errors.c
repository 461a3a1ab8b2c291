/* Bad arguments and bad data: the message names the place, no key is lost, and the sorter still works. */
#include <stdio.h>

#include "reference.h"

typedef struct {
    cellfold_sorter *sorter;
    uint32_t *keys;
    cellfold_sort sort;
} fixture;

/* 12-bit keys to sort in place, each with its index as its value. One key may be too wide. */
static fixture set_up(cellfold_context *context, uint32_t count, uint32_t wide_at) {
    uint32_t *keys = host_memory(4 * count), *values = host_memory(4 * count);
    for (uint32_t i = 0; i < count; i++) keys[i] = i == wide_at ? 4096 : mix(i) % 4096, values[i] = i;
    cellfold_sort sort = {.size = sizeof sort, .key_type = CELLFOLD_U32, .count = count, .value_bytes = 4};
    sort.keys = sort.sorted_keys = to_context(context, keys, 4 * count);
    sort.values = sort.sorted_values = to_context(context, values, 4 * count);
    sort.has_key_bits = 1, sort.key_bits = 12;
    return (fixture){new_sorter(context), keys, sort};
}

static void check_nothing_lost_and_finish(cellfold_context *context, fixture f) {
    size_t count = f.sort.count;
    uint32_t *keys = to_host(context, f.sort.keys, 4 * count), *values = to_host(context, f.sort.values, 4 * count);
    char *seen = host_memory(count);
    for (size_t i = 0; i < count; i++) {
        CHECK(values[i] < count && !seen[values[i]]++);
        CHECK_EQUAL(keys[i], f.keys[values[i]]);
        if (!on_gpu()) CHECK_EQUAL(values[i], i);
    }
    sort_case next = random_case(count, count);
    check_sort(context, f.sorter, next);
    next.length = 10;
    check_sort(context, f.sorter, next);
    cellfold_sorter_destroy(f.sorter);
}

TEST(sort_refuses_a_key_above_the_declared_bits) {
    const uint32_t cases[][2] = {{10, 0},        {3000, 0}, {3000, 4}, {3000, 100}, {30000, 0},      {30000, 5000},
                                 {30000, 15000}, {9000, 0}, {3000, 1}, {200000, 0}, {200000, 100000}};
    for (size_t c = 0; c < (quick_run() ? 9 : 11); c++) {
        uint32_t count = cases[c][0], at = count - count / 3;
        describe_case("%u keys in segments of %u", count, cases[c][1]);
        fixture f = set_up(context, count, at);
        cellfold_segments segments = {.size = sizeof segments, .length = cases[c][1]};
        char words[100];
        snprintf(words, sizeof words, "keys[%u] (counting from 0) is 4096", at);
        CHECK_FAILS(settled(context, cellfold_sorter_sort(f.sorter, &f.sort, segments.length ? &segments : NULL)),
                    CELLFOLD_ERROR_DATA, words);
        check_nothing_lost_and_finish(context, f);
    }
}

TEST(sort_names_the_first_key_that_breaks_the_promise) {
    int64_t keys[] = {0, 0, 5, -1, 0, -7};
    cellfold_sorter *sorter = new_sorter(context);
    cellfold_sort sort = {.size = sizeof sort, .key_type = CELLFOLD_I64, .count = 6, .has_key_bits = 1, .key_bits = 63};
    sort.keys = to_context(context, keys, sizeof keys), sort.sorted_keys = context_memory(context, sizeof keys);
    CHECK_FAILS(settled(context, cellfold_sorter_sort(sorter, &sort, NULL)), CELLFOLD_ERROR_DATA, "keys[3]");
    sort.key_bits = 0;
    CHECK_FAILS(settled(context, cellfold_sorter_sort(sorter, &sort, NULL)), CELLFOLD_ERROR_DATA, "keys[2]");
    CHECK_BYTES(to_host(context, sort.keys, sizeof keys), keys, sizeof keys);
    cellfold_sorter_destroy(sorter);
}

TEST(sort_refuses_offsets_that_descend_or_overrun) {
    const struct {
        uint32_t index_base;
        int64_t offsets[5];
        const char *words;
    } cases[] = {
        {0, {0, 10, 9, 20, 20000}, "offsets[2] (counting from 0) is 9, less than the 10"},
        {0, {0, 900, 100, 800, 20000}, "offsets[2] (counting from 0) is 100, less than the 900"},
        {0, {0, 20000, 0, 20000, 0}, "offsets[2] (counting from 0) is 0, less than the 20000"},
        {0, {0, 10, 20, 30, 20001}, "offsets[4] (counting from 0) is 20001, out of range"},
        {0, {0, 10, 2000000000, 30, 20000}, "offsets[2] (counting from 0) is 2000000000, out of range"},
        {0, {0, -1, 20, 30, 20000}, "offsets[1] (counting from 0) is -1"},
        {1, {0, 10, 20, 30, 20001}, "offsets[0] (counting from 0) is 0, out of range; with 20000 keys use 1 to 20001"},
    };
    for (size_t c = 0; c < sizeof cases / sizeof *cases; c++)
        for (int wide = 0; wide < 2; wide++) {
            describe_case("case %zu, %d-bit offsets", c, wide ? 64 : 32);
            int32_t narrow[5];
            for (int s = 0; s < 5; s++) narrow[s] = (int32_t)cases[c].offsets[s];
            fixture f = set_up(context, 20000, UINT32_MAX);
            f.sort.index_base = cases[c].index_base;
            cellfold_segments segments = {.size = sizeof segments, .count = 4};
            segments.offset_type = wide ? CELLFOLD_I64 : CELLFOLD_I32;
            segments.offsets = wide ? to_context(context, cases[c].offsets, 40) : to_context(context, narrow, 20);
            CHECK_FAILS(settled(context, cellfold_sorter_sort(f.sorter, &f.sort, &segments)), CELLFOLD_ERROR_DATA,
                        cases[c].words);
            check_nothing_lost_and_finish(context, f);
        }
}

TEST(sort_loses_no_key_to_many_overlapping_segments) {
    enum { SEGMENTS = 20000 };
    uint64_t *offsets = host_memory(8 * (SEGMENTS + 1));
    for (uint64_t s = 0; s <= SEGMENTS; s++) offsets[s] = s < 5000 ? s : (s * 7 + mix(s) % 50) % 6000;
    offsets[5000] = 17;
    fixture f = set_up(context, 6000, UINT32_MAX);
    cellfold_segments segments = {.size = sizeof segments, .offset_type = CELLFOLD_U64, .count = SEGMENTS};
    segments.offsets = to_context(context, offsets, 8 * (SEGMENTS + 1));
    CHECK_FAILS(settled(context, cellfold_sorter_sort(f.sorter, &f.sort, &segments)), CELLFOLD_ERROR_DATA,
                "offsets[5000]");
    offsets[3] = (UINT64_C(1) << 32) + 3;
    segments.offsets = to_context(context, offsets, 8 * 11), segments.count = 10;
    CHECK_FAILS(settled(context, cellfold_sorter_sort(f.sorter, &f.sort, &segments)), CELLFOLD_ERROR_DATA,
                "offsets[3] (counting from 0) is 4294967299");
    check_nothing_lost_and_finish(context, f);
}

/* A copy of the fixture's sort, and of `good`, fails after `change`. */
#define CHECK_REFUSED(change, words)                                                                   \
    do {                                                                                               \
        cellfold_sort sort = f.sort;                                                                   \
        cellfold_segments segments = good;                                                             \
        change;                                                                                        \
        CHECK_FAILS(cellfold_sorter_sort(f.sorter, &sort, &segments), CELLFOLD_ERROR_ARGUMENT, words); \
    } while (0)

TEST(sort_refuses_arrays_that_overlap) {
    fixture f = set_up(context, 100, UINT32_MAX);
    uint32_t *keys = f.sort.sorted_keys, *values = f.sort.sorted_values;
    cellfold_segments good = {.size = sizeof good, .length = 10};
    CHECK_REFUSED((sort.count = 50, sort.sorted_keys = keys + 49), "sorted_keys[0] overlaps keys[49]");
    CHECK_REFUSED((sort.count = 50, sort.values = values + 3), "sorted_values[3] overlaps values[0]");
    CHECK_REFUSED(sort.sorted_values = keys, "sorted_values[0] overlaps keys[0]");
    CHECK_REFUSED(sort.sorted_keys = values, "sorted_keys[0] overlaps values[0]");
    CHECK_REFUSED((sort.count = 50, sort.sorted_keys = sort.sorted_values = keys + 50), "overlaps sorted_keys[0]");
    CHECK_REFUSED((sort.values = sort.sorted_values = NULL, sort.value_bytes = 0, sort.order = keys),
                  "order[0] overlaps keys[0]");
    CHECK_REFUSED((segments = (cellfold_segments){sizeof good, CELLFOLD_U32, 2, keys + 97, 0}),
                  "sorted_keys[97] overlaps offsets[0]");
    check_nothing_lost_and_finish(context, f);
}

TEST(sort_refuses_bad_arguments) {
    fixture f = set_up(context, 100, UINT32_MAX);
    cellfold_segments good = {.size = sizeof good, .length = 10};
    CHECK_REFUSED(sort.size = 0, "sort.size is 0");
    CHECK_REFUSED(sort.key_type = 6, "key_type is 6");
    CHECK_REFUSED(sort.keys = NULL, "keys is NULL");
    CHECK_REFUSED(sort.keys = (char *)sort.sorted_keys + 1, "align it to 4 bytes");
    CHECK_REFUSED(sort.values = NULL, "values is NULL");
    CHECK_REFUSED(sort.sorted_values = NULL, "sorted_values is NULL");
    CHECK_REFUSED((sort.values = sort.sorted_values = sort.sorted_keys = NULL, sort.value_bytes = 0),
                  "sorted_keys is NULL");
    CHECK_REFUSED(sort.value_bytes = 0, "value_bytes is 0");
    CHECK_REFUSED(sort.value_bytes = 12, "value_bytes is 12");
    CHECK_REFUSED(sort.order = context_memory(context, 400), "both sort.order and sort.value_bytes");
    CHECK_REFUSED(sort.descending = 2, "descending is 2");
    CHECK_REFUSED(sort.index_base = 2, "index_base is 2");
    CHECK_REFUSED(sort.key_bits = 33, "key_bits is 33");
    CHECK_REFUSED(sort.has_key_bits = 0, "has_key_bits is 0");
    CHECK_REFUSED(sort.key_type = CELLFOLD_F32, "the keys are floats");
    CHECK_REFUSED(sort.reserved = 1, "reserved is 1");
    CHECK_REFUSED(segments.size = 4, "segments.size is 4");
    CHECK_REFUSED(segments.length = 7, "not a multiple of segments.length, 7");
    CHECK_REFUSED(segments.length = 0, "neither a length nor offsets");
    CHECK_REFUSED(segments.count = 9, "segments.count is 9");
    CHECK_REFUSED(segments.offsets = sort.keys, "both a length and offsets");
    good = (cellfold_segments){sizeof good, CELLFOLD_U32, 1, context_memory(context, 8), 0};
    CHECK_REFUSED(segments.offset_type = CELLFOLD_F32, "segments.offset_type is 0");
    CHECK_REFUSED(segments.count = 0, "segments.count is 0");
    CHECK_FAILS(cellfold_sorter_sort(NULL, &f.sort, NULL), CELLFOLD_ERROR_ARGUMENT, "sorter is NULL");
    CHECK_FAILS(cellfold_sorter_sort(f.sorter, NULL, NULL), CELLFOLD_ERROR_ARGUMENT, "sort is NULL");
    check_nothing_lost_and_finish(context, f);
}

TEST(sort_refuses_counts_past_the_limit) {
    fixture f = set_up(context, 100, UINT32_MAX);
    cellfold_sort sort = f.sort;
    cellfold_segments segments = {sizeof segments, CELLFOLD_U32, UINT64_MAX, context_memory(context, 8), 0};
    sort.count = 4000000001;
    CHECK_FAILS(cellfold_sorter_sort(f.sorter, &sort, NULL), CELLFOLD_ERROR_LIMIT, "4000000000");
    CHECK_FAILS(cellfold_sorter_sort(f.sorter, &f.sort, &segments), CELLFOLD_ERROR_LIMIT, "segments.count");
    CHECK_FAILS(cellfold_sorter_reserve(f.sorter, sort.count, CELLFOLD_U32, 0), CELLFOLD_ERROR_LIMIT, "4000000000");
    check_nothing_lost_and_finish(context, f);
}
