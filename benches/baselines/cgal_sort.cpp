#include "cgal_sort.h"

#if __has_include(<CGAL/hilbert_sort.h>)
#ifdef CGAL_LINKED_WITH_TBB
#include <tbb/global_control.h>
#endif
#include <CGAL/Simple_cartesian.h>
#include <CGAL/hilbert_sort.h>

#include "support/bench.h"

double cgal_hilbert_sort_us(const float *xyz, size_t count, int threads, int runs) {
    std::vector<CGAL::Simple_cartesian<float>::Point_3> points(count);
    double least = INFINITY;
    for (int run = 0; run < runs; run++) {
        for (size_t i = 0; i < count; i++) points[i] = {xyz[3 * i], xyz[3 * i + 1], xyz[3 * i + 2]};
        const double before = now_us();
        if (threads == 1) {
            CGAL::hilbert_sort(points.begin(), points.end());
        } else {
#ifdef CGAL_LINKED_WITH_TBB
            tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads);
            CGAL::hilbert_sort<CGAL::Parallel_tag>(points.begin(), points.end());
#else
            return 0;
#endif
        }
        least = std::min(least, now_us() - before);
    }
    return least;
}
#else
double cgal_hilbert_sort_us(const float *, size_t, int, int) { return 0; }
#endif
