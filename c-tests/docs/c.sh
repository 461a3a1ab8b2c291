# The README's program runs, and every other C snippet compiles.
. c-tests/docs/snippets.bash
need "${MPICC:=mpicc}"
flags=(-std=c99 -Wall -Wno-unused -pedantic -Werror -Iinclude)
snippets c README.md | $CC "${flags[@]}" -x c - -x none "${link[@]}" -o "$scratch/readme"
[[ $("$scratch/readme" | sort | xargs) == "0 1 0 2 1 0 2 0" ]] || fail "the README's program lists other pairs"

for page in $(grep -l '^```c$' docs/*.md); do
    case $page in
        */contexts.md | */reorder.md) view=cellfold_hilbert_view ;;
        *) view=cellfold_cells_view ;;
    esac
    as_function c "$page" 'void snippets(void *stream)' |
        $MPICC "${flags[@]}" -fopenmp -fsyntax-only -DVIEW=$view -include c-tests/docs/reader.h -x c -
done
