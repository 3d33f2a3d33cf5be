// Plain serial histogram loops, for any view.
#include <cstring>
#include <vector>

#include "histogram_bins.hpp"

// Calls visit(value, row, column) for each element of the job's input.
template <typename T, typename Visit>
static void for_each_element(const bench_job *job, T, Visit visit)
{
    size_t rows = job->rows, columns = job->columns;
    ptrdiff_t stride = job->stride, pitch = job->pitch;
    for (size_t row = 0; row < rows; row++) {
        const char *element = static_cast<const char *>(job->in) + ptrdiff_t(row) * pitch;
        for (size_t column = 0; column < columns; column++, element += stride)
            visit(*reinterpret_cast<const T *>(element), row, column);
    }
}

template <typename Counter> static Counter *clear_output(const bench_job *job)
{
    return static_cast<Counter *>(std::memset(job->out, 0, job->out_size));
}

// Calls add(bin, index) for each element that is in a bin.
template <typename Add> static void for_each_bin(const bench_job *job, Add add)
{
    with_bins(job, [&](auto zero, auto map_to_bin) {
        for_each_element(job, zero,
                         [=, columns = job->columns](auto value, size_t row, size_t column) {
                             size_t bin;
                             if (map_to_bin(value, bin))
                                 add(bin, row * columns + column);
                         });
    });
}

PEER(histogram)
{
    for_each_bin(job,
                 [counts = clear_output<uint64_t>(job)](size_t bin, size_t) { counts[bin]++; });
}

PEER(histogram_masked)
{
    const uint8_t *mask = static_cast<const uint8_t *>(job->in2);
    for_each_bin(job, [=, counts = clear_output<uint64_t>(job)](size_t bin, size_t i) {
        counts[bin] += mask[i] != 0;
    });
}

PEER(histogram_tables)
{
    uint64_t *counts = clear_output<uint64_t>(job);
    size_t bins = get_job_bins(job).count;
    size_t per_row = job->args[ARG_FLAGS] & FJ_PER_ROW ? bins : 0, per_column = bins - per_row;
    with_bins(job, [&](auto zero, auto map_to_bin) {
        for_each_element(job, zero, [=](auto value, size_t row, size_t column) {
            size_t bin;
            if (map_to_bin(value, bin))
                counts[row * per_row + column * per_column + bin]++;
        });
    });
}

PEER(histogram_weighted)
{
    const double *weights = static_cast<const double *>(job->in2);
    for_each_bin(job, [=, sums = clear_output<double>(job)](size_t bin, size_t i) {
        sums[bin] += weights[i];
    });
}

PEER(histogram_2d)
{
    const double *y = static_cast<const double *>(job->in2);
    uint64_t *counts = clear_output<uint64_t>(job);
    size_t bins_per_axis = get_job_bins(job).count;
    with_type(job->type, [&](auto zero) {
        auto map_to_bin = make_uniform_mapper(get_job_bins(job));
        for_each_element(job, zero, [=, columns = job->columns](auto x, size_t row, size_t column) {
            size_t ix, iy;
            if (map_to_bin(double(x), ix) && map_to_bin(y[row * columns + column], iy))
                counts[ix * bins_per_axis + iy]++;
        });
    });
}

PEER(histogram_range)
{
    with_type(job->type, [&](auto zero) {
        auto min_value = *static_cast<const decltype(zero) *>(job->in), max_value = min_value;
        for_each_element(job, zero, [&](auto value, size_t, size_t) {
            min_value = std::min(min_value, value);
            max_value = std::max(max_value, value);
        });
        double margin = min_value == max_value ? 0.5 : 0, *range = static_cast<double *>(job->out);
        range[0] = double(min_value) - margin;
        range[1] = double(max_value) + margin;
    });
}

// Calls add(group, value) for each element. The groups are int32_t, in the second input.
template <typename Add> static void for_each_member(const bench_job *job, Add add)
{
    const int32_t *groups = static_cast<const int32_t *>(job->in2);
    with_type(job->type, [&](auto zero) {
        for_each_element(job, zero,
                         [=, columns = job->columns](auto value, size_t row, size_t column) {
                             add(size_t(groups[row * columns + column]), double(value));
                         });
    });
}

PEER(histogram_group_by)
{
    double *results = clear_output<double>(job);
    size_t count = job->out_count;
    if (job->args[ARG_OP] == FJ_SUM)
        return for_each_member(job, [=](size_t group, double value) { results[group] += value; });
    if (job->args[ARG_OP] == FJ_MAX) {
        std::fill_n(results, count, -INFINITY);
        for_each_member(job, [=](size_t group, double value) {
            results[group] = std::max(results[group], value);
        });
        return std::replace(results, results + count, double(-INFINITY), double(NAN));
    }
    std::vector<double> sizes(count);
    for_each_member(job, [=, size = sizes.data()](size_t group, double value) {
        results[group] += value;
        size[group]++;
    });
    for (size_t group = 0; group < count; group++)
        results[group] /= sizes[group];
    if (job->args[ARG_OP] == FJ_MEAN)
        return;
    std::vector<double> squares(count);
    for_each_member(job, [=, square = squares.data()](size_t group, double value) {
        square[group] += (value - results[group]) * (value - results[group]);
    });
    for (size_t group = 0; group < count; group++)
        results[group] = squares[group] / sizes[group];
}
