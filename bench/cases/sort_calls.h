/* The libfj calls shared by the sort cases and sweep generators. */
#ifndef BENCH_SORT_CALLS_H
#define BENCH_SORT_CALLS_H

#include <string.h>

#include "harness/bench.h"
#include "peers/sort_job.h"

enum { MAX_QUANTILES = 99 };

#define SORT_OPTS(job)                                                                             \
    ((job)->args[SORT_FLAGS] ? FJ_OPTS(.flags = (job)->args[SORT_FLAGS]) : nullptr)

static inline void call_sort(bench_job *job)
{
    bench_check_status(fj_sort(bench_get_in_place_view(job), SORT_OPTS(job)));
}

static inline void call_argsort(bench_job *job)
{
    bench_check_status(
        fj_argsort(bench_get_input_view(job), bench_get_output_view(job), SORT_OPTS(job)));
}

static inline void call_sort_pairs(bench_job *job)
{
    bench_check_status(fj_sort_pairs(bench_get_in_place_view(job), get_pair_values(job),
                                     job->args[SORT_VALUE_SIZE], SORT_OPTS(job)));
}

/* Fills each value with the low byte of its index. */
static inline void prepare_pairs(bench_job *job)
{
    size_t size = job->args[SORT_VALUE_SIZE];
    memcpy(job->out, job->in, job->in_size);
    for (size_t i = 0; i < job->n; i++)
        memset((char *)get_pair_values(job) + i * size, (int)(i % 256), size);
}

static inline void call_sort_records(bench_job *job)
{
    bench_check_status(
        fj_sort_records(job->out, job->stride, bench_get_in_place_view(job), SORT_OPTS(job)));
}

/* `in` holds the groups, and `in2` the records. */
static inline void call_partition(bench_job *job)
{
    bench_check_status(fj_partition_records(
        bench_get_input_view(job), job->in2, job->args[SORT_VALUE_SIZE], job->out,
        FJ_ARRAY(get_partition_offsets(job), job->args[SORT_GROUP_COUNT] + 1), nullptr));
}

/* `in2` holds the offsets. */
static inline void call_sort_segments(bench_job *job)
{
    fj_array offsets = FJ_ARRAY((const uint64_t *)job->in2, job->args[SORT_GROUP_COUNT] + 1);
    bench_check_status(fj_sort_segments(bench_get_in_place_view(job), offsets, nullptr));
}

/* Splits the keys into segments of random lengths up to `max_length`. All copies of the keys
 * share the offsets, since in2_size stays 0. */
static inline void add_segment_offsets(bench_job *job, size_t max_length)
{
    uint64_t *offsets = bench_alloc(job->n + 1, sizeof *offsets);
    size_t count = 1;
    for (; offsets[count - 1] < job->n; count++) {
        size_t end = offsets[count - 1] + 1 + bench_draw_random() % max_length;
        offsets[count] = end < job->n ? end : job->n;
    }
    job->in2 = offsets;
    job->args[SORT_GROUP_COUNT] = (int64_t)count - 1;
}

/* `in2` holds the less significant keys, which are uint32_t. */
static inline void call_argsort_keys(bench_job *job)
{
    const fj_sort_key keys[] = {{bench_get_input_view(job)},
                                {FJ_ARRAY((const uint32_t *)job->in2, job->n)}};
    bench_check_status(fj_argsort_keys(keys, 2, bench_get_output_view(job), nullptr));
}

/* Sets `in2` to `count` random values of 32 bits. */
static inline void add_random_u32_input(bench_job *job, size_t count)
{
    job->in2 = bench_generate_data(FJ_U32, count, 1, (bench_values){BENCH_UNIFORM});
    job->in2_size = count * sizeof(uint32_t);
}

static inline void call_sort_with(bench_job *job)
{
    bench_check_status(
        fj_sort_with(job->out, job->n, job->stride, sort_compare_i32, nullptr, nullptr));
}

static inline void call_quantiles(bench_job *job)
{
    double q[MAX_QUANTILES];
    for (size_t i = 0; i < job->out_count; i++)
        q[i] = get_quantile_probability(i, job->out_count);
    bench_check_status(
        fj_quantiles(bench_get_input_view(job), q, job->out_count, job->out, nullptr));
}

static inline void call_top_k(bench_job *job)
{
    bench_check_status(fj_top_k(bench_get_input_view(job), bench_get_output_view(job), nullptr));
}

#endif
