/* Streams that are refused, fail or are cancelled. */
#include <string.h>

#include "cloud.h"

enum { COUNT = 3000, CAPACITY = 700, NEVER = -1 };

typedef struct {
    cellfold_context *context;
    cellfold_partition *partition;
    cloud system;
    /* Gets each particle's index plus one. */
    uint64_t *marks;
    cellfold_array output;
    cellfold_stream_job job;
    int64_t fail_at, spoil_at, cancel_after, reports;
    uint64_t done;
    cellfold_cells *cells;
    cellfold_points bad_points;
} trial;

static int mark_chunk(void *user, const cellfold_chunk_arrays *arrays) {
    trial *t = user;
    const size_t count = arrays->points->count;
    uint64_t *marks = to_host(t->context, arrays->indices, 8 * count);
    for (size_t row = 0; row < count; row++) marks[row]++;
    CHECK_OK(cellfold_upload(t->context, marks, 8 * count, arrays->to[0]));
    if ((int64_t)arrays->chunk->number == t->fail_at) return 42;
    return cellfold_cells_build(t->cells,
                                (int64_t)arrays->chunk->number == t->spoil_at ? &t->bad_points : arrays->points, NULL);
}

static int note_progress(void *user, uint64_t done, uint64_t total) {
    trial *t = user;
    const cellfold_chunk chunk = cloud_chunk(t->partition, t->job.first_chunk + t->reports);
    CHECK(total == COUNT && cloud_view(t->partition).order + done == chunk.owned + chunk.owned_count);
    CHECK_EQUAL(t->marks[chunk.owned[0]], chunk.owned[0] + 1);
    t->done = done;
    return ++t->reports == t->cancel_after;
}

static trial *begin_trial(cellfold_context *context) {
    trial *t = host_memory(sizeof *t);
    const float bad[3] = {0, __builtin_nanf(""), 0}, *xyz = to_context(context, bad, sizeof bad);
    *t = (trial){context, .system = cloud_uniform(COUNT), .marks = host_memory(8 * COUNT)};
    t->fail_at = t->spoil_at = t->cancel_after = NEVER;
    t->partition = cloud_partition(context, &t->system, 0.5, cloud_options(CAPACITY));
    t->output = (cellfold_array){.size = sizeof t->output, .element_bytes = 8, .to = t->marks};
    t->job = (cellfold_stream_job){sizeof t->job, 1, &t->output, mark_chunk, note_progress, t, 0};
    t->bad_points = (cellfold_points){sizeof t->bad_points, CELLFOLD_F32, 1, xyz, xyz + 1, xyz + 2, 0};
    CHECK_OK(cellfold_cells_create(context, 0.5, NULL, &t->cells));
    return t;
}

static void end_trial(trial *t) { cellfold_partition_destroy(t->partition), cellfold_cells_destroy(t->cells); }

static cellfold_status run_trial(trial *t, uint64_t *complete) {
    t->reports = 0;
    return cellfold_partition_stream(t->partition, &t->system.points, &t->job, complete);
}

static void check_marks(const trial *t, uint64_t complete) {
    for (uint64_t number = 0; number < cloud_view(t->partition).chunk_count; number++) {
        const cellfold_chunk chunk = cloud_chunk(t->partition, number);
        for (uint64_t at = 0; at < chunk.owned_count; at++)
            CHECK_EQUAL(t->marks[chunk.owned[at]], number < complete ? chunk.owned[at] + 1 : 0);
    }
}

/* The first `complete` chunks have arrived and no others, and the stream resumes from there. */
static void check_resumes(trial *t, uint64_t complete) {
    check_marks(t, complete);
    t->fail_at = t->spoil_at = t->cancel_after = NEVER, t->job.first_chunk = complete;
    CHECK_OK(run_trial(t, &complete));
    CHECK(complete == cloud_view(t->partition).chunk_count && t->done == COUNT);
    check_marks(t, complete);
    memset(t->marks, 0, 8 * COUNT), t->job.first_chunk = 0;
}

TEST(partition_stream_stops_cleanly) {
    trial *t = begin_trial(context);
    const int64_t chunks = cloud_view(t->partition).chunk_count;
    CHECK(chunks > 4);
    for (int64_t at = 0; at < chunks; at += quick_run() ? 4 : 1) {
        uint64_t complete;
        describe_case("at chunk %d", (int)at);
        t->fail_at = at;
        CHECK_FAILS(run_trial(t, &complete), CELLFOLD_ERROR_STOPPED, "job.process returned 42");
        CHECK_EQUAL(complete, at);
        check_resumes(t, complete);
        t->cancel_after = at + 1;
        CHECK_FAILS(run_trial(t, &complete), CELLFOLD_ERROR_STOPPED, "job.progress returned 1");
        CHECK_EQUAL(complete, at + 1);
        check_resumes(t, complete);
    }
    end_trial(t);
}

