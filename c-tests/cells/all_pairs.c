/* Checks visits against every particle and every image. */
#include <cellfold/visit.h>
#include <math.h>
#include <stdlib.h>

#include "scene.h"

enum { MOST_MET = 1 << 20 };

typedef struct {
    int32_t rank, image[3];
} meeting;

typedef struct {
    const scene *input;
    const cellfold_cells_view *result;
    double inverse[3][3];
    meeting *met;
} visit_check;

static int compare_meetings(const void *a, const void *b) { return memcmp(a, b, sizeof(meeting)); }

static double stored(const visit_check *check, uint32_t rank, int a) {
    const size_t at = (size_t)rank * check->input->dimensions + a;
    const void *positions = check->result->positions;
    if (a == check->input->dimensions) return 0;
    return check->input->scalar == CELLFOLD_F32 ? ((const float *)positions)[at] : ((const double *)positions)[at];
}

static double separation(const visit_check *check, meeting m, const double center[3], double d[3]) {
    for (int a = 0; a < 3; a++) {
        d[a] = stored(check, m.rank, a) - center[a];
        for (int row = 0; row < 3; row++) d[a] += m.image[row] * check->input->box.vectors[row][a];
    }
    return sqrt(d[0] * d[0] + d[1] * d[1] + d[2] * d[2]);
}

static int is_self(meeting m, int64_t self) { return m.rank == self && !m.image[0] && !m.image[1] && !m.image[2]; }

/* The size of the numbers that go into a separation, which its rounding follows. */
static double magnitude(const scene *input, const double center[3]) {
    double sum = input->width;
    for (int a = 0; a < 3; a++)
        sum += fabs(center[a]) + fabs(input->box.vectors[0][a]) + fabs(input->box.vectors[1][a]) +
               fabs(input->box.vectors[2][a]);
    return sum;
}

static void start(const visit_check *check, cellfold_visitor *visitor, int64_t self, const double center[3]) {
    CHECK(self < 0 ? cellfold_visit_position(visitor, check->result, center[0], center[1], center[2])
                   : cellfold_visit_particle(visitor, check->result, (uint32_t)self));
}

/* Lists what a visit meets, and checks that its runs hold the same in the same order. */
static size_t record_visit(const visit_check *check, int64_t self, const double center[3]) {
    const double size = magnitude(check->input, center);
    cellfold_visitor visitor;
    size_t count = 0, again = 0;
    start(check, &visitor, self, center);
    CELLFOLD_FOR_EACH (&visitor) {
        const meeting m = {(int32_t)visitor.rank, {visitor.image[0], visitor.image[1], visitor.image[2]}};
        CHECK(count < MOST_MET && visitor.rank < check->result->grid->count && !is_self(m, self));
        double got[3], wanted[3], distance = separation(check, m, center, wanted);
        CHECK(fabs(sqrt(cellfold_visitor_separation(&visitor, got)) - distance) <= 1e-14 * (size + distance));
        for (int a = 0; a < 3; a++) CHECK(fabs(got[a] - wanted[a]) <= 1e-14 * (size + distance));
        float single[3];
        const double error = fabs(sqrt(cellfold_visitor_separation_f32(&visitor, single)) - distance);
        CHECK(check->input->scalar == CELLFOLD_F32 ? error <= 1e-6 * (size + distance) : isnan(error));
        for (int a = 0; a < 3 && !isnan(error); a++) CHECK(fabs(single[a] - wanted[a]) <= 1e-6 * (size + distance));
        check->met[count++] = m;
    }
    CHECK(!cellfold_visitor_next_run(&visitor));
    for (start(check, &visitor, self, center); cellfold_visitor_next_run(&visitor);) {
        CHECK(visitor.rank < visitor.end);
        for (uint32_t rank = visitor.rank; rank < visitor.end; rank++) {
            const meeting m = {(int32_t)rank, {visitor.image[0], visitor.image[1], visitor.image[2]}};
            if (!is_self(m, self)) CHECK(again < count && compare_meetings(&m, &check->met[again++]) == 0);
        }
    }
    CHECK_EQUAL(again, count);
    return count;
}

