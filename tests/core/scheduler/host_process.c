/* Effects on the host process: exit(), dlclose(), signals, system-call filters and idle wake-ups.
 */
#include <dlfcn.h>
#include <signal.h>

#include "mock_kernel.h"

static void start_every_worker(fj_pool *pool)
{
    latch release = {};
    block_workers(pool, &release, get_stats(pool).parallelism);
    release.is_open = true;
    EXPECT_OK(fj_pool_await_quiescence(pool, FJ_FOREVER));
}

static int exit_with_busy_workers(void *exits_in_task)
{
    static latch release;
    if (exits_in_task)
        return run_on_worker(nullptr, exit_with_busy_workers, nullptr);
    block_workers(test_pool(2), &release, 2);
    exit(17);
}

TEST_ROUNDS(exit_does_not_wait_for_workers, 2)
{
    require_fork_with_threads();
    ck_assert_int_eq(run_in_child(exit_with_busy_workers, INT_TO_POINTER(round)), 17);
}

static atomic_bool is_worker_stopping;

static void stop_slowly(unsigned, void *)
{
    is_worker_stopping = true;
    fj_sleep_ns(200 * FJ_MS);
}

/* ThreadSanitizer waits for a second after the destructors, and then fails a process in which an
 * ended thread is neither joined nor detached. */
TEST(worker_that_ends_during_exit_is_not_leaked)
{
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .keep_alive_ms = 1, .on_stop = stop_slowly);
    EXPECT_OK(fj_submit(pool, nullptr, do_nothing, nullptr));
    WAIT_UNTIL(is_worker_stopping);
}

static int exit_main_thread(void *)
{
    fj_submit(CREATE_POOL(.keep_alive_ms = 1), nullptr, do_nothing, nullptr);
    pthread_exit(nullptr);
}

TEST(idle_workers_do_not_keep_process_alive)
{
    require_fork_with_threads();
    if (has_address_sanitizer())
        test_skip("memory that only the main thread's stack references is reported as leaked");
    ck_assert_int_eq(run_in_child(exit_main_thread, nullptr), 0);
}

/* With the shared library, dlclose() unmaps the plug-in's tasks, so none may stay queued. */
static int run_plugin_and_exit(void *is_static)
{
    int status = run_plugin(is_static ? STATIC_PLUGIN : SHARED_PLUGIN, is_static ? 20 : 0);
    fj_sleep_ns(FJ_MS);
    exit(status);
}

TEST_ROUNDS(plugin_is_closed_while_its_workers_run, 2)
{
    if (is_emulated())
        test_skip("a fork() child cannot start threads under qemu");
    size_t trial_count = has_thread_sanitizer() || has_address_sanitizer() ? 3 : test_trials(200);
    for (size_t trial = 0; trial < trial_count; trial++)
        ck_assert_int_eq(run_in_child(run_plugin_and_exit, INT_TO_POINTER(round)), 0);
}

static int open_close_and_fork(void *)
{
    void *plugin = dlopen(STATIC_PLUGIN, RTLD_NOW);
    return !plugin || dlclose(plugin) || run_in_child(do_nothing, nullptr);
}

TEST(printing_stats_in_dlclose_leaves_no_fork_handler)
{
    setenv("FJ_STATS", "1", 1);
    begin_stderr_capture();
    int status = run_in_child(open_close_and_fork, nullptr);
    const char *text = end_stderr_capture();
    unsetenv("FJ_STATS");
    EXPECT(status == 0 && strstr(text, "size 0"), "status %d, stderr '%s'", status, text);
}

static int is_signal_blocked(void *signal_number)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    return sigismember(&mask, (int)(intptr_t)signal_number);
}

static int is_signal_blocked_in_child(void *signal_number)
{
    return run_in_child(is_signal_blocked, signal_number);
}

