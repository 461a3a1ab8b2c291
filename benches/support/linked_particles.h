/* Particles in pointer lists, and Cellfold's way from them to arrays. Shared by the CPU and GPU benchmarks. */
#ifndef LINKED_PARTICLES_H
#define LINKED_PARTICLES_H

#include "baselines/walks.h"
#include "bench.h"
#include "support/list_shapes.h"

typedef struct {
    uint32_t count, list_count;
    uint64_t block_length;
    void *pool; /* NULL if each particle has an allocation of its own */
    particle **nodes, **heads;
    /* What the walk gives, in host memory. */
    uint32_t *start, *ids;
    float *positions;
    /* Ours, in context memory. */
    cellfold_pointer_lists *flat;
    cellfold_field fields[2];
} linked_particles;

static inline void *zeroed(size_t count, size_t size) {
    void *memory = calloc(count, size);
    expect(memory != NULL, "memory");
    return memory;
}

/* Each particle joins a list at random, and the lists run through memory in random order. */
static inline void link_particles(linked_particles *p, uint32_t count, uint32_t list_count, int is_pooled) {
    memset(p, 0, sizeof *p);
    p->count = count, p->list_count = list_count, p->block_length = count;
    p->pool = is_pooled ? zeroed(count, sizeof(particle)) : NULL;
    p->nodes = (particle **)zeroed(count, sizeof *p->nodes),
    p->heads = (particle **)zeroed(list_count, sizeof *p->heads);
    p->start = (uint32_t *)zeroed(list_count + 1, 4), p->ids = (uint32_t *)zeroed(count, 4);
    p->positions = (float *)zeroed(count, 12);
    for (uint32_t id = 0; id < count; id++) {
        particle *node = p->nodes[id] = is_pooled ? (particle *)p->pool + id : (particle *)zeroed(1, sizeof(particle));
        node->id = id;
        for (int axis = 0; axis < 3; axis++) node->position[axis] = unit(3 * (uint64_t)id + axis);
    }
    for (uint32_t place = 0; place < count; place++) {
        particle *node = p->nodes[shuffled_place(place, count, 1)], **head = &p->heads[mix(place) % list_count];
        node->next = *head, *head = node;
    }
}

static inline void free_particles(linked_particles *p) {
    for (uint32_t id = 0; id < p->count && !p->pool; id++) free(p->nodes[id]);
    free(p->pool), free(p->nodes), free(p->heads), free(p->start), free(p->ids), free(p->positions);
}

static inline void walk_to_arrays(void *data) {
    linked_particles *p = (linked_particles *)data;
    walk_particles(p->heads, p->list_count, p->start, p->positions, p->ids);
}

static inline void walk_from_arrays(void *data) {
    linked_particles *p = (linked_particles *)data;
    walk_particles_back(p->heads, p->list_count, p->positions);
}

static inline void ours_to_arrays(void *data) {
    linked_particles *p = (linked_particles *)data;
    cellfold_pointer_links links;
    memset(&links, 0, sizeof links);
    links.size = sizeof links, links.node_bytes = sizeof(particle), links.next_offset = offsetof(particle, next);
    links.list_count = p->list_count, links.heads = p->heads;
    links.block_count = p->pool != NULL, links.blocks = &p->pool, links.block_lengths = &p->block_length;
    expect_ok(cellfold_pointer_lists_flatten(p->flat, &links));
    expect_ok(cellfold_pointer_lists_read_fields(p->flat, p->fields, 2));
}

static inline void ours_from_arrays(void *data) {
    linked_particles *p = (linked_particles *)data;
    expect_ok(cellfold_pointer_lists_write_fields(p->flat, p->fields, 1));
}

static inline void expect_array(cellfold_context *context, const void *array, const void *wanted, size_t bytes) {
    void *host = zeroed(bytes, 1);
    expect_ok(cellfold_download(context, array, bytes, host));
    expect(memcmp(host, wanted, bytes) == 0, "an array of the pointer lists");
    free(host);
}

static inline void open_pointer_lists(linked_particles *p, cellfold_context *context) {
    const cellfold_field position = {sizeof position, 12, offsetof(particle, position), NULL};
    const cellfold_field id = {sizeof id, 4, offsetof(particle, id), NULL};
    p->fields[0] = position, p->fields[1] = id;
    expect_ok(cellfold_pointer_lists_create(context, &p->flat));
    for (int f = 0; f < 2; f++)
        expect_ok(cellfold_allocate(context, (size_t)p->count * p->fields[f].bytes, &p->fields[f].array));
}

/* First checks our arrays against the walk's. */
static inline void close_pointer_lists(linked_particles *p, cellfold_context *context) {
    cellfold_pointer_lists_view view;
    view.size = sizeof view;
    expect_ok(cellfold_pointer_lists_get_view(p->flat, &view));
    expect_array(context, view.start, p->start, 4 * ((size_t)p->list_count + 1));
    expect_array(context, p->fields[0].array, p->positions, 12 * (size_t)p->count);
    expect_array(context, p->fields[1].array, p->ids, 4 * (size_t)p->count);
    for (int f = 0; f < 2; f++) cellfold_free(context, p->fields[f].array);
    cellfold_pointer_lists_destroy(p->flat);
}

/* Times Cellfold both ways beside the baseline's two times. The walk has filled its arrays. */
static inline void compare_pointer_lists(linked_particles *p, cellfold_context *context, uint32_t threads,
                                         const char *baseline_name, double there, double back) {
    expect_ok(cellfold_context_set_threads(context, threads, NULL, NULL));
    open_pointer_lists(p, context);
    char name[100];
    const int length = snprintf(name, sizeof name, "%u %s, %u lists, %u thr, ", p->count,
                                p->pool ? "pooled" : "malloced", p->list_count, threads);
    strcpy(name + length, "there");
    print_result(name, "us", median_host_us(ours_to_arrays, p, 3), baseline_name, there, 0);
    for (uint32_t node = 0; node < p->count; node++) memset(p->nodes[node]->position, 0, 12);
    strcpy(name + length, "back");
    print_result(name, "us", median_host_us(ours_from_arrays, p, 3), baseline_name, back, 0);
    for (uint32_t at = 0; at < p->count; at++)
        expect(memcmp(p->nodes[p->ids[at]]->position, p->positions + 3 * (size_t)at, 12) == 0,
               "the positions written back");
    close_pointer_lists(p, context);
}

#endif
