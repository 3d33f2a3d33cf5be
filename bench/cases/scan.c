/* Cases and sweep generators for scans, filters, searches and tiled loops. */
#include "harness/sweep.h"

#include <string.h>

static void call_scan(bench_job *job)
{
    bench_check_status(fj_scan(bench_get_input_view(job), (fj_op)job->args[0],
                               bench_get_output_view(job),
                               job->args[1] ? FJ_OPTS(.flags = (unsigned)job->args[1]) : nullptr));
}

static void scan_sum_serial(bench_job *job)
{
    uint32_t integer_sum = 0;
    double float_sum = 0;
    for (size_t i = 0; job->type == FJ_U32 && i < job->n; i++)
        ((uint32_t *)job->out)[i] = integer_sum += ((const uint32_t *)job->in)[i];
    for (size_t i = 0; job->type == FJ_F64 && i < job->n; i++)
        ((double *)job->out)[i] = float_sum += ((const double *)job->in)[i];
}

static void run_sum_case(fj_type type, size_t n)
{
    if (!bench_begin_case("scan/sum/%s/%s", fj_type_name(type), bench_format_count(n)))
        return;
    bool is_long = n > 1000000, has_target = n >= 1000000;
    bench_case benchmark = {
        .job = bench_make_job(type, n, 1, (bench_values){BENCH_UNIFORM, 0, 40}, type, n),
        .run_libfj = call_scan,
        .oracle = scan_sum_serial,
        .tolerance = type == FJ_F64 ? 1e-9 : 0,
        .peers = {OPENMP("scan_simd", .is_informational = is_long),
                  {"libgomp", "scan_parallel", .is_informational = is_long},
                  {.run = scan_sum_serial, .label = "plain loop", .is_informational = true}},
        .bandwidth_bound = BENCH_COPY,
        .min_speedup = has_target ? is_long ? 0.85 : 1.3 : 0,
        .target_speedup = has_target ? is_long ? 1 : 2 : 0,
    };
    benchmark.job.args[0] = FJ_SUM;
    bench_run_case(&benchmark);
}

BENCH(sums)
{
    static const size_t lengths[] = {1000, 100000, 1000000, 100000000};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        run_sum_case(FJ_U32, lengths[i]);
        run_sum_case(FJ_F64, lengths[i]);
    }
}

SWEEP(scan, scan)
{
    static const char *const op_names[] = {"sum", "sum", "product", "max", "xor"};
    static const fj_op ops[] = {FJ_SUM, FJ_SUM, FJ_PRODUCT, FJ_MAX, FJ_XOR};
    static const char *const direction_names[] = {"whole", "whole", "per-row", "per-column"};
    static const unsigned direction_flags[] = {0, 0, FJ_PER_ROW, FJ_PER_COLUMN};
    fj_type type = sweep_draw_type(FJ_I8, FJ_F64), out_type = type;
    bool is_float = type >= FJ_F32;
    fj_op op = ops[sweep_draw_choice(op_names, COUNT_OF(ops) - is_float)];
    unsigned flags = direction_flags[sweep_draw_choice(direction_names, COUNT_OF(direction_names))];
    unsigned views = flags ? SWEEP_2D : SWEEP_ANY_VIEW;
    if (sweep_draw_choice((const char *[]){"inclusive", "exclusive"}, 2))
        flags |= FJ_EXCLUSIVE;
    if (sweep_draw_choice((const char *[]){"same", "same", "widest"}, 3) == 2)
        out_type = is_float ? FJ_F64 : type % 2 ? FJ_I64 : FJ_U64;

    size_t n = sweep_draw_length(100000000);
    bench_values values = {sweep_draw_distribution()};
    bool sum_fits = op == FJ_SUM && fj_type_size(out_type) >= 4;
    if (!is_float && sum_fits)
        values.high = 20;
    else if (!is_float && (op == FJ_SUM || op == FJ_PRODUCT))
        flags |= FJ_WRAP;
    else if (op == FJ_PRODUCT)
        values = (bench_values){values.distribution, 1 - 1e-6, 1 + 1e-6};
    bench_job job = sweep_draw_input(type, n, values, views);
    sweep_add_output(&job, out_type, job.n);
    job.args[0] = op;
    job.args[1] = flags;
    sweep_run_case(&(bench_case){.job = job,
                                 .run_libfj = call_scan,
                                 .peers = {{"serial", "scan"}},
                                 .tolerance = is_float && op == FJ_SUM ? 1e-6 : 0});
}

static void call_filter(bench_job *job)
{
    size_t kept_count;
    bench_check_status(fj_filter(bench_get_input_view(job), FJ_BYTES(job->in2, job->n),
                                 bench_get_output_view(job), &kept_count, nullptr));
}

static bool check_filter(const bench_job *job)
{
    size_t size = fj_type_size(job->type), kept_count = 0;
    for (size_t i = 0; i < job->n; i++) {
        const char *value = (const char *)job->in + (ptrdiff_t)(i / job->columns) * job->pitch +
                            (ptrdiff_t)(i % job->columns) * job->stride;
        if (((const uint8_t *)job->in2)[i] &&
            memcmp((char *)job->out + kept_count++ * size, value, size) != 0)
            return false;
    }
    return true;
}

