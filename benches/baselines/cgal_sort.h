// CGAL's hilbert_sort, which moves the points themselves.
#pragma once

#include <cstddef>

// The least time of `runs` in microseconds; or 0 if CGAL, or for several threads TBB, was not installed at the build.
double cgal_hilbert_sort_us(const float *xyz, size_t count, int threads, int runs);
