/* A cell list as a serial counting sort in float, the way a simulation's author writes one. */
#ifndef COUNTING_SORT_H
#define COUNTING_SORT_H

#include <cellfold.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#define COUNTING_INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 3")

typedef enum {
    CLAMPED,  /* an open box with a corner at zero */
    FITTED,   /* no box: the bounds are found first */
    PERIODIC, /* any shape with its first vector along x and its second in the xy plane */
    HASHED    /* no bounds: cells share `cells[0]` slots, a power of two */
} counting_box;

typedef enum { FLOAT_TRIPLES, STRIDED_FLOATS, STRIDED_DOUBLES } counting_layout;

typedef struct {
    counting_box kind;
    int dimensions, cells[3];
    float width, origin[3];
    float vectors[3][3], inverse[3][3]; /* when periodic */
    uint32_t count;
    const void *xyz;
    counting_layout layout;
    size_t stride;
    uint32_t *cell, *start, *index;
    void *sorted; /* NULL unless positions are kept */
} counting_sort;

static inline uint32_t counting_cell_count(const counting_sort *list) {
    return (uint32_t)list->cells[0] * list->cells[1] * list->cells[2];
}

/* Takes as many cells as fit in the box. */
static inline void make_counting_periodic(counting_sort *list, const cellfold_box *box) {
    list->kind = PERIODIC, list->cells[2] = 1;
    for (int axis = 0; axis < list->dimensions; axis++) {
        double norm = 0;
        list->origin[axis] = (float)box->origin[axis];
        for (int a = 0; a < list->dimensions; a++) {
            double rest = a == axis;
            for (int b = 0; b < a; b++) rest -= box->vectors[a][b] * list->inverse[b][axis];
            list->inverse[a][axis] = (float)(rest / box->vectors[a][a]);
            list->vectors[axis][a] = (float)box->vectors[axis][a];
            norm += list->inverse[a][axis] * list->inverse[a][axis];
        }
        list->cells[axis] = (int)(1 / sqrt(norm) / list->width + 1e-4);
    }
}

/* Here and below, `layout`, `kind` and `dimensions` are constants at each call, so the loops have no branch on them. */
COUNTING_INLINE double counting_coordinate(const counting_sort *list, size_t i, int axis, counting_layout layout) {
    const char *point = (const char *)list->xyz + i * (layout == FLOAT_TRIPLES ? 12 : list->stride);
    return layout == STRIDED_DOUBLES ? ((const double *)point)[axis] : ((const float *)point)[axis];
}

COUNTING_INLINE void fit_counting_box(counting_sort *list, counting_layout layout, int dimensions) {
    float low[3] = {INFINITY, INFINITY, INFINITY}, high[3] = {-INFINITY, -INFINITY, -INFINITY};
    for (size_t i = 0; i < list->count; i++) {
        UNROLLED for (int a = 0; a < dimensions; a++) {
            const float at = (float)counting_coordinate(list, i, a, layout);
            low[a] = at < low[a] ? at : low[a], high[a] = at > high[a] ? at : high[a];
        }
    }
    list->cells[2] = 1;
    for (int a = 0; a < dimensions; a++)
        list->origin[a] = low[a], list->cells[a] = (int)fminf((high[a] - low[a]) / list->width, 1e9f) + 1;
}

static inline int clamped_cell(float along, int cells) {
    int cell = (int)along;
    return cell < 0 ? 0 : cell >= cells ? cells - 1 : cell;
}

COUNTING_INLINE float box_fraction(const counting_sort *list, const float *p, int axis, int dimensions) {
    float fraction = 0;
    UNROLLED for (int a = axis; a < dimensions; a++) fraction += (p[a] - list->origin[a]) * list->inverse[a][axis];
    return fraction;
}

/* Adjacent cells have slots this far apart when they are hashed. */
static const uint32_t hash_steps[3] = {1, 73856093, 19349663};

