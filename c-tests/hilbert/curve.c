/* The curves, held to their definitions through integer coordinates. */
#include <cellfold/hilbert.h>
#include <stdlib.h>

#include "built.h"

typedef struct {
    cellfold_context *context;
    cellfold_curve kind;
    int dimensions, levels;
} curve;

static cellfold_hilbert *create(curve c, size_t *key_bytes) {
    /* Two bits are below the least that a handle takes, and three give the same one level. */
    const int bits = c.dimensions * c.levels < 3 ? 3 : c.dimensions * c.levels;
    describe_case("curve %u, %dD, %d levels", c.kind, c.dimensions, c.levels);
    *key_bytes = bits <= 32 ? 4 : 8;
    return create_hilbert(c.context, (cellfold_hilbert_options){.curve = c.kind, .key_bits = bits});
}

static uint64_t *encode(curve c, const uint32_t *cells, size_t count) {
    size_t key_bytes;
    cellfold_hilbert *hilbert = create(c, &key_bytes);
    void *keys = context_memory(c.context, count * key_bytes);
    CHECK_OK(cellfold_hilbert_encode(hilbert, c.dimensions, count,
                                     to_context(c.context, cells, 4 * count * c.dimensions), keys));
    uint64_t *wide = fetch_keys(c.context, keys, key_bytes, count);
    cellfold_hilbert_destroy(hilbert);
    return wide;
}

static uint32_t *decode(curve c, const uint64_t *keys, size_t count) {
    size_t key_bytes;
    cellfold_hilbert *hilbert = create(c, &key_bytes);
    char *packed = host_memory(count * key_bytes);
    for (size_t i = 0; i < count; i++) memcpy(packed + i * key_bytes, &keys[i], key_bytes);
    uint32_t *cells = context_memory(c.context, 4 * count * c.dimensions);
    CHECK_OK(
        cellfold_hilbert_decode(hilbert, c.dimensions, count, to_context(c.context, packed, count * key_bytes), cells));
    cells = to_host(c.context, cells, 4 * count * c.dimensions);
    cellfold_hilbert_destroy(hilbert);
    return cells;
}

/* Keys that decode to cells in range, and encode back, are one to one. The header must agree both ways. */
static void check_curve(curve c, const uint64_t *keys, size_t count) {
    const size_t mark = begin_scope(), d = c.dimensions;
    const uint32_t *cells = decode(c, keys, count);
    CHECK_BYTES(encode(c, cells, count), keys, 8 * count);
    for (size_t i = 0; i < count; i++) {
        const uint32_t *cell = cells + d * i;
        uint32_t by_header[3];
        (c.kind == CELLFOLD_CURVE_HILBERT ? cellfold_hilbert_cell : cellfold_morton_cell)(d, c.levels, keys[i],
                                                                                          by_header);
        CHECK_BYTES(by_header, cell, 4 * d);
        CHECK_EQUAL(key_by_header(c.kind, d, c.levels, cell), keys[i]);
        if (c.kind == CELLFOLD_CURVE_MORTON) {
            for (size_t bit = 0; bit < d * c.levels; bit++)
                CHECK_EQUAL(keys[i] >> bit & 1, cell[d - 1 - bit % d] >> bit / d & 1);
        } else if (i > 0 && keys[i] > 0 && keys[i] == keys[i - 1] + 1) {
            int64_t apart = 0;
            for (size_t a = 0; a < d; a++) apart += llabs((int64_t)cell[a] - (cell - d)[a]);
            CHECK_EQUAL(apart, 1);
        }
    }
    if (c.levels > 1) {
        uint32_t *parents = host_memory(4 * count * d);
        for (size_t at = 0; at < count * d; at++) parents[at] = cells[at] / 2;
        const uint64_t *coarser = encode((curve){c.context, c.kind, c.dimensions, c.levels - 1}, parents, count);
        for (size_t i = 0; i < count; i++) CHECK_EQUAL(coarser[i], keys[i] >> d);
    }
    end_scope(mark);
}

TEST(hilbert_small_curves_hold_everywhere) {
    const int most_bits = quick_run() ? 9 : 18;
    uint64_t *keys = host_memory(sizeof *keys << most_bits);
    for (size_t i = 0; i >> most_bits == 0; i++) keys[i] = i;
    for (cellfold_curve kind = 0; kind < 2; kind++)
        for (int d = 2; d <= 3; d++)
            for (int levels = 1; d * levels <= most_bits; levels++)
                check_curve((curve){context, kind, d, levels}, keys, (size_t)1 << d * levels);
}

