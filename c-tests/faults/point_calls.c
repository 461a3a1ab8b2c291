/* Calls to the handles that take points and a box. */
#include <math.h>
#include <string.h>

#include "session.h"

typedef enum { UNIFORM, LATTICE, CLUMP, LINE, COINCIDENT, UNWRAPPED, SHAPE_COUNT } shape;

typedef struct {
    uint32_t count, dimensions, is_double;
    shape shape;
    double side, lattice_steps;
    int is_dilute; /* a point has few others within a width */
    cellfold_box box;
    const cellfold_box *given_box;
    cellfold_points points;
} cloud;

static double pick_width(session *s) {
    static const double widths[] = {1, 1, 0.5, 1.5};
    return strikes(s, 5) ? hostile_real(s) : PICK(s, widths);
}

/* Chooses all but the points, of which there may still be fewer. */
static void plan_cloud(session *s, cloud *c, double width) {
    static const double spacings[] = {1, 1, 1, 3, 100, 0.1};
    *c = (cloud){.count = pick_count(s), .dimensions = pick(s, 4) == 3 ? 2 : 3, .is_double = pick(s, 2)};
    c->shape = s->is_tame ? UNIFORM : (shape)pick(s, SHAPE_COUNT);
    const double spacing = s->is_tame ? 1 : strikes(s, 12) ? hostile_real(s) : PICK(s, spacings);
    c->lattice_steps = ceil(pow(c->count + 1, 1.0 / c->dimensions));
    c->side = (width > 0 ? width : 1) * spacing * c->lattice_steps;
    c->is_dilute =
        c->shape <= LATTICE && spacing >= 1 && spacing <= 100 && (width == 0 || (width >= 0.1 && width <= 10));
    c->given_box = pick(s, 4) ? &c->box : NULL;
    if (!c->given_box) return;
    c->box.size = or_bad_size(s, sizeof c->box);
    const uint32_t periodic = pick(s, 2) ? 7 : pick(s, 8), fitted = pick(s, 8) & ~periodic, skew = pick(s, 3);
    for (uint32_t axis = 0; axis < c->dimensions; axis++) {
        c->box.periodic[axis] = periodic >> axis & 1;
        if (fitted >> axis & 1) continue;
        c->box.vectors[axis][axis] = c->side;
        if (axis && skew == 2) c->box.vectors[axis][axis - 1] = c->side * random_between(&s->random, -0.5, 0.5);
    }
    c->box.periodic[0] = or_unknown(s, c->box.periodic[0]);
    while (strikes(s, 8)) {
        const uint32_t at = pick(s, 12);
        *(at < 9 ? &c->box.vectors[at / 3][at % 3] : &c->box.origin[at - 9]) = hostile_real(s);
        c->is_dilute = 0;
    }
}

static double draw_coordinate(session *s, const cloud *c, uint32_t axis) {
    const double share = random_between(&s->random, 0, 1), steps = c->lattice_steps;
    const double shares[] = {share,        round(share * steps) / steps, 0.5 + pow(share, 8), axis ? 0 : share, 1,
                             9 * share - 4};
    return c->side * shares[c->shape];
}

static void set_coordinate(const cloud *c, const test_array *tuples, size_t i, uint32_t axis, double value) {
    const float narrow = (float)value;
    const size_t bytes = c->is_double ? 8 : 4;
    memcpy((char *)element(tuples, i) + axis * bytes, c->is_double ? (const void *)&value : &narrow, bytes);
}

static cellfold_points draw_points(session *s, const cloud *c, int in_context) {
    const size_t bytes = c->is_double ? 8 : 4;
    test_array tuples = strided_array(s, c->count, c->dimensions * bytes, bytes);
    for (size_t i = 0; i < c->count; i++)
        for (uint32_t axis = 0; axis < c->dimensions; axis++)
            set_coordinate(c, &tuples, i, axis, draw_coordinate(s, c, axis));
    while (strikes(s, 6)) {
        const size_t i = draw(s, c->count), axis = draw(s, c->dimensions);
        set_coordinate(c, &tuples, i, axis, hostile_real(s));
    }
    const char *x = in_context ? place(s, &tuples) : element(&tuples, 0);
    return (cellfold_points){or_bad_size(s, sizeof(cellfold_points)),
                             or_unknown(s, c->is_double),
                             or_too_many(s, c->count),
                             x,
                             x + bytes,
                             c->dimensions == 3 ? x + 2 * bytes : NULL,
                             tuples.stride};
}

