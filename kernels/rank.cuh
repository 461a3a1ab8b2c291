// The step that every radix pass shares: where each of a block's keys goes when they are ordered, stably, by a digit.
#pragma once

#include "common.cuh"

// Up to this many distinct digits in a warp, the match instruction beats votes.
constexpr u32 MATCH_LIMIT = 8;

// The lanes that agree with this one on whether `bit` is set in their key.
__device__ inline u32 lanes_alike(u32 key, u32 bit) {
    u32 votes;
    asm volatile(
        "{ .reg .pred set;\n"
        "  and.b32 %0, %1, %2; setp.ne.u32 set, %0, 0;\n"
        "  vote.sync.ballot.b32 %0, set, 0xffffffff;\n"
        "  @!set not.b32 %0, %0; }"
        : "=&r"(votes)
        : "r"(key), "r"(bit));
    return votes;
}

// Where bins 2 * threadIdx.x and the next begin, and where the second ends.
struct BinPair {
    u32 begin[2], end;
};

// A warp holds ITEMS * 32 consecutive keys, so a short input leaves whole warps idle rather than all of them half used.
template <u32 THREADS, u32 ITEMS>
struct BlockRank {
    static constexpr u32 WARPS = THREADS / WARP, WARP_KEYS = ITEMS * WARP;

    // Where a thread's first key comes in the input. Its others follow 32 apart.
    __device__ static u32 first_place() {
        u32 thread = thread_id();
        return thread / WARP * WARP_KEYS + thread % WARP;
    }

    // The votes tell the compiler that the whole warp takes the same branch.
    __device__ static bool warp_has_keys(u32 size) { return __any_sync(ALL_LANES, first_place() < size); }

    // Makes the keys past `size` all ones.
    __device__ static void pad(u32 (&keys)[ITEMS], u32 size) {
        u32 place = first_place();
        if (__all_sync(ALL_LANES, place + WARP_KEYS - WARP < size)) return;
#pragma unroll
        for (u32 item = 0; item < ITEMS; item++) keys[item] |= place + item * WARP < size ? 0 : ~0u;
    }

    // Orders `size` padded keys by `bits` bits from `shift` up, where 2 <= 2^bits <= BINS. Padding gets the ranks from
    // `size` up. `counters` is 16-byte aligned. A barrier separates two calls. AT_TOP promises that the digit is the
    // keys' top bits, and adds code for short digits.
    template <u32 BINS, bool AT_TOP = false>
    __device__ static BinPair rank(const u32 (&keys)[ITEMS], u32 (&ranks)[ITEMS], u32 size, u32 shift, u32 bits,
                                   u16 (&counters)[WARPS][BINS], u32 (&totals)[WARPS]) {
#pragma unroll
        for (u32 item = 0; item < ITEMS; item++) ranks[item] = 0;
        return rank_among_peers<BINS, AT_TOP, true>(keys, ranks, size, shift, bits, counters, totals);
    }

