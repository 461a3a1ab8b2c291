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
    // With one more pointer in each cell, to anywhere, neighbors in a search are no longer near in memory.
    cellfold_context *context;
    expect_ok(cellfold_context_create_cpu(1, &context));
    for (int y = 0; y < maze.height; y++)
        for (int x = 0; x < maze.width; x++)
            maze.rows[y][x].trace =
                &maze.rows[mix(y * maze.width + x) % maze.height][mix(~(y * maze.width + x)) % maze.width];
    compare_maze_moves(context, "random trace", maze, "memcpy", memcpy, 0);
    cellfold_context_destroy(context);
    free_maze(maze);
}
