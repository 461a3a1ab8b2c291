/* Bins particles that live in the caller's own struct. With the argument `gpu`, the same calls run on the card. */
#include <cellfold.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    double mass;
    float x, y, z;
    int species;
} particle;

static void check(cellfold_status status) {
    if (status != CELLFOLD_OK) fprintf(stderr, "%s\n", cellfold_last_error()), exit(1);
}

int main(int argc, char **argv) {
    enum { COUNT = 1000 };
    static particle host[COUNT];
    for (int i = 0; i < COUNT; i++) host[i] = (particle){.x = i % 10, .y = i / 10 % 10, .z = i / 100};

    cellfold_context *context;
    int on_gpu = argc > 1 && strcmp(argv[1], "gpu") == 0;
    check(on_gpu ? cellfold_context_create_cuda(-1, NULL, &context) : cellfold_context_create_cpu(4, &context));

    /* A program whose particles are already where the context works needs no copy. */
    void *memory;
    check(cellfold_allocate(context, sizeof host, &memory));
    check(cellfold_upload(context, host, sizeof host, memory));

    particle *p = memory;
    cellfold_points points = {.size = sizeof points, .count = COUNT, .x = &p->x, .y = &p->y, .z = &p->z};
    points.scalar = CELLFOLD_F32, points.stride = sizeof *p;
    cellfold_box box = {.size = sizeof box, .vectors = {{10}, {0, 10}, {0, 0, 10}}, .periodic = {1, 1, 1}};
    cellfold_cells_view view = {.size = sizeof view};
    cellfold_cells *cells;
    check(cellfold_cells_create(context, 2.0, NULL, &cells));
    check(cellfold_cells_build(cells, &points, &box)); /* once a time step */
    check(cellfold_cells_get_view(cells, &view));

    uint32_t start[2], index[COUNT];
    check(cellfold_download(context, view.start, sizeof start, start));
    check(cellfold_download(context, view.index, sizeof index, index));
    printf("%u cells; the first holds particles", view.slot_count);
    for (uint32_t rank = start[0]; rank < start[1]; rank++) printf(" %u", index[rank]);
    printf("\n");

    cellfold_cells_destroy(cells);
    cellfold_free(context, memory);
    cellfold_context_destroy(context);
    return view.slot_count == 125 && start[1] == 8 && index[7] == 111 ? 0 : 1;
}
