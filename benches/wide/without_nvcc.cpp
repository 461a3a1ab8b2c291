// A library that is built without nvcc has no GPU cases to ask for these.
#include "gpu_baselines.h"

double gpu_cells_us(const void *, uint32_t, const int (&)[3], float) { return 0; }
double gpu_neighbors_us(const void *, uint32_t, float) { return 0; }
double gpu_hilbert_us(const float *, uint32_t) { return 0; }
double gpu_sort_us(const cellfold_sort &, const cellfold_segments &) { return 0; }
double gpu_apply_us(const cellfold_order &, const std::vector<cellfold_array> &) { return 0; }
