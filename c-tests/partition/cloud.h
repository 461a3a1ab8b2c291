/* Particles in host memory for the partition tests, and checks against all pairs. */
#ifndef CLOUD_H
#define CLOUD_H

#include "support/check.h"
#include "support/particles.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { TUPLES, SEPARATE, IN_STRUCTS, BACKWARDS, ARRANGEMENT_COUNT } arrangement;

typedef struct {
    cellfold_points points;
    cellfold_box box;
    int dimensions;
    /* The points' values, and those moved into the box. */
    double (*given)[3], (*wrapped)[3];
} cloud;

cellfold_box cloud_cube(double side, uint32_t periodic);

/* Fractions of the box's vectors, as triples. */
double *cloud_positions(distribution kind, uint64_t count, uint64_t seed, int dimensions, const cellfold_box *box);

cloud cloud_of(const double *xyz, uint64_t count, int dimensions, cellfold_scalar scalar, arrangement how,
               cellfold_box box);

/* Uniform f32 triples in a periodic cube, one to a unit of volume. */
cloud cloud_uniform(uint64_t count);

/* A budget of particles. On the GPU it asks for the GPU's method. */
cellfold_partition_options cloud_options(uint64_t max_particles);

cellfold_partition *cloud_partition(cellfold_context *context, const cloud *system, double halo,
                                    cellfold_partition_options options);
cellfold_partition_view cloud_view(const cellfold_partition *partition);
cellfold_chunk cloud_chunk(const cellfold_partition *partition, uint64_t number);

/* Each particle is owned once, and each chunk is within the capacity and its bounds. */
void check_ownership(const cellfold_partition *partition, const cloud *system, uint64_t capacity);

/* Each halo has every image of a particle that is within `halo` of an owned one, and none twice. */
void check_halos(const cellfold_partition *partition, const cloud *system, double halo);

/* The partition is, byte for byte, what one thread of the CPU makes. */
void check_same_as_one_thread(const cellfold_partition *partition, const cloud *system, double halo,
                              cellfold_partition_options options);

#ifdef __cplusplus
}
#endif

#endif
