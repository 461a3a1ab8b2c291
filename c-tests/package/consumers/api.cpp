// cellfold.hpp against plain loops and the standard library. With the argument `gpu`, the jobs that fit run on the
// card.
#include <algorithm>
#include <cellfold.hpp>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <random>

#include "check.hpp"

using indices = std::vector<std::uint32_t>;
using table = std::vector<indices>;
using triple = std::array<double, 3>;

template <class Rows>
static table copy_of(const Rows &rows) {
    table copy;
    for (auto row : rows) copy.emplace_back(row.begin(), row.end());
    return copy;
}

constexpr double SIDE = 6;
static const cellfold::box cube = cellfold::periodic_box(SIDE, SIDE, SIDE);

// Multiples of 1/256, which float holds too.
static std::vector<triple> scatter(std::size_t count) {
    std::mt19937 random;
    std::vector<triple> positions(count);
    for (triple &position : positions)
        for (double &part : position) part = double(random() % 1536) / 256;
    return positions;
}

static table all_pairs(const std::vector<triple> &positions, std::size_t dimensions = 3) {
    table rows(positions.size());
    for (std::uint32_t i = 0; i < positions.size(); i++) {
        for (std::uint32_t j = 0; j < positions.size(); j++) {
            double squared = 0;
            for (std::size_t a = 0; a < dimensions; a++)
                squared += std::pow(std::remainder(positions[i][a] - positions[j][a], SIDE), 2);
            if (i != j && squared < 1) rows[i].push_back(j);
        }
    }
    return rows;
}

static void every_layout_gives_all_pairs(const cellfold::context &context) {
    struct vec4 {
        float w, x, y, z;
    };
    struct base {
        double c, b, a;
    };
    struct atom : base {
        std::string name;
        float built_in[3];
        vec4 named;
        std::array<float, 2> flat;
    };
    const auto positions = scatter(300);
    std::vector<atom> atoms;
    std::vector<double> xs, ys, zs;
    for (auto [x, y, z] : positions) {
        float u = float(x), v = float(y), w = float(z);
        atoms.push_back({{z, y, x}, "", {u, v, w}, {0, u, v, w}, {u, v}});
        xs.push_back(x), ys.push_back(y), zs.push_back(z);
    }
    cellfold::neighbor_options options{};
    options.sorted = 1;
    cellfold::neighbor_list list(context, 1, options);
    using cellfold::points;
    for (const points &each : {points(positions), points(atoms, &atom::built_in), points(atoms, &atom::named),
                               points(atoms, &atom::a, &atom::b, &atom::c), points::from_axes(xs, ys, zs)}) {
        list.build(each, cube);
        CHECK(copy_of(list.rows()) == all_pairs(positions));
    }
    for (const points &each :
         {points(atoms, &atom::flat), points(atoms, &atom::a, &atom::b), points::from_axes(xs, ys)}) {
        list.build(each, cellfold::periodic_box(SIDE, SIDE));
        CHECK(copy_of(list.rows()) == all_pairs(positions, 2));
    }

    table owned = all_pairs(positions);
    owned.resize(100);
    list.build(positions, cube, {100, {}});
    CHECK(copy_of(list.rows()) == owned);
    const double probe[1][3] = {{positions[7][0], positions[7][1], positions[7][2]}};
    list.build(probe, cube, {{}, positions});
    CHECK(list.rows().size() == 1 && list.rows()[0].size() == owned[7].size() + 1);
    list.build(std::vector<triple>(), cube);
    CHECK(list.rows().size() == 0);
    zs.pop_back();
    CHECK_THROWS(ARGUMENT, "z has 299 elements", points::from_axes(xs, ys, zs));
}

