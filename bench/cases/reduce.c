/* Cases for reductions. */
#include "reduce.h"

void call_reduce(bench_job *job)
{
    unsigned flags = (unsigned)job->args[REDUCE_FLAGS];
    bench_check_status(fj_reduce(bench_get_input_view(job), (fj_op)job->args[REDUCE_OP],
                                 bench_get_output_view(job),
                                 flags ? FJ_OPTS(.flags = flags) : nullptr));
}

void call_reduce_segments(bench_job *job)
{
    bench_check_status(fj_reduce_segments(
        bench_get_input_view(job), FJ_ARRAY((const uint64_t *)job->ctx, job->out_count + 1), FJ_SUM,
        bench_get_output_view(job), FJ_OPTS(.flags = FJ_WRAP)));
}

size_t add_random_offsets(bench_job *job, size_t mean_length, bool is_skewed)
{
    uint64_t *offsets = bench_alloc(job->n + 1, sizeof *offsets);
    size_t count = 0;
    for (; offsets[count] < job->n; count++) {
        double fraction = (double)(bench_draw_random() >> 11) * 0x1p-53;
        /* The Pareto distribution of shape 1 is that of the degrees in a scale-free graph. */
        double length =
            is_skewed ? 1 / (1 - fraction) : 1 + fraction * (double)(2 * mean_length - 1);
        size_t remaining = job->n - offsets[count];
        offsets[count + 1] =
            offsets[count] + (length < (double)remaining ? (size_t)length : remaining);
    }
    job->ctx = offsets;
    job->args[REDUCE_SEGMENT_COUNT] = (int64_t)count;
    return count;
}

void call_dot(bench_job *job)
{
    bench_check_status(fj_dot(bench_get_input_view(job),
                              fj_array_of((void *)job->in2, job->n, job->in2_type),
                              bench_get_output_view(job), FJ_OPTS(.flags = FJ_WRAP)));
}

/* Stores the counts as doubles, so that one tolerance applies to every field. */
void call_describe(bench_job *job)
{
    fj_summary summary;
    bench_check_status(fj_describe(bench_get_input_view(job), &summary, nullptr));
    double *out = job->out;
    const double fields[] = {
        (double)summary.count, (double)summary.nans,   summary.min, summary.max, summary.mean,
        summary.variance,      summary.sample_variance};
    for (size_t i = 0; i < SUMMARY_FIELD_COUNT; i++)
        out[i] = fields[i];
}

static double sum_squares(size_t begin, size_t end, void *ctx)
{
    const double *values = ctx;
    double sum = 0;
    for (size_t i = begin; i < end; i++)
        sum += values[i] * values[i];
    return sum;
}

void call_sum_with(bench_job *job)
{
    bench_check_status(fj_sum_with(0, job->n, sum_squares, (void *)job->in, job->out,
                                   FJ_OPTS(.flags = (unsigned)job->args[REDUCE_FLAGS])));
}

fj_type get_reduce_result_type(fj_op op, fj_type type)
{
    if (op == FJ_ARGMIN || op == FJ_ARGMAX || op == FJ_COUNT_NONZERO)
        return FJ_I64;
    if (op >= FJ_MEAN && op <= FJ_VAR_SAMPLE)
        return FJ_F64;
    if (op == FJ_SUM || op == FJ_PRODUCT)
        return type >= FJ_F32 ? FJ_F64 : type == FJ_U64 ? FJ_U64 : FJ_I64;
    return type;
}

static bench_case make_reduce_case(fj_op op, fj_type type, size_t rows, size_t columns,
                                   unsigned flags)
{
    size_t segment_count = flags & FJ_PER_ROW ? rows : flags & FJ_PER_COLUMN ? columns : 1;
    /* Sums of these values fit 64 bits. */
    bench_values values = {BENCH_UNIFORM, 0, type == FJ_I64 || type == FJ_U64 ? 1e10 : 0};
    bench_case benchmark = {
        .job = bench_make_job(type, rows * columns, 1, values, get_reduce_result_type(op, type),
                              segment_count),
        .run_libfj = call_reduce,
        .peers = {{"serial", "reduce", .is_informational = true}},
        .bandwidth_bound = BENCH_READ,
    };
    benchmark.job.rows = rows;
    benchmark.job.columns = columns;
    benchmark.job.stride = (ptrdiff_t)fj_type_size(type);
    benchmark.job.pitch = benchmark.job.stride * (ptrdiff_t)columns;
    benchmark.job.args[REDUCE_OP] = op;
    benchmark.job.args[REDUCE_FLAGS] = flags;
    return benchmark;
}

