/* Parallel run-length decoding: the output phase of a counting sort. */
#ifndef FJ_SORT_RUN_LENGTH_H
#define FJ_SORT_RUN_LENGTH_H

#include "algos/common/view.h"

typedef struct fj_runs {
    size_t count;
    const uint64_t *ends;   /* the inclusive prefix sums of the run lengths */
    const uint64_t *values; /* each run's bits; if nullptr, those of run i are i ^ xor_mask */
    uint64_t xor_mask;
} fj_runs;

/* Overwrites all of `keys`, even if the call is canceled. */
int fj_decode_runs(fj_call *call, const fj_array *keys, fj_runs runs, fj_progress_range progress);

#endif
