/* The plain loops that a user would write for reductions. */
#include "reduce_accumulator.hpp"

#include <cmath>
#include <vector>

/* NOLINTBEGIN(misc-non-private-member-variables-in-classes): these are plain structs */
namespace
{

/* A reducer is constructed from a segment's first element, accumulates each element with its
 * index, and computes its result from the count. Inputs contain no NaNs. */

template <typename T> struct Sum {
    Accumulator<T> sum = 0;
    explicit Sum(T) {}
    void add(T x, size_t)
    {
        sum += x;
    }
    Accumulator<T> get_result(size_t) const
    {
        return sum;
    }
};

template <typename T> struct Mean : Sum<T> {
    using Sum<T>::Sum;
    double get_result(size_t n) const
    {
        return (std::is_integral_v<T> ? double(int64_t(this->sum)) : double(this->sum)) / double(n);
    }
};

template <typename T> struct Product {
    Accumulator<T> product = 1;
    explicit Product(T) {}
    void add(T x, size_t)
    {
        product *= x;
    }
    Accumulator<T> get_result(size_t) const
    {
        return product;
    }
};

template <typename T, fj_op op> struct Extreme {
    T best;
    explicit Extreme(T first) : best(first) {}
    void add(T x, size_t)
    {
        best = (op == FJ_MIN ? x < best : x > best) ? x : best;
    }
    T get_result(size_t) const
    {
        return best;
    }
};

template <typename T, fj_op op> struct ArgExtreme {
    T best;
    size_t best_index = 0;
    explicit ArgExtreme(T first) : best(first) {}
    void add(T x, size_t i)
    {
        if (op == FJ_ARGMIN ? x < best : x > best) {
            best = x;
            best_index = i;
        }
    }
    size_t get_result(size_t) const
    {
        return best_index;
    }
};

/* The shifted-data algorithm: less accurate than two passes, and faster. */
template <typename T, fj_op op> struct Variance {
    double data_shift, deviation_sum = 0, square_sum = 0;
    explicit Variance(T first) : data_shift(double(first)) {}
    void add(T x, size_t)
    {
        double deviation = double(x) - data_shift;
        deviation_sum += deviation;
        square_sum += deviation * deviation;
    }
    double get_result(size_t n) const
    {
        return (square_sum - deviation_sum * (deviation_sum / double(n))) /
               double(n - (op == FJ_VAR_SAMPLE));
    }
};

template <typename T, fj_op op> struct Bitwise {
    T bits = op == FJ_AND ? T(-1) : 0;
    explicit Bitwise(T) {}
    void add(T x, size_t)
    {
        bits = op == FJ_AND ? bits & x : op == FJ_OR ? bits | x : bits ^ x;
    }
    T get_result(size_t) const
    {
        return bits;
    }
};

template <typename T> struct Nonzero {
    size_t count = 0;
    explicit Nonzero(T) {}
    void add(T x, size_t)
    {
        count += x != 0;
    }
    size_t get_result(size_t) const
    {
        return count;
    }
};

template <typename T> struct Summary {
    Extreme<T, FJ_MIN> min;
    Extreme<T, FJ_MAX> max;
    Variance<T, FJ_VAR_POP> moments;
    explicit Summary(T first) : min(first), max(first), moments(first) {}
    void add(T x, size_t i)
    {
        min.add(x, i);
        max.add(x, i);
        moments.add(x, i);
    }
};

template <typename T> const T *get_row(const bench_job *job, size_t row)
{
    return reinterpret_cast<const T *>(static_cast<const char *>(job->in) + row * job->pitch);
}

template <typename T> ptrdiff_t get_element_stride(const bench_job *job)
{
    return job->stride / ptrdiff_t(sizeof(T));
}

template <typename T, typename Op> Op reduce_all(const bench_job *job)
{
    Op op(*get_row<T>(job, 0));
    size_t columns = job->columns;
    ptrdiff_t step = get_element_stride<T>(job);
    for (size_t row = 0; row < job->rows; row++) {
        const T *values = get_row<T>(job, row);
        if (step == 1)
            for (size_t i = 0; i < columns; i++)
                op.add(values[i], row * columns + i);
        else
            for (size_t i = 0; i < columns; i++)
                op.add(values[ptrdiff_t(i) * step], row * columns + i);
    }
    return op;
}

template <typename T, typename Op> __attribute__((noinline)) void reduce_by(const bench_job *job)
{
    auto *out = static_cast<decltype(Op(0).get_result(0)) *>(job->out);
    size_t rows = job->rows, columns = job->columns;
    if (job->args[1] & FJ_PER_ROW) {
        for (size_t row = 0; row < rows; row++) {
            const T *values = get_row<T>(job, row);
            Op op(values[0]);
            for (size_t i = 0; i < columns; i++)
                op.add(values[i], i);
            out[row] = op.get_result(columns);
        }
    } else if (job->args[1] & FJ_PER_COLUMN) {
        static std::vector<char> storage;
        storage.resize(columns * sizeof(Op));
        Op *__restrict ops = reinterpret_cast<Op *>(storage.data());
        const T *first = get_row<T>(job, 0);
        for (size_t i = 0; i < columns; i++)
            ops[i] = Op(first[i]);
        for (size_t row = 0; row < rows; row++) {
            const T *values = get_row<T>(job, row);
            for (size_t i = 0; i < columns; i++)
                ops[i].add(values[i], row);
        }
        for (size_t i = 0; i < columns; i++)
            out[i] = ops[i].get_result(rows);
    } else {
        *out = reduce_all<T, Op>(job).get_result(job->n);
    }
}

template <typename T> void reduce_as(const bench_job *job)
{
    /* Bitwise operations apply only to integers, and are independent of signedness. */
    using Bits = std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                    std::common_type<uint8_t>>::type;
    static void (*const by_op[])(const bench_job *) = {
        reduce_by<T, Sum<T>>,
        reduce_by<T, Product<T>>,
        reduce_by<T, Extreme<T, FJ_MIN>>,
        reduce_by<T, Extreme<T, FJ_MAX>>,
        reduce_by<T, ArgExtreme<T, FJ_ARGMIN>>,
        reduce_by<T, ArgExtreme<T, FJ_ARGMAX>>,
        reduce_by<T, Mean<T>>,
        reduce_by<T, Variance<T, FJ_VAR_POP>>,
        reduce_by<T, Variance<T, FJ_VAR_SAMPLE>>,
        reduce_by<Bits, Bitwise<Bits, FJ_AND>>,
        reduce_by<Bits, Bitwise<Bits, FJ_OR>>,
        reduce_by<Bits, Bitwise<Bits, FJ_XOR>>,
        reduce_by<T, Nonzero<T>>,
    };
    by_op[job->args[0] - FJ_SUM](job);
}

} // namespace
/* NOLINTEND(misc-non-private-member-variables-in-classes) */

