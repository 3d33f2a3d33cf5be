/* The state of one fj_group_by() call, and the conversion of its accumulators to results. */
#ifndef FJ_HISTOGRAM_GROUP_RESULTS_H
#define FJ_HISTOGRAM_GROUP_RESULTS_H

#include "algos/histogram/accumulate/accumulators.h"
#include "algos/histogram/binning/source.h"

typedef struct fj_group_errors {
    size_t overflowed, empty; /* the first such group with an integer result, or SIZE_MAX */
    bool has_nonfinite;       /* in the accumulator of a mean or variance */
    uint64_t suspect_counts; /* the OR of the counts of the groups whose mean may be out of range */
    uint64_t value_bits;     /* the OR of the values as doubles, if suspect_counts is not 0 */
} fj_group_errors;

typedef struct fj_group_by_state {
    fj_op op;
    unsigned flags;
    fj_payload payload;
    const fj_accumulator *accumulator;
    fj_array results; /* flattened */
    void *table;
    void *second_table; /* the means' bounds, scaled variances, the extremes' indices, or nullptr */
    size_t max_rounding_count;
    fj_bin_source *source; /* of the current pass */
    fj_combinable slot_errors;
} fj_group_by_state;

static inline bool fj_is_index_op(fj_op op)
{
    return op == FJ_ARGMIN || op == FJ_ARGMAX;
}

static inline fj_optional_key fj_get_max_key(const fj_group_by_state *state, const void *group)
{
    if (state->accumulator == &fj_key_max_accumulator)
        return *(const fj_optional_key *)group;
    uint64_t key = *(const uint64_t *)group;
    return (fj_optional_key){key, key != 0};
}

static inline fj_sum_count fj_get_f64_total(const fj_group_by_state *state, const void *group)
{
    if (state->accumulator == &fj_f64_mean_accumulator)
        return *(const fj_sum_count *)group;
    const fj_fingerprinted_sum *total = group;
    return (fj_sum_count){total->sum, total->count};
}

/* Leaves over the groups, whose context is an fj_group_by_state. */
int fj_store_float_groups(size_t begin, size_t end, void *ctx);
int fj_store_integer_groups(size_t begin, size_t end, void *ctx);

#endif
