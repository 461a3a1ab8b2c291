// A task in a stretch of cells along x. The warp gathers the candidates near the box around its rows, then each lane
// tests its own candidates against four rows at a time.
#pragma once

#include "rows.cuh"

template <class Real>
class CrowdedSearch {
    const NeighborsJob &job;
    Workspace<Real> &work;
    const Task &task;
    const u32 most_boxes, lane = lane_id();
    // The candidates of all runs, the next to gather, and the least particle that any row takes.
    u32 total, next = 0, least;
    // Where this lane's run starts among them, unless it is empty.
    u32 run_start;
    Real scale;
    // Half the sides of the box around the rows, with room for rounding; and what makes a doubtful excess less than 2.
    float half_side[3], gain;

  public:
    // The lanes up to the last member, and this lane's particle.
    u32 lanes, particle;
    // The candidates at hand, in 32s, and how many of the first are the rows themselves.
    u32 words, own_count;

    __device__ CrowdedSearch(const NeighborsJob &job, Workspace<Real> &work, const Task &task, u32 most_boxes)
        : job(job), work(work), task(task), most_boxes(most_boxes) {}

    // Drops the members that have no row. Returns false if none is left, or if f32 cannot serve here.
    __device__ bool aim(u32 &members) {
        const Site<Real> site = sites_of<Real>(job)[task.first + (members >> lane ? lane : 0)];
        const u32 width = task.saved - UNSAVED;
        Image image = {};
        uint2 ranks = find_run(width, image);
        members &= __ballot_sync(ALL_LANES, site.particle < job.setting.rows);
        if (!members) return false;
        const bool is_member = members >> lane & 1;
        lanes = WARP - __clz(members), particle = site.particle, scale = Real(job.inverse_radius);
        own_count = job.setting.first_neighbor ? 0 : lanes;
        least = job.half ? ~warp_greatest(is_member ? ~particle : 0) : job.setting.first_neighbor;
        if (lane == OWN_RUN && own_count) ranks.y = task.first;
        if (lane == RUNS - 1) ranks.x = own_count ? task.first + lanes : ranks.y;
        // Particles ascend within a slot, and the first set may be far the larger.
        for (u32 last = ranks.y; job.setting.first_neighbor && width == 1 && ranks.x + 2 * WARP < last;) {
            const u32 middle = ranks.x + (last - ranks.x) / 2;
            if (job.index[middle] < least) {
                ranks.x = middle + 1;
            } else {
                last = middle;
            }
        }
        const u32 size = ranks.y - ranks.x, before = warp_inclusive_sum(size) - size;
        total = __shfl_sync(ALL_LANES, before, WARP - 1), run_start = size ? before : ~0u;

        const Real own[3] = {site.x, site.y, site.z};
        Real origin[3];
        float local[3], error = 0, farthest = 1, magnitude = 6;
        FOR_AXES (a) {
            const Real first = __shfl_sync(ALL_LANES, own[a], 0);
            const float apart = is_member ? float((own[a] - first) * scale) : 0;
            const float above = most_of(fmaxf(apart, 0)), below = most_of(fmaxf(-apart, 0));
            origin[a] = first + Real((above - below) / 2) * Real(job.radius);
            const float moved = float((origin[a] - first) * scale);
            local[a] = float((own[a] - origin[a]) * scale), half_side[a] = fmaxf(above - moved, below + moved);
            farthest += half_side[a], magnitude += 2 * (half_side[a] + fabsf(float(origin[a] * scale)));
        }
        if (!image.is_zero()) {
            const Vector shift = shift_of(job.setting, image);
            FOR_AXES (a) {
                const double exact = origin[a] - shift.part[a];
                origin[a] = Real(exact), error += fabsf(float((origin[a] - exact) * job.inverse_radius));
                magnitude += fabsf(float(shift.part[a] * job.inverse_radius));
            }
            error += ROUNDING<double> * magnitude;
        }
        // Wrapping has rounded the row, and a candidate, which lies near the origin.
        if (most_boxes) error += ROUNDING<Real> * magnitude;
        error += wrapping_error(job, most_boxes) + 12 * ROUNDING<float> * farthest;
        const bool is_close = fabsf(local[0]) + fabsf(local[1]) + fabsf(local[2]) < 200;
        const bool is_sound =
            error < 0.01f && (is_close || !is_member) && farthest < 100 && size < 1 << 26 && suits<Real>(job.radius);
        if (__any_sync(ALL_LANES, !is_sound)) return false;
        error = most_of(error), gain = __fdividef(2, 2.5f * error + 32 * ROUNDING<float> * farthest * farthest);
        FOR_AXES (a) half_side[a] += 2 * error;

        const float square = local[0] * local[0] + local[1] * local[1] + local[2] * local[2], pull = -2 * gain;
        __syncwarp();
        work.probes[lane] = is_member ? float4{pull * local[0], pull * local[1], pull * local[2], gain * (square - 1)}
                                      : float4{0, 0, 0, 4};
        // Ghosts may lie between the rows.
        work.kept[lane] = is_close ? float4{local[0], local[1], local[2], __uint_as_float(particle)} : nobody();
        const u32 run = __popc(__ballot_sync(ALL_LANES, size) & lanes_below());
        if (size) work.runs[run] = {origin[0], origin[1], origin[2], ranks.x - before};
        // The last lane has no run, and so has the image of the rows themselves.
        const u32 code = (image.boxes[0] + 1) | (image.boxes[1] + 1) << 2 | (image.boxes[2] + 1) << 4;
        if (size || lane == WARP - 1) work.run_images[size ? run : lane] = code;
        work.run_of[lane] = WARP - 1;
        return true;
    }

