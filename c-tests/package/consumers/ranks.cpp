// cellfold/mpi.hpp on several ranks: all particles start on one, and a fault on one throws on all.
#include <cellfold/mpi.hpp>
#include <cmath>

#include "check.hpp"

struct atom {
    int id;
    float position[3];
};

constexpr int SIDE = 12;

static void check_lattice(const cellfold::points &all, std::size_t owned) {
    cellfold::neighbor_list list(cellfold::context::cpu(), 1.5);
    list.build(all, {}, {owned, {}});
    for (auto row : list.rows()) CHECK(row.size() == 18);
    CHECK(owned > 0 && list.rows().size() == owned);
    unsigned long total = owned;
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_UNSIGNED_LONG, MPI_SUM, MPI_COMM_WORLD);
    CHECK(total == SIDE * SIDE * SIDE);
}

int main() {
    int rank;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    std::vector<atom> atoms;
    std::vector<std::array<double, 3>> positions;
    std::vector<double> ids;
    for (int id = 0; rank == 0 && id < SIDE * SIDE * SIDE; id++) {
        const float x = float(id % SIDE), y = float(id / SIDE % SIDE), z = float(id / SIDE / SIDE);
        atoms.push_back({id, {x, y, z}}), positions.push_back({x, y, z}), ids.push_back(id);
    }
    const cellfold::box cube = cellfold::periodic_box(SIDE, SIDE, SIDE);
    cellfold::domain domain(cellfold::context::cpu(), MPI_COMM_WORLD);

    domain.balance({atoms, &atom::position}, cube);
    std::vector<int> short_on_one_rank;
    const std::size_t before = atoms.size();
    CHECK(throws(rank ? CELLFOLD_ERROR_LIMIT : CELLFOLD_ERROR_ARGUMENT, rank ? "rank 0" : "differ in length",
                 [&] { domain.migrate(atoms, &atom::position, short_on_one_rank); }));
    CHECK(atoms.size() == before);
    domain.migrate(atoms, &atom::position, ids);
    domain.find_halo({atoms, &atom::position}, 1.5);
    for (int refresh = 0; refresh < 2; refresh++) domain.exchange(atoms, &atom::position, ids);
    check_lattice({atoms, &atom::position}, domain.owned_count());
    for (std::size_t i = 0; i < atoms.size(); i++)
        CHECK(ids[i] == atoms[i].id && std::remainder(atoms[i].position[0] - ids[i], SIDE) == 0);

    CHECK(throws(CELLFOLD_ERROR_ARGUMENT, rank ? "rank 0" : "weights",
                 [&] { domain.balance(positions, cube, std::vector<float>()); }));
    domain.balance(positions, cube, std::vector<float>(positions.size(), 2));
    domain.migrate(positions);
    for (auto &position : positions) position[0] += 3;
    domain.assign(positions, cube);
    domain.migrate(positions);
    domain.find_halo(positions, 1.5);
    domain.exchange(positions);
    check_lattice(positions, domain.owned_count());
    MPI_Finalize();
}
