// Hilbert orders, sorts, and applying an order. Part of cellfold.hpp.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef CELLFOLD_CPP_ORDERS_HPP
#define CELLFOLD_CPP_ORDERS_HPP

#include <cellfold/cpp/geometry.hpp>
#include <optional>

namespace cellfold {

using hilbert_options = cellfold_hilbert_options;

// Results hold until the next build. Arrays that the options do not keep are empty.
class hilbert : public detail::handle<cellfold_hilbert, cellfold_hilbert_destroy, cellfold_hilbert_bytes_held> {
  public:
    explicit hilbert(const context &on, const hilbert_options &options = {})
        : handle(on, cellfold_hilbert_create, detail::address(detail::sized(options))) {}

    void reserve(std::size_t count) { check(cellfold_hilbert_reserve(get(), count)); }
    void build(const points &positions, const box &within = {}) {
        check(cellfold_hilbert_build(get(), positions.on(context_), &within));
    }
    void build_keys(const points &positions, const box &within = {}) {
        check(cellfold_hilbert_build_keys(get(), positions.on(context_), &within));
    }

    // new[i] = old[order[i]].
    span<const std::uint32_t> order() const { return lend(view().order, view().count); }
    span<const std::uint32_t> inverse() const { return lend(view().inverse, view().count); }

    // Key is std::uint32_t if `key_bits` is 3 to 32.
    template <class Key = std::uint64_t>
    span<const Key> keys() const {
        static_assert(std::is_unsigned_v<Key>, "keys are unsigned");
        if (view().key_bytes != sizeof(Key))
            detail::refuse("Key does not suit options.key_bits; up to 32 take uint32_t");
        return lend(static_cast<const Key *>(view().keys), view().count);
    }

    cellfold_hilbert_view view() const { return view_by(cellfold_hilbert_get_view); }
};

// Runs of adjacent keys, each sorted on its own.
class segments {
  public:
    static segments of_length(std::size_t length) {
        segments made;
        made.raw_.length = length;
        return made;
    }

    // Segment `s` is the keys from offsets[s] up to offsets[s + 1].
    template <class Array>
    static segments from_offsets(const Array &offsets) {
        auto given = detail::as_span(offsets);
        segments made;
        made.raw_.offset_type = detail::scalar_of<detail::element_of<Array>>(), made.raw_.offsets = given.data();
        made.raw_.count = given.empty() ? 0 : given.size() - 1, made.on_gpu_ = given.on_gpu();
        return made;
    }

    // For the C API.
    const cellfold_segments *on(const context &reader) const {
        reader.check_reach("offsets", on_gpu_);
        return &raw_;
    }

  private:
    segments() = default;

    cellfold_segments raw_ = detail::sized<cellfold_segments>();
    bool on_gpu_ = false;
};

struct sort_options {
    std::optional<cellfold::segments> segments = {};
    bool descending = false;
    // Promises integer keys from 0 to 2^key_bits - 1, which saves work.
    std::optional<std::uint32_t> key_bits = {};
};

// Stable sorts of numbers of 32 or 64 bits.
class sorter : public detail::handle<cellfold_sorter, cellfold_sorter_destroy, cellfold_sorter_bytes_held> {
  public:
    explicit sorter(const context &on) : handle(on, cellfold_sorter_create) {}

    // `value_bytes` is 0, 4 or 8; an argsort takes 4.
    template <class Key>
    void reserve(std::size_t count, std::uint32_t value_bytes = 0) {
        check(cellfold_sorter_reserve(get(), count, detail::scalar_of<Key>(), value_bytes));
    }

    template <class Keys>
    void sort(Keys &&keys, const sort_options &options = {}) {
        run(in_place(keys), options);
    }

    // Also fills the uint32_t array `order` with the place that each key came from.
    template <class Keys, class Order>
    void sort_with_order(Keys &&keys, Order &&order, const sort_options &options = {}) {
        run(with_order(in_place(keys), order), options);
    }

    template <class Keys, class Values>
    void sort_by_key(Keys &&keys, Values &&values, const sort_options &options = {}) {
        using Value = detail::element_of<Values>;
        static_assert(std::is_trivially_copyable_v<Value> && (sizeof(Value) == 4 || sizeof(Value) == 8),
                      "values are 4 or 8 plain bytes; move others with argsort and a reorderer");
        detail::check_length("values", std::size(values), std::size(keys));
        cellfold_sort job = in_place(keys);
        job.values = job.sorted_values = context_.reach("values", values).data(), job.value_bytes = sizeof(Value);
        run(job, options);
    }

    // Fills the uint32_t array `order`, so that keys[order[i]] is sorted.
    template <class Keys, class Order>
    void argsort(const Keys &keys, Order &&order, const sort_options &options = {}) {
        run(with_order(of_keys(keys), order), options);
    }

