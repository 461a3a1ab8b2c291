#include "listing.h"

#include <math.h>
#include <string.h>

listing new_listing(scene input) {
    return (listing){.input = input, .options = {.size = sizeof(cellfold_neighbors_options), .keep_images = 1}};
}

cellfold_neighbors *create_for_listing(cellfold_context *context, const listing *job) {
    cellfold_neighbors *neighbors;
    CHECK_OK(cellfold_neighbors_create(context, job->input.width, &job->options, &neighbors));
    return neighbors;
}

cellfold_neighbors_view neighbors_view(const cellfold_neighbors *neighbors) {
    cellfold_neighbors_view view = {.size = sizeof view};
    CHECK_OK(cellfold_neighbors_get_view(neighbors, &view));
    return view;
}

cellfold_neighbors_view fetch_neighbors(cellfold_context *context, const cellfold_neighbors *neighbors) {
    cellfold_neighbors_view view = neighbors_view(neighbors);
    view.offsets = to_host(context, view.offsets, 8 * ((size_t)view.row_count + 1));
    view.rebuilt = to_host(context, view.rebuilt, 4), view.out_of_room = to_host(context, view.out_of_room, 4);
    view.pairs_needed = to_host(context, view.pairs_needed, 8);
    if (on_gpu() && view.pair_count == CELLFOLD_PAIR_COUNT_UNKNOWN)
        view.pair_count = view.offsets[view.row_count] - view.index_base;
    const size_t count = view.pair_count, scalar = view.scalar == CELLFOLD_F32 ? 4 : 8;
    if (view.indices) view.indices = to_host(context, view.indices, 4 * count);
    if (view.images) view.images = to_host(context, view.images, 12 * count);
    if (view.vectors) view.vectors = to_host(context, view.vectors, 3 * scalar * count);
    if (view.distances) view.distances = to_host(context, view.distances, scalar * count);
    if (view.pairs) view.pairs = to_host(context, view.pairs, 8 * count);
    return view;
}

listing random_listing(int seed, uint32_t max_count) {
    uint64_t random = mix(seed);
    listing job = new_listing(new_scene(random_between(&random, 0.1, 10), 0));
    job.input.options.cell_counts[0] = 0;
    redraw_scene(&job.input, seed, max_count);
    if (job.input.count < 30 && seed % 2) job.input.width *= 2.5;
    cellfold_neighbors_options *options = &job.options;
    uint32_t *flags[] = {&options->index_base,   &options->half,           &options->sorted,    &options->keep_images,
                         &options->keep_vectors, &options->keep_distances, &options->keep_pairs};
    for (int flag = 0; flag < 7; flag++) *flags[flag] = random_below(&random, flag == 4 || flag == 5 ? 4 : 2) == 1;
    job.two_sets = !options->half && random_below(&random, 3) == 0;
    if (job.two_sets) job.others = random_below(&random, job.input.count + 1);
    if (random_below(&random, 3) == 0) job.ghosts = random_below(&random, job.input.count - job.others + 1);
    return job;
}

cellfold_status run_listing(cellfold_context *context, cellfold_neighbors *neighbors, const listing *job,
                            uint32_t *rebuilt) {
    scene first = job->input, second = job->input;
    first.count -= job->others, second.count = job->others, second.positions += first.count;
    const cellfold_points points = scene_points(context, &first), others = scene_points(context, &second);
    const cellfold_box *box = first.box.size ? &first.box : NULL;
    const cellfold_neighbors_sets sets = {sizeof sets, job->ghosts > 0, job->ghosts ? first.count - job->ghosts : 0,
                                          job->two_sets ? &others : NULL};
    if (!rebuilt) return settled(context, cellfold_neighbors_build(neighbors, &points, box, &sets));
    uint32_t stale;
    CHECK_OK(cellfold_neighbors_check(neighbors, &points, box, &sets, &stale));
    const cellfold_status status = cellfold_neighbors_update(neighbors, &points, box, &sets, rebuilt);
    if (status == CELLFOLD_OK) CHECK_EQUAL(*rebuilt, stale);
    return status;
}

static double inner(const double a[3], const double b[3]) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

