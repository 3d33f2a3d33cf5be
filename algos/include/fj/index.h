/** @file
 * Indexed copies, and operations on sorted arrays. An @p index has any integer type. The order is
 * that of fj_argsort(). No output may overlap an input. */
#ifndef FJ_INDEX_H
#define FJ_INDEX_H

#include <fj/array.h>
#include <fj/opts.h>

/** `out[i] = values[index[i]]`, where @p out has the type of @p values and the length of @p index.
 * If an index is outside @p values, the call returns #FJ_ERANGE and writes nothing. */
FJ_API int fj_gather_values(fj_array values, fj_array index, fj_array out, const fj_opts *opts);

/** `out[index[i]] = values[i]`, where @p out has the type of @p values. For a repeated index the
 * later value is stored. If an index is outside @p out, the call returns #FJ_ERANGE and writes
 * nothing. */
FJ_API int fj_scatter_values(fj_array values, fj_array index, fj_array out, const fj_opts *opts);

/** Sets `index[i]` to the number of elements of @p sorted that are below `queries[i]`, or with
 * #FJ_UPPER_BOUND, that are not above it. The type of @p index must hold the length of @p sorted.
 *
 * The two types may differ if both are floating point, or both integers other than #FJ_U64. */
FJ_API int fj_search_sorted(fj_array sorted, fj_array queries, fj_array index, const fj_opts *opts);

/** Merges two ascending arrays of one type into @p out, which has their total length. Among equal
 * elements, those of @p left come first. For input that is not sorted, @p out is still a
 * permutation of it. */
FJ_API int fj_merge_sorted(fj_array left, fj_array right, fj_array out, const fj_opts *opts);

#endif
