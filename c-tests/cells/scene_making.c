/* Boxes, points and options for scenes. */
#include <math.h>
#include <string.h>

#include "scene.h"
#include "support/real_systems.h"

scene new_scene(double width, uint32_t count) {
    scene input = {.width = width, .scalar = CELLFOLD_F64, .dimensions = 3, .count = count};
    input.options = (cellfold_cells_options){.size = sizeof input.options, .keep_positions = 1, .keep_slots = 1};
    input.positions = host_memory(count * sizeof *input.positions);
    return input;
}

void orthogonal_box(scene *input, double x, double y, double z, int periodic) {
    input->box = (cellfold_box){.size = sizeof input->box, .vectors = {{x}, {0, y}, {0, 0, z}}};
    for (int a = 0; a < 3; a++) input->box.periodic[a] = periodic && input->box.vectors[a][a] != 0;
}

/* GCC 12's vectorizer drops a plain cast to float and back. */
static double to_single(double value) {
    volatile float rounded = (float)value;
    return rounded;
}

void round_scene(scene *input) {
    if (input->scalar == CELLFOLD_F64) return;
    for (uint32_t i = 0; i < input->count; i++)
        for (int a = 0; a < 3; a++) input->positions[i][a] = to_single(input->positions[i][a]);
}

static void rotate(cellfold_box *box, int a, int b, double angle) {
    for (int row = 0; row < 3; row++) {
        double *v = box->vectors[row], first = v[a];
        v[a] = cos(angle) * first - sin(angle) * v[b], v[b] = sin(angle) * first + cos(angle) * v[b];
    }
}

/* All of its vectors are given, so that points can be placed by them. */
static cellfold_box full_box(box_kind kind, const uint32_t cells[3], double width, uint64_t *random) {
    const int dimensions = cells[2] ? 3 : 2;
    cellfold_box box = {.size = sizeof box};
    for (int a = 0; a < dimensions; a++) {
        box.vectors[a][a] = width * (cells[a] + random_between(random, 0.01, 0.5));
        box.periodic[a] = kind == MIXED_BOX ? random_below(random, 2) : kind != OPEN_BOX;
    }
    if (random_below(random, 2))
        for (int a = 0; a < dimensions; a++) box.origin[a] = random_between(random, -2, 1) * box.vectors[a][a];
    for (int a = 1; kind >= TRICLINIC && a < dimensions; a++)
        for (int b = 0; b < a; b++)
            box.vectors[a][b] = random_between(random, -0.5, 0.5) * fmin(box.vectors[a][a], box.vectors[b][b]);
    if (kind == LEFT_HANDED) box.vectors[1][1] *= -1;
    if (kind == WIRE || (kind >= TRICLINIC && random_below(random, 2)))
        for (int a = 1; a < dimensions; a++) rotate(&box, a - 1, a, random_between(random, 0, 6));
    return box;
}

void fill_scene(scene *input, box_kind kind, particle_system system) {
    uint64_t random = system.seed;
    const cellfold_box box = full_box(kind, system.cells, input->width > 0 ? input->width : 1, &random);
    input->dimensions = system.cells[2] ? 3 : 2, input->count = (uint32_t)system.count, input->ids = NULL;
    input->positions = host_memory(system.count * sizeof *input->positions);
    for (uint32_t i = 0; i < input->count; i++) {
        double f[3];
        particle_fractions(&system, i, f);
        for (int a = 0; a < 3; a++)
            input->positions[i][a] =
                box.origin[a] + f[0] * box.vectors[0][a] + f[1] * box.vectors[1][a] + f[2] * box.vectors[2][a];
    }
    round_scene(input);
    input->box = box;
    for (int a = kind == NO_BOX ? 0 : kind == WIRE ? 1 : kind == SLAB ? input->dimensions - 1 : 3; a < 3; a++)
        memset(input->box.vectors[a], 0, sizeof box.vectors[a]), input->box.periodic[a] = 0;
    if (kind == NO_BOX) memset(&input->box, 0, sizeof box);
}

void scatter_scene(scene *input, uint64_t seed, uint32_t one_in, double boxes) {
    for (uint32_t i = 0; i < input->count; i++) {
        if (random_below(&seed, one_in)) continue;
        for (int row = 0; row < input->dimensions; row++) {
            double by = random_between(&seed, -boxes, boxes);
            for (int a = 0; a < input->dimensions; a++) input->positions[i][a] += by * input->box.vectors[row][a];
        }
    }
    round_scene(input);
}

void give_scene_ids(scene *input) {
    double cells = 1, low = INFINITY, high = -INFINITY;
    for (int a = 0; a < 3; a++) cells *= fmax(input->options.cell_counts[a], 1);
    for (uint32_t i = 0; i < input->count; i++)
        low = fmin(low, input->positions[i][0]), high = fmax(high, input->positions[i][0]);
    input->ids = host_memory(input->count * sizeof *input->ids);
    for (uint32_t i = 0; i < input->count; i++) {
        double share = high > low ? (input->positions[i][0] - low) / (high - low) : 0.5;
        input->ids[i] = (uint32_t)fmin(share * cells, cells - 1) + input->options.index_base;
    }
}

static double log_uniform(uint64_t *random, double low, double high) {
    return exp(random_between(random, log(low), log(high)));
}

