// Partitions and streams of up to a billion particles under a budget of 4 GiB. A billion take 25 GB of host memory.
// Groups: stream (the rate, beside the link's and memcpy's), count (neighbors through a cell list), methods (CPU or
// GPU, to 100 M), billion (that table's last rows). CELLFOLD_TEST_QUICK=1 takes a thousandth of each size.
#include <cellfold/visit.h>

#include <atomic>
#include <numeric>

#include "support/gpu.cuh"
#include "support/host_cloud.h"

constexpr uint64_t BUDGET = uint64_t(4) << 30;
const size_t MILLION = getenv("CELLFOLD_TEST_QUICK") ? 1000 : 1000000, BILLION = 1000 * MILLION;

void set_threads(cellfold_context *context, unsigned threads) {
    expect_ok(cellfold_context_set_threads(context, threads, nullptr, nullptr));
}

double build_seconds(cellfold_partition *partition, const cellfold_points &points) {
    return seconds_of([&] { expect_ok(cellfold_partition_build(partition, &points, &PERIODIC_CUBE)); });
}

double stream_seconds(cellfold_partition *partition, const cellfold_points &points, cellfold_chunk_callback process,
                      void *user, void *results) {
    const cellfold_array output = {sizeof output, 4, nullptr, results};
    const cellfold_stream_job job = {sizeof job, 1, &output, process, nullptr, user};
    return seconds_of([&] { expect_ok(cellfold_partition_stream(partition, &points, &job, nullptr)); });
}

// Prints the most GPU memory that `work` took, as the driver sees it from another thread.
template <class Work>
void watch_memory(Work work) {
    size_t before, least, total;
    cudaMemGetInfo(&before, &total), least = before;
    std::atomic<bool> done(false);
    std::thread watcher([&] {
        for (size_t free; !done; std::this_thread::sleep_for(std::chrono::milliseconds(5)))
            if (cudaMemGetInfo(&free, &total) == cudaSuccess) least = std::min(least, free);
    });
    work();
    done = true, watcher.join();
    printf("peak GPU memory %.1f MiB (budget 4096%s)\n", double(before - least) / (1 << 20),
           before - least > BUDGET ? ", MISSED" : "");
}

// The lower of the pinned link's rate and memcpy's on every core, in bytes a second.
double reference_rate(const HostArray<Triple> &from, const HostArray<float> &to) {
    const size_t bytes = 200 * MILLION;
    void *pinned;
    Vec<char> on_gpu(bytes);
    require(cudaMallocHost(&pinned, bytes) == cudaSuccess, "pin memory");
    const double link =
        1e6 * bytes / median_us([&] { cudaMemcpyAsync(raw(on_gpu), pinned, bytes, cudaMemcpyDefault); }, 5);
    cudaFreeHost(pinned);
    auto copy = [&](size_t first, size_t end) { memcpy(&to[first], from[0].xyz + first, 4 * (end - first)); };
    double host = 0;
    for (int run = 0; run < 3; run++)
        host = std::max(host, 4 * to.count / seconds_of([&] { on_all_cores(to.count, copy); }));
    printf("pinned link %.1f GB/s, memcpy on %u threads %.1f GB/s\n", link / 1e9, all_cores(), host / 1e9);
    return std::min(link, host);
}

__global__ void add_coordinates(const float *xyz, uint32_t count, float *sums) {
    const size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i < count) sums[i] = xyz[3 * i] + xyz[3 * i + 1] + xyz[3 * i + 2];
}

int add_chunk(void *, const cellfold_chunk_arrays *arrays) {
    const uint32_t owned = arrays->chunk->owned_count;
    add_coordinates<<<(owned + 255) / 256, 256, 0, cudaStream_t(arrays->stream)>>>((const float *)arrays->points->x,
                                                                                   owned, (float *)arrays->to[0]);
    return cudaGetLastError();
}

