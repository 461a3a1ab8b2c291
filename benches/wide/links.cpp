// Index lists, pointer lists and pointer structures.
#include <cmath>

#include "baselines/deep_copy.h"
#include "support/linked_particles.h"
#include "survey.h"

void survey_lists(Survey &survey) {
    const uint32_t count = uint32_t(survey.count);
    // A list ends where this gives 0.
    const std::pair<const char *, uint64_t (*)(uint64_t)> cuts[] = {
        {"one list", [](uint64_t place) { return place; }},
        {"lists of 100", [](uint64_t place) { return place % 100; }},
        {"lists of 3", [](uint64_t place) { return place % 3; }},
        {"lists of about 4", [](uint64_t place) { return place ? mix(place) % 4 : 0; }}};
    for (const auto &[name, cut] : cuts) {
        for (list_shape shape : {RANDOM_ORDER, SEQUENTIAL, STRIDED}) {
            const std::string input = name + (", " + std::string(list_shape_name(shape)));
            if (!survey.wants(input)) continue;
            std::vector<uint32_t> next(count, UINT32_MAX), heads, order(count);
            for (uint32_t place = 0, last = 0; place < count; place++) {
                const uint32_t node = node_at(shape, place, count, 1);
                cut(place) ? void(next[last] = node) : heads.push_back(node);
                last = node;
            }
            std::vector<uint32_t> start(heads.size() + 1);
            const auto baseline = timed(
                [&] { walk_indices(heads.data(), uint32_t(heads.size()), next.data(), start.data(), order.data()); });
            const auto nexts = survey.in_context(next.data(), count),
                       firsts = survey.in_context(heads.data(), heads.size());
            auto links = sized<cellfold_links>();
            links.scalar = CELLFOLD_I32, links.end = -1, links.count = count, links.next = nexts.get();
            links.list_count = heads.size(), links.heads = firsts.get();
            cellfold_lists *lists;
            auto view = sized<cellfold_lists_view>();
            expect_ok(cellfold_lists_create(survey.context, nullptr, &lists));
            survey.time(
                "lists", input, [&] { return cellfold_lists_flatten(lists, &links); },
                [&] { return 8.0 * (count + heads.size()); }, baseline);
            expect_ok(cellfold_lists_get_view(lists, &view));
            survey.expect_array(view.order, order, "the walk's order"),
                survey.expect_array(view.start, start, "its starts");
            cellfold_lists_destroy(lists);
        }
    }
}

void survey_pointer_lists(Survey &survey) {
    const uint32_t count = uint32_t(survey.count);
    for (bool is_pooled : {true, false}) {
        for (uint32_t length : {count, 100u, 3u}) {
            const std::string lists = length == count ? "one list" : "lists of about " + std::to_string(length);
            const std::string input = lists + (is_pooled ? ", pooled" : ", from calloc");
            if (!survey.wants(input)) continue;
            linked_particles p;
            link_particles(&p, count, (count + length - 1) / length, is_pooled);
            const auto baseline = timed([&] { walk_to_arrays(&p); });
            if (!survey.runs_baselines()) walk_to_arrays(&p);  // closing checks against it
            open_pointer_lists(&p, survey.context);
            survey.time(
                "pointer lists", input, [&] { return ours_to_arrays(&p), CELLFOLD_OK; },
                [&] { return (sizeof(particle) + 24.0) * count + 12.0 * p.list_count; }, baseline);
            close_pointer_lists(&p, survey.context);
            free_particles(&p);
        }
    }
}

// A cell is ten times the size of the other features' elements, so there are a tenth as many.
void survey_structures(Survey &survey) {
    const int count = int(survey.count / 10) + 3, side = int(std::sqrt(count)) + 1;
    for (const auto &[name, width] : {std::pair{"square maze", side}, {"rows of 2", 2}, {"one row", count}}) {
        if (!survey.wants(name)) continue;
        const Maze maze = make_maze(width, (count + width - 1) / width, [](int, int) { return false; });
        const cellfold_node_layout layout = cell_layout();
        const cellfold_structure_nodes rows = maze_nodes(maze),
                                       root = {sizeof root, 0, nullptr, nullptr, 0, rows.blocks, 1};
        for (const cellfold_structure_nodes *nodes : {&rows, &root}) {
            DeepCopy by_hand;
            const auto baseline = timed([&] {
                nodes == &rows ? by_hand.prepare(maze, maze.rows[0]) : by_hand.prepare_from(maze.rows[0], maze.rows[0]);
            });
            cellfold_structure *structure;
            auto view = sized<cellfold_structure_view>();
            expect_ok(cellfold_structure_create(survey.context, &layout, &structure));
            survey.time(
                nodes == &rows ? "structure in blocks" : "structure from a root", name,
                [&] { return cellfold_structure_copy(structure, nodes); },
                [&] { return 2.0 * sizeof(cell) * width * ((count + width - 1) / width); }, baseline);
            expect_ok(cellfold_structure_get_view(structure, &view));
            expect(!survey.runs_baselines() || view.count == by_hand.image.size(), "as many cells as by hand");
            cellfold_structure_destroy(structure);
        }
    }
}
