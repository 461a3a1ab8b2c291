# The manual's C++ snippet compiles.
. c-tests/docs/snippets.bash
need "$CXX"
{
    echo '#include <vector>'
    echo 'void add_force(std::size_t, unsigned);'
    echo '#define read_atoms() std::vector<atom>(1)'
    as_function cpp docs/cpp.md 'void snippets(double lx, double ly, double lz)'
} | $CXX -std=c++17 -Wall -Werror -fsyntax-only -Iinclude -x c++ -
