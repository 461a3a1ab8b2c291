# A driver that lacks functions gets a message, and a toolkit's libcuda.so stub is never loaded.
. c-tests/support/script.bash
[[ ${NVCC:-} != none ]] || missing nvcc
echo 'int cuInit(unsigned flags) { return 0; }' | $CC -shared -fPIC -x c - -o "$scratch/libcuda.so.1"
echo '__attribute__((constructor)) void loaded(void) { __builtin_trap(); }' |
    $CC -shared -fPIC -x c - -o "$scratch/libcuda.so"
says "the CUDA driver is too old" env LD_LIBRARY_PATH="$scratch" build/examples-c/bin_particles gpu