static void an_update_keeps_the_list_within_its_skin(const cellfold::context &context) {
    cellfold::neighbor_options options{};
    options.skin = 0.5, options.index_base = 1;
    options.half = options.keep_vectors = options.keep_distances = options.keep_pairs = 1;
    cellfold::neighbor_list first(context, 1, options);
    std::vector<triple> two{{0.25, 1, 1}, {5.75, 1, 1}};
    CHECK(first.update(two, cube));
    cellfold::neighbor_list list = std::move(first);
    CHECK_THROWS(ARGUMENT, "neighbors is NULL", first.build(two));
    two[0][0] = 0.375;
    CHECK(!list.is_stale(two, cube) && !list.update(two, cube) && list.bytes_held() > 0);
    CHECK(copy_of(list.rows()) == table{{2}, {}} && list.pairs()[0][1] == 2 && list.images()[0][0] == -1);
    CHECK(list.vectors<double>()[0] == triple{-0.625, 0, 0} && list.distances<double>()[0] == 0.625);
    CHECK_THROWS(ARGUMENT, "type of the points", list.distances<float>());
    two[1][1] = NAN;
    CHECK_THROWS(DATA, "NaN", list.update(two, cube));
    CHECK(list.rows().size() == 0 && list.pairs().empty());
    CHECK_THROWS(ARGUMENT, "cutoff", cellfold::neighbor_list(context, -1));
    CHECK_THROWS(ARGUMENT, "points is in GPU memory", list.build(cellfold::span(two.data(), 2, true)));
}

static void cells_hold_and_find_their_points(const cellfold::context &context) {
    const auto positions = scatter(300);
    cellfold::cell_options options{};
    options.keep_positions = options.keep_slots = 1;
    options.cell_counts[0] = 3, options.cell_counts[1] = 2;
    cellfold::cell_list cells(context, 1, options);
    cells.reserve<double>(300);
    cells.build(positions, cube);
    table members(6), found(300);
    indices ids;
    for (auto [x, y, z] : positions) {
        std::uint32_t id = std::uint32_t(x / 2) + 3 * std::uint32_t(y / 3);
        members[id].push_back(std::uint32_t(ids.size())), ids.push_back(id);
    }
    CHECK(copy_of(cells.cells()) == members && context.download(cells.slots()) == ids);

    const auto search = cells.neighbors();
    for (std::uint32_t rank = 0; rank < search.size(); rank++) {
        indices &row = found[search.particle(rank)];
        search.around_rank(rank, [&](const auto &met) { row.push_back(met.index); });
        std::sort(row.begin(), row.end());
    }
    CHECK(found == all_pairs(positions));
    std::size_t met = 0;
    search.around_position(positions[5][0], positions[5][1] + SIDE, positions[5][2], [&](const auto &) { met++; });
    CHECK(met == found[5].size() + 1);
    CHECK_THROWS(ARGUMENT, "points are double", cells.neighbors<float>());
    CHECK_THROWS(ARGUMENT, "keep_positions", cellfold::cell_list(context, 1).neighbors());

    const cellfold::points kept = positions;
    cells.build_from_ids(ids, &kept);
    CHECK(copy_of(cells.cells()) == members);
    CHECK_THROWS(ARGUMENT, "from ids", cells.neighbors());
}

