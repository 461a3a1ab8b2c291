/* CPU cell lists beside a serial counting sort. Cases: targets, uneven, options, real, small; and threads if named. */
#include <cellfold/grid.h>
#include <unistd.h>

#include "baselines/counting_sort.h"
#include "support/bench.h"
#include "support/particles.h"
#include "support/tiled.h"

typedef struct {
    counting_sort baseline;
    cellfold_box box;
    double width;
    int keep_positions;
} workload;

typedef struct {
    cellfold_cells *cells;
    cellfold_points points;
    const cellfold_box *box;
} our_build;

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    expect(memory != NULL, "memory");
    return memory;
}

static void build(void *data) {
    our_build *ours = data;
    expect_ok(cellfold_cells_build(ours->cells, &ours->points, ours->box));
}

/* Every point is in the slot that the public header gives it, in ascending order, with its wrapped position. */
static void check(const counting_sort *input, const cellfold_cells *cells) {
    cellfold_cells_view view = {.size = sizeof view};
    expect_ok(cellfold_cells_get_view(cells, &view));
    if (input->kind == CLAMPED) {
        expect(!memcmp(view.start, input->start, 4 * (counting_cell_count(input) + (size_t)1)), "the same starts");
        expect(!memcmp(view.index, input->index, 4 * (size_t)input->count), "the same indices");
        expect(!input->sorted || !memcmp(view.positions, input->sorted, 12 * (size_t)input->count),
               "the same positions");
        return;
    }
    expect(view.start[0] == 0 && view.start[view.slot_count] == input->count, "every point");
    for (uint32_t slot = 0; slot < view.slot_count; slot++) {
        for (size_t rank = view.start[slot]; rank < view.start[slot + 1]; rank++) {
            const float *p = (const float *)input->xyz + 3 * (size_t)view.index[rank], *kept = view.positions;
            double position[3] = {p[0], p[1], input->dimensions == 3 ? p[2] : 0}, shift[3];
            cellfold_location location;
            expect(cellfold_grid_locate(view.grid, position, &location), "a place");
            expect(cellfold_grid_slot(view.grid, &location) == slot, "the right slot");
            expect(rank == view.start[slot] || view.index[rank - 1] < view.index[rank], "ascending indices");
            cellfold_grid_shift(view.grid, location.image, shift);
            for (int a = 0; kept && a < input->dimensions; a++)
                expect(kept[input->dimensions * rank + a] == (float)(position[a] - shift[a]), "a wrapped position");
        }
    }
}

static int runs_for(uint32_t count) { return count > 3000000 ? 5 : count > 500000 ? 11 : 101; }

static double time_ours(const workload *work, uint32_t threads) {
    const counting_sort *input = &work->baseline;
    const float *p = input->xyz;
    cellfold_cells_options options = {.size = sizeof options, .keep_positions = (uint32_t)work->keep_positions};
    our_build ours = {.points = {sizeof ours.points, CELLFOLD_F32, input->count, p, p + 1, NULL, 12}};
    cellfold_context *context;
    ours.points.z = input->dimensions == 3 ? p + 2 : NULL;
    ours.box = input->kind == FITTED ? NULL : &work->box;
    expect_ok(cellfold_context_create_cpu(threads, &context));
    expect_ok(cellfold_cells_create(context, work->width, &options, &ours.cells));
    double time = median_host_us(build, &ours, runs_for(input->count));
    check(input, ours.cells);
    cellfold_cells_destroy(ours.cells), cellfold_context_destroy(context);
    return time;
}

static void allocate_baseline(workload *work) {
    counting_sort *list = &work->baseline;
    if (list->kind == FITTED) fit_counting_box(list, FLOAT_TRIPLES, 3);
    list->cell = allocate(list->count, 4), list->index = allocate(list->count, 4);
    list->start = allocate(counting_cell_count(list), 4);
    list->sorted = work->keep_positions ? allocate(list->count, 12) : NULL;
}

static void free_baseline(counting_sort *list) {
    free(list->cell), free(list->index), free(list->start), free(list->sorted);
}

/* Times a workload on 1, 2, 4... `most_threads` threads, and frees it. */
static void compare(const char *name, workload work, uint32_t most_threads, double one_target, double two_target) {
    counting_sort *list = &work.baseline;
    allocate_baseline(&work);
    double usual = median_host_us(sort_by_counting, list, runs_for(list->count));
    double split = median_host_us(sort_by_split_counting, list, runs_for(list->count));
    for (uint32_t threads = 1; threads <= most_threads; threads *= 2) {
        char label[100];
        double ours = time_ours(&work, threads);
        snprintf(label, sizeof label, "%u %s%s, %u thr", list->count, name, list->sorted ? " +xyz" : "", threads);
        printf("[split loops %9.1f, %5.2fx] ", split, split / ours);
        print_result(label, "us", ours, "counting sort", usual, threads == 1 ? one_target : two_target);
    }
    free_baseline(list), free((void *)list->xyz);
}

/* Puts points in cell order, and moves each by up to a tenth of a cell. */
static void make_coherent(workload work, float *xyz) {
    work.keep_positions = 1;
    allocate_baseline(&work);
    sort_by_counting(&work.baseline);
    for (size_t i = 0; i < 3 * (size_t)work.baseline.count; i++)
        xyz[i] = fminf(fmaxf(((float *)work.baseline.sorted)[i] + 0.2f * (unit(~i) - 0.5f), 0),
                       work.baseline.cells[0] * 0.999999f);
    free_baseline(&work.baseline);
}

