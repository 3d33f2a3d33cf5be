/* An external thread that forks acquires a work queue and a permit, and must release both. */
#include "core/scheduler/permit.h"
#include "pool_fixture.h"

static unsigned count_external_permits(void)
{
    return fj_get_thread_counts(fj_common_pool()).external;
}

static void fork_and_poll(fj_task *task)
{
    EXPECT_OK(fj_common_pool_configure(&(fj_pool_config){.parallelism = 2}));
    fj_fork(task, do_nothing, nullptr);
    WAIT_UNTIL(fj_task_done(task));
}

TEST(permit_is_held_from_first_fork_to_last_join)
{
    fj_task first, second;
    EXPECT_OK(fj_common_pool_configure(&(fj_pool_config){.parallelism = 1}));
    fj_fork(&first, do_nothing, nullptr);
    fj_fork(&second, do_nothing, nullptr);
    EXPECT_OK(fj_join(&second));
    ck_assert_uint_eq(count_external_permits(), 1);
    EXPECT_OK(fj_join(&first));
    ck_assert_uint_eq(count_external_permits(), 0);
}

TEST(polling_releases_permit)
{
    EXPECT_OK(fj_common_pool_configure(&(fj_pool_config){.parallelism = 1}));
    fj_task tasks[3];
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        fj_fork(&tasks[i], do_nothing, nullptr);
        WAIT_UNTIL(fj_task_done(&tasks[i]));
        ck_assert_uint_eq(count_external_permits(), 0);
    }
}

TEST(permit_is_released_when_all_forks_are_stolen)
{
    EXPECT_OK(fj_common_pool_configure(&(fj_pool_config){.parallelism = 2}));
    static fj_task task;
    fj_fork(&task, do_nothing, nullptr);
    WAIT_UNTIL(count_external_permits() == 0);
    EXPECT_OK(fj_join(&task));
    ck_assert_uint_eq(count_external_permits(), 0);
}

TEST_ROUNDS(join_inside_another_pool_releases_permit, 2)
{
    fj_task task;
    fj_pool *pool = test_pool(1);
    if (round) {
        fork_and_poll(&task);
    } else {
        EXPECT_OK(fj_common_pool_configure(&(fj_pool_config){.parallelism = 1}));
        fj_fork(&task, do_nothing, nullptr);
    }
    EXPECT_OK(fj_invoke(pool, join_task, &task));
    ck_assert_uint_eq(count_external_permits(), 0);
    EXPECT_OK(fj_pool_destroy(pool));
}

static void *fork_and_exit(void *task)
{
    fj_fork(task, return_status, INT_TO_POINTER(4));
    return nullptr;
}

TEST(forks_of_exited_thread_are_run_by_workers)
{
    EXPECT_OK(fj_common_pool_configure(&(fj_pool_config){.parallelism = 1}));
    fj_task task;
    join_thread(start_thread(fork_and_exit, &task));
    ck_assert_uint_eq(count_external_permits(), 0);
    WAIT_UNTIL(fj_task_done(&task));
    ck_assert_int_eq(fj_join(&task), 4);
}

static int fork_without_joining(void *task)
{
    fj_fork(task, return_status, INT_TO_POINTER(4));
    return FJ_OK;
}

TEST(released_queue_is_reused_once_empty)
{
    fj_pool *pool = test_pool(1);
    latch release = {};
    block_workers(pool, &release, 1);
    fj_task tasks[2];
    for (int repetition = 0; repetition < 10; repetition++) {
        EXPECT_OK(fj_invoke(pool, fork_without_joining, &tasks[0]));
        EXPECT_OK(fj_invoke(pool, fork_without_joining, &tasks[1]));
        ck_assert(fj_join(&tasks[0]) == 4 && fj_join(&tasks[1]) == 4);
    }
    ck_assert_uint_eq(fj_get_queue_count(&pool->external_queues), 3);
    release.is_open = true;
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST_ROUNDS(awaiting_quiescence_runs_unjoined_forks, 2)
{
    atomic_int thread_quota = round;
    EXPECT_OK(fj_common_pool_configure(&(fj_pool_config){
        .parallelism = 1, .start_thread = start_thread_with_quota, .ctx = &thread_quota}));
    fj_task task;
    fj_fork(&task, return_status, INT_TO_POINTER(4));
    EXPECT_OK(fj_pool_await_quiescence(nullptr, FJ_FOREVER));
    ck_assert(fj_task_done(&task));
    ck_assert_int_eq(fj_join(&task), 4);
    ck_assert_uint_eq(count_external_permits(), 0);
}
