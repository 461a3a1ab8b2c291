// Partitions, and streaming their chunks. Part of cellfold.hpp.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef CELLFOLD_CPP_PARTITION_HPP
#define CELLFOLD_CPP_PARTITION_HPP

#include <cellfold/cpp/geometry.hpp>
#include <exception>
#include <utility>

namespace cellfold {

using partition_options = cellfold_partition_options;

// A host array with an element for each point, which a stream reads if T is const and otherwise writes.
template <class T>
struct streamed {
    static_assert(std::is_trivially_copyable_v<T>, "elements travel as bytes");
    span<T> elements;
};

template <class Array>
streamed<const detail::element_of<Array>> input(const Array &array) {
    auto given = detail::as_span(array);
    return {{given.data(), given.size(), given.on_gpu()}};
}

template <class Array>
streamed<detail::element_of<Array>> output(Array &&array) {
    return {detail::as_span(array)};
}

// A chunk in context memory: its owned particles, and then its halo.
struct resident_chunk : cellfold_chunk {
    // Wrapped, and shifted to their images, so use them with no box.
    cellfold::points points;
    // Each particle's index in the host arrays.
    span<const std::uint64_t> indices;
    // The context's stream, or null on the CPU.
    void *stream;
};

// Splits points in host memory into compact chunks that each fit a budget with their halo.
class partition : public detail::handle<cellfold_partition, cellfold_partition_destroy, cellfold_partition_bytes_held> {
  public:
    partition(const context &on, double halo, const partition_options &options)
        : handle(on, cellfold_partition_create, halo, detail::address(detail::sized(options))) {}

    void build(const points &positions, const box &within = {}) {
        check(cellfold_partition_build(get(), positions.on_host(), &within));
    }

    // These are in host memory, and hold until the next build.
    std::size_t size() const { return view().chunk_count; }
    span<const std::uint64_t> order() const { return {view().order, view().count}; }
    span<const std::uint64_t> owned(std::size_t number) const {
        return {chunk(number).owned, chunk(number).owned_count};
    }
    span<const std::uint64_t> halo(std::size_t number) const { return {chunk(number).halo, chunk(number).halo_count}; }

    cellfold_chunk chunk(std::size_t number) const {
        auto filled = detail::sized<cellfold_chunk>();
        check(cellfold_partition_get_chunk(get(), number, &filled));
        return filled;
    }

    // Calls `process(resident_chunk, span...)` for each chunk, with the chunk's part of each input() and output().
    // The owned particles' results go back to the outputs. What `process` throws stops the stream and is thrown again.
    template <class Process, class... T>
    void stream(const points &positions, Process process, streamed<T>... arrays) {
        const std::array<cellfold_array, sizeof...(T)> raw{describe(arrays, positions.size())...};
        std::exception_ptr thrown;
        auto guarded = [&](const cellfold_chunk_arrays &resident) {
            try {
                call<T...>(process, resident, std::index_sequence_for<T...>());
            } catch (...) {
                thrown = std::current_exception();
            }
            return int(bool(thrown));
        };
        auto job = detail::sized<cellfold_stream_job>();
        job.arrays = raw.data(), job.array_count = sizeof...(T), job.user = &guarded;
        job.process = [](void *user, const cellfold_chunk_arrays *resident) {
            return (*static_cast<decltype(guarded) *>(user))(*resident);
        };
        const cellfold_status status = cellfold_partition_stream(get(), positions.on_host(), &job, nullptr);
        if (thrown) std::rethrow_exception(thrown);
        check(status);
    }

    cellfold_partition_view view() const { return view_by(cellfold_partition_get_view); }

  private:
    template <class T>
    static cellfold_array describe(streamed<T> array, std::size_t count) {
        const std::string name = std::is_const_v<T> ? "an input" : "an output";
        if (array.elements.on_gpu()) detail::refuse(name + " is in GPU memory; give host memory");
        detail::check_length(name.c_str(), array.elements.size(), count);
        auto raw = detail::sized<cellfold_array>();
        raw.element_bytes = sizeof(T);
        if constexpr (std::is_const_v<T>) {
            raw.from = array.elements.data();
        } else {
            raw.to = array.elements.data();
        }
        return raw;
    }

    template <class T>
    span<T> part(const cellfold_chunk_arrays &resident, std::size_t at) const {
        if constexpr (std::is_const_v<T>) {
            return lend(static_cast<T *>(resident.from[at]), resident.points->count);
        } else {
            return {static_cast<T *>(resident.to[at]), resident.points->count, context_.on_gpu()};
        }
    }

    template <class... T, class Process, std::size_t... at>
    void call(Process &process, const cellfold_chunk_arrays &resident, std::index_sequence<at...>) const {
        const resident_chunk whole{*resident.chunk, points(*resident.points, context_.on_gpu()),
                                   lend(resident.indices, resident.points->count), resident.stream};
        process(whole, part<T>(resident, at)...);
    }
};

}  // namespace cellfold

#endif
