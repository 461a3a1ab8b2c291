/* Worked cases, scratch, and errors. */

#include "support/check.h"

static cellfold_reorderer *create(cellfold_context *context) {
    cellfold_reorderer *reorderer;
    CHECK_OK(cellfold_reorderer_create(context, &reorderer));
    return reorderer;
}

static cellfold_order order_of(cellfold_context *context, const uint32_t *entries, size_t count) {
    return (cellfold_order){
        .size = sizeof(cellfold_order), .count = count, .entries = to_context(context, entries, 4 * count)};
}

static cellfold_array in_place(void *first, uint32_t bytes, ptrdiff_t stride) {
    return (cellfold_array){
        .size = sizeof(cellfold_array), .element_bytes = bytes, .from = first, .to = first, .from_stride = stride};
}

TEST(reorder_structs_with_links_inside) {
    typedef struct {
        int32_t name, next, fixed;
    } node;
    const node before[] = {{10, 1, 0}, {11, 2, 1}, {12, -1, 2}, {13, 0, 3}};
    const node after[] = {{12, -1, 0}, {10, 3, 1}, {13, 1, 2}, {11, 0, 3}};
    cellfold_reorderer *reorderer = create(context);
    node *nodes = to_context(context, before, sizeof before);
    cellfold_order order = order_of(context, (uint32_t[]){2, 0, 3, 1}, 4);
    const cellfold_array fields[] = {in_place(&nodes->name, 4, sizeof(node)), in_place(&nodes->next, 4, sizeof(node))};
    const cellfold_index_list links = {
        .size = sizeof links, .count = 4, .indices = &nodes->next, .stride = sizeof(node), .has_none = 1, .none = -1};
    CHECK_OK(cellfold_reorderer_apply(reorderer, &order, fields, 2, &links, 1));
    CHECK_BYTES(to_host(context, nodes, sizeof after), after, sizeof after);
    order.inverse = 1;
    CHECK_OK(cellfold_reorderer_apply(reorderer, &order, fields, 2, &links, 1));
    CHECK_BYTES(to_host(context, nodes, sizeof before), before, sizeof before);
    cellfold_reorderer_destroy(reorderer);
}

static uint32_t *reversed(size_t count) {
    uint32_t *entries = host_memory(4 * count);
    for (size_t i = 0; i < count; i++) entries[i] = count - 1 - i;
    return entries;
}

/* More tiles than any card runs at once, twice, so that what hands them out must have come to rest. */
TEST(reorder_long_arrays) {
    const uint32_t count = quick_run() ? 5000 : 6000001;
    cellfold_reorderer *reorderer = create(context);
    const uint32_t *entries = reversed(count);
    const cellfold_order order = order_of(context, entries, count);
    uint32_t *data = to_context(context, entries, 4 * count), *links = to_context(context, entries, 4 * count);
    const cellfold_array array = in_place(data, 4, 0);
    const cellfold_index_list list = {.size = sizeof list, .count = count, .indices = links};
    for (int again = 0; again < 2; again++) {
        CHECK_OK(cellfold_reorderer_apply(reorderer, &order, &array, 1, &list, 1));
        const uint32_t *moved = to_host(context, data, 4 * count);
        for (uint32_t i = 0; i < count; i++) CHECK(moved[i] == (again ? entries[i] : i));
        CHECK_BYTES(to_host(context, links, 4 * count), moved, 4 * count);
    }
    cellfold_reorderer_destroy(reorderer);
}

TEST(reorder_in_place_holds_one_array) {
    enum { COUNT = 1000, ARRAYS = 10 };
    cellfold_reorderer *reorderer = create(context);
    const cellfold_order order = order_of(context, reversed(COUNT), COUNT);
    cellfold_array arrays[ARRAYS];
    for (int a = 0; a < ARRAYS; a++)
        arrays[a] = in_place(to_context(context, host_memory(24 * COUNT), 24 * COUNT), a == 4 ? 24 : 8, 0);
    uint64_t held;
    CHECK_OK(cellfold_reorderer_apply(reorderer, &order, arrays, ARRAYS, NULL, 0));
    CHECK_OK(cellfold_reorderer_bytes_held(reorderer, &held));
    CHECK_EQUAL(held, 24 * COUNT);
    cellfold_reorderer_destroy(reorderer);
}

