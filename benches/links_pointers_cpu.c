/* Pointer lists to arrays of positions and ids, and the positions back. Groups: pooled, malloced. */
#include "support/linked_particles.h"

static void compare(cellfold_context *context, uint32_t count, uint32_t list_count, int is_pooled) {
    linked_particles p;
    link_particles(&p, count, list_count, is_pooled);
    const double there = median_host_us(walk_to_arrays, &p, 1), back = median_host_us(walk_from_arrays, &p, 1);
    for (uint32_t threads = 1; threads <= 2; threads++)
        compare_pointer_lists(&p, context, threads, "serial walk", there, back);
    free_particles(&p);
}

int main(int argc, char **argv) {
    cellfold_context *context;
    expect_ok(cellfold_context_create_cpu(1, &context));
    print_cpu();
    for (int is_pooled = 1; is_pooled >= 0; is_pooled--) {
        if (!is_wanted(argc, argv, is_pooled ? "pooled" : "malloced")) continue;
        compare(context, 20000, 1000, is_pooled);
        compare(context, 2000000, 1, is_pooled);
        compare(context, 2000000, 100000, is_pooled);
        compare(context, 2000000, 700000, is_pooled);
    }
    cellfold_context_destroy(context);
    return 0;
}
