/* Bad index lists and bad arguments. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "pool.h"

typedef enum { CYCLE, SHARED_TAIL, BAD_LINK, BAD_HEAD, HEADLESS_CYCLE, FLAW_COUNT } flaw;

static void check_empty(cellfold_context *context, cellfold_lists *flat, const cellfold_links *links) {
    cellfold_lists_view view = {.size = sizeof view};
    uint64_t list_count, listed_count;
    CHECK_OK(cellfold_lists_get_view(flat, &view));
    CHECK_OK(cellfold_lists_get_counts(flat, &list_count, &listed_count));
    CHECK(list_count == 0 && listed_count == 0);
    const uint32_t *start = to_host(context, view.start, 4 * (links->list_count + 1));
    for (uint64_t list = 0; list <= links->list_count; list++) CHECK_EQUAL(start[list], links->index_base);
    const uint32_t *rank = to_host(context, view.rank, 4 * links->count);
    for (uint64_t node = 0; node < links->count; node++) CHECK_EQUAL(rank[node], CELLFOLD_UNLISTED);
}

static uint32_t named_node(uint32_t base) {
    const char *words = strstr(cellfold_last_error(), "node ");
    uint32_t node;
    CHECK(words && sscanf(words, "node %" SCNu32, &node) == 1);
    return node - base;
}

/* Spoils a good pool at a random place, `steps` nodes before the end of one list. */
static void check_flaw(cellfold_context *context, cellfold_lists *flat, pool lists, flaw kind, uint64_t seed) {
    const walked_pool good = walk_pool(&lists, 0);
    const uint32_t chosen = good.order[random_below(&seed, good.listed_count)], list = good.list[chosen];
    const uint32_t length = good.start[list + 1] - good.start[list];
    const uint32_t steps = (uint32_t)random_below(&seed, length) >> 4 * random_below(&seed, 4);
    const uint32_t last = good.order[good.start[list + 1] - 1], node = good.order[good.start[list + 1] - 1 - steps];
    const int finds_heads = kind == HEADLESS_CYCLE || (kind != BAD_HEAD && good.listed_count == lists.count &&
                                                       good.rank[node] > 0 && random_below(&seed, 2));
    uint32_t other = (list + 1) % lists.list_count;
    while (lists.heads[other] == POOL_END) other = (other + 1) % lists.list_count;
    if (kind == SHARED_TAIL && other == list) return;

    if (kind == CYCLE) lists.next[last] = node;
    if (kind == SHARED_TAIL) lists.next[good.order[good.start[other + 1] - 1]] = node;
    if (kind == BAD_LINK) lists.next[node] = lists.count + 1;
    if (kind == BAD_HEAD) lists.heads[list] = lists.count + 1;
    if (kind == HEADLESS_CYCLE) lists.next[last] = lists.heads[list];
    if (finds_heads) lists.heads = NULL;
    const stored_pool stored = store_pool(context, &lists, seed);
    const uint32_t base = stored.links.index_base;

    char words[100];
    static const char *const kinds[] = {"runs into a cycle", "share a tail", "neither the end", "", "lies on a cycle"};
    strcpy(words, kinds[kind]);
    if (kind == BAD_HEAD) sprintf(words, "head of list %u is %u,", list + base, lists.count + 1 + base);
    if (kind == CYCLE && !finds_heads) sprintf(words, "list %u runs into a cycle", list + base);
    if (kind == SHARED_TAIL && !finds_heads)
        sprintf(words, "lists %u and %u share", (list < other ? list : other) + base,
                (list < other ? other : list) + base);
    CHECK_FAILS(settled(context, cellfold_lists_flatten(flat, &stored.links)), CELLFOLD_ERROR_DATA, words);
    if (kind != BAD_HEAD) {
        const uint32_t named = named_node(base);
        CHECK(named < lists.count && good.list[named] == list);
        CHECK(kind == HEADLESS_CYCLE || (kind == BAD_LINK ? named == node : good.rank[named] >= good.rank[node]));
    }
    check_empty(context, flat, &stored.links);
    check_stored(context, &stored);
}

