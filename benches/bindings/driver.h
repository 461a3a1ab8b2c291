/* Times a job through a binding and from C, in turns, in one process and on the same data: tiny, then large. */
#ifndef DRIVER_H
#define DRIVER_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Every job runs on one thread. Cells and neighbors use a width of 1 in a periodic cube; the sort takes a copy of
 * the first `count` floats, in place, and gives their order. */
enum { JOB_CELLS, JOB_NEIGHBORS, JOB_HILBERT, JOB_SORT };

/* Does the job for `count` xyz triples, and returns the last index of its result, counted from 0. */
typedef int32_t (*binding_call)(void *user, int32_t job, const float *xyz, int32_t count, double side);

void compare_with_c(const char *language, int32_t job, binding_call call, void *user);

#ifdef __cplusplus
}
#endif

#endif
