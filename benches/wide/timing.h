#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>

#include "support/bench.h"

// The least time of several calls. Short calls are timed many at once.
template <class Call>
double least_us(Call call) {
    double least = INFINITY;
    for (double spent = 0, runs = 0; runs < 2 || spent < 2e3; runs++) {
        const int repeats = least < 5 ? 50 : 1;
        const double before = now_us();
        for (int repeat = 0; repeat < repeats; repeat++) call(), std::atomic_signal_fence(std::memory_order_seq_cst);
        const double time = now_us() - before;
        least = std::min(least, time / repeats), spent += time;
    }
    return least;
}
