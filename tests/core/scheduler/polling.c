/* A thread that polls, waits for its turn or holds a scope open does not keep tasks from starting.
 */
#include "entry_points.h"

enum { BY_TASK_DONE, BY_ZERO_TIMEOUT, BY_SHORT_TIMEOUT, POLL_METHOD_COUNT };

static int poll_method;

static int poll_and_join(void *task)
{
    WAIT_UNTIL(poll_method == BY_TASK_DONE
                   ? fj_task_done(task)
                   : fj_join_for(task, poll_method == BY_SHORT_TIMEOUT) != FJ_ETIMEDOUT);
    return fj_join(task);
}

/* The newest fork is private, and the submission needs a permit of its own. */
static int queue_and_poll(void *)
{
    fj_task tasks[8];
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        fj_fork(&tasks[i], do_nothing, nullptr);
    for (size_t i = COUNT_OF(tasks); i-- != 0;)
        EXPECT_OK(poll_and_join(&tasks[i]));
    EXPECT_OK(fj_submit(nullptr, &tasks[0], return_status, INT_TO_POINTER(5)));
    ck_assert_int_eq(poll_and_join(&tasks[0]), 5);
    return FJ_OK;
}

static int poll_in_first_callbacks(void *run_count)
{
    return atomic_fetch_add((atomic_uint *)run_count, 1) < 2 ? queue_and_poll(nullptr) : FJ_OK;
}

static int poll_in_every_entry_point(void *pool)
{
    FOR_EACH_ENTRY_POINT (entry, 0) {
        atomic_uint run_count = 0;
        EXPECT_OK(
            entry->call(FJ_OPTS(.pool = pool), &(fj_action){poll_in_first_callbacks, &run_count}));
        EXPECT(run_count != 0, "%s ran no callback", entry->name);
    }
    return FJ_OK;
}

TEST_ROUNDS(polling_in_callback_lets_task_start, 2 * POLL_METHOD_COUNT)
{
    poll_method = round / 2;
    fj_pool *pool = test_pool(1);
    EXPECT_OK(round % 2 ? run_on_worker(pool, poll_in_every_entry_point, pool)
                        : poll_in_every_entry_point(pool));
    check_and_destroy_pool(pool);
}

static int poll_in_open_scope(void *)
{
    fj_scope scope;
    EXPECT_OK(fj_scope_begin(&scope, nullptr));
    EXPECT_OK(fj_spawn(&scope, queue_and_poll, nullptr));
    EXPECT_OK(queue_and_poll(nullptr));
    return fj_scope_end(&scope);
}

TEST_ROUNDS(polling_outside_calls_or_in_open_scope_lets_task_start, POLL_METHOD_COUNT)
{
    poll_method = round;
    EXPECT_OK(fj_common_pool_configure(&(fj_pool_config){.parallelism = 1}));
    EXPECT_OK(queue_and_poll(nullptr));
    EXPECT_OK(poll_in_open_scope(nullptr));
    EXPECT_OK(fj_invoke(nullptr, poll_in_open_scope, nullptr));
    EXPECT_OK(run_on_worker(nullptr, poll_in_open_scope, nullptr));
}

static int fork_and_poll_in_pool(void *inner_pool)
{
    fj_task task;
    fj_fork(&task, do_nothing, nullptr);
    return fj_invoke(inner_pool, poll_and_join, &task);
}

TEST_ROUNDS(polling_in_inner_pool_releases_permit_of_outer_pool, POLL_METHOD_COUNT)
{
    poll_method = round;
    fj_pool *outer = test_pool(1), *inner = test_pool(1);
    EXPECT_OK(fj_invoke(outer, fork_and_poll_in_pool, inner));
    EXPECT_OK(run_on_worker(outer, fork_and_poll_in_pool, inner));
    check_and_destroy_pool(outer);
    check_and_destroy_pool(inner);
}

/* ---- Open scopes ---- */

enum { SCOPE_THREAD_COUNT = 4 };

static atomic_uint finished_thread_count;

static void spawn_and_wait(fj_scope *scope)
{
    atomic_uint run_count = 0;
    for (int i = 0; i < 20; i++)
        EXPECT_OK(fj_spawn(scope, increment_counter, &run_count));
    WAIT_UNTIL(run_count == 20);
}

