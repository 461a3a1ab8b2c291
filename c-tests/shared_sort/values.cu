// One warp, with values. The ties include keys that look like the padding, whose values must not be lost.
#include "harness.cuh"

using namespace cellfold;

GPU_TEST(shared_sort_values_at_every_length_of_two_tiles) {
    std::vector<int> lengths = telling_lengths(5000);
    for (int length = 0; length <= 1100 && !quick_run(); length++) lengths.push_back(length);
    check_sort<ByWarp<sort_fast>, uint32_t, float>(context, 32, lengths);
}

GPU_TEST(shared_sort_value_types) {
    check_sort<ByWarp<sort_fast>, double, uint64_t>(context, 32, telling_lengths(3000));
    check_sort<ByWarp<sort_leanest>, int64_t, uint16_t>(context, 32, telling_lengths(3000));
    check_sort<ByWarp<sort_leanest>, float, float2>(context, 32, telling_lengths(3000));
}