TEST(links_name_a_node_at_each_flaw) {
    static const uint32_t mean_lengths[] = {0, 2, 30, 4000};
    const uint32_t largest = scaled(250000);
    cellfold_lists *flat = create_lists(context, 1, 1);
    for (uint64_t c = 0; c < (quick_run() ? 20 : 180); c++) {
        size_t scope = begin_scope();
        uint64_t seed = c;
        const flaw kind = (flaw)(c % FLAW_COUNT);
        const uint32_t count = 2 + (uint32_t)random_below(&seed, c % 3 == 0 ? largest : c % 3 == 1 ? 3000 : 40);
        const list_shape shape = (list_shape)random_below(&seed, LIST_SHAPE_COUNT);
        const strays stray = kind == HEADLESS_CYCLE || c % 2 ? NO_STRAYS : (strays)random_below(&seed, STRAY_KINDS);
        describe_case("case %" PRIu64 ": flaw %d, %" PRIu32 " nodes, strays %d", c, kind, count, stray);
        check_flaw(context, flat, make_pool(&seed, count, shape, mean_lengths[c / FLAW_COUNT % 4], stray), kind, seed);

        pool lists = make_pool(&seed, count / 4, shape, 3, stray);
        stored_pool stored = store_pool(context, &lists, seed);
        CHECK_OK(cellfold_lists_flatten(flat, &stored.links));
        check_flattened(context, flat, &lists, stored.links.index_base);
        end_scope(scope);
    }
    cellfold_lists_destroy(flat);
}

/* Following every list to its end would take 10^10 steps. */
TEST(links_refuse_many_heads_on_one_long_list_quickly) {
    uint64_t seed = 3;
    pool lists = make_pool(&seed, scaled(100000), RANDOM_ORDER, 0, NO_STRAYS);
    const int64_t head = lists.heads[0];
    lists.list_count = quick_run() ? 2000 : 100000;
    lists.heads = host_memory(lists.list_count * sizeof(int64_t));
    for (uint32_t list = 0; list < lists.list_count; list++) lists.heads[list] = head;
    stored_pool stored = store_pool(context, &lists, seed);
    cellfold_lists *flat = create_lists(context, 0, 0);
    CHECK_FAILS(settled(context, cellfold_lists_flatten(flat, &stored.links)), CELLFOLD_ERROR_DATA, "share a tail");
    cellfold_lists_destroy(flat);
}

/* Different threads walk the two lists, so neither sees the other's marks. */
CPU_TEST(links_find_what_distant_lists_share) {
    if (quick_run()) return;
    uint64_t seed = 6;
    pool lists = make_pool(&seed, 1600000, NEARBY, 3, NO_STRAYS);
    walked_pool good = walk_pool(&lists, 0);
    const uint32_t shared = good.order[good.start[good.list[good.order[0]] + 1] - 1], last = lists.count - 1;
    cellfold_lists *flat = create_lists(context, 0, 0);
    for (uint32_t other = 30000; other < 100000; other += 30000) {
        size_t scope = begin_scope();
        const int64_t head = lists.heads[other];
        lists.heads[other] = shared;
        stored_pool stored = store_pool(context, &lists, seed);
        CHECK_FAILS(cellfold_lists_flatten(flat, &stored.links), CELLFOLD_ERROR_DATA, "share a tail");
        CHECK_EQUAL(named_node(stored.links.index_base), shared);
        lists.heads[other] = head;
        end_scope(scope);
    }
    stored_pool stored = store_pool(context, &lists, seed);
    good = walk_pool(&lists, stored.links.index_base);
    good.order[last] = good.order[0];
    CHECK_FAILS(cellfold_lists_link(flat, good.start, good.order, lists.count, &stored.links), CELLFOLD_ERROR_DATA,
                "twice");
    check_stored(context, &stored);
    cellfold_lists_destroy(flat);
}

TEST(links_show_a_bad_value_as_its_type_has_it) {
    int64_t wide[] = {1, (INT64_C(1) << 32) + 1};
    int32_t narrow[] = {1, -1};
    cellfold_links links = {.size = sizeof links, .scalar = CELLFOLD_I64, .count = 2, .end = -2};
    cellfold_lists *flat = create_lists(context, 0, 0);
    links.next = to_context(context, wide, sizeof wide);
    CHECK_FAILS(settled(context, cellfold_lists_flatten(flat, &links)), CELLFOLD_ERROR_DATA, "is 4294967297,");
    links.scalar = CELLFOLD_I32, links.next = to_context(context, narrow, sizeof narrow);
    CHECK_FAILS(settled(context, cellfold_lists_flatten(flat, &links)), CELLFOLD_ERROR_DATA, "node 1 in list 0 is -1,");
    links.scalar = CELLFOLD_U32;
    CHECK_FAILS(settled(context, cellfold_lists_flatten(flat, &links)), CELLFOLD_ERROR_DATA, "is 4294967295,");
    cellfold_lists_destroy(flat);
}

