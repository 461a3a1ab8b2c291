// Copies a few bytes to pinned memory. They reach the host sooner this way than through a copy engine.
#include "runtime_job.h"

extern "C" __global__ void post_bytes(PostJob job) {
    for (uint32_t at = threadIdx.x; at < job.bytes; at += blockDim.x) job.to[at] = job.from[at];
}
