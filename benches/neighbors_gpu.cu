// GPU neighbor lists beside a thread a particle and beside vesin; each result is checked against the CPU's.
// Cases: targets, densities, update, refusal, vesin.
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>

#include <thread>

#include "baselines/neighbors.cuh"
#include "support/pair_systems.h"
#ifdef HAS_VESIN
#include <vesin.h>
#endif

namespace {

cellfold_context *gpu;

int runs_for(size_t count) { return count > 2'000'000 ? 5 : count > 100'000 ? 21 : 101; }

// The number of entries, and a sum over them that does not depend on their order in a row.
struct Digest {
    u64 entries, sum;
    bool operator==(const Digest &other) const { return entries == other.entries && sum == other.sum; }
};

class Ours {
    cellfold_neighbors *neighbors;
    cellfold_points points;
    const cellfold_box &box;

  public:
    Ours(cellfold_context *context, const System &system, cellfold_points points, cellfold_neighbors_options options)
        : points(points), box(system.box) {
        expect_ok(cellfold_neighbors_create(context, system.cutoff, &options, &neighbors));
    }
    ~Ours() { cellfold_neighbors_destroy(neighbors); }

    cellfold_status try_build() { return cellfold_neighbors_build(neighbors, &points, &box, nullptr); }
    void build() { expect_ok(try_build()); }
    void update() { expect_ok(cellfold_neighbors_update(neighbors, &points, &box, nullptr, nullptr)); }
    void reserve(u64 entries) {
        expect_ok(cellfold_neighbors_reserve(neighbors, points.count, points.scalar, entries));
    }

    cellfold_neighbors_view view() const {
        cellfold_neighbors_view view = {sizeof view};
        return expect_ok(cellfold_neighbors_get_view(neighbors, &view)), view;
    }

    u64 bytes_held() const {
        uint64_t held;
        return expect_ok(cellfold_neighbors_bytes_held(neighbors, &held)), held;
    }
};

__host__ __device__ u64 row_sum(const cellfold_neighbors_view &list, u32 row) {
    u64 sum = 0;
    for (u64 at = list.offsets[row]; at < list.offsets[row + 1]; at++) sum += mix(list.indices[at]);
    return mix(row) * sum;
}

Digest digest_on_gpu(const cellfold_neighbors_view &list) {
    expect_ok(cellfold_context_synchronize(gpu));
    Vec<u64> sums(list.row_count);
    each(list.row_count, [list, sums = raw(sums)] __device__(u32 row) { sums[row] = row_sum(list, row); });
    u64 entries;
    expect_ok(cellfold_download(gpu, list.offsets + list.row_count, sizeof entries, &entries));
    return {entries, thrust::reduce(sums.begin(), sums.end())};
}

Digest digest_on_cpu(const System &system, int variant) {
    cellfold_context *cpu;
    expect_ok(cellfold_context_create_cpu(std::thread::hardware_concurrency(), &cpu));
    Ours reference(cpu, system, points_of(system.xyz.data(), system), options_for(variant & HALF));
    cellfold_context_destroy(cpu);
    reference.build();
    const cellfold_neighbors_view list = reference.view();
    Digest digest = {list.pair_count, 0};
    for (u32 row = 0; row < list.row_count; row++) digest.sum += row_sum(list, row);
    return digest;
}

struct Timing {
    // With room reserved; and by default, which waits.
    float reserved_us, waiting_us;
    u64 entries, bytes_held;
};

Timing time_ours(const System &system, int variant) {
    Vec<float> narrow(system.xyz.begin(), system.xyz.end());
    Vec<double> wide = narrow;
    const cellfold_points points = variant & DOUBLES ? points_of(raw(wide), system) : points_of(raw(narrow), system);
    const Digest wanted = digest_on_cpu(system, variant);
    Ours ours(gpu, system, points, options_for(variant));
    auto time = [&] {
        const float us = median_us([&] { ours.build(); }, runs_for(points.count));
        require(digest_on_gpu(ours.view()) == wanted, "the pairs are the CPU's");
        return us;
    };
    const float waiting_us = time();
    const u64 bytes_held = ours.bytes_held();
    ours.reserve(wanted.entries + wanted.entries / 10);
    return {time(), waiting_us, wanted.entries, bytes_held};
}

void compare_threads(distribution kind, u32 count, double neighbors, double target) {
    const System system = liquid(kind, count, neighbors);
    const Timing ours = time_ours(system, 0);
    const double side = system.box.vectors[0][0];
    const int cells = int(side / system.cutoff);
    const u32 capacity = u32(2 * neighbors) + 30;
    CellList list({cells, float(side / cells)}, count);
    Vec<float> xyz(system.xyz.begin(), system.xyz.end());
    Vec<float4> packed(count);
    Vec<u32> matrix(size_t(count) * capacity), counts(count);
    auto build = [&] {
        list.by_atomics(reinterpret_cast<float3 *>(raw(xyz)));
        find_neighbors(list, raw(packed), system.cutoff, capacity, raw(matrix), raw(counts));
    };
    const float baseline = median_us(build, runs_for(count));
    const double found = thrust::reduce(counts.begin(), counts.end(), 0.0);
    require(std::abs(found / ours.entries - 1) < 1e-2, "the baseline finds as many pairs");
    char name[100];
    snprintf(name, sizeof name, "%u %s, %.0f neighbors, %.0f B", count, distribution_name(kind), neighbors,
             (ours.bytes_held - 4.0 * ours.entries) / count - 8);
    print_result(name, "us", ours.reserved_us, "a thread each", baseline, target);
    print_result("    without reserving", "us", ours.waiting_us, "a thread each", baseline, 0);
}

template <class Enqueue>
cudaGraphExec_t capture(Enqueue enqueue) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    cudaStreamCreate(&stream), expect_ok(cellfold_context_set_stream(gpu, stream));
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), enqueue(), cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiateWithFlags(&runnable, graph, 0), cudaGraphDestroy(graph);
    expect_ok(cellfold_context_set_stream(gpu, nullptr)), cudaStreamDestroy(stream);
    return require(true, "a capture"), runnable;
}

