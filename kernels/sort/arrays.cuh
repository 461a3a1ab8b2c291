// The keys and values of a sort in global memory. In registers and shared memory a key is an unsigned number that
// ascends in the order asked for, so one kernel serves every type of its width, in both directions.
#pragma once

#include <type_traits>

#include "fault.cuh"
#include "sort_job.h"

constexpr u32 THREADS = SORT_THREADS, WARPS = THREADS / WARP;
template <class Key>
constexpr u32 ITEMS = sizeof(Key) == 4 ? SORT_ITEMS_32 : SORT_ITEMS_64;

template <class Key>
__device__ inline bool has_flips(const SortJob &job) {
    return Key(job.flips[0] | job.flips[1]);
}

template <class Key>
__device__ inline Key flip_if_negative(const SortJob &job, Key bits) {
    return bits ^ (Key(std::make_signed_t<Key>(bits) >> (8 * sizeof(Key) - 1)) & Key(job.flips[0] ^ job.flips[1]));
}

template <class Key>
__device__ inline Key to_ordered(const SortJob &job, Key stored) {
    return flip_if_negative(job, stored) ^ Key(job.flips[0]);
}

// The two flips agree in the top bit, so the first restores it.
template <class Key>
__device__ inline Key to_stored(const SortJob &job, Key ordered) {
    return flip_if_negative(job, ordered ^ Key(job.flips[0]));
}

template <class Key, u32 COUNT>
__device__ inline void to_ordered(const SortJob &job, Key (&keys)[COUNT]) {
    if (!has_flips<Key>(job)) return;
#pragma unroll
    for (Key &key : keys) key = to_ordered(job, key);
}

template <class T>
__device__ inline T *in_global(u8 *bytes) {
    __builtin_assume(__isGlobal(bytes));
    return (T *)bytes;
}

template <class Key>
__device__ inline Key *keys_in(const SortJob &job, u32 place) {
    return in_global<Key>(job.keys[place]);
}

struct NoValue {};
template <class Value>
constexpr bool IS_VALUE = !std::is_same_v<Value, NoValue>;

// Calls `use` with a value of the job's type.
template <class Use>
__device__ inline void with_value_type(const SortJob &job, Use use) {
    if (job.value_bytes == 0) return use(NoValue{});
    if (job.value_bytes == 4) return use(u32{});
    use(u64{});
}

// Asks for these bytes in L2. A whole warp calls it.
__device__ inline void prefetch(const u8 *first, u32 bytes) {
#if __CUDA_ARCH__ >= 900
    u32 skipped = -u32(size_t(first)) % 16;
    if (lane_id() == 0 && bytes >= 32)
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first + skipped),
                     "r"((bytes - skipped) & ~15u));
#else
    for (u32 at = 64 * lane_id(); at < bytes; at += 64 * WARP) prefetch_line(first + at);
#endif
}

template <class Key>
__device__ inline void prefetch_keys(const SortJob &job, u32 place, u32 begin, u32 size) {
    prefetch(job.keys[place] + sizeof(Key) * begin, sizeof(Key) * size);
}

__device__ inline void prefetch_values(const SortJob &job, u32 place, u32 begin, u32 size) {
    if (job.values[place] && warp_id() == WARPS - 1)
        prefetch(job.values[place] + size_t(job.value_bytes) * begin, job.value_bytes * size);
}

// A thread's first element from `begin` on, such that warps store whole lines.
__device__ inline u32 aligned_thread(u32 begin) { return (thread_id() - begin % WARP) % THREADS; }

// The block copies one array, or with no `from` writes its indices.
template <class T>
__device__ inline void copy_elements(const SortJob &job, u8 *to, u8 *from, u32 begin, u32 end) {
    constexpr u32 BATCH = 8;
    if (to == from) return;
    for (u32 first = begin + aligned_thread(begin); first < end; first += BATCH * THREADS) {
        T elements[BATCH];
#pragma unroll
        for (u32 k = 0, at = first; k < BATCH; k++, at += THREADS)
            elements[k] = from && at < end ? in_global<T>(from)[at] : at + job.index_base;
#pragma unroll
        for (u32 k = 0, at = first; k < BATCH; k++, at += THREADS)
            if (at < end) in_global<T>(to)[at] = elements[k];
    }
}

// For keys that are in order already.
template <class Key>
__device__ inline void copy_to_output(const SortJob &job, u32 place, u32 begin, u32 end) {
    if (job.keys_wanted) copy_elements<Key>(job, job.keys[SORT_OUTPUT], job.keys[place], begin, end);
    if (job.value_bytes == 4) copy_elements<u32>(job, job.values[SORT_OUTPUT], job.values[place], begin, end);
    if (job.value_bytes == 8) copy_elements<u64>(job, job.values[SORT_OUTPUT], job.values[place], begin, end);
}

// Every step follows the keys that it finds, so one past the declared bits does no harm before it is reported.
template <class Key>
__device__ inline void report_wide_keys(const SortJob &job, u32 first, u32 end, u32 step) {
#pragma unroll 1
    for (u32 at = first; at < end; at += step)
        if (Key key = keys_in<Key>(job, SORT_INPUT)[at]; key > job.key_mask)
            report(job.faults, SORT_KEY_TOO_WIDE, at, key, job.key_bits);
}
