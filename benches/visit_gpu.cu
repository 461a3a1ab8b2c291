// The visitor with a thread a particle, beside a loop over 27 cells that is written by hand for the same list.
#include "support/densities.h"
#include "support/gpu.cuh"

template <density_way WAY>
__global__ void sum_densities(density_job job) {
    const uint32_t rank = blockIdx.x * blockDim.x + threadIdx.x;
    if (rank < job.view.count) job.densities[rank] = density_at(WAY, &job.view, job.side, rank);
}

static double time_us(density_job *job) {
    void (*const kernels[])(density_job) = {sum_densities<BY_HAND>, sum_densities<IN_DOUBLE>, sum_densities<IN_FLOAT>,
                                            sum_densities<BY_RUNS>};
    return median_us([&] { kernels[job->way]<<<(job->view.count + 127) / 128, 128>>>(*job); });
}

int main() {
    cellfold_context *context = open_gpu();
    compare_densities(context, 1000000, time_us);
    cellfold_context_destroy(context);
}
