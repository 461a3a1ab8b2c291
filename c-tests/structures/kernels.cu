// Kernels that follow the pointers of a copied maze, on the caller's stream.
#include "../../examples-c/maze/maze.h"
#include "support/streams.cuh"

// Each cell learns its neighbor with the least g, and the greatest g two moves away.
static __host__ __device__ void look_around(cell *c) {
    for (int d = 0; d < 8; d++) {
        if (!c->move[d]) continue;
        if (!c->searchtree || c->move[d]->g < c->searchtree->g) c->searchtree = c->move[d];
        if (c->move[d]->succ[d] && c->move[d]->succ[d]->g > c->rhs) c->rhs = c->move[d]->succ[d]->g;
    }
}

static __global__ void look_around_maze(cell **rows, cell *goal) {
    cell *c = &rows[blockIdx.x][threadIdx.x];
    look_around(c);
    c->trace = goal;
}

static Maze numbered_maze() {
    const Maze maze = make_maze(37, 21, [](int x, int y) { return (x * 7 + y * 3) % 11 == 0; });
    for (int i = 0; i < 37 * 21; i++) maze.rows[i / 37][i % 37].g = i * 101 % 97;
    return maze;
}

GPU_TEST(structures_kernel_runs_host_code_unchanged) {
    const Maze maze = numbered_maze(), wanted = numbered_maze();
    const cellfold_node_layout layout = cell_layout();
    const cellfold_structure_nodes nodes = maze_nodes(maze);
    const cudaStream_t stream = use_new_stream(context);
    cellfold_structure *structure;
    cell **rows = (cell **)context_memory(context, maze.height * sizeof *rows), *goal = &maze.rows[20][5], *gpu_goal;
    CHECK_OK(cellfold_structure_create(context, &layout, &structure));
    CHECK_OK(cellfold_structure_copy(structure, &nodes));
    CHECK_OK(cellfold_structure_translate(structure, maze.rows, maze.height, rows));
    CHECK_OK(cellfold_structure_translate(structure, &goal, 1, &gpu_goal));
    look_around_maze<<<maze.height, maze.width, 0, stream>>>(rows, gpu_goal);
    CHECK_OK(cellfold_structure_write_back(structure));
    for (int i = 0; i < maze.width * maze.height; i++) {
        cell *got = &maze.rows[i / maze.width][i % maze.width], *c = &wanted.rows[got->y][got->x];
        look_around(c);
        CHECK(got->searchtree == (c->searchtree ? &maze.rows[c->searchtree->y][c->searchtree->x] : nullptr));
        CHECK(got->rhs == c->rhs && got->trace == goal);
    }
    // These calls wait, so they refuse a capture, and leave it valid.
    capture_graph(stream, [&] {
        CHECK_FAILS(cellfold_structure_write_back(structure), CELLFOLD_ERROR_ARGUMENT, "captured");
        CHECK_FAILS(cellfold_structure_copy(structure, &nodes), CELLFOLD_ERROR_ARGUMENT, "captured");
        return CELLFOLD_OK;
    });
    cellfold_structure_destroy(structure);
    free_maze(maze), free_maze(wanted);
}
