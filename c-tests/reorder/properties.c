/* Random calls, against plain loops. Every byte of every allocation is compared, so gaps and guards count too. */
#include <string.h>

#include "support/check.h"
#include "support/random.h"

/* Rows in an allocation, with what it should hold after the call. */
typedef struct {
    char *memory, *wanted;
    size_t bytes, first;
    ptrdiff_t stride;
} block;

static block new_block(uint64_t *random, size_t rows, size_t row_bytes, size_t alignment) {
    const size_t stride = row_bytes + (random_below(random, 3) ? 0 : alignment * random_below(random, 5));
    const size_t lead =
        random_below(random, 2) * 16 + (random_below(random, 4) ? 0 : alignment * random_below(random, 9));
    const int backwards = rows > 0 && random_below(random, 6) == 0;
    block made = {.bytes = lead + rows * stride + 16, .stride = backwards ? -(ptrdiff_t)stride : (ptrdiff_t)stride};
    made.first = lead + (backwards ? (rows - 1) * stride : 0), made.wanted = host_memory(made.bytes + 8);
    for (size_t at = 0; at < made.bytes; at += 8) memcpy(made.wanted + at, &(uint64_t){random_bits(random)}, 8);
    return made;
}

static char *row(const block *rows, size_t index) {
    return rows->wanted + rows->first + (ptrdiff_t)index * rows->stride;
}

static void *upload(cellfold_context *context, block *rows) {
    rows->memory = to_context(context, rows->wanted, rows->bytes);
    return rows->memory + rows->first;
}

typedef struct {
    cellfold_context *context;
    uint64_t random;
    cellfold_order order;
    size_t old_count, new_count;
    uint32_t *picks;    /* the entries, from 0 */
    int64_t *new_place; /* of each old element, or -1 */
    block blocks[80];
    int block_count;
} call;

static void draw_order(call *c, size_t most, int repeats) {
    const size_t sources = random_below(&c->random, most + 1) + repeats;
    const size_t count = repeats                       ? random_below(&c->random, 2 * most)
                         : random_below(&c->random, 3) ? sources
                                                       : random_below(&c->random, sources + 1);
    cellfold_order *order = &c->order;
    *order = (cellfold_order){.size = sizeof *order, .count = count, .source_count = count == sources ? 0 : sources};
    order->entry_bytes = 4 << random_below(&c->random, 2), order->index_base = random_below(&c->random, 2);
    order->inverse = !repeats && random_below(&c->random, 3) == 0;
    c->old_count = order->inverse ? count : sources, c->new_count = order->inverse ? sources : count;
    c->picks = host_memory(4 * (sources + count)), c->new_place = host_memory(8 * sources);
    for (size_t i = 0; i < sources; i++) {
        const size_t other = random_below(&c->random, i + 1);
        c->picks[i] = c->picks[other], c->picks[other] = i, c->new_place[i] = -1;
    }
    char *entries = host_memory(count * order->entry_bytes);
    for (size_t i = 0; i < count; i++) {
        if (repeats) c->picks[i] = random_below(&c->random, sources);
        c->new_place[order->inverse ? i : c->picks[i]] = order->inverse ? c->picks[i] : i;
        memcpy(entries + i * order->entry_bytes, &(uint64_t){c->picks[i] + order->index_base}, order->entry_bytes);
    }
    order->entries = to_context(c->context, entries, count * order->entry_bytes);
}

static cellfold_array draw_array(call *c, int may_be_in_place) {
    const uint32_t sizes[] = {
        1, 2, 4, 4, 8, 12, 16, 24, 32, 64, 1 + random_below(&c->random, 70), c->old_count < 300 ? 5000 : 3};
    const size_t bytes = sizes[random_below(&c->random, 12)],
                 alignment = random_below(&c->random, 4) ? bytes & -bytes : 1;
    const int in_place = may_be_in_place && c->old_count == c->new_count && random_below(&c->random, 2);
    block *from = &c->blocks[c->block_count++], *to = in_place ? from : &c->blocks[c->block_count++];
    *from = new_block(&c->random, c->old_count, bytes, alignment);
    if (!in_place) *to = new_block(&c->random, c->new_count, bytes, alignment);
    cellfold_array array = {.size = sizeof array, .element_bytes = bytes, .from = upload(c->context, from)};
    array.to = in_place ? (void *)array.from : upload(c->context, to);
    array.from_stride = from->stride == (ptrdiff_t)bytes ? 0 : from->stride, array.to_stride = to->stride;

    block old = *from;
    old.wanted = memcpy(host_memory(old.bytes), from->wanted, old.bytes);
    for (size_t i = 0; i < c->order.count; i++)
        memcpy(row(to, c->order.inverse ? c->picks[i] : i), row(&old, c->order.inverse ? i : c->picks[i]), bytes);
    return array;
}

