// Cell lists, and loops over the neighbors in them. Part of cellfold.hpp.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef CELLFOLD_CPP_CELLS_HPP
#define CELLFOLD_CPP_CELLS_HPP

#include <cellfold/visit.h>

#include <cellfold/cpp/geometry.hpp>

namespace cellfold {

using cell_options = cellfold_cells_options;

// What a search meets.
template <class T>
struct neighbor {
    // In your numbering.
    std::uint32_t index;
    // From the center to the neighbor's image.
    T separation[3];
    T distance_squared;
};

// Finds the particles strictly within a cell list's width, with no stored pairs. It holds until the next build. Copy it
// to where the context's memory can be read: into a kernel or a device lambda for a CUDA context.
template <class T>
class search {
  public:
    search(const cellfold_cells_view &view, double width) : view_(view), limit_(T(width * width)) {}

    // A rank is a place in cell order, from 0. Going by rank keeps neighbors in the cache.
    CELLFOLD_ANYWHERE std::uint32_t size() const { return view_.count; }
    CELLFOLD_ANYWHERE std::uint32_t particle(std::uint32_t rank) const { return view_.index[rank]; }

    // Calls `visit(neighbor)` around the particle at `rank`, for its own images too but not for itself.
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
    template <class Visit>
    CELLFOLD_ANYWHERE void around_rank(std::uint32_t rank, Visit &&visit) const {
        cellfold_visitor visitor;
        if (cellfold_visit_particle(&visitor, &view_, rank)) run(visitor, visit);
    }

    // The same around any position. One that is not finite meets nothing.
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
    template <class Visit>
    CELLFOLD_ANYWHERE void around_position(double x, double y, double z, Visit &&visit) const {
        cellfold_visitor visitor;
        if (cellfold_visit_position(&visitor, &view_, x, y, z)) run(visitor, visit);
    }

  private:
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
    template <class Visit>
    __attribute__((always_inline)) CELLFOLD_ANYWHERE void run(cellfold_visitor &visitor, Visit &visit) const {
        CELLFOLD_FOR_EACH (&visitor) {
            neighbor<T> met;
            if constexpr (std::is_same_v<T, float>) {
                met.distance_squared = cellfold_visitor_separation_f32(&visitor, met.separation);
            } else {
                met.distance_squared = cellfold_visitor_separation(&visitor, met.separation);
            }
            if (met.distance_squared < limit_) met.index = view_.index[visitor.rank], visit(met);
        }
    }

    cellfold_cells_view view_;
    T limit_;
};

class cell_list : public detail::handle<cellfold_cells, cellfold_cells_destroy, cellfold_cells_bytes_held> {
  public:
    cell_list(const context &on, double width, const cell_options &options = {})
        : handle(on, cellfold_cells_create, width, detail::address(detail::sized(options))),
          width_(width),
          keeps_positions_(options.keep_positions) {}

    template <class T>
    void reserve(std::size_t count) {
        check(cellfold_cells_reserve(get(), count, detail::scalar_of<T>()));
    }

    void build(const points &positions, const box &within = {}) {
        check(cellfold_cells_build(get(), positions.on(context_), &within));
        from_ids_ = false;
    }

    // Bins by your own uint32_t cell ids, which needs `cell_counts`. Only `keep_positions` needs the points.
    template <class Ids>
    void build_from_ids(const Ids &ids, const points *positions = nullptr) {
        auto given = context_.reach("ids", ids);
        const cellfold_points *kept = positions ? positions->on(context_) : nullptr;
        check(cellfold_cells_build_from_ids(get(), given.data(), 0, given.size(), kept));
        from_ids_ = true;
    }

    // The particles of each slot, until the next build.
    rows<std::uint32_t> cells() const {
        cellfold_cells_view result = view();
        return {lend(result.start, result.slot_count + std::size_t(1)), lend(result.index, result.count),
                result.index_base};
    }

    // With `keep_slots`, each particle's slot.
    span<const std::uint32_t> slots() const { return lend(view().slot, view().count); }

    // Needs `keep_positions`. Distances are in T, which is double, or float for float points.
    template <class T = double>
    search<T> neighbors() const {
        cellfold_cells_view result = view();
        if (!keeps_positions_) detail::refuse("options.keep_positions is 0, but a search needs positions; set it to 1");
        if (width_ == 0) detail::refuse("width is 0, but a search needs a cutoff; give it as the width");
        if (from_ids_) detail::refuse("the list was built from ids, so it cannot be searched; build it from points");
        if (std::is_same_v<T, float> && result.scalar != CELLFOLD_F32)
            detail::refuse("points are double; search in double");
        if (result.layout_version != CELLFOLD_LAYOUT_VERSION) detail::refuse("the headers do not match the library");
        return {result, width_};
    }

    cellfold_cells_view view() const { return view_by(cellfold_cells_get_view); }

  private:
    double width_;
    bool keeps_positions_, from_ids_ = false;
};

}  // namespace cellfold

#endif