static void *hold_scopes_open(void *pool)
{
    fj_scope outer, inner;
    EXPECT_OK(fj_scope_begin(&outer, FJ_OPTS(.pool = pool)));
    spawn_and_wait(&outer);
    /* Each of these calls acquires a permit, and must release it. */
    ck_assert_uint_eq(sum_integers(100, FJ_OPTS(.grain = 1)), 5050);
    spawn_and_wait(&outer);
    ck_assert_uint_eq(count_leaves(6), 64);
    spawn_and_wait(&outer);
    EXPECT_OK(fj_scope_begin(&inner, nullptr));
    spawn_and_wait(&inner);
    EXPECT_OK(fj_scope_end(&inner));
    spawn_and_wait(&outer);
    finished_thread_count++;
    WAIT_UNTIL(finished_thread_count == SCOPE_THREAD_COUNT);
    EXPECT_OK(fj_scope_end(&outer));
    return nullptr;
}

TEST_ROUNDS(spawned_tasks_start_while_scopes_are_open, 2)
{
    fj_pool *pool = test_pool(round ? SCOPE_THREAD_COUNT : 1);
    pthread_t threads[SCOPE_THREAD_COUNT];
    for (size_t i = 0; i < SCOPE_THREAD_COUNT; i++)
        threads[i] = start_thread(hold_scopes_open, pool);
    for (size_t i = 0; i < SCOPE_THREAD_COUNT; i++)
        join_thread(threads[i]);
    check_and_destroy_pool(pool);
}

/* ---- Ordered jobs ---- */

/* Waits outside libfj, so only a worker with a free permit can run the task. */
static int submit_and_wait(void *)
{
    atomic_uint run_count = 0;
    EXPECT_OK(fj_submit(nullptr, nullptr, increment_counter, &run_count));
    WAIT_UNTIL(run_count == 1);
    return FJ_OK;
}

/* The other participants and this thread's compensation thread all wait for this leaf's turn. */
static int submit_after_others_wait(void *)
{
    WAIT_UNTIL(get_stats(nullptr).blocked > get_stats(nullptr).parallelism);
    return submit_and_wait(nullptr);
}

static int block_in_first_callback(void *has_blocked)
{
    return atomic_exchange((atomic_bool *)has_blocked, true)
               ? FJ_OK
               : fj_managed_block(submit_after_others_wait, nullptr);
}

static int block_in_ordered_calls(void *)
{
    FOR_EACH_ENTRY_POINT (entry, IS_ORDERED) {
        atomic_bool has_blocked = false;
        EXPECT_OK(
            entry->call(FJ_OPTS(.grain = 1), &(fj_action){block_in_first_callback, &has_blocked}));
        EXPECT(has_blocked, "%s ran no callback", entry->name);
    }
    return FJ_OK;
}

TEST_ROUNDS(waiting_for_turn_releases_permit, 3)
{
    fj_pool *pool = test_pool((unsigned[]){1, 2, 5}[round]);
    EXPECT_OK(run_on_worker(pool, block_in_ordered_calls, nullptr));
    check_and_destroy_pool(pool);
}

static int block_in_progress(double, void *report_count)
{
    increment_counter(report_count);
    return fj_managed_block(submit_and_wait, nullptr);
}

TEST(progress_callback_may_block_in_built_in_ordered_calls)
{
    enum { COUNT = 1 << 18 };
    static int64_t ones[COUNT], output[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        ones[i] = 1;
    fj_pool *pool = test_pool(3);
    atomic_uint report_count = 0;
    fj_opts opts = {
        .pool = pool, .grain = 4096, .progress = block_in_progress, .progress_ctx = &report_count};
    fj_array input = FJ_ARRAY(ones, COUNT);
    EXPECT_OK(fj_scan(input, FJ_SUM, FJ_ARRAY(output, COUNT), &opts));
    ck_assert_int_eq(output[COUNT - 1], COUNT);
    size_t kept_count;
    EXPECT_OK(fj_filter(input, input, FJ_ARRAY(output, COUNT), &kept_count, &opts));
    ck_assert_uint_eq(kept_count, COUNT);
    ck_assert_uint_ge(report_count, 1);
    check_and_destroy_pool(pool);
}
