/* A cell list as a serial counting sort in float, the way a simulation's author writes one. */
#ifndef COUNTING_SORT_H
#define COUNTING_SORT_H

#include <math.h>
#include <stdint.h>
#include <string.h>

typedef enum {
    CLAMPED, /* an open box with a corner at zero */
    FITTED,  /* no box: the bounds are found first */
    PERIODIC /* any shape with its first vector along x and its second in the xy plane */
} counting_box;

typedef struct {
    counting_box kind;
    int dimensions, cells[3];
    float width, origin[3];
    float vectors[3][3], inverse[3][3]; /* when periodic */
    uint32_t count;
    const float *xyz;
    uint32_t *cell, *start, *index;
    float *sorted; /* NULL unless positions are kept */
} counting_sort;

static inline uint32_t counting_cell_count(const counting_sort *list) {
    return (uint32_t)list->cells[0] * list->cells[1] * list->cells[2];
}

static inline void fit_counting_box(counting_sort *list) {
    float low[3] = {INFINITY, INFINITY, INFINITY}, high[3] = {-INFINITY, -INFINITY, -INFINITY};
    for (const float *p = list->xyz; p < list->xyz + 3 * (size_t)list->count; p += 3)
        for (int a = 0; a < 3; a++) low[a] = p[a] < low[a] ? p[a] : low[a], high[a] = p[a] > high[a] ? p[a] : high[a];
    for (int a = 0; a < 3; a++) list->origin[a] = low[a], list->cells[a] = (int)((high[a] - low[a]) / list->width) + 1;
}

static inline int clamped_cell(float along, int cells) {
    int cell = (int)along;
    return cell < 0 ? 0 : cell >= cells ? cells - 1 : cell;
}

static inline float box_fraction(const counting_sort *list, const float *p, int axis, int dimensions) {
    float fraction = 0;
    for (int a = axis; a < dimensions; a++) fraction += (p[a] - list->origin[a]) * list->inverse[a][axis];
    return fraction;
}

/* `kind` and `dimensions` are constants at each call, so the loops have no branch on them. */
static inline uint32_t counting_cell(const counting_sort *list, const float *p, counting_box kind, int dimensions) {
    uint32_t cell = 0;
    for (int a = dimensions - 1; a >= 0; a--) {
        float along = (kind == FITTED ? p[a] - list->origin[a] : p[a]) * (1 / list->width);
        if (kind == PERIODIC) {
            float fraction = box_fraction(list, p, a, dimensions);
            along = (fraction - floorf(fraction)) * (float)list->cells[a];
        }
        cell = cell * list->cells[a] + clamped_cell(along, list->cells[a]);
    }
    return cell;
}

static inline __attribute__((always_inline)) void count_and_scatter(counting_sort list, int split, counting_box kind,
                                                                    int dimensions) {
    uint32_t *restrict cell = list.cell, *restrict start = list.start, *restrict index = list.index;
    const size_t count = list.count, cells = counting_cell_count(&list);
    memset(start, 0, (cells + 1) * sizeof *start);
    if (split) {
        for (size_t i = 0; i < count; i++) cell[i] = counting_cell(&list, list.xyz + 3 * i, kind, dimensions);
        for (size_t i = 0; i < count; i++) start[cell[i]]++;
    } else {
        for (size_t i = 0; i < count; i++) start[cell[i] = counting_cell(&list, list.xyz + 3 * i, kind, dimensions)]++;
    }
    for (size_t c = 0, sum = 0; c <= cells; c++) start[c] = (uint32_t)(sum += start[c]);
    for (size_t i = count; i--;) index[--start[cell[i]]] = (uint32_t)i;
    for (size_t rank = 0; list.sorted && rank < count; rank++) {
        const float *p = list.xyz + 3 * (size_t)index[rank];
        float moved[3] = {p[0], p[1], p[2]};
        for (int axis = 0; kind == PERIODIC && axis < dimensions; axis++) {
            float image = floorf(box_fraction(&list, p, axis, dimensions));
            for (int a = 0; a <= axis; a++) moved[a] -= image * list.vectors[axis][a];
        }
        memcpy(list.sorted + dimensions * rank, moved, dimensions * sizeof *moved);
    }
}

static inline __attribute__((always_inline)) void run_counting_sort(counting_sort *list, int split) {
    if (list->kind == CLAMPED) count_and_scatter(*list, split, CLAMPED, 3);
    if (list->kind == FITTED) fit_counting_box(list), count_and_scatter(*list, split, FITTED, 3);
    if (list->kind == PERIODIC && list->dimensions == 2) count_and_scatter(*list, split, PERIODIC, 2);
    if (list->kind == PERIODIC && list->dimensions == 3) count_and_scatter(*list, split, PERIODIC, 3);
}

/* The usual form, which counts each cell as it finds it. */
static void sort_by_counting(void *list) { run_counting_sort(list, 0); }

/* Finds all cells in a loop of its own, which the compiler can vectorize. */
static void sort_by_split_counting(void *list) { run_counting_sort(list, 1); }

#endif
