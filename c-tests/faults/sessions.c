/* Sessions under hostile values, failing allocations, many threads and many steps. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "context/allocator.h"
#include "session.h"
#include "support/check.h"

#define CHECK_PLAYS(call)                                              \
    do {                                                               \
        const char *violation = call;                                  \
        if (violation) fail_test(__FILE__, __LINE__, "%s", violation); \
    } while (0)

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

/* What an allocation or a wait costs varies a hundredfold between GPU hosts, so there the clock ends a test's loop. */
static int has_time(double start) { return !on_gpu() || seconds_now() - start < 2; }

static session new_session(cellfold_context *context, const uint8_t *script, int kind, uint32_t largest_count) {
    return (session){script, SCRIPT_BYTES, context, on_gpu(), .kind = kind, .largest_count = largest_count};
}

static cellfold_status create_like_the_tests(cellfold_context **context) {
    return on_gpu() ? cellfold_context_create_cuda(-1, NULL, context) : cellfold_context_create_cpu(2, context);
}

static void check_no_growth(memory_use before) {
    const memory_use after = memory_in_use();
    CHECK_EQUAL(after.driver_buffers, before.driver_buffers);
    if (after.host_bytes - before.host_bytes >= BUFFER_BYTES)
        fail_test(__FILE__, __LINE__, "%td bytes were not freed", after.host_bytes - before.host_bytes);
}

/* CELLFOLD_TEST_SEED plays other scripts. */
static uint64_t first_seed(void) {
    const char *seed = getenv("CELLFOLD_TEST_SEED");
    return seed ? strtoull(seed, NULL, 10) : 0;
}

static void check_hostile_calls(cellfold_context *context, int kind) {
    const double start = seconds_now();
    const uint64_t first = first_seed(), scripts = quick_run() ? 2 : on_gpu() ? 1000 : 30;
    transcript *notes = host_memory(sizeof *notes);
    uint8_t script[SCRIPT_BYTES];
    for (uint64_t seed = first; seed < first + scripts && has_time(start); seed++) {
        session s = new_session(context, script, kind, quick_run() ? 300 : seed % 4 == 3 ? 100000 : 5000);
        describe_case("seed %llu", (unsigned long long)seed);
        write_script(script, seed * (ANY_KIND + 1) + kind);
        CHECK_PLAYS(rehearse(&s, take_any_steps, notes));
        s.destroys_context = kind == ANY_KIND && seed % 4 == 1;
        if (s.destroys_context) CHECK_OK(create_like_the_tests(&s.context));
        CHECK_PLAYS(play(&s, take_any_steps));
    }
}

/* The handle is made, grows twice with a result in it, and then works on less. */
static void take_growing_steps(session *s) {
    const uint32_t largest = s->largest_count;
    s->largest_count = largest / 16;
    take_step(s, s->kind, 0, WORK);
    s->largest_count = largest / 2;
    take_step(s, s->kind, 0, pick(s, 2) ? RESERVE : WORK);
    s->largest_count = largest;
    take_step(s, s->kind, 0, WORK);
    s->largest_count = largest / 16;
    take_step(s, s->kind, 0, WORK);
}

/* Refuses one buffer, counted through all calls. */
typedef struct {
    shortage base;
    size_t least_bytes;
    int refused, counted;
} refusal;

static void begin_refusal(shortage *base) {
    const refusal *r = (refusal *)base;
    watch_buffers_from(r->least_bytes, r->refused - r->counted);
}

static int end_refusal(shortage *base) {
    refusal *r = (refusal *)base;
    const int before = r->counted;
    r->counted += stop_watching_buffers();
    return before < r->refused && r->refused <= r->counted;
}

