# The installed module is standard Fortran with C's layouts, works with and without OpenMP, and stops on a bad call.
. c-tests/package/support.bash
need "$FC"
need python3
install_and_move
python3 -B packaging/abi fortran-layout-test >"$scratch/layouts.f90"
cp c-tests/package/consumers/api.f90 "$scratch"
cd "$scratch"

$FC layouts.f90 -o layouts
./layouts

build() {
    $FC -std=f2018 -Wall -Wextra -pedantic -Werror "$@" "$prefix/share/cellfold/fortran/cellfold.f90" api.f90 \
        "$prefix/lib/libcellfold.a" -lm -lpthread -ldl -o api
}
build -fcheck=all,no-array-temps
./api
says "cellfold: x must have the shape (3, n) or (2, n)" ./api with-a-bad-call
# Across files, the optimizer would use any false promise that the interfaces make.
build -O3 -flto -flto-partition=one -fopenmp
./api
