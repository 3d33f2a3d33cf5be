/* The layout of a sort job's arguments, shared by cases and peers. */
#ifndef BENCH_SORT_JOB_H
#define BENCH_SORT_JOB_H

#include <fj/opts.h>

#include "job.h"

/* A job's args. */
enum { SORT_FLAGS, SORT_VALUE_SIZE, SORT_GROUP_COUNT };

/* In a sort of pairs, `out` holds the packed keys and then the values. */
static inline void *get_pair_values(const bench_job *job)
{
    return (char *)job->out + job->in_size;
}

/* In a partition, `out` holds the records and then the offsets. */
static inline uint32_t *get_partition_offsets(const bench_job *job)
{
    return (uint32_t *)((char *)job->out + job->n * job->args[SORT_VALUE_SIZE]);
}

/* Evenly spaced: one is the median, and three are the quartiles. */
static inline double get_quantile_probability(size_t i, size_t count)
{
    return (double)(i + 1) / (double)(count + 1);
}

static inline int sort_compare_i32(const void *a, const void *b, void *ctx)
{
    (void)ctx;
    int32_t x = *(const int32_t *)a, y = *(const int32_t *)b;
    return (x > y) - (x < y);
}

#endif