// Leaves the points in partition order.
void time_streams(cellfold_context *context, const HostArray<Triple> &xyz) {
    const HostArray<float> sums(BILLION);
    const cellfold_points points = first_points(xyz, BILLION);
    const double reference = reference_rate(xyz, sums);
    cellfold_partition *partition =
        new_partition(context, usual_halo(BILLION), {0, CELLFOLD_PARTITION_GPU, 100 * MILLION, BUDGET, 4});
    // The rate counts the positions that go up, the halos' among them, but neither indices nor results.
    auto print_rate = [&](const char *name, double seconds, double target) {
        const double rate = (BILLION + view_of(partition).halo_count) * sizeof(Triple) / seconds;
        printf("stream, %-20s %.3f s, %.1f GB/s up, %.0f%% of the lower rate", name, seconds, rate / 1e9,
               100 * rate / reference);
        printf(target == 0 ? "\n" : rate < target * reference ? " (target 70%%, MISSED)\n" : " (target 70%%)\n");
    };
    auto time_stream = [&](const char *name, double target) {
        on_all_cores(BILLION, [&](size_t first, size_t end) { memset(&sums[first], 0, 4 * (end - first)); });
        print_rate(name, stream_seconds(partition, points, add_chunk, nullptr, sums.data), target);
        on_all_cores(BILLION, [&](size_t first, size_t end) {
            for (size_t i = first; i < end; i++)
                expect(sums[i] == xyz[i].xyz[0] + xyz[i].xyz[1] + xyz[i].xyz[2], "each result is in its place");
        });
    };
    watch_memory([&] {
        const double seconds = build_seconds(partition, points);
        const cellfold_partition_view view = view_of(partition);
        printf("%zu particles: %zu chunks, halos %.1f%%, partitioned by the GPU in %.2f s\n", BILLION,
               size_t(view.chunk_count), 100.0 * view.halo_count / BILLION, seconds);
        time_stream("shuffled", 0);
    });
    fill_unit_cube(xyz, SHUFFLED, view_of(partition).order);
    printf("in partition order, built again in %.2f s\n", build_seconds(partition, points));
    for (int run = 0; run < 3; run++) time_stream("in order", 0.7);
    const cellfold_stream_job idle = {sizeof idle, 0, nullptr, [](void *, const cellfold_chunk_arrays *) { return 0; }};
    print_rate("in order, no output",
               seconds_of([&] { expect_ok(cellfold_partition_stream(partition, &points, &idle, nullptr)); }), 0);
    cellfold_partition_destroy(partition);
}

__global__ void count_near(cellfold_cells_view cells, uint32_t owned, float squared_cutoff, uint32_t *counts) {
    const uint32_t rank = blockIdx.x * blockDim.x + threadIdx.x;
    if (rank >= cells.grid->count || cells.index[rank] >= owned) return;
    cellfold_visitor visitor;
    float d[3];
    uint32_t near = 0;
    cellfold_visit_particle(&visitor, &cells, rank);
    CELLFOLD_FOR_EACH (&visitor) near += cellfold_visitor_separation_f32(&visitor, d) < squared_cutoff;
    counts[cells.index[rank]] = near;
}

int count_chunk(void *cells, const cellfold_chunk_arrays *arrays) {
    cellfold_cells_view view = {sizeof view};
    if (cellfold_cells_build((cellfold_cells *)cells, arrays->points, nullptr)) return 1;
    if (cellfold_cells_get_view((cellfold_cells *)cells, &view)) return 1;
    count_near<<<(arrays->points->count + 255) / 256, 256, 0, cudaStream_t(arrays->stream)>>>(
        view, arrays->chunk->owned_count, std::pow(usual_halo(BILLION), 2), (uint32_t *)arrays->to[0]);
    return cudaGetLastError();
}

