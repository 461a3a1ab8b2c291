// Errors, contexts, their memory, and what every handle shares. Part of cellfold.hpp.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef CELLFOLD_CPP_CONTEXT_HPP
#define CELLFOLD_CPP_CONTEXT_HPP

#include <cellfold/cpp/ranges.hpp>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#ifdef _OPENMP
#include <cellfold/openmp.h>
#endif

namespace cellfold {

class error : public std::runtime_error {
  public:
    error(cellfold_status code, const std::string &message) : std::runtime_error(message), status_(code) {}
    // A CELLFOLD_ERROR_* value.
    cellfold_status status() const noexcept { return status_; }

  private:
    cellfold_status status_;
};

// Throws for a failed call of the C API.
inline void check(cellfold_status status) {
    if (status != CELLFOLD_OK) throw error(status, cellfold_last_error());
}

namespace detail {

[[noreturn]] inline void refuse(const std::string &message) { throw error(CELLFOLD_ERROR_ARGUMENT, message); }

inline void check_length(const char *name, std::size_t length, std::size_t wanted) {
    if (length != wanted)
        refuse(name + (" has " + std::to_string(length)) + " elements; give " + std::to_string(wanted));
}

template <class Struct>
Struct sized(Struct fields = {}) {
    fields.size = sizeof fields;
    return fields;
}

}  // namespace detail

// Where work runs and arrays live. Copies are the same context, and handles keep theirs alive.
class context {
  public:
    static context cpu(std::uint32_t threads = 1) {
        cellfold_context *made;
        check(cellfold_context_create_cpu(threads, &made));
        return context(made, false);
    }

    // `stream` is a cudaStream_t or CUstream that stays yours. A `device` of -1 is the stream's or the current one.
    static context cuda(void *stream = nullptr, std::int32_t device = -1) {
        cellfold_context *made;
        check(cellfold_context_create_cuda(device, stream, &made));
        return context(made, true);
    }

#ifdef _OPENMP
    // Works on your OpenMP threads.
    static context openmp() {
        context made = cpu();
        check(cellfold_context_use_openmp(made.get()));
        return made;
    }
#endif

    cellfold_context *get() const { return raw_.get(); }
    bool on_gpu() const { return on_gpu_; }
    void set_threads(std::uint32_t threads) { check(cellfold_context_set_threads(get(), threads, nullptr, nullptr)); }
    void set_stream(void *stream) { check(cellfold_context_set_stream(get(), stream)); }
    // Waits, and throws if a kernel has found bad data.
    void synchronize() const { check(cellfold_context_synchronize(get())); }

    // Copies an array in context memory to the host. Waits, and throws as synchronize does.
    template <class Array>
    auto download(const Array &array) const {
        auto from = reach("array", array);
        std::vector<typename decltype(from)::value_type> host(from.size());
        check(cellfold_download(get(), from.data(), from.size() * sizeof host[0], host.data()));
        return host;
    }

    // The array as a span. The library refuses host memory on a GPU, but only the type can tell the reverse.
    template <class Array>
    auto reach(const char *name, Array &array) const {
        auto elements = detail::as_span(array);
        check_reach(name, elements.on_gpu());
        return elements;
    }

    void check_reach(const char *name, bool is_on_gpu) const {
        if (is_on_gpu && !on_gpu_) detail::refuse(name + std::string(" is in GPU memory; use a CUDA context"));
    }

  private:
    context(cellfold_context *raw, bool is_on_gpu) : raw_(raw, cellfold_context_destroy), on_gpu_(is_on_gpu) {}

    std::shared_ptr<cellfold_context> raw_;
    bool on_gpu_;
};

// An array of your own in context memory, for programs that use the GPU with no CUDA header.
template <class T>
class buffer {
    static_assert(std::is_trivially_copyable_v<T>, "a buffer's elements are copied as bytes");

  public:
    // Its elements are undefined.
    buffer(const context &on, std::size_t count) : memory_(nullptr, release{on}), count_(count) {
        if (count > PTRDIFF_MAX / sizeof(T)) throw error(CELLFOLD_ERROR_LIMIT, "count is more than memory can hold");
        void *memory;
        check(cellfold_allocate(on.get(), count * sizeof(T), &memory));
        memory_.reset(static_cast<T *>(memory));
    }

    buffer(const context &on, const std::vector<T> &host) : buffer(on, host.size()) {
        check(cellfold_upload(on.get(), host.data(), count_ * sizeof(T), memory_.get()));
    }

    // Pass this where an array is asked for.
    span<T> elements() const { return {memory_.get(), count_, memory_.get_deleter().on.on_gpu()}; }

  private:
    struct release {
        context on;
        void operator()(T *memory) const { cellfold_free(on.get(), memory); }
    };

    std::unique_ptr<T, release> memory_;
    std::size_t count_;
};

namespace detail {

// A handle can be moved but not copied. Calls on one that was moved from throw.
template <class Raw, void (*destroy)(Raw *), cellfold_status (*held)(const Raw *, std::uint64_t *)>
class handle {
  public:
    Raw *get() const { return raw_.get(); }

    std::uint64_t bytes_held() const {
        std::uint64_t bytes;
        check(held(get(), &bytes));
        return bytes;
    }

  protected:
    template <class Create, class... Arguments>
    handle(const context &on, Create create, Arguments... arguments) : context_(on) {
        Raw *made;
        check(create(on.get(), arguments..., &made));
        raw_.reset(made);
    }

    template <class View>
    View view_by(cellfold_status (*get_view)(const Raw *, View *)) const {
        View filled = sized<View>();
        check(get_view(get(), &filled));
        return filled;
    }

    template <class T>
    span<const T> lend(const T *first, std::size_t count) const {
        return {first, count, context_.on_gpu()};
    }

    context context_;

  private:
    struct release {
        void operator()(Raw *raw) const { destroy(raw); }
    };

    std::unique_ptr<Raw, release> raw_;
};

// The address of a temporary, which lives until the end of the whole expression.
template <class T>
const T *address(const T &value) {
    return &value;
}

}  // namespace detail
}  // namespace cellfold

#endif
