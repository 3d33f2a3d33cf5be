/* The layout of a histogram job's arguments, shared by cases and peers. */
#ifndef BENCH_HISTOGRAM_JOB_H
#define BENCH_HISTOGRAM_JOB_H

#include <fj/histogram.h>

#include "job.h"

/* In `args`. A 2-D histogram has the same bins on both axes. */
enum { ARG_COUNT, ARG_KIND, ARG_FLAGS, ARG_OP };

/* The range is in `float_args`, and the edges are in `ctx`. */
static inline fj_bins get_job_bins(const bench_job *job)
{
    fj_bins bins = {(size_t)job->args[ARG_COUNT],
                    job->float_args[0],
                    job->float_args[1],
                    (const double *)job->ctx,
                    (fj_bins_kind)job->args[ARG_KIND],
                    0};
    return bins;
}

#endif
