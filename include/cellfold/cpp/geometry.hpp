// Positions and boxes. Part of cellfold.hpp.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef CELLFOLD_CPP_GEOMETRY_HPP
#define CELLFOLD_CPP_GEOMETRY_HPP

#include <array>
#include <cellfold/cpp/context.hpp>

namespace cellfold {
namespace detail {

template <class Position, class = void>
inline constexpr bool has_x = false;
template <class Position>
inline constexpr bool has_x<Position, std::void_t<decltype(&Position::x)>> = true;
template <class Position, class = void>
inline constexpr bool has_z = false;
template <class Position>
inline constexpr bool has_z<Position, std::void_t<decltype(&Position::z)>> = true;

// These only compute addresses, so the positions may be in GPU memory.
template <class Position>
auto axes_of(const Position &position) {
    if constexpr (has_x<Position>) {
        decltype(&position.x) z = nullptr;
        if constexpr (has_z<Position>) z = &position.z;
        return std::array{&position.x, &position.y, z};
    } else {
        constexpr std::size_t bytes = sizeof position[0], parts = sizeof position / bytes;
        static_assert(std::is_array_v<Position> ||
                          std::is_same_v<Position, std::array<std::decay_t<decltype(position[0])>, parts>>,
                      "a position is T[N], std::array<T, N>, or a struct with members x, y and perhaps z");
        static_assert(parts >= 2 && parts <= 4, "a position has 2, 3 or 4 parts");
        return std::array{&position[0], &position[0] + 1, parts > 2 ? &position[0] + 2 : nullptr};
    }
}

}  // namespace detail

// Positions in float or double, read where they lie. A position is T[N], std::array<T, N> or a struct with members x, y
// and perhaps z, such as float4. Two parts mean 2D, and a fourth is ignored. Make them anew if the array has moved.
class points {
  public:
    // An array of positions.
    template <class Array, class = decltype(std::data(std::declval<const Array &>()))>
    points(const Array &positions) {
        describe(detail::as_span(positions), [](const auto &item) { return detail::axes_of(item); });
    }

    // A member of your struct that is a position: points(atoms, &atom::position).
    template <class Array, class Position, class Struct>
    points(const Array &items, Position Struct::*position) {
        describe(detail::as_span(items), [=](const auto &item) { return detail::axes_of(item.*position); });
    }

    // A member for each axis: points(atoms, &atom::x, &atom::y, &atom::z).
    template <class Array, class T, class Struct>
    points(const Array &items, T Struct::*x, T Struct::*y, T Struct::*z = nullptr) {
        describe(detail::as_span(items), [=](const auto &item) {
            return std::array{&(item.*x), &(item.*y), z ? &(item.*z) : nullptr};
        });
    }

    // From the C API.
    points(const cellfold_points &raw, bool is_on_gpu) : raw_(raw), on_gpu_(is_on_gpu) {}

    // An array for each of two or three axes.
    template <class Array, class... Z>
    static points from_axes(const Array &x, const Array &y, const Z &...z) {
        static_assert(sizeof...(Z) <= 1 && (std::is_same_v<Array, Z> && ...), "give two or three arrays of one type");
        detail::check_length("y", std::size(y), std::size(x));
        (detail::check_length("z", std::size(z), std::size(x)), ...);
        points made;
        made.describe(detail::as_span(x), [&](const auto &first) {
            return std::array<decltype(&first), 3>{&first, detail::as_span(y).data(), detail::as_span(z).data()...};
        });
        return made;
    }

    std::size_t size() const { return raw_.count; }

    // For the C API.
    const cellfold_points *on(const context &reader) const {
        reader.check_reach("points", on_gpu_);
        return &raw_;
    }

    const cellfold_points *on_host() const {
        if (on_gpu_) detail::refuse("points is in GPU memory; give host memory");
        return &raw_;
    }

  private:
    points() = default;

    template <class Item, class Axes>
    void describe(span<Item> items, Axes axes_of) {
        using T = std::decay_t<decltype(*axes_of(items[0])[0])>;
        static_assert(std::is_floating_point_v<T>, "positions are float or double");
        raw_.scalar = detail::scalar_of<T>(), raw_.count = items.size(), raw_.stride = sizeof(Item);
        on_gpu_ = items.on_gpu();
        if (items.empty()) return;
        auto axes = axes_of(items[0]);
        raw_.x = axes[0], raw_.y = axes[1], raw_.z = axes[2];
    }

    cellfold_points raw_ = detail::sized<cellfold_points>();
    bool on_gpu_ = false;
};

// By default a box is open and fitted to the points. Set `vectors` (a vector a row), `origin` and `periodic` as you
// like.
struct box : cellfold_box {
    box() : cellfold_box(detail::sized<cellfold_box>()) {}
};

// A box with right angles, walls, and a corner at zero.
inline box open_box(double x, double y, double z = 0) {
    box made;
    made.vectors[0][0] = x, made.vectors[1][1] = y, made.vectors[2][2] = z;
    return made;
}

// The same box, repeating. With no z it suits 2D points, or a slab that is open along z.
inline box periodic_box(double x, double y, double z = 0) {
    box made = open_box(x, y, z);
    made.periodic[0] = made.periodic[1] = 1, made.periodic[2] = z != 0;
    return made;
}

}  // namespace cellfold

#endif
