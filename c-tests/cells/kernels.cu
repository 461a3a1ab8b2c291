// cellfold/visit.h and cellfold/grid.h in a kernel. This file is compiled with --use_fast_math.
#include <cellfold/visit.h>

#include <cmath>

#include "scene.h"
#include "support/real_systems.h"
#include "support/streams.cuh"

struct Visit {
    uint64_t trail;  // a hash of all that was met, in order
    uint32_t near, slot;
};

static __host__ __device__ Visit visit(const cellfold_cells_view &view, uint32_t rank, const double *given,
                                       double cutoff) {
    Visit seen = {0, 0, UINT32_MAX};
    cellfold_visitor visitor = {};
    cellfold_location location;
    auto note = [&] {
        seen.trail =
            mix(seen.trail + visitor.rank) + visitor.image[0] + 99 * visitor.image[1] + 9999 * visitor.image[2];
    };
    cellfold_visit_particle(&visitor, &view, rank);
    CELLFOLD_FOR_EACH (&visitor) {
        double d[3];
        note();
        seen.near += cellfold_visitor_separation(&visitor, d) < cutoff * cutoff;
    }
    for (cellfold_visit_position(&visitor, &view, given[0], given[1], given[2]); cellfold_visitor_next_run(&visitor);)
        note(), seen.trail += visitor.end;
    if (cellfold_grid_locate(view.grid, given, &location)) seen.slot = cellfold_grid_slot(view.grid, &location);
    return seen;
}

static __global__ void visit_all(cellfold_cells_view view, const double *given, double cutoff, Visit *visits) {
    const uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < view.grid->count) visits[i] = visit(view, i, given + 3 * i, cutoff);
}

// Checks a kernel's visits against the host's, and gives the pairs that it found within the width.
static uint64_t pairs_in_kernel(cellfold_context *context, scene input) {
    const size_t mark = begin_scope();
    input.options.keep_positions = input.options.keep_slots = 1, input.ids = NULL;
    cellfold_cells *cells = create_for_scene(context, &input);
    CHECK_OK(build_scene(context, cells, &input));
    auto *given = static_cast<double *>(to_context(context, input.positions, 24 * input.count));
    auto *visits = static_cast<Visit *>(context_memory(context, input.count * sizeof(Visit)));
    visit_all<<<input.count / 128 + 1, 128>>>(cells_view(cells), given, input.width, visits);
    CHECK_CUDA(cudaGetLastError());
    const cellfold_cells_view result = fetch_view(context, cells_view(cells));
    visits = static_cast<Visit *>(to_host(context, visits, result.grid->count * sizeof(Visit)));
    uint64_t pairs = 0;
    for (uint32_t i = 0; i < result.grid->count; i++) {
        if (i % 8 == 0) CHECK_EQUAL(visits[i].trail, visit(result, i, input.positions[i], input.width).trail);
        CHECK_EQUAL(visits[i].slot + result.index_base, result.slot[i]);
        pairs += visits[i].near;
    }
    cellfold_cells_destroy(cells);
    end_scope(mark);
    return pairs;
}

GPU_TEST(cells_kernels_visit_as_the_host_does) {
    for (int seed = 0; seed < (quick_run() ? 8 : 80); seed++) pairs_in_kernel(context, random_scene(60000 + seed, 900));
    for (int seed = 0; seed < (quick_run() ? 2 : 16); seed++) pairs_in_kernel(context, scene_on_faces(seed));
}

GPU_TEST(cells_kernels_find_the_real_pair_counts) {
    for (int which = quick_run() ? 2 : 0; which < REAL_SYSTEM_COUNT; which++) {
        scene input = real_scene(which);
        const double wanted = double(real_system_at(which).pairs);
        CHECK(std::fabs(double(pairs_in_kernel(context, input)) - wanted) <= (input.box.periodic[0] ? 10 : 0));
        input.scalar = CELLFOLD_F64;
        CHECK_EQUAL(pairs_in_kernel(context, input), wanted);
    }
}
