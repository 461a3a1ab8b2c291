/* Seeded random numbers, shared by tests and benchmarks. */
#ifndef RANDOM_H
#define RANDOM_H

#include <stdint.h>

#ifdef __CUDACC__
#define RANDOM_INLINE static __host__ __device__ inline
#else
#define RANDOM_INLINE static inline
#endif

/* SplitMix64's output function: consecutive inputs give independent outputs. */
RANDOM_INLINE uint64_t mix(uint64_t x) {
    x += UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return x ^ (x >> 31);
}

/* A float in [0, 1) for each input. */
RANDOM_INLINE float unit(uint64_t x) { return (float)(mix(x) >> 40) / 16777216; }

RANDOM_INLINE uint64_t random_bits(uint64_t *state) { return *state = mix(*state); }
RANDOM_INLINE uint64_t random_below(uint64_t *state, uint64_t limit) { return random_bits(state) % limit; }

RANDOM_INLINE double random_between(uint64_t *state, double low, double high) {
    return low + (high - low) * ((double)(random_bits(state) >> 11) / 9007199254740992.0);
}

#endif
