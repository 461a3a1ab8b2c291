/* CPU sorts beside numpy.sort and the radsort crate, in nanoseconds a key. Groups: rows, pairs, argsort, other-rows,
 * row-pairs, shapes, key-shapes, sawtooth, bits, sizes. PYTHON names an interpreter that has NumPy. */
#include <math.h>
#include <unistd.h>

#include "baselines/radsort/radsort.h"
#include "sort/keys.h"
#include "support/bench.h"

typedef struct {
    size_t count, key_bytes;
    /* Of a segment; the count for a whole array. */
    size_t length;
    void *keys;
} input;

typedef enum { KEYS_ALONE, WITH_VALUES, ORDER_ALONE } payload;

static void *allocate(size_t bytes) {
    void *memory = malloc(bytes);
    expect(memory != NULL, "out of memory");
    return memory;
}

static uint64_t key_at(input in, const void *keys, size_t i) {
    return in.key_bytes == 4 ? ((const uint32_t *)keys)[i] : ((const uint64_t *)keys)[i];
}

static input make_input(size_t count, key_shape shape, uint32_t bits) {
    input in = {count, bits > 32 ? 8 : 4, count, allocate(count * (bits > 32 ? 8 : 4))};
    for (size_t i = 0; i < count; i++) {
        uint64_t key = shaped_key(shape, i, count, bits, 1);
        if (bits > 32) ((uint64_t *)in.keys)[i] = key;
        if (bits <= 32) ((uint32_t *)in.keys)[i] = (uint32_t)key;
    }
    return in;
}

static int runs_for(input in) { return in.count > 2000000 ? 3 : in.count > 200000 ? 7 : 41; }

static double ns_a_key(input in, double *times_us) {
    return 1e3 * median(times_us + 1, runs_for(in)) / (double)in.count;
}

/* `places` is NULL, or where each sorted key came from. */
static void check_sorted(input in, const void *sorted, const uint32_t *places) {
    uint64_t balance = 0;
    for (size_t i = 0; i < in.count; i++) {
        uint64_t key = sorted ? key_at(in, sorted, i) : key_at(in, in.keys, places[i]);
        balance += mix(key + i / in.length) - mix(key_at(in, in.keys, i) + i / in.length);
        if (places) expect(key == key_at(in, in.keys, places[i]), "a value stays with its key");
        if (i % in.length == 0) continue;
        uint64_t before = sorted ? key_at(in, sorted, i - 1) : key_at(in, in.keys, places[i - 1]);
        expect(before < key || (before == key && (!places || places[i - 1] < places[i])), "sorted and stable");
    }
    expect(balance == 0, "each segment keeps its keys");
}

/* Like the baselines, it sorts in place, is not told the key bits, and has its input restored outside the timing. */
static double time_ours(input in, payload carried, uint32_t threads) {
    cellfold_context *context;
    cellfold_sorter *sorter;
    expect_ok(cellfold_context_create_cpu(threads, &context));
    expect_ok(cellfold_sorter_create(context, &sorter));
    void *keys = allocate(in.count * in.key_bytes);
    uint32_t *places = carried == KEYS_ALONE ? NULL : allocate(in.count * sizeof *places);
    cellfold_sort sort = {.size = sizeof sort, .count = in.count, .keys = keys};
    sort.key_type = in.key_bytes == 4 ? CELLFOLD_U32 : CELLFOLD_U64;
    if (carried == ORDER_ALONE) sort.order = places;
    if (carried != ORDER_ALONE) sort.sorted_keys = keys;
    if (carried == WITH_VALUES) sort.values = sort.sorted_values = places, sort.value_bytes = 4;
    cellfold_segments segments = {.size = sizeof segments, .length = in.length};
    double times[42];
    for (int run = 0; run <= runs_for(in); run++) {
        memcpy(keys, in.keys, in.count * in.key_bytes);
        for (size_t i = 0; carried == WITH_VALUES && i < in.count; i++) places[i] = (uint32_t)i;
        double before = now_us();
        expect_ok(cellfold_sorter_sort(sorter, &sort, in.length < in.count ? &segments : NULL));
        times[run] = now_us() - before;
    }
    check_sorted(in, sort.sorted_keys, places);
    free(keys), free(places);
    cellfold_sorter_destroy(sorter);
    cellfold_context_destroy(context);
    return ns_a_key(in, times);
}

