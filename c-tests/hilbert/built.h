/* Builds keys and orders for the cell tests' scenes, and brings the results to the host. */
#ifndef HILBERT_BUILT_H
#define HILBERT_BUILT_H

#include <cellfold/hilbert.h>

#include "cells/scene.h"

typedef struct {
    uint32_t levels;
    uint64_t *keys;
    uint32_t *order, *inverse; /* the inverse is NULL unless it was kept */
    cellfold_grid grid;
} built;

static inline cellfold_hilbert *create_hilbert(cellfold_context *context, cellfold_hilbert_options options) {
    cellfold_hilbert *hilbert;
    options.size = sizeof options;
    CHECK_OK(cellfold_hilbert_create(context, &options, &hilbert));
    return hilbert;
}

static inline cellfold_hilbert_view hilbert_view(const cellfold_hilbert *hilbert) {
    cellfold_hilbert_view view;
    view.size = sizeof view;
    CHECK_OK(cellfold_hilbert_get_view(hilbert, &view));
    return view;
}

static inline uint64_t *fetch_keys(cellfold_context *context, const void *keys, size_t key_bytes, size_t count) {
    const char *packed = (const char *)to_host(context, keys, count * key_bytes);
    uint64_t *wide = (uint64_t *)host_memory(count * sizeof *wide);
    for (size_t i = 0; i < count; i++) memcpy(&wide[i], packed + i * key_bytes, key_bytes);
    return wide;
}

static inline uint64_t key_by_header(cellfold_curve curve, int dimensions, int levels, const uint32_t *cell) {
    return curve == CELLFOLD_CURVE_MORTON ? cellfold_morton_key(dimensions, cell)
                                          : cellfold_hilbert_key(dimensions, levels, cell);
}

/* Builds the keys alone and then the order, on one handle. Keys that are kept with the order must be the same. */
static inline built build_hilbert(cellfold_context *context, const scene *input, cellfold_hilbert_options options) {
    cellfold_hilbert *hilbert = create_hilbert(context, options);
    const cellfold_points points = scene_points(context, input);
    const cellfold_box *box = input->box.size ? &input->box : NULL;
    const size_t count = input->count;
    built result;
    CHECK_OK(cellfold_hilbert_build_keys(hilbert, &points, box));
    cellfold_hilbert_view view = hilbert_view(hilbert);
    CHECK(view.count == count && !view.order && !view.inverse);
    result.keys = fetch_keys(context, view.keys, view.key_bytes, count);
    CHECK_OK(cellfold_hilbert_build(hilbert, &points, box));
    view = hilbert_view(hilbert);
    CHECK(view.count == count && (options.keep_keys || !view.keys) && (options.keep_inverse || !view.inverse));
    if (options.keep_keys) CHECK_BYTES(fetch_keys(context, view.keys, view.key_bytes, count), result.keys, 8 * count);
    result.levels = view.levels;
    result.order = (uint32_t *)to_host(context, view.order, 4 * count);
    result.inverse = options.keep_inverse ? (uint32_t *)to_host(context, view.inverse, 4 * count) : NULL;
    result.grid = *(cellfold_grid *)to_host(context, view.grid, sizeof result.grid);
    cellfold_hilbert_destroy(hilbert);
    return result;
}

#endif
