/* Cases for each histogram call and group-by operation on small inputs, against plain loops. */
#include "histogram_calls.h"

enum { BIN_COUNT = 16, AXIS_BIN_COUNT = 4, MAX_SHORT_LENGTH = 256 };

static void call_histogram_masked(bench_job *job)
{
    fj_outside outside;
    bench_check_status(fj_histogram_masked(bench_get_input_view(job), FJ_BYTES(job->in2, job->n),
                                           get_job_bins(job), job->out, &outside, nullptr));
}

static const struct small_call {
    const char *name, *peer;
    bench_fn *run;
    fj_type out_type, second_type;
    double second_limit; /* of the second input's values; 0: there is no second input */
    fj_op op;
} calls[] = {
    {"count", "histogram", call_histogram, FJ_U64},
    {"masked", "histogram_masked", call_histogram_masked, FJ_U64, FJ_U8, 2},
    {"weighted", "histogram_weighted", call_histogram_weighted, FJ_F64, FJ_F64, 1},
    {"2d", "histogram_2d", call_histogram_2d, FJ_U64, FJ_F64, 1},
    {"group-sum", "histogram_group_by", call_group_by, FJ_F64, FJ_I32, BIN_COUNT, FJ_SUM},
    {"group-mean", "histogram_group_by", call_group_by, FJ_F64, FJ_I32, BIN_COUNT, FJ_MEAN},
    {"group-max", "histogram_group_by", call_group_by, FJ_F64, FJ_I32, BIN_COUNT, FJ_MAX},
    {"group-variance", "histogram_group_by", call_group_by, FJ_F64, FJ_I32, BIN_COUNT, FJ_VAR_POP},
};

static void run_small_case(const struct small_call *call, size_t length)
{
    bench_job job =
        bench_make_job(FJ_F64, length, 1, (bench_values){BENCH_UNIFORM}, call->out_type, BIN_COUNT);
    set_bins(&job, FJ_BINS_UNIFORM, call->run == call_histogram_2d ? AXIS_BIN_COUNT : BIN_COUNT, 0,
             1);
    job.args[ARG_OP] = call->op;
    if (call->second_limit != 0) {
        bench_values values = {.high = call->second_limit};
        job.in2 = bench_generate_data(call->second_type, length, 1, values);
        job.in2_type = call->second_type;
        job.in2_size = length * fj_type_size(call->second_type);
    }
    bench_run_case(&(bench_case){.job = job,
                                 .run_libfj = call->run,
                                 .peers = {{"serial", call->peer}},
                                 .oracle = bench_find_peer("serial", call->peer),
                                 .tolerance = call->out_type == FJ_F64 ? 1e-9 : 0,
                                 .min_speedup = length <= MAX_SHORT_LENGTH ? 0.5 : 0,
                                 .target_speedup = 1,
                                 .min_allowance_ns = 60,
                                 .target_allowance_ns = 60});
}

BENCH(small_calls)
{
    static const size_t lengths[] = {20, 250, 1000, 100000};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        for (size_t k = 0; k < COUNT_OF(lengths); k++)
            if (bench_begin_case("histogram/small/%s/f64/%s", calls[i].name,
                                 bench_format_count(lengths[k])))
                run_small_case(&calls[i], lengths[k]);
}
