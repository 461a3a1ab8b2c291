// Runs a shared-memory sort on many arrays in one launch, a block each, and checks them all on the host.
#pragma once

#include <algorithm>
#include <cellfold/sort.cuh>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <vector>

#include "support/check.h"
#include "support/random.h"

// Stands in for the value type of a sort of keys alone.
struct Alone {
    char unused;
};

template <cellfold::sort_form FORM>
struct ByWarp {
    template <class... Arguments>
    __device__ static void sort(Arguments... arguments) {
        cellfold::warp_sort<FORM>(arguments...);
    }
};

template <cellfold::sort_form FORM>
struct ByBlock {
    template <class... Arguments>
    __device__ static void sort(Arguments... arguments) {
        cellfold::block_sort<FORM>(arguments...);
    }
};

// A block's elements lie from `first` in the global arrays: `before` guards, `count` keys, and `GUARDS` guards.
struct Case {
    int first, before, count;
    cellfold::sort_direction direction;
};

constexpr int GUARDS = 40;

template <class Sorter, class Key, class Value>
__global__ void sort_cases(const Case *cases, Key *all_keys, Value *all_values) {
    extern __shared__ uint64_t memory[];
    constexpr bool PAIRS = !std::is_same_v<Value, Alone>;
    Case own = cases[blockIdx.x];
    int span = own.before + own.count + GUARDS, threads = blockDim.x * blockDim.y * blockDim.z;
    int thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    Key *keys = (Key *)memory;
    Value *values = (Value *)(keys + span + span % 2);
    // No barrier on either side: the sort brings its own.
    for (int i = thread; i < span; i += threads) {
        keys[i] = all_keys[own.first + i];
        if (PAIRS) values[i] = all_values[own.first + i];
    }
    if constexpr (PAIRS) {
        Sorter::sort(keys + own.before, values + own.before, own.count, own.direction);
    } else {
        Sorter::sort(keys + own.before, own.count, own.direction);
    }
    for (int i = thread; i < span; i += threads) {
        all_keys[own.first + i] = keys[i];
        if (PAIRS) all_values[own.first + i] = values[i];
    }
}

template <class T>
uint64_t bits_of(T value) {
    uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    return bits;
}

template <class T>
T from_bits(uint64_t bits) {
    T value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
}

// IEEE total order as the standard words it, so that it shares no trick with the header.
template <class Key>
bool precedes(Key a, Key b) {
    if constexpr (std::is_floating_point_v<Key>) {
        if (std::signbit(a) != std::signbit(b)) return std::signbit(a);
        if (std::isnan(a) || std::isnan(b)) return std::signbit(a) ? bits_of(b) < bits_of(a) : bits_of(a) < bits_of(b);
    }
    return a < b;
}

// Any bits; or with `ties`, a few that include both zeros and whatever the padding looks like for any type.
template <class Key>
Key random_key(uint64_t seed, bool ties) {
    uint64_t bits = mix(seed), sign = uint64_t(1) << (8 * sizeof(Key) - 1);
    return from_bits<Key>(ties ? (bits % 4 - 2) ^ (bits & 4 ? sign : 0) : bits);
}

// Short lengths, those around each size of tile and each merge, and some between.
inline std::vector<int> telling_lengths(int most) {
    std::vector<int> lengths = {0, 1, 2, 3, 17, 100, most};
    for (int edge = 32; edge < most; edge *= 2)
        for (int length : {edge - 1, edge, edge + 1, edge + edge / 2 + 1, edge + int(mix(edge) % edge)})
            if (length < most && (!quick_run() || length == edge + 1)) lengths.push_back(length);
    return lengths;
}

// Each length gets `variants` cases, which take turns at ties and at descending.
template <class Sorter, class Key, class Value = Alone>
void check_sort(cellfold_context *context, dim3 block, const std::vector<int> &lengths, int variants = 4) {
    constexpr bool PAIRS = !std::is_same_v<Value, Alone>;
    size_t scope = begin_scope();
    std::vector<Case> cases;
    int total = 0, widest = 0;
    for (int count : lengths)
        for (int variant = 0; variant < variants; variant++) {
            bool descends = (variant / 2 + variant + count) % 2;
            cases.push_back({total, GUARDS - count % 37, count, descends ? cellfold::descending : cellfold::ascending});
            int span = cases.back().before + count + GUARDS;
            total += span, widest = std::max(widest, span);
        }
    // Guards are random too, so a stray read is sorted in and a stray write shows.
    Key *keys = (Key *)host_memory(total * sizeof(Key));
    Value *values = (Value *)host_memory(total * sizeof(Value));
    for (size_t c = 0; c < cases.size(); c++)
        for (int i = -cases[c].before; i < cases[c].count + GUARDS; i++) {
            int at = cases[c].first + cases[c].before + i;
            keys[at] = random_key<Key>(at, c % 2 && i >= 0 && i < cases[c].count);
            values[at] = from_bits<Value>(mix(~uint64_t(at)));
        }

    auto kernel = sort_cases<Sorter, Key, Value>;
    cudaFuncAttributes compiled;
    CHECK_EQUAL(cudaFuncGetAttributes(&compiled, kernel), cudaSuccess);
    CHECK_EQUAL(compiled.localSizeBytes, 0);
    CHECK_EQUAL(compiled.sharedSizeBytes, 0);
    int bytes = (widest + 1) * (sizeof(Key) + PAIRS * sizeof(Value));
    CHECK_EQUAL(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes), cudaSuccess);
    auto *device_cases = (Case *)to_context(context, cases.data(), cases.size() * sizeof(Case));
    auto *got_keys = (Key *)to_context(context, keys, total * sizeof(Key));
    auto *got_values = (Value *)to_context(context, values, total * sizeof(Value));
    kernel<<<cases.size(), block, bytes>>>(device_cases, got_keys, got_values);
    CHECK_EQUAL(cudaGetLastError(), cudaSuccess);
    got_keys = (Key *)to_host(context, got_keys, total * sizeof(Key));
    got_values = (Value *)to_host(context, got_values, total * sizeof(Value));

    for (Case own : cases) {
        describe_case("%zu-byte keys, %d of them, direction %d, block %u x %u x %u", sizeof(Key), own.count,
                      own.direction, block.x, block.y, block.z);
        int begin = own.first + own.before, end = begin + own.count;
        for (auto [at, count] : {std::pair{own.first, own.before}, std::pair{end, GUARDS}}) {
            CHECK_BYTES(got_keys + at, keys + at, count * sizeof(Key));
            CHECK_BYTES(got_values + at, values + at, count * sizeof(Value));
        }
        // Ordered, and the same pairs as before: a sum of their hashes ignores the order.
        uint64_t before = 0, after = 0;
        bool up = own.direction == cellfold::ascending;
        for (int at = begin; at < end; at++) {
            if (at > begin) CHECK(!precedes(got_keys[at - !up], got_keys[at - up]));
            before += mix(mix(bits_of(keys[at])) + PAIRS * bits_of(values[at]));
            after += mix(mix(bits_of(got_keys[at])) + PAIRS * bits_of(got_values[at]));
        }
        CHECK_EQUAL(after, before);
    }
    end_scope(scope);
}
