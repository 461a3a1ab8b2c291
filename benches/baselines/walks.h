/* Lists to arrays by walking one after another. Nothing is checked. */
#ifndef WALKS_H
#define WALKS_H

#include <stddef.h>
#include <stdint.h>

/* UINT32_MAX ends a list. */
static inline void walk_indices(const uint32_t *heads, uint32_t list_count, const uint32_t *next, uint32_t *start,
                                uint32_t *order) {
    uint32_t at = start[0] = 0;
    for (uint32_t list = 0; list < list_count; list++) {
        for (uint32_t node = heads[list]; node != UINT32_MAX; node = next[node]) order[at++] = node;
        start[list + 1] = at;
    }
}

typedef struct particle {
    float position[3], velocity[3], mass;
    uint32_t id;
    struct particle *next;
} particle;

/* Copies each particle's position and id. */
static inline void walk_particles(particle *const *heads, uint32_t list_count, uint32_t *start, float *positions,
                                  uint32_t *ids) {
    uint32_t at = start[0] = 0;
    for (uint32_t list = 0; list < list_count; list++) {
        for (const particle *p = heads[list]; p; p = p->next) {
            for (int axis = 0; axis < 3; axis++) *positions++ = p->position[axis];
            ids[at++] = p->id;
        }
        start[list + 1] = at;
    }
}

/* Stores the positions again. */
static inline void walk_particles_back(particle *const *heads, uint32_t list_count, const float *positions) {
    for (uint32_t list = 0; list < list_count; list++)
        for (particle *p = heads[list]; p; p = p->next)
            for (int axis = 0; axis < 3; axis++) p->position[axis] = *positions++;
}

#endif
