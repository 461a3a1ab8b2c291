/* Streamed results equal those of one run over the whole system. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "cloud.h"
#include "support/real_systems.h"

typedef struct {
    float charge;
    uint32_t neighbors;
    double potential;
} atom;

typedef struct {
    cellfold_context *context;
    cellfold_neighbors *list;
    double cutoff;
} sums;

static sums new_sums(cellfold_context *context, double cutoff) {
    const cellfold_neighbors_options options = {.size = sizeof options, .keep_distances = 1};
    sums work = {context, NULL, cutoff};
    CHECK_OK(cellfold_neighbors_create(context, cutoff, &options, &work.list));
    return work;
}

/* For each row of the list, in host memory. */
static void add_up(const sums *work, const float *charges, uint32_t *neighbors, double *potentials) {
    cellfold_neighbors_view view = {.size = sizeof view};
    CHECK_OK(cellfold_neighbors_get_view(work->list, &view));
    const int wide = view.scalar == CELLFOLD_F64;
    const uint64_t *offsets = to_host(work->context, view.offsets, 8 * (view.row_count + 1));
    const uint32_t *indices = to_host(work->context, view.indices, 4 * view.pair_count);
    const void *distances = to_host(work->context, view.distances, (wide ? 8 : 4) * view.pair_count);
    for (uint32_t i = 0; i < view.row_count; i++) {
        neighbors[i] = (uint32_t)(offsets[i + 1] - offsets[i]);
        for (uint64_t at = offsets[i]; at < offsets[i + 1]; at++) {
            const double distance = wide ? ((const double *)distances)[at] : ((const float *)distances)[at];
            potentials[i] += charges[indices[at]] * (1 - distance / work->cutoff);
        }
    }
}

static int sum_chunk(void *user, const cellfold_chunk_arrays *arrays) {
    const sums *work = user;
    const size_t scope = begin_scope(), owned = arrays->chunk->owned_count;
    const cellfold_neighbors_sets sets = {.size = sizeof sets, .has_owned_count = 1, .owned_count = owned};
    uint32_t *neighbors = host_memory(4 * owned);
    double *potentials = host_memory(8 * owned);
    CHECK_OK(cellfold_neighbors_build(work->list, arrays->points, NULL, &sets));
    add_up(work, to_host(work->context, arrays->from[0], 4 * arrays->points->count), neighbors, potentials);
    CHECK_OK(cellfold_upload(work->context, neighbors, 4 * owned, arrays->to[0]));
    CHECK_OK(cellfold_upload(work->context, potentials, 8 * owned, arrays->to[1]));
    end_scope(scope);
    return 0;
}

static void check_real_system(cellfold_context *context, int which, cellfold_scalar scalar) {
    /* The pairs that a search in f32 may lose or gain, and a budget of a small part of each system. */
    static const uint64_t fewer[] = {166, 604, 2, 16}, more[] = {202, 700, 2, 4}, budgets[] = {9000, 16000, 700, 600};
    const real_system real = real_system_at(which);
    size_t bytes;
    const float *file = read_test_data(real.file, &bytes);
    double *xyz = host_memory(2 * bytes), *potentials = host_memory(8 * real.count);
    float *charges = host_memory(4 * real.count);
    uint32_t *neighbors = host_memory(4 * real.count);
    atom *atoms = host_memory(real.count * sizeof *atoms);
    for (size_t at = 0; at < 3 * real.count; at++) xyz[at] = file[at];
    for (uint32_t i = 0; i < real.count; i++) charges[i] = atoms[i].charge = 1 + unit(i);
    const cloud system = cloud_of(xyz, real.count, real.dimensions, scalar, TUPLES, real.box);

    cellfold_context *cpu;
    CHECK_OK(cellfold_context_create_cpu(2, &cpu));
    sums whole = new_sums(cpu, real.cutoff), chunked = new_sums(context, real.cutoff);
    CHECK_OK(cellfold_neighbors_build(whole.list, &system.points, &real.box, NULL));
    add_up(&whole, charges, neighbors, potentials);

    const cellfold_array arrays[] = {
        {sizeof *arrays, 4, &atoms->charge, &atoms->neighbors, sizeof *atoms, sizeof *atoms},
        {sizeof *arrays, 8, NULL, &atoms->potential, 0, sizeof *atoms}};
    const cellfold_stream_job job = {sizeof job, 2, arrays, sum_chunk, NULL, &chunked, 0};
    cellfold_partition *partition = cloud_partition(context, &system, real.cutoff, cloud_options(budgets[which]));
    check_ownership(partition, &system, budgets[which]);
    CHECK_OK(cellfold_partition_stream(partition, &system.points, &job, NULL));
    uint64_t pairs = 0;
    for (uint32_t i = 0; i < real.count; pairs += atoms[i++].neighbors) {
        if (scalar == CELLFOLD_F64) CHECK_EQUAL(atoms[i].neighbors, neighbors[i]);
        CHECK(fabs(atoms[i].potential - potentials[i]) <=
              (scalar == CELLFOLD_F64 ? 1e-12 : 1e-4) * (1 + potentials[i]));
    }
    if (scalar == CELLFOLD_F64) CHECK_EQUAL(pairs, real.pairs);
    CHECK(real.pairs - fewer[which] <= pairs && pairs <= real.pairs + more[which]);
    cellfold_partition_destroy(partition), cellfold_context_destroy(cpu);
    cellfold_neighbors_destroy(whole.list), cellfold_neighbors_destroy(chunked.list);
}