static void check_failing_buffers(cellfold_context *context, int kind) {
    const double start = seconds_now();
    const uint64_t first = first_seed(), scripts = quick_run() ? 1 : on_gpu() ? 100 : 4;
    /* The curve's tables for the GPU have a fixed size, but are larger than other bookkeeping. */
    const size_t least_bytes = BUFFER_BYTES * (kind == KIND_hilbert && on_gpu() ? 8 : 1);
    transcript *notes = host_memory(sizeof *notes);
    uint8_t script[SCRIPT_BYTES];
    int failures = 0;
    for (uint64_t seed = first; seed < first + scripts && (!failures || has_time(start)); seed++) {
        const int is_large = seed % 4 == 3 && kind != KIND_neighbors && kind != KIND_structure; /* those take long */
        const uint32_t count = quick_run() ? (on_gpu() ? 500 : 5000) : is_large ? 100000 : 12000;
        session planned = new_session(context, script, kind, count), s;
        planned.is_tame = 1;
        write_script(script, seed);
        describe_case("seed %llu", (unsigned long long)seed);
        CHECK_PLAYS(rehearse(&planned, take_growing_steps, notes));
        s = planned;
        CHECK_PLAYS(play(&s, take_growing_steps)); /* starts the context's threads */
        for (int refused = 1; seed == first || has_time(start); refused++) {
            const memory_use before = memory_in_use();
            refusal r = {{begin_refusal, end_refusal}, least_bytes, refused, 0};
            describe_case("seed %llu, buffer %d", (unsigned long long)seed, refused);
            s = planned, s.shortage = &r.base;
            CHECK_PLAYS(play(&s, take_growing_steps));
            check_no_growth(before);
            failures += s.failures_survived;
            if (r.counted < refused) break;
        }
    }
    CHECK(failures > 0 || quick_run());
}

/* Leaves each call only this much more address space. */
typedef struct {
    shortage base;
    size_t spare_bytes;
    struct rlimit usual;
} address_cap;

static void begin_cap(shortage *base) {
    address_cap *cap = (address_cap *)base;
    size_t pages;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%zu", &pages) == 1 && fclose(file) == 0 && getrlimit(RLIMIT_AS, &cap->usual) == 0);
    const struct rlimit capped = {pages * sysconf(_SC_PAGESIZE) + cap->spare_bytes, cap->usual.rlim_max};
    CHECK(setrlimit(RLIMIT_AS, &capped) == 0);
}

static int end_cap(shortage *base) {
    CHECK(setrlimit(RLIMIT_AS, &((address_cap *)base)->usual) == 0);
    return 1;
}

static void take_one_step(session *s) { take_step(s, s->kind, 0, WORK); }

/* The least caps leave no room for threads either. Valgrind and the sanitizers need address space of their own. */
CPU_TEST(faults_calls_survive_an_address_space_cap) {
    if (quick_run() || !in_own_process("MALLOC_MMAP_THRESHOLD_=65536")) return;
    transcript *notes = host_memory(sizeof *notes);
    uint8_t script[SCRIPT_BYTES];
    int failures = 0;
    write_script(script, first_seed());
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        session planned = new_session(context, script, kind, kind == KIND_neighbors ? 50000 : 200000);
        planned.is_tame = 1;
        CHECK_PLAYS(rehearse(&planned, take_one_step, notes));
        for (size_t spare_bytes = 300000; spare_bytes < 10000000; spare_bytes *= 3) {
            address_cap cap = {{begin_cap, end_cap}, .spare_bytes = spare_bytes};
            session s = planned;
            describe_case("kind %d, %zu bytes to spare", kind, spare_bytes);
            s.shortage = &cap.base;
            CHECK_PLAYS(play(&s, take_one_step));
            failures += s.failures_survived;
        }
    }
    CHECK(failures >= KIND_COUNT);
}

