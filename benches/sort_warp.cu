// cellfold/sort.cuh beside odd-even merge sort, in clock cycles inside a kernel. Groups: warp, lean, others.
#include <cellfold/sort.cuh>

#include "baselines/warp_sort.cuh"

namespace {

constexpr int MOST_REGISTERS = 72;

// The baseline's frame around our sort. Key i has the value i.
template <bool BLOCK, cellfold::sort_form FORM, bool PAIRS>
__global__ void sort_kernel(const u32 *in, u32 *out, u32 n, long long *cycles) {
    extern __shared__ u32 keys[];
    u32 *values = keys + n;
    for (u32 i = threadIdx.x; i < (1 + PAIRS) * n; i += blockDim.x) keys[i] = i < n ? in[i] : i - n;
    __syncthreads();
    long long start = clock64();
    if constexpr (BLOCK) {
        cellfold::block_sort<FORM>(keys, n);
    } else if constexpr (PAIRS) {
        cellfold::warp_sort<FORM>(keys, values, n);
    } else {
        cellfold::warp_sort<FORM>(keys, n);
    }
    if (threadIdx.x == 0) *cycles = clock64() - start;
    for (u32 i = threadIdx.x; i < n; i += blockDim.x) out[i] = PAIRS ? in[values[i]] : keys[i];
}

struct Row {
    u32 n;
    double target, lean_target;
};

// 513 and 1025 just overflow a tile.
constexpr Row ROWS[] = {{32, 9, 0},   {100, 10, 0},   {513, 0, 0},   {1000, 20, 14},
                        {1025, 0, 0}, {4096, 16, 14}, {5000, 16, 14}};

using Kernel = void (*)(const u32 *, u32 *, u32, long long *);

double median_cycles(Kernel kernel, int threads, const std::vector<u32> &input) {
    u32 n = input.size();
    Vec<u32> keys = input, sorted(n);
    Vec<long long> cycles(21);
    for (size_t run = 0; run < cycles.size(); run++)
        kernel<<<1, threads, 2 * n * sizeof(u32)>>>(raw(keys), raw(sorted), n, raw(cycles) + run);
    std::vector<u32> wanted = input, got(n);
    std::sort(wanted.begin(), wanted.end());
    thrust::copy(sorted.begin(), sorted.end(), got.begin());
    require(got == wanted, "the keys are sorted");
    std::vector<long long> runs(cycles.size());
    thrust::copy(cycles.begin(), cycles.end(), runs.begin());
    std::sort(runs.begin(), runs.end());
    return runs[runs.size() / 2];
}

void report(const char *name, Kernel kernel, int threads, double Row::*target = nullptr) {
    cudaFuncAttributes compiled;
    cudaFuncGetAttributes(&compiled, kernel);
    require(compiled.localSizeBytes == 0 && compiled.sharedSizeBytes == 0, "registers are the only scratch");
    std::printf("%s: %d registers", name, compiled.numRegs);
    if (target) std::printf(" (limit %d%s)", MOST_REGISTERS, compiled.numRegs > MOST_REGISTERS ? ", MISSED" : "");
    std::printf("\n");
    for (Row row : ROWS) {
        std::vector<u32> keys(row.n);
        for (u32 i = 0; i < row.n; i++) keys[i] = mix(i) % 100'000;
        print_result(("  n=" + std::to_string(row.n)).c_str(), "cycles", median_cycles(kernel, threads, keys),
                     "odd-even merge", median_cycles(odd_even_merge_sort, 32, keys), target ? row.*target : 0);
    }
}

}  // namespace

int main(int argc, char **argv) {
    using namespace cellfold;
    cellfold_context *context = open_gpu();
    if (is_wanted(argc, argv, "warp")) report("one warp", sort_kernel<false, sort_fast, false>, 32, &Row::target);
    if (is_wanted(argc, argv, "lean"))
        report("one warp, lean", sort_kernel<false, sort_lean, false>, 32, &Row::lean_target);
    if (is_wanted(argc, argv, "others")) {
        report("one warp, leanest", sort_kernel<false, sort_leanest, false>, 32);
        report("one warp, with values", sort_kernel<false, sort_fast, true>, 32);
        report("block of 256", sort_kernel<true, sort_leanest, false>, 256);
        report("block of 1024", sort_kernel<true, sort_leanest, false>, 1024);
    }
    cellfold_context_destroy(context);
}
