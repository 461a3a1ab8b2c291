// Moves a maze of structs and pointers to the GPU, and finds shortest paths there: once through pointers, and once
// through indices. The host then follows each path back and compares its length with the scenario's.
//
//     maze_search [cpu] [FILE.map FILE.scen]
//
// Without files it takes maze512-32-9.map from CELLFOLD_TEST_DATA, or else a small maze of its own.
#include <algorithm>
#include <chrono>
#include <cmath>

#include "maze/search.cuh"

static cellfold_context *context;
static bool on_gpu;

static void check(cellfold_status status) { insist(status == CELLFOLD_OK, cellfold_last_error()); }

template <class T>
static T *allocate(size_t count) {
    void *memory;
    check(cellfold_allocate(context, count * sizeof(T), &memory));
    return (T *)memory;
}

template <class Work>
__global__ void for_each_kernel(size_t count, Work work) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < count) work(i);
}

// Calls `work(i)` for each i below `count` where the context's memory is, and gives the milliseconds that took.
template <class Work>
static double for_each(size_t count, unsigned threads, Work work) {
    const auto before = std::chrono::steady_clock::now();
    if (on_gpu) for_each_kernel<<<(count + threads - 1) / threads, threads>>>(count, work);
    for (size_t i = 0; i < count && !on_gpu; i++) work(i);
    check(cellfold_context_synchronize(context));
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - before).count();
}

template <class Predecessor>
static void check_path(const Scenario &scenario, Predecessor predecessor) {
    double length = 0;
    for (cell *c = scenario.goal, *from; c != scenario.start; c = from) {
        insist((from = predecessor(c)) != nullptr, "no path was found");
        const int d = int(std::find(from->move, from->move + 8, c) - from->move);
        insist(d < 8, "a path goes through a wall");
        length += d % 2 ? std::sqrt(2.0) : 1;
    }
    insist(std::fabs(length - scenario.length) < 1e-4,
           "a path is " + std::to_string(length) + " long, not " + std::to_string(scenario.length));
}

template <class Graph>
void solve(const char *name, cellfold_structure *structure, Graph graph, const Maze &maze,
           const std::vector<Scenario> &scenarios) {
    using Node = typename Graph::Node;
    const size_t cells = size_t(maze.width) * maze.height;
    const size_t at_once = on_gpu ? std::clamp<size_t>((64 << 20) / cells, 1, scenarios.size()) : 1;
    const Search<Graph> searches = {graph, allocate<Label>(at_once * cells), allocate<Node>(at_once * cells),
                                    allocate<Node>(at_once * cells), allocate<int>(at_once * cells)};
    Node *ends = allocate<Node>(2 * at_once);
    std::vector<cell *> host_ends(2 * at_once), predecessors(cells);
    double milliseconds = 0;
    for (size_t first = 0; first < scenarios.size(); first += at_once) {
        const size_t count = std::min(at_once, scenarios.size() - first);
        for (size_t s = 0; s < count; s++)
            host_ends[2 * s] = scenarios[first + s].start, host_ends[2 * s + 1] = scenarios[first + s].goal;
        check(cellfold_structure_translate(structure, host_ends.data(), 2 * count, ends));

        for_each(count * cells, 256, [=] ANYWHERE(size_t i) { Search<Graph>(searches).forget(i); });
        // Each search has a warp to itself, since no two take the same branches.
        milliseconds +=
            for_each(count, 1, [=] ANYWHERE(size_t s) { searches.nth(s, cells).run(ends[2 * s], ends[2 * s + 1]); });

        for (size_t s = 0; s < count; s++) {
            check(cellfold_structure_translate_back(structure, searches.nth(s, cells).predecessors, cells,
                                                    predecessors.data()));
            check_path(scenarios[first + s], [&](cell *c) { return predecessors[size_t(c->y) * maze.width + c->x]; });
        }
    }
    // What a kernel stores in the cells comes back too. Here that is the last search's tree.
    const Node *tree = searches.nth((scenarios.size() - 1) % at_once, cells).predecessors;
    for_each(cells, 256, [=] ANYWHERE(size_t i) { graph.set_searchtree(i, tree[i]); });
    for (size_t i = 0; i < cells; i++) maze.rows[i / maze.width][i % maze.width].searchtree = nullptr;
    check(cellfold_structure_write_back(structure));
    check_path(scenarios.back(), [](cell *c) { return c->searchtree; });

    std::printf("through %s: %zu paths of the right length, searched in %.1f ms\n", name, scenarios.size(),
                milliseconds);
    for (void *memory : std::vector<void *>{searches.labels, searches.predecessors, searches.heap, searches.keys, ends})
        cellfold_free(context, memory);
}

static void solve_both_ways(std::istream &&map, std::istream &&list, const std::string names[2]) {
    const Maze maze = read_maze(map, names[0]);
    const std::vector<Scenario> scenarios = read_scenarios(list, names[1], maze);
    insist(!scenarios.empty(), names[1] + " has no scenarios");
    const cellfold_node_layout layout = cell_layout();
    const cellfold_structure_nodes nodes = maze_nodes(maze);
    cellfold_structure_view view = {sizeof view};
    cellfold_structure *structure;
    check(cellfold_structure_create(context, &layout, &structure));

    check(cellfold_structure_copy(structure, &nodes));
    check(cellfold_structure_get_view(structure, &view));
    solve("pointers", structure, ByPointer{(cell *)view.nodes}, maze, scenarios);

    const cellfold_field fields[] = {
        {sizeof *fields, sizeof(cell::move), offsetof(cell, move)},
        {sizeof *fields, 2 * sizeof(int), offsetof(cell, x)},
        {sizeof *fields, sizeof(cell *), offsetof(cell, searchtree)},
    };
    check(cellfold_structure_split(structure, &nodes, fields, 3));
    check(cellfold_structure_get_view(structure, &view));
    const ByIndex arrays = {(uint32_t *)view.arrays[0], (int2 *)view.arrays[1], (uint32_t *)view.arrays[2]};
    solve("indices", structure, arrays, maze, scenarios);

    cellfold_structure_destroy(structure);
    free_maze(maze);
}

int main(int argc, char **argv) {
    on_gpu = argc < 2 || std::string(argv[1]) != "cpu";
    const int files = argc - 1 - !on_gpu;
    insist(files == 0 || files == 2, "usage: maze_search [cpu] [FILE.map FILE.scen]");
    check(on_gpu ? cellfold_context_create_cuda(-1, nullptr, &context) : cellfold_context_create_cpu(1, &context));
    const char *folder = std::getenv("CELLFOLD_TEST_DATA");
    if (files || (folder && *folder)) {
        const std::string map = files ? argv[argc - 2] : folder + std::string("/maze512-32-9.map");
        const std::string names[] = {map, files ? argv[argc - 1] : map + ".scen"};
        solve_both_ways(std::ifstream(names[0]), std::ifstream(names[1]), names);
    } else {
        const std::string names[] = {"the small map", "its scenarios"};
        solve_both_ways(std::istringstream("type octile height 3 width 5 map  ..@..  ..@..  ....."),
                        std::istringstream("version 1  0 small 5 3 0 0 4 0 6.82842712  0 small 5 3 0 2 4 2 4"), names);
    }
    cellfold_context_destroy(context);
}
