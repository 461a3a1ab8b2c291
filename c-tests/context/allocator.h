/* Watches what the library asks of the host's allocator. */
#ifndef ALLOCATOR_H
#define ALLOCATOR_H

/* Starts to count buffers from 1, and refuses the one with this number. */
void watch_buffers(int refuse);

/* Gives the number of buffers that were asked for. */
int stop_watching_buffers(void);

#endif
