/* The argument check, block length and accumulator life cycle of a user's fj_reducer. */
#ifndef FJ_COMMON_REDUCER_H
#define FJ_COMMON_REDUCER_H

#include <fj/reduce.h>

#include <string.h>

#include "core/engine.h"

/* The number of indices in one fold, at least 1. Results depend on it, so it is a pure function. A
 * short range may have expensive indices, and gets up to 64 blocks. A long one gets about
 * sqrt(length) / 2, so that neither the block length nor the combine count grows linearly.
 *
 * Each block initializes and combines an accumulator, so the count is then halved until all
 * accumulators together take at most 2 bytes for each index, or 4 MiB. */
static inline size_t fj_reducer_get_block_length(const fj_reducer *reducer, size_t length)
{
    enum { MIN_BLOCK_COUNT_LOG2 = 6, MAX_BLOCK_COUNT_LOG2 = 12, VECTOR_LENGTH = 16 };
    enum { MIN_HALVED_COUNT_LOG2 = 2, BYTES_PER_INDEX = 2, MIN_BUDGET_LENGTH = 1 << 21 };
    if (reducer->block)
        return reducer->block;
    if (length <= 1 << MIN_BLOCK_COUNT_LOG2)
        return 1;
    int count_log2 = (63 - __builtin_clzll(length)) / 2 - 1;
    count_log2 = FJ_MIN_OF(FJ_MAX_OF(count_log2, MIN_BLOCK_COUNT_LOG2), MAX_BLOCK_COUNT_LOG2);
    while (count_log2 > MIN_HALVED_COUNT_LOG2 &&
           reducer->size / BYTES_PER_INDEX > FJ_MAX_OF(length, MIN_BUDGET_LENGTH) >> count_log2)
        count_log2--;
    size_t block_length = ((length - 1) >> count_log2) + 1;
    return block_length < 4 * VECTOR_LENGTH
               ? block_length
               : fj_div_up(block_length, VECTOR_LENGTH) * VECTOR_LENGTH;
}

static inline int fj_reducer_check(fj_call *call, const fj_reducer *reducer)
{
    if (FJ_UNLIKELY(!reducer))
        return fj_call_fail(call, FJ_EINVAL, "reducer is NULL");
    if (FJ_UNLIKELY(reducer->size == 0 || reducer->size > PTRDIFF_MAX))
        return fj_call_fail(call, FJ_EINVAL, "reducer->size (%zu) is outside [1, PTRDIFF_MAX]",
                            reducer->size);
    if (FJ_UNLIKELY(!reducer->fold || !reducer->combine))
        return fj_call_fail(call, FJ_EINVAL, "reducer->%s is NULL",
                            reducer->fold ? "combine" : "fold");
    return FJ_OK;
}

/* Copies the identity into uninitialized memory. */
static inline void fj_reducer_init_accumulator(const fj_reducer *reducer, void *accumulator)
{
    /* A constant size avoids a libc call, which costs as much as a short fold. */
    if (reducer->size == sizeof(double) && !reducer->identity)
        memset(accumulator, 0, sizeof(double));
    else if (reducer->identity)
        memcpy(accumulator, reducer->identity, reducer->size);
    else
        memset(accumulator, 0, reducer->size);
}

static inline void fj_reducer_release(const fj_reducer *reducer, void *accumulator, void *ctx)
{
    if (reducer->release)
        reducer->release(accumulator, ctx);
}

#endif
