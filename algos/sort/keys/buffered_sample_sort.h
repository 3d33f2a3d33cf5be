/* An out-of-place sample sort, for keys that fit in the caches of a few threads. */
#ifndef FJ_SORT_BUFFERED_SAMPLE_SORT_H
#define FJ_SORT_BUFFERED_SAMPLE_SORT_H

#include "algos/sort/keys/sorter.h"

enum { FJ_MAX_BUFFERED_SORT_THREADS = 16 };

/* `count` is below 2^32, and `thread_count` at most FJ_MAX_BUFFERED_SORT_THREADS. */
int fj_sample_sort_buffered(const fj_sorter *sorter, void *keys, size_t count,
                            unsigned thread_count, fj_progress_range progress);

#endif
