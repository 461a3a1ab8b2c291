#include "session.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LIST_KIND(name) &name##_kind,
static const handle_kind *const kinds[] = {HANDLE_KINDS(LIST_KIND)};

enum { RARELY = 100 };

void write_script(uint8_t script[SCRIPT_BYTES], uint64_t seed) {
    for (size_t at = 0; at < SCRIPT_BYTES; at++) script[at] = (uint8_t)mix(mix(seed) + at);
}

uint32_t pick(session *s, uint32_t limit) {
    return s->script_at < s->script_bytes ? s->script[s->script_at++] % limit : 0;
}

int strikes(session *s, uint32_t odds) { return !s->is_tame && pick(s, 256) >= 256 - 256 / odds; }

uint32_t pick_count(session *s) {
    static const uint32_t limits[] = {2, 5, 40, 40, 70, 70, 300, 300, 300, 1100, 1100, 5000, UINT32_MAX};
    if (s->is_tame) return s->largest_count - (uint32_t)draw(s, s->largest_count / 8);
    const uint32_t limit = PICK(s, limits);
    return (uint32_t)draw(s, limit < s->largest_count ? limit : s->largest_count);
}

double hostile_real(session *s) {
    static const double values[] = {NAN,   INFINITY, 0,     DBL_MAX, DBL_MIN, 5e-324, FLT_MAX, 1e-45, 1e300, 1e150,
                                    9e148, 2e-149,   1e-30, 1e30,    1e19,    4e15,   1e12,    3e9,   1e6,   1e-6};
    const double value = PICK(s, values);
    return pick(s, 4) == 3 ? -value : value;
}

uint32_t or_unknown(session *s, uint32_t value) {
    static const uint32_t unknown[] = {6, 257, 1u << 31, UINT32_MAX};
    return strikes(s, RARELY) ? PICK(s, unknown) : value;
}

uint32_t or_bad_size(session *s, size_t size) {
    const uint32_t bad[] = {0, (uint32_t)size - 1, UINT32_MAX};
    return strikes(s, RARELY) ? PICK(s, bad) : (uint32_t)size;
}

uint64_t or_too_many(session *s, uint64_t count) {
    static const uint64_t counts[] = {(UINT64_C(1) << 44) + 1, UINT64_C(1) << 62, UINT64_C(1) << 63, UINT64_MAX};
    return strikes(s, RARELY) ? PICK(s, counts) : count;
}

uint32_t *draw_permutation(session *s, uint32_t count) {
    uint32_t *order = step_memory(s, 4 * (size_t)count);
    const int is_shuffled = pick(s, 4) != 3;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t other = is_shuffled ? draw(s, i + 1) : i;
        order[i] = order[other], order[other] = i;
    }
    return order;
}

void violate(session *s, const char *format, ...) {
    va_list arguments;
    const int used = snprintf(s->violation, sizeof s->violation, "at byte %zu, after %.200s gave %d \"%.400s\":\n  ",
                              s->script_at, s->last_call, s->status, s->status ? cellfold_last_error() : "");
    va_start(arguments, format);
    vsnprintf(s->violation + used, sizeof s->violation - used, format, arguments);
    va_end(arguments);
    longjmp(s->end, 1);
}

static void *hold(session *s, void *memory, int in_context) {
    REQUIRE(s, memory && s->held_count < LENGTH(s->held));
    s->held[s->held_count].in_context = in_context;
    return s->held[s->held_count++].memory = memory;
}

static void free_held(session *s, size_t kept) {
    while (s->held_count > kept) {
        void *memory = s->held[--s->held_count].memory;
        s->held[s->held_count].in_context ? cellfold_free(s->context, memory) : free(memory);
    }
}

void *step_memory(session *s, size_t bytes) { return hold(s, calloc(bytes ? bytes : 1, 1), 0); }

void *fetch(session *s, const void *in_context, size_t bytes) {
    void *host = step_memory(s, bytes);
    if (bytes && cellfold_download(s->context, in_context, bytes, host)) violate(s, "%s", cellfold_last_error());
    return host;
}