/* About `total` cells, shared unevenly among the axes. */
static void draw_cells(uint64_t *random, double total, int dimensions, uint32_t cells[3]) {
    cells[2] = 0;
    for (int a = 0; a < dimensions; a++) {
        double even = pow(total, 1.0 / (dimensions - a));
        cells[a] = (uint32_t)fmax(1, a == dimensions - 1 ? total : even * log_uniform(random, 0.3, 3));
        total = fmax(1, total / cells[a]);
    }
}

void redraw_scene(scene *input, uint64_t seed, uint32_t max_count) {
    uint64_t random = mix(~seed);
    const uint32_t *counts = input->options.cell_counts;
    const int counted = counts[0] != 0;
    particle_system system = {.kind = random_below(&random, DISTRIBUTION_COUNT), .seed = seed};
    system.count = random_below(&random, 2) ? random_below(&random, max_count + 1)
                                            : (uint64_t)log_uniform(&random, 0.5, max_count);
    double per_cell = random_below(&random, 2) ? log_uniform(&random, 0.001, 10000) : log_uniform(&random, 0.5, 30);
    draw_cells(&random, fmax(1, system.count / per_cell), random_below(&random, 3) ? 3 : 2, system.cells);
    if (counted) memcpy(system.cells, counts, sizeof system.cells);
    input->scalar = random_below(&random, 2) ? CELLFOLD_F32 : CELLFOLD_F64;
    input->layout = random_below(&random, POINT_LAYOUT_COUNT);
    const box_kind kind = random_below(&random, BOX_KIND_COUNT);
    fill_scene(input, kind, system);
    if (random_below(&random, 2)) scatter_scene(input, seed, 1 + random_below(&random, 20), seed % 4 ? 1 : 40);
    if (counted && random_below(&random, 2)) give_scene_ids(input);
    input->unborn = input->options.live_count ? random_below(&random, input->count + 1) >> seed % 3 * 4 : 0;
    describe_case("seed %d: %u of %u %s points, %u x %u x %u cells%s, box kind %d, f%d, layout %d", (int)seed,
                  input->count - input->unborn, input->count, distribution_name(system.kind), system.cells[0],
                  system.cells[1], system.cells[2],
                  input->ids ? " by id"
                  : counted  ? " by count"
                             : "",
                  kind, input->scalar == CELLFOLD_F32 ? 32 : 64, input->layout);
}

scene random_scene(uint64_t seed, uint32_t max_count) {
    static const uint32_t placeholder;
    uint64_t random = seed;
    scene input = new_scene(log_uniform(&random, 0.01, 100), 0);
    cellfold_cells_options *options = &input.options;
    options->index_base = random_below(&random, 2);
    options->keep_positions = random_below(&random, 3) != 0;
    options->keep_slots = random_below(&random, 2);
    options->outside = random_below(&random, 3) ? CELLFOLD_OUTSIDE_NEAREST : CELLFOLD_OUTSIDE_BUCKET;
    options->live_count = random_below(&random, 4) ? NULL : &placeholder;
    if (random_below(&random, 3) == 0) {
        double total = log_uniform(&random, 1, 20.0 * max_count);
        draw_cells(&random, total, random_below(&random, 3) ? 3 : 2, options->cell_counts);
        if (random_below(&random, 2)) input.width = 0;
    }
    redraw_scene(&input, seed, max_count);
    return input;
}

scene real_scene(int which) {
    const real_system system = real_system_at(which);
    size_t bytes;
    const float *triples = read_test_data(system.file, &bytes);
    describe_case("%s", system.file);
    CHECK_EQUAL(bytes, 12 * system.count);
    scene input = new_scene(system.cutoff, system.count);
    input.scalar = CELLFOLD_F32, input.dimensions = system.dimensions, input.box = system.box;
    for (uint32_t i = 0; i < system.count; i++)
        for (int a = 0; a < system.dimensions; a++) input.positions[i][a] = triples[3 * i + a];
    return input;
}

scene scene_on_faces(int seed) {
    uint64_t random = seed;
    scene input = new_scene(0.3, 0);
    const particle_system system = {SHUFFLED, 6000, seed, {11, 7, seed % 5 ? 13 : 0}};
    describe_case("faces, seed %d", seed);
    input.scalar = seed / BOX_KIND_COUNT % 2 ? CELLFOLD_F32 : CELLFOLD_F64;
    input.options.outside = seed % 3 ? CELLFOLD_OUTSIDE_NEAREST : CELLFOLD_OUTSIDE_BUCKET;
    memcpy(input.options.cell_counts, system.cells, sizeof system.cells);
    const box_kind kind = seed % BOX_KIND_COUNT;
    fill_scene(&input, kind == NO_BOX || kind == WIRE ? TRICLINIC : kind, system);
    for (uint32_t i = 0; i < input.count; i++) {
        memcpy(input.positions[i], input.box.origin, sizeof input.box.origin);
        for (int row = 0; row < input.dimensions; row++) {
            const double boxes = (double)random_below(&random, 3 * system.cells[row]) / system.cells[row] - 1;
            for (int a = 0; a < 3; a++) input.positions[i][a] += boxes * input.box.vectors[row][a];
        }
    }
    round_scene(&input);
    return input;
}
