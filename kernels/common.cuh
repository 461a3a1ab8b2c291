// Names and small steps that every kernel file uses.
#pragma once

#include <cstdint>

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i64 = int64_t;

constexpr u32 WARP = 32, ALL_LANES = ~0u;

// threadIdx.x, read afresh. In a long persistent kernel the compiler would otherwise compute every address that follows
// from it once, at the start, and spill them.
__device__ inline u32 thread_id() {
    u32 thread;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
    __builtin_assume(thread < 1024);
    return thread;
}

__device__ inline u32 lane_id() { return thread_id() % WARP; }
__device__ inline u32 warp_id() { return thread_id() / WARP; }
__device__ inline u32 lanes_below() { return (1u << lane_id()) - 1; }

__device__ inline void prefetch_line(const void *address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// How many parts of this size cover the whole.
__host__ __device__ constexpr u32 parts(u32 whole, u32 part) { return whole / part + (whole % part != 0); }

// How many bits tell this many values apart.
__device__ inline u32 bits_for(u32 values) { return values > 1 ? 32 - __clz(values - 1) : 0; }

__device__ inline u32 warp_sum(u32 value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(ALL_LANES, value);
#else
    for (u32 step = WARP / 2; step; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
#endif
}

__device__ inline u32 warp_greatest(u32 value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(ALL_LANES, value);
#else
    for (u32 step = WARP / 2; step; step /= 2) value = max(value, __shfl_xor_sync(ALL_LANES, value, step));
    return value;
#endif
}

__device__ inline u32 warp_or(u32 value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(ALL_LANES, value);
#else
    for (u32 step = WARP / 2; step; step /= 2) value |= __shfl_xor_sync(ALL_LANES, value, step);
    return value;
#endif
}

// The sum over this lane and those below it.
__device__ inline u32 warp_inclusive_sum(u32 value) {
#pragma unroll
    for (u32 step = 1; step < WARP; step *= 2) {
        u32 lower = __shfl_up_sync(ALL_LANES, value, step);
        if (lane_id() >= step) value += lower;
    }
    return value;
}