void time_neighbor_count(cellfold_context *context, const HostArray<Triple> &xyz) {
    const HostArray<uint32_t> counts(BILLION);
    on_all_cores(BILLION, [&](size_t first, size_t end) { memset(&counts[first], 0, 4 * (end - first)); });
    const cellfold_points points = first_points(xyz, BILLION);
    cellfold_partition *partition = new_partition(context, usual_halo(BILLION), {0, 0, 100 * MILLION, BUDGET, 4, 96});
    cellfold_cells_options options = {sizeof options};
    cellfold_cells *cells;
    options.keep_positions = 1;
    expect_ok(cellfold_cells_create(context, usual_halo(BILLION), &options, &cells));
    watch_memory([&] {
        const double building = build_seconds(partition, points);
        expect_ok(cellfold_cells_reserve(cells, view_of(partition).largest_count, CELLFOLD_F32));
        printf("neighbor count, shuffled: %zu chunks, partition %.2f s, stream %.2f s\n",
               size_t(view_of(partition).chunk_count), building,
               stream_seconds(partition, points, count_chunk, cells, counts.data));
    });
    std::atomic<uint64_t> pairs(0);
    on_all_cores(BILLION, [&](size_t first, size_t end) {
        pairs += std::accumulate(&counts[first], &counts[end], uint64_t(0));
    });
    printf("%.5f neighbors a particle; a uniform gas has %.5f\n", double(pairs) / BILLION, 32 * M_PI / 3);
    uint64_t held;
    expect_ok(cellfold_cells_bytes_held(cells, &held));
    printf("the cell list holds %.1f bytes a particle\n", double(held) / view_of(partition).largest_count);
    cellfold_cells_destroy(cells), cellfold_partition_destroy(partition);
}

uint64_t checksum(const cellfold_partition_view &view) {
    std::atomic<uint64_t> all(view.halo_count);
    on_all_cores(view.count, [&](size_t first, size_t end) {
        uint64_t sum = 0;
        for (size_t place = first; place < end; place++) sum += view.order[place] * (place + 1);
        all += sum;
    });
    return all;
}

// A first build also touches the result's memory, and on the GPU pins some.
void compare_methods(cellfold_context *context, const HostArray<Triple> &xyz, size_t count, unsigned threads) {
    uint64_t checksums[2];
    set_threads(context, threads);
    printf("%10zu particles, %2u threads, first build and rebuild in ms:", count, threads);
    for (cellfold_partition_method method : {CELLFOLD_PARTITION_CPU, CELLFOLD_PARTITION_GPU}) {
        cellfold_partition *partition = new_partition(context, usual_halo(count), {0, method, count / 16, BUDGET});
        printf("  %s %8.1f", method == CELLFOLD_PARTITION_CPU ? "CPU" : "GPU",
               1e3 * build_seconds(partition, first_points(xyz, count)));
        if (count / threads < 200 * MILLION) printf(" %8.1f", 1e3 * build_seconds(partition, first_points(xyz, count)));
        checksums[method == CELLFOLD_PARTITION_GPU] = checksum(view_of(partition));
        cellfold_partition_destroy(partition);
    }
    printf("\n");
    expect(checksums[0] == checksums[1], "both methods give the same partition");
}

int main(int argc, char **argv) {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    cellfold_context *context = open_gpu();
    print_cpu();
    auto wanted = [&](const char *group) { return is_wanted(argc, argv, group); };
    const HostArray<Triple> xyz(wanted("stream") || wanted("count") || wanted("billion") ? BILLION : 100 * MILLION);
    printf("made %zu points in %.1f s\n", xyz.count, seconds_of([&] { fill_unit_cube(xyz, SHUFFLED); }));
    set_threads(context, all_cores());
    if (wanted("stream")) time_streams(context, xyz);
    if (wanted("stream") && argc != 2) fill_unit_cube(xyz, SHUFFLED);
    for (unsigned threads = all_cores(); threads > 0 && wanted("methods"); threads /= 2)
        for (size_t count = MILLION; count < BILLION; count *= 10) compare_methods(context, xyz, count, threads);
    if (wanted("billion"))
        compare_methods(context, xyz, BILLION, all_cores()), compare_methods(context, xyz, BILLION, 4);
    set_threads(context, all_cores());
    if (wanted("count")) time_neighbor_count(context, xyz);
    cellfold_context_destroy(context);
}
