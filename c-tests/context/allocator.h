/* Watches what the library asks of the host's allocator. */
#ifndef ALLOCATOR_H
#define ALLOCATOR_H

#include <stddef.h>

/* Starts to count buffers from 1, and refuses the one with this number. */
void watch_buffers(int refuse);
/* Likewise, where bookkeeping is larger than usual: only `bytes` or more make a buffer. */
void watch_buffers_from(size_t bytes, int refuse);

/* Gives the number of buffers that were asked for. */
int stop_watching_buffers(void);

#endif
