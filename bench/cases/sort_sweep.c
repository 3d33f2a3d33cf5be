/* Sweep generators for sorts and selection. */
#include "harness/sweep.h"
#include "sort_calls.h"

enum { MAX_LENGTH = 5000000 };

static bench_job draw_keys(size_t max_length, unsigned views)
{
    fj_type type = sweep_draw_type(FJ_I8, FJ_F64);
    size_t n = sweep_draw_length(max_length);
    return sweep_draw_input(type, n, (bench_values){sweep_draw_distribution()}, views);
}

static unsigned draw_direction(void)
{
    return sweep_draw_choice((const char *[]){"descending", "", "", ""}, 4) == 0 ? FJ_DESCENDING
                                                                                 : 0;
}

static fj_type draw_index_type(void)
{
    return sweep_draw_choice((const char *[]){"index=u32", "index=u64"}, 2) ? FJ_U64 : FJ_U32;
}

SWEEP(sort, keys)
{
    bench_job job = draw_keys(2 * MAX_LENGTH, SWEEP_ANY_VIEW);
    job.args[SORT_FLAGS] = draw_direction();
    sweep_add_in_place_output(&job);
    bench_case benchmark = {
        .job = job, .run_libfj = call_sort, .peers = {{"serial", "sort"}}, .in_place = true};
    if (job.type > FJ_U8 && !job.args[SORT_FLAGS])
        benchmark.peers[1] = (bench_implementation){"vqsort", "sort"};
    sweep_run_case(&benchmark);
}

SWEEP(sort, lines)
{
    bench_job job = draw_keys(2 * MAX_LENGTH, SWEEP_2D);
    bool per_column = sweep_draw_choice((const char *[]){"per-row", "per-column"}, 2);
    job.args[SORT_FLAGS] = draw_direction() | (per_column ? FJ_PER_COLUMN : FJ_PER_ROW);
    sweep_add_in_place_output(&job);
    sweep_run_case(&(bench_case){
        .job = job, .run_libfj = call_sort, .peers = {{"serial", "sort"}}, .in_place = true});
}

SWEEP(sort, argsort)
{
    bench_job job = draw_keys(MAX_LENGTH, SWEEP_ANY_VIEW);
    job.args[SORT_FLAGS] = draw_direction();
    sweep_add_output(&job, draw_index_type(), job.n);
    sweep_run_case(
        &(bench_case){.job = job, .run_libfj = call_argsort, .peers = {{"serial", "argsort"}}});
}

SWEEP(sort, pairs)
{
    bench_job job = draw_keys(MAX_LENGTH, SWEEP_PACKED);
    size_t value_size = 8 * sweep_draw_size(1, 8);
    sweep_describe("values=%zuB", value_size);
    job.args[SORT_FLAGS] = draw_direction();
    job.args[SORT_VALUE_SIZE] = (int64_t)value_size;
    sweep_add_output(&job, FJ_U8, job.in_size + job.n * value_size);
    sweep_run_case(&(bench_case){.job = job,
                                 .run_libfj = call_sort_pairs,
                                 .peers = {{"serial", "sort_pairs"}},
                                 .in_place = true,
                                 .prepare = prepare_pairs});
}

SWEEP(sort, records)
{
    bench_job job = draw_keys(MAX_LENGTH, SWEEP_STRIDED | SWEEP_FIELD);
    job.args[SORT_FLAGS] = draw_direction();
    sweep_add_in_place_output(&job);
    sweep_run_case(&(bench_case){.job = job,
                                 .run_libfj = call_sort_records,
                                 .peers = {{"serial", "sort_records"}},
                                 .in_place = true});
}

SWEEP(sort, argsort_keys)
{
    bench_job job = draw_keys(MAX_LENGTH, SWEEP_ANY_VIEW);
    sweep_add_second_input(&job, FJ_U32, (bench_values){BENCH_UNIFORM});
    sweep_add_output(&job, draw_index_type(), job.n);
    sweep_run_case(&(bench_case){
        .job = job, .run_libfj = call_argsort_keys, .peers = {{"serial", "argsort_keys"}}});
}

SWEEP(sort, partition)
{
    size_t n = sweep_draw_length(MAX_LENGTH), group_count = sweep_draw_size(1, n);
    size_t record_size = 4 * sweep_draw_size(1, 16);
    bench_job job = sweep_draw_input(
        FJ_U32, n, (bench_values){sweep_draw_distribution(), 0, (double)group_count}, SWEEP_PACKED);
    sweep_describe("groups=%zu records=%zuB", group_count, record_size);
    job.args[SORT_VALUE_SIZE] = (int64_t)record_size;
    job.args[SORT_GROUP_COUNT] = (int64_t)group_count;
    add_random_u32_input(&job, job.n * record_size / sizeof(uint32_t));
    sweep_add_output(&job, FJ_U32, job.in2_size / sizeof(uint32_t) + group_count + 1);
    job.in2_size = 0; /* all copies of the groups share the records */
    sweep_run_case(
        &(bench_case){.job = job, .run_libfj = call_partition, .peers = {{"serial", "partition"}}});
}

SWEEP(sort, segments)
{
    bench_job job = draw_keys(MAX_LENGTH, SWEEP_PACKED);
    size_t max_length = sweep_draw_size(1, job.n);
    sweep_describe("max-length=%zu", max_length);
    add_segment_offsets(&job, max_length);
    sweep_add_in_place_output(&job);
    sweep_run_case(&(bench_case){.job = job,
                                 .run_libfj = call_sort_segments,
                                 .peers = {{"serial", "sort_segments"}},
                                 .in_place = true});
}

SWEEP(sort, with)
{
    size_t n = sweep_draw_length(MAX_LENGTH);
    bench_job job =
        sweep_draw_input(FJ_I32, n, (bench_values){sweep_draw_distribution()}, SWEEP_1D);
    sweep_add_in_place_output(&job);
    sweep_run_case(&(bench_case){.job = job,
                                 .run_libfj = call_sort_with,
                                 .peers = {{"serial", "qsort_records"}},
                                 .in_place = true});
}

SWEEP(sort, quantiles)
{
    bench_job job = draw_keys(2 * MAX_LENGTH, SWEEP_ANY_VIEW);
    size_t count = sweep_draw_below(2) ? 1 : sweep_draw_size(1, MAX_QUANTILES);
    sweep_describe("quantiles=%zu", count);
    sweep_add_output(&job, FJ_F64, count);
    sweep_run_case(&(bench_case){.job = job,
                                 .run_libfj = call_quantiles,
                                 .peers = {{"serial", "quantiles"}},
                                 .tolerance = 1e-9});
}

SWEEP(sort, top_k)
{
    bench_job job = draw_keys(MAX_LENGTH, SWEEP_ANY_VIEW);
    size_t k = sweep_draw_size(1, job.n);
    sweep_describe("k=%zu", k);
    sweep_add_output(&job, draw_index_type(), k);
    sweep_run_case(
        &(bench_case){.job = job, .run_libfj = call_top_k, .peers = {{"serial", "top_k"}}});
}
