/* One rank goes wrong. All must get its error, keep their particles, and be able to go on. */
#include <math.h>
#include <stdio.h>

#include "context/allocator.h"
#include "ranks.h"

static int is_culprit(void) { return rank == ranks - 1; }

static const char *from_culprit(const char *words) {
    static char text[200];
    snprintf(text, sizeof text, "on rank %d: %s", ranks - 1, words);
    return text;
}

#define ALL_FAIL(call, status, words) CHECK_FAILS(call, CELLFOLD_ERROR_##status, from_culprit(words))
#define RANKS_DIFFER(call, words) CHECK_FAILS(call, CELLFOLD_ERROR_ARGUMENT, "the ranks differ in " words)

static whole_system in_cube(uint32_t count) {
    return generated_system(SHUFFLED, count, 3, CELLFOLD_F64, leaning_box((double[]){10, 10, 10}, 0, 3), 1);
}

static void check_goes_on(share *own) {
    distribute(own, 1);
    check_owned(own), check_halo(own, 1);
    cellfold_domain_destroy(own->domain);
}

RANKS_TEST(mpi_creation_fails_on_all) {
    cellfold_domain_options options = {sizeof options, is_culprit() ? 7 : 0};
    cellfold_domain *domain;
    ALL_FAIL(cellfold_domain_create_mpi(is_culprit() ? NULL : context, MPI_COMM_WORLD, NULL, &domain), ARGUMENT,
             "context is NULL");
    CHECK(domain == NULL);
    ALL_FAIL(cellfold_domain_create_mpi(context, MPI_COMM_WORLD, NULL, is_culprit() ? NULL : &domain), ARGUMENT,
             "domain is NULL");
    ALL_FAIL(cellfold_domain_create_mpi(context, MPI_COMM_WORLD, &options, &domain), ARGUMENT,
             "options.message_bytes is 7");
    options.message_bytes = (1 << 30) + is_culprit();
    ALL_FAIL(cellfold_domain_create_mpi(context, MPI_COMM_WORLD, &options, &domain), ARGUMENT,
             "options.message_bytes is 1073741825");
    options.message_bytes = 64 << is_culprit();
    if (ranks > 1)
        RANKS_DIFFER(cellfold_domain_create_mpi(context, MPI_COMM_WORLD, &options, &domain), "options.message_bytes");
    CHECK_FAILS(cellfold_domain_create_mpi(context, MPI_COMM_NULL, NULL, &domain), CELLFOLD_ERROR_ARGUMENT,
                "pass an intracommunicator");
}

RANKS_TEST(mpi_bad_input_to_a_balance_fails_on_all) {
    const whole_system system = in_cube(300);
    share own = take_share(context, &system, DEALT, IN_STRUCTS, 0);
    const cellfold_weights weights = {sizeof weights, CELLFOLD_F64, &own.particles->weight, sizeof(particle)};
    CHECK_OK(cellfold_domain_balance(own.domain, &own.points, &system.box, NULL));
    for (int axis = 0; axis < 3; axis += 2) {
        double *x = &own.particles[5].coordinates[axis];
        const double good = *x;
        if (is_culprit()) *x = axis ? INFINITY : NAN;
        ALL_FAIL(cellfold_domain_balance(own.domain, &own.points, &system.box, NULL), DATA, "point 5 ");
        ALL_FAIL(cellfold_domain_assign(own.domain, &own.points, &system.box), DATA, "point 5 ");
        *x = good;
    }
    CHECK_OK(cellfold_domain_get_view(own.domain, &own.view));
    CHECK_EQUAL(own.view.owned_count + own.view.capacity, 0);
    for (int bad = 0; bad < 3; bad++) {
        if (is_culprit()) own.particles[9].weight = (double[]){-1, NAN, INFINITY}[bad];
        ALL_FAIL(cellfold_domain_balance(own.domain, &own.points, &system.box, &weights), DATA, "weight 9 ");
    }
    ALL_FAIL(cellfold_domain_balance(own.domain, is_culprit() ? NULL : &own.points, &system.box, NULL), ARGUMENT,
             "points is NULL");
    check_goes_on(&own);
}

