// Partitioning 100 M points beside a parallel comparison sort of their Hilbert keys, on every core.
// Groups: shuffled, open, coherent, clustered, many (1000 chunks, not 16).
#include <fstream>
#include <parallel/algorithm>
#include <string>

#include "support/host_cloud.h"

constexpr size_t COUNT = 100000000;

double resident_bytes(const std::string &label) {
    std::ifstream status("/proc/self/status");
    double kilobytes = NAN;
    for (std::string word; status >> word;)
        if (word == label) status >> kilobytes;
    return 1024 * kilobytes;
}

// Making the keys is left out of the baseline's time.
double sort_seconds(cellfold_context *context, const cellfold_points &points, const cellfold_box *box) {
    cellfold_hilbert *hilbert;
    cellfold_hilbert_view view = {};
    view.size = sizeof view;
    expect_ok(cellfold_hilbert_create(context, nullptr, &hilbert));
    expect_ok(cellfold_hilbert_build_keys(hilbert, &points, box));
    expect_ok(cellfold_hilbert_get_view(hilbert, &view));
    const HostArray<uint64_t> keys(COUNT);
    on_all_cores(COUNT, [&](size_t first, size_t end) {
        memcpy(&keys[first], static_cast<const uint64_t *>(view.keys) + first, 8 * (end - first));
    });
    cellfold_hilbert_destroy(hilbert);
    const __gnu_parallel::default_parallel_tag threads(all_cores());
    return seconds_of([&] { __gnu_parallel::sort(keys.data, keys.data + COUNT, threads); });
}

void compare(const char *name, distribution kind, const cellfold_box *box, size_t chunks, double target) {
    const HostArray<Triple> xyz(COUNT);
    fill_unit_cube(xyz, kind);
    const cellfold_points points = first_points(xyz, COUNT);
    cellfold_context *context;
    expect_ok(cellfold_context_create_cpu(all_cores(), &context));
    cellfold_partition_options options = {};
    options.max_particles = COUNT / chunks;
    // Clumps are far denser, so a simulation of them has a shorter cutoff.
    const double halo = usual_halo(COUNT) / (kind == CLUSTERED ? 10 : 1);

    double first_builds[3], rebuilds[3];
    for (int run = 0; run < 3; run++) {
        std::ofstream("/proc/self/clear_refs") << "5";  // resets the peak
        const double before = resident_bytes("VmRSS:");
        cellfold_partition *partition = new_partition(context, halo, options);
        auto build = [&] { expect_ok(cellfold_partition_build(partition, &points, box)); };
        first_builds[run] = seconds_of(build);
        const double peak = resident_bytes("VmHWM:") - before;
        rebuilds[run] = seconds_of(build);
        const cellfold_partition_view view = view_of(partition);
        expect(view.count == COUNT && view.largest_count <= options.max_particles, "the chunks fit");
        if (run == 0)
            printf("%s: %zu chunks, halos %.1f%%, peak %.1f bytes a particle beyond the halo lists (target 12)\n", name,
                   size_t(view.chunk_count), 100.0 * view.halo_count / COUNT, (peak - 8.0 * view.halo_count) / COUNT);
        cellfold_partition_destroy(partition);
    }
    const double theirs = 1e3 * sort_seconds(context, points, box);
    const std::string label = name + (", " + std::to_string(all_cores())) + " threads, ";
    print_result((label + "first build").c_str(), "ms", 1e3 * median(first_builds, 3), "parallel sort", theirs, target);
    print_result((label + "rebuild").c_str(), "ms", 1e3 * median(rebuilds, 3), "parallel sort", theirs, target);
    cellfold_context_destroy(context);
}

int main(int argc, char **argv) {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    print_cpu();
    if (is_wanted(argc, argv, "shuffled")) compare("shuffled", SHUFFLED, &PERIODIC_CUBE, 16, 10);
    if (is_wanted(argc, argv, "open")) compare("shuffled, no box", SHUFFLED, nullptr, 16, 10);
    if (is_wanted(argc, argv, "coherent")) compare("coherent", COHERENT, &PERIODIC_CUBE, 16, 0);
    if (is_wanted(argc, argv, "clustered")) compare("clustered", CLUSTERED, &PERIODIC_CUBE, 16, 0);
    if (is_wanted(argc, argv, "many")) compare("shuffled, 1000 chunks", SHUFFLED, &PERIODIC_CUBE, 1000, 0);
}
