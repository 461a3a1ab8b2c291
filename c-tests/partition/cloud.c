#include "cloud.h"

#include <math.h>
#include <string.h>

cellfold_box cloud_cube(double side, uint32_t periodic) {
    return (cellfold_box){.size = sizeof(cellfold_box),
                          .periodic = {periodic, periodic, periodic},
                          .vectors = {{side}, {0, side}, {0, 0, side}}};
}

double *cloud_positions(distribution kind, uint64_t count, uint64_t seed, int dimensions, const cellfold_box *box) {
    const particle_system system = {kind, count, seed, {8, 8, dimensions == 3 ? 8 : 0}};
    double *xyz = host_memory(count * 3 * sizeof *xyz), f[3];
    for (uint64_t i = 0; i < count; i++) {
        particle_fractions(&system, i, f);
        for (int a = 0; a < dimensions; a++)
            xyz[3 * i + a] =
                box->origin[a] + f[0] * box->vectors[0][a] + f[1] * box->vectors[1][a] + f[2] * box->vectors[2][a];
    }
    return xyz;
}

/* The tests' boxes are lower triangular, so the last axis can be wrapped first. */
static void wrap(const cloud *system, double p[3]) {
    const cellfold_box *box = &system->box;
    double rest[3] = {p[0] - box->origin[0], p[1] - box->origin[1], p[2] - box->origin[2]};
    for (int a = system->dimensions - 1; a >= 0; a--) {
        if (box->vectors[a][a] == 0) continue;
        const double along = rest[a] / box->vectors[a][a], image = box->periodic[a] ? floor(along) : 0;
        for (int part = 0; part <= a; part++)
            rest[part] -= along * box->vectors[a][part], p[part] -= image * box->vectors[a][part];
    }
}

cloud cloud_of(const double *xyz, uint64_t count, int dimensions, cellfold_scalar scalar, arrangement how,
               cellfold_box box) {
    const ptrdiff_t size = scalar == CELLFOLD_F32 ? 4 : 8, apart = how == SEPARATE ? (ptrdiff_t)count * size : size;
    const ptrdiff_t stride = size * (how == SEPARATE ? 1 : how == IN_STRUCTS ? 5 : how == TUPLES ? dimensions : -3);
    char *x = (char *)host_memory(5 * size * count) + (how == BACKWARDS ? 3 * size * (count - 1) : 0);
    cloud system = {{sizeof system.points, scalar, count, x, x + apart, dimensions == 3 ? x + 2 * apart : NULL, stride},
                    box,
                    dimensions,
                    host_memory(count * sizeof *system.given),
                    host_memory(count * sizeof *system.wrapped)};
    for (uint64_t i = 0; i < count; i++) {
        for (int a = 0; a < dimensions; a++) {
            void *at = x + a * apart + (ptrdiff_t)i * stride;
            const double value = xyz[3 * i + a];
            system.wrapped[i][a] = system.given[i][a] = size == 4 ? (*(float *)at = value) : (*(double *)at = value);
        }
        wrap(&system, system.wrapped[i]);
    }
    return system;
}

cloud cloud_uniform(uint64_t count) {
    const cellfold_box box = cloud_cube(cbrt(count), 1);
    return cloud_of(cloud_positions(SHUFFLED, count, 1, 3, &box), count, 3, CELLFOLD_F32, TUPLES, box);
}

cellfold_partition_options cloud_options(uint64_t max_particles) {
    return (cellfold_partition_options){.size = sizeof(cellfold_partition_options),
                                        .method = on_gpu() ? CELLFOLD_PARTITION_GPU : CELLFOLD_PARTITION_DEFAULT,
                                        .max_particles = max_particles};
}

cellfold_partition *cloud_partition(cellfold_context *context, const cloud *system, double halo,
                                    cellfold_partition_options options) {
    cellfold_partition *partition;
    CHECK_OK(cellfold_partition_create(context, halo, &options, &partition));
    CHECK_OK(cellfold_partition_build(partition, &system->points, &system->box));
    return partition;
}

cellfold_partition_view cloud_view(const cellfold_partition *partition) {
    cellfold_partition_view view = {.size = sizeof view};
    CHECK_OK(cellfold_partition_get_view(partition, &view));
    return view;
}

cellfold_chunk cloud_chunk(const cellfold_partition *partition, uint64_t number) {
    cellfold_chunk chunk = {.size = sizeof chunk};
    CHECK_OK(cellfold_partition_get_chunk(partition, number, &chunk));
    return chunk;
}