static void orders_agree_with_a_stable_sort(const cellfold::context &context) {
    const auto positions = scatter(900);
    cellfold::buffer moved(context, positions);
    cellfold::hilbert_options options{};
    options.key_bits = 9, options.keep_keys = options.keep_inverse = 1;
    cellfold::hilbert curve(context, options);
    curve.build(moved.elements(), cube);
    const indices keys = context.download(curve.keys<std::uint32_t>());
    CHECK_THROWS(ARGUMENT, "key_bits", curve.keys());
    indices wanted(900);
    std::iota(wanted.begin(), wanted.end(), 0);
    cellfold::buffer labels(context, wanted);
    std::stable_sort(wanted.begin(), wanted.end(), [&](auto a, auto b) { return keys[a] < keys[b]; });
    CHECK(context.download(curve.order()) == wanted);

    cellfold::reorderer mover(context);
    mover.apply(curve.order(), moved.elements(), labels.elements());
    CHECK(context.download(labels.elements()) == wanted &&
          context.download(moved.elements())[3] == positions[wanted[3]]);
    mover.undo(curve.order(), moved.elements(), labels.elements());
    CHECK(context.download(moved.elements()) == positions);
    cellfold::buffer bond(context, std::vector<long>{5, -1});
    mover.renumber(curve.order(), bond.elements(), -1);
    CHECK(context.download(bond.elements()) == std::vector<long>{context.download(curve.inverse())[5], -1});
    CHECK_THROWS(ARGUMENT, "has 2 elements; give 900", mover.apply(curve.order(), bond.elements()));

    cellfold::sorter sorter(context);
    cellfold::buffer<std::uint32_t> order(context, 900), sorted(context, keys), offsets(context, indices{0, 400, 900});
    sorter.argsort(sorted.elements(), order.elements(), {{}, false, 9});
    sorter.sort_by_key(sorted.elements(), labels.elements());
    CHECK(context.download(order.elements()) == wanted && context.download(labels.elements()) == wanted);
    mover.gather(order.elements(), curve.keys<std::uint32_t>(), labels.elements());
    indices ascending = context.download(sorted.elements());
    CHECK(context.download(labels.elements()) == ascending);
    CHECK_THROWS(ARGUMENT, "from is empty", mover.gather(order.elements(), indices(), labels.elements()));

    sorter.sort(sorted.elements(), {cellfold::segments::from_offsets(offsets.elements()), true});
    std::reverse(ascending.begin(), ascending.begin() + 400), std::reverse(ascending.begin() + 400, ascending.end());
    CHECK(context.download(sorted.elements()) == ascending);
    cellfold::buffer floats(context, std::vector<float>{2, -1, 4, 3});
    sorter.sort(floats.elements(), {cellfold::segments::of_length(2)});
    CHECK(context.download(floats.elements()) == std::vector<float>{-1, 2, 3, 4});
    cellfold::buffer<std::uint32_t> places(context, 4);
    sorter.sort_with_order(floats.elements(), places.elements(), {{}, true});
    CHECK(context.download(places.elements()) == indices{3, 2, 1, 0} && context.download(floats.elements())[0] == 4);
    CHECK_THROWS(ARGUMENT, "values has 4", sorter.sort_by_key(sorted.elements(), floats.elements()));
    CHECK_THROWS(LIMIT, "count", cellfold::buffer<double>(context, SIZE_MAX / 4));
}

static void index_lists_go_to_arrays_and_back(const cellfold::context &context) {
    const std::vector<int> next{0, 1, 0, 2, 0}, heads{4, 0, 3};
    cellfold::list_options options{};
    options.keep_lists = options.keep_ranks = 1;
    cellfold::index_lists lists(context, options);
    lists.flatten(next, heads, {1, 0});
    CHECK(copy_of(lists.lists()) == table{{4, 2, 1}, {}, {3}} && lists.ranks()[0] == 3 &&
          lists.list_of_nodes()[2] == 3);
    std::vector<int> new_next(5), new_heads(3, 9);
    lists.link(lists.lists(), new_next, new_heads, {1, 0});
    CHECK(new_next == next && new_heads == heads);
    lists.flatten_all(next, {1, 0});
    CHECK(copy_of(lists.lists()) == table{{3}, {4, 2, 1}, {5}});
    lists.flatten(next, std::vector<int>(), {1, 0});
    CHECK(lists.lists().size() == 0);
    CHECK_THROWS(DATA, "cycle", lists.flatten_all(std::vector<long>{1, 0}));
}

struct node {
    float mass;
    node *next, *others[2];
};

