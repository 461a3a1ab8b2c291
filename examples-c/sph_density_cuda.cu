// An SPH density sum through the visitor, in a kernel on the caller's stream. Nothing waits until the end.
#include <cellfold/visit.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

static void check(cellfold_status status) {
    if (status != CELLFOLD_OK) std::fprintf(stderr, "%s\n", cellfold_last_error()), std::exit(1);
}

static void check_cuda(cudaError_t error) {
    if (error != cudaSuccess) std::fprintf(stderr, "%s\n", cudaGetErrorString(error)), std::exit(1);
}

__device__ float poly6(float r2, float h) {
    float q = fmaxf(1 - r2 * (1 / (h * h)), 0);
    return 315 / (64 * 3.14159265f * h * h * h) * q * q * q;
}

// A thread a rank, so that a warp's particles share cells. `view.index` leads back to your order.
__global__ void sum_density(cellfold_cells_view view, float h, float mass, float *density) {
    uint32_t rank = blockIdx.x * blockDim.x + threadIdx.x;
    cellfold_visitor visitor;
    if (!cellfold_visit_particle(&visitor, &view, rank)) return;
    float d[3], sum = poly6(0, h);
    CELLFOLD_FOR_EACH (&visitor) sum += poly6(cellfold_visitor_separation_f32(&visitor, d), h);
    density[view.index[rank]] = mass * sum;
}

// Water on a lattice, in a periodic cube 1 m wide.
constexpr int SIDE = 64, COUNT = SIDE * SIDE * SIDE;

__global__ void place(float4 *p) {
    p[blockIdx.x * SIDE + threadIdx.x] = {float(threadIdx.x) / SIDE, float(blockIdx.x % SIDE) / SIDE,
                                          float(blockIdx.x / SIDE) / SIDE, 0};
}

int main() {
    const float h = 2.5f / SIDE, mass = 1000.0f / COUNT;
    cudaStream_t stream;
    float4 *p;
    float *density;
    check_cuda(cudaStreamCreate(&stream));
    check_cuda(cudaMalloc(&p, COUNT * sizeof *p));
    check_cuda(cudaMalloc(&density, COUNT * sizeof *density));

    cellfold_points points = {sizeof points, CELLFOLD_F32, COUNT, &p->x, &p->y, &p->z, sizeof *p};
    cellfold_box box = {sizeof box, {1, 1, 1}, {0, 0, 0}, {{1}, {0, 1}, {0, 0, 1}}};
    cellfold_cells_options options = {sizeof options};
    options.keep_positions = 1;
    cellfold_cells_view view = {sizeof view};
    cellfold_context *context;
    cellfold_cells *cells;
    check(cellfold_context_create_cuda(-1, stream, &context));
    check(cellfold_cells_create(context, h, &options, &cells));
    check(cellfold_cells_reserve(cells, COUNT, CELLFOLD_F32));

    // A time step.
    place<<<SIDE * SIDE, SIDE, 0, stream>>>(p);
    check(cellfold_cells_build(cells, &points, &box));
    check(cellfold_cells_get_view(cells, &view));
    sum_density<<<(COUNT + 127) / 128, 128, 0, stream>>>(view, h, mass, density);
    check_cuda(cudaGetLastError());

    std::vector<float> host(COUNT);
    check(cellfold_download(context, density, COUNT * sizeof *density, host.data()));  // would report a NaN position
    float error = 0;
    for (float value : host) error = std::fmax(error, std::fabs(value - 1000));
    std::printf("every density is within %.1f of 1000 kg/m^3\n", error);
    cellfold_cells_destroy(cells);
    cellfold_context_destroy(context);
    cudaFree(p), cudaFree(density), cudaStreamDestroy(stream);
    return error < 10 ? 0 : 1;
}
