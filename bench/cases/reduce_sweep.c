/* Sweep generators for reductions. */
#include "harness/sweep.h"
#include "reduce.h"

enum { MAX_LENGTH = 100000000 };

static fj_op draw_op(void)
{
    static const char *const names[] = {"sum",    "product", "min",     "max",        "argmin",
                                        "argmax", "mean",    "var-pop", "var-sample", "and",
                                        "or",     "xor",     "nonzero"};
    return (fj_op)(FJ_SUM + sweep_draw_choice(names, COUNT_OF(names)));
}

static bench_values draw_values(fj_op op, fj_type type)
{
    bench_values values = {sweep_draw_distribution()};
    if (op == FJ_PRODUCT && type >= FJ_F32) {
        /* Avoid overflow and slow subnormal arithmetic in the plain loop. */
        values.low = 1 - 1e-6;
        values.high = 1 + 1e-6;
    } else if (op >= FJ_MEAN && op <= FJ_VAR_SAMPLE && (type == FJ_I64 || type == FJ_U64)) {
        /* Avoid overflow in the plain loop's 64-bit sum. */
        values.high = 1e10;
    }
    return values;
}

static void run_reduce_sweep(bench_job job, bench_fn *run_libfj, const char *peer,
                             bool has_openmp_peer)
{
    bench_case benchmark = {
        .job = job, .run_libfj = run_libfj, .peers = {{"serial", peer}, OPENMP(peer)}};
    if (!has_openmp_peer)
        benchmark.peers[1] = benchmark.peers[2] = (bench_implementation){};
    benchmark.tolerance = job.out_type == FJ_F64 ? 1e-6 : 0;
    sweep_run_case(&benchmark);
}

static void draw_reduction(unsigned views)
{
    static const char *const directions[] = {"per-row", "per-column"};
    fj_op op = draw_op();
    fj_type type = sweep_draw_type(FJ_I8, op >= FJ_AND && op <= FJ_XOR ? FJ_U64 : FJ_F64);
    size_t n = sweep_draw_length(MAX_LENGTH), segment_count = 1;
    bench_job job = sweep_draw_input(type, n, draw_values(op, type), views);
    unsigned flags = type < FJ_F32 && op <= FJ_PRODUCT ? FJ_WRAP : 0;
    if (type >= FJ_F32 && sweep_draw_below(4) == 0) {
        sweep_describe("skip-nan");
        flags |= FJ_SKIP_NAN;
    }
    if (views == SWEEP_2D) {
        flags |= sweep_draw_choice(directions, 2) ? FJ_PER_COLUMN : FJ_PER_ROW;
        segment_count = flags & FJ_PER_ROW ? job.rows : job.columns;
    }
    job.args[REDUCE_OP] = op == FJ_VAR_SAMPLE && job.n == segment_count ? FJ_VAR_POP : op;
    job.args[REDUCE_FLAGS] = flags;
    sweep_add_output(&job, get_reduce_result_type(op, type), segment_count);
    run_reduce_sweep(job, call_reduce, "reduce",
                     views != SWEEP_2D && (op == FJ_SUM || op == FJ_MIN || op == FJ_MAX));
}

SWEEP(reduce, whole)
{
    draw_reduction(SWEEP_ANY_VIEW);
}

SWEEP(reduce, lines)
{
    draw_reduction(SWEEP_2D);
}

SWEEP(reduce, segments)
{
    static const char *const distributions[] = {"uniform-lengths", "skewed-lengths"};
    fj_type type = sweep_draw_type(FJ_I8, FJ_F64);
    size_t n = sweep_draw_length(MAX_LENGTH);
    bench_job job = sweep_draw_input(type, n, draw_values(FJ_SUM, type), SWEEP_PACKED);
    bool is_skewed = sweep_draw_choice(distributions, 2);
    size_t segment_count = add_random_offsets(&job, sweep_draw_size(1, job.n), is_skewed);
    sweep_describe("%zu segments", segment_count);
    sweep_add_output(&job, get_reduce_result_type(FJ_SUM, type), segment_count);
    run_reduce_sweep(job, call_reduce_segments, "sum_segments", false);
}

SWEEP(reduce, dot)
{
    fj_type type = sweep_draw_type(FJ_I8, FJ_F64);
    size_t n = sweep_draw_length(MAX_LENGTH);
    bench_job job = sweep_draw_input(type, n, draw_values(FJ_SUM, type), SWEEP_1D);
    sweep_add_second_input(&job, type, (bench_values){BENCH_UNIFORM});
    sweep_add_output(&job, get_reduce_result_type(FJ_SUM, type), 1);
    run_reduce_sweep(job, call_dot, "dot", true);
}

SWEEP(reduce, describe)
{
    fj_type type = sweep_draw_type(FJ_I8, FJ_F64);
    size_t n = sweep_draw_length(MAX_LENGTH);
    bench_job job = sweep_draw_input(type, n, draw_values(FJ_MEAN, type), SWEEP_ANY_VIEW);
    sweep_add_output(&job, FJ_F64, SUMMARY_FIELD_COUNT);
    run_reduce_sweep(job, call_describe, "describe", false);
}

SWEEP(reduce, sum_with)
{
    static const char *const orders[] = {"fixed-order", "any-order"};
    size_t n = sweep_draw_length(MAX_LENGTH);
    bench_job job = sweep_draw_input(FJ_F64, n, (bench_values){BENCH_UNIFORM}, SWEEP_PACKED);
    job.args[REDUCE_FLAGS] = sweep_draw_choice(orders, 2) ? FJ_ANY_ORDER : 0;
    sweep_add_output(&job, FJ_F64, 1);
    sweep_mark_callback_reduction();
    run_reduce_sweep(job, call_sum_with, "sum_squares", false);
}
