/* Cases for tasks: forks without a serial cutoff, submissions, blocking and an idle pool. */
#include <pthread.h>
#include <stdatomic.h>

#include "harness/bench.h"
#include "peers/task_workloads.h"

static uint64_t *get_result(const bench_job *job)
{
    return job->out;
}

static bench_job make_count_job(size_t n)
{
    return (bench_job){
        .n = n, .out_type = FJ_U64, .out = bench_alloc(1, 8), .out_size = sizeof(uint64_t)};
}

static uint64_t fib(uint64_t n);

static int fib_task(void *number)
{
    *(uint64_t *)number = fib(*(uint64_t *)number);
    return 0;
}

static uint64_t fib(uint64_t n)
{
    if (n < 2)
        return n;
    uint64_t second = n - 2;
    fj_task task;
    fj_fork(&task, fib_task, &second);
    uint64_t first = fib(n - 1);
    if (fj_unfork(&task))
        return first + fib(n - 2);
    fj_join(&task);
    return first + second;
}

static void call_fib(bench_job *job)
{
    *get_result(job) = fib(job->n);
}

static void call_fib_one_thread(bench_job *job)
{
    *get_result(job) = job->n;
    bench_check_status(fj_invoke(job->ctx, fib_task, job->out));
}

static bool check_fib_32(const bench_job *job)
{
    return *get_result(job) == 2178309;
}

BENCH(fibonacci)
{
    fj_pool *one_thread_pool;
    bench_check_status(fj_pool_create(&one_thread_pool, &(fj_pool_config){.parallelism = 1}));
    for (int threads = 1; threads <= 2; threads++) {
        if (!bench_begin_case("task/fib32/%s", threads == 1 ? "one thread" : "all threads"))
            continue;
        bench_case benchmark = {
            .job = make_count_job(32),
            .run_libfj = call_fib,
            .check = check_fib_32,
            .peers = {{.run = call_fib_one_thread, .label = "libfj, one thread"},
                      {"rayon", "fib", .is_informational = true}},
            .min_speedup = 1.8,
            .target_speedup = 1.95};
        benchmark.job.ctx = one_thread_pool;
        if (threads == 1) {
            benchmark.run_libfj = call_fib_one_thread;
            benchmark.peers[0] = (bench_implementation){"rayon", "fib", .variant = 1};
            benchmark.peers[1] =
                (bench_implementation){"java", "Tasks.fib", .is_informational = true, .variant = 1};
            benchmark.min_speedup = 1.6;
            benchmark.target_speedup = 3;
        }
        bench_run_case(&benchmark);
    }
    bench_check_status(fj_pool_destroy(one_thread_pool));
}