/* Pairs of consecutive keys, whose carries reach every level. */
TEST(hilbert_deep_curves_hold_where_sampled) {
    const size_t count = quick_run() ? 200 : 3000;
    uint64_t *keys = host_memory(count * sizeof *keys), random = 1;
    for (cellfold_curve kind = 0; kind < 2; kind++)
        for (int d = 2; d <= 3; d++)
            for (int levels = 64 / d; levels > 5; levels -= quick_run() ? 11 : 1) {
                const uint64_t last = UINT64_MAX >> (64 - d * levels);
                for (size_t i = 0; i < count; i += 2) {
                    keys[i] = i ? (random_bits(&random) | (last >> 1 >> i / 2 % (d * levels))) & last : last;
                    keys[i + 1] = (keys[i] + 1) & last;
                }
                check_curve((curve){context, kind, d, levels}, keys, count);
            }
}

/* Users store keys, so the curves never change. These are the ones in docs/hilbert.md. */
TEST(hilbert_curves_start_as_documented) {
    const uint64_t keys[] = {0, 1, 2, 3, 4, 5, 6, 7};
    const uint32_t square[][2] = {{0, 0}, {1, 0}, {1, 1}, {0, 1}, {0, 2}, {0, 3}, {1, 3}, {1, 2}};
    const uint32_t cube[][3] = {{0, 0, 0}, {0, 0, 1}, {0, 1, 1}, {0, 1, 0}, {1, 1, 0}, {1, 1, 1}, {1, 0, 1}, {1, 0, 0}};
    CHECK_BYTES(decode((curve){context, CELLFOLD_CURVE_HILBERT, 2, 2}, keys, 8), square, sizeof square);
    CHECK_BYTES(decode((curve){context, CELLFOLD_CURVE_HILBERT, 3, 1}, keys, 8), cube, sizeof cube);
    /* The check in Skilling's own program. */
    CHECK_EQUAL(*encode((curve){context, CELLFOLD_CURVE_HILBERT, 3, 5}, (uint32_t[]){5, 10, 20}, 1), 7865);
}

TEST(hilbert_refuses_cells_and_keys_out_of_range) {
    cellfold_hilbert *hilbert = create_hilbert(context, (cellfold_hilbert_options){.key_bits = 32});
    const uint32_t cells[] = {1, 2, 3, 1023, 1024, 0, 5000, 0, 0}, keys[] = {7, 1u << 30, UINT32_MAX};
    uint32_t *given_cells = to_context(context, cells, sizeof cells),
             *given_keys = to_context(context, keys, sizeof keys);
    CHECK_FAILS(settled(context, cellfold_hilbert_encode(hilbert, 3, 3, given_cells, given_keys)), CELLFOLD_ERROR_DATA,
                "cell 1 (counting from 0) has y = 1024; with 10 levels use 0 to 1023");
    CHECK_FAILS(settled(context, cellfold_hilbert_decode(hilbert, 3, 3, given_keys, given_cells)), CELLFOLD_ERROR_DATA,
                "keys[1] (counting from 0) is 1073741824");
    CHECK_BYTES(to_host(context, given_cells, sizeof cells), cells, sizeof cells);
    CHECK_BYTES(to_host(context, given_keys, sizeof keys), keys, sizeof keys);
    CHECK_FAILS(cellfold_hilbert_encode(hilbert, 4, 1, given_cells, given_keys), CELLFOLD_ERROR_ARGUMENT,
                "dimensions is 4");
    CHECK_FAILS(cellfold_hilbert_encode(hilbert, 3, 2, given_cells, given_cells + 5), CELLFOLD_ERROR_ARGUMENT,
                "overlap");
    CHECK_FAILS(cellfold_hilbert_encode(hilbert, 3, 1, NULL, given_keys), CELLFOLD_ERROR_ARGUMENT, "cells is NULL");
    CHECK_OK(cellfold_hilbert_encode(hilbert, 3, 0, NULL, NULL));
    CHECK_OK(settled(context, cellfold_hilbert_decode(hilbert, 2, 3, given_keys, given_cells)));
    cellfold_hilbert_destroy(hilbert);
}
