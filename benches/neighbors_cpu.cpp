// Neighbor lists beside vesin, at equal threads. Groups: coherent, shuffled, variants, slab, real, update, refusal.
#include <cstdio>

#ifndef HAS_VESIN
int main() { puts("skipped: vesin is missing; pip install vesin==0.7.0, or set VESIN to its package's folder"); }
#else
#include <vesin.h>

#include <string>
#include <vector>

#include "support/pair_systems.h"

template <class Call>
static double median_us(size_t count, Call call) {
    double times[101];
    const int runs = count < 20000 ? 101 : count < 200000 ? 7 : 3;
    for (int run = -1; run < runs; run++) {
        const double before = now_us();
        call();
        if (run >= 0) times[run] = now_us() - before;
    }
    return median(times, runs);
}

static void compare(const std::string &name, const System &system, int threads, int variant, double target) {
    const std::vector<double> wide(system.xyz.begin(), system.xyz.end());
    const cellfold_points points =
        variant & DOUBLES ? points_of(wide.data(), system) : points_of(system.xyz.data(), system);
    const cellfold_neighbors_options options = options_for(variant);
    cellfold_context *context;
    cellfold_neighbors *neighbors;
    expect_ok(cellfold_context_create_cpu(threads, &context));
    expect_ok(cellfold_neighbors_create(context, system.cutoff, &options, &neighbors));
    const double ours =
        median_us(points.count, [&] { expect_ok(cellfold_neighbors_build(neighbors, &points, &system.box, nullptr)); });

    VesinOptions theirs = {};
    theirs.cutoff = system.cutoff, theirs.full = !options.half, theirs.n_threads = threads;
    theirs.return_shifts = options.keep_images;
    const bool periodic[3] = {!!system.box.periodic[0], !!system.box.periodic[1], !!system.box.periodic[2]};
    VesinNeighborList list;
    const double baseline = median_us(points.count, [&] {
        const char *message = "";
        const int status =
            vesin_neighbors(reinterpret_cast<const double(*)[3]>(wide.data()), points.count, system.box.vectors,
                            periodic, {VesinCPU, 0}, nullptr, theirs, &list, &message);
        expect(status == VESIN_SUCCESS, message);
    });

    cellfold_neighbors_view view = {};
    view.size = sizeof view;
    expect_ok(cellfold_neighbors_get_view(neighbors, &view));
    uint64_t difference = 0;
    for (uint64_t i = 0; i < view.row_count; i++)
        for (uint64_t at = view.offsets[i]; at < view.offsets[i + 1]; at++)
            difference += mix(i) * mix(view.indices[at]);
    for (size_t at = 0; at < list.length; at++) difference -= mix(list.pairs[at][0]) * mix(list.pairs[at][1]);
    expect(view.pair_count == list.length && difference == 0, "the pairs are vesin's");
    print_result((name + ", threads: " + std::to_string(threads)).c_str(), "us", ours, "vesin", baseline, target);
    vesin_free(&list);
    cellfold_neighbors_destroy(neighbors);
    cellfold_context_destroy(context);
}

static void time_update(System system) {
    const cellfold_points points = points_of(system.xyz.data(), system);
    cellfold_neighbors_options options = {};
    options.size = sizeof options, options.skin = 0.3;
    cellfold_context *context;
    cellfold_neighbors *neighbors;
    uint32_t rebuilt;
    expect_ok(cellfold_context_create_cpu(1, &context));
    expect_ok(cellfold_neighbors_create(context, system.cutoff, &options, &neighbors));
    expect_ok(cellfold_neighbors_build(neighbors, &points, &system.box, nullptr));
    for (size_t at = 0; at < system.xyz.size(); at++) system.xyz[at] += 0.17f * (unit(at) - 0.5f);
    const std::vector<float> copy = system.xyz;
    const double ours =
        median_us(0, [&] { expect_ok(cellfold_neighbors_update(neighbors, &points, &system.box, nullptr, &rebuilt)); });
    const double read =
        median_us(0, [&] { expect(!memcmp(copy.data(), system.xyz.data(), 4 * copy.size()), "a true copy"); });
    expect(!rebuilt, "the list is kept");
    print_result("1 M, an update that keeps the list", "us", ours, "memcmp", read, 0.5);
    cellfold_neighbors_destroy(neighbors);
    cellfold_context_destroy(context);
}

static void time_refusal(const System &system) {
    const cellfold_points points = points_of(system.xyz.data(), system);
    cellfold_context *context;
    expect_ok(cellfold_context_create_cpu(1, &context));
    for (double too_long : {20, 30, 100}) {
        cellfold_neighbors *neighbors;
        expect_ok(cellfold_neighbors_create(context, too_long * system.cutoff, nullptr, &neighbors));
        const double before = now_us();
        const cellfold_status status = cellfold_neighbors_build(neighbors, &points, &system.box, nullptr);
        const double time = now_us() - before;
        expect(status == CELLFOLD_ERROR_MEMORY, "a refusal");
        printf("1 M, a cutoff %g times too long: refused in %.0f us: %s\n", too_long, time, cellfold_last_error());
        cellfold_neighbors_destroy(neighbors);
    }
    cellfold_context_destroy(context);
}

int main(int argc, char **argv) {
    print_cpu();
    for (distribution kind : {COHERENT, SHUFFLED})
        for (int threads = 1; threads <= 2 && is_wanted(argc, argv, distribution_name(kind)); threads++)
            compare(std::string("1 M ") + distribution_name(kind), liquid(kind, 1000000, USUAL_NEIGHBORS), threads, 0,
                    10);
    if (is_wanted(argc, argv, "variants")) {
        const System system = liquid(COHERENT, 100000, USUAL_NEIGHBORS);
        compare("100 k, half", system, 1, HALF, 2);
        compare("100 k, f64", system, 1, DOUBLES, 2);
        compare("100 k, images", system, 1, IMAGES, 2);
        compare("100 k, sorted", system, 1, SORTED, 2);
        compare("100 k, 10 neighbors", liquid(COHERENT, 100000, 10), 1, 0, 2);
        compare("30 k, 500 neighbors", liquid(COHERENT, 30000, 500), 1, 0, 2);
        compare("100 atoms", liquid(SHUFFLED, 100, USUAL_NEIGHBORS), 1, 0, 2);
    }
    for (int side = 75; side <= 600 && is_wanted(argc, argv, "slab"); side *= 2) {
        const std::string name = "10 x " + std::to_string(side) + " x " + std::to_string(side);
        compare(name, periodic(SHUFFLED, side * side, 10, side, 5), 1, 0, 2);
    }
    const char *folder = getenv("CELLFOLD_TEST_DATA");
    if (!folder && is_wanted(argc, argv, "real")) puts("skipped the real systems: CELLFOLD_TEST_DATA is not set");
    for (int which = 0; folder && which < REAL_SYSTEM_COUNT && is_wanted(argc, argv, "real"); which++) {
        const real_system real = real_system_at(which);
        System system = read_system(folder, real);
        compare(real.file, system, 1, 0, 2);
        if (strcmp(real.file, "dam_break.f32") != 0) continue;
        system.xyz[0] = 100;  // so many cells that they are hashed
        compare("dam_break.f32, one far drop", system, 1, 0, 2);
    }
    if (is_wanted(argc, argv, "update")) time_update(liquid(COHERENT, 1000000, 10));
    if (is_wanted(argc, argv, "refusal")) time_refusal(liquid(SHUFFLED, 1000000, USUAL_NEIGHBORS));
}
#endif
