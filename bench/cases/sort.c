/* Cases for sorts and selection. */
#include <math.h>
#include <stdlib.h>

#include "sort_calls.h"

enum { TEN_MILLION = 10000000 };

/* Sorts are verified by postcondition, since an oracle would take a hundred times as long. Keys
 * must be unsigned or non-negative floats, so that their bit patterns have the same order. */
static inline uint64_t load_bits(const void *keys, size_t i, size_t size)
{
    uint64_t bits = 0;
    memcpy(&bits, (const char *)keys + i * size, size);
    return bits;
}

static inline uint64_t hash_bits(uint64_t bits)
{
    bits *= 0x9e3779b97f4a7c15;
    return bits * (bits >> 32 | 1);
}

[[gnu::always_inline]] static inline bool is_sorted_permutation(const bench_job *job, size_t size)
{
    uint64_t difference = 0, descent_count = 0;
    for (size_t i = 0; i < job->n; i++)
        difference +=
            hash_bits(load_bits(job->in, i, size)) - hash_bits(load_bits(job->out, i, size));
    for (size_t i = 1; i < job->n; i++)
        descent_count += load_bits(job->out, i, size) < load_bits(job->out, i - 1, size);
    return difference == 0 && descent_count == 0;
}

static bool check_sort(const bench_job *job)
{
    size_t size = fj_type_size(job->type);
    return size == 1   ? is_sorted_permutation(job, 1)
           : size == 2 ? is_sorted_permutation(job, 2)
           : size == 4 ? is_sorted_permutation(job, 4)
                       : is_sorted_permutation(job, 8);
}

/* Strictly ascending (key, index) pairs are distinct, so the indices are a permutation. */
static bool check_argsort(const bench_job *job)
{
    const uint64_t *index = job->out;
    size_t error_count = 0;
    for (size_t i = 0; i < job->n; i++)
        error_count += index[i] >= job->n;
    if (error_count)
        return false;
    for (size_t i = 1; i < job->n; i++) {
        uint64_t previous_key = load_bits(job->in, index[i - 1], 8),
                 key = load_bits(job->in, index[i], 8);
        error_count += (previous_key > key) | ((previous_key == key) & (index[i - 1] >= index[i]));
    }
    return error_count == 0;
}

static bench_case make_sort_case(fj_type type, size_t n, bench_distribution distribution,
                                 double min_speedup, double target_speedup)
{
    size_t copy_count = n < 1000000 ? 1000000 / (n < 1000 ? 10 * n : n) : 1;
    return (bench_case){
        .job = bench_make_job(type, n, copy_count, (bench_values){distribution}, type, n),
        .run_libfj = call_sort,
        .peers = {{type == FJ_U8 ? "serial" : "vqsort", "sort"}},
        .min_speedup = min_speedup,
        .target_speedup = target_speedup,
        .check = check_sort,
        .in_place = true,
        .copy_count = copy_count,
        .measure_memory = n >= TEN_MILLION};
}

static void run_sort_case(fj_type type, size_t n, bench_distribution distribution,
                          double min_speedup, double target_speedup)
{
    if (!bench_begin_case("sort/%s/%s/%s", bench_distribution_names[distribution],
                          fj_type_name(type), bench_format_count(n)))
        return;
    bench_case benchmark = make_sort_case(type, n, distribution, min_speedup, target_speedup);
    bench_run_case(&benchmark);
}

static const fj_type common_types[] = {FJ_U32, FJ_U64, FJ_F64};

BENCH(uniform_sorts)
{
    double target_speedup_64 = strcmp(fj_isa(), "avx2") == 0 ? 4.2 : 3.2;
    for (const fj_type *type = common_types; type < common_types + COUNT_OF(common_types); type++) {
        run_sort_case(*type, 100, BENCH_UNIFORM, 0.7, 1.2);
        run_sort_case(*type, 1000, BENCH_UNIFORM, 0.7, 1.2);
        run_sort_case(*type, 100000, BENCH_UNIFORM, 1.4, 2);
        run_sort_case(*type, TEN_MILLION, BENCH_UNIFORM, *type == FJ_U32 ? 2 : 2.5,
                      *type == FJ_U32 ? 3.2 : target_speedup_64);
    }
    run_sort_case(FJ_U8, 1000000, BENCH_UNIFORM, 0, 0);
    run_sort_case(FJ_U16, TEN_MILLION, BENCH_UNIFORM, 0, 0);
    run_sort_case(FJ_F32, TEN_MILLION, BENCH_UNIFORM, 0, 0);
}