COUNTING_INLINE uint32_t counting_cell(const counting_sort *list, size_t i, counting_layout layout, counting_box kind,
                                       int dimensions) {
    float p[3];
    uint32_t cell = 0;
    UNROLLED for (int a = 0; a < dimensions; a++) p[a] = (float)counting_coordinate(list, i, a, layout);
    UNROLLED for (int a = dimensions - 1; a >= 0; a--) {
        float along = (kind == FITTED ? p[a] - list->origin[a] : p[a]) * (1 / list->width);
        if (kind == PERIODIC) {
            float fraction = box_fraction(list, p, a, dimensions);
            along = (fraction - floorf(fraction)) * (float)list->cells[a];
        }
        cell = kind == HASHED ? cell + (uint32_t)(int64_t)floorf(along) * hash_steps[a]
                              : cell * list->cells[a] + clamped_cell(along, list->cells[a]);
    }
    return kind == HASHED ? cell & (uint32_t)(list->cells[0] - 1) : cell;
}

COUNTING_INLINE void keep_position(const counting_sort *list, size_t rank, counting_layout layout, counting_box kind,
                                   int dimensions) {
    float p[3], moved[3];
    double wide[3];
    UNROLLED for (int a = 0; a < dimensions; a++) moved[a] = p[a] =
        (float)(wide[a] = counting_coordinate(list, list->index[rank], a, layout));
    UNROLLED for (int axis = 0; axis < dimensions; axis++) {
        if (kind != PERIODIC) break;
        const float image = floorf(box_fraction(list, p, axis, dimensions));
        UNROLLED for (int a = 0; a <= axis; a++) moved[a] -= image * list->vectors[axis][a],
            wide[a] -= image * list->vectors[axis][a];
    }
    UNROLLED for (int a = 0; a < dimensions; a++) {
        if (layout == STRIDED_DOUBLES) ((double *)list->sorted)[dimensions * rank + a] = wide[a];
        if (layout != STRIDED_DOUBLES) ((float *)list->sorted)[dimensions * rank + a] = moved[a];
    }
}

COUNTING_INLINE void count_and_scatter(counting_sort *given, int split, counting_layout layout, counting_box kind,
                                       int dimensions) {
    if (kind == FITTED) fit_counting_box(given, layout, dimensions);
    const counting_sort list = *given;
    uint32_t *__restrict cell = list.cell, *__restrict start = list.start, *__restrict index = list.index;
    const size_t count = list.count, cells = counting_cell_count(&list);
    memset(start, 0, (cells + 1) * sizeof *start);
    if (split) {
        for (size_t i = 0; i < count; i++) cell[i] = counting_cell(&list, i, layout, kind, dimensions);
        for (size_t i = 0; i < count; i++) start[cell[i]]++;
    } else {
        for (size_t i = 0; i < count; i++) start[cell[i] = counting_cell(&list, i, layout, kind, dimensions)]++;
    }
    for (size_t c = 0, sum = 0; c <= cells; c++) start[c] = (uint32_t)(sum += start[c]);
    for (size_t i = count; i--;) index[--start[cell[i]]] = (uint32_t)i;
    for (size_t rank = 0; list.sorted && rank < count; rank++) keep_position(&list, rank, layout, kind, dimensions);
}

COUNTING_INLINE void sort_in_layout(counting_sort *list, int split, counting_layout layout) {
    if (list->kind == CLAMPED) count_and_scatter(list, split, layout, CLAMPED, 3);
    if (list->kind == HASHED) count_and_scatter(list, split, layout, HASHED, 3);
    if (list->kind == FITTED && list->dimensions == 2) count_and_scatter(list, split, layout, FITTED, 2);
    if (list->kind == FITTED && list->dimensions == 3) count_and_scatter(list, split, layout, FITTED, 3);
    if (list->kind == PERIODIC && list->dimensions == 2) count_and_scatter(list, split, layout, PERIODIC, 2);
    if (list->kind == PERIODIC && list->dimensions == 3) count_and_scatter(list, split, layout, PERIODIC, 3);
}

COUNTING_INLINE void run_counting_sort(counting_sort *list, int split) {
    if (list->layout == FLOAT_TRIPLES) sort_in_layout(list, split, FLOAT_TRIPLES);
    if (list->layout == STRIDED_FLOATS) sort_in_layout(list, split, STRIDED_FLOATS);
    if (list->layout == STRIDED_DOUBLES) sort_in_layout(list, split, STRIDED_DOUBLES);
}

/* The usual form, which counts each cell as it finds it. */
static inline void sort_by_counting(void *list) { run_counting_sort((counting_sort *)list, 0); }

/* Finds all cells in a loop of its own, which the compiler can vectorize. */
static inline void sort_by_split_counting(void *list) { run_counting_sort((counting_sort *)list, 1); }

#endif
