// One warp, keys alone.
#include <numeric>

#include "harness.cuh"

using namespace cellfold;

static std::vector<int> every_length() {
    if (quick_run()) return telling_lengths(5000);
    std::vector<int> lengths(5001);
    std::iota(lengths.begin(), lengths.end(), 0);
    lengths.insert(lengths.end(), {8191, 8192, 8193, 12'345, 16'000});
    return lengths;
}

GPU_TEST(shared_sort_every_length) { check_sort<ByWarp<sort_fast>, uint32_t>(context, 32, every_length(), 2); }

GPU_TEST(shared_sort_every_length_lean) { check_sort<ByWarp<sort_lean>, uint32_t>(context, 32, every_length(), 1); }

GPU_TEST(shared_sort_key_types) {
    check_sort<ByWarp<sort_leanest>, int32_t>(context, 32, telling_lengths(5000));
    check_sort<ByWarp<sort_leanest>, float>(context, {8, 4}, telling_lengths(5000));
    check_sort<ByWarp<sort_lean>, uint64_t>(context, {2, 4, 4}, telling_lengths(5000));
}

// Warp 1 sorts, while warp 0 has left and warp 2 waits for the result: a block-wide barrier would never open.
__global__ void sort_beside_others(uint32_t *data, int count, int *outwaited) {
    __shared__ uint32_t keys[1000];
    __shared__ int done;
    for (int i = threadIdx.x; i < count; i += blockDim.x) keys[i] = data[i];
    if (threadIdx.x == 0) done = 0;
    __syncthreads();
    if (threadIdx.x / 32 == 1) {
        warp_sort<sort_leanest>(keys, count);
        for (int i = threadIdx.x % 32; i < count; i += 32) data[i] = keys[i];
        atomicExch(&done, 1);
    } else if (threadIdx.x == 64) {
        int patience = 1 << 22;
        while (!atomicAdd(&done, 0) && --patience) __nanosleep(1000);
        *outwaited = patience == 0;
    }
}

GPU_TEST(shared_sort_leaves_other_warps_alone) {
    std::vector<uint32_t> keys(1000);
    for (size_t i = 0; i < keys.size(); i++) keys[i] = mix(i) % 100'000;
    size_t bytes = keys.size() * sizeof(uint32_t);
    auto *data = (uint32_t *)to_context(context, keys.data(), bytes);
    auto *outwaited = (int *)context_memory(context, sizeof(int));
    sort_beside_others<<<1, 96>>>(data, keys.size(), outwaited);
    std::sort(keys.begin(), keys.end());
    CHECK_BYTES(to_host(context, data, bytes), keys.data(), bytes);
    CHECK_EQUAL(*(int *)to_host(context, outwaited, sizeof(int)), 0);
}
