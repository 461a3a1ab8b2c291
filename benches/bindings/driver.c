#include "driver.h"

#include <math.h>

#include "support/bench.h"

enum { TINY = 10, COUNT = 1000000, RUNS = 21 };

typedef struct {
    cellfold_cells *cells;
    cellfold_neighbors *neighbors;
    cellfold_hilbert *hilbert;
    cellfold_sorter *sorter;
} handles;

static int32_t call_from_c(void *user, int32_t job, const float *xyz, int32_t count, double side) {
    const handles *own = user;
    const cellfold_points points = {sizeof points, CELLFOLD_F32, count, xyz, xyz + 1, xyz + 2, 0};
    const cellfold_box box = {sizeof box, {1, 1, 1}, {0}, {{side}, {0, side}, {0, 0, side}}};
    if (job == JOB_CELLS) {
        cellfold_cells_view view = {.size = sizeof view};
        expect_ok(cellfold_cells_build(own->cells, &points, &box));
        expect_ok(cellfold_cells_get_view(own->cells, &view));
        return view.index[count - 1];
    }
    if (job == JOB_NEIGHBORS) {
        cellfold_neighbors_view view = {.size = sizeof view};
        expect_ok(cellfold_neighbors_build(own->neighbors, &points, &box, NULL));
        expect_ok(cellfold_neighbors_get_view(own->neighbors, &view));
        return view.indices[view.pair_count - 1];
    }
    if (job == JOB_HILBERT) {
        cellfold_hilbert_view view = {.size = sizeof view};
        expect_ok(cellfold_hilbert_build(own->hilbert, &points, &box));
        expect_ok(cellfold_hilbert_get_view(own->hilbert, &view));
        return view.order[count - 1];
    }
    static float keys[COUNT];
    static uint32_t order[COUNT];
    const cellfold_sort sort = {.size = sizeof sort, .count = count, .keys = keys, .sorted_keys = keys, .order = order};
    memcpy(keys, xyz, count * sizeof *keys);
    expect_ok(cellfold_sorter_sort(own->sorter, &sort, NULL));
    return order[count - 1];
}

static void compare_at(int32_t count, const char *language, int32_t job, binding_call call, void *user) {
    static const char *const names[] = {"cell list", "neighbors", "Hilbert order", "sort"};
    static float xyz[3 * COUNT];
    const int repeats = count > TINY ? 1 : 1000;
    const double side = cbrt(count / 14.3); /* 60 neighbors */
    for (int i = 0; i < 3 * count; i++) xyz[i] = (float)side * unit(i);

    cellfold_context *context;
    handles own;
    expect_ok(cellfold_context_create_cpu(1, &context));
    expect_ok(cellfold_cells_create(context, 1, NULL, &own.cells));
    expect_ok(cellfold_neighbors_create(context, 1, NULL, &own.neighbors));
    expect_ok(cellfold_hilbert_create(context, NULL, &own.hilbert));
    expect_ok(cellfold_sorter_create(context, &own.sorter));

    double bound[RUNS], direct[RUNS];
    for (int run = -1; run < RUNS; run++) {
        const double before = now_us();
        int32_t answer = 0;
        for (int repeat = 0; repeat < repeats; repeat++) answer = call(user, job, xyz, count, side);
        const double between = now_us();
        for (int repeat = 0; repeat < repeats; repeat++)
            expect(answer == call_from_c(&own, job, xyz, count, side), "the binding and C agree");
        if (run >= 0) bound[run] = between - before, direct[run] = now_us() - between;
    }
    const double ours = median(bound, RUNS) / repeats, c = median(direct, RUNS) / repeats;
    printf("%-8s %-14s of %7d %10.2f us, from C %10.2f, %.2fx%s\n", language, names[job], count, ours, c, ours / c,
           count == TINY    ? ""
           : ours > 1.1 * c ? " (at most 1.1x, MISSED)"
                            : " (at most 1.1x)");
    fflush(stdout);

    cellfold_cells_destroy(own.cells), cellfold_neighbors_destroy(own.neighbors);
    cellfold_hilbert_destroy(own.hilbert), cellfold_sorter_destroy(own.sorter);
    cellfold_context_destroy(context);
}

void compare_with_c(const char *language, int32_t job, binding_call call, void *user) {
    compare_at(TINY, language, job, call, user);
    compare_at(job == JOB_NEIGHBORS ? 300000 : COUNT, language, job, call, user);
}
