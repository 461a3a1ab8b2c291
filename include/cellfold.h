/* Cellfold: a simulation's irregular data as ordered arrays, on CPUs and NVIDIA GPUs.
 * SPDX-License-Identifier: MIT OR Apache-2.0. Generated from src/ffi by `make`; edit it there.
 *
 * What holds for every call:
 * - A call that can fail returns a cellfold_status, 0 for success; cellfold_last_error() says what went wrong.
 * - Set a struct's `size` to its sizeof and leave the fields that you do not need zero. The call copies the struct.
 * - Structs, handles and results returned through a pointer are in host memory. Arrays are in *context memory*
 *   unless marked host: ordinary memory for a CPU context, memory that the GPU can reach for a CUDA one.
 * - Your arrays stay yours. On a CUDA context a call enqueues work on the context's stream and returns, unless it says
 *   that it waits, so keep the arrays valid until the stream has passed that work.
 * - One thread uses a context, and the handles made from it, at a time. Destroy them in any order. */

#ifndef CELLFOLD_H
#define CELLFOLD_H

#include <stddef.h>
#include <stdint.h>

#define CELLFOLD_VERSION_MAJOR 0
#define CELLFOLD_VERSION_MINOR 1
#define CELLFOLD_VERSION_PATCH 0

/**
 * A view's `pair_count` after a call that did not wait for the GPU. A kernel finds the number in `offsets`.
 */
#define CELLFOLD_PAIR_COUNT_UNKNOWN 18446744073709551615ull

/**
 * The list and the rank of a node that no head reaches.
 */
#define CELLFOLD_UNLISTED 4294967295

/**
 * The index that stands for NULL when indices count from 0. When they count from 1 it is 0.
 */
#define CELLFOLD_NO_NODE 4294967295

/**
 * The version of `cellfold_grid` and of the rule that finds a point's slot. The visitor checks it.
 */
#define CELLFOLD_LAYOUT_VERSION 1

/**
 * No result: nothing was built yet, or the last build failed.
 */
#define CELLFOLD_GRID_EMPTY 0

/**
 * Cell (x, y, z) has slot `x + cells[0] * (y + cells[1] * z)`.
 */
#define CELLFOLD_GRID_DENSE 1

/**
 * Blocks of 4 cells a side are hashed onto slots. Distant cells may share a slot; cells up to 3 apart never do.
 */
#define CELLFOLD_GRID_HASHED 2

/**
 * The caller gave cell ids, so there is no geometry.
 */
#define CELLFOLD_GRID_IDS 3

/**
 * A cell list: particles grouped by the cell that they lie in. It owns its result and its scratch.
 */
typedef struct cellfold_cells cellfold_cells;

/**
 * Where work runs and arrays live: the CPU, or one GPU and a stream. The same calls work on both.
 */
typedef struct cellfold_context cellfold_context;

/**
 * One rank's share of particles that are spread over many: it cuts the Hilbert curve into a piece for each rank, moves
 * particles to their owners, and fills halos. `cellfold/mpi.h` makes one from an MPI communicator.
 *
 * A call marked *collective* is made by all ranks in the same order, and waits. It succeeds on all, or fails on all with
 * the same status and message and with your arrays as they were. Only a NULL `domain`, and a failure of the transport
 * itself, stay on their own rank.
 */
typedef struct cellfold_domain cellfold_domain;

/**
 * Keys along a space-filling curve, and the order that they put points in. It owns its result and its scratch.
 */
typedef struct cellfold_hilbert cellfold_hilbert;

/**
 * Turns index lists into arrays, and arrays into index lists. It owns its result and its scratch.
 */
typedef struct cellfold_lists cellfold_lists;

/**
 * A neighbor list: for each particle, the others within a cutoff. It owns its result and its scratch.
 */
typedef struct cellfold_neighbors cellfold_neighbors;

/**
 * Particles in host memory, split into compact chunks that each fit a budget with their halo. It owns its result, and
 * the memory that chunks are streamed through.
 */
typedef struct cellfold_partition cellfold_partition;

/**
 * Lists the nodes of pointer lists, and copies their fields to arrays and back. It owns its result and its scratch.
 */
typedef struct cellfold_pointer_lists cellfold_pointer_lists;

/**
 * The scratch for reorderings. It keeps no result.
 */
typedef struct cellfold_reorderer cellfold_reorderer;

/**
 * The scratch for sorts. It keeps no result, so one sorter serves any number of arrays.
 */
typedef struct cellfold_sorter cellfold_sorter;

/**
 * Mirrors structs in host memory that point at each other: as a copy in context memory whose pointers are valid there,
 * or as separate arrays with indices in place of pointers. Cycles, shared nodes and NULL are fine. It owns its result.
 */
typedef struct cellfold_structure cellfold_structure;

/**
 * `CELLFOLD_OK` or a `CELLFOLD_ERROR_*` value. Handles stay usable after any error but `CELLFOLD_ERROR_FATAL`.
 */
typedef int32_t cellfold_status;

/**
 * One piece of a parallel loop.
 */
typedef void (*cellfold_task)(size_t index, void *data);

/**
 * Your scheduler. It calls `task(i, data)` once for each `i` below `count`, on any threads and in any order, and
 * returns when all have returned. `cellfold/openmp.h` has one.
 */
typedef void (*cellfold_parallel_for)(void *user, size_t count, cellfold_task task, void *data);

/**
 * Where a point outside a given open box goes. One exactly on a face is inside.
 */
typedef uint32_t cellfold_outside;

/**
 * Options of a cell list.
 */
typedef struct cellfold_cells_options {
    uint32_t size;
    /**
     * 0 or 1: where the values in `start`, `index`, `slot` and your cell ids count from.
     */
    uint32_t index_base;
    /**
     * The number of cells along each box vector, at most 2e9 in all; a 0 beside other counts is 1. Cell (x, y, z) then
     * always has slot `x + cell_counts[0] * (y + cell_counts[1] * z)`. All zero: the width sets the cells.
     */
    uint32_t cell_counts[3];
    /**
     * A `CELLFOLD_OUTSIDE_*` value.
     */
    cellfold_outside outside;
    /**
     * 1 to get the view's `positions`, which the visitor's distances need.
     */
    uint32_t keep_positions;
    /**
     * 1 to get the view's `slot`.
     */
    uint32_t keep_slots;
    /**
     * NULL, or a word in context memory that outlives the list. Each build reads it when it runs, also from a CUDA
     * graph, and takes only that many of the particles that it was given.
     */
    const uint32_t *live_count;
    /**
     * NULL, or a word like `live_count`. While it is not zero a build does nothing, provided that the last one
     * succeeded with the same count, slot count, scalar and dimensions.
     */
    const uint32_t *skip;
} cellfold_cells_options;

/**
 * The type of an array's elements.
 */
typedef uint32_t cellfold_scalar;

/**
 * Positions, read in place: xyz triples, `float4`, separate arrays, or fields of your own struct.
 */
typedef struct cellfold_points {
    uint32_t size;
    /**
     * `CELLFOLD_F32` or `CELLFOLD_F64`.
     */
    cellfold_scalar scalar;
    /**
     * At most 4,000,000,000. With none, the pointers may be NULL.
     */
    uint64_t count;
    /**
     * The first point's x, in context memory, aligned for its type.
     */
    const void *x;
    /**
     * The first point's y.
     */
    const void *y;
    /**
     * The first point's z, or NULL in 2D.
     */
    const void *z;
    /**
     * Bytes from one point to the next; it may be negative, and is below 2^31. 0 means packed: xyz triples, xy
     * pairs, or separate arrays.
     */
    ptrdiff_t stride;
} cellfold_points;

/**
 * A box of any shape but a flat one. Points may lie anywhere: outside it, unwrapped, or exactly on a face.
 * In 2D only x and y of the origin and of the first two vectors count.
 */
typedef struct cellfold_box {
    uint32_t size;
    /**
     * 1 where the box repeats along that vector, 0 where it is open.
     */
    uint32_t periodic[3];
    /**
     * The corner that the vectors start from.
     */
    double origin[3];
    /**
     * A vector a row. An open axis whose vector is zero is fitted to the points, at right angles to the others.
     */
    double vectors[3][3];
} cellfold_box;

/**
 * One of a grid's three directions. A point lies `(normal . position - offset) * scale` cells along it.
 */
typedef struct cellfold_grid_axis {
    /**
     * The box vector; zero where the grid was fitted to the points.
     */
    double vector[3];
    /**
     * The unit normal of the two faces that this axis crosses.
     */
    double normal[3];
    /**
     * Where the lower face lies along the normal.
     */
    double offset;
    /**
     * The distance between the faces; 0 while they are not yet fitted.
     */
    double height;
    /**
     * Cells per unit length, rounded up; then rounded down, for points below `offset`. So a point exactly on a face
     * of a cell belongs to the cell above it.
     */
    double scale[2];
    /**
     * How many cells to either side the visitor looks.
     */
    double reach;
    /**
     * The number of cells; 0 if the axis has no ends, as a fitted axis of a hashed grid has none.
     */
    int64_t cells;
    /**
     * 1 if the axis is periodic.
     */
    uint32_t periodic;
    /**
     * 1 if the faces come from the points and not from a box.
     */
    uint32_t fitted;
} cellfold_grid_axis;

