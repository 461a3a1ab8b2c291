/* Spreads a cellfold_domain over the ranks of an MPI communicator. Compile with your mpicc; the library needs no MPI.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * This header only moves bytes. cellfold.h has the calls that balance, migrate and exchange halos. */
#ifndef CELLFOLD_MPI_H
#define CELLFOLD_MPI_H

#include <cellfold.h>
#include <mpi.h>
#include <string.h>

typedef char cellfold_mpi_request_fits[sizeof(MPI_Request) <= sizeof(uint64_t) ? 1 : -1];

/* The communicator travels in `user` as its Fortran handle, so there is nothing to allocate. */
static inline MPI_Comm cellfold_mpi_comm(void *user) { return MPI_Comm_f2c((MPI_Fint)(intptr_t)user); }

static inline int cellfold_mpi_reduce(void *user, cellfold_reduction how, int64_t *values, uint32_t count) {
    MPI_Op operation = how == CELLFOLD_REDUCE_SUM ? MPI_SUM : MPI_MAX;
    return MPI_Allreduce(MPI_IN_PLACE, values, (int)count, MPI_INT64_T, operation, cellfold_mpi_comm(user));
}

static inline int cellfold_mpi_all_to_all(void *user, const uint64_t *sent, uint64_t *received) {
    return MPI_Alltoall(sent, 1, MPI_UINT64_T, received, 1, MPI_UINT64_T, cellfold_mpi_comm(user));
}

static inline int cellfold_mpi_send(void *user, uint32_t peer, const void *data, uint32_t bytes, uint64_t *request) {
    MPI_Request started = MPI_REQUEST_NULL;
    const int code = MPI_Isend(data, (int)bytes, MPI_BYTE, (int)peer, 0, cellfold_mpi_comm(user), &started);
    memcpy(request, &started, sizeof started);
    return code;
}

static inline int cellfold_mpi_receive(void *user, uint32_t peer, void *data, uint32_t bytes, uint64_t *request) {
    MPI_Request started = MPI_REQUEST_NULL;
    const int code = MPI_Irecv(data, (int)bytes, MPI_BYTE, (int)peer, 0, cellfold_mpi_comm(user), &started);
    memcpy(request, &started, sizeof started);
    return code;
}

static inline int cellfold_mpi_wait(void *user, uint64_t request) {
    MPI_Request started;
    (void)user;
    memcpy(&started, &request, sizeof started);
    return MPI_Wait(&started, MPI_STATUS_IGNORE);
}

/* A C++ destructor may run after MPI_Finalize, which has then freed the communicator. */
static inline void cellfold_mpi_release(void *user) {
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (!finalized) {
        MPI_Comm comm = cellfold_mpi_comm(user);
        MPI_Comm_free(&comm);
    }
}

/* Creates a domain on every rank of the intracommunicator `comm`: see cellfold_domain_create. It talks on a duplicate,
 * so its messages never meet yours, and only from the thread that calls it. Destroy it on every rank. */
static inline cellfold_status cellfold_domain_create_mpi(cellfold_context *context, MPI_Comm comm,
                                                         const cellfold_domain_options *options,
                                                         cellfold_domain **domain) {
    int started = 0, finalized = 0, between_groups = 0, rank = 0, rank_count = 0;
    MPI_Comm own;
    cellfold_transport transport;
    memset(&transport, 0, sizeof transport);
    transport.size = sizeof transport;
    MPI_Initialized(&started);
    MPI_Finalized(&finalized);
    /* Otherwise the transport has no ranks, which the library reports. */
    if (started && !finalized && comm != MPI_COMM_NULL && MPI_Comm_test_inter(comm, &between_groups) == MPI_SUCCESS &&
        !between_groups && MPI_Comm_dup(comm, &own) == MPI_SUCCESS) {
        MPI_Comm_rank(own, &rank);
        MPI_Comm_size(own, &rank_count);
        transport.rank = (uint32_t)rank;
        transport.rank_count = (uint32_t)rank_count;
        transport.user = (void *)(intptr_t)MPI_Comm_c2f(own);
        transport.reduce = cellfold_mpi_reduce;
        transport.all_to_all = cellfold_mpi_all_to_all;
        transport.send = cellfold_mpi_send;
        transport.receive = cellfold_mpi_receive;
        transport.wait = cellfold_mpi_wait;
        transport.release = cellfold_mpi_release;
    }
    return cellfold_domain_create(context, &transport, options, domain);
}

#endif
