/* Makes systems, and keeps one rank's share of them in each layout. */
#include "ranks.h"

cellfold_box leaning_box(const double lengths[3], double skew, unsigned periodic_bits) {
    cellfold_box box = {.size = sizeof box, .origin = {-3.3, 0, 7.1}};
    for (int a = 0; a < 3; a++) {
        box.periodic[a] = periodic_bits >> a & 1;
        for (int part = 0; part <= a; part++) box.vectors[a][part] = lengths[a] * (part == a ? 1 : skew);
    }
    return box;
}

void displace(whole_system *system, uint32_t id, const double boxes[3]) {
    for (int part = 0; part < system->dimensions; part++) {
        double *x = &system->xyz[id][part];
        for (int a = 0; a < system->dimensions; a++) *x += boxes[a] * system->box.vectors[a][part];
        if (system->scalar == CELLFOLD_F32) *x = (float)*x;
    }
}

whole_system generated_system(distribution kind, uint32_t count, int dimensions, cellfold_scalar scalar,
                              cellfold_box box, uint64_t seed) {
    const particle_system source = {kind, count, seed, {8, 8, dimensions == 3 ? 8 : 0}};
    whole_system system = {count, dimensions, scalar, box, host_memory(count * sizeof *system.xyz)};
    for (uint32_t id = 0; id < count; id++) {
        double fractions[3];
        particle_fractions(&source, id, fractions);
        memcpy(system.xyz[id], box.origin, dimensions * sizeof(double));
        displace(&system, id, fractions);
    }
    return system;
}

static void *coordinate(const share *own, size_t index, int axis) {
    const void *const axes[3] = {own->points.x, own->points.y, own->points.z};
    return (char *)axes[axis] + (ptrdiff_t)index * own->points.stride;
}

void get_position(const share *own, size_t index, double position[3]) {
    position[2] = 0;
    for (int a = 0; a < own->system->dimensions; a++) {
        const void *x = coordinate(own, index, a);
        position[a] = own->points.scalar == CELLFOLD_F32 ? *(const float *)x : *(const double *)x;
    }
}

void set_position(share *own, size_t index, const double position[3]) {
    for (int a = 0; a < own->system->dimensions; a++) {
        if (own->points.scalar == CELLFOLD_F32) {
            *(float *)coordinate(own, index, a) = (float)position[a];
        } else {
            *(double *)coordinate(own, index, a) = position[a];
        }
    }
}

static void allocate(share *own, size_t capacity) {
    const ptrdiff_t bytes = own->points.scalar == CELLFOLD_F32 ? 4 : 8, tuple = own->system->dimensions * bytes;
    const void *axes[3] = {NULL, NULL, NULL};
    own->capacity = capacity, own->particles = NULL, own->tags = NULL;
    if (capacity) {
        own->particles = host_memory(capacity * sizeof *own->particles);
        own->tags = host_memory(capacity * sizeof *own->tags);
        char *memory = own->shape == IN_STRUCTS ? (char *)own->particles->coordinates : host_memory(capacity * tuple);
        if (own->shape == BACKWARD) memory += (capacity - 1) * tuple;
        for (int a = 0; a < own->system->dimensions; a++)
            axes[a] = own->shape == SEPARATE ? host_memory(capacity * bytes) : memory + a * bytes;
    }
    const ptrdiff_t strides[LAYOUT_COUNT] = {tuple, bytes, sizeof(particle), -tuple};
    own->points.x = axes[0], own->points.y = axes[1], own->points.z = axes[2], own->points.stride = strides[own->shape];
    own->arrays[0] = (cellfold_domain_array){sizeof own->arrays[0], sizeof *own->particles, own->particles, 0};
    own->arrays[1] = (cellfold_domain_array){sizeof own->arrays[1], sizeof *own->tags, own->tags, 0};
}

static int first_owner(start how, uint32_t id) {
    if (how == ALL_ON_ONE || ranks == 1) return ranks / 2;
    return how == DEALT ? id % ranks : 1 + id % (ranks - 1);
}

share take_share(cellfold_context *context, const whole_system *system, start how, layout shape,
                 uint32_t message_bytes) {
    const cellfold_domain_options options = {sizeof options, message_bytes};
    share own = {.system = system, .shape = shape, .view = {.size = sizeof own.view}};
    size_t count = 0;
    own.points = (cellfold_points){.size = sizeof own.points, .scalar = system->scalar};
    for (uint32_t id = 0; id < system->count; id++) count += first_owner(how, id) == rank;
    allocate(&own, count);
    for (uint32_t id = 0; id < system->count; id++) {
        if (first_owner(how, id) != rank) continue;
        const size_t index = own.points.count++;
        const uint64_t tag = mix(id);
        own.particles[index] = (particle){.id = id, .weight = 1};
        memcpy(own.tags[index], &tag, sizeof *own.tags);
        set_position(&own, index, system->xyz[id]);
    }
    CHECK_OK(cellfold_domain_create_mpi(context, MPI_COMM_WORLD, &options, &own.domain));
    return own;
}

void make_room(share *own) {
    CHECK_OK(cellfold_domain_get_view(own->domain, &own->view));
    const share old = *own;
    allocate(own, own->view.capacity);
    for (size_t i = 0; i < old.capacity && i < own->capacity; i++) {
        double position[3];
        own->particles[i] = old.particles[i];
        memcpy(own->tags[i], old.tags[i], sizeof *own->tags);
        get_position(&old, i, position), set_position(own, i, position);
    }
}

uint64_t digest(const share *own) {
    uint64_t sum = 0;
    for (size_t i = 0; i < own->points.count; i++) {
        uint64_t words[5] = {0, 0, 0, own->particles[i].id, 0};
        double position[3];
        get_position(own, i, position);
        memcpy(words, position, sizeof position), memcpy(&words[4], own->tags[i], sizeof *own->tags);
        for (int word = 0; word < 5; word++) sum = mix(sum ^ words[word]);
    }
    return sum;
}

void migrate(share *own) {
    make_room(own);
    CHECK_EQUAL(own->points.count - own->view.leaving_count + own->view.arriving_count, own->view.owned_count);
    CHECK_OK(cellfold_domain_migrate(own->domain, &own->points, own->arrays, 2, own->capacity));
    own->points.count = own->view.owned_count;
}

void exchange(share *own, const cellfold_box *changed_box) {
    make_room(own);
    CHECK_OK(cellfold_domain_exchange(own->domain, &own->points, changed_box, own->arrays, 2, own->capacity));
    own->points.count = own->view.owned_count + own->view.halo_count;
}

void distribute(share *own, double width) {
    CHECK_OK(cellfold_domain_balance(own->domain, &own->points, &own->system->box, NULL));
    migrate(own);
    CHECK_OK(cellfold_domain_find_halo(own->domain, &own->points, width));
    exchange(own, NULL);
}
