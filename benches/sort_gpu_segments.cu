// Segments of u32 keys below 100000, given by offsets, beside cub::DeviceSegmentedSort and cub::BlockRadixSort.
// Cases: lengths, mixed, others, pairs, skewed.
#include "support/gpu_sort.cuh"

constexpr u32 KEYS = 20'000'000;

// As many segments as fit in `most` keys, where `length_of(s)` is the length of segment s.
struct Segments {
    Vec<u32> offsets;
    u32 count, keys;

    template <class Length>
    explicit Segments(Length length_of, u32 most = KEYS) {
        std::vector<u32> begins{0};
        for (u32 end; (end = begins.back() + length_of(begins.size())) <= most;) begins.push_back(end);
        offsets = begins, count = begins.size() - 1, keys = begins.back();
    }
};

Segments of_length(u32 length, u32 most = KEYS) {
    return Segments([=](u32) { return length; }, most);
}

void make_small_keys(SortBench &bench) {
    each(KEYS, [keys = (u32 *)bench.keys] __device__(u32 i) { keys[i] = mix(i) % 100'000; });
}

double compare(SortBench &bench, const std::string &name, Segments &&segments, double target, bool pairs = false) {
    u32 *keys = (u32 *)bench.keys, *sorted = (u32 *)bench.their_keys, *offsets = raw(segments.offsets);
    cellfold_segments ours = {sizeof ours, CELLFOLD_U32, segments.count, offsets};
    Times times =
        bench.compare(bench.request(CELLFOLD_U32, segments.keys, pairs), &ours, [&](void *room, size_t bytes) {
            if (!pairs) return cub_segmented_sort(room, bytes, keys, sorted, segments.keys, segments.count, offsets);
            cub_segmented_sort_pairs(room, bytes, keys, sorted, bench.values, bench.their_values, segments.keys,
                                     segments.count, offsets);
        });
    print_result(name.c_str(), "us", times.ours, "SegmentedSort", times.theirs, target);
    return times.ratio();
}

std::string named(u32 length) { return "segments of " + std::to_string(length); }

void lengths(SortBench &bench) {
    std::vector<double> ratios;
    for (u32 length : {4, 16, 100, 1000, 5000}) ratios.push_back(compare(bench, named(length), of_length(length), 1.3));
    print_mean("segments", ratios, 3);
    // This baseline knows the length and the bits, so ours is told them too.
    for (u32 length : {1000, 5000}) {
        cellfold_sort sort = bench.request(CELLFOLD_U32, KEYS, false);
        sort.has_key_bits = 1, sort.key_bits = 17;
        cellfold_segments segments = {sizeof segments, 0, 0, nullptr, length};
        Times times = bench.compare(sort, &segments, [&](void *, size_t) {
            cub_block_radix_sort((u32 *)bench.keys, (u32 *)bench.their_keys, KEYS / length, length);
        });
        print_result(named(length).c_str(), "us", times.ours, "BlockRadixSort", times.theirs, 1);
    }
}

void mixed(SortBench &bench) {
    for (u32 longest : {8, 32, 200, 2000, 10'000})
        compare(bench, "lengths from 0 to " + std::to_string(longest),
                Segments([=](u32 s) { return mix(s) % (longest + 1); }), 1.3);
    for (u32 longest : {5000, 2'000'000}) {
        auto length_of = [=](u32 s) { return u32(std::pow(longest + 1.0, unit(s))) - 1; };
        compare(bench, "log-uniform lengths to " + std::to_string(longest), Segments(length_of), 1.3);
    }
}

void others(SortBench &bench) {
    for (u32 length : {2, 8, 17, 32, 33, 64, 128, 129, 256, 500, 8192, 9000, 100'000})
        compare(bench, named(length), of_length(length), 0);
    for (u32 length : {16, 1000}) compare(bench, "100000 keys in " + named(length), of_length(length, 100'000), 0);
}

void pairs(SortBench &bench) {
    for (u32 length : {4, 16, 100, 1000, 5000})
        compare(bench, named(length) + ", with values", of_length(length), 0, true);
}

// Keys of 32 bits.
void skewed(SortBench &bench) {
    for (key_shape shape : {SORTED, REVERSED, ALL_EQUAL, FEW_VALUES, LOG_UNIFORM}) {
        each(KEYS, [=, keys = (u32 *)bench.keys] __device__(u32 i) { keys[i] = shaped_key(shape, i, KEYS, 32, 1); });
        for (u32 length : {16, 100, 1000, 5000})
            compare(bench, named(length) + ", " + shape_name(shape), of_length(length), 1);
    }
}

int main(int argc, char **argv) {
    SortBench bench(KEYS);
    make_small_keys(bench);
    if (is_wanted(argc, argv, "lengths")) lengths(bench);
    if (is_wanted(argc, argv, "mixed")) mixed(bench);
    if (is_wanted(argc, argv, "others")) others(bench);
    if (is_wanted(argc, argv, "pairs")) pairs(bench);
    if (is_wanted(argc, argv, "skewed")) skewed(bench);
}
