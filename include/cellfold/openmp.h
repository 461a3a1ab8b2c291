/* Runs Cellfold's host work on your OpenMP threads. Compile with OpenMP on.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Prefer this to the context's own threads in an OpenMP program: under OMP_PROC_BIND, threads that the pinned main
 * thread starts all share its one core. */
#ifndef CELLFOLD_OPENMP_H
#define CELLFOLD_OPENMP_H

#include <cellfold.h>
#include <omp.h>

static inline void cellfold_openmp_parallel_for(void *user, size_t count, cellfold_task task, void *data) {
    (void)user;
#pragma omp parallel for schedule(dynamic, 1)
    for (size_t i = 0; i < count; i++) task(i, data);
}

/* Makes the context use as many threads as a parallel region started here would have. */
static inline cellfold_status cellfold_context_use_openmp(cellfold_context *context) {
    return cellfold_context_set_threads(context, (uint32_t)omp_get_max_threads(), cellfold_openmp_parallel_for, NULL);
}

#endif
