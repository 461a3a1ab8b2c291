# The archive links into a shared object and beside another Rust archive, and the shared library works.
. c-tests/support/script.bash
need rustc
example=(-Iinclude examples-c/bin_particles.c -o "$scratch/example")
$CC "${example[@]}" -Lbuild/lib -lcellfold
LD_LIBRARY_PATH=build/lib "$scratch/example"

$CC -shared -fPIC -Wl,-z,defs "${example[@]}" "${link[@]}"

echo '#[no_mangle] pub extern "C" fn other() { println!("{:?}", vec![1]); }' |
    rustc --crate-type staticlib -o "$scratch/libother.a" -
$CC "${example[@]}" -u other "$scratch/libother.a" "${link[@]}"
"$scratch/example"
