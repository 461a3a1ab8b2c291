# The installed cellfold.hpp works with gcc and clang, without a warning, and says what is wrong with a type.
. c-tests/package/support.bash
need g++
need clang++
install_and_move
cp c-tests/package/consumers/{api.cpp,check.hpp} examples-c/cpp_forces.cpp "$scratch"
cd "$scratch"
strict=(-Wall -Wextra -Wshadow -Wconversion -pedantic -Werror -I"$prefix/include")
link=("$prefix/lib/libcellfold.a" -lm -lpthread -ldl)

g++ -std=c++17 "${strict[@]}" -fsanitize=address,undefined -fno-sanitize-recover=all api.cpp "${link[@]}" -o api
./api
# Two files, so that a definition that is not inline would clash.
echo '#include <cellfold.hpp>' >other.cpp
clang++ -std=c++20 "${strict[@]}" -O1 api.cpp other.cpp "${link[@]}" -o api
./api
g++ -std=c++17 "${strict[@]}" -O2 -fopenmp cpp_forces.cpp "${link[@]}" -o forces
OMP_NUM_THREADS=3 OMP_PROC_BIND=true ./forces

compile() { g++ -std=c++17 -fsyntax-only -I"$prefix/include" -include cellfold.hpp -x c++ - <<<"$1"; }
says "positions are float or double" compile 'int xyz[9][3]; cellfold::points points(xyz);'
says "a position has 2, 3 or 4 parts" compile 'float xyz[3][9]; cellfold::points points(xyz);'
says "numbers of 32 or 64 bits" compile 'short keys[9]; void run(cellfold::sorter &sorter) { sorter.sort(keys); }'
