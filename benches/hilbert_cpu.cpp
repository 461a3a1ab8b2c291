// Hilbert keys and orders on the CPU. Groups: keys, order, large, uneven, stars.
#include <string>
#include <vector>

#include "baselines/cgal_sort.h"
#include "baselines/table_encoder.h"
#include "support/hilbert.h"
#include "support/particles.h"

template <class Call>
double median_us(Call call, int runs) {
    return median_host_us([](void *data) { (*static_cast<Call *>(data))(); }, &call, runs);
}

std::vector<float> generated(distribution kind, size_t count, double side) {
    const uint32_t cells = uint32_t(std::cbrt(count / 4));
    const particle_system system = {kind, count, 1, {cells, cells, cells}};
    std::vector<float> xyz(3 * count);
    for (size_t i = 0; i < count; i++) {
        double f[3];
        particle_fractions(&system, i, f);
        for (int a = 0; a < 3; a++) xyz[3 * i + a] = float(side * f[a]);
    }
    return xyz;
}

// The handle keeps the context alive.
cellfold_hilbert *on_threads(int threads, uint32_t key_bits) {
    cellfold_context *context;
    expect_ok(cellfold_context_create_cpu(threads, &context));
    cellfold_hilbert *hilbert = new_hilbert(context, CELLFOLD_CURVE_HILBERT, key_bits);
    cellfold_context_destroy(context);
    return hilbert;
}

void compare_keys(size_t count, double target) {
    const std::vector<float> xyz = generated(SHUFFLED, count, 1 << 21);
    const cellfold_points points = triples(xyz.data(), count, 3);
    const cellfold_box box = open_cube(1 << 21);
    const TableEncoder encoder;
    std::vector<uint64_t> keys(count);
    cellfold_hilbert *hilbert = on_threads(1, 63);
    const double theirs = median_us([&] { encoder.encode(xyz.data(), count, keys.data()); }, 21);
    const double fitted = median_us([&] { expect_ok(cellfold_hilbert_build_keys(hilbert, &points, nullptr)); }, 21);
    const double ours = median_us([&] { expect_ok(cellfold_hilbert_build_keys(hilbert, &points, &box)); }, 21);
    expect(memcmp(view_of(hilbert).keys, keys.data(), 8 * count) == 0, "both give the same keys");
    print_result((std::to_string(count) + " keys, 63 bits").c_str(), "us", ours, "table encoder", theirs, target);
    print_result((std::to_string(count) + " keys, 63 bits, no box").c_str(), "us", fitted, "table encoder", theirs, 0);
    cellfold_hilbert_destroy(hilbert);
}

// With the defaults, since CGAL is told no box.
void compare_order(const std::string &name, const float *xyz, size_t count, double target) {
    const cellfold_points points = triples(xyz, count, 3);
    for (int threads : {1, 2}) {
        cellfold_hilbert *hilbert = on_threads(threads, 0);
        const double ours =
            median_us([&] { expect_ok(cellfold_hilbert_build(hilbert, &points, nullptr)); }, count > 2000000 ? 3 : 11);
        const uint32_t *sorted = view_of(hilbert).order;
        const std::vector<uint32_t> order(sorted, sorted + count);
        expect_ok(cellfold_hilbert_build_keys(hilbert, &points, nullptr));
        const auto *keys = static_cast<const uint64_t *>(view_of(hilbert).keys);
        std::vector<bool> seen(count);
        for (size_t i = 0; i < count; seen[order[i++]] = true)
            expect(!seen.at(order[i]) && (i == 0 || keys[order[i - 1]] <= keys[order[i]]), "the order sorts the keys");
        cellfold_hilbert_destroy(hilbert);

        const std::string label = std::to_string(count) + " " + name + ", " + std::to_string(threads) + " thread(s)";
        const double theirs = cgal_hilbert_sort_us(xyz, count, threads, count > 2000000 ? 1 : count > 100000 ? 2 : 9);
        if (theirs > 0) print_result(label.c_str(), "us", ours, "CGAL", theirs, target);
        if (theirs == 0)
            printf("%-44s ours %10.1f us; baseline skipped: install libcgal-dev and libtbb-dev\n", label.c_str(), ours);
    }
}

int main(int argc, char **argv) {
    print_cpu();
    auto compare = [](distribution kind, size_t count, double target) {
        compare_order(distribution_name(kind), generated(kind, count, 1).data(), count, target);
    };
    if (is_wanted(argc, argv, "keys")) compare_keys(1000, 0), compare_keys(1000000, 2);
    if (is_wanted(argc, argv, "order"))
        compare(SHUFFLED, 1000, 0), compare(SHUFFLED, 30000, 0), compare(SHUFFLED, 1000000, 20);
    if (is_wanted(argc, argv, "large")) compare(SHUFFLED, 10000000, 20);
    if (is_wanted(argc, argv, "uneven")) {
        compare(COHERENT, 1000000, 0), compare(CLUSTERED, 1000000, 0);
        std::vector<float> xyz = generated(SHUFFLED, 1000000, 1);
        xyz[999] = -1e16f;
        compare_order("far outlier", xyz.data(), xyz.size() / 3, 0);
    }
    if (const char *folder = is_wanted(argc, argv, "stars") ? real_data_folder() : nullptr) {
        const tiled_system tiled = tile_real_system(folder, real_system_at(1), 3);
        shuffle_triples(tiled.xyz, tiled.count);
        compare_order("stars", tiled.xyz, tiled.count, 1);
        free(tiled.xyz);
    }
}
