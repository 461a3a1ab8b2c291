// A few particles: one launch and no cell list. A warp takes a row at a time, and tests every other particle.
//
// Coordinates are fractions of the periods of a `Torus`, in fixed point, so a difference wraps to the nearest image by
// itself. Where a period is shorter than the box, the torus can bring distant particles together, but never parts
// neighbors.
#pragma once

#include "rows.cuh"
#include "step.cuh"

// The `w` of a spot: whether its misses, and whether its hits, can be trusted.
constexpr u32 TRUSTS_MISSES = 1, TRUSTS_HITS = 2;

__device__ inline uint4 spot_on(const Torus &torus, const Vector &center, const Vector &position) {
    constexpr double TO_FIXED_POINT = 1.5 * (1ull << (52 - TORUS_BITS)), MOST_PERIODS = 1 << 16;
    u32 fractions[3], trust = TRUSTS_MISSES | TRUSTS_HITS;
    FOR_AXES (a) {
        double periods = 0, size = 0;
        FOR_AXES (part) {
            const double term = torus.duals[a][part] * (position.part[part] - center.part[part]);
            periods += term, size += fabs(term);
        }
        fractions[a] = __double2loint(periods + TO_FIXED_POINT);
        if (torus.is_cut[a] && !(fabs(periods) < 0.49)) trust &= TRUSTS_MISSES;
        if (!(size < MOST_PERIODS)) trust = 0;
    }
    return {fractions[0], fractions[1], fractions[2], trust};
}

// The scaled excess over the squared radius. `own` is shifted by half a period.
__device__ inline float excess_on(const Torus &torus, uint4 own, uint4 other) {
    static_assert(TORUS_BITS == 23, "a fraction is the mantissa of a float from 1 to 2");
    auto apart = [one = __float_as_uint(1)](u32 difference) {
        // Written out, since the compiler spends an instruction on each constant.
        asm("lop3.b32 %0, %0, 0x7fffff, %1, 0xea;" : "+r"(difference) : "r"(one));
        return __uint_as_float(difference);
    };
    const float along[3] = {apart(own.x - other.x), apart(own.y - other.y), apart(own.z - other.z)};
    float excess = -torus.gain;
    FOR_AXES (part) {
        float sum = torus.centering[part];
        FOR_AXES (a) sum = a < part ? sum : fmaf(torus.triangle[part][a], along[a], sum);
        excess = fmaf(sum, sum, excess);
    }
    return excess;
}

// A lane's share of a row in one tile. Bit `k` stands for the tile's particle `32 * k + lane`.
struct Share {
    // Those that are neighbors once, and those whose images must be counted exactly.
    u32 hits, unsure;
};

__device__ inline Share sift(const Torus &torus, uint4 own, const uint4 *spots, u32 size) {
    constexpr u32 STEP = FEW_STEP / WARP;
    // Two bits a candidate, for the even `k` and for the odd: the sign of its excess, and whether that is at least 2.
    u32 marks[2] = {}, trust[2] = {};
#pragma unroll 1
    for (u32 end = parts(size, FEW_STEP) * STEP; end; end -= STEP) {
#pragma unroll
        for (u32 back = 1; back <= STEP; back++) {
            const uint4 other = (spots + WARP * end + lane_id())[-int(WARP * back)];
            marks[back % 2] = __funnelshift_l(__float_as_uint(excess_on(torus, own, other)), marks[back % 2], 2);
            trust[back % 2] = 4 * trust[back % 2] + other.w;
        }
    }
    auto low_bits = [](u32 even, u32 odd) { return (even & SURE_BITS) | (odd << 1 & HIT_BITS); };
    const u32 hits = low_bits(marks[0] >> 1, marks[1] >> 1);
    const u32 sure_misses = own.w & TRUSTS_MISSES ? ~hits & low_bits(trust[0], trust[1]) : 0;
    const u32 sure_hits = own.w & TRUSTS_HITS ? hits & low_bits(trust[0] >> 1, trust[1] >> 1) : 0;
    const u32 sure = low_bits(marks[0], marks[1]) & (sure_misses | sure_hits);
    return {hits & sure, ~sure};
}

