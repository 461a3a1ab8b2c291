// A* with a binary heap, written once for pointers and for indices, and for the CPU and the GPU.
#pragma once

#include <climits>

#include "maze.h"

#define ANYWHERE __host__ __device__

// Their ratio is the square root of 2 to nine digits.
constexpr int STRAIGHT = 33461, DIAGONAL = 47321;

// The result of cellfold_structure_copy: cells lead to each other as they do on the host.
struct ByPointer {
    using Node = cell *;
    cell *cells;
    ANYWHERE static Node none() { return nullptr; }
    ANYWHERE Node move(Node c, int d) const { return c->move[d]; }
    ANYWHERE int2 place(Node c) const { return {c->x, c->y}; }
    ANYWHERE unsigned number(Node c) const { return unsigned(c - cells); }
    ANYWHERE void set_searchtree(unsigned number, Node from) const { cells[number].searchtree = from; }
};

// The result of cellfold_structure_split.
struct ByIndex {
    using Node = uint32_t;
    const uint32_t *moves;
    const int2 *places;
    uint32_t *searchtree;
    ANYWHERE static Node none() { return CELLFOLD_NO_NODE; }
    ANYWHERE Node move(Node c, int d) const { return moves[size_t(8) * c + d]; }
    ANYWHERE int2 place(Node c) const { return places[c]; }
    ANYWHERE unsigned number(Node c) const { return c; }
    ANYWHERE void set_searchtree(unsigned number, Node from) const { searchtree[number] = from; }
};

struct Label {
    int g, heapindex;  // heapindex counts from 1, and is 0 outside the heap
};

// Searches run side by side over the same cells, so each keeps its own state, with an entry for each cell.
template <class Graph>
struct Search {
    using Node = typename Graph::Node;
    Graph graph;
    Label *labels;
    Node *predecessors, *heap;
    int *keys;  // of the heap's nodes

    ANYWHERE void put(int at, Node node, int key) {
        heap[at] = node, keys[at] = key, labels[graph.number(node)].heapindex = at + 1;
    }

    ANYWHERE void sift_up(int at, Node node, int key) {
        for (int above; at > 0 && keys[above = (at - 1) / 2] > key; at = above) put(at, heap[above], keys[above]);
        put(at, node, key);
    }

    // `size` is what remains afterwards.
    ANYWHERE Node pop(int size) {
        Node top = heap[0];
        int at = 0, key = keys[size];
        for (int below; (below = 2 * at + 1) < size; at = below) {
            below += below + 1 < size && keys[below + 1] < keys[below];
            if (keys[below] >= key) break;
            put(at, heap[below], keys[below]);
        }
        put(at, heap[size], key);
        labels[graph.number(top)].heapindex = 0;
        return top;
    }

    ANYWHERE void forget(size_t number) { labels[number] = {INT_MAX, 0}, predecessors[number] = Graph::none(); }

    // Gives up on a path of over 32,000 cells, whose keys could overflow.
    ANYWHERE void run(Node start, Node goal) {
        const int2 target = graph.place(goal);
        labels[graph.number(start)].g = 0;
        put(0, start, 0);
        for (int size = 1; size > 0;) {
            const Node c = pop(--size);
            const int g = labels[graph.number(c)].g;
            if (c == goal || g > INT_MAX / 2) return;
            // Reading all neighbors first lets their loads overlap.
            Node next[8];
            int known[8];
            for (int d = 0; d < 8; d++) next[d] = graph.move(c, d);
            for (int d = 0; d < 8; d++) known[d] = labels[graph.number(next[d] == Graph::none() ? c : next[d])].g;
            for (int d = 0; d < 8; d++) {
                const int reached = g + (d % 2 ? DIAGONAL : STRAIGHT);
                if (reached >= known[d]) continue;
                const int2 at = graph.place(next[d]);
                const int dx = abs(at.x - target.x), dy = abs(at.y - target.y), across = dx < dy ? dx : dy;
                Label &label = labels[graph.number(next[d])];
                label.g = reached, predecessors[graph.number(next[d])] = c;
                sift_up(label.heapindex ? label.heapindex - 1 : size++, next[d],
                        reached + across * DIAGONAL + (dx + dy - 2 * across) * STRAIGHT);
            }
        }
    }

    // The state of search `which` of several.
    ANYWHERE Search nth(size_t which, size_t cell_count) const {
        const size_t at = which * cell_count;
        return {graph, labels + at, predecessors + at, heap + at, keys + at};
    }
};
