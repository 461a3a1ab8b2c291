#include "pool.h"

#include <string.h>

static int64_t stray_link(uint64_t *seed, strays kind, uint32_t count, uint32_t node, int64_t following) {
    switch (kind) {
        case STRAY_ZEROS:
            return 0;
        case STRAY_ANYWHERE:
            return (int64_t)random_below(seed, count);
        case STRAY_LOOPS: /* short cycles, with paths into them */
            return random_below(seed, 4) || following == POOL_END ? node : following;
        case STRAY_FREE_LIST:
            return following;
        default:
            return count + 7 + (int64_t)random_below(seed, 1000);
    }
}

pool make_pool(uint64_t *seed, uint32_t count, list_shape shape, uint32_t mean_length, strays kind) {
    pool made = {count, 0, host_memory(count * sizeof(int64_t)), NULL, POOL_END};
    const uint64_t shuffle = random_bits(seed) >> 32;
    const uint32_t listed = kind == NO_STRAYS ? count : count / 2;
    const size_t most_lists = mean_length ? 3 * (size_t)count / mean_length + 100 : 1;
    made.heads = host_memory(most_lists * sizeof(int64_t));
    uint32_t place = 0;
    do {
        uint32_t length = (uint32_t)random_below(seed, 2 * (uint64_t)mean_length + 1);
        if (length > listed - place || made.list_count + 1 == most_lists) length = listed - place;
        int64_t *link = &made.heads[made.list_count++];
        for (; length > 0; length--) *link = node_at(shape, place++, count, shuffle), link = &made.next[*link];
        *link = POOL_END;
    } while (place < listed);
    for (; place < count; place++) {
        uint32_t node = node_at(shape, place, count, shuffle);
        int64_t following = place + 1 < count ? node_at(shape, place + 1, count, shuffle) : POOL_END;
        made.next[node] = stray_link(seed, kind, count, node, following);
    }
    return made;
}

/* Gives where the first link lies, in bytes from the start of the array. */
static size_t store_column(const cellfold_links *links, const int64_t *values, size_t count, ptrdiff_t stride,
                           void **host, size_t *bytes) {
    const size_t size = links->scalar == CELLFOLD_I64 || links->scalar == CELLFOLD_U64 ? 8 : 4;
    const ptrdiff_t step = stride ? stride : (ptrdiff_t)size;
    *bytes = count ? (count - 1) * (size_t)(step < 0 ? -step : step) + size : 0;
    *host = memset(host_memory(*bytes), 0xa5, *bytes);
    const size_t first = step < 0 && count ? *bytes - size : 0;
    for (size_t i = 0; i < count; i++) {
        int64_t wide = values[i] == POOL_END ? links->end : values[i] + links->index_base;
        uint32_t narrow = (uint32_t)wide;
        memcpy((char *)*host + first + (ptrdiff_t)i * step, size == 8 ? (void *)&wide : (void *)&narrow, size);
    }
    return first;
}

stored_pool store_pool(cellfold_context *context, const pool *lists, uint64_t seed) {
    static const cellfold_scalar scalars[] = {CELLFOLD_I32, CELLFOLD_U32, CELLFOLD_I64, CELLFOLD_U64};
    static const int strides[] = {0, 0, 1, 3, -1, -2};
    stored_pool stored = {.links = {.size = sizeof stored.links, .count = lists->count}};
    cellfold_links *links = &stored.links;
    const uint64_t type = random_below(&seed, 4);
    links->scalar = scalars[type];
    links->index_base = (uint32_t)random_below(&seed, 2);
    const int64_t ends[] = {-1, (int64_t)links->index_base - 1, lists->count + links->index_base, INT32_MIN};
    links->end = ends[random_below(&seed, 4)];
    if (lists->end_node != POOL_END) links->end = lists->end_node + links->index_base;
    links->next_stride = strides[random_below(&seed, 6)] * (type < 2 ? 4 : 8);
    links->heads_stride = strides[random_below(&seed, 6)] * (type < 2 ? 4 : 8);

    size_t first =
        store_column(links, lists->next, lists->count, links->next_stride, &stored.host_next, &stored.next_bytes);
    stored.next = to_context(context, stored.host_next, stored.next_bytes);
    links->next = (char *)stored.next + first;
    if (!lists->heads) return stored;
    links->list_count = lists->list_count;
    first = store_column(links, lists->heads, lists->list_count, links->heads_stride, &stored.host_heads,
                         &stored.heads_bytes);
    stored.heads = to_context(context, stored.host_heads, stored.heads_bytes);
    links->heads = (char *)stored.heads + first;
    return stored;
}

