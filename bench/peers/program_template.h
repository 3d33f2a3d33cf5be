/* The whole programs in OpenMP. The including file defines PROGRAM(name) and SCHEDULE. */
#include "program_workloads.h"

PROGRAM(conjugate_gradient)
{
    const linear_system a = *(linear_system *)job->ctx;
    const double *b = job->in;
    double *x = job->out, *r = a.residual, *p = a.direction, *q = a.product, rr = 0;
    size_t n = job->n;
#pragma omp parallel for simd schedule(SCHEDULE) reduction(+ : rr)
    for (size_t i = 0; i < n; i++) {
        x[i] = 0;
        r[i] = p[i] = b[i];
        rr += b[i] * b[i];
    }
    for (int iteration = 0; iteration < CG_ITERATION_COUNT; iteration++) {
        double pq = 0, next_rr = 0;
#pragma omp parallel for schedule(SCHEDULE) reduction(+ : pq) firstprivate(a)
        for (size_t i = 0; i < n; i++) {
            q[i] = multiply_row(&a, i, p);
            pq += p[i] * q[i];
        }
        double alpha = rr / pq;
#pragma omp parallel for simd schedule(SCHEDULE) reduction(+ : next_rr)
        for (size_t i = 0; i < n; i++) {
            x[i] += alpha * p[i];
            r[i] -= alpha * q[i];
            next_rr += r[i] * r[i];
        }
        double beta = next_rr / rr;
#pragma omp parallel for simd schedule(SCHEDULE)
        for (size_t i = 0; i < n; i++)
            p[i] = r[i] + beta * p[i];
        rr = next_rr;
    }
}

PROGRAM(kmeans)
{
    const double *points = job->in;
    double *centers = job->out;
    size_t n = job->n;
    seed_centers(centers, points);
    for (int iteration = 0; iteration < KMEANS_ITERATION_COUNT; iteration++) {
        double sums[CLUSTER_SUM_COUNT] = {};
#pragma omp parallel for schedule(SCHEDULE) reduction(+ : sums)
        for (size_t i = 0; i < n; i++)
            add_to_nearest_cluster(sums, centers, points + i * DIMENSION_COUNT);
        update_centers(centers, sums);
    }
}

PROGRAM(nbody)
{
    size_t n = job->n;
    double *positions = memcpy(job->out, job->in, job->out_size);
    double *velocities = memset(job->ctx, 0, job->out_size);
    for (int step = 0; step < NBODY_STEP_COUNT; step++) {
#pragma omp parallel for schedule(SCHEDULE)
        for (size_t i = 0; i < n; i++)
            accelerate_body(velocities, positions, n, i);
#pragma omp parallel for simd schedule(SCHEDULE)
        for (size_t i = 0; i < 3 * n; i++)
            positions[i] += TIME_STEP * velocities[i];
    }
}

PROGRAM(deposit)
{
    const float *positions = job->in;
    double *grid = memset(job->out, 0, job->out_size);
    size_t n = job->n, side = (size_t)job->args[0];
#pragma omp parallel for schedule(SCHEDULE) reduction(+ : grid[ : side * side])
    for (size_t i = 0; i < n; i++)
        deposit_particle(grid, side, positions + 2 * i);
}

PROGRAM(statistics)
{
    const double *x = job->in;
    double total = 0, squares = 0, low = INFINITY, high = -INFINITY;
    size_t n = job->n;
#pragma omp parallel for simd schedule(SCHEDULE) reduction(+ : total, squares)                     \
    reduction(min : low) reduction(max : high)
    for (size_t i = 0; i < n; i++) {
        total += x[i];
        squares += x[i] * x[i];
        low = x[i] < low ? x[i] : low;
        high = x[i] > high ? x[i] : high;
    }
    memcpy(job->out, (double[]){total / (double)n, squares / (double)n, low, high}, job->out_size);
}

#undef PROGRAM
#undef SCHEDULE
