/* Reorders a melt of chain molecules along a Hilbert curve, bonds included, and times a neighbor loop before and after.
 * Usage: hilbert_reorder [particles] */
#include <cellfold/visit.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct {
    double position[3], velocity[3], force[3], charge;
    int32_t tag;
    int32_t next; /* the next particle of its chain, or -1 */
} particle;

typedef struct {
    uint32_t ends[2];
    float stiffness;
} bond;

enum { CHAIN = 4 };
static const double CUTOFF = 1.5;

static void check(cellfold_status status) {
    if (status != CELLFOLD_OK) fprintf(stderr, "%s\n", cellfold_last_error()), exit(1);
}

static cellfold_points points_of(const particle *particles, uint32_t count) {
    const double *first = particles->position;
    return (cellfold_points){.size = sizeof(cellfold_points),
                             .scalar = CELLFOLD_F64,
                             .count = count,
                             .x = first,
                             .y = first + 1,
                             .z = first + 2,
                             .stride = sizeof *particles};
}

/* One call moves the structs and mends both kinds of index. Any other per-particle array would join `moved`. */
static void reorder(cellfold_context *context, const cellfold_box *box, particle *particles, uint32_t count,
                    bond *bonds, uint32_t bond_count) {
    cellfold_hilbert *hilbert;
    cellfold_reorderer *reorderer;
    check(cellfold_hilbert_create(context, NULL, &hilbert)); /* a simulation keeps both handles */
    check(cellfold_reorderer_create(context, &reorderer));

    const cellfold_points points = points_of(particles, count);
    cellfold_hilbert_view view = {.size = sizeof view};
    check(cellfold_hilbert_build(hilbert, &points, box));
    check(cellfold_hilbert_get_view(hilbert, &view));

    const cellfold_order order = {.size = sizeof order, .count = view.count, .entries = view.order};
    const cellfold_array moved[] = {
        {.size = sizeof *moved, .element_bytes = sizeof *particles, .from = particles, .to = particles}};
    const cellfold_index_list lists[] = {
        {.size = sizeof *lists, .count = bond_count, .indices = bonds->ends, .width = 2, .stride = sizeof *bonds},
        {.size = sizeof *lists,
         .count = count,
         .indices = &particles->next,
         .stride = sizeof *particles,
         .has_none = 1,
         .none = -1},
    };
    check(cellfold_reorderer_apply(reorderer, &order, moved, 1, lists, 2));

    cellfold_reorderer_destroy(reorderer);
    cellfold_hilbert_destroy(hilbert);
}

static double milliseconds(void) { return 1e3 * clock() / CLOCKS_PER_SEC; }

/* Sums a screened energy over all pairs, taking the particles as they lie in memory. */
static double pair_energy(cellfold_cells *cells, const cellfold_box *box, const particle *particles, uint32_t count,
                          const char *when) {
    const cellfold_points points = points_of(particles, count);
    cellfold_cells_view view = {.size = sizeof view};
    check(cellfold_cells_build(cells, &points, box));
    check(cellfold_cells_get_view(cells, &view));
    const double start = milliseconds();
    double energy = 0;
    for (const particle *own = particles; own < particles + count; own++) {
        cellfold_visitor visitor;
        cellfold_visit_position(&visitor, &view, own->position[0], own->position[1], own->position[2]);
        CELLFOLD_FOR_EACH (&visitor) {
            double d[3];
            const double overlap = CUTOFF * CUTOFF - cellfold_visitor_separation(&visitor, d);
            const particle *other = &particles[view.index[visitor.rank]];
            if (overlap > 0 && other != own) energy += own->charge * other->charge * overlap / 2;
        }
    }
    printf("neighbor loop %-6s %7.1f ms, energy %.6g\n", when, milliseconds() - start, energy);
    return energy;
}

int main(int argc, char **argv) {
    const long wanted = argc > 1 ? atol(argv[1]) : 300000;
    if (wanted < 100 || wanted > 100000000) return fprintf(stderr, "give 100 to 100000000 particles\n"), 2;
    const uint32_t count = (uint32_t)wanted / CHAIN * CHAIN;
    const double side = cbrt(count);
    const cellfold_box box = {.size = sizeof box, .periodic = {1, 1, 1}, .vectors = {{side}, {0, side}, {0, 0, side}}};
    particle *particles = calloc(count, sizeof *particles);
    bond *bonds = calloc(count, sizeof *bonds);
    if (!particles || !bonds) return fprintf(stderr, "out of memory\n"), 1;
    uint32_t bond_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        for (int a = 0; a < 3; a++)
            particles[i].position[a] = i % CHAIN ? particles[i - 1].position[a] + drand48() - 0.5 : side * drand48();
        particles[i].charge = drand48(), particles[i].tag = i,
        particles[i].next = (i + 1) % CHAIN ? (int32_t)i + 1 : -1;
        if (i % CHAIN) bonds[bond_count++] = (bond){{i - 1, i}, 30};
    }

    cellfold_context *context;
    cellfold_cells *cells;
    const cellfold_cells_options options = {.size = sizeof options, .keep_positions = 1};
    check(cellfold_context_create_cpu(1, &context));
    check(cellfold_cells_create(context, CUTOFF, &options, &cells));
    const double before = pair_energy(cells, &box, particles, count, "before");
    const double start = milliseconds();
    reorder(context, &box, particles, count, bonds, bond_count);
    printf("reordering %u particles took %.1f ms\n", count, milliseconds() - start);
    const double after = pair_energy(cells, &box, particles, count, "after");

    /* Bonds and links must still join consecutive tags. */
    int whole = fabs(after - before) < 1e-9 * before;
    for (const bond *b = bonds; b < bonds + bond_count; b++)
        whole &= particles[b->ends[0]].tag + 1 == particles[b->ends[1]].tag &&
                 particles[b->ends[0]].next == (int32_t)b->ends[1];
    puts(whole ? "the energy and every bond are as they were" : "MISMATCH");
    cellfold_cells_destroy(cells);
    cellfold_context_destroy(context);
    free(particles), free(bonds);
    return !whole;
}
