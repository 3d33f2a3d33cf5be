/* Increments of 32-bit counters by 16-bit indices, several of which share a load. Counting is
 * limited by the load and store units, not by the shifts that unpack them. */
#ifndef FJ_HISTOGRAM_PACKED_INDICES_H
#define FJ_HISTOGRAM_PACKED_INDICES_H

#include "algos/simd/vec.h"

enum { PACKED_INDEX_COUNT = 4 };

/* If the counters exceed the L1 cache, one load is faster than two. */
ALWAYS_INLINE void increment_packed(uint32_t *counters, const void *indices, bool fits_in_l1)
{
    uint64_t packed = 0;
    memcpy(&packed, indices, fits_in_l1 ? sizeof(uint32_t) : sizeof packed);
    uint32_t lower = (uint32_t)packed, upper = (uint32_t)(packed >> 32);
    if (fits_in_l1)
        memcpy(&upper, (const char *)indices + sizeof lower, sizeof upper);
    counters[lower & UINT16_MAX]++;
    counters[lower >> 16]++;
    counters[upper & UINT16_MAX]++;
    counters[upper >> 16]++;
}

#endif
