/* Starts and ends MPI around the usual runner, and watches the sizes of messages through MPI's profiling interface. */
#include <stdlib.h>

#include "ranks.h"

int rank, ranks;
static int inside_test;
static size_t largest_message;

static void end_job_after_failure(void) {
    if (inside_test) MPI_Abort(MPI_COMM_WORLD, 1);
}

static void finish(void) { end_job_after_failure(), MPI_Finalize(); }

void enter_test(void) {
    end_job_after_failure();
    if (ranks == 0) {
        int provided;
        MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &ranks);
        atexit(finish);
    }
    inside_test = 1;
}

void leave_test(void) { inside_test = 0; }

static uint64_t combined(uint64_t value, MPI_Op operation) {
    PMPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, operation, MPI_COMM_WORLD);
    return value;
}

uint64_t summed(uint64_t value) { return combined(value, MPI_SUM); }
uint64_t greatest(uint64_t value) { return combined(value, MPI_MAX); }

static void note_message(int count, MPI_Datatype type) {
    int bytes;
    MPI_Type_size(type, &bytes);
    if ((size_t)count * bytes > largest_message) largest_message = (size_t)count * bytes;
}

size_t take_largest_message(void) {
    const size_t largest = largest_message;
    return largest_message = 0, largest;
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *request) {
    return note_message(count, type), PMPI_Isend(data, count, type, peer, tag, comm, request);
}

int MPI_Allreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op operation, MPI_Comm comm) {
    return note_message(count, type), PMPI_Allreduce(from, to, count, type, operation, comm);
}
