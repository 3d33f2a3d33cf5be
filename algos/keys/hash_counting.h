/* Pre-aggregation, which reduces keys that repeat to a shorter list with counts. */
#ifndef FJ_KEYS_HASH_COUNTING_H
#define FJ_KEYS_HASH_COUNTING_H

#include "algos/keys/dictionary.h"

/* In any order. A key may occur several times. */
typedef struct fj_partial_counts {
    size_t size;
    int64_t *keys;    /* weak order keys */
    uint64_t *counts; /* nullptr unless needs_counts */
    bool needs_counts;
    fj_small_buffer *memory; /* owns the arrays */
} fj_partial_counts;

/* Leaves result->size 0 if sorting all keys is faster. The view must not be empty. */
int fj_try_hash_counting(fj_call *call, const fj_key_reader *reader, fj_partial_counts *result,
                         fj_progress_range progress);

#endif
