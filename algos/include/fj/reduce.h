/** @file
 * Reductions of an array, or of its rows, columns or segments. */
#ifndef FJ_REDUCE_H
#define FJ_REDUCE_H

#include <fj/array.h>
#include <fj/opts.h>

/** An operation for fj_reduce(), fj_scan() and fj_group_by(). */
typedef enum {
    FJ_SUM = 1,      /**< The sum; 0 for no elements. */
    FJ_PRODUCT,      /**< The product; 1 for no elements. */
    FJ_MIN,          /**< The minimum, with -0.0 below +0.0. */
    FJ_MAX,          /**< The maximum. */
    FJ_ARGMIN,       /**< The lowest index of the minimum. */
    FJ_ARGMAX,       /**< The lowest index of the maximum. */
    FJ_MEAN,         /**< The arithmetic mean, which is within [minimum, maximum]. */
    FJ_VAR_POP,      /**< The variance, divided by n. */
    FJ_VAR_SAMPLE,   /**< The variance, divided by n - 1. */
    FJ_AND,          /**< Bitwise AND, for integers. */
    FJ_OR,           /**< Bitwise OR, for integers. */
    FJ_XOR,          /**< Bitwise XOR, for integers. */
    FJ_COUNT_NONZERO /**< The count of nonzero elements. NaN is nonzero. */
} fj_op;

/** Reduces @p values to one element of @p result, or to one for each row or column.
 *
 * @p result must not overlap @p values. It may have any type, unless the operation produces a
 * floating-point value. Integer results are exact; if one does not fit, the call returns
 * #FJ_EOVERFLOW. `float` accumulates in `double`, and intermediate overflow does not affect a
 * result. A NaN element makes the result NaN, or is the argmin and argmax.
 *
 * With too few elements for @p op, the call returns #FJ_EEMPTY and does not write the result. For
 * rows or columns, the other results are still stored, and a floating-point result becomes NaN.
 *
 * Flags: #FJ_SKIP_NAN, #FJ_WRAP, #FJ_PER_ROW, #FJ_PER_COLUMN, and #FJ_ANY_ORDER, which has no
 * effect. A row or column gets the same bits as in a call on it alone. With #FJ_EXACT, #FJ_SUM and
 * #FJ_MEAN give the exact value, rounded once to the type of @p result. */
FJ_API int fj_reduce(fj_array values, fj_op op, fj_array result, const fj_opts *opts);

/** Reduces each segment `[offsets[s], offsets[s + 1])` of @p values to `results[s]`, with the bits
 * that fj_reduce() would give for it alone. Offsets count a 2-D view's elements in row order, and
 * the index of an argmin or argmax is relative to its segment.
 *
 * @p offsets has any integer type and one more element than @p results. An offset that decreases or
 * exceeds the count of @p values returns #FJ_EINVAL. @p results must overlap neither input. A
 * segment with too few elements for @p op is treated as a row is in fj_reduce().
 *
 * Flags: #FJ_SKIP_NAN, #FJ_WRAP, #FJ_EXACT and #FJ_ANY_ORDER, as for fj_reduce(). */
FJ_API int fj_reduce_segments(fj_array values, fj_array offsets, fj_op op, fj_array results,
                              const fj_opts *opts);

/** The sum of `a[i] * b[i]`, for arrays of equal length and any two types. It is exact if both
 * are integer arrays, and is otherwise computed in `double`. @p result is as for #FJ_SUM.
 *
 * Flags: #FJ_SKIP_NAN (omits each pair that contains a NaN), #FJ_WRAP, #FJ_ANY_ORDER. */
FJ_API int fj_dot(fj_array a, fj_array b, fj_array result, const fj_opts *opts);

/** The result of fj_describe(). A statistic is NaN if there are too few elements for it. */
typedef struct fj_summary {
    uint64_t count;         /**< Elements that are not NaN. The statistics cover only these. */
    uint64_t nans;          /**< Elements that are NaN. */
    double min;             /**< As #FJ_MIN into a `double`. */
    double max;             /**< As #FJ_MAX into a `double`. */
    double mean;            /**< As #FJ_MEAN. */
    double variance;        /**< As #FJ_VAR_POP. */
    double sample_variance; /**< As #FJ_VAR_SAMPLE. */
} fj_summary;

/** Summarizes @p values in one pass over memory, with the same bits as fj_reduce() with
 * #FJ_SKIP_NAN. A summary whose count is 0 is still written, and the call returns #FJ_EEMPTY.
 *
 * Flags: #FJ_PER_ROW or #FJ_PER_COLUMN, with which @p summary has one element for each row or
 * column. #FJ_SKIP_NAN, #FJ_WRAP and #FJ_ANY_ORDER have no effect. */
FJ_API int fj_describe(fj_array values, fj_summary *summary, const fj_opts *opts);

/** A user-defined reduction, for fj_reduce_with() and fj_scan_with(). An accumulator is aligned to
 * 64 bytes, and is initialized with a copy of the identity's bytes. It may be relocated between
 * callbacks, so it must not point into itself. */
typedef struct fj_reducer {
    /** The size of an accumulator, in bytes. */
    size_t size;
    /** The accumulator of an empty range, which must own no memory. NULL: all zero bytes. */
    const void *identity;
    /** Adds the indices `[begin, end)` to @p acc. A nonzero value stops the call. */
    int (*fold)(void *acc, size_t begin, size_t end, void *ctx);
    /** Appends the indices of @p right to those of @p left. It must be associative, but need not
     * be commutative. It copies what it needs: @p right retains ownership of its resources. */
    void (*combine)(void *left, const void *right, void *ctx);
    /** The number of indices in one fold. 0: a function of the range's length and #size. */
    size_t block;
    /** Frees what an accumulator owns. It runs once on each that is not returned to the caller,
     * also when the call fails or a callback unwinds. NULL: accumulators own nothing. */
    void (*release)(void *acc, void *ctx);
} fj_reducer;

/** Folds each index of `[begin, end)` once, and combines the blocks in order, in a tree that
 * depends only on their count. On success @p result receives the final accumulator and ownership
 * of its resources, or the identity for an empty range. On failure it is not written.
 *
 * Flags: #FJ_ANY_ORDER lets a thread fold consecutive blocks into one accumulator, which is faster
 * for large accumulators. The order is preserved, but the grouping then depends on timing. */
FJ_API int fj_reduce_with(size_t begin, size_t end, const fj_reducer *reducer, void *ctx,
                          void *result, const fj_opts *opts);

/** Sums the values that @p partial returns for the blocks of `[begin, end)`, with the blocks and
 * the tree of fj_reduce_with().
 *
 * Flags: #FJ_ANY_ORDER. */
FJ_API int fj_sum_with(size_t begin, size_t end,
                       double (*partial)(size_t begin, size_t end, void *ctx), void *ctx,
                       double *sum, const fj_opts *opts);

/** Computes @p sum_count sums at once, as OpenMP's `reduction(+ : sums[:sum_count])`. For each
 * block of `[begin, end)`, @p fold adds into a private array that is aligned to 64 bytes and began
 * as zeros; a nonzero value stops the call. The blocks and the tree are those of fj_reduce_with().
 * On success @p sums is overwritten, and on failure it is not written.
 *
 * Flags: #FJ_ACCUMULATE adds to @p sums instead. #FJ_ANY_ORDER. */
FJ_API int fj_sum_array_with(size_t begin, size_t end,
                             int (*fold)(double *sums, size_t begin, size_t end, void *ctx),
                             void *ctx, double *sums, size_t sum_count, const fj_opts *opts);

#endif
