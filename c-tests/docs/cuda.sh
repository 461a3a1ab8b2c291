# The manual's CUDA snippets compile.
. c-tests/docs/snippets.bash
[[ ${NVCC:-none} != none ]] || missing nvcc
{
    echo '__global__ void forces(cellfold_cells_view);'
    as_function cuda docs/contexts.md 'void step(cudaStream_t stream, cudaGraph_t graph, int blocks)'
    as_function cuda docs/shared-sort.md '__global__ void kernel(int count)'
} >"$scratch/snippets.cu"
"$NVCC" -std=c++17 -Iinclude -DVIEW=cellfold_cells_view -include c-tests/docs/reader.h -cuda "$scratch/snippets.cu" \
    -o "$scratch/snippets.ii"
[[ $(grep -l '^```cuda$' docs/*.md | wc -l) == 2 ]] || fail "another page has CUDA snippets; add it here"
