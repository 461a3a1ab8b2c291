// Sorts one short array by counting, for each key, the keys that come before it.
//
// Every block holds the whole array, and a warp ranks a few adjacent keys. The work is quadratic, but all of the card
// shares it and no block waits for another's result.
#include "sort/block.cuh"
#include "whole_grid.cuh"

template <class Key>
constexpr u32 WARP_KEYS = SORT_FEW_WARP_BYTES / sizeof(Key);

// Brings the array into shared memory, filled up to whole rows with the greatest key, and says whether any is too wide.
template <class Key>
__device__ inline bool stage_keys(const SortJob &job) {
    constexpr u32 BATCH = 7;
    bool is_wide = false;
#pragma unroll 1
    for (u32 first = thread_id(); first < parts(job.count, WARP) * WARP; first += BATCH * SORT_FEW_THREADS) {
        Key keys[BATCH];
#pragma unroll
        for (u32 k = 0, at = first; k < BATCH; k++, at += SORT_FEW_THREADS)
            keys[k] = at < job.count ? keys_in<Key>(job, SORT_INPUT)[at] : 0;
        to_ordered(job, keys);
#pragma unroll
        for (u32 k = 0, at = first; k < BATCH; k++, at += SORT_FEW_THREADS) {
            is_wide |= at < job.count && keys[k] > Key(job.key_mask);
            if (at < parts(job.count, WARP) * WARP) shared_keys<Key>()[at] = at < job.count ? keys[k] : ~Key(0);
        }
    }
    return __syncthreads_or(is_wide);
}

// The rank of key `first + lane`, in the first lanes.
template <class Key>
__device__ inline u32 rank_keys(const SortJob &job, u32 first) {
    constexpr u32 OWN = WARP_KEYS<Key>;
    const Key *keys = shared_keys<Key>();
    Key own[OWN];
    u32 before[OWN] = {}, rank = 0;
#pragma unroll
    for (u32 k = 0; k < OWN; k++) own[k] = keys[first + k];
    auto count_rows = [&](u32 begin, u32 end, auto wins_tie) {
#pragma unroll 4
        for (u32 row = begin; row < end; row++) {
            const u32 at = WARP * row + lane_id();
            const Key other = keys[at];
#pragma unroll
            for (u32 k = 0; k < OWN; k++)
                count_if(before[k], wins_tie(at, first + k) ? other <= own[k] : other < own[k]);
        }
    };
    const u32 own_row = first / WARP;
    count_rows(0, own_row, [](u32, u32) { return true; });
    count_rows(own_row, own_row + 1, [](u32 at, u32 place) { return at < place; });
    count_rows(own_row + 1, parts(job.count, WARP), [](u32, u32) { return false; });
#pragma unroll
    for (u32 k = 0; k < OWN; k++)
        if (const u32 sum = warp_sum(before[k]); lane_id() == k) rank = sum;
    return rank;
}

template <class Key>
__device__ inline void sort_few(const SortJob &job) {
    const u32 first = (uniform(warp_id()) * gridDim.x + blockIdx.x) * WARP_KEYS<Key>, at = first + lane_id();
    const bool has_key = lane_id() < WARP_KEYS<Key> && at < job.count;
    u64 value = at + job.index_base;
    if (u8 *values = job.values[SORT_INPUT]; has_key && values)
        value = job.value_bytes == 4 ? in_global<u32>(values)[at] : in_global<u64>(values)[at];
    // Every block sees a key that is too wide, so none writes.
    if (stage_keys<Key>(job)) return report_wide_keys<Key>(job, at, at + has_key, 1);
    const u32 rank = first < job.count ? rank_keys<Key>(job, first) : 0;
    if (job.in_place) sync_grid();
    if (!has_key) return;
    if (job.keys_wanted) keys_in<Key>(job, SORT_OUTPUT)[rank] = to_stored(job, shared_keys<Key>()[at]);
    if (job.value_bytes == 4) in_global<u32>(job.values[SORT_OUTPUT])[rank] = value;
    if (job.value_bytes == 8) in_global<u64>(job.values[SORT_OUTPUT])[rank] = value;
}

extern "C" __global__ void __launch_bounds__(SORT_FEW_THREADS, 1) sort_few_32(const __grid_constant__ SortJob job) {
    sort_few<u32>(job);
}

extern "C" __global__ void __launch_bounds__(SORT_FEW_THREADS, 1) sort_few_64(const __grid_constant__ SortJob job) {
    sort_few<u64>(job);
}
