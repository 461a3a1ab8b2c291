/* Seeded structures against a serial walk: there, changed, and back, byte for byte. */
#include <string.h>

#include "graph.h"

static void *duplicate(const void *bytes, size_t count) { return memcpy(host_memory(count), bytes, count); }

/* What a changed reference leads to. */
static uint32_t changed_number(const graph *input, size_t node, size_t offset) {
    const uint64_t draw = mix(node * 1000 + offset);
    return draw % 5 ? (uint32_t)(draw / 5 % input->count) : CELLFOLD_NO_NODE;
}

/* Checks one field of every node in a host copy of the result, then changes it there and in `wanted`, an image of the
 * arena. Pointers lead into `copy`; if that is NULL they are indices. */
static void check_and_change(const graph *input, size_t f, unsigned char *items, size_t stride, unsigned char *copy,
                             unsigned char *wanted) {
    const size_t offset = input->fields[f].offset, bytes = input->fields[f].bytes,
                 node_bytes = input->layout.node_bytes;
    const long target = input->fields[f].target;
    for (size_t i = 0; i < input->count; i++) {
        unsigned char *item = items + i * stride, *field = input->order[i] + offset;
        unsigned char *wanted_field = wanted + (field - input->arena);
        if (target < 0) {
            CHECK_BYTES(item, field, bytes);
            wanted_field[i % bytes] = ++item[i % bytes];
        }
        for (size_t p = 0; target >= 0 && p < bytes / 8; p++) {
            const uint32_t old = graph_number(input, field + 8 * p, target), to = changed_number(input, i, offset + p);
            ((void **)wanted_field)[p] = to == CELLFOLD_NO_NODE ? NULL : input->order[to] + target;
            if (copy) {
                CHECK(((void **)item)[p] == (old == CELLFOLD_NO_NODE ? NULL : copy + old * node_bytes + target));
                ((void **)item)[p] = to == CELLFOLD_NO_NODE ? NULL : copy + to * node_bytes + target;
            } else {
                CHECK_EQUAL(((uint32_t *)item)[p], old + input->layout.index_base);
                ((uint32_t *)item)[p] = to + input->layout.index_base;
            }
        }
    }
}

/* The nodes in reverse and a NULL, to context memory and back. */
static void check_pointer_array(cellfold_context *context, cellfold_structure *structure, const graph *input) {
    const cellfold_structure_view view = structure_view(structure);
    const size_t count = input->count + 1, width = view.arrays ? 4 : 8;
    void **pointers = host_memory(8 * count), **back = memset(host_memory(8 * count), 1, 8 * count);
    void *translated = context_memory(context, width * count);
    for (size_t i = 0; i < input->count; i++) pointers[input->count - i] = input->order[i];
    CHECK_OK(cellfold_structure_translate(structure, pointers, count, translated));
    const void *got = to_host(context, translated, width * count);
    for (size_t i = 0; i < count; i++) {
        const size_t node = input->count - i;
        if (view.arrays)
            CHECK_EQUAL(((const uint32_t *)got)[i], (uint32_t)((i ? node : CELLFOLD_NO_NODE) + view.index_base));
        if (!view.arrays)
            CHECK(((void *const *)got)[i] == (i ? (char *)view.nodes + node * input->layout.node_bytes : NULL));
    }
    CHECK_OK(cellfold_structure_translate_back(structure, translated, count, back));
    CHECK_BYTES(back, pointers, 8 * count);
}

static void check_copy(cellfold_context *context, cellfold_structure *structure, const graph *input) {
    const size_t bytes = input->count * input->layout.node_bytes;
    unsigned char *wanted = duplicate(input->arena, input->arena_bytes);
    CHECK_OK(cellfold_structure_copy(structure, &input->nodes));
    CHECK_OK(cellfold_structure_write_back(structure));
    CHECK_BYTES(input->arena, wanted, input->arena_bytes);
    const cellfold_structure_view view = structure_view(structure);
    CHECK(view.count == input->count && view.index_base == input->layout.index_base && !view.arrays);
    check_pointer_array(context, structure, input);
    unsigned char *nodes = to_host(context, view.nodes, bytes);
    for (size_t f = 0; f < input->field_count; f++)
        check_and_change(input, f, nodes + input->fields[f].offset, input->layout.node_bytes, view.nodes, wanted);
    CHECK_OK(cellfold_upload(context, nodes, bytes, view.nodes));
    CHECK_OK(cellfold_structure_write_back(structure));
    CHECK_BYTES(input->arena, wanted, input->arena_bytes);
    CHECK_BYTES(to_host(context, view.nodes, bytes), nodes, bytes);
}

