/* Cases for the fixed costs of loops: short calls, a cost that changes, and a process's first call.
 */
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "loop.h"
#include "peers/loop_workloads.h"

static int scale_leaf(size_t begin, size_t end, void *job)
{
    scale_range(job, begin, end);
    return FJ_OK;
}

static double sum_block(size_t begin, size_t end, void *values)
{
    return sum_squares(values, begin, end);
}

static void call_scale_and_sum(bench_job *job)
{
    bench_check_status(fj_for_each(0, job->n, scale_leaf, job, nullptr));
    bench_check_status(fj_sum_with(0, job->n, sum_block, job->ctx, job->out, nullptr));
}

/* A lower bound: the 64 callbacks that define the bits of a short sum, with no library around them.
 */
static void call_blocks_directly(bench_job *job)
{
    double (*volatile callback)(size_t, size_t, void *) = sum_block;
    size_t block_length = (job->n + 63) / 64;
    double total = 0;
    scale_range(job, 0, job->n);
    for (size_t begin = 0; begin < job->n; begin += block_length)
        total += callback(begin, begin + block_length < job->n ? begin + block_length : job->n,
                          job->ctx);
    *(double *)job->out = total;
}

static void call_sum_squares(bench_job *job)
{
    const double *x = job->in;
    double total = 0;
    bench_check_status(FJ_FOR_REDUCE(i, 0, job->n, (x), ((sum, total)), total += x[i] * x[i]));
    *(double *)job->out = total;
}

static bench_job make_sum_job(size_t n)
{
    bench_job job = bench_make_job(FJ_F64, n, 1, (bench_values){BENCH_UNIFORM}, FJ_F64, 1);
    job.ctx = bench_alloc(n, sizeof(double));
    return job;
}

BENCH(short_sums)
{
    const struct {
        size_t n;
        double min_speedup, target_speedup;
    } rows[] = {{700, 0.4, 0.7}, {30000, 0.9, 1.3}, {300000, 0.95, 1.1}};
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        size_t n = rows[row].n;
        if (bench_begin_case("loop/loop and fj_sum_with/%s", bench_format_count(n)))
            bench_run_case(
                &(bench_case){.job = make_sum_job(n),
                              .run_libfj = call_scale_and_sum,
                              .oracle = bench_find_peer("serial", "scale_and_sum"),
                              .tolerance = 1e-12,
                              .peers = {{"serial", "scale_and_sum", .is_informational = row != 0},
                                        OPENMP("scale_and_sum", .is_informational = row == 0),
                                        {.run = call_blocks_directly,
                                         .label = "libfj's callbacks alone",
                                         .is_informational = true}},
                              .min_speedup = rows[row].min_speedup,
                              .target_speedup = rows[row].target_speedup});
    }
    if (bench_begin_case("loop/FJ_FOR_REDUCE/7e2"))
        bench_run_case(&(bench_case){.job = make_sum_job(700),
                                     .run_libfj = call_sum_squares,
                                     .oracle = bench_find_peer("serial", "squares"),
                                     .tolerance = 1e-12,
                                     .peers = {{"serial", "squares"}, {"serial", "squares_simd"}},
                                     .min_speedup = 0.7,
                                     .target_speedup = 1,
                                     .min_allowance_ns = 40,
                                     .target_allowance_ns = 40});
}

static int run_uneven_leaf(size_t begin, size_t end, void *job)
{
    for (size_t i = begin; i < end; i++)
        run_uneven_index(job, i);
    return FJ_OK;
}

/* `ctx` is a job of the same length, whose indices are cheap. */
static void call_after_cheap_calls(bench_job *job)
{
    for (int call = 0; call < 1000; call++)
        bench_check_status(fj_for_each(0, job->n, run_uneven_leaf, job->ctx, nullptr));
    double start_ns = bench_get_monotonic_ns();
    bench_check_status(fj_for_each(0, job->n, run_uneven_leaf, job, nullptr));
    job->self_timed_ns += bench_get_monotonic_ns() - start_ns;
}

static void call_openmp_timed(bench_job *job)
{
    bench_fn *run = bench_find_peer("libgomp", "uneven_static");
    double start_ns = bench_get_monotonic_ns();
    run(job);
    job->self_timed_ns += bench_get_monotonic_ns() - start_ns;
}

BENCH(changing_cost)
{
    enum { INDEX_COUNT = 256, STEP_COUNT = 300000 };
    if (!bench_begin_case("loop/100 ms after 1000 cheap calls/256"))
        return;
    bench_job cheap_job = make_uneven_case(INDEX_COUNT, COST_EVEN, 1).job;
    bench_case benchmark = make_uneven_case(INDEX_COUNT, COST_EVEN, STEP_COUNT);
    benchmark.job.ctx = &cheap_job;
    benchmark.run_libfj = call_after_cheap_calls;
    benchmark.metric = BENCH_SELF_TIMED;
    if (bench_find_peer("libgomp", "uneven_static")) {
        benchmark.peers[0] =
            (bench_implementation){.run = call_openmp_timed, .label = "libgomp static"};
        benchmark.min_speedup = 0.8;
        benchmark.target_speedup = 0.95;
    }
    bench_run_case(&benchmark);
}

/* Stores the wait status of loop_first_call.c, which verifies its own result. */
static void run_first_call_process(bench_job *job)
{
    char *arguments[] = {(char *)bench_get_sibling_path("first-call"), nullptr};
    int output[2];
    pid_t child;
    posix_spawn_file_actions_t actions;
    if (pipe(output) || posix_spawn_file_actions_init(&actions) ||
        posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO) ||
        posix_spawn(&child, arguments[0], &actions, nullptr, arguments, environ))
        bench_fail("cannot start %s", arguments[0]);
    posix_spawn_file_actions_destroy(&actions);
    close(output[1]);
    waitpid(child, job->out, 0);
    char text[32] = "";
    if (read(output[0], text, sizeof text - 1) <= 0)
        bench_fail("%s printed no time", arguments[0]);
    close(output[0]);
    job->self_timed_ns += strtod(text, nullptr);
}

static bool check_wait_status(const bench_job *job)
{
    return *(const int *)job->out == 0;
}

BENCH(first_call)
{
    if (bench_begin_case("loop/first call of a process/1e2"))
        bench_run_case(&(bench_case){
            .job = {.n = 100, .out = bench_alloc(1, sizeof(int)), .out_size = sizeof(int)},
            .run_libfj = run_first_call_process,
            .check = check_wait_status,
            .metric = BENCH_SELF_TIMED,
            .min_speedup = 1,
            .target_speedup = 1,
            .min_allowance_ns = 6e5,
            .target_allowance_ns = 2e5});
}