/**
 * A built grid, in context memory. Read it through `cellfold/grid.h` and `cellfold/visit.h`.
 */
typedef struct cellfold_grid {
    struct cellfold_grid_axis axes[3];
    /**
     * A `CELLFOLD_GRID_*` value.
     */
    uint32_t layout;
    /**
     * The particles in the result: the live count, or 0 after a failed build.
     */
    uint32_t count;
    /**
     * The count that the build was given.
     */
    uint32_t capacity;
    /**
     * As in the view.
     */
    uint32_t slot_count;
    /**
     * How many of the slots cells map to. The others are empty, but for the bucket of outside points.
     */
    uint32_t cell_slots;
    /**
     * 1 if points outside an open box go to the last slot.
     */
    uint32_t has_outside_slot;
    /**
     * 2 or 3.
     */
    uint32_t dimensions;
    /**
     * The bytes of one coordinate.
     */
    uint32_t scalar_bytes;
} cellfold_grid;

/**
 * A cell list's result. The arrays are in context memory and belong to the list; each build overwrites them. They move
 * only when a build or a reserve is larger than any before. A kernel can take the view by value.
 */
typedef struct cellfold_cells_view {
    uint32_t size;
    /**
     * The library's `CELLFOLD_LAYOUT_VERSION`.
     */
    uint32_t layout_version;
    /**
     * The count that the build was given. With a live count, or after a kernel found bad data, the result holds only
     * `grid->count` particles.
     */
    uint32_t count;
    /**
     * The number of slots, which follows from the build's arguments alone. With a width it is at most
     * `2 * count + 2049`, and cells are hashed onto slots when they outnumber them.
     */
    uint32_t slot_count;
    /**
     * As in the options.
     */
    uint32_t index_base;
    /**
     * The type of `positions`.
     */
    cellfold_scalar scalar;
    /**
     * `slot_count + 1` entries. Slot `s` holds entries `start[s]` up to `start[s + 1]` of `index` and `positions`.
     */
    const uint32_t *start;
    /**
     * The particles, slot by slot, ascending within each.
     */
    const uint32_t *index;
    /**
     * NULL, or each particle's slot, in your order.
     */
    const uint32_t *slot;
    /**
     * NULL, or the positions in the order of `index`, as packed xyz triples or xy pairs. A point outside the box on a
     * periodic axis is moved in by whole box vectors, in double and rounded once; all others keep their bits.
     */
    const void *positions;
    /**
     * The grid's description.
     */
    const struct cellfold_grid *grid;
} cellfold_cells_view;

/**
 * Options of a neighbor list.
 */
typedef struct cellfold_neighbors_options {
    uint32_t size;
    /**
     * 0 or 1: where the values in `offsets`, `indices` and `pairs` count from.
     */
    uint32_t index_base;
    /**
     * The list holds the pairs closer than the cutoff plus this, so that an update can keep it while particles move.
     */
    double skin;
    /**
     * 1 to list each pair once, in the row of its lower index. Of a particle's own images, those whose first nonzero
     * component is positive are listed.
     */
    uint32_t half;
    /**
     * 1 to have each row ascend by index.
     */
    uint32_t sorted;
    /**
     * 1 to get the view's `images`. With a skin, `keep_vectors` and `keep_distances` imply it.
     */
    uint32_t keep_images;
    /**
     * 1 to get the view's `vectors`.
     */
    uint32_t keep_vectors;
    /**
     * 1 to get the view's `distances`.
     */
    uint32_t keep_distances;
    /**
     * 1 to get the view's `pairs`.
     */
    uint32_t keep_pairs;
} cellfold_neighbors_options;

/**
 * Which particles get rows, and which are neighbors. By default every point is both.
 */
typedef struct cellfold_neighbors_sets {
    uint32_t size;
    /**
     * 1 if `owned_count` applies.
     */
    uint32_t has_owned_count;
    /**
     * Only this many of the first points get rows; the rest are ghosts. A half list has every pair of an owned
     * particle and a ghost, in the owned one's row, and no pair of two ghosts.
     */
    uint64_t owned_count;
    /**
     * NULL, or a second set with the points' scalar and dimensions. Neighbors then come from it alone, and `indices`
     * count within it. Not for a half list.
     */
    const struct cellfold_points *others;
} cellfold_neighbors_sets;

/**
 * A neighbor list's result. The arrays are in context memory and belong to the list. A rebuild overwrites them.
 * Without reserved room it may move them, so get the view again after one. Arrays that were not asked for are NULL;
 * those of a list with no entries may be.
 */
typedef struct cellfold_neighbors_view {
    uint32_t size;
    /**
     * The number of rows.
     */
    uint32_t row_count;
    /**
     * As in the options.
     */
    uint32_t index_base;
    /**
     * The type of `vectors` and `distances`, which is that of the points.
     */
    cellfold_scalar scalar;
    /**
     * The number of entries in all rows, or `CELLFOLD_PAIR_COUNT_UNKNOWN`.
     */
    uint64_t pair_count;
    /**
     * `row_count + 1` values. Particle `i` has entries `offsets[i]` up to `offsets[i + 1]` of the arrays below.
     */
    const uint64_t *offsets;
    /**
     * The neighbor `j` of each entry.
     */
    const uint32_t *indices;
    /**
     * Three for each entry, also in 2D: its vector is `x[j] - x[i] + image . box.vectors`, for the positions as given.
     */
    const int32_t *images;
    /**
     * Three for each entry, also in 2D.
     */
    const void *vectors;
    /**
     * One for each entry.
     */
    const void *distances;
    /**
     * `i` and `j` for each entry.
     */
    const uint32_t *pairs;
    /**
     * A word that is 1 if the last build or update searched, and 0 if it kept the list.
     */
    const uint32_t *rebuilt;
    /**
     * A word that is 1 if the last search found more entries than were reserved, and so left every row empty.
     */
    const uint32_t *out_of_room;
    /**
     * The number of entries that the last search found.
     */
    const uint64_t *pairs_needed;
} cellfold_neighbors_view;

/**
 * A space-filling curve. `cellfold/hilbert.h` gives the same keys to your own code.
 */
typedef uint32_t cellfold_curve;

/**
 * Options of keys and orders.
 */
typedef struct cellfold_hilbert_options {
    uint32_t size;
    /**
     * A `CELLFOLD_CURVE_*` value.
     */
    cellfold_curve curve;
    /**
     * 3 to 64: keys get `key_bits / dimensions` levels, and are `uint32_t` up to 32 and `uint64_t` above. The order is
     * then just their stable sort. 0 is 64, and wherever over 32 points share a key, as beside a far outlier, the order
     * goes on along a curve fitted to those points.
     */
    uint32_t key_bits;
    /**
     * 1 to cut every axis of the box into 2^levels cells. With 0 only the longest is, and the cells are cubes.
     */
    uint32_t stretch;
    /**
     * 0 or 1: where `order` and `inverse` count from.
     */
    uint32_t index_base;
    /**
     * 1 to get the view's `keys` with an order.
     */
    uint32_t keep_keys;
    /**
     * 1 to get the view's `inverse`.
     */
    uint32_t keep_inverse;
    /**
     * Leave it 0.
     */
    uint32_t reserved;
} cellfold_hilbert_options;

/**
 * The last build's result. The arrays are in context memory and belong to the handle; each build overwrites them. They
 * move only when a build or a reserve is larger than any before. A kernel can take the view by value.
 */
typedef struct cellfold_hilbert_view {
    uint32_t size;
    /**
     * The number of points; 0 if nothing was built or the build failed.
     */
    uint32_t count;
    /**
     * The cube of the curve has 2^levels cells a side.
     */
    uint32_t levels;
    /**
     * 4 or 8.
     */
    uint32_t key_bytes;
    /**
     * As in the options.
     */
    uint32_t index_base;
    /**
     * Always 0.
     */
    uint32_t reserved;
    /**
     * NULL, or each point's key, in your order.
     */
    const void *keys;
    /**
     * NULL, or the points along the curve: `new[i] = old[order[i]]`. Points that nothing tells apart keep their order.
     */
    const uint32_t *order;
    /**
     * NULL, or each point's place in `order`.
     */
    const uint32_t *inverse;
    /**
     * NULL, or the cells' description, for `cellfold_hilbert_locate`.
     */
    const struct cellfold_grid *grid;
} cellfold_hilbert_view;

/**
 * An order from anywhere, such as a Hilbert view's `order`, a cell list's `index` or an argsort:
 * `new[i] = old[entries[i]]`. Entries may repeat only if it is applied forward, to separate outputs, with no lists.
 */
