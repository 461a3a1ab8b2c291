// Cellfold beside Thrust: device vectors go in, and device lambdas read the results, all on one stream.
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>

#include <algorithm>
#include <cellfold.hpp>
#include <cstdio>

struct atom {
    float3 position;
    int contacts;
};

int main() try {
    constexpr int SIDE = 32, COUNT = SIDE * SIDE * SIDE;
    std::vector<atom> lattice;
    for (int i = 0; i < COUNT; i++)
        lattice.push_back({{1.f * (i % SIDE), 1.f * (i / SIDE % SIDE), 1.f * (i / SIDE / SIDE)}, 0});
    const cellfold::box box = cellfold::periodic_box(SIDE, SIDE, SIDE);

    auto context = cellfold::context::cuda();  // the default stream, as thrust::device is
    thrust::device_vector<atom> atoms = lattice;

    cellfold::hilbert curve(context);
    curve.build({atoms, &atom::position}, box);
    cellfold::reorderer(context).apply(curve.order(), atoms);

    cellfold::cell_options options{};
    options.keep_positions = 1;
    cellfold::cell_list cells(context, 1.2, options);
    cells.build({atoms, &atom::position}, box);

    const auto search = cells.neighbors<float>();
    atom *first = atoms.data().get();
    thrust::for_each_n(thrust::device, thrust::counting_iterator<std::uint32_t>(0), COUNT,
                       [=] __device__(std::uint32_t rank) {
                           int contacts = 0;
                           search.around_rank(rank, [&](const cellfold::neighbor<float> &) { contacts++; });
                           first[search.particle(rank)].contacts = contacts;
                       });

    // Each cell's load, the fullest first.
    const auto members = cells.cells();
    thrust::device_vector<std::uint32_t> loads(members.size());
    std::uint32_t *load = loads.data().get();
    thrust::for_each_n(thrust::device, thrust::counting_iterator<std::size_t>(0), members.size(),
                       [=] __device__(std::size_t cell) { load[cell] = std::uint32_t(members[cell].size()); });
    cellfold::sort_options fullest_first;
    fullest_first.descending = true;
    cellfold::sorter(context).sort(loads, fullest_first);

    lattice = context.download(atoms);  // would throw for a NaN position
    const auto sorted = context.download(loads);
    bool is_right = std::all_of(lattice.begin(), lattice.end(), [](const atom &each) { return each.contacts == 6; });
    is_right &= sorted.front() == 8 && sorted.back() == 1 && std::is_sorted(sorted.rbegin(), sorted.rend());
    std::printf("each atom has %d contacts, and the fullest cell has %u atoms\n", lattice[0].contacts, sorted.front());

    try {
        cellfold::sorter(cellfold::context::cpu()).sort(loads);
        is_right = false;
    } catch (const cellfold::error &error) {
        std::printf("a device vector on a CPU context: %s\n", error.what());
    }
    return is_right ? 0 : 1;
} catch (const cellfold::error &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
