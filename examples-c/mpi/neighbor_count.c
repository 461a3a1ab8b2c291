/* Counts each particle's neighbors across MPI ranks: mpirun -n 4 neighbor_count */
#include <cellfold/mpi.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 40 };

/* Owned particles come first, then the halo. */
static double (*xyz)[3];
static uint64_t *ids;
static cellfold_points points = {.size = sizeof points, .scalar = CELLFOLD_F64};
static cellfold_domain_array id_array = {.size = sizeof id_array, .element_bytes = sizeof *ids};

static void check(cellfold_status status) {
    if (status != CELLFOLD_OK) fprintf(stderr, "%s\n", cellfold_last_error()), MPI_Abort(MPI_COMM_WORLD, 1);
}

static void resize(uint64_t count) {
    xyz = realloc(xyz, (count + 1) * sizeof *xyz);
    ids = realloc(ids, (count + 1) * sizeof *ids);
    if (!xyz || !ids) fprintf(stderr, "out of memory\n"), MPI_Abort(MPI_COMM_WORLD, 1);
    points.x = &xyz[0][0], points.y = &xyz[0][1], points.z = &xyz[0][2];
    id_array.first = ids;
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    /* A periodic lattice, dealt to the ranks like cards. Each site has 18 others within the cutoff. */
    const cellfold_box box = {.size = sizeof box, .vectors = {{SIDE}, {0, SIDE}, {0, 0, SIDE}}, .periodic = {1, 1, 1}};
    const double cutoff = 1.5;
    const int total = SIDE * SIDE * SIDE;
    resize(total / ranks + 1);
    for (int id = rank; id < total; id += ranks) {
        for (int a = 0, rest = id; a < 3; a++, rest /= SIDE) xyz[points.count][a] = rest % SIDE;
        ids[points.count++] = id;
    }

    cellfold_context *context;
    cellfold_domain *domain;
    cellfold_domain_view view = {.size = sizeof view};
    check(cellfold_context_create_cpu(1, &context));
    check(cellfold_domain_create_mpi(context, MPI_COMM_WORLD, NULL, &domain));

    /* Each step is planned first, so that you can make room. */
    check(cellfold_domain_balance(domain, &points, &box, NULL));
    check(cellfold_domain_get_view(domain, &view));
    resize(view.capacity);
    check(cellfold_domain_migrate(domain, &points, &id_array, 1, view.capacity));
    points.count = view.owned_count;

    check(cellfold_domain_find_halo(domain, &points, cutoff));
    check(cellfold_domain_get_view(domain, &view));
    resize(view.capacity);
    check(cellfold_domain_exchange(domain, &points, NULL, &id_array, 1, view.capacity));
    points.count = view.owned_count + view.halo_count;

    /* The halo holds the periodic images, so the search takes no box. */
    const cellfold_neighbors_sets sets = {.size = sizeof sets, .has_owned_count = 1, .owned_count = view.owned_count};
    cellfold_neighbors_view list = {.size = sizeof list};
    cellfold_neighbors *neighbors;
    check(cellfold_neighbors_create(context, cutoff, NULL, &neighbors));
    check(cellfold_neighbors_build(neighbors, &points, NULL, &sets));
    check(cellfold_neighbors_get_view(neighbors, &list));

    uint64_t pairs = 0;
    for (uint32_t i = 0; i < list.row_count; i++) {
        const uint64_t count = list.offsets[i + 1] - list.offsets[i];
        if (count != 18) printf("particle %" PRIu64 " has %" PRIu64 " neighbors\n", ids[i], count);
        pairs += count;
    }
    printf("rank %d owns %" PRIu64 " particles, with a halo of %" PRIu64 "\n", rank, view.owned_count, view.halo_count);
    MPI_Allreduce(MPI_IN_PLACE, &pairs, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("%g neighbors a particle\n", (double)pairs / total);

    cellfold_neighbors_destroy(neighbors);
    cellfold_domain_destroy(domain);
    cellfold_context_destroy(context);
    free(xyz), free(ids);
    MPI_Finalize();
    return pairs == 18 * (uint64_t)total ? 0 : 1;
}
