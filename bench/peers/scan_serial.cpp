// Plain serial scan and filter loops. args[0] is the operation, and args[1] the flags.
#include "job.h"

#include <fj.h>

#include <algorithm>
#include <limits>
#include <type_traits>
#include <vector>

namespace
{

template <typename T> const T &get_element(const bench_job &job, size_t row, size_t column)
{
    return *reinterpret_cast<const T *>(static_cast<const char *>(job.in) + row * job.pitch +
                                        column * job.stride);
}

template <typename In, typename Out, bool exclusive, typename Sum, typename Op>
void scan(const bench_job job, Sum identity, Op op)
{
    auto *out = static_cast<Out *>(job.out);
    auto step = [op](Sum &running, In value) {
        Sum previous = running;
        running = static_cast<Sum>(op(running, static_cast<Sum>(value)));
        return static_cast<Out>(exclusive ? previous : running);
    };
    if (job.args[1] & FJ_PER_COLUMN) {
        static std::vector<Sum> columns;
        columns.assign(job.columns, identity);
        Sum *running = columns.data();
        for (size_t row = 0; row < job.rows; row++)
            for (size_t column = 0; column < job.columns; column++)
                *out++ = step(running[column], get_element<In>(job, row, column));
        return;
    }
    Sum running = identity;
    for (size_t row = 0; row < job.rows; row++) {
        if (job.args[1] & FJ_PER_ROW)
            running = identity;
        for (size_t column = 0; column < job.columns; column++)
            *out++ = step(running, get_element<In>(job, row, column));
    }
}

template <typename In, typename Out, bool exclusive> void scan_by_op(const bench_job &job)
{
    using limits = std::numeric_limits<Out>;
    constexpr bool is_float = std::is_floating_point_v<Out>;
    using Sum =
        std::conditional_t<is_float, std::common_type<double>,
                           std::make_unsigned<std::conditional_t<is_float, int, Out>>>::type;
    auto run = [&](auto identity, auto op) { scan<In, Out, exclusive>(job, identity, op); };
    if (job.args[0] == FJ_SUM)
        run(Sum{0}, [](Sum a, Sum b) { return a + b; });
    if (job.args[0] == FJ_PRODUCT)
        run(Sum{1}, [](Sum a, Sum b) { return 1U * a * b; });
    if (job.args[0] == FJ_MAX)
        run(is_float ? static_cast<Out>(-limits::infinity()) : limits::lowest(),
            [](Out a, Out b) { return std::max(a, b); });
    if constexpr (!is_float)
        if (job.args[0] == FJ_XOR)
            run(Sum{0}, [](Sum a, Sum b) { return a ^ b; });
}

template <typename In, typename Out> void scan_by_flags(const bench_job &job)
{
    if (job.args[1] & FJ_EXCLUSIVE)
        scan_by_op<In, Out, true>(job);
    else
        scan_by_op<In, Out, false>(job);
}

} // namespace

// The output has the input's type, or the widest of its kind.
PEER(scan)
{
    with_type(job->type, [job](auto zero) {
        using T = decltype(zero);
        using Wide = std::conditional_t<std::is_floating_point_v<T>, double,
                                        std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;
        if (job->out_type == job->type)
            scan_by_flags<T, T>(*job);
        else
            scan_by_flags<T, Wide>(*job);
    });
}

// Branch-free compaction by the byte mask `in2`. `out` needs one extra element.
PEER(filter)
{
    with_type(job->type, [job = *job](auto zero) {
        using T = decltype(zero);
        auto *out = static_cast<T *>(job.out);
        const auto *mask = static_cast<const uint8_t *>(job.in2);
        size_t kept_count = 0;
        for (size_t row = 0; row < job.rows; row++)
            for (size_t column = 0; column < job.columns; column++) {
                out[kept_count] = get_element<T>(job, row, column);
                kept_count += *mask++ != 0;
            }
    });
}