    __device__ bool is_finished() const { return next >= total; }

    // Takes the next batch of candidates.
    __device__ void gather() {
        constexpr u32 AHEAD = 32 / sizeof(Real);
        if (next > 0) own_count = 0;
        u32 count = own_count;
        __syncwarp();
        for (bool fits = true; fits && next < total;) {
            const u32 first = next, below = (1u << lane) - 1;
            Site<Real> sites[AHEAD];
            u32 runs[AHEAD], last_run = __popc(__ballot_sync(ALL_LANES, run_start < first)) - 1;
#pragma unroll
            for (u32 k = 0; k < AHEAD; k++) {
                // A bit for each run that starts among these 32 places.
                const u32 starts = warp_or(__funnelshift_lc(0, 1, run_start - (first + WARP * k)));
                runs[k] = last_run + __popc(starts & (2 * below + 1)), last_run += __popc(starts);
                sites[k] = sites_of<Real>(job)[min(first + WARP * k + lane, total - 1) + work.runs[runs[k]].particle];
            }
            __syncwarp();  // or the compiler moves each load down to its use
#pragma unroll
            for (u32 k = 0; k < AHEAD; k++) {
                if (k > 0 && k % 2 == 0 && first + WARP * k >= total) break;
                const Site<Real> site = sites[k], origin = work.runs[runs[k]];
                const float4 local = {float((site.x - origin.x) * scale), float((site.y - origin.y) * scale),
                                      float((site.z - origin.z) * scale), __uint_as_float(site.particle)};
                const float x = __saturatef(fabsf(local.x) - half_side[0]),
                            y = __saturatef(fabsf(local.y) - half_side[1]),
                            z = __saturatef(fabsf(local.z) - half_side[2]);
                const bool is_near =
                    (fmaf(x, x, fmaf(y, y, z * z)) < 1) & (first + WARP * k + lane < total) & (site.particle >= least);
                const u32 votes = __ballot_sync(ALL_LANES, is_near), place = count + __popc(votes & below);
                fits &= count + __popc(votes) <= BATCH;
                if (is_near & fits) work.kept[place] = local, work.run_of[place] = runs[k];
                if (fits) count += __popc(votes), next += WARP;
            }
        }
        words = parts(count, WARP);
        if (count + lane < words * WARP) work.kept[count + lane] = nobody();
        __syncwarp();
    }

