// Sorts an array in shared memory, in place, from inside your own kernel. Registers are the only scratch.
// This file stands alone: copy it into any CUDA project (C++11 or later).
//
//     __shared__ unsigned keys[5000];
//     __shared__ float values[5000];
//     if (threadIdx.x < 32) cellfold::warp_sort(keys, count);          // the other warps do as they like
//     cellfold::block_sort(keys, values, count, cellfold::descending);  // every thread of the block
//
// Keys are 32- or 64-bit integers, float or double. Floats follow IEEE total order:
// -NaN, -infinity, ..., -0.0, 0.0, ..., infinity, NaN. A value is any plain type of 1, 2, 4 or 8 bytes.
// Each value stays with its key. The sorts are not stable: the values of equal keys come out in an unspecified order,
// though in the same one whenever the same call gets the same input. Only the first `count` elements are accessed.
//
// The network is bitonic, with every comparison ascending: a merge starts by comparing mirrored positions. Keys past
// the end then act as infinities that never move, so they exist in registers only. A tile of 32 * R keys is sorted, or
// merged, in one trip to registers, R keys a lane.
#ifndef CELLFOLD_SORT_CUH
#define CELLFOLD_SORT_CUH

#define CELLFOLD_SORT_INLINE __device__ __forceinline__

namespace cellfold {

enum sort_direction { ascending, descending };

// How many of each thread's registers hold keys and values. The sort needs some more beside these.
enum sort_form { sort_leanest = 8, sort_lean = 16, sort_fast = 32 };

namespace sort_detail {

constexpr unsigned ALL_LANES = ~0u;

__host__ __device__ constexpr int log2_of(int power) { return power > 1 ? 1 + log2_of(power / 2) : 0; }

struct NoValue {};

// clang-format off
template <int BYTES> struct Word { typedef unsigned type; };
template <> struct Word<8> { typedef unsigned long long type; };
template <class Value> struct Carried { typedef typename Word<sizeof(Value)>::type type; };
template <> struct Carried<NoValue> { typedef NoValue type; };
// clang-format on

// Written in C++, this becomes a branch that the lanes diverge on, and takes a second register for each key.
CELLFOLD_SORT_INLINE unsigned one_of(bool greater, unsigned key, unsigned other) {
    asm("{ .reg .pred p; setp.ne.u32 p, %2, 0; @!p min.u32 %0, %0, %1; @p max.u32 %0, %0, %1; }"
        : "+r"(key)
        : "r"(other), "r"(int(greater)));
    return key;
}

CELLFOLD_SORT_INLINE unsigned long long one_of(bool greater, unsigned long long key, unsigned long long other) {
    return (other < key) != greater ? other : key;
}

// An element in registers. Its key is an unsigned number that ascends in the order wanted.
template <class Bits, class Payload>
struct Item {
    Bits key;
    Payload value;

    CELLFOLD_SORT_INLINE static void order(Item &low, Item &high, bool, unsigned) {
        Item a = low, b = high;
        low.take_if(b.key < a.key, b), high.take_if(b.key < a.key, a);
    }

    // On a tie both lanes keep their own, or a value would be lost.
    CELLFOLD_SORT_INLINE void keep(bool greater, Item other) {
        take_if((other.key != key) & ((other.key < key) != greater), other);
    }

    CELLFOLD_SORT_INLINE void take_if(bool wanted, Item other) {
        key = wanted ? other.key : key, value = wanted ? other.value : value;
    }

    CELLFOLD_SORT_INLINE Item across(int lanes) const {
        return {__shfl_xor_sync(ALL_LANES, key, lanes), __shfl_xor_sync(ALL_LANES, value, lanes)};
    }
};

template <class Bits>
struct Item<Bits, NoValue> {
    Bits key;

