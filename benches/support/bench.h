/* What every benchmark shares: host timing, checks, and one format for a result. */
#ifndef BENCH_H
#define BENCH_H

#include <cellfold.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "support/random.h"

static inline void expect(int holds, const char *what) {
    if (!holds) fprintf(stderr, "failed: %s\n", what), exit(1);
}

static inline void expect_ok(cellfold_status status) { expect(status == CELLFOLD_OK, cellfold_last_error()); }

/* Whether the command line names this group of cases, or names none. */
static inline int is_wanted(int argc, char **argv, const char *group) {
    for (int a = 1; a < argc; a++)
        if (strcmp(argv[a], group) == 0) return 1;
    return argc == 1;
}

static inline double now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

static inline int compare_times(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static inline double median(double *times, int runs) {
    qsort(times, (size_t)runs, sizeof *times, compare_times);
    return times[runs / 2];
}

/* The median wall time of `call(data)` in microseconds, over at most 201 runs after two that warm up. */
static inline double median_host_us(void (*call)(void *), void *data, int runs) {
    double times[201];
    call(data), call(data);
    for (int run = 0; run < runs; run++) {
        double before = now_us();
        call(data);
        times[run] = now_us() - before;
    }
    return median(times, runs);
}

static inline void print_cpu(void) {
    char line[256];
    FILE *file = fopen("/proc/cpuinfo", "r");
    while (file && fgets(line, sizeof line, file)) {
        if (strncmp(line, "model name", 10) == 0) {
            printf("CPU%s", strchr(line, ':'));
            break;
        }
    }
    if (file) fclose(file);
}

/* One line: our time, the baseline's, the ratio, and the ratio aimed at (0 for none). */
static inline void print_result(const char *name, const char *unit_name, double ours, const char *baseline_name,
                                double baseline, double target) {
    printf("%-44s ours %10.1f %s, %-14s %10.1f, %6.2fx", name, ours, unit_name, baseline_name, baseline,
           baseline / ours);
    if (target > 0) printf(" (target %gx%s)", target, baseline / ours < target ? ", MISSED" : "");
    putchar('\n');
    fflush(stdout);
}

#endif
