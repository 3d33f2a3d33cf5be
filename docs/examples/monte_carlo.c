/* A Monte Carlo estimate of pi that has the same bits on any number of threads.
 *
 * Two things make it reproducible: each random number depends on the seed and its index alone, and
 * fj_sum_with() adds the samples in an order that depends on their count alone. */
#include <fj.h>

#include <math.h>
#include <stdio.h>

enum { SAMPLE_COUNT = 4000000 };

/* The SplitMix64 stream at any index, scaled to [0, 1). */
static double generate_random(uint64_t seed, uint64_t index)
{
    uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

/* The mean of 4 / (1 + x^2) over [0, 1) is pi. */
static double sample_block(size_t begin, size_t end, void *ctx)
{
    uint64_t seed = *(const uint64_t *)ctx;
    double sum = 0;
    for (size_t i = begin; i < end; i++) {
        double x = generate_random(seed, i);
        sum += 4 / (1 + x * x);
    }
    return sum;
}

static int estimate_pi(unsigned thread_count, uint64_t seed, double *estimate)
{
    fj_pool *pool;
    int status = fj_pool_create(&pool, &(fj_pool_config){.parallelism = thread_count});
    if (status)
        return status;
    double sum = 0;
    status = fj_sum_with(0, SAMPLE_COUNT, sample_block, &seed, &sum, FJ_OPTS(.pool = pool));
    fj_pool_destroy(pool);
    *estimate = sum / SAMPLE_COUNT;
    return status;
}

int main(void)
{
    double first_estimate = 0, estimate;
    for (unsigned thread_count = 1; thread_count <= 27; thread_count *= 3) {
        if (estimate_pi(thread_count, 2024, &estimate) != FJ_OK) {
            fprintf(stderr, "%s\n", fj_last_error());
            return 1;
        }
        printf("%2u threads: %.17g\n", thread_count, estimate);
        if (thread_count == 1)
            first_estimate = estimate;
        if (estimate != first_estimate)
            return 1;
    }
    return fabs(first_estimate - acos(-1)) < 0.002 ? 0 : 1;
}