static const char *const density_names[] = {"half", "most", "few"};
static const bench_values mask_values[] = {
    {BENCH_UNIFORM, 0, 2}, {BENCH_UNIFORM, 0, 100}, {BENCH_EXPONENTIAL, 0, 2}};

SWEEP(scan, filter)
{
    fj_type type = sweep_draw_type(FJ_I8, FJ_F64);
    bench_job job =
        sweep_draw_input(type, sweep_draw_length(100000000), (bench_values){}, SWEEP_ANY_VIEW);
    sweep_add_second_input(&job, FJ_U8,
                           mask_values[sweep_draw_choice(density_names, COUNT_OF(density_names))]);
    sweep_add_output(&job, type, job.n + 1);
    sweep_run_case(&(bench_case){.job = job,
                                 .run_libfj = call_filter,
                                 .peers = {{"serial", "filter"}},
                                 .check = check_filter});
}

/* The count precedes the indices in `out`. */
static void call_find_nonzero(bench_job *job)
{
    size_t *out = job->out;
    bench_check_status(
        fj_find_nonzero(bench_get_input_view(job), FJ_ARRAY(out + 1, job->n), out, nullptr));
}

static void find_nonzero_serial(bench_job *job)
{
    const uint8_t *in = job->in;
    size_t *out = job->out, count = 0, n = job->n;
    for (size_t i = 0; i < n; i++) {
        out[count + 1] = i;
        count += in[i] != 0;
    }
    out[0] = count;
}

static bool check_nonzero(const bench_job *job)
{
    const size_t *out = job->out;
    size_t count = 0;
    for (size_t i = 0; i < job->n; i++)
        if (((const uint8_t *)job->in)[i] && out[++count] != i)
            return false;
    return out[0] == count;
}

BENCH(nonzero_indices)
{
    enum { N = 10000000 };
    for (size_t i = 0; i < COUNT_OF(mask_values); i++)
        if (bench_begin_case("scan/nonzero/%s/1e7", density_names[i]))
            bench_run_case(
                &(bench_case){.job = bench_make_job(FJ_U8, N, 1, mask_values[i], FJ_U64, N + 1),
                              .run_libfj = call_find_nonzero,
                              .check = check_nonzero,
                              .peers = {OPENMP("find_nonzero")},
                              .min_speedup = 1,
                              .target_speedup = 1.5});
}

SWEEP(scan, nonzero)
{
    bench_values values = mask_values[sweep_draw_choice(density_names, COUNT_OF(density_names))];
    bench_job job = sweep_draw_input(FJ_U8, sweep_draw_length(100000000), values, SWEEP_PACKED);
    sweep_add_output(&job, FJ_U64, job.n + 1);
    sweep_run_case(&(bench_case){.job = job,
                                 .run_libfj = call_find_nonzero,
                                 .peers = {{.run = find_nonzero_serial, .label = "plain"}},
                                 .check = check_nonzero});
}

/* Segmented sums of doubles. `ctx` has the offsets, and args[0] is the segment count. */

static void call_scan_segments(bench_job *job)
{
    bench_check_status(fj_scan_segments(
        bench_get_input_view(job), FJ_ARRAY((const size_t *)job->ctx, (size_t)job->args[0] + 1),
        FJ_SUM, bench_get_output_view(job), nullptr));
}

static void scan_segments_serial(bench_job *job)
{
    const size_t *offsets = job->ctx;
    const double *in = job->in;
    double *out = job->out;
    for (int64_t segment = 0; segment < job->args[0]; segment++) {
        double sum = 0;
        for (size_t i = offsets[segment]; i < offsets[segment + 1]; i++)
            out[i] = sum += in[i];
    }
}

/* Random segments cover the first `short_count` elements, and one segment covers the rest. */
static bench_case make_segments_case(bench_job job, size_t mean_length, size_t short_count)
{
    size_t *offsets = job.ctx = bench_alloc(short_count + 2, sizeof *offsets), count = 0;
    for (; offsets[count] < job.n; count++) {
        size_t end = offsets[count] + 1 + bench_draw_random() % (2 * mean_length - 1);
        offsets[count + 1] = end > short_count ? job.n : end;
    }
    job.args[0] = (int64_t)count;
    return (bench_case){.job = job,
                        .run_libfj = call_scan_segments,
                        .oracle = scan_segments_serial,
                        .tolerance = 1e-9};
}

BENCH(segmented_sums)
{
    enum { N = 10000000 };
    for (int is_skewed = 0; is_skewed < 2; is_skewed++) {
        if (!bench_begin_case("scan/segments/%s/1e7", is_skewed ? "skewed" : "short"))
            continue;
        bench_case benchmark = make_segments_case(
            bench_make_job(FJ_F64, N, 1, (bench_values){}, FJ_F64, N), 15, is_skewed ? N / 10 : N);
        benchmark.peers[0] = (bench_implementation){"libgomp", "scan_segments"};
        benchmark.peers[1] = (bench_implementation){"libomp", "scan_segments"};
        benchmark.min_speedup = 1;
        benchmark.target_speedup = 2;
        bench_run_case(&benchmark);
    }
}

