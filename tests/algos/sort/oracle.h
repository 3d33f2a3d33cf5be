/* Serial oracles and input helpers for the sort and selection tests. */
#ifndef FJ_TEST_SORT_ORACLE_H
#define FJ_TEST_SORT_ORACLE_H

#include "generators.h"

/* One contiguous row. */
test_array create_keys(fj_type type, size_t count, test_distribution distribution);

/* The same in a random layout. */
test_array create_keys_in_random_layout(fj_type type, size_t count, test_distribution distribution);

/* test_random_opts() with a random subset of `flags`. */
fj_opts get_random_opts(unsigned flags);

/* Sorts `keys` in place, as fj_sort() must. */
void oracle_sort(const fj_array *keys, bool is_descending);

/* Returns the permutation that fj_argsort() must write. Release it with free(). */
size_t *oracle_argsort(const fj_array *keys, bool is_descending);

/* Fails the test unless fj_sort() agrees with the oracle. Frees `keys`. */
void check_sort(test_array keys, const fj_opts *opts);

/* Fails the test unless record i of `actual` is record permutation[i] of `input`. */
void expect_permuted(const void *actual, const void *input, const size_t *permutation, size_t count,
                     size_t record_size);

/* Fails the test unless index[first + i] is expected[i], for each i below `count`. */
void expect_indices(const fj_array *index, size_t first, const size_t *expected, size_t count);

/* A hash that is equal for all permutations of the records. */
uint64_t hash_multiset(const void *records, size_t count, size_t record_size);

#endif
