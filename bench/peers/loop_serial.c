/* Serial loop peers. */
#include "loop_workloads.h"

PEER(saxpy)
{
    saxpy_range(job, 0, job->n);
}

PEER(uneven)
{
    for (size_t i = 0; i < job->n; i++)
        run_uneven_index(job, i);
}

PEER(scale_and_sum)
{
    scale_range(job, 0, job->n);
    *(double *)job->out = sum_squares(job->ctx, 0, job->n);
}

PEER(squares)
{
    const double *x = job->in;
    double total = 0;
    for (size_t i = 0; i < job->n; i++)
        total += x[i] * x[i];
    *(double *)job->out = total;
}

PEER(squares_simd)
{
    *(double *)job->out = sum_squares(job->in, 0, job->n);
}
