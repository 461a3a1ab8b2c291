# The installed MPI layers for C++ and Fortran work on several ranks.
. c-tests/package/support.bash
for tool in "${MPICC:=mpicc}" "${MPICXX:=mpicxx}" "${MPIFC:=mpif90}" "${MPIEXEC:-mpiexec}" "$FC"; do need "$tool"; done
install_and_move
root=$PWD sources=$prefix/share/cellfold/fortran
link=("$prefix/lib/libcellfold.a" -lm -lpthread -ldl)
strict=(-Wall -Wextra -pedantic -Werror -I"$prefix/include")
cd "$scratch"
launch() { timeout 600 "$root/c-tests/mpi/launch" "$1" ./program; }

$MPICXX -std=c++17 "${strict[@]}" -Wshadow -Wconversion -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX \
    "$root/c-tests/package/consumers/ranks.cpp" "${link[@]}" -o program
launch 3

$MPICC "${strict[@]}" -c "$sources/cellfold_mpi.c" -o transport.o
$MPIFC -std=f2018 "${strict[@]}" -O2 -c "$sources/cellfold.f90" "$sources/cellfold_mpi.f90"
for source in bindings/fortran/example/ranks.f90 c-tests/package/consumers/ranks.f90; do
    $MPIFC -O2 "$root/$source" ./*.o "${link[@]}" -o program
    launch 2
done
