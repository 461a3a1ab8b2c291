// Each feature on inputs that it was not tuned to, worst first by time per byte against its headline case. A case's
// bytes are those that it must read and write. Arguments choose: cpu or gpu; small, large or huge; and features.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>

#include "shapes.h"
#include "support/bench.h"
#include "support/list_shapes.h"

namespace keys {
#include "sort/keys.h"
}

namespace {

// From this count, no warm case should cost over `WORST_ALLOWED` times the headline's time per byte.
constexpr uint64_t LARGE = 3'000'000;
constexpr double WORST_ALLOWED = 3;

template <class T>
T sized() {
    T value = {};
    return value.size = sizeof value, value;
}

struct Row {
    std::string name;
    double first_us, warm_us, against_headline;
    uint64_t count;
};

class Survey {
    cellfold_context *const context;
    const std::string back_end;
    const uint64_t count;
    std::vector<Row> &rows;
    std::map<std::string, double> headline_us_a_byte = {};

    std::shared_ptr<char> in_context(const void *host, size_t bytes) const {
        void *memory;
        expect_ok(cellfold_allocate(context, bytes, &memory));
        if (host) expect_ok(cellfold_upload(context, host, bytes, memory));
        return {static_cast<char *>(memory), [context = context](char *old) { cellfold_free(context, old); }};
    }

    // A feature's first case is its headline. `call` gets the number of the run.
    void time(const std::string &feature, const std::string &input, std::function<cellfold_status(int)> call,
              std::function<double()> bytes) {
        std::vector<double> times;
        for (double spent = 0; times.size() < 3 || (spent < 1e4 && times.size() < 100); spent += times.back()) {
            const double before = now_us();
            expect_ok(call(int(times.size()))), expect_ok(cellfold_context_synchronize(context));
            times.push_back(now_us() - before);
        }
        const double warm = *std::min_element(times.begin() + 1, times.end()), a_byte = warm / bytes();
        const double headline = headline_us_a_byte.emplace(feature, a_byte).first->second;
        rows.push_back({back_end + " " + feature + ", " + input, times[0], warm, a_byte / headline, count});
    }

    void time_points(const std::string &feature, const std::string &input, cellfold_points points,
                     const cellfold_box *box, bool count_varies) {
        const double read = double(count) * (points.z ? 3 : 2) * (points.scalar == CELLFOLD_F64 ? 8 : 4);
        // A wide struct brings in a whole cache line.
        const double touched = std::max(read, double(count) * std::min<ptrdiff_t>(points.stride, 64));
        auto at_run = [&](int run) { return points.count = count - count_varies * (run % 5) * count / 100, &points; };
        if (feature == "cells") {
            auto options = sized<cellfold_cells_options>();
            options.keep_positions = 1;
            cellfold_cells *cells;
            expect_ok(cellfold_cells_create(context, 1, &options, &cells));
            auto build = [&](int run) { return cellfold_cells_build(cells, at_run(run), box); };
            time(feature, input, build, [&] { return touched + read + 5.0 * count; });
            cellfold_cells_destroy(cells);
        } else if (feature == "neighbors") {
            auto view = sized<cellfold_neighbors_view>();
            cellfold_neighbors *neighbors;
            expect_ok(cellfold_neighbors_create(context, 1, nullptr, &neighbors));
            auto build = [&](int run) { return cellfold_neighbors_build(neighbors, at_run(run), box, nullptr); };
            time(feature, input, build, [&] {
                return expect_ok(cellfold_neighbors_get_view(neighbors, &view)),
                       touched + 8.0 * count + 4.0 * view.pair_count;
            });
            cellfold_neighbors_destroy(neighbors);
        } else {
            cellfold_hilbert *hilbert;
            expect_ok(cellfold_hilbert_create(context, nullptr, &hilbert));
            auto build = [&](int run) { return cellfold_hilbert_build(hilbert, at_run(run), box); };
            time(feature, input, build, [&] { return touched + 4.0 * count; });
            cellfold_hilbert_destroy(hilbert);
        }
    }

  public:
    Survey(cellfold_context *context, std::string back_end, uint64_t count, std::vector<Row> &rows)
        : context(context), back_end(back_end), count(count), rows(rows) {}