/* For each periodic vector, the row that gives its multiple in a displacement: the part of it at right angles to the
 * other periodic vectors, over that part's squared length. */
static void find_duals(const cellfold_box *box, double duals[3][3]) {
    for (int a = 0; a < 3; a++) {
        double rows[3][3] = {{0}};
        for (int k = 0; k < 3; k++) {
            if (!box->periodic[(a + 1 + k) % 3]) continue;
            memcpy(rows[k], box->vectors[(a + 1 + k) % 3], sizeof rows[k]);
            for (int before = 0; before < k; before++) {
                const double square = inner(rows[before], rows[before]), along = inner(rows[k], rows[before]);
                for (int p = 0; p < 3 && square > 0; p++) rows[k][p] -= along / square * rows[before][p];
            }
        }
        for (int p = 0; p < 3; p++) duals[a][p] = box->periodic[a] ? rows[2][p] / inner(rows[2], rows[2]) : 0;
    }
}

/* The squared length of the documented vector. */
static double pair_vector(const scene *input, uint32_t i, uint32_t j, const int32_t image[3], double d[3]) {
    const double(*v)[3] = input->box.vectors;
    for (int a = 0; a < 3; a++)
        d[a] = (input->positions[j][a] - input->positions[i][a]) +
               (image[0] * v[0][a] + image[1] * v[1][a] + image[2] * v[2][a]);
    return inner(d, d);
}

static int belongs(const listing *job, uint32_t i, uint32_t j, const int32_t image[3]) {
    const int32_t leading = image[0] ? image[0] : image[1] ? image[1] : image[2];
    return job->options.half ? j > i || (j == i && leading > 0) : j != i || leading != 0;
}

static void check_real(const cellfold_neighbors_view *view, const void *array, uint64_t at, double wanted) {
    if (view->scalar == CELLFOLD_F64) CHECK(((const double *)array)[at] == wanted);
    if (view->scalar == CELLFOLD_F32) CHECK(fabs(((const float *)array)[at] - wanted) <= 6e-8 * fabs(wanted));
}

/* Checks a row's entries, and counts in `near` those closer than `within` for each neighbor. */
static void check_row(const listing *job, const cellfold_neighbors_view *view, uint32_t i, double within, double beyond,
                      int32_t *near) {
    const uint32_t base = job->options.index_base, first = job->two_sets ? job->input.count - job->others : 0;
    const uint64_t begin = view->offsets[i] - base, end = view->offsets[i + 1] - base;
    for (uint64_t at = begin; at < end; at++) {
        const uint32_t index = view->indices[at], j = index - base + first;
        CHECK(index >= base && j < job->input.count);
        if (job->options.sorted && at > begin) CHECK(view->indices[at - 1] <= index);
        if (job->options.keep_pairs) CHECK(view->pairs[2 * at] == i + base && view->pairs[2 * at + 1] == index);
        if (!view->images) {
            near[j]++;
            continue;
        }
        const int32_t *image = view->images + 3 * at;
        double d[3];
        const double square = pair_vector(&job->input, i, j, image, d);
        CHECK(square < beyond * beyond && belongs(job, i, j, image));
        for (int a = 0; a < 3; a++) CHECK(job->input.box.periodic[a] || image[a] == 0);
        for (uint64_t earlier = begin; near[j] > 0 && earlier < at; earlier++)
            CHECK(view->indices[earlier] != index || memcmp(view->images + 3 * earlier, image, 12) != 0);
        near[j] += square < within * within;
        for (int a = 0; a < 3 && job->options.keep_vectors; a++) check_real(view, view->vectors, 3 * at + a, d[a]);
        if (job->options.keep_distances) check_real(view, view->distances, at, sqrt(square));
    }
}