// A read is the time of a kernel that reads both sets of positions, less that of an empty one.
void time_update(u32 count) {
    const System system = liquid(COHERENT, count, 10);
    Vec<float> xyz(system.xyz.begin(), system.xyz.end());
    cellfold_neighbors_options options = options_for(0);
    options.skin = 0.3;
    Ours ours(gpu, system, points_of(raw(xyz), system), options);
    ours.build();
    const u64 entries = ours.view().pair_count;
    Vec<float> old = xyz;
    Vec<u32> moved(1);
    each(xyz.size(), [x = raw(xyz)] __device__(size_t at) { x[at] += 0.17f * (unit(at) - 0.5f); });
    auto is_kept = [&] {
        u32 rebuilt;
        return expect_ok(cellfold_download(gpu, ours.view().rebuilt, sizeof rebuilt, &rebuilt)), !rebuilt;
    };
    const float waiting = median_us([&] { ours.update(); }, 101);
    require(is_kept(), "the list is kept");
    ours.reserve(2 * entries), ours.build();
    const float reserved = median_us([&] { ours.update(); }, 101);
    require(is_kept(), "the list is kept");

    const cudaGraphExec_t graph = capture([&] { ours.update(); });
    const float replayed = median_us([&] { cudaGraphLaunch(graph, 0); }, 101);
    require(is_kept(), "the list is kept");
    cudaGraphExecDestroy(graph);

    const float4 *now = reinterpret_cast<float4 *>(raw(xyz)), *then = reinterpret_cast<float4 *>(raw(old));
    auto compare = [=, moved = raw(moved)] __device__(size_t at) {
        const float4 a = now[at], b = then[at];
        if (fabsf(a.x - b.x) + fabsf(a.y - b.y) + fabsf(a.z - b.z) + fabsf(a.w - b.w) > 1) *moved = 1;
    };
    const float launch = median_us([&] { each(1, compare); }, 101);
    const float allowed = 2 * (median_us([&] { each(xyz.size() / 4, compare); }, 101) - launch) + launch;
    const std::string name = std::to_string(count) + ", an update that keeps the list";
    print_result(name.c_str(), "us", reserved, "2 reads+launch", allowed, 1);
    print_result("    from a graph", "us", replayed, "2 reads+launch", allowed, 1);
    print_result("    without reserving", "us", waiting, "2 reads+launch", allowed, 1);
}

void time_refusal() {
    System system = liquid(SHUFFLED, 1'000'000, USUAL_NEIGHBORS);
    Vec<float> xyz(system.xyz.begin(), system.xyz.end());
    system.cutoff *= 10;
    Ours ours(gpu, system, points_of(raw(xyz), system), options_for(0));
    const double before = now_us();
    expect(ours.try_build() == CELLFOLD_ERROR_MEMORY, "a refusal");
    printf("1 M, a cutoff 10 times too long: refused in %.0f us: %s\n", now_us() - before, cellfold_last_error());
}