static void run_reduce_case(bench_case benchmark, const char *oracle, double min_speedup,
                            double target_speedup)
{
    benchmark.oracle = bench_find_peer("serial", oracle);
    benchmark.tolerance = benchmark.job.out_type == FJ_F64 ? 1e-9 : 0;
    benchmark.min_speedup = min_speedup;
    benchmark.target_speedup = target_speedup;
    bench_run_case(&benchmark);
}

enum { LARGE_LENGTH = 100000000 };

BENCH(sums_and_minima)
{
    for (fj_type type = FJ_I8; type <= FJ_F64; type++) {
        if (bench_begin_case("reduce/sum/%s/1e8", fj_type_name(type)))
            run_reduce_case(make_reduce_case(FJ_SUM, type, 1, LARGE_LENGTH, 0), "reduce", 0.93, 1);
        if (bench_begin_case("reduce/min/%s/1e8", fj_type_name(type)))
            run_reduce_case(make_reduce_case(FJ_MIN, type, 1, LARGE_LENGTH, 0), "reduce", 0.93, 1);
    }
}

/* `ctx` is a job with the same values as floats. */
static void sum_float_copy(bench_job *job)
{
    const float *values = ((const bench_job *)job->ctx)->in;
    double sum = 0;
    for (size_t i = 0; i < job->n; i++)
        sum += values[i];
    *(double *)job->out = sum;
}

/* The values are small integers, which every floating-point type holds and sums exactly. */
static void run_half_sum_case(fj_type type)
{
    /* The encodings of 0, 1, 2 and 3. */
    static const uint16_t encodings[][4] = {{0, 0x3c00, 0x4000, 0x4200},
                                            {0, 0x3f80, 0x4000, 0x4040}};
    bench_job floats = make_reduce_case(FJ_SUM, FJ_F32, 1, LARGE_LENGTH, 0).job, job = floats;
    uint16_t *halves = bench_alloc(LARGE_LENGTH, sizeof *halves);
    float *values = (float *)floats.in;
    for (size_t i = 0; i < LARGE_LENGTH; i++) {
        values[i] = (float)((int)(4 * values[i]) % 4);
        halves[i] = encodings[type == FJ_BF16][(int)values[i]];
    }
    floats.ctx = &floats;
    job.type = type;
    job.in = halves;
    job.in_size = LARGE_LENGTH * sizeof *halves;
    job.stride = sizeof *halves;
    job.pitch = (ptrdiff_t)job.in_size;
    job.ctx = &floats;
    bench_run_case(&(bench_case){.job = job,
                                 .run_libfj = call_reduce,
                                 .peers = {{.run = call_reduce, .label = "float", .job = &floats}},
                                 .oracle = sum_float_copy,
                                 .min_speedup = 1.3,
                                 .target_speedup = 2});
}

BENCH(half_sums)
{
    for (fj_type type = FJ_F16; type <= FJ_BF16; type++)
        if (bench_begin_case("reduce/sum/%s/1e8", fj_type_name(type)))
            run_half_sum_case(type);
}

BENCH(short_calls)
{
    static const struct {
        const char *name;
        fj_op op;
        fj_type type;
        size_t rows, columns;
        unsigned flags;
    } calls[] = {
        {"sum", FJ_SUM, FJ_I32, 1, 8},
        {"sum", FJ_SUM, FJ_F64, 1, 100},
        {"mean", FJ_MEAN, FJ_F64, 1, 100},
        {"mean", FJ_MEAN, FJ_U8, 1, 256},
        {"argmin", FJ_ARGMIN, FJ_F32, 1, 30},
        {"variance", FJ_VAR_POP, FJ_F64, 1, 10},
        {"exact-sum", FJ_SUM, FJ_F64, 1, 10, FJ_EXACT},
        {"row-sums", FJ_SUM, FJ_F64, 4, 4, FJ_PER_ROW},
        {"row-minima", FJ_MIN, FJ_I32, 16, 16, FJ_PER_ROW},
        {"column-means", FJ_MEAN, FJ_F64, 40, 3, FJ_PER_COLUMN},
        {"column-sums", FJ_SUM, FJ_U8, 4, 56, FJ_PER_COLUMN},
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (!bench_begin_case("reduce/short/%s/%s/%zux%zu", calls[i].name,
                              fj_type_name(calls[i].type), calls[i].rows, calls[i].columns))
            continue;
        bench_job job = make_reduce_case(calls[i].op, calls[i].type, calls[i].rows,
                                         calls[i].columns, calls[i].flags)
                            .job;
        run_reduce_case((bench_case){.job = job,
                                     .run_libfj = call_reduce,
                                     .peers = {{"serial", "reduce"}},
                                     .min_allowance_ns = 60,
                                     .target_allowance_ns = 60},
                        "reduce", 0.5, 1);
    }
}

