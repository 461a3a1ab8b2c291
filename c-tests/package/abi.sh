# The record of the ABI and the declarations for Fortran and Julia match the header, and each kind of change is caught.
. c-tests/support/script.bash
need python3
check() { python3 -B packaging/abi check "$@"; }
check

# after EDIT WORDS: with this sed script applied to the header, the check fails and says the words.
after() {
    sed "$1" include/cellfold.h >"$scratch/cellfold.h"
    says "$2" check --header "$scratch/cellfold.h"
}
after 's/^#define CELLFOLD_F64 .*/#define CELLFOLD_F64 9/' "constant CELLFOLD_F64"
after '/^void cellfold_cells_destroy(/d' "function cellfold_cells_destroy"
after '/^cellfold_status cellfold_hilbert_reserve(/s/uint64_t/uint32_t/' "function cellfold_hilbert_reserve"
after 's/^typedef struct cellfold_box {/& double first;/' "field cellfold_box.vectors"
after 's/^} cellfold_box;/double last; &/' "struct cellfold_box"
after 's/^#define CELLFOLD_F64 .*/&\n#define CELLFOLD_NEW 1/' "is behind the header"