    // Tests the rows of lanes `group` to `group + 3` against the batch.
    __device__ Hits test(u32 group) const {
        u32 marks[4] = {SURE_BITS, SURE_BITS, SURE_BITS, SURE_BITS};
        if (job.half) {
            mark<true>(group, marks);
        } else {
            mark<false>(group, marks);
        }
        if (~(marks[0] & marks[1] & marks[2] & marks[3]) & SURE_BITS) {
#pragma unroll 1
            for (u32 row = 0; row < 4; row++) {
                const u32 settled = settle(task.first + group + row, marks[0]);
                marks[0] = marks[1], marks[1] = marks[2], marks[2] = marks[3], marks[3] = settled;
            }
        }
        auto two = [](u32 first, u32 second) { return (first & HIT_BITS) | (second >> 1 & SURE_BITS); };
        const u32 self = lane < own_count ? lane - group : 4, self_bit = 2 >> (self & 1);
        return {{two(marks[0], marks[1]) & ~(self < 2 ? self_bit : 0),
                 two(marks[2], marks[3]) & ~(self - 2 < 2 ? self_bit : 0)}};
    }

    __device__ u32 label_at(u32 place) const { return label_of(job, __float_as_uint(work.kept[place].w)); }

  private:
    __device__ static float4 nobody() { return {1e6f, 0, 0, 0}; }

    // Floats from zero up order as their bits.
    __device__ static float most_of(float value) {
        return __uint_as_float(warp_greatest(__float_as_uint(fabsf(value))));
    }

    // The ranks of the cells that this lane looks after: `width` along x beside the stretch, or one at either end.
    __device__ uint2 find_run(u32 width, Image &image) const {
        const cellfold_grid &grid = *job.grid;
        Home own;
        if (grid.layout == CELLFOLD_GRID_DENSE) {
            const u32 row = task.slot / u32(grid.axes[0].cells), layer = row / u32(grid.axes[1].cells);
            own.cell[0] = task.slot - row * u32(grid.axes[0].cells);
            own.cell[1] = row - layer * u32(grid.axes[1].cells), own.cell[2] = layer;
        } else {
            own = home_of(job, position_of<Real>(job, job.index[task.first]));
        }
        const u32 run = lane < RUNS - 1 ? lane : OWN_RUN;
        const int steps[3] = {int(run % 3) - 1, int(run / 3 % 3) - 1, int(run / 9) - 1};
        bool exists = lane < RUNS;
        FOR_AXES (a) {
            const i64 cells = grid.axes[a].cells;
            own.cell[a] += a == 0 && steps[a] > 0 ? int(width) : steps[a];
            if (cells == 0 || u64(own.cell[a]) < u64(cells)) continue;
            own.cell[a] = steps[a] < 0 ? cells - 1 : 0;
            image.boxes[a] = job.setting.periodic[a] ? steps[a] : 0, exists &= job.setting.periodic[a];
        }
        const u32 *start = job.start + cellfold_grid_cell_slot(&grid, own.cell[0], own.cell[1], own.cell[2]);
        return exists ? uint2{start[0], start[steps[0] ? 1 : width]} : uint2{0, 0};
    }

    // Shifts in the top two bits of each scaled excess over the squared radius: its sign, and whether it is at least 2.
    template <bool HALF>
    __device__ void mark(u32 group, u32 (&marks)[4]) const {
        float4 probes[4];
        u32 particles[4] = {};
#pragma unroll
        for (u32 row = 0; row < 4; row++) {
            probes[row] = work.probes[group + row];
            if (HALF) particles[row] = __shfl_sync(ALL_LANES, particle, group + row);
        }
#pragma unroll 4
        for (u32 k = words; k--;) {
            const float4 other = work.kept[WARP * k + lane];
            const float square = fmaf(other.x, other.x, fmaf(other.y, other.y, other.z * other.z));
#pragma unroll
            for (u32 row = 0; row < 4; row++) {
                const float4 &probe = probes[row];
                float excess = fmaf(gain, square, probe.w);
                excess = fmaf(probe.x, other.x, fmaf(probe.y, other.y, fmaf(probe.z, other.z, excess)));
                if (HALF && __float_as_uint(other.w) <= particles[row]) excess = 2;
                marks[row] = __funnelshift_l(__float_as_uint(excess), marks[row], 2);
            }
        }
    }

