// The features that take positions, on every shape. Cutoffs, widths and halos are 1.
#include "baselines/cgal_sort.h"
#include "baselines/pair_loop.h"
#include "shapes.h"
#include "survey.h"

namespace {

struct System {
    const Shape &shape;
    const uint64_t count;
    // Each call then takes up to 4% fewer points.
    const bool count_varies;
    const std::vector<char> host = positions_of(shape, count);
    const cellfold_box walls = box_of(shape, count);
    cellfold_points points = {};
    int calls = 0;

    std::string name() const { return count_varies ? "a count that changes" : shape.name; }
    const cellfold_box *box() const { return shape.walls == Shape::NO_BOX ? nullptr : &walls; }
    // What the GPU's baselines take: triples of f32 inside a box with right angles.
    bool is_plain() const {
        return shape.stride == 12 && shape.dimensions == 3 && shape.walls != Shape::SKEWED && shape.place != unwrapped;
    }
    double position_bytes() const { return double(count) * shape.dimensions * shape.scalar_bytes; }
    // A wide struct brings in a whole cache line.
    double touched_bytes() const {
        return std::max(position_bytes(), double(count) * std::min<size_t>(shape.stride, 64));
    }

    void point_at(const char *x) {
        const char *y = x + shape.scalar_bytes, *z = shape.dimensions == 3 ? y + shape.scalar_bytes : nullptr;
        const cellfold_scalar scalar = shape.scalar_bytes == 8 ? CELLFOLD_F64 : CELLFOLD_F32;
        points = {sizeof points, scalar, count, x, y, z, ptrdiff_t(shape.stride)};
    }

    const cellfold_points *next_points() {
        return points.count = count - count_varies * (calls++ % 5) * count / 100, &points;
    }
};

void for_each_system(Survey &survey, std::function<void(System &)> visit) {
    for (const Shape &shape : SHAPES) {
        for (bool count_varies : {false, true}) {
            if (count_varies && &shape != &SHAPES[0]) continue;
            System system = {shape, survey.count, count_varies};
            if (!survey.wants(system.name())) continue;
            const auto memory = survey.in_context(system.host.data(), system.host.size());
            system.point_at(memory.get());
            visit(system);
        }
    }
}

// The counting sort with its arrays. It hashes the cells where they would far outnumber the points.
struct Binning {
    counting_sort list = {};
    std::vector<uint32_t> cell, start, index;
    std::vector<char> sorted;

    explicit Binning(const System &system)
        : cell(system.count), index(system.count), sorted(size_t(system.position_bytes())) {
        const Shape &shape = system.shape;
        list.kind = FITTED, list.dimensions = shape.dimensions, list.width = 1, list.count = uint32_t(system.count);
        list.xyz = system.host.data(), list.stride = shape.stride;
        list.layout = shape.scalar_bytes == 8 ? STRIDED_DOUBLES : shape.stride == 12 ? FLOAT_TRIPLES : STRIDED_FLOATS;
        system.box() ? make_counting_periodic(&list, system.box())
                     : fit_counting_box(&list, list.layout, list.dimensions);
        if (double(list.cells[0]) * list.cells[1] * list.cells[2] > 8.0 * list.count + 4096) {
            list.kind = HASHED, list.cells[0] = 256, list.cells[1] = list.cells[2] = 1;
            while (uint32_t(list.cells[0]) < list.count) list.cells[0] *= 2;
            memset(list.vectors, 0, sizeof list.vectors);
        }
        start.resize(counting_cell_count(&list) + size_t(1));
        list.cell = cell.data(), list.start = start.data(), list.index = index.data(), list.sorted = sorted.data();
    }
};

}  // namespace

void survey_cells(Survey &survey) {
    for_each_system(survey, [&](System &system) {
        Binning binning(system);
        const auto baseline = timed([&] { sort_by_counting(&binning.list); });
        auto options = sized<cellfold_cells_options>();
        options.keep_positions = 1;
        cellfold_cells *cells;
        expect_ok(cellfold_cells_create(survey.context, 1, &options, &cells));
        survey.time(
            "cells", system.name(), [&] { return cellfold_cells_build(cells, system.next_points(), system.box()); },
            [&] { return system.touched_bytes() + system.position_bytes() + 5.0 * system.count; }, baseline,
            [&] {
                const counting_sort &list = binning.list;
                const float width = system.box() ? float(system.walls.vectors[0][0] / list.cells[0]) : 1;
                const bool serves = system.is_plain() && list.kind != HASHED;
                return serves ? gpu_cells_us(system.points.x, list.count, list.cells, width) : 0;
            });
        cellfold_cells_destroy(cells);
    });
}

