/* Runs the registered tests, or those whose full name (such as `cells_wrap/gpu`) contains one of the arguments. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { MAX_TESTS = 2048 };
typedef enum { PASSED, FAILED, SKIPPED } outcome;

typedef struct {
    const char *name;
    int backends;
    void (*body)(cellfold_context *);
} test;

static const struct {
    const char *name;
    int kind;
    uint32_t threads;
} backends[] = {{"host", ON_HOST, 0}, {"cpu1", ON_CPU, 1}, {"cpu3", ON_CPU, 3}, {"gpu", ON_GPU, 0}};

static test tests[MAX_TESTS];
static int test_count, running_kind, is_forked;
static const char *program;
static char running_name[200], running_case[400];
static jmp_buf test_end;

static int is_set(const char *variable) {
    const char *value = getenv(variable);
    return value && *value && strcmp(value, "0") != 0;
}

void register_test(const char *name, int kinds, void (*body)(cellfold_context *)) {
    if (test_count == MAX_TESTS) abort();
    tests[test_count++] = (test){name, kinds, body};
}

int on_gpu(void) { return running_kind == ON_GPU; }
int quick_run(void) { return is_set("CELLFOLD_TEST_QUICK"); }

void describe_case(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(running_case, sizeof running_case, format, arguments);
    va_end(arguments);
}

void fail_test(const char *file, int line, const char *format, ...) {
    va_list arguments;
    printf("FAILED %s [%s]\n  %s:%d: ", running_name, running_case, file, line);
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    if (is_forked) _exit(1);
    longjmp(test_end, FAILED);
}

void skip_test(const char *missing) {
    printf("skipped %s: missing %s\n", running_name, missing);
    longjmp(test_end, SKIPPED);
}

void check_equal(const char *file, int line, const char *text, uint64_t got, uint64_t wanted) {
    if (got != wanted) fail_test(file, line, "%s is %" PRIu64 ", not %" PRIu64, text, got, wanted);
}

void check_bytes(const char *file, int line, const char *text, const void *got, const void *wanted, size_t bytes) {
    if (bytes == 0 || memcmp(got, wanted, bytes) == 0) return;
    size_t at = 0;
    while (((const char *)got)[at] == ((const char *)wanted)[at]) at++;
    fail_test(file, line, "%s differs from byte %zu of %zu", text, at, bytes);
}

void check_status(const char *file, int line, const char *text, cellfold_status got, cellfold_status wanted,
                  const char *words) {
    const char *message = got == CELLFOLD_OK ? "" : cellfold_last_error();
    if (got == wanted && strstr(message, words)) return;
    fail_test(file, line, "%s gave %d \"%s\", not %d \"%s\"", text, got, message, wanted, words);
}

cellfold_status settled(cellfold_context *context, cellfold_status status) {
    return status != CELLFOLD_OK ? status : cellfold_context_synchronize(context);
}

void check_in_fork(void (*body)(void *), void *data) {
    int status;
    const pid_t child = fork();
    if (child == 0) {
        is_forked = 1;
        alarm(120); /* a deadlock must not hang the run */
        body(data);
        /* On an exit, valgrind would count as lost what the parent's other threads held. */
        execlp("true", "true", (char *)NULL);
        _exit(2);
    }
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    CHECK_EQUAL(status, 0);
}

static void run_again(void *setting) {
    if (setting) putenv(setting);
    setenv("CELLFOLD_TEST_ALONE", "1", 1);
    execlp(program, program, running_name, (char *)NULL);
    fail_test(__FILE__, __LINE__, "cannot run %s", program);
}

int in_own_process(const char *setting) {
    if (is_set("CELLFOLD_TEST_ALONE")) return 1;
    check_in_fork(run_again, (void *)setting);
    return 0;
}

static outcome run(const test *current, uint32_t threads) {
    static cellfold_context *context;
    volatile outcome result = PASSED;
    context = NULL, running_case[0] = 0;
    switch (setjmp(test_end)) {
        case 0:
            if (running_kind == ON_CPU) CHECK_OK(cellfold_context_create_cpu(threads, &context));
            if (running_kind == ON_GPU) CHECK_OK(cellfold_context_create_cuda(-1, NULL, &context));
            current->body(context);
            if (context) CHECK_OK(cellfold_context_synchronize(context));
            break;
        case SKIPPED:
            result = SKIPPED;
            break;
        default:
            result = FAILED;
    }
    end_scope(0);
    cellfold_context_destroy(context);
    return result;
}

static int is_chosen(int argc, char **argv) {
    for (int a = 1; a < argc; a++)
        if (strstr(running_name, argv[a])) return 1;
    return argc == 1;
}

/* Asks once, and only when a test needs the answer. The context keeps the card from restarting between tests. */
static int has_gpu(cellfold_context **kept) {
    static int asked;
    if (!asked++ && cellfold_context_create_cuda(-1, NULL, kept)) printf("no GPU tests: %s\n", cellfold_last_error());
    return *kept != NULL;
}

int main(int argc, char **argv) {
    int totals[3] = {0};
    cellfold_context *kept = NULL;
    program = argv[0];
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t b = 0; b < sizeof backends / sizeof *backends; b++) {
        running_kind = backends[b].kind;
        for (const test *current = tests; current < tests + test_count; current++) {
            snprintf(running_name, sizeof running_name, "%s/%s", current->name, backends[b].name);
            if (!(current->backends & running_kind) || !is_chosen(argc, argv)) continue;
            if (is_set("CELLFOLD_TEST_VERBOSE")) printf("running %s\n", running_name);
            if (on_gpu() && !has_gpu(&kept)) {
                totals[is_set("CELLFOLD_REQUIRE_GPU") ? FAILED : SKIPPED]++;
            } else {
                totals[run(current, backends[b].threads)]++;
            }
        }
    }
    cellfold_context_destroy(kept);
    if (is_set("CELLFOLD_TEST_ALONE")) return totals[PASSED] != 1;
    printf("%d passed, %d failed, %d skipped\n", totals[PASSED], totals[FAILED], totals[SKIPPED]);
    return totals[FAILED] > 0;
}