BENCH(other_distributions)
{
    for (bench_distribution distribution = BENCH_UNIFORM + 1;
         distribution < BENCH_DISTRIBUTION_COUNT; distribution++)
        for (size_t i = 0; i < COUNT_OF(common_types); i++)
            run_sort_case(common_types[i], TEN_MILLION, distribution, 1, 3);
}

/* Log-normal prices with a median of 20, in whole cents: as integers, and as fractional dollars. */
BENCH(prices)
{
    for (size_t i = 0; i < COUNT_OF(common_types); i++) {
        fj_type type = common_types[i];
        if (!bench_begin_case("sort/prices/%s/1e7", fj_type_name(type)))
            continue;
        bench_case benchmark = make_sort_case(type, TEN_MILLION, BENCH_UNIFORM, 1, 3);
        void *keys = (void *)benchmark.job.in;
        unsigned short state[3] = {1, 2, 3};
        for (size_t k = 0; k < TEN_MILLION; k++) {
            double radius = sqrt(-2 * log(1 - erand48(state)));
            double cents = round(2000 * exp(radius * cos(2 * M_PI * erand48(state))));
            if (type == FJ_F64)
                ((double *)keys)[k] = cents / 100;
            else if (type == FJ_U64)
                ((uint64_t *)keys)[k] = (uint64_t)cents;
            else
                ((uint32_t *)keys)[k] = (uint32_t)cents;
        }
        bench_run_case(&benchmark);
    }
}

BENCH(parallel_peers)
{
    if (!bench_begin_case("sort/parallel-peers/u64/1e6"))
        return;
    bench_case benchmark = make_sort_case(FJ_U64, 1000000, BENCH_UNIFORM, 0, 0);
    benchmark.peers[0] = (bench_implementation){"ips4o", "sort"};
    benchmark.peers[1] = (bench_implementation){"tbb", "sort"};
    bench_run_case(&benchmark);
}

static bench_job make_uniform_job(fj_type type, size_t n, fj_type out_type, size_t out_count)
{
    return bench_make_job(type, n, 1, (bench_values){BENCH_UNIFORM}, out_type, out_count);
}

BENCH(stable_sorts)
{
    if (bench_begin_case("sort/argsort/f64/1e7"))
        bench_run_case(
            &(bench_case){.job = make_uniform_job(FJ_F64, TEN_MILLION, FJ_U64, TEN_MILLION),
                          .run_libfj = call_argsort,
                          .peers = {{"vqsort", "argsort"}},
                          .min_speedup = 3,
                          .target_speedup = 8,
                          .check = check_argsort,
                          .measure_memory = true});
    if (bench_begin_case("sort/sort-with/i32/1e6"))
        bench_run_case(&(bench_case){
            .job = bench_make_job(FJ_I32, 1000000, 1, (bench_values){BENCH_UNIFORM, 0, INT32_MAX},
                                  FJ_I32, 1000000),
            .run_libfj = call_sort_with,
            .peers = {{"serial", "qsort_records", .label = "qsort_r"}},
            .min_speedup = 4,
            .target_speedup = 7,
            .check = check_sort,
            .in_place = true,
            .measure_memory = true});
}

static void copy_keys_to_pairs(bench_job *job)
{
    memcpy(job->out, job->in, job->in_size);
    memcpy(get_pair_values(job), job->in, job->in_size);
}

/* Each value is a copy of its key, so an unstable peer passes too. */
static bool check_pairs(const bench_job *job)
{
    return check_sort(job) && memcmp(job->out, get_pair_values(job), job->in_size) == 0;
}

