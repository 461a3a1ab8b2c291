/* Sorts of a whole array, against the reference. */
#include "reference.h"

TEST(sort_whole_with_every_type_payload_direction_and_placing) {
    const size_t counts[] = {13, 300, 2500, 9000};
    cellfold_sorter *sorter = new_sorter(context);
    uint64_t seed = 0;
    for (int type = 0; type < TYPE_COUNT; type++)
        for (payload_kind payload = 0; payload < PAYLOAD_COUNT; payload++)
            for (placing_kind placing = 0; placing < (quick_run() ? 1 : PLACING_COUNT); placing++)
                for (uint32_t descending = 0; descending < 2; descending++) {
                    seed++;
                    sort_case c = {.type = key_types[type], .count = counts[mix(seed) % 4], .seed = seed};
                    c.bits = 8 * bytes_of(c.type), c.shape = seed % 3 ? REPEATS : EXTREMES;
                    c.payload = payload, c.placing = placing, c.descending = descending;
                    check_sort(context, sorter, c);
                }
    cellfold_sorter_destroy(sorter);
}

TEST(sort_whole_with_every_count_of_bits) {
    const size_t counts[] = {700, 10000, 40000};
    cellfold_sorter *sorter = new_sorter(context);
    for (uint32_t bits = 0; bits <= 64; bits += quick_run() ? 9 : 1)
        for (uint32_t size = 0; size < (quick_run() ? 2 : 3); size++) {
            sort_case c = random_case(3 * bits + size, counts[size]);
            c.type = key_types[(bits > 32 || c.seed % 4 == 0 ? 3 : 0) + c.seed / 4 % 2];
            c.bits = bits, c.declared = 1, c.shape = UNIFORM;
            check_sort(context, sorter, c);
        }
    cellfold_sorter_destroy(sorter);
}

TEST(sort_whole_at_small_counts_and_around_powers_of_two) {
    cellfold_sorter *sorter = new_sorter(context);
    uint64_t seed = 1000;
    for (size_t count = 0; count < (quick_run() ? 10 : 140); count++)
        check_sort(context, sorter, random_case(seed++, count));
    for (size_t power = 128; power <= (quick_run() ? 1 << 13 : 1 << 20); power *= 2) {
        check_sort(context, sorter, random_case(seed++, power + 1));
        if (power > 1 << 17) continue;
        check_sort(context, sorter, random_case(seed++, power - 1));
        check_sort(context, sorter, random_case(seed++, power));
        for (size_t quarters = 5; quarters < 8; quarters++)
            check_sort(context, sorter, random_case(seed++, power / 4 * quarters + 1));
    }
    cellfold_sorter_destroy(sorter);
}

TEST(sort_whole_keys_of_every_shape) {
    const size_t counts[] = {3000, 40000, 270000};
    cellfold_sorter *sorter = new_sorter(context);
    uint64_t seed = 2000;
    for (key_shape shape = 0; shape < SHAPE_COUNT; shape++)
        for (int size = 0; size < (quick_run() ? 1 : 3); size++)
            for (int wide = 0; wide < 2; wide++) {
                sort_case c = random_case(seed++, counts[size]);
                c.type = key_types[3 * wide + mix(seed) % 3], c.bits = 8 * bytes_of(c.type), c.shape = shape;
                check_sort(context, sorter, c);
            }
    cellfold_sorter_destroy(sorter);
}

TEST(sort_whole_narrow_ranges_around_zero_and_far_from_it) {
    const uint32_t bits[] = {1, 9, 13, 19};
    cellfold_sorter *sorter = new_sorter(context);
    for (uint64_t kind = 0; kind < TYPE_COUNT * 4 * (quick_run() ? 1 : 3); kind++) {
        sort_case c = random_case(2500 + kind, kind % 5 == 0 && !quick_run() ? 140000 : 2000 << kind % 5);
        c.type = key_types[kind % TYPE_COUNT], c.bits = bits[kind / TYPE_COUNT % 4], c.declared = 0;
        uint64_t sign = UINT64_C(1) << (8 * bytes_of(c.type) - 1), place = (kind + kind / 24) % 3;
        if (place == 0) c.bias = -((UINT64_C(1) << c.bits) / 2);
        if (place == 1) c.bias = sign | mix(kind) >> 2;
        if (place == 2) c.scrambled_bits = sign;
        check_sort(context, sorter, c);
    }
    cellfold_sorter_destroy(sorter);
}

TEST(sort_whole_keys_that_repeat_as_on_a_lattice) {
    cellfold_sorter *sorter = new_sorter(context);
    for (uint64_t kind = 0; kind < 2 * PAYLOAD_COUNT; kind++) {
        sort_case c = random_case(2700 + kind, (quick_run() ? 1 << 13 : 1 << (16 + kind % 3)) + 7);
        c.type = kind % 2 ? CELLFOLD_U64 : CELLFOLD_U32, c.payload = (payload_kind)(kind / 2);
        c.bits = 20, c.period = 32u << 2 * (kind % 7);
        check_sort(context, sorter, c);
    }
    cellfold_sorter_destroy(sorter);
}

TEST(sort_whole_millions) {
    cellfold_sorter *sorter = new_sorter(context);
    size_t scale = quick_run() ? 8 : 1;
    sort_case curve = {.type = CELLFOLD_U64, .count = 2200001 / scale, .bits = 63, .declared = 1, .payload = ORDER};
    sort_case cells = {.type = CELLFOLD_U32, .count = 1500000 / scale, .bits = 17, .declared = 1, .payload = VALUES_4};
    cells.placing = IN_PLACE;
    check_sort(context, sorter, curve);
    check_sort(context, sorter, cells);
    cellfold_sorter_destroy(sorter);
}

TEST(sort_whole_random_cases) {
    cellfold_sorter *sorter = new_sorter(context);
    for (uint64_t seed = 3000; seed < (quick_run() ? 3010 : 3120); seed++)
        check_sort(context, sorter, random_case(seed, mix(~seed) % ((size_t)64 << seed % 12)));
    cellfold_sorter_destroy(sorter);
}