RANKS_TEST(mpi_the_lowest_failing_rank_is_reported) {
    const whole_system system = in_cube(300);
    share own = take_share(context, &system, DEALT, IN_STRUCTS, 8);
    own.particles[rank].coordinates[1] = NAN;
    CHECK_FAILS(cellfold_domain_balance(own.domain, &own.points, &system.box, NULL), CELLFOLD_ERROR_DATA,
                "on rank 0: point 0 (counting from 0) has y = NaN; positions must be finite");
    cellfold_domain_destroy(own.domain);
}

/* `call` is a migration or an exchange. */
static void check_bad_arrays(share *own, cellfold_status (*call)(share *)) {
    make_room(own);
    const uint64_t before = digest(own);
    for (int flaw = 0; flaw < 6; flaw++) {
        const char *words[] = {"capacity is",
                               "arrays[1].first is NULL",
                               "the stride of arrays[1].first is 2",
                               "arrays[1] overlaps arrays[0]",
                               "arrays[1] overlaps the points",
                               "points.scalar is"};
        share bad = *own;
        if (is_culprit() && flaw == 0) bad.capacity--;
        if (is_culprit() && flaw == 1) bad.arrays[1].first = NULL;
        if (is_culprit() && flaw == 2) bad.arrays[1].stride = 2;
        if (is_culprit() && flaw == 3) bad.arrays[1].first = own->particles + 1;
        if (is_culprit() && flaw == 4) bad.arrays[1].first = (void *)own->points.y;
        if (is_culprit() && flaw == 5) bad.points.scalar = CELLFOLD_F32;
        ALL_FAIL(call(&bad), ARGUMENT, words[flaw]);
    }
    share other = *own;
    other.arrays[1].element_bytes -= is_culprit();
    if (ranks > 1) RANKS_DIFFER(call(&other), "the number of arrays or their element_bytes");
    CHECK_EQUAL(digest(own), before);
}

static cellfold_status try_migration(share *own) {
    return cellfold_domain_migrate(own->domain, &own->points, own->arrays, 2, own->capacity);
}

static cellfold_status try_exchange(share *own) {
    return cellfold_domain_exchange(own->domain, &own->points, NULL, own->arrays, 2, own->capacity);
}

RANKS_TEST(mpi_bad_arrays_lose_no_particle) {
    whole_system system = in_cube(300);
    for (uint32_t id = 0; id < 20; id++) displace(&system, id, (double[]){1, -1, 0});
    share own = take_share(context, &system, DEALT, TUPLES, 0);
    CHECK_OK(cellfold_domain_balance(own.domain, &own.points, &system.box, NULL));
    check_bad_arrays(&own, try_migration);
    migrate(&own), check_owned(&own);
    CHECK_OK(cellfold_domain_find_halo(own.domain, &own.points, 1));
    check_bad_arrays(&own, try_exchange);
    exchange(&own, NULL), check_halo(&own, 1);
    cellfold_domain_destroy(own.domain);
}

RANKS_TEST(mpi_ranks_that_differ_are_told) {
    if (ranks == 1) return;
    const whole_system system = in_cube(300);
    share own = take_share(context, &system, DEALT, TUPLES, 0);
    const cellfold_weights weights = {sizeof weights, CELLFOLD_F64, &own.particles->weight, sizeof(particle)};
    cellfold_points flat = own.points, narrow = own.points;
    cellfold_box box = system.box;
    if (is_culprit()) flat.z = NULL, narrow.scalar = CELLFOLD_F32, narrow.count = 0, box.vectors[0][0] += 1e-9;
    RANKS_DIFFER(cellfold_domain_balance(own.domain, &own.points, &box, NULL), "the box");
    RANKS_DIFFER(cellfold_domain_balance(own.domain, &flat, &system.box, NULL), "whether points.z is NULL");
    RANKS_DIFFER(cellfold_domain_balance(own.domain, &narrow, &system.box, NULL), "points.scalar");
    RANKS_DIFFER(cellfold_domain_balance(own.domain, &own.points, &system.box, is_culprit() ? &weights : NULL),
                 "whether weights is NULL");
    distribute(&own, 1);
    RANKS_DIFFER(cellfold_domain_exchange(own.domain, &own.points, &box, NULL, 0, own.capacity), "the box");
    RANKS_DIFFER(is_culprit() ? cellfold_domain_find_halo(own.domain, &own.points, 1) : try_exchange(&own),
                 "the function that they called");
    RANKS_DIFFER(cellfold_domain_find_halo(own.domain, &own.points, 1 + is_culprit()), "the width");
    own.points.count = own.view.owned_count;
    check_goes_on(&own);
}

