/* Stable indirect sort by packed keys. A packed key has an element's index in its low bits, and a
 * prefix of its weak order key above them. The results are packed keys, in sorted order. */
#ifndef FJ_SORT_PACKED_KEY_SORT_H
#define FJ_SORT_PACKED_KEY_SORT_H

#include "algos/sort/distribution/bucket_tasks.h"
#include "algos/sort/indirect/weak_order_key.h"
#include "algos/sort/keys/sorter.h"

/* The index bits of a packed key, for a view of `count` elements. */
static inline uint64_t fj_get_index_mask(size_t count)
{
    return UINT64_MAX >> __builtin_clzll((count - 1) | 1);
}

/* Writes one packed key for each element of reader->view. */
int fj_sort_all_indices(fj_call *call, const fj_key_reader *reader, uint64_t *packed_keys,
                        fj_progress_range progress);

/* The same for a serial task that has scratch, into task->packed_keys. */
int fj_sort_bucket_indices(const fj_bucket_task *task, const fj_key_reader *reader);

/* The statistics of all keys of reader->view. */
int fj_compute_key_stats(fj_call *call, const fj_key_reader *reader, fj_key_stats *stats,
                         fj_progress_range progress);

/* `packed_keys` initially holds `count` distinct indices, in any order. */
int fj_sort_index_subset(fj_call *call, const fj_key_reader *reader, uint64_t *packed_keys,
                         size_t count, fj_progress_range progress);

enum { FJ_MAX_PARTIAL_SORT_COUNT = 8 };

/* A serial partial insertion sort. Writes the first `count` indices in sorted order, where `count`
 * is in [1, FJ_MAX_PARTIAL_SORT_COUNT]. */
void fj_sort_first_indices(const fj_key_reader *reader, uint64_t *indices, size_t count);

#endif
