/* Loop peers with OpenMP's static, dynamic and guided schedules. */
#include "loop_workloads.h"

PEER(saxpy)
{
    const float *x = job->in;
    float *y = job->out;
    size_t n = job->n;
#pragma omp parallel for simd schedule(static)
    for (size_t i = 0; i < n; i++)
        y[i] += 2 * x[i];
}

PEER(uneven_static)
{
#pragma omp parallel for schedule(static)
    for (size_t i = 0; i < job->n; i++)
        run_uneven_index(job, i);
}

PEER(uneven_dynamic)
{
#pragma omp parallel for schedule(dynamic, job->variant)
    for (size_t i = 0; i < job->n; i++)
        run_uneven_index(job, i);
}

PEER(uneven_guided)
{
#pragma omp parallel for schedule(guided)
    for (size_t i = 0; i < job->n; i++)
        run_uneven_index(job, i);
}

PEER(scale_and_sum)
{
    const double *x = job->in;
    double *y = job->ctx, total = 0;
    size_t n = job->n;
#pragma omp parallel for simd schedule(static)
    for (size_t i = 0; i < n; i++)
        y[i] = 2 * x[i] + 1;
#pragma omp parallel for simd schedule(static) reduction(+ : total)
    for (size_t i = 0; i < n; i++)
        total += y[i] * y[i];
    *(double *)job->out = total;
}
