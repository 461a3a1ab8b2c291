// One warp sorts 5000 keys in shared memory while the block's other warps do something else.
// It needs the one header and no library: nvcc -I include examples-c/warp_sort.cu
#include <algorithm>
#include <cellfold/sort.cuh>
#include <cstdio>
#include <vector>

const int MOST = 5000;

__global__ void sort_and_sum(const unsigned *input, int count, unsigned *sorted, unsigned *sum) {
    __shared__ unsigned keys[MOST];
    for (int i = threadIdx.x; i < count; i += blockDim.x) keys[i] = input[i];
    __syncthreads();

    if (threadIdx.x < 32) {
        cellfold::warp_sort(keys, count);
    } else {
        for (int i = threadIdx.x - 32; i < count; i += blockDim.x - 32) atomicAdd(sum, input[i]);
    }

    __syncthreads();
    for (int i = threadIdx.x; i < count; i += blockDim.x) sorted[i] = keys[i];
}

int main() {
    std::vector<unsigned> keys(MOST), result(MOST + 1);
    for (unsigned i = 0; i < MOST; i++) keys[i] = i * 2654435761u % 100000;

    unsigned *input, *output;  // the output is the sorted keys and then the sum
    cudaError_t error = cudaMalloc(&input, MOST * sizeof(unsigned));
    if (error != cudaSuccess) return std::printf("skipped: %s\n", cudaGetErrorString(error)), 0;
    cudaMalloc(&output, result.size() * sizeof(unsigned));
    cudaMemset(output, 0, result.size() * sizeof(unsigned));
    cudaMemcpy(input, keys.data(), MOST * sizeof(unsigned), cudaMemcpyHostToDevice);
    sort_and_sum<<<1, 128>>>(input, MOST, output, output + MOST);
    cudaMemcpy(result.data(), output, result.size() * sizeof(unsigned), cudaMemcpyDeviceToHost);
    cudaFree(input), cudaFree(output);
    if ((error = cudaGetLastError()) != cudaSuccess) return std::fprintf(stderr, "%s\n", cudaGetErrorString(error)), 1;

    std::sort(keys.begin(), keys.end());
    std::printf("least %u, median %u, greatest %u, sum %u\n", result[0], result[MOST / 2], result[MOST - 1],
                result[MOST]);
    return !std::equal(keys.begin(), keys.end(), result.begin());
}
