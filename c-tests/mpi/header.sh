# cellfold/mpi.h compiles without a warning as C99 and C++11, and is safe before MPI_Init and after MPI_Finalize.
. c-tests/support/script.bash
need "${MPICC:=mpicc}"
need "${MPICXX:=mpicxx}"
need "${MPIEXEC:-mpiexec}"
cat >"$scratch/host.c" <<'END'
#include <cellfold/mpi.h>

int main(void) {
    cellfold_context *context;
    cellfold_domain *domain;
    if (cellfold_context_create_cpu(1, &context)) return 1;
    if (cellfold_domain_create_mpi(context, MPI_COMM_WORLD, NULL, &domain) != CELLFOLD_ERROR_ARGUMENT) return 2;
    if (!strstr(cellfold_last_error(), "MPI_Init")) return 3;
    MPI_Init(NULL, NULL);
    if (cellfold_domain_create_mpi(context, MPI_COMM_WORLD, NULL, &domain)) return 4;
    MPI_Finalize();
    cellfold_domain_destroy(domain);
    cellfold_context_destroy(context);
    return 0;
}
END
# The warnings of MPI's own C++ bindings are not ours.
for compiler in "$MPICC -std=c99" "$MPICXX -std=c++11 -x c++ -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX"; do
    $compiler -O2 -Wall -Wextra -Wshadow -Wconversion -Wundef -pedantic -Werror -Iinclude "$scratch/host.c" -x none \
        "${link[@]}" -o "$scratch/host"
    timeout 600 c-tests/mpi/launch 2 "$scratch/host"
done
