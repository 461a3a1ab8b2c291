/* Calls to the handles that take structs with pointers. */
#include <string.h>

#include "session.h"

typedef struct node {
    uint64_t number;
    struct node *links[2];
    uint8_t payload[24];
} node;

static node *draw_nodes(session *s, size_t count) {
    const test_array pool = packed_array(s, count, sizeof(node));
    node *nodes = (node *)pool.host;
    fill_randomly(s, &pool);
    for (size_t i = 0; i < count; i++) nodes[i].number = i, nodes[i].links[0] = nodes[i].links[1] = NULL;
    return nodes;
}

/* Only with blocks can the library tell a wild pointer. */
static void spoil_links(session *s, node *nodes, size_t count, int has_blocks) {
    while (count && strikes(s, 5)) {
        const uintptr_t other = (uintptr_t)(nodes + draw(s, count));
        const uintptr_t values[] = {other, 0, other + 8, other + 1, 8, (uintptr_t)nodes - sizeof *nodes, UINTPTR_MAX};
        nodes[draw(s, count)].links[0] = (node *)values[pick(s, has_blocks ? LENGTH(values) : 2)];
    }
}

/* Addresses differ between sessions, so links are noted relative to `first`. */
static void note_nodes(session *s, const node *nodes, size_t count, const void *first) {
    node *copy = memcpy(step_memory(s, count * sizeof *copy), nodes, count * sizeof *copy);
    for (size_t i = 0; i < 2 * count; i++) {
        const uintptr_t link = (uintptr_t)copy[i / 2].links[i % 2], offset = link - (uintptr_t)first;
        copy[i / 2].links[i % 2] = (node *)(offset < count * sizeof *copy ? offset + 1 : 0);
    }
    note_bytes(s, "the nodes", copy, count * sizeof *copy);
}

static cellfold_field pick_payload_field(session *s, size_t count, test_array *array) {
    const uint32_t skipped = pick(s, 12), bytes = 1 + pick(s, 12);
    *array = packed_array(s, count, bytes);
    return (cellfold_field){or_bad_size(s, sizeof(cellfold_field)), strikes(s, 50) ? 0 - pick(s, 2) : bytes,
                            or_too_many(s, offsetof(node, payload) + skipped), place(s, array)};
}

static void create_pointer_lists(session *s, subject *it) {
    CALL(s, cellfold_pointer_lists_create(s->context, (cellfold_pointer_lists **)&it->handle));
}

static void flatten_and_copy_fields(session *s, subject *it) {
    const uint32_t count = pick_count(s), list_count = 1 + (pick(s, 2) ? (uint32_t)draw(s, count) : pick(s, 3));
    const uint32_t circular = pick(s, 2), has_blocks = pick(s, 2), *order = draw_permutation(s, count);
    node *nodes = draw_nodes(s, count + list_count), *sentinels = nodes + count;
    for (uint32_t l = 0; circular && l < list_count; l++) sentinels[l].links[0] = sentinels + l;
    for (uint32_t i = 0; i < count; i++) {
        node *sentinel = sentinels + draw(s, list_count);
        nodes[order[i]].links[0] = sentinel->links[0], sentinel->links[0] = nodes + order[i];
    }
    spoil_links(s, nodes, count, has_blocks);
    const test_array heads = strided_array(s, list_count, sizeof(node *), sizeof(node *));
    for (uint32_t l = 0; l < list_count; l++)
        set_integer(&heads, l, 8, (uintptr_t)(circular ? sentinels + l : sentinels[l].links[0]));
    void *const blocks[] = {nodes + count / 3, nodes};
    const uint64_t lengths[] = {or_too_many(s, count - count / 3), count / 3};
    const cellfold_pointer_links links = {or_bad_size(s, sizeof links),
                                          or_unknown(s, circular),
                                          pick_flag(s),
                                          strikes(s, 100) ? 0 : sizeof(node),
                                          or_too_many(s, offsetof(node, links)),
                                          or_too_many(s, 0),
                                          or_too_many(s, list_count),
                                          element(&heads, 0),
                                          heads.stride,
                                          2 * has_blocks,
                                          has_blocks ? blocks : NULL,
                                          has_blocks ? lengths : NULL};
    BUILD(s, cellfold_pointer_lists_flatten(it->handle, &links));

    test_array array;
    const cellfold_field field = pick_payload_field(s, count, &array);
    CALL(s, cellfold_pointer_lists_read_fields(it->handle, &field, 1));
    note_fetched(s, "the field", array.in_context, array.bytes);
    fill_randomly(s, &array), place(s, &array);
    CALL(s, cellfold_pointer_lists_write_fields(it->handle, &field, 1));
    note_nodes(s, nodes, count + list_count, nodes);
}