  private:
    template <class Keys>
    cellfold_sort of_keys(const Keys &keys) const {
        auto job = detail::sized<cellfold_sort>();
        job.key_type = detail::scalar_of<detail::element_of<Keys>>();
        job.keys = context_.reach("keys", keys).data(), job.count = std::size(keys);
        return job;
    }

    template <class Keys>
    cellfold_sort in_place(Keys &keys) const {
        cellfold_sort job = of_keys(keys);
        job.sorted_keys = detail::as_span(keys).data();
        return job;
    }

    template <class Order>
    cellfold_sort with_order(cellfold_sort job, Order &order) const {
        detail::check_length("order", std::size(order), job.count);
        job.order = context_.reach("order", order).data();
        return job;
    }

    void run(cellfold_sort job, const sort_options &options) {
        job.descending = options.descending;
        job.has_key_bits = options.key_bits.has_value(), job.key_bits = options.key_bits.value_or(0);
        check(cellfold_sorter_sort(get(), &job, options.segments ? options.segments->on(context_) : nullptr));
    }
};

// Applies orders, which count from 0 and read new[i] = old[order[i]]. After an error nothing has changed.
class reorderer : public detail::handle<cellfold_reorderer, cellfold_reorderer_destroy, cellfold_reorderer_bytes_held> {
  public:
    explicit reorderer(const context &on) : handle(on, cellfold_reorderer_create) {}

    // `element_bytes` is the largest element that moves in place.
    void reserve(std::size_t count, std::uint32_t element_bytes) {
        check(cellfold_reorderer_reserve(get(), count, element_bytes));
    }

    // Moves any number of arrays in place by a permutation.
    template <class Order, class... Arrays>
    void apply(const Order &order, Arrays &&...arrays) {
        move_in_place(describe(order), arrays...);
    }

    template <class Order, class... Arrays>
    void undo(const Order &order, Arrays &&...arrays) {
        cellfold_order inverse = describe(order);
        inverse.inverse = 1;
        move_in_place(inverse, arrays...);
    }

    // to[i] = from[order[i]]. The order may repeat elements, or leave some out.
    template <class Order, class From, class To>
    void gather(const Order &order, const From &from, To &&to) {
        detail::check_length("to", std::size(to), std::size(order));
        cellfold_order picks = describe(order);
        // To the C API, a source of no elements means one as long as the order.
        if (!(picks.source_count = std::size(from)) && picks.count)
            detail::refuse("from is empty, but the order is not");
        cellfold_array array = describe_move("from or to", from, to);
        check(cellfold_reorderer_apply(get(), &picks, &array, 1, nullptr, 0));
    }

    // Rewrites stored indices, such as the ends of bonds, so that each follows its element. `none` stays as it is.
    template <class Order, class Indices>
    void renumber(const Order &order, Indices &&indices, std::optional<std::int64_t> none = {}) {
        static_assert(std::is_integral_v<detail::element_of<Indices>>, "indices are integers");
        auto list = detail::sized<cellfold_index_list>();
        list.indices = context_.reach("indices", indices).data(), list.count = std::size(indices);
        list.index_bytes = sizeof(detail::element_of<Indices>);
        list.has_none = none.has_value(), list.none = none.value_or(0);
        check(cellfold_reorderer_apply(get(), detail::address(describe(order)), nullptr, 0, &list, 1));
    }

  private:
    template <class Order>
    cellfold_order describe(const Order &order) const {
        static_assert(std::is_integral_v<detail::element_of<Order>>, "an order holds integers");
        auto raw = detail::sized<cellfold_order>();
        raw.entries = context_.reach("order", order).data(), raw.count = std::size(order);
        raw.entry_bytes = sizeof(detail::element_of<Order>);
        return raw;
    }

    template <class From, class To>
    cellfold_array describe_move(const char *name, const From &from, To &to) const {
        using Element = detail::element_of<To>;
        static_assert(std::is_same_v<detail::element_of<From>, Element>, "both arrays hold one type");
        static_assert(std::is_trivially_copyable_v<Element>, "elements are moved as bytes");
        auto raw = detail::sized<cellfold_array>();
        raw.from = context_.reach(name, from).data(), raw.to = context_.reach(name, to).data();
        raw.element_bytes = sizeof(Element);
        return raw;
    }

    template <class... Arrays>
    void move_in_place(const cellfold_order &order, Arrays &...arrays) {
        (detail::check_length("one of the arrays", std::size(arrays), order.count), ...);
        std::array<cellfold_array, sizeof...(Arrays)> moves{describe_move("one of the arrays", arrays, arrays)...};
        check(cellfold_reorderer_apply(get(), &order, moves.data(), moves.size(), nullptr, 0));
    }
};

}  // namespace cellfold

#endif
