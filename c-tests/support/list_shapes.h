/* Generated linked lists, shared by tests and benchmarks. The node at each place follows from the place alone, so a
 * kernel can make them too. */
#ifndef LIST_SHAPES_H
#define LIST_SHAPES_H

#include "random.h"

typedef enum { RANDOM_ORDER, SEQUENTIAL, REVERSED, STRIDED, NEARBY, LIST_SHAPE_COUNT } list_shape;

static inline const char *list_shape_name(list_shape shape) {
    static const char *const names[] = {"random", "sequential", "reversed", "stride 32", "nearby"};
    return names[shape];
}

/* A permutation of the numbers below `count`: a Feistel network, repeated until it lands in range. */
RANDOM_INLINE uint32_t shuffled_place(uint32_t place, uint32_t count, uint64_t seed) {
    int half = 1;
    while (UINT64_C(1) << 2 * half < count) half++;
    const uint32_t mask = (1u << half) - 1;
    do {
        for (uint64_t round = 0; round < 4; round++) {
            uint32_t low = place & mask;
            place = low << half | (((place >> half) ^ (uint32_t)mix((seed * 4 + round) << 16 | low)) & mask);
        }
    } while (place >= count);
    return place;
}

/* The node at this place when the lists of a pool are laid end to end. */
RANDOM_INLINE uint32_t node_at(list_shape shape, uint32_t place, uint32_t count, uint64_t seed) {
    const uint32_t rows = count / 32, window = place / 1000 * 1000;
    switch (shape) {
        case SEQUENTIAL:
            return place;
        case REVERSED:
            return count - 1 - place;
        case STRIDED:
            return place < 32 * rows ? place % rows * 32 + place / rows : place;
        case NEARBY: /* shuffled within each thousand */
            return window +
                   shuffled_place(place - window, count - window < 1000 ? count - window : 1000, seed + window);
        default:
            return shuffled_place(place, count, seed);
    }
}

#endif
