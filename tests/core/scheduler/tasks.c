/* Fork, join and submission. */
#include "pool_fixture.h"

TEST(invalid_task_arguments_are_rejected)
{
    fj_task task;
    fj_fork(nullptr, do_nothing, nullptr);
    ck_assert_str_eq(fj_last_error(), "fj_fork: task is NULL");
    fj_fork(&task, nullptr, nullptr);
    ck_assert_int_eq(fj_join(&task), FJ_EINVAL);
    EXPECT_ERROR(fj_join(nullptr), FJ_EINVAL, "fj_join: task is NULL");
    EXPECT_ERROR(fj_join_for(nullptr, 1), FJ_EINVAL, "fj_join_for: task is NULL");
    ck_assert(!fj_unfork(nullptr) && !fj_task_done(nullptr) && !fj_task_cancel(nullptr));
    EXPECT_ERROR(fj_invoke(nullptr, nullptr, nullptr), FJ_EINVAL, "fj_invoke: fn is NULL");
    EXPECT_ERROR(fj_submit(nullptr, &task, nullptr, nullptr), FJ_EINVAL, "fj_submit: fn is NULL");
    ck_assert_int_eq(fj_join(&task), FJ_EINVAL);
    EXPECT_ERROR(fj_managed_block(nullptr, nullptr), FJ_EINVAL, "block is NULL");
    atomic_uint run_count = 0;
    fj_action actions[] = {{increment_counter, &run_count}, {nullptr, nullptr}};
    EXPECT_ERROR(fj_invoke_all(actions, 2, nullptr), FJ_EINVAL, "actions[1].fn is NULL");
    EXPECT_ERROR(fj_invoke_all(nullptr, 1, nullptr), FJ_EINVAL, "actions is NULL");
    EXPECT_ERROR(fj_invoke_all(actions, SIZE_MAX, nullptr), FJ_EINVAL, "PTRDIFF_MAX");
    EXPECT_ERROR(fj_invoke_all(actions, 1, FJ_OPTS(.flags = FJ_WRAP)), FJ_EINVAL, "FJ_WRAP");
    ck_assert_uint_eq(run_count, 0);
}

TEST(join_returns_status_of_its_task_and_siblings_still_run)
{
    fj_task tasks[100];
    for (intptr_t i = 0; i < 100; i++)
        fj_fork(&tasks[i], return_status, INT_TO_POINTER(i));
    for (int i = 0; i < 100; i++) {
        ck_assert_int_eq(fj_join(&tasks[i * 37 % 100]), i * 37 % 100);
        ck_assert(fj_task_done(&tasks[i * 37 % 100]));
    }
    EXPECT_ERROR(fj_join(&tasks[7]), 7, "fj_join: a callback returned 7");
    ck_assert_int_eq(fj_invoke(nullptr, return_status, INT_TO_POINTER(5)), 5);
}

static int dequeue_forked_tasks(void *)
{
    atomic_uint run_count = 0;
    fj_task tasks[20];
    for (size_t i = 0; i < 20; i++)
        fj_fork(&tasks[i], increment_counter, &run_count);
    ck_assert_uint_eq(get_stats(nullptr).tasks, 20);
    ck_assert(fj_unfork(&tasks[19]) && fj_unfork(&tasks[0]) && fj_task_cancel(&tasks[10]));
    ck_assert(fj_task_done(&tasks[10]));
    ck_assert_uint_eq(get_stats(nullptr).tasks, 17);
    ck_assert_uint_eq(run_count, 0);
    for (size_t i = 1; i < 19; i++) {
        ck_assert_int_eq(fj_join(&tasks[i]), i == 10 ? FJ_ECANCELED : FJ_OK);
        ck_assert_uint_eq(run_count, i - (i >= 10));
    }
    ck_assert(!fj_unfork(&tasks[1]) && !fj_task_cancel(&tasks[1]));
    return FJ_OK;
}

