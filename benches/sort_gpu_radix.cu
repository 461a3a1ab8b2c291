// Whole arrays of keys with u32 values, beside cub::DeviceRadixSort. Both are told the key bits.
// Cases: table, defaults, shapes, bits, sizes.
#include <array>

#include "support/gpu_sort.cuh"

constexpr u32 MOST = 32'000'000;

template <class Key>
Times time_sort(SortBench &bench, cellfold_scalar type, u32 count, u32 bits) {
    cellfold_sort sort = bench.request(type, count, true);
    sort.has_key_bits = 1, sort.key_bits = bits;
    return bench.compare(sort, nullptr, [&](void *workspace, size_t bytes) {
        cub_radix_sort(workspace, bytes, (Key *)bench.keys, (Key *)bench.their_keys, bench.values, bench.their_values,
                       count, bits);
    });
}

// The keys have `bits` bits, and both sorts are told of `declared_bits`.
Times time_shape(SortBench &bench, key_shape shape, u32 count, u32 bits, u32 declared_bits) {
    each(count, [=, keys = bench.keys] __device__(u32 i) {
        u64 key = shaped_key(shape, i, count, bits, 1);
        if (declared_bits <= 32) ((u32 *)keys)[i] = key;
        if (declared_bits > 32) ((u64 *)keys)[i] = key;
    });
    return declared_bits <= 32 ? time_sort<u32>(bench, CELLFOLD_U32, count, declared_bits)
                               : time_sort<u64>(bench, CELLFOLD_U64, count, declared_bits);
}

Times time_uniform(SortBench &bench, u32 count, u32 bits) { return time_shape(bench, UNIFORM, count, bits, bits); }

void print_times(const std::string &keys, u32 count, Times times, double target) {
    print_result((std::to_string(count) + " " + keys).c_str(), "us", times.ours, "CUB", times.theirs, target);
}

std::string of_bits(u32 bits) { return "keys of " + std::to_string(bits) + " bits"; }

void table(SortBench &bench) {
    std::vector<double> small;
    for (u32 count : {1'000u, 10'000u, 100'000u, 1'000'000u, 16'000'000u})
        for (u32 bits : {8, 12, 14, 17, 32, 63}) {
            Times times = time_uniform(bench, count, bits);
            double target = count < 10'000 ? 0 : count <= 100'000 ? 1.5 : bits == 63 ? 2 : bits == 32 ? 1.4 : 1;
            print_times(of_bits(bits), count, times, target);
            if (target == 1.5) small.push_back(times.ratio());
        }
    print_mean("10000 and 100000 keys", small, 2);
}

// Neither sort is told the bits.
void defaults(SortBench &bench) {
    for (u32 count : {100'000u, 1'000'000u, 16'000'000u}) {
        print_times(of_bits(17) + " in u32", count, time_shape(bench, UNIFORM, count, 17, 32), 0);
        for (bool normal : {false, true}) {
            each(count, [=, keys = (float *)bench.keys] __device__(u32 i) {
                // CUB takes the two zeros for equal, so there are none.
                float uniform = (2 * (mix(i) >> 41) + 1) * 0x1p-24f;
                keys[i] = normal ? normcdfinvf(uniform) : uniform;
            });
            print_times(normal ? "normal floats" : "uniform floats", count,
                        time_sort<float>(bench, CELLFOLD_F32, count, 32), 0);
        }
    }
}

void shapes(SortBench &bench) {
    for (u32 count : {10'000u, 100'000u, 1'000'000u, 16'000'000u})
        for (u32 bits : {17, 32, 63})
            for (int shape = SORTED; shape < SHAPE_COUNT; shape++) {
                Times times = time_shape(bench, key_shape(shape), count, bits, bits);
                print_times(of_bits(bits) + ", " + shape_name(key_shape(shape)), count, times, 1);
            }
}

// The lines that begin with "bits" are what plot_sort_sweep.py draws.
void sweep_bits(SortBench &bench) {
    for (u32 count : {10'000u, 50'000u, 100'000u, 1'000'000u}) {
        double allowed = time_uniform(bench, count, 8).ours, before = 0, worst = 0;
        for (u32 bits = 2; bits <= 64; bits += 2) {
            Times times = time_uniform(bench, count, bits);
            std::printf("bits %u keys %u ours %.1f CUB %.1f\n", bits, count, times.ours, times.theirs);
            if (before) worst = std::max(worst, times.ours - before);
            before = times.ours;
        }
        std::printf("%u keys: two more bits add at most %.1f us (target %.1f%s)\n", count, worst, allowed,
                    worst > allowed ? ", MISSED" : "");
    }
}

// Steps of 10% cross every change of algorithm. The host's noise outlasts a short case, so each time is the median of
// several sweeps.
void sweep_sizes(SortBench &bench) {
    constexpr int SWEEPS = 3;
    std::vector<u32> counts;
    for (u32 count = 1000; count <= MOST; count += count / 10) counts.push_back(count);
    for (u32 bits : {8, 17, 32, 63}) {
        std::vector<std::array<double, SWEEPS>> ours(counts.size()), theirs(counts.size());
        for (int sweep = 0; sweep < SWEEPS; sweep++)
            for (size_t at = 0; at < counts.size(); at++) {
                const Times times = time_uniform(bench, counts[at], bits);
                ours[at][sweep] = times.ours, theirs[at][sweep] = times.theirs;
            }
        double before = 0, worst = 0;
        u32 worst_count = 0;
        for (size_t at = 0; at < counts.size(); at++) {
            const double time = median(ours[at].data(), SWEEPS);
            std::printf("size %u bits %u ours %.1f CUB %.1f\n", counts[at], bits, time,
                        median(theirs[at].data(), SWEEPS));
            if (before && time / before > worst) worst = time / before, worst_count = counts[at];
            before = time;
        }
        std::printf("%s: 10%% more keys cost at most %.0f%% more, at %u (target 30%%%s)\n", of_bits(bits).c_str(),
                    100 * (worst - 1), worst_count, worst > 1.3 ? ", MISSED" : "");
    }
}

int main(int argc, char **argv) {
    SortBench bench(MOST);
    if (is_wanted(argc, argv, "table")) table(bench);
    if (is_wanted(argc, argv, "defaults")) defaults(bench);
    if (is_wanted(argc, argv, "shapes")) shapes(bench);
    if (is_wanted(argc, argv, "bits")) sweep_bits(bench);
    if (is_wanted(argc, argv, "sizes")) sweep_sizes(bench);
}
