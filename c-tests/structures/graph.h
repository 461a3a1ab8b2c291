/* Random structures of random layouts, and a serial walk that says what Cellfold should make of them. */
#ifndef STRUCTURES_GRAPH_H
#define STRUCTURES_GRAPH_H

#include "support/check.h"
#include "support/random.h"

enum { MAX_GRAPH_FIELDS = 8 };

typedef struct {
    cellfold_node_layout layout;
    cellfold_structure_nodes nodes;
    /* Every field of a node in ascending order. `target` is -1 for plain data. */
    struct {
        size_t offset, bytes;
        long target;
    } fields[MAX_GRAPH_FIELDS];
    size_t field_count;
    /* All nodes lie in the arena, with random bytes between the blocks. */
    unsigned char *arena;
    size_t arena_bytes;
    /* The nodes of the result, in its order, and for each 8 bytes of the arena the node that starts there. */
    unsigned char **order;
    uint32_t *number_at, count;
} graph;

/* `max_block` is the most nodes in a block. */
graph random_graph(uint64_t seed, uint32_t count, uint32_t max_block, int from_roots);

/* The number from 0 of the node that a pointer with this target leads to, or CELLFOLD_NO_NODE. */
uint32_t graph_number(const graph *input, const void *pointer_field, long target);

cellfold_structure *create_structure(cellfold_context *context, const cellfold_node_layout *layout);
cellfold_structure_view structure_view(const cellfold_structure *structure);

#endif
