/* Runs a sort, and compares all that it wrote with a plain merge sort. */
#ifndef SORT_REFERENCE_H
#define SORT_REFERENCE_H

#include "keys.h"
#include "support/check.h"

typedef enum { KEYS_ALONE, VALUES_4, VALUES_8, ORDER, PAYLOAD_COUNT } payload_kind;
typedef enum { APART, IN_PLACE, ONLY_KEYS_IN_PLACE, ONLY_VALUES_IN_PLACE, NO_SORTED_KEYS, PLACING_COUNT } placing_kind;

typedef struct {
    cellfold_scalar type;
    size_t count;
    key_shape shape;
    /* The keys are below 2^bits, which the sort is told if `declared`. */
    uint32_t bits, declared;
    /* If not zero, key `i` is `i % period` in place of the shape. */
    uint32_t period;
    /* With undeclared bits: added to every key, and then XORed into a random half of them. */
    uint64_t bias, scrambled_bits;
    uint32_t descending, index_base;
    payload_kind payload;
    placing_kind placing;
    uint64_t seed;
    /* Segments of one length, or else by `segment_count + 1` offsets that count from 0, or else none. */
    size_t length, segment_count;
    const uint64_t *offsets;
    cellfold_scalar offset_type;
} sort_case;

enum { TYPE_COUNT = 6 };
extern const cellfold_scalar key_types[TYPE_COUNT];

uint32_t bytes_of(cellfold_scalar type);

/* A case whose every option is drawn from `seed`, without segments. */
sort_case random_case(uint64_t seed, size_t count);

/* Fails the test unless the outputs are right, and the inputs and the bytes around each array are as they were. */
void check_sort(cellfold_context *context, cellfold_sorter *sorter, sort_case given);

cellfold_sorter *new_sorter(cellfold_context *context);

#endif
