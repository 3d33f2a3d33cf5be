/* Shutdown, quiescence and termination. */
#include "core/scheduler/pool_internal.h"
#include "entry_points.h"

TEST(shutdown_finishes_queued_work_and_rejects_new_work)
{
    fj_pool *pool = test_pool(2);
    latch release = {};
    atomic_uint run_count = 0;
    block_workers(pool, &release, 2);
    for (int i = 0; i < 10; i++)
        EXPECT_OK(fj_submit(pool, nullptr, increment_counter, &run_count));
    EXPECT_OK(fj_pool_shutdown(pool));
    EXPECT_OK(fj_pool_shutdown(pool));
    ck_assert_int_eq(get_stats(pool).state, FJ_POOL_SHUTTING_DOWN);

    fj_task task;
    fj_scope scope;
    fj_completer root;
    const fj_opts *opts = FJ_OPTS(.pool = pool);
    EXPECT_ERROR(fj_submit(pool, nullptr, increment_counter, &run_count), FJ_ESHUTDOWN,
                 "shut down");
    ck_assert_int_eq(fj_submit(pool, &task, increment_counter, &run_count), FJ_ESHUTDOWN);
    ck_assert_int_eq(fj_join(&task), FJ_ESHUTDOWN);
    ck_assert_int_eq(fj_invoke(pool, increment_counter, &run_count), FJ_ESHUTDOWN);
    ck_assert_int_eq(fj_invoke_all(&(fj_action){increment_counter, &run_count}, 1, opts),
                     FJ_ESHUTDOWN);
    fj_completer_init(&root, nullptr, nullptr, nullptr);
    ck_assert_int_eq(fj_completer_submit(&root, opts), FJ_ESHUTDOWN);
    ck_assert_int_eq(fj_scope_begin(&scope, opts), FJ_ESHUTDOWN);
    ck_assert_int_eq(fj_scope_end(&scope), FJ_ESHUTDOWN);

    EXPECT_ERROR(fj_pool_await_termination(pool, 2), FJ_ETIMEDOUT, "timed out");
    ck_assert_int_eq(fj_pool_await_quiescence(pool, 0), FJ_ETIMEDOUT);
    release.is_open = true;
    EXPECT_OK(fj_pool_await_termination(pool, FJ_FOREVER));
    ck_assert(get_stats(pool).state == FJ_POOL_TERMINATED && get_stats(pool).size == 0);
    ck_assert_uint_eq(run_count, 10);
    EXPECT_OK(fj_pool_destroy(pool));
}

static int shut_down_and_fork(void *)
{
    EXPECT_OK(fj_pool_shutdown(fj_current_pool()));
    return count_leaves(10) != 1024 || sum_integers(1000, FJ_OPTS(.grain = 1)) != 500500;
}

TEST(running_task_can_fork_after_shutdown)
{
    fj_pool *pool = test_pool(4);
    fj_task task;
    ck_assert_int_eq(fj_pool_await_termination(pool, 0), FJ_ETIMEDOUT);
    EXPECT_OK(fj_submit(pool, &task, shut_down_and_fork, nullptr));
    EXPECT_OK(fj_pool_await_termination(pool, FJ_FOREVER));
    EXPECT_OK(fj_join(&task));
    EXPECT_OK(fj_pool_destroy(pool));
}

static int stop_pool(size_t begin, size_t end, void *run_count)
{
    *(atomic_uint *)run_count += end - begin;
    return fj_pool_shutdown_now(fj_current_pool());
}

static int stop_with_queued_work(void *run_count)
{
    fj_task tasks[20];
    fj_scope scope;
    fj_scope_begin(&scope, nullptr);
    fj_spawn(&scope, increment_counter, run_count);
    for (size_t i = 0; i < 20; i++)
        fj_fork(&tasks[i], increment_counter, run_count);
    ck_assert_int_eq(fj_for_each(0, 100, stop_pool, run_count, FJ_OPTS(.grain = 1)), FJ_ECANCELED);
    for (size_t i = 20; i-- != 0;)
        ck_assert_int_eq(fj_join(&tasks[i]), FJ_ECANCELED);
    return fj_scope_end(&scope);
}

TEST(shutdown_now_cancels_unstarted_work)
{
    atomic_int status_sum = 0;
    atomic_uint run_count = 0;
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .on_error = add_status, .ctx = &status_sum);
    latch release = {};
    fj_task first, second;
    block_workers(pool, &release, 1);
    EXPECT_OK(fj_submit(pool, &first, stop_with_queued_work, &run_count));
    EXPECT_OK(fj_submit(pool, &second, increment_counter, &run_count));
    EXPECT_OK(fj_submit(pool, nullptr, increment_counter, &run_count));
    release.is_open = true;
    EXPECT_OK(fj_pool_destroy(pool));
    ck_assert(fj_join(&first) == FJ_ECANCELED && fj_join(&second) == FJ_ECANCELED);
    ck_assert(run_count == 1 && status_sum == 0);
}

