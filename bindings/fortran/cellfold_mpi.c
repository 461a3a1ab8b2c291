/* Gives cellfold_mpi.f90 the transport of cellfold/mpi.h. Compile it with the mpicc of your Fortran's MPI.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#include <cellfold/mpi.h>

cellfold_status cellfold_domain_create_fortran(cellfold_context *context, int comm, cellfold_domain **domain) {
    /* MPI may abort if a handle is converted outside MPI_Init and MPI_Finalize. */
    int started = 0, finalized = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&finalized);
    return cellfold_domain_create_mpi(context, started && !finalized ? MPI_Comm_f2c(comm) : MPI_COMM_NULL, NULL,
                                      domain);
}
