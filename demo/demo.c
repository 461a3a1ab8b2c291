/* Bins a system on the CPU and the GPU, checks the results, and prints the times. `make demo` runs it. */
#include <cellfold/visit.h>
#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "support/bench.h"

typedef struct {
    float *xyz;
    size_t count;
    double width;
    const cellfold_box *box;
} particles;

typedef struct {
    const particles *input;
    cellfold_context *context;
    cellfold_cells *cells;
    float *xyz;              /* in context memory */
    uint32_t *start, *index; /* on the host */
} binning;

static void *allocate(size_t bytes) {
    void *memory = calloc(bytes + 1, 1);
    expect(memory != NULL, "out of memory");
    return memory;
}

static particles generate(void) {
    static const cellfold_box cube = {sizeof cube, {1, 1, 1}, {0}, {{37}, {0, 37}, {0, 0, 37}}};
    particles input = {allocate(200000 * 12), 200000, 1, &cube};
    for (size_t i = 0; i < 3 * input.count; i++) input.xyz[i] = 37 * unit(i);
    return input;
}

static void refuse(const char *path, const char *why) { fprintf(stderr, "POINTS=%s: %s\n", path, why), exit(1); }

static particles read_points(const char *path) {
    particles input = {0};
    size_t bytes = 0, printable = 0;
    FILE *file = fopen(path, "rb");
    if (!file) refuse(path, strerror(errno));
    for (size_t room = 1 << 20; !feof(file); room *= 2) {
        expect((input.xyz = realloc(input.xyz, room)) != NULL, "out of memory");
        bytes += fread((char *)input.xyz + bytes, 1, room - bytes, file);
        if (ferror(file)) refuse(path, strerror(errno));
    }
    fclose(file);
    for (const char *text = (const char *)input.xyz; printable < bytes; printable++)
        if ((unsigned char)text[printable] < '\t' || (unsigned char)text[printable] > '~') break;
    if (printable == bytes || bytes % 12)
        refuse(path, "give binary float32 x, y, z triples, 12 bytes a point, no header");
    input.count = bytes / 12;
    return input;
}

static cellfold_cells_view view_of(const binning *job) {
    cellfold_cells_view view = {.size = sizeof view};
    expect_ok(cellfold_cells_get_view(job->cells, &view));
    return view;
}

static void build(const binning *job) {
    const float *p = job->xyz;
    const cellfold_points points = {sizeof points, CELLFOLD_F32, job->input->count, p, p + 1, p + 2, 0};
    expect_ok(cellfold_cells_build(job->cells, &points, job->input->box));
}

static void build_and_wait(void *data) {
    build(data), expect_ok(cellfold_context_synchronize(((binning *)data)->context));
}

static void build_with_transfers(void *data) {
    const binning *job = data;
    expect_ok(cellfold_upload(job->context, job->input->xyz, 12 * job->input->count, job->xyz));
    build(job);
    const cellfold_cells_view view = view_of(job);
    expect_ok(cellfold_download(job->context, view.start, 4 * (view.slot_count + (size_t)1), job->start));
    expect_ok(cellfold_download(job->context, view.index, 4 * (size_t)view.count, job->index));
}

/* Bins once, so that `start` and `index` hold the result. */
static binning begin(cellfold_context *context, const particles *input) {
    binning job = {input, context, NULL, NULL, allocate(4 * (2 * input->count + 2050)), allocate(4 * input->count)};
    void *memory;
    expect_ok(cellfold_cells_create(context, input->width, NULL, &job.cells));
    expect_ok(cellfold_allocate(context, 12 * input->count, &memory));
    job.xyz = memory;
    build_with_transfers(&job);
    return job;
}

static void end(binning *job) {
    cellfold_cells_destroy(job->cells), cellfold_free(job->context, job->xyz), cellfold_context_destroy(job->context);
    free(job->start), free(job->index);
}