    // Integer min and max share one half-rate unit, so some comparisons get their maximum as a + b - min from the
    // multiplier, which would otherwise idle. The compiler must not know that `one` is 1.
    CELLFOLD_SORT_INLINE static void order(Item &low, Item &high, bool multiply, unsigned one) {
        Bits a = low.key, b = high.key;
        low.key = min(a, b);
        high.key = sizeof(Bits) == 4 && multiply ? low.key * (0 - one) + (a * one + b) : max(a, b);
    }

    CELLFOLD_SORT_INLINE void keep(bool greater, Item other) { key = one_of(greater, key, other.key); }
    CELLFOLD_SORT_INLINE void take_if(bool wanted, Item other) { key = wanted ? other.key : key; }
    CELLFOLD_SORT_INLINE Item across(int lanes) const { return {__shfl_xor_sync(ALL_LANES, key, lanes)}; }
};

// The caller's arrays, read and written as items.
template <class Key, class Value>
struct Arrays {
    static_assert(sizeof(Key) == 4 || sizeof(Key) == 8, "a key is a 32- or 64-bit integer, a float or a double");
    static_assert(8 % sizeof(Value) == 0, "a value has 1, 2, 4 or 8 bytes; sort indices to larger ones");
    typedef typename Word<sizeof(Key)>::type Bits;
    typedef Item<Bits, typename Carried<Value>::type> Element;
    static constexpr bool FLOATING = Key(0.5) != Key(0), SIGNED = Key(-1) < Key(1);
    static constexpr bool PAIRS = sizeof(Element) > sizeof(Bits);
    static constexpr int TOP = 8 * sizeof(Key) - 1;

    Key *keys;
    Value *values;
    sort_direction direction;

    CELLFOLD_SORT_INLINE Arrays from(int at) const { return {keys + at, PAIRS ? values + at : values, direction}; }

    CELLFOLD_SORT_INLINE Element load(int at) const {
        Element item = {};
        Key key = keys[at];
        memcpy(&item.key, &key, sizeof key);
        item.key = unfold(item.key) ^ flipped();
        load_value(item, values, at);
        return item;
    }

    // What lies past the end sorts last.
    CELLFOLD_SORT_INLINE Element load_if(bool present, int at) const {
        Element item = {};
        item.key = ~Bits(0);
        if (present) item = load(at);
        return item;
    }

    CELLFOLD_SORT_INLINE void store(int at, Element item) const {
        Bits bits = unfold(item.key ^ flipped());
        Key key;
        memcpy(&key, &bits, sizeof key);
        keys[at] = key;
        store_value(item, values, at);
    }

  private:
    // Negative floats descend as their bits ascend. This is its own inverse.
    CELLFOLD_SORT_INLINE static Bits unfold(Bits bits) { return FLOATING ? bits ^ (0 - (bits >> TOP)) >> 1 : bits; }

    CELLFOLD_SORT_INLINE Bits flipped() const { return Bits(SIGNED) << TOP ^ (0 - Bits(direction == descending)); }

    CELLFOLD_SORT_INLINE static void load_value(Element &, NoValue *, int) {}
    CELLFOLD_SORT_INLINE static void store_value(Element, NoValue *, int) {}

    template <class Some>
    CELLFOLD_SORT_INLINE static void load_value(Element &item, Some *values, int at) {
        Some value = values[at];
        memcpy(&item.value, &value, sizeof value);
    }

    template <class Some>
    CELLFOLD_SORT_INLINE static void store_value(Element item, Some *values, int at) {
        Some value;
        memcpy(&value, &item.value, sizeof value);
        values[at] = value;
    }
};

// 32 * R elements in a warp's registers.
template <class Data, int R>
struct Tile {
    typedef typename Data::Element Element;
    static constexpr int KEYS = 32 * R, WORDS = R * sizeof(Element) / 4;

    int lane;
    unsigned one;
    Element item[R];

    CELLFOLD_SORT_INLINE void order(int low, int high, int turn) {
        Element::order(item[low], item[high], R >= 8 && turn % 3, one);
    }

