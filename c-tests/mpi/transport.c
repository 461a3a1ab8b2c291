/* Domains over a transport of the caller's own, which needs no MPI. ranks.sh tests several ranks. */
#include "support/check.h"

/* Stands for rank 0 of one, or of two whose other rank has no particles. */
typedef struct {
    int reductions_left, releases;
} lone_rank;

static int reduce(void *user, cellfold_reduction how, int64_t *values, uint32_t count) {
    (void)how, (void)values, (void)count;
    return ((lone_rank *)user)->reductions_left-- == 0 ? 17 : 0;
}

static int all_to_all(void *user, const uint64_t *sent, uint64_t *received) {
    return (void)user, received[0] = sent[0], 0;
}

static int refuse_send(void *user, uint32_t peer, const void *data, uint32_t bytes, uint64_t *request) {
    return (void)user, (void)peer, (void)data, (void)bytes, (void)request, 23;
}

static int refuse_receive(void *user, uint32_t peer, void *data, uint32_t bytes, uint64_t *request) {
    return refuse_send(user, peer, data, bytes, request);
}

static int refuse_wait(void *user, uint64_t request) { return refuse_send(user, 0, NULL, 0, &request); }
static void release(void *user) { ((lone_rank *)user)->releases++; }

static cellfold_transport transport_of(lone_rank *state, uint32_t ranks) {
    return (cellfold_transport){sizeof(cellfold_transport),
                                0,
                                ranks,
                                0,
                                state,
                                reduce,
                                all_to_all,
                                refuse_send,
                                refuse_receive,
                                refuse_wait,
                                release};
}

static const cellfold_box STRIP = {.size = sizeof STRIP, .vectors = {{10}}, .periodic = {1}};

CPU_TEST(domain_of_one_rank_makes_periodic_images) {
    lone_rank state = {-1, 0};
    const cellfold_transport transport = transport_of(&state, 1);
    float xy[4][2] = {{5, 0}, {20.5, 0}};
    const float wanted[3][2] = {{5, 0}, {0.5, 0}, {10.5, 0}};
    const cellfold_points points = {sizeof points, CELLFOLD_F32, 2, &xy[0][0], &xy[0][1], NULL, 0};
    cellfold_domain_view view = {.size = sizeof view};
    cellfold_domain *domain;
    CHECK_OK(cellfold_domain_create(context, &transport, NULL, &domain));
    CHECK_OK(cellfold_domain_balance(domain, &points, &STRIP, NULL));
    CHECK_OK(cellfold_domain_migrate(domain, &points, NULL, 0, 4));
    /* The first particle is 4.5 from the second's next image, and 5 from the box's faces. */
    CHECK_OK(cellfold_domain_find_halo(domain, &points, 4.8));
    CHECK_OK(cellfold_domain_exchange(domain, &points, NULL, NULL, 0, 4));
    CHECK_OK(cellfold_domain_get_view(domain, &view));
    CHECK(view.owned_count == 2 && view.halo_count == 1 && view.capacity == 3 && view.peer_count == 0);
    CHECK_BYTES(xy, wanted, sizeof wanted);
    cellfold_domain_destroy(domain);
    CHECK_EQUAL(state.releases, 1);
}

CPU_TEST(domain_with_no_particles_takes_any_room) {
    lone_rank state = {-1, 0};
    const cellfold_transport transport = transport_of(&state, 1);
    float xyz[2][3];
    const cellfold_points none = {.size = sizeof none};
    const cellfold_points room = {sizeof room, CELLFOLD_F32, 0, &xyz[0][0], &xyz[0][1], &xyz[0][2], 0};
    cellfold_domain *domain;
    CHECK_OK(cellfold_domain_create(context, &transport, NULL, &domain));
    CHECK_OK(cellfold_domain_balance(domain, &none, NULL, NULL));
    CHECK_OK(cellfold_domain_migrate(domain, &room, NULL, 0, 2));
    CHECK_OK(cellfold_domain_find_halo(domain, &room, 1));
    CHECK_OK(cellfold_domain_exchange(domain, &room, NULL, NULL, 0, 2));
    cellfold_domain_destroy(domain);
}

CPU_TEST(domain_refuses_a_malformed_transport) {
    lone_rank state = {-1, 0};
    cellfold_transport transport = transport_of(&state, 1);
    cellfold_domain *domain;
    CHECK_FAILS(cellfold_domain_create(context, NULL, NULL, &domain), CELLFOLD_ERROR_ARGUMENT, "transport is NULL");
    CHECK_FAILS(cellfold_domain_create(NULL, &transport, NULL, &domain), CELLFOLD_ERROR_ARGUMENT, "context is NULL");
    CHECK_EQUAL(state.releases, 1);
    transport.wait = NULL;
    CHECK_FAILS(cellfold_domain_create(context, &transport, NULL, &domain), CELLFOLD_ERROR_ARGUMENT, "transport.wait");
    transport.rank = 1;
    CHECK_FAILS(cellfold_domain_create(context, &transport, NULL, &domain), CELLFOLD_ERROR_ARGUMENT, "transport.rank");
    CHECK(domain == NULL);
}

GPU_TEST(domain_refuses_a_cuda_context) {
    lone_rank state = {-1, 0};
    const cellfold_transport transport = transport_of(&state, 1);
    cellfold_domain *domain;
    CHECK_FAILS(cellfold_domain_create(context, &transport, NULL, &domain), CELLFOLD_ERROR_UNAVAILABLE, "CPU context");
}

CPU_TEST(domain_with_a_failed_transport_stops) {
    lone_rank state = {-1, 0};
    const cellfold_transport transport = transport_of(&state, 2);
    double xy[4][2] = {{1, 0}, {3, 0}, {6, 0}, {8, 0}};
    const double before[4][2] = {{1, 0}, {3, 0}, {6, 0}, {8, 0}};
    const cellfold_points points = {sizeof points, CELLFOLD_F64, 4, &xy[0][0], &xy[0][1], NULL, 0};
    cellfold_domain *domain;
    CHECK_OK(cellfold_domain_create(context, &transport, NULL, &domain));
    CHECK_OK(cellfold_domain_balance(domain, &points, &STRIP, NULL));
    CHECK_FAILS(cellfold_domain_migrate(domain, &points, NULL, 0, 4), CELLFOLD_ERROR_FATAL, "send failed with 23");
    CHECK_BYTES(xy, before, sizeof before);
    CHECK_FAILS(cellfold_domain_balance(domain, &points, &STRIP, NULL), CELLFOLD_ERROR_FATAL, "destroy the domain");
    cellfold_domain_destroy(domain);
    state.reductions_left = 0;
    CHECK_FAILS(cellfold_domain_create(context, &transport, NULL, &domain), CELLFOLD_ERROR_FATAL, "failed with 17");
    CHECK_EQUAL(state.releases, 2);
}
