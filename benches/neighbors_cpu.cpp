// Neighbor lists beside vesin, at equal threads. Groups: coherent, shuffled, variants, slab, real, update, refusal.
#include <cstdio>

#ifndef HAS_VESIN
int main() { puts("skipped: vesin is missing; pip install vesin==0.7.0, or set VESIN to its package's folder"); }
#else
#include <vesin.h>

#include <string>
#include <vector>

#include "support/particles.h"
#include "support/tiled.h"

struct System {
    std::vector<float> xyz;
    cellfold_box box;
    double cutoff;
    int dimensions;
};

static System periodic(distribution kind, uint32_t count, double thickness, double side, double cutoff) {
    const double sides[] = {thickness, side, side};
    const uint32_t cells = uint32_t(side / cutoff);
    const particle_system points = {kind, count, 1, {uint32_t(thickness / cutoff), cells, cells}};
    System system = {{}, {sizeof system.box, {1, 1, 1}, {}, {{thickness}, {0, side}, {0, 0, side}}}, cutoff, 3};
    for (uint32_t i = 0; i < count; i++) {
        double fractions[3];
        particle_fractions(&points, i, fractions);
        for (int axis = 0; axis < 3; axis++) system.xyz.push_back(float(fractions[axis] * sides[axis]));
    }
    return system;
}

static System liquid(distribution kind, uint32_t count, double neighbors) {
    const double density = 0.8442, side = cbrt(count / density);
    return periodic(kind, count, side, side, cbrt(neighbors / density * 3 / (4 * M_PI)));
}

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

template <class T>
static cellfold_points points_of(const std::vector<T> &xyz, int dimensions) {
    const cellfold_scalar scalar = sizeof(T) == 4 ? CELLFOLD_F32 : CELLFOLD_F64;
    const T *z = dimensions == 3 ? &xyz[2] : nullptr;
    return {sizeof(cellfold_points), scalar, xyz.size() / 3, &xyz[0], &xyz[1], z, 3 * sizeof(T)};
}

enum { HALF = 1, DOUBLES = 2, IMAGES = 4, SORTED = 8 };

static void compare(const std::string &name, const System &system, int threads, int variant, double target) {
    const std::vector<double> wide(system.xyz.begin(), system.xyz.end());
    const cellfold_points points =
        variant & DOUBLES ? points_of(wide, system.dimensions) : points_of(system.xyz, system.dimensions);
    cellfold_neighbors_options options = {};
    options.size = sizeof options, options.half = variant & HALF, options.keep_images = !!(variant & IMAGES);
    options.sorted = !!(variant & SORTED);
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
    const cellfold_points points = points_of(system.xyz, 3);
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
    const cellfold_points points = points_of(system.xyz, 3);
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
    const double usual = 77.63;
    print_cpu();
    for (distribution kind : {COHERENT, SHUFFLED})
        for (int threads = 1; threads <= 2 && is_wanted(argc, argv, distribution_name(kind)); threads++)
            compare(std::string("1 M ") + distribution_name(kind), liquid(kind, 1000000, usual), threads, 0, 10);
    if (is_wanted(argc, argv, "variants")) {
        const System system = liquid(COHERENT, 100000, usual);
        compare("100 k, half", system, 1, HALF, 2);
        compare("100 k, f64", system, 1, DOUBLES, 2);
        compare("100 k, images", system, 1, IMAGES, 2);
        compare("100 k, sorted", system, 1, SORTED, 2);
        compare("100 k, 10 neighbors", liquid(COHERENT, 100000, 10), 1, 0, 2);
        compare("30 k, 500 neighbors", liquid(COHERENT, 30000, 500), 1, 0, 2);
        compare("100 atoms", liquid(SHUFFLED, 100, usual), 1, 0, 2);
    }
    for (int side = 75; side <= 600 && is_wanted(argc, argv, "slab"); side *= 2) {
        const std::string name = "10 x " + std::to_string(side) + " x " + std::to_string(side);
        compare(name, periodic(SHUFFLED, side * side, 10, side, 5), 1, 0, 2);
    }
    const char *folder = getenv("CELLFOLD_TEST_DATA");
    if (!folder && is_wanted(argc, argv, "real")) puts("skipped the real systems: CELLFOLD_TEST_DATA is not set");
    for (int which = 0; folder && which < REAL_SYSTEM_COUNT && is_wanted(argc, argv, "real"); which++) {
        const real_system real = real_system_at(which);
        const tiled_system read = tile_real_system(folder, real, 1);
        System system = {{read.xyz, read.xyz + 3 * read.count}, real.box, real.cutoff, real.dimensions};
        for (uint32_t i = 0; real.dimensions == 2 && i < read.count; i++) system.xyz[3 * i + 2] = 0;
        free(read.xyz);
        compare(real.file, system, 1, 0, 2);
        if (strcmp(real.file, "dam_break.f32") != 0) continue;
        system.xyz[0] = 100;  // so many cells that they are hashed
        compare("dam_break.f32, one far drop", system, 1, 0, 2);
    }
    if (is_wanted(argc, argv, "update")) time_update(liquid(COHERENT, 1000000, 10));
    if (is_wanted(argc, argv, "refusal")) time_refusal(liquid(SHUFFLED, 1000000, usual));
}
#endif
