# The tarball works where it is unpacked, with no Rust: by hand, and for a CMake project in Fortran alone.
. c-tests/package/support.bash
need "$FC"
need ninja
make -s dist
name=cellfold-$(packaging/version)-linux-$(uname -m)
tar -C "$scratch" -xf "build/$name.tar.gz"

mkdir "$scratch/bin"
for tool in cargo rustc; do ln -s /bin/false "$scratch/bin/$tool"; done
PATH=$scratch/bin:$PATH

cmake_consumer fortran -G Ninja -DCMAKE_PREFIX_PATH="$scratch/$name" -DLANGUAGES=Fortran
cd "$scratch"
$CC -I"$name/include" consumer/bin_particles.c "$name/lib/libcellfold.a" -lm -lpthread -ldl -o example
./example
