// The list kernels for 32-bit links.
using RawLink = unsigned;

#include "links_flatten.cuh"
#include "links_link.cuh"
