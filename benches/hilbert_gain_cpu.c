/* A neighbor loop on one thread, before and after reordering. Groups: the real files' names. */
#include "support/locality.h"

typedef struct {
    const neighborhood *system;
    float *sums;
} loop;

static void run_loop(void *data) {
    const loop *work = data;
    const neighborhood s = *work->system;
    for (uint32_t i = 0; i < s.count; i++)
        work->sums[i] = neighbor_sum(s.xyz, i, s.neighbors + s.start[i], s.start[i + 1] - s.start[i], 1);
}

static double time_loop(const neighborhood *system, float *sums) {
    return median_host_us(run_loop, &(loop){system, sums}, system->start[system->count] < 1000000 ? 51 : 3);
}

int main(int argc, char **argv) {
    print_cpu();
    compare_orders_of_real_systems(argc, argv, time_loop);
}
