# The tests in ranks/ and the example, on 1, 2, 3 and 7 ranks. A hang is a failure.
. c-tests/support/script.bash
need "${MPICC:-mpicc}"
need "${MPIEXEC:-mpiexec}"
for ranks in 1 2 3 7; do
    timeout 600 c-tests/mpi/launch $ranks build/c-tests/mpi/on_ranks /cpu1 || fail "on $ranks ranks"
    timeout 600 c-tests/mpi/launch $ranks build/examples-c/mpi/neighbor_count || fail "the example on $ranks ranks"
done
timeout 600 c-tests/mpi/launch 2 build/c-tests/mpi/on_ranks /cpu3 || fail "on 2 ranks of 3 threads"
