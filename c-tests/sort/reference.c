#include "reference.h"

#include <string.h>

const cellfold_scalar key_types[TYPE_COUNT] = {CELLFOLD_U32, CELLFOLD_I32, CELLFOLD_F32,
                                               CELLFOLD_U64, CELLFOLD_I64, CELLFOLD_F64};

uint32_t bytes_of(cellfold_scalar type) {
    return type == CELLFOLD_U32 || type == CELLFOLD_I32 || type == CELLFOLD_F32 ? 4 : 8;
}

static int is_float(cellfold_scalar type) { return type == CELLFOLD_F32 || type == CELLFOLD_F64; }

cellfold_sorter *new_sorter(cellfold_context *context) {
    cellfold_sorter *sorter;
    CHECK_OK(cellfold_sorter_create(context, &sorter));
    return sorter;
}

sort_case random_case(uint64_t seed, size_t count) {
    const cellfold_scalar offset_types[] = {CELLFOLD_U32, CELLFOLD_I32, CELLFOLD_U64, CELLFOLD_I64};
    sort_case drawn = {.count = count, .seed = seed};
    drawn.type = key_types[random_below(&seed, TYPE_COUNT)];
    drawn.bits = 8 * bytes_of(drawn.type);
    if (random_below(&seed, 2)) drawn.bits = (uint32_t)random_below(&seed, drawn.bits + 1);
    drawn.declared = !is_float(drawn.type) && random_below(&seed, 3);
    drawn.shape = random_below(&seed, 3) ? (key_shape)random_below(&seed, SHAPE_COUNT) : UNIFORM;
    drawn.descending = (uint32_t)random_below(&seed, 2);
    drawn.index_base = (uint32_t)random_below(&seed, 2);
    drawn.payload = (payload_kind)random_below(&seed, PAYLOAD_COUNT);
    drawn.placing = (placing_kind)random_below(&seed, PLACING_COUNT);
    drawn.offset_type = offset_types[random_below(&seed, 4)];
    return drawn;
}

typedef struct {
    int64_t rank;
    size_t place;
} record;

enum { FEW = 8 };

/* A number that orders as the key does. Total order compares floats by sign and magnitude, with -0 below +0. */
static int64_t rank_of(cellfold_scalar type, uint64_t key) {
    switch (type) {
        case CELLFOLD_I32:
            return (int32_t)key;
        case CELLFOLD_U64:
            return (int64_t)(key - (UINT64_C(1) << 63));
        case CELLFOLD_F32:
            return key >> 31 ? -1 - (int64_t)(key & INT32_MAX) : (int64_t)key;
        case CELLFOLD_F64:
            return key >> 63 ? -1 - (int64_t)(key & INT64_MAX) : (int64_t)key;
        default:
            return (int64_t)key;
    }
}

/* Each record goes after those that are less, and after equal ones that came before it. */
static void sort_few(record *records, size_t count) {
    record given[FEW];
    memcpy(given, records, count * sizeof *given);
    for (size_t i = 0; i < count; i++) {
        size_t place = 0;
        for (size_t j = 0; j < count; j++)
            place += (given[j].rank < given[i].rank) | ((given[j].rank == given[i].rank) & (j < i));
        records[place] = given[i];
    }
}

static void merge_sort(record *records, record *spare, size_t count) {
    if (count <= FEW) {
        sort_few(records, count);
        return;
    }
    size_t half = count / 2, left = 0, right = half;
    merge_sort(records, spare, half);
    merge_sort(records + half, spare, count - half);
    if (records[half - 1].rank <= records[half].rank) return;
    memcpy(spare, records, half * sizeof *spare);
    for (record *next = records; left < half && right < count; next++) {
        size_t takes_right = records[right].rank < spare[left].rank;
        const record *heads[] = {spare + left, records + right};
        *next = *heads[takes_right];
        right += takes_right, left += 1 - takes_right;
    }
    memcpy(records + left + right - half, spare + left, (half - left) * sizeof *spare);
}

static record *reference_order(const sort_case *given, const uint64_t *keys) {
    size_t count = given->count, length = given->length ? given->length : count;
    record *records = host_memory(count * sizeof *records), *spare = host_memory(count / 2 * sizeof *spare);
    for (size_t i = 0; i < count; i++) {
        int64_t rank = rank_of(given->type, keys[i]);
        records[i] = (record){given->descending ? -1 - rank : rank, i};
    }
    for (size_t s = 0; given->offsets && s < given->segment_count; s++)
        merge_sort(records + given->offsets[s], spare, given->offsets[s + 1] - given->offsets[s]);
    for (size_t first = 0; !given->offsets && first < count; first += length)
        merge_sort(records + first, spare, length);
    return records;
}

static uint64_t *make_keys(const sort_case *given) {
    uint64_t *keys = host_memory(given->count * sizeof *keys);
    for (size_t i = 0; i < given->count; i++) {
        int outside = given->offsets && (i < given->offsets[0] || i >= given->offsets[given->segment_count]);
        /* Keys in no segment need not keep to the declared bits. */
        keys[i] = outside ? mix(i) : shaped_key(given->shape, i, given->count, given->bits, given->seed);
        if (given->period) keys[i] = i % given->period;
        keys[i] = (keys[i] + given->bias) ^ (mix(i + 1) % 2 ? given->scrambled_bits : 0);
        if (bytes_of(given->type) == 4) keys[i] &= UINT32_MAX;
    }
    return keys;
}

