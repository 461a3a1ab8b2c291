/* Sorts each particle's neighbors by distance, nearest first, in one call. Pass "gpu" to do it there. */
#include <cellfold.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(cellfold_status status) {
    if (status != CELLFOLD_OK) fprintf(stderr, "%s\n", cellfold_last_error()), exit(1);
}

static void *copy_in(cellfold_context *context, const void *host, size_t bytes) {
    void *memory;
    check(cellfold_allocate(context, bytes, &memory));
    check(cellfold_upload(context, host, bytes, memory));
    return memory;
}

int main(int argc, char **argv) {
    /* Particle p has the neighbors from first[p] up to first[p + 1]. Particle 2 has none. */
    enum { PARTICLES = 5, PAIRS = 8 };
    uint32_t first[PARTICLES + 1] = {0, 3, 5, 5, 7, 8};
    uint32_t neighbor[PAIRS] = {1, 3, 4, 0, 3, 0, 1, 0};
    float distance[PAIRS] = {2.5f, 1.5f, 0.5f, 2.5f, 1.5f, 1.5f, 1.5f, 0.5f};

    cellfold_context *context;
    int on_gpu = argc > 1 && strcmp(argv[1], "gpu") == 0;
    check(on_gpu ? cellfold_context_create_cuda(-1, NULL, &context) : cellfold_context_create_cpu(1, &context));
    /* A CPU context could use the arrays above as they are. */
    void *offsets = copy_in(context, first, sizeof first);
    void *keys = copy_in(context, distance, sizeof distance), *values = copy_in(context, neighbor, sizeof neighbor);

    cellfold_sort sort = {.size = sizeof sort, .key_type = CELLFOLD_F32, .count = PAIRS, .value_bytes = 4};
    sort.keys = sort.sorted_keys = keys; /* the same pointer: in place */
    sort.values = sort.sorted_values = values;
    cellfold_segments rows = {.size = sizeof rows, .offset_type = CELLFOLD_U32, .count = PARTICLES, .offsets = offsets};

    cellfold_sorter *sorter; /* keep it from step to step: it holds the scratch */
    check(cellfold_sorter_create(context, &sorter));
    check(cellfold_sorter_sort(sorter, &sort, &rows));
    check(cellfold_download(context, keys, sizeof distance, distance));
    check(cellfold_download(context, values, sizeof neighbor, neighbor));

    for (int p = 0; p < PARTICLES; p++) {
        printf("particle %d:", p);
        for (uint32_t pair = first[p]; pair < first[p + 1]; pair++)
            printf(" %u at %.1f", neighbor[pair], distance[pair]);
        printf("\n");
    }

    cellfold_sorter_destroy(sorter);
    cellfold_free(context, offsets), cellfold_free(context, keys), cellfold_free(context, values);
    cellfold_context_destroy(context);
    return 0;
}