    __device__ u32 settle(u32 rank, u32 marks) const {
        for (u32 doubts = ~marks & SURE_BITS; doubts; doubts &= doubts - 1) {
            const u32 bit = __ffs(doubts) - 1, place = bit / 2 * WARP + lane_id();
            const int code = work.run_images[work.run_of[place]];
            const Image seen = {{(code & 3) - 1, (code >> 2 & 3) - 1, (code >> 4) - 1}};
            const u32 other = __float_as_uint(work.kept[place].w);
            const u32 is_near = is_exactly_near<Real>(job, job.index[rank], other, seen, most_boxes);
            marks = (marks & ~(2u << bit)) | is_near << (bit + 1);
        }
        return marks;
    }
};

// Gives this lane's length. If one batch held every candidate, it saves their labels, a line a word, and then the hits.
template <class Real>
__device__ inline u64 count_crowded(const NeighborsJob &job, CrowdedSearch<Real> &search, Task &task) {
    const u32 lane = lane_id();
    Tally tally;
    u64 length = 0;
    for (bool is_first = true;; is_first = false) {
        search.gather();
        LineRequest request;
        if (is_first && search.is_finished()) request = {job, search.words + 2 * parts(search.lanes, 4)};
        u32 *saved = nullptr, found = 0;
#pragma unroll 1
        for (u32 group = 0; group < search.lanes; group += 4) {
            const Hits hits = search.test(group);
            if (group == 0 && request.lines) request.grant(job, task), saved = job.saved + u64(task.saved) * WARP;
            const uint2 own = hits.counts(), lengths = {warp_sum(own.x), warp_sum(own.y)};
            if (lane - group < 4) found = count_of_row(lengths, lane);
            if (is_saved(task)) reinterpret_cast<uint2 *>(saved + WARP * search.words)[8 * group + lane] = hits.words;
        }
        length += found;
        if (is_saved(task)) {
#pragma unroll 4
            for (u32 place = lane; place < WARP * search.words; place += WARP) saved[place] = search.label_at(place);
            task.slot = search.words;
        }
        if (search.is_finished()) return length;
        found = warp_sum(found);
        if (__any_sync(ALL_LANES, lane == 0 && tally.is_hopeless_with(job, found))) return length;
    }
}

template <class Real>
__device__ inline void write_crowded(const NeighborsJob &job, CrowdedSearch<Real> &search, u16 *staged, u64 to) {
    do {
        search.gather();
#pragma unroll 1
        for (u32 group = 0; group < search.lanes; group += 4) {
            auto place = [lane = lane_id()](u32 k) { return WARP * k + lane; };
            auto label = [&](u32 at) { return search.label_at(at); };
            write_rows(job.indices, to, group, search.test(group), search.words, staged, place, label);
        }
    } while (!search.is_finished());
}

// Writes four rows from lane `first` on, and again every `step` lanes.
__device__ inline void write_saved_crowded(const NeighborsJob &job, Task task, u32 *staged, u32 first, u32 step) {
    const u32 lane = lane_id(), words = task.slot, lanes = WARP - __clz(task.members);
    if (first >= lanes) return;
    const u32 *saved = computed_once(job.saved + u64(task.saved) * WARP + lane);
    const uint2 *saved_hits = reinterpret_cast<const uint2 *>(saved + (WARP * words + lane));
    u32 labels[WORDS];
#pragma unroll
    for (u32 k = 0; k < WORDS; k++) labels[k] = k < words ? __ldcs(saved + WARP * k) : 0;
    uint2 coming = __ldcs(saved_hits + 8 * first);
    if ((lane & (step - 4)) != first) task.members = 0;
    u64 to = begin_row(job, task);
#pragma unroll 1
    for (u32 group = first; group < lanes; group += step) {
        const Hits hits = {coming};
        if (group + step < lanes) coming = __ldcs(saved_hits + 8 * (group + step));
        write_rows(
            job.indices, to, group, hits, words, staged, [&](u32 k) { return labels[k]; },
            [](u32 label) { return label; });
    }
}
