/* Pointer lists of every kind, against a serial walk; their fields, there and back; and their flaws. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "pool.h"

typedef struct chain {
    struct chain *previous, *next;
} chain;

typedef struct particle {
    double position[3];
    struct particle *next;
    char name[5];
    short kind;
    chain members;
    float mass;
} particle;

typedef struct {
    int is_intrusive, is_circular;
    int has_inner_sentinels; /* nodes of the pool serve as sentinels */
    uint32_t block_count;    /* 0 declares none */
} style;

/* A pool's lists, made of particles. */
typedef struct {
    pool lists;
    cellfold_pointer_links links;
    particle *memory;
    size_t bytes;
    particle **nodes, **sentinels;
    void *(*heads)[2];
} linked;

static void *link_to(const linked *made, particle *node) { return (char *)node + made->links.link_offset; }

static void point(const linked *made, particle *from, void *to) {
    memcpy((char *)from + made->links.next_offset, &to, sizeof to);
}

/* The blocks lie in memory in reverse order, with a particle between them that is in none. */
static void place_nodes(linked *made, uint32_t count, uint32_t block_count) {
    void **blocks = host_memory(block_count * sizeof *blocks);
    uint64_t *lengths = host_memory(block_count * sizeof *lengths);
    particle *end = made->memory + count + block_count;
    for (uint32_t block = 0, node = 0; block < block_count; block++) {
        lengths[block] = (uint64_t)count * (block + 1) / block_count - node;
        blocks[block] = end -= lengths[block] + 1;
        for (uint64_t i = 0; i < lengths[block]; i++) made->nodes[node++] = end + i;
    }
    made->links.blocks = blocks, made->links.block_lengths = lengths;
}

static linked make_linked(uint64_t *seed, pool lists, style how) {
    const uint32_t block_count = how.block_count ? how.block_count : 1;
    const uint32_t placed = lists.count + (how.has_inner_sentinels ? lists.list_count : 0);
    linked made = {.lists = lists, .bytes = (lists.count + lists.list_count + block_count) * sizeof(particle)};
    made.memory = host_memory(made.bytes);
    for (size_t word = 0; word < made.bytes / 8; word++) ((uint64_t *)(void *)made.memory)[word] = random_bits(seed);
    made.nodes = host_memory((lists.count + lists.list_count) * sizeof *made.nodes);
    made.sentinels = made.nodes + lists.count;
    made.heads = host_memory(lists.list_count * sizeof *made.heads);
    made.links = (cellfold_pointer_links){
        .size = sizeof made.links,
        .circular = (uint32_t)how.is_circular,
        .index_base = (uint32_t)random_below(seed, 2),
        .node_bytes = sizeof(particle),
        .next_offset = how.is_intrusive ? offsetof(particle, members.next) : offsetof(particle, next),
        .link_offset = how.is_intrusive ? offsetof(particle, members) : 0,
        .list_count = lists.list_count,
        .heads = made.heads,
        .heads_stride = sizeof *made.heads,
        .block_count = how.block_count};
    place_nodes(&made, placed, block_count);
    for (uint32_t list = 0; list < lists.list_count; list++) {
        if (!how.has_inner_sentinels) made.sentinels[list] = made.memory + placed + block_count + list;
        particle *last = made.sentinels[list];
        void *sentinel = link_to(&made, last);
        for (int64_t node = lists.heads[list]; node != POOL_END; node = lists.next[node])
            point(&made, last, link_to(&made, made.nodes[node])), last = made.nodes[node];
        point(&made, last, how.is_circular ? sentinel : NULL);
        memcpy(made.heads[list], (char *)made.sentinels[list] + made.links.next_offset, sizeof(void *));
        if (how.is_circular) made.heads[list][0] = sentinel;
    }
    return made;
}

static style style_of(uint64_t c) {
    static const uint32_t block_counts[] = {0, 1, 0, 7};
    return (style){c % 2, c % 3 > 0, c % 3 == 2, block_counts[c / 6 % 4]};
}

static void *copy_of(const linked *made) { return memcpy(host_memory(made->bytes), made->memory, made->bytes); }

