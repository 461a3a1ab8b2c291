// Neighbor lists. Part of cellfold.hpp.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef CELLFOLD_CPP_NEIGHBORS_HPP
#define CELLFOLD_CPP_NEIGHBORS_HPP

#include <cellfold/cpp/geometry.hpp>
#include <optional>

namespace cellfold {

using neighbor_options = cellfold_neighbors_options;

// Which particles get rows, and which are neighbors. By default every point is both.
struct neighbor_sets {
    // Only this many of the first points get rows; the rest are ghosts.
    std::optional<std::size_t> owned_count;
    // Neighbors come from this set alone.
    std::optional<points> others;
};

// Results hold until the next build or update. Arrays that the options do not keep are empty.
class neighbor_list
    : public detail::handle<cellfold_neighbors, cellfold_neighbors_destroy, cellfold_neighbors_bytes_held> {
  public:
    neighbor_list(const context &on, double cutoff, const neighbor_options &options = {})
        : handle(on, cellfold_neighbors_create, cutoff, detail::address(detail::sized(options))) {}

    // Fixes the room, so that on the GPU a build or a refresh never waits. The host then does not learn the number of
    // entries, so the arrays below span the whole room, and the offsets say how much of it is used.
    template <class T>
    void reserve(std::size_t count, std::size_t pair_count) {
        check(cellfold_neighbors_reserve(get(), count, detail::scalar_of<T>(), pair_count));
        room_ = pair_count;
    }

    void build(const points &positions, const box &within = {}, const neighbor_sets &sets = {}) {
        call(cellfold_neighbors_build, positions, within, sets);
    }

    // Builds unless the skin still covers every move. Returns whether it built.
    bool update(const points &positions, const box &within = {}, const neighbor_sets &sets = {}) {
        std::uint32_t built;
        call(cellfold_neighbors_update, positions, within, sets, &built);
        return built;
    }

    // An update that does not ask whether it built, and so need not wait for the GPU.
    void refresh(const points &positions, const box &within = {}, const neighbor_sets &sets = {}) {
        call(cellfold_neighbors_update, positions, within, sets, nullptr);
    }

    // Whether an update would build.
    bool is_stale(const points &positions, const box &within = {}, const neighbor_sets &sets = {}) const {
        std::uint32_t stale;
        call(cellfold_neighbors_check, positions, within, sets, &stale);
        return stale;
    }

    // The neighbors of each particle.
    cellfold::rows<std::uint64_t> rows() const {
        cellfold_neighbors_view result = view();
        return {lend(result.offsets, result.row_count + std::size_t(1)), lend(result.indices, entry_count(result)),
                result.index_base};
    }

    // These have an element for each of rows().entries(). T is the type of the points.
    span<const std::array<std::int32_t, 3>> images() const {
        return entries<std::array<std::int32_t, 3>>(view().images);
    }
    span<const std::array<std::uint32_t, 2>> pairs() const {
        return entries<std::array<std::uint32_t, 2>>(view().pairs);
    }
    template <class T>
    span<const std::array<T, 3>> vectors() const {
        return entries<std::array<T, 3>>(view_of<T>().vectors);
    }
    template <class T>
    span<const T> distances() const {
        return entries<T>(view_of<T>().distances);
    }

    cellfold_neighbors_view view() const { return view_by(cellfold_neighbors_get_view); }

  private:
    template <class Function, class... Answer>
    void call(Function function, const points &positions, const box &within, const neighbor_sets &sets,
              Answer... answer) const {
        auto raw = detail::sized<cellfold_neighbors_sets>();
        raw.has_owned_count = sets.owned_count.has_value(), raw.owned_count = sets.owned_count.value_or(0);
        raw.others = sets.others ? sets.others->on(context_) : nullptr;
        check(function(get(), positions.on(context_), &within, &raw, answer...));
    }

    template <class Entry>
    span<const Entry> entries(const void *first) const {
        return lend(static_cast<const Entry *>(first), entry_count(view()));
    }

    std::size_t entry_count(const cellfold_neighbors_view &result) const {
        return result.pair_count == CELLFOLD_PAIR_COUNT_UNKNOWN ? room_ : result.pair_count;
    }

    template <class T>
    cellfold_neighbors_view view_of() const {
        cellfold_neighbors_view result = view();
        if (result.pair_count && result.scalar != detail::scalar_of<T>())
            detail::refuse("T is not the type of the points");
        return result;
    }

    std::size_t room_ = 0;
};

}  // namespace cellfold

#endif
