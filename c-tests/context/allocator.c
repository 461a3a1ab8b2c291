/* rules.mk has the linker send the library's calls here. */
#include "allocator.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_SEQ_CST)
#define ADD(variable, value) __atomic_add_fetch(&(variable), value, __ATOMIC_RELAXED)

static int watching, buffers, refused;
static size_t least_bytes;
static memory_use used;

void watch_buffers_from(size_t bytes, int refuse) {
    STORE(buffers, 0), STORE(refused, refuse), STORE(least_bytes, bytes), STORE(watching, 1);
}

void watch_buffers(int refuse) { watch_buffers_from(BUFFER_BYTES, refuse); }
int stop_watching_buffers(void) { return STORE(watching, 0), LOAD(buffers); }
memory_use memory_in_use(void) { return (memory_use){LOAD(used.host_bytes), LOAD(used.driver_buffers)}; }

static int buffer_is_refused(void) { return LOAD(watching) && ADD(buffers, 1) == LOAD(refused); }
static int is_refused(size_t bytes) { return bytes >= LOAD(least_bytes) && buffer_is_refused(); }

static void *taken(void *memory) { return ADD(used.host_bytes, malloc_usable_size(memory)), memory; }

#define WRAP(type, name, ...)        \
    type __real_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t bytes) { return is_refused(bytes) ? NULL : taken(__real_malloc(bytes)); }

WRAP(void *, calloc, size_t count, size_t size) {
    return is_refused(count * size) ? NULL : taken(__real_calloc(count, size));
}

WRAP(void *, realloc, void *old, size_t bytes) {
    const size_t old_bytes = malloc_usable_size(old);
    void *memory = is_refused(bytes) ? NULL : __real_realloc(old, bytes);
    if (memory) ADD(used.host_bytes, -old_bytes);
    return taken(memory);
}

WRAP(int, posix_memalign, void **memory, size_t alignment, size_t bytes) {
    const int error = is_refused(bytes) ? ENOMEM : __real_posix_memalign(memory, alignment, bytes);
    if (!error) taken(*memory);
    return error;
}

WRAP(void, free, void *memory) { ADD(used.host_bytes, -malloc_usable_size(memory)), __real_free(memory); }

WRAP(void *, mmap, void *at, size_t bytes, int access, int kind, int file, off_t offset) {
    void *memory = is_refused(bytes) ? MAP_FAILED : __real_mmap(at, bytes, access, kind, file, offset);
    if (memory != MAP_FAILED) ADD(used.host_bytes, bytes);
    return memory;
}

WRAP(int, munmap, void *memory, size_t bytes) { return ADD(used.host_bytes, -bytes), __real_munmap(memory, bytes); }

enum { CUDA_ERROR_OUT_OF_MEMORY = 2 };

static int (*driver_allocate)(void **, size_t), (*driver_pin)(void **, size_t, unsigned);
static int (*driver_free)(void *), (*driver_unpin)(void *);

static int counted(int error, int change) { return ADD(used.driver_buffers, error ? 0 : change), error; }

static int watched_allocate(void **memory, size_t bytes) {
    return buffer_is_refused() ? CUDA_ERROR_OUT_OF_MEMORY : counted(driver_allocate(memory, bytes), 1);
}

static int watched_pin(void **memory, size_t bytes, unsigned flags) {
    return buffer_is_refused() ? CUDA_ERROR_OUT_OF_MEMORY : counted(driver_pin(memory, bytes, flags), 1);
}

static int watched_free(void *memory) { return counted(memory ? driver_free(memory) : 0, memory ? -1 : 0); }
static int watched_unpin(void *memory) { return counted(driver_unpin(memory), -1); }

/* The library looks up the driver's functions by name. */
WRAP(void *, dlsym, void *library, const char *name) {
    static const struct {
        const char *name;
        void *original;
        void (*watched)(void);
    } functions[] = {{"cuMemAlloc_v2", &driver_allocate, (void (*)(void))watched_allocate},
                     {"cuMemHostAlloc", &driver_pin, (void (*)(void))watched_pin},
                     {"cuMemFree_v2", &driver_free, (void (*)(void))watched_free},
                     {"cuMemFreeHost", &driver_unpin, (void (*)(void))watched_unpin}};
    void *found = __real_dlsym(library, name);
    for (size_t f = 0; found && name[0] == 'c' && name[1] == 'u' && f < sizeof functions / sizeof *functions; f++) {
        if (strcmp(name, functions[f].name) != 0) continue;
        memcpy(functions[f].original, &found, sizeof found);
        memcpy(&found, &functions[f].watched, sizeof found);
    }
    return found;
}
