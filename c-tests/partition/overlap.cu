// A callback that only enqueues kernels, so that copies run beside them.
#include <cellfold/visit.h>

#include "cloud.h"

namespace {

// It dawdles first, so that a copy which does not wait for it takes or replaces the wrong chunk.
__global__ void count_near(cellfold_cells_view cells, const uint64_t *indices, double cutoff, uint64_t *results) {
    const uint32_t rank = blockIdx.x * blockDim.x + threadIdx.x;
    for (const long long start = clock64(); clock64() - start < 500000;) continue;
    if (rank >= cells.grid->count) return;
    cellfold_visitor visitor;
    double d[3];
    uint64_t near = 0;
    cellfold_visit_particle(&visitor, &cells, rank);
    CELLFOLD_FOR_EACH (&visitor) near += cellfold_visitor_separation(&visitor, d) < cutoff * cutoff;
    results[cells.index[rank]] = indices[cells.index[rank]] << 16 | near;
}

constexpr double CUTOFF = 1.5;

int enqueue_chunk(void *user, const cellfold_chunk_arrays *arrays) {
    cellfold_cells *cells = static_cast<cellfold_cells *>(user);
    cellfold_cells_view view = {sizeof view};
    if (cellfold_cells_build(cells, arrays->points, nullptr) || cellfold_cells_get_view(cells, &view)) return 1;
    count_near<<<(arrays->points->count + 255) / 256, 256, 0, cudaStream_t(arrays->stream)>>>(
        view, arrays->indices, CUTOFF, static_cast<uint64_t *>(arrays->to[0]));
    return cudaGetLastError();
}

}  // namespace

GPU_TEST(partition_copies_wait_for_the_callbacks_kernels) {
    const uint64_t count = quick_run() ? 3000 : 200000;
    const cloud given = cloud_uniform(count);
    const cloud system = cloud_of(*given.given, count, 3, CELLFOLD_F64, TUPLES, given.box);
    cellfold_context *cpu;
    cellfold_neighbors *whole;
    cellfold_neighbors_view wanted = {sizeof wanted};
    CHECK_OK(cellfold_context_create_cpu(2, &cpu));
    CHECK_OK(cellfold_neighbors_create(cpu, CUTOFF, nullptr, &whole));
    CHECK_OK(cellfold_neighbors_build(whole, &system.points, &system.box, nullptr));
    CHECK_OK(cellfold_neighbors_get_view(whole, &wanted));

    cudaStream_t own;
    CHECK_EQUAL(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking), cudaSuccess);
    for (cudaStream_t stream : {own, cudaStreamPerThread, cudaStream_t(nullptr)}) {
        CHECK_OK(cellfold_context_set_stream(context, stream));
        cellfold_partition *partition = cloud_partition(context, &system, CUTOFF, cloud_options(count / 4));
        cellfold_cells_options options = {sizeof options};
        cellfold_cells *cells;
        options.keep_positions = 1;
        CHECK_OK(cellfold_cells_create(context, CUTOFF, &options, &cells));
        CHECK_OK(cellfold_cells_reserve(cells, cloud_view(partition).largest_count, CELLFOLD_F64));
        uint64_t *results = static_cast<uint64_t *>(host_memory(8 * count));
        const cellfold_array output = {sizeof output, 8, nullptr, results};
        const cellfold_stream_job job = {sizeof job, 1, &output, enqueue_chunk, nullptr, cells};
        CHECK_OK(cellfold_partition_stream(partition, &system.points, &job, nullptr));
        for (uint64_t i = 0; i < count; i++)
            CHECK_EQUAL(results[i], i << 16 | (wanted.offsets[i + 1] - wanted.offsets[i]));
        cellfold_cells_destroy(cells), cellfold_partition_destroy(partition);
    }
    cudaStreamDestroy(own), cellfold_neighbors_destroy(whole), cellfold_context_destroy(cpu);
}
