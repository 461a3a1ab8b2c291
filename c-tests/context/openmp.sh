# cellfold/openmp.h runs a build on the host's OpenMP threads, with the usual result, from C and from C++.
. c-tests/support/script.bash
need "$CXX"
echo 'int main(void) { return 0; }' | $CC -fopenmp -include omp.h -x c - -o "$scratch/host" || missing OpenMP
cat >"$scratch/host.c" <<'END'
#include <cellfold/openmp.h>
#include <string.h>

#include "support/random.h"

enum { COUNT = 300000 };
static float xyz[3 * COUNT];
static int team;

static void note_team(size_t index, void *data) {
    (void)data;
    if (index == 0) team = omp_get_num_threads();
}

int main(void) {
    const cellfold_points points = {sizeof points, CELLFOLD_F32, COUNT, xyz, xyz + 1, xyz + 2, 0};
    cellfold_cells_view views[2];
    for (int i = 0; i < 3 * COUNT; i++) xyz[i] = 40 * unit(i);
    for (int shared = 0; shared < 2; shared++) {
        cellfold_context *context;
        cellfold_cells *cells;
        views[shared].size = sizeof views[shared];
        if (cellfold_context_create_cpu(1, &context) || (shared && cellfold_context_use_openmp(context))) return 1;
        if (cellfold_cells_create(context, 1, NULL, &cells) || cellfold_cells_build(cells, &points, NULL)) return 2;
        if (cellfold_cells_get_view(cells, &views[shared])) return 3;
    }
    cellfold_openmp_parallel_for(NULL, 8, note_team, NULL);
    return team != 3 || memcmp(views[0].index, views[1].index, 4 * COUNT) != 0;
}
END
for compiler in "$CC -std=c99" "$CXX -std=c++11 -x c++"; do
    $compiler -fopenmp -Wall -Wextra -pedantic -Werror -Iinclude -Ic-tests "$scratch/host.c" -x none "${link[@]}" \
        -o "$scratch/host"
    OMP_NUM_THREADS=3 OMP_DYNAMIC=false OMP_PROC_BIND=true "$scratch/host"
done