/* Cells of width 1 in an open cube. */
static workload cube(uint32_t count, distribution kind, double per_cell) {
    const int side = (int)fmax(1, cbrt(count / per_cell));
    const particle_system system = {kind == COHERENT ? SHUFFLED : kind, count, 1, {side, side, side}};
    float *xyz = allocate(count, 12);
    for (size_t i = 0; i < count; i++) {
        double fractions[3];
        particle_fractions(&system, i, fractions);
        for (int a = 0; a < 3; a++) xyz[3 * i + a] = (float)(fractions[a] * side);
    }
    workload work = {
        .baseline = {CLAMPED, 3, {side, side, side}, .width = 1, .count = count, .xyz = xyz},
        .box = {sizeof work.box, .vectors = {{side}, {0, side}, {0, 0, side}}},
        .width = 1,
    };
    if (kind == COHERENT) make_coherent(work, xyz);
    return work;
}

/* A point in each cell, in the order of nested loops over x, y and z. Successive slots are then a power of two apart.
 */
static workload lattice(int side) {
    const workload work = cube(side * side * side, SHUFFLED, 0.999);
    float *xyz = (float *)work.baseline.xyz;
    for (int i = 0; i < side * side * side; i++) {
        const int cell[] = {i / side / side, i / side % side, i % side};
        for (int a = 0; a < 3; a++) xyz[3 * i + a] = cell[a] + 0.5f;
    }
    return work;
}

/* Gives the baseline the workload's box as a periodic one, with as many cells as fit. */
static workload periodic(workload work) {
    for (int axis = 0; axis < work.baseline.dimensions; axis++) work.box.periodic[axis] = 1;
    make_counting_periodic(&work.baseline, &work.box);
    return work;
}

static workload with_positions(workload work) { return work.keep_positions = 1, work; }
static workload without_box(workload work) { return work.baseline.kind = FITTED, work; }

static workload tiled(const char *folder, real_system system, int copies) {
    const tiled_system all = tile_real_system(folder, system, copies);
    const workload work = {
        .baseline = {FITTED, system.dimensions, .width = (float)system.cutoff, .count = all.count, .xyz = all.xyz},
        .box = all.box,
        .width = system.cutoff,
    };
    return system.box.periodic[0] ? periodic(work) : work;
}

static void compare_real_systems(void) {
    const char *folder = getenv("CELLFOLD_TEST_DATA");
    if (!folder) puts("skipped the real systems: CELLFOLD_TEST_DATA is not set");
    for (int which = 0; folder && which < REAL_SYSTEM_COUNT; which++) {
        const real_system system = real_system_at(which);
        const int copies = copies_for(system, 2e6);
        compare(system.file, tiled(folder, system, 1), 1, 1, 1);
        compare(system.file, with_positions(tiled(folder, system, 1)), 1, 1, 1);
        compare(system.file, tiled(folder, system, copies), 2, 1, 1);
    }
}

int main(int argc, char **argv) {
    const uint32_t sizes[] = {200000, 4000000};
    print_cpu();
    if (is_wanted(argc, argv, "targets")) {
        compare("shuffled", cube(200000, SHUFFLED, 4), 2, 1.3, 2);
        compare("shuffled", cube(10000000, SHUFFLED, 4), 2, 1.3, 2);
        compare("coherent", cube(10000000, COHERENT, 4), 2, 1.3, 2);
    }
    for (int s = 0; s < 2 && is_wanted(argc, argv, "uneven"); s++) {
        compare("1 a cell", cube(sizes[s], SHUFFLED, 1), 2, 1, 1);
        compare("18 a cell", cube(sizes[s], SHUFFLED, 18), 2, 1, 1);
        compare("lattice", lattice(s == 0 ? 64 : 128), 2, 1, 1);
        for (distribution kind = MANY_JUMPERS; kind < DISTRIBUTION_COUNT; kind++)
            compare(distribution_name(kind), cube(sizes[s], kind, 4), 2, 1, 1);
    }
    for (int s = 0; s < 2 && is_wanted(argc, argv, "options"); s++) {
        compare("shuffled", with_positions(cube(sizes[s], SHUFFLED, 4)), 2, 1, 1);
        compare("coherent", with_positions(cube(sizes[s], COHERENT, 4)), 2, 1, 1);
        compare("shuffled, no box", without_box(cube(sizes[s], SHUFFLED, 4)), 2, 1, 1);
        compare("1% jumpers, periodic", with_positions(periodic(cube(sizes[s], FEW_JUMPERS, 4))), 2, 1, 1);
    }
    if (is_wanted(argc, argv, "real")) compare_real_systems();
    for (uint32_t count = 10; count <= 1000000 && is_wanted(argc, argv, "small"); count *= 10)
        compare("shuffled", cube(count, SHUFFLED, 4), count < 100000 ? 1 : 2, 1, 1);
    for (distribution kind = SHUFFLED; kind <= COHERENT && argc > 1 && is_wanted(argc, argv, "threads"); kind++)
        compare(distribution_name(kind), cube(4000000, kind, 4), (uint32_t)sysconf(_SC_NPROCESSORS_ONLN), 0, 0);
}