RANKS_TEST(mpi_calls_out_of_order_are_refused) {
    const whole_system system = in_cube(300);
    share own = take_share(context, &system, DEALT, TUPLES, 0);
    CHECK_FAILS(cellfold_domain_assign(own.domain, &own.points, &system.box), CELLFOLD_ERROR_ARGUMENT, "balance first");
    CHECK_FAILS(try_migration(&own), CELLFOLD_ERROR_ARGUMENT, "no migration is planned");
    CHECK_OK(cellfold_domain_balance(own.domain, &own.points, &system.box, NULL));
    CHECK_FAILS(cellfold_domain_find_halo(own.domain, &own.points, 1), CELLFOLD_ERROR_ARGUMENT, "migrate first");
    migrate(&own);
    CHECK_FAILS(try_migration(&own), CELLFOLD_ERROR_ARGUMENT, "no migration is planned");
    CHECK_FAILS(try_exchange(&own), CELLFOLD_ERROR_ARGUMENT, "find the halo first");
    check_goes_on(&own);
}

RANKS_TEST(mpi_bad_input_to_a_halo_fails_on_all) {
    const whole_system system = in_cube(300);
    share own = take_share(context, &system, DEALT, IN_STRUCTS, 0);
    distribute(&own, 1);
    for (int bad = 0; bad < 3; bad++) {
        const double width = is_culprit() ? (double[]){-1, NAN, INFINITY}[bad] : 1;
        ALL_FAIL(cellfold_domain_find_halo(own.domain, &own.points, width), ARGUMENT, "width is");
    }
    CHECK_FAILS(try_exchange(&own), CELLFOLD_ERROR_ARGUMENT, "find the halo first");
    CHECK_FAILS(cellfold_domain_find_halo(own.domain, &own.points, 1e6), CELLFOLD_ERROR_LIMIT, "check the unit");
    own.points.count = own.view.owned_count - is_culprit();
    ALL_FAIL(cellfold_domain_find_halo(own.domain, &own.points, 1), ARGUMENT, "points.count is");
    own.points.count = own.view.owned_count;

    const particle good = own.particles[3];
    if (is_culprit()) own.particles[3].coordinates[0] += 10;
    ALL_FAIL(cellfold_domain_find_halo(own.domain, &own.points, 1), DATA, "point 3 (counting from 0) has left");
    double elsewhere[3];
    get_position(&own, 0, elsewhere), MPI_Bcast(elsewhere, 3, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    if (is_culprit()) set_position(&own, 3, elsewhere);
    if (ranks > 1)
        ALL_FAIL(cellfold_domain_find_halo(own.domain, &own.points, 1), DATA, "point 3 (counting from 0) has left");
    own.particles[3] = good;
    check_goes_on(&own);
}

static cellfold_status try_balance(share *own) {
    return cellfold_domain_balance(own->domain, &own->points, &own->system->box, NULL);
}

static cellfold_status try_halo(share *own) { return cellfold_domain_find_halo(own->domain, &own->points, 1.5); }

/* Refuses the culprit the first buffer that it does not have yet, then the second, until the call needs no more. */
static void check_without_memory(share *own, cellfold_status (*call)(share *)) {
    const uint64_t before = digest(own);
    for (int refused = 1;; refused++) {
        watch_buffers_from(200000, is_culprit() ? refused : 0);
        const cellfold_status status = call(own);
        stop_watching_buffers();
        if (status == CELLFOLD_OK) {
            CHECK(refused > 1);
            return;
        }
        ALL_FAIL(status, MEMORY, "cannot allocate");
        CHECK_EQUAL(digest(own), before);
    }
}

RANKS_TEST(mpi_no_memory_on_one_rank_loses_no_particle) {
    const whole_system system = in_cube(70000 * ranks);
    share own = take_share(context, &system, DEALT, TUPLES, 0);
    check_without_memory(&own, try_balance), make_room(&own);
    if (ranks > 1) {
        check_without_memory(&own, try_migration);
    } else {
        migrate(&own);
    }
    own.points.count = own.view.owned_count;
    check_without_memory(&own, try_halo), make_room(&own);
    check_without_memory(&own, try_exchange);
    check_owned(&own);
    cellfold_domain_destroy(own.domain);
}
