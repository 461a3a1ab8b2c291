// What every GPU benchmark shares. A time is the median between two events around one call on the default stream.
#pragma once

#include <thrust/device_vector.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "bench.h"

using u32 = unsigned;
using u64 = unsigned long long;
template <class T>
using Vec = thrust::device_vector<T>;
template <class T>
T *raw(Vec<T> &v) {
    return thrust::raw_pointer_cast(v.data());
}
constexpr u32 NIL = ~0u;

inline void require(bool ok, const char *what) {
    cudaError_t error = cudaDeviceSynchronize();
    if (error == cudaSuccess) error = cudaGetLastError();
    if (ok && error == cudaSuccess) return;
    std::fprintf(stderr, "failed: %s (%s)\n", what, cudaGetErrorString(error));
    std::exit(1);
}

template <class F>
__global__ void each_kernel(size_t n, F f) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i < n) f(i);
}
template <class F>
void each(size_t n, F f) {
    each_kernel<<<(n + 255) / 256, 256>>>(n, f);
}

inline int bits_for(size_t values) { return std::max(1, int(std::ceil(std::log2(double(values))))); }

template <class F>
float median_us(F call, int runs = 21) {
    cudaEvent_t start, stop;
    cudaEventCreate(&start), cudaEventCreate(&stop);
    std::vector<float> ms(runs);
    call(), call();
    for (float &t : ms) {
        cudaEventRecord(start), call(), cudaEventRecord(stop), cudaEventSynchronize(stop);
        cudaEventElapsedTime(&t, start, stop);
    }
    require(true, "timed call");
    cudaEventDestroy(start), cudaEventDestroy(stop);
    std::sort(ms.begin(), ms.end());
    return ms[runs / 2] * 1e3f;
}

// Runs one CUB device algorithm at one size, asking for its workspace only the first time.
struct Workspace {
    Vec<char> bytes;
    template <class F>
    void operator()(F algorithm) {
        size_t size = bytes.size();
        if (!size) algorithm(nullptr, size), bytes.resize(size);
        algorithm(raw(bytes), size);
    }
};

// Names the card and gives a context on it. Without one it says why and ends the program: a failure only under
// CELLFOLD_REQUIRE_GPU=1.
inline cellfold_context *open_gpu() {
    cellfold_context *context;
    if (cellfold_context_create_cuda(0, nullptr, &context) != CELLFOLD_OK) {
        const char *required = std::getenv("CELLFOLD_REQUIRE_GPU");
        std::printf("skipped: %s\n", cellfold_last_error());
        std::exit(required && std::string(required) == "1");
    }
    cudaDeviceProp card;
    cudaGetDeviceProperties(&card, 0);
    std::printf("GPU: %s\n", card.name);
    return context;
}
