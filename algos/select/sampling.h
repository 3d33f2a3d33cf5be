/* The parts of Floyd-Rivest selection that fj_quantiles and fj_top_k share. A sample brackets the
 * result, one parallel pass collects the candidates in the bracket, and only those are sorted. If
 * the bracket misses, every element becomes a candidate. */
#ifndef FJ_SELECT_SAMPLING_H
#define FJ_SELECT_SAMPLING_H

#include <math.h>

#include "algos/sort/indirect/weak_order_key.h"
#include "algos/sort/keys/sorter.h"

/* Below this element count, sampling saves no time. */
enum { FJ_MIN_SAMPLING_COUNT = 512 };

/* About (count * bracket_count)^(2/3), which balances the cost of the sample against that of the
 * candidates. */
static inline size_t fj_get_selection_sample_count(size_t count, size_t bracket_count)
{
    int bit_width = 64 - __builtin_clzll(FJ_MIN_OF(count, (size_t)UINT32_MAX) * bracket_count);
    return (size_t)1 << FJ_MIN_OF(bit_width * 2 / 3 - 1, bracket_count == 1 ? 16 : 18);
}

/* A bound on the error of a quantile's rank in the sample: four standard deviations of the binomial
 * distribution, plus a constant for its skew near 0 and 1. */
static inline double fj_get_rank_margin(double quantile, size_t sample_count)
{
    return 4 * sqrt((double)sample_count * quantile * (1 - quantile)) + 6;
}

/* The candidates of all threads, in an unspecified order. */
typedef struct fj_candidates {
    uint64_t *items;
    size_t capacity;
    alignas(FJ_CACHE_LINE) _Atomic size_t count; /* exceeds `capacity` after an overflow */
} fj_candidates;

/* At least twice the expected number of elements in `gap_count` gaps between sampled keys. */
static inline size_t fj_get_candidate_capacity(size_t gap_count, size_t sample_count, size_t count)
{
    return FJ_MIN_OF(count, (2 * gap_count + 32) * (count / FJ_MAX_OF(sample_count, 1) + 1));
}

/* A leaf's buffer, which amortizes the updates of the shared count. */
typedef struct fj_candidate_buffer {
    size_t count;
    uint64_t items[4 * FJ_KEY_BATCH_LENGTH];
} fj_candidate_buffer;

static inline void fj_flush_candidates(fj_candidates *candidates, fj_candidate_buffer *buffer)
{
    if (buffer->count == 0)
        return;
    /* Relaxed: it only reserves a disjoint range, and the end of the job publishes the items. */
    size_t offset =
        atomic_fetch_add_explicit(&candidates->count, buffer->count, memory_order_relaxed);
    if (offset + buffer->count <= candidates->capacity)
        memcpy(candidates->items + offset, buffer->items, buffer->count * sizeof *buffer->items);
    buffer->count = 0;
}

/* Returns the end of `buffer`, with capacity for FJ_KEY_BATCH_LENGTH more items. */
static inline uint64_t *fj_reserve_candidates(fj_candidates *candidates,
                                              fj_candidate_buffer *buffer)
{
    if (buffer->count > 3 * FJ_KEY_BATCH_LENGTH)
        fj_flush_candidates(candidates, buffer);
    return buffer->items + buffer->count;
}

#endif
