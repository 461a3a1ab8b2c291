/* Calls to the handles that take keys, orders and indices. */
#include <string.h>

#include "session.h"

static size_t scalar_bytes(cellfold_scalar scalar) { return scalar == CELLFOLD_F64 || scalar >= CELLFOLD_U64 ? 8 : 4; }

/* Perhaps overwrites an entry with another index, or with one out of range. */
static void spoil_indices(session *s, const test_array *a, size_t count, size_t bytes, uint64_t limit) {
    while (strikes(s, 7)) {
        const uint64_t values[] = {draw(s, limit), draw(s, limit),    0,         limit,     limit + 1,
                                   1u << 31,       UINT64_C(1) << 32, INT64_MAX, UINT64_MAX};
        set_integer(a, draw(s, count), bytes, PICK(s, values));
    }
}

/* `parts + 1` offsets that ascend from 0 to at most `count`. */
static uint32_t *draw_cuts(session *s, uint32_t count, uint32_t parts) {
    uint32_t *cuts = step_memory(s, 4 * ((size_t)parts + 1));
    for (uint32_t part = 1; part <= parts; part++) {
        const uint32_t cut = cuts[part - 1] + (uint32_t)draw(s, 2 * count / parts + 2);
        cuts[part] = cut < count ? cut : count;
    }
    return cuts;
}

static uint32_t pick_parts(session *s, uint32_t count) {
    const uint32_t parts[] = {1, 2, 9, count / 50, count / 3, count + 3, 0};
    return PICK(s, parts);
}

static test_array offsets_array(session *s, const uint32_t *offsets, size_t count, size_t bytes, uint32_t base,
                                uint64_t limit) {
    test_array array = packed_array(s, count, bytes);
    for (size_t i = 0; i < count; i++) set_integer(&array, i, bytes, (uint64_t)offsets[i] + base);
    spoil_indices(s, &array, count, bytes, limit);
    place(s, &array);
    return array;
}

static void create_sorter(session *s, subject *it) {
    CALL(s, cellfold_sorter_create(s->context, (cellfold_sorter **)&it->handle));
}

static void reserve_sorter(session *s, subject *it) {
    const uint64_t count = or_too_many(s, pick_count(s));
    const uint32_t key_type = or_unknown(s, pick(s, 6)), value_bytes = or_unknown(s, 4 * pick(s, 3));
    CALL(s, cellfold_sorter_reserve(it->handle, count, key_type, value_bytes));
}

static void sort_keys(session *s, subject *it) {
    static const uint32_t widths[] = {64, 64, 31, 20, 9, 1, 0};
    const uint32_t count = pick_count(s), type = pick(s, 6), bits = PICK(s, widths), base = pick(s, 2);
    const uint32_t carries = pick(s, 4), value_bytes = carries == 2 ? 8 : 4, in_place = pick(s, 2);
    const size_t key_bytes = scalar_bytes(type);
    test_array keys = packed_array(s, count, key_bytes), values = packed_array(s, count, value_bytes);
    test_array sorted_keys = packed_array(s, count, key_bytes), sorted_values = packed_array(s, count, value_bytes);
    for (uint32_t i = 0; i < count; i++)
        set_integer(&keys, i, key_bytes, bits == 64 ? random_bits(&s->random) : draw(s, 1u << bits));
    spoil_indices(s, &keys, count, key_bytes, count);
    fill_randomly(s, &values);
    cellfold_sort sort = {or_bad_size(s, sizeof sort), or_unknown(s, type),
                          or_too_many(s, count),       place(s, &keys),
                          .descending = pick_flag(s),  .index_base = or_unknown(s, base),
                          .reserved = or_unknown(s, 0)};
    sort.sorted_keys = in_place ? keys.in_context : carries && pick(s, 3) == 2 ? NULL : place(s, &sorted_keys);
    if (carries == 3) sort.order = place(s, &sorted_values);
    if (carries == 1 || carries == 2) {
        sort.values = place(s, &values), sort.value_bytes = or_unknown(s, value_bytes);
        sort.sorted_values = in_place ? values.in_context : place(s, &sorted_values);
    }
    if (type >= CELLFOLD_U32 && bits < 64 && pick(s, 2)) sort.has_key_bits = 1, sort.key_bits = or_unknown(s, bits);

    const uint32_t division = pick(s, 4);
    cellfold_segments segments = {.size = or_bad_size(s, sizeof segments)};
    if (division == 1) {
        segments.length = 1 + draw(s, count);
        if (!strikes(s, 8))
            while (count % segments.length) segments.length--;
        segments.length = or_too_many(s, segments.length);
    } else if (division == 2) {
        const uint32_t parts = pick_parts(s, count), offset_type = CELLFOLD_U32 + pick(s, 4);
        segments.offsets =
            offsets_array(s, draw_cuts(s, count, parts), parts + 1, scalar_bytes(offset_type), base, count).in_context;
        segments.offset_type = or_unknown(s, offset_type), segments.count = or_too_many(s, parts);
    }
    CALL(s, cellfold_sorter_sort(it->handle, &sort, division == 1 || division == 2 ? &segments : NULL));
    if (s->status != CELLFOLD_OK) return;
    note_fetched(s, "the keys", sort.sorted_keys, count * key_bytes);
    note_fetched(s, "the values", sort.order ? sort.order : sort.sorted_values, (size_t)count * value_bytes);
}