TEST(links_write_nothing_from_bad_arrays) {
    static const struct {
        uint32_t start[3], order[4];
        const char *words;
    } cases[] = {
        {{0, 3, 5}, {1, 2, 3, 4}, "entry 1 of start is 0, not 1 to 1"},
        {{1, 4, 3}, {1, 2, 3, 4}, "entry 3 of start is 3, not 4 to 5"},
        {{1, 3, 6}, {1, 2, 3, 4}, "entry 3 of start is 6, not 3 to 5"},
        {{1, 3, 5}, {1, 2, 5, 4}, "entry 3 of order is 5"},
        {{1, 3, 5}, {1, 0, 3, 4}, "entry 2 of order is 0"},
        {{1, 3, 5}, {4, 2, 3, 4}, "node 4 is in order twice"},
    };
    int32_t untouched[] = {7, 7, 7, 7, 7, 7}, *arrays = to_context(context, untouched, sizeof untouched);
    cellfold_links links = {.size = sizeof links, .scalar = CELLFOLD_I32, .count = 4, .list_count = 2, .index_base = 1};
    links.next = arrays, links.heads = arrays + 4;
    cellfold_lists *flat = create_lists(context, 0, 0);
    for (size_t c = 0; c < sizeof cases / sizeof *cases; c++) {
        uint32_t *start = to_context(context, cases[c].start, 12), *order = to_context(context, cases[c].order, 16);
        cellfold_status status = settled(context, cellfold_lists_link(flat, start, order, 4, &links));
        CHECK_FAILS(status, CELLFOLD_ERROR_DATA, cases[c].words);
        CHECK_BYTES(to_host(context, arrays, sizeof untouched), untouched, sizeof untouched);
    }
    CHECK_FAILS(cellfold_lists_link(flat, NULL, NULL, 0, &links), CELLFOLD_ERROR_ARGUMENT, "start is NULL");
    cellfold_lists_destroy(flat);
}

TEST(links_refuse_bad_arguments_and_forget_the_last_result) {
    int32_t next[] = {1, -1}, *array = to_context(context, next, sizeof next);
    const cellfold_links good = {.size = sizeof good, .scalar = CELLFOLD_I32, .count = 2, .next = array, .end = -1};
    cellfold_lists *flat = create_lists(context, 0, 1);
#define REFUSES(change, status, words)                                    \
    do {                                                                  \
        cellfold_links links = good;                                      \
        CHECK_OK(cellfold_lists_flatten(flat, &links));                   \
        links.change;                                                     \
        CHECK_FAILS(cellfold_lists_flatten(flat, &links), status, words); \
        check_empty(context, flat, &good);                                \
    } while (0)
    REFUSES(size = 4, CELLFOLD_ERROR_ARGUMENT, "links.size is 4");
    REFUSES(scalar = CELLFOLD_F32, CELLFOLD_ERROR_ARGUMENT, "use CELLFOLD_I32");
    REFUSES(next = NULL, CELLFOLD_ERROR_ARGUMENT, "links.next is NULL");
    REFUSES(next_stride = 6, CELLFOLD_ERROR_ARGUMENT, "stride of links.next is 6");
    REFUSES(list_count = 1, CELLFOLD_ERROR_ARGUMENT, "links.heads is NULL");
    REFUSES(end = UINT32_MAX, CELLFOLD_ERROR_ARGUMENT, "links.end is 4294967295");
    REFUSES(index_base = 2, CELLFOLD_ERROR_ARGUMENT, "index_base is 2");
    REFUSES(reserved = 1, CELLFOLD_ERROR_ARGUMENT, "links.reserved is 1");
    REFUSES(count = 3000000000u, CELLFOLD_ERROR_LIMIT, "more nodes than CELLFOLD_I32 can name");
    REFUSES(count = UINT64_MAX, CELLFOLD_ERROR_LIMIT, "past the limit");
#undef REFUSES
    CHECK_FAILS(cellfold_lists_flatten(flat, NULL), CELLFOLD_ERROR_ARGUMENT, "links is NULL");
    CHECK_FAILS(cellfold_lists_flatten(NULL, &good), CELLFOLD_ERROR_ARGUMENT, "lists is NULL");
    cellfold_lists_destroy(flat);
}