/* Defines KIND_walk(), which forks at every node of that kind of tree. */
#define DEFINE_WALK(kind)                                                                          \
    typedef struct kind##_subtree {                                                                \
        kind node;                                                                                 \
        uint64_t value;                                                                            \
    } kind##_subtree;                                                                              \
    static uint64_t kind##_walk(kind node);                                                        \
    static int kind##_task(void *ctx)                                                              \
    {                                                                                              \
        kind##_subtree *subtree = ctx;                                                             \
        subtree->value = kind##_walk(subtree->node);                                               \
        return 0;                                                                                  \
    }                                                                                              \
    static uint64_t kind##_walk(kind node)                                                         \
    {                                                                                              \
        kind left;                                                                                 \
        kind##_subtree right;                                                                      \
        uint64_t value;                                                                            \
        if (!kind##_split(node, &left, &right.node, &value))                                       \
            return value;                                                                          \
        fj_task task;                                                                              \
        fj_fork(&task, kind##_task, &right);                                                       \
        value = kind##_walk(left);                                                                 \
        if (fj_unfork(&task))                                                                      \
            return value + kind##_walk(right.node);                                                \
        fj_join(&task);                                                                            \
        return value + right.value;                                                                \
    }

DEFINE_WALK(queens)
DEFINE_WALK(unbalanced)

static void call_queens(bench_job *job)
{
    *get_result(job) = queens_walk(make_queens_root(job->n));
}

static bool check_queens_12(const bench_job *job)
{
    return *get_result(job) == 14200;
}

static void call_unbalanced(bench_job *job)
{
    *get_result(job) = unbalanced_walk(make_unbalanced_root(job->n));
}

static uint64_t sum_unbalanced_serial(unbalanced tree)
{
    unbalanced left, right;
    uint64_t value;
    return unbalanced_split(tree, &left, &right, &value)
               ? sum_unbalanced_serial(left) + sum_unbalanced_serial(right)
               : value;
}

static void walk_unbalanced_serial(bench_job *job)
{
    *get_result(job) = sum_unbalanced_serial(make_unbalanced_root(job->n));
}

#define TREE_PEERS(name)                                                                           \
    {                                                                                              \
        {"rayon", name}, {"tbb", name}, OPENMP(name),                                              \
        {                                                                                          \
            "serial", name, .is_informational = true                                               \
        }                                                                                          \
    }

BENCH(trees)
{
    if (bench_begin_case("task/queens12"))
        bench_run_case(&(bench_case){.job = make_count_job(12),
                                     .run_libfj = call_queens,
                                     .check = check_queens_12,
                                     .peers = TREE_PEERS("count_queens"),
                                     .min_speedup = 1,
                                     .target_speedup = 2});
    if (bench_begin_case("task/unbalanced tree/1e6"))
        bench_run_case(&(bench_case){.job = make_count_job(1000000),
                                     .run_libfj = call_unbalanced,
                                     .oracle = walk_unbalanced_serial,
                                     .peers = TREE_PEERS("walk_unbalanced"),
                                     .min_speedup = 1,
                                     .target_speedup = 2});
}

/* One counter per submitter, so that the tasks do the minimum work that can be verified. */
typedef struct task_counter {
    alignas(128) _Atomic uint64_t completed_count;
    size_t expected_count;
} task_counter;

static int count_task(void *counter)
{
    ((task_counter *)counter)->completed_count++;
    return 0;
}

static void *submit_tasks(void *counter)
{
    for (size_t left = ((task_counter *)counter)->expected_count; left != 0; left--)
        bench_check_status(fj_submit(nullptr, nullptr, count_task, counter));
    return nullptr;
}

static void call_submit(bench_job *job)
{
    size_t count = (size_t)job->args[0];
    pthread_t submitters[SUBMITTER_COUNT];
    task_counter counters[SUBMITTER_COUNT];
    for (size_t i = 0; i < count; i++) {
        counters[i] = (task_counter){.expected_count = job->n / count};
        if (pthread_create(&submitters[i], nullptr, submit_tasks, &counters[i]) != 0)
            bench_fail("pthread_create() failed for submitter %zu", i);
    }
    *get_result(job) = 0;
    for (size_t i = 0; i < count; i++) {
        pthread_join(submitters[i], nullptr);
        while (counters[i].completed_count != counters[i].expected_count)
            bench_sleep_ns(1e5);
        *get_result(job) += counters[i].completed_count;
    }
}

static bool check_task_count(const bench_job *job)
{
    return *get_result(job) == job->n;
}

static int sleep_100_ms(void *ctx)
{
    bench_sleep_ns(1e8);
    return count_task(ctx);
}

static int block_per_index(size_t begin, size_t end, void *ctx)
{
    int status = FJ_OK;
    for (size_t i = begin; i < end && status == FJ_OK; i++)
        status = fj_managed_block(sleep_100_ms, ctx);
    return status;
}

/* Uses a temporary pool, so that each call starts spare workers and none outlives the case. */
static void call_blocking(bench_job *job)
{
    fj_pool *pool;
    task_counter counter = {};
    bench_check_status(fj_pool_create(&pool, nullptr));
    bench_check_status(fj_for_each(0, job->n, block_per_index, &counter, FJ_OPTS(.pool = pool)));
    bench_check_status(fj_pool_destroy(pool));
    *get_result(job) = counter.completed_count;
}

static void measure_idle_second(bench_job *job)
{
    call_fib(job);
    double before = bench_get_cpu_ns();
    bench_sleep_ns(1e9);
    job->self_timed_ns += bench_get_cpu_ns() - before;
}

BENCH(pools)
{
    for (int submitters = SUBMITTER_COUNT; submitters; submitters /= SUBMITTER_COUNT) {
        if (!bench_begin_case("task/submit from %s/1e6", submitters > 1 ? "4 threads" : "1 thread"))
            continue;
        bench_case benchmark = {.job = make_count_job(1000000),
                                .run_libfj = call_submit,
                                .check = check_task_count,
                                .peers = {{"tbb", "submit"}, {"java", "Tasks.submit"}},
                                .min_speedup = 1,
                                .target_speedup = 2};
        benchmark.job.args[0] = submitters;
        bench_run_case(&benchmark);
    }
    if (bench_begin_case("task/64 managed blocks of 100 ms"))
        bench_run_case(&(bench_case){.job = make_count_job(64),
                                     .run_libfj = call_blocking,
                                     .check = check_task_count,
                                     .min_speedup = 1,
                                     .min_allowance_ns = 2e8,
                                     .target_speedup = 1,
                                     .target_allowance_ns = 1.2e8});
    if (bench_begin_case("task/CPU time in an idle second"))
        bench_run_case(&(bench_case){.job = make_count_job(32),
                                     .run_libfj = measure_idle_second,
                                     .check = check_fib_32,
                                     .metric = BENCH_SELF_TIMED,
                                     .call_count = 1,
                                     .min_speedup = 1,
                                     .min_allowance_ns = 2e6,
                                     .target_speedup = 1,
                                     .target_allowance_ns = 2e5});
}