static int submit_next(void *run_count)
{
    return ++*(atomic_uint *)run_count < 10000 ? fj_submit(nullptr, nullptr, submit_next, run_count)
                                               : FJ_OK;
}

TEST_ROUNDS(destroy_finishes_chain_of_submissions_with_or_without_workers, 2)
{
    atomic_int thread_quota = round ? 100 : 0;
    atomic_uint run_count = 0;
    fj_pool *pool = CREATE_POOL(.start_thread = start_thread_with_quota, .ctx = &thread_quota);
    EXPECT_OK(fj_submit(pool, nullptr, submit_next, &run_count));
    EXPECT_OK(fj_pool_destroy(pool));
    ck_assert_uint_eq(run_count, 10000);
}

static atomic_uint rejection_count;

static int expect_termination_rejected(void *ctx)
{
    fj_pool *pool = *(fj_pool **)ctx;
    EXPECT_ERROR(fj_pool_destroy(pool), FJ_EINVAL, "inside the pool");
    EXPECT_ERROR(fj_pool_await_termination(pool, FJ_FOREVER), FJ_EINVAL, "inside the pool");
    EXPECT_ERROR(fj_pool_await_quiescence(pool, FJ_FOREVER), FJ_EINVAL, "inside the pool");
    return increment_counter(&rejection_count);
}

static int expect_rejection_in_another_pool(void *ctx)
{
    return fj_invoke(fj_common_pool(), expect_termination_rejected, ctx);
}

static void expect_rejection_in_hook(unsigned, void *ctx)
{
    expect_termination_rejected(ctx);
}

TEST(pool_cannot_be_terminated_from_inside)
{
    fj_pool *pool;
    pool = CREATE_POOL(.parallelism = 1, .core_size = 1, .on_start = expect_rejection_in_hook,
                       .on_stop = expect_rejection_in_hook, .ctx = &pool);
    EXPECT_OK(fj_invoke(pool, expect_termination_rejected, &pool));
    EXPECT_OK(fj_submit(pool, nullptr, expect_rejection_in_another_pool, &pool));
    EXPECT_OK(fj_pool_destroy(pool));
    ck_assert_uint_eq(rejection_count, 4);
}

TEST(common_pool_cannot_be_terminated)
{
    fj_pool *common = fj_common_pool();
    EXPECT_ERROR(fj_pool_destroy(common), FJ_EINVAL, "common pool");
    EXPECT_ERROR(fj_pool_shutdown(common), FJ_EINVAL, "common pool");
    EXPECT_ERROR(fj_pool_shutdown_now(nullptr), FJ_EINVAL, "pool is NULL");
    EXPECT_ERROR(fj_pool_await_termination(common, 0), FJ_EINVAL, "common pool");
    EXPECT_OK(fj_pool_destroy(nullptr));
    ck_assert_uint_eq(count_leaves(5), 32);
}

/* ---- Termination during a call ---- */

typedef struct paused_call {
    const entry_point *entry;
    fj_opts opts;
    latch release;
    atomic_bool has_paused_caller;
    int status;
} paused_call;

static int pause_callback(void *ctx)
{
    paused_call *call = ctx;
    if (!is_worker_thread())
        call->has_paused_caller = true;
    return wait_on_latch(&call->release);
}

static void *run_paused_call(void *ctx)
{
    paused_call *call = ctx;
    call->status = call->entry->call(&call->opts, &(fj_action){pause_callback, call});
    return nullptr;
}

static void *destroy_pool(void *pool)
{
    EXPECT_OK(fj_pool_destroy(pool));
    return nullptr;
}

enum { BY_SHUTDOWN, BY_SHUTDOWN_NOW, BY_DESTROY, TERMINATION_METHOD_COUNT };