/* Some of the fields, from the last to the first; some arrays are ours. */
static void check_split(cellfold_context *context, cellfold_structure *structure, const graph *input, uint64_t seed) {
    cellfold_field fields[MAX_GRAPH_FIELDS];
    size_t chosen[MAX_GRAPH_FIELDS], item_bytes[MAX_GRAPH_FIELDS], count = 0;
    unsigned char *wanted = duplicate(input->arena, input->arena_bytes);
    for (size_t f = input->field_count; f--;) {
        if (f > 0 && random_below(&seed, 4) == 0) continue;
        chosen[count] = f, item_bytes[count] = input->fields[f].bytes / (input->fields[f].target < 0 ? 1 : 2);
        fields[count] = (cellfold_field){sizeof *fields, .bytes = (uint32_t)input->fields[f].bytes,
                                         .offset = input->fields[f].offset};
        if (random_below(&seed, 3) == 0)
            fields[count].array = context_memory(context, input->count * item_bytes[count]);
        count++;
    }
    CHECK_OK(cellfold_structure_split(structure, &input->nodes, fields, count));
    const cellfold_structure_view view = structure_view(structure);
    CHECK(view.count == input->count && view.array_count == count && !view.nodes);
    check_pointer_array(context, structure, input);
    for (size_t c = 0; c < count; c++) {
        unsigned char *items = to_host(context, view.arrays[c], input->count * item_bytes[c]);
        CHECK(!fields[c].array || view.arrays[c] == fields[c].array);
        check_and_change(input, chosen[c], items, item_bytes[c], NULL, wanted);
        CHECK_OK(cellfold_upload(context, items, input->count * item_bytes[c], view.arrays[c]));
    }
    /* Whatever the host has done to other bytes meanwhile stays. */
    for (size_t at = 0; at < input->arena_bytes; at++) input->arena[at] = ~input->arena[at], wanted[at] = ~wanted[at];
    for (size_t c = 0; c < count; c++)
        for (size_t i = 0; i < input->count; i++)
            for (size_t b = 0, at = input->order[i] - input->arena + fields[c].offset; b < fields[c].bytes; b++)
                wanted[at + b] = ~wanted[at + b];
    CHECK_OK(cellfold_structure_write_back(structure));
    CHECK_BYTES(input->arena, wanted, input->arena_bytes);
}

/* One handle serves both forms. The first changes the pointers, so the second gets a new structure of that seed. */
static void check_graph(cellfold_context *context, uint64_t seed, uint32_t count, uint32_t max_block, int from_roots) {
    const size_t mark = begin_scope();
    const graph first = random_graph(seed, count, max_block, from_roots);
    const graph second = random_graph(seed, count, max_block, from_roots);
    cellfold_structure *structure = create_structure(context, &first.layout);
    if (seed % 2) check_copy(context, structure, &first);
    check_split(context, structure, &second, seed);
    if (seed % 2 == 0) check_copy(context, structure, &first);
    cellfold_structure_destroy(structure);
    end_scope(mark);
}

TEST(structures_random_small) {
    static const uint32_t blocks[] = {1, 3, 40, 1000};
    for (uint32_t seed = 0; seed < (quick_run() ? 24u : on_gpu() ? 72u : 600u); seed++)
        check_graph(context, seed, seed < 6 ? seed / 2 : (uint32_t)(mix(seed) % 300), blocks[seed % 4], seed % 3 == 0);
}

/* Past the sizes at which threads share, single nodes are hashed, and transfers take several pieces. */
TEST(structures_random_large) {
    static const uint32_t blocks[] = {1, 500, 2, 1000000};
    for (uint32_t seed = 1000; seed < (quick_run() ? 1002 : 1006); seed++)
        check_graph(context, seed, quick_run() ? 1100 : 120001, blocks[seed % 4], seed % 3 == 0);
}

TEST(structures_long_chain_from_a_root) {
    const cellfold_pointer_field next = {.size = sizeof next};
    const cellfold_node_layout layout = {sizeof layout, .node_bytes = 8, .pointers = &next, .pointer_count = 1};
    const uint32_t count = quick_run() ? 2000 : 1000000;
    void **chain = host_memory(count * sizeof *chain), *root = chain + count - 1;
    for (uint32_t i = 1; i < count; i++) chain[i] = chain + i - 1;
    const cellfold_structure_nodes nodes = {sizeof nodes, .roots = &root, .root_count = 1};
    const cellfold_field field = {sizeof field, .bytes = 8};
    cellfold_structure *structure = create_structure(context, &layout);
    CHECK_OK(cellfold_structure_split(structure, &nodes, &field, 1));
    CHECK_EQUAL(structure_view(structure).count, count);
    const uint32_t *links = to_host(context, structure_view(structure).arrays[0], 4 * count);
    for (uint32_t i = 0; i < count; i++) CHECK_EQUAL(links[i], i + 1 < count ? i + 1 : CELLFOLD_NO_NODE);
    cellfold_structure_destroy(structure);
}
