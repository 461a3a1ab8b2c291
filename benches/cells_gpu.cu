// GPU cell lists with positions, beside a CUB sort and beside atomics. Cases: targets, uneven, options, real,
// crossover.
#include <thrust/equal.h>
#include <thrust/execution_policy.h>

#include <thread>

#include "support/cube_points.cuh"
#include "support/tiled.h"

namespace {

cellfold_context *gpu;

class Ours {
    cellfold_cells *cells;

  public:
    Ours(cellfold_context *context, double width, u32 keep_positions = 1) {
        cellfold_cells_options options = {sizeof options};
        options.keep_positions = keep_positions;
        expect_ok(cellfold_cells_create(context, width, &options, &cells));
    }
    ~Ours() { cellfold_cells_destroy(cells); }

    void build(const float *xyz, u32 count, const cellfold_box *box, int dimensions = 3) {
        cellfold_points points = {
            sizeof points, CELLFOLD_F32, count, xyz, xyz + 1, dimensions == 3 ? xyz + 2 : nullptr, 12};
        expect_ok(cellfold_cells_build(cells, &points, box));
    }

    cellfold_cells_view view() const {
        cellfold_cells_view view = {sizeof view};
        return expect_ok(cellfold_cells_get_view(cells, &view)), view;
    }

    double scratch_bytes_a_point() const {
        uint64_t held;
        expect_ok(cellfold_cells_bytes_held(cells, &held));
        return (held - 4.0 * (view().slot_count + 1)) / view().count - 16;
    }
};

cellfold_box cube_box(double side) { return {sizeof(cellfold_box), {}, {}, {{side}, {0, side}, {0, 0, side}}}; }
int runs_for(u32 count) { return count > 20'000'000 ? 5 : count > 2'000'000 ? 11 : 101; }
const float *floats(Vec<float3> &points) { return &raw(points)->x; }

bool same_words(const void *a, const void *b, size_t words) {
    return thrust::equal(thrust::device, (const u32 *)a, (const u32 *)a + words, (const u32 *)b);
}

// The baseline finds the starts in whichever of its two ways is faster. It leaves its result in `list`.
float time_sort(CellList &list, const float3 *points) {
    float search = median_us([&] { list.by_sort(points, true); }, runs_for(list.n));
    bool hopeless = median_us([&] { list.by_sort(points); }, 1) > 2 * search;
    return hopeless ? search : std::min(search, median_us([&] { list.by_sort(points); }, runs_for(list.n)));
}

void compare_cube(u32 count, const std::string &kind, double per_cell, double target, double atomics_target = 0) {
    Grid grid{std::max(1, int(std::cbrt(count / per_cell))), 1};
    CellList list(grid, count);
    Vec<float3> points = make_points(kind, list);
    cellfold_box box = cube_box(grid.side);
    Ours ours(gpu, 1);
    float us = median_us([&] { ours.build(floats(points), count, &box); }, runs_for(count));
    float sort = time_sort(list, raw(points));
    cellfold_cells_view view = ours.view();
    require(same_words(view.start, raw(list.start), grid.cells() + 1) &&
                same_words(view.index, raw(list.index), count) &&
                same_words(view.positions, raw(list.sorted), 3 * size_t(count)),
            "the same bits as the sort");
    char name[100];
    snprintf(name, sizeof name, "%u %s, %g a cell, %.0f B", count, kind.c_str(), per_cell,
             ours.scratch_bytes_a_point());
    print_result(name, "us", us, "CUB sort", sort, target);
    if (atomics_target)
        print_result("", "us", us, "atomics", median_us([&] { list.by_atomics(raw(points)); }, runs_for(count)),
                     atomics_target);
}

// Times a build with any box, and checks it against the CPU's.
float time_checked(const float *xyz, u32 count, const cellfold_box *box, double width, int dimensions) {
    cellfold_context *cpu;
    expect_ok(cellfold_context_create_cpu(std::thread::hardware_concurrency(), &cpu));
    Ours ours(gpu, width), reference(cpu, width);
    cellfold_context_destroy(cpu);
    Vec<float> points(xyz, xyz + 3 * size_t(count));
    float us = median_us([&] { ours.build(raw(points), count, box, dimensions); }, runs_for(count));
    reference.build(xyz, count, box, dimensions);
    cellfold_cells_view got = ours.view(), wanted = reference.view();
    auto same = [](const void *on_gpu, const void *on_host, size_t words) {
        Vec<u32> copy((const u32 *)on_host, (const u32 *)on_host + words);
        return same_words(on_gpu, raw(copy), words);
    };
    require(same(got.start, wanted.start, wanted.slot_count + 1) && same(got.index, wanted.index, count) &&
                same(got.positions, wanted.positions, size_t(dimensions) * count),
            "the same bits as the CPU");
    return us;
}

// What the baseline cannot do, beside the baseline's time for the plain cube.
void compare_options(u32 count, const std::string &kind) {
    Grid grid{int(std::cbrt(count / 4.0)), 1};
    CellList list(grid, count);
    Vec<float3> points = make_points(kind, list);
    std::vector<float3> on_host(count);
    thrust::copy(points.begin(), points.end(), on_host.begin());
    float sort = time_sort(list, raw(points));
    cellfold_box periodic = cube_box(grid.side);
    std::fill_n(periodic.periodic, 3, 1);
    cellfold_box skewed = periodic;
    skewed.vectors[1][0] = grid.side / 4.0;
    std::pair<const char *, cellfold_box *> boxes[] = {
        {"no box", nullptr}, {"periodic", &periodic}, {"triclinic", &skewed}};
    for (auto [name, box] : boxes) {
        std::string label = std::to_string(count) + " " + kind + ", " + name;
        print_result(label.c_str(), "us", time_checked(&on_host[0].x, count, box, 1, 3), "CUB sort", sort, 0);
    }
}

// The baseline knows only open boxes at the origin. It gets the points moved there, and their bounds, for free.
void compare_real(const char *folder, real_system system, int copies) {
    tiled_system tiled = tile_real_system(folder, system, copies);
    cellfold_box bounds = bounding_box(tiled.xyz, tiled.count, system.cutoff);
    std::vector<float3> moved(tiled.count);
    for (size_t at = 0; at < 3 * moved.size(); at++) (&moved[at / 3].x)[at % 3] = tiled.xyz[at] - bounds.origin[at % 3];
    auto cells = [&](int a) {
        return a < system.dimensions ? int(std::lround(bounds.vectors[a][a] / system.cutoff)) : 1;
    };
    CellList list({cells(0), float(system.cutoff), cells(1), cells(2)}, tiled.count);
    Vec<float3> points(moved.begin(), moved.end());
    float sort = time_sort(list, raw(points));
    auto report = [&](const char *note, const cellfold_box *box, double target) {
        std::string label = std::to_string(tiled.count) + " " + system.file + note;
        print_result(label.c_str(), "us", time_checked(tiled.xyz, tiled.count, box, system.cutoff, system.dimensions),
                     "CUB sort", sort, target);
    };
    report("", &tiled.box, 1);
    if (!system.box.periodic[0]) report(", no box", nullptr, 0);
    free(tiled.xyz);
}

template <class Call>
double wall_us(Call call, int runs) {
    return median_host_us([](void *data) { (*(Call *)data)(); }, &call, runs);
}

// Wall time for starts and indices: where the points already are, and moved to the other side and back through pinned
// memory.
void compare_back_ends(u32 count) {
    cellfold_box box = cube_box(std::max(1, int(std::cbrt(count / 4.0))));
    Vec<float3> points = shuffled_points(count, box.vectors[0][0]);
    float *xyz;
    u32 *results;
    cudaMallocHost(&xyz, 12 * size_t(count)), cudaMallocHost(&results, 8 * size_t(count) + 4);
    cudaMemcpy(xyz, raw(points), 12 * size_t(count), cudaMemcpyDefault);
    Ours ours(gpu, 1, 0);
    double resident =
        wall_us([&] { ours.build(floats(points), count, &box), cudaStreamSynchronize(0); }, runs_for(count));
    double moved = wall_us(
        [&] {
            cudaMemcpyAsync(raw(points), xyz, 12 * size_t(count), cudaMemcpyDefault);
            ours.build(floats(points), count, &box);
            cellfold_cells_view view = ours.view();
            cudaMemcpyAsync(results, view.index, 4 * size_t(count), cudaMemcpyDefault);
            cudaMemcpyAsync(results + count, view.start, 4 * size_t(view.slot_count + 1), cudaMemcpyDefault);
            cudaStreamSynchronize(0);
        },
        runs_for(count));
    printf("%8u points: GPU %8.1f us, with transfers %8.1f", count, resident, moved);
    for (u32 threads : {1, 8}) {
        cellfold_context *cpu;
        expect_ok(cellfold_context_create_cpu(threads, &cpu));
        Ours on_cpu(cpu, 1, 0);
        printf("; CPU, %u thr %8.1f", threads, wall_us([&] { on_cpu.build(xyz, count, &box); }, runs_for(count)));
        require(std::equal(results, results + count, on_cpu.view().index), "the same order as the CPU");
        cellfold_context_destroy(cpu);
    }
    putchar('\n');
    cudaFreeHost(xyz), cudaFreeHost(results);
}

}  // namespace