static cellfold_index_list draw_list(call *c) {
    cellfold_index_list list = {.size = sizeof list, .count = random_below(&c->random, 2 * c->old_count + 3)};
    list.index_bytes = 4 << random_below(&c->random, 2), list.width = 1 + random_below(&c->random, 5);
    list.index_base = random_below(&c->random, 2);
    list.has_none = c->order.count == 0 || c->old_count > c->new_count || random_below(&c->random, 2);
    list.none = list.has_none ? (int64_t)list.index_base - 1 : 0;
    block *records = &c->blocks[c->block_count++];
    *records = new_block(&c->random, list.count, list.width * list.index_bytes, list.index_bytes);
    for (int renumbered = 0; renumbered < 2; renumbered++) {
        for (size_t at = 0; at < list.count * list.width; at++) {
            int64_t index = (int64_t)(mix(c->random + at) % (c->old_count + list.has_none)) - list.has_none;
            index = (renumbered && index >= 0 ? c->new_place[index] : index) + list.index_base;
            memcpy(row(records, at / list.width) + at % list.width * list.index_bytes, &index, list.index_bytes);
        }
        if (!renumbered) list.indices = upload(c->context, records), list.stride = records->stride;
    }
    return list;
}

static void check_random_call(cellfold_context *context, cellfold_reorderer *reorderer, uint64_t seed, size_t most) {
    const size_t mark = begin_scope();
    const int repeats = seed % 5 == 4, many = most < 1000 && seed % 4 == 0;
    call c = {.context = context, .random = mix(seed)};
    cellfold_array arrays[30];
    cellfold_index_list lists[16];
    draw_order(&c, most, repeats);
    const size_t array_count = random_below(&c.random, many ? 31 : 4),
                 list_count = repeats ? 0 : random_below(&c.random, many ? 17 : 3);
    describe_case("seed %d, %d entries, %d arrays, %d lists", (int)seed, (int)c.order.count, (int)array_count,
                  (int)list_count);
    for (size_t a = 0; a < array_count; a++) arrays[a] = draw_array(&c, !repeats);
    for (size_t l = 0; l < list_count; l++) lists[l] = draw_list(&c);
    CHECK_OK(cellfold_reorderer_apply(reorderer, &c.order, arrays, array_count, lists, list_count));
    for (const block *b = c.blocks; b < c.blocks + c.block_count; b++)
        CHECK_BYTES(to_host(context, b->memory, b->bytes), b->wanted, b->bytes);
    end_scope(mark);
}

TEST(reorder_random_calls) {
    const size_t sizes[] = {3, 40, 700, 9000};
    cellfold_reorderer *reorderer;
    CHECK_OK(cellfold_reorderer_create(context, &reorderer));
    for (uint64_t seed = 0; seed < (quick_run() ? 28 : 300); seed++)
        check_random_call(context, reorderer, seed, sizes[seed / 7 % 4]);
    for (uint64_t seed = 1000; seed < 1010 && !quick_run(); seed++) check_random_call(context, reorderer, seed, 400000);
    cellfold_reorderer_destroy(reorderer);
}

/* The CPU writes these past the cache, in lines that need not begin with a row. */
TEST(reorder_large_arrays_by_a_nearby_order) {
    const uint32_t sizes[] = {1, 2, 4, 8, 12, 16, 24}, count = quick_run() ? 1280 : 409600;
    cellfold_reorderer *reorderer;
    CHECK_OK(cellfold_reorderer_create(context, &reorderer));
    for (uint32_t turn = 0; turn < 4; turn++) {
        const size_t mark = begin_scope();
        uint32_t *picks = host_memory(4 * count);
        uint64_t random = turn;
        for (uint32_t i = 0; i < count; i++) picks[i] = ((i ^ mix(i / 256) % 256) + turn / 2 * count / 3) % count;
        const cellfold_order order = {
            .size = sizeof order, .entry_bytes = 4, .count = count, .entries = to_context(context, picks, 4 * count)};
        cellfold_array arrays[7];
        block targets[7];
        for (int a = 0; a < 7; a++) {
            block from = new_block(&random, 1, sizes[a] * count, 1), *to = &targets[a];
            *to = new_block(&random, 1, sizes[a] * count, 1);
            arrays[a] = (cellfold_array){sizeof *arrays, sizes[a], upload(context, &from), upload(context, to), 0, 0};
            if (turn % 2)
                memcpy(row(to, 0), row(&from, 0), sizes[a] * count),
                    arrays[a].from = arrays[a].to = upload(context, to);
            for (size_t i = 0; i < count; i++)
                memcpy(row(to, 0) + i * sizes[a], row(&from, 0) + picks[i] * sizes[a], sizes[a]);
        }
        describe_case("turn %u", turn);
        CHECK_OK(cellfold_reorderer_apply(reorderer, &order, arrays, 7, NULL, 0));
        for (const block *b = targets; b < targets + 7; b++)
            CHECK_BYTES(to_host(context, b->memory, b->bytes), b->wanted, b->bytes);
        end_scope(mark);
    }
    cellfold_reorderer_destroy(reorderer);
}
