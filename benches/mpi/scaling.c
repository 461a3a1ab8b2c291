/* Each step of a domain on 1, 2, 4 ... ranks, beside the neighbor search that it serves. */
#include <cellfold/mpi.h>
#include <math.h>
#include <unistd.h>

#include "support/bench.h"
#include "support/particles.h"

enum { RUNS = 3, REFRESHES = 21, NEIGHBORS = 30 };
enum { FIRST_MIGRATION, BALANCE, ASSIGN, MIGRATION, FIND_HALO, EXCHANGE, BARE_EXCHANGE, SEARCH, STEP_COUNT };

typedef struct {
    double velocity[3];
    uint64_t id;
} payload;

typedef struct {
    MPI_Comm comm;
    int rank, ranks;
    double width;
    cellfold_domain *domain;
    cellfold_domain_view view;
    cellfold_neighbors *neighbors;
    size_t capacity;
    double (*xyz)[3];
    payload *rest;
    cellfold_points points;
    cellfold_domain_array array;
} job;

static const cellfold_box CUBE = {.size = sizeof CUBE, .vectors = {{1}, {0, 1}, {0, 0, 1}}, .periodic = {1, 1, 1}};

static double combined(const job *own, MPI_Op how, double value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, how, own->comm);
    return value;
}

static void reserve(job *own, size_t capacity) {
    if (capacity <= own->capacity) return;
    own->xyz = realloc(own->xyz, capacity * sizeof *own->xyz);
    own->rest = realloc(own->rest, capacity * sizeof *own->rest);
    expect(own->xyz && own->rest, "memory for the particles");
    memset(own->xyz + own->capacity, 1, (capacity - own->capacity) * sizeof *own->xyz);
    memset(own->rest + own->capacity, 1, (capacity - own->capacity) * sizeof *own->rest);
    own->capacity = capacity;
    own->points.x = &own->xyz[0][0], own->points.y = &own->xyz[0][1], own->points.z = &own->xyz[0][2];
    own->array.first = own->rest;
}

static cellfold_status take_step(job *own, int step) {
    const size_t halo = own->view.halo_count;
    const cellfold_neighbors_sets sets = {sizeof sets, 1, own->view.owned_count, NULL};
    cellfold_points all = own->points;
    all.count += halo;
    switch (step) {
        case BALANCE:
            return cellfold_domain_balance(own->domain, &own->points, &CUBE, NULL);
        case ASSIGN:
            return cellfold_domain_assign(own->domain, &own->points, &CUBE);
        case FIND_HALO:
            return cellfold_domain_find_halo(own->domain, &own->points, own->width);
        case EXCHANGE:
            return cellfold_domain_exchange(own->domain, &own->points, NULL, NULL, 0, own->capacity);
        case BARE_EXCHANGE: {
            /* The floor: as many bytes, already packed, to one other rank. */
            const int next = (own->rank + 1) % own->ranks, last = (own->rank + own->ranks - 1) % own->ranks;
            MPI_Sendrecv(own->rest, (int)(3 * halo), MPI_DOUBLE, next, 0, own->rest + own->capacity / 2,
                         (int)(own->capacity / 2 * 4), MPI_DOUBLE, last, 0, own->comm, MPI_STATUS_IGNORE);
            return CELLFOLD_OK;
        }
        case SEARCH:
            return cellfold_neighbors_build(own->neighbors, &all, NULL, &sets);
        default:
            own->points.count = own->view.owned_count;
            return cellfold_domain_migrate(own->domain, &own->points, &own->array, 1, own->capacity);
    }
}

/* The slowest rank's milliseconds. */
static double timed(job *own, int step) {
    MPI_Barrier(own->comm);
    const double before = now_us();
    expect_ok(take_step(own, step));
    const double taken = combined(own, MPI_MAX, now_us() - before) / 1000;
    expect_ok(cellfold_domain_get_view(own->domain, &own->view));
    reserve(own, own->view.capacity);
    return taken;
}

static double median_of_refreshes(job *own, int step) {
    double times[REFRESHES];
    for (int run = 0; run < REFRESHES; run++) times[run] = timed(own, step);
    return median(times, REFRESHES);
}

static void drift(job *own) {
    for (size_t i = 0; i < own->points.count; i++)
        for (int a = 0; a < 3; a++) own->xyz[i][a] += own->rest[i].velocity[a];
}

/* The halo particles that are some owned one's neighbor. */
static size_t needed_halo(const job *own, const cellfold_neighbors_view *list) {
    char *met = calloc(own->capacity, 1);
    size_t needed = 0;
    expect(met != NULL, "memory for the marks");
    for (uint64_t at = 0; at < list->pair_count; at++) met[list->indices[at]] = 1;
    for (size_t i = 0; i < own->view.halo_count; i++) needed += met[own->view.owned_count + i];
    free(met);
    return needed;
}