int main(int argc, char **argv) {
    gpu = open_gpu();
    if (is_wanted(argc, argv, "targets")) {
        for (u32 count : {10'000, 200'000, 1'000'000, 16'000'000, 128'000'000})
            for (const char *kind : {"shuffled", "coherent"})
                compare_cube(count, kind, 4, count <= 1'000'000 ? 2.5 : 2, 1.3);
    }
    if (is_wanted(argc, argv, "uneven")) {
        for (u32 count : {1'000'000, 16'000'000}) {
            for (const char *kind : {"shuffled", "coherent"})
                compare_cube(count, kind, 1, 1.5), compare_cube(count, kind, 18, 1.5);
            compare_cube(count, "half box", 4, 1.5), compare_cube(count, "jumpers", 4, 0);
            compare_cube(count, "clustered", 4, 1), compare_cube(count, "coincident", 4, 1);
        }
    }
    if (is_wanted(argc, argv, "options")) {
        for (u32 count : {200'000, 5'000'000})
            for (const char *kind : {"shuffled", "coherent"}) compare_options(count, kind);
    }
    if (is_wanted(argc, argv, "real")) {
        const char *folder = getenv("CELLFOLD_TEST_DATA");
        if (!folder) puts("skipped the real systems: CELLFOLD_TEST_DATA is not set");
        for (int which = 0; folder && which < REAL_SYSTEM_COUNT; which++) {
            real_system system = real_system_at(which);
            for (int copies : {1, copies_for(system, 4e6)}) compare_real(folder, system, copies);
        }
    }
    if (is_wanted(argc, argv, "crossover")) {
        print_cpu();
        for (u32 count : {1'000, 3'000, 10'000, 30'000, 100'000, 200'000, 1'000'000, 4'000'000})
            compare_back_ends(count);
    }
    cellfold_context_destroy(gpu);
}
