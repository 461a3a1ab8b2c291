/* rules.mk has the linker send the library's calls here. */
#include "allocator.h"

#include <errno.h>
#include <sys/mman.h>

/* Less than this is bookkeeping, not a buffer. */
enum { BUFFER_BYTES = 16384 };

static int watching, buffers, refused;
static size_t least_bytes;

void watch_buffers_from(size_t bytes, int refuse) { watching = 1, buffers = 0, refused = refuse, least_bytes = bytes; }
void watch_buffers(int refuse) { watch_buffers_from(BUFFER_BYTES, refuse); }

int stop_watching_buffers(void) { return watching = 0, buffers; }

static int is_refused(size_t bytes) {
    return bytes >= least_bytes && watching && __atomic_add_fetch(&buffers, 1, __ATOMIC_RELAXED) == refused;
}

#define WRAP(type, name, parameters, arguments, bytes, failure) \
    type __real_##name parameters;                              \
    type __wrap_##name parameters { return is_refused(bytes) ? failure : __real_##name arguments; }

WRAP(void *, malloc, (size_t bytes), (bytes), bytes, NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), (count * size), NULL)
WRAP(void *, realloc, (void *old, size_t bytes), (old, bytes), bytes, NULL)
WRAP(int, posix_memalign, (void **memory, size_t alignment, size_t bytes), (memory, alignment, bytes), bytes, ENOMEM)
WRAP(void *, mmap, (void *at, size_t bytes, int access, int kind, int file, off_t offset),
     (at, bytes, access, kind, file, offset), bytes, MAP_FAILED)
