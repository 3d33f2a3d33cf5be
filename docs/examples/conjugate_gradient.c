/* Conjugate gradient for the tridiagonal system 3 x[i] - x[i - 1] - x[i + 1] = b[i]. Each vector
 * has a zero before and after its N elements. */
#include <fj.h>

#include <math.h>
#include <stdio.h>

enum { N = 100000, MAX_ITERATIONS = 100 };

static double multiply_row(const double *v, size_t i)
{
    return 3 * v[i] - v[i - 1] - v[i + 1];
}

/* `x` starts as zeros and `r` as b. Returns the iteration count. */
static int solve(double *x, double *r, double *p, double *q)
{
    double rr = 0, beta = 0;
    FJ_FOR_REDUCE(i, 1, N + 1, (r), ((sum, rr)), rr += r[i] * r[i]);
    int iteration = 0;
    for (; iteration < MAX_ITERATIONS && rr > 1e-20; iteration++) {
        double pq = 0, next_rr = 0;
        FJ_FOR(i, 1, N + 1, (p, r, beta), p[i] = r[i] + beta * p[i]);
        FJ_FOR_REDUCE(i, 1, N + 1, (p, q), ((sum, pq)), {
            q[i] = multiply_row(p, i);
            pq += p[i] * q[i];
        });
        double alpha = rr / pq;
        FJ_FOR_REDUCE(i, 1, N + 1, (x, r, p, q, alpha), ((sum, next_rr)), {
            x[i] += alpha * p[i];
            r[i] -= alpha * q[i];
            next_rr += r[i] * r[i];
        });
        beta = next_rr / rr;
        rr = next_rr;
    }
    return iteration;
}

int main(void)
{
    static double x[N + 2], r[N + 2], p[N + 2], q[N + 2];
    FJ_FOR(i, 1, N + 1, (), r[i] = (double)(i % 7));
    int iteration_count = solve(x, r, p, q);

    double max_residual = 0;
    for (size_t i = 1; i <= N; i++)
        max_residual = fmax(max_residual, fabs(multiply_row(x, i) - (double)(i % 7)));
    printf("%d iterations, largest residual %.1e\n", iteration_count, max_residual);
    return max_residual < 1e-9 && isfinite(x[1]) ? 0 : 1;
}
