/* Floating-point sums by bin, which recover from intermediate overflow. */
#ifndef FJ_HISTOGRAM_SUM_BY_KEY_H
#define FJ_HISTOGRAM_SUM_BY_KEY_H

#include "algos/histogram/accumulate/exact_by_key.h"

/* Stores the sums of an FJ_PAYLOAD_F64 source in the flattened floating-point view `results`, or
 * adds them under FJ_ACCUMULATE. It obeys FJ_EXACT. FJ_ENOMEM leaves `results` unchanged. */
int fj_sum_by_key(fj_call *call, fj_bin_source *source, const fj_array *results);

/* Sets *may_overflow unless the payload's finite values are too small to overflow any sum of their
 * `degree`-th powers, even one that starts at DBL_MAX. `degree` is 1 or 2. */
int fj_check_overflow_bound(fj_call *call, const fj_bin_source *source, int degree,
                            fj_progress_range progress, bool *may_overflow);

/* fj_reduce_by_key_exactly(), unless non-finite input explains the non-finite estimates. */
int fj_retry_overflowed_sums(fj_call *call, const fj_exact_reduction *reduction);

#endif
