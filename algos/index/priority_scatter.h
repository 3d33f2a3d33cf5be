/* A scatter for indices that repeat often, in which only each target's last value is stored. */
#ifndef FJ_INDEX_PRIORITY_SCATTER_H
#define FJ_INDEX_PRIORITY_SCATTER_H

#include "algos/index/indexed_copy.h"

typedef struct fj_scatter_args {
    fj_array values, index, out;
    size_t target_count; /* the highest index, plus 1 */
    bool is_scattered;   /* most stores miss the L2 cache */
} fj_scatter_args;

/* Requires a count of up to UINT32_MAX. Returns false, without setting *status, if its table cannot
 * be allocated. */
bool fj_try_priority_scatter(fj_call *call, const fj_scatter_args *args, int *status);

#endif
