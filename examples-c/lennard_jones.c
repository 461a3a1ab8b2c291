/* Molecular dynamics of a melting Lennard-Jones crystal, with a neighbor list that has a skin, and Hilbert reordering.
 * Usage: lennard_jones [unit cells along a side] */
#include <cellfold.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    double position[3], velocity[3], force[3];
} atom;

enum { STEPS = 1000, REORDER_EVERY = 100 };
static const double DENSITY = 0.8442, CUTOFF = 2.5, SKIN = 0.3, TEMPERATURE = 1.44, TIME_STEP = 0.005;

static void check(cellfold_status status) {
    if (status != CELLFOLD_OK) fprintf(stderr, "%s\n", cellfold_last_error()), exit(1);
}

static double pair_energy(double r2) { return 4 / (r2 * r2 * r2) * (1 / (r2 * r2 * r2) - 1); }

/* Sets the forces and gives the potential energy. `shifted` gets that energy without its step at the cutoff, which is
 * the one that the forces conserve. */
static double find_forces(atom *atoms, const cellfold_neighbors_view *list, double side, double *shifted) {
    double energy = 0, pairs = 0;
    for (uint32_t i = 0; i < list->row_count; i++) atoms[i].force[0] = atoms[i].force[1] = atoms[i].force[2] = 0;
    for (uint32_t i = 0; i < list->row_count; i++) {
        for (uint64_t at = list->offsets[i]; at < list->offsets[i + 1]; at++) {
            atom *other = &atoms[list->indices[at]];
            double d[3], r2 = 0;
            for (int a = 0; a < 3; a++) {
                d[a] = other->position[a] - atoms[i].position[a] + list->images[3 * at + a] * side;
                r2 += d[a] * d[a];
            }
            if (r2 >= CUTOFF * CUTOFF) continue; /* in the skin */
            const double inverse6 = 1 / (r2 * r2 * r2), push = 48 * inverse6 * (inverse6 - 0.5) / r2;
            for (int a = 0; a < 3; a++) atoms[i].force[a] -= push * d[a], other->force[a] += push * d[a];
            energy += pair_energy(r2), pairs++;
        }
    }
    *shifted = energy - pairs * pair_energy(CUTOFF * CUTOFF);
    return energy;
}

/* Half a step of the velocities. Gives the kinetic energy. */
static double kick(atom *atoms, uint32_t count) {
    double energy = 0;
    for (atom *own = atoms; own < atoms + count; own++) {
        for (int a = 0; a < 3; a++) {
            own->velocity[a] += TIME_STEP / 2 * own->force[a];
            energy += own->velocity[a] * own->velocity[a] / 2;
        }
    }
    return energy;
}

int main(int argc, char **argv) {
    const int cells = argc > 1 ? atoi(argv[1]) : 6;
    if (cells < 3 || cells > 200) return fprintf(stderr, "give 3 to 200 unit cells along a side\n"), 2;
    const uint32_t count = 4 * cells * cells * cells;
    const double spacing = cbrt(4 / DENSITY), side = cells * spacing;
    atom *atoms = calloc(count, sizeof *atoms);
    if (!atoms) return fprintf(stderr, "out of memory\n"), 1;
    for (uint32_t i = 0; i < count; i++) {
        for (uint32_t a = 0, cell = i / 4; a < 3; a++, cell /= cells) {
            atoms[i].position[a] = spacing * (cell % cells + (i % 4 == 3 || i % 4 == a ? 0 : 0.5));
            atoms[i].velocity[a] = sqrt(12 * TEMPERATURE) * (drand48() - 0.5);
        }
    }

    const cellfold_box box = {.size = sizeof box, .periodic = {1, 1, 1}, .vectors = {{side}, {0, side}, {0, 0, side}}};
    const double *x = atoms->position;
    const cellfold_points points = {sizeof points, CELLFOLD_F64, count, x, x + 1, x + 2, sizeof *atoms};
    const cellfold_neighbors_options options = {.size = sizeof options, .skin = SKIN, .half = 1, .keep_images = 1};
    cellfold_context *context;
    cellfold_neighbors *neighbors;
    cellfold_hilbert *hilbert;
    cellfold_reorderer *reorderer;
    check(cellfold_context_create_cpu(1, &context));
    check(cellfold_neighbors_create(context, CUTOFF, &options, &neighbors));
    check(cellfold_hilbert_create(context, NULL, &hilbert));
    check(cellfold_reorderer_create(context, &reorderer));

    double first_total = 0, worst_drift = 0;
    uint32_t builds = 0, right = 1;
    for (int step = 0; step <= STEPS; step++) {
        if (step % REORDER_EVERY == 0) { /* the list notices by itself */
            cellfold_hilbert_view curve = {.size = sizeof curve};
            check(cellfold_hilbert_build(hilbert, &points, &box));
            check(cellfold_hilbert_get_view(hilbert, &curve));
            const cellfold_order order = {.size = sizeof order, .count = curve.count, .entries = curve.order};
            const cellfold_array all = {.size = sizeof all, .element_bytes = sizeof *atoms, .from = atoms, .to = atoms};
            check(cellfold_reorderer_apply(reorderer, &order, &all, 1, NULL, 0));
        }
        uint32_t rebuilt;
        cellfold_neighbors_view list = {.size = sizeof list};
        check(cellfold_neighbors_update(neighbors, &points, &box, NULL, &rebuilt));
        check(cellfold_neighbors_get_view(neighbors, &list));
        builds += rebuilt;

        double shifted;
        const double potential = find_forces(atoms, &list, side, &shifted) / count;
        const double total = (shifted + kick(atoms, count)) / count;
        if (step == 0) {
            printf("%u atoms: %g neighbors and a potential energy of %.7f each\n", count, 2.0 * list.pair_count / count,
                   potential);
            right = list.pair_count == 39 * (uint64_t)count && fabs(potential + 6.7733681) < 1e-7;
            first_total = total;
        }
        worst_drift = fmax(worst_drift, fabs(total - first_total));
        kick(atoms, count);
        for (atom *own = atoms; own < atoms + count; own++) {
            for (int a = 0; a < 3; a++) {
                own->position[a] += TIME_STEP * own->velocity[a];
                own->position[a] -= side * floor(own->position[a] / side);
            }
        }
    }
    printf("%d steps, %u builds; the energy of an atom stayed within %.1e of %.5f\n", STEPS, builds, worst_drift,
           first_total);
    cellfold_reorderer_destroy(reorderer);
    cellfold_hilbert_destroy(hilbert);
    cellfold_neighbors_destroy(neighbors);
    cellfold_context_destroy(context);
    free(atoms);
    return !(right && worst_drift < 5e-3);
}