typedef struct cellfold_order {
    uint32_t size;
    /**
     * 4 or 8; 0 is 4.
     */
    uint32_t entry_bytes;
    /**
     * The number of entries, at most 4,000,000,000.
     */
    uint64_t count;
    /**
     * Packed, in context memory.
     */
    const void *entries;
    /**
     * The number of elements that the entries pick among; 0 is `count`. Another number needs separate outputs.
     */
    uint64_t source_count;
    /**
     * 0 or 1: where the entries count from.
     */
    uint32_t index_base;
    /**
     * 1 to undo the order: `new[entries[i]] = old[i]`. Elements of `new` that no entry picks keep their bytes.
     */
    uint32_t inverse;
} cellfold_order;

/**
 * An array to move: a plain one, whole structs, or one field of each. It is in context memory, at any alignment.
 */
typedef struct cellfold_array {
    uint32_t size;
    /**
     * The size of an element, from 1 to 2^30.
     */
    uint32_t element_bytes;
    /**
     * The first old element. It is written only if `to` is the same or a list lies in it.
     */
    const void *from;
    /**
     * The first new element: `from` itself to move in place, or else apart from every other array of the call.
     */
    void *to;
    /**
     * Bytes from one old element to the next; it may be negative. 0 means packed.
     */
    ptrdiff_t from_stride;
    /**
     * Likewise for the new elements. In place it is `from_stride`, or 0.
     */
    ptrdiff_t to_stride;
} cellfold_array;

/**
 * Stored indices of elements, in context memory: bonds, angles, a mesh's elements, or a `next` field of a struct.
 */
typedef struct cellfold_index_list {
    uint32_t size;
    /**
     * 4 or 8, signed or not; 0 is 4.
     */
    uint32_t index_bytes;
    /**
     * The number of records, at most 4,000,000,000.
     */
    uint64_t count;
    /**
     * The first record's first index, aligned for its size.
     */
    void *indices;
    /**
     * Bytes from one record to the next; it may be negative. 0 means packed.
     */
    ptrdiff_t stride;
    /**
     * The value that points nowhere, such as -1, or 0 with base 1. It stays, and replaces the indices of elements that
     * the order leaves out.
     */
    int64_t none;
    /**
     * 1 if `none` is set.
     */
    uint32_t has_none;
    /**
     * The adjacent indices in a record, such as 2 for a bond, up to 65536; 0 is 1.
     */
    uint32_t width;
    /**
     * 0 or 1: where these indices count from.
     */
    uint32_t index_base;
    /**
     * Leave it 0.
     */
    uint32_t reserved;
} cellfold_index_list;

/**
 * What to sort, and where to. The arrays are in context memory, packed, and aligned for their elements. An output may
 * be the very array that it replaces, which sorts in place; any other overlap with an output is an error.
 */
typedef struct cellfold_sort {
    uint32_t size;
    /**
     * Any `cellfold_scalar`. Floats follow IEEE total order: -NaN, -inf, ..., -0, +0, ..., +inf, +NaN.
     */
    cellfold_scalar key_type;
    /**
     * The length of every array, at most 4,000,000,000. With 0, the pointers may be NULL.
     */
    uint64_t count;
    /**
     * The keys.
     */
    const void *keys;
    /**
     * Gets the sorted keys. May be NULL if `sorted_values` or `order` is all that you want.
     */
    void *sorted_keys;
    /**
     * NULL, or a value for each key, of `value_bytes` each.
     */
    const void *values;
    /**
     * Gets the values in the order of the sorted keys.
     */
    void *sorted_values;
    /**
     * NULL, or gets the argsort: `sorted_keys[i]` is `keys[order[i] - index_base]`. Not together with values.
     */
    uint32_t *order;
    /**
     * 4 or 8 with values, and otherwise 0.
     */
    uint32_t value_bytes;
    /**
     * 1 to put the greatest key first. Equal keys keep their order in either direction.
     */
    uint32_t descending;
    /**
     * 1 if `key_bits` is set.
     */
    uint32_t has_key_bits;
    /**
     * Promises that every key is an integer from 0 to 2^key_bits - 1, which saves work; one that is not is an error.
     * The type's full width promises nothing.
     */
    uint32_t key_bits;
    /**
     * 0 or 1: where `order` and the segments' offsets count from.
     */
    uint32_t index_base;
    /**
     * Leave it 0.
     */
    uint32_t reserved;
} cellfold_sort;

/**
 * Runs of adjacent keys, each sorted on its own. Give `length`, or else `offsets`, `offset_type` and `count`.
 */
typedef struct cellfold_segments {
    uint32_t size;
    /**
     * `CELLFOLD_U32`, `CELLFOLD_U64`, `CELLFOLD_I32` or `CELLFOLD_I64`.
     */
    cellfold_scalar offset_type;
    /**
     * The number of segments, at most 4,000,000,000. With `length` it may be left 0.
     */
    uint64_t count;
    /**
     * `count + 1` offsets in context memory that never descend, such as a cell list's `start`. Segment `s` is the keys
     * from `offsets[s]` up to `offsets[s + 1]`. Keys before the first segment or after the last keep their places.
     */
    const void *offsets;
    /**
     * The length of every segment, which divides the number of keys.
     */
    uint64_t length;
} cellfold_segments;

/**
 * Options of a `cellfold_lists`.
 */
typedef struct cellfold_lists_options {
    uint32_t size;
    /**
     * 1 to get the view's `list`.
     */
    uint32_t keep_lists;
    /**
     * 1 to get the view's `rank`.
     */
    uint32_t keep_ranks;
} cellfold_lists_options;

/**
 * Singly linked lists whose links are indices into one pool of nodes, such as the `head` and `next` of a cell list.
 */
typedef struct cellfold_links {
    uint32_t size;
    /**
     * The type of `next` and `heads`: `CELLFOLD_I32`, `CELLFOLD_U32`, `CELLFOLD_I64` or `CELLFOLD_U64`.
     */
    cellfold_scalar scalar;
    /**
     * The nodes in the pool, at most 4,000,000,000.
     */
    uint64_t count;
    /**
     * The first node's link, in context memory. Only `cellfold_lists_link` writes it.
     */
    void *next;
    /**
     * Bytes from one node's link to the next one's; it may be negative. 0 means packed.
     */
    ptrdiff_t next_stride;
    /**
     * The number of heads, at most 4,000,000,000.
     */
    uint64_t list_count;
    /**
     * Each list's first node, or `end` for an empty list; in context memory. Only `cellfold_lists_link` writes it.
     */
    void *heads;
    /**
     * As `next_stride`.
     */
    ptrdiff_t heads_stride;
    /**
     * The link that ends a list, usually -1 with base 0 and 0 with base 1. For an unsigned type -1 is its largest
     * value. If it is a node's index, that node is in no list.
     */
    int64_t end;
    /**
     * 0 or 1: the index of the first node. Results and messages count nodes, lists, ranks and offsets from it too.
     */
    uint32_t index_base;
    /**
     * Leave it 0.
     */
    uint32_t reserved;
} cellfold_links;

/**
 * Lists as arrays. The arrays are in context memory and belong to the handle; each flatten overwrites them. They move
 * only when a flatten or a reserve is larger than any before. A kernel can take the view by value.
 */
typedef struct cellfold_lists_view {
    uint32_t size;
    /**
     * As in the links.
     */
    uint32_t index_base;
    /**
     * The nodes in the pool.
     */
    uint64_t count;
    /**
     * One word: the number of lists. `cellfold_lists_get_counts` brings it to the host.
     */
    const uint32_t *list_count;
    /**
     * One word: the number of nodes in the lists, and so in `order`.
     */
    const uint32_t *listed_count;
    /**
     * An entry for each list, and one more. List `l` holds entries `start[l]` up to `start[l + 1]` of `order`.
     */
    const uint32_t *start;
    /**
     * The nodes, list by list, each list from its head to its tail.
     */
    const uint32_t *order;
    /**
     * NULL, or the list of each node in the pool, or `CELLFOLD_UNLISTED`.
     */
    const uint32_t *list;
    /**
     * NULL, or each node's place in its list, or `CELLFOLD_UNLISTED`.
     */
    const uint32_t *rank;
} cellfold_lists_view;

/**
 * Lists of your own structs, linked by pointers. All of it is in host memory, on either kind of context. Of a doubly
 * linked list, describe one direction.
 */
typedef struct cellfold_pointer_links {
    uint32_t size;
    /**
     * 0: each head points to a list's first node, and NULL ends the list. 1: each head points to a list's sentinel,
     * and the list ends when it comes back there. Only a sentinel's `next` is read, so it need not be a whole node.
     */
    uint32_t circular;
    /**
     * 0 or 1: where `start`, and the lists in messages, count from.
     */
    uint32_t index_base;
    /**
     * The `sizeof` of a node.
     */
    uint32_t node_bytes;
    /**
     * The `offsetof` of the pointer to the next node.
     */
    size_t next_offset;
    /**
     * Where in a node the heads and links point: 0 for its start, or the `offsetof` of the member that chains an
     * intrusive list.
     */
    size_t link_offset;
    /**
     * The number of lists, at most 4,000,000,000.
     */
    uint64_t list_count;
    /**
     * The address of the first list's head, which is itself a pointer.
     */
    const void *heads;
    /**
     * Bytes from one head to the next; it may be negative. 0 means an array of pointers.
     */
    ptrdiff_t heads_stride;
    /**
     * The number of arrays that hold all the nodes, such as one pool, or 0 if nodes may lie anywhere. With blocks,
     * each pointer is checked before it is followed, and even one list is walked in parallel; the `next` of every node
     * in them is read. Without blocks a dangling pointer cannot be detected: it is followed, as your own code would.
     */
    size_t block_count;
    /**
     * The first node of each block. A sentinel may lie inside the blocks or outside.
     */
    void *const *blocks;
    /**
     * The number of nodes in each block.
     */
    const uint64_t *block_lengths;
} cellfold_pointer_links;