static uint64_t inspect_pointer_lists(session *s, subject *it) {
    cellfold_pointer_lists_view view = {.size = sizeof view};
    uint64_t digest = 0;
    REQUIRE(s, cellfold_pointer_lists_get_view(it->handle, &view) == CELLFOLD_OK);
    const size_t bytes = 4 * (view.list_count + 1);
    REQUIRE(s, memcmp(note_fetched(s, "start", view.start, bytes), view.host_start, bytes) == 0);
    REQUIRE(s, view.host_start[view.list_count] - view.host_start[0] == view.count);
    for (uint64_t at = 0; at < view.count; at++) digest = mix(digest + ((const node *)view.nodes[at])->number);
    note(s, "the order of the nodes", digest);
    return view.list_count + view.count;
}

static void destroy_pointer_lists(void *handle) { cellfold_pointer_lists_destroy(handle); }

const handle_kind pointer_lists_kind = {create_pointer_lists, NULL, flatten_and_copy_fields, inspect_pointer_lists,
                                        destroy_pointer_lists};

static void create_structure(session *s, subject *it) {
    const cellfold_pointer_field links = {or_bad_size(s, sizeof links), or_unknown(s, 2),
                                          or_too_many(s, offsetof(node, links)) + strikes(s, 100), or_too_many(s, 0)};
    const cellfold_node_layout layout = {or_bad_size(s, sizeof layout), pick_flag(s), or_too_many(s, sizeof(node)),
                                         &links, or_too_many(s, 1)};
    CALL(s, cellfold_structure_create(s->context, &layout, (cellfold_structure **)&it->handle));
}

static void translate_both_ways(session *s, subject *it, node *const *pointers, size_t count) {
    test_array translated = packed_array(s, count, 8);
    node **back = step_memory(s, count * sizeof *back);
    void *first = pick(s, 2) ? place(s, &translated) : translated.host;
    CALL(s, cellfold_structure_translate(it->handle, pointers, count, first));
    if (s->status != CELLFOLD_OK) return;
    CALL(s, cellfold_structure_translate_back(it->handle, first, count, back));
    REQUIRE(s, s->status == CELLFOLD_OK && memcmp(back, pointers, count * sizeof *back) == 0);
}

static void mirror_and_write_back(session *s, subject *it) {
    const uint32_t count = pick_count(s), has_blocks = pick(s, 2), splits = pick(s, 2);
    node *nodes = draw_nodes(s, count);
    for (uint32_t i = 0; i + 1 < count; i++)
        nodes[i].links[0] = nodes + i + 1, nodes[i].links[1] = nodes + draw(s, count);
    spoil_links(s, nodes, count, has_blocks);
    void *const blocks[] = {nodes + count / 3, nodes};
    const uint64_t lengths[] = {or_too_many(s, count - count / 3), count / 3 + (count && strikes(s, 30))};
    node *const roots[] = {count ? nodes : NULL, NULL, count ? nodes + draw(s, count) : NULL};
    cellfold_structure_nodes where = {.size = or_bad_size(s, sizeof where)};
    if (has_blocks) where.blocks = blocks, where.block_lengths = lengths, where.block_count = or_too_many(s, 2);
    if (!has_blocks || strikes(s, 50)) where.roots = (void *const *)roots, where.root_count = or_too_many(s, 3);
    if (splits) {
        test_array array;
        const cellfold_field fields[] = {pick_payload_field(s, count, &array),
                                         {sizeof *fields, 16, offsetof(node, links), NULL}};
        BUILD(s, cellfold_structure_split(it->handle, &where, fields, 2));
        if (s->status == CELLFOLD_OK) note_fetched(s, "the field", array.in_context, array.bytes);
        fill_randomly(s, &array), place(s, &array);
    } else {
        BUILD(s, cellfold_structure_copy(it->handle, &where));
    }

    cellfold_structure_view view = {.size = sizeof view};
    REQUIRE(s, cellfold_structure_get_view(it->handle, &view) == CELLFOLD_OK);
    if (view.count && strikes(s, 5)) {
        const uint64_t wild = UINT64_C(0x7ffffff07ffffff0);
        void *link = splits ? view.arrays[1] : (char *)view.nodes + offsetof(node, links);
        REQUIRE(s, cellfold_upload(s->context, &wild, sizeof wild, link) == CELLFOLD_OK);
    }
    translate_both_ways(s, it, roots, LENGTH(roots));
    CALL(s, cellfold_structure_write_back(it->handle));
    note_nodes(s, nodes, count, nodes);
}

static uint64_t inspect_structure(session *s, subject *it) {
    cellfold_structure_view view = {.size = sizeof view};
    REQUIRE(s, cellfold_structure_get_view(it->handle, &view) == CELLFOLD_OK);
    if (view.nodes) note_nodes(s, fetch(s, view.nodes, view.count * sizeof(node)), view.count, view.nodes);
    if (view.array_count) note_fetched(s, "the indices", view.arrays[1], 8 * view.count);
    return view.count;
}

static void destroy_structure(void *handle) { cellfold_structure_destroy(handle); }

const handle_kind structure_kind = {create_structure, NULL, mirror_and_write_back, inspect_structure,
                                    destroy_structure};