BENCH(pair_sorts)
{
    for (size_t size = 4; size <= 8; size *= 2) {
        fj_type type = size == 4 ? FJ_U32 : FJ_U64;
        if (!bench_begin_case("sort/pairs/%s/1e7", fj_type_name(type)))
            continue;
        bench_job job = make_uniform_job(type, TEN_MILLION, type, 2 * (size_t)TEN_MILLION);
        job.args[SORT_VALUE_SIZE] = (int64_t)size;
        bench_run_case(&(bench_case){.job = job,
                                     .run_libfj = call_sort_pairs,
                                     .peers = {{"vqsort", "sort_pairs"}},
                                     .min_speedup = size == 4 ? 2 : 3,
                                     .target_speedup = size == 4 ? 3.5 : 4.5,
                                     .check = check_pairs,
                                     .prepare = copy_keys_to_pairs,
                                     .in_place = true,
                                     .measure_memory = true});
    }
}

enum { RECORD_SIZE = 16, RECORD_GROUP_COUNT = 256 };

/* A record is its key, and then its index three times. */
static void fill_records(bench_job *job)
{
    for (uint32_t i = 0; i < job->n; i++)
        memcpy((char *)job->out + (size_t)i * RECORD_SIZE,
               (uint32_t[]){((const uint32_t *)job->in)[i], i, i, i}, RECORD_SIZE);
}

static void sort_filled_records(bench_job *job)
{
    bench_check_status(fj_sort_records(
        job->out, RECORD_SIZE, fj_array_strided(job->out, job->n, FJ_U32, RECORD_SIZE), nullptr));
}

/* Strictly ascending (key, index) pairs that match the input are its stable sort. */
static bool check_records(const bench_job *job)
{
    const uint32_t *keys = job->in;
    size_t error_count = 0;
    for (uint64_t i = 0, min_pair = 0; i < job->n; i++) {
        const uint32_t *fields = (const uint32_t *)((const char *)job->out + i * RECORD_SIZE);
        uint64_t pair = (uint64_t)fields[0] << 32 | fields[1];
        error_count += pair < min_pair || fields[1] >= job->n || keys[fields[1]] != fields[0];
        min_pair = pair + 1;
    }
    return error_count == 0;
}

static bench_job make_grouped_job(size_t group_count, size_t offset_count)
{
    bench_job job = bench_make_job(FJ_U32, TEN_MILLION, 1,
                                   (bench_values){BENCH_UNIFORM, 0, (double)group_count}, FJ_U32,
                                   RECORD_SIZE / sizeof(uint32_t) * TEN_MILLION + offset_count);
    job.args[SORT_VALUE_SIZE] = RECORD_SIZE;
    job.args[SORT_GROUP_COUNT] = (int64_t)group_count;
    return job;
}

static void run_partition_case(size_t group_count)
{
    if (!bench_begin_case("sort/partition/%s-groups/1e7", bench_format_count(group_count)))
        return;
    bench_job job = make_grouped_job(group_count, group_count + 1);
    add_random_u32_input(&job, RECORD_SIZE / sizeof(uint32_t) * TEN_MILLION);
    bench_run_case(&(bench_case){.job = job,
                                 .run_libfj = call_partition,
                                 .peers = {OPENMP("partition")},
                                 .min_speedup = 1,
                                 .target_speedup = 1.5,
                                 .oracle = bench_find_peer("serial", "partition"),
                                 .measure_memory = true});
}

BENCH(counting_sorts)
{
    if (bench_begin_case("sort/records/256-keys/1e7"))
        bench_run_case(&(bench_case){.job = make_grouped_job(RECORD_GROUP_COUNT, 0),
                                     .run_libfj = sort_filled_records,
                                     .peers = {OPENMP("counting_sort_records")},
                                     .min_speedup = 0.8,
                                     .target_speedup = 1.3,
                                     .check = check_records,
                                     .prepare = fill_records,
                                     .in_place = true,
                                     .measure_memory = true});
    run_partition_case(RECORD_GROUP_COUNT);
    run_partition_case(1000000);
}