static test_array new_array(session *s, size_t count, size_t element_bytes, ptrdiff_t stride) {
    const ptrdiff_t step = stride ? stride : (ptrdiff_t)element_bytes;
    const size_t span = (count ? count - 1 : 0) * labs(step);
    return (test_array){
        step_memory(s, span + element_bytes), NULL, span + element_bytes, step < 0 ? span : 0, stride, step};
}

test_array packed_array(session *s, size_t count, size_t element_bytes) {
    return new_array(s, count, element_bytes, 0);
}

test_array strided_array(session *s, size_t count, size_t element_bytes, size_t alignment) {
    const ptrdiff_t size = element_bytes, unit = alignment;
    const ptrdiff_t good[] = {0, 0, 0, size, size + unit, size + 5 * unit, -size, -size - 2 * unit};
    const ptrdiff_t odd[] = {1, -1, size + 1, size - unit, unit - size};
    return new_array(s, count, element_bytes, strikes(s, 40) ? PICK(s, odd) : PICK(s, good));
}

void set_integer(const test_array *a, size_t i, size_t bytes, uint64_t value) {
    const uint32_t narrow = (uint32_t)value;
    bytes == 4 ? memcpy(element(a, i), &narrow, 4) : memcpy(element(a, i), &value, 8);
}

void fill_randomly(session *s, const test_array *a) {
    for (size_t at = 0; at < a->bytes; at += 8) {
        const uint64_t bits = random_bits(&s->random);
        memcpy(a->host + at, &bits, a->bytes - at < 8 ? a->bytes - at : 8);
    }
}

void *place(session *s, test_array *a) {
    void *memory = a->in_context;
    if (!memory) {
        REQUIRE(s, cellfold_allocate(s->context, a->bytes, &memory) == CELLFOLD_OK);
        a->in_context = hold(s, memory, 1);
    }
    if (cellfold_upload(s->context, a->host, a->bytes, memory)) violate(s, "%s", cellfold_last_error());
    return a->in_context + a->first_at;
}

void note(session *s, const char *what, uint64_t value) {
    if (s->is_muted || !(s->recorded || s->wanted)) return;
    const size_t at = s->note_count++;
    REQUIRE(s, at < (s->wanted ? s->wanted->count : MOST_NOTES));
    if (s->recorded) {
        s->recorded->count = at + 1, s->recorded->notes[at].value = value;
        snprintf(s->recorded->notes[at].message, sizeof s->recorded->notes[at].message, "%s",
                 s->status ? cellfold_last_error() : "");
    } else if (s->wanted->notes[at].value != value) {
        violate(s, "%s is %" PRIu64 ", but on one thread %" PRIu64 " \"%s\"", what, value, s->wanted->notes[at].value,
                s->wanted->notes[at].message);
    }
}

void note_bytes(session *s, const char *what, const void *host, size_t bytes) {
    uint64_t digest = bytes;
    for (size_t at = 0; at < bytes; at += 8) {
        uint64_t word = 0;
        memcpy(&word, (const char *)host + at, bytes - at < 8 ? bytes - at : 8);
        digest = mix(digest ^ word);
    }
    note(s, what, digest);
}

void *note_fetched(session *s, const char *what, const void *in_context, size_t bytes) {
    void *host = fetch(s, in_context, in_context ? bytes : 0);
    note_bytes(s, what, host, in_context ? bytes : 0);
    return host;
}

void begin_call(session *s, const char *text) {
    s->last_call = text;
    if (s->shortage && !s->is_repeating) s->shortage->begin(s->shortage);
}

