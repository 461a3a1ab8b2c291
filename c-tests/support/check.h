/* The test harness. A test registers itself; the runner calls it once for each back end that it names. */
#ifndef CHECK_H
#define CHECK_H

#include <cellfold.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { ON_HOST = 1, ON_CPU = 2, ON_GPU = 4 };

void register_test(const char *name, int backends, void (*body)(cellfold_context *));

#define TEST_ON(backends, name)                                                                              \
    static void name(cellfold_context *context);                                                             \
    __attribute__((constructor)) static void register_##name(void) { register_test(#name, backends, name); } \
    static void name(cellfold_context *context __attribute__((unused)))

/* Runs with a new `context` of one thread, of three threads, and on the GPU. */
#define TEST(name) TEST_ON(ON_CPU | ON_GPU, name)
#define CPU_TEST(name) TEST_ON(ON_CPU, name)
#define GPU_TEST(name) TEST_ON(ON_GPU, name)
/* Runs once, with no context. */
#define HOST_TEST(name) TEST_ON(ON_HOST, name)

/* Whether the running test's context is a CUDA one. */
int on_gpu(void);

/* Whether CELLFOLD_TEST_QUICK is set, as under valgrind and compute-sanitizer: tests then take their smallest sizes. */
int quick_run(void);

/* These end the running test. Skipping is for data or hardware that cannot be installed. */
__attribute__((noreturn, format(printf, 3, 4))) void fail_test(const char *file, int line, const char *format, ...);
__attribute__((noreturn)) void skip_test(const char *missing);

/* For tests that spoil their process. Runs this test again in a new one, with `setting` (NULL or "NAME=value") in its
 * environment, and returns 0 once that has passed. In the new process it returns 1. */
int in_own_process(const char *setting);

/* Fails unless `body(data)` returns in the child of a fork. */
void check_in_fork(void (*body)(void *), void *data);

/* Words added to the failure message, such as the seed of a property test. */
__attribute__((format(printf, 1, 2))) void describe_case(const char *format, ...);

void check_equal(const char *file, int line, const char *text, uint64_t got, uint64_t wanted);
void check_bytes(const char *file, int line, const char *text, const void *got, const void *wanted, size_t bytes);
void check_status(const char *file, int line, const char *text, cellfold_status got, cellfold_status wanted,
                  const char *words);

#define CHECK(condition) ((condition) ? (void)0 : fail_test(__FILE__, __LINE__, "%s", #condition))
#define CHECK_EQUAL(got, wanted) check_equal(__FILE__, __LINE__, #got, (uint64_t)(got), (uint64_t)(wanted))
#define CHECK_BYTES(got, wanted, bytes) check_bytes(__FILE__, __LINE__, #got, got, wanted, bytes)
#define CHECK_OK(call) check_status(__FILE__, __LINE__, #call, call, CELLFOLD_OK, "")
/* The call fails with this status, and its message contains these words. */
#define CHECK_FAILS(call, status, words) check_status(__FILE__, __LINE__, #call, call, status, words)

/* The status of a call, or else of what its kernels found. */
cellfold_status settled(cellfold_context *context, cellfold_status status);

/* Memory that lasts until the test, or the innermost scope, ends. `host_memory` is zeroed. */
void *host_memory(size_t bytes);
void *context_memory(cellfold_context *context, size_t bytes);
void *to_context(cellfold_context *context, const void *host, size_t bytes);
void *to_host(cellfold_context *context, const void *memory, size_t bytes);

/* For loops over many cases: `end_scope(mark)` frees the memory taken since `mark = begin_scope()`. */
size_t begin_scope(void);
void end_scope(size_t mark);

/* A file in CELLFOLD_TEST_DATA, as host memory with a zero byte after it. Skips the test if the variable is unset. */
void *read_test_data(const char *name, size_t *bytes);

#ifdef __cplusplus
}
#endif

#endif
