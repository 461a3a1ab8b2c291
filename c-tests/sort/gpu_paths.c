/* The sizes at which the GPU changes method. */
#include "reference.h"

/* A block holds a whole number of warps' keys: 512 narrow ones or 384 wide ones each, as many as the card has room for.
 */
GPU_TEST(sort_around_every_size_of_tile) {
    cellfold_sorter *sorter = new_sorter(context);
    uint64_t seed = 9000;
    for (int wide = 0; wide < 2; wide++)
        for (size_t warps = 16; warps >= (quick_run() ? 16 : 6); warps--)
            for (int kind = 0; kind < 6; kind++) {
                size_t length = warps * (wide ? 384 : 512) + kind % 2;
                sort_case c = random_case(seed++, kind < 2 ? length : 3 * length);
                c.type = wide ? CELLFOLD_U64 : CELLFOLD_U32, c.bits = wide ? 64 : 32;
                c.length = kind < 2 ? 0 : length, c.payload = kind < 4 ? VALUES_8 : VALUES_4;
                check_sort(context, sorter, c);
            }
    cellfold_sorter_destroy(sorter);
}

/* A short array is ranked by counting, up to a length that follows from the card. */
GPU_TEST(sort_short_arrays_of_any_length) {
    cellfold_sorter *sorter = new_sorter(context);
    for (uint64_t seed = 0; seed < (quick_run() ? 6 : 150); seed++)
        check_sort(context, sorter, random_case(9300 + seed, 1 + mix(seed) % (seed % 3 ? 18000 : 600)));
    cellfold_sorter_destroy(sorter);
}

GPU_TEST(sort_keys_alone_in_short_uneven_segments) {
    enum { SEGMENTS = 700 };
    uint64_t *offsets = host_memory((SEGMENTS + 1) * sizeof *offsets), seed = 9500;
    cellfold_sorter *sorter = new_sorter(context);
    for (uint64_t longest = 4; longest <= 512; longest *= 2)
        for (int type = 0; type < (quick_run() ? 2 : TYPE_COUNT); type++, seed++) {
            offsets[0] = type;
            for (int s = 0; s < SEGMENTS; s++) {
                uint64_t dice = mix(seed * SEGMENTS + s);
                offsets[s + 1] = offsets[s] + (dice % 10 ? longest - (dice >> 8) % (longest / 2) : 0);
            }
            sort_case c = random_case(seed, offsets[SEGMENTS] + 3);
            c.type = key_types[quick_run() ? 4 * type : type], c.bits = 8 * bytes_of(c.type);
            c.payload = KEYS_ALONE, c.offsets = offsets, c.segment_count = SEGMENTS;
            check_sort(context, sorter, c);
        }
    cellfold_sorter_destroy(sorter);
}

TEST(sort_of_keys_alone_names_a_wide_key_in_a_short_segment) {
    enum { COUNT = 3000, WIDE_AT = 1234 };
    uint32_t *keys = host_memory(4 * COUNT);
    for (uint32_t i = 0; i < COUNT; i++) keys[i] = i == WIDE_AT ? UINT32_MAX : mix(i) % 4096;
    cellfold_sorter *sorter = new_sorter(context);
    const uint64_t lengths[] = {3, 20, 100};
    for (uint32_t kind = 0; kind < 6; kind++) {
        cellfold_sort sort = {.size = sizeof sort, .key_type = CELLFOLD_U32, .count = COUNT, .descending = kind % 2};
        sort.keys = sort.sorted_keys = to_context(context, keys, 4 * COUNT), sort.has_key_bits = 1, sort.key_bits = 12;
        cellfold_segments segments = {.size = sizeof segments, .length = lengths[kind / 2]};
        CHECK_FAILS(settled(context, cellfold_sorter_sort(sorter, &sort, &segments)), CELLFOLD_ERROR_DATA,
                    "keys[1234]");
        uint32_t *left = to_host(context, sort.keys, 4 * COUNT);
        uint64_t difference = 0;
        for (uint32_t i = 0; i < COUNT; i++) difference += mix(left[i]) - mix(keys[i]);
        CHECK_EQUAL(difference, 0);
    }
    cellfold_sorter_destroy(sorter);
}

/* Uneven keys take several levels, recounts and copies. From 12,288 keys for each block of the card, blocks share their
 * tiles out. */
GPU_TEST(sort_uneven_keys_in_small_and_large_levels) {
    const key_shape shapes[] = {LOG_UNIFORM, SPARSE_BITS, ONE_HEAVY_VALUE, CLUSTERS, OUTLIERS, EXTREMES};
    cellfold_sorter *sorter = new_sorter(context);
    for (uint64_t kind = 0; kind < 12; kind++) {
        sort_case c = random_case(9800 + kind, 0);
        c.type = kind % 2 ? CELLFOLD_U64 : CELLFOLD_U32, c.bits = 8 * bytes_of(c.type);
        c.shape = shapes[kind / 2], c.descending = 0, c.count = 70000;
        check_sort(context, sorter, c);
        c.count = 3400000;
        if (kind == 0 || (!quick_run() && kind % 3 == 0)) check_sort(context, sorter, c);
    }
    cellfold_sorter_destroy(sorter);
}

/* From 2^18 keys, a sample chooses a window. The keys that it misses lie on either side. */
GPU_TEST(sort_keys_that_mostly_lie_in_a_window) {
    const key_shape shapes[] = {ONE_HEAVY_VALUE, OUTLIERS, CLUSTERS, EXTREMES, ALL_EQUAL, LOG_UNIFORM};
    cellfold_sorter *sorter = new_sorter(context);
    for (uint64_t kind = 0; kind < (quick_run() ? 2 : 48); kind++) {
        sort_case c = random_case(9900 + kind, 270000);
        c.shape = shapes[kind % 6], c.descending = kind / 6 % 2;
        check_sort(context, sorter, c);
    }
    cellfold_sorter_destroy(sorter);
}