static void check_visit(const visit_check *check, int64_t self, const double center[3]) {
    const scene *input = check->input;
    const cellfold_cells_view *result = check->result;
    const size_t count = record_visit(check, self, center);
    const uint32_t bucket = input->options.outside == CELLFOLD_OUTSIDE_BUCKET;
    const int32_t visible = (int32_t)(result->start[result->slot_count - bucket] - result->index_base);
    qsort(check->met, count, sizeof(meeting), compare_meetings);
    for (size_t m = 0; m < count; m++) {
        CHECK(check->met[m].rank < visible);
        CHECK(m == 0 || compare_meetings(&check->met[m - 1], &check->met[m]) != 0);
    }
    /* Wrapping rounds a position after its cell is chosen. */
    const int wraps = input->box.periodic[0] || input->box.periodic[1] || input->box.periodic[2];
    const double rounding = !wraps ? 0 : input->scalar == CELLFOLD_F32 ? 2e-7 : 1e-13;
    const double reach = input->width - rounding * magnitude(input, center);
    for (int32_t rank = 0; rank < visible; rank++) {
        int32_t low[3] = {0}, high[3] = {0};
        double d[3];
        meeting m = {rank, {0}};
        separation(check, m, center, d);
        for (int a = 0; a < input->dimensions; a++) {
            const double *row = check->inverse[a], boxes = row[0] * d[0] + row[1] * d[1] + row[2] * d[2];
            const double spread = 1.001 * input->width * sqrt(row[0] * row[0] + row[1] * row[1] + row[2] * row[2]);
            if (input->box.periodic[a]) low[a] = ceil(-boxes - spread), high[a] = floor(-boxes + spread);
        }
        for (m.image[0] = low[0]; m.image[0] <= high[0]; m.image[0]++)
            for (m.image[1] = low[1]; m.image[1] <= high[1]; m.image[1]++)
                for (m.image[2] = low[2]; m.image[2] <= high[2]; m.image[2]++)
                    if (separation(check, m, center, d) < reach && !is_self(m, self) &&
                        !bsearch(&m, check->met, count, sizeof m, compare_meetings))
                        fail_test(__FILE__, __LINE__, "the visit around (%g, %g, %g) misses rank %d, image %d %d %d",
                                  center[0], center[1], center[2], rank, m.image[0], m.image[1], m.image[2]);
    }
}

void check_visits(const scene *input, const cellfold_cells_view *result, uint32_t samples) {
    static meeting met[MOST_MET];
    const uint32_t count = result->grid->count;
    visit_check check = {input, result, {{0}}, met};
    uint64_t random = count;
    scene_inverse(input, result->grid, check.inverse);
    for (uint32_t sample = 0; sample < samples && sample < count; sample++) {
        const uint32_t rank = count <= samples ? sample : (uint32_t)random_below(&random, count);
        double center[3] = {stored(&check, rank, 0), stored(&check, rank, 1), stored(&check, rank, 2)};
        check_visit(&check, rank, center);
        /* Near a particle as it was given, and so perhaps outside the box; sometimes whole boxes further. */
        const double boxes = sample % 4 ? 0 : (double)random_below(&random, 7) - 3;
        for (int a = 0; a < input->dimensions; a++)
            center[a] = input->positions[rank][a] + random_between(&random, -1.5, 1.5) * input->width +
                        boxes * input->box.vectors[sample / 4 % 3][a];
        check_visit(&check, -1, center);
    }
}

uint64_t visited_pairs(const cellfold_cells_view *result, double cutoff) {
    uint64_t pairs = 0;
    for (uint32_t rank = 0; rank < result->grid->count; rank++) {
        cellfold_visitor visitor;
        double d[3];
        CHECK(cellfold_visit_particle(&visitor, result, rank));
        CELLFOLD_FOR_EACH (&visitor) pairs += cellfold_visitor_separation(&visitor, d) < cutoff * cutoff;
    }
    return pairs;
}