/* At least the periodic images within `radius`. The Gram determinants give the heights of the periodic cell. */
static double images_within(const cloud *c, double radius) {
    long double gram[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, minors[3], volume = 0, images = 1;
    for (uint32_t a = 0; a < c->dimensions; a++)
        for (uint32_t b = 0; b < c->dimensions; b++) {
            if (!c->box.periodic[a] || !c->box.periodic[b]) continue;
            gram[a][b] = 0;
            for (uint32_t k = 0; k < c->dimensions; k++)
                gram[a][b] += (long double)c->box.vectors[a][k] * c->box.vectors[b][k];
        }
    for (int a = 0; a < 3; a++) {
        const int b = (a + 1) % 3, k = (a + 2) % 3;
        minors[a] = gram[b][b] * gram[k][k] - gram[b][k] * gram[b][k];
        volume += gram[0][a] * (gram[1][b] * gram[2][k] - gram[1][k] * gram[2][b]);
    }
    for (uint32_t a = 0; a < c->dimensions; a++) {
        const long double boxes = c->box.periodic[a] ? radius * sqrtl(minors[a] / volume) : 0;
        if (!(boxes < 1e6)) return 1; /* the call is refused */
        images *= 2 * boxes + 1;
    }
    return (double)images;
}

/* A wrong unit may rightly give gigabytes of pairs. Takes fewer points then, or says that even one is too many. */
static int bound_pairs(const session *s, cloud *c, double radius) {
    const double most = sqrt(4.0 * (s->largest_count + 1000) / images_within(c, radius));
    if (!c->is_dilute && c->count > most) c->count = (uint32_t)most;
    return most >= 1;
}

static void require_permutation(session *s, const uint32_t *order, uint32_t count, uint32_t base) {
    char *seen = step_memory(s, count);
    for (uint32_t i = 0; i < count; i++) REQUIRE(s, order[i] - base < count && !seen[order[i] - base]++);
}

static void create_cells(session *s, subject *it) {
    static const uint32_t counts[] = {0, 1, 2, 3, 7, 30}, huge[] = {2000000001, 1u << 31, UINT32_MAX};
    cellfold_cells_options options = {or_bad_size(s, sizeof options), .index_base = pick_flag(s),
                                      .outside = pick_flag(s), .keep_positions = pick_flag(s),
                                      .keep_slots = pick_flag(s)};
    it->most = pick(s, 3) == 2;
    for (int axis = 0; axis < 3 && it->most; axis++) {
        options.cell_counts[axis] = strikes(s, 30) ? PICK(s, huge) : PICK(s, counts) + (s->is_tame && axis == 0);
        if (s->is_tame && axis == 2) options.cell_counts[axis] = 1; /* the points may be 2D */
        it->most *= options.cell_counts[axis] ? options.cell_counts[axis] : 1;
    }
    if (pick(s, 3) == 2) options.live_count = it->words, options.skip = it->words + 1;
    it->width = pick_width(s);
    CALL(s, cellfold_cells_create(s->context, it->width, &options, (cellfold_cells **)&it->handle));
}

static void reserve_cells(session *s, subject *it) {
    const uint64_t count = or_too_many(s, pick_count(s));
    const cellfold_scalar scalar = pick_flag(s);
    CALL(s, cellfold_cells_reserve(it->handle, count, scalar));
}

static void build_cells(session *s, subject *it) {
    cloud c;
    plan_cloud(s, &c, it->width);
    for (uint32_t skip = 0, builds = 1 + (pick(s, 4) == 3); skip < builds; skip++) {
        const uint32_t words[] = {or_unknown(s, c.count - (uint32_t)draw(s, c.count / 2)), skip && !s->is_tame};
        REQUIRE(s, cellfold_upload(s->context, words, sizeof words, it->words) == CELLFOLD_OK);
        c.points = draw_points(s, &c, 1);
        if (!(it->most ? pick(s, 2) == 1 : strikes(s, 50))) {
            BUILD(s, cellfold_cells_build(it->handle, &c.points, c.given_box));
            continue;
        }
        test_array ids = strided_array(s, c.count, 4, 4);
        cellfold_cells_view view = {.size = sizeof view};
        REQUIRE(s, cellfold_cells_get_view(it->handle, &view) == CELLFOLD_OK);
        for (uint32_t i = 0; i < c.count; i++) set_integer(&ids, i, 4, view.index_base + draw(s, it->most));
        if (strikes(s, 6))
            set_integer(&ids, draw(s, c.count), 4, view.index_base + (pick(s, 2) ? it->most : UINT32_MAX));
        const uint32_t *first = place(s, &ids);
        BUILD(s, cellfold_cells_build_from_ids(it->handle, first, ids.stride, c.count, &c.points));
    }
}

static uint64_t inspect_cells(session *s, subject *it) {
    cellfold_cells_view view = {.size = sizeof view};
    REQUIRE(s, cellfold_cells_get_view(it->handle, &view) == CELLFOLD_OK);
    const cellfold_grid *grid = fetch(s, view.grid, sizeof *grid);
    const uint32_t *start = note_fetched(s, "start", view.start, 4 * ((size_t)view.slot_count + 1));
    REQUIRE(s, grid->count <= view.count && start[0] == view.index_base);
    REQUIRE(s, start[view.slot_count] - view.index_base == grid->count);
    for (uint32_t slot = 0; slot < view.slot_count; slot++) REQUIRE(s, start[slot] <= start[slot + 1]);
    require_permutation(s, note_fetched(s, "index", view.index, 4 * (size_t)grid->count), grid->count, view.index_base);
    note_fetched(s, "slot", view.slot, 4 * (size_t)grid->count);
    note_fetched(s, "positions", view.positions, (size_t)grid->count * grid->dimensions * grid->scalar_bytes);
    return grid->count;
}

static void destroy_cells(void *handle) { cellfold_cells_destroy(handle); }

const handle_kind cells_kind = {create_cells, reserve_cells, build_cells, inspect_cells, destroy_cells};

static void create_neighbors(session *s, subject *it) {
    const double cutoff = pick_width(s), skin = strikes(s, 12) ? hostile_real(s) : 0.25 * pick(s, 2) * cutoff;
    const cellfold_neighbors_options options = {or_bad_size(s, sizeof options),
                                                pick_flag(s),
                                                skin,
                                                pick_flag(s),
                                                pick_flag(s),
                                                pick_flag(s),
                                                pick_flag(s),
                                                pick_flag(s),
                                                pick_flag(s)};
    it->width = cutoff + skin, it->most = options.half;
    CALL(s, cellfold_neighbors_create(s->context, cutoff, &options, (cellfold_neighbors **)&it->handle));
}

static void reserve_neighbors(session *s, subject *it) {
    const uint64_t count = or_too_many(s, pick_count(s));
    const uint64_t pair_count = strikes(s, 50) ? UINT64_MAX >> pick(s, 8) : 20 * (uint64_t)pick_count(s);
    const cellfold_scalar scalar = pick_flag(s);
    CALL(s, cellfold_neighbors_reserve(it->handle, count, scalar, pair_count));
}

static void build_neighbors(session *s, subject *it) {
    cloud c;
    cellfold_points others;
    cellfold_neighbors_sets sets = {.size = or_bad_size(s, sizeof sets), .has_owned_count = pick_flag(s)};
    plan_cloud(s, &c, it->width);
    if (!bound_pairs(s, &c, it->width)) return;
    c.points = draw_points(s, &c, 1);
    if (sets.has_owned_count) sets.owned_count = or_too_many(s, c.count - draw(s, c.count + 1) / (1 + s->is_tame));
    if (it->most ? strikes(s, 50) : pick(s, 3) == 2) others = draw_points(s, &c, 1), sets.others = &others;
    BUILD(s, cellfold_neighbors_build(it->handle, &c.points, c.given_box, &sets));
    for (uint32_t updates = pick(s, 3); updates; updates--) {
        uint32_t stale = 2, rebuilt = 2;
        const int asks = pick(s, 2), failures = s->failures_survived;
        if (pick(s, 2)) c.points = draw_points(s, &c, 1);
        CALL(s, cellfold_neighbors_check(it->handle, &c.points, c.given_box, &sets, &stale));
        BUILD(s, cellfold_neighbors_update(it->handle, &c.points, c.given_box, &sets, asks ? &rebuilt : NULL));
        if (asks && s->status == CELLFOLD_OK && failures == s->failures_survived) REQUIRE(s, rebuilt == stale);
    }
}

/* Back ends order a row in their own ways, so the pairs are noted as a sum. */
static uint64_t inspect_neighbors(session *s, subject *it) {
    cellfold_neighbors_view view = {.size = sizeof view};
    REQUIRE(s, cellfold_neighbors_get_view(it->handle, &view) == CELLFOLD_OK);
    const uint64_t *offsets = note_fetched(s, "offsets", view.offsets, 8 * ((size_t)view.row_count + 1));
    const uint64_t base = view.index_base, count = offsets[view.row_count] - base;
    REQUIRE(s, offsets[0] == base && (view.pair_count == count || view.pair_count == CELLFOLD_PAIR_COUNT_UNKNOWN));
    const uint32_t *indices = fetch(s, view.indices, 4 * count),
                   *pairs = fetch(s, view.pairs, view.pairs ? 8 * count : 0);
    const uint32_t *images = fetch(s, view.images, view.images ? 12 * count : 0);
    uint64_t sum = 0;
    for (uint64_t row = 0; row < view.row_count; row++) {
        REQUIRE(s, offsets[row] <= offsets[row + 1] && offsets[row + 1] - base <= count);
        for (uint64_t at = offsets[row] - base; at < offsets[row + 1] - base; at++) {
            uint64_t digest = mix(row << 32 | indices[at]);
            for (int axis = 0; view.images && axis < 3; axis++) digest = mix(digest + images[3 * at + axis]);
            REQUIRE(s, !view.pairs || (pairs[2 * at] == row + base && pairs[2 * at + 1] == indices[at]));
            sum += digest;
        }
    }
    note(s, "the sum of the pairs", sum);
    return count;
}

static void destroy_neighbors(void *handle) { cellfold_neighbors_destroy(handle); }

const handle_kind neighbors_kind = {create_neighbors, reserve_neighbors, build_neighbors, inspect_neighbors,
                                    destroy_neighbors};

static void create_hilbert(session *s, subject *it) {
    static const uint32_t bits[] = {0, 0, 0, 3, 10, 30, 32, 33, 63, 64};
    const cellfold_hilbert_options options = {or_bad_size(s, sizeof options),
                                              pick_flag(s),
                                              or_unknown(s, PICK(s, bits)),
                                              pick_flag(s),
                                              pick_flag(s),
                                              pick_flag(s),
                                              pick_flag(s),
                                              or_unknown(s, 0)};
    it->most = options.key_bits ? options.key_bits : 64;
    CALL(s, cellfold_hilbert_create(s->context, &options, (cellfold_hilbert **)&it->handle));
}

static void reserve_hilbert(session *s, subject *it) {
    const uint64_t count = or_too_many(s, pick_count(s));
    CALL(s, cellfold_hilbert_reserve(it->handle, count));
}

static void encode_and_decode(session *s, subject *it) {
    const uint32_t count = pick_count(s), dimensions = 2 + pick(s, 2), given = or_unknown(s, dimensions);
    test_array cells = packed_array(s, count * dimensions, 4), keys = packed_array(s, count, it->most > 32 ? 8 : 4);
    for (uint32_t i = 0; i < count * dimensions; i++)
        set_integer(&cells, i, 4, draw(s, UINT64_C(1) << it->most / dimensions));
    if (strikes(s, 5)) set_integer(&cells, draw(s, count * dimensions), 4, UINT32_MAX);
    place(s, &cells), place(s, &keys);
    CALL(s, cellfold_hilbert_encode(it->handle, given, count, (uint32_t *)cells.in_context, keys.in_context));
    note_fetched(s, "the keys", keys.in_context, keys.bytes);
    if (strikes(s, 5)) fill_randomly(s, &keys), place(s, &keys);
    CALL(s, cellfold_hilbert_decode(it->handle, given, count, keys.in_context, (uint32_t *)cells.in_context));
    note_fetched(s, "the cells", cells.in_context, cells.bytes);
}

static void build_hilbert(session *s, subject *it) {
    cloud c;
    if (pick(s, 6) == 5) encode_and_decode(s, it);
    plan_cloud(s, &c, 1);
    if (s->is_tame && pick(s, 2)) c.shape = CLUMP;
    c.points = draw_points(s, &c, 1);
    if (pick(s, 4) == 3) BUILD(s, cellfold_hilbert_build_keys(it->handle, &c.points, c.given_box));
    BUILD(s, cellfold_hilbert_build(it->handle, &c.points, c.given_box));
}

static uint64_t inspect_hilbert(session *s, subject *it) {
    cellfold_hilbert_view view = {.size = sizeof view};
    REQUIRE(s, cellfold_hilbert_get_view(it->handle, &view) == CELLFOLD_OK);
    const uint32_t *order = note_fetched(s, "order", view.order, 4 * (size_t)view.count);
    const uint32_t *inverse = note_fetched(s, "inverse", view.inverse, 4 * (size_t)view.count);
    note_fetched(s, "keys", view.keys, (size_t)view.key_bytes * view.count);
    if (view.order) require_permutation(s, order, view.count, view.index_base);
    for (uint32_t i = 0; view.inverse && i < view.count; i++)
        REQUIRE(s, inverse[order[i] - view.index_base] == i + view.index_base);
    return view.count ? ((const cellfold_grid *)fetch(s, view.grid, sizeof(cellfold_grid)))->count : 0;
}

static void destroy_hilbert(void *handle) { cellfold_hilbert_destroy(handle); }

const handle_kind hilbert_kind = {create_hilbert, reserve_hilbert, build_hilbert, inspect_hilbert, destroy_hilbert};

enum { CHUNKS_OF_OWNED = 6 };

static void create_partition(session *s, subject *it) {
    const uint32_t method = pick(s, 3);
    cellfold_partition_options options = {or_bad_size(s, sizeof options), .array_bytes = 8};
    options.method = or_unknown(s, method == CELLFOLD_PARTITION_GPU && !s->on_gpu ? CELLFOLD_PARTITION_CPU : method);
    it->most = s->is_tame ? (1000 + 4 * s->largest_count) >> pick(s, 2) : pick_count(s);
    options.max_particles = or_too_many(s, it->most);
    if (pick(s, 3) == 2)
        options.max_bytes = or_too_many(s, 4096 + 100 * it->most), options.scratch_bytes = or_unknown(s, 0);
    if (options.max_bytes && options.method == CELLFOLD_PARTITION_GPU) options.method = 0; /* it needs megabytes */
    it->width = pick(s, 3) ? pick_width(s) : 0;
    CALL(s, cellfold_partition_create(s->context, it->width, &options, (cellfold_partition **)&it->handle));
}

typedef struct {
    cellfold_context *context;
    uint32_t *passing;
    uint64_t failing_chunk;
} chunk_copy;

static int copy_chunk(void *user, const cellfold_chunk_arrays *arrays) {
    const chunk_copy *copy = user;
    const size_t bytes = 4 * arrays->chunk->owned_count;
    return arrays->chunk->number == copy->failing_chunk ||
           cellfold_download(copy->context, arrays->from[0], bytes, copy->passing) ||
           cellfold_upload(copy->context, copy->passing, bytes, arrays->to[0]);
}

static void build_and_stream(session *s, subject *it) {
    cloud c;
    plan_cloud(s, &c, it->width);
    if (!bound_pairs(s, &c, it->width)) return;
    if (c.count > CHUNKS_OF_OWNED * it->most) c.count = CHUNKS_OF_OWNED * (uint32_t)it->most;
    c.points = draw_points(s, &c, 0);
    BUILD(s, cellfold_partition_build(it->handle, &c.points, c.given_box));
    cellfold_partition_view view = {.size = sizeof view};
    REQUIRE(s, cellfold_partition_get_view(it->handle, &view) == CELLFOLD_OK);

    const test_array from = strided_array(s, c.count, 4, 1), to = strided_array(s, c.count, 4, 1);
    const cellfold_array array = {
        or_bad_size(s, sizeof array), 4, element(&from, 0), element(&to, 0), from.stride, to.stride};
    chunk_copy copy = {s->context, step_memory(s, 4 * (size_t)c.count),
                       strikes(s, 4) ? draw(s, view.chunk_count) : UINT64_MAX};
    const uint64_t first = view.chunk_count > 20 ? view.chunk_count - 20 : 0;
    const cellfold_stream_job job = {or_bad_size(s, sizeof job), 1, &array, copy_chunk, NULL, &copy,
                                     or_too_many(s, first)};
    fill_randomly(s, &from);
    CALL(s, cellfold_partition_stream(it->handle, &c.points, &job, NULL));
    if (s->status == CELLFOLD_OK) note_bytes(s, "the streamed output", to.host, to.bytes);
}

static uint64_t inspect_partition(session *s, subject *it) {
    cellfold_partition_view view = {.size = sizeof view};
    cellfold_chunk chunk = {.size = sizeof chunk};
    uint64_t owned = 0, digest = 0;
    REQUIRE(s, cellfold_partition_get_view(it->handle, &view) == CELLFOLD_OK);
    for (uint64_t number = 0; number < view.chunk_count; number++) {
        REQUIRE(s, cellfold_partition_get_chunk(it->handle, number, &chunk) == CELLFOLD_OK);
        REQUIRE(s, chunk.owned_count && chunk.owned_count + chunk.halo_count <= view.largest_count);
        owned += chunk.owned_count, digest = mix(digest + chunk.owned_count);
        for (uint64_t at = 0; at < chunk.halo_count; at++) {
            REQUIRE(s, chunk.halo[at] < view.count);
            digest = mix(digest + chunk.halo[at]);
        }
    }
    REQUIRE(s, owned == view.count);
    note_bytes(s, "order", view.order, 8 * view.count);
    note(s, "the chunks", digest);
    return view.count;
}

static void destroy_partition(void *handle) { cellfold_partition_destroy(handle); }

const handle_kind partition_kind = {create_partition, NULL, build_and_stream, inspect_partition, destroy_partition};
