// Records bad data in the context's status words, for the next waiting call to report.
#pragma once

#include "common.cuh"
#include "runtime_job.h"

// Any number of threads may report; the lowest element of the lowest code remains.
__device__ __noinline__ inline void report(FaultSink sink, u32 code, u64 element, u64 first = 0, u64 second = 0) {
    u64 head = (sink.first_code + code) << FAULT_CODE_SHIFT | element << FAULT_ELEMENT_SHIFT;
    // Without this look, an array full of NaN would queue up on the atomics.
    if (~*(volatile u64 *)sink.words < head) return;
    for (u32 word = 0; word < FAULT_WORDS; word++) {
        u64 part = (word < FAULT_WORDS / 2 ? first : second) >> 16 * (word % (FAULT_WORDS / 2)) & 0xffff;
        atomicMax((unsigned long long *)sink.words + word, ~(head | part));
    }
    __threadfence_system();
    *reinterpret_cast<volatile u32 *>(sink.words[FAULT_WORDS]) = 1;
}
