/* Good index lists, against a serial walk, and their way back. */
#include <inttypes.h>

#include "pool.h"

TEST(links_convert_a_fortran_cell_list) {
    int32_t head[] = {5, 0, 4}, next[] = {0, 1, 99, 0, 2};
    cellfold_links links = {.size = sizeof links, .scalar = CELLFOLD_I32, .count = 5, .list_count = 3, .index_base = 1};
    links.next = to_context(context, next, sizeof next), links.heads = to_context(context, head, sizeof head);
    cellfold_lists *flat = create_lists(context, 1, 1);
    cellfold_lists_view view = {.size = sizeof view};
    CHECK_OK(cellfold_lists_flatten(flat, &links));
    CHECK_OK(cellfold_lists_get_view(flat, &view));

    uint32_t start[] = {1, 4, 4, 5}, order[] = {5, 2, 1, 4};
    uint32_t list[] = {1, 1, CELLFOLD_UNLISTED, 3, 1}, rank[] = {3, 2, CELLFOLD_UNLISTED, 1, 1};
    CHECK_EQUAL(*(uint32_t *)to_host(context, view.list_count, 4), 3);
    CHECK_EQUAL(*(uint32_t *)to_host(context, view.listed_count, 4), 4);
    CHECK_BYTES(to_host(context, view.start, sizeof start), start, sizeof start);
    CHECK_BYTES(to_host(context, view.order, sizeof order), order, sizeof order);
    CHECK_BYTES(to_host(context, view.list, sizeof list), list, sizeof list);
    CHECK_BYTES(to_host(context, view.rank, sizeof rank), rank, sizeof rank);
    cellfold_lists_destroy(flat);
}

/* Spoils every link in the lists, and has the flattened result restore them. */
static void check_way_back(cellfold_context *context, cellfold_lists *flat, const pool *lists, uint64_t layout) {
    const walked_pool walked = walk_pool(lists, 0);
    pool spoiled = *lists;
    spoiled.next = host_memory(lists->count * sizeof(int64_t));
    if (lists->heads) spoiled.heads = host_memory(lists->list_count * sizeof(int64_t));
    for (uint32_t node = 0; node < lists->count; node++)
        spoiled.next[node] = walked.list[node] == CELLFOLD_UNLISTED ? lists->next[node] : node;
    stored_pool wanted = store_pool(context, lists, layout), restored = store_pool(context, &spoiled, layout);
    cellfold_lists_view view = {.size = sizeof view};
    CHECK_OK(cellfold_lists_get_view(flat, &view));
    restored.links.list_count = walked.list_count;
    CHECK_OK(cellfold_lists_link(flat, view.start, view.order, view.count, &restored.links));
    restored.host_next = wanted.host_next, restored.host_heads = wanted.host_heads;
    check_stored(context, &restored);
}

static void check_pool(cellfold_context *context, cellfold_lists *flat, const pool *lists, uint64_t layout) {
    stored_pool stored = store_pool(context, lists, layout);
    CHECK_OK(cellfold_lists_flatten(flat, &stored.links));
    check_flattened(context, flat, lists, stored.links.index_base);
    check_stored(context, &stored);
    check_way_back(context, flat, lists, layout);
}

/* The CPU takes such lists in blocks of 32, so the stretches end at every place in one, and at both ends of the pool.
 */
TEST(links_that_run_straight_up_and_down_the_pool) {
    cellfold_lists *flat = create_lists(context, 0, 0);
    for (uint64_t c = 0; c < (quick_run() ? 4 : 132); c++) {
        size_t scope = begin_scope();
        uint64_t seed = c;
        const uint32_t count = (c % 4 < 2 ? 500 : 30000) + (uint32_t)c / 4, turn = count / 2 + (uint32_t)c;
        describe_case("case %" PRIu64, c);
        pool lists = make_pool(&seed, count, SEQUENTIAL, 0, NO_STRAYS);
        for (uint32_t node = 0; node < count; node++) lists.next[node] = node < turn ? node + 1 : node - 1;
        lists.heads[0] = c % 2 ? 0 : count - 1;
        lists.next[turn - 1] = c % 2 ? (int64_t)count - 1 : POOL_END, lists.next[turn] = c % 2 ? POOL_END : 0;
        check_pool(context, flat, &lists, seed);
        end_scope(scope);
    }
    cellfold_lists_destroy(flat);
}