static void check_array(cellfold_context *context, const void *array, const void *wanted, size_t bytes) {
    CHECK_BYTES(to_host(context, array, bytes), wanted, bytes);
}

void check_stored(cellfold_context *context, const stored_pool *stored) {
    check_array(context, stored->next, stored->host_next, stored->next_bytes);
    check_array(context, stored->heads, stored->host_heads, stored->heads_bytes);
}

static pool with_found_heads(pool lists) {
    char *named = host_memory(lists.count);
    for (uint32_t node = 0; node < lists.count; node++) {
        int64_t link = node == lists.end_node ? node : lists.next[node];
        if (link != POOL_END) named[link] = 1;
    }
    lists.heads = host_memory(lists.count * sizeof(int64_t)), lists.list_count = 0;
    for (uint32_t node = 0; node < lists.count; node++)
        if (!named[node]) lists.heads[lists.list_count++] = node;
    return lists;
}

walked_pool walk_pool(const pool *given, uint32_t base) {
    const pool lists = given->heads ? *given : with_found_heads(*given);
    const size_t bytes = lists.count * sizeof(uint32_t);
    walked_pool walked = {.list_count = lists.list_count,
                          .start = host_memory((lists.list_count + 1) * sizeof(uint32_t)),
                          .order = host_memory(bytes),
                          .list = memset(host_memory(bytes), 0xff, bytes),
                          .rank = memset(host_memory(bytes), 0xff, bytes)};
    walked.start[0] = base;
    for (uint32_t list = 0; list < lists.list_count; list++) {
        uint32_t rank = base;
        for (int64_t node = lists.heads[list]; node != POOL_END; node = lists.next[node]) {
            walked.order[walked.listed_count++] = (uint32_t)node + base;
            walked.list[node] = list + base, walked.rank[node] = rank++;
        }
        walked.start[list + 1] = walked.listed_count + base;
    }
    return walked;
}

void check_flattened(cellfold_context *context, cellfold_lists *flat, const pool *lists, uint32_t base) {
    const walked_pool wanted = walk_pool(lists, base);
    cellfold_lists_view view = {.size = sizeof view};
    uint64_t list_count, listed_count;
    CHECK_OK(cellfold_lists_get_view(flat, &view));
    CHECK_OK(cellfold_lists_get_counts(flat, &list_count, &listed_count));
    CHECK_EQUAL(list_count, wanted.list_count);
    CHECK_EQUAL(listed_count, wanted.listed_count);
    CHECK_EQUAL(view.count, lists->count);
    CHECK_EQUAL(view.index_base, base);
    check_array(context, view.start, wanted.start, 4 * (list_count + 1));
    check_array(context, view.order, wanted.order, 4 * listed_count);
    if (view.list) check_array(context, view.list, wanted.list, 4 * view.count);
    if (view.rank) check_array(context, view.rank, wanted.rank, 4 * view.count);
}

cellfold_lists *create_lists(cellfold_context *context, uint32_t keep_lists, uint32_t keep_ranks) {
    cellfold_lists_options options = {sizeof options, keep_lists, keep_ranks};
    cellfold_lists *flat;
    CHECK_OK(cellfold_lists_create(context, &options, &flat));
    return flat;
}
