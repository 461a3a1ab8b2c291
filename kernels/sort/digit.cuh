// Which bucket of its run a key goes to.
#pragma once

#include "block.cuh"

// Usually the top bits of the key's distance from the run's lower bound. Where most distances are tiny, as under a
// power law, it is the exponent and the first bits of that distance as a float.
template <class Key>
struct Digit {
    Key low;
    // For a digit by magnitude, `shift` is the number of mantissa bits.
    u32 bits, shift, method;

    __device__ static Digit of(const SortJob &job, const SortRun &run, u32 depth, bool is_brief) {
        u32 range_bits = max(bit_width(Key(run.high - run.low)), 1u);
        if (run.method == SORT_BY_MAGNITUDE)
            return {Key(run.low), 8, range_bits <= 19 ? 4u : range_bits <= 34 ? 3u : 2u, SORT_BY_MAGNITUDE};
        // Eight bits are cheaper than nine, unless the ninth spares a level.
        u32 fitting = job.capacity / 16 * 15, wanted_bits = min(bits_for(parts(run.size, fitting)), range_bits);
        u32 bits = wanted_bits == 9 || wanted_bits > 16 ? 9 : 8;
        // Even keys that need two levels are dealt faster by two short digits. Deeper runs show uneven keys.
        if (depth == 0 && wanted_bits > 9 && wanted_bits <= 14) bits = parts(wanted_bits, 2);
        if (depth == 1 && run.place != SORT_INPUT && wanted_bits <= 6 && !is_brief) bits = max(wanted_bits, 4u);
        if (range_bits <= 2 * SORT_DIGIT_BITS && wanted_bits > SORT_DIGIT_BITS) bits = parts(range_bits, 2);
        if (range_bits <= SORT_DIGIT_BITS) bits = range_bits;
        return {Key(run.low), bits, range_bits - bits, run.method};
    }

    __device__ bool is_linear() const { return method == SORT_LINEAR; }

    // Whether each bucket holds a single value.
    __device__ bool is_last() const { return shift == 0 && is_linear(); }

    // Whether this bucket also takes the keys outside the window.
    __device__ bool is_open(u32 digit) const { return method == SORT_CLAMPED && digit - 1 >= (1u << bits) - 2; }

    // How far a distance must be shifted up for a linear digit to be its top bits.
    __device__ u32 raise() const { return is_linear() ? 8 * sizeof(Key) - bits - shift : 0; }

    // The digit, unless it is linear. The distance of a key below the window has wrapped.
    __device__ u32 uneven(Key distance) const {
        if (method == SORT_CLAMPED) return distance > Key(~low) ? 0 : min(distance >> shift, Key((1u << bits) - 1));
        u32 dropped = bit_width(Key(distance >> (shift + 1)));
        return (dropped << shift) + u32(distance >> dropped);
    }

    // Calls `use` with the function from a key's distance to its digit.
    template <class Use>
    __device__ void with_function(Use use) const {
        if (!is_linear()) return use([this](Key distance) { return uneven(distance); });
        use([this](Key distance) { return u32(distance >> shift); });
    }

    // The keys that have this digit, of those in the run.
    __device__ Extent<Key> keys_of(u32 digit, Extent<Key> run) const {
        bool by_magnitude = method == SORT_BY_MAGNITUDE;
        u32 dropped = by_magnitude ? max(digit >> shift, 1u) - 1 : shift;
        Key first = low + (Key(by_magnitude ? digit - (dropped << shift) : digit) << dropped);
        Extent<Key> keys{max(first, run.low), first + min(Key((Key(1) << dropped) - 1), Key(run.high - first))};
        if (is_open(digit)) return {digit ? keys.low : run.low, digit ? run.high : keys.high};
        return keys;
    }
};
