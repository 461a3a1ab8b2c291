# Each C header compiles alone, without CUDA's and without a warning, as C99 and as C++11.
. c-tests/support/script.bash
need "$CXX"
strict=(-O2 -Wall -Wextra -Wshadow -Wconversion -Wundef -pedantic -Werror -Iinclude -c -o "$scratch/header.o")
for header in include/cellfold.h include/cellfold/*.h; do
    [[ $header == */openmp.h || $header == */mpi.h ]] && continue # openmp.sh and mpi/header.sh compile these
    echo "#include <${header#include/}>" | $CC -std=c99 "${strict[@]}" -x c -
    echo "#include <${header#include/}>" | $CXX -std=c++11 "${strict[@]}" -x c++ -
done
echo '#include <cellfold.h>' | $CC -std=c99 -Wpadded "${strict[@]}" -x c -
