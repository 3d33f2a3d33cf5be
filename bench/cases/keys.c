/* Cases and sweep generators for distinct keys. */
#include "harness/sweep.h"
#include "peers/keys_job.h"

enum { TEN_MILLION = 10000000, MAX_SWEEP_LENGTH = 3000000 };

static void call_find_unique(bench_job *job)
{
    size_t unique_count;
    bench_check_status(fj_find_unique(bench_get_input_view(job), bench_get_output_view(job),
                                      nullptr, &unique_count, nullptr));
}

/* Where `out` holds other results, `ctx` receives the distinct keys. */
static void add_uniques(bench_job *job, size_t capacity)
{
    job->args[KEYS_CAPACITY] = (int64_t)capacity;
    job->ctx = bench_alloc(capacity, fj_type_size(job->type));
}

static fj_array get_uniques_view(const bench_job *job)
{
    return fj_array_of(job->ctx, job->args[KEYS_CAPACITY], job->type);
}

static void call_factorize(bench_job *job)
{
    size_t unique_count;
    bench_check_status(fj_factorize_keys(bench_get_input_view(job), bench_get_output_view(job),
                                         get_uniques_view(job), &unique_count, nullptr));
}

static void call_aggregate(bench_job *job)
{
    static const fj_op ops[COLUMN_COUNT] = {[COLUMN_SUM] = FJ_SUM,
                                            [COLUMN_MEAN] = FJ_MEAN,
                                            [COLUMN_MIN] = FJ_MIN,
                                            [COLUMN_MAX] = FJ_MAX};
    fj_aggregate aggregates[COLUMN_COUNT];
    for (size_t column = 0; column < COLUMN_COUNT; column++)
        aggregates[column] =
            (fj_aggregate){FJ_ARRAY((const double *)job->in2, job->n), ops[column],
                           FJ_ARRAY(get_result_column(job, column), job->args[KEYS_CAPACITY])};
    size_t unique_count;
    bench_check_status(fj_aggregate_by_key(bench_get_input_view(job), aggregates, COLUMN_COUNT,
                                           get_uniques_view(job), &unique_count, nullptr));
}

/* Ten million keys, drawn from `distinct_count` random 64-bit values that all occur. */
static bench_job make_sparse_key_job(size_t distinct_count, fj_type out_type, size_t out_count)
{
    bench_job job =
        bench_make_job(FJ_U64, TEN_MILLION, 1, (bench_values){BENCH_UNIFORM}, out_type, out_count);
    uint64_t *keys = (uint64_t *)job.in;
    for (size_t i = distinct_count; i < job.n; i++)
        keys[i] = keys[bench_draw_random() % distinct_count];
    add_uniques(&job, distinct_count);
    return job;
}

BENCH(distinct_keys)
{
    for (size_t count = 10000; count <= 1000000; count *= 10)
        if (bench_begin_case("keys/unique/%s-distinct/u64/1e7", bench_format_count(count)))
            bench_run_case(&(bench_case){.job = make_sparse_key_job(count, FJ_U64, count),
                                         .run_libfj = call_find_unique,
                                         .peers = {{"vqsort", "find_unique"}},
                                         .min_speedup = count == 10000 ? 3 : 2.5,
                                         .target_speedup = count == 10000 ? 6 : 4,
                                         .oracle = bench_find_peer("serial", "find_unique"),
                                         .measure_memory = true});
    if (bench_begin_case("keys/factorize/1e4-distinct/u64/1e7"))
        bench_run_case(&(bench_case){.job = make_sparse_key_job(10000, FJ_U32, TEN_MILLION),
                                     .run_libfj = call_factorize,
                                     .peers = {{"serial", "factorize"}},
                                     .oracle = bench_find_peer("serial", "factorize"),
                                     .measure_memory = true});
}

BENCH(aggregates_by_key)
{
    for (size_t count = 100; count <= 1000000; count *= 100) {
        if (!bench_begin_case("keys/aggregate/%s-distinct/u64/1e7", bench_format_count(count)))
            continue;
        bench_job job = make_sparse_key_job(count, FJ_F64, COLUMN_COUNT * count);
        job.in2 = bench_generate_data(FJ_F64, job.n, 1, (bench_values){BENCH_UNIFORM});
        job.in2_type = FJ_F64;
        job.in2_size = job.n * sizeof(double);
        bench_run_case(&(bench_case){.job = job,
                                     .run_libfj = call_aggregate,
                                     .peers = {{"python", "keys_polars.aggregate"},
                                               {"python", "keys_polars.aggregate_streaming"},
                                               {"python", "keys_duckdb.aggregate"}},
                                     .min_speedup = 1.2,
                                     .target_speedup = 2.5,
                                     .oracle = bench_find_peer("serial", "aggregate"),
                                     .tolerance = 1e-12,
                                     .measure_memory = true});
    }
}

static bench_job draw_keys(void)
{
    fj_type type = sweep_draw_type(FJ_I8, FJ_F64);
    size_t n = sweep_draw_length(MAX_SWEEP_LENGTH);
    bench_job job =
        sweep_draw_input(type, n, (bench_values){sweep_draw_distribution()}, SWEEP_PACKED);
    add_uniques(&job, job.n);
    return job;
}

SWEEP(keys, unique)
{
    bench_job job = draw_keys();
    sweep_add_output(&job, job.type, job.n);
    sweep_run_case(&(bench_case){
        .job = job, .run_libfj = call_find_unique, .peers = {{"serial", "find_unique"}}});
}

SWEEP(keys, factorize)
{
    bench_job job = draw_keys();
    sweep_add_output(&job, FJ_U32, job.n);
    sweep_run_case(
        &(bench_case){.job = job, .run_libfj = call_factorize, .peers = {{"serial", "factorize"}}});
}

SWEEP(keys, aggregate)
{
    bench_job job = draw_keys();
    sweep_add_second_input(&job, FJ_F64, (bench_values){BENCH_UNIFORM});
    sweep_add_output(&job, FJ_F64, COLUMN_COUNT * job.n);
    sweep_run_case(&(bench_case){.job = job,
                                 .run_libfj = call_aggregate,
                                 .peers = {{"serial", "aggregate"}},
                                 .tolerance = 1e-9});
}