static double time_radsort(input in) {
    void *pairs = allocate(in.count * 2 * in.key_bytes);
    narrow_pair *narrow = pairs;
    wide_pair *wide = pairs;
    double times[42];
    for (int run = 0; run <= runs_for(in); run++) {
        for (uint32_t i = 0; i < in.count; i++) {
            if (in.key_bytes == 4) narrow[i] = (narrow_pair){(uint32_t)key_at(in, in.keys, i), i};
            if (in.key_bytes == 8) wide[i] = (wide_pair){key_at(in, in.keys, i), i};
        }
        double before = now_us();
        for (size_t first = 0; first < in.count; first += in.length)
            in.key_bytes == 4 ? radsort_u32(narrow + first, in.length) : radsort_u64(wide + first, in.length);
        times[run] = now_us() - before;
    }
    uint32_t *places = allocate(in.count * sizeof *places);
    for (size_t i = 0; i < in.count; i++) places[i] = in.key_bytes == 4 ? narrow[i].value : wide[i].value;
    check_sorted(in, NULL, places);
    free(pairs), free(places);
    return ns_a_key(in, times);
}

static double time_numpy(input in) {
    char path[] = "build/numpy-keys-XXXXXX", command[512];
    FILE *file = fdopen(mkstemp(path), "wb");
    expect(file && fwrite(in.keys, in.key_bytes, in.count, file) == in.count && fclose(file) == 0,
           "writing the keys under build; run this from the repository's root");
    snprintf(command, sizeof command, "\"${PYTHON:-python3}\" benches/baselines/numpy_sort.py %s u%zu %zu %d", path,
             in.key_bytes, in.length, runs_for(in));
    FILE *output = popen(command, "r");
    double us = 0;
    int answered = output && fscanf(output, "%lf", &us) == 1;
    if (output) pclose(output);
    unlink(path);
    expect(answered, "running NumPy; install it, or set PYTHON to an interpreter that has it");
    return 1e3 * us / (double)in.count;
}

/* Keys alone go beside NumPy, and the rest beside radsort. Frees the input. */
static void compare(const char *keys_name, input in, payload carried, double target) {
    double baseline = carried == KEYS_ALONE ? time_numpy(in) : time_radsort(in);
    double one = time_ours(in, carried, 1), two = time_ours(in, carried, 2);
    printf("%-15s u%zu %-8s %8zu in %8zu: ours %6.2f (two threads %6.2f), %-7s %6.2f, %5.2fx", keys_name,
           8 * in.key_bytes, (const char *[]){"alone", "+ value", "argsort"}[carried], in.count, in.length, one, two,
           carried == KEYS_ALONE ? "numpy" : "radsort", baseline, baseline / one);
    if (target > 0) printf(" (target %gx%s)", target, baseline / one < target ? ", MISSED" : "");
    putchar('\n');
    fflush(stdout);
    free(in.keys);
}

static input rows_of(size_t count, size_t length, uint32_t bits) {
    input in = make_input(count / length * length, UNIFORM, bits);
    in.length = length;
    return in;
}

static void rows(void) {
    const size_t lengths[] = {16, 100, 1000, 5000};
    for (int l = 0; l < 4; l++) {
        input in = rows_of(20000000, lengths[l], 32);
        for (size_t i = 0; i < in.count; i++) ((uint32_t *)in.keys)[i] %= 100000;
        compare("below 100000", in, KEYS_ALONE, 1);
    }
}

static void other_rows(payload carried) {
    const size_t lengths[] = {4, 16, 40, 100, 300, 1000, 5000, 50000, 2000000};
    for (uint32_t bits = 32; bits <= 64; bits += 32)
        for (int l = 0; l < 9; l++) compare("uniform", rows_of(2000000, lengths[l], bits), carried, 0);
}

static void shapes(size_t count, payload carried) {
    for (uint32_t bits = 32; bits <= 64; bits += 32)
        for (key_shape shape = 0; shape < EXTREMES; shape++)
            compare(shape_name(shape), make_input(count, shape, bits), carried, 0);
}

