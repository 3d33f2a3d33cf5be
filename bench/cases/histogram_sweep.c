/* Sweep generators for the histogram functions and fj_group_by. */
#include <math.h>

#include "harness/sweep.h"
#include "histogram_calls.h"

/* Draws a value range that fits `type` and, if possible, covers `count` bins. */
static bench_values draw_values(fj_type type, size_t count)
{
    double max_value = ldexp(1, 8 * (int)fj_type_size(type) - 1) - 1;
    return (bench_values){sweep_draw_distribution(), 1,
                          fmin(max_value, 1 + (double)count * (type < FJ_F32 ? 1 : 3))};
}

static size_t draw_bin_count(size_t max)
{
    size_t count = sweep_draw_size(1, sweep_draw_below(4) ? (size_t)fmin((double)max, 2000) : max);
    sweep_describe("%zu bins", count);
    return count;
}

/* Irrational bounds keep integers off the edges, where the plain loop may round differently. */
static void draw_bins(bench_job *job, fj_bins_kind last_kind, size_t count, bench_values values)
{
    static const char *const kinds[] = {"uniform bins", "log bins", "edges", "index", "modulo"};
    if (job->type >= FJ_F32 && last_kind > FJ_BINS_EDGES)
        last_kind = FJ_BINS_EDGES;
    /* The plain loop's binary search would take seconds. */
    if (last_kind >= FJ_BINS_EDGES && count > 100000 && job->n > 1000000)
        last_kind = FJ_BINS_LOG;
    fj_bins_kind kind = (fj_bins_kind)(FJ_BINS_UNIFORM + sweep_draw_choice(kinds, last_kind));
    bool is_narrow = sweep_draw_below(4) == 0;
    if (is_narrow)
        sweep_describe("some outside");
    set_bins(job, kind, count, values.low - M_1_PI,
             M_SQRT1_2 + (is_narrow ? values.high / 2 : values.high));
}

static bench_job draw_job(size_t count, fj_bins_kind last_kind, unsigned views)
{
    fj_type type = sweep_draw_type(FJ_I8, FJ_F64);
    bench_values values = draw_values(type, count);
    bench_job job = sweep_draw_input(type, sweep_draw_length(30000000), values, views);
    draw_bins(&job, last_kind, count, values);
    return job;
}

SWEEP(histogram, count)
{
    size_t count = draw_bin_count(10000000);
    bench_job job = draw_job(count, FJ_BINS_MODULO, SWEEP_ANY_VIEW);
    sweep_add_output(&job, FJ_U64, count);
    sweep_run_case(&(bench_case){.job = job,
                                 .run_libfj = call_histogram,
                                 .peers = {{"serial", "histogram"}, OPENMP("histogram")}});
}

static void call_histogram_tables(bench_job *job)
{
    bench_check_status(
        fj_histogram(bench_get_input_view(job), get_job_bins(job), job->out, nullptr,
                     FJ_OPTS(.flags = (unsigned)job->args[ARG_FLAGS] | FJ_DROP_OUTSIDE)));
}

SWEEP(histogram, tables)
{
    static const char *const directions[] = {"per row", "per column"};
    fj_type type = sweep_draw_type(FJ_I8, FJ_F64);
    bench_values values = draw_values(type, 300);
    bench_job job = sweep_draw_input(type, sweep_draw_length(10000000), values, SWEEP_2D);
    job.args[ARG_FLAGS] =
        sweep_draw_choice(directions, COUNT_OF(directions)) ? FJ_PER_COLUMN : FJ_PER_ROW;
    size_t tables = job.args[ARG_FLAGS] == FJ_PER_ROW ? job.rows : job.columns;
    size_t count = draw_bin_count((size_t)fmin(1000, 1e7 / (double)tables));
    draw_bins(&job, FJ_BINS_MODULO, count, values);
    sweep_add_output(&job, FJ_U64, tables * count);
    sweep_run_case(&(bench_case){
        .job = job, .run_libfj = call_histogram_tables, .peers = {{"serial", "histogram_tables"}}});
}

SWEEP(histogram, weighted)
{
    size_t count = draw_bin_count(3000000);
    bench_job job = draw_job(count, FJ_BINS_MODULO, SWEEP_ANY_VIEW);
    sweep_add_second_input(&job, FJ_F64, (bench_values){BENCH_UNIFORM});
    sweep_add_output(&job, FJ_F64, count);
    sweep_run_case(&(bench_case){.job = job,
                                 .run_libfj = call_histogram_weighted,
                                 .peers = {{"serial", "histogram_weighted"}},
                                 .tolerance = 1e-9});
}

SWEEP(histogram, points)
{
    size_t bins_per_axis = draw_bin_count(2000);
    bench_job job = draw_job(bins_per_axis, FJ_BINS_UNIFORM, SWEEP_ANY_VIEW);
    sweep_add_second_input(&job, FJ_F64,
                           (bench_values){sweep_draw_distribution(), 1, job.float_args[1]});
    sweep_add_output(&job, FJ_U64, bins_per_axis * bins_per_axis);
    sweep_run_case(&(bench_case){
        .job = job, .run_libfj = call_histogram_2d, .peers = {{"serial", "histogram_2d"}}});
}

static void call_bins_fit(bench_job *job)
{
    fj_bins bins;
    bench_check_status(fj_bins_fit(bench_get_input_view(job), 100, &bins, nullptr));
    ((double *)job->out)[0] = bins.low;
    ((double *)job->out)[1] = bins.high;
}

SWEEP(histogram, fit)
{
    fj_type type = sweep_draw_type(FJ_I8, FJ_F64);
    bench_job job = sweep_draw_input(type, sweep_draw_length(100000000), draw_values(type, 1000),
                                     SWEEP_ANY_VIEW);
    sweep_add_output(&job, FJ_F64, 2);
    sweep_run_case(&(bench_case){.job = job,
                                 .run_libfj = call_bins_fit,
                                 .peers = {{"serial", "histogram_range"}},
                                 .tolerance = 1e-9});
}

SWEEP(histogram, group_by)
{
    static const char *const names[] = {"sum", "max", "mean", "variance"};
    static const fj_op ops[] = {FJ_SUM, FJ_MAX, FJ_MEAN, FJ_VAR_POP};
    fj_type type = sweep_draw_type(FJ_I8, FJ_F64);
    bench_values values = draw_values(type, 1000);
    values.distribution = BENCH_UNIFORM;
    bench_job job = sweep_draw_input(type, sweep_draw_length(30000000), values, SWEEP_ANY_VIEW);
    job.args[ARG_OP] = ops[sweep_draw_choice(names, COUNT_OF(names))];
    size_t count = draw_bin_count((size_t)fmin((double)job.n, 3e6));
    sweep_add_second_input(&job, FJ_I32,
                           (bench_values){sweep_draw_distribution(), 0, (double)count});
    sweep_add_output(&job, FJ_F64, count);
    sweep_run_case(&(bench_case){.job = job,
                                 .run_libfj = call_group_by,
                                 .peers = {{"serial", "histogram_group_by"}},
                                 .tolerance = 1e-8});
}