BENCH(argsort_of_few_keys)
{
    if (!bench_begin_case("sort/argsort/100-keys/f64/1e7"))
        return;
    bench_job job = make_uniform_job(FJ_F64, TEN_MILLION, FJ_U64, TEN_MILLION), uniform_job = job;
    double *keys = bench_alloc(job.n, sizeof *keys);
    for (size_t i = 0; i < job.n; i++)
        keys[i] = ((const double *)uniform_job.in)[bench_draw_random() % 100];
    job.in = keys;
    bench_run_case(&(bench_case){
        .job = job,
        .run_libfj = call_argsort,
        .peers = {{.run = call_argsort, .label = "uniform keys", .job = &uniform_job}},
        .min_speedup = 1.5,
        .target_speedup = 3,
        .check = check_argsort});
}

/* The less significant keys first, as pairs with their indices. `ctx` holds the keys. */
static void sort_pairs_twice(bench_job *job)
{
    uint32_t *keys = job->ctx, *index = job->out;
    fj_array view = FJ_ARRAY(keys, job->n);
    memcpy(keys, job->in2, job->in2_size);
    for (uint32_t i = 0; i < job->n; i++)
        index[i] = i;
    bench_check_status(fj_sort_pairs(view, index, sizeof *index, nullptr));
    const uint32_t *major_keys = job->in;
    bench_check_status(
        FJ_FOR(i, 0, job->n, (keys, index, major_keys), keys[i] = major_keys[index[i]]));
    bench_check_status(fj_sort_pairs(view, index, sizeof *index, nullptr));
}

BENCH(sorts_by_several_keys_and_segments)
{
    if (bench_begin_case("sort/two-keys/u32/1e7")) {
        bench_job job = bench_make_job(FJ_U32, TEN_MILLION, 1,
                                       (bench_values){BENCH_UNIFORM, 0, 1000}, FJ_U32, TEN_MILLION);
        add_random_u32_input(&job, job.n);
        job.ctx = bench_alloc(job.n, sizeof(uint32_t));
        bench_run_case(
            &(bench_case){.job = job,
                          .run_libfj = call_argsort_keys,
                          .peers = {{.run = sort_pairs_twice, .label = "fj_sort_pairs twice"}},
                          .min_speedup = 1.3,
                          .target_speedup = 2,
                          .oracle = sort_pairs_twice,
                          .measure_memory = true});
    }
    if (bench_begin_case("sort/segments/u32/1e6")) {
        bench_job job = make_uniform_job(FJ_U32, 1000000, FJ_U32, 1000000);
        add_segment_offsets(&job, 30);
        bench_run_case(&(bench_case){.job = job,
                                     .run_libfj = call_sort_segments,
                                     .peers = {{"serial", "sort_segments"}},
                                     .oracle = bench_find_peer("serial", "sort_segments"),
                                     .in_place = true});
    }
}

/* Requires an even number of doubles. */
static bool check_median(const bench_job *job)
{
    const double *values = job->in, median = *(const double *)job->out;
    size_t below_count = 0;
    for (size_t i = 0; i < job->n; i++)
        below_count += values[i] < median;
    return below_count == job->n / 2;
}

BENCH(selection)
{
    if (bench_begin_case("sort/median/f64/1e7"))
        bench_run_case(&(bench_case){.job = make_uniform_job(FJ_F64, TEN_MILLION, FJ_F64, 1),
                                     .run_libfj = call_quantiles,
                                     .peers = {{"python", "sort_numpy.median"}},
                                     .bandwidth_bound = BENCH_READ,
                                     .min_speedup = 2,
                                     .target_speedup = 4,
                                     .check = check_median,
                                     .measure_memory = true});
    if (bench_begin_case("sort/deciles/f64/1e6"))
        bench_run_case(&(bench_case){.job = make_uniform_job(FJ_F64, 1000000, FJ_F64, 9),
                                     .run_libfj = call_quantiles,
                                     .peers = {{"serial", "quantiles"}},
                                     .oracle = bench_find_peer("serial", "quantiles"),
                                     .tolerance = 1e-12});
}