#ifdef HAS_VESIN
// Both wait for the number of pairs. vesin takes f64 alone.
void compare_vesin(const std::string &name, const System &system, int variant, double target) {
    const Timing ours = time_ours(system, variant);
    const size_t count = system.xyz.size() / 3;
    const double *vectors = system.box.vectors[0];
    Vec<double> xyz(system.xyz.begin(), system.xyz.end()), box(vectors, vectors + 9);
    Vec<bool> periodic(system.box.periodic, system.box.periodic + 3);
    VesinOptions options = {};
    options.cutoff = system.cutoff, options.full = !(variant & HALF), options.return_shifts = variant & IMAGES;
    options.sorted = variant & SORTED;
    VesinNeighborList list;
    const char *message = "";
    auto build = [&] {
        return vesin_neighbors(reinterpret_cast<double(*)[3]>(raw(xyz)), count,
                               reinterpret_cast<double(*)[3]>(raw(box)), raw(periodic), {VesinCUDA, 0}, nullptr,
                               options, &list, &message) == VESIN_SUCCESS;
    };
    if (build() && list.length == ours.entries) {
        print_result(name.c_str(), "us", ours.waiting_us, "vesin", median_us(build, 11), target);
    } else {
        printf("%s: ours %.1f us; vesin found %zu of %llu pairs %s\n", name.c_str(), ours.waiting_us, list.length,
               ours.entries, message);
    }
    printf("    with room reserved %.1f us\n", ours.reserved_us);
    vesin_free(&list);
}

void compare_with_vesin() {
    for (u32 count : {1'000, 32'000, 200'000, 1'000'000})
        compare_vesin(std::to_string(count) + ", f64", liquid(SHUFFLED, count, USUAL_NEIGHBORS), DOUBLES, 5);
    const System system = liquid(SHUFFLED, 200'000, USUAL_NEIGHBORS);
    compare_vesin("200 k, half", system, HALF, 2);
    compare_vesin("200 k, images", system, IMAGES, 2);
    compare_vesin("200 k, 10 neighbors", liquid(SHUFFLED, 200'000, 10), 0, 2);
    compare_vesin("200 k, 500 neighbors", liquid(SHUFFLED, 200'000, 500), 0, 2);
    compare_vesin("100 atoms", liquid(SHUFFLED, 100, USUAL_NEIGHBORS), 0, 2);
    const char *folder = getenv("CELLFOLD_TEST_DATA");
    if (!folder) puts("skipped the real systems: CELLFOLD_TEST_DATA is not set");
    for (int which = 0; folder && which < REAL_SYSTEM_COUNT; which++)
        compare_vesin(real_system_at(which).file, read_system(folder, real_system_at(which)), 0, 2);
    compare_vesin("200 k, sorted", system, SORTED, 0);
}
#else
void compare_with_vesin() { puts("skipped: vesin is missing; pip install vesin==0.7.0, or set VESIN"); }
#endif

}  // namespace

int main(int argc, char **argv) {
    gpu = open_gpu();
    if (is_wanted(argc, argv, "targets")) {
        const std::pair<u32, double> targets[] = {{1'000, 8}, {32'000, 3}, {200'000, 3}, {1'000'000, 3.5}};
        for (auto [count, target] : targets) compare_threads(SHUFFLED, count, USUAL_NEIGHBORS, target);
        compare_threads(COHERENT, 1'000'000, USUAL_NEIGHBORS, 0);
        compare_threads(SHUFFLED, 1'000'000, 18, 1.2);
    }
    if (is_wanted(argc, argv, "densities")) {
        for (double neighbors : {5, 18, 30, 45, 150, 500}) compare_threads(SHUFFLED, 200'000, neighbors, 0);
        for (u32 count : {2'000, 6'000, 7'000, 16'000, 4'000'000}) compare_threads(SHUFFLED, count, USUAL_NEIGHBORS, 0);
    }
    if (is_wanted(argc, argv, "update"))
        for (u32 count : {32'000, 1'000'000, 8'000'000}) time_update(count);
    if (is_wanted(argc, argv, "refusal")) time_refusal();
    if (is_wanted(argc, argv, "vesin")) compare_with_vesin();
    cellfold_context_destroy(gpu);
}
