// Forces between soft spheres in C++, from a vector of the program's own structs. With -fopenmp the list is built on
// the threads that compute the forces.
#include <cellfold.hpp>
#include <cmath>
#include <cstdio>
#include <random>

struct atom {
    int species;
    double position[3], force[3];
};

int main() try {
    const double side = 20, diameter = 1.5;
    std::vector<atom> atoms(8000);
    std::mt19937 random;
    for (atom &each : atoms)
        for (double &part : each.position) part = std::uniform_real_distribution(0.0, side)(random);

#ifdef _OPENMP
    auto context = cellfold::context::openmp();
#else
    auto context = cellfold::context::cpu(2);
#endif
    const cellfold::box box = cellfold::periodic_box(side, side, side);

    // Now and then, put neighbors near each other in memory.
    cellfold::hilbert curve(context);
    curve.build({atoms, &atom::position}, box);
    cellfold::reorderer(context).apply(curve.order(), atoms);

    // Once a time step.
    cellfold::cell_options options{};
    options.keep_positions = 1;
    cellfold::cell_list cells(context, diameter, options);
    cells.build({atoms, &atom::position}, box);
    const auto search = cells.neighbors();
    std::size_t contacts = 0;
#ifdef _OPENMP
#pragma omp parallel for reduction(+ : contacts)
#endif
    for (std::uint32_t rank = 0; rank < search.size(); rank++) {
        double *force = atoms[search.particle(rank)].force;
        search.around_rank(rank, [&](const auto &other) {
            double push = diameter / std::sqrt(other.distance_squared) - 1;
            for (int a = 0; a < 3; a++) force[a] -= push * other.separation[a];
            contacts++;
        });
    }

    // Or store the pairs.
    cellfold::neighbor_list list(context, diameter);
    list.build({atoms, &atom::position}, box);
    std::size_t stored = 0;
    for (auto row : list.rows()) stored += row.size();

    double net = 0;
    for (const atom &each : atoms) net += each.force[0];
    std::printf("%zu contacts met and %zu stored; the net force is %.1g\n", contacts, stored, net);
    return contacts > 0 && contacts == stored && std::fabs(net) < 1e-9 ? 0 : 1;
} catch (const cellfold::error &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
