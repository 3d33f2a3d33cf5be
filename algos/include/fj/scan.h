/** @file
 * Scans (prefix sums), filters (stream compaction) and searches. */
#ifndef FJ_SCAN_H
#define FJ_SCAN_H

#include <fj/array.h>
#include <fj/reduce.h>

/** Sets each element of @p out to @p op over the elements of @p in up to its index. The operations
 * are #FJ_SUM, #FJ_PRODUCT, #FJ_MIN, #FJ_MAX, and for integers #FJ_AND, #FJ_OR and #FJ_XOR.
 *
 * @p out may have another type, but no integer type for floating-point input. It may be @p in
 * itself, but must not overlap it in any other way. An integer output that is out of range returns
 * #FJ_EOVERFLOW. A floating-point output that is out of range does not affect later ones.
 *
 * Flags:
 * - #FJ_EXCLUSIVE: each output excludes its own input, so the first is the identity in @p out's
 *   type. @p out may then be one longer, and ends with the total.
 * - #FJ_PER_ROW, #FJ_PER_COLUMN: scan each separately. @p out has the shape of @p in, or is 1-D and
 *   is reshaped to it. With #FJ_EXCLUSIVE each row or column may be one longer.
 * - #FJ_SKIP_NAN: a NaN repeats the running value. Otherwise every output from it on is NaN.
 * - #FJ_WRAP: integers wrap.
 * - #FJ_ANY_ORDER: has no effect. */
FJ_API int fj_scan(fj_array in, fj_op op, fj_array out, const fj_opts *opts);

/** As fj_scan(), but from @p start instead of the identity, for data that arrives in chunks.
 *
 * @p start is one element, which may overlap @p out; or one for each row or column, disjoint from
 * @p out. It may have any type, but no floating-point type for an integer output, and any value for
 * which the outputs are in range. If the argument check already finds that a first output is not,
 * the call returns #FJ_EINVAL instead of #FJ_EOVERFLOW, and writes nothing. */
FJ_API int fj_scan_from(fj_array in, fj_op op, fj_array start, fj_array out, const fj_opts *opts);

/** Scans each segment `[offsets[s], offsets[s + 1])` of @p in separately, with the results that
 * fj_scan() would give for it alone. @p out has the count of @p in, and its elements outside all
 * segments are unchanged. Indices count a 2-D view's elements in row order.
 *
 * @p offsets has any integer type and one more element than there are segments. It must be disjoint
 * from @p out. An offset that decreases or exceeds the count of @p in returns #FJ_EINVAL.
 *
 * Flags: #FJ_EXCLUSIVE, #FJ_SKIP_NAN, #FJ_WRAP and #FJ_ANY_ORDER, as for fj_scan(). */
FJ_API int fj_scan_segments(fj_array in, fj_array offsets, fj_op op, fj_array out,
                            const fj_opts *opts);

/** A user-defined scan. Calls @p emit on ranges that cover `[begin, end)` once, with `before` a
 * private, 64-byte aligned accumulator of all the indices before the range, which it may modify.
 *
 * Each index is folded at most once, and a range is folded, if at all, before it is emitted, so
 * @p emit may overwrite what `fold` reads. The ranges and the order of combining depend only on the
 * length and on fj_reducer::block. @p total may be NULL; otherwise, on success, it is overwritten
 * with the accumulator of all indices, which the caller must release.
 *
 * Flags: #FJ_ANY_ORDER lets timing choose the ranges, unless fj_reducer::block is set. That is
 * faster for a short scan. */
FJ_API int fj_scan_with(size_t begin, size_t end, const fj_reducer *reducer,
                        int (*emit)(void *before, size_t begin, size_t end, void *ctx), void *ctx,
                        void *total, const fj_opts *opts);

/** Copies the elements of @p values whose @p mask is nonzero to the start of @p out, in order, and
 * sets @p kept to their number. The remainder of @p out is unchanged.
 *
 * @p mask has the count of @p values, and `bool` or any integer type.
 * @p out has the type of @p values, and may be @p values itself. If it is too short, the call
 * returns #FJ_ERANGE, with @p out full and @p kept set to the required count.
 *
 * Flags: #FJ_ANY_ORDER, which has no effect. */
FJ_API int fj_filter(fj_array values, fj_array mask, fj_array out, size_t *kept,
                     const fj_opts *opts);

/** A predicate for fj_filter_with(): sets `keep[i - begin]` for each i in `[begin, end)`. A nonzero
 * value stops the call. */
typedef int (*fj_keep_fn)(size_t begin, size_t end, bool *keep, void *ctx);

/** As fj_filter(), for @p count records of @p size bytes, and with a predicate that tests each
 * index once. @p out has capacity for @p count records. It may be @p records itself, if the
 * predicate reads only the records in its range.
 *
 * Flags: #FJ_ANY_ORDER, which has no effect. */
FJ_API int fj_filter_with(const void *records, size_t count, size_t size, fj_keep_fn predicate,
                          void *ctx, void *out, size_t *kept, const fj_opts *opts);

/** Writes the indices of the nonzero elements of @p values to the start of @p index, in ascending
 * order, and sets @p index_count to their number. The remainder of @p index is unchanged. NaN is
 * nonzero, and -0.0 is zero. Indices count a 2-D view's elements in row order.
 *
 * @p index has any integer type that can represent the last index of @p values, and is disjoint
 * from @p values. If it is too short, the call returns #FJ_ERANGE, with @p index full and
 * @p index_count set to the required count.
 *
 * Flags: #FJ_ANY_ORDER, which has no effect. */
FJ_API int fj_find_nonzero(fj_array values, fj_array index, size_t *index_count,
                           const fj_opts *opts);

/** Sets @p index to the lowest index in `[begin, end)` that matches, or to @p end if none does.
 *
 * @p search returns the first match in its range, or that range's end. Ranges are claimed in
 * ascending order, and only a few lie beyond the first match, so the time depends on that index and
 * not on @p end.
 *
 * Flags: #FJ_ANY_ORDER, which has no effect. */
FJ_API int fj_find_first(size_t begin, size_t end,
                         size_t (*search)(size_t begin, size_t end, void *ctx), void *ctx,
                         size_t *index, const fj_opts *opts);

#endif
