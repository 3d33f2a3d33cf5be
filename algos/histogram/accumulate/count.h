/* Counting the bin indices of a source. */
#ifndef FJ_HISTOGRAM_COUNT_H
#define FJ_HISTOGRAM_COUNT_H

#include "algos/histogram/binning/source.h"

enum {
    FJ_MAX_PRIVATIZED_BINS = 1 << 20,
    FJ_MIN_PRIVATIZED_LENGTH = 512, /* amortizes clearing and flushing the counters */
};

/* Stores the counts, or adds them under FJ_ACCUMULATE. source->outside must be zero. If an
 * allocation fails it uses a slower algorithm, so it fails only if the call stops. */
int fj_count_bins(fj_call *call, fj_bin_source *source, uint64_t *counts);

/* The algorithm for a table that exceeds the cache. counts[0] includes the values in no bin.
 * FJ_ENOMEM means that nothing was read or written. */
int fj_count_partitioned(fj_call *call, fj_bin_source *source, uint64_t *counts);

#endif
