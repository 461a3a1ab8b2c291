// The library among the host's CUDA contexts and memory, and after they are lost.
#include <cuda.h>
#include <dlfcn.h>

#include <cstdlib>

#include "cells/scene.h"
#include "support/streams.cuh"

// The tests link no driver, so that they start on a machine without one.
template <class... Arguments>
static void driver(const char *function, Arguments... arguments) {
    void *address = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), function);
    CHECK(address);
    CHECK_EQUAL(reinterpret_cast<int (*)(Arguments...)>(address)(arguments...), 0);
}

static CUcontext current_context() {
    CUcontext current;
    driver("cuCtxGetCurrent", &current);
    return current;
}

static scene small_scene() {
    scene input = new_scene(1, 0);
    fill_scene(&input, PERIODIC_BOX, {SHUFFLED, 9000, 1, {12, 12, 12}});
    return input;
}

static void check_it_works(cellfold_context *context) {
    const size_t mark = begin_scope();
    const CUcontext before = current_context();
    check_scene(context, small_scene());
    end_scope(mark);
    CHECK(current_context() == before);
}

GPU_TEST(context_leaves_the_current_one_as_found) {
    const CUcontext hosts = current_context();
    cellfold_context *made;
    driver("cuCtxSetCurrent", CUcontext(nullptr));
    CHECK_OK(cellfold_context_create_cuda(0, cudaStreamPerThread, &made));
    check_it_works(made), check_it_works(context);
    cellfold_context_destroy(made);
    CHECK(current_context() == nullptr);
    driver("cuCtxSetCurrent", hosts);
}

GPU_TEST(context_in_a_cuda_context_of_the_hosts_own) {
    CUcontext own, owner;
    CUstream stream;
    cellfold_context *from_current, *from_stream;
    const CUcontext before = current_context();
    driver("cuCtxCreate_v2", &own, 0u, 0);
    driver("cuStreamCreate", &stream, 1u);
    CHECK_OK(cellfold_context_create_cuda(-1, NULL, &from_current));
    check_it_works(from_current), check_it_works(context);
    driver("cuCtxPopCurrent_v2", &owner);
    CHECK_OK(cellfold_context_create_cuda(-1, stream, &from_stream));
    CHECK_FAILS(cellfold_context_set_stream(context, stream), CELLFOLD_ERROR_ARGUMENT, "another CUDA context");
    for (cellfold_context *made : {from_current, from_stream}) {
        void *memory;
        check_it_works(made);
        CHECK_OK(cellfold_allocate(made, 4, &memory));
        driver("cuPointerGetAttribute", &owner, CU_POINTER_ATTRIBUTE_CONTEXT, memory);
        CHECK(owner == own);
        cellfold_free(made, memory), cellfold_context_destroy(made);
    }
    CHECK(current_context() == before);
    driver("cuCtxDestroy_v2", own);
}

static cellfold_points triples_at(const float *xyz, uint64_t count) {
    return {sizeof(cellfold_points), CELLFOLD_F32, count, xyz, xyz + 1, xyz + 2, 0};
}

GPU_TEST(context_takes_only_memory_that_the_gpu_reaches) {
    static const float pageable[] = {0, 0, 0, 5, 0, 0};
    const cudaStream_t stream = use_new_stream(context);
    float *pinned, *pooled;
    int reaches_pageable;
    cellfold_cells *cells;
    CHECK_OK(cellfold_cells_create(context, 1, NULL, &cells));
    CHECK_CUDA(cudaDeviceGetAttribute(&reaches_pageable, cudaDevAttrPageableMemoryAccess, 0));
    CHECK_CUDA(cudaMallocHost(&pinned, sizeof pageable));
    CHECK_CUDA(cudaMallocAsync(&pooled, sizeof pageable, stream));
    for (float *to : {pinned, pooled}) CHECK_CUDA(cudaMemcpyAsync(to, pageable, 24, cudaMemcpyDefault, stream));
    for (const float *xyz : {pageable, static_cast<const float *>(pinned), static_cast<const float *>(pooled)}) {
        const cellfold_points points = triples_at(xyz, 2);
        const cellfold_status status = settled(context, cellfold_cells_build(cells, &points, NULL));
        if (xyz == pageable && !reaches_pageable) {
            CHECK_FAILS(status, CELLFOLD_ERROR_ARGUMENT, "which the GPU cannot reach");
        } else {
            CHECK_OK(status);
            CHECK_EQUAL(fetch_view(context, cells_view(cells)).grid->axes[0].cells, 5);
        }
    }
    const cellfold_points too_many = triples_at(static_cast<float *>(context_memory(context, 24)), 1000000000);
    CHECK_FAILS(cellfold_cells_build(cells, &too_many, NULL), CELLFOLD_ERROR_ARGUMENT, "its allocation ends after");
    cellfold_cells_destroy(cells);
    CHECK_CUDA(cudaFreeAsync(pooled, stream));
    CHECK_CUDA(cudaFreeHost(pinned));
}

// As when a solver library captures its own stream while the host sets Cellfold up.
GPU_TEST(context_spares_a_capture_on_another_stream) {
    cudaStream_t captured;
    CHECK_CUDA(cudaStreamCreateWithFlags(&captured, cudaStreamNonBlocking));
    const cudaStream_t stream = use_new_stream(context);
    capture_graph(captured, [&] {
        cellfold_context *made;
        const cellfold_status status = cellfold_context_create_cuda(-1, stream, &made);
        if (status == CELLFOLD_OK) check_it_works(made), cellfold_context_destroy(made);
        return status;
    });
}

static cellfold_context *last_context;
static cellfold_cells *last_cells;

// Destructor functions run after the exit handlers with which the driver shuts down.
__attribute__((destructor)) static void destroy_after_the_driver() {
    cellfold_cells_destroy(last_cells), cellfold_context_destroy(last_context);
}

// It ends its process itself, since the runner's own contexts are lost too.
GPU_TEST(context_survives_a_reset_and_the_end_of_the_process) {
    if (!in_own_process(NULL)) return;
    const cellfold_points none = triples_at(NULL, 0);
    scene input = small_scene();
    cellfold_context *lost, *fresh;
    CHECK_OK(cellfold_context_create_cuda(0, NULL, &lost));
    cellfold_cells *lost_cells = create_for_scene(lost, &input);
    CHECK_OK(build_scene(lost, lost_cells, &input));
    CHECK_CUDA(cudaSetDevice(0));
    CHECK_CUDA(cudaDeviceReset());
    CHECK_FAILS(cellfold_context_synchronize(lost), CELLFOLD_ERROR_FATAL, "reset");
    // The new memory may lie at the addresses of the old, which destroying must then leave alone.
    CHECK_OK(cellfold_context_create_cuda(0, NULL, &fresh));
    cellfold_cells *cells = create_for_scene(fresh, &input);
    CHECK_OK(build_scene(fresh, cells, &input));
    CHECK_FAILS(cellfold_cells_build(lost_cells, &none, NULL), CELLFOLD_ERROR_FATAL, "reset");
    cellfold_cells_destroy(lost_cells), cellfold_context_destroy(lost);
    check_built_scene(fresh, cells, &input);
    last_context = fresh, last_cells = cells;
    std::exit(0);
}
