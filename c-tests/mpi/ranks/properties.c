/* Balancing, migrating and halos, on generated systems. */
#include <math.h>

#include "ranks.h"

static const double CUBE[3] = {10, 10, 10};

static whole_system in_cube(distribution kind, uint32_t count, unsigned periodic_bits) {
    return generated_system(kind, count, 3, CELLFOLD_F64, leaning_box(CUBE, 0, periodic_bits), 1);
}

RANKS_TEST(mpi_random_systems_match_all_pairs) {
    const distribution kinds[] = {SHUFFLED, CLUSTERED, HALF_BOX, COHERENT};
    for (uint64_t seed = 0; seed < 48; seed++) {
        const size_t mark = begin_scope();
        uint64_t state = seed;
        describe_case("seed %d", (int)seed);
        const double lengths[3] = {random_between(&state, 2, 12), random_between(&state, 2, 12), 6};
        const double skew = seed % 3 ? random_between(&state, -0.6, 0.6) : 0, width = random_between(&state, 0.1, 2.5);
        const cellfold_box box = leaning_box(lengths, skew, seed % 2 ? 7 : random_below(&state, 8));
        const uint32_t count = random_below(&state, seed % 5 ? 500 : 10),
                       dimensions = 2 + (random_below(&state, 4) > 0);
        whole_system system = generated_system(kinds[seed / 12], count, dimensions, random_below(&state, 2), box, seed);
        for (uint32_t id = 0; id < count; id += 5) {
            double boxes[3];
            for (int a = 0; a < 3; a++) boxes[a] = (double)random_below(&state, 5) - 2;
            displace(&system, id, boxes);
        }
        const start how = random_below(&state, START_COUNT);
        share own = take_share(context, &system, how, random_below(&state, LAYOUT_COUNT), 0);
        distribute(&own, width);
        check_owned(&own), check_halo(&own, width);
        cellfold_domain_destroy(own.domain);
        end_scope(mark);
    }
}

RANKS_TEST(mpi_clustered_particles_are_balanced) {
    for (start how = DEALT; how < START_COUNT; how++) {
        whole_system system = in_cube(CLUSTERED, 140000, how == DEALT ? 7 : 0);
        if (how == FIRST_EMPTY) system.xyz[0][0] = 1e4;
        share own = take_share(context, &system, how, TUPLES, 0);
        CHECK_OK(cellfold_domain_balance(own.domain, &own.points, &system.box, NULL));
        migrate(&own), check_owned(&own);
        CHECK(fabs((double)own.view.owned_count * ranks / system.count - 1) < 0.005);
        cellfold_domain_destroy(own.domain);
    }
}

RANKS_TEST(mpi_owners_do_not_depend_on_the_start) {
    const whole_system system = in_cube(CLUSTERED, 5000, 5);
    uint64_t sums[START_COUNT] = {0};
    for (start how = DEALT; how < START_COUNT; how++) {
        share own = take_share(context, &system, how, TUPLES, 0);
        distribute(&own, 0.3);
        for (size_t i = 0; i < own.view.owned_count; i++) sums[how] += mix(own.particles[i].id);
        CHECK_EQUAL(sums[how], sums[DEALT]);
        cellfold_domain_destroy(own.domain);
    }
}

RANKS_TEST(mpi_weights_are_balanced_in_any_unit) {
    const whole_system system = in_cube(SHUFFLED, 30000, 7);
    const double units[] = {1, 1e-320, 1e307, 0};
    for (int u = 0; u < 4; u++) {
        describe_case("unit %g", units[u]);
        share own = take_share(context, &system, FIRST_EMPTY, IN_STRUCTS, 0);
        float *packed = host_memory(own.capacity * sizeof *packed);
        for (size_t i = 0; i < own.points.count; i++) {
            const double x = system.xyz[own.particles[i].id][0];
            packed[i] = x < 0 ? 10 : x < 4 ? 1 : 0;
            own.particles[i].weight = packed[i] * units[u];
        }
        cellfold_weights weights = {sizeof weights, CELLFOLD_F32, packed, 0};
        if (u > 0) weights.scalar = CELLFOLD_F64, weights.stride = sizeof(particle);
        if (u > 0) weights.first = own.particles ? &own.particles->weight : NULL;
        CHECK_OK(cellfold_domain_balance(own.domain, &own.points, &system.box, &weights));
        migrate(&own), check_owned(&own);
        /* Weights that are all zero balance the counts. */
        uint64_t load = 0;
        for (size_t i = 0; i < own.points.count; i++) load += units[u] ? lround(own.particles[i].weight / units[u]) : 1;
        CHECK(fabs((double)load * ranks / summed(load) - 1) < 0.005);
        cellfold_domain_destroy(own.domain);
    }
}

RANKS_TEST(mpi_halos_are_thin) {
    const whole_system system = in_cube(SHUFFLED, 100000, 7);
    share own = take_share(context, &system, DEALT, TUPLES, 0);
    distribute(&own, 0.25);
    /* A cube of the rank's volume has the thinnest halo that a piece of the curve can have. */
    const double side = 10 / cbrt(ranks), thinnest = (pow(1 + 0.5 / side, 3) - 1) * own.view.owned_count;
    CHECK(own.view.halo_count < 2.5 * thinnest);
    CHECK_EQUAL(own.view.peer_count > 0, ranks > 1);
    cellfold_domain_destroy(own.domain);
}

