/* The libfj calls shared by the reduction cases and sweep generators. */
#ifndef BENCH_REDUCE_H
#define BENCH_REDUCE_H

#include "harness/bench.h"

enum { REDUCE_OP, REDUCE_FLAGS, REDUCE_SEGMENT_COUNT };

enum { SUMMARY_FIELD_COUNT = sizeof(fj_summary) / sizeof(double) };

void call_reduce(bench_job *job);
void call_reduce_segments(bench_job *job);
void call_dot(bench_job *job);
void call_describe(bench_job *job);
void call_sum_with(bench_job *job);

/* Sets `ctx` to the offsets of non-empty segments that cover `in`, and returns their count. Lengths
 * are uniform around `mean_length`, or else follow a power law. */
size_t add_random_offsets(bench_job *job, size_t mean_length, bool is_skewed);

/* Returns the plain loop's result type. */
fj_type get_reduce_result_type(fj_op op, fj_type type);

#endif
