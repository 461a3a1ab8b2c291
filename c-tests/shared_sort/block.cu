// A whole block, of any shape.
#include "harness.cuh"

using namespace cellfold;

GPU_TEST(shared_sort_blocks_of_any_shape) {
    for (dim3 block : {dim3(256), dim3(1024), dim3(32), dim3(100), dim3(5, 7, 3), dim3(7)})
        check_sort<ByBlock<sort_leanest>, uint32_t>(context, block, telling_lengths(block.x == 7 ? 300 : 5000));
}

GPU_TEST(shared_sort_blocks_with_values) {
    for (dim3 block : {dim3(1024), dim3(80), dim3(1)})
        check_sort<ByBlock<sort_leanest>, double, int32_t>(context, block, telling_lengths(block.x == 1 ? 100 : 3000));
    check_sort<ByBlock<sort_lean>, int32_t, uint8_t>(context, 192, telling_lengths(5000));
}