/**
 * A field of your struct, and the array that holds it for every node.
 */
typedef struct cellfold_field {
    uint32_t size;
    /**
     * The field's `sizeof`. Adjacent fields, such as x, y and z, may be taken as one.
     */
    uint32_t bytes;
    /**
     * The field's `offsetof`.
     */
    size_t offset;
    /**
     * Your array, in context memory, with `bytes` bytes for each node.
     */
    void *array;
} cellfold_field;

/**
 * Pointer lists as arrays. The arrays belong to the handle, and hold until its next flatten.
 */
typedef struct cellfold_pointer_lists_view {
    uint32_t size;
    /**
     * As in the links.
     */
    uint32_t index_base;
    uint64_t list_count;
    /**
     * The nodes in all the lists, without sentinels.
     */
    uint64_t count;
    /**
     * `list_count + 1` entries in context memory. List `l` holds entries `start[l]` up to `start[l + 1]` of `nodes`
     * and of each field's array.
     */
    const uint32_t *start;
    /**
     * The same entries in host memory.
     */
    const uint32_t *host_start;
    /**
     * In host memory: the address of each node's struct, list by list, each list from its head to its tail.
     */
    void *const *nodes;
} cellfold_pointer_lists_view;

/**
 * A pointer, or an array of pointers, from your struct to others of its type.
 */
typedef struct cellfold_pointer_field {
    uint32_t size;
    /**
     * The number of pointers; 0 means 1.
     */
    uint32_t count;
    /**
     * The field's `offsetof`, a multiple of 8.
     */
    size_t offset;
    /**
     * The byte of a node that they point at: 0, or for an intrusive link the `offsetof` of that member.
     */
    size_t target_offset;
} cellfold_pointer_field;

/**
 * Your struct. Pointers that it does not list are plain bytes, and stay as they are.
 */
typedef struct cellfold_node_layout {
    uint32_t size;
    /**
     * 0 or 1: the index of the first node, in the arrays and in messages.
     */
    uint32_t index_base;
    /**
     * The struct's `sizeof`, at most 2^30.
     */
    size_t node_bytes;
    /**
     * In host memory.
     */
    const struct cellfold_pointer_field *pointers;
    /**
     * The number of entries in `pointers`, at most 4096.
     */
    size_t pointer_count;
} cellfold_node_layout;

/**
 * Where your nodes are: give blocks or roots. All of it is host memory. At most 4,000,000,000 nodes.
 */
typedef struct cellfold_structure_nodes {
    uint32_t size;
    /**
     * The nodes in each block, if `block_lengths` is NULL; 0 means 1.
     */
    uint32_t block_length;
    /**
     * The first node of each block, an array of nodes. Nodes are numbered through the blocks in this order. Every
     * pointer must be NULL or lead into a block, which is checked; give a sentinel a block of its own.
     */
    void *const *blocks;
    /**
     * NULL, or the nodes in each block.
     */
    const uint64_t *block_lengths;
    size_t block_count;
    /**
     * Nodes, or NULL, from which all others are found and numbered, breadth first and by ascending offset. Every
     * pointer is followed, so A DANGLING OR UNINITIALIZED POINTER CANNOT BE DETECTED and may crash the program. Nodes
     * that were neighbors in an array need not be so in the result.
     */
    void *const *roots;
    size_t root_count;
} cellfold_structure_nodes;

/**
 * A structure's result, which you may change. It holds until the next copy or split, and what the handle owns moves only
 * when that is larger than any before.
 */
typedef struct cellfold_structure_view {
    uint32_t size;
    /**
     * As in the layout.
     */
    uint32_t index_base;
    /**
     * The number of nodes.
     */
    uint64_t count;
    /**
     * After a copy, an array of your structs in context memory; otherwise NULL.
     */
    void *nodes;
    /**
     * After a split, a table in host memory with each field's array, which is in context memory; otherwise NULL.
     */
    void *const *arrays;
    /**
     * The number of fields that were split.
     */
    size_t array_count;
} cellfold_structure_view;

/**
 * What passes over the particles to partition them. The result is the same.
 */
typedef uint32_t cellfold_partition_method;

/**
 * The budget of a partition. Set `max_particles`, `max_bytes` or both.
 */
typedef struct cellfold_partition_options {
    uint32_t size;
    cellfold_partition_method method;
    /**
     * The most particles in a chunk, its halo included. It is never over 4,000,000,000.
     */
    uint64_t max_particles;
    /**
     * The most context memory for a stream: two chunks' positions, indices and arrays, and your scratch for one.
     */
    uint64_t max_bytes;
    /**
     * For `max_bytes`: the element sizes of all the inputs and outputs that you will stream, added up.
     */
    uint32_t array_bytes;
    /**
     * For `max_bytes`: what your callback takes for each particle of a chunk, such as a neighbor list.
     */
    uint32_t scratch_bytes;
} cellfold_partition_options;

/**
 * A partition's result. It is in host memory, belongs to the partition, and holds until the next build.
 */
typedef struct cellfold_partition_view {
    uint32_t size;
    /**
     * The one that the build took, or 0 if the result is empty.
     */
    cellfold_partition_method method;
    /**
     * The number of particles.
     */
    uint64_t count;
    uint64_t chunk_count;
    /**
     * The particles in all halos.
     */
    uint64_t halo_count;
    /**
     * The particles in the largest chunk, its halo included.
     */
    uint64_t largest_count;
    /**
     * `count` indices from 0: each chunk's owned particles in turn.
     */
    const uint64_t *order;
    /**
     * After a build whose budget was too small, a `max_particles` that works. Otherwise 0.
     */
    uint64_t needed_particles;
    /**
     * Likewise a `max_bytes`.
     */
    uint64_t needed_bytes;
} cellfold_partition_view;

/**
 * One chunk of a partition. Its arrays are in host memory, and hold as the view does. Indices count from 0.
 */
typedef struct cellfold_chunk {
    uint32_t size;
    /**
     * The number of runs that make up `halo`. Each has one periodic image.
     */
    uint32_t run_count;
    /**
     * Its place among the chunks, from 0.
     */
    uint64_t number;
    /**
     * Never 0.
     */
    uint64_t owned_count;
    uint64_t halo_count;
    /**
     * The owned particles, ascending.
     */
    const uint64_t *owned;
    /**
     * Every other particle, and every periodic image, within the halo distance of an owned one, and some that are a
     * little further. Each run ascends.
     */
    const uint64_t *halo;
    /**
     * Where each run ends in `halo`.
     */
    const uint64_t *run_ends;
    /**
     * Three for each run: its particles lie at their positions wrapped into the box, plus `image . box.vectors`.
     */
    const int32_t *run_images;
    /**
     * The lower corner of a box along x, y and z that holds the owned particles, once they are wrapped.
     */
    double low[3];
    /**
     * Its upper corner.
     */
    double high[3];
} cellfold_chunk;

/**
 * A chunk in context memory, for the length of one callback and of the work that it enqueues. Each array has
 * `points->count` packed elements and is aligned to 32 bytes: the owned particles, and then the halo.
 */
typedef struct cellfold_chunk_arrays {
    uint32_t size;
    /**
     * The length of `from` and of `to`.
     */
    uint32_t array_count;
    /**
     * Its number, counts and bounds.
     */
    const struct cellfold_chunk *chunk;
    /**
     * Wrapped into the box, with periodic images shifted, so use them with no box.
     */
    const struct cellfold_points *points;
    /**
     * Each particle's index in the host arrays, from 0.
     */
    const uint64_t *indices;
    /**
     * A host array with the chunk's part of each input, or NULL where an array has no `from`.
     */
    const void *const *from;
    /**
     * Likewise for the outputs, which start as zeros. Only the owned particles' results go back.
     */
    void *const *to;
    /**
     * The context's stream, on which the arrays are ready and the results are awaited. NULL on a CPU context.
     */
    void *stream;
} cellfold_chunk_arrays;

/**
 * Works on one chunk, or enqueues that work. It returns 0, or anything else to stop the stream.
 */
typedef int (*cellfold_chunk_callback)(void *user, const struct cellfold_chunk_arrays *arrays);

/**
 * Hears that `done` of the `total` particles have their results in the host arrays. It returns 0, or anything else to
 * cancel the stream.
 */
typedef int (*cellfold_progress_callback)(void *user, uint64_t done, uint64_t total);