void check_ownership(const cellfold_partition *partition, const cloud *system, uint64_t capacity) {
    const cellfold_partition_view view = cloud_view(partition);
    char *seen = host_memory(system->points.count);
    uint64_t owned = 0, halo = 0, largest = 0;
    CHECK_EQUAL(view.count, system->points.count);
    for (uint64_t number = 0; number < view.chunk_count; number++) {
        const cellfold_chunk chunk = cloud_chunk(partition, number);
        CHECK(chunk.number == number && chunk.owned == view.order + owned && chunk.owned_count > 0);
        for (uint64_t at = 0; at < chunk.owned_count; at++) {
            const uint64_t i = chunk.owned[at];
            CHECK(i < view.count && !seen[i]++ && (at == 0 || chunk.owned[at - 1] < i));
            for (int a = 0; a < 3; a++)
                CHECK(chunk.low[a] <= system->wrapped[i][a] && system->wrapped[i][a] <= chunk.high[a]);
        }
        owned += chunk.owned_count, halo += chunk.halo_count;
        if (chunk.owned_count + chunk.halo_count > largest) largest = chunk.owned_count + chunk.halo_count;
    }
    CHECK(owned == view.count && halo == view.halo_count && largest == view.largest_count && largest <= capacity);
}

static int is_near_owned(const cloud *system, const cellfold_chunk *chunk, const double p[3], double halo) {
    for (int a = 0; a < 3; a++)
        if (p[a] < chunk->low[a] - halo || p[a] > chunk->high[a] + halo) return 0;
    for (uint64_t at = 0; at < chunk->owned_count; at++) {
        const double *q = system->wrapped[chunk->owned[at]], x = p[0] - q[0], y = p[1] - q[1], z = p[2] - q[2];
        if (x * x + y * y + z * z <= halo * halo) return 1;
    }
    return 0;
}

static void check_image(const cloud *system, const cellfold_chunk *chunk, const int32_t image[3], double halo) {
    const size_t scope = begin_scope();
    const double(*v)[3] = system->box.vectors;
    char *held = host_memory(system->points.count);
    for (uint64_t at = 0; at < chunk->owned_count; at++) held[chunk->owned[at]] = !(image[0] | image[1] | image[2]);
    for (uint64_t run = 0, start = 0; run < chunk->run_count; start = chunk->run_ends[run++]) {
        if (memcmp(chunk->run_images + 3 * run, image, 3 * sizeof *image) != 0) continue;
        for (uint64_t at = start; at < chunk->run_ends[run]; at++)
            CHECK(!held[chunk->halo[at]]++ && (at == start || chunk->halo[at - 1] < chunk->halo[at]));
    }
    for (uint64_t j = 0; j < system->points.count; j++) {
        double p[3];
        for (int a = 0; a < 3; a++)
            p[a] = system->wrapped[j][a] + image[0] * v[0][a] + image[1] * v[1][a] + image[2] * v[2][a];
        CHECK(held[j] || !is_near_owned(system, chunk, p, halo));
    }
    end_scope(scope);
}

void check_halos(const cellfold_partition *partition, const cloud *system, double halo) {
    int32_t most[3] = {0}, image[3];
    /* The tests' boxes are at least 2/3 as high as their diagonals say. */
    for (int a = 0; a < system->dimensions; a++)
        if (system->box.periodic[a]) most[a] = (int32_t)ceil(1.5 * halo / system->box.vectors[a][a]);
    for (uint64_t number = 0; number < cloud_view(partition).chunk_count; number++) {
        const cellfold_chunk chunk = cloud_chunk(partition, number);
        CHECK_EQUAL(chunk.run_count ? chunk.run_ends[chunk.run_count - 1] : 0, chunk.halo_count);
        for (image[0] = -most[0]; image[0] <= most[0]; image[0]++)
            for (image[1] = -most[1]; image[1] <= most[1]; image[1]++)
                for (image[2] = -most[2]; image[2] <= most[2]; image[2]++) check_image(system, &chunk, image, halo);
    }
}

void check_same_as_one_thread(const cellfold_partition *partition, const cloud *system, double halo,
                              cellfold_partition_options options) {
    cellfold_context *serial;
    CHECK_OK(cellfold_context_create_cpu(1, &serial));
    options.method = CELLFOLD_PARTITION_CPU;
    cellfold_partition *wanted = cloud_partition(serial, system, halo, options);
    CHECK_EQUAL(cloud_view(partition).chunk_count, cloud_view(wanted).chunk_count);
    for (uint64_t number = 0; number < cloud_view(wanted).chunk_count; number++) {
        const cellfold_chunk a = cloud_chunk(partition, number), b = cloud_chunk(wanted, number);
        CHECK(a.owned_count == b.owned_count && a.halo_count == b.halo_count && a.run_count == b.run_count);
        CHECK_BYTES(a.owned, b.owned, 8 * b.owned_count);
        CHECK_BYTES(a.halo, b.halo, 8 * b.halo_count);
        CHECK_BYTES(a.run_ends, b.run_ends, 8 * b.run_count);
        CHECK_BYTES(a.run_images, b.run_images, 12 * b.run_count);
        CHECK_BYTES(a.low, b.low, sizeof b.low);
        CHECK_BYTES(a.high, b.high, sizeof b.high);
    }
    cellfold_partition_destroy(wanted), cellfold_context_destroy(serial);
}