static void check_fields(cellfold_context *context, cellfold_pointer_lists *flat, const linked *made,
                         particle *const *nodes, size_t count) {
    enum { FIELDS = 4 };
    cellfold_field fields[FIELDS] = {{sizeof *fields, sizeof(float), offsetof(particle, mass), NULL},
                                     {sizeof *fields, 3 * sizeof(double), offsetof(particle, position), NULL},
                                     {sizeof *fields, 5, offsetof(particle, name), NULL},
                                     {sizeof *fields, sizeof(short), offsetof(particle, kind), NULL}};
    char *wanted = copy_of(made);
    for (int f = 0; f < FIELDS; f++) fields[f].array = context_memory(context, count * fields[f].bytes);
    CHECK_OK(cellfold_pointer_lists_read_fields(flat, fields, FIELDS));
    CHECK_BYTES(made->memory, wanted, made->bytes);
    for (int f = 0; f < FIELDS; f++) {
        const size_t bytes = fields[f].bytes;
        char *array = to_host(context, fields[f].array, count * bytes);
        for (size_t i = 0; i < count; i++) {
            char *field = wanted + ((char *)nodes[i] - (char *)made->memory) + fields[f].offset;
            CHECK_BYTES(array + i * bytes, field, bytes);
            for (size_t b = 0; b < bytes; b++) array[i * bytes + b] = field[b] = (char)~field[b];
        }
        CHECK_OK(cellfold_upload(context, array, count * bytes, fields[f].array));
    }
    CHECK_OK(cellfold_pointer_lists_write_fields(flat, fields, FIELDS));
    CHECK_BYTES(made->memory, wanted, made->bytes);
}

static void check_linked(cellfold_context *context, cellfold_pointer_lists *flat, const linked *made) {
    const uint32_t base = made->links.index_base;
    const walked_pool wanted = walk_pool(&made->lists, base);
    const size_t start_bytes = 4 * (wanted.list_count + 1);
    cellfold_pointer_lists_view view = {.size = sizeof view};
    CHECK_OK(cellfold_pointer_lists_flatten(flat, &made->links));
    CHECK_OK(cellfold_pointer_lists_get_view(flat, &view));
    CHECK_EQUAL(view.list_count, wanted.list_count);
    CHECK_EQUAL(view.count, wanted.listed_count);
    CHECK_BYTES(view.host_start, wanted.start, start_bytes);
    CHECK_BYTES(to_host(context, view.start, start_bytes), wanted.start, start_bytes);
    particle **nodes = host_memory(view.count * sizeof *nodes);
    for (size_t i = 0; i < view.count; i++) nodes[i] = made->nodes[wanted.order[i] - base];
    CHECK_BYTES(view.nodes, nodes, view.count * sizeof *nodes);
    check_fields(context, flat, made, nodes, view.count);
}

TEST(links_by_pointer_match_a_serial_walk_and_return_their_fields) {
    static const uint32_t mean_lengths[] = {0, 1, 4, 60, 2000};
    cellfold_pointer_lists *flat;
    CHECK_OK(cellfold_pointer_lists_create(context, &flat));
    if (on_gpu()) CHECK_OK(cellfold_context_set_threads(context, 2, NULL, NULL));
    for (uint64_t c = 0; c < (quick_run() ? 24 : 120); c++) {
        size_t scope = begin_scope();
        uint64_t seed = c;
        /* The largest need three pieces of staging on the GPU. */
        const uint32_t count = c % 11 == 10 && !quick_run() ? 260000 : (uint32_t)random_below(&seed, c % 7 ? 3000 : 9);
        describe_case("case %" PRIu64 ": %" PRIu32 " nodes", c, count);
        const strays unused = random_below(&seed, 3) ? NO_STRAYS : STRAY_WILD;
        pool lists =
            make_pool(&seed, count, (list_shape)random_below(&seed, LIST_SHAPE_COUNT), mean_lengths[c % 5], unused);
        linked made = make_linked(&seed, lists, style_of(c));
        check_linked(context, flat, &made);
        end_scope(scope);
    }
    cellfold_pointer_lists_destroy(flat);
}

