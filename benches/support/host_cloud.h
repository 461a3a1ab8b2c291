// Large particle arrays in host memory, made on every core, and their partitions.
#pragma once

#include <sys/mman.h>

#include <cmath>
#include <thread>
#include <vector>

#include "bench.h"
#include "support/particles.h"

inline unsigned all_cores() {
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    return CPU_COUNT(&allowed);
}

// Calls `work(first, end)` for equal parts of `count`, one on each core.
template <class Work>
void on_all_cores(size_t count, Work work) {
    std::vector<std::thread> threads;
    for (size_t part = 0, parts = all_cores(); part < parts; part++)
        threads.emplace_back(work, count * part / parts, count * (part + 1) / parts);
    for (std::thread &thread : threads) thread.join();
}

template <class Call>
double seconds_of(Call call) {
    const double before = now_us();
    call();
    return 1e-6 * (now_us() - before);
}

// Untouched memory on huge pages.
template <class T>
struct HostArray {
    size_t count;
    T *data;
    explicit HostArray(size_t count) : count(count) {
        data = (T *)mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        expect(data != MAP_FAILED, "the host has the memory");
        madvise(data, count * sizeof(T), MADV_HUGEPAGE);
    }
    HostArray(const HostArray &) = delete;
    ~HostArray() { munmap(data, count * sizeof(T)); }
    T &operator[](size_t at) const { return data[at]; }
};

struct Triple {
    float xyz[3];
};

const cellfold_box PERIODIC_CUBE = {sizeof(cellfold_box), {1, 1, 1}, {0, 0, 0}, {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};

// With an `order`, the same points come in that order.
inline void fill_unit_cube(const HostArray<Triple> &points, distribution kind, const uint64_t *order = nullptr) {
    const uint32_t cells = uint32_t(std::cbrt(points.count / 4));
    const particle_system system = {kind, points.count, 1, {cells, cells, cells}};
    on_all_cores(points.count, [&](size_t first, size_t end) {
        double f[3];
        for (size_t i = first; i < end; i++) {
            particle_fractions(&system, order ? order[i] : i, f);
            points[i] = {{float(f[0]), float(f[1]), float(f[2])}};
        }
    });
}

inline cellfold_points first_points(const HostArray<Triple> &points, size_t count) {
    const float *xyz = points[0].xyz;
    return {sizeof(cellfold_points), CELLFOLD_F32, count, xyz, xyz + 1, xyz + 2, 0};
}

// A particle of a uniform unit cube has about 33 neighbors within this distance.
inline double usual_halo(size_t count) { return 2 / std::cbrt(double(count)); }

inline cellfold_partition *new_partition(cellfold_context *context, double halo, cellfold_partition_options options) {
    cellfold_partition *partition;
    options.size = sizeof options;
    expect_ok(cellfold_partition_create(context, halo, &options, &partition));
    return partition;
}

inline cellfold_partition_view view_of(const cellfold_partition *partition) {
    cellfold_partition_view view = {};
    view.size = sizeof view;
    expect_ok(cellfold_partition_get_view(partition, &view));
    return view;
}
