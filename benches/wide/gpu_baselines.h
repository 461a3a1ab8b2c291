// The baselines of the GPU's cases. Each takes arrays in GPU memory unless it says otherwise, and gives its least time
// with a wait, or 0 if it cannot take the case.
#pragma once

#include <cellfold.h>

#include <cstdint>
#include <vector>

// Triples of f32 in a box of this many cells from zero.
double gpu_cells_us(const void *triples, uint32_t count, const int (&cells)[3], float width);
// Triples in a periodic cube, with a cutoff of 1.
double gpu_neighbors_us(const void *triples, uint32_t count, float side);
// Triples on the host, none of them negative.
double gpu_hilbert_us(const float *triples, uint32_t count);
double gpu_sort_us(const cellfold_sort &sort, const cellfold_segments &segments);
double gpu_apply_us(const cellfold_order &order, const std::vector<cellfold_array> &arrays);
