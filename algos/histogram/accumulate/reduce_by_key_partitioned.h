/* Reduce-by-key of one chunk by many threads, with the bits that one thread would compute. */
#ifndef FJ_HISTOGRAM_REDUCE_BY_KEY_PARTITIONED_H
#define FJ_HISTOGRAM_REDUCE_BY_KEY_PARTITIONED_H

#include "algos/histogram/accumulate/heavy_bins.h"
#include "algos/histogram/accumulate/partition.h"
#include "algos/histogram/accumulate/reduce_by_key.h"

/* The partitioner's filter that reduces the heavy bins, one span in each tile. It borrows `stack`,
 * whose `rows` may be set later. */
fj_tile_filter fj_make_heavy_bin_filter(const fj_span_stack *stack);

/* Adds elements [partitioner->end, end) to `table`, which it clears first unless `accumulates`. */
int fj_reduce_by_key_partitioned(fj_key_reduction *reduction, fj_partitioner *partitioner,
                                 size_t end, char *table, bool accumulates);

#endif
