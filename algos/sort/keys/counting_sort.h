/* Counting sorts, for keys with few distinct values. They count each value, and regenerate the keys
 * from the counts. */
#ifndef FJ_SORT_COUNTING_SORT_H
#define FJ_SORT_COUNTING_SORT_H

#include "algos/common/view.h"
#include "algos/sort/keys/classifier.h"

/* For 8-bit and 16-bit keys, in any layout. */
int fj_counting_sort(fj_call *call, const fj_array *keys, fj_progress_range progress);

/* For contiguous 32-bit and 64-bit keys. If `sample` or `keys` has too many distinct values, it
 * leaves `keys` unchanged and sets *is_sorted to false. */
int fj_try_hash_counting_sort(const fj_sorter *sorter, void *keys, size_t count,
                              const fj_key_sample *sample, fj_progress_range progress,
                              bool *is_sorted);

#endif
