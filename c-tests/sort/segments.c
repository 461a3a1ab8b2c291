/* Segmented sorts, against the reference. */
#include "reference.h"

/* `lead` keys come before the first segment and `tail` after the last. */
static void check_lengths(cellfold_context *context, cellfold_sorter *sorter, sort_case c, const size_t *lengths,
                          size_t segment_count, size_t lead, size_t tail) {
    uint64_t *offsets = host_memory((segment_count + 1) * sizeof *offsets);
    offsets[0] = lead;
    for (size_t s = 0; s < segment_count; s++) offsets[s + 1] = offsets[s] + lengths[s];
    c.offsets = offsets, c.segment_count = segment_count, c.count = offsets[segment_count] + tail;
    check_sort(context, sorter, c);
}

static void check_length(cellfold_context *context, cellfold_sorter *sorter, uint64_t seed, size_t length) {
    sort_case c = random_case(seed, length * (2 + mix(~seed) % (6000 / length + 2)));
    c.length = length;
    check_sort(context, sorter, c);
}

TEST(sort_segments_of_one_length) {
    cellfold_sorter *sorter = new_sorter(context);
    uint64_t seed = 4000;
    for (size_t length = 1; length <= 130; length += quick_run() ? 15 : 1)
        check_length(context, sorter, seed++, length);
    for (size_t power = 128; power <= (quick_run() ? 1 << 13 : 1 << 16); power *= 2) {
        const size_t lengths[] = {power + 1, power, power - 1, power / 4 * 5 + 1, power / 2 * 3 + 1};
        for (int l = 0; l < (quick_run() ? 1 : 5); l++) check_length(context, sorter, seed++, lengths[l]);
    }
    cellfold_sorter_destroy(sorter);
}

TEST(sort_segments_of_each_size_class_with_every_type_and_payload) {
    size_t lengths[100], count = 0;
    for (size_t length = 0; length < 12; length++) lengths[count++] = length;
    for (size_t power = 8; power <= (quick_run() ? 1 << 11 : 1 << 14); power *= 2)
        lengths[count++] = power + 1, lengths[count++] = power, lengths[count++] = power / 2 * 3 + 1;
    cellfold_sorter *sorter = new_sorter(context);
    for (uint64_t kind = 0; kind < TYPE_COUNT * PAYLOAD_COUNT; kind++) {
        sort_case c = random_case(5000 + kind, 0);
        c.type = key_types[kind % TYPE_COUNT], c.payload = (payload_kind)(kind / TYPE_COUNT);
        c.bits = 8 * bytes_of(c.type), c.shape = kind % 5 < 2 ? EXTREMES : UNIFORM;
        check_lengths(context, sorter, c, lengths, count, 0, 0);
    }
    cellfold_sorter_destroy(sorter);
}

TEST(sort_segments_of_every_length_in_one_call) {
    size_t count = quick_run() ? 150 : 700, *lengths = host_memory(count * sizeof *lengths);
    for (size_t s = 0; s < count; s++) lengths[s] = s * 11 % count;
    cellfold_sorter *sorter = new_sorter(context);
    for (uint64_t kind = 0; kind < 6; kind++) {
        sort_case c = random_case(5500 + kind, 0);
        c.type = kind % 2 ? CELLFOLD_U64 : CELLFOLD_U32, c.payload = kind < 2   ? KEYS_ALONE
                                                                     : kind < 4 ? VALUES_4
                                                                                : ORDER;
        c.bits = kind < 4 ? 8 * bytes_of(c.type) : 17, c.shape = UNIFORM;
        check_lengths(context, sorter, c, lengths, count, 0, 0);
    }
    cellfold_sorter_destroy(sorter);
}

TEST(sort_segments_of_every_shape) {
    const size_t lengths[] = {3, 16, 0, 31, 100, 1000, 64, 5000, 257, 20000};
    cellfold_sorter *sorter = new_sorter(context);
    for (uint64_t kind = 0; kind < (quick_run() ? 1 : 3) * SHAPE_COUNT; kind++) {
        sort_case c = random_case(6000 + kind, 0);
        c.shape = (key_shape)(kind % SHAPE_COUNT);
        check_lengths(context, sorter, c, lengths, sizeof lengths / sizeof *lengths, 0, 0);
    }
    cellfold_sorter_destroy(sorter);
}

TEST(sort_segments_from_empty_to_millions) {
    size_t count = quick_run() ? 500 : 20000, *lengths = host_memory(count * sizeof *lengths);
    for (size_t s = 0; s < count; s++) lengths[s] = mix(s) % ((size_t)1 << s % 8);
    lengths[7] = quick_run() ? 70000 : 2000003, lengths[8] = 30000, lengths[count - 1] = quick_run() ? 9000 : 150000;
    cellfold_sorter *sorter = new_sorter(context);
    sort_case c = {
        .type = CELLFOLD_F32, .bits = 32, .payload = VALUES_4, .placing = IN_PLACE, .offset_type = CELLFOLD_U64};
    check_lengths(context, sorter, c, lengths, count, 0, 0);
    lengths[7] /= 7;
    c.type = CELLFOLD_I64, c.bits = 64, c.shape = CLUSTERS, c.payload = ORDER, c.placing = NO_SORTED_KEYS;
    check_lengths(context, sorter, c, lengths, count, 5, 70000);
    cellfold_sorter_destroy(sorter);
}

TEST(sort_segments_that_are_nearly_all_empty) {
    size_t count = quick_run() ? 5000 : 300000, *lengths = host_memory(count * sizeof *lengths);
    cellfold_sorter *sorter = new_sorter(context);
    check_lengths(context, sorter, random_case(7000, 0), lengths, count, 0, 0);
    check_lengths(context, sorter, random_case(7001, 0), lengths, count, 40, 60);
    lengths[0] = 2, lengths[count / 2] = 50, lengths[count - 1] = 3;
    check_lengths(context, sorter, random_case(7002, 0), lengths, count, 0, 0);
    cellfold_sorter_destroy(sorter);
}

TEST(sort_segments_random_cases) {
    cellfold_sorter *sorter = new_sorter(context);
    for (uint64_t seed = 8000; seed < (quick_run() ? 8010 : 8120); seed++) {
        uint64_t state = ~seed, magnitudes = 2 + seed % 14;
        size_t lengths[3000], count = 1 + random_below(&state, 3000 >> magnitudes / 2);
        for (size_t s = 0; s < count; s++)
            lengths[s] = random_below(&state, (uint64_t)2 << random_below(&state, magnitudes));
        size_t lead = seed % 3 ? 0 : random_below(&state, 3000), tail = seed % 4 ? 0 : random_below(&state, 3000);
        check_lengths(context, sorter, random_case(seed, 0), lengths, count, lead, tail);
    }
    cellfold_sorter_destroy(sorter);
}