template <class Real>
__device__ inline u32 count_images(const NeighborsJob &job, u32 row, u32 other) {
    u32 images = 0;
    for_each_image<Real>(job, row, other, [&](const Image &, const Vector &) { images++; });
    return images;
}

// The particle of a bit in this lane's share of the tile that begins at `tile`.
__device__ inline u32 particle_of(u32 tile, u32 bits) { return tile + WARP * (__ffs(bits) - 1) + lane_id(); }

// Leaves unsure only the neighbors through several images, and gives the share's entries.
template <class Real>
__device__ inline u32 settle(const NeighborsJob &job, u32 row, u32 tile, Share &share) {
    auto bits_before = [&](u32 particle) {
        return __funnelshift_lc(~0u, 0, max(int(particle - tile - lane_id() + WARP - 1), 0) / WARP);
    };
    const u32 taken = bits_before(job.setting.count) & ~(job.half ? bits_before(row) : 0);
    const u32 self = bits_before(row + 1) ^ bits_before(row);
    share.hits &= taken & ~self, share.unsure &= job.thin ? taken : taken & ~self;
    u32 unsure_entries = 0;
    for (u32 left = share.unsure; left; left &= left - 1) {
        const u32 bit = left & -left, images = count_images<Real>(job, row, particle_of(tile, left));
        if (images == 1) share.hits |= bit;
        if (images > 1) unsure_entries += images;
        if (images <= 1) share.unsure ^= bit;
    }
    return __popc(share.hits) + unsure_entries;
}

// Each warp has up to 32 adjacent rows, and lane `n` looks after the `n`th.
template <class Real>
class FewSearch {
    const NeighborsJob &job;
    u32 first_row, rows;

    // Only in a thin box does a line of unsure bits follow that of the hits.
    __device__ u32 *saved_at(u32 row, u32 tile) const {
        const u32 tiles = parts(job.setting.count, FEW_TILE), number = (tile - job.setting.first_neighbor) / FEW_TILE;
        return job.saved + ((row * tiles + number) * WARP << job.thin) + lane_id();
    }

  public:
    __device__ explicit FewSearch(const NeighborsJob &job) : job(job) {
        const u32 warp = uniform(grid_thread() / WARP), warps = grid_threads() / WARP;
        first_row = job.setting.rows * warp / warps, rows = job.setting.rows * (warp + 1) / warps - first_row;
    }

    // Saves the hits, and gives the length of this lane's row. The whole block calls it.
    __device__ u32 count() const {
        __shared__ uint4 spots[FEW_TILE];
        const u32 last = job.setting.count - 1;
        const Vector center = position_of<Real>(job, 0);
        uint4 mine = spot_on(job.torus, center, position_of<Real>(job, min(first_row + lane_id(), last)));
        u32 length = 0;
#pragma unroll 1
        for (u32 tile = job.setting.first_neighbor; tile <= last; tile += FEW_TILE) {
            Point<Real> points[FEW_TILE / THREADS];
#pragma unroll
            for (u32 k = 0; k < FEW_TILE / THREADS; k++)
                points[k] = load_point<Real>(job.points, min(tile + k * THREADS + thread_id(), last));
            __syncthreads();
#pragma unroll
            for (u32 k = 0; k < FEW_TILE / THREADS; k++)
                spots[k * THREADS + thread_id()] = spot_on(job.torus, center, widen(points[k]));
            __syncthreads();
#pragma unroll 1
            for (u32 n = 0; n < rows; n++) {
                auto of_row = [&](u32 value) { return __shfl_sync(ALL_LANES, value, n); };
                constexpr u32 HALF = 1 << (TORUS_BITS - 1);
                const uint4 own = {of_row(mine.x) + HALF, of_row(mine.y) + HALF, of_row(mine.z) + HALF, of_row(mine.w)};
                Share share = sift(job.torus, own, spots, min(last + 1 - tile, FEW_TILE));
                const u32 found = warp_sum(settle<Real>(job, first_row + n, tile, share));
                if (lane_id() == n) length += found;
                u32 *saved = saved_at(first_row + n, tile);
                saved[0] = share.hits;
                if (job.thin) saved[WARP] = share.unsure;
            }
        }
        return length;
    }