    // Batcher's odd-even merge sort needs fewer comparisons than the bitonic one (191, not 240, for 32).
    CELLFOLD_SORT_INLINE void sort_registers() {
        int turn = 0;
#pragma unroll
        for (int level = 0; level < log2_of(R); level++)
#pragma unroll
            for (int bit = level; bit >= 0; bit--)
#pragma unroll
                for (int t = 0; t < R / 2; t++) {
                    int stride = 1 << bit, low = 2 * t - (t & (stride - 1)) + (bit == level ? 0 : stride);
                    if ((low ^ (low + stride)) < 2 << level) order(low, low + stride, turn++);
                }
    }

    CELLFOLD_SORT_INLINE void merge_registers() {
        int turn = 0;
#pragma unroll
        for (int bit = log2_of(R) - 1; bit >= 0; bit--)
#pragma unroll
            for (int r = 0; r < R; r++)
                if (!(r >> bit & 1)) order(r, r + (1 << bit), turn++);
    }

    template <bool MIRROR>
    CELLFOLD_SORT_INLINE void order_lanes(int stride) {
        Element other[R];
#pragma unroll
        for (int r = 0; r < R; r++) other[r] = item[MIRROR ? R - 1 - r : r].across(MIRROR ? 2 * stride - 1 : stride);
#pragma unroll
        for (int r = 0; r < R; r++) item[r].keep(lane & stride, other[r]);
    }

    template <bool FULL>
    CELLFOLD_SORT_INLINE void load(Data data, int count) {
#pragma unroll
        for (int r = 0; r < R; r++) item[r] = data.load_if(FULL || 32 * r < count - lane, 32 * r + lane);
    }

    // The padding must start in the last ranks, or it could take the place of a greatest key and lose its value.
    CELLFOLD_SORT_INLINE void load_padding_last(Data data, int count) {
        int full_lanes = min(count / R, 32), step = lane < full_lanes ? full_lanes : 1;
        data = data.from(lane < full_lanes ? lane : R * full_lanes);
#pragma unroll
        for (int r = 0; r < R; r++) item[r] = data.load_if(r < count - R * lane, step * r);
    }

    // Stored as they lie, R lanes would hit one bank. Swapping groups of four registers leaves four.
    CELLFOLD_SORT_INLINE void store_ranks(Data data, int count) {
        int twist = (lane * R / 32) & -4;
#pragma unroll
        for (int bit = 2; bit < log2_of(R); bit++)
#pragma unroll
            for (int r = 0; r < R; r++)
                if (!(r >> bit & 1)) {
                    Element a = item[r], b = item[r + (1 << bit)];
                    item[r].take_if(twist >> bit & 1, b), item[r + (1 << bit)].take_if(twist >> bit & 1, a);
                }
        __syncwarp();
#pragma unroll
        for (int r = 0; r < R; r++) {
            int at = R * lane + ((r & -4) ^ twist);
            if (r % 4 < count - at) data.store(at + r % 4, item[r]);
        }
    }

    // Lane l ends with ranks R * l and up: the commonest strides, the short ones, then need no shuffle.
    CELLFOLD_SORT_INLINE void sort(Data data, int count) {
        if (Data::PAIRS) {
            load_padding_last(data, count);
        } else if (R >= 16 && count >= KEYS) {
            load<true>(data, count);
        } else {
            load<false>(data, count);
        }
        sort_registers();
        // A lone warp pays for every branch, but the largest tiles are slower unrolled.
        constexpr int UNROLL = WORDS <= (sizeof(Element) == 4 ? 16 : 4) ? 5 : 1;
#pragma unroll UNROLL
        for (int level = 0; level < 5; level++) {
            order_lanes<true>(1 << level);
#pragma unroll UNROLL
            for (int bit = level - 1; bit >= 0; bit--) order_lanes<false>(1 << bit);
            merge_registers();
        }
        store_ranks(data, count);
    }