static void destroy_sorter(void *handle) { cellfold_sorter_destroy(handle); }

const handle_kind sorter_kind = {create_sorter, reserve_sorter, sort_keys, NULL, destroy_sorter};

static const uint32_t element_sizes[] = {4, 8, 12, 16, 1, 3, 24, 50};

static void create_reorderer(session *s, subject *it) {
    CALL(s, cellfold_reorderer_create(s->context, (cellfold_reorderer **)&it->handle));
}

static void reserve_reorderer(session *s, subject *it) {
    const uint64_t count = or_too_many(s, pick_count(s));
    const uint32_t element_bytes = or_unknown(s, PICK(s, element_sizes));
    CALL(s, cellfold_reorderer_reserve(it->handle, count, element_bytes));
}

static void apply_order(session *s, subject *it) {
    const uint32_t sources = pick_count(s), is_partial = pick(s, 5) == 4,
                   count = is_partial ? (uint32_t)draw(s, sources) : sources;
    const uint32_t entry_bytes = 4 << pick(s, 2), base = pick(s, 2), array_count = pick(s, 4), list_count = pick(s, 2);
    const test_array entries = offsets_array(s, draw_permutation(s, sources), count, entry_bytes, base, sources);
    const cellfold_order order = {
        or_bad_size(s, sizeof order), or_unknown(s, entry_bytes), or_too_many(s, count), entries.in_context,
        or_too_many(s, sources),      or_unknown(s, base),        pick_flag(s)};
    cellfold_array arrays[3];
    test_array outputs[3];
    for (uint32_t a = 0; a < array_count; a++) {
        const uint32_t bytes = PICK(s, element_sizes), in_place = is_partial ? (uint32_t)strikes(s, 30) : pick(s, 2);
        test_array from = strided_array(s, sources, bytes, pick(s, 2) ? 4 : 1);
        fill_randomly(s, &from);
        const void *first = place(s, &from);
        outputs[a] = in_place ? from : strided_array(s, sources, bytes, 4);
        arrays[a] = (cellfold_array){or_bad_size(s, sizeof *arrays),
                                     strikes(s, 100) ? 0 - pick(s, 2) : bytes,
                                     first,
                                     place(s, &outputs[a]),
                                     from.stride,
                                     outputs[a].stride};
    }

    const uint32_t records = list_count ? pick_count(s) : 0, width = 1 + pick(s, 3), index_bytes = 4 << pick(s, 2),
                   list_base = pick(s, 2);
    const uint32_t has_none = is_partial || !sources ? !strikes(s, 10) : pick(s, 2);
    test_array indices = strided_array(s, records, width * index_bytes, index_bytes), column = indices;
    for (uint32_t w = 0; w < width; w++, column.first_at += index_bytes)
        for (uint32_t i = 0; i < records; i++)
            set_integer(&column, i, index_bytes, draw(s, sources + has_none) - has_none + list_base);
    spoil_indices(s, &indices, records, index_bytes, sources);
    const cellfold_index_list list = {or_bad_size(s, sizeof list),
                                      or_unknown(s, index_bytes),
                                      or_too_many(s, records),
                                      place(s, &indices),
                                      indices.stride,
                                      (int64_t)or_too_many(s, has_none ? (uint64_t)list_base - 1 : 0),
                                      or_unknown(s, has_none),
                                      strikes(s, 100) ? 65537 : width,
                                      or_unknown(s, list_base),
                                      or_unknown(s, 0)};
    CALL(s, cellfold_reorderer_apply(it->handle, &order, arrays, array_count, &list, list_count));
    for (uint32_t a = 0; a < array_count; a++) note_fetched(s, "an array", outputs[a].in_context, outputs[a].bytes);
    note_fetched(s, "the list", indices.in_context, indices.bytes);
}

