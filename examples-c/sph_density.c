/* An SPH density sum through the visitor, with no stored pairs. */
#include <cellfold/visit.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void check(cellfold_status status) {
    if (status != CELLFOLD_OK) fprintf(stderr, "%s\n", cellfold_last_error()), exit(1);
}

static double poly6(double r2, double h) {
    double q = 1 - r2 / (h * h);
    return q > 0 ? 315 / (64 * 3.141592653589793 * h * h * h) * q * q * q : 0;
}

int main(void) {
    /* Water on a lattice, in a periodic cube 1 m wide. */
    enum { SIDE = 20, COUNT = SIDE * SIDE * SIDE };
    const double h = 2.5 / SIDE, mass = 1000.0 / COUNT;
    static double xyz[COUNT][3], density[COUNT];
    for (int i = 0; i < COUNT; i++)
        for (int a = 0, rest = i; a < 3; a++, rest /= SIDE) xyz[i][a] = (rest % SIDE + 0.5) / SIDE;

    cellfold_points points = {.size = sizeof points, .scalar = CELLFOLD_F64, .count = COUNT};
    points.x = &xyz[0][0], points.y = &xyz[0][1], points.z = &xyz[0][2];
    cellfold_box box = {.size = sizeof box, .vectors = {{1}, {0, 1}, {0, 0, 1}}, .periodic = {1, 1, 1}};
    cellfold_cells_options options = {.size = sizeof options, .keep_positions = 1};
    cellfold_cells_view view = {.size = sizeof view};
    cellfold_context *context;
    cellfold_cells *cells;
    check(cellfold_context_create_cpu(1, &context));
    check(cellfold_cells_create(context, h, &options, &cells));
    check(cellfold_cells_build(cells, &points, &box));
    check(cellfold_cells_get_view(cells, &view));

    /* Ranks go cell by cell, so neighbors stay in the cache. `view.index` leads back to your order. */
    for (uint32_t rank = 0; rank < view.count; rank++) {
        double d[3], sum = mass * poly6(0, h);
        cellfold_visitor visitor;
        cellfold_visit_particle(&visitor, &view, rank);
        CELLFOLD_FOR_EACH (&visitor) sum += mass * poly6(cellfold_visitor_separation(&visitor, d), h);
        density[view.index[rank]] = sum;
    }

    double error = 0;
    for (int i = 0; i < COUNT; i++) error = fmax(error, fabs(density[i] - 1000));
    printf("every density is within %.1f of 1000 kg/m^3\n", error);
    cellfold_cells_destroy(cells);
    cellfold_context_destroy(context);
    return error < 10 ? 0 : 1;
}
