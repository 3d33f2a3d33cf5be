/* fj_pool_stats(), fj_pool_format() and fj_pool_dump(). */
#include "pool_fixture.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static int lock_and_unlock(void *started_count)
{
    increment_counter(started_count);
    pthread_mutex_lock(&mutex);
    return pthread_mutex_unlock(&mutex);
}

static void expect_dump_contains(const fj_pool *pool, const char *substring)
{
    char text[1024];
    ck_assert_int_eq(fj_pool_dump(pool, text, sizeof text), (int)strlen(text));
    EXPECT(strstr(text, substring), "'%s' lacks '%s'", text, substring);
}

static void require_thread_states(void)
{
    if (is_emulated())
        test_skip("qemu-user's /proc does not report the state of each thread");
}

TEST(workers_waiting_on_mutex_are_active_but_not_running)
{
    require_thread_states();
    fj_pool *pool = CREATE_POOL(.parallelism = 2, .name = "stuck");
    atomic_uint started_count = 0;
    pthread_mutex_lock(&mutex);
    for (int i = 0; i < 7; i++)
        EXPECT_OK(fj_submit(pool, nullptr, lock_and_unlock, &started_count));
    WAIT_UNTIL(started_count == 2 && get_stats(pool).running == 0);
    char line[200];
    fj_pool_format(pool, line, sizeof line);
    ck_assert_str_eq(line, "stuck [running]: parallelism 2, size 2, active 2, running 0, steals 2, "
                           "tasks 0, submissions 5");
    expect_dump_contains(pool, "\n  worker 1: thread ");
    expect_dump_contains(pool, ", any cpu, stalled, queue 0, in its task for ");
    pthread_mutex_unlock(&mutex);
    EXPECT_OK(fj_pool_destroy(pool));
}

static int fork_and_spin(void *ctx)
{
    latch *release = ctx;
    fj_task task;
    fj_fork(&task, do_nothing, nullptr);
    release->waiter_count++;
    for (uint64_t deadline = fj_get_deadline(100000); !release->is_open; fj_cpu_relax())
        EXPECT(fj_get_monotonic_ns() < deadline, "timed out waiting for the latch");
    return fj_join(&task);
}

TEST(dump_distinguishes_running_blocked_and_idle_workers)
{
    require_thread_states();
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .core_size = 2);
    latch release = {};
    EXPECT_OK(fj_submit(pool, nullptr, block_on_latch, &release));
    EXPECT_OK(fj_submit(pool, nullptr, fork_and_spin, &release));
    WAIT_UNTIL(release.waiter_count == 2);
    fj_stats stats = get_stats(pool);
    ck_assert(stats.active == 2 && stats.blocked == 1 && stats.tasks == 1 && stats.pinned == 0);
    expect_dump_contains(pool, "blocked, queue 0, in its task");
    /* Under a sanitizer, even a loop on an atomic can sleep for a moment. */
    char text[1024];
    WAIT_UNTIL(fj_pool_dump(pool, text, sizeof text) > 0 &&
               strstr(text, "running, queue 1, in its task"));
    release.is_open = true;
    EXPECT_OK(fj_pool_await_quiescence(pool, FJ_FOREVER));
    expect_dump_contains(pool, "idle, queue 0\n");
    expect_dump_contains(pool, "active 0, running 0");
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(text_is_truncated_as_by_snprintf)
{
    fj_pool *pool = CREATE_POOL(.name = "two\nlines");
    char complete[200], truncated[8] = "unused";
    int length = fj_pool_format(pool, complete, sizeof complete);
    ck_assert_int_eq(length, (int)strlen(complete));
    ck_assert_int_eq(fj_pool_format(pool, nullptr, 0), length);
    ck_assert_int_eq(fj_pool_format(pool, truncated, 0), length);
    ck_assert_str_eq(truncated, "unused");
    ck_assert_int_eq(fj_pool_format(pool, truncated, sizeof truncated), length);
    ck_assert_str_eq(truncated, "two?lin");
    EXPECT_ERROR(fj_pool_stats(pool, nullptr), FJ_EINVAL, "stats is NULL");
    EXPECT_OK(fj_pool_shutdown(pool));
    expect_dump_contains(pool, "[terminated]");
    EXPECT_OK(fj_pool_destroy(pool));
}