/* So many lists and arrays that the GPU takes several launches; the fault lies in the order or in the last list. */
TEST(reorder_bad_data_changes_nothing) {
    enum { COUNT = 100000, PARTS = 30, LISTS = 16 };
    const size_t count = quick_run() ? 3000 : COUNT, bytes = 4 * count * PARTS;
    const char *const words[] = {
        "order[1700] (counting from 0) is 4000000, out of range; use 0 to",
        "order[1700] (counting from 0) is 5, which repeats order[12]",
        "index 1 of record 850 of lists[15] (counting from 0) is -1 (4294967295 if unsigned), out of range",
        "index 0 of record 0 of lists[15] (counting from 0) is 0, which the order leaves out"};
    cellfold_reorderer *reorderer = create(context);
    for (int fault = 0; fault < 4; fault++) {
        uint32_t *entries = reversed(count), *data = host_memory(bytes);
        for (size_t at = 0; at < count * PARTS; at++) data[at] = at % count;
        if (fault == 0) entries[1700] = 4000000, entries[count - 1] = count, entries[3] = entries[4];
        if (fault == 1) entries[12] = entries[1700] = entries[count - 1] = 5;
        if (fault == 2) data[(LISTS - 1) * count + 1701] = UINT32_MAX, data[LISTS * count - 1] = count;
        cellfold_order order = order_of(context, entries, count);
        if (fault == 3) order.count--, order.source_count = count;
        uint32_t *given = to_context(context, data, bytes);
        cellfold_index_list lists[LISTS];
        cellfold_array arrays[PARTS - LISTS];
        for (int l = 0; l < LISTS; l++) {
            lists[l] = (cellfold_index_list){
                .size = sizeof *lists, .count = count / 2, .indices = given + l * count, .width = 2};
            if (l < LISTS - 1) lists[l].has_none = 1, lists[l].none = -1;
        }
        for (int a = 0; a < PARTS - LISTS; a++) arrays[a] = in_place(given + (LISTS + a) * count, 4, 0);
        arrays[0].to = (void *)arrays[1].from, arrays[1] = arrays[PARTS - LISTS - 1];
        describe_case("fault %d", fault);
        const size_t array_count = fault == 3 ? 1 : PARTS - LISTS - 1;
        CHECK_FAILS(settled(context, cellfold_reorderer_apply(reorderer, &order, arrays, array_count, lists, LISTS)),
                    CELLFOLD_ERROR_DATA, words[fault]);
        if (fault == 0)
            CHECK_FAILS(settled(context, cellfold_reorderer_apply(reorderer, &order, arrays, 1, NULL, 0)),
                        CELLFOLD_ERROR_DATA, words[0]);
        CHECK_BYTES(to_host(context, given, bytes), data, bytes);

        order = order_of(context, reversed(count), count);
        CHECK_OK(cellfold_reorderer_apply(reorderer, &order, arrays, 1, NULL, 0));
        CHECK_BYTES(to_host(context, arrays[0].to, 4 * count), reversed(count), 4 * count);
    }
    cellfold_reorderer_destroy(reorderer);
}

TEST(reorder_checks_all_of_an_entry) {
    cellfold_reorderer *reorderer = create(context);
    const uint64_t entries[] = {1, (UINT64_C(1) << 32) + 2, 0};
    cellfold_order order = {.size = sizeof order, .entry_bytes = 8, .count = 3, .index_base = 1};
    order.entries = to_context(context, entries, sizeof entries);
    CHECK_FAILS(settled(context, cellfold_reorderer_apply(reorderer, &order, NULL, 0, NULL, 0)), CELLFOLD_ERROR_DATA,
                "order[1] (counting from 0) is 4294967298, out of range; use 1 to 3");
    order = order_of(context, (uint32_t[]){1, 0}, 2), order.index_base = 1;
    CHECK_FAILS(settled(context, cellfold_reorderer_apply(reorderer, &order, NULL, 0, NULL, 0)), CELLFOLD_ERROR_DATA,
                "is 0, out of range");
    cellfold_reorderer_destroy(reorderer);
}

#define CHECK_REFUSED(array_count, list_count, words)                                                \
    CHECK_FAILS(cellfold_reorderer_apply(reorderer, &order, arrays, array_count, lists, list_count), \
                CELLFOLD_ERROR_ARGUMENT, words)

TEST(reorder_refuses_bad_arguments) {
    cellfold_reorderer *reorderer = create(context);
    cellfold_order order = order_of(context, reversed(8), 8);
    char *memory = context_memory(context, 1024);
    cellfold_array arrays[] = {in_place(memory, 8, 16), in_place(memory, 8, 16)};
    cellfold_index_list lists[2] = {{.size = sizeof *lists, .count = 8, .indices = memory + 512}};
    CHECK_REFUSED(2, 0, "arrays[1].from overlaps arrays[0].from");
    arrays[1] = in_place(memory + 12, 8, 16);
    CHECK_REFUSED(2, 0, "arrays[1].from overlaps arrays[0].from");
    arrays[0].to = memory + 64;
    CHECK_REFUSED(1, 0, "arrays[0].to overlaps arrays[0].from");
    arrays[0].to = (void *)order.entries, arrays[0].element_bytes = 4;
    CHECK_REFUSED(1, 0, "arrays[0].to overlaps order.entries");
    arrays[0].to = NULL;
    CHECK_REFUSED(1, 0, "arrays[0].to is NULL");
    arrays[0] = in_place(memory, 8, 2);
    CHECK_REFUSED(1, 0, "the stride of arrays[0].from is 2");
    arrays[0] = in_place(memory, 0, 0);
    CHECK_REFUSED(1, 0, "arrays[0].element_bytes is 0");
    arrays[0] = in_place(memory, 4, 0), order.source_count = 9;
    CHECK_REFUSED(1, 0, "8 entries for 9 elements");
    CHECK_REFUSED(0, 2, "lists[1].size is 0");
    lists[1] = lists[0];
    CHECK_REFUSED(0, 2, "lists[1].indices overlaps lists[0].indices");
    lists[0].none = -1;
    CHECK_REFUSED(0, 1, "has_none is 0");
    lists[0].none = 0, lists[0].has_none = 1;
    CHECK_REFUSED(0, 1, "lists[0].none is 0, which is also an index");
    lists[0].has_none = 0, lists[0].reserved = 1;
    CHECK_REFUSED(0, 1, "lists[0].reserved is 1");
    CHECK_FAILS(cellfold_reorderer_apply(reorderer, &order, arrays, 4097, NULL, 0), CELLFOLD_ERROR_LIMIT,
                "arrays has 4097 entries");
    order.entry_bytes = 2;
    CHECK_REFUSED(0, 0, "order.entry_bytes is 2");
    order.entry_bytes = 4, order.count = UINT64_C(1) << 40;
    CHECK_FAILS(cellfold_reorderer_apply(reorderer, &order, NULL, 0, NULL, 0), CELLFOLD_ERROR_LIMIT, "order.count");
    cellfold_reorderer_destroy(reorderer);
}
