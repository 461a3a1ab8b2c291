/* Index lists to arrays on the CPU. Groups: small, one, shapes, many, options; and large, large-shapes, large-many at
 * 32 M nodes. `huge`, one list of 100 M, runs only when it is named. */
#include "baselines/walks.h"
#include "support/bench.h"
#include "support/list_shapes.h"

typedef struct {
    cellfold_links links;
    uint32_t count, listed, list_count;
    uint32_t *next, *heads, *start, *order;
    cellfold_lists *flat;
    cellfold_lists_view view;
} pool;

static uint32_t *words(size_t count) {
    uint32_t *memory = malloc(count * sizeof *memory);
    expect(memory != NULL, "memory");
    return memory;
}

/* Each list has `length` nodes, or with `is_uneven` that many on average, as the cells of a gas do. */
static pool make_pool(uint32_t count, list_shape shape, uint32_t length, int is_uneven) {
    const uint32_t lists = count / length;
    pool made = {.count = count,
                 .listed = count,
                 .list_count = lists,
                 .next = words(count),
                 .heads = words(lists),
                 .start = words(lists + 1),
                 .order = words(count)};
    for (uint32_t place = 0; place < count; place++) made.order[place] = node_at(shape, place, count, 1);
    memset(made.heads, 0xff, lists * sizeof *made.heads);
    for (uint32_t place = count; place-- > 0;) {
        uint32_t node = made.order[place], *head = &made.heads[is_uneven ? mix(place) % lists : place / length];
        made.next[node] = *head, *head = node;
    }
    made.links = (cellfold_links){.size = sizeof made.links,
                                  .scalar = CELLFOLD_U32,
                                  .count = count,
                                  .next = made.next,
                                  .list_count = lists,
                                  .heads = made.heads,
                                  .end = -1};
    made.view.size = sizeof made.view;
    return made;
}

static void free_pool(pool *p) { free(p->next), free(p->heads), free(p->start), free(p->order); }

static void walk(void *data) {
    pool *p = data;
    walk_indices(p->heads, p->list_count, p->next, p->start, p->order);
}

static void flatten(void *data) { expect_ok(cellfold_lists_flatten(((pool *)data)->flat, &((pool *)data)->links)); }

static void link_again(void *data) {
    pool *p = data;
    expect_ok(cellfold_lists_link(p->flat, p->start, p->order, p->count, &p->links));
}

static int runs_for(const pool *p) { return p->count > 10000000 ? 3 : p->count > 1000000 ? 11 : 101; }

/* Also leaves the right result in the pool. A walk that takes seconds needs no warming and no median. */
static double time_walk(pool *p) {
    memset(p->start, 0, (p->list_count + 1) * sizeof *p->start);
    const double before = now_us();
    walk(p);
    const double once = now_us() - before;
    return once > 2e5 ? once : median_host_us(walk, p, runs_for(p));
}

static uint64_t last_bytes_held;

static double time_ours(pool *p, void (*call)(void *), uint32_t threads, uint32_t keep) {
    const cellfold_lists_options options = {sizeof options, keep, keep};
    cellfold_context *context;
    expect_ok(cellfold_context_create_cpu(threads, &context));
    expect_ok(cellfold_lists_create(context, &options, &p->flat));
    const double us = median_host_us(call, p, runs_for(p));
    flatten(p);
    expect_ok(cellfold_lists_get_view(p->flat, &p->view));
    expect(*p->view.list_count == p->list_count, "the number of lists");
    expect(memcmp(p->view.start, p->start, (p->list_count + 1) * sizeof *p->start) == 0, "the offsets");
    expect(memcmp(p->view.order, p->order, p->listed * sizeof *p->order) == 0, "the order");
    expect_ok(cellfold_lists_bytes_held(p->flat, &last_bytes_held));
    cellfold_lists_destroy(p->flat), cellfold_context_destroy(context);
    return us;
}

static void print_row(const pool *p, const char *what, uint32_t threads, double ours, const char *baseline_name,
                      double baseline, double target) {
    char name[100];
    snprintf(name, sizeof name, "%u nodes, %s, %u thread%s", p->count, what, threads, threads > 1 ? "s" : "");
    print_result(name, "us", ours, baseline_name, baseline, target);
}

