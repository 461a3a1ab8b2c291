/* Checks a rank's share against the whole system, by all pairs. Every box here is lower triangular. */
#include <math.h>
#include <stdlib.h>

#include "ranks.h"

static int is_periodic(const whole_system *system, int axis) {
    return axis < system->dimensions && system->box.periodic[axis];
}

/* What rounding may do to a position in or near the box. */
static double rounding(const whole_system *system) { return system->scalar == CELLFOLD_F32 ? 1e-4 : 1e-11; }

/* `to - from` in box vectors. */
static void in_boxes(const whole_system *system, const double from[3], const double to[3], double boxes[3]) {
    double rest[3] = {to[0] - from[0], to[1] - from[1], to[2] - from[2]};
    for (int a = 2; a >= 0; a--) {
        const double *vector = system->box.vectors[a];
        boxes[a] = a < system->dimensions && vector[a] != 0 ? rest[a] / vector[a] : 0;
        for (int part = 0; part < a; part++) rest[part] -= boxes[a] * vector[part];
    }
}

static double distance(const whole_system *system, const double from[3], const double to[3], const double image[3]) {
    double squared = 0;
    for (int part = 0; part < system->dimensions; part++) {
        double d = to[part] - from[part];
        for (int a = 0; a < system->dimensions; a++) d += image[a] * system->box.vectors[a][part];
        squared += d * d;
    }
    return sqrt(squared);
}

/* Checks element `index` against the particle whose id it has, and names that particle and its image in one word. */
static uint64_t check_element(const share *own, size_t index) {
    const whole_system *system = own->system;
    const uint64_t id = own->particles[index].id, tag = mix(id);
    double position[3], image[3];
    uint64_t name = id;
    CHECK(id < system->count);
    CHECK_BYTES(own->tags[index], &tag, sizeof *own->tags);
    get_position(own, index, position);
    in_boxes(system, system->xyz[id], position, image);
    for (int a = 0; a < 3; a++) {
        image[a] = is_periodic(system, a) ? round(image[a]) : 0;
        name = name << 12 | (uint64_t)(image[a] + 2048);
    }
    CHECK(distance(system, position, system->xyz[id], image) <= rounding(system));
    return name;
}

void check_owned(const share *own) {
    const whole_system *system = own->system;
    int *owners = host_memory(system->count * sizeof *owners);
    for (size_t i = 0; i < own->view.owned_count; i++) {
        double position[3], fractions[3];
        check_element(own, i), owners[own->particles[i].id]++;
        get_position(own, i, position), in_boxes(system, system->box.origin, position, fractions);
        for (int a = 0; a < 3; a++) CHECK(!is_periodic(system, a) || fabs(fractions[a] - 0.5) <= 0.5 + 1e-14);
    }
    PMPI_Allreduce(MPI_IN_PLACE, owners, system->count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (uint32_t id = 0; id < system->count; id++) CHECK_EQUAL(owners[id], 1);
}

static int compare_names(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* The images of all particles within `width` of `center`. Each axis settles the part of the vector that later ones
 * cannot change. */
static uint64_t images_within(const whole_system *system, const double center[3], const double other[3], int axis,
                              double squared_left) {
    if (axis < 0) return 1;
    const double *vector = system->box.vectors[axis], gap = other[axis] - center[axis];
    const double reach = sqrt(squared_left);
    const int repeats = is_periodic(system, axis);
    const double last = repeats ? floor((reach - gap) / vector[axis]) : 0;
    uint64_t found = 0;
    for (double image = repeats ? ceil((-reach - gap) / vector[axis]) : 0; image <= last; image++) {
        const double moved[3] = {other[0] + image * vector[0], other[1] + image * vector[1],
                                 other[2] + image * vector[2]};
        const double d = moved[axis] - center[axis];
        if (d * d < squared_left) found += images_within(system, center, moved, axis - 1, squared_left - d * d);
    }
    return found;
}

void check_halo(const share *own, double width) {
    const whole_system *system = own->system;
    const size_t count = own->view.owned_count + own->view.halo_count;
    uint64_t *names = host_memory(count * sizeof *names);
    double(*local)[3] = host_memory(count * sizeof *local);
    for (size_t i = 0; i < count; i++) names[i] = check_element(own, i), get_position(own, i, local[i]);
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 1; i < count; i++) CHECK(names[i - 1] != names[i]);

    const double inner = width - 2 * rounding(system), outer = width + 2 * rounding(system);
    for (size_t i = 0; i < own->view.owned_count; i++) {
        uint64_t least = 0, most = 0, found = 0;
        for (uint32_t id = 0; id < system->count; id++) {
            least += images_within(system, local[i], system->xyz[id], system->dimensions - 1, inner * inner);
            most += images_within(system, local[i], system->xyz[id], system->dimensions - 1, outer * outer);
        }
        for (size_t j = 0; j < count; j++) {
            const double d[3] = {local[j][0] - local[i][0], local[j][1] - local[i][1], local[j][2] - local[i][2]};
            found += d[0] * d[0] + d[1] * d[1] + d[2] * d[2] < width * width;
        }
        if (found < least || found > most) CHECK_EQUAL(found, least);
    }
}