    // Sorts a bitonic tile. Each stride comes up once, so the layout without bank conflicts is as good as any.
    CELLFOLD_SORT_INLINE void merge(Data data, int count) {
        if (count >= KEYS) {
            load<true>(data, count);
        } else {
            load<false>(data, count);
        }
        merge_registers();
#pragma unroll
        for (int bit = 4; bit >= 0; bit--) order_lanes<false>(1 << bit);
#pragma unroll
        for (int r = 0; r < R; r++)
            if (32 * r < count - lane) data.store(32 * r + lane, item[r]);
    }
};

// Few keys take the smallest tile that holds them.
template <class Data, int R>
struct SmallestTile {
    CELLFOLD_SORT_INLINE static void sort(Data data, int count, int lane, unsigned one) {
        if (count <= 16 * R) return SmallestTile<Data, R / 2>::sort(data, count, lane, one);
        Tile<Data, R>{lane, one, {}}.sort(data, count);
    }
};

template <class Data>
struct SmallestTile<Data, 2> {
    CELLFOLD_SORT_INLINE static void sort(Data data, int count, int lane, unsigned one) {
        Tile<Data, 2>{lane, one, {}}.sort(data, count);
    }
};

// Up to 32 keys: counting the smaller ones beats a chain of 15 dependent shuffles.
template <class Data>
CELLFOLD_SORT_INLINE void sort_by_rank(Data data, int count, int lane) {
    typename Data::Element item = data.load_if(lane < count, lane);
    int rank = 0;
#pragma unroll
    for (unsigned other = 0; other < 32; other++) {
        unsigned long long mine = item.key, theirs = __shfl_sync(ALL_LANES, item.key, other);
        rank += sizeof item.key == 4 ? (theirs << 32 | other) < (mine << 32 | unsigned(lane))
                                     : (theirs < mine) | ((theirs == mine) & (int(other) < lane));
    }
    __syncwarp();
    if (lane < count) data.store(rank, item);
}

// The warps that share a sort.
template <bool BLOCK>
struct Team {
    int lane, warp, warps;

