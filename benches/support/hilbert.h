/* What the Hilbert benchmarks share. */
#ifndef HILBERT_BENCH_H
#define HILBERT_BENCH_H

#include <math.h>

#include "bench.h"
#include "tiled.h"

static inline cellfold_points triples(const void *xyz, size_t count, int dimensions) {
    const float *x = (const float *)xyz;
    const cellfold_points points = {sizeof points, CELLFOLD_F32, count, x, x + 1, dimensions == 3 ? x + 2 : NULL, 12};
    return points;
}

static inline cellfold_box open_cube(double side) {
    const cellfold_box box = {sizeof box, {0, 0, 0}, {0, 0, 0}, {{side, 0, 0}, {0, side, 0}, {0, 0, side}}};
    return box;
}

static inline cellfold_hilbert *new_hilbert(cellfold_context *context, cellfold_curve curve, uint32_t key_bits) {
    const cellfold_hilbert_options options = {sizeof options, curve, key_bits, 0, 0, 0, 0, 0};
    cellfold_hilbert *hilbert;
    expect_ok(cellfold_hilbert_create(context, &options, &hilbert));
    return hilbert;
}

static inline cellfold_hilbert_view view_of(const cellfold_hilbert *hilbert) {
    cellfold_hilbert_view view;
    view.size = sizeof view;
    expect_ok(cellfold_hilbert_get_view(hilbert, &view));
    return view;
}

static inline void shuffle_triples(float *xyz, size_t count) {
    for (size_t i = count; i > 1; i--) {
        float held[3], *last = xyz + 3 * (i - 1), *other = xyz + 3 * (mix(i) % i);
        memcpy(held, last, 12), memmove(last, other, 12), memcpy(other, held, 12);
    }
}

/* The folder of real particle files, or NULL after saying that their cases are skipped. */
static inline const char *real_data_folder(void) {
    const char *folder = getenv("CELLFOLD_TEST_DATA");
    if (!folder) printf("skipped the real systems: CELLFOLD_TEST_DATA is not set\n");
    return folder;
}

#endif
