/* A scene is everything that one build is given, kept on the host so that results can be checked against it. */
#ifndef CELLS_SCENE_H
#define CELLS_SCENE_H

#include "support/check.h"
#include "support/particles.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { TUPLES, QUADS, SEPARATE, STRUCTS, BACKWARDS, POINT_LAYOUT_COUNT } point_layout;

typedef enum {
    PERIODIC_BOX,
    OPEN_BOX,
    NO_BOX,
    SLAB,      /* the last vector is zero */
    WIRE,      /* only the first vector is given, and it is rotated */
    TRICLINIC, /* skewed and rotated */
    LEFT_HANDED,
    MIXED_BOX, /* triclinic, with some axes open */
    BOX_KIND_COUNT
} box_kind;

typedef struct {
    double width;
    cellfold_cells_options options;
    cellfold_box box; /* passed as NULL while its size is 0 */
    cellfold_scalar scalar;
    int dimensions;
    point_layout layout;
    uint32_t count;
    uint32_t unborn;        /* the points at the end that `options.live_count` leaves out */
    double (*positions)[3]; /* values of the scalar type; z is 0 in 2D */
    uint32_t *ids;          /* NULL, or the build is from these */
} scene;

/* Tuples of f64 in 3D, all at the origin, with no box, for a list that keeps positions and slots. */
scene new_scene(double width, uint32_t count);

/* Gives the scene a box of about `cells` widths along each axis, and new points in it. `system.cells[2]` sets the
 * dimensions. */
void fill_scene(scene *input, box_kind kind, particle_system system);

/* Moves about one point in `one_in` by up to `boxes` box vectors, not always whole ones. */
void scatter_scene(scene *input, uint64_t seed, uint32_t one_in, double boxes);

/* Makes it a build from ids, which follow the points' x. */
void give_scene_ids(scene *input);

/* A scene for each seed, with every option drawn at random. The second keeps the options of `input`. */
scene random_scene(uint64_t seed, uint32_t max_count);
void redraw_scene(scene *input, uint64_t seed, uint32_t max_count);

/* Points within rounding of the corners of cells, with boxes and options by turns. */
scene scene_on_faces(int seed);

void round_scene(scene *input);
void orthogonal_box(scene *input, double x, double y, double z, int periodic);

/* With a `live_count` in the options, puts a word of this context in its place. */
cellfold_cells *create_for_scene(cellfold_context *context, scene *input);
cellfold_points scene_points(cellfold_context *context, const scene *input);
/* Builds, and waits for the status. */
cellfold_status build_scene(cellfold_context *context, cellfold_cells *cells, const scene *input);

cellfold_cells_view cells_view(const cellfold_cells *cells);
/* A view of copies on the host. */
cellfold_cells_view fetch_view(cellfold_context *context, cellfold_cells_view view);

/* Fails the test unless a result on the host is the right one for the scene. */
void check_cells_by_reference(const scene *input, const cellfold_cells_view *result);
/* Checks the list's result by the reference, and bit for bit against a new list on one CPU thread. Returns a copy. */
cellfold_cells_view check_built_scene(cellfold_context *context, const cellfold_cells *cells, const scene *input);
/* Builds and checks on a list of its own. */
cellfold_cells_view check_scene(cellfold_context *context, scene input);

/* Fails unless the list's result, and the one under a view taken before, is valid and holds nothing. */
void check_empty(cellfold_context *context, const cellfold_cells *cells, cellfold_cells_view earlier);

/* Row `a` takes a displacement to a number of box vectors `a`, or to a length along an axis that is fitted. */
void scene_inverse(const scene *input, const cellfold_grid *grid, double inverse[3][3]);

/* These take a result on the host. The first compares the visits around up to `samples` particles, and as many other
 * positions, with all pairs. The second counts the ordered pairs that the visitor finds closer than `cutoff`. */
void check_visits(const scene *input, const cellfold_cells_view *result, uint32_t samples);
uint64_t visited_pairs(const cellfold_cells_view *result, double cutoff);

/* A file from support/real_systems.h, with its cutoff as the width. */
scene real_scene(int which);

#ifdef __cplusplus
}
#endif

#endif
