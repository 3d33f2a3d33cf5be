/** @file
 * Parallel loops whose body is written at the call site.
 *
 * Each macro is an expression whose value is the call's status, and each use is its own tuner site.
 * The macros nest. They need GCC 16, Clang with `-fblocks`, or C++, and never an executable stack.
 *
 * `captures` is a parenthesized list of the local variables that the body uses, at most 64, or
 * `()`. The body gets read-only copies, and an array becomes a pointer. The index is a read-only
 * `size_t`. `continue` goes to the next index; `break` and `return` do not compile. In C++, an
 * exception from the body stops the loop and is rethrown on the caller. */
#ifndef FJ_LOOP_MACROS_H
#define FJ_LOOP_MACROS_H

/* As in loop_expansion.h. */
#pragma GCC system_header

#include <fj/detail/loop_expansion.h>

/** Runs the body for each @p index in `[begin, end)`, as fj_for_each() would:
 * `FJ_FOR(i, 0, n, (y, x, a), y[i] += a * x[i])`. */
#define FJ_FOR(index, begin, end, captures, ...)                                                   \
    FJ_LOOP_(NULL, index, begin, end, captures, __VA_ARGS__)

/** As #FJ_FOR, with a `const fj_opts *`. */
#define FJ_FOR_OPTS(opts, index, begin, end, captures, ...)                                        \
    FJ_LOOP_(opts, index, begin, end, captures, __VA_ARGS__)

/** As #FJ_FOR, with reductions: `FJ_FOR_REDUCE(i, 0, n, (x), ((sum, total)), total += x[i])`.
 *
 * @p reductions is a parenthesized list of `(sum, v)`, `(min, v)` and `(max, v)`, where each `v` is
 * an arithmetic variable. The body updates a private `v`. On success the private values are
 * combined with the variable's value before the loop, and a NaN among them makes the result NaN. On
 * failure the variable is unchanged.
 *
 * The order of the operations depends only on `end - begin` and the variables' types, so one binary
 * gives the same bits at any thread count. That order vectorizes at `-O3` with no other flag. */
#define FJ_FOR_REDUCE(index, begin, end, captures, reductions, ...)                                \
    FJ_REDUCTION_(NULL, index, begin, end, captures, reductions, __VA_ARGS__)

/** As #FJ_FOR_REDUCE, with a `const fj_opts *`. */
#define FJ_FOR_REDUCE_OPTS(opts, index, begin, end, captures, reductions, ...)                     \
    FJ_REDUCTION_(opts, index, begin, end, captures, reductions, __VA_ARGS__)

/** Runs the body for each @p row in `[row_begin, row_end)` and @p column in
 * `[column_begin, column_end)`. Columns are the inner loop, and threads may share a row, as with
 * OpenMP's `collapse(2)`. */
#define FJ_FOR_2D(row, row_begin, row_end, column, column_begin, column_end, captures, ...)        \
    FJ_LOOP_2D_(NULL, row, row_begin, row_end, column, column_begin, column_end, captures,         \
                __VA_ARGS__)

/** As #FJ_FOR_2D, with a `const fj_opts *`. fj_opts::grain counts points. */
#define FJ_FOR_2D_OPTS(opts, row, row_begin, row_end, column, column_begin, column_end, captures,  \
                       ...)                                                                        \
    FJ_LOOP_2D_(opts, row, row_begin, row_end, column, column_begin, column_end, captures,         \
                __VA_ARGS__)

/** In a body: if @p status is nonzero, stops the innermost loop macro, which evaluates to the first
 * such status. Leaves that are running on other threads finish. #FJ_OK has no effect, so
 * `FJ_STOP(FJ_FOR(...))` propagates the failure of a nested loop. */
#define FJ_STOP(status)                                                                            \
    do {                                                                                           \
        fj_use_FJ_STOP_instead_of_return_ fj_stop_ = {(status)};                                   \
        if (fj_stop_.status_)                                                                      \
            return fj_stop_;                                                                       \
    } while (0)

#endif
