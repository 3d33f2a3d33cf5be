/* Expected results of reductions, from serial loops in `long double` and 128-bit integers. */
#ifndef FJ_TEST_REDUCE_ORACLE_H
#define FJ_TEST_REDUCE_ORACLE_H

#include "generators.h"

typedef struct expected_result {
    enum { RESULT_EMPTY, RESULT_INTEGER, RESULT_FLOAT } kind;
    fj_i128 integer;
    bool is_truncated; /* only the low 64 bits of `integer` are valid */
    long double value; /* also set for an integer */
    long double tolerance;
} expected_result;

expected_result oracle_reduce(const fj_array *values, fj_op op, unsigned flags);
expected_result oracle_dot(const fj_array *a, const fj_array *b, unsigned flags);

int oracle_get_status(expected_result expected, fj_type result_type, unsigned flags);

/* Whether element `index` of `result` is within the tolerance of `expected`. */
bool oracle_matches(expected_result expected, const fj_array *result, size_t index);

/* The rows, the columns or the whole of `values`, as `flags` selects. */
size_t oracle_count_segments(const fj_array *values, unsigned flags);
fj_array oracle_get_segment(const fj_array *values, unsigned flags, size_t index);

#endif
