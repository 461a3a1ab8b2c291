/* Bad layouts, nodes and pointers: each is named, nothing of the caller's changes, and the handle goes on working. */
#include <stddef.h>
#include <string.h>

#include "context/allocator.h"
#include "graph.h"

typedef struct tree {
    int key, weight;
    struct tree *child[2];
} tree;

static const cellfold_pointer_field children = {sizeof children, 2, offsetof(tree, child), 0};
static const cellfold_node_layout tree_layout = {sizeof tree_layout, 1, sizeof(tree), &children, 1};
static const cellfold_field child_field = {sizeof child_field, .bytes = 16, .offset = offsetof(tree, child)};

/* Nodes 1 to 3 and 4 to 6 are two blocks, with an undeclared node between them. */
typedef struct {
    tree pool[7];
    void *blocks[2];
    cellfold_structure_nodes nodes;
} forest;

static forest *new_forest(void) {
    forest *f = host_memory(sizeof *f);
    f->pool[0].child[0] = &f->pool[6], f->pool[6].child[1] = &f->pool[2];
    f->blocks[0] = f->pool, f->blocks[1] = f->pool + 4;
    f->nodes = (cellfold_structure_nodes){sizeof f->nodes, .blocks = f->blocks, .block_count = 2, .block_length = 3};
    return f;
}

static void check_layout_fails(cellfold_context *context, size_t node_bytes, cellfold_pointer_field second,
                               const char *words) {
    const cellfold_pointer_field pointers[] = {children, second};
    const cellfold_node_layout layout = {sizeof layout, 0, node_bytes, pointers, 2};
    cellfold_structure *structure = (cellfold_structure *)&layout;
    CHECK_FAILS(cellfold_structure_create(context, &layout, &structure), CELLFOLD_ERROR_ARGUMENT, words);
    CHECK(structure == NULL);
}

TEST(structures_refuse_bad_layouts) {
    const uint32_t size = sizeof children;
    cellfold_node_layout layout = tree_layout;
    cellfold_structure *structure;
    check_layout_fails(context, 0, children, "node_bytes is 0");
    check_layout_fails(context, 32, (cellfold_pointer_field){size, 2, 24, 0},
                       "pointers[1] has 2 pointers at offset 24");
    check_layout_fails(context, 32, (cellfold_pointer_field){size, 1, SIZE_MAX - 7, 0}, "past the end");
    check_layout_fails(context, 40, (cellfold_pointer_field){size, 1, 28, 0}, "do not pack");
    check_layout_fails(context, 36, (cellfold_pointer_field){size, 1, 24, 0}, "do not pack");
    check_layout_fails(context, 32, (cellfold_pointer_field){size, 1, 24, 32}, "target_offset is 32");
    check_layout_fails(context, 32, (cellfold_pointer_field){size, 1, 16, 0}, "offsets 8 and 16 overlap");
    check_layout_fails(context, 32, (cellfold_pointer_field){4, 1, 24, 0}, "pointers[1].size is 4");
    CHECK_FAILS(cellfold_structure_create(context, NULL, &structure), CELLFOLD_ERROR_ARGUMENT, "layout is NULL");
    layout.node_bytes = (size_t)1 << 31;
    CHECK_FAILS(cellfold_structure_create(context, &layout, &structure), CELLFOLD_ERROR_LIMIT, "node_bytes");
    layout = tree_layout, layout.index_base = 2;
    CHECK_FAILS(cellfold_structure_create(context, &layout, &structure), CELLFOLD_ERROR_ARGUMENT, "index_base is 2");
}

/* Both forms fail, and the result from before is gone. */
static void check_nodes_fail(cellfold_structure *structure, const cellfold_structure_nodes *nodes,
                             cellfold_status status, const char *words) {
    for (int split = 0; split < 2; split++) {
        CHECK_OK(cellfold_structure_copy(structure, &new_forest()->nodes));
        CHECK_FAILS(split ? cellfold_structure_split(structure, nodes, &child_field, 1)
                          : cellfold_structure_copy(structure, nodes),
                    status, words);
        const cellfold_structure_view view = structure_view(structure);
        CHECK(view.count == 0 && !view.nodes && !view.arrays);
        CHECK_FAILS(cellfold_structure_write_back(structure), CELLFOLD_ERROR_ARGUMENT, "no result");
    }
}