static void compare(pool p, const char *what, double one_thread_target, double two_threads_target) {
    const double serial = time_walk(&p);
    print_row(&p, what, 1, time_ours(&p, flatten, 1, 0), "serial walk", serial, one_thread_target);
    print_row(&p, what, 2, time_ours(&p, flatten, 2, 0), "serial walk", serial, two_threads_target);
    free_pool(&p);
}

static void one_list(uint32_t count, double one_thread_target, double two_threads_target) {
    compare(make_pool(count, RANDOM_ORDER, count, 0), "one list", one_thread_target, two_threads_target);
}

static void shapes(uint32_t count) {
    for (list_shape shape = SEQUENTIAL; shape < LIST_SHAPE_COUNT; shape++)
        compare(make_pool(count, shape, count, 0), list_shape_name(shape), shape == SEQUENTIAL, 0);
}

static void many_lists(uint32_t count) {
    compare(make_pool(count, RANDOM_ORDER, 3, 0), "lists of 3", 0, 0);
    compare(make_pool(count, REVERSED, 4, 1), "cells of about 4", 0, 0);
    compare(make_pool(count, REVERSED, 20, 1), "cells of about 20", 0, 0);
    compare(make_pool(count, RANDOM_ORDER, 1000, 0), "lists of 1000", 0, 0);
}

/* Of the last timed call, which had no heads: its start was as long as its order. */
static void print_scratch(uint32_t count, uint32_t threads) {
    const double scratch = (double)last_bytes_held / count - 8;
    printf("%u nodes, %u threads, scratch: %.1f bytes a node (target 16%s)\n", count, threads, scratch,
           scratch > 16 ? ", MISSED" : "");
}

static void options(uint32_t count) {
    pool p = make_pool(count, RANDOM_ORDER, count, 0);
    walk(&p);
    const double plain = time_ours(&p, flatten, 1, 0);
    print_row(&p, "list and rank", 1, time_ours(&p, flatten, 1, 1), "ours, plain", plain, 0);
    print_row(&p, "the way back", 1, time_ours(&p, link_again, 1, 0), "ours, plain", plain, 0);
    p.links.heads = NULL, p.links.list_count = 0;
    print_row(&p, "no heads", 1, time_ours(&p, flatten, 1, 0), "ours, plain", plain, 0);
    print_scratch(count, 1);
    time_ours(&p, flatten, 64, 0), print_scratch(count, 64);

    p.links.heads = p.heads, p.links.list_count = 1, p.listed = p.start[1] = count / 2;
    p.next[p.order[p.listed - 1]] = UINT32_MAX;
    for (uint32_t place = p.listed; place < count; place++) p.next[p.order[place]] = (uint32_t)(mix(place) % count);
    print_row(&p, "half random strays", 1, time_ours(&p, flatten, 1, 0), "ours, plain", plain, 0);
    for (uint32_t place = p.listed; place < count; place++) p.next[p.order[place]] = 0;
    print_row(&p, "half zeroed strays", 1, time_ours(&p, flatten, 1, 0), "ours, plain", plain, 0);
    free_pool(&p);
}

int main(int argc, char **argv) {
    print_cpu();
    if (is_wanted(argc, argv, "small"))
        one_list(1000, 0, 0), one_list(20000, 0, 0), one_list(30000, 0, 0), one_list(200000, 0, 0);
    if (is_wanted(argc, argv, "one")) one_list(1000000, 7, 13);
    if (is_wanted(argc, argv, "shapes")) shapes(1000000);
    if (is_wanted(argc, argv, "many")) many_lists(300000), many_lists(3000000);
    if (is_wanted(argc, argv, "options")) options(1000000), options(8000000);
    if (is_wanted(argc, argv, "large")) one_list(32000000, 12, 22);
    if (is_wanted(argc, argv, "large-shapes")) shapes(32000000);
    if (is_wanted(argc, argv, "large-many")) many_lists(30000000);
    if (argc > 1 && is_wanted(argc, argv, "huge")) one_list(100000000, 0, 0);
    return 0;
}
