/* Keys of several shapes, shared by the sorts' tests and benchmarks. */
#ifndef SORT_KEYS_H
#define SORT_KEYS_H

#include "support/random.h"

typedef enum {
    UNIFORM,
    SORTED,
    REVERSED,
    NEARLY_SORTED,
    ALL_EQUAL,
    FEW_VALUES,
    /* Each bit is set with a chance of 1 in 16. */
    SPARSE_BITS,
    /* As many keys of each magnitude. */
    LOG_UNIFORM,
    /* Nine keys in ten are the same. */
    ONE_HEAVY_VALUE,
    /* Seven clusters, whose keys differ only in their low bits. */
    CLUSTERS,
    /* Small keys, and a rare one with the top bit, which a sample would miss. */
    OUTLIERS,
    /* Each key comes about three times. */
    REPEATS,
    /* The ends of each type's range, and both zeros, infinities and NaNs, when the key has all its bits. */
    EXTREMES,
    SHAPE_COUNT
} key_shape;

static inline const char *shape_name(key_shape shape) {
    const char *names[] = {"uniform",    "sorted",      "reversed",    "nearly sorted",   "all equal",
                           "few values", "sparse bits", "log-uniform", "one heavy value", "clusters",
                           "outliers",   "repeats",     "extremes"};
    return names[shape];
}

/* Key `i` of `count`, below 2^bits. */
RANDOM_INLINE uint64_t shaped_key(key_shape shape, uint64_t i, uint64_t count, uint32_t bits, uint64_t seed) {
    if (bits == 0) return 0;
    uint64_t mask = UINT64_MAX >> (64 - bits), top = mask ^ mask >> 1, r = mix(mix(seed) + i), s = mix(r);
    uint64_t place = shape == REVERSED ? count - 1 - i : i;
    uint64_t ramp = (place * (UINT64_MAX / count)) >> (64 - bits);
    uint64_t infinity = bits == 64 ? UINT64_C(0x7ff0000000000000) : 0x7f800000;
    switch (shape) {
        case SORTED:
        case REVERSED:
            return ramp;
        case NEARLY_SORTED:
            return s % 100 ? ramp : r & mask;
        case ALL_EQUAL:
            return mix(seed) & mask;
        case FEW_VALUES:
            return mix(seed + r % 5) & mask;
        case SPARSE_BITS:
            return r & s & mix(s) & mix(s + 1) & mask;
        case LOG_UNIFORM:
            return (r & mask) >> s % bits;
        case ONE_HEAVY_VALUE:
            return (s % 10 ? mix(seed) : r) & mask;
        case CLUSTERS:
            return (mix(seed + s % 7) ^ (r & mask >> 2 * bits / 3)) & mask;
        case OUTLIERS:
            return i == count / 3 || s % 50000 == 0 ? (r & mask) | top : r & mask >> bits / 2;
        case REPEATS:
            return mix(seed + r % (count / 3 + 1)) & mask;
        case EXTREMES:
            return (((r & 1 ? infinity : 0) + s % 3 - 1) ^ (r & 2 ? top : 0)) & mask;
        default:
            return r & mask;
    }
}

#endif
