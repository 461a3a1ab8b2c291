// Times the cases of one back end and one count.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gpu_baselines.h"
#include "timing.h"

template <class T>
T sized() {
    T value = {};
    return value.size = sizeof value, value;
}

template <class Call>
std::function<double()> timed(Call call) {
    return [call] { return least_us(call); };
}

// From this count, no warm case should cost over three times the headline's time per byte.
constexpr uint64_t LARGE = 3'000'000;

struct Row {
    std::string name;
    uint64_t count;
    double first_us, warm_us;
    double baseline_us;  // 0 where there is none
    double against_headline;
};

struct Survey {
    cellfold_context *const context;
    const bool is_cpu;
    const uint64_t count;
    // Part of the names of the inputs to time.
    const std::string only;
    std::vector<Row> &rows;
    std::map<std::string, double> headline_us_a_byte = {};

    // `host` may be null.
    template <class T>
    std::shared_ptr<T> in_context(const T *host, size_t length) const {
        void *memory;
        expect_ok(cellfold_allocate(context, length * sizeof(T), &memory));
        if (host) expect_ok(cellfold_upload(context, host, length * sizeof(T), memory));
        return {static_cast<T *>(memory), [context = context](T *old) { cellfold_free(context, old); }};
    }

    template <class T>
    void expect_array(const T *ours, const std::vector<T> &wanted, const char *what) const {
        if (!runs_baselines()) return;
        std::vector<T> host(wanted.size());
        expect_ok(cellfold_download(context, ours, wanted.size() * sizeof(T), host.data()));
        expect(host == wanted, what);
    }

    // Those of the host. For the GPU they only check the result, which on huge cases would take minutes.
    bool runs_baselines() const { return is_cpu || count <= LARGE; }

    bool wants(const std::string &input) const { return input.find(only) != std::string::npos; }

    // A feature's first case is its headline. `bytes()` are those that the call must read and write. On the CPU the
    // two sides take turns, so a busy machine slows both.
    template <class Call>
    void time(const std::string &feature, const std::string &input, Call call, std::function<double()> bytes,
              std::function<double()> baseline_us, std::function<double()> gpu_baseline_us = nullptr) {
        auto finished = [&] { expect_ok(call()), is_cpu ? void() : expect_ok(cellfold_context_synchronize(context)); };
        const double start = now_us();
        finished();
        Row row = {(is_cpu ? "cpu " : "gpu ") + feature + ", " + input, count, now_us() - start, INFINITY, INFINITY, 0};
        for (int turn = 0; turn < 5 && (turn == 0 || now_us() - start < 1e6); turn++) {
            if (is_cpu) row.baseline_us = std::min(row.baseline_us, baseline_us());
            row.warm_us = std::min(row.warm_us, least_us(finished));
        }
        if (!is_cpu) row.baseline_us = gpu_baseline_us ? gpu_baseline_us() : 0;
        if (!is_cpu && runs_baselines()) baseline_us();
        const double a_byte = row.warm_us / bytes();
        row.against_headline = a_byte / headline_us_a_byte.emplace(feature, a_byte).first->second;
        rows.push_back(row);
        fprintf(stderr, "%s of %llu: %.1f us, %.2fx a byte\n", row.name.c_str(), (unsigned long long)count, row.warm_us,
                row.against_headline);
    }
};

void survey_cells(Survey &);
void survey_neighbors(Survey &);
void survey_hilbert(Survey &);
void survey_partition(Survey &);
void survey_sorts(Survey &);
void survey_segments(Survey &);
void survey_apply(Survey &);
void survey_lists(Survey &);
void survey_pointer_lists(Survey &);
void survey_structures(Survey &);
