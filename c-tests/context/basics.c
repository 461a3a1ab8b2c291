/* Versions, memory, errors and the order of destruction. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "cells/scene.h"

HOST_TEST(context_version_matches_the_header) {
    char wanted[40];
    sprintf(wanted, "%d.%d.%d", CELLFOLD_VERSION_MAJOR, CELLFOLD_VERSION_MINOR, CELLFOLD_VERSION_PATCH);
    CHECK(strcmp(cellfold_version(), wanted) == 0);
}

HOST_TEST(context_without_a_gpu_says_why) {
    if (!in_own_process("CUDA_VISIBLE_DEVICES=")) return;
    const char *cause = cellfold_cuda_version() ? "CUDA driver" : "built without CUDA";
    uint32_t count = 1;
    cellfold_context *made = (cellfold_context *)&count;
    CHECK_FAILS(cellfold_cuda_device_count(&count), CELLFOLD_ERROR_UNAVAILABLE, cause);
    CHECK_FAILS(cellfold_context_create_cuda(0, NULL, &made), CELLFOLD_ERROR_UNAVAILABLE, cause);
    CHECK(count == 0 && made == NULL);
    CHECK_OK(cellfold_context_create_cpu(0, &made));
    cellfold_context_destroy(made);
}

GPU_TEST(context_devices_are_counted_and_checked) {
    uint32_t count;
    cellfold_context *made;
    CHECK_OK(cellfold_cuda_device_count(&count));
    CHECK(count >= 1 && cellfold_cuda_version() >= 12);
    CHECK_FAILS(cellfold_context_create_cuda((int32_t)count, NULL, &made), CELLFOLD_ERROR_ARGUMENT, "device is");
    CHECK_FAILS(cellfold_context_create_cuda(-2, NULL, &made), CELLFOLD_ERROR_ARGUMENT, "device is -2");
}

TEST(context_bad_arguments) {
    const cellfold_status argument = CELLFOLD_ERROR_ARGUMENT;
    void *memory = context_memory(context, 8), *other;
    cellfold_context *made;
    CHECK_FAILS(cellfold_context_create_cpu(1, NULL), argument, "context is NULL");
    CHECK_FAILS(cellfold_context_create_cpu((uint32_t)-1, &made), CELLFOLD_ERROR_LIMIT, "threads is 4294967295");
    CHECK_FAILS(cellfold_cuda_device_count(NULL), argument, "count is NULL");
    CHECK_FAILS(cellfold_context_synchronize(NULL), argument, "context is NULL");
    CHECK_FAILS(cellfold_context_set_threads(NULL, 1, NULL, NULL), argument, "context is NULL");
    CHECK_FAILS(cellfold_context_set_stream(NULL, NULL), argument, "context is NULL");
    CHECK_FAILS(cellfold_context_status_word(context, NULL), argument, "word is NULL");
    CHECK_FAILS(cellfold_allocate(context, 8, NULL), argument, "memory is NULL");
    CHECK_FAILS(cellfold_allocate(NULL, 8, &other), argument, "context is NULL");
    CHECK_FAILS(cellfold_upload(context, NULL, 8, memory), argument, "from_host is NULL");
    CHECK_FAILS(cellfold_upload(context, &other, 8, NULL), argument, "to is NULL");
    CHECK_FAILS(cellfold_download(context, NULL, 8, &other), argument, "from is NULL");
    CHECK_FAILS(cellfold_download(context, memory, 8, NULL), argument, "to_host is NULL");
    if (!on_gpu()) CHECK_FAILS(cellfold_context_set_stream(context, NULL), argument, "a CPU context has no stream");
    cellfold_context_destroy(NULL);
}

/* Up to a kilobyte comes from the GPU by another way. */
TEST(context_downloads_just_the_bytes_asked_for) {
    unsigned char given[1100], found[1100];
    for (size_t at = 0; at < sizeof given; at++) given[at] = 1 + at % 251;
    const unsigned char *memory = to_context(context, given, sizeof given);
    for (size_t bytes = 1; bytes < 1030; bytes += bytes < 1020 ? 170 : 1) {
        memset(found, 0, sizeof found);
        CHECK_OK(cellfold_download(context, memory + 3, bytes, found + 1));
        CHECK_BYTES(found + 1, given + 3, bytes);
        CHECK(found[0] == 0 && found[bytes + 1] == 0);
    }
}

TEST(context_memory_comes_and_goes) {
    void *memory = context;
    CHECK_FAILS(cellfold_allocate(context, (size_t)1 << 60, &memory), CELLFOLD_ERROR_MEMORY, "1152921504606846976");
    CHECK(memory == NULL);
    memory = context;
    CHECK_OK(cellfold_allocate(context, 0, &memory));
    CHECK(memory == NULL);
    CHECK_OK(cellfold_upload(context, NULL, 0, memory));
    CHECK_OK(cellfold_download(context, memory, 0, NULL));
    cellfold_free(context, memory);
    char *text = to_context(context, "cell lists", 11);
    CHECK_OK(cellfold_upload(context, "fold", 5, text + 4));
    CHECK_BYTES(to_host(context, text, 9), "cellfold", 9);
}

/* Cleanup after a failure must not replace the message that the host is about to print. */
HOST_TEST(context_cleanup_keeps_the_last_error) {
    CHECK_FAILS(cellfold_cuda_device_count(NULL), CELLFOLD_ERROR_ARGUMENT, "count is NULL");
    cellfold_free(NULL, NULL), cellfold_cells_destroy(NULL), cellfold_context_destroy(NULL);
    CHECK(strstr(cellfold_last_error(), "count is NULL"));
}

static void *fail_elsewhere(void *was_empty) {
    *(int *)was_empty = *cellfold_last_error() == 0 && cellfold_context_synchronize(NULL) != CELLFOLD_OK;
    return NULL;
}

HOST_TEST(context_each_thread_has_its_own_message) {
    pthread_t thread;
    int was_empty = 0;
    CHECK_FAILS(cellfold_cuda_device_count(NULL), CELLFOLD_ERROR_ARGUMENT, "count is NULL");
    CHECK(pthread_create(&thread, NULL, fail_elsewhere, &was_empty) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(was_empty && strstr(cellfold_last_error(), "count is NULL"));
}

TEST(context_and_handles_go_in_any_order) {
    static const int orders[][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    scene input = new_scene(1, 0);
    fill_scene(&input, NO_BOX, (particle_system){SHUFFLED, quick_run() ? 500 : 40000, 1, {20, 20, 20}});
    const cellfold_points points = scene_points(context, &input);
    for (int order = 0; order < 6; order++) {
        cellfold_context *made;
        CHECK_OK(on_gpu() ? cellfold_context_create_cuda(-1, NULL, &made) : cellfold_context_create_cpu(2, &made));
        cellfold_cells *lists[2] = {create_for_scene(made, &input), create_for_scene(made, &input)};
        for (int step = 0; step < 3; step++) {
            const int which = orders[order][step];
            if (which == 2) cellfold_context_destroy(made);
            if (which < 2) cellfold_cells_destroy(lists[which]), lists[which] = NULL;
            cellfold_cells *left = lists[0] ? lists[0] : lists[1];
            if (!left) continue;
            CHECK_OK(cellfold_cells_build(left, &points, NULL));
            check_built_scene(context, left, &input);
        }
    }
}