    void points(const std::vector<std::string> &features) {
        for (const Shape &shape : SHAPES) {
            const auto memory = in_context(positions_of(shape, count).data(), count * shape.stride);
            const char *x = memory.get(), *y = x + shape.scalar_bytes, *z = y + shape.scalar_bytes;
            const cellfold_scalar scalar = shape.scalar_bytes == 8 ? CELLFOLD_F64 : CELLFOLD_F32;
            const cellfold_points points = {
                sizeof points, scalar, count, x, y, shape.dimensions == 3 ? z : nullptr, ptrdiff_t(shape.stride)};
            const cellfold_box box = box_of(shape, count), *walls = shape.walls == Shape::NO_BOX ? nullptr : &box;
            for (const std::string &feature : features) {
                if (feature == "neighbors" && shape.is_crowded && count > 10'000) continue;
                time_points(feature, shape.name, points, walls, false);
                if (&shape == &SHAPES[0]) time_points(feature, "a count that changes", points, walls, true);
            }
        }
    }

    template <class Key>
    void sorts(const std::string &feature, cellfold_scalar type) {
        std::vector<Key> host(count);
        const auto sorted = in_context(nullptr, count * sizeof(Key)), order = in_context(nullptr, count * 4);
        for (int shape = 0; shape < keys::SHAPE_COUNT; shape++) {
            for (uint64_t i = 0; i < count; i++)
                host[i] = Key(keys::shaped_key(keys::key_shape(shape), i, count, 8 * sizeof(Key), 1));
            const auto given = in_context(host.data(), count * sizeof(Key));
            auto sort = sized<cellfold_sort>();
            sort.key_type = type, sort.count = count, sort.keys = given.get(), sort.sorted_keys = sorted.get();
            sort.order = reinterpret_cast<uint32_t *>(order.get());
            cellfold_sorter *sorter;
            expect_ok(cellfold_sorter_create(context, &sorter));
            auto call = [&](int) { return cellfold_sorter_sort(sorter, &sort, nullptr); };
            time(feature, keys::shape_name(keys::key_shape(shape)), call,
                 [&] { return count * (2.0 * sizeof(Key) + 4); });
            cellfold_sorter_destroy(sorter);
        }
    }

    void lists() {
        for (uint64_t length : {count, uint64_t(100), uint64_t(3)}) {
            for (list_shape shape : {RANDOM_ORDER, SEQUENTIAL, STRIDED}) {
                std::vector<int32_t> next(count, -1), heads;
                for (uint32_t place = 0, last = 0; place < count; place++) {
                    const uint32_t node = node_at(shape, place, uint32_t(count), 1);
                    place % length ? void(next[last] = int32_t(node)) : heads.push_back(int32_t(node));
                    last = node;
                }
                const auto nexts = in_context(next.data(), 4 * count), firsts = in_context(heads.data(), 4 * heads.size());
                auto links = sized<cellfold_links>();
                links.scalar = CELLFOLD_I32, links.end = -1, links.count = count, links.next = nexts.get();
                links.list_count = heads.size(), links.heads = firsts.get();
                cellfold_lists *lists;
                expect_ok(cellfold_lists_create(context, nullptr, &lists));
                auto flatten = [&](int) { return cellfold_lists_flatten(lists, &links); };
                time("lists", list_shape_name(shape) + (", of " + std::to_string(length)), flatten,
                     [&] { return 8.0 * (count + heads.size()); });
                cellfold_lists_destroy(lists);
            }
        }
    }
};

// Those of the choices that the command line names, or else the first `by_default`.
std::vector<std::string> chosen(int argc, char **argv, std::vector<std::string> choices, size_t by_default) {
    std::vector<std::string> named;
    for (const std::string &choice : choices)
        if (argc > 1 && is_wanted(argc, argv, choice.c_str())) named.push_back(choice);
    return named.empty() ? choices.resize(by_default), choices : named;
}

}  // namespace

int main(int argc, char **argv) {
    const std::map<std::string, std::vector<uint64_t>> counts = {
        {"small", {10, 1'000, 100'000}}, {"large", {LARGE}}, {"huge", {10 * LARGE}}};
    std::vector<std::string> features = chosen(argc, argv, {"cells", "neighbors", "hilbert", "sort", "lists"}, 5);
    auto take = [&](const char *feature) {
        const auto found = std::find(features.begin(), features.end(), feature);
        return found != features.end() && (features.erase(found), true);
    };
    const bool sorts = take("sort"), lists = take("lists");
    std::vector<Row> rows;
    print_cpu();
    for (const std::string &back_end : chosen(argc, argv, {"cpu", "gpu"}, 2)) {
        cellfold_context *context;
        if (back_end == "cpu" ? cellfold_context_create_cpu(1, &context)
                              : cellfold_context_create_cuda(0, nullptr, &context)) {
            printf("skipped the %s: %s\n", back_end.c_str(), cellfold_last_error());
            continue;
        }
        for (const std::string &size : chosen(argc, argv, {"small", "large", "huge"}, 2)) {
            for (uint64_t count : counts.at(size)) {
                Survey survey(context, back_end, count, rows);
                if (!features.empty()) survey.points(features);
                if (sorts) survey.sorts<uint32_t>("sort u32", CELLFOLD_U32), survey.sorts<uint64_t>("sort f64", CELLFOLD_F64);
                if (lists) survey.lists();
            }
        }
        cellfold_context_destroy(context);
    }
    std::sort(rows.begin(), rows.end(), [](auto &a, auto &b) { return a.against_headline > b.against_headline; });
    printf("%-44s %10s %12s %12s  per byte\n", "case", "count", "first, us", "warm, us");
    for (const Row &row : rows) {
        printf("%-44s %10llu %12.1f %12.1f  %6.2fx%s\n", row.name.c_str(), (unsigned long long)row.count, row.first_us,
               row.warm_us, row.against_headline,
               row.count >= LARGE && row.against_headline > WORST_ALLOWED ? " MISSED" : "");
    }
}
