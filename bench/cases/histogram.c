/* Cases for fj_histogram, its weighted and 2-D variants, and fj_group_by. */
#include <string.h>

#include "histogram_calls.h"

#define UNIFORM_VALUES ((bench_values){BENCH_UNIFORM})
#define FAST(function, ...) {"python", "histogram_fast." function, __VA_ARGS__}
#define BOOST(function, ...) {"python", "histogram_boost." function, __VA_ARGS__}
#define NUMPY(function) {"python", "histogram_numpy." function, .is_informational = true}

/* Returns the bin edges, or nullptr for index and modulo bins. */
static const double *compute_edges(fj_bins bins)
{
    if (bins.kind == FJ_BINS_INDEX || bins.kind == FJ_BINS_MODULO)
        return nullptr;
    double *edges = bench_alloc(bins.count + 1, sizeof *edges);
    for (size_t i = 0; i <= bins.count; i++)
        edges[i] = fj_bin_edge(bins, i);
    return edges;
}

/* `value` must be within the bins. */
static size_t find_bin(size_t count, const double *edges, double value)
{
    if (!edges) {
        int32_t remainder = (int32_t)value % (int32_t)count;
        return (size_t)remainder + (count & -(size_t)(remainder < 0));
    }
    size_t guess = (size_t)((value - edges[0]) / (edges[count] - edges[0]) * (double)count);
    if (guess < count && value >= edges[guess] && value < edges[guess + 1])
        return guess;
    size_t bin = 0;
    for (size_t remaining = count; remaining > 1; remaining -= remaining / 2)
        bin += (remaining / 2) & -(size_t)(value >= edges[bin + remaining / 2]);
    return bin;
}

