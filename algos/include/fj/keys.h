/** @file
 * Distinct keys, and aggregation by key. Keys are equal and ordered as in fj_argsort().
 *
 * In each call @p uniques has the type of @p keys, and receives the distinct keys in ascending
 * order, each with the bits of its first occurrence. `*unique_count` receives their number. If
 * @p uniques is shorter than that, the call returns #FJ_ERANGE and writes nothing else. */
#ifndef FJ_KEYS_H
#define FJ_KEYS_H

#include <fj/reduce.h>

/** Finds the distinct keys. Unless it is NULL, @p counts has the length of @p uniques, and receives
 * the number of occurrences of each. */
FJ_API int fj_find_unique(fj_array keys, fj_array uniques, uint64_t *counts, size_t *unique_count,
                          const fj_opts *opts);

/** Also writes @p codes, such that `uniques[codes[i]]` equals `keys[i]`. It has the length of
 * @p keys and any integer type. If the last code does not fit that type, the call returns
 * #FJ_EOVERFLOW and writes only `*unique_count`. */
FJ_API int fj_factorize_keys(fj_array keys, fj_array codes, fj_array uniques, size_t *unique_count,
                             const fj_opts *opts);

/** One output column of fj_aggregate_by_key(). */
typedef struct fj_aggregate {
    fj_array values;  /**< One for each key. */
    fj_op op;         /**< As for fj_group_by(). */
    fj_array results; /**< One for each distinct key. If it is too short, as for `uniques`. */
} fj_aggregate;

/** fj_group_by() for keys of any value, with several aggregates at once. Result i belongs to
 * `uniques[i]`. Every aggregate is computed even if one returns #FJ_EOVERFLOW or #FJ_EEMPTY.
 *
 * Flags: #FJ_SKIP_NAN, #FJ_WRAP, #FJ_ANY_ORDER, and #FJ_EXACT for the sums and means. */
FJ_API int fj_aggregate_by_key(fj_array keys, const fj_aggregate *aggregates,
                               size_t aggregate_count, fj_array uniques, size_t *unique_count,
                               const fj_opts *opts);

#endif