/* Equal buckets a power of two apart, which compete for the same cache sets. */
static void sawtooth(size_t count, uint32_t period) {
    char name[24];
    input in = make_input(count, UNIFORM, 32);
    for (uint32_t i = 0; i < count; i++) ((uint32_t *)in.keys)[i] = i % period;
    snprintf(name, sizeof name, "i %% %u", period);
    compare(name, in, WITH_VALUES, 0);
}

static void with_bits(size_t count, uint32_t bits, payload carried, double target) {
    char name[16];
    snprintf(name, sizeof name, "%u bits", bits);
    compare(name, make_input(count, UNIFORM, bits), carried, target);
}

/* A busy host slows adjacent timings alike, so a step is taken within a sweep, and then its median over the sweeps. */
enum { SWEEPS = 5 };

static double time_uniform(size_t count, uint32_t bits) {
    input in = make_input(count, UNIFORM, bits);
    const double time = time_ours(in, WITH_VALUES, 1);
    return free(in.keys), time;
}

/* The largest step in time from one count to a count 10% larger. */
static void sizes(uint32_t bits) {
    double steps[100][SWEEPS], worst = 0;
    size_t worst_count = 0;
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        double before = INFINITY;
        for (size_t count = 1000, at = 0; count < 3000000; count += count / 10, at++) {
            const double time = time_uniform(count, bits) * (double)count;
            steps[at][sweep] = time / before, before = time;
            if (sweep == SWEEPS - 1 && median(steps[at], SWEEPS) > worst)
                worst = median(steps[at], SWEEPS), worst_count = count;
        }
    }
    printf("%u bits + value: 10%% more keys cost at most %.0f%% more (target 30%%), at %zu\n", bits, 100 * (worst - 1),
           worst_count);
}

/* The largest step in time for two more bits, against a whole sort of 8 bits. */
static void bit_sweep(size_t count) {
    double times[32][SWEEPS], steps[32][SWEEPS], worst = 0;
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        for (uint32_t at = 0; at < 32; at++) times[at][sweep] = time_uniform(count, 2 * at + 2);
        for (int at = 1; at < 32; at++) steps[at][sweep] = (times[at][sweep] - times[at - 1][sweep]) / times[3][sweep];
    }
    printf("%zu keys + value, 2 to 64 bits:", count);
    for (int at = 0; at < 32; at++) {
        printf(" %.2f", median(times[at], SWEEPS));
        if (at > 0) worst = fmax(worst, median(steps[at], SWEEPS));
    }
    printf("\n  two more bits add at most %.2f of an 8-bit sort (target 1)\n", worst);
}

int main(int argc, char **argv) {
    print_cpu();
    if (is_wanted(argc, argv, "rows")) rows();
    if (is_wanted(argc, argv, "pairs"))
        with_bits(100000, 17, WITH_VALUES, 1.5), with_bits(10000000, 17, WITH_VALUES, 2);
    for (size_t count = 10000; count <= 10000000 && is_wanted(argc, argv, "argsort"); count *= 10)
        with_bits(count, 30, ORDER_ALONE, 0), with_bits(count, 63, ORDER_ALONE, 0);
    if (is_wanted(argc, argv, "other-rows")) other_rows(KEYS_ALONE);
    if (is_wanted(argc, argv, "row-pairs")) other_rows(WITH_VALUES);
    if (is_wanted(argc, argv, "shapes")) shapes(1000000, WITH_VALUES);
    for (uint32_t period = 16; period <= 65536 && is_wanted(argc, argv, "sawtooth"); period *= 8)
        sawtooth(1 << 20, period);
    if (is_wanted(argc, argv, "key-shapes")) shapes(1000000, KEYS_ALONE);
    const size_t sweep_counts[] = {10000, 50000, 100000, 1000000};
    for (int c = 0; c < 4 && is_wanted(argc, argv, "bits"); c++) bit_sweep(sweep_counts[c]);
    if (is_wanted(argc, argv, "sizes")) sizes(17), sizes(32), sizes(63);
    return 0;
}
