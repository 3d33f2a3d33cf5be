/** @file
 * Sorting and selection.
 *
 * Every sort is stable, and ascending unless #FJ_DESCENDING is set. NaNs come last in either
 * direction, and every key keeps its bits. After an error, cancellation or stack unwinding, the
 * array holds a permutation of its input, and no other memory has changed. Each call accepts
 * #FJ_ANY_ORDER, which has no effect here. */
#ifndef FJ_SORT_H
#define FJ_SORT_H

#include <fj/array.h>
#include <fj/opts.h>

/** Sorts @p keys in place. -0.0 is less than +0.0. NaNs are in ascending order of their bits, in
 * either direction.
 *
 * Flags: #FJ_DESCENDING, and #FJ_PER_ROW or #FJ_PER_COLUMN. */
FJ_API int fj_sort(fj_array keys, const fj_opts *opts);

/** Sorts each segment of @p keys as fj_sort() would. Segment s is `[offsets[s], offsets[s + 1])`,
 * and elements outside all segments are left alone.
 *
 * @p offsets has any integer type, and one element more than there are segments. It returns
 * #FJ_EINVAL if they decrease or exceed the length of @p keys. Flags: #FJ_DESCENDING. */
FJ_API int fj_sort_segments(fj_array keys, fj_array offsets, const fj_opts *opts);

/** Writes the permutation that sorts @p keys: `index[i]` is the index of the key of rank i. -0.0
 * equals +0.0, and all NaNs are equal.
 *
 * @p index has the length of @p keys, and any integer type that can represent the last index. After
 * #FJ_ENOMEM or an interruption it holds 0, 1, 2 and so on.
 *
 * Flags: #FJ_DESCENDING, and #FJ_PER_ROW or #FJ_PER_COLUMN. @p index then holds one permutation
 * after another, with indices relative to each row or column. */
FJ_API int fj_argsort(fj_array keys, fj_array index, const fj_opts *opts);

/** One key of fj_argsort_keys(). */
typedef struct fj_sort_key {
    fj_array values; /**< The key of each element. */
    unsigned flags;  /**< 0 or #FJ_DESCENDING. */
} fj_sort_key;

/** As fj_argsort(), in lexicographic order of @p key_count keys, of which `keys[0]` is the most
 * significant. There is at least one key, and each has the length of @p index. No further flags. */
FJ_API int fj_argsort_keys(const fj_sort_key *keys, size_t key_count, fj_array index,
                           const fj_opts *opts);

/** Sorts @p keys in the order of fj_argsort(), and applies the same permutation to @p values, which
 * are contiguous and have @p value_size bytes each. Flags: #FJ_DESCENDING. */
FJ_API int fj_sort_pairs(fj_array keys, void *values, size_t value_size, const fj_opts *opts);

/** Sorts contiguous @p records of @p record_size bytes by one member, in the order of fj_argsort().
 * @p key is `FJ_FIELD(records, count, member)`, which supplies the count. Flags: #FJ_DESCENDING. */
FJ_API int fj_sort_records(void *records, size_t record_size, fj_array key, const fj_opts *opts);

/** A stable counting sort: copies contiguous @p records of @p record_size bytes to @p out, in
 * ascending order of their integer @p groups, which supply the count.
 *
 * Afterwards group g is `[offsets[g], offsets[g + 1])` of @p out. @p offsets has one element more
 * than there are groups, of which there are at most 2^32, and an integer type that can represent
 * the count. A group out of range returns #FJ_ERANGE, with nothing written. After #FJ_ENOMEM or an
 * interruption,
 * @p out and @p offsets are unspecified. No further flags. */
FJ_API int fj_partition_records(fj_array groups, const void *records, size_t record_size, void *out,
                                fj_array offsets, const fj_opts *opts);

/** A stable, parallel `qsort_r`: sorts @p count elements of @p size bytes at @p base.
 *
 * @p compare returns a negative number, zero or a positive number if `a` is less than, equal to or
 * greater than `b`. It runs concurrently on several threads, and may receive copies of the
 * elements. If it is not a strict weak ordering, the call still returns #FJ_OK, with the elements
 * in an unspecified order. Flags: #FJ_DESCENDING. */
FJ_API int fj_sort_with(void *base, size_t count, size_t size,
                        int (*compare)(const void *a, const void *b, void *ctx), void *ctx,
                        const fj_opts *opts);

/** Writes the quantile `q[i]` of @p values to `out[i]`, for each i below @p count: 0 is the
 * minimum, 0.5 the median and 1 the maximum. It interpolates linearly between the two nearest order
 * statistics, as numpy does by default, and does not modify @p values.
 *
 * A NaN in @p values makes every result NaN. If there are no values, it returns #FJ_EEMPTY. @p out
 * may be @p q if there is one set of results.
 *
 * Flags: #FJ_SKIP_NAN, and #FJ_PER_ROW or #FJ_PER_COLUMN. @p out then holds @p count results for
 * one row or column after another. One with no values gets NaNs, and the call returns #FJ_EEMPTY.
 */
FJ_API int fj_quantiles(fj_array values, const double *q, size_t count, double *out,
                        const fj_opts *opts);

/** Writes the indices of the k largest @p values in descending order, where k is the length of
 * @p index. They are the first k indices of a descending fj_argsort(), and the type of @p index
 * must be able to represent the last index of @p values.
 *
 * Flags: #FJ_PER_ROW or #FJ_PER_COLUMN. @p index then holds k indices for one row or column after
 * another, relative to it, so its length is k times their number. */
FJ_API int fj_top_k(fj_array values, fj_array index, const fj_opts *opts);

#endif