#define TEST_KIND(name)                                                                     \
    TEST(faults_##name##_take_hostile_calls) { check_hostile_calls(context, KIND_##name); } \
    TEST(faults_##name##_survive_each_failed_buffer) { check_failing_buffers(context, KIND_##name); }
HANDLE_KINDS(TEST_KIND)

TEST(faults_mixed_handles_take_hostile_calls) { check_hostile_calls(context, ANY_KIND); }

GPU_TEST(faults_context_survives_its_failed_buffer) {
    const memory_use before = memory_in_use();
    cellfold_context *other = context;
    watch_buffers(1);
    const cellfold_status status = cellfold_context_create_cuda(-1, NULL, &other);
    stop_watching_buffers();
    CHECK_FAILS(status, CELLFOLD_ERROR_MEMORY, "GPU memory");
    CHECK(other == NULL);
    check_no_growth(before);
}

TEST(faults_fields_of_no_nodes_take_no_memory) {
    const cellfold_field field = {.size = sizeof field, .bytes = UINT32_MAX};
    cellfold_pointer_lists *lists;
    CHECK_OK(cellfold_pointer_lists_create(context, &lists));
    watch_buffers(1);
    const cellfold_status status = cellfold_pointer_lists_read_fields(lists, &field, 1);
    CHECK_EQUAL(stop_watching_buffers(), 0);
    CHECK_OK(status);
    cellfold_pointer_lists_destroy(lists);
}

typedef struct {
    pthread_t thread;
    uint8_t script[SCRIPT_BYTES];
    transcript notes;
    session session;
    const char *violation;
} player;

static void *play_on_own_context(void *data) {
    player *p = data;
    p->violation = create_like_the_tests(&p->session.context) ? "no context" : play(&p->session, take_any_steps);
    return NULL;
}

TEST(faults_sixteen_threads_use_sixteen_contexts) {
    enum { THREADS = 16 };
    player *players = host_memory(THREADS * sizeof *players);
    int started = 0;
    for (int t = 0; t < THREADS; t++) {
        player *p = players + t;
        /* Each context loads its own kernels, so on the GPU a thread keeps to one kind of handle. */
        p->session = new_session(NULL, p->script, on_gpu() ? t % KIND_COUNT : ANY_KIND, quick_run() ? 300 : 100000);
        p->session.destroys_context = 1;
        if (on_gpu() || quick_run()) p->session.script_bytes = SCRIPT_BYTES / 4;
        write_script(p->script, first_seed() + t);
        CHECK_PLAYS(rehearse(&p->session, take_any_steps, &p->notes));
    }
    while (started < THREADS && !pthread_create(&players[started].thread, NULL, play_on_own_context, players + started))
        started++;
    for (int t = 0; t < started; t++) pthread_join(players[t].thread, NULL);
    CHECK_EQUAL(started, THREADS);
    for (int t = 0; t < THREADS; t++) {
        describe_case("thread %d", t);
        CHECK_PLAYS(players[t].violation);
    }
}

/* A round plays the script from one of a few places, hostile values and all, through every kind of handle. */
static void take_many_steps(session *s) {
    enum { PLACES = 4, WARM_ROUNDS = 3 * PLACES };
    const uint64_t rounds =
        quick_run() ? 2 * WARM_ROUNDS : (getenv("CELLFOLD_TEST_LARGE") ? 1000000 : 5000) / KIND_COUNT + 1;
    const double start = seconds_now();
    memory_use warm = {0};
    for (uint64_t round = 0; round < rounds && (round < WARM_ROUNDS + PLACES || has_time(start)); round++) {
        if (round == WARM_ROUNDS) warm = memory_in_use();
        s->script_at = round % PLACES * 50, s->is_tame = round % PLACES == 0;
        for (int kind = 0; kind < KIND_COUNT; kind++) take_step(s, kind, 0, WORK);
        if (round < WARM_ROUNDS || round % PLACES != PLACES - 1) continue;
        REQUIRE(s, memory_in_use().driver_buffers == warm.driver_buffers);
        REQUIRE(s, memory_in_use().host_bytes - warm.host_bytes < BUFFER_BYTES);
    }
}

TEST(faults_many_steps_keep_memory_flat) {
    uint8_t script[SCRIPT_BYTES];
    session s = new_session(context, script, ANY_KIND, 30);
    write_script(script, first_seed());
    CHECK_PLAYS(play(&s, take_many_steps));
}
