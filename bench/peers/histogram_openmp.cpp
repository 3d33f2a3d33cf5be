// Hand-written OpenMP histograms of packed arrays, with a private table for each thread.
#include <omp.h>

#include <cstdlib>
#include <vector>

#include "histogram_bins.hpp"

// Calls add(table, i) for each index. Counters have 32 bits, to reduce the cache footprint.
template <typename Counter, typename Total, typename Add>
static void accumulate_privatized(const bench_job *job, Add add)
{
    size_t n = job->n, bin_count = job->out_count;
    std::vector<Counter *> tables(omp_get_max_threads());
#pragma omp parallel firstprivate(add)
    {
        // The padding prevents false sharing between the threads' tables.
        Counter *table = static_cast<Counter *>(std::calloc(bin_count + 32, sizeof(Counter)));
        tables[omp_get_thread_num()] = table;
#pragma omp for
        for (size_t i = 0; i < n; i++)
            add(table, i);
        int threads = omp_get_num_threads();
#pragma omp for
        for (size_t bin = 0; bin < bin_count; bin++) {
            Total total = 0;
            for (int thread = 0; thread < threads; thread++)
                total += tables[thread][bin];
            static_cast<Total *>(job->out)[bin] = total;
        }
        std::free(table);
    }
}

template <typename Counter, typename Total, typename T, typename Bin, typename Weight>
static void accumulate_by_bin(const bench_job *job, T, Bin map_to_bin, Weight weight)
{
    const T *values = static_cast<const T *>(job->in);
    accumulate_privatized<Counter, Total>(job, [=](Counter *table, size_t i) {
        size_t bin;
        if (map_to_bin(values[i], bin))
            table[bin] += weight(i);
    });
}

PEER(histogram)
{
    with_bins(job, [&](auto zero, auto map_to_bin) {
        accumulate_by_bin<uint32_t, uint64_t>(job, zero, map_to_bin, [](size_t) { return 1U; });
    });
}

PEER(histogram_mask_63)
{
    const int32_t *values = static_cast<const int32_t *>(job->in);
    accumulate_privatized<uint32_t, uint64_t>(
        job, [=](uint32_t *table, size_t i) { table[values[i] & 63]++; });
}

PEER(histogram_bytes)
{
    const uint8_t *values = static_cast<const uint8_t *>(job->in);
    accumulate_privatized<uint32_t, uint64_t>(
        job, [=](uint32_t *table, size_t i) { table[values[i]]++; });
}

// Counts the first Channels of each pixel's Samples. The optional mask is in the second input.
template <typename T, size_t Samples, size_t Channels> static void count_image(const bench_job *job)
{
    const T *samples = static_cast<const T *>(job->in);
    const uint8_t *mask = static_cast<const uint8_t *>(job->in2);
    auto count_pixel = [=](uint32_t *table, size_t i) {
        // Loading the pixel first keeps the stores from aliasing its bytes.
        size_t levels[Channels];
        for (size_t channel = 0; channel < Channels; channel++)
            levels[channel] = samples[i * Samples + channel];
        for (size_t channel = 0; channel < Channels; channel++)
            table[(channel << 8 * sizeof(T)) + levels[channel]]++;
    };
    if (!mask)
        return accumulate_privatized<uint32_t, uint64_t>(job, count_pixel);
    accumulate_privatized<uint32_t, uint64_t>(job, [=](uint32_t *table, size_t i) {
        if (mask[i])
            count_pixel(table, i);
    });
}

// Gray, RGB, or the RGB of RGBA.
template <typename T> static void count_any_image(const bench_job *job)
{
    if (job->columns == 1)
        return count_image<T, 1, 1>(job);
    return job->pitch == 3 * job->stride ? count_image<T, 3, 3>(job) : count_image<T, 4, 3>(job);
}

PEER(histogram_image)
{
    return job->type == FJ_U8 ? count_any_image<uint8_t>(job) : count_any_image<uint16_t>(job);
}

PEER(histogram_weighted)
{
    const double *weights = static_cast<const double *>(job->in2);
    accumulate_by_bin<double, double>(job, 0.0, make_uniform_mapper(get_job_bins(job)),
                                      [=](size_t i) { return weights[i]; });
}

PEER(histogram_group_sum)
{
    const double *values = static_cast<const double *>(job->in2);
    accumulate_by_bin<double, double>(job, int32_t(), make_index_mapper(get_job_bins(job)),
                                      [=](size_t i) { return values[i]; });
}

PEER(histogram_2d)
{
    const double *x = static_cast<const double *>(job->in);
    const double *y = static_cast<const double *>(job->in2);
    size_t bins_per_axis = get_job_bins(job).count;
    accumulate_privatized<uint32_t, uint64_t>(
        job, [=, map_to_bin = make_uniform_mapper(get_job_bins(job))](uint32_t *table, size_t i) {
            size_t row, column;
            if (map_to_bin(x[i], row) && map_to_bin(y[i], column))
                table[row * bins_per_axis + column]++;
        });
}
