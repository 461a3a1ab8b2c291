// Over 2^31 particles, where a signed or 32-bit offset would wrap. Kernels make and check them.
#include <cellfold/hilbert.h>

#include <cstdlib>

#include "support/random.h"
#include "support/streams.cuh"

namespace {

constexpr uint64_t COUNT = (uint64_t(1) << 31) + 1000003;
constexpr uint32_t SIDE = 16384;
constexpr int BLOCKS = 4096, THREADS = 256;

// A particle's place follows from its number, so a check reads no input.
__host__ __device__ uint32_t key_of(uint64_t i) { return uint32_t(mix(i)); }
__host__ __device__ uint32_t cell_of(uint64_t i, int axis) { return key_of(i) >> 16 * axis & (SIDE - 1); }

template <class Visit>
__global__ void visit_all(Visit visit) {
    for (uint64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < COUNT; i += BLOCKS * THREADS) visit(i);
}

template <class Holds>
__global__ void find_first_wrong(Holds holds, unsigned long long *first) {
    for (uint64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < COUNT; i += BLOCKS * THREADS) {
        if (holds(i)) continue;
        atomicMin(first, (unsigned long long)i);
        return;
    }
}

template <class Holds>
void check_at_every_rank(cellfold_context *context, Holds holds) {
    auto *first = static_cast<unsigned long long *>(to_context(context, &COUNT, sizeof COUNT));
    find_first_wrong<<<BLOCKS, THREADS>>>(holds, first);
    CHECK_CUDA(cudaDeviceSynchronize());
    const uint64_t first_wrong_rank = *static_cast<uint64_t *>(to_host(context, first, sizeof *first));
    CHECK_EQUAL(first_wrong_rank, COUNT);
}

// COUNT pairs of key and number that strictly ascend, with numbers below COUNT, are the stable sort.
template <class Key>
__device__ bool ascends(const uint32_t *order, uint64_t rank, Key key) {
    const auto pair = [&](uint64_t at) { return uint64_t(key(order[at])) << 32 | order[at]; };
    return order[rank] < COUNT && (rank == 0 || pair(rank - 1) < pair(rank));
}

void require_free_gigabytes(size_t gigabytes) {
    size_t free_bytes, total_bytes;
    if (!getenv("CELLFOLD_TEST_LARGE")) skip_test("CELLFOLD_TEST_LARGE");
    CHECK_CUDA(cudaMemGetInfo(&free_bytes, &total_bytes));
    if (free_bytes < gigabytes * 1000000000) skip_test("a card of 80 GB");
}

struct PlacePoint {
    float2 *xy;
    __device__ void operator()(uint64_t i) const { xy[i] = make_float2(cell_of(i, 0) + 0.5f, cell_of(i, 1) + 0.5f); }
};

cellfold_points square_of_points(cellfold_context *context) {
    auto *xy = static_cast<float2 *>(context_memory(context, COUNT * sizeof(float2)));
    visit_all<<<BLOCKS, THREADS>>>(PlacePoint{xy});
    return {sizeof(cellfold_points), CELLFOLD_F32, COUNT, &xy->x, &xy->y, nullptr, 0};
}

const cellfold_box SQUARE = {sizeof(cellfold_box), {1, 1, 0}, {0, 0, 0}, {{SIDE, 0, 0}, {0, SIDE, 0}, {0, 0, 0}}};

struct SlotOf {
    __device__ uint32_t operator()(uint32_t i) const { return cell_of(i, 0) + SIDE * cell_of(i, 1); }
};

// Each rank lies in its slot's range, and each start is right where it borders on a rank.
struct IsBinned {
    cellfold_cells_view view;
    __device__ bool operator()(uint64_t rank) const {
        const uint32_t slot = SlotOf()(view.index[rank]);
        if (rank < view.slot_count && view.start[rank] > view.start[rank + 1]) return false;
        return ascends(view.index, rank, SlotOf()) && view.start[slot] <= rank && rank < view.start[slot + 1];
    }
};

struct KeyOf {
    __device__ uint32_t operator()(uint32_t i) const { return key_of(i); }
};

struct WriteKey {
    uint32_t *keys;
    __device__ void operator()(uint64_t i) const { keys[i] = key_of(i); }
};

struct IsSorted {
    const uint32_t *keys, *order;
    __device__ bool operator()(uint64_t rank) const {
        return ascends(order, rank, KeyOf()) && keys[rank] == key_of(order[rank]);
    }
};

constexpr int LEVELS = 14;
static_assert(SIDE == 1 << LEVELS);

struct CurveKeyOf {
    __device__ uint32_t operator()(uint32_t i) const {
        const uint32_t cell[3] = {cell_of(i, 0), cell_of(i, 1), 0};
        return uint32_t(cellfold_hilbert_key(2, LEVELS, cell));
    }
};

struct FollowsCurve {
    const uint32_t *order;
    __device__ bool operator()(uint64_t rank) const { return ascends(order, rank, CurveKeyOf()); }
};

}  // namespace

GPU_TEST(faults_cells_of_over_2_to_the_31_particles) {
    require_free_gigabytes(75);
    const cellfold_points points = square_of_points(context);
    cellfold_cells_options options = {sizeof options};
    cellfold_cells_view view = {sizeof view};
    cellfold_cells *cells;
    options.cell_counts[0] = options.cell_counts[1] = SIDE;
    CHECK_OK(cellfold_cells_create(context, 1, &options, &cells));
    CHECK_OK(settled(context, cellfold_cells_build(cells, &points, &SQUARE)));
    CHECK_OK(cellfold_cells_get_view(cells, &view));
    CHECK_EQUAL(view.slot_count, SIDE * SIDE);
    CHECK_EQUAL(*static_cast<uint32_t *>(to_host(context, view.start + view.slot_count, 4)), COUNT);
    check_at_every_rank(context, IsBinned{view});
    cellfold_cells_destroy(cells);
}

GPU_TEST(faults_sort_of_over_2_to_the_31_keys) {
    require_free_gigabytes(45);
    auto *keys = static_cast<uint32_t *>(context_memory(context, 4 * COUNT));
    cellfold_sort sort = {sizeof sort, CELLFOLD_U32, COUNT, keys, keys};
    cellfold_sorter *sorter;
    sort.order = static_cast<uint32_t *>(context_memory(context, 4 * COUNT));
    visit_all<<<BLOCKS, THREADS>>>(WriteKey{keys});
    CHECK_OK(cellfold_sorter_create(context, &sorter));
    CHECK_OK(settled(context, cellfold_sorter_sort(sorter, &sort, nullptr)));
    cellfold_sorter_destroy(sorter);
    check_at_every_rank(context, IsSorted{keys, sort.order});
}

GPU_TEST(faults_hilbert_order_of_over_2_to_the_31_particles) {
    require_free_gigabytes(75);
    const cellfold_points points = square_of_points(context);
    const cellfold_hilbert_options options = {sizeof options, CELLFOLD_CURVE_HILBERT, 2 * LEVELS};
    cellfold_hilbert_view view = {sizeof view};
    cellfold_hilbert *hilbert;
    CHECK_OK(cellfold_hilbert_create(context, &options, &hilbert));
    CHECK_OK(settled(context, cellfold_hilbert_build(hilbert, &points, &SQUARE)));
    CHECK_OK(cellfold_hilbert_get_view(hilbert, &view));
    CHECK_EQUAL(view.count, COUNT);
    check_at_every_rank(context, FollowsCurve{view.order});
    cellfold_hilbert_destroy(hilbert);
}