    // `offset` is that of this lane's row.
    __device__ void write(u32 offset) const {
        if (lane_id() < rows) job.offsets[first_row + lane_id()] = offset + job.index_base;
#pragma unroll 1
        for (u32 n = 0; n < rows; n++) {
            u32 *to = job.indices + __shfl_sync(ALL_LANES, offset, n), hits[FEW_TILES], entries = 0;
            auto tile = [&](u32 number) { return job.setting.first_neighbor + number * FEW_TILE; };
#pragma unroll
            for (u32 k = 0; k < FEW_TILES; k++) {
                const u32 *saved = saved_at(first_row + n, tile(k));
                hits[k] = tile(k) < job.setting.count ? saved[0] : 0;
            }
#pragma unroll
            for (u32 k = 0; k < FEW_TILES; k++) entries += __popc(hits[k]);
            u32 *next = take_places(to, entries);
#pragma unroll
            for (u32 k = 0; k < FEW_TILES; k++)
                for (; hits[k]; hits[k] &= hits[k] - 1) *next++ = label_of(job, particle_of(tile(k), hits[k]));
#pragma unroll 1
            for (u32 k = 0; job.thin && tile(k) < job.setting.count; k++)
                write_several(to, saved_at(first_row + n, tile(k))[WARP], first_row + n, tile(k));
        }
    }

  private:
    // Takes `entries` places at `to` for each lane, and gives this lane's.
    __device__ static u32 *take_places(u32 *&to, u32 entries) {
        const u32 through = warp_inclusive_sum(entries);
        u32 *mine = to + (through - entries);
        to += __shfl_sync(ALL_LANES, through, WARP - 1);
        return mine;
    }

    __device__ void write_several(u32 *&to, u32 several, u32 row, u32 tile) const {
        for (; __any_sync(ALL_LANES, several); several &= several - 1) {
            const u32 other = particle_of(tile, several), images = several ? count_images<Real>(job, row, other) : 0;
            u32 *next = take_places(to, images);
#pragma unroll 1
            for (u32 image = 0; image < images; image++) next[image] = label_of(job, other);
        }
    }
};

// The host sees to it that there are under 2^31 pairs.
template <class Real>
__device__ inline void search_few(const NeighborsJob &job) {
    constexpr u32 BAD = 1u << 31, WARPS = THREADS / WARP;
    __shared__ u32 warp_totals[WARPS];
    if (is_kept(job)) return;
    const FewSearch<Real> search(job);
    const u32 length = job.setting.count ? search.count() : 0, through = warp_inclusive_sum(length);
    if (lane_id() == WARP - 1) warp_totals[warp_id()] = through;
    bool is_bad = false;
    for (u32 particle = grid_thread(); particle < job.setting.count; particle += grid_threads())
        is_bad |= !check_particle(job, particle, position_of<Real>(job, particle));
    note_positions<Real>(job);
    is_bad = __syncthreads_or(is_bad);
    const u32 of_warp = lane_id() < WARPS ? warp_totals[lane_id()] : 0, of_block = warp_sum(of_warp);
    u32 *block_totals = reinterpret_cast<u32 *>(job.sums);
    if (thread_id() == 0) block_totals[blockIdx.x] = is_bad ? BAD : of_block;
    sync_grid();

    u32 before = lane_id() < warp_id() ? of_warp : 0, total = 0, flags = 0;
#pragma unroll
    for (u32 first = 0; first < FEW_BLOCKS; first += WARP) {
        const u32 block = first + lane_id(), sum = block < gridDim.x ? block_totals[block] : 0;
        total += sum, flags |= sum, before += block < blockIdx.x ? sum : 0;
    }
    total = warp_sum(total);
    if (!conclude(job, __any_sync(ALL_LANES, flags & BAD), total, 0)) return empty_rows(job);
    if (grid_thread() == 0) job.offsets[job.setting.rows] = total + job.index_base;
    search.write(warp_sum(before) + through - length);
}
