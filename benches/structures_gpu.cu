// Moves a maze of structs to the GPU and back, beside cudaMemcpy of as many pageable bytes. Cases: maze, threads.
#include "support/gpu.cuh"
#include "support/maze_moves.h"

static void plain_copy(void *to, const void *from, size_t bytes) {
    // From pageable memory, cudaMemcpy may return before the last bytes have arrived.
    require(cudaMemcpy(to, from, bytes, cudaMemcpyDefault) == cudaSuccess, "cudaMemcpy");
}

int main(int argc, char **argv) {
    cellfold_context *context = open_gpu();
    print_cpu();
    const Maze maze = benchmark_maze();
    if (is_wanted(argc, argv, "maze")) compare_maze_moves(context, "maze", maze, "cudaMemcpy", plain_copy, 1.5);
    expect_ok(cellfold_context_set_threads(context, 4, nullptr, nullptr));
    if (is_wanted(argc, argv, "threads")) compare_maze_moves(context, "4 threads", maze, "cudaMemcpy", plain_copy, 1.5);
    free_maze(maze);
    cellfold_context_destroy(context);
}
