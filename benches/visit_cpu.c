/* The visitor on one thread, beside a loop over 27 cells that is written by hand for the same list. */
#include "support/densities.h"

#define SUM_ALL(way)                                       \
    for (uint32_t rank = 0; rank < job.view.count; rank++) \
    job.densities[rank] = density_at(way, &job.view, job.side, rank)

static void sum_densities(void *data) {
    const density_job job = *(density_job *)data;
    if (job.way == BY_HAND) SUM_ALL(BY_HAND);
    if (job.way == IN_DOUBLE) SUM_ALL(IN_DOUBLE);
    if (job.way == IN_FLOAT) SUM_ALL(IN_FLOAT);
    if (job.way == BY_RUNS) SUM_ALL(BY_RUNS);
}

static double time_us(density_job *job) { return median_host_us(sum_densities, job, 5); }

int main(void) {
    cellfold_context *context;
    print_cpu();
    expect_ok(cellfold_context_create_cpu(1, &context));
    compare_densities(context, 50000, time_us);
    cellfold_context_destroy(context);
}
