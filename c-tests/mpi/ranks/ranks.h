/* Tests that run on every rank of MPI_COMM_WORLD, and the particles that they spread. */
#ifndef RANKS_H
#define RANKS_H

#include <cellfold/mpi.h>

#include "support/check.h"
#include "support/particles.h"

extern int rank, ranks;

/* A rank that has left a test early ends the job, since the others would wait for it. */
void enter_test(void);
void leave_test(void);

#define RANKS_TEST(name)                                                 \
    static void name##_body(cellfold_context *context);                  \
    CPU_TEST(name) { enter_test(), name##_body(context), leave_test(); } \
    static void name##_body(cellfold_context *context)

uint64_t summed(uint64_t value);
uint64_t greatest(uint64_t value);

/* The bytes of the largest message or reduction since the last call. */
size_t take_largest_message(void);

/* A whole system, which every rank knows. */
typedef struct {
    uint32_t count;
    int dimensions;
    cellfold_scalar scalar;
    cellfold_box box;
    double (*xyz)[3]; /* values that the scalar can hold */
} whole_system;

/* The box's vectors are `lengths` long and lean by `skew`. */
cellfold_box leaning_box(const double lengths[3], double skew, unsigned periodic_bits);
whole_system generated_system(distribution kind, uint32_t count, int dimensions, cellfold_scalar scalar,
                              cellfold_box box, uint64_t seed);
/* Adds `boxes` times the box's vectors to particle `id`. */
void displace(whole_system *system, uint32_t id, const double boxes[3]);

typedef enum { DEALT, ALL_ON_ONE, FIRST_EMPTY, START_COUNT } start;
typedef enum { TUPLES, SEPARATE, IN_STRUCTS, BACKWARD, LAYOUT_COUNT } layout;

typedef struct {
    uint64_t id;
    double coordinates[3]; /* where the layout is IN_STRUCTS */
    double weight;
} particle;

/* One rank's particles. With no capacity its pointers are NULL. */
typedef struct {
    const whole_system *system;
    layout shape;
    cellfold_domain *domain;
    cellfold_domain_view view;
    size_t capacity;
    cellfold_points points;
    particle *particles;
    unsigned char (*tags)[3]; /* made from the id */
    cellfold_domain_array arrays[2];
} share;

share take_share(cellfold_context *context, const whole_system *system, start how, layout shape,
                 uint32_t message_bytes);
/* Updates the view and gives the arrays exactly the room that it asks for. */
void make_room(share *own);
void get_position(const share *own, size_t index, double position[3]);
void set_position(share *own, size_t index, const double position[3]);
/* A digest of all that the first `points.count` particles hold. */
uint64_t digest(const share *own);

/* Each makes room, calls the library, and sets `points.count`. */
void migrate(share *own);
void exchange(share *own, const cellfold_box *changed_box);
/* Balances by count, migrates, finds the halo and fills it. */
void distribute(share *own, double width);

/* Every particle is owned once, with its own data, and lies in a periodic box at an image of its place. */
void check_owned(const share *own);
/* Owned and halo particles are distinct images of the system's, and hold each pair that all-pairs finds. */
void check_halo(const share *own, double width);

#endif
