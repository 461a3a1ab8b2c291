/* The library as a guest: the host's threads, forks and floating-point mode. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "cells/scene.h"

/* Large enough to be shared among threads. */
static scene large_scene(void) {
    scene input = new_scene(0.1, 0);
    input.scalar = CELLFOLD_F32;
    fill_scene(&input, TRICLINIC, (particle_system){SHUFFLED, 200000, 3, {40, 40, 40}});
    scatter_scene(&input, 3, 4, 2);
    return input;
}

typedef struct {
    cellfold_context *context;
    cellfold_cells *cells;
    scene input;
} built_list;

static void rebuild(const built_list *list) {
    CHECK_OK(build_scene(list->context, list->cells, &list->input));
    check_built_scene(list->context, list->cells, &list->input);
}

static built_list build_large(cellfold_context *context) {
    built_list list = {context, NULL, large_scene()};
    list.cells = create_for_scene(context, &list.input);
    rebuild(&list);
    return list;
}

static void use_in_child(void *data) {
    built_list *list = data;
    if (on_gpu()) {
        cellfold_context *made;
        const cellfold_points none = {.size = sizeof none};
        CHECK_FAILS(cellfold_cells_build(list->cells, &none, NULL), CELLFOLD_ERROR_UNAVAILABLE, "fork");
        CHECK_FAILS(cellfold_context_synchronize(list->context), CELLFOLD_ERROR_UNAVAILABLE, "fork");
        CHECK_FAILS(cellfold_context_create_cuda(-1, NULL, &made), CELLFOLD_ERROR_UNAVAILABLE, "fork");
    } else {
        rebuild(list);
    }
    cellfold_cells_destroy(list->cells);
    cellfold_context_destroy(list->context);
}

TEST(context_in_the_child_of_a_fork) {
    built_list list = build_large(context);
    check_in_fork(use_in_child, &list);
    rebuild(&list);
    cellfold_cells_destroy(list.cells);
}

static int thread_count(void) {
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    for (struct dirent *entry; (entry = readdir(tasks));) count += entry->d_name[0] != '.';
    closedir(tasks);
#ifdef __SANITIZE_THREAD__
    count -= count > 1; /* ThreadSanitizer starts one of its own beside the first */
#endif
    return count;
}

static void backwards_for(void *calls, size_t count, cellfold_task task, void *data) {
    ++*(int *)calls;
    while (count--) task(count, data);
}

HOST_TEST(context_starts_threads_only_when_they_help) {
    if (!in_own_process(NULL)) return;
    scene large = large_scene(), small = large;
    int calls = 0;
    small.count = 500;
    CHECK_OK(cellfold_context_create_cpu(3, &context));
    check_scene(context, small);
    CHECK_EQUAL(thread_count(), 1);

    CHECK_OK(cellfold_context_set_threads(context, 5, backwards_for, &calls));
    check_scene(context, small);
    CHECK_EQUAL(calls, 0);
    check_scene(context, large);
    CHECK(calls > 0 && thread_count() == 1);

    CHECK_OK(cellfold_context_set_threads(context, 3, NULL, NULL));
    check_scene(context, large);
    CHECK_EQUAL(thread_count(), 3);
    end_scope(0);
    cellfold_context_destroy(context);
}

typedef struct {
    cellfold_cells *cells;
    cellfold_points points;
    const cellfold_box *box;
    cellfold_status status;
} threaded_build;

static void *build_repeatedly(void *data) {
    threaded_build *build = data;
    for (int turn = 0; turn < (quick_run() ? 1 : 5) && build->status == CELLFOLD_OK; turn++)
        build->status = cellfold_cells_build(build->cells, &build->points, build->box);
    return NULL;
}

TEST(context_each_on_a_thread_of_its_own) {
    enum { THREADS = 3 };
    scene input = large_scene();
    pthread_t threads[THREADS];
    threaded_build builds[THREADS];
    for (int t = 0; t < THREADS; t++) {
        cellfold_context *own;
        CHECK_OK(on_gpu() ? cellfold_context_create_cuda(-1, NULL, &own) : cellfold_context_create_cpu(t + 1, &own));
        builds[t] = (threaded_build){create_for_scene(own, &input), scene_points(context, &input), &input.box, 0};
        cellfold_context_destroy(own);
    }
    for (int t = 0; t < THREADS; t++) CHECK(pthread_create(&threads[t], NULL, build_repeatedly, &builds[t]) == 0);
    for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
    for (int t = 0; t < THREADS; t++) {
        CHECK_OK(builds[t].status);
        check_built_scene(context, builds[t].cells, &input);
        cellfold_cells_destroy(builds[t].cells);
    }
}

/* Rounds up, flushes denormals, and traps as gfortran's -ffpe-trap does. Gives the mode as the processor took it. */
static fenv_t enter_hostile_mode(void) {
    fenv_t mode;
    fesetround(FE_UPWARD), feclearexcept(FE_ALL_EXCEPT), feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    fegetenv(&mode);
#if defined(__x86_64__)
    mode.__mxcsr |= 0x8040;
#elif defined(__aarch64__)
    mode.__fpcr |= 1 << 24;
#endif
    fesetenv(&mode), fegetenv(&mode);
    return mode;
}

static int is_same_mode(const fenv_t *a, const fenv_t *b) {
#if defined(__x86_64__)
    return a->__mxcsr == b->__mxcsr;
#else
    return memcmp(a, b, sizeof *a) == 0;
#endif
}

/* A scheduler is called in the host's mode, and its tasks leave that as it is. */
static void hostile_for(void *kept, size_t count, cellfold_task task, void *data) {
    fenv_t before, after;
    fegetenv(&before);
    const fenv_t hostile = enter_hostile_mode();
    for (size_t i = 0; i < count; i++) task(i, data);
    fegetenv(&after), fesetenv(&before);
    *(int *)kept &= is_same_mode(&hostile, &before) && is_same_mode(&hostile, &after);
}

TEST(context_ignores_and_keeps_the_floating_point_mode) {
    scene input = large_scene();
    orthogonal_box(&input, 4.1, 4.3, 0, 1);
    input.options.cell_counts[0] = input.options.cell_counts[1] = 40;
    input.positions[7][0] = -1e-42f;
    cellfold_points points = scene_points(context, &input);
    cellfold_cells *cells = create_for_scene(context, &input);
    const double kept_x = input.positions[9][0];
    input.positions[9][0] = NAN;
    const cellfold_points bad = scene_points(context, &input);
    input.positions[9][0] = kept_x;
    for (int scheduled = 0, kept = 1; scheduled < 2; scheduled++) {
        fenv_t usual, after;
        if (scheduled) CHECK_OK(cellfold_context_set_threads(context, 2, hostile_for, &kept));
        fegetenv(&usual);
        const fenv_t hostile = enter_hostile_mode();
        const cellfold_status refused = settled(context, cellfold_cells_build(cells, &bad, &input.box));
        const cellfold_status built = cellfold_cells_build(cells, &points, &input.box);
        fegetenv(&after), fesetenv(&usual);
        CHECK_FAILS(refused, CELLFOLD_ERROR_DATA, "point 9 ");
        CHECK_OK(built);
        CHECK(kept && is_same_mode(&hostile, &after));
        CHECK_EQUAL(check_built_scene(context, cells, &input).slot[7] % 40, 39);
    }
    cellfold_cells_destroy(cells);
}