/**
 * What a stream moves and calls.
 */
typedef struct cellfold_stream_job {
    uint32_t size;
    /**
     * At most 4096.
     */
    uint32_t array_count;
    /**
     * Here their elements are in host memory, one for each point. `from` is an input and `to` an output; either may be
     * NULL. An output overlaps neither the points nor another array, but they may be fields of the same structs.
     */
    const struct cellfold_array *arrays;
    /**
     * Required.
     */
    cellfold_chunk_callback process;
    /**
     * NULL, or called after each chunk.
     */
    cellfold_progress_callback progress;
    /**
     * The first argument of both.
     */
    void *user;
    /**
     * The chunk to start with, to resume a stream that stopped.
     */
    uint64_t first_chunk;
} cellfold_stream_job;

/**
 * How a transport combines values.
 */
typedef uint32_t cellfold_reduction;

/**
 * Moves bytes between ranks. `cellfold/mpi.h` fills it for MPI. The callbacks run on the thread that called the
 * domain, take host memory, and return 0 for success; any other value gives `CELLFOLD_ERROR_FATAL`.
 */
typedef struct cellfold_transport {
    uint32_t size;
    /**
     * Below `rank_count`.
     */
    uint32_t rank;
    /**
     * At least 1.
     */
    uint32_t rank_count;
    /**
     * Leave it 0.
     */
    uint32_t reserved;
    /**
     * Passed to each callback.
     */
    void *user;
    /**
     * Replaces each value by its sum or its greatest over all ranks.
     */
    int (*reduce)(void *user, cellfold_reduction how, int64_t *values, uint32_t count);
    /**
     * Gives `sent[r]` to each rank `r`, and sets `received[r]` to what that rank gave this one.
     */
    int (*all_to_all)(void *user, const uint64_t *sent, uint64_t *received);
    /**
     * Starts to send to another rank, without waiting for it, and sets `request` for `wait`.
     */
    int (*send)(void *user, uint32_t peer, const void *data, uint32_t bytes, uint64_t *request);
    /**
     * Likewise starts to receive the peer's next message, which has exactly this size.
     */
    int (*receive)(void *user, uint32_t peer, void *data, uint32_t bytes, uint64_t *request);
    /**
     * Finishes one request. The others must go on meanwhile.
     */
    int (*wait)(void *user, uint64_t request);
    /**
     * NULL, or called once when the domain is destroyed, or when creating it fails with a well-formed transport.
     */
    void (*release)(void *user);
} cellfold_transport;

/**
 * Options of a domain, the same on all ranks.
 */
typedef struct cellfold_domain_options {
    uint32_t size;
    /**
     * The most bytes in one message, from 8 to 2^30; 0 is 2^30. More than that travels in several.
     */
    uint32_t message_bytes;
} cellfold_domain_options;

/**
 * What each point costs, in any unit: finite and not negative.
 */
typedef struct cellfold_weights {
    uint32_t size;
    /**
     * `CELLFOLD_F32` or `CELLFOLD_F64`.
     */
    cellfold_scalar scalar;
    /**
     * The first point's weight, in host memory, aligned for its type. It may be NULL with no points.
     */
    const void *first;
    /**
     * Bytes from one weight to the next; it may be negative. 0 means packed.
     */
    ptrdiff_t stride;
} cellfold_weights;

/**
 * An array with an element for each particle: a plain one, whole structs, or one field of each. It is in host memory,
 * at any alignment, and is changed in place.
 */
typedef struct cellfold_domain_array {
    uint32_t size;
    /**
     * The size of an element, from 1 to 2^30, and the same on all ranks.
     */
    uint32_t element_bytes;
    /**
     * The first element. It may be NULL on a rank that needs no room.
     */
    void *first;
    /**
     * Bytes from one element to the next; it may be negative. 0 means packed.
     */
    ptrdiff_t stride;
} cellfold_domain_array;

/**
 * This rank's counts. They are zero until a balance, and after one that failed.
 */
typedef struct cellfold_domain_view {
    uint32_t size;
    /**
     * The other ranks that an exchange sends to or receives from.
     */
    uint32_t peer_count;
    /**
     * The particles that this rank owns once they have migrated.
     */
    uint64_t owned_count;
    /**
     * The halo particles, which follow the owned ones; 0 until the halo is found.
     */
    uint64_t halo_count;
    /**
     * The elements that each array needs room for in the next migration or exchange.
     */
    uint64_t capacity;
    /**
     * The particles that the last balance or assignment sends to other ranks.
     */
    uint64_t leaving_count;
    /**
     * Those that it brings from other ranks.
     */
    uint64_t arriving_count;
} cellfold_domain_view;

#define CELLFOLD_OK 0

/**
 * An argument is null, malformed or out of range, or the call is not allowed now.
 */
#define CELLFOLD_ERROR_ARGUMENT 1

/**
 * An element of an array is bad, such as a NaN or an index out of range.
 */
#define CELLFOLD_ERROR_DATA 2

/**
 * The input is past a documented limit.
 */
#define CELLFOLD_ERROR_LIMIT 3

/**
 * Host or GPU memory ran out.
 */
#define CELLFOLD_ERROR_MEMORY 4

/**
 * No usable GPU: a build without CUDA, no driver, a driver or card that is too old, or the child of a fork.
 */
#define CELLFOLD_ERROR_UNAVAILABLE 5

/**
 * The CUDA driver refused a call.
 */
#define CELLFOLD_ERROR_CUDA 6

/**
 * The CUDA context is lost, to a failed kernel or a reset; or a domain's transport failed. Only destroying still works.
 */
#define CELLFOLD_ERROR_FATAL 7

/**
 * A bug in Cellfold.
 */
#define CELLFOLD_ERROR_INTERNAL 8

/**
 * A callback of yours failed or cancelled the call.
 */
#define CELLFOLD_ERROR_STOPPED 9

/**
 * `float`. The default.
 */
#define CELLFOLD_F32 0

/**
 * `double`.
 */
#define CELLFOLD_F64 1

/**
 * `uint32_t`. The integer types are for sort keys and offsets.
 */
#define CELLFOLD_U32 2

/**
 * `int32_t`.
 */
#define CELLFOLD_I32 3

/**
 * `uint64_t`.
 */
#define CELLFOLD_U64 4

/**
 * `int64_t`.
 */
#define CELLFOLD_I64 5

/**
 * To the nearest cell, where the visitor finds it. The default.
 */
#define CELLFOLD_OUTSIDE_NEAREST 0

/**
 * To one extra slot, the last, which the visitor never visits.
 */
#define CELLFOLD_OUTSIDE_BUCKET 1

/**
 * Skilling's Hilbert curve, on which consecutive cells share a face. The default.
 */
#define CELLFOLD_CURVE_HILBERT 0

/**
 * The Z curve: the bits of x, y and z in turn, from the highest.
 */
#define CELLFOLD_CURVE_MORTON 1

/**
 * The faster for the count and the context's threads, and the CPU if the GPU lacks the memory.
 */
#define CELLFOLD_PARTITION_DEFAULT 0

/**
 * The context's threads alone.
 */
#define CELLFOLD_PARTITION_CPU 1

/**
 * The GPU, a piece at a time and within the budget. It needs a CUDA context.
 */
#define CELLFOLD_PARTITION_GPU 2

#define CELLFOLD_REDUCE_SUM 0

#define CELLFOLD_REDUCE_MAX 1

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * What went wrong in this thread's last failed call: the argument or element at fault, its value, and the remedy.
 * Never NULL. The library owns the text, which holds until this thread's next failed call.
 */
const char *cellfold_last_error(void);

/**
 * The version of the linked library, such as "0.1.0". The text is static.
 */
const char *cellfold_version(void);

/**
 * The major CUDA version that the kernels were compiled with, or 0 if the library was built without CUDA.
 */
uint32_t cellfold_cuda_version(void);

/**
 * Counts the GPUs. If none is usable the count is 0, and the status and message say why. Starts the CUDA driver, so
 * call it after any `fork` whose child needs the GPU.
 */
cellfold_status cellfold_cuda_device_count(uint32_t *count);

/**
 * Creates a context that works on `threads` threads, the calling one among them; 0 means 1. The others start when a
 * job is first large enough to share. It keeps working in the child of a `fork`.
 */
cellfold_status cellfold_context_create_cpu(uint32_t threads, struct cellfold_context **context);

/**
 * Creates a context that enqueues on `stream`, a `cudaStream_t` or `CUstream` that stays yours; NULL is the legacy
 * default stream. It uses the stream's CUDA context, else the thread's current one, else the device's primary one. No
 * call changes which is current. A `device` of -1 means that context's device, or device 0. Waits.
 */
cellfold_status cellfold_context_create_cuda(int32_t device, void *stream, struct cellfold_context **context);

/**
 * Gives up the context; handles made from it keep working. NULL is allowed. Destroy it and its handles before a CUDA
 * context of your own that it uses. Destroying anything on the GPU waits.
 */
void cellfold_context_destroy(struct cellfold_context *context);