TEST(structures_refuse_bad_nodes_and_fields) {
    cellfold_structure *structure = create_structure(context, &tree_layout);
    forest *f = new_forest();
    cellfold_field fields[] = {child_field, {sizeof *fields, .bytes = 12}};
    CHECK_FAILS(cellfold_structure_split(structure, &f->nodes, fields, 2), CELLFOLD_ERROR_ARGUMENT,
                "and fields[1] overlap");
    CHECK_FAILS(cellfold_structure_split(structure, &f->nodes, fields + 1, 1), CELLFOLD_ERROR_ARGUMENT,
                "mixes the pointers at offset 8");
    fields[0].bytes = 24;
    CHECK_FAILS(cellfold_structure_split(structure, &f->nodes, fields, 1), CELLFOLD_ERROR_ARGUMENT, "past the end");
    check_nodes_fail(structure, NULL, CELLFOLD_ERROR_ARGUMENT, "nodes is NULL");
    f->nodes.block_length = 5;
    check_nodes_fail(structure, &f->nodes, CELLFOLD_ERROR_ARGUMENT, "overlap");
    f->nodes.block_length = 3000000000;
    check_nodes_fail(structure, &f->nodes, CELLFOLD_ERROR_LIMIT, "4000000000");
    f->nodes.block_length = 3, f->blocks[1] = NULL;
    check_nodes_fail(structure, &f->nodes, CELLFOLD_ERROR_ARGUMENT, "blocks[1] is NULL");
    f->nodes.roots = f->blocks, f->nodes.root_count = 2;
    check_nodes_fail(structure, &f->nodes, CELLFOLD_ERROR_ARGUMENT, "both blocks and roots");
    cellfold_structure_destroy(structure);
}

TEST(structures_name_the_first_bad_pointer) {
    cellfold_structure *structure = create_structure(context, &tree_layout);
    forest *f = new_forest();
    f->pool[6].child[0] = f->pool + 7;
    check_nodes_fail(structure, &f->nodes, CELLFOLD_ERROR_DATA, "pointer at offset 8 of node 6 ");
    f->pool[4].child[1] = f->pool + 3;
    check_nodes_fail(structure, &f->nodes, CELLFOLD_ERROR_DATA, "pointer at offset 16 of node 4 ");
    f->pool[4].child[0] = (tree *)8;
    check_nodes_fail(structure, &f->nodes, CELLFOLD_ERROR_DATA, "is 0x8, outside the known nodes");
    f->pool[1].child[0] = (tree *)&f->pool[5].child[1];
    check_nodes_fail(structure, &f->nodes, CELLFOLD_ERROR_DATA, "at byte 16 of node 5; it must point at byte 0");

    const cellfold_structure_nodes roots = {sizeof roots, .roots = f->blocks, .root_count = 1};
    f->pool[6].child[0] = (tree *)((char *)f->pool + 1);
    check_nodes_fail(structure, &roots, CELLFOLD_ERROR_DATA, "pointer at offset 8 of node 2 ");
    f->blocks[0] = (void *)8;
    check_nodes_fail(structure, &roots, CELLFOLD_ERROR_ARGUMENT, "roots[0] is 0x8");
    cellfold_structure_destroy(structure);
}

TEST(structures_write_back_nothing_past_a_bad_reference) {
    cellfold_structure *structure = create_structure(context, &tree_layout);
    forest *f = new_forest();
    const forest *before = memcpy(host_memory(sizeof *f), f, sizeof *f);
    CHECK_OK(cellfold_structure_copy(structure, &f->nodes));
    tree *copy = structure_view(structure).nodes, changed[6] = {{.key = 7}};
    tree *const wrong[] = {copy + 6, f->pool, (tree *)((char *)(copy + 2) + 8)};
    for (int w = 0; w < 3; w++) {
        changed[5].child[1] = wrong[w];
        CHECK_OK(cellfold_upload(context, changed, sizeof changed, copy));
        CHECK_FAILS(cellfold_structure_write_back(structure), CELLFOLD_ERROR_DATA,
                    w < 2 ? "outside the copy" : "byte 8 of node 3");
        CHECK_BYTES(f, before, sizeof *f);
    }
    uint32_t indices[12] = {0, 6, [10] = 7};
    CHECK_OK(cellfold_structure_split(structure, &f->nodes, &child_field, 1));
    CHECK_OK(cellfold_upload(context, indices, sizeof indices, structure_view(structure).arrays[0]));
    CHECK_FAILS(cellfold_structure_write_back(structure), CELLFOLD_ERROR_DATA, "offset 8 of node 6 ");
    CHECK_BYTES(f, before, sizeof *f);
    indices[10] = 4;
    CHECK_OK(cellfold_upload(context, indices, sizeof indices, structure_view(structure).arrays[0]));
    CHECK_OK(cellfold_structure_write_back(structure));
    CHECK(!f->pool[0].child[0] && f->pool[0].child[1] == f->pool + 6 && f->pool[6].child[0] == f->pool + 4);
    cellfold_structure_destroy(structure);
}