TEST(partition_real_systems_match_a_whole_run) {
    for (int which = quick_run() ? 2 : 0; which < REAL_SYSTEM_COUNT; which++) {
        for (cellfold_scalar scalar = CELLFOLD_F32; scalar <= CELLFOLD_F64; scalar++) {
            const size_t scope = begin_scope();
            describe_case("%s in f%d", real_system_at(which).file, 32 << scalar);
            check_real_system(context, which, scalar);
            end_scope(scope);
        }
    }
}

/* Three bytes, so that nothing about it is aligned. */
typedef struct {
    unsigned char bytes[3];
} tag;

typedef struct {
    cellfold_context *context;
    const cloud *system;
    const tag *tags;
    size_t tag_bytes;
    uint64_t next_chunk;
} inspection;

static void check_particle(const inspection *look, const void *tuples, uint64_t row, uint64_t i,
                           const int32_t image[3]) {
    const cloud *system = look->system;
    const double(*v)[3] = system->box.vectors;
    for (int a = 0; a < system->dimensions; a++) {
        const uint64_t at = row * system->dimensions + a;
        const double wanted = system->wrapped[i][a] + image[0] * v[0][a] + image[1] * v[1][a] + image[2] * v[2][a];
        if (system->points.scalar == CELLFOLD_F64) CHECK(fabs(((const double *)tuples)[at] - wanted) < 1e-12);
        if (system->points.scalar == CELLFOLD_F32)
            CHECK(fabs(((const float *)tuples)[at] - wanted) <= 6e-8 * fabs(wanted) + 1e-12);
    }
}

/* Checks all that arrives, and sends the input back as the output. */
static int inspect_chunk(void *user, const cellfold_chunk_arrays *arrays) {
    static const int32_t unmoved[3];
    inspection *look = user;
    const cellfold_chunk *chunk = arrays->chunk;
    const size_t scope = begin_scope(), count = arrays->points->count, width = look->tag_bytes;
    CHECK(chunk->number == look->next_chunk++ && count == chunk->owned_count + chunk->halo_count);
    CHECK(arrays->array_count == 2 && !arrays->to[0] && !arrays->from[1]);
    CHECK(((uintptr_t)arrays->indices | (uintptr_t)arrays->from[0] | (uintptr_t)arrays->to[1]) % 32 == 0);
    const void *tuples = to_host(look->context, arrays->points->x, count * arrays->points->stride);
    const uint64_t *indices = to_host(look->context, arrays->indices, 8 * count);
    const char *tags = to_host(look->context, arrays->from[0], count * width);
    CHECK_BYTES(to_host(look->context, arrays->to[1], count * width), host_memory(count * width), count * width);
    CHECK_BYTES(indices, chunk->owned, 8 * chunk->owned_count);
    CHECK_BYTES(indices + chunk->owned_count, chunk->halo, 8 * chunk->halo_count);
    for (uint64_t row = 0, run = 0; row < count; row++) {
        run += chunk->run_count && row == chunk->owned_count + chunk->run_ends[run];
        check_particle(look, tuples, row, indices[row],
                       row < chunk->owned_count ? unmoved : chunk->run_images + 3 * run);
        CHECK_BYTES(tags + row * width, (const char *)look->tags + indices[row] * width, width);
    }
    CHECK_OK(cellfold_upload(look->context, tags, count * width, arrays->to[1]));
    end_scope(scope);
    return 0;
}

