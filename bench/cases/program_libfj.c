/* The programs of peers/program_template.h, in libfj. A failed call shows as a wrong result. */
#include "program.h"

void run_conjugate_gradient(bench_job *job)
{
    const linear_system a = *(linear_system *)job->ctx;
    const double *b = job->in;
    double *x = job->out, *r = a.residual, *p = a.direction, *q = a.product, rr = 0;
    size_t n = job->n;
    FJ_FOR_REDUCE(i, 0, n, (x, r, p, b), ((sum, rr)), {
        x[i] = 0;
        r[i] = p[i] = b[i];
        rr += b[i] * b[i];
    });
    for (int iteration = 0; iteration < CG_ITERATION_COUNT; iteration++) {
        double pq = 0, next_rr = 0;
        FJ_FOR_REDUCE(i, 0, n, (a, p, q), ((sum, pq)), {
            q[i] = multiply_row(&a, i, p);
            pq += p[i] * q[i];
        });
        double alpha = rr / pq;
        FJ_FOR_REDUCE(i, 0, n, (x, r, p, q, alpha), ((sum, next_rr)), {
            x[i] += alpha * p[i];
            r[i] -= alpha * q[i];
            next_rr += r[i] * r[i];
        });
        double beta = next_rr / rr;
        FJ_FOR(i, 0, n, (p, r, beta), p[i] = r[i] + beta * p[i]);
        rr = next_rr;
    }
}

void run_kmeans(bench_job *job)
{
    const double *points = job->in;
    double *centers = job->out;
    size_t n = job->n;
    seed_centers(centers, points);
    for (int iteration = 0; iteration < KMEANS_ITERATION_COUNT; iteration++) {
        double sums[64][CLUSTER_SUM_COUNT];
        FJ_FOR(chunk, 0, 64, (sums, centers, points, n), {
            double local[CLUSTER_SUM_COUNT] = {};
            for (size_t i = n * chunk / 64; i < n * (chunk + 1) / 64; i++)
                add_to_nearest_cluster(local, centers, points + i * DIMENSION_COUNT);
            memcpy(sums[chunk], local, sizeof local);
        });
        for (size_t chunk = 1; chunk < 64; chunk++)
            for (size_t k = 0; k < CLUSTER_SUM_COUNT; k++)
                sums[0][k] += sums[chunk][k];
        update_centers(centers, sums[0]);
    }
}

void run_nbody(bench_job *job)
{
    size_t n = job->n;
    double *positions = memcpy(job->out, job->in, job->out_size);
    double *velocities = memset(job->ctx, 0, job->out_size);
    for (int step = 0; step < NBODY_STEP_COUNT; step++) {
        FJ_FOR(i, 0, n, (velocities, positions, n), accelerate_body(velocities, positions, n, i));
        FJ_FOR(i, 0, 3 * n, (velocities, positions), positions[i] += TIME_STEP * velocities[i]);
    }
}

static int deposit_range(double *grid, size_t begin, size_t end, void *ctx)
{
    const bench_job job = *(bench_job *)ctx;
    for (size_t i = begin; i < end; i++)
        deposit_particle(grid, (size_t)job.args[0], (const float *)job.in + 2 * i);
    return FJ_OK;
}

void run_deposit(bench_job *job)
{
    fj_sum_array_with(0, job->n, deposit_range, job, job->out, job->out_count, nullptr);
}

void run_statistics(bench_job *job)
{
    const double *x = job->in;
    double total = 0, squares = 0, low = INFINITY, high = -INFINITY;
    size_t n = job->n;
    FJ_FOR_REDUCE(i, 0, n, (x), ((sum, total), (sum, squares), (min, low), (max, high)), {
        total += x[i];
        squares += x[i] * x[i];
        low = x[i] < low ? x[i] : low;
        high = x[i] > high ? x[i] : high;
    });
    memcpy(job->out, (double[]){total / (double)n, squares / (double)n, low, high}, job->out_size);
}
