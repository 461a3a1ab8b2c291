/* The radsort crate, as lib.rs exports it. */
#ifndef RADSORT_H
#define RADSORT_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint32_t key, value;
} narrow_pair;

typedef struct {
    uint64_t key;
    uint32_t value;
} wide_pair;

#ifdef __cplusplus
extern "C" {
#endif

void radsort_u32(narrow_pair *pairs, size_t count);
void radsort_u64(wide_pair *pairs, size_t count);

#ifdef __cplusplus
}
#endif

#endif
