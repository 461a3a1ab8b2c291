// Times each way of moving a maze to a context and back, beside a plain copy of its bytes and a hand-written deep copy.
#pragma once

#include <functional>

#include "baselines/deep_copy.h"
#include "bench.h"

inline double median_ms(std::function<void()> call, int runs = 9) {
    return median_host_us([](void *data) { (*(std::function<void()> *)data)(); }, &call, runs) / 1e3;
}

// The real maze, or one of its size and kind.
inline Maze benchmark_maze() {
    const char *folder = getenv("CELLFOLD_TEST_DATA");
    if (!folder || !*folder)
        return make_maze(512, 512, [](int x, int y) { return x % 33 == 0 && mix(y / 33 + x) % 2; });
    const std::string name = folder + std::string("/maze512-32-9.map");
    std::ifstream file(name);
    return read_maze(file, name);
}

// `copy(to, from, bytes)` is the plain copy, either way between host and context memory. `limit` is the most times
// longer than it that moving the maze should take, or 0.
template <class Copy>
void compare_maze_moves(cellfold_context *context, const char *title, const Maze &maze, const char *copy_name,
                        Copy copy, double limit) {
    const size_t count = size_t(maze.width) * maze.height, bytes = count * sizeof(cell);
    const cellfold_node_layout layout = cell_layout();
    const cellfold_structure_nodes rows = maze_nodes(maze);
    cellfold_structure_view view = {sizeof view, 0, 0, nullptr, nullptr, 0};
    cellfold_structure *structure;
    void *plain;
    expect_ok(cellfold_structure_create(context, &layout, &structure));
    expect_ok(cellfold_allocate(context, bytes, &plain));
    std::vector<cell> fetched(count);
    const double up = median_ms([&] { copy(plain, fetched.data(), bytes); });
    const double down = median_ms([&] { copy(fetched.data(), plain, bytes); });
    DeepCopy by_hand;
    const double hand =
        median_ms([&] { by_hand.prepare(maze, (cell *)plain), copy(plain, by_hand.image.data(), bytes); }, 3);
    auto report = [&](const char *what, double ours, const char *baseline_name, double baseline, double target) {
        print_result((std::string(title) + ": " + what).c_str(), "ms", ours, baseline_name, baseline, target);
    };
    auto mirror = [&](const cellfold_structure_nodes &nodes, int runs) {
        const double time = median_ms([&] { expect_ok(cellfold_structure_copy(structure, &nodes)); }, runs);
        expect_ok(cellfold_structure_get_view(structure, &view));
        copy(fetched.data(), view.nodes, bytes);
        expect(view.count == count, "every cell");
        return time;
    };
    auto expect_same_cells = [&](const char *what) {
        by_hand.prepare(maze, (cell *)view.nodes);
        expect(!memcmp(fetched.data(), by_hand.image.data(), bytes), what);
    };
    auto write_back = [&] { expect_ok(cellfold_structure_write_back(structure)); };

    const double before = now_us();
    expect_ok(cellfold_structure_copy(structure, &rows));
    report("first copy, allocating", (now_us() - before) / 1e3, copy_name, up, 0);
    const double copied = mirror(rows, 9);
    expect_same_cells("the same copy as by hand");
    report("copy", copied, copy_name, up, limit ? 1 / limit : 0);
    report("copy", copied, "hash map", hand, 0);
    report("write back", median_ms(write_back), copy_name, down, 0);
    expect_same_cells("the same maze after the round trip");

    // The pointer fields, then the short and each int on its own.
    std::vector<cellfold_field> fields;
    for (const cellfold_pointer_field *field = layout.pointers; field < layout.pointers + layout.pointer_count; field++)
        fields.push_back({sizeof(cellfold_field), 8 * field->count, field->offset, nullptr});
    fields.push_back({sizeof(cellfold_field), sizeof(short), offsetof(cell, obstacle), nullptr});
    for (size_t at = offsetof(cell, x); at < sizeof(cell); at += 4)
        fields.push_back({sizeof(cellfold_field), 4, at, nullptr});
    const double split =
        median_ms([&] { expect_ok(cellfold_structure_split(structure, &rows, fields.data(), fields.size())); });
    report("split in 16 arrays", split, copy_name, up, limit ? 1 / limit : 0);
    cellfold_structure_view arrays = view;
    std::vector<uint32_t> moves(8 * count);
    expect_ok(cellfold_structure_get_view(structure, &arrays));
    copy(moves.data(), arrays.arrays[0], 4 * moves.size());
    for (size_t i = 0; i < moves.size(); i++) {
        const cell *to = maze.rows[i / 8 / maze.width][i / 8 % maze.width].move[i % 8];
        expect(moves[i] == (to ? uint32_t(to->y * maze.width + to->x) : CELLFOLD_NO_NODE), "the right index");
    }
    report("write back 16 arrays", median_ms(write_back), copy_name, down, 0);
    expect_same_cells("the same maze after the split's round trip");

    const cellfold_field few[] = {fields[0], fields[2], fields[9]};
    report("split move, searchtree, g",
           median_ms([&] { expect_ok(cellfold_structure_split(structure, &rows, few, 3)); }), copy_name, up, 0);
    report("write back those", median_ms(write_back), copy_name, down, 0);
    expect_same_cells("the same maze after a few fields' round trip");

    cellfold_structure_nodes roots = {sizeof roots, 0, nullptr, nullptr, 0, rows.blocks, 1};
    const double found = mirror(roots, 3);
    auto find_by_hand = [&] {
        by_hand.prepare_from(maze.rows[0], (cell *)view.nodes), copy(plain, by_hand.image.data(), bytes);
    };
    report("copy from one root", found, "hash map", median_ms(find_by_hand, 3), 0);
    expect(!memcmp(fetched.data(), by_hand.image.data(), bytes), "the same cells from the root as by hand");
    cellfold_free(context, plain);
    cellfold_structure_destroy(structure);
}
