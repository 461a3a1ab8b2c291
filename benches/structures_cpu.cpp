// Copies and splits a maze of structs in host memory, beside memcpy and a hand-written deep copy.
#include "support/maze_moves.h"

int main() {
    const Maze maze = benchmark_maze();
    print_cpu();
    for (uint32_t threads = 1; threads <= 2; threads++) {
        cellfold_context *context;
        expect_ok(cellfold_context_create_cpu(threads, &context));
        compare_maze_moves(context, threads == 1 ? "1 thread" : "2 threads", maze, "memcpy", memcpy, 0);
        cellfold_context_destroy(context);
    }
    free_maze(maze);
}
