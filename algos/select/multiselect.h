/* Multiple selection: std::nth_element for several ranks at once. */
#ifndef FJ_SELECT_MULTISELECT_H
#define FJ_SELECT_MULTISELECT_H

#include "algos/sort/keys/sorter.h"

/* Above this count, a parallel sort is faster. */
enum { FJ_MAX_MULTISELECT_COUNT = 1 << 16 };

/* Reorders keys[begin, end) on this thread, so that the key at each of `ranks` is the one that a
 * sort would put there. It ignores ranks outside [begin, end). */
void fj_multiselect(const fj_sorter *sorter, int64_t *keys, size_t begin, size_t end,
                    const size_t *ranks, size_t rank_count);

#endif