PEER(reduce)
{
    with_type(job->type, [&](auto zero) { reduce_as<decltype(zero)>(job); });
}

PEER(dot)
{
    with_type(job->type, [&](auto zero) {
        using T = decltype(zero);
        const T *a = get_row<T>(job, 0), *b = static_cast<const T *>(job->in2);
        ptrdiff_t step = get_element_stride<T>(job), n = ptrdiff_t(job->n);
        Accumulator<T> sum = 0;
        if (step == 1)
            for (ptrdiff_t i = 0; i < n; i++)
                sum += Accumulator<T>(a[i]) * Accumulator<T>(b[i]);
        else
            for (ptrdiff_t i = 0; i < n; i++)
                sum += Accumulator<T>(a[i * step]) * Accumulator<T>(b[i]);
        *static_cast<Accumulator<T> *>(job->out) = sum;
    });
}

PEER(describe)
{
    with_type(job->type, [&](auto zero) {
        using T = decltype(zero);
        auto summary = reduce_all<T, Summary<T>>(job);
        auto *out = static_cast<double *>(job->out);
        double n = double(job->n), variance = summary.moments.get_result(job->n);
        out[0] = n;
        out[1] = 0;
        out[2] = double(summary.min.best);
        out[3] = double(summary.max.best);
        out[4] = summary.moments.data_shift + summary.moments.deviation_sum / n;
        out[5] = variance;
        out[6] = n > 1 ? variance * n / (n - 1) : NAN;
    });
}

PEER(sum_squares)
{
    const double *values = get_row<double>(job, 0);
    double sum = 0;
    for (size_t i = 0; i < job->n; i++)
        sum += values[i] * values[i];
    *static_cast<double *>(job->out) = sum;
}

SEGMENT_SUM_PEER(sum_segments, )
