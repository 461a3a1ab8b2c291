/* A legacy cell list, `head` and `next` as a Fortran code keeps them, to arrays and back. With the argument `gpu`, the
 * same calls run on the card. */
#include <cellfold.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 8, CELLS = SIDE * SIDE * SIDE, COUNT = 2000 };

/* Particles count from 1, and 0 ends a list. */
typedef struct {
    int32_t head[CELLS], next[COUNT];
} cell_list;

static void check(cellfold_status status) {
    if (status != CELLFOLD_OK) fprintf(stderr, "%s\n", cellfold_last_error()), exit(1);
}

/* The old code, unchanged. */
static void build_legacy_list(cell_list *list) {
    for (int particle = 1; particle <= COUNT; particle++) {
        int cell = rand() % SIDE + SIDE * (rand() % SIDE + SIDE * (rand() % SIDE));
        list->next[particle - 1] = list->head[cell];
        list->head[cell] = particle;
    }
}

static int arrays_match(const cell_list *list, const uint32_t *start, const uint32_t *order) {
    for (int cell = 0; cell < CELLS; cell++) {
        int32_t particle = list->head[cell];
        for (uint32_t at = start[cell]; at < start[cell + 1]; at++, particle = list->next[particle - 1])
            if (order[at - 1] != (uint32_t)particle) return 0;
        if (particle != 0) return 0;
    }
    return 1;
}

int main(int argc, char **argv) {
    static cell_list legacy, rebuilt;
    build_legacy_list(&legacy);

    cellfold_context *context;
    int on_gpu = argc > 1 && strcmp(argv[1], "gpu") == 0;
    check(on_gpu ? cellfold_context_create_cuda(-1, NULL, &context) : cellfold_context_create_cpu(1, &context));

    /* A CPU context could read `legacy` where it is. */
    void *memory;
    check(cellfold_allocate(context, sizeof legacy, &memory));
    check(cellfold_upload(context, &legacy, sizeof legacy, memory));
    cell_list *list = memory;
    cellfold_links links = {.size = sizeof links, .scalar = CELLFOLD_I32, .index_base = 1, .end = 0};
    links.next = list->next, links.count = COUNT;
    links.heads = list->head, links.list_count = CELLS;

    cellfold_lists *lists;
    cellfold_lists_view view = {.size = sizeof view};
    check(cellfold_lists_create(context, NULL, &lists));
    check(cellfold_lists_flatten(lists, &links)); /* once a time step */
    check(cellfold_lists_get_view(lists, &view));

    uint32_t start[CELLS + 1], order[COUNT];
    check(cellfold_download(context, view.start, sizeof start, start));
    check(cellfold_download(context, view.order, sizeof order, order));
    printf("the first cell holds particles");
    for (uint32_t at = start[0]; at < start[1]; at++) printf(" %u", order[at - 1]);
    printf("\n");

    /* The way back, for routines that still walk the links. Here it starts from zeros. */
    check(cellfold_upload(context, &rebuilt, sizeof rebuilt, memory));
    check(cellfold_lists_link(lists, view.start, view.order, COUNT, &links));
    check(cellfold_download(context, memory, sizeof rebuilt, &rebuilt));
    int is_right = arrays_match(&legacy, start, order) && memcmp(&rebuilt, &legacy, sizeof legacy) == 0;
    printf("to arrays and back: %s\n", is_right ? "the same lists" : "WRONG");

    /* A slip that would hang the old code is an error here. */
    rebuilt.next[order[0] - 1] = (int32_t)order[0];
    check(cellfold_upload(context, &rebuilt, sizeof rebuilt, memory));
    cellfold_status status = cellfold_lists_flatten(lists, &links);
    if (status == CELLFOLD_OK) status = cellfold_context_synchronize(context);
    printf("a particle that links to itself: %s\n", cellfold_last_error());

    cellfold_lists_destroy(lists);
    cellfold_free(context, memory);
    cellfold_context_destroy(context);
    return is_right && status == CELLFOLD_ERROR_DATA ? 0 : 1;
}