/**
 * Sets the threads for work on the host, on either kind of context. With a `parallel_for`, jobs are cut for `threads`
 * threads and run through it, with `user` as its first argument; with NULL they run on the context's own.
 */
cellfold_status cellfold_context_set_threads(struct cellfold_context *context,
                                             uint32_t threads,
                                             cellfold_parallel_for parallel_for,
                                             void *user);

/**
 * Enqueues later calls on `stream`, which belongs to the same CUDA context. It does not wait: if work on the old
 * stream may still run, order the two streams yourself.
 */
cellfold_status cellfold_context_set_stream(struct cellfold_context *context, void *stream);

/**
 * Waits for the stream, then reports bad data that a kernel has found since the last report, and clears the status
 * word. A CPU context has nothing to wait for, and reports bad data from the call that meets it.
 */
cellfold_status cellfold_context_synchronize(struct cellfold_context *context);

/**
 * Gives a word in context memory, for your kernels to read, that is not zero from when a kernel of ours finds bad data
 * until a waiting call has reported it. On a CPU context it is always zero. The context owns it.
 */
cellfold_status cellfold_context_status_word(const struct cellfold_context *context, const uint64_t **word);

/**
 * Allocates context memory, which is yours until `cellfold_free`. Zero bytes give NULL.
 */
cellfold_status cellfold_allocate(struct cellfold_context *context, size_t bytes, void **memory);

/**
 * Frees what `cellfold_allocate` gave on this context. NULL is allowed. On the GPU it waits.
 */
void cellfold_free(struct cellfold_context *context, void *memory);

/**
 * Keeps an array of a cell list's, neighbor list's, Hilbert or lists view allocated when its handle moves it or is
 * destroyed, until a matching release or the end of the context. Give the pointer as the present view has it, and the
 * context that the handle was made from. A later build still overwrites an array that it does not move. NULL is allowed.
 */
cellfold_status cellfold_retain(struct cellfold_context *context,
                                const void *array);

/**
 * Undoes one `cellfold_retain`. The last frees the array if its handle no longer has it, which on the GPU waits.
 * NULL is allowed.
 */
cellfold_status cellfold_release(struct cellfold_context *context, const void *array);

/**
 * Copies from host memory to context memory. Waits, and then reports as `cellfold_context_synchronize` does.
 */
cellfold_status cellfold_upload(struct cellfold_context *context, const void *from_host, size_t bytes, void *to);

/**
 * Copies from context memory to host memory. Waits, and then reports as `cellfold_context_synchronize` does.
 */
cellfold_status cellfold_download(struct cellfold_context *context, const void *from, size_t bytes, void *to_host);

/**
 * Creates a list whose cells are at least `width` wide: as many as fit between the faces of the box. With
 * `options.cell_counts`, `width` only says how far the visitor looks, and 0 means the adjacent cells. `options` may be
 * NULL. Waits.
 */
cellfold_status cellfold_cells_create(struct cellfold_context *context,
                                      double width,
                                      const struct cellfold_cells_options *options,
                                      struct cellfold_cells **cells);

/**
 * Frees the list and its result. NULL is allowed.
 */
void cellfold_cells_destroy(struct cellfold_cells *cells);

/**
 * Makes room, so that no build of up to `count` points of this type allocates or waits, whatever its box. If the list
 * has to grow, this waits and the result is emptied.
 */
cellfold_status cellfold_cells_reserve(struct cellfold_cells *cells, uint64_t count, cellfold_scalar scalar);

/**
 * Bins the points. A NULL `box` is open and fitted to them. The result is the same, bit for bit, on every run, back
 * end and thread count. Waits only if it has to grow. A failure leaves an empty result; on the GPU a point that is not
 * finite is reported through the status word, by the next waiting call.
 */
cellfold_status cellfold_cells_build(struct cellfold_cells *cells,
                                     const struct cellfold_points *points,
                                     const struct cellfold_box *box);

/**
 * Bins `count` particles by your own cell ids, which lie in context memory `stride` bytes apart (0: packed). The list
 * needs `options.cell_counts`, whose product is the number of cells. `points` may be NULL unless positions are kept;
 * they are copied as they are. Otherwise as `cellfold_cells_build`, but the visitor cannot read the result.
 */
cellfold_status cellfold_cells_build_from_ids(struct cellfold_cells *cells,
                                              const uint32_t *ids,
                                              ptrdiff_t stride,
                                              uint64_t count,
                                              const struct cellfold_points *points);

/**
 * Fills `view`, whose `size` you set, for the last build. Never waits: on the GPU, read the arrays in stream order.
 */
cellfold_status cellfold_cells_get_view(const struct cellfold_cells *cells, struct cellfold_cells_view *view);

/**
 * Gives the bytes of context memory that the list holds: its result and its scratch.
 */
cellfold_status cellfold_cells_bytes_held(const struct cellfold_cells *cells, uint64_t *bytes);

/**
 * Creates a list of the pairs that are strictly closer than `cutoff` plus the skin. `options` may be NULL. Waits.
 */
cellfold_status cellfold_neighbors_create(struct cellfold_context *context,
                                          double cutoff,
                                          const struct cellfold_neighbors_options *options,
                                          struct cellfold_neighbors **neighbors);

/**
 * Frees the list and its result. NULL is allowed.
 */
void cellfold_neighbors_destroy(struct cellfold_neighbors *neighbors);

/**
 * Fixes the list's room at `pair_count` entries, and makes room for `count` particles of this type in all sets. Builds
 * and updates within that never move the result, and on the GPU neither allocate nor wait. One that finds more entries
 * fails with `CELLFOLD_ERROR_MEMORY`. This waits, and empties the result.
 */
cellfold_status cellfold_neighbors_reserve(struct cellfold_neighbors *neighbors,
                                           uint64_t count,
                                           cellfold_scalar scalar,
                                           uint64_t pair_count);

/**
 * Finds the pairs. A NULL `box` is open, and `sets` may be NULL. The result is the same, bit for bit, on every run and
 * at any thread count; the back ends find the same pairs, in an order of their own. A failure leaves an empty result.
 * On the GPU this waits once, to size the result. With room reserved it does not, and what its kernels find is
 * reported through the status word.
 */
cellfold_status cellfold_neighbors_build(struct cellfold_neighbors *neighbors,
                                         const struct cellfold_points *points,
                                         const struct cellfold_box *box,
                                         const struct cellfold_neighbors_sets *sets);

/**
 * As `cellfold_neighbors_build`, but keeps the rows if they surely still hold every pair within the cutoff. Images,
 * vectors and distances are then brought up to date, also for particles that you wrapped. `rebuilt` is NULL, or a host
 * word that gets 1 or 0, for which the call waits.
 */
cellfold_status cellfold_neighbors_update(struct cellfold_neighbors *neighbors,
                                          const struct cellfold_points *points,
                                          const struct cellfold_box *box,
                                          const struct cellfold_neighbors_sets *sets,
                                          uint32_t *rebuilt);

/**
 * Sets the host word `stale` to 1 if an update with these arguments would rebuild, and otherwise to 0. It changes
 * nothing, so that MPI ranks can decide together. Waits.
 */
cellfold_status cellfold_neighbors_check(const struct cellfold_neighbors *neighbors,
                                         const struct cellfold_points *points,
                                         const struct cellfold_box *box,
                                         const struct cellfold_neighbors_sets *sets,
                                         uint32_t *stale);

/**
 * Fills `view`, whose `size` you set, for the last build or update. Never waits: on the GPU, read the arrays in stream
 * order.
 */
cellfold_status cellfold_neighbors_get_view(const struct cellfold_neighbors *neighbors,
                                            struct cellfold_neighbors_view *view);

/**
 * Gives the bytes of context memory that the list holds: its result and its scratch.
 */
cellfold_status cellfold_neighbors_bytes_held(const struct cellfold_neighbors *neighbors, uint64_t *bytes);

/**
 * Creates a handle for keys and orders. `options` may be NULL. Waits.
 */
cellfold_status cellfold_hilbert_create(struct cellfold_context *context,
                                        const struct cellfold_hilbert_options *options,
                                        struct cellfold_hilbert **hilbert);

/**
 * Frees the handle and its result. NULL is allowed.
 */
void cellfold_hilbert_destroy(struct cellfold_hilbert *hilbert);

/**
 * Makes room, so that no build of up to `count` points allocates or waits. If the handle has to grow, this waits and
 * the result is emptied.
 */
cellfold_status cellfold_hilbert_reserve(struct cellfold_hilbert *hilbert, uint64_t count);

/**
 * Orders the points along the curve. A NULL `box` is open and fitted to them. Periodic axes are wrapped, and a point
 * outside an open box takes the nearest cell. The result is the same, bit for bit, on every run, back end and thread
 * count. Waits only if it has to grow.
 *
 * A failure leaves an empty result. On the GPU a point that is not finite is reported through the status word, by the
 * next waiting call; `grid->count` and every key are then 0 and the order is the identity, so applying it moves nothing.
 */
