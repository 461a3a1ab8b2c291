// A deep copy of the maze as it is written by hand: a hash map from each cell's address to its new one.
#pragma once

#include <unordered_map>

#include "../../examples-c/maze/maze.h"

struct DeepCopy {
    std::unordered_map<const cell *, cell *> moved;
    std::vector<cell> image;

    // Fills `image` with the cells as they must be once they lie at `destination`.
    void prepare(const Maze &maze, cell *destination) {
        const size_t count = size_t(maze.width) * maze.height;
        moved.clear(), moved.reserve(count), image.clear();
        for (int y = 0; y < maze.height; y++) {
            for (const cell *c = maze.rows[y]; c < maze.rows[y] + maze.width; c++)
                moved[c] = destination + image.size(), image.push_back(*c);
        }
        auto translate = [&](cell *&pointer) { pointer = pointer ? moved.at(pointer) : nullptr; };
        for (cell &c : image) {
            for (int d = 0; d < 8; d++) translate(c.move[d]), translate(c.succ[d]);
            translate(c.searchtree), translate(c.trace);
        }
    }

    // The same for the cells that `root` reaches, breadth first.
    void prepare_from(cell *root, cell *destination) {
        std::vector<const cell *> found;
        moved.clear(), image.clear();
        auto translate = [&](cell *&pointer) {
            if (!pointer) return;
            const auto [entry, is_new] = moved.try_emplace(pointer, destination + found.size());
            if (is_new) found.push_back(pointer);
            pointer = entry->second;
        };
        for (translate(root); image.size() < found.size();) {
            cell &c = image.emplace_back(*found[image.size()]);
            for (cell *&pointer : c.move) translate(pointer);
            for (cell *&pointer : c.succ) translate(pointer);
            translate(c.searchtree), translate(c.trace);
        }
    }
};