void check_pairs(cellfold_context *context, const listing *job, const cellfold_neighbors *neighbors, double within,
                 double beyond) {
    const scene *input = &job->input;
    const cellfold_neighbors_view view = fetch_neighbors(context, neighbors);
    CHECK_EQUAL(view.row_count, input->count - job->others - job->ghosts);
    CHECK_EQUAL(view.offsets[0], job->options.index_base);
    CHECK_EQUAL(view.offsets[view.row_count] - view.offsets[0], view.pair_count);
    int32_t *near = host_memory(input->count * sizeof *near);
    double duals[3][3], spread[3], d[3];
    find_duals(&input->box, duals);
    for (int a = 0; a < 3; a++) spread[a] = 1.001 * within * sqrt(inner(duals[a], duals[a]));
    for (uint32_t i = 0; i < view.row_count; i++) {
        memset(near, 0, input->count * sizeof *near);
        check_row(job, &view, i, within, beyond, near);
        for (uint32_t j = job->two_sets ? input->count - job->others : 0; j < input->count; j++) {
            int32_t low[3], high[3], m[3] = {0}, wanted = 0;
            pair_vector(input, i, j, m, d);
            for (int a = 0; a < 3; a++)
                low[a] = ceil(-inner(duals[a], d) - spread[a]), high[a] = floor(-inner(duals[a], d) + spread[a]);
            for (m[0] = low[0]; m[0] <= high[0]; m[0]++)
                for (m[1] = low[1]; m[1] <= high[1]; m[1]++)
                    for (m[2] = low[2]; m[2] <= high[2]; m[2]++)
                        wanted += pair_vector(input, i, j, m, d) < within * within && belongs(job, i, j, m);
            if (view.images || within == beyond ? near[j] != wanted : near[j] < wanted)
                fail_test(__FILE__, __LINE__, "row %u has %u %d times, not %d", i, j, near[j], wanted);
        }
    }
}

uint64_t check_listing(cellfold_context *context, listing job) {
    cellfold_neighbors *neighbors = create_for_listing(context, &job);
    const double radius = job.input.width + job.options.skin;
    CHECK_OK(run_listing(context, neighbors, &job, NULL));
    check_pairs(context, &job, neighbors, radius, radius);
    const uint64_t count = neighbors_view(neighbors).pair_count;
    cellfold_neighbors_destroy(neighbors);
    return count;
}

static uint64_t hash_entry(const cellfold_neighbors_view *view, uint64_t at) {
    const size_t scalar = view->scalar == CELLFOLD_F32 ? 4 : 8, bytes[] = {4, 12, 3 * scalar, scalar, 8};
    const void *arrays[] = {view->indices, view->images, view->vectors, view->distances, view->pairs};
    uint64_t hash = 0;
    for (int array = 0; array < 5; array++) {
        for (size_t byte = 0; arrays[array] && byte < bytes[array]; byte += 4) {
            uint32_t word;
            memcpy(&word, (const char *)arrays[array] + at * bytes[array] + byte, 4);
            hash = mix(hash + word);
        }
    }
    return hash;
}

uint64_t check_against_cpu(cellfold_context *context, const listing *job, const cellfold_neighbors *neighbors) {
    const size_t mark = begin_scope();
    cellfold_context *cpu;
    CHECK_OK(cellfold_context_create_cpu(1, &cpu));
    cellfold_neighbors *reference = create_for_listing(cpu, job);
    CHECK_OK(run_listing(cpu, reference, job, NULL));
    const cellfold_neighbors_view got = fetch_neighbors(context, neighbors), wanted = neighbors_view(reference);
    CHECK_EQUAL(got.row_count, wanted.row_count);
    CHECK_BYTES(got.offsets, wanted.offsets, 8 * ((size_t)got.row_count + 1));
    CHECK_EQUAL(got.pair_count, wanted.pair_count);
    if (job->options.sorted && got.pair_count) CHECK_BYTES(got.indices, wanted.indices, 4 * got.pair_count);
    for (uint64_t row = 0, at = 0; row < got.row_count; row++) {
        uint64_t difference = 0;
        for (; at < got.offsets[row + 1] - got.index_base; at++)
            difference += hash_entry(&got, at) - hash_entry(&wanted, at);
        if (difference) fail_test(__FILE__, __LINE__, "row %u differs from the CPU's", (unsigned)row);
    }
    cellfold_neighbors_destroy(reference);
    end_scope(mark);
    cellfold_context_destroy(cpu);
    return got.pair_count;
}
