# For the tests that build a consumer outside the checkout. Its paths have spaces wherever the tools allow.
. c-tests/support/script.bash
FC=${FC:-gfortran}

# install_and_move [SETTING...]: installs under a DESTDIR, and moves the files to $prefix.
install_and_move() {
    make -s install DESTDIR="$scratch/it's staged" PREFIX="/opt/cell fold" "$@"
    prefix="$scratch/moved prefix"
    mv "$scratch/it's staged/opt/cell fold" "$prefix"
}

# For a test that compiles the crate again. What it checks is the packaging, so the build has no kernels and no
# optimization, and from Rust 1.91 such tests share their dependencies.
build_cheaply() {
    export NVCC=none CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_BUILD_BUILD_DIR="$PWD/build/consumer targets/shared"
}

# snapshot FOLDER: makes a git repository of the working tree, with its uncommitted changes.
snapshot() {
    need git
    git rev-parse --git-dir >/dev/null 2>&1 || missing "a git checkout"
    mkdir -p "$1"
    git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -T - -c | tar -C "$1" -x
    git -C "$1" init -q -b main
    git -C "$1" add -A
    git -C "$1" -c user.name=test -c user.email= -c commit.gpgsign=false commit -q -m snapshot
}

# cmake_consumer NAME [SETTING...]: builds consumers/CMakeLists.txt in $scratch/NAME, and runs its programs.
cmake_consumer() {
    need cmake
    mkdir -p "$scratch/consumer"
    cp -n c-tests/package/consumers/CMakeLists.txt examples-c/{bin_particles.c,cpp_forces.cpp} \
        bindings/fortran/example/head_and_next.f90 "$scratch/consumer"
    cmake -S "$scratch/consumer" -B "$scratch/$1" "${@:2}"
    cmake --build "$scratch/$1"
    ctest --test-dir "$scratch/$1" --output-on-failure --no-tests=error
}
