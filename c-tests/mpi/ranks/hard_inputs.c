/* Degenerate systems, and real ones. */
#include <math.h>

#include "ranks.h"
#include "support/real_systems.h"

static const double LENGTHS[3] = {8.1, 9, 7.7};

static cellfold_domain_view check_system(cellfold_context *context, const whole_system *system, start how,
                                         double width) {
    share own = take_share(context, system, how, TUPLES, 0);
    distribute(&own, width);
    check_owned(&own), check_halo(&own, width);
    cellfold_domain_destroy(own.domain);
    return own.view;
}

RANKS_TEST(mpi_coincident_points_go_to_one_rank) {
    for (unsigned periodic = 0; periodic < 8; periodic += 7) {
        whole_system system = generated_system(COINCIDENT, 400, 3, CELLFOLD_F32, leaning_box(LENGTHS, 0, periodic), 1);
        CHECK_EQUAL(greatest(check_system(context, &system, DEALT, 1).owned_count), system.count);
        for (uint32_t id = 0; id < 200; id++) displace(&system, id, (double[]){unit(id), unit(id + 200), 0});
        CHECK(greatest(check_system(context, &system, DEALT, 1).owned_count) >= 200);
    }
}

RANKS_TEST(mpi_fewer_particles_than_ranks) {
    for (uint32_t count = 0; count < 3; count++) {
        for (int dimensions = 2; dimensions <= 3; dimensions++) {
            const cellfold_box box = leaning_box(LENGTHS, 0, count == 2 ? 0 : 3);
            const whole_system system = generated_system(SHUFFLED, count, dimensions, CELLFOLD_F64, box, 1);
            CHECK_EQUAL(greatest(check_system(context, &system, FIRST_EMPTY, 20).owned_count) > 0, count > 0);
        }
    }
}

RANKS_TEST(mpi_halo_wider_than_the_box) {
    whole_system system = generated_system(SHUFFLED, 30, 3, CELLFOLD_F64, leaning_box(LENGTHS, 0.4, 7), 1);
    check_system(context, &system, DEALT, 19);
    /* A slab with a zero third vector. */
    system.box.periodic[2] = 0, memset(system.box.vectors[2], 0, sizeof system.box.vectors[2]);
    check_system(context, &system, ALL_ON_ONE, 15);
}

RANKS_TEST(mpi_points_on_faces_are_wrapped_inside) {
    const double fractions[] = {0, 1, -5e-17, -1e-9, 1 - 1e-9, 0.5, -1};
    for (int variant = 0; variant < 8; variant++) {
        describe_case("variant %d", variant);
        cellfold_box box = leaning_box(LENGTHS, variant & 2 ? 0.37 : 0, 7);
        if (variant & 4) memset(box.origin, 0, sizeof box.origin);
        whole_system system = generated_system(SHUFFLED, 343, 3, variant & 1, box, 1);
        for (uint32_t id = 0; id < system.count; id++) {
            memcpy(system.xyz[id], box.origin, sizeof box.origin);
            displace(&system, id, (double[]){fractions[id % 7], fractions[id / 7 % 7], fractions[id / 49]});
        }
        check_system(context, &system, DEALT, 1);
    }
}

RANKS_TEST(mpi_flat_and_far_points) {
    whole_system system = generated_system(SHUFFLED, 400, 3, CELLFOLD_F64, leaning_box(LENGTHS, 0, 0), 1);
    for (uint32_t id = 0; id < system.count; id++) system.xyz[id][1] = 2;
    check_system(context, &system, DEALT, 1);
    system.xyz[7][0] = 1e16;
    check_system(context, &system, DEALT, 1);
}

/* Sets each row's length and its sum of distances, under the particle's id. */
static uint64_t sum_rows(cellfold_context *context, const share *own, const cellfold_box *box, uint64_t owned,
                         double cutoff, double (*sums)[2]) {
    const cellfold_neighbors_options options = {.size = sizeof options, .keep_distances = 1};
    const cellfold_neighbors_sets sets = {.size = sizeof sets, .has_owned_count = 1, .owned_count = owned};
    cellfold_neighbors_view list = {.size = sizeof list};
    cellfold_neighbors *neighbors;
    CHECK_OK(cellfold_neighbors_create(context, cutoff, sums ? &options : NULL, &neighbors));
    CHECK_OK(cellfold_neighbors_build(neighbors, &own->points, box, &sets));
    CHECK_OK(cellfold_neighbors_get_view(neighbors, &list));
    for (uint32_t i = 0; sums && i < list.row_count; i++) {
        double *sum = sums[own->particles[i].id];
        for (uint64_t at = list.offsets[i]; at < list.offsets[i + 1]; at++)
            sum[0]++, sum[1] += ((const double *)list.distances)[at];
    }
    cellfold_neighbors_destroy(neighbors);
    return list.pair_count;
}

static void check_real_system(cellfold_context *context, int which, const float *file) {
    /* What any search in f32 must land between. */
    const uint64_t ranges[][2] = {{5645544, 5645912}, {16243056, 16244360}, {73270, 73274}, {62024, 62044}};
    const real_system real = real_system_at(which);
    whole_system system = {real.count, real.dimensions, CELLFOLD_F64, real.box, host_memory(real.count * 24)};
    double(*whole)[2] = host_memory(real.count * sizeof *whole);
    for (uint32_t at = 0; at < 3 * real.count; at++)
        system.xyz[at / 3][at % 3] = (int)(at % 3) < real.dimensions ? file[at] : 0;

    for (start how = DEALT; how < START_COUNT; how++) {
        const start order[START_COUNT] = {ALL_ON_ONE, FIRST_EMPTY, DEALT};
        describe_case("%s, start %d", real.file, order[how]);
        system.scalar = order[how] == DEALT ? CELLFOLD_F32 : CELLFOLD_F64;
        share own = take_share(context, &system, order[how], (layout)how, 0);
        if (order[how] == ALL_ON_ONE) {
            CHECK_EQUAL(summed(sum_rows(context, &own, &real.box, own.points.count, real.cutoff, whole)), real.pairs);
            MPI_Bcast(whole, 2 * real.count, MPI_DOUBLE, ranks / 2, MPI_COMM_WORLD);
        }
        distribute(&own, real.cutoff), check_owned(&own);
        CHECK(fabs((double)own.view.owned_count * ranks / real.count - 1) < 0.01);
        double(*sums)[2] = system.scalar == CELLFOLD_F64 ? host_memory(real.count * sizeof *sums) : NULL;
        const uint64_t pairs = summed(sum_rows(context, &own, NULL, own.view.owned_count, real.cutoff, sums));
        CHECK(sums ? pairs == real.pairs : ranges[which][0] <= pairs && pairs <= ranges[which][1]);
        for (size_t i = 0; sums && i < own.view.owned_count; i++) {
            const uint64_t id = own.particles[i].id;
            CHECK_EQUAL(sums[id][0], whole[id][0]);
            CHECK(fabs(sums[id][1] - whole[id][1]) <= 1e-12 * whole[id][1]);
        }
        cellfold_domain_destroy(own.domain);
    }
}

CPU_TEST(mpi_real_systems_match_a_whole_run) {
    for (int which = 0; which < REAL_SYSTEM_COUNT; which++) {
        size_t bytes;
        const float *file = read_test_data(real_system_at(which).file, &bytes);
        CHECK_EQUAL(bytes, 12 * real_system_at(which).count);
        enter_test(), check_real_system(context, which, file), leave_test();
    }
}
