/* Reductions of packed arrays as OpenMP loops. */
#include "reduce_accumulator.hpp"

PEER(sum_doubles)
{
    const auto *values = static_cast<const double *>(job->in);
    size_t n = job->n;
    double sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
    for (size_t i = 0; i < n; i++)
        sum += values[i];
    *static_cast<double *>(job->out) = sum;
}

/* Vectorised, on one thread. */
PEER(sum_doubles_serial)
{
    const auto *values = static_cast<const double *>(job->in);
    size_t n = job->n;
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < n; i++)
        sum += values[i];
    *static_cast<double *>(job->out) = sum;
}

/* Sum, min and max. */
PEER(reduce)
{
    with_type(job->type, [&](auto zero) {
        using T = decltype(zero);
        const T *values = static_cast<const T *>(job->in);
        size_t n = job->n;
        if (job->args[0] == FJ_SUM) {
            Accumulator<T> sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
            for (size_t i = 0; i < n; i++)
                sum += values[i];
            *static_cast<Accumulator<T> *>(job->out) = sum;
            return;
        }
        T best = values[0];
        if (job->args[0] == FJ_MIN) {
#pragma omp parallel for simd reduction(min : best)
            for (size_t i = 0; i < n; i++)
                best = values[i] < best ? values[i] : best;
        } else {
#pragma omp parallel for simd reduction(max : best)
            for (size_t i = 0; i < n; i++)
                best = values[i] > best ? values[i] : best;
        }
        *static_cast<T *>(job->out) = best;
    });
}

PEER(dot)
{
    with_type(job->type, [&](auto zero) {
        using T = decltype(zero);
        const T *a = static_cast<const T *>(job->in), *b = static_cast<const T *>(job->in2);
        size_t n = job->n;
        Accumulator<T> sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
        for (size_t i = 0; i < n; i++)
            sum += Accumulator<T>(a[i]) * Accumulator<T>(b[i]);
        *static_cast<Accumulator<T> *>(job->out) = sum;
    });
}

SEGMENT_SUM_PEER(sum_segments_static, _Pragma("omp parallel for schedule(static)"))
SEGMENT_SUM_PEER(sum_segments_dynamic, _Pragma("omp parallel for schedule(dynamic, 1024)"))
SEGMENT_SUM_PEER(sum_segments_guided, _Pragma("omp parallel for schedule(guided)"))