BENCH(sums_in_cache)
{
    for (size_t n = 1000; n <= 1000000; n *= n == 1000 ? 100 : 10) {
        if (!bench_begin_case("reduce/sum/f64/%s", bench_format_count(n)))
            continue;
        bench_case benchmark = {.job = make_reduce_case(FJ_SUM, FJ_F64, 1, n, 0).job,
                                .run_libfj = call_reduce,
                                .peers = {OPENMP("sum_doubles")}};
        if (n == 1000) {
            benchmark.peers[0].function = benchmark.peers[1].function = "sum_doubles_serial";
            benchmark.min_allowance_ns = 60;
            benchmark.target_allowance_ns = 20;
        }
        run_reduce_case(benchmark, "reduce", n == 1000 ? 1 : 0.8, n == 1000 ? 1 : 1.1);
    }
}

BENCH(statistics)
{
    if (bench_begin_case("reduce/exact-sum/f64/1e8"))
        run_reduce_case(make_reduce_case(FJ_SUM, FJ_F64, 1, LARGE_LENGTH, FJ_EXACT), "reduce", 0.7,
                        0.9);
    if (bench_begin_case("reduce/variance/f64/1e8"))
        run_reduce_case(make_reduce_case(FJ_VAR_POP, FJ_F64, 1, LARGE_LENGTH, 0), "reduce", 0.85,
                        1);
    if (bench_begin_case("reduce/argmin/f64/1e8"))
        run_reduce_case(make_reduce_case(FJ_ARGMIN, FJ_F64, 1, LARGE_LENGTH, 0), "reduce", 0.85, 1);
    if (bench_begin_case("reduce/describe/f64/1e8"))
        run_reduce_case((bench_case){.job = bench_make_job(FJ_F64, LARGE_LENGTH, 1,
                                                           (bench_values){BENCH_UNIFORM}, FJ_F64,
                                                           SUMMARY_FIELD_COUNT),
                                     .run_libfj = call_describe,
                                     .bandwidth_bound = BENCH_READ},
                        "describe", 0.85, 1);
}

BENCH(tables)
{
    static const size_t widths[] = {4, 10, 100, 10000, LARGE_LENGTH / 16};
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        size_t columns = widths[i], rows = LARGE_LENGTH / columns;
        if (bench_begin_case("reduce/column-sums/f64/%zux%zu", rows, columns))
            run_reduce_case(make_reduce_case(FJ_SUM, FJ_F64, rows, columns, FJ_PER_COLUMN),
                            "reduce", 0.85, 1);
        if (bench_begin_case("reduce/row-sums/f64/%zux%zu", rows, columns))
            run_reduce_case(make_reduce_case(FJ_SUM, FJ_F64, rows, columns, FJ_PER_ROW), "reduce",
                            columns == 4 ? 0.6 : 0.85, 1);
    }
}

static void run_segments_case(fj_type type, size_t n, bool is_skewed)
{
    enum { MEAN_LENGTH = 15 };
    bench_case benchmark = make_reduce_case(FJ_SUM, type, 1, n, 0);
    bench_job *job = &benchmark.job;
    size_t segment_count = add_random_offsets(job, MEAN_LENGTH, is_skewed);
    job->in2 = job->ctx; /* for the bandwidth bound */
    job->in2_size = (segment_count + 1) * sizeof(uint64_t);
    job->out = bench_alloc(segment_count, fj_type_size(job->out_type));
    job->out_size = segment_count * fj_type_size(job->out_type);
    run_reduce_case(
        (bench_case){.job = *job,
                     .run_libfj = call_reduce_segments,
                     .peers = {OPENMP("sum_segments_static"), OPENMP("sum_segments_dynamic"),
                               OPENMP("sum_segments_guided")},
                     .bandwidth_bound = BENCH_READ},
        "sum_segments", 1, 2);
}

BENCH(segment_sums)
{
    static const fj_type types[] = {FJ_F64, FJ_F32, FJ_I32, FJ_I64};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        for (int is_skewed = 0; is_skewed < 2; is_skewed++)
            if (bench_begin_case("reduce/segments/%s/%s/1e7", is_skewed ? "skewed" : "short",
                                 fj_type_name(types[i])))
                run_segments_case(types[i], 10000000, is_skewed);
}
