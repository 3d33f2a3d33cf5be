/* Cases for fj_for_each: uniform and uneven costs, hot, after pauses and under CPU contention. */
#include "loop.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "peers/loop_workloads.h"

static int saxpy_body(size_t begin, size_t end, void *job)
{
    saxpy_range(job, begin, end);
    return 0;
}

static void call_saxpy(bench_job *job)
{
    bench_check_status(fj_for_each(0, job->n, saxpy_body, job, nullptr));
}

static void clear_output(bench_job *job)
{
    memset(job->out, 0, job->out_size);
}

static bool check_saxpy(const bench_job *job)
{
    const float *x = job->in, *y = job->out;
    for (size_t i = 0; i < job->n; i++)
        if (y[i] != 2 * x[i] * (float)job->call_count)
            return false;
    return true;
}

bench_case make_saxpy_case(size_t n)
{
    bench_job job = bench_make_job(FJ_F32, n, 1, (bench_values){BENCH_UNIFORM}, FJ_F32, n);
    /* Ones and twos, so that millions of additions stay exact. */
    for (float *x = (float *)job.in; x < (const float *)job.in + n; x++)
        *x = *x < 0.5F ? 1 : 2;
    return (bench_case){
        .job = job, .run_libfj = call_saxpy, .prepare = clear_output, .check = check_saxpy};
}

static void run_with_peers(bench_case benchmark, const bench_implementation *peers, size_t count,
                           double min_speedup, double target_speedup)
{
    memcpy(benchmark.peers, peers, count * sizeof *peers);
    benchmark.min_speedup = min_speedup;
    benchmark.target_speedup = target_speedup;
    bench_run_case(&benchmark);
}

static pid_t start_busy_process(void)
{
    pid_t child = fork();
    if (child < 0)
        bench_fail("fork() failed for the busy process");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;)
            continue;
    }
    return child;
}

BENCH(saxpy)
{
    const bench_implementation all_peers[] = {
        {"serial", "saxpy"}, OPENMP("saxpy"), {"tbb", "saxpy"}, {"pthreadpool", "saxpy"}};
    for (size_t n = 10; n <= 100000000; n *= 10)
        if (bench_begin_case("loop/saxpy/%s", bench_format_count(n))) {
            bench_case benchmark = make_saxpy_case(n);
            benchmark.min_allowance_ns = benchmark.target_allowance_ns = 30;
            run_with_peers(benchmark, all_peers, COUNT_OF(all_peers), 0.8, 1);
        }

    for (int is_cpu_time = 0; is_cpu_time < 2; is_cpu_time++) {
        if (!bench_begin_case("loop/saxpy with pauses/%s/1e5", is_cpu_time ? "CPU time" : "time"))
            continue;
        bench_case benchmark = make_saxpy_case(100000);
        benchmark.pause_ns = 2e6;
        benchmark.call_count = 20;
        benchmark.metric = is_cpu_time ? BENCH_CPU_TIME : BENCH_WALL_TIME;
        if (is_cpu_time)
            run_with_peers(benchmark, all_peers + 1, COUNT_OF(all_peers) - 1, 10, 30);
        else
            run_with_peers(benchmark, all_peers, 1, 0.8, 1);
    }

    if (bench_begin_case("loop/saxpy beside a busy process/1e6")) {
        const bench_implementation peers[] = {{"serial", "saxpy"},
                                              OPENMP("saxpy", .is_informational = true)};
        bench_case benchmark = make_saxpy_case(1000000);
        benchmark.call_count = 300;
        benchmark.use_mean = true;
        pid_t busy = start_busy_process();
        run_with_peers(benchmark, peers, COUNT_OF(peers), 0.85, 1.3);
        kill(busy, SIGKILL);
        waitpid(busy, nullptr, 0);
    }
}

static int uneven_body(size_t begin, size_t end, void *job)
{
    for (size_t i = begin; i < end; i++)
        run_uneven_index(job, i);
    return 0;
}

/* A separate callback, so that the fixed grains do not train the tuned call's site. */
static int uneven_body_at_grain(size_t begin, size_t end, void *job)
{
    return uneven_body(begin, end, job);
}

static void call_uneven(bench_job *job)
{
    bench_check_status(fj_for_each(0, job->n, uneven_body, job, nullptr));
}

static void call_uneven_at_grain(bench_job *job)
{
    bench_check_status(
        fj_for_each(0, job->n, uneven_body_at_grain, job, FJ_OPTS(.grain = job->variant)));
}

static void run_uneven_serial(bench_job *job)
{
    uneven_body(0, job->n, job);
}

const char *const loop_cost_names[] = {"even", "triangular", "heavy start", "heavy end", "random"};

static uint32_t get_step_count(size_t i, size_t n, loop_cost cost, uint32_t mean)
{
    enum { HEAVY_FACTOR = 100 };
    switch (cost) {
    case COST_TRIANGULAR:
        return (uint32_t)(2 * i * mean / n);
    case COST_HEAVY_START:
        return i <= n / HEAVY_FACTOR ? HEAVY_FACTOR * mean : 0;
    case COST_HEAVY_END:
        return n - 1 - i <= n / HEAVY_FACTOR ? HEAVY_FACTOR * mean : 0;
    case COST_RANDOM:
        return bench_draw_random() % HEAVY_FACTOR
                   ? 0
                   : bench_draw_random() % (2 * HEAVY_FACTOR * mean + 1);
    default:
        return mean;
    }
}

bench_case make_uneven_case(size_t n, loop_cost cost, uint32_t steps)
{
    bench_job job = bench_make_job(FJ_U32, n, 1, (bench_values){BENCH_ALL_EQUAL}, FJ_U32, n);
    for (size_t i = 0; i < n; i++)
        ((uint32_t *)job.in)[i] = get_step_count(i, n, cost, steps);
    return (bench_case){.job = job, .run_libfj = call_uneven, .oracle = run_uneven_serial};
}

#define GRAIN(length) {.run = call_uneven_at_grain, .label = "grain " #length, .variant = (length)}
#define DYNAMIC(length)                                                                            \
    {"libgomp", "uneven_dynamic", .label = "dynamic " #length, .variant = (length)}

BENCH(uneven)
{
    const bench_implementation schedules[] = {
        GRAIN(1),
        GRAIN(8),
        GRAIN(64),
        GRAIN(512),
        GRAIN(4096),
        GRAIN(32768),
        {"libgomp", "uneven_static", .label = "static"},
        {"libgomp", "uneven_guided", .label = "guided"},
        DYNAMIC(1),
        DYNAMIC(64),
        DYNAMIC(512),
    };
    for (loop_cost cost = COST_TRIANGULAR; cost <= COST_RANDOM; cost++)
        if (bench_begin_case("loop/%s costs/1e5", loop_cost_names[cost]))
            run_with_peers(make_uneven_case(100000, cost, 40), schedules, COUNT_OF(schedules), 0.9,
                           1);
}
