/* The plain reference. It finds cells through the inverse of the box, where the library uses the normals of its faces,
 * so a point within rounding of a face may lie on either side. hard_inputs.c pins down points exactly on faces. */
#include <math.h>
#include <string.h>

#include "scene.h"

#define ROUNDING 1e-14

/* A point is `dot(gradient, position) - origin` cells along the axis. */
typedef struct {
    double gradient[3], origin;
    int64_t cells; /* 0 if there are no ends */
    int periodic, fitted;
} ruler;

static double dot(const double a[3], const double b[3]) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
static double norm(const double a[3]) { return sqrt(dot(a, a)); }

static void invert(double rows[3][3], double columns[3][3]) {
    for (int a = 0; a < 3; a++) {
        const double *u = rows[(a + 1) % 3], *v = rows[(a + 2) % 3];
        const double across[3] = {u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]};
        for (int part = 0; part < 3; part++) columns[a][part] = across[part] / dot(across, rows[a]);
    }
}

static int is_fitted(const scene *input, int axis) { return norm(input->box.vectors[axis]) == 0; }

/* The contract leaves the direction of a fitted axis open, so it is read from the grid and checked. */
void scene_inverse(const scene *input, const cellfold_grid *grid, double inverse[3][3]) {
    double rows[3][3] = {{0}, {0}, {0, 0, 1}};
    for (int a = 0; a < input->dimensions; a++) {
        memset(rows[a], 0, sizeof rows[a]);
        memcpy(rows[a], input->box.vectors[a], input->dimensions * sizeof(double));
        if (is_fitted(input, a)) memcpy(rows[a], grid->axes[a].normal, sizeof rows[a]);
    }
    for (int a = 0; a < input->dimensions; a++)
        for (int b = 0; is_fitted(input, a) && b < 3; b++)
            CHECK(fabs(dot(rows[a], rows[b]) / norm(rows[b]) - (a == b)) < ROUNDING);
    invert(rows, inverse);
}

static void make_rulers(const scene *input, const cellfold_cells_view *result, ruler rulers[3]) {
    const cellfold_grid *grid = result->grid;
    const uint32_t *counts = input->options.cell_counts;
    const int counted = counts[0] || counts[1] || counts[2];
    double inverse[3][3], fewest_cells = 1, most_cells = 1;
    scene_inverse(input, grid, inverse);
    for (int a = 0; a < input->dimensions; a++) {
        ruler *r = &rulers[a];
        r->periodic = input->box.periodic[a], r->fitted = is_fitted(input, a);
        double low = dot(inverse[a], input->box.origin), span = 1, slack = 0;
        if (r->fitted) {
            double high = low = grid->count ? dot(inverse[a], input->positions[0]) : 0;
            for (uint32_t i = 0; i < grid->count; i++) {
                const double along = dot(inverse[a], input->positions[i]);
                low = along < low ? along : low, high = along > high ? along : high;
            }
            span = high - low, slack = ROUNDING * (fabs(low) + fabs(high));
        }
        const double height = span / norm(inverse[a]);
        const double fewest = fmax(1, counted ? counts[a] : floor((height * (1 - ROUNDING) - slack) / input->width));
        const double most = fmax(1, counted ? counts[a] : floor((height * (1 + ROUNDING) + slack) / input->width));
        fewest_cells *= fewest, most_cells *= most;
        r->cells = grid->axes[a].cells;
        double scale = span > 0 ? (double)r->cells / span : 0;
        if (r->fitted && grid->layout == CELLFOLD_GRID_HASHED) {
            CHECK_EQUAL(r->cells, 0);
            low = 0, scale = 1 / input->width;
        } else {
            CHECK(r->cells >= fmin(fewest, 0x1p40) && r->cells <= most);
        }
        for (int part = 0; part < 3; part++) r->gradient[part] = inverse[a][part] * scale;
        r->origin = low * scale;
    }
    const uint32_t slots = result->slot_count - (input->options.outside == CELLFOLD_OUTSIDE_BUCKET);
    CHECK(counted ? slots == most_cells : slots <= 2.0 * input->count + 2048);
    if (grid->layout == CELLFOLD_GRID_DENSE) {
        CHECK(fewest_cells <= slots);
    } else {
        CHECK_EQUAL(grid->layout, CELLFOLD_GRID_HASHED);
        CHECK(most_cells > slots && most_cells > input->count / 2 && grid->cell_slots <= slots);
    }
}

/* The hash is part of layout version 1. */
static uint32_t slot_of_cell(const cellfold_grid *grid, const ruler rulers[3], const int64_t cell[3]) {
    static const uint32_t odd[] = {0x9e3779b1, 0x85ebca77, 0xc2b2ae3d};
    if (grid->layout == CELLFOLD_GRID_DENSE)
        return (uint32_t)(cell[0] + rulers[0].cells * (cell[1] + rulers[1].cells * cell[2]));
    uint32_t sum = 0, within = 0, block_size = 1;
    for (uint32_t a = 0; a < grid->dimensions; a++, block_size *= 4) {
        const uint64_t bits = (uint64_t)cell[a], block = (bits / 4 + (bits >> 32)) % (1 << 30);
        sum += (uint32_t)block * odd[a], within += (uint32_t)(bits % 4) * block_size;
    }
    sum = (sum ^ sum >> 16) * 0x27d4eb2f;
    const uint64_t hash = (uint32_t)((sum ^ sum >> 15) * 0x165667b1);
    return (uint32_t)((hash * (grid->cell_slots / block_size) >> 32) * block_size + within);
}