TEST(structures_translate_all_or_nothing) {
    cellfold_structure *structure = create_structure(context, &tree_layout);
    forest *f = new_forest();
    tree *pointers[] = {f->pool + 4, f->pool + 3};
    uint32_t indices[] = {1, 9};
    CHECK_FAILS(cellfold_structure_translate(structure, pointers, 1, indices), CELLFOLD_ERROR_ARGUMENT, "no result");
    CHECK_OK(cellfold_structure_split(structure, &f->nodes, &child_field, 1));
    CHECK_FAILS(cellfold_structure_translate(structure, pointers, 2, indices), CELLFOLD_ERROR_DATA,
                "pointers[1] is 0x");
    CHECK_FAILS(cellfold_structure_translate_back(structure, indices, 2, pointers), CELLFOLD_ERROR_DATA,
                "translated[1] is 9");
    CHECK_FAILS(cellfold_structure_translate(structure, pointers, 1, NULL), CELLFOLD_ERROR_ARGUMENT,
                "translated is NULL");
    CHECK(indices[0] == 1 && pointers[0] == f->pool + 4);
    CHECK_OK(cellfold_structure_translate(structure, NULL, 0, NULL));
    CHECK_OK(cellfold_structure_translate(structure, pointers, 1, indices));
    CHECK(indices[0] == 4 && indices[1] == 9);
    cellfold_structure_destroy(structure);
}

TEST(structures_refuse_arrays_that_share_memory) {
    cellfold_structure *structure = create_structure(context, &tree_layout);
    const forest *f = new_forest();
    int *values = context_memory(context, 12 * sizeof *values);
    cellfold_field fields[] = {{sizeof *fields, sizeof(int), offsetof(tree, key), values},
                               {sizeof *fields, sizeof(int), offsetof(tree, weight), values + 5}};
    CHECK_FAILS(cellfold_structure_split(structure, &f->nodes, fields, 2), CELLFOLD_ERROR_ARGUMENT,
                "fields[1].array overlaps fields[0].array");
    fields[1].array = values + 6;
    CHECK_OK(cellfold_structure_split(structure, &f->nodes, fields, 2));
    fields[0].array = fields[1].array = NULL;
    CHECK_OK(cellfold_structure_split(structure, &f->nodes, fields, 2));
    fields[1].array = structure_view(structure).arrays[0];
    CHECK_FAILS(cellfold_structure_split(structure, &f->nodes, fields, 2), CELLFOLD_ERROR_ARGUMENT,
                "fields[1].array overlaps this structure's own result");
    cellfold_structure_destroy(structure);
}

CPU_TEST(structures_refuse_to_overwrite_the_nodes) {
    cellfold_structure *structure = create_structure(context, &tree_layout);
    forest *f = new_forest();
    cellfold_field key = {sizeof key, sizeof(int), offsetof(tree, key), &f->pool[3].weight};
    CHECK_FAILS(cellfold_structure_split(structure, &f->nodes, &key, 1), CELLFOLD_ERROR_ARGUMENT, "overlaps node 4");
    key.array = &f->pool[3];
    CHECK_OK(cellfold_structure_split(structure, &f->nodes, &key, 1));

    CHECK_OK(cellfold_structure_copy(structure, &f->nodes));
    void *root = structure_view(structure).nodes;
    const cellfold_structure_nodes copied = {sizeof copied, .roots = &root, .root_count = 1};
    CHECK_FAILS(cellfold_structure_copy(structure, &copied), CELLFOLD_ERROR_ARGUMENT, "structure's own result");
    cellfold_structure_destroy(structure);
}

CPU_TEST(structures_out_of_host_memory_at_each_buffer) {
    const size_t count = quick_run() ? 2000 : 20000;
    tree *chain = host_memory(count * sizeof *chain);
    for (size_t i = 1; i < count; i++) chain[i - 1].child[i % 2] = chain + i;
    const cellfold_structure_nodes nodes = {sizeof nodes, .roots = (void **)&chain, .root_count = 1};
    for (int refuse = 1, buffers = 1; refuse <= buffers; refuse++) {
        cellfold_structure *structure = create_structure(context, &tree_layout);
        describe_case("buffer %d", refuse);
        watch_buffers(refuse);
        const cellfold_status status = cellfold_structure_copy(structure, &nodes);
        stop_watching_buffers();
        CHECK_FAILS(status, CELLFOLD_ERROR_MEMORY, "memory");
        CHECK_EQUAL(structure_view(structure).count, 0);
        watch_buffers(0);
        CHECK_OK(cellfold_structure_copy(structure, &nodes));
        const int asked = stop_watching_buffers();
        if (refuse == 1) buffers = asked;
        CHECK_EQUAL(structure_view(structure).count, count);
        cellfold_structure_destroy(structure);
    }
}
