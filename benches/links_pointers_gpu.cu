// Pointer lists in host memory to arrays on the GPU, and the positions back. Times are wall times.
#include "support/gpu.cuh"
#include "support/linked_particles.h"

// The baseline walks to host arrays, and copies those.
struct Walked {
    linked_particles host;
    Vec<u32> start, ids;
    Vec<float> positions;

    Walked(u32 count, u32 list_count, bool is_pooled) : start(list_count + 1), ids(count), positions(3 * count) {
        link_particles(&host, count, list_count, is_pooled);
    }
    ~Walked() { free_particles(&host); }

    template <class T>
    static void upload(Vec<T> &to, const T *from) {
        cudaMemcpy(raw(to), from, to.size() * sizeof(T), cudaMemcpyHostToDevice);
    }

    static void there(void *data) {
        Walked &w = *(Walked *)data;
        walk_to_arrays(&w.host);
        upload(w.start, w.host.start), upload(w.ids, w.host.ids), upload(w.positions, w.host.positions);
        require(true, "the baseline's copies");
    }

    static void back(void *data) {
        Walked &w = *(Walked *)data;
        cudaMemcpy(w.host.positions, raw(w.positions), w.positions.size() * sizeof(float), cudaMemcpyDeviceToHost);
        walk_from_arrays(&w.host);
    }
};

void compare(cellfold_context *context, u32 count, u32 list_count, bool is_pooled) {
    Walked walked(count, list_count, is_pooled);
    double there = median_host_us(Walked::there, &walked, 1), back = median_host_us(Walked::back, &walked, 1);
    for (u32 threads : {1, 8}) compare_pointer_lists(&walked.host, context, threads, "walk and copy", there, back);
}

int main() {
    cellfold_context *context = open_gpu();
    print_cpu();
    compare(context, 1'000'000, 1, true);
    compare(context, 1'000'000, 50'000, false);
    cellfold_context_destroy(context);
}
