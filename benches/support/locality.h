/* What reordering gains: a loop over a neighbor list, on the real systems in four orders. */
#ifndef LOCALITY_H
#define LOCALITY_H

#include <cellfold/visit.h>

#include "hilbert.h"

enum { SHUFFLED_ORDER, CELL_ORDER, MORTON_ORDER, HILBERT_ORDER, ORDER_COUNT };

/* Particle i has the neighbors from `start[i]` up to `start[i + 1]`. */
typedef struct {
    uint32_t count, *start, *neighbors;
    float *xyz;
} neighborhood;

/* Like a force: it reads every neighbor's position. */
RANDOM_INLINE float neighbor_sum(const float *xyz, uint32_t i, const uint32_t *neighbors, uint32_t count,
                                 uint32_t step) {
    const float *own = xyz + 3 * (size_t)i;
    float sum = 0;
    for (uint32_t k = 0; k < count; k++) {
        const float *other = xyz + 3 * (size_t)neighbors[k * step];
        const float x = other[0] - own[0], y = other[1] - own[1], z = other[2] - own[2];
        sum += x * x + y * y + z * z;
    }
    return sum;
}

static inline cellfold_cells_view bin(cellfold_cells *cells, const float *xyz, uint32_t count, int dimensions,
                                      const cellfold_box *box) {
    const cellfold_points points = triples(xyz, count, dimensions);
    cellfold_cells_view view;
    view.size = sizeof view;
    expect_ok(cellfold_cells_build(cells, &points, box));
    expect_ok(cellfold_cells_get_view(cells, &view));
    return view;
}

/* The list of the points as they lie; `pairs` is room enough. */
static inline neighborhood find_neighbors(const cellfold_cells_view *view, float *xyz, double cutoff, size_t pairs) {
    neighborhood found = {view->count, (uint32_t *)calloc(view->count + 1, 4), (uint32_t *)malloc(4 * pairs), xyz};
    expect(found.start && found.neighbors, "memory for the list");
    for (uint32_t rank = 0, total = 0; rank < view->count; found.start[++rank] = total) {
        cellfold_visitor visitor;
        cellfold_visit_particle(&visitor, view, rank);
        double d[3];
        CELLFOLD_FOR_EACH (&visitor)
            if (cellfold_visitor_separation(&visitor, d) < cutoff * cutoff)
                expect(total < pairs, "room for the pairs"), found.neighbors[total++] = visitor.rank;
    }
    return found;
}

static inline neighborhood reordered(cellfold_context *cpu, const neighborhood *old, const uint32_t *entries) {
    const uint32_t n = old->count, pairs = old->start[n];
    neighborhood moved = {n, (uint32_t *)calloc(n + 1, 4), (uint32_t *)malloc(4 * (size_t)pairs),
                          (float *)calloc(n, 12)};
    expect(moved.start && moved.neighbors && moved.xyz, "memory for the list");
    for (uint32_t i = 0; i < n; i++) {
        const uint32_t first = old->start[entries[i]], length = old->start[entries[i] + 1] - first;
        memcpy(moved.neighbors + moved.start[i], old->neighbors + first, 4 * (size_t)length);
        moved.start[i + 1] = moved.start[i] + length;
    }
    const cellfold_order order = {sizeof order, 4, n, entries, 0, 0, 0};
    const cellfold_array array = {sizeof array, 12, old->xyz, moved.xyz, 0, 0};
    const cellfold_index_list list = {sizeof list, 4, pairs, moved.neighbors, 0, 0, 0, 1, 0, 0};
    cellfold_reorderer *reorderer;
    expect_ok(cellfold_reorderer_create(cpu, &reorderer));
    expect_ok(cellfold_reorderer_apply(reorderer, &order, &array, 1, &list, 1));
    cellfold_reorderer_destroy(reorderer);
    return moved;
}

static inline void free_neighborhood(neighborhood system) {
    free(system.start), free(system.neighbors), free(system.xyz);
}

/* Times the loop in microseconds, and leaves each particle's sum in `sums`, on the host. */
typedef double (*loop_timer)(const neighborhood *system, float *sums);

/* The list is found once, in cell order, so every order has the same pairs and each row the same sequence. */
static inline void compare_orders(const char *folder, real_system system, int copies, loop_timer timer) {
    const cellfold_cells_options options = {sizeof options, 0, {0, 0, 0}, 0, 1, 0, NULL, NULL};
    cellfold_context *cpu;
    cellfold_cells *cells;
    expect_ok(cellfold_context_create_cpu(1, &cpu));
    expect_ok(cellfold_cells_create(cpu, system.cutoff, &options, &cells));
    tiled_system tiled = tile_real_system(folder, system, copies);
    const uint32_t n = tiled.count;
    shuffle_triples(tiled.xyz, n);
    const cellfold_cells_view view = bin(cells, tiled.xyz, n, system.dimensions, &tiled.box);
    const size_t room = (size_t)(1.5 * (double)system.pairs * (n / system.count));
    const neighborhood binned = find_neighbors(&view, (float *)calloc(n, 12), system.cutoff, room);
    uint32_t *ranks = (uint32_t *)calloc(n, 4);
    float *sums = (float *)calloc(n, 4), *wanted = (float *)calloc(n, 4);
    for (uint32_t rank = 0; rank < n; rank++)
        memcpy(binned.xyz + 3 * (size_t)rank, tiled.xyz + 3 * (size_t)view.index[rank], 12),
            ranks[view.index[rank]] = rank;

    double times[ORDER_COUNT];
    times[CELL_ORDER] = timer(&binned, wanted);
    for (int kind = 0; kind < ORDER_COUNT; kind++) {
        if (kind == CELL_ORDER) continue;
        const cellfold_points points = triples(binned.xyz, n, system.dimensions);
        cellfold_hilbert *hilbert =
            new_hilbert(cpu, kind == MORTON_ORDER ? CELLFOLD_CURVE_MORTON : CELLFOLD_CURVE_HILBERT, 0);
        expect_ok(cellfold_hilbert_build(hilbert, &points, &tiled.box));
        const uint32_t *order = kind == SHUFFLED_ORDER ? ranks : view_of(hilbert).order;
        const neighborhood moved = reordered(cpu, &binned, order);
        times[kind] = timer(&moved, sums);
        for (uint32_t i = 0; i < n; i++) expect(sums[i] == wanted[order[i]], "every order gives the same sums");
        free_neighborhood(moved), cellfold_hilbert_destroy(hilbert);
    }
    printf("%-21s %8u points %9u pairs: shuffled %9.1f us; gain by cells %5.2fx, Morton %5.2fx, Hilbert %5.2fx\n",
           system.file, n, binned.start[n], times[0], times[0] / times[CELL_ORDER], times[0] / times[MORTON_ORDER],
           times[0] / times[HILBERT_ORDER]);
    fflush(stdout);
    free_neighborhood(binned), free(tiled.xyz), free(ranks), free(sums), free(wanted);
    cellfold_cells_destroy(cells), cellfold_context_destroy(cpu);
}

/* A group is a file's name. Each is timed as it is, and tiled until its positions outgrow the nearer caches. */
static inline void compare_orders_of_real_systems(int argc, char **argv, loop_timer timer) {
    const int copies[REAL_SYSTEM_COUNT] = {2, 2, 7, 15};
    const char *folder = real_data_folder();
    for (int which = 0; folder && which < REAL_SYSTEM_COUNT; which++) {
        const real_system system = real_system_at(which);
        if (!is_wanted(argc, argv, system.file)) continue;
        compare_orders(folder, system, 1, timer);
        compare_orders(folder, system, copies[which], timer);
    }
}

#endif
