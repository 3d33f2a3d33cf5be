/* Trace files, as a strict JSON parser reads them. */
#include "test.h"

#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static char path[64];

static void start_trace(size_t events_per_thread)
{
    snprintf(path, sizeof path, "%s/fj-trace-XXXXXX", P_tmpdir);
    close(mkstemp(path));
    EXPECT_OK(fj_trace_start(path, events_per_thread));
}

static int run_program(char *const *arguments, char *const *environment)
{
    pid_t child;
    int status;
    ck_assert_int_eq(posix_spawnp(&child, arguments[0], nullptr, nullptr, arguments, environment),
                     0);
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return status;
}

/* Stops the trace and evaluates `condition`, a Python expression over `trace` and `events`. */
static void expect_trace(const char *condition)
{
    EXPECT_OK(fj_trace_stop());
    char script[1024];
    snprintf(script, sizeof script,
             "import json, sys\n"
             "trace = json.load(open(sys.argv[1], encoding='utf-8'))\n"
             "events = lambda kind: [e for e in trace['traceEvents'] if e.get('cat', e['name']) == "
             "kind]\n"
             "assert %s, trace",
             condition);
    int status = run_program((char *[]){(char[]){"python3"}, (char[]){"-c"}, script, path, nullptr},
                             environ);
    unlink(path);
    EXPECT(status == 0, "the trace is invalid JSON, or violates: %s", condition);
}

static int do_nothing(size_t begin, size_t end, void *ctx)
{
    (void)begin, (void)end, (void)ctx;
    return 0;
}

static int wait_at_barrier(void *barrier)
{
    pthread_barrier_wait(barrier);
    return 0;
}

static int block_at_barrier(void *barrier)
{
    return fj_managed_block(wait_at_barrier, barrier);
}

/* Returns once a worker has run a task, blocked in it, and gone to sleep. */
static void run_blocking_task(const char *pool_name)
{
    fj_pool *pool;
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, nullptr, 2);
    EXPECT_OK(fj_pool_create(&pool, &(fj_pool_config){.parallelism = 1, .name = pool_name}));
    EXPECT_OK(fj_submit(pool, nullptr, block_at_barrier, &barrier));
    wait_at_barrier(&barrier);
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(trace_records_every_event_kind)
{
    start_trace(0);
    EXPECT_OK(fj_for_each(10, 110, do_nothing, nullptr, FJ_OPTS(.grain = 10)));
    run_blocking_task("io");
    expect_trace("sorted(e['args']['begin'] for e in events('leaf')) == list(range(10, 110, 10))"
                 " and events('leaf')[0]['name'] == 'fj_for_each'"
                 " and all(events(kind) for kind in ('task', 'steal', 'sleep', 'block'))"
                 " and trace['otherData']['dropped_events'] == 0");
}

TEST(thread_names_are_escaped)
{
    start_trace(0);
    run_blocking_task("\"\\\n\x01\xc3\xa9\xff\xed\xa0\x80");
    expect_trace("'\"\\\\\\n\\x01\\xe9\\xff\\xed\\xa0\\x80-0' in"
                 " [e['args']['name'] for e in events('thread_name')]");
}

TEST(dropped_events_are_counted_and_a_second_trace_starts_empty)
{
    for (int trace = 0; trace < 2; trace++) {
        start_trace(30);
        EXPECT_OK(fj_for_each(0, 100, do_nothing, nullptr, FJ_OPTS(.grain = 1, .max_workers = 1)));
        expect_trace("len(events('leaf')) == 30 and trace['otherData']['dropped_events'] == 70");
    }
}

TEST(forked_child_does_not_write_to_parent_trace)
{
    start_trace(0);
    EXPECT_OK(fj_for_each(0, 5, do_nothing, nullptr, FJ_OPTS(.grain = 1, .max_workers = 1)));
    pid_t child = fork();
    if (child == 0)
        exit(fj_for_each(0, 5, do_nothing, nullptr, FJ_OPTS(.max_workers = 1)));
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    expect_trace("len(events('leaf')) == 5");
}

TEST(second_process_appends_its_pid_to_the_path)
{
    start_trace(0);
    pid_t child = fork();
    if (child == 0)
        _exit(fj_trace_start(path, 0) || fj_for_each(0, 1, do_nothing, nullptr, nullptr) ||
              fj_trace_stop());
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    expect_trace("not events('leaf')");
    snprintf(path + strlen(path), sizeof path - strlen(path), ".%d", child);
    ck_assert_int_eq(unlink(path), 0);
}

TEST(trace_errors_are_reported_and_do_not_fail_calls)
{
    EXPECT_ERROR(fj_trace_stop(), FJ_EINVAL, "no trace is running");
    EXPECT_ERROR(fj_trace_start(nullptr, 0), FJ_EINVAL, "path is NULL");
    EXPECT_ERROR(fj_trace_start("/no/such/directory/trace.json", 0), FJ_EINVAL, "No such file");
    EXPECT_OK(fj_trace_start("/dev/full", 0));
    EXPECT_ERROR(fj_trace_start("/dev/null", 0), FJ_EINVAL, "already running");
    EXPECT_OK(fj_for_each(0, 100, do_nothing, nullptr, nullptr));
    EXPECT_ERROR(fj_trace_stop(), FJ_EINVAL, "No space left");
}
