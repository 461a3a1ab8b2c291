// Calls through cellfold.hpp, beside the same from C.
#include <cellfold.hpp>

#include "bindings/driver.h"
#include "support/bench.h"

struct handles {
    cellfold::context context = cellfold::context::cpu();
    cellfold::cell_list cells{context, 1};
    cellfold::neighbor_list neighbors{context, 1};
    cellfold::hilbert hilbert{context};
    cellfold::sorter sorter{context};
    std::vector<float> keys;
    std::vector<std::uint32_t> order;
};

static int32_t call(void *user, int32_t job, const float *xyz, int32_t count, double side) {
    handles &own = *static_cast<handles *>(user);
    const cellfold::span points(reinterpret_cast<const float(*)[3]>(xyz), count);
    const cellfold::box box = cellfold::periodic_box(side, side, side);
    switch (job) {
        case JOB_CELLS:
            own.cells.build(points, box);
            return own.cells.cells().entries().end()[-1];
        case JOB_NEIGHBORS:
            own.neighbors.build(points, box);
            return own.neighbors.rows().entries().end()[-1];
        case JOB_HILBERT:
            own.hilbert.build(points, box);
            return own.hilbert.order().end()[-1];
        default:
            own.keys.assign(xyz, xyz + count), own.order.resize(count);
            own.sorter.sort_with_order(own.keys, own.order);
            return own.order.back();
    }
}

int main() {
    handles own;
    print_cpu();
    for (int job = JOB_CELLS; job <= JOB_SORT; job++) compare_with_c("C++", job, call, &own);
}