/* An array within the one allocation that holds all of a case's. */
typedef struct {
    size_t at, element_bytes;
} array;

/* Leaves a gap before the array, which also varies its alignment. */
static array place_array(size_t *end, size_t count, size_t element_bytes, uint64_t *state) {
    array placed = {(*end + 127) / 64 * 64, element_bytes};
    if (random_below(state, 2)) placed.at += element_bytes * random_below(state, 16);
    *end = placed.at + count * element_bytes;
    return placed;
}

static void put(char *image, array in, size_t i, uint64_t value) {
    if (in.element_bytes == 4) ((uint32_t *)(image + in.at))[i] = (uint32_t)value;
    if (in.element_bytes == 8) ((uint64_t *)(image + in.at))[i] = value;
}

static void check_array(const char *name, const char *got, const char *wanted, array in, size_t count) {
    if (memcmp(got + in.at, wanted + in.at, count * in.element_bytes) == 0) return;
    for (size_t i = 0;; i++) {
        unsigned long long ours = 0, right = 0;
        memcpy(&ours, got + in.at + i * in.element_bytes, in.element_bytes);
        memcpy(&right, wanted + in.at + i * in.element_bytes, in.element_bytes);
        if (ours != right) fail_test(__FILE__, __LINE__, "%s[%zu] is %#llx, not %#llx", name, i, ours, right);
    }
}

static void describe(const sort_case *c) {
    const char *types[] = {"f32", "f64", "u32", "i32", "u64", "i64"};
    const char *payloads[] = {"keys alone", "4-byte values", "8-byte values", "order"};
    const char *placings[] = {"apart", "in place", "only keys in place", "only values in place", "no sorted keys"};
    describe_case("%zu %s, %s, %u bits%s, %s, %s, %s, base %u, length %zu, %zu segments, seed %llu", c->count,
                  types[c->type], shape_name(c->shape), c->bits, c->declared ? " declared" : "",
                  c->descending ? "descending" : "ascending", payloads[c->payload], placings[c->placing], c->index_base,
                  c->length, c->segment_count, (unsigned long long)c->seed);
}

void check_sort(cellfold_context *context, cellfold_sorter *sorter, sort_case given) {
    describe(&given);
    size_t scope = begin_scope(), count = given.count, end = 0,
           offset_count = given.offsets ? given.segment_count + 1 : 0;
    uint32_t key_bytes = bytes_of(given.type);
    uint32_t value_bytes = given.payload == VALUES_8 ? 8 : given.payload == VALUES_4 ? 4 : 0;
    int has_order = given.payload == ORDER, keeps_keys = given.placing != NO_SORTED_KEYS || given.payload == KEYS_ALONE;
    uint64_t state = given.seed;

    array keys = place_array(&end, count, key_bytes, &state), values = place_array(&end, count, value_bytes, &state);
    array offsets = place_array(&end, offset_count, bytes_of(given.offset_type), &state);
    array sorted_keys = keys, sorted_values = values, order = place_array(&end, count, has_order ? 4 : 0, &state);
    if (given.placing != IN_PLACE && given.placing != ONLY_KEYS_IN_PLACE)
        sorted_keys = place_array(&end, count, keeps_keys ? key_bytes : 0, &state);
    if (given.placing != IN_PLACE && given.placing != ONLY_VALUES_IN_PLACE)
        sorted_values = place_array(&end, count, value_bytes, &state);
    end += 64;

    char *image = memset(host_memory(end), 0xa5, end);
    uint64_t *raw_keys = make_keys(&given);
    for (size_t i = 0; i < count; i++) put(image, keys, i, raw_keys[i]), put(image, values, i, mix(~i));
    for (size_t s = 0; s < offset_count; s++) put(image, offsets, s, given.offsets[s] + given.index_base);
    char *memory = to_context(context, image, end);

    cellfold_sort sort = {.size = sizeof sort, .key_type = given.type, .count = count, .keys = memory + keys.at};
    if (keeps_keys) sort.sorted_keys = memory + sorted_keys.at;
    if (value_bytes) sort.values = memory + values.at, sort.sorted_values = memory + sorted_values.at;
    if (has_order) sort.order = (uint32_t *)(memory + order.at);
    if (given.declared) sort.has_key_bits = 1, sort.key_bits = given.bits;
    sort.value_bytes = value_bytes, sort.descending = given.descending, sort.index_base = given.index_base;
    cellfold_segments segments = {.size = sizeof segments, .length = given.length, .count = given.segment_count};
    if (given.offsets) segments.offsets = memory + offsets.at, segments.offset_type = given.offset_type;
    CHECK_OK(cellfold_sorter_sort(sorter, &sort, given.length || given.offsets ? &segments : NULL));

    const record *wanted = reference_order(&given, raw_keys);
    for (size_t i = 0; i < count; i++) {
        put(image, sorted_keys, i, raw_keys[wanted[i].place]);
        put(image, sorted_values, i, mix(~wanted[i].place));
        put(image, order, i, wanted[i].place + given.index_base);
    }
    const char *whole_allocation = to_host(context, memory, end);
    check_array("sorted_keys", whole_allocation, image, sorted_keys, count);
    check_array("sorted_values", whole_allocation, image, sorted_values, count);
    check_array("order", whole_allocation, image, order, count);
    CHECK_BYTES(whole_allocation, image, end);
    end_scope(scope);
}
