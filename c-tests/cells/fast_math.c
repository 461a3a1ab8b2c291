/* This file is compiled with -ffast-math, and must still find the library's cells. */
#include <cellfold/visit.h>

#include "scene.h"

#ifndef __FAST_MATH__
#error "rules.mk sets this file's flags"
#endif

/* Fused multiplies are what would move a point across a face. */
#ifdef __x86_64__
#define FUSING __attribute__((target("fma")))
#define CAN_FUSE __builtin_cpu_supports("fma")
#else
#define FUSING
#define CAN_FUSE 1
#endif

FUSING static uint32_t fast_slot(const cellfold_grid *grid, const double position[3]) {
    cellfold_location location;
    return cellfold_grid_locate(grid, position, &location) ? cellfold_grid_slot(grid, &location) : UINT32_MAX;
}

CPU_TEST(cells_headers_agree_under_fast_math) {
    if (!CAN_FUSE) skip_test("a processor with FMA");
    for (int seed = 0; seed < 2 * BOX_KIND_COUNT; seed++) {
        const scene input = scene_on_faces(seed);
        const cellfold_cells_view result = check_scene(context, input);
        for (uint32_t i = 0; i < input.count; i++)
            CHECK_EQUAL(fast_slot(result.grid, input.positions[i]), result.slot[i]);
        static const uint64_t not_finite[] = {0x7ff8000000000000, 0x7ff0000000000000, 0xfff0000000000000};
        double position[3] = {0};
        cellfold_visitor visitor;
        memcpy(&position[seed % 2], &not_finite[seed % 3], sizeof(double));
        CHECK_EQUAL(fast_slot(result.grid, position), UINT32_MAX);
        CHECK(!cellfold_visit_position(&visitor, &result, position[0], position[1], position[2]));
    }
}
