// Cellfold for C++17: owning handles, exceptions and ranges around cellfold.h, which documents each option.
// SPDX-License-Identifier: MIT OR Apache-2.0
//
//     cellfold::neighbor_list list(cellfold::context::cpu(8), cutoff);
//     list.build(cellfold::points(atoms, &atom::position), cellfold::periodic_box(lx, ly, lz));
//     for (std::uint32_t j : list.rows()[i]) add_force(i, j);
//
// An array is anything contiguous with data() and size(), or a built-in array, in the context's memory. Option structs
// are those of the C API: start from {}, and leave `size` alone. A handle's get() serves any call of the C API.
#ifndef CELLFOLD_HPP
#define CELLFOLD_HPP

#include <cellfold/cpp/cells.hpp>
#include <cellfold/cpp/links.hpp>
#include <cellfold/cpp/neighbors.hpp>
#include <cellfold/cpp/orders.hpp>
#include <cellfold/cpp/partition.hpp>

#endif
