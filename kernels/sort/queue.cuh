// Lists of work that blocks take from as they come free.
#pragma once

#include "block.cuh"

// Calls `use(item)` for each item that this block draws, after a barrier; `use` has a barrier too. A block knows its
// next item a turn ahead, so that the keys are in L2 by then.
template <class Key, class Item, class Use>
__device__ inline void for_queued(const SortJob &job, SortQueue &queue, const Item *items, Use use) {
    __shared__ u32 count, current, coming;
    // The second round runs backwards, or a list of large and small items in turn would give some blocks two large
    // ones.
    if (thread_id() == 0) count = queue.count, current = blockIdx.x, coming = 2 * gridDim.x - 1 - blockIdx.x;
#pragma unroll 1
    for (;;) {
        __syncthreads();
        if (current >= count) return;
        Item item = items[current];
        u32 ticket = 0;
        if (coming < count && thread_id() == 0) ticket = atomicAdd(&queue.tickets, 1);
        if (coming < count && warp_id() == WARPS - 1) {
            SortTile next = (const SortTile &)items[coming];
            prefetch_keys<Key>(job, next.place, next.begin, next.size);
        }
        use(item);
        if (thread_id() == 0) current = coming, coming = 2 * gridDim.x + ticket;
    }
}
