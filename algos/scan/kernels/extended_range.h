/* Floating-point scans round each operation to 53 bits as if the exponent were unbounded. Kernels
 * compute in plain doubles, and switch to scaled values where that would overflow. The results do
 * not depend on where they switch. */
#ifndef FJ_SCAN_EXTENDED_RANGE_H
#define FJ_SCAN_EXTENDED_RANGE_H

#include <float.h>
#include <math.h>

#include "algos/scan/kernels.h"

/* The output for a finite running value beyond DBL_MAX, given half of that value. Rounding errors
 * alone can take a representable result slightly beyond, so that range saturates. */
static inline double fj_get_overflowed_output(double half_value)
{
    return copysign(fabs(half_value) <= 0x1.00000001p1023 ? DBL_MAX : INFINITY, half_value);
}

/* The carries of a sum, as a structure of arrays with one element for each segment. A segment's
 * running value is high + (low + strip). */
typedef struct fj_sum_carries {
    double *high, *low;    /* the compensated sum of the completed strips */
    double *strip;         /* the sum of the current strip's completed trees */
    uint64_t *range_flags; /* nonzero if only the functions below can interpret the carry */
} fj_sum_carries;

static inline fj_sum_carries fj_get_sum_carries(void *carry_bytes, size_t segment_count)
{
    double *high = carry_bytes;
    return (fj_sum_carries){high, high + segment_count, high + 2 * segment_count,
                            (uint64_t *)(high + 3 * segment_count)};
}

enum { FJ_SUM_CARRY_SIZE = 3 * sizeof(double) + sizeof(uint64_t), FJ_SCAN_TREE_HEIGHT = 3 };

static_assert(FJ_SUM_CARRY_SIZE <= (size_t)FJ_SCAN_MAX_CARRY_SIZE &&
              1 << FJ_SCAN_TREE_HEIGHT == FJ_SCAN_TREE_LENGTH);

/* Scans doubles [begin, end) of one segment of `tile`. They are one tree, or the start of one. */
void fj_scan_extended_sum(const fj_scan_mode *mode, const fj_scan_tile *tile, size_t segment,
                          size_t begin, size_t end, void *carry_bytes);

/* Adds `strip` to `high` and `low`, and clears it. */
void fj_finish_extended_strip(fj_sum_carries carries, size_t segment);

/* The segment's running value, as an output. */
double fj_get_extended_sum(fj_sum_carries carries, size_t segment);

#endif