static int is_near(const particles *input, size_t i, size_t j, const double *shift) {
    double r2 = 0;
    for (int a = 0; a < 3; a++) {
        double d = (double)input->xyz[3 * j + a] - input->xyz[3 * i + a];
        d += shift ? shift[a] : input->box ? -input->box->vectors[a][a] * round(d / input->box->vectors[a][a]) : 0;
        r2 += d * d;
    }
    return r2 < input->width * input->width;
}

/* Every point is listed once, and around 100 of them the visitor finds what a look at all points finds. */
static void check(const binning *job) {
    const particles *input = job->input;
    const cellfold_cells_view view = view_of(job);
    char *seen = allocate(input->count);
    for (size_t rank = 0; rank < input->count; rank++)
        expect(job->index[rank] < input->count && !seen[job->index[rank]]++, "each point is listed once");
    free(seen);
    size_t samples = 0, found = 0;
    for (size_t i = 0; i < input->count; i += input->count / 100 + 1, samples++) {
        size_t visited = 0, wanted = 0;
        cellfold_visitor visitor;
        cellfold_visit_position(&visitor, &view, input->xyz[3 * i], input->xyz[3 * i + 1], input->xyz[3 * i + 2]);
        CELLFOLD_FOR_EACH (&visitor) visited += is_near(input, i, view.index[visitor.rank], visitor.shift);
        for (size_t j = 0; j < input->count; j++) wanted += is_near(input, i, j, NULL);
        expect(visited == wanted, "the visitor finds every neighbor");
        found += visited - 1;
    }
    printf("checked: the visitor finds all %zu neighbors of %zu sampled points\n", found, samples);
}

static void time_beside(const binning *first, cellfold_context *context, const char *name, const char *with_transfers) {
    binning job = begin(context, first->input);
    expect(memcmp(job.start, first->start, 4 * (view_of(first).slot_count + (size_t)1)) == 0 &&
               memcmp(job.index, first->index, 4 * first->input->count) == 0,
           "every back end gives the same result");
    printf("%-40s %9.1f us\n", name, median_host_us(build_and_wait, &job, 21));
    if (with_transfers) printf("%-40s %9.1f us\n", with_transfers, median_host_us(build_with_transfers, &job, 21));
    end(&job);
}

/* Arguments: the file, and the width. Either may be empty. */
int main(int argc, char **argv) {
    const int from_file = argc > 1 && *argv[1];
    particles input = from_file ? read_points(argv[1]) : generate();
    if (argc > 2 && *argv[2]) {
        char *rest;
        input.width = strtod(argv[2], &rest);
        expect(*rest == 0, "WIDTH must be a number, such as 1.5");
        expect(from_file || input.width <= 18, "WIDTH must be at most 18, half of the generated box");
    } else {
        expect(!from_file, "POINTS needs WIDTH, the least width of a cell, such as WIDTH=1.5");
    }

    cellfold_context *context;
    expect_ok(cellfold_context_create_cpu(1, &context));
    binning first = begin(context, &input);
    printf("Cellfold %s: %zu points, %s, width %g, %u slots\n", cellfold_version(), input.count,
           from_file ? "no box" : "shuffled in a periodic cube", input.width, view_of(&first).slot_count);
    check(&first);
    printf("%-40s %9.1f us\n", "CPU, 1 thread", median_host_us(build_and_wait, &first, 21));

    char name[40];
    const long cores = sysconf(_SC_NPROCESSORS_ONLN), threads = cores < 8 ? cores : 8;
    if (threads > 1) {
        snprintf(name, sizeof name, "CPU, %ld threads", threads);
        expect_ok(cellfold_context_create_cpu((uint32_t)threads, &context));
        time_beside(&first, context, name, NULL);
    }
    if (cellfold_context_create_cuda(-1, NULL, &context) == CELLFOLD_OK) {
        time_beside(&first, context, "GPU, points on the card, with a wait", "GPU, with transfers both ways");
    } else {
        printf("no GPU: %s\n", cellfold_last_error());
    }
    printf("checked: the results are identical\n");
    end(&first), free(input.xyz);
    return 0;
}
