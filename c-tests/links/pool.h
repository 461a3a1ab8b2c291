/* Random pools of index lists, in every layout, and the serial walk that results are compared with. */
#ifndef POOL_H
#define POOL_H

#include "support/check.h"
#include "support/list_shapes.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A link is a node counted from 0, POOL_END, or a value past the pool, which is stored as it is. */
#define POOL_END INT64_C(-1)

typedef struct {
    uint32_t count, list_count;
    int64_t *next, *heads; /* NULL heads: they are to be found */
    int64_t end_node;      /* the node that the end value names, or POOL_END */
} pool;

/* What nodes outside the lists hold. */
typedef enum { NO_STRAYS, STRAY_ZEROS, STRAY_ANYWHERE, STRAY_LOOPS, STRAY_FREE_LIST, STRAY_WILD, STRAY_KINDS } strays;

/* Lists of about `mean_length` nodes, some of them empty; 0 gives one list. With strays they hold about half the pool.
 */
pool make_pool(uint64_t *seed, uint32_t count, list_shape shape, uint32_t mean_length, strays kind);

/* `count`, or in a quick run just enough nodes for the back end's parallel path. */
static inline uint32_t scaled(uint32_t count) { return !quick_run() ? count : on_gpu() ? 4500 : 30000; }

/* A pool in context memory, with host copies of its two arrays, gaps between the links included. */
typedef struct {
    cellfold_links links;
    void *next, *heads, *host_next, *host_heads;
    size_t next_bytes, heads_bytes;
} stored_pool;

/* The seed chooses the type, the strides, the base and the end value. The same seed gives the same layout. */
stored_pool store_pool(cellfold_context *context, const pool *lists, uint64_t seed);

/* The arrays are as they were stored. */
void check_stored(cellfold_context *context, const stored_pool *stored);

typedef struct {
    uint32_t list_count, listed_count;
    uint32_t *start, *order, *list, *rank;
} walked_pool;

walked_pool walk_pool(const pool *lists, uint32_t base);

/* The handle's result is what a serial walk gives. */
void check_flattened(cellfold_context *context, cellfold_lists *flat, const pool *lists, uint32_t base);

cellfold_lists *create_lists(cellfold_context *context, uint32_t keep_lists, uint32_t keep_ranks);

#ifdef __cplusplus
}
#endif

#endif