static void pointers_go_to_arrays_and_back(const cellfold::context &context) {
    std::vector<node> pool{{1, nullptr, {}}, {2, nullptr, {}}, {3, nullptr, {}}};
    pool[2].next = &pool[0], pool[0].others[1] = &pool[1];
    cellfold::pointer_lists lists(context, &node::next);
    node *heads[] = {&pool[2], nullptr, &pool[1]};
    std::vector<float> masses(3);
    for (auto blocks : {cellfold::span<node>(), cellfold::span(pool.data(), pool.size())}) {
        lists.flatten(heads, blocks);
        lists.read(&node::mass, masses);
        CHECK(masses == std::vector<float>{3, 1, 2} && context.download(lists.start()) == indices{0, 2, 2, 3});
    }
    lists.write(&node::mass, std::vector<float>{30, 10, 20});
    CHECK(pool[0].mass == 10 && lists.nodes()[2] == &pool[1]);
    CHECK_THROWS(ARGUMENT, "from has 0", lists.write(&node::mass, std::vector<float>()));

    cellfold::structure<node> mirror(context, &node::next, &node::others);
    auto copy = mirror.copy(pool);
    CHECK(copy[0].others[1] == &copy[1] && mirror.translate(&pool[2]) == &copy[2]);
    copy = mirror.copy_reachable(&pool[0]);
    CHECK(copy.size() == 2);
    copy[1].next = &copy[0];
    mirror.write_back();
    CHECK(pool[1].next == &pool[0]);
}

static void reserved_rows_hold_all_pairs(const cellfold::context &context) {
    const auto positions = scatter(300);
    const cellfold::buffer resident(context, positions);
    cellfold::neighbor_options options{};
    options.sorted = 1;
    cellfold::neighbor_list list(context, 1, options);
    list.reserve<double>(300, 5000);
    list.refresh(resident.elements(), cube);
    const auto offsets = context.download(list.rows().offsets());
    const auto entries = context.download(list.rows().entries());
    const cellfold::rows<std::uint64_t> on_host({offsets.data(), offsets.size()}, {entries.data(), entries.size()});
    CHECK(copy_of(on_host) == all_pairs(positions) && entries.size() <= 5000);
}

static void a_stream_returns_each_result_to_its_place(const cellfold::context &context) {
    const auto positions = scatter(400);
    cellfold::partition_options budget{};
    budget.max_particles = 300;
    cellfold::partition partition(context, 1, budget);
    partition.build(positions, cube);
    CHECK(partition.size() > 1 && partition.order().size() == 400 && partition.order()[0] == partition.owned(0)[0]);

    indices labels(400), sums(400), wanted;
    std::iota(labels.begin(), labels.end(), 0);
    for (const indices &row : all_pairs(positions)) wanted.push_back(std::accumulate(row.begin(), row.end(), 0u));
    cellfold::neighbor_list list(context, 1);
    auto sum_labels = [&](const cellfold::resident_chunk &chunk, auto label, auto sum) {
        CHECK(chunk.indices.size() == chunk.owned_count + partition.halo(chunk.number).size());
        list.build(chunk.points, {}, {chunk.owned_count, {}});
        const auto offsets = context.download(list.rows().offsets());
        const indices entries = context.download(list.rows().entries()), known = context.download(label);
        indices found(sum.size());
        for (std::size_t i = 0; i < chunk.owned_count; i++)
            for (auto at = offsets[i]; at < offsets[i + 1]; at++) found[i] += known[entries[at]];
        cellfold::check(cellfold_upload(context.get(), found.data(), 4 * found.size(), sum.data()));
    };
    partition.stream(positions, sum_labels, cellfold::input(labels), cellfold::output(sums));
    CHECK(sums == wanted);
    CHECK_THROWS(ARGUMENT, "width", partition.stream(positions, [&](auto &) { cellfold::cell_list(context, 0); }));
    sums.pop_back();
    CHECK_THROWS(ARGUMENT, "an output has 399",
                 partition.stream(
                     positions, [](auto &, auto) {}, cellfold::output(sums)));
}

int main(int argc, char **argv) {
    const bool on_gpu = argc > 1 && std::strcmp(argv[1], "gpu") == 0;
    for (auto test :
         {orders_agree_with_a_stable_sort, reserved_rows_hold_all_pairs, a_stream_returns_each_result_to_its_place})
        test(on_gpu ? cellfold::context::cuda() : cellfold::context::cpu(2));
    for (auto test :
         {every_layout_gives_all_pairs, an_update_keeps_the_list_within_its_skin, cells_hold_and_find_their_points,
          index_lists_go_to_arrays_and_back, pointers_go_to_arrays_and_back})
        test(cellfold::context::cpu(2));
    std::puts("the C++ API works");
}
