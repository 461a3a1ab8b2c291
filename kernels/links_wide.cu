// The list kernels for 64-bit links.
using RawLink = unsigned long long;

#include "links_flatten.cuh"
#include "links_link.cuh"
