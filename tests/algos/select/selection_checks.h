/* Comparisons of the selection functions with their oracles. */
#ifndef FJ_TEST_SELECTION_CHECKS_H
#define FJ_TEST_SELECTION_CHECKS_H

#include "tests/algos/sort/oracle.h"

/* Each frees `values`. */
void check_quantiles(test_array values, const double *q, size_t q_count, const fj_opts *opts);
void check_top_k(test_array values, size_t k, const fj_opts *opts);

/* The value that fj_quantiles() must return between two adjacent order statistics. */
double oracle_interpolate(fj_type type, long double lower, long double upper, double weight);

/* A length on either side of the sampling threshold. */
static inline size_t get_random_selection_length(void)
{
    return test_below(2) ? test_random_length(2000) : 1000 + test_random_length(50000);
}

#endif