static double load_value(const bench_job *job, size_t index)
{
    if (job->type == FJ_F16)
        return ((const _Float16 *)job->in)[index];
    if (job->type != FJ_BF16)
        return bench_load_element(job->in, job->type, index);
    uint32_t bits = (uint32_t)((const uint16_t *)job->in)[index] << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void compute_expected(bench_job *job)
{
    size_t count = get_job_bins(job).count;
    const double *edges = compute_edges(get_job_bins(job)), *second = job->in2;
    memset(job->out, 0, job->out_size);
    for (size_t i = 0; i < job->n; i++) {
        size_t bin_index = find_bin(count, edges, load_value(job, i));
        if (job->out_count > count)
            bin_index = bin_index * count + find_bin(count, edges, second[i]);
        if (job->out_type == FJ_F64)
            ((double *)job->out)[bin_index] += second[i];
        else
            ((uint64_t *)job->out)[bin_index]++;
    }
}

static bench_job make_count_job(fj_type type, size_t n, bench_values values, fj_bins_kind kind,
                                size_t count)
{
    bench_job job = bench_make_job(type, n, 1, values, FJ_U64, count);
    set_bins(&job, kind, count, values.low, values.high == 0 ? 1 : values.high);
    return job;
}

static bench_job add_second_input(bench_job job, fj_type out_type, size_t out_count)
{
    job.in2 = bench_generate_data(FJ_F64, job.n, 1, UNIFORM_VALUES);
    job.in2_type = FJ_F64;
    job.in2_size = job.n * sizeof(double);
    job.out_type = out_type;
    job.out = bench_alloc(out_count, 8);
    job.out_size = out_count * 8;
    return job;
}

static void run_histogram_case(bench_case benchmark)
{
    benchmark.run_libfj = benchmark.run_libfj ? benchmark.run_libfj : call_histogram;
    benchmark.oracle = compute_expected;
    benchmark.bandwidth_bound = BENCH_READ;
    benchmark.tolerance = benchmark.job.out_type == FJ_F64 ? 1e-9 : 0;
    bench_run_case(&benchmark);
}

BENCH(common_histograms)
{
    if (bench_begin_case("histogram/modulo-64/i32/2e8"))
        run_histogram_case((bench_case){
            .job = make_count_job(FJ_I32, 200000000, UNIFORM_VALUES, FJ_BINS_MODULO, 64),
            .peers = {OPENMP("histogram_mask_63")},
            .min_speedup = 1.6,
            .target_speedup = 2});
    if (bench_begin_case("histogram/modulo-61/i32/2e8"))
        run_histogram_case((bench_case){
            .job = make_count_job(FJ_I32, 200000000, UNIFORM_VALUES, FJ_BINS_MODULO, 61),
            .peers = {OPENMP("histogram")},
            .min_speedup = 4,
            .target_speedup = BENCH_AT_BANDWIDTH_BOUND});
    if (bench_begin_case("histogram/uniform-100/f64/1e8"))
        run_histogram_case((bench_case){
            .job = make_count_job(FJ_F64, 100000000, UNIFORM_VALUES, FJ_BINS_UNIFORM, 100),
            .peers = {OPENMP("histogram"), BOOST("uniform", .is_informational = true),
                      FAST("uniform", .is_informational = true), NUMPY("uniform")},
            .min_speedup = 1.8,
            .target_speedup = BENCH_AT_BANDWIDTH_BOUND});
}

/* The same job with its floats converted to FJ_F16, or truncated to FJ_BF16. */
static bench_job narrow_input(bench_job job, fj_type type)
{
    const float *floats = job.in;
    uint16_t *halves = bench_alloc(job.n, sizeof *halves);
    for (size_t i = 0; i < job.n; i++) {
        uint32_t bits;
        memcpy(&bits, &floats[i], sizeof bits);
        halves[i] = (uint16_t)(bits >> 16);
        if (type == FJ_F16)
            memcpy(&halves[i], &(_Float16){(_Float16)floats[i]}, sizeof *halves);
    }
    job.in = halves;
    job.type = type;
    job.stride = sizeof *halves;
    job.in_size = job.n * sizeof *halves;
    return job;
}

BENCH(half_precision)
{
    for (int is_bf16 = 0; is_bf16 < 2; is_bf16++) {
        if (!bench_begin_case("histogram/uniform-100/%s/1e8", is_bf16 ? "bf16" : "f16"))
            continue;
        bench_job floats = make_count_job(FJ_F32, 100000000, UNIFORM_VALUES, FJ_BINS_UNIFORM, 100);
        run_histogram_case((bench_case){
            .job = narrow_input(floats, is_bf16 ? FJ_BF16 : FJ_F16),
            .peers = {{.run = call_histogram, .label = "libfj on float", .job = &floats}},
            .min_speedup = 1.3,
            .target_speedup = 2});
    }
}

BENCH(tables_and_edges)
{
    if (bench_begin_case("histogram/bytes/u8/2e8"))
        run_histogram_case((bench_case){
            .job = make_count_job(FJ_U8, 200000000, UNIFORM_VALUES, FJ_BINS_INDEX, 256),
            .peers = {OPENMP("histogram_bytes")},
            .min_speedup = 1.1,
            .target_speedup = 2});
    if (bench_begin_case("histogram/index-2^24/u32/5e7"))
        run_histogram_case(
            (bench_case){.job = make_count_job(FJ_U32, 50000000, (bench_values){.high = 1 << 24},
                                               FJ_BINS_INDEX, 1 << 24),
                         .peers = {OPENMP("histogram")},
                         .min_speedup = 1.7,
                         .target_speedup = 3.3,
                         .measure_memory = true});
    if (bench_begin_case("histogram/edges-1000/f64/1e7")) {
        bench_job job = make_count_job(FJ_F64, 10000000, UNIFORM_VALUES, FJ_BINS_EDGES, 1000);
        job.in2 = job.ctx;
        job.in2_type = FJ_F64;
        job.in2_size = 1001 * sizeof(double);
        run_histogram_case(
            (bench_case){.job = job,
                         .peers = {OPENMP("histogram"), BOOST("edges", .is_informational = true),
                                   NUMPY("edges")},
                         .min_speedup = 3,
                         .target_speedup = 6});
    }
}

static void call_group_sum(bench_job *job)
{
    bench_check_status(fj_group_by(bench_get_input_view(job), get_second_input_view(job), FJ_SUM,
                                   bench_get_output_view(job), nullptr));
}

static void call_group_sum_on_one_thread(bench_job *job)
{
    bench_check_status(fj_group_by(bench_get_input_view(job), get_second_input_view(job), FJ_SUM,
                                   bench_get_output_view(job), FJ_OPTS(.max_workers = 1)));
}

static void run_variant_case(bench_case benchmark)
{
    if (benchmark.min_speedup == 0) {
        benchmark.min_speedup = 1.2;
        benchmark.target_speedup = 2;
    }
    run_histogram_case(benchmark);
}

BENCH(variants)
{
    enum { N = 10000000 };
    if (bench_begin_case("histogram/weighted-100/f64/1e7"))
        run_variant_case((bench_case){
            .job = add_second_input(make_count_job(FJ_F64, N, UNIFORM_VALUES, FJ_BINS_UNIFORM, 100),
                                    FJ_F64, 100),
            .run_libfj = call_histogram_weighted,
            .peers = {OPENMP("histogram_weighted"), FAST("weighted", .is_informational = false),
                      BOOST("weighted", .is_informational = false)}});
    if (bench_begin_case("histogram/2d-100x100/f64/1e7"))
        run_variant_case((bench_case){
            .job = add_second_input(make_count_job(FJ_F64, N, UNIFORM_VALUES, FJ_BINS_UNIFORM, 100),
                                    FJ_U64, 10000),
            .run_libfj = call_histogram_2d,
            .peers = {OPENMP("histogram_2d"), FAST("points", .is_informational = false),
                      BOOST("points", .is_informational = false)}});
    if (bench_begin_case("histogram/log-100/f64/1e7"))
        run_variant_case(
            (bench_case){.job = make_count_job(FJ_F64, N, (bench_values){BENCH_EXPONENTIAL, 1, 1e6},
                                               FJ_BINS_LOG, 100),
                         .peers = {OPENMP("histogram"), BOOST("log", .is_informational = false)}});
    for (size_t groups = 1000; groups <= 1000000; groups *= 1000) {
        if (!bench_begin_case("histogram/group-sum-%s/f64/1e7", bench_format_count(groups)))
            continue;
        bench_values keys = {.high = (double)groups};
        run_variant_case((bench_case){
            .job = add_second_input(make_count_job(FJ_I32, N, keys, FJ_BINS_INDEX, groups), FJ_F64,
                                    groups),
            .run_libfj = call_group_sum,
            .peers = {OPENMP("histogram_group_sum"), BOOST("group_sum", .is_informational = false),
                      NUMPY("group_sum")},
            .min_speedup = groups == 1000 ? 1 : 1.2,
            .target_speedup = groups == 1000 ? 1.3 : 2});
    }
    if (bench_begin_case("histogram/group-sum-1e6-zipf/f64/1e7")) {
        enum { GROUP_COUNT = 1000000 };
        bench_values keys = {BENCH_ZIPF, 0, GROUP_COUNT};
        run_histogram_case((bench_case){
            .job = add_second_input(make_count_job(FJ_I32, N, keys, FJ_BINS_INDEX, GROUP_COUNT),
                                    FJ_F64, GROUP_COUNT),
            .run_libfj = call_group_sum,
            .peers = {{.run = call_group_sum_on_one_thread, .label = "libfj on 1 thread"}},
            .min_speedup = 1.5,
            .target_speedup = 1.9});
    }
}

static const struct skew_config {
    const char *name;
    fj_type type;
    fj_bins_kind kind;
    size_t count;
    double low, high;
    bool is_weighted;
} skew_configs[] = {
    {"bytes", FJ_U8, FJ_BINS_INDEX, 256},
    {"modulo-61", FJ_I32, FJ_BINS_MODULO, 61},
    {"uniform-100", FJ_F64, FJ_BINS_UNIFORM, 100},
    {"edges-1000", FJ_F64, FJ_BINS_EDGES, 1000},
    {"log-100", FJ_F64, FJ_BINS_LOG, 100, 1, 1e6},
    {"index-5000", FJ_U32, FJ_BINS_INDEX, 5000, 0, 5000},
    {"index-2^16", FJ_U32, FJ_BINS_INDEX, 1 << 16, 0, 1 << 16},
    {"index-2^22", FJ_U32, FJ_BINS_INDEX, 1 << 22, 0, 1 << 22},
    {"weighted-100", FJ_F64, FJ_BINS_UNIFORM, 100, .is_weighted = true},
    {"weighted-5000", FJ_F64, FJ_BINS_UNIFORM, 5000, .is_weighted = true},
};

static bench_job make_skewed_job(const struct skew_config *config, bench_distribution distribution)
{
    bench_values values = {distribution, config->low, config->high};
    bench_job job = make_count_job(config->type, 10000000, values, config->kind, config->count);
    return config->is_weighted ? add_second_input(job, FJ_F64, config->count) : job;
}

BENCH(skew)
{
    static const bench_distribution distributions[] = {BENCH_ALL_EQUAL, BENCH_SORTED, BENCH_ZIPF};
    for (size_t i = 0; i < COUNT_OF(skew_configs) * COUNT_OF(distributions); i++) {
        const struct skew_config *config = &skew_configs[i / COUNT_OF(distributions)];
        bench_distribution distribution = distributions[i % COUNT_OF(distributions)];
        if (!bench_begin_case("histogram/skew/%s/%s", config->name,
                              bench_distribution_names[distribution]))
            continue;
        bench_job uniform_job = make_skewed_job(config, BENCH_UNIFORM);
        bench_fn *run_libfj = config->is_weighted ? call_histogram_weighted : call_histogram;
        run_histogram_case((bench_case){
            .job = make_skewed_job(config, distribution),
            .run_libfj = run_libfj,
            .peers = {{.run = run_libfj, .label = "uniform input", .job = &uniform_job}},
            .min_speedup = 0.8,
            .target_speedup = 1});
    }
}
