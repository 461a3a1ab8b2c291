// Hilbert keys and orders on the GPU. Groups: keys, uniform, uneven, stars.
#include "baselines/hilbert.cuh"
#include "support/hilbert.h"
#include "support/particles.h"

template <class T>
bool same(const void *ours, Vec<T> &theirs) {
    Vec<u32> differs(1);
    u32 *flag = raw(differs);
    const T *wanted = raw(theirs);
    each(theirs.size(), [=] __device__(size_t i) {
        if (static_cast<const T *>(ours)[i] != wanted[i]) *flag = 1;
    });
    return differs[0] == 0;
}

// The mean distance from a point to the next in this order, leaving out steps longer than `far`.
double mean_step(const float3 *p, const u32 *order, u32 n, float far) {
    Vec<double> sums(1024);
    double *sum = raw(sums);
    each(n - 1, [=] __device__(size_t i) {
        float3 a = p[order[i]], b = p[order[i + 1]];
        float step = norm3df(a.x - b.x, a.y - b.y, a.z - b.z);
        if (step < far) atomicAdd(sum + i % 1024, step);
    });
    std::vector<double> parts(sums.size());
    thrust::copy(sums.begin(), sums.end(), parts.begin());
    double total = 0;
    for (double part : parts) total += part;
    return total / n;
}

enum Work { KEYS, ORDER };

// Points in the unit cube, scaled to the baseline's. Zero for a target means none.
template <class Key, int LEVELS>
void compare(cellfold_context *context, Work work, const std::string &name, Vec<float3> points, double target) {
    const u32 n = points.size();
    const float side = 1 << LEVELS;
    float3 *p = raw(points);
    each(n, [=] __device__(size_t i) {
        auto scaled = [=](float x) { return side * fminf(fmaxf(x, 0), 0.9999999f); };
        p[i] = {scaled(p[i].x), scaled(p[i].y), scaled(p[i].z)};
    });
    SkillingOrder<Key, LEVELS> baseline(n);
    const float theirs = median_us([&] { work == KEYS ? baseline.encode(p) : baseline.encode_and_sort(p); });

    const cellfold_points given = triples(p, n, 3);
    const cellfold_box box = open_cube(side);
    const std::string label = name + ", " + std::to_string(3 * LEVELS) + " bits, ";
    cellfold_hilbert *hilbert = new_hilbert(context, CELLFOLD_CURVE_HILBERT, 3 * LEVELS);
    const auto build = work == KEYS ? cellfold_hilbert_build_keys : cellfold_hilbert_build;
    float ours = median_us([&] { expect_ok(build(hilbert, &given, &box)); });
    const cellfold_hilbert_view view = view_of(hilbert);
    require(work == KEYS ? same(view.keys, baseline.keys) : same(view.order, baseline.order), "both agree");
    const char *baseline_name = work == KEYS ? "Skilling" : "Skilling + CUB";
    print_result((label + (work == KEYS ? "keys" : "order")).c_str(), "us", ours, baseline_name, theirs, target);
    if (work == KEYS) {
        ours = median_us([&] { expect_ok(build(hilbert, &given, nullptr)); });
        print_result((label + "keys, no box").c_str(), "us", ours, baseline_name, theirs, 0);
    }
    cellfold_hilbert_destroy(hilbert);
    if (work == KEYS || LEVELS < 21) return;

    hilbert = new_hilbert(context, CELLFOLD_CURVE_HILBERT, 0);
    const double step = mean_step(p, raw(baseline.order), n, 2 * side);
    for (const char *which : {"defaults", "defaults, far outlier"}) {
        ours = median_us([&] { expect_ok(cellfold_hilbert_build(hilbert, &given, nullptr)); }, 7);
        expect_ok(cellfold_context_synchronize(context));
        require(mean_step(p, view_of(hilbert).order, n, 2 * side) <= 1.2 * step, "the order is as local");
        print_result((name + ", " + which).c_str(), "us", ours, baseline_name, theirs, 0);
        points[n / 2] = float3{-1e16f, 0, 0};
    }
    cellfold_hilbert_destroy(hilbert);
}

Vec<float3> generated(distribution kind, u32 n) {
    Vec<float3> points(n);
    float3 *p = raw(points);
    const u32 side = std::cbrt(n / 4);
    const particle_system system = {kind, n, 1, {side, side, side}};
    each(n, [=] __device__(size_t i) {
        double f[3];
        particle_fractions(&system, i, f);
        p[i] = {float(f[0]), float(f[1]), float(f[2])};
    });
    return points;
}

Vec<float3> stars(const char *folder, int copies) {
    tiled_system tiled = tile_real_system(folder, real_system_at(1), copies);
    std::vector<float3> points(tiled.count);
    const double side = fmax(fmax(tiled.box.vectors[0][0], tiled.box.vectors[1][1]), tiled.box.vectors[2][2]);
    for (size_t i = 0; i < tiled.count; i++) {
        auto part = [&](int a) { return float((tiled.xyz[3 * i + a] - tiled.box.origin[a]) / side); };
        points[i] = {part(0), part(1), part(2)};
    }
    free(tiled.xyz);
    shuffle_triples(&points[0].x, points.size());
    return points;
}

int main(int argc, char **argv) {
    cellfold_context *context = open_gpu();
    for (u32 n : {10'000u, 200'000u, 1'000'000u, 16'000'000u}) {
        const bool large = n == 16'000'000, aimed = n > 10'000;
        if (is_wanted(argc, argv, "keys")) {
            compare<u32, 10>(context, KEYS, std::to_string(n), generated(SHUFFLED, n), large * 2);
            compare<u64, 21>(context, KEYS, std::to_string(n), generated(SHUFFLED, n), large * 3);
        }
        if (is_wanted(argc, argv, "uniform")) {
            compare<u32, 10>(context, ORDER, std::to_string(n), generated(SHUFFLED, n), aimed * 1.4);
            compare<u64, 21>(context, ORDER, std::to_string(n), generated(SHUFFLED, n), aimed * 2);
        }
    }
    for (distribution kind : {COHERENT, CLUSTERED})
        for (u32 n : {1'000'000u, 16'000'000u})
            if (is_wanted(argc, argv, "uneven"))
                compare<u64, 21>(context, ORDER, std::to_string(n) + " " + distribution_name(kind), generated(kind, n),
                                 0);
    if (const char *folder = is_wanted(argc, argv, "stars") ? real_data_folder() : nullptr) {
        for (int copies : {3, 7}) {
            const Vec<float3> points = stars(folder, copies);
            compare<u32, 10>(context, ORDER, std::to_string(points.size()) + " stars", points, 1);
            compare<u64, 21>(context, ORDER, std::to_string(points.size()) + " stars", points, 1);
        }
    }
    cellfold_context_destroy(context);
}