SWEEP(scan, segments)
{
    bench_job job =
        sweep_draw_input(FJ_F64, sweep_draw_length(100000000), (bench_values){}, SWEEP_PACKED);
    sweep_add_output(&job, FJ_F64, job.n);
    size_t mean_length = sweep_draw_size(1, job.n);
    sweep_describe("mean length %zu", mean_length);
    bench_case generated = make_segments_case(job, mean_length, job.n);
    generated.peers[0] = (bench_implementation){.run = scan_segments_serial, .label = "plain"};
    sweep_run_case(&generated);
}

/* For functions with callbacks, the peer is the same callback applied to the full range. */

static int fold_sum(void *acc, size_t begin, size_t end, void *ctx)
{
    const uint64_t *in = ((bench_job *)ctx)->in;
    uint64_t sum = *(uint64_t *)acc;
    for (size_t i = begin; i < end; i++)
        sum += in[i];
    *(uint64_t *)acc = sum;
    return 0;
}

static void combine_sums(void *left, const void *right, void *ctx)
{
    (void)ctx;
    *(uint64_t *)left += *(const uint64_t *)right;
}

static int emit_prefix_sums(void *prefix, size_t begin, size_t end, void *ctx)
{
    const uint64_t *in = ((bench_job *)ctx)->in;
    uint64_t *out = ((bench_job *)ctx)->out, sum = *(uint64_t *)prefix;
    for (size_t i = begin; i < end; i++)
        out[i] = sum += in[i];
    return 0;
}

static void call_scan_with(bench_job *job)
{
    static const fj_reducer reducer = {
        .size = sizeof(uint64_t), .fold = fold_sum, .combine = combine_sums};
    bench_check_status(fj_scan_with(0, job->n, &reducer, emit_prefix_sums, job, nullptr, nullptr));
}

static void emit_serial(bench_job *job)
{
    emit_prefix_sums(&(uint64_t){}, 0, job->n, job);
}

static size_t search_range(size_t begin, size_t end, void *ctx)
{
    const uint64_t *in = ((bench_job *)ctx)->in, target = in[((bench_job *)ctx)->args[0]];
    while (begin < end && in[begin] != target)
        begin++;
    return begin;
}

static void call_find(bench_job *job)
{
    bench_check_status(fj_find_first(0, job->n, search_range, job, job->out, nullptr));
}

static void find_serial(bench_job *job)
{
    *(size_t *)job->out = search_range(0, job->n, job);
}

static int transpose_tile(fj_range rows, fj_range columns, void *ctx)
{
    const bench_job job = *(bench_job *)ctx;
    for (size_t row = rows.begin; row < rows.end; row++) {
        const uint64_t *in = (const void *)((const char *)job.in + (ptrdiff_t)row * job.pitch);
        for (size_t column = columns.begin; column < columns.end; column++)
            ((uint64_t *)job.out)[column * job.rows + row] = in[column];
    }
    return 0;
}

static void call_transpose(bench_job *job)
{
    size_t tile = (size_t)job->args[0];
    bench_check_status(fj_for_each_2d(fj_axis_of(0, job->rows, tile),
                                      fj_axis_of(0, job->columns, tile), transpose_tile, job,
                                      nullptr));
}

static void transpose_serial(bench_job *job)
{
    transpose_tile((fj_range){0, job->rows}, (fj_range){0, job->columns}, job);
}

static bench_job draw_u64_input(unsigned views)
{
    return sweep_draw_input(FJ_U64, sweep_draw_length(100000000), (bench_values){}, views);
}

static void run_callback_sweep(bench_job job, size_t out_count, bench_fn *run_libfj,
                               bench_fn *serial_call)
{
    sweep_add_output(&job, FJ_U64, out_count);
    sweep_run_case(&(bench_case){
        .job = job, .run_libfj = run_libfj, .peers = {{.run = serial_call, .label = "plain"}}});
}

SWEEP(scan, with)
{
    bench_job job = draw_u64_input(SWEEP_PACKED);
    sweep_mark_callback_reduction();
    run_callback_sweep(job, job.n, call_scan_with, emit_serial);
}

SWEEP(scan, find_first)
{
    bench_job job = draw_u64_input(SWEEP_PACKED);
    job.args[0] = (int64_t)sweep_draw_size(1, job.n) - 1;
    sweep_describe("at %lld", (long long)job.args[0]);
    run_callback_sweep(job, 1, call_find, find_serial);
}

SWEEP(scan, tiles)
{
    bench_job job = draw_u64_input(SWEEP_2D);
    job.args[0] = 32 * (int64_t)sweep_draw_choice((const char *[]){"untiled", "32 x 32"}, 2);
    run_callback_sweep(job, job.n, call_transpose, transpose_serial);
}