TEST(task_is_dequeued_from_any_index)
{
    fj_pool *pool = test_pool(1);
    EXPECT_OK(fj_invoke(pool, dequeue_forked_tasks, nullptr));
    ck_assert_uint_eq(get_stats(pool).size, 0);
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(forks_do_not_allocate_after_first_use)
{
    fj_pool *pool = test_pool(1);
    count_leaves_in_pool(pool, 1);
    size_t initial_bytes = test_allocated_bytes();
    EXPECT(count_leaves_in_pool(pool, 12) == 4096 && test_allocated_bytes() == initial_bytes,
           "a fork allocated memory");
    EXPECT_OK(fj_pool_destroy(pool));
}

/* The owner does not call libfj meanwhile, so thieves must publish its private entries. */
static int fork_and_wait_for_thieves(void *run_count)
{
    fj_task tasks[50];
    for (size_t i = 0; i < 50; i++)
        fj_fork(&tasks[i], increment_counter, run_count);
    WAIT_UNTIL(*(atomic_uint *)run_count == 50);
    for (size_t i = 0; i < 50; i++)
        EXPECT_OK(fj_join(&tasks[i]));
    return FJ_OK;
}

TEST(private_forks_are_stolen_while_owner_computes)
{
    fj_pool *pool = test_pool(2);
    atomic_uint run_count = 0;
    EXPECT_OK(fj_invoke(pool, fork_and_wait_for_thieves, &run_count));
    ck_assert_uint_eq(get_stats(pool).steals, 50);
    EXPECT_OK(fj_pool_destroy(pool));
}

static int signal_and_fork(void *ctx)
{
    latch *release = ctx;
    release->waiter_count++;
    atomic_uint run_count = 0;
    return fork_and_wait_for_thieves(&run_count);
}

TEST(joiner_runs_only_descendants_of_awaited_task)
{
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .max_size = 1);
    latch started = {}, unrelated = {};
    fj_task task;
    EXPECT_OK(fj_submit(pool, &task, signal_and_fork, &started));
    EXPECT_OK(fj_submit(pool, nullptr, wait_on_latch, &unrelated));
    WAIT_UNTIL(started.waiter_count);
    EXPECT_OK(fj_join(&task));
    unrelated.is_open = true;
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(blocked_join_starts_spare_worker_only_for_queued_work)
{
    fj_pool *pool = CREATE_POOL(.parallelism = 2, .keep_alive_ms = 1000000);
    latch release = {};
    fj_task awaited, joiner;
    EXPECT_OK(fj_submit(pool, &awaited, wait_on_latch, &release));
    WAIT_UNTIL(release.waiter_count);
    EXPECT_OK(fj_submit(pool, &joiner, join_task, &awaited));
    WAIT_UNTIL(get_stats(pool).blocked == 1);
    ck_assert_uint_eq(get_stats(pool).size, 2);
    EXPECT_OK(fj_submit(pool, nullptr, open_latch, &release));
    EXPECT_OK(fj_join(&joiner));
    ck_assert_uint_eq(get_stats(pool).size, 3);
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(timed_join_does_not_run_task)
{
    fj_pool *pool = test_pool(1);
    latch release = {};
    fj_task running, queued;
    EXPECT_OK(fj_submit(pool, &running, wait_on_latch, &release));
    EXPECT_OK(fj_submit(pool, &queued, return_status, INT_TO_POINTER(3)));
    WAIT_UNTIL(release.waiter_count);
    EXPECT_ERROR(fj_join_for(&running, 0), FJ_ETIMEDOUT, "fj_join_for: timed out");
    ck_assert_int_eq(fj_join_for(&queued, 5), FJ_ETIMEDOUT);
    ck_assert(!fj_task_done(&running) && !fj_task_cancel(&running));
    ck_assert_int_eq(fj_join(&queued), 3);
    release.is_open = true;
    EXPECT_OK(fj_join_for(&running, FJ_FOREVER));
    EXPECT_OK(fj_pool_destroy(pool));
    ck_assert_int_eq(fj_join_for(&queued, 0), 3);
}

enum { TREE_DEPTH = 17 };

static thread_local unsigned stack_depth;

static int count_tree_leaves(void *depth)
{
    EXPECT(++stack_depth <= TREE_DEPTH + 1, "%u calls are on one stack", stack_depth);
    int leaf_count = 1;
    if (depth) {
        fj_task left, right;
        fj_fork(&left, count_tree_leaves, (void *)((uintptr_t)depth - 1));
        fj_fork(&right, count_tree_leaves, (void *)((uintptr_t)depth - 1));
        leaf_count = fj_join(&right);
        leaf_count += fj_join(&left);
    }
    stack_depth--;
    return leaf_count;
}

TEST_ROUNDS(stack_depth_is_bounded_by_tree_depth, 2)
{
    fj_pool *pool = CREATE_POOL(.parallelism = 4, .async_mode = round);
    ck_assert_int_eq(fj_invoke(pool, count_tree_leaves, INT_TO_POINTER(TREE_DEPTH)),
                     1 << TREE_DEPTH);
    EXPECT_OK(fj_pool_destroy(pool));
}

static int sum_under_mutex(size_t begin, size_t end, void *total)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (size_t i = begin; i < end; i++) {
        pthread_mutex_lock(&mutex);
        *(uint64_t *)total += sum_integers(1000, FJ_OPTS(.grain = 10));
        pthread_mutex_unlock(&mutex);
    }
    return FJ_OK;
}

TEST(mutex_is_held_across_nested_loop)
{
    fj_pool *pool = test_pool(8);
    uint64_t total = 0;
    EXPECT_OK(fj_for_each(0, 100, sum_under_mutex, &total, FJ_OPTS(.pool = pool)));
    ck_assert_uint_eq(total, 50050000);
    EXPECT_OK(fj_pool_destroy(pool));
}

static int wait_for_three_threads(void *arrived_count)
{
    increment_counter(arrived_count);
    WAIT_UNTIL(*(atomic_uint *)arrived_count == 3);
    return FJ_OK;
}

TEST(invoke_all_runs_concurrently_and_stops_at_first_failure)
{
    fj_pool *pool = test_pool(3);
    atomic_uint arrived_count = 0, run_count = 0;
    fj_action concurrent[] = {{wait_for_three_threads, &arrived_count},
                              {wait_for_three_threads, &arrived_count},
                              {wait_for_three_threads, &arrived_count}};
    EXPECT_OK(fj_invoke_all(concurrent, 3, FJ_OPTS(.pool = pool)));
    fj_action failing[] = {{increment_counter, &run_count},
                           {return_status, INT_TO_POINTER(9)},
                           {increment_counter, &run_count}};
    ck_assert_int_eq(fj_invoke_all(failing, 3, FJ_OPTS(.pool = pool, .max_workers = 1)), 9);
    ck_assert_uint_eq(run_count, 1);
    EXPECT_OK(fj_invoke_all(nullptr, 0, nullptr));
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(on_error_gets_unjoined_failures_but_not_cancellations)
{
    atomic_int status_sum = 0;
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .on_error = add_status, .ctx = &status_sum);
    latch release = {};
    fj_cancel token = {};
    fj_task joined, canceled;
    block_workers(pool, &release, 1);
    EXPECT_OK(fj_submit(pool, nullptr, return_status, INT_TO_POINTER(1)));
    EXPECT_OK(fj_submit(pool, &joined, return_status, INT_TO_POINTER(10)));
    EXPECT_OK(fj_submit_cancelable(pool, nullptr, return_status, INT_TO_POINTER(100), &token));
    EXPECT_OK(fj_submit_cancelable(pool, &canceled, return_status, INT_TO_POINTER(1000), &token));
    fj_cancel_request(&token);
    release.is_open = true;
    ck_assert_int_eq(fj_join(&joined), 10);
    ck_assert_int_eq(fj_join(&canceled), FJ_ECANCELED);
    EXPECT_OK(fj_pool_await_quiescence(pool, FJ_FOREVER));
    fj_cancel_reset(&token);
    EXPECT_OK(fj_submit_cancelable(pool, nullptr, return_status, INT_TO_POINTER(2), &token));
    EXPECT_OK(fj_pool_destroy(pool));
    ck_assert_int_eq(status_sum, 3);
}

TEST(default_on_error_prints_one_line)
{
    begin_stderr_capture();
    EXPECT_OK(fj_submit(nullptr, nullptr, return_status, INT_TO_POINTER(42)));
    EXPECT_OK(fj_pool_await_quiescence(nullptr, FJ_FOREVER));
    ck_assert_str_eq(end_stderr_capture(),
                     "libfj: a task that is never joined failed with 42 (stopped by a callback)\n");
}