static void check_round_trip(cellfold_context *context, const cloud *system, uint64_t capacity, uint32_t tags_each) {
    const uint32_t width = tags_each * sizeof(tag);
    const size_t bytes = system->points.count * width;
    unsigned char *tags = host_memory(bytes), *returned = host_memory(bytes);
    for (size_t at = 0; at < bytes; at++) tags[at] = (unsigned char)mix(at);
    inspection look = {context, system, (tag *)tags, width, 0};
    const cellfold_array arrays[] = {{sizeof *arrays, width, tags, NULL, 0, 0},
                                     {sizeof *arrays, width, NULL, returned, 0, 0}};
    const cellfold_stream_job job = {sizeof job, 2, arrays, inspect_chunk, NULL, &look, 0};
    cellfold_partition *partition = cloud_partition(context, system, 0.7, cloud_options(capacity));
    uint64_t complete;
    CHECK_OK(cellfold_partition_stream(partition, &system->points, &job, &complete));
    CHECK(complete == look.next_chunk && complete == cloud_view(partition).chunk_count);
    CHECK_BYTES(returned, tags, bytes);
    cellfold_partition_destroy(partition);
}

TEST(partition_streams_every_layout) {
    const uint64_t count = quick_run() ? 600 : 5000;
    for (int c = 0; c < 4 * ARRANGEMENT_COUNT; c++) {
        const size_t scope = begin_scope();
        const int dimensions = 2 + c / 2 % 2;
        cellfold_box box = cloud_cube(20, c % 3 > 0);
        box.vectors[1][0] = 3;
        double *xyz = cloud_positions(SHUFFLED, count, c, dimensions, &box);
        for (uint64_t i = 0; i < count; i += 3) xyz[3 * i] -= 40;
        const cloud system = cloud_of(xyz, count, dimensions, c % 2, c / 4, box);
        describe_case("case %d", c);
        check_round_trip(context, &system, c == 0 ? count : count / 3, 1);
        end_scope(scope);
    }
}

/* Elements so large that a chunk crosses the GPU's link in several pieces, first from a file in any order, and then
 * from arrays in partition order. */
TEST(partition_streams_a_file_and_ordered_arrays_in_pieces) {
    const uint64_t count = quick_run() ? 600 : on_gpu() ? 9000 : 80000;
    const uint32_t tags_each = on_gpu() && !quick_run() ? 5001 : 5;
    cloud system = cloud_uniform(count);
    FILE *file = tmpfile();
    CHECK(file && fwrite(system.points.x, 12, count, file) == count && fflush(file) == 0);
    const float *mapped = mmap(NULL, 12 * count, PROT_READ, MAP_SHARED, fileno(file), 0);
    CHECK(mapped != MAP_FAILED);
    system.points.x = mapped, system.points.y = mapped + 1, system.points.z = mapped + 2;
    const size_t scope = begin_scope();
    check_round_trip(context, &system, 3 * count / 5, tags_each);
    end_scope(scope);

    cellfold_partition *partition = cloud_partition(context, &system, 0.7, cloud_options(3 * count / 5));
    const uint64_t *order = cloud_view(partition).order;
    double(*moved)[3] = host_memory(count * sizeof *moved);
    for (uint64_t i = 0; i < count; i++) memcpy(moved[i], system.given[order[i]], sizeof *moved);
    const cloud ordered = cloud_of(*moved, count, 3, CELLFOLD_F32, TUPLES, system.box);
    check_round_trip(context, &ordered, 3 * count / 5, tags_each);
    cellfold_partition_destroy(partition), munmap((void *)mapped, 12 * count), fclose(file);
}