static void terminate_during_call(const entry_point *entry, unsigned parallelism, int method)
{
    fj_pool *pool = test_pool(parallelism);
    paused_call call = {entry, {.pool = pool, .grain = 1, .max_workers = parallelism}};
    pthread_t caller = start_thread(run_paused_call, &call), destroyer = {};
    WAIT_UNTIL(call.has_paused_caller);
    if (method == BY_DESTROY) {
        destroyer = start_thread(destroy_pool, pool);
        WAIT_UNTIL(fj_get_run_state(pool) != FJ_RUN_STATE_RUNNING);
    } else {
        EXPECT_OK((method == BY_SHUTDOWN ? fj_pool_shutdown : fj_pool_shutdown_now)(pool));
    }
    EXPECT(fj_pool_await_termination(pool, 1) == FJ_ETIMEDOUT, "the pool terminated during %s",
           entry->name);
    ck_assert_int_eq(get_stats(pool).state, FJ_POOL_SHUTTING_DOWN);
    call.release.is_open = true;
    if (method == BY_DESTROY)
        join_thread(destroyer);
    else
        check_and_destroy_pool(pool);
    unsigned callback_count = call.release.waiter_count;
    join_thread(caller);
    EXPECT(call.release.waiter_count == callback_count, "%s outlived its pool", entry->name);
    /* A call whose work is all in one callback may still complete. */
    bool may_be_canceled = method == BY_SHUTDOWN_NOW;
    bool must_be_canceled = may_be_canceled && (entry->traits & IS_PARALLEL);
    EXPECT(call.status == FJ_OK ? !must_be_canceled
                                : call.status == FJ_ECANCELED && may_be_canceled,
           "%s returned %d", entry->name, call.status);
}

TEST_ROUNDS(termination_waits_for_serial_call, TERMINATION_METHOD_COUNT)
{
    FOR_EACH_ENTRY_POINT (entry, 0)
        terminate_during_call(entry, 1, round);
}

TEST_ROUNDS(termination_waits_for_parallel_call, TERMINATION_METHOD_COUNT)
{
    FOR_EACH_ENTRY_POINT (entry, IS_PARALLEL)
        terminate_during_call(entry, 3, round);
}

static int count_leaf(size_t, size_t, void *leaf_count)
{
    return increment_counter(leaf_count);
}

static int call_with_two_jobs(const fj_opts *opts, fj_action *between_jobs)
{
    FJ_SCOPED_CALL call;
    atomic_uint leaf_count = 0;
    fj_job job = {.end = 100, .leaf = count_leaf, .ctx = &leaf_count};
    EXPECT_OK(fj_call_begin(&call, "two jobs", opts, 0) || fj_run(&call, &job));
    between_jobs->fn(between_jobs->ctx);
    int status = fj_run(&call, &job);
    ck_assert_uint_eq(leaf_count, status == FJ_OK ? 200 : 100);
    return fj_call_end(&call, status);
}

TEST_ROUNDS(termination_waits_for_call_between_jobs, TERMINATION_METHOD_COUNT)
{
    const entry_point entry = {"two jobs", call_with_two_jobs, IS_PARALLEL};
    terminate_during_call(&entry, 1, round);
    terminate_during_call(&entry, 3, round);
}

static int call_inside_empty_scope(const fj_opts *opts, fj_action *hook)
{
    fj_scope scope;
    EXPECT_OK(fj_scope_begin(&scope, opts));
    hook->fn(hook->ctx);
    fj_spawn(&scope, do_nothing, nullptr);
    return fj_scope_end(&scope);
}

TEST_ROUNDS(termination_waits_for_open_scope, TERMINATION_METHOD_COUNT)
{
    terminate_during_call(&(entry_point){"a scope", call_inside_empty_scope, IS_PARALLEL}, 2,
                          round);
}

/* ---- Destructors of thread-specific data ---- */

static pthread_key_t key;
static latch destructor_latches[3];

static void wait_in_destructor(void *release)
{
    wait_on_latch(release);
}

static void set_thread_specific_data(unsigned worker, void *)
{
    pthread_setspecific(key, &destructor_latches[worker]);
}

TEST_ROUNDS(termination_waits_for_destructors_of_every_worker, 2 * COUNT_OF(destructor_latches))
{
    const unsigned worker_count = COUNT_OF(destructor_latches);
    bool workers_expire = round % 2;
    latch *slowest = &destructor_latches[round / 2], release = {};
    for (size_t i = 0; i < worker_count; i++)
        destructor_latches[i].is_open = &destructor_latches[i] != slowest;
    ck_assert_int_eq(pthread_key_create(&key, wait_in_destructor), 0);
    fj_pool *pool =
        CREATE_POOL(.parallelism = worker_count, .max_size = worker_count,
                    .keep_alive_ms = workers_expire, .on_start = set_thread_specific_data);
    block_workers(pool, &release, worker_count);
    release.is_open = true;
    WAIT_UNTIL(!workers_expire || get_stats(pool).size == 0);
    EXPECT_OK(fj_pool_shutdown(pool));
    WAIT_UNTIL(get_stats(pool).size == 0);
    ck_assert_int_eq(fj_pool_await_termination(pool, 5), FJ_ETIMEDOUT);
    slowest->is_open = true;
    EXPECT_OK(fj_pool_destroy(pool));
    for (size_t i = 0; i < worker_count; i++)
        ck_assert_uint_ge(destructor_latches[i].waiter_count, 1);
}
