/* A long fixed-point accumulator (Kulisch superaccumulator). It holds any sum of up to 2^64
 * doubles, integers and products of doubles without error, so the result does not depend on the
 * order of additions and merges. It uses only libc and integer arithmetic, and contains no
 * pointers. */
#ifndef FJ_COMMON_EXACT_SUM_H
#define FJ_COMMON_EXACT_SUM_H

#include <fj/array.h>

#include <stdint.h>

enum { FJ_EXACT_SUM_DIGITS = 136 };

/* `(fj_exact_sum){}` is zero. */
typedef struct fj_exact_sum {
    int64_t digits[FJ_EXACT_SUM_DIGITS]; /* base 2^32, carry-save, least significant first */
    uint32_t pending_count;              /* additions since carries were last propagated */
    uint32_t nonfinite_flags;            /* nonzero if a summand was NaN or infinite */
} fj_exact_sum;

void fj_exact_sum_add_f64(fj_exact_sum *sum, double value);
__extension__ void fj_exact_sum_add_integer(fj_exact_sum *sum, __int128 value);
/* Adds `left * right`, unrounded. Zero times infinity is NaN. */
void fj_exact_sum_add_product(fj_exact_sum *sum, double left, double right);
void fj_exact_sum_merge(fj_exact_sum *sum, const fj_exact_sum *other);

/* Stores `sum / divisor`, rounded once to the floating-point `type`: to nearest, ties to even, in
 * any rounding mode. Pass 1 for the sum and the count for the mean. The result is NaN if `divisor`
 * is 0, or if the summands include NaN or both infinities. An exact zero is +0. `target` may be
 * misaligned. */
void fj_exact_sum_store(const fj_exact_sum *sum, uint64_t divisor, void *target, fj_type type);
/* Returns that value, which a later conversion to `type` leaves unchanged. */
double fj_exact_sum_round(const fj_exact_sum *sum, uint64_t divisor, fj_type type);

/* The sum and the count of the elements that are not NaN. */
typedef struct fj_exact_total {
    fj_exact_sum sum;
    uint64_t count;
} fj_exact_total;

#endif
