/* An SPH density sum in each way that the visitor offers, for the host and for kernels. */
#ifndef DENSITIES_H
#define DENSITIES_H

#include <cellfold/visit.h>
#include <math.h>

#include "baselines/cell_loop.h"
#include "bench.h"

typedef enum { BY_HAND, IN_DOUBLE, IN_FLOAT, BY_RUNS, WAY_COUNT } density_way;

CELLFOLD_INLINE float density_at(density_way way, const cellfold_cells_view *view, int side, uint32_t rank) {
    if (way == BY_HAND) return density_by_hand(view->start, (const float *)view->positions, side, rank);
    cellfold_visitor visitor;
    double wide[3];
    float d[3], sum = way == BY_RUNS ? 0 : density_weight(0);
    cellfold_visit_particle(&visitor, view, rank);
    if (way == IN_DOUBLE)
        CELLFOLD_FOR_EACH (&visitor) sum += density_weight((float)cellfold_visitor_separation(&visitor, wide));
    if (way == IN_FLOAT)
        CELLFOLD_FOR_EACH (&visitor) sum += density_weight(cellfold_visitor_separation_f32(&visitor, d));
    while (way == BY_RUNS && cellfold_visitor_next_run(&visitor)) {
        const float x = (float)(visitor.center[0] - visitor.shift[0]),
                    y = (float)(visitor.center[1] - visitor.shift[1]);
        const float z = (float)(visitor.center[2] - visitor.shift[2]), *xyz = (const float *)view->positions;
        for (size_t other = visitor.rank; other < visitor.end; other++) {
            const float dx = xyz[3 * other] - x, dy = xyz[3 * other + 1] - y, dz = xyz[3 * other + 2] - z;
            sum += density_weight(dx * dx + dy * dy + dz * dz);
        }
    }
    return sum;
}

typedef struct {
    cellfold_cells_view view;
    int side;
    density_way way;
    float *densities; /* in context memory */
} density_job;

/* Bins `count` uniform points at three densities, and prints `time_us` for each way beside the loop by hand. */
static inline void compare_densities(cellfold_context *context, uint32_t count, double (*time_us)(density_job *)) {
    static const char *const way_names[] = {"", "each, double", "each, float", "runs"};
    static const double per_cell[] = {1, 4, 18};
    const size_t bytes = count * sizeof(float);
    float *host = (float *)malloc(3 * bytes), *wanted = host + count;
    cellfold_cells_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options, options.keep_positions = 1;
    cellfold_cells *cells;
    void *memory;
    expect_ok(cellfold_cells_create(context, 1, &options, &cells));
    expect_ok(cellfold_allocate(context, 3 * bytes, &memory));
    for (int c = 0; c < 3; c++) {
        const double side = round(cbrt(count / per_cell[c]));
        float *xyz = (float *)memory;
        const cellfold_points points = {sizeof points, CELLFOLD_F32, count, xyz, xyz + 1, xyz + 2, 0};
        const cellfold_box box = {sizeof box, {1, 1, 1}, {0, 0, 0}, {{side, 0, 0}, {0, side, 0}, {0, 0, side}}};
        for (uint32_t i = 0; i < 3 * count; i++) host[i] = unit(i) * (float)side;
        expect_ok(cellfold_upload(context, host, 3 * bytes, xyz));
        expect_ok(cellfold_cells_build(cells, &points, &box));
        density_job job;
        job.view.size = sizeof job.view, job.side = (int)side, job.way = BY_HAND, job.densities = xyz;
        expect_ok(cellfold_cells_get_view(cells, &job.view));
        const double by_hand = time_us(&job);
        expect_ok(cellfold_download(context, job.densities, bytes, wanted));
        for (int way = IN_DOUBLE; way < WAY_COUNT; way++) {
            char name[80];
            job.way = (density_way)way;
            expect_ok(cellfold_upload(context, memset(host, 0, bytes), bytes, job.densities));
            const double ours = time_us(&job);
            expect_ok(cellfold_download(context, job.densities, bytes, host));
            for (uint32_t i = 0; i < count; i++) expect(fabsf(host[i] - wanted[i]) < 1e-3f, "the densities agree");
            snprintf(name, sizeof name, "%u points, %g a cell, %s", count, per_cell[c], way_names[way]);
            print_result(name, "us", ours, "27 cells", by_hand, 0);
        }
    }
    cellfold_free(context, memory), cellfold_cells_destroy(cells), free(host);
}

#endif
