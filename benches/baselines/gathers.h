// Applying an order with one gather loop for each array. Nothing is checked.
#pragma once

#include <cellfold.h>

#include <vector>

template <size_t BYTES>
void gather(size_t count, const uint32_t *__restrict order, const void *from, void *to) {
    struct Element {
        char bytes[BYTES];
    };
    const Element *__restrict source = static_cast<const Element *>(from);
    Element *__restrict target = static_cast<Element *>(to);
    for (size_t i = 0; i < count; i++) target[i] = source[order[i]];
}

// The arrays are packed, with elements of one of these sizes.
inline void gather_each(const cellfold_order &order, const std::vector<cellfold_array> &arrays) {
    for (const cellfold_array &array : arrays) {
        const uint32_t bytes = array.element_bytes;
        const auto loop = bytes == 1    ? gather<1>
                          : bytes == 4  ? gather<4>
                          : bytes == 8  ? gather<8>
                          : bytes == 12 ? gather<12>
                          : bytes == 16 ? gather<16>
                          : bytes == 24 ? gather<24>
                                        : gather<128>;
        loop(order.count, static_cast<const uint32_t *>(order.entries), array.from, array.to);
    }
}
