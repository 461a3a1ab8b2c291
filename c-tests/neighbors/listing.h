/* Neighbor lists of the cell tests' scenes, checked against every pair and every image. */
#ifndef NEIGHBORS_LISTING_H
#define NEIGHBORS_LISTING_H

#include "cells/scene.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The scene's width is the cutoff. */
typedef struct {
    scene input;
    cellfold_neighbors_options options;
    uint32_t ghosts; /* the last of the first set, which get no rows */
    uint32_t others; /* the scene's last points, which are a second set if `two_sets` */
    int two_sets;
} listing;

/* Keeps images, and nothing else that is optional. */
listing new_listing(scene input);
cellfold_neighbors *create_for_listing(cellfold_context *context, const listing *job);
cellfold_neighbors_view neighbors_view(const cellfold_neighbors *neighbors);

/* A view of copies on the host, with its `pair_count` filled in. */
cellfold_neighbors_view fetch_neighbors(cellfold_context *context, const cellfold_neighbors *neighbors);

/* A scene and options for each seed. */
listing random_listing(int seed, uint32_t max_count);

/* The GPU tests every pair of up to this many particles, and takes a cell list for more. */
enum { FEW_PARTICLES = 5120 };

/* Builds, or with `rebuilt` updates, after asking the list whether it will rebuild. */
cellfold_status run_listing(cellfold_context *context, cellfold_neighbors *neighbors, const listing *job,
                            uint32_t *rebuilt);

/* Fails unless the list has each pair closer than `within` once, and none from `beyond` on. */
void check_pairs(cellfold_context *context, const listing *job, const cellfold_neighbors *neighbors, double within,
                 double beyond);

/* Builds and checks on a list of its own, and gives the number of entries. */
uint64_t check_listing(cellfold_context *context, listing job);

/* Fails unless the list has what a new one on one CPU thread has, in any order within a row. */
uint64_t check_against_cpu(cellfold_context *context, const listing *job, const cellfold_neighbors *neighbors);

#ifdef __cplusplus
}
#endif

#endif
