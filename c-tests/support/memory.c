/* Memory and files that a test need not release. */
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

typedef struct {
    cellfold_context *context; /* NULL for host memory */
    void *memory;
} allocation;

static allocation *held;
static size_t held_count;

static void *hold(cellfold_context *context, void *memory) {
    held = realloc(held, (held_count + 1) * sizeof *held);
    CHECK(held && memory);
    held[held_count++] = (allocation){context, memory};
    return memory;
}

size_t begin_scope(void) { return held_count; }

void end_scope(size_t mark) {
    while (held_count > mark) {
        allocation last = held[--held_count];
        if (last.context) {
            cellfold_free(last.context, last.memory);
        } else {
            free(last.memory);
        }
    }
    if (held_count == 0) free(held), held = NULL;
}

void *host_memory(size_t bytes) { return hold(NULL, calloc(bytes ? bytes : 1, 1)); }

void *context_memory(cellfold_context *context, size_t bytes) {
    void *memory;
    CHECK_OK(cellfold_allocate(context, bytes ? bytes : 1, &memory));
    return hold(context, memory);
}

void *to_context(cellfold_context *context, const void *host, size_t bytes) {
    void *memory = context_memory(context, bytes);
    CHECK_OK(cellfold_upload(context, host, bytes, memory));
    return memory;
}

void *to_host(cellfold_context *context, const void *memory, size_t bytes) {
    void *host = host_memory(bytes);
    CHECK_OK(cellfold_download(context, memory, bytes, host));
    return host;
}

void *read_test_data(const char *name, size_t *bytes) {
    const char *folder = getenv("CELLFOLD_TEST_DATA");
    char path[4096];
    if (!folder || !*folder) skip_test("CELLFOLD_TEST_DATA");
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "rb");
    if (!file) fail_test(__FILE__, __LINE__, "cannot open %s", path);
    CHECK(fseek(file, 0, SEEK_END) == 0);
    *bytes = (size_t)ftell(file);
    rewind(file);
    void *data = host_memory(*bytes + 1);
    CHECK_EQUAL(fread(data, 1, *bytes, file), *bytes);
    fclose(file);
    return data;
}
