#include "graph.h"

#include <string.h>

static void draw_layout(graph *input, uint64_t *random) {
    cellfold_pointer_field *pointers = host_memory(MAX_GRAPH_FIELDS * sizeof *pointers);
    size_t bytes = 0, pointer_count = 0;
    input->field_count = 1 + random_below(random, MAX_GRAPH_FIELDS);
    for (size_t f = 0; f < input->field_count; f++) {
        const int is_pointer = random_below(random, 2);
        const size_t count = random_below(random, 30) ? 1 + random_below(random, 4) : 35;
        bytes = is_pointer ? (bytes + 7) / 8 * 8 : bytes + random_below(random, 2);
        input->fields[f].offset = bytes, input->fields[f].target = -1;
        bytes += input->fields[f].bytes = is_pointer ? 8 * count : 1 + random_below(random, 17);
        if (!is_pointer) continue;
        input->fields[f].target = random_below(random, 3) ? 0 : (long)random_below(random, bytes);
        /* Declared from the last to the first. */
        pointers[MAX_GRAPH_FIELDS - ++pointer_count] = (cellfold_pointer_field){
            sizeof *pointers, (uint32_t)count, input->fields[f].offset, (size_t)input->fields[f].target};
    }
    input->layout = (cellfold_node_layout){sizeof input->layout, (uint32_t)random_below(random, 2), (bytes + 7) / 8 * 8,
                                           pointers + MAX_GRAPH_FIELDS - pointer_count, pointer_count};
}

/* Blocks may be empty, may touch, and are given in another order than their addresses. */
static void draw_blocks(graph *input, uint64_t *random, uint32_t count, uint32_t max_block) {
    const size_t node_bytes = input->layout.node_bytes;
    void **blocks = host_memory((count + 1) * sizeof *blocks);
    uint64_t *lengths = host_memory((count + 1) * sizeof *lengths);
    size_t block_count = max_block > 1, used = 0;
    input->arena = host_memory(input->arena_bytes = count * (node_bytes + 8) + 8);
    for (size_t at = 0; at < input->arena_bytes / 8; at++) ((uint64_t *)input->arena)[at] = random_bits(random);
    for (uint64_t left = count, length; left > 0; left -= length, block_count++) {
        const size_t other = random_below(random, block_count + 1);
        length = 1 + random_below(random, left < max_block ? left : max_block);
        blocks[block_count] = blocks[other], lengths[block_count] = lengths[other];
        blocks[other] = input->arena + used, lengths[other] = length;
        used += length * node_bytes + 8 * random_below(random, 2);
    }
    input->nodes = (cellfold_structure_nodes){sizeof input->nodes, .blocks = blocks, .block_count = block_count};
    input->nodes.block_lengths = max_block > 1 ? lengths : NULL;
    input->order = host_memory(count * sizeof *input->order);
    for (size_t b = 0; b < block_count; b++)
        for (size_t i = 0; i < lengths[b]; i++)
            input->order[input->count++] = (unsigned char *)blocks[b] + i * node_bytes;
}

static uint32_t *number_of(const graph *input, const unsigned char *node) {
    return &input->number_at[(node - input->arena) / 8];
}

uint32_t graph_number(const graph *input, const void *pointer_field, long target) {
    const unsigned char *pointer = *(unsigned char *const *)pointer_field;
    return pointer ? *number_of(input, pointer - target) : CELLFOLD_NO_NODE;
}

static void meet(graph *input, unsigned char *pointer, long target) {
    if (pointer && *number_of(input, pointer - target) == CELLFOLD_NO_NODE)
        *number_of(input, input->order[input->count] = pointer - target) = input->count, input->count++;
}

graph random_graph(uint64_t seed, uint32_t count, uint32_t max_block, int from_roots) {
    graph input = {0};
    uint64_t random = seed;
    describe_case("seed %u: %u nodes, blocks of up to %u, roots %d", (unsigned)seed, count, max_block, from_roots);
    draw_layout(&input, &random), draw_blocks(&input, &random, count, max_block);
    const uint64_t reach = random_below(&random, 2) ? count : 3, nulls = 2 + random_below(&random, 20);
    for (uint32_t i = 0; i < count; i++) {
        for (size_t f = 0; f < input.field_count; f++) {
            unsigned char **pointers = (unsigned char **)(input.order[i] + input.fields[f].offset / 8 * 8);
            for (size_t p = 0; input.fields[f].target >= 0 && p < input.fields[f].bytes / 8; p++) {
                unsigned char *to = input.order[(i + random_below(&random, reach)) % count];
                pointers[p] = random_below(&random, nulls) ? to + input.fields[f].target : NULL;
            }
        }
    }
    input.number_at = memset(host_memory(input.arena_bytes / 2), 0xff, input.arena_bytes / 2);
    if (from_roots && count > 0) {
        void **roots = host_memory(4 * sizeof *roots);
        roots[0] = roots[3] = input.order[count / 2], roots[2] = input.order[0];
        input.nodes = (cellfold_structure_nodes){sizeof input.nodes, .roots = roots, .root_count = 4};
        input.count = 0;
        for (int r = 0; r < 4; r++) meet(&input, roots[r], 0);
        for (uint32_t i = 0; i < input.count; i++)
            for (size_t f = 0; f < input.field_count; f++)
                for (size_t at = 0; input.fields[f].target >= 0 && at < input.fields[f].bytes; at += 8)
                    meet(&input, *(unsigned char **)(input.order[i] + input.fields[f].offset + at),
                         input.fields[f].target);
    }
    for (uint32_t i = 0; i < input.count; i++) *number_of(&input, input.order[i]) = i;
    return input;
}

cellfold_structure *create_structure(cellfold_context *context, const cellfold_node_layout *layout) {
    cellfold_structure *structure;
    CHECK_OK(cellfold_structure_create(context, layout, &structure));
    return structure;
}

cellfold_structure_view structure_view(const cellfold_structure *structure) {
    cellfold_structure_view view = {.size = sizeof view};
    CHECK_OK(cellfold_structure_get_view(structure, &view));
    return view;
}