/* The message holds `before`, the node's address, and `after`. */
static void check_refused(cellfold_pointer_lists *flat, const linked *made, const char *before, const void *node,
                          const char *after) {
    char words[200];
    void *untouched = copy_of(made);
    cellfold_pointer_lists_view view = {.size = sizeof view};
    sprintf(words, "%s the node at 0x%" PRIxPTR, before, (uintptr_t)node);
    CHECK_FAILS(cellfold_pointer_lists_flatten(flat, &made->links), CELLFOLD_ERROR_DATA, node ? words : before);
    CHECK(strstr(cellfold_last_error(), after));
    CHECK_OK(cellfold_pointer_lists_get_view(flat, &view));
    CHECK(view.count == 0 && view.list_count == 0 && view.host_start[0] == view.index_base);
    CHECK_BYTES(made->memory, untouched, made->bytes);
}

static void check_flaws(cellfold_pointer_lists *flat, linked *made, style how) {
    const walked_pool good = walk_pool(&made->lists, 0);
    const uint32_t one = good.list[good.order[good.listed_count / 3]],
                   other = good.list[good.order[good.listed_count - 1]];
    CHECK(one != other);
    particle *last = made->nodes[good.order[good.start[one + 1] - 1]];
    particle *other_last = made->nodes[good.order[good.listed_count - 1]];
    particle *middle = made->nodes[good.order[(good.start[other] + good.listed_count) / 2]];

    point(made, last, link_to(made, last));
    check_refused(flat, made, "runs into a cycle through", last, how.is_circular ? "its sentinel" : "NULL");
    point(made, last, link_to(made, made->nodes[good.order[good.start[one]]]));
    check_refused(flat, made, "runs into a cycle through the node at", NULL, "");
    point(made, last, link_to(made, middle));
    check_refused(flat, made, how.is_circular ? "," : "both reach", how.is_circular ? other_last : middle,
                  "share a tail");
    if (how.block_count) {
        point(made, last, link_to(made, (particle *)made->links.blocks[0] + made->links.block_lengths[0]));
        check_refused(flat, made, ",", last, "outside the declared blocks");
        point(made, last, (char *)link_to(made, middle) + 8);
        check_refused(flat, made, ",", last, "bytes into a node");
    }
    for (int marker = 0; marker < 2 && !how.block_count; marker++) {
        point(made, last, (void *)(marker ? UINTPTR_MAX : 1));
        check_refused(flat, made, ",", last, "where no node can be");
    }
    if (!how.is_circular) return;
    point(made, last, NULL);
    check_refused(flat, made, ",", last, "which is NULL");

    /* One ring through two sentinels: both lists come back, over each other's nodes. */
    point(made, last, made->heads[other][0]), point(made, other_last, made->heads[one][0]);
    check_refused(flat, made, ",", last, "the sentinel of list");
    point(made, last, made->heads[one][0]);
    made->heads[other][0] = made->heads[one][0];
    check_refused(flat, made, "share the sentinel", NULL, "");
    made->heads[other][0] = NULL;
    check_refused(flat, made, "is NULL", NULL, "its sentinel");
    made->heads[other][0] = (void *)1;
    check_refused(flat, made, "is 0x1", NULL, "its sentinel");
}

TEST(links_by_pointer_name_a_node_at_each_flaw) {
    cellfold_pointer_lists *flat;
    CHECK_OK(cellfold_pointer_lists_create(context, &flat));
    for (uint64_t c = 0; c < 24; c++) {
        size_t scope = begin_scope();
        uint64_t seed = c;
        describe_case("case %" PRIu64, c);
        const uint32_t count = c % 5 == 0 && !quick_run() ? 140000 : 900;
        linked made =
            make_linked(&seed, make_pool(&seed, count, RANDOM_ORDER, 1 + count / 100, NO_STRAYS), style_of(c));
        CHECK_OK(cellfold_pointer_lists_flatten(flat, &made.links));
        check_flaws(flat, &made, style_of(c));
        end_scope(scope);
    }
    cellfold_pointer_lists_destroy(flat);
}

