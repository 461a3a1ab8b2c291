// lennard_jones.c with its forces in CUDA kernels. A time step is one graph, in which the list rebuilds when it must,
// and the host looks in only to reorder.
#include <cellfold.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

struct Atom {
    double position[3], velocity[3];
    // `shifted` is the potential energy without its step at the cutoff, which is the one that the forces conserve.
    double potential, shifted, kinetic;
};

constexpr int CELLS = 20, COUNT = 4 * CELLS * CELLS * CELLS, BLOCK = 128, STEPS = 1000, REORDER_EVERY = 100;
constexpr double DENSITY = 0.8442, CUTOFF = 2.5, SKIN = 0.3, TEMPERATURE = 1.44, TIME_STEP = 0.005;
static_assert(COUNT % BLOCK == 0, "a thread an atom");

static void check(cellfold_status status) {
    if (status != CELLFOLD_OK) std::fprintf(stderr, "%s\n", cellfold_last_error()), std::exit(1);
}

static void check_cuda(cudaError_t error) {
    if (error != cudaSuccess) std::fprintf(stderr, "%s\n", cudaGetErrorString(error)), std::exit(1);
}

__device__ double pair_energy(double r2) { return 4 / (r2 * r2 * r2) * (1 / (r2 * r2 * r2) - 1); }

// With a full list, a thread writes to its own atom alone.
__global__ void push(Atom *atoms, cellfold_neighbors_view list, double side) {
    const uint32_t i = blockIdx.x * BLOCK + threadIdx.x;
    Atom &own = atoms[i];
    double force[3] = {}, energy = 0, pairs = 0;
    for (uint64_t at = list.offsets[i]; at < list.offsets[i + 1]; at++) {
        double d[3], r2 = 0;
        for (int a = 0; a < 3; a++) {
            d[a] = atoms[list.indices[at]].position[a] - own.position[a] + list.images[3 * at + a] * side;
            r2 += d[a] * d[a];
        }
        if (r2 >= CUTOFF * CUTOFF) continue;  // in the skin
        const double inverse6 = 1 / (r2 * r2 * r2);
        for (int a = 0; a < 3; a++) force[a] -= 48 * inverse6 * (inverse6 - 0.5) / r2 * d[a];
        energy += pair_energy(r2), pairs++;
    }
    own.potential = energy / 2, own.shifted = (energy - pairs * pair_energy(CUTOFF * CUTOFF)) / 2, own.kinetic = 0;
    for (int a = 0; a < 3; a++) {
        const double midway = own.velocity[a] + TIME_STEP / 2 * force[a];
        own.kinetic += midway * midway / 2, own.velocity[a] += TIME_STEP * force[a];
    }
}

__global__ void drift(Atom *atoms, double side) {
    Atom &own = atoms[blockIdx.x * BLOCK + threadIdx.x];
    for (int a = 0; a < 3; a++) {
        own.position[a] += TIME_STEP * own.velocity[a];
        own.position[a] -= side * floor(own.position[a] / side);
    }
}

int main() {
    const double spacing = std::cbrt(4 / DENSITY), side = CELLS * spacing;
    std::vector<Atom> host(COUNT);
    for (int i = 0; i < COUNT; i++) {
        for (int a = 0, cell = i / 4; a < 3; a++, cell /= CELLS) {
            host[i].position[a] = spacing * (cell % CELLS + (i % 4 == 3 || i % 4 == a ? 0 : 0.5));
            host[i].velocity[a] = std::sqrt(12 * TEMPERATURE) * (drand48() - 0.5);
        }
    }
    cudaStream_t stream;
    Atom *atoms;
    check_cuda(cudaStreamCreate(&stream));
    check_cuda(cudaMalloc(&atoms, COUNT * sizeof *atoms));
    check_cuda(cudaMemcpy(atoms, host.data(), COUNT * sizeof *atoms, cudaMemcpyHostToDevice));

    const double *x = atoms->position;
    const cellfold_points points = {sizeof points, CELLFOLD_F64, COUNT, x, x + 1, x + 2, sizeof *atoms};
    const cellfold_box box = {sizeof box, {1, 1, 1}, {0, 0, 0}, {{side}, {0, side}, {0, 0, side}}};
    cellfold_neighbors_options options = {sizeof options};
    options.skin = SKIN, options.keep_images = 1;
    cellfold_neighbors_view list = {sizeof list};
    cellfold_context *context;
    cellfold_neighbors *neighbors;
    cellfold_hilbert *hilbert;
    cellfold_reorderer *reorderer;
    check(cellfold_context_create_cuda(-1, stream, &context));
    check(cellfold_neighbors_create(context, CUTOFF, &options, &neighbors));
    check(cellfold_neighbors_reserve(neighbors, COUNT, CELLFOLD_F64, 100 * COUNT));
    check(cellfold_hilbert_create(context, nullptr, &hilbert));
    check(cellfold_reorderer_create(context, &reorderer));

    cudaGraph_t graph;
    cudaGraphExec_t time_step;
    check_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    check(cellfold_neighbors_update(neighbors, &points, &box, nullptr, nullptr));
    check(cellfold_neighbors_get_view(neighbors, &list));
    push<<<COUNT / BLOCK, BLOCK, 0, stream>>>(atoms, list, side);
    drift<<<COUNT / BLOCK, BLOCK, 0, stream>>>(atoms, side);
    check_cuda(cudaStreamEndCapture(stream, &graph));
    check_cuda(cudaGraphInstantiateWithFlags(&time_step, graph, 0));

    double first_total = 0, worst_drift = 0;
    bool right = true;
    for (int step = 0; step <= STEPS; step++) {
        check_cuda(cudaGraphLaunch(time_step, stream));
        if (step % REORDER_EVERY) continue;

        // This waits, and would report a list that had run out of room.
        check(cellfold_download(context, atoms, COUNT * sizeof *atoms, host.data()));
        double potential = 0, total = 0;
        for (const Atom &own : host) potential += own.potential / COUNT, total += (own.shifted + own.kinetic) / COUNT;
        if (step == 0) {
            uint64_t entries;
            check(cellfold_download(context, list.pairs_needed, sizeof entries, &entries));
            std::printf("%d atoms: %g neighbors and a potential energy of %.7f each\n", COUNT, double(entries) / COUNT,
                        potential);
            right = entries == 78 * COUNT && std::fabs(potential + 6.7733681) < 1e-7, first_total = total;
        }
        worst_drift = std::fmax(worst_drift, std::fabs(total - first_total));

        cellfold_hilbert_view curve = {sizeof curve};
        check(cellfold_hilbert_build(hilbert, &points, &box));
        check(cellfold_hilbert_get_view(hilbert, &curve));
        cellfold_order order = {sizeof order};
        order.count = curve.count, order.entries = curve.order;
        cellfold_array all = {sizeof all};
        all.element_bytes = sizeof *atoms, all.from = all.to = atoms;
        check(cellfold_reorderer_apply(reorderer, &order, &all, 1, nullptr, 0));  // the list notices by itself
    }
    std::printf("%d steps; the energy of an atom stayed within %.1e of %.5f\n", STEPS, worst_drift, first_total);
    check(cellfold_context_synchronize(context));
    cellfold_reorderer_destroy(reorderer);
    cellfold_hilbert_destroy(hilbert);
    cellfold_neighbors_destroy(neighbors);
    cellfold_context_destroy(context);
    cudaGraphExecDestroy(time_step), cudaGraphDestroy(graph), cudaFree(atoms), cudaStreamDestroy(stream);
    return right && worst_drift < 5e-3 ? 0 : 1;
}
