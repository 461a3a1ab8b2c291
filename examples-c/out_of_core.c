/* Counts each particle's neighbors in a system that need not fit the GPU, with a progress bar. Ctrl-C stops it cleanly.
 *
 *     out_of_core [cpu|gpu] [FILE CUTOFF MEGABYTES]
 *
 * FILE holds float32 xyz triples, and is mapped rather than read. Without one, it counts in a periodic lattice. */
#include <cellfold.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* What the neighbor list may take for each particle of a chunk. Raise it if particles have over 50 neighbors. */
enum { LIST_BYTES = 320, LATTICE_SIDE = 40 };

typedef struct {
    cellfold_context *context;
    cellfold_neighbors *neighbors;
    uint64_t *offsets; /* host room for one chunk's */
} counter;

static volatile sig_atomic_t interrupted;
static void interrupt(int number) { interrupted = number; }

static void check(cellfold_status status) {
    if (status != CELLFOLD_OK) fprintf(stderr, "\n%s\n", cellfold_last_error()), exit(1);
}

static void check_system(int worked, const char *what) {
    if (!worked) perror(what), exit(1);
}

/* A chunk is an ordinary open system: the owned particles, and then all that are near them. */
static int count_chunk(void *user, const cellfold_chunk_arrays *arrays) {
    const counter *work = user;
    const uint64_t owned = arrays->chunk->owned_count;
    const cellfold_neighbors_sets sets = {.size = sizeof sets, .has_owned_count = 1, .owned_count = owned};
    cellfold_neighbors_view list = {.size = sizeof list};
    if (cellfold_neighbors_build(work->neighbors, arrays->points, NULL, &sets)) return 1;
    if (cellfold_neighbors_get_view(work->neighbors, &list)) return 1;

    /* Plain C has no kernels. A CUDA program would launch one on arrays->stream instead. */
    if (cellfold_download(work->context, list.offsets, (owned + 1) * sizeof(uint64_t), work->offsets)) return 1;
    for (uint64_t i = 0; i < owned; i++) work->offsets[i] = work->offsets[i + 1] - work->offsets[i];
    return cellfold_upload(work->context, work->offsets, owned * sizeof(uint64_t), arrays->to[0]);
}

static int draw_bar(void *user, uint64_t done, uint64_t total) {
    static const char bar[] = "########################################";
    (void)user;
    fprintf(stderr, "\r[%-40.*s] %3d%%%s", (int)(40 * done / total), bar, (int)(100 * done / total),
            done == total ? "\n" : "");
    return interrupted;
}

static const float *map_file(const char *path, uint64_t *count) {
    const int file = open(path, O_RDONLY);
    check_system(file >= 0, path);
    *count = (uint64_t)lseek(file, 0, SEEK_END) / (3 * sizeof(float));
    const float *xyz = mmap(NULL, *count * 3 * sizeof(float), PROT_READ, MAP_SHARED, file, 0);
    check_system(xyz != MAP_FAILED, path);
    close(file);
    return xyz;
}

static const float *make_lattice(uint64_t *count, cellfold_box *box) {
    static float xyz[LATTICE_SIDE * LATTICE_SIDE * LATTICE_SIDE][3];
    *count = sizeof xyz / sizeof *xyz;
    for (int a = 0, step = 1; a < 3; a++, step *= LATTICE_SIDE) {
        box->periodic[a] = 1, box->vectors[a][a] = LATTICE_SIDE;
        for (uint64_t i = 0; i < *count; i++) xyz[i][a] = i / step % LATTICE_SIDE;
    }
    return *xyz;
}

int main(int argc, char **argv) {
    if (argc > 2 && argc != 5) return fprintf(stderr, "usage: %s [cpu|gpu] [FILE CUTOFF MEGABYTES]\n", argv[0]), 2;
    const int on_gpu = argc > 1 && strcmp(argv[1], "gpu") == 0, has_file = argc == 5;
    const double cutoff = has_file ? atof(argv[3]) : 1.5, megabytes = has_file ? atof(argv[4]) : 5;
    uint64_t count;
    cellfold_box box = {.size = sizeof box};
    const float *xyz = has_file ? map_file(argv[2], &count) : make_lattice(&count, &box);
    const cellfold_points points = {.size = sizeof points, .count = count, .x = xyz, .y = xyz + 1, .z = xyz + 2};

    counter work;
    check(on_gpu ? cellfold_context_create_cuda(-1, NULL, &work.context)
                 : cellfold_context_create_cpu(1, &work.context));
    /* Threads gather the chunks, so a CUDA context wants them too. */
    check(cellfold_context_set_threads(work.context, (uint32_t)sysconf(_SC_NPROCESSORS_ONLN), NULL, NULL));
    check(cellfold_neighbors_create(work.context, cutoff, NULL, &work.neighbors));

    cellfold_partition_options budget = {.size = sizeof budget, .max_bytes = (uint64_t)(megabytes * 1e6)};
    budget.array_bytes = sizeof(uint64_t), budget.scratch_bytes = LIST_BYTES;
    cellfold_partition_view view = {.size = sizeof view};
    cellfold_partition *partition;
    check(cellfold_partition_create(work.context, cutoff, &budget, &partition));
    check(cellfold_partition_build(partition, &points, &box));
    check(cellfold_partition_get_view(partition, &view));

    uint64_t *counts = malloc(count * sizeof *counts), pairs = 0;
    work.offsets = malloc((view.largest_count + 1) * sizeof *work.offsets);
    check_system(counts && work.offsets, "malloc");
    const cellfold_array output = {.size = sizeof output, .element_bytes = sizeof *counts, .to = counts};
    cellfold_stream_job job = {.size = sizeof job, .arrays = &output, .array_count = 1};
    job.process = count_chunk, job.progress = draw_bar, job.user = &work;
    signal(SIGINT, interrupt);
    check(cellfold_partition_stream(partition, &points, &job, NULL));

    for (uint64_t i = 0; i < count; i++) pairs += counts[i];
    printf("%" PRIu64 " particles in %" PRIu64 " chunks have %" PRIu64 " neighbors\n", count, view.chunk_count, pairs);
    free(counts), free(work.offsets);
    cellfold_partition_destroy(partition);
    cellfold_neighbors_destroy(work.neighbors);
    cellfold_context_destroy(work.context);
    return has_file || pairs == 18 * count ? 0 : 1;
}