static void check_random_pools(cellfold_context *context, int cases, uint32_t least, uint32_t most) {
    static const uint32_t mean_lengths[] = {0, 0, 1, 3, 20, 300, 5000};
    cellfold_lists *handles[] = {create_lists(context, 0, 0), create_lists(context, 1, 1), create_lists(context, 0, 1)};
    for (int c = 0; c < cases; c++) {
        size_t scope = begin_scope();
        uint64_t seed = (uint64_t)c + most;
        uint32_t count = least + (uint32_t)(random_below(&seed, most - least) >> random_below(&seed, 4));
        uint32_t mean_length = mean_lengths[c % 7];
        list_shape shape = (list_shape)random_below(&seed, LIST_SHAPE_COUNT);
        strays kind = c % 2 ? (strays)(c / 2 % STRAY_KINDS) : NO_STRAYS;
        describe_case("case %d: %" PRIu32 " nodes, %s, lists of %" PRIu32 ", strays %d", c, count,
                      list_shape_name(shape), mean_length, kind);
        pool lists = make_pool(&seed, count, shape, mean_length, kind);
        if ((kind == NO_STRAYS || kind == STRAY_FREE_LIST) && random_below(&seed, 2)) lists.heads = NULL;
        check_pool(context, handles[c % 3], &lists, seed);
        end_scope(scope);
    }
    for (int h = 0; h < 3; h++) cellfold_lists_destroy(handles[h]);
}

TEST(links_tiny_pools_match_a_serial_walk) { check_random_pools(context, quick_run() ? 14 : 150, 0, 70); }
TEST(links_small_pools_match_a_serial_walk) { check_random_pools(context, quick_run() ? 7 : 84, 50, scaled(20000)); }
TEST(links_large_pools_match_a_serial_walk) {
    check_random_pools(context, quick_run() ? 4 : 28, scaled(30000) * 5 / 6, scaled(700000));
}

/* The GPU cuts pools of these sizes into longer runs, and the CPU walks more at once. */
TEST(links_millions_of_nodes_match_a_serial_walk) {
    if (quick_run()) return;
    cellfold_lists *flat = create_lists(context, 0, 0);
    const uint32_t counts[] = {on_gpu() ? 2100000 : 4300000, 10100000};
    for (int c = 0; c < (on_gpu() ? 2 : 1); c++) {
        uint64_t seed = (uint64_t)c;
        pool lists = make_pool(&seed, counts[c], NEARBY, 1000, STRAY_ANYWHERE);
        stored_pool stored = store_pool(context, &lists, seed);
        CHECK_OK(cellfold_lists_flatten(flat, &stored.links));
        check_flattened(context, flat, &lists, stored.links.index_base);
    }
    cellfold_lists_destroy(flat);
}

/* Walks from outside the lists then repeat that node's run, until there is no room to keep what they found. */
TEST(links_ignore_many_strays_that_point_at_one_listed_node) {
    cellfold_lists *flat = create_lists(context, 1, 1);
    for (uint64_t c = 0; c < (quick_run() ? 4 : 12); c++) {
        size_t scope = begin_scope();
        uint64_t seed = c;
        describe_case("case %" PRIu64, c);
        pool lists = make_pool(&seed, scaled(150000), RANDOM_ORDER, 0, STRAY_WILD);
        for (uint32_t node = 0; node < lists.count; node++)
            if (lists.next[node] > lists.count) lists.next[node] = lists.heads[0];
        check_pool(context, flat, &lists, seed);
        end_scope(scope);
    }
    cellfold_lists_destroy(flat);
}

TEST(links_leave_out_a_node_that_is_the_end_value) {
    cellfold_lists *flat = create_lists(context, 1, 1);
    for (uint64_t c = 0; c < 8; c++) {
        uint64_t seed = c;
        describe_case("case %" PRIu64, c);
        pool lists = make_pool(&seed, c < 4 ? 50 : scaled(70000), RANDOM_ORDER, 0, NO_STRAYS);
        lists.end_node = lists.heads[0], lists.heads[0] = lists.next[lists.end_node];
        if (c % 2) lists.heads = NULL;
        check_pool(context, flat, &lists, seed);
    }
    cellfold_lists_destroy(flat);
}

