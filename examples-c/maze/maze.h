// A maze as an existing CPU program keeps it, and readers for the Moving AI benchmarks' .map and .scen files.
#pragma once

#include <cellfold.h>

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

struct cell {
    cell *move[8];  // NULL where a wall is in the way
    cell *succ[8];  // NULL only at the edge of the maze
    cell *searchtree;
    cell *trace;
    short obstacle;
    int x, y, dfsx, dfsy, g, rhs, key[3], generated, heapindex;
};

struct Maze {
    int width, height;
    cell **rows;  // each allocated on its own
};

struct Scenario {
    cell *start, *goal;
    double length;
};

// Odd directions are diagonal.
constexpr int STEP_X[8] = {1, 1, 0, -1, -1, -1, 0, 1}, STEP_Y[8] = {0, 1, 1, 1, 0, -1, -1, -1};

inline void insist(bool holds, const std::string &otherwise) {
    if (!holds) std::fprintf(stderr, "%s\n", otherwise.c_str()), std::exit(1);
}

// All that Cellfold needs to know about a cell.
inline cellfold_node_layout cell_layout() {
    static const cellfold_pointer_field pointers[] = {
        {sizeof *pointers, 8, offsetof(cell, move), 0},
        {sizeof *pointers, 8, offsetof(cell, succ), 0},
        {sizeof *pointers, 1, offsetof(cell, searchtree), 0},
        {sizeof *pointers, 1, offsetof(cell, trace), 0},
    };
    return {sizeof(cellfold_node_layout), 0, sizeof(cell), pointers, 4};
}

// The table of rows is the list of blocks.
inline cellfold_structure_nodes maze_nodes(const Maze &maze) {
    cellfold_structure_nodes nodes = {};
    nodes.size = sizeof nodes;
    nodes.blocks = (void *const *)maze.rows, nodes.block_count = maze.height, nodes.block_length = maze.width;
    return nodes;
}

// `is_wall(x, y)` gives the plan. A diagonal move may not cut the corner of a wall.
template <class IsWall>
Maze make_maze(int width, int height, IsWall is_wall) {
    Maze maze = {width, height, new cell *[height]};
    for (int y = 0; y < height; y++) maze.rows[y] = new cell[width]();
    for (int y = 0; y < height; y++) {
        for (int x = 0; x < width; x++) {
            cell *c = &maze.rows[y][x];
            c->x = x, c->y = y, c->obstacle = is_wall(x, y);
            for (int d = 0; d < 8; d++) {
                int to_x = x + STEP_X[d], to_y = y + STEP_Y[d];
                if (to_x < 0 || to_x >= width || to_y < 0 || to_y >= height) continue;
                c->succ[d] = &maze.rows[to_y][to_x];
                if (!c->obstacle && !is_wall(to_x, to_y) && !is_wall(x, to_y) && !is_wall(to_x, y))
                    c->move[d] = c->succ[d];
            }
        }
    }
    return maze;
}

inline void free_maze(Maze maze) {
    for (int y = 0; y < maze.height; y++) delete[] maze.rows[y];
    delete[] maze.rows;
}

inline Maze read_maze(std::istream &text, const std::string &name) {
    std::string type, octile, height_word, width_word, map;
    int width = 0, height = 0;
    text >> type >> octile >> height_word >> height >> width_word >> width >> map;
    insist(text && type == "type" && height_word == "height" && width_word == "width" && map == "map",
           name + " cannot be read, or does not start with \"type octile height H width W map\"");
    std::vector<std::string> plan;
    for (std::string row; text >> row; plan.push_back(row))
        insist((int)row.size() == width, name + ": row " + std::to_string(plan.size() + 1) + " has another width");
    insist(height > 0 && (int)plan.size() == height,
           name + " has " + std::to_string(plan.size()) + " rows, not its height");
    return make_maze(width, height,
                     [&](int x, int y) { return plan[y][x] != '.' && plan[y][x] != 'G' && plan[y][x] != 'S'; });
}

inline std::vector<Scenario> read_scenarios(std::istream &text, const std::string &name, const Maze &maze) {
    std::string word, version, map;
    insist(text >> word >> version && word == "version", name + " cannot be read, or does not start with \"version\"");
    std::vector<Scenario> scenarios;
    for (std::string bucket; text >> bucket;) {
        const std::string place = name + ": scenario " + std::to_string(scenarios.size() + 1);
        unsigned width, height, x[2], y[2];
        double length;
        insist(bool(text >> map >> width >> height >> x[0] >> y[0] >> x[1] >> y[1] >> length),
               place + " needs nine columns");
        insist((int)width == maze.width && (int)height == maze.height, place + " is for a map of another size");
        insist(x[0] < width && x[1] < width && y[0] < height && y[1] < height, place + " lies outside the map");
        scenarios.push_back({&maze.rows[y[0]][x[0]], &maze.rows[y[1]][x[1]], length});
    }
    return scenarios;
}
