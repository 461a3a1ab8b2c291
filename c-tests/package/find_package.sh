# After its prefix has moved, the CMake package serves C, C++ and Fortran, and refuses a version that it is not.
. c-tests/package/support.bash
need "$CXX"
need "$FC"
version=$(packaging/version) major=${version%%.*}
install_and_move
cmake_consumer all -DCMAKE_PREFIX_PATH="$prefix" -DLANGUAGES="C;CXX;Fortran" -DWANTED="$version;EXACT"
readelf -d "$scratch/all/static" | grep libcellfold && fail "cellfold::cellfold is not the archive"

configure=(cmake -S "$scratch/consumer" -B "$scratch/versions" -DCMAKE_PREFIX_PATH="$prefix" -DLANGUAGES=NONE)
for wanted in "$major" "0...$version"; do "${configure[@]}" -DWANTED="$wanted"; done
for wanted in "$((major + 1))" "$major.9999" "0...<$version"; do
    says "but not accepted" "${configure[@]}" -DWANTED="$wanted"
done
