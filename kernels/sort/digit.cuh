// Which bucket of its run a key goes to.
#pragma once

#include "block.cuh"

// Usually the top bits of the key's distance from the run's lower bound. Where most distances are tiny, as under a
// power law, it is the exponent and the first bits of that distance as a float.
template <class Key>
struct Digit {
    Key low;
    // A linear digit has no mantissa bits, and one by magnitude no shift.
    u32 bits, shift, mantissa_bits;

    __device__ static Digit of(const SortJob &job, const SortRun &run, u32 depth, bool small) {
        u32 range_bits = max(bit_width(Key(run.high - run.low)), 1u);
        if (run.method == SORT_BY_MAGNITUDE)
            return {Key(run.low), 8, 0, range_bits <= 19 ? 4u : range_bits <= 34 ? 3u : 2u};
        // Eight bits are cheaper than nine, unless the ninth spares a level.
        u32 fitting = job.capacity / 16 * 15, wanted_bits = min(bits_for(parts(run.size, fitting)), range_bits);
        u32 bits = wanted_bits == 9 || wanted_bits > 16 ? 9 : 8;
        // Even keys that need two levels are dealt faster by two short digits. Deeper runs show uneven keys.
        if (depth == 0 && wanted_bits > 9 && wanted_bits <= 14) bits = parts(wanted_bits, 2);
        if (depth == 1 && run.place != SORT_INPUT && wanted_bits <= 6 && !small) bits = max(wanted_bits, 4u);
        if (range_bits <= 2 * SORT_DIGIT_BITS && wanted_bits > SORT_DIGIT_BITS) bits = parts(range_bits, 2);
        if (range_bits <= SORT_DIGIT_BITS) bits = range_bits;
        return {Key(run.low), bits, range_bits - bits, 0};
    }

    // Whether each bucket holds a single value.
    __device__ bool is_last() const { return shift == 0 && mantissa_bits == 0; }

    // How far a distance must be shifted up for a linear digit to be its top bits.
    __device__ u32 raise() const { return mantissa_bits ? 0 : 8 * sizeof(Key) - bits - shift; }

    __device__ u32 magnitude(Key distance) const {
        u32 dropped = bit_width(Key(distance >> (mantissa_bits + 1)));
        return (dropped << mantissa_bits) + u32(distance >> dropped);
    }

    // Calls `use` with the function from a key's distance to its digit.
    template <class Use>
    __device__ void with_function(Use use) const {
        if (mantissa_bits) return use([this](Key distance) { return magnitude(distance); });
        use([this](Key distance) { return u32(distance >> shift); });
    }

    // The keys that have this digit, of those in the run.
    __device__ Extent<Key> keys_of(u32 digit, Extent<Key> run) const {
        u32 dropped = mantissa_bits ? max(digit >> mantissa_bits, 1u) - 1 : shift;
        Key first = low + (Key(mantissa_bits ? digit - (dropped << mantissa_bits) : digit) << dropped);
        return {max(first, run.low), first + min(Key((Key(1) << dropped) - 1), Key(run.high - first))};
    }
};