RANKS_TEST(mpi_halos_are_thin_in_clusters) {
    const whole_system system = in_cube(CLUSTERED, 300000, 7);
    share own = take_share(context, &system, DEALT, TUPLES, 0);
    distribute(&own, 0.001);
    CHECK(summed(own.view.halo_count) < system.count / 100);
    cellfold_domain_destroy(own.domain);
}

RANKS_TEST(mpi_time_steps_refresh_and_reassign) {
    const double cutoff = 1, skin = 0.4;
    whole_system system = generated_system(SHUFFLED, 600, 3, CELLFOLD_F64, leaning_box(CUBE, 0.3, 3), 2);
    share own = take_share(context, &system, DEALT, SEPARATE, 0);
    distribute(&own, cutoff + skin);
    for (int step = 1; step <= 6; step++) {
        describe_case("step %d", step);
        /* The box grows and takes the particles along; they also drift, out of its open axis too. */
        const double growth = 1.002, drift[3] = {0.05, -0.05, 0.2};
        for (int a = 0; a < 9; a++) system.box.vectors[a / 3][a % 3] *= growth;
        for (uint32_t id = 0; id < system.count; id++)
            for (int a = 0; a < 3; a++)
                system.xyz[id][a] = growth * system.xyz[id][a] + drift[a] + 0.1 * unit(3 * id + a);
        for (size_t i = 0; i < own.view.owned_count; i++) {
            double x[3];
            get_position(&own, i, x);
            for (int a = 0; a < 3; a++) x[a] = growth * x[a] + drift[a] + 0.1 * unit(3 * own.particles[i].id + a);
            set_position(&own, i, x);
        }
        if (step % 2 == 0) {
            own.points.count = own.view.owned_count;
            CHECK_OK(cellfold_domain_assign(own.domain, &own.points, &system.box));
            migrate(&own), check_owned(&own);
            CHECK(summed(own.view.leaving_count) < system.count / 3);
            CHECK_OK(cellfold_domain_find_halo(own.domain, &own.points, cutoff + skin));
        }
        exchange(&own, step % 2 ? &system.box : NULL);
        check_halo(&own, cutoff);
    }
    cellfold_domain_destroy(own.domain);
}

RANKS_TEST(mpi_arrays_refresh_without_positions) {
    const whole_system system = in_cube(SHUFFLED, 3000, 7);
    share own = take_share(context, &system, DEALT, TUPLES, 0);
    distribute(&own, 1);
    const uint64_t before = digest(&own);
    const cellfold_domain_array field = {sizeof field, sizeof(double), &own.particles->weight, sizeof(particle)};
    for (size_t i = 0; i < own.view.owned_count; i++) own.particles[i].weight = 0.5 * own.particles[i].id;
    CHECK_OK(cellfold_domain_exchange(own.domain, NULL, NULL, &field, 1, own.capacity));
    CHECK_OK(cellfold_domain_exchange(own.domain, NULL, NULL, NULL, 0, own.capacity));
    for (size_t i = 0; i < own.points.count; i++) CHECK(own.particles[i].weight == 0.5 * own.particles[i].id);
    CHECK_EQUAL(digest(&own), before);
    cellfold_domain_destroy(own.domain);
}

RANKS_TEST(mpi_balanced_particles_keep_their_places) {
    const whole_system system = in_cube(SHUFFLED, 3000, 7);
    share own = take_share(context, &system, ALL_ON_ONE, TUPLES, 0);
    uint64_t digests[2];
    for (int round = 0; round < 2; round++) {
        CHECK_OK(cellfold_domain_balance(own.domain, &own.points, &system.box, NULL));
        migrate(&own), digests[round] = digest(&own);
    }
    CHECK_EQUAL(own.view.leaving_count, 0);
    CHECK_EQUAL(digests[1], digests[0]);
    cellfold_domain_destroy(own.domain);
}

RANKS_TEST(mpi_small_messages_give_the_same_result) {
    const whole_system system = in_cube(CLUSTERED, 1500, 7);
    const uint32_t limits[] = {0, 4096, 1001};
    uint64_t digests[3];
    for (int l = 0; l < 3; l++) {
        share own = take_share(context, &system, ALL_ON_ONE, IN_STRUCTS, limits[l]);
        take_largest_message();
        distribute(&own, 1);
        const size_t largest = greatest(take_largest_message());
        CHECK(l == 0 ? ranks == 1 || largest > limits[1] : largest <= limits[l]);
        digests[l] = digest(&own);
        CHECK_EQUAL(digests[l], digests[0]);
        cellfold_domain_destroy(own.domain);
    }
}

RANKS_TEST(mpi_messages_do_not_meet_the_hosts) {
    const whole_system system = in_cube(SHUFFLED, 500, 7);
    share own = take_share(context, &system, DEALT, TUPLES, 0);
    MPI_Request request;
    int got = -1;
    MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    distribute(&own, 1);
    MPI_Send(&rank, 1, MPI_INT, (rank + 1) % ranks, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL((got + 1) % ranks, rank);
    cellfold_domain_destroy(own.domain);
}
