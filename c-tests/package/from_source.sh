# FetchContent, add_subdirectory, cmake --install and make, from a checkout whose path has spaces.
# The first compiles the crate. The others start from its clone and share its Cargo folder, so they only seal and link.
. c-tests/package/support.bash
need ninja
need "$FC"
build_cheaply
target="$PWD/build/consumer targets/cmake"
settings=(-DCELLFOLD_NVCC=none -DCELLFOLD_CARGO_TARGET_DIR="$target")
snapshot "$scratch/a repository"

cmake_consumer "fetch content" "${settings[@]}" -DGIT_URL="file://$scratch/a repository"
clone="$scratch/fetch content/_deps/cellfold-src"
[[ $(nm -g --defined-only "$scratch/fetch content/static" | grep -cE ' (_R|_ZN|rust_)') == 0 ]] || fail "not sealed"
built=$(stat -c %y "$scratch/fetch content/static")
cmake --build "$scratch/fetch content"
[[ $(stat -c %y "$scratch/fetch content/static") == "$built" ]] || fail "a second build linked again"

cmake_consumer "add subdirectory" -G Ninja "${settings[@]}" -DSOURCE="$clone" -DLANGUAGES=Fortran

cmake -S "$clone" -B "$scratch/top level" "${settings[@]}"
cmake --build "$scratch/top level"
cmake --install "$scratch/top level" --prefix "$scratch/a prefix"
cmake_consumer installed -DCMAKE_PREFIX_PATH="$scratch/a prefix"
[[ -z $(git -C "$clone" status --porcelain --ignored) ]] || fail "CMake wrote in the source folder"

ln -s "$target" "$clone/target"
make -s -C "$clone" NVCC=none demo dist