cellfold_status cellfold_hilbert_build(struct cellfold_hilbert *hilbert,
                                       const struct cellfold_points *points,
                                       const struct cellfold_box *box);

/**
 * As `cellfold_hilbert_build`, but stops at the keys.
 */
cellfold_status cellfold_hilbert_build_keys(struct cellfold_hilbert *hilbert,
                                            const struct cellfold_points *points,
                                            const struct cellfold_box *box);

/**
 * Fills `view`, whose `size` you set, for the last build. Never waits: on the GPU, read the arrays in stream order.
 */
cellfold_status cellfold_hilbert_get_view(const struct cellfold_hilbert *hilbert, struct cellfold_hilbert_view *view);

/**
 * Gives the keys of `count` cells: packed pairs or triples of integers below 2^levels, as `dimensions` is 2 or 3. Both
 * arrays are in context memory. A coordinate out of range is an error, and then no key is written. Never waits, and
 * leaves the view alone.
 */
cellfold_status cellfold_hilbert_encode(struct cellfold_hilbert *hilbert,
                                        uint32_t dimensions,
                                        uint64_t count,
                                        const uint32_t *cells,
                                        void *keys);

/**
 * Undoes `cellfold_hilbert_encode`. A key with too many bits is an error, and then no cell is written.
 */
cellfold_status cellfold_hilbert_decode(struct cellfold_hilbert *hilbert,
                                        uint32_t dimensions,
                                        uint64_t count,
                                        const void *keys,
                                        uint32_t *cells);

/**
 * Gives the bytes of context memory that the handle holds: its result and its scratch.
 */
cellfold_status cellfold_hilbert_bytes_held(const struct cellfold_hilbert *hilbert, uint64_t *bytes);

/**
 * Creates a reorderer, which holds little until it works or reserves. Waits.
 */
cellfold_status cellfold_reorderer_create(struct cellfold_context *context, struct cellfold_reorderer **reorderer);

/**
 * Frees the reorderer. NULL is allowed.
 */
void cellfold_reorderer_destroy(struct cellfold_reorderer *reorderer);

/**
 * Makes room, so that no call on up to `count` elements allocates or waits. `element_bytes` is the largest element that
 * moves in place, or 0. Waits if the reorderer has to grow.
 */
cellfold_status cellfold_reorderer_reserve(struct cellfold_reorderer *reorderer,
                                           uint64_t count,
                                           uint32_t element_bytes);

/**
 * Moves `arrays` by the order, and renumbers `lists` where they lie so that each index follows its element. Both are
 * host arrays of up to 4096 descriptors, and either may be empty. Lists are renumbered first, so one may be a field of
 * the elements that move. Waits only if the reorderer has to grow.
 *
 * The order and every list are checked before anything changes. On the GPU a bad entry or index is reported through the
 * status word, by the next waiting call.
 */
cellfold_status cellfold_reorderer_apply(struct cellfold_reorderer *reorderer,
                                         const struct cellfold_order *order,
                                         const struct cellfold_array *arrays,
                                         size_t array_count,
                                         const struct cellfold_index_list *lists,
                                         size_t list_count);

/**
 * Gives the bytes of context memory that the reorderer holds.
 */
cellfold_status cellfold_reorderer_bytes_held(const struct cellfold_reorderer *reorderer, uint64_t *bytes);

/**
 * Creates a sorter, which holds little until it sorts or reserves. Waits.
 */
cellfold_status cellfold_sorter_create(struct cellfold_context *context, struct cellfold_sorter **sorter);

/**
 * Frees the sorter. NULL is allowed.
 */
void cellfold_sorter_destroy(struct cellfold_sorter *sorter);

/**
 * Makes room, so that no sort of up to `count` keys of this type allocates or waits, whatever its segments.
 * `value_bytes` is 0, 4 or 8; an order takes 4. Waits if the sorter has to grow.
 */
cellfold_status cellfold_sorter_reserve(struct cellfold_sorter *sorter,
                                        uint64_t count,
                                        cellfold_scalar key_type,
                                        uint32_t value_bytes);

/**
 * Sorts the whole array, or with `segments` each of them; it may be NULL. The sort is stable, so the result is the same
 * on every back end and thread count. Waits only if the sorter has to grow.
 *
 * After a failure the inputs still hold every key with its value, though a sort in place on the GPU may have moved
 * some; separate outputs hold nothing of use. On the GPU a bad offset or key is reported through the status word, by
 * the next waiting call.
 */
cellfold_status cellfold_sorter_sort(struct cellfold_sorter *sorter,
                                     const struct cellfold_sort *sort,
                                     const struct cellfold_segments *segments);

/**
 * Gives the bytes of context memory that the sorter holds.
 */
cellfold_status cellfold_sorter_bytes_held(const struct cellfold_sorter *sorter, uint64_t *bytes);

/**
 * Creates a handle with an empty result. `options` may be NULL. Waits.
 */
cellfold_status cellfold_lists_create(struct cellfold_context *context,
                                      const struct cellfold_lists_options *options,
                                      struct cellfold_lists **lists);

/**
 * Frees the handle and its result. NULL is allowed.
 */
void cellfold_lists_destroy(struct cellfold_lists *lists);

/**
 * Makes room, so that no call with up to `count` nodes and `list_count` heads allocates or waits. A `list_count` of 0
 * makes room to find the heads. If the handle has to grow, this waits and the result is emptied.
 */
cellfold_status cellfold_lists_reserve(struct cellfold_lists *lists, uint64_t count, uint64_t list_count);

/**
 * Turns the lists into arrays. Nodes that no head reaches are left out, whatever their links hold. If `links.heads` is
 * NULL, every node that no link names is a head, and the lists come in the order of their heads.
 *
 * A cycle, a tail that two lists share and a link out of range are errors that name a node; on the GPU they are
 * reported through the status word, by the next waiting call. A failure leaves no lists, and `start` says that each is
 * empty. The result is the same on every back end and thread count. Waits only if it has to grow.
 */
cellfold_status cellfold_lists_flatten(struct cellfold_lists *lists, const struct cellfold_links *links);

/**
 * The way back: writes `links.next` of every node in the lists, and `links.heads` unless it is NULL. `start` has
 * `links.list_count + 1` entries and `order` has `order_count`, of which `start` may use fewer. Both are in context
 * memory and laid out as in a `cellfold_lists_view`; a cell list's `start` and `index` fit too.
 *
 * If `start` does not ascend, or a node is out of range or in `order` twice, nothing is written and the error is
 * reported as for `cellfold_lists_flatten`. The handle's result stays as it is. Waits only if it has to grow.
 */
cellfold_status cellfold_lists_link(struct cellfold_lists *lists,
                                    const uint32_t *start,
                                    const uint32_t *order,
                                    uint64_t order_count,
                                    const struct cellfold_links *links);

/**
 * Fills `view`, whose `size` you set, for the last flatten. Never waits: on the GPU, read the arrays in stream order.
 */
cellfold_status cellfold_lists_get_view(const struct cellfold_lists *lists, struct cellfold_lists_view *view);

/**
 * Gives the number of lists, and of nodes in them. Waits, and then reports as `cellfold_context_synchronize` does; the
 * counts are 0 after any failure.
 */
cellfold_status cellfold_lists_get_counts(const struct cellfold_lists *lists,
                                          uint64_t *list_count,
                                          uint64_t *listed_count);

/**
 * Gives the bytes of context memory that the handle holds: its result and its scratch.
 */
cellfold_status cellfold_lists_bytes_held(const struct cellfold_lists *lists, uint64_t *bytes);

/**
 * Creates a handle with an empty result. Its work runs on the context's host threads, which
 * `cellfold_context_set_threads` sets for a CUDA context too; the context decides where the fields' arrays live.
 * Waits.
 */
cellfold_status cellfold_pointer_lists_create(struct cellfold_context *context, struct cellfold_pointer_lists **lists);

/**
 * Frees the handle and its result. NULL is allowed.
 */
void cellfold_pointer_lists_destroy(struct cellfold_pointer_lists *lists);

/**
 * Lists the nodes, at most 4,000,000,000, and changes none. A cycle that misses the sentinel, a tail that two lists
 * share, and a pointer outside the blocks or off `link_offset` are errors that name a node. A failure leaves no lists.
 * Waits.
 */
cellfold_status cellfold_pointer_lists_flatten(struct cellfold_pointer_lists *lists,
                                               const struct cellfold_pointer_links *links);

/**
 * Copies fields of the listed nodes to your arrays, in the order of the view's `nodes`. `fields` is in host memory.
 * No link is followed, so one flatten serves for as long as its nodes live. Waits.
 */
cellfold_status cellfold_pointer_lists_read_fields(struct cellfold_pointer_lists *lists,
                                                   const struct cellfold_field *fields,
                                                   size_t field_count);

/**
 * Copies your arrays back to these fields of the listed nodes, and changes no other byte. It first waits and reports
 * as `cellfold_context_synchronize` does; after such a report or a bad argument, nothing has been written.
 */
cellfold_status cellfold_pointer_lists_write_fields(struct cellfold_pointer_lists *lists,
                                                    const struct cellfold_field *fields,
                                                    size_t field_count);

