// A full neighbor list as it is written by hand: a counting sort, then each particle against the cells around its own.
// Rows stay in cell order, which spares it work that Cellfold does.
#pragma once

#include <vector>

#include "counting_sort.h"

class PairLoop {
    std::vector<uint64_t> row_ends;
    std::vector<uint32_t> indices;

    template <class T, int N>
    uint64_t search(const counting_sort &list) {
        const T *xyz = static_cast<const T *>(list.sorted), limit = T(list.width) * list.width;
        const int *cells = list.cells;
        uint64_t count = 0;
        for (uint32_t slot = 0; slot < counting_cell_count(&list); slot++) {
            if (list.start[slot] == list.start[slot + 1]) continue;
            struct {
                uint32_t first, end;
                T shift[3];
            } around[27];
            const int own[3] = {int(slot % cells[0]), int(slot / cells[0] % cells[1]), int(slot / cells[0] / cells[1])};
            size_t found = 0, candidates = 0;
            for (int step = 0; step < (N == 2 ? 9 : 27); step++) {
                const int steps[3] = {step % 3 - 1, step / 3 % 3 - 1, N == 2 ? 0 : step / 9 - 1};
                uint32_t other = 0, hashed = slot;
                bool is_inside = true;
                around[found] = {};
                for (int a = 2; a >= 0; a--) {
                    const int cell = own[a] + steps[a], image = (cell >= cells[a]) - (cell < 0);
                    other = other * cells[a] + cell - image * cells[a], hashed += steps[a] * hash_steps[a];
                    is_inside &= image == 0;
                    for (int b = 0; b < N; b++) around[found].shift[b] += image * list.vectors[a][b];
                }
                if (list.kind == HASHED) other = hashed & (cells[0] - 1);
                if (list.kind == FITTED && !is_inside) continue;
                around[found].first = list.start[other], around[found].end = list.start[other + 1];
                candidates += around[found].end - around[found].first, found++;
            }
            for (size_t rank = list.start[slot]; rank < list.start[slot + 1]; rank++) {
                if (indices.size() < count + candidates) indices.resize(count + count / 8 + candidates);
                uint32_t *__restrict to = indices.data();
                for (size_t cell = 0; cell < found; cell++) {
                    T from[N];
                    for (int a = 0; a < N; a++) from[a] = xyz[N * rank + a] - around[cell].shift[a];
                    for (size_t other = around[cell].first; other < around[cell].end; other++) {
                        T square = 0;
                        for (int a = 0; a < N; a++)
                            square += (xyz[N * other + a] - from[a]) * (xyz[N * other + a] - from[a]);
                        to[count] = list.index[other], count += (square < limit) & (other != rank);
                    }
                }
                row_ends[rank] = count;
            }
        }
        return count;
    }

  public:
    // `list` keeps positions, and its width is the cutoff. Gives the number of entries.
    uint64_t build(counting_sort &list) {
        sort_by_split_counting(&list);
        row_ends.resize(list.count);
        if (list.layout == STRIDED_DOUBLES) return search<double, 3>(list);
        return list.dimensions == 2 ? search<float, 2>(list) : search<float, 3>(list);
    }
};
