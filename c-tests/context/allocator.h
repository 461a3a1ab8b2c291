/* Watches what the library asks of the host's allocator and of the CUDA driver's. */
#ifndef ALLOCATOR_H
#define ALLOCATOR_H

#include <stddef.h>

/* On the host, less than this is bookkeeping. GPU and pinned memory of any size is a buffer. */
enum { BUFFER_BYTES = 16384 };

/* Starts to count buffers from 1, and refuses the one with this number. */
void watch_buffers(int refuse);
/* Likewise, where bookkeeping is larger than usual: only `bytes` or more make a buffer. */
void watch_buffers_from(size_t bytes, int refuse);

/* Gives the number of buffers that were asked for. */
int stop_watching_buffers(void);

/* What the library and the tests have taken and not given back. Only differences mean anything. */
typedef struct {
    ptrdiff_t host_bytes, driver_buffers;
} memory_use;

memory_use memory_in_use(void);

#endif
