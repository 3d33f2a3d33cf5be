/* The loop bodies, for libfj and its peers. */
#ifndef BENCH_LOOP_WORKLOADS_H
#define BENCH_LOOP_WORKLOADS_H

#include "job.h"

static inline void saxpy_range(const bench_job *job, size_t begin, size_t end)
{
    const float *__restrict x = (const float *)job->in;
    float *__restrict y = (float *)job->out;
    for (size_t i = begin; i < end; i++)
        y[i] += 2 * x[i];
}

/* The two passes of a short iterative step: ctx[i] = 2 in[i] + 1, then the sum of its squares. */
static inline void scale_range(const bench_job *job, size_t begin, size_t end)
{
    const double *x = (const double *)job->in;
    double *y = (double *)job->ctx;
#pragma omp simd
    for (size_t i = begin; i < end; i++)
        y[i] = 2 * x[i] + 1;
}

static inline double sum_squares(const double *values, size_t begin, size_t end)
{
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (size_t i = begin; i < end; i++)
        total += values[i] * values[i];
    return total;
}

/* Index i takes in[i] dependent steps of about a nanosecond. */
static inline void run_uneven_index(const bench_job *job, size_t i)
{
    uint32_t value = (uint32_t)i;
    for (uint32_t step = ((const uint32_t *)job->in)[i]; step != 0; step--)
        value = value * 747796405u + (value >> 7);
    ((uint32_t *)job->out)[i] = value;
}

#endif
