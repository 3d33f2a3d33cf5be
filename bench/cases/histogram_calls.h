/* The libfj calls shared by the histogram cases and sweep generators. */
#ifndef BENCH_HISTOGRAM_CALLS_H
#define BENCH_HISTOGRAM_CALLS_H

#include "harness/bench.h"
#include "peers/histogram_job.h"

static inline fj_array get_second_input_view(const bench_job *job)
{
    return (fj_array){(void *)job->in2, 1, job->n, job->in2_type == FJ_F64 ? 8 : 4, 0,
                      job->in2_type,    1};
}

static inline void call_histogram(bench_job *job)
{
    fj_outside outside;
    bench_check_status(
        fj_histogram(bench_get_input_view(job), get_job_bins(job), job->out, &outside, nullptr));
}

static inline void call_histogram_weighted(bench_job *job)
{
    fj_outside outside;
    bench_check_status(fj_histogram_weighted(bench_get_input_view(job), get_second_input_view(job),
                                             get_job_bins(job), job->out, &outside, nullptr));
}

static inline void call_histogram_2d(bench_job *job)
{
    uint64_t outside;
    bench_check_status(fj_histogram_2d(bench_get_input_view(job), get_second_input_view(job),
                                       get_job_bins(job), get_job_bins(job), job->out, &outside,
                                       nullptr));
}

/* The groups are the second input. */
static inline void call_group_by(bench_job *job)
{
    bench_check_status(fj_group_by(get_second_input_view(job), bench_get_input_view(job),
                                   (fj_op)job->args[ARG_OP], bench_get_output_view(job), nullptr));
}

/* Sets `count` bins on [low, high]. FJ_BINS_EDGES gets exponentially distributed widths. */
static inline void set_bins(bench_job *job, fj_bins_kind kind, size_t count, double low,
                            double high)
{
    job->args[ARG_KIND] = kind;
    job->args[ARG_COUNT] = (int64_t)count;
    job->float_args[0] = low;
    job->float_args[1] = high;
    if (kind != FJ_BINS_EDGES)
        return;
    double *edges = bench_generate_data(FJ_F64, count + 1, 1, (bench_values){BENCH_EXPONENTIAL});
    edges[0] = 0;
    for (size_t i = 1; i <= count; i++)
        edges[i] += edges[i - 1] + 1e-9;
    for (size_t i = 0; i <= count; i++)
        edges[i] = low + (high - low) * (edges[i] / edges[count]);
    job->ctx = edges;
}

#endif
