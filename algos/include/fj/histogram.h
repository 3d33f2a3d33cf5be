/** @file
 * Counting and summing by bin.
 *
 * A value v is in bin i exactly when `edge(i) <= v < edge(i + 1)` as real numbers, with the edges
 * that fj_bin_edge() reports. The last bin includes its upper edge, index bins excepted.
 *
 * Values outside the bins, and NaNs, are counted in `outside`. If `outside` is NULL and there are
 * such values, the call fills the table and returns #FJ_ERANGE.
 *
 * Every histogram call takes these flags:
 *
 * | flag             | effect                                                           |
 * |------------------|------------------------------------------------------------------|
 * | #FJ_ACCUMULATE   | adds to the table and to `outside` rather than overwriting them  |
 * | #FJ_CLAMP        | puts values outside the bins, but not NaNs, into the end bins    |
 * | #FJ_DROP_OUTSIDE | values outside the bins, and NaNs, are not an error              |
 * | #FJ_SKIP_NAN     | NaNs are not an error, and NaN weights are skipped               |
 * | #FJ_ANY_ORDER    | none                                                             |
 *
 * A non-NULL `outside` counts all such values, regardless of the flags. */
#ifndef FJ_HISTOGRAM_H
#define FJ_HISTOGRAM_H

#include <fj/array.h>
#include <fj/reduce.h>

/** The maximum number of bins in one 1-D or 2-D table, and of groups. */
#define FJ_MAX_BINS 2000000000

/** How values map to bins. */
typedef enum {
    FJ_BINS_UNIFORM = 1, /**< See fj_bins_uniform(). */
    FJ_BINS_LOG,         /**< See fj_bins_log(). */
    FJ_BINS_EDGES,       /**< See fj_bins_edges(). */
    FJ_BINS_INDEX,       /**< See fj_bins_index(). */
    FJ_BINS_MODULO       /**< See fj_bins_modulo(). */
} fj_bins_kind;

/** A set of bins, passed by value and checked by the call that uses it. The layout is fixed, for
 * other languages: four 64-bit fields and two of 32 bits, 40 bytes in all. Fields that a kind does
 * not use are zero. */
typedef struct fj_bins {
    size_t count;        /**< From 1 to #FJ_MAX_BINS. */
    double low;          /**< The first edge of uniform and log bins. */
    double high;         /**< Their last edge. */
    const double *edges; /**< For #FJ_BINS_EDGES. */
    fj_bins_kind kind;   /**< Selects the fields that apply. */
    uint32_t reserved;   /**< Must be zero. */
} fj_bins;

/** Bins of equal width, with the edges of `numpy.linspace(low, high, count + 1)`. The range must be
 * finite, and wide enough for those edges to differ; its width may exceed `DBL_MAX`. */
FJ_API fj_bins fj_bins_uniform(size_t count, double low, double high);

/** Bins of equal ratio, for @p low > 0, as in `numpy.geomspace`. The inner edges come from
 * libm, so their last bit may differ between machines. */
FJ_API fj_bins fj_bins_log(size_t count, double low, double high);

/** Bins between @p count + 1 non-decreasing @p edges, which are borrowed and may be infinite. A bin
 * between equal edges is empty, unless it is the last, which includes its upper edge. */
FJ_API fj_bins fj_bins_edges(size_t count, const double *edges);

/** Maps the integer v to bin v. For integer values only. */
FJ_API fj_bins fj_bins_index(size_t count);

/** Maps the integer v to bin v mod @p count, so -1 to the last bin. For integer values only. */
FJ_API fj_bins fj_bins_modulo(size_t count);

/** Makes @p count uniform @p bins from the minimum to the maximum finite value. The range is [0, 1]
 * if no value is finite, and [v - 0.5, v + 0.5] if all equal v. It is rounded outward for 64-bit
 * integers, and widened until the edges are strictly ascending. #FJ_ANY_ORDER and #FJ_SKIP_NAN are
 * accepted and have no effect. */
FJ_API int fj_bins_fit(fj_array values, size_t count, fj_bins *bins, const fj_opts *opts);

/** Returns edge @p i, for @p i from 0 to `bins.count`, or NaN if there is no such edge. For index
 * and modulo bins it equals @p i. */
FJ_API double fj_bin_edge(fj_bins bins, size_t i);

/** Counts of the values that are in no bin. */
typedef struct fj_outside {
    uint64_t below; /**< Below the first edge. */
    uint64_t above; /**< Above the last bin. */
    uint64_t nan;   /**< Not a number. */
} fj_outside;

/** Counts the @p values in each bin. @p outside may be NULL.
 *
 * Besides the common flags it takes #FJ_PER_ROW and #FJ_PER_COLUMN. @p counts then holds one table
 * after another, and @p outside one entry, for each row or column. */
FJ_API int fj_histogram(fj_array values, fj_bins bins, uint64_t *counts, fj_outside *outside,
                        const fj_opts *opts);

/** As fj_histogram(), for the @p values whose element of @p mask is nonzero. The others are not
 * counted in @p outside either.
 *
 * @p mask has any integer type and any shape, and one element for each value. With #FJ_PER_COLUMN
 * it may instead have one for each row, which is one for each pixel of an interleaved image. */
FJ_API int fj_histogram_masked(fj_array values, fj_array mask, fj_bins bins, uint64_t *counts,
                               fj_outside *outside, const fj_opts *opts);

/** Counts the points (x[i], y[i]) into `counts[ix * y_bins.count + iy]`. @p outside, which may be
 * NULL, is one count of the points with a coordinate in no bin. */
FJ_API int fj_histogram_2d(fj_array x, fj_array y, fj_bins x_bins, fj_bins y_bins, uint64_t *counts,
                           uint64_t *outside, const fj_opts *opts);

/** Adds `weights[i]`, of any type and converted to `double`, to the bin of `values[i]`. The sums
 * have the same bits on every run, and a sum that overflows is recomputed exactly.
 * With #FJ_EXACT, each is the exact sum of the unconverted weights, rounded once.
 * @p outside counts values, not their weights. */
FJ_API int fj_histogram_weighted(fj_array values, fj_array weights, fj_bins bins, double *sums,
                                 fj_outside *outside, const fj_opts *opts);

/** As fj_histogram_2d(), adding weights as fj_histogram_weighted() does. */
FJ_API int fj_histogram_2d_weighted(fj_array x, fj_array y, fj_array weights, fj_bins x_bins,
                                    fj_bins y_bins, double *sums, uint64_t *outside,
                                    const fj_opts *opts);

/** Reduces `values[i]` into `results[groups[i]]`, where @p groups are integers. Argmin and
 * argmax return an index into @p values. Types, NaNs and overflow are
 * treated as in fj_reduce(). Intermediate overflow does not affect a result, and a group's mean
 * lies between its minimum and maximum.
 *
 * A group index outside @p results is skipped, and the call returns #FJ_ERANGE. A group with too
 * few values for @p op has the result NaN; an integer result is then unchanged, and the call
 * returns #FJ_EEMPTY. The order of precedence is #FJ_EOVERFLOW, #FJ_ERANGE, #FJ_EEMPTY.
 *
 * Flags: #FJ_SKIP_NAN, #FJ_WRAP, #FJ_CLAMP, #FJ_DROP_OUTSIDE, #FJ_ANY_ORDER, for a sum
 * #FJ_ACCUMULATE, and for a sum or mean #FJ_EXACT. */
FJ_API int fj_group_by(fj_array groups, fj_array values, fj_op op, fj_array results,
                       const fj_opts *opts);

#endif