    // A block's last warp sits out if it lacks some lanes.
    CELLFOLD_SORT_INLINE bool works() const { return warp < warps; }
    CELLFOLD_SORT_INLINE void wait() const { BLOCK ? __syncthreads() : __syncwarp(); }
};

// One stage whose stride is a tile or more. It walks the upper keys, since only they can lie past the end.
template <int PAIRS, class Data, bool BLOCK>
CELLFOLD_SORT_INLINE void order_tiles(Data data, int count, Team<BLOCK> team, int stride, bool mirror) {
    for (int pair = 32 * PAIRS * team.warp; team.works(); pair += 32 * PAIRS * team.warps) {
        int first = pair + (pair & -stride) + stride;
        if (first >= count) break;
        int upper = first + team.lane, left = count - upper, step = mirror ? -32 : 32;
        Data high = data.from(upper), low = data.from(upper ^ (mirror ? 2 * stride - 1 : stride));
        typename Data::Element a[PAIRS], b[PAIRS];
#pragma unroll
        for (int k = 0; k < PAIRS; k++) a[k] = low.load(step * k), b[k] = high.load_if(32 * k < left, 32 * k);
#pragma unroll
        for (int k = 0; k < PAIRS; k++)
            if (b[k].key < a[k].key) low.store(step * k, b[k]), high.store(32 * k, a[k]);
    }
    team.wait();
}

template <int FORM, class Data, bool BLOCK>
CELLFOLD_SORT_INLINE void sort(Data data, int count, Team<BLOCK> team) {
    constexpr int FITTING = FORM * 4 / sizeof(typename Data::Element), R = FITTING < 4 ? 4 : FITTING, TILE = 32 * R;
    int lane = team.lane, at = TILE * team.warp;
    team.wait();
    if (count <= 32) {
        if (team.warp == 0) sort_by_rank(data, count, lane);
        return team.wait();
    }
    unsigned one = 1;
    if (team.works()) {
        one = __ballot_sync(ALL_LANES, true) & 1;
        for (; count - at > TILE / 2; at += TILE * team.warps)
            Tile<Data, R>{lane, one, {}}.sort(data.from(at), count - at);
        if (at < count) SmallestTile<Data, R / 2>::sort(data.from(at), count - at, lane, one);
    }
    team.wait();
    for (int half = TILE; half < count; half *= 2) {
        int end = (count - 1) & half ? count : (count - 1) & -half;  // a last run with no partner is sorted already
        for (int stride = half; stride >= TILE; stride /= 2)
            order_tiles<R / 2>(data, end, team, stride, stride == half);
        for (at = TILE * team.warp; team.works() && at < end; at += TILE * team.warps)
            Tile<Data, R>{lane, one, {}}.merge(data.from(at), end - at);
        team.wait();
    }
}

// The same network, a comparison at a time, for a block with less than a warp.
template <class Data>
CELLFOLD_SORT_INLINE void sort_without_shuffles(Data data, int count, int thread, int threads) {
    __syncthreads();
    for (int half = 1; half < count; half *= 2)
        for (int stride = half; stride; stride /= 2) {
#pragma unroll 1
            for (int pair = thread, high; (high = pair + (pair & -stride) + stride) < count; pair += threads) {
                int low = high ^ (stride == half ? 2 * stride - 1 : stride);
                typename Data::Element a = data.load(low), b = data.load(high);
                if (b.key < a.key) data.store(low, b), data.store(high, a);
            }
            __syncthreads();
        }
}

CELLFOLD_SORT_INLINE int lane() {
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane % 32;  // tells the compiler its range
}

}  // namespace sort_detail

// All 32 lanes of one warp call this with the same arguments; `count` is at most 2^29. It begins and ends with
// __syncwarp() and has no other barrier, so other warps may do anything but touch these arrays.
template <sort_form FORM = sort_fast, class Key, class Value>
CELLFOLD_SORT_INLINE void warp_sort(Key *keys, Value *values, int count, sort_direction direction = ascending) {
    sort_detail::Arrays<Key, Value> data = {keys, values, direction};
    sort_detail::sort<FORM>(data, count, sort_detail::Team<false>{sort_detail::lane(), 0, 1});
}

template <sort_form FORM = sort_fast, class Key>
CELLFOLD_SORT_INLINE void warp_sort(Key *keys, int count, sort_direction direction = ascending) {
    warp_sort<FORM>(keys, static_cast<sort_detail::NoValue *>(nullptr), count, direction);
}

// Every thread of a block, of any shape, calls this with the same arguments. It begins and ends with __syncthreads().
// Small tiles give more warps a share, so the leanest form is the default.
template <sort_form FORM = sort_leanest, class Key, class Value>
CELLFOLD_SORT_INLINE void block_sort(Key *keys, Value *values, int count, sort_direction direction = ascending) {
    int thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    int threads = blockDim.x * blockDim.y * blockDim.z;
    sort_detail::Arrays<Key, Value> data = {keys, values, direction};
    if (threads < 32) return sort_detail::sort_without_shuffles(data, count, thread, threads);
    // Through a shuffle, the compiler sees that a warp's lanes all take the same branches.
    int warp = __shfl_sync(thread < (threads & -32) ? ~0u : (1u << threads % 32) - 1, thread / 32, 0);
    sort_detail::sort<FORM>(data, count, sort_detail::Team<true>{sort_detail::lane(), warp, threads / 32});
}

template <sort_form FORM = sort_leanest, class Key>
CELLFOLD_SORT_INLINE void block_sort(Key *keys, int count, sort_direction direction = ascending) {
    block_sort<FORM>(keys, static_cast<sort_detail::NoValue *>(nullptr), count, direction);
}

}  // namespace cellfold

#undef CELLFOLD_SORT_INLINE
#endif