static void destroy_reorderer(void *handle) { cellfold_reorderer_destroy(handle); }

const handle_kind reorderer_kind = {create_reorderer, reserve_reorderer, apply_order, NULL, destroy_reorderer};

static void create_lists(session *s, subject *it) {
    const cellfold_lists_options options = {or_bad_size(s, sizeof options), pick_flag(s), pick_flag(s)};
    CALL(s, cellfold_lists_create(s->context, &options, (cellfold_lists **)&it->handle));
}

static void reserve_lists(session *s, subject *it) {
    const uint64_t count = or_too_many(s, pick_count(s)), list_count = or_too_many(s, pick_count(s));
    CALL(s, cellfold_lists_reserve(it->handle, count, list_count));
}

static void flatten_and_link(session *s, subject *it) {
    const uint32_t count = pick_count(s), parts = pick_parts(s, count), scalar = CELLFOLD_U32 + pick(s, 4),
                   base = pick(s, 2);
    const uint32_t *order = draw_permutation(s, count), *start = draw_cuts(s, count, parts);
    const size_t bytes = scalar_bytes(scalar);
    const uint64_t end = strikes(s, 20) ? draw(s, count + 2) : or_too_many(s, (uint64_t)base - 1);
    test_array next = strided_array(s, count, bytes, bytes), heads = strided_array(s, parts, bytes, bytes);
    for (uint32_t i = 0; i < count; i++) set_integer(&next, i, bytes, end);
    for (uint32_t part = 0; part < parts; part++) {
        set_integer(&heads, part, bytes, start[part] < start[part + 1] ? order[start[part]] + base : end);
        for (uint32_t at = start[part]; at + 1 < start[part + 1]; at++)
            set_integer(&next, order[at], bytes, order[at + 1] + base);
    }
    spoil_indices(s, &next, count, bytes, count), spoil_indices(s, &heads, parts, bytes, count);
    cellfold_links links = {or_bad_size(s, sizeof links),
                            or_unknown(s, scalar),
                            or_too_many(s, count),
                            place(s, &next),
                            next.stride,
                            .end = (int64_t)end,
                            .index_base = or_unknown(s, base),
                            .reserved = or_unknown(s, 0)};
    if (pick(s, 4))
        links.list_count = or_too_many(s, parts), links.heads = place(s, &heads), links.heads_stride = heads.stride;
    BUILD(s, cellfold_lists_flatten(it->handle, &links));
    if (pick(s, 2)) return;

    const test_array starts = offsets_array(s, start, parts + 1, 4, base, count);
    const test_array nodes = offsets_array(s, draw_permutation(s, count), count, 4, base, count);
    links.list_count = parts;
    CALL(s,
         cellfold_lists_link(it->handle, (uint32_t *)starts.in_context, (uint32_t *)nodes.in_context, count, &links));
    note_fetched(s, "next", next.in_context, next.bytes), note_fetched(s, "heads", heads.in_context, heads.bytes);
}

static uint64_t inspect_lists(session *s, subject *it) {
    cellfold_lists_view view = {.size = sizeof view};
    uint64_t list_count, listed;
    REQUIRE(s, cellfold_lists_get_view(it->handle, &view) == CELLFOLD_OK);
    REQUIRE(s, cellfold_lists_get_counts(it->handle, &list_count, &listed) == CELLFOLD_OK && listed <= view.count);
    const uint32_t *start = note_fetched(s, "start", view.start, 4 * (list_count + 1));
    const uint32_t *order = note_fetched(s, "order", view.order, 4 * listed);
    REQUIRE(s, start[list_count] - start[0] == listed);
    for (uint64_t at = 0; at < listed; at++) REQUIRE(s, order[at] - view.index_base < view.count);
    note_fetched(s, "list", view.list, 4 * view.count), note_fetched(s, "rank", view.rank, 4 * view.count);
    return list_count + listed;
}

static void destroy_lists(void *handle) { cellfold_lists_destroy(handle); }

const handle_kind lists_kind = {create_lists, reserve_lists, flatten_and_link, inspect_lists, destroy_lists};