TEST(links_take_far_more_lists_than_nodes) {
    uint64_t seed = 1;
    pool lists = make_pool(&seed, scaled(25000), RANDOM_ORDER, quick_run() ? 2500 : 250, NO_STRAYS), sparse = lists;
    sparse.list_count = 3000 * lists.list_count;
    sparse.heads = host_memory(sparse.list_count * sizeof(int64_t));
    for (uint32_t list = 0; list < sparse.list_count; list++)
        sparse.heads[list] = list % 3000 == 1234 ? lists.heads[list / 3000] : POOL_END;
    cellfold_lists *flat = create_lists(context, 1, 1);
    check_pool(context, flat, &sparse, seed);
    sparse.list_count = 0;
    check_pool(context, flat, &sparse, seed);
    cellfold_lists_destroy(flat);
}

/* As in a clustered system: nearly all heads are empty, and the lists of one thread's share hold nearly all nodes. */
CPU_TEST(links_take_lists_that_crowd_in_one_part_of_the_heads) {
    if (quick_run()) return;
    uint64_t seed = 7;
    pool lists = make_pool(&seed, 1100000, NEARBY, 40, NO_STRAYS), crowded = lists;
    crowded.list_count = lists.count;
    crowded.heads = host_memory(crowded.list_count * sizeof(int64_t));
    for (uint32_t list = 0; list < crowded.list_count; list++)
        crowded.heads[list] = list - 200000 < lists.list_count ? lists.heads[list - 200000] : POOL_END;
    cellfold_lists *flat = create_lists(context, 0, 0);
    check_pool(context, flat, &crowded, seed);
    cellfold_lists_destroy(flat);
}

/* The mean length says nothing of the longest. */
TEST(links_take_one_long_list_among_many_short_ones) {
    uint64_t seed = 4;
    pool lists = make_pool(&seed, scaled(300000), RANDOM_ORDER, 2, NO_STRAYS);
    const walked_pool walked = walk_pool(&lists, 0);
    const uint32_t joined = lists.list_count / 2;
    for (uint32_t at = walked.start[joined]; at + 1 < lists.count; at++)
        lists.next[walked.order[at]] = walked.order[at + 1];
    lists.heads[joined] = walked.order[walked.start[joined]], lists.list_count = joined + 1;
    cellfold_lists *flat = create_lists(context, 1, 1);
    check_pool(context, flat, &lists, seed);
    lists.heads = NULL;
    check_pool(context, flat, &lists, seed);
    cellfold_lists_destroy(flat);
}

/* Two threads, and more threads than there are layers of marks, each take a path of their own. */
HOST_TEST(links_match_a_serial_walk_at_other_thread_counts) {
    if (quick_run()) return;
    CHECK_OK(cellfold_context_create_cpu(2, &context));
    check_random_pools(context, 14, 270000, 400000);
    CHECK_OK(cellfold_context_set_threads(context, 10, NULL, NULL));
    check_random_pools(context, 5, 1320000, 1700000);
    cellfold_context_destroy(context);
}

TEST(links_stay_in_place_after_a_reserve) {
    cellfold_lists *flat = create_lists(context, 1, 1);
    cellfold_lists_view before = {.size = sizeof before}, after = before;
    uint64_t seed = 2, held, still_held;
    CHECK_OK(cellfold_lists_reserve(flat, 100000, 0));
    CHECK_OK(cellfold_lists_get_view(flat, &before));
    CHECK_OK(cellfold_lists_bytes_held(flat, &held));
    for (uint32_t count = scaled(100000); count > 0; count /= 7) {
        pool lists = make_pool(&seed, count, RANDOM_ORDER, 5, NO_STRAYS);
        if (count % 2) lists.heads = NULL;
        check_pool(context, flat, &lists, seed);
    }
    CHECK_OK(cellfold_lists_get_view(flat, &after));
    CHECK_OK(cellfold_lists_bytes_held(flat, &still_held));
    CHECK(after.start == before.start && after.order == before.order && after.rank == before.rank);
    CHECK_EQUAL(still_held, held);
    cellfold_lists_destroy(flat);
}
