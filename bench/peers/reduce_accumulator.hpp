/* What the reduction peers share. args[0] is the operation, and args[1] the flags. */
#ifndef BENCH_REDUCE_ACCUMULATOR_HPP
#define BENCH_REDUCE_ACCUMULATOR_HPP

#include "job.h"

#include <fj/reduce.h>

#include <type_traits>

/* Integers accumulate modulo 2^64, and floating-point values in double. */
template <typename T>
using Accumulator = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

/* Defines a peer that sums args[2] segments, whose offsets are in `ctx`. `directive` precedes the
 * loop over them. */
#define SEGMENT_SUM_PEER(name, directive)                                                          \
    PEER(name)                                                                                     \
    {                                                                                              \
        with_type(job->type, [&](auto zero) {                                                      \
            using T = decltype(zero);                                                              \
            const auto *values = static_cast<const T *>(job->in);                                  \
            const auto *offsets = static_cast<const uint64_t *>(job->ctx);                         \
            auto *sums = static_cast<Accumulator<T> *>(job->out);                                  \
            size_t segment_count = static_cast<size_t>(job->args[2]);                              \
            directive for (size_t segment = 0; segment < segment_count; segment++)                 \
            {                                                                                      \
                Accumulator<T> sum = 0;                                                            \
                for (size_t i = offsets[segment]; i < offsets[segment + 1]; i++)                   \
                    sum += values[i];                                                              \
                sums[segment] = sum;                                                               \
            }                                                                                      \
        });                                                                                        \
    }

#endif
