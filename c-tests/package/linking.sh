# With gcc and with clang, the archive links into a shared object and beside another Rust archive, in either order, and
# the shared library works.
. c-tests/support/script.bash
need rustc
need gcc
need clang
echo '#[no_mangle] pub extern "C" fn other() { println!("{:?}", vec![1]); }' |
    rustc --crate-type staticlib -o "$scratch/libother.a" -
echo 'void other(void); __attribute__((constructor)) void call_other(void) { other(); }' >"$scratch/other.c"
echo 'int example(int, char **); int main(int argc, char **argv) { return example(argc, argv); }' >"$scratch/host.c"
example=(-Iinclude examples-c/bin_particles.c)

for compiler in gcc clang; do
    run() { $compiler "$@" -o "$scratch/program" && LD_LIBRARY_PATH=build/lib "$scratch/program"; }
    run "${example[@]}" -Lbuild/lib -lcellfold
    run "${example[@]}" "$scratch/other.c" "$scratch/libother.a" "${link[@]}" | grep -F '[1]'
    run "${example[@]}" "$scratch/other.c" "${link[@]}" "$scratch/libother.a" | grep -F '[1]'

    $compiler -shared -fPIC -Wl,-z,defs -Dmain=example "${example[@]}" "${link[@]}" -o "$scratch/libplugin.so"
    run "$scratch/host.c" "$scratch/libplugin.so"
done