/* Prints one row, and gives the number of pairs. */
static double measure(MPI_Comm comm, const char *name, distribution kind, uint64_t count) {
    const particle_system system = {kind, count, 1, {1, 1, 1}};
    job own = {.comm = comm, .view.size = sizeof own.view, .array = {sizeof own.array, sizeof(payload), NULL, 0}};
    own.points = (cellfold_points){.size = sizeof own.points, .scalar = CELLFOLD_F64};
    own.width = cbrt(NEIGHBORS / (4 * M_PI / 3 * count)) / (kind == CLUSTERED ? 32 : 1);
    MPI_Comm_rank(comm, &own.rank), MPI_Comm_size(comm, &own.ranks);
    reserve(&own, count / own.ranks + 1);
    for (uint64_t id = own.rank; id < count; id += own.ranks) {
        const size_t i = own.points.count++;
        particle_fractions(&system, id, own.xyz[i]);
        for (int a = 0; a < 3; a++) own.rest[i].velocity[a] = 0.2 * own.width * (unit(3 * id + a) - 0.5);
        own.rest[i].id = id;
    }
    cellfold_context *context;
    expect_ok(cellfold_context_create_cpu(1, &context));
    expect_ok(cellfold_domain_create_mpi(context, comm, NULL, &own.domain));
    expect_ok(cellfold_neighbors_create(context, own.width, NULL, &own.neighbors));

    double times[STEP_COUNT][RUNS], ms[STEP_COUNT];
    timed(&own, BALANCE), ms[FIRST_MIGRATION] = timed(&own, FIRST_MIGRATION);
    for (int run = 0; run < RUNS; run++) {
        drift(&own), times[ASSIGN][run] = timed(&own, ASSIGN);
        const int steps[] = {BALANCE, MIGRATION, FIND_HALO, EXCHANGE, SEARCH};
        for (int s = 0; s < 5; s++) times[steps[s]][run] = timed(&own, steps[s]);
    }
    for (int step = BALANCE; step < STEP_COUNT; step++)
        if (step != BARE_EXCHANGE) ms[step] = median(times[step], RUNS);
    ms[EXCHANGE] = median_of_refreshes(&own, EXCHANGE);
    const double most_halo = combined(&own, MPI_MAX, own.view.halo_count);
    reserve(&own, 2 * (size_t)most_halo);
    ms[BARE_EXCHANGE] = median_of_refreshes(&own, BARE_EXCHANGE);

    cellfold_neighbors_view list = {.size = sizeof list};
    uint64_t held;
    expect_ok(cellfold_neighbors_get_view(own.neighbors, &list));
    expect_ok(cellfold_domain_bytes_held(own.domain, &held));
    expect(combined(&own, MPI_SUM, own.view.owned_count) == count, "every particle is owned");
    const double share = (double)count / own.ranks, pairs = combined(&own, MPI_SUM, list.pair_count);
    const double most_owned = combined(&own, MPI_MAX, own.view.owned_count);
    const double peers = combined(&own, MPI_MAX, own.view.peer_count), most_held = combined(&own, MPI_MAX, held);
    const double needed = combined(&own, MPI_SUM, needed_halo(&own, &list));
    const double used = needed / fmax(1, combined(&own, MPI_SUM, own.view.halo_count));
    if (own.rank == 0) {
        printf("%-9s %5d %8.0f", name, own.ranks, (double)count);
        for (int step = 0; step < STEP_COUNT; step++) printf(" %8.3f", ms[step]);
        printf(" %7.4f %6.3f %5.2f %5.0f %6.1f %6.1f\n", most_owned / share, most_halo / share, used, peers,
               most_held / share, pairs / count);
        fflush(stdout);
    }
    cellfold_neighbors_destroy(own.neighbors), cellfold_domain_destroy(own.domain), cellfold_context_destroy(context);
    free(own.xyz), free(own.rest);
    return pairs;
}

/* Ranks that sit a row out must not spin beside those at work. */
static void wait_asleep(void) {
    MPI_Request request;
    int done = 0;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    while (MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done) usleep(1000);
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        distribution kind;
        uint64_t count, count_a_rank;
    } cases[] = {{"strong", SHUFFLED, 2000000, 0}, {"weak", SHUFFLED, 0, 250000}, {"clustered", CLUSTERED, 500000, 0}};
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (rank == 0) {
        print_cpu();
        puts("Times are in ms. Owned, halo and bytes are the fullest rank's, over the mean owned count.");
        printf("case      ranks    count    first  balance   assign  migrate findhalo exchange     bare   search");
        puts("   owned   halo  used peers  bytes  pairs");
    }
    for (int c = 0; c < 3; c++) {
        double pairs_on_one = 0;
        for (int working = 1; working <= ranks && is_wanted(argc, argv, cases[c].name); working *= 2) {
            MPI_Comm comm;
            MPI_Comm_split(MPI_COMM_WORLD, rank < working ? 0 : MPI_UNDEFINED, rank, &comm);
            if (comm != MPI_COMM_NULL) {
                const uint64_t count = cases[c].count + working * cases[c].count_a_rank;
                const double pairs = measure(comm, cases[c].name, cases[c].kind, count);
                if (working == 1) pairs_on_one = pairs;
                expect(rank > 0 || !cases[c].count || pairs == pairs_on_one, "the pairs are those of one rank");
                MPI_Comm_free(&comm);
            }
            wait_asleep();
        }
    }
    MPI_Finalize();
    return 0;
}