static int only_build_cells(void *user, const cellfold_chunk_arrays *arrays) {
    const trial *t = user;
    return cellfold_cells_build(t->cells,
                                (int64_t)arrays->chunk->number == t->spoil_at ? &t->bad_points : arrays->points, NULL);
}

/* On the GPU the callback has returned before a kernel meets the NaN. */
TEST(partition_chunk_with_bad_data_is_not_complete) {
    trial *t = begin_trial(context);
    uint64_t complete;
    t->spoil_at = 2, t->job.process = only_build_cells, t->job.progress = NULL;
    CHECK_FAILS(run_trial(t, &complete), on_gpu() ? CELLFOLD_ERROR_DATA : CELLFOLD_ERROR_STOPPED, "has y = NaN");
    CHECK_EQUAL(complete, 2);
    t->spoil_at = NEVER;
    CHECK_OK(run_trial(t, &complete));
    end_trial(t);
}

static int reenter(void *user, const cellfold_chunk_arrays *arrays) {
    trial *t = user;
    CHECK_EQUAL(cloud_chunk(t->partition, arrays->chunk->number).owned_count, arrays->chunk->owned_count);
    CHECK_FAILS(cellfold_partition_build(t->partition, &t->system.points, NULL), CELLFOLD_ERROR_ARGUMENT,
                "is streaming");
    CHECK_FAILS(run_trial(t, NULL), CELLFOLD_ERROR_ARGUMENT, "is streaming");
    return 0;
}

TEST(partition_callback_can_read_but_not_change_the_partition) {
    trial *t = begin_trial(context);
    t->job.process = reenter, t->job.progress = NULL;
    CHECK_OK(run_trial(t, NULL));
    end_trial(t);
}

TEST(partition_stream_refuses_bad_arguments) {
    trial *t = begin_trial(context);
    char *spare = host_memory(8 * COUNT + 8);
    const struct {
        cellfold_array arrays[2];
        const char *words;
    } cases[] = {
        {{t->output, {sizeof t->output, 4, NULL, (void *)t->system.points.z, 0, 12}}, "arrays[1].to overlaps points"},
        {{t->output, {sizeof t->output, 8, spare, spare, 0, 0}}, "arrays[1].to overlaps arrays[1].from"},
        {{t->output, {sizeof t->output, 8, spare, spare + 8, 0, 0}}, "arrays[1].to overlaps arrays[1].from"},
        {{t->output, {sizeof t->output, 1, t->marks + COUNT / 2, NULL, 0, 0}}, "arrays[1].from overlaps arrays[0].to"},
        {{t->output, t->output}, "arrays[1].to overlaps arrays[0].to"},
        {{t->output, {sizeof t->output, 8, NULL, NULL, 0, 0}}, "both NULL"},
        {{t->output, {sizeof t->output, 0, spare, NULL, 0, 0}}, "arrays[1].element_bytes is 0"},
        {{t->output, {sizeof t->output, 8, spare, NULL, 4, 0}}, "the stride of arrays[1].from is 4"},
    };
    uint64_t complete = 9;
    for (size_t c = 0; c < sizeof cases / sizeof *cases; c++) {
        t->job.arrays = cases[c].arrays, t->job.array_count = 2;
        CHECK_FAILS(run_trial(t, &complete), CELLFOLD_ERROR_ARGUMENT, cases[c].words);
        CHECK_EQUAL(complete, 0);
    }
    t->job.array_count = 1, t->system.points.count--;
    CHECK_FAILS(run_trial(t, NULL), CELLFOLD_ERROR_ARGUMENT, "points.count is 2999");
    t->system.points.count++, t->job.first_chunk = 1000;
    CHECK_FAILS(run_trial(t, NULL), CELLFOLD_ERROR_ARGUMENT, "first_chunk is 1000");
    t->job.first_chunk = 0, t->system.points.z = NULL;
    CHECK_FAILS(run_trial(t, NULL), CELLFOLD_ERROR_ARGUMENT, "another scalar or dimensions");
    t->job.process = NULL;
    CHECK_FAILS(run_trial(t, NULL), CELLFOLD_ERROR_ARGUMENT, "job.process is NULL");
    CHECK_FAILS(cellfold_partition_stream(t->partition, &t->system.points, NULL, NULL), CELLFOLD_ERROR_ARGUMENT,
                "job is NULL");
    check_marks(t, 0);
    end_trial(t);
}
