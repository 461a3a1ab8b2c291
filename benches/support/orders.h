/* Orders and arrays for the benchmarks of applying an order. */
#ifndef ORDERS_H
#define ORDERS_H

#include "support/random.h"

/* Entry `i` of a permutation that shuffles each `window` places among themselves. It walks a keyed bijection of the
 * next power of two until it is back in range, so a kernel can make it too. */
RANDOM_INLINE uint32_t shuffled_entry(uint32_t i, uint32_t count, uint32_t window) {
    const uint32_t first = i / window * window, length = count - first < window ? count - first : window;
    uint32_t bits = 1, place = i - first;
    while (bits < 32 && UINT32_C(1) << bits < length) bits++;
    do {
        for (uint32_t round = 0; round < 4; round++) {
            const uint64_t key = mix(first + round);
            place = (place * ((uint32_t)key | 1) + (uint32_t)(key >> 32)) & UINT32_MAX >> (32 - bits);
            place ^= place >> (bits + 1) / 2;
        }
    } while (place >= length);
    return first + place;
}

/* A first reordering is a full shuffle. A later one moves each element a short way. */
enum { NEARBY = 256 };

typedef struct {
    const char *name;
    int count;
    uint32_t bytes[12];
} array_set;

enum { ARRAY_SET_COUNT = 3 };
static const array_set array_sets[ARRAY_SET_COUNT] = {{"3 x 4 B", 3, {4, 4, 4}},
                                                      {"12, 12, 4 B", 3, {12, 12, 4}},
                                                      {"12 mixed", 12, {8, 8, 8, 12, 12, 16, 4, 4, 4, 4, 1, 24}}};

#endif
