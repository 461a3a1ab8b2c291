// What the GPU sort benchmarks share: arrays for our sort and the baseline's, and the check that they agree.
#pragma once

#include "baselines/sort_cub.h"
#include "gpu.cuh"
#include "sort/keys.h"

struct Times {
    double ours, theirs;
    double ratio() const { return theirs / ours; }
};

inline double geometric_mean(const std::vector<double> &numbers) {
    double sum = 0;
    for (double number : numbers) sum += std::log(number);
    return std::exp(sum / numbers.size());
}

inline void print_mean(const char *name, const std::vector<double> &ratios, double target) {
    double mean = geometric_mean(ratios);
    std::printf("%s, geometric mean: %.2fx (target %gx%s)\n", name, mean, target, mean < target ? ", MISSED" : "");
}

// Keys of either width and a u32 value for each, with room for two results. One set serves every case.
class SortBench {
  public:
    explicit SortBench(u32 most)
        : context(open_gpu()), arrays(5 * size_t(most)), workspace(14 * size_t(most) + (64 << 20)), differs(1) {
        expect_ok(cellfold_sorter_create(context, &sorter));
        keys = raw(arrays), our_keys = raw(arrays) + most, their_keys = raw(arrays) + 2 * size_t(most);
        values = (u32 *)(raw(arrays) + 3 * size_t(most)), our_values = values + most, their_values = our_values + most;
        number_values(most);
    }
    ~SortBench() { cellfold_sorter_destroy(sorter), cellfold_context_destroy(context); }

    void *keys, *our_keys, *their_keys;
    u32 *values, *our_values, *their_values;

    cellfold_sort request(cellfold_scalar type, u32 count, bool with_values) const {
        cellfold_sort sort = {sizeof sort, type, count, keys, our_keys};
        if (with_values) sort.values = values, sort.sorted_values = our_values, sort.value_bytes = sizeof(u32);
        return sort;
    }

    // `theirs(workspace, bytes)` runs the baseline.
    template <class Baseline>
    Times compare(const cellfold_sort &sort, const cellfold_segments *segments, Baseline theirs) {
        size_t key_bytes = sort.count * (sort.key_type == CELLFOLD_U64 ? 8 : 4), room = workspace.size();
        cudaMemset(our_keys, 0xa5, key_bytes), cudaMemset(our_values, 0xa5, sort.count * sizeof(u32));
        int runs = sort.count > 4'000'000 ? 9 : 21;
        Times times{median_us([&] { expect_ok(cellfold_sorter_sort(sorter, &sort, segments)); }, runs),
                    median_us([&] { theirs(raw(workspace), room); }, runs)};
        expect_ok(cellfold_context_synchronize(context));
        require(are_equal(our_keys, their_keys, key_bytes / 4), "the same keys as CUB");
        require(!sort.values || are_equal(our_values, their_values, sort.count), "the same values as CUB");
        return times;
    }

    // These two are public because nvcc allows device lambdas nowhere else.
    void number_values(u32 count) {
        each(count, [values = values] __device__(u32 i) { values[i] = i; });
    }

    bool are_equal(const void *a, const void *b, size_t words) {
        each(words, [=, differs = raw(differs)] __device__(size_t i) {
            if (((const u32 *)a)[i] != ((const u32 *)b)[i]) *differs = 1;
        });
        return differs[0] == 0;
    }

  private:
    cellfold_context *context;
    cellfold_sorter *sorter;
    Vec<u64> arrays;
    Vec<char> workspace;
    Vec<u32> differs;
};
