// CUB's sorts. They are compiled apart from the benchmarks, since that is slow.
#pragma once

#include <cstddef>

// As in CUB, a call without a workspace only says how many bytes it needs.
template <class Key>
void cub_radix_sort(void *workspace, size_t &bytes, const Key *keys, Key *sorted, const unsigned *values,
                    unsigned *moved, unsigned count, int bits);
void cub_segmented_sort(void *workspace, size_t &bytes, const unsigned *keys, unsigned *sorted, unsigned count,
                        unsigned segments, const unsigned *offsets);
void cub_segmented_sort_pairs(void *workspace, size_t &bytes, const unsigned *keys, unsigned *sorted,
                              const unsigned *values, unsigned *moved, unsigned count, unsigned segments,
                              const unsigned *offsets);
// Keys of 17 bits in segments of 1000 or 5000, with a kernel compiled for each length.
void cub_block_radix_sort(const unsigned *keys, unsigned *sorted, unsigned segments, unsigned length);