int must_repeat_call(session *s, cellfold_status status, int builds) {
    const int was_short = s->shortage && !s->is_repeating && s->shortage->end(s->shortage);
    s->status = status;
    const cellfold_status found_later = cellfold_context_synchronize(s->context);
    REQUIRE(s, status == CELLFOLD_OK || found_later == CELLFOLD_OK); /* one fault is reported once */
    if (status == CELLFOLD_OK) s->status = status = found_later;
    REQUIRE(s, status >= CELLFOLD_OK && status <= CELLFOLD_ERROR_STOPPED);
    REQUIRE(s, status < CELLFOLD_ERROR_UNAVAILABLE || status == CELLFOLD_ERROR_STOPPED);
    REQUIRE(s, status == CELLFOLD_OK || *cellfold_last_error());

    const int repeats = s->is_repeating = was_short && status == CELLFOLD_ERROR_MEMORY;
    if (!repeats) note(s, "the status", status);
    s->failures_survived += repeats;
    /* Back ends grow at different calls, so only the result of a good build is the same on all. */
    s->is_muted = !builds || status != CELLFOLD_OK;
    if (kinds[s->current_kind]->inspect && s->current->handle && (builds || status != CELLFOLD_OK)) {
        const size_t held = s->held_count;
        const uint64_t result_size = kinds[s->current_kind]->inspect(s, s->current);
        REQUIRE(s, !builds || status == CELLFOLD_OK || result_size == 0);
        free_held(s, held);
    }
    s->is_muted = 0;
    return repeats;
}

void take_step(session *s, int kind, int number, action what) {
    const size_t held = s->held_count;
    subject *it = s->current = &s->subjects[kind][number];
    s->current_kind = kind, s->random = mix(s->script_at) + pick(s, 256);
    if (!it->handle) kinds[kind]->create(s, it);
    if (it->handle && what == RESERVE && kinds[kind]->reserve) kinds[kind]->reserve(s, it);
    if (it->handle && what == WORK) kinds[kind]->work(s, it);
    if (what == DESTROY) kinds[kind]->destroy(it->handle), it->handle = NULL;
    free_held(s, held);
}

void take_any_steps(session *s) {
    static const action actions[] = {WORK, WORK, WORK, WORK, WORK, WORK, WORK, WORK, RESERVE, DESTROY};
    for (int step = 0; step < MOST_STEPS && s->script_at < s->script_bytes; step++) {
        const int kind = s->kind == ANY_KIND ? (int)pick(s, KIND_COUNT) : s->kind, number = pick(s, 4) == 3;
        take_step(s, kind, number, PICK(s, actions));
    }
}

const char *play(session *s, void (*steps)(session *)) {
    enum { SUBJECTS = KIND_COUNT * HANDLES_OF_A_KIND };
    s->last_call = "no call";
    if (setjmp(s->end) == 0) {
        test_array words = packed_array(s, HANDLES_OF_A_KIND, 8);
        place(s, &words);
        for (int n = 0; n < HANDLES_OF_A_KIND; n++)
            s->subjects[KIND_cells][n].words = (uint32_t *)words.in_context + 2 * n;
        steps(s);
        REQUIRE(s, !s->wanted || s->note_count == s->wanted->count);
    }
    free_held(s, 0);
    const uint64_t first = draw(s, SUBJECTS), context_turn = draw(s, SUBJECTS);
    for (uint64_t turn = 0; turn < SUBJECTS; turn++) {
        const uint64_t at = (first + turn) % SUBJECTS;
        if (s->destroys_context && turn == context_turn) cellfold_context_destroy(s->context);
        kinds[at % KIND_COUNT]->destroy(s->subjects[at % KIND_COUNT][at / KIND_COUNT].handle);
    }
    return *s->violation ? s->violation : NULL;
}

const char *rehearse(session *s, void (*steps)(session *), transcript *notes) {
    session alone = *s;
    alone.on_gpu = 0, alone.shortage = NULL, alone.destroys_context = 1, alone.recorded = notes, alone.wanted = NULL;
    notes->count = 0, s->wanted = notes;
    if (cellfold_context_create_cpu(1, &alone.context)) return cellfold_last_error();
    return play(&alone, steps) ? strcpy(s->violation, alone.violation) : NULL;
}
