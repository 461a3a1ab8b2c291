// For cooperative kernels, whose blocks all run at once and share loops.
#pragma once

#include <cooperative_groups.h>

#include "common.cuh"

__device__ inline u32 grid_thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline u32 grid_threads() { return gridDim.x * blockDim.x; }
__device__ inline void sync_grid() { cooperative_groups::this_grid().sync(); }