/**
 * Fills `view`, whose `size` you set, for the last flatten. Never waits.
 */
cellfold_status cellfold_pointer_lists_get_view(const struct cellfold_pointer_lists *lists,
                                                struct cellfold_pointer_lists_view *view);

/**
 * Gives the bytes of host and context memory that the handle holds: its result and its scratch.
 */
cellfold_status cellfold_pointer_lists_bytes_held(const struct cellfold_pointer_lists *lists, uint64_t *bytes);

/**
 * Creates a handle for structs of this layout, with no result. Waits.
 */
cellfold_status cellfold_structure_create(struct cellfold_context *context,
                                          const struct cellfold_node_layout *layout,
                                          struct cellfold_structure **structure);

/**
 * Frees the handle and its result, but not your nodes. NULL is allowed.
 */
void cellfold_structure_destroy(struct cellfold_structure *structure);

/**
 * Copies the nodes to one array in context memory, with their pointers leading into that array, so that code which
 * follows them runs there unchanged. Your nodes are only read. Waits. A failure leaves no result.
 */
cellfold_status cellfold_structure_copy(struct cellfold_structure *structure,
                                        const struct cellfold_structure_nodes *nodes);

/**
 * Copies the chosen fields of the nodes to an array each. A field whose `array` is NULL gets one that the handle owns.
 * A field of `n` of the layout's pointers becomes `n` adjacent `uint32_t` indices for each node, so its array takes half
 * of `bytes` a node. `fields` is in host memory, and no two overlap. Otherwise as `cellfold_structure_copy`.
 */
cellfold_status cellfold_structure_split(struct cellfold_structure *structure,
                                         const struct cellfold_structure_nodes *nodes,
                                         const struct cellfold_field *fields,
                                         size_t field_count);

/**
 * Writes the result, as it is now, to the nodes that it came from, which must still exist: every byte of a copy, or the
 * fields of a split. Pointers and indices become your own pointers again; if one leads to no node, nothing is written.
 * The result stays valid. Waits.
 */
cellfold_status cellfold_structure_write_back(struct cellfold_structure *structure);

/**
 * Translates `count` of your pointers to the start of a node, or NULL, such as a table of rows. `translated` gets
 * pointers into the copy, or after a split `uint32_t` indices. Each array may be in host or in context memory. If a
 * pointer leads to no node, nothing is written. Waits.
 */
cellfold_status cellfold_structure_translate(struct cellfold_structure *structure,
                                             const void *pointers,
                                             uint64_t count,
                                             void *translated);

/**
 * The reverse of `cellfold_structure_translate`.
 */
cellfold_status cellfold_structure_translate_back(struct cellfold_structure *structure,
                                                  const void *translated,
                                                  uint64_t count,
                                                  void *pointers);

/**
 * Fills `view`, whose `size` you set. Never waits.
 */
cellfold_status cellfold_structure_get_view(const struct cellfold_structure *structure,
                                            struct cellfold_structure_view *view);

/**
 * Gives the bytes that the handle holds, in context and in host memory: its result and its scratch.
 */
cellfold_status cellfold_structure_bytes_held(const struct cellfold_structure *structure, uint64_t *bytes);

/**
 * Creates a partition whose chunks have a halo of this width; 0 is none. `options` is required. Waits.
 */
cellfold_status cellfold_partition_create(struct cellfold_context *context,
                                          double halo,
                                          const struct cellfold_partition_options *options,
                                          struct cellfold_partition **partition);

/**
 * Frees the partition and its result. NULL is allowed. Never call it from the partition's own stream.
 */
void cellfold_partition_destroy(struct cellfold_partition *partition);

/**
 * Splits the points, which are in host memory on either kind of context and may number up to 2^44. A NULL `box` is
 * open. Which chunk a point is in depends on neither the method, the threads nor the order of the points. Waits.
 *
 * A failure leaves an empty result. If the budget is too small, the status is `CELLFOLD_ERROR_LIMIT`, and the message
 * and the view give one that works.
 */
cellfold_status cellfold_partition_build(struct cellfold_partition *partition,
                                         const struct cellfold_points *points,
                                         const struct cellfold_box *box);

/**
 * Fills `view`, whose `size` you set, for the last build.
 */
cellfold_status cellfold_partition_get_view(const struct cellfold_partition *partition,
                                            struct cellfold_partition_view *view);

/**
 * Fills `chunk`, whose `size` you set, for the chunk with this number.
 */
cellfold_status cellfold_partition_get_chunk(const struct cellfold_partition *partition,
                                             uint64_t number,
                                             struct cellfold_chunk *chunk);

/**
 * Gives the bytes of context memory that the partition holds for streamed chunks. The result is in host memory and is
 * not among them: it takes 8 bytes for each particle and for each halo particle.
 */
cellfold_status cellfold_partition_bytes_held(const struct cellfold_partition *partition, uint64_t *bytes);

/**
 * Calls `job->process` for each chunk in turn, on this thread, and returns the owned particles' results to their places
 * in the outputs. `points` are those of the build, in host memory. On the GPU, copies overlap with the work that the
 * callback enqueues. A callback may use the context and its other handles, and read the partition. Waits.
 *
 * `complete` is NULL, or a host word that gets the number of the first chunk whose results have not arrived. Outputs of
 * the chunks from there on are as they were, unless CUDA itself failed. If a callback stops the stream, the status is
 * `CELLFOLD_ERROR_STOPPED`.
 */
cellfold_status cellfold_partition_stream(struct cellfold_partition *partition,
                                          const struct cellfold_points *points,
                                          const struct cellfold_stream_job *job,
                                          uint64_t *complete);

/**
 * Creates a domain; MPI programs call `cellfold_domain_create_mpi` instead. `context` is a CPU context, whose threads do
 * the local work. `options` may be NULL. Collective, but for a malformed `transport`.
 */
cellfold_status cellfold_domain_create(struct cellfold_context *context,
                                       const struct cellfold_transport *transport,
                                       const struct cellfold_domain_options *options,
                                       struct cellfold_domain **domain);

/**
 * Frees the domain and releases its transport. NULL is allowed.
 */
void cellfold_domain_destroy(struct cellfold_domain *domain);

/**
 * Cuts the Hilbert curve so that each rank gets an equal share of all ranks' points, or of their weights, and plans the
 * migration. Nothing moves yet: the view says how much room it needs. `box` is the same on all ranks, and NULL is
 * open. `weights` may be NULL on all ranks. Collective.
 */
cellfold_status cellfold_domain_balance(struct cellfold_domain *domain,
                                        const struct cellfold_points *points,
                                        const struct cellfold_box *box,
                                        const struct cellfold_weights *weights);

/**
 * As `cellfold_domain_balance`, but keeps the last balance's cuts, so only particles that crossed one will migrate.
 * Collective.
 */
cellfold_status cellfold_domain_assign(struct cellfold_domain *domain,
                                       const struct cellfold_points *points,
                                       const struct cellfold_box *box);

/**
 * Carries out the planned migration, once: moves the positions that it was planned for, and `arrays` with them. Arrivals
 * take the places of those that left. Positions are wrapped into a periodic box.
 *
 * This writes to the positions, and does not read `points.count`. They and the arrays have room for `capacity`
 * elements, at least the view's. `arrays` is a host array of up to 4096 descriptors; it need not list the positions, but
 * may. After a failure you may call it again. Collective.
 */
cellfold_status cellfold_domain_migrate(struct cellfold_domain *domain,
                                        const struct cellfold_points *points,
                                        const struct cellfold_domain_array *arrays,
                                        size_t array_count,
                                        uint64_t capacity);

/**
 * Plans the halo: every particle of another rank, and every periodic image, that is closer than `width` to an owned one,
 * and some that are farther. `points` starts with the owned particles where the migration left them, in any order.
 * Collective.
 */
cellfold_status cellfold_domain_find_halo(struct cellfold_domain *domain,
                                          const struct cellfold_points *points,
                                          double width);

/**
 * Writes the halo after the owned elements, from its owners' present values. Call it again to refresh the same halo
 * particles in the same places. Positions arrive shifted to their images, so search owned and halo with no box.
 *
 * `points` is NULL to move only `arrays`. `box` is NULL unless its vectors have changed since the balance or assignment.
 * The rest is as for `cellfold_domain_migrate`. Collective.
 */
cellfold_status cellfold_domain_exchange(struct cellfold_domain *domain,
                                         const struct cellfold_points *points,
                                         const struct cellfold_box *box,
                                         const struct cellfold_domain_array *arrays,
                                         size_t array_count,
                                         uint64_t capacity);

/**
 * Fills `view`, whose `size` you set.
 */
cellfold_status cellfold_domain_get_view(const struct cellfold_domain *domain, struct cellfold_domain_view *view);

/**
 * Gives the bytes of host memory that the domain holds on this rank: its plans and its messages.
 */
cellfold_status cellfold_domain_bytes_held(const struct cellfold_domain *domain, uint64_t *bytes);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* CELLFOLD_H */