    // As `rank`. Without FIND, the caller has put in `ranks` the lanes that share each key's digit.
    template <u32 BINS, bool AT_TOP = false, bool FIND = false>
    __device__ static BinPair rank_among_peers(const u32 (&keys)[ITEMS], u32 (&ranks)[ITEMS], u32 size, u32 shift,
                                               u32 bits, u16 (&counters)[WARPS][BINS], u32 (&totals)[WARPS]) {
        static_assert(BINS <= 1024 && BINS <= 2 * THREADS && BINS % (8 * WARP) == 0);
        const u32 thread = thread_id(), lane = thread % WARP, warp = thread / WARP, bins = 1u << bits;
        auto counter = [=, row = (u8 *)counters[warp]](u32 key) {
            return (u16 *)(row + 2 * (AT_TOP ? key >> shift : key >> shift & (bins - 1)));
        };
#pragma unroll
        for (u32 first = 0; first < BINS; first += 8 * WARP) {
            if (first + 8 * lane < bins) *(uint4 *)&counters[warp][first + 8 * lane] = {};
        }
        const bool active = warp_has_keys(size);
        if (active) {
            const u32 lanes_above = ~1u << lane;
            auto count_item = [&](u32 item) {
                __syncwarp();
                u32 peers = ranks[item];
                u16 *count = counter(keys[item]);
                ranks[item] = *count + __popc(peers & ~lanes_above);
                __syncwarp();
                if (!(peers & lanes_above)) *count = ranks[item];
            };
            if (FIND) find_peers<AT_TOP>(keys, ranks, shift, bits, count_item);
#pragma unroll
            for (u32 item = 0; !FIND && item < ITEMS; item++) count_item(item);
        }
        __syncthreads();

        // A thread takes two bins, whose counters share a word.
        const bool has_bins = __any_sync(ALL_LANES, 2 * thread < bins);
        u32 before[WARPS] = {}, sum = 0, begin = 0;
        if (has_bins) {
#pragma unroll
            for (u32 row = 0; row < WARPS; row++) before[row] = sum, sum += ((u32 *)counters[row])[thread];
            if (2 * thread >= bins) sum = 0;
            u32 count = (sum & 0xffff) + (sum >> 16), inclusive = warp_inclusive_sum(count);
            if (lane == WARP - 1) totals[warp] = inclusive;
            begin = inclusive - count;
        }
        if (bins > 2 * WARP) __syncthreads();
        if (has_bins) {
            begin += warp_sum(lane < warp ? totals[lane] : 0);
            u32 both = begin * 0x10001 + (sum << 16);
#pragma unroll
            for (u32 row = 0; row < WARPS; row++) ((u32 *)counters[row])[thread] = both + before[row];
        }
        __syncthreads();

        if (active) {
#pragma unroll
            for (u32 item = 0; item < ITEMS; item++) ranks[item] += *counter(keys[item]) - 1;
        }
        u32 middle = begin + (sum & 0xffff);
        return {{begin, middle}, min(middle + (sum >> 16), size)};
    }

  private:
    // Each item is used while the next one's votes are under way.
    template <u32 BITS, class Use>
    __device__ static void vote_for_peers(const u32 (&keys)[ITEMS], u32 (&peers)[ITEMS], u32 shift, u32 mask, Use use) {
#pragma unroll
        for (u32 item = 0; item < ITEMS; item++) {
            // One instruction turns a group of bits into predicates, of which there are only seven.
            u32 low = (keys[item] & mask) >> shift, high;
            asm("shr.u32 %0, %1, %2;" : "=r"(high) : "r"(keys[item] & mask), "r"(shift + BITS / 2));
            peers[item] = ALL_LANES;
#pragma unroll
            for (u32 bit = 0; bit < BITS; bit += 2) {
                auto alike = [=](u32 at) { return lanes_alike(at < BITS / 2 ? low : high, 1u << at % (BITS / 2)); };
                u32 first = alike(bit), second = alike(bit + 1);
                asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(peers[item]) : "r"(first), "r"(second));  // a three-way and
            }
            if (item) use(item - 1);
        }
        use(ITEMS - 1);
    }

    // Finds the lanes that share each key's digit, and calls `use(item)` for each in turn. The match instruction takes
    // a turn for each distinct value, so it wins only on nearly ordered input. Votes cost the same on any, and overlap
    // only when their number is a constant.
    template <bool AT_TOP, class Use>
    __device__ static void find_peers(const u32 (&keys)[ITEMS], u32 (&peers)[ITEMS], u32 shift, u32 bits, Use use) {
        u32 mask = ((1u << bits) - 1) << shift, changes = (keys[0] ^ __shfl_up_sync(ALL_LANES, keys[0], 1)) & mask;
        if (__popc(__ballot_sync(ALL_LANES, changes)) <= MATCH_LIMIT) {
#pragma unroll
            for (u32 item = 0; item < ITEMS; item++) peers[item] = __match_any_sync(ALL_LANES, keys[item] & mask);
#pragma unroll
            for (u32 item = 0; item < ITEMS; item++) use(item);
        } else if (AT_TOP && __any_sync(ALL_LANES, bits <= 6)) {
            vote_for_peers<6>(keys, peers, shift, ~0u, use);
        } else if (__any_sync(ALL_LANES, bits <= 8)) {
            vote_for_peers<8>(keys, peers, shift, AT_TOP ? ~0u : mask, use);
        } else {
            vote_for_peers<10>(keys, peers, shift, AT_TOP ? ~0u : mask, use);
        }
    }
};