/* Following every list to its end would take 10^9 steps, and a log of 12 GB. */
CPU_TEST(links_by_pointer_refuse_many_heads_on_one_long_list_quickly) {
    enum { HEADS = 50000 };
    uint64_t seed = 5;
    cellfold_pointer_lists *flat;
    CHECK_OK(cellfold_pointer_lists_create(context, &flat));
    linked made = make_linked(&seed, make_pool(&seed, 20000, RANDOM_ORDER, 0, NO_STRAYS), style_of(0));
    void **heads = host_memory(HEADS * sizeof *heads);
    for (int list = 0; list < HEADS; list++) heads[list] = made.heads[0][0];
    made.links.heads = heads, made.links.heads_stride = 0, made.links.list_count = HEADS;
    check_refused(flat, &made, "both reach", heads[0], "");
    cellfold_pointer_lists_destroy(flat);
}

TEST(links_by_pointer_refuse_bad_arguments) {
    particle nodes[2] = {{.next = &nodes[1], .mass = 1}, {.mass = 2}}, *head = nodes;
    void *blocks[] = {nodes, nodes + 1}, *no_block[] = {NULL};
    uint64_t lengths[] = {2, 1}, too_many[] = {UINT64_MAX};
    const cellfold_pointer_links good = {.size = sizeof good,
                                         .node_bytes = sizeof(particle),
                                         .next_offset = offsetof(particle, next),
                                         .list_count = 1,
                                         .heads = &head,
                                         .block_count = 1,
                                         .blocks = blocks,
                                         .block_lengths = lengths};
    cellfold_pointer_lists *flat;
    CHECK_OK(cellfold_pointer_lists_create(context, &flat));
#define REFUSES(change, status, words)                                            \
    do {                                                                          \
        cellfold_pointer_links links = good;                                      \
        links.change;                                                             \
        CHECK_FAILS(cellfold_pointer_lists_flatten(flat, &links), status, words); \
    } while (0)
    REFUSES(node_bytes = 0, CELLFOLD_ERROR_ARGUMENT, "links.node_bytes is 0");
    REFUSES(next_offset = sizeof(particle) - 4, CELLFOLD_ERROR_ARGUMENT, "links.next_offset is");
    REFUSES(link_offset = sizeof(particle), CELLFOLD_ERROR_ARGUMENT, "links.link_offset is");
    REFUSES(heads = NULL, CELLFOLD_ERROR_ARGUMENT, "links.heads is NULL");
    REFUSES(heads_stride = 1, CELLFOLD_ERROR_ARGUMENT, "links.heads_stride is 1");
    REFUSES(circular = 2, CELLFOLD_ERROR_ARGUMENT, "links.circular is 2");
    REFUSES(block_count = 2, CELLFOLD_ERROR_ARGUMENT, "overlap");
    REFUSES(blocks = no_block, CELLFOLD_ERROR_ARGUMENT, "links.blocks[0] is NULL");
    REFUSES(block_lengths = NULL, CELLFOLD_ERROR_ARGUMENT, "links.block_lengths is NULL");
    REFUSES(block_lengths = too_many, CELLFOLD_ERROR_LIMIT, "limit");
#undef REFUSES

    float masses[] = {5, 6};
    cellfold_field fields[] = {
        {sizeof *fields, 4, offsetof(particle, mass), to_context(context, masses, sizeof masses)},
        {sizeof *fields, 8, sizeof(particle) - 4, NULL}};
    CHECK_OK(cellfold_pointer_lists_flatten(flat, &good));
    CHECK_FAILS(cellfold_pointer_lists_write_fields(flat, fields, 2), CELLFOLD_ERROR_ARGUMENT,
                "past the end of a node");
    fields[1].offset = 0;
    CHECK_FAILS(cellfold_pointer_lists_write_fields(flat, fields, 2), CELLFOLD_ERROR_ARGUMENT,
                "fields[1].array is NULL");
    fields[1].array = fields[0].array, fields[1].bytes = 4;
    CHECK_FAILS(cellfold_pointer_lists_read_fields(flat, fields, 2), CELLFOLD_ERROR_ARGUMENT,
                "overlaps fields[0].array");
    CHECK_FAILS(cellfold_pointer_lists_read_fields(flat, NULL, 1), CELLFOLD_ERROR_ARGUMENT, "fields[0] is NULL");
    CHECK(nodes[0].mass == 1 && nodes[1].mass == 2);
    CHECK_OK(cellfold_pointer_lists_write_fields(flat, fields, 1));
    CHECK(nodes[0].mass == 5 && nodes[1].mass == 6);
    cellfold_pointer_lists_destroy(flat);
}
