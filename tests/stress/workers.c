/* Stress scenarios for workers that park, expire, block or fail to start. */
#include "stress.h"

static int fork_and_poll(void *ctx)
{
    fj_task task;
    fj_fork(&task, increment_counter, ctx);
    WAIT_UNTIL(fj_task_done(&task));
    return fj_join(&task);
}

/* No thread helps or signals again, so one lost wake-up hangs. */
SCENARIO(work_arrives_while_workers_park)
{
    fj_pool_config config = get_random_config();
    config.max_size = test_below(2) ? config.parallelism : 0;
    fj_pool *pool = create_monitored_pool(config);
    atomic_uint run_count = 0;
    for (unsigned task_count = 1; task_count <= 100; task_count++) {
        if (test_below(4) == 0)
            EXPECT_OK(fj_invoke(pool, fork_and_poll, &run_count));
        else
            EXPECT_OK(fj_submit(pool, nullptr, test_below(4) ? increment_counter : fork_and_poll,
                                &run_count));
        for (fj_spin_wait spin = {}; run_count != task_count && fj_continue_spinning(&spin, 1);)
            continue;
        WAIT_UNTIL(run_count == task_count);
        /* Near the end of a worker's spin, or of a keep_alive_ms of 1. */
        spin_for(test_below(3 * FJ_SPIN_NS) + (test_below(8) ? 0 : FJ_MS));
    }
    EXPECT_OK(fj_pool_await_quiescence(pool, FJ_FOREVER));
    uint64_t wakeups = get_stats(pool).wakeups;
    fj_sleep_ns(2 * FJ_MS);
    EXPECT_OK(fj_pool_await_quiescence(pool, 0));
    EXPECT(get_stats(pool).wakeups == wakeups, "an idle pool woke a worker");
    destroy_monitored_pool(pool);
}

typedef struct blocking_tasks {
    latch release;
    atomic_uint rejected_count;
} blocking_tasks;

static int block_or_count_rejection(void *ctx)
{
    blocking_tasks *shared = ctx;
    shared->rejected_count += block_on_latch(&shared->release) == FJ_EREJECTED;
    return FJ_OK;
}

SCENARIO(blocking_tasks_saturate_pool)
{
    enum { TASK_COUNT = 40 };
    fj_pool_config config = get_random_config();
    config.max_size = config.parallelism + (unsigned)test_below(8);
    fj_pool *pool = create_monitored_pool(config);
    blocking_tasks shared = {};
    for (int i = 0; i < TASK_COUNT; i++)
        EXPECT_OK(fj_submit(pool, nullptr, block_or_count_rejection, &shared));
    WAIT_UNTIL(shared.release.waiter_count + shared.rejected_count == TASK_COUNT);
    EXPECT(shared.release.waiter_count == config.max_size - 1, "%u of %u workers blocked",
           (unsigned)shared.release.waiter_count, config.max_size);
    EXPECT(count_leaves_in_pool(pool, 8) == 256, "wrong leaf count");
    shared.release.is_open = true;
    destroy_monitored_pool(pool);
}

/* Each call either does all of its work or returns FJ_ENOMEM. */
static void queue_every_kind_of_work(fj_pool *pool, atomic_uint *run_count,
                                     unsigned *expected_count)
{
    EXPECT(count_leaves_in_pool(pool, 7) == 128, "wrong leaf count");
    EXPECT(sum_integers(1000, FJ_OPTS(.pool = pool, .grain = 10)) == 500500, "wrong sum");
    fj_task task;
    int status = fj_submit(pool, &task, increment_counter, run_count);
    EXPECT(fj_join(&task) == status, "fj_join() disagrees with fj_submit()");
    *expected_count += status == FJ_OK;
    *expected_count += fj_submit(pool, nullptr, increment_counter, run_count) == FJ_OK;

    atomic_uint spawned_count = 0;
    fj_scope scope;
    fj_scope_begin(&scope, FJ_OPTS(.pool = pool));
    for (int i = 0; i < 4; i++)
        fj_spawn(&scope, increment_counter, &spawned_count);
    status = fj_scope_end(&scope);
    EXPECT(status == FJ_OK ? spawned_count == 4 : status == FJ_ENOMEM, "fj_scope_end() returned %d",
           status);
}

SCENARIO(thread_creation_fails)
{
    atomic_int thread_quota = (int)test_below(4);
    fj_pool_config config = get_random_config();
    config.start_thread = start_thread_with_quota;
    config.ctx = &thread_quota;
    fj_pool *pool = create_monitored_pool(config);
    atomic_uint run_count = 0;
    unsigned expected_count = 0;
    for (int i = 0; i < 5; i++) {
        queue_every_kind_of_work(pool, &run_count, &expected_count);
        WAIT_UNTIL(run_count == expected_count);
        fj_sleep_ns(test_below(2 * FJ_MS));
    }
    destroy_monitored_pool(pool);
    EXPECT(run_count == 10, "%u of 10 submissions ran", (unsigned)run_count);
}

SCENARIO(each_allocation_fails)
{
    fj_pool_config config = get_random_config();
    bool is_permanent = test_below(2), has_failed = true;
    for (size_t success_count = 0; has_failed; success_count++) {
        atomic_uint run_count = 0;
        unsigned expected_count = 0;
        fj_pool *pool = nullptr;
        test_fail_allocation(success_count, is_permanent);
        int status = fj_pool_create(&pool, &config);
        if (status == FJ_OK)
            queue_every_kind_of_work(pool, &run_count, &expected_count);
        EXPECT_OK(fj_pool_destroy(pool));
        has_failed = test_restore_allocation();
        EXPECT(status == FJ_OK || status == FJ_ENOMEM, "fj_pool_create() returned %d", status);
        EXPECT(run_count == expected_count, "%u of %u submissions ran", (unsigned)run_count,
               expected_count);
    }
}
