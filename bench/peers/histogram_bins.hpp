// Conventional value-to-bin mappers. Each returns false for a value outside the bins. Unlike
// libfj's, they may misplace a value that is within rounding error of an edge.
#ifndef BENCH_HISTOGRAM_BINS_HPP
#define BENCH_HISTOGRAM_BINS_HPP

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "histogram_job.h"

inline auto make_uniform_mapper(const fj_bins &bins)
{
    double scale = double(bins.count) / (bins.high - bins.low);
    return [=, low = bins.low, high = bins.high, last = bins.count - 1](double value, size_t &bin) {
        if (!(value >= low && value <= high))
            return false;
        bin = std::min(size_t(int64_t((value - low) * scale)), last);
        return true;
    };
}

inline auto make_log_mapper(const fj_bins &bins)
{
    fj_bins logs = bins;
    logs.low = std::log(bins.low);
    logs.high = std::log(bins.high);
    return [map_uniform = make_uniform_mapper(logs)](double value, size_t &bin) {
        return value > 0 && map_uniform(std::log(value), bin);
    };
}

inline auto make_search_mapper(const fj_bins &bins)
{
    return [edges = bins.edges, count = bins.count](double value, size_t &bin) {
        bin = 0;
        for (size_t remaining = count; remaining > 1; remaining -= remaining / 2)
            bin += (remaining / 2) & -size_t(value >= edges[bin + remaining / 2]);
        return value >= edges[0] && value <= edges[count];
    };
}

inline auto make_index_mapper(const fj_bins &bins)
{
    return [count = bins.count](auto value, size_t &bin) { return (bin = size_t(value)) < count; };
}

template <typename T> auto make_modulo_mapper(const fj_bins &bins)
{
    using Promoted = decltype(+T());
    return [count = Promoted(bins.count)](T value, size_t &bin) {
        Promoted remainder = value % count;
        if constexpr (std::is_signed_v<T>)
            remainder += count & -Promoted(remainder < 0);
        bin = size_t(remainder);
        return true;
    };
}

// Calls `body` with a zero of the job's type and the mapper for its bins.
template <typename Body> void with_bins(const bench_job *job, Body body)
{
    fj_bins bins = get_job_bins(job);
    with_type(job->type, [&](auto zero) {
        if (bins.kind == FJ_BINS_UNIFORM)
            return body(zero, make_uniform_mapper(bins));
        if (bins.kind == FJ_BINS_LOG)
            return body(zero, make_log_mapper(bins));
        if (bins.kind == FJ_BINS_EDGES)
            return body(zero, make_search_mapper(bins));
        if constexpr (std::is_integral_v<decltype(zero)>) {
            if (bins.kind == FJ_BINS_INDEX)
                return body(zero, make_index_mapper(bins));
            return body(zero, make_modulo_mapper<decltype(zero)>(bins));
        }
    });
}

#endif
