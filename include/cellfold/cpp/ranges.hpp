// Arrays and rows that belong to someone else. Both work in kernels. Part of cellfold.hpp.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef CELLFOLD_CPP_RANGES_HPP
#define CELLFOLD_CPP_RANGES_HPP

#include <cellfold.h>

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <type_traits>

#ifdef __CUDACC__
#define CELLFOLD_ANYWHERE __host__ __device__
#else
#define CELLFOLD_ANYWHERE
#endif

namespace cellfold {

template <class T>
class span {
  public:
    using value_type = std::remove_cv_t<T>;

    span() = default;
    // A null array is empty. `on_gpu` lets a CPU context refuse memory that it could not read.
    CELLFOLD_ANYWHERE span(T *first, std::size_t count, bool on_gpu = false)
        : first_(first), count_(first ? count : 0), on_gpu_(on_gpu) {}

    CELLFOLD_ANYWHERE T *data() const { return first_; }
    CELLFOLD_ANYWHERE std::size_t size() const { return count_; }
    CELLFOLD_ANYWHERE bool empty() const { return count_ == 0; }
    CELLFOLD_ANYWHERE bool on_gpu() const { return on_gpu_; }
    CELLFOLD_ANYWHERE T *begin() const { return first_; }
    CELLFOLD_ANYWHERE T *end() const { return first_ + count_; }
    CELLFOLD_ANYWHERE T &operator[](std::size_t at) const { return first_[at]; }

  private:
    T *first_ = nullptr;
    std::size_t count_ = 0;
    bool on_gpu_ = false;
};

// The particles of each cell, the neighbors of each particle, or the nodes of each list. Rows count from 0.
template <class Offset>
class rows {
  public:
    using row = span<const std::uint32_t>;
    class iterator;

    CELLFOLD_ANYWHERE rows(span<const Offset> all_offsets, row all_entries, std::uint32_t base = 0)
        : offsets_(all_offsets), entries_(all_entries), base_(base) {}

    CELLFOLD_ANYWHERE std::size_t size() const { return offsets_.empty() ? 0 : offsets_.size() - 1; }
    CELLFOLD_ANYWHERE row operator[](std::size_t at) const {
        return {entries_.data() + (offsets_[at] - base_), offsets_[at + 1] - offsets_[at], entries_.on_gpu()};
    }
    CELLFOLD_ANYWHERE iterator begin() const { return {*this, 0}; }
    CELLFOLD_ANYWHERE iterator end() const { return {*this, size()}; }

    // Row `r` is entries `offsets[r]` up to `offsets[r + 1]`.
    CELLFOLD_ANYWHERE span<const Offset> offsets() const { return offsets_; }
    CELLFOLD_ANYWHERE row entries() const { return entries_; }

  private:
    span<const Offset> offsets_;
    row entries_;
    std::uint32_t base_;
};

template <class Offset>
class rows<Offset>::iterator {
  public:
    using iterator_category = std::input_iterator_tag;
    using value_type = row;
    using difference_type = std::ptrdiff_t;
    using pointer = void;
    using reference = row;

    CELLFOLD_ANYWHERE iterator() : all_({}, {}), at_(0) {}
    CELLFOLD_ANYWHERE iterator(const rows &all, std::size_t at) : all_(all), at_(at) {}
    CELLFOLD_ANYWHERE row operator*() const { return all_[at_]; }
    CELLFOLD_ANYWHERE iterator &operator++() { return ++at_, *this; }
    CELLFOLD_ANYWHERE iterator operator++(int) { return {all_, at_++}; }
    CELLFOLD_ANYWHERE bool operator==(const iterator &other) const { return at_ == other.at_; }
    CELLFOLD_ANYWHERE bool operator!=(const iterator &other) const { return at_ != other.at_; }

  private:
    rows all_;
    std::size_t at_;
};

namespace detail {

template <class T>
span<T> as_span(span<T> array) {
    return array;
}

template <class Array>
auto as_span(Array &array) {
    auto first = std::data(array);
    if constexpr (std::is_pointer_v<decltype(first)>) {
        return span(first, std::size(array));
    } else {
        // Thrust wraps its pointers. Those that the host cannot follow give a proxy in place of a reference.
#ifdef __CUDACC__
        return span(first.get(), std::size(array), !std::is_reference_v<decltype(*first)>);
#else
        return span(first.get(), std::size(array));
#endif
    }
}

template <class Array>
using element_of = typename decltype(as_span(std::declval<Array &>()))::value_type;

template <class T>
constexpr cellfold_scalar scalar_of() {
    static_assert(std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8), "give numbers of 32 or 64 bits");
    if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? CELLFOLD_F32 : CELLFOLD_F64;
    if (std::is_signed_v<T>) return sizeof(T) == 4 ? CELLFOLD_I32 : CELLFOLD_I64;
    return sizeof(T) == 4 ? CELLFOLD_U32 : CELLFOLD_U64;
}

}  // namespace detail
}  // namespace cellfold

#endif