static int is_stored(const scene *input, const cellfold_cells_view *result, size_t rank, const double position[3],
                     const double image[3]) {
    const int single = input->scalar == CELLFOLD_F32, moved = image[0] || image[1] || image[2];
    for (int a = 0; result->positions && a < input->dimensions; a++) {
        const size_t at = rank * input->dimensions + a;
        const double got = single ? ((const float *)result->positions)[at] : ((const double *)result->positions)[at];
        const double column[3] = {input->box.vectors[0][a], input->box.vectors[1][a], input->box.vectors[2][a]};
        const double exact = moved ? position[a] - dot(image, column) : position[a];
        const double wanted = single ? (float)exact : exact;
        if (memcmp(&got, &wanted, sizeof got) != 0) return 0;
    }
    return 1;
}

/* Bit `a` of `nudges` says which way rounding is taken to have gone along axis `a`. */
static int is_placed(const scene *input, const cellfold_cells_view *result, const ruler rulers[3], uint32_t slot,
                     uint32_t rank, const double position[3], int nudges) {
    const double distance = fabs(position[0]) + fabs(position[1]) + fabs(position[2]);
    int64_t cell[3] = {0};
    double image[3] = {0};
    int outside = 0;
    for (int a = 0; a < input->dimensions; a++) {
        const ruler *r = &rulers[a];
        const double steepness = fabs(r->gradient[0]) + fabs(r->gradient[1]) + fabs(r->gradient[2]);
        const double error = ROUNDING * (distance * steepness + fabs(r->origin)), cells = (double)r->cells;
        double along = dot(r->gradient, position) - r->origin + (nudges >> a & 1 ? -error : error);
        if (r->cells == 0) {
            along = floor(along);
        } else if (along < 0 || along >= cells) {
            outside |= !r->periodic && !r->fitted;
            if (r->periodic) image[a] = floor(floor(along) / cells);
            along = r->periodic ? floor(along) - image[a] * cells : along < 0 ? 0 : cells - 1;
        }
        cell[a] = (int64_t)along;
    }
    const int in_bucket = outside && input->options.outside == CELLFOLD_OUTSIDE_BUCKET;
    return slot == (in_bucket ? result->slot_count - 1 : slot_of_cell(result->grid, rulers, cell)) &&
           is_stored(input, result, rank, position, image);
}

static void check_description(const scene *input, const cellfold_cells_view *result) {
    const cellfold_cells_options *options = &input->options;
    CHECK_EQUAL(result->layout_version, 1);
    CHECK_EQUAL(result->count, input->count);
    CHECK_EQUAL(result->grid->capacity, input->count);
    CHECK_EQUAL(result->grid->count, input->count - input->unborn);
    CHECK_EQUAL(result->grid->slot_count, result->slot_count);
    CHECK_EQUAL(result->index_base, options->index_base);
    if (options->keep_positions) CHECK_EQUAL(result->scalar, input->scalar);
    if (input->count) CHECK_EQUAL(result->positions != NULL, options->keep_positions);
    if (input->count) CHECK_EQUAL(result->slot != NULL, options->keep_slots);
    if (!input->ids) return;
    double slots = 1;
    for (int a = 0; a < 3; a++) slots *= fmax(1, options->cell_counts[a]);
    CHECK_EQUAL(result->grid->layout, CELLFOLD_GRID_IDS);
    CHECK_EQUAL(result->slot_count, slots + (options->outside == CELLFOLD_OUTSIDE_BUCKET));
}

void check_cells_by_reference(const scene *input, const cellfold_cells_view *result) {
    const uint32_t base = input->options.index_base, count = input->count - input->unborn;
    const double no_image[3] = {0};
    ruler rulers[3] = {{.cells = 1}, {.cells = 1}, {.cells = 1}};
    check_description(input, result);
    if (!input->ids) make_rulers(input, result, rulers);
    CHECK_EQUAL(result->start[0], base);
    CHECK_EQUAL(result->start[result->slot_count], count + base);
    unsigned char *seen = host_memory(count / 8 + 1);
    for (uint32_t slot = 0; slot < result->slot_count; slot++) {
        const uint32_t first = result->start[slot] - base, end = result->start[slot + 1] - base;
        if (first > end || end > count) fail_test(__FILE__, __LINE__, "slot %u spans %u to %u", slot, first, end);
        for (uint32_t rank = first; rank < end; rank++) {
            const uint32_t i = result->index[rank] - base;
            if (i >= count || seen[i / 8] >> i % 8 & 1 || (rank > first && result->index[rank - 1] - base > i))
                fail_test(__FILE__, __LINE__, "slot %u, rank %u: %u is out of range or order", slot, rank, i);
            seen[i / 8] |= 1 << i % 8;
            /* The input is read at random, which is most of a large case's time. */
            if (rank + 16 < count && result->index[rank + 16] < count) {
                __builtin_prefetch(input->positions + result->index[rank + 16]);
                if (result->slot) __builtin_prefetch(result->slot + result->index[rank + 16]);
            }
            const double *position = input->positions[i];
            int right =
                input->ids && input->ids[i] == slot + base && is_stored(input, result, rank, position, no_image);
            for (int nudges = 0; !input->ids && !right && nudges < 8; nudges++)
                right = is_placed(input, result, rulers, slot, rank, position, nudges);
            if (!right)
                fail_test(__FILE__, __LINE__, "point %u at (%.17g, %.17g, %.17g): wrong slot %u or position at rank %u",
                          i, position[0], position[1], position[2], slot, rank);
            if (result->slot && result->slot[i] != slot + base) CHECK_EQUAL(result->slot[i], slot + base);
        }
    }
}
