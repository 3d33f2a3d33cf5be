/* Reducing a source's payload by bin index, with the same bits for every thread count. */
#ifndef FJ_HISTOGRAM_REDUCE_BY_KEY_H
#define FJ_HISTOGRAM_REDUCE_BY_KEY_H

#include "algos/histogram/accumulate/accumulators.h"
#include "algos/histogram/binning/source.h"

typedef struct fj_key_reduction {
    fj_call *call;
    fj_bin_source *source;
    const fj_accumulator *accumulator;
    char *table;      /* one accumulator for each bin */
    bool accumulates; /* otherwise `table` is uninitialized */
    /* Set if an updated fj_f64_sum_accumulator may not be finite. */
    _Atomic bool has_nonfinite_sum;
    size_t max_rounding_count; /* set to a bound on the rounded operations that any value enters */
} fj_key_reduction;

static inline void fj_flag_nonfinite_sum(fj_key_reduction *reduction)
{
    /* Relaxed: the flag is used only after the job's join. The load keeps its cache line shared. */
    if (!atomic_load_explicit(&reduction->has_nonfinite_sum, memory_order_relaxed))
        atomic_store_explicit(&reduction->has_nonfinite_sum, true, memory_order_relaxed);
}

/* The grouping of additions depends only on the input and the size of the table. FJ_ENOMEM leaves
 * the table unchanged. */
int fj_reduce_by_key(fj_key_reduction *reduction);

#endif
