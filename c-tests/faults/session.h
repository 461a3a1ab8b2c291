/* A sequence of calls that a byte string chooses. Pointers are always valid; any value may be hostile.
 *
 * A session checks what must hold after each call. One session records statuses and results in a transcript, and
 * another, on any context, must repeat them. Sessions need no test runner, so threads and libFuzzer can play them. */
#ifndef SESSION_H
#define SESSION_H

#include <cellfold.h>
#include <setjmp.h>

#include "support/random.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))

enum { SCRIPT_BYTES = 1024, MOST_STEPS = 32, MOST_NOTES = 64 * MOST_STEPS, HANDLES_OF_A_KIND = 2 };

typedef struct {
    size_t count;
    struct {
        uint64_t value;
        char message[120];
    } notes[MOST_NOTES];
} transcript;

/* Withholds memory during each call. One that fails for it is made again, with all there is. */
typedef struct shortage {
    void (*begin)(struct shortage *);
    int (*end)(struct shortage *); /* says whether it may have failed the call */
} shortage;

typedef struct session session;

/* A handle, and what later calls must know of its options. */
typedef struct {
    void *handle;
    double width;
    uint64_t most;
    uint32_t *words; /* two, in context memory */
} subject;

typedef struct {
    void (*create)(session *, subject *);
    void (*reserve)(session *, subject *); /* or NULL */
    void (*work)(session *, subject *);
    /* NULL, or checks the view and notes it. Gives the size of the result. */
    uint64_t (*inspect)(session *, subject *);
    void (*destroy)(void *handle);
} handle_kind;

#define HANDLE_KINDS(X) \
    X(cells) X(neighbors) X(hilbert) X(partition) X(sorter) X(reorderer) X(lists) X(pointer_lists) X(structure)
#define DECLARE_KIND(name) extern const handle_kind name##_kind;
#define NUMBER_KIND(name) KIND_##name,
HANDLE_KINDS(DECLARE_KIND)
enum { HANDLE_KINDS(NUMBER_KIND) KIND_COUNT, ANY_KIND = KIND_COUNT };

struct session {
    /* The caller sets these. */
    const uint8_t *script;
    size_t script_bytes;
    cellfold_context *context;
    int on_gpu;
    int destroys_context; /* at the end, somewhere among the handles */
    int kind;             /* or ANY_KIND */
    int is_tame;          /* no hostile values, and counts close to the largest */
    uint32_t largest_count;
    transcript *recorded;
    const transcript *wanted;
    shortage *shortage; /* or NULL */

    /* The session's own. */
    size_t script_at, note_count, held_count;
    int failures_survived, is_repeating, is_muted;
    const char *last_call;
    cellfold_status status;
    uint64_t random;
    int current_kind;
    subject subjects[KIND_COUNT][HANDLES_OF_A_KIND], *current;
    struct {
        void *memory;
        int in_context;
    } held[256];
    jmp_buf end;
    char violation[1200];
};

void write_script(uint8_t script[SCRIPT_BYTES], uint64_t seed);

/* Runs `steps` and destroys the handles. Gives NULL, or what went wrong. */
const char *play(session *s, void (*steps)(session *));
/* Plays on a new context of one thread, and gives `s` that transcript to repeat. */
const char *rehearse(session *s, void (*steps)(session *), transcript *notes);

/* Each step creates its handle first, if there is none. */
typedef enum { WORK, RESERVE, DESTROY } action;
void take_step(session *s, int kind, int number, action what);
void take_any_steps(session *s);

/* Choices. A script that has run out gives 0. */
uint32_t pick(session *s, uint32_t limit);
#define PICK(s, table) (table)[pick(s, LENGTH(table))]
/* Whether to be hostile, one time in `odds`. */
int strikes(session *s, uint32_t odds);
uint32_t pick_count(session *s);
double hostile_real(session *s);
/* These give their argument, or rarely a value that no call takes. */
uint32_t or_unknown(session *s, uint32_t value);
uint32_t or_bad_size(session *s, size_t size);
uint64_t or_too_many(session *s, uint64_t count);
static inline uint32_t pick_flag(session *s) { return or_unknown(s, pick(s, 2)); }
/* A number below `limit`, from a generator that the script seeds. */
static inline uint64_t draw(session *s, uint64_t limit) { return limit ? random_below(&s->random, limit) : 0; }
uint32_t *draw_permutation(session *s, uint32_t count);

/* Memory lasts for one step. Host memory starts as zeros. */
void *step_memory(session *s, size_t bytes);
void *fetch(session *s, const void *in_context, size_t bytes);

typedef struct {
    char *host, *in_context;
    size_t bytes, first_at;
    ptrdiff_t stride, step; /* as given to a call, and in effect */
} test_array;

test_array packed_array(session *s, size_t count, size_t element_bytes);
/* Packed, padded or backward; rarely misaligned or overlapping. */
test_array strided_array(session *s, size_t count, size_t element_bytes, size_t alignment);
static inline void *element(const test_array *a, size_t i) { return a->host + a->first_at + (ptrdiff_t)i * a->step; }
void set_integer(const test_array *a, size_t i, size_t bytes, uint64_t value);
void fill_randomly(session *s, const test_array *a);
/* Uploads the array, and gives its first element. */
void *place(session *s, test_array *a);

void note(session *s, const char *what, uint64_t value);
void note_bytes(session *s, const char *what, const void *host, size_t bytes);
/* Notes context memory, unless it is NULL, and gives a copy. */
void *note_fetched(session *s, const char *what, const void *in_context, size_t bytes);

__attribute__((noreturn, format(printf, 2, 3))) void violate(session *s, const char *format, ...);
#define REQUIRE(s, condition) ((condition) ? (void)0 : violate(s, "%s:%d: %s", __FILE__, __LINE__, #condition))

void begin_call(session *s, const char *text);
int must_repeat_call(session *s, cellfold_status status, int builds);

#define MAKE_CALL(s, call, builds) \
    do begin_call(s, #call);       \
    while (must_repeat_call(s, call, builds))
/* Makes the call, waits for it, and notes `s->status`. */
#define CALL(s, call) MAKE_CALL(s, call, 0)
/* Likewise, and inspects the result, which a failure must leave empty. */
#define BUILD(s, call) MAKE_CALL(s, call, 1)

#endif
