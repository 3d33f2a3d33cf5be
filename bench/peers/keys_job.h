/* The layout of the jobs of the keys and index families, shared by cases and peers. */
#ifndef BENCH_KEYS_JOB_H
#define BENCH_KEYS_JOB_H

#include "job.h"

/* A job's args: an upper bound on the number of distinct keys. */
enum { KEYS_CAPACITY };

/* In an aggregation, `in2` holds doubles, and `out` one column of doubles for each of these. */
enum { COLUMN_SUM, COLUMN_MEAN, COLUMN_MIN, COLUMN_MAX, COLUMN_COUNT };

static inline double *get_result_column(const bench_job *job, size_t column)
{
    return (double *)job->out + column * job->args[KEYS_CAPACITY];
}

#endif
