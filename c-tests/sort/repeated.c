/* Keys alone that mostly repeat a few values, which the CPU counts and does not move. */
#include <stdlib.h>

#include "reference.h"

TEST(sort_keys_alone_that_repeat_a_few_values) {
    const key_shape shapes[] = {FEW_VALUES, ONE_HEAVY_VALUE, EXTREMES};
    const size_t counts[] = {8192, 8193, 20001, 400003};
    cellfold_sorter *sorter = new_sorter(context);
    for (uint64_t seed = 0; seed < (quick_run() ? 6 : 72); seed++) {
        sort_case c = {.type = key_types[seed % TYPE_COUNT], .shape = shapes[seed / TYPE_COUNT % 3], .seed = seed};
        c.bits = 8 * bytes_of(c.type), c.count = counts[mix(seed) % (quick_run() || seed % 5 ? 3 : 4)];
        c.descending = seed / 18 % 2, c.placing = seed / 36 ? IN_PLACE : APART;
        check_sort(context, sorter, c);
    }
    cellfold_sorter_destroy(sorter);
}

TEST(sort_keys_alone_that_repeat_within_long_segments) {
    cellfold_sorter *sorter = new_sorter(context);
    for (uint64_t seed = 0; seed < (quick_run() ? 1 : 8); seed++) {
        sort_case c = {.type = key_types[seed % TYPE_COUNT], .seed = seed, .length = seed < 6 ? 9000 : 300000};
        c.bits = 8 * bytes_of(c.type), c.shape = seed % 3 ? ONE_HEAVY_VALUE : FEW_VALUES;
        c.segment_count = seed < 6 ? 9 : 2, c.count = c.segment_count * c.length;
        c.placing = seed % 2 ? IN_PLACE : APART;
        check_sort(context, sorter, c);
    }
    cellfold_sorter_destroy(sorter);
}

static int compare_keys(const void *a, const void *b) {
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

/* With an odd seed, the keys that are left over repeat in their turn. */
TEST(sort_keys_alone_at_every_share_of_repeats) {
    enum { COUNT = 40000 };
    static uint32_t keys[COUNT];
    cellfold_sorter *sorter = new_sorter(context);
    cellfold_sort sort = {.size = sizeof sort, .key_type = CELLFOLD_U32, .count = COUNT};
    for (uint64_t seed = 0; seed < (quick_run() ? 2 : 40); seed++) {
        uint64_t values = 1 + seed % 14, percent = seed % 4 ? 100 - seed : 0;
        for (uint64_t i = 0; i < COUNT; i++) {
            uint64_t r = mix(mix(seed) + i), value = (r >> 8) % values;
            keys[i] = (uint32_t)mix(r % 100 < percent ? value : seed % 2 ? 100 + value % 2 : r);
        }
        /* Only the places that the CPU samples repeat. */
        for (uint32_t draw = 0; draw < 32 && percent == 0; draw++)
            keys[(uint64_t)(draw * 0x9e3779b9u) * COUNT >> 32] = 7;
        sort.keys = sort.sorted_keys = to_context(context, keys, sizeof keys);
        CHECK_OK(cellfold_sorter_sort(sorter, &sort, NULL));
        qsort(keys, COUNT, sizeof *keys, compare_keys);
        CHECK_BYTES(to_host(context, sort.keys, sizeof keys), keys, sizeof keys);
    }
    cellfold_sorter_destroy(sorter);
}
