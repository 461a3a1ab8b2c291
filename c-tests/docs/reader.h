/* What the manual's snippets take to be the reader's own. */
#include <cellfold/visit.h>
#include <stddef.h>

extern cellfold_context *context;
extern cellfold_cells *cells;
extern cellfold_hilbert *hilbert;
extern cellfold_points points;
extern cellfold_box box;
extern cellfold_visitor visitor;
extern VIEW view;

extern struct reader_point { float x, y, z; } * p;
extern double lx, ly, lz, cutoff, skin, sum, (*xyz)[3], (*velocities)[3];
extern float *sorted_xyz, *mass, *new_mass;
extern uint32_t *keys, *ids, *pairs, *start, *order;
extern int32_t *next, *head;
extern uint64_t n, capacity, most_points, most_entries, bond_count, order_count, particles, cell_count, height, width;
extern int steps;
extern void *pool, *gpu_maze, *gpu_start;
enum { CELLS = 1000 };

void die(const char *message);
void add_force(uint32_t i, uint32_t j, ...);
float weight(const float *other, const float *center);
void grow(uint64_t capacity);
int some_particle_has_moved_half_the_skin(void);
void launch_search(void *maze, void *start);