TEST(workers_block_asynchronous_signals)
{
    fj_pool *pool = CREATE_POOL(.parallelism = 4, .core_size = 4);
    start_every_worker(pool);
    ck_assert(!is_signal_blocked(INT_TO_POINTER(SIGUSR1)));
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &mask, nullptr);
    kill(getpid(), SIGUSR1);
    start_every_worker(pool);
    ck_assert_int_eq(sigtimedwait(&mask, nullptr, &(struct timespec){}), SIGUSR1);
    ck_assert_int_eq(run_on_worker(pool, is_signal_blocked, INT_TO_POINTER(SIGINT)), 1);
    ck_assert_int_eq(run_on_worker(pool, is_signal_blocked, INT_TO_POINTER(SIGSEGV)), 0);
    ck_assert_int_eq(run_on_worker(pool, is_signal_blocked_in_child, INT_TO_POINTER(SIGINT)), 0);
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(idle_core_workers_sleep_without_timeout)
{
    fj_pool *pool = CREATE_POOL(.parallelism = 64, .core_size = 64, .max_size = 64);
    start_every_worker(pool);
    WAIT_UNTIL(get_untimed_waiter_count() == 64);
    uint64_t initial_wakeup_count = get_stats(pool).wakeups;
    EXPECT_OK(run_on_worker(pool, do_nothing, nullptr));
    ck_assert_uint_eq(get_stats(pool).wakeups - initial_wakeup_count, 1);
    EXPECT_OK(fj_pool_destroy(pool));
}

/* ---- membarrier() ---- */

enum { FORK_COUNT = 32 };

static latch busy_workers;

static void *cancel_on_other_thread(void *task)
{
    ck_assert(fj_task_cancel(task));
    return nullptr;
}

/* The owner does not touch its deque while another thread needs its private entries. */
static int fork_and_deny_membarrier(void *cancels_newest)
{
    for (int repetition = 0; repetition < 20; repetition++) {
        fj_task tasks[FORK_COUNT];
        atomic_uint run_count = 0;
        bool is_canceled = cancels_newest && repetition == 0;
        for (size_t i = 0; i < FORK_COUNT; i++)
            fj_fork(&tasks[i], increment_counter, &run_count);
        deny_membarrier();
        if (is_canceled)
            join_thread(start_thread(cancel_on_other_thread, &tasks[FORK_COUNT - 1]));
        busy_workers.is_open = true;
        WAIT_UNTIL(run_count + is_canceled == FORK_COUNT);
        for (size_t i = 0; i < FORK_COUNT; i++)
            EXPECT(fj_join(&tasks[i]) ==
                       (is_canceled && i == FORK_COUNT - 1 ? FJ_ECANCELED : FJ_OK),
                   "task %zu has the wrong status", i);
    }
    return FJ_OK;
}

TEST_ROUNDS(private_forks_are_stolen_after_membarrier_is_denied, 2)
{
    fj_pool *pool = test_pool(2);
    block_workers(pool, &busy_workers, 2);
    EXPECT_OK(fj_invoke(pool, fork_and_deny_membarrier, INT_TO_POINTER(round)));
    ck_assert_uint_eq(count_leaves_in_pool(pool, 12), 4096);
    check_and_destroy_pool(pool);
    if (get_denied_membarrier_count() == 0)
        test_skip("deques have no private part here");
    /* Once for each deque that existed: the caller's and two workers'. */
    ck_assert_uint_le(get_denied_membarrier_count(), 3);
}

static int fork_tasks_and_destroy_pool(void *pool)
{
    return fj_invoke(pool, fork_and_deny_membarrier, nullptr) || fj_pool_destroy(pool);
}

TEST(forks_are_stolen_in_child_that_cannot_register_membarrier)
{
    require_fork_with_threads();
    fj_pool *pool = test_pool(2);
    ck_assert_uint_eq(count_leaves_in_pool(pool, 8), 256);
    EXPECT_OK(fj_pool_await_quiescence(pool, FJ_FOREVER));
    deny_membarrier();
    ck_assert_int_eq(run_in_child(fork_tasks_and_destroy_pool, pool), 0);
    EXPECT_OK(fj_pool_destroy(pool));
}