void survey_neighbors(Survey &survey) {
    for_each_system(survey, [&](System &system) {
        if (system.shape.is_crowded && system.count > 10'000) return;
        uint64_t pair_count;
        Binning binning(system);
        PairLoop loop;
        const auto baseline = timed([&] { pair_count = loop.build(binning.list); });
        auto view = sized<cellfold_neighbors_view>();
        cellfold_neighbors *neighbors;
        expect_ok(cellfold_neighbors_create(survey.context, 1, nullptr, &neighbors));
        auto build = [&] { return cellfold_neighbors_build(neighbors, system.next_points(), system.box(), nullptr); };
        auto bytes = [&] {
            expect_ok(cellfold_neighbors_get_view(neighbors, &view));
            return system.touched_bytes() + 8.0 * system.count + 4.0 * view.pair_count;
        };
        survey.time("neighbors", system.name(), build, bytes, baseline, [&] {
            const bool serves = system.is_plain() && system.shape.walls == Shape::PERIODIC && !system.shape.is_crowded;
            return serves ? gpu_neighbors_us(system.points.x, uint32_t(system.count), float(cube_side(system.count)))
                          : 0;
        });
        // In float the baseline rounds some pairs the other way.
        expect(!survey.runs_baselines() || system.count_varies ||
                   std::fabs(double(view.pair_count) - pair_count) <= 1e-3 * pair_count,
               "as many pairs as the baseline");
        cellfold_neighbors_destroy(neighbors);
    });
}

void survey_hilbert(Survey &survey) {
    for_each_system(survey, [&](System &system) {
        const Shape packed = {"", system.shape.place};
        const std::vector<char> triples = positions_of(packed, system.count);
        const auto baseline = [&] {
            if (!survey.is_cpu) return 0.0;
            return cgal_hilbert_sort_us(reinterpret_cast<const float *>(triples.data()), system.count, 1,
                                        system.count > 10'000 ? 1 : 100);
        };
        cellfold_hilbert *hilbert;
        expect_ok(cellfold_hilbert_create(survey.context, nullptr, &hilbert));
        survey.time(
            "hilbert", system.name(),
            [&] { return cellfold_hilbert_build(hilbert, system.next_points(), system.box()); },
            [&] { return system.touched_bytes() + 4.0 * system.count; }, baseline,
            [&] {
                const float *first = reinterpret_cast<const float *>(triples.data());
                return system.is_plain() ? gpu_hilbert_us(first, uint32_t(system.count)) : 0;
            });
        cellfold_hilbert_destroy(hilbert);
    });
}

// Into about eight chunks, beside a comparison sort of ready Hilbert keys. Fewer points than this have no room for
// halos.
void survey_partition(Survey &survey) {
    if (survey.count < 100'000) return;
    for_each_system(survey, [&](System &system) {
        if (system.shape.name == "coincident") return;
        cellfold_hilbert *hilbert;
        auto keyed = sized<cellfold_hilbert_view>();
        expect_ok(cellfold_hilbert_create(survey.context, nullptr, &hilbert));
        expect_ok(cellfold_hilbert_build_keys(hilbert, &system.points, system.box()));
        expect_ok(cellfold_hilbert_get_view(hilbert, &keyed));
        std::vector<uint64_t> keys(system.count);
        expect_ok(cellfold_download(survey.context, keyed.keys, 8 * keys.size(), keys.data()));
        cellfold_hilbert_destroy(hilbert);
        const auto baseline = [&] {
            std::vector<uint64_t> sorted = keys;
            const double before = now_us();
            return std::sort(sorted.begin(), sorted.end()), now_us() - before;
        };

        auto options = sized<cellfold_partition_options>();
        options.max_particles = system.count / 5;
        cellfold_partition *partition;
        expect_ok(cellfold_partition_create(survey.context, 1, &options, &partition));
        system.point_at(system.host.data());
        auto build = [&] { return cellfold_partition_build(partition, system.next_points(), system.box()); };
        auto bytes = [&] {
            auto view = sized<cellfold_partition_view>();
            expect_ok(cellfold_partition_get_view(partition, &view));
            return system.touched_bytes() + 8.0 * (view.count + view.halo_count);
        };
        survey.time("partition", system.name(), build, bytes, baseline);
        cellfold_partition_destroy(partition);
    });
}
