/* pthread_exit() and pthread_cancel() through the public functions that run callbacks. */
#include <signal.h>
#include <sys/resource.h>

#include "core/scheduler/pool_context.h"
#include "entry_points.h"

static bool uses_cancel;

static int unwind_thread(void *)
{
    if (!uses_cancel)
        pthread_exit(PTHREAD_CANCELED);
    pthread_cancel(pthread_self());
    check_thread_cancellation();
    ck_abort_msg("cancellation is disabled inside a callback");
}

typedef struct unwinding_call {
    const entry_point *entry;
    fj_opts opts;
    bool waits_for_helper;
    atomic_bool is_unwinding;
    atomic_uint running_helper_count;
} unwinding_call;

static int unwind_on_caller(void *ctx)
{
    unwinding_call *call = ctx;
    if (is_worker_thread()) {
        call->running_helper_count++;
        WAIT_UNTIL(call->is_unwinding);
        /* A call that does not wait for its helpers would unwind meanwhile. */
        fj_sleep_ns(FJ_MS);
        call->running_helper_count--;
        return FJ_OK;
    }
    EXPECT(!call->is_unwinding, "%s ran a callback while it was unwinding", call->entry->name);
    WAIT_UNTIL(!call->waits_for_helper || call->running_helper_count != 0);
    call->is_unwinding = true;
    return unwind_thread(nullptr);
}

static void check_thread_state(const char *const *name)
{
    EXPECT(!fj_self.context, "%s left the thread inside a pool", *name);
    EXPECT(!fj_current_participant, "%s left the thread inside a loop", *name);
    EXPECT(!fj_has_deferred_exception(), "%s left an exception deferred", *name);
    EXPECT(sum_integers(100, FJ_OPTS(.grain = 1)) == 5050, "a cleanup handler's loop failed");
}

static void check_helpers_ended(unwinding_call *const *call)
{
    EXPECT((*call)->running_helper_count == 0, "a callback outlived %s", (*call)->entry->name);
}

static void *run_unwinding_call(void *ctx)
{
    [[maybe_unused, gnu::cleanup(check_thread_state)]] const char *name =
        ((unwinding_call *)ctx)->entry->name;
    [[gnu::cleanup(check_helpers_ended)]] unwinding_call *call = ctx;
    call->entry->call(&call->opts, &(fj_action){unwind_on_caller, call});
    return nullptr;
}

static void expect_unwinding(unwinding_call *call)
{
    EXPECT(join_thread(start_thread(run_unwinding_call, call)) == PTHREAD_CANCELED,
           "%s returned instead of unwinding", call->entry->name);
}

TEST_ROUNDS(unwinding_leaves_serial_call, 2)
{
    uses_cancel = round;
    fj_pool *pool = test_pool(1);
    FOR_EACH_ENTRY_POINT (entry, 0) {
        for (size_t grain = 0; grain < 2; grain++)
            expect_unwinding(&(unwinding_call){entry, {.pool = pool, .grain = grain}});
    }
    check_and_destroy_pool(pool);
}

TEST_ROUNDS(unwinding_leaves_loop_that_is_too_short_to_time, 2)
{
    uses_cancel = round;
    FOR_EACH_ENTRY_POINT (entry, IS_LOOP) {
        for (int call = 0; call < 4; call++)
            EXPECT_OK(entry->call(FJ_OPTS(.max_workers = 1), &(fj_action){do_nothing, nullptr}));
        expect_unwinding(&(unwinding_call){entry, {.max_workers = 1}});
    }
}

TEST_ROUNDS(unwinding_waits_for_helpers, 2)
{
    uses_cancel = round;
    fj_pool *pool = test_pool(3);
    FOR_EACH_ENTRY_POINT (entry, IS_PARALLEL)
        expect_unwinding(&(unwinding_call){entry, {.pool = pool, .grain = 1}, true});
    check_and_destroy_pool(pool);
}

typedef struct nested_call {
    const entry_point *entry;
    fj_opts opts;
    fj_action hook;
} nested_call;

static int make_nested_call(void *ctx)
{
    nested_call *call = ctx;
    if (is_worker_thread())
        return FJ_OK;
    call->entry->call(&call->opts, &call->hook);
    ck_abort_msg("nested %s returned instead of unwinding", call->entry->name);
}

static void *run_nested_calls(void *ctx)
{
    [[maybe_unused, gnu::cleanup(check_thread_state)]] const char *name =
        ((nested_call *)ctx)->entry->name;
    make_nested_call(ctx);
    return nullptr;
}

TEST(unwinding_leaves_each_pair_of_nested_calls_in_two_pools)
{
    fj_pool *outer_pool = test_pool(1), *inner_pool = test_pool(1);
    /* Without workers, the caller runs submitted tasks too. */
    latch outer_release = {}, inner_release = {};
    block_workers(outer_pool, &outer_release, 1);
    block_workers(inner_pool, &inner_release, 1);
    FOR_EACH_ENTRY_POINT (outer_entry, 0) {
        FOR_EACH_ENTRY_POINT (inner_entry, 0) {
            nested_call inner = {inner_entry, {.pool = inner_pool}, {unwind_thread, nullptr}};
            nested_call outer = {outer_entry, {.pool = outer_pool}, {make_nested_call, &inner}};
            EXPECT(join_thread(start_thread(run_nested_calls, &outer)) == PTHREAD_CANCELED,
                   "%s did not unwind", outer_entry->name);
        }
    }
    outer_release.is_open = inner_release.is_open = true;
    check_and_destroy_pool(outer_pool);
    check_and_destroy_pool(inner_pool);
}

/* ---- Functions that run callbacks only in special cases ---- */

static fj_pool *threadless_pool;
static fj_task tasks[16];
static fj_completer root;

static int unwind_in_completion(fj_completer *, int)
{
    return unwind_thread(nullptr);
}

static void *arrive_last(void *)
{
    fj_completer_init(&root, nullptr, nullptr, unwind_in_completion);
    fj_completer_add_pending(&root, 1);
    EXPECT_OK(fj_completer_submit(&root, FJ_OPTS(.pool = threadless_pool)));
    fj_completer_arrive(&root, FJ_OK);
    return nullptr;
}

static void *submit_completer(void *)
{
    fj_completer_init(&root, nullptr, nullptr, unwind_in_completion);
    fj_completer_submit(&root, FJ_OPTS(.pool = threadless_pool));
    return nullptr;
}

static void *submit_detached_task(void *)
{
    fj_submit(threadless_pool, nullptr, unwind_thread, nullptr);
    return nullptr;
}

static int fork_unjoined_task(void *)
{
    fj_fork(&tasks[0], unwind_thread, nullptr);
    return FJ_OK;
}

static void *await_quiescence(void *)
{
    EXPECT_OK(fj_invoke(threadless_pool, fork_unjoined_task, nullptr));
    fj_pool_await_quiescence(threadless_pool, FJ_FOREVER);
    return nullptr;
}

static void *block_outside_pool(void *)
{
    fj_managed_block(unwind_thread, nullptr);
    return nullptr;
}

static void join_all_tasks(const size_t *unwound_index)
{
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        ck_assert_int_eq(fj_join(&tasks[i]), i == *unwound_index ? FJ_ECANCELED : FJ_OK);
}

static void join_unwinding_fork(size_t index)
{
    [[gnu::cleanup(join_all_tasks)]] size_t unwound_index = index;
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        fj_fork(&tasks[i], i == index ? unwind_thread : do_nothing, nullptr);
    fj_join(&tasks[index]);
}

static void *join_public_fork(void *)
{
    join_unwinding_fork(0);
    return nullptr;
}

static void *join_private_fork(void *)
{
    join_unwinding_fork(COUNT_OF(tasks) - 1);
    return nullptr;
}

static void *run_and_check_thread_state(void *function)
{
    [[maybe_unused, gnu::cleanup(check_thread_state)]] const char *name = "the function";
    return (*(void *(**)(void *))function)(nullptr);
}

static void *(*special_cases[])(void *) = {
    arrive_last,        submit_completer, submit_detached_task, await_quiescence,
    block_outside_pool, join_public_fork, join_private_fork};

TEST_ROUNDS(unwinding_leaves_functions_that_run_other_work, 2 * COUNT_OF(special_cases))
{
    uses_cancel = round % 2;
    atomic_int thread_quota = 0;
    EXPECT_OK(fj_common_pool_configure(&(fj_pool_config){.parallelism = 1}));
    threadless_pool = CREATE_POOL(.start_thread = start_thread_with_quota, .ctx = &thread_quota,
                                  .on_error = add_status);
    ck_assert_ptr_eq(
        join_thread(start_thread(run_and_check_thread_state, &special_cases[round / 2])),
        PTHREAD_CANCELED);
    check_and_destroy_pool(threadless_pool);
}

/* ---- Cancellation points, and workers ---- */

static void *call_with_cancellation_pending(void *has_returned)
{
    enum { COUNT = 3 << 20 };
    static double values[COUNT];
    fj_pool *pool;
    fj_task task;
    latch release = {};
    char text[1024];
    pthread_cancel(pthread_self());
    EXPECT_OK(fj_reduce(FJ_ARRAY(values, COUNT), FJ_SUM, FJ_SCALAR(&(double){}), nullptr));
    EXPECT_OK(fj_pool_create(&pool, &(fj_pool_config){.parallelism = 2, .pinning = FJ_PIN_CORES}));
    FOR_EACH_ENTRY_POINT (entry, 0)
        EXPECT_OK(
            entry->call(FJ_OPTS(.pool = pool, .grain = 1), &(fj_action){do_nothing, nullptr}));
    EXPECT_OK(fj_submit(pool, &task, wait_on_latch, &release));
    WAIT_UNTIL(release.waiter_count == 1);
    EXPECT(fj_join_for(&task, 1) == FJ_ETIMEDOUT, "fj_join_for() did not time out");
    EXPECT(fj_pool_await_quiescence(pool, 1) == FJ_ETIMEDOUT, "the pool is quiescent");
    EXPECT(fj_pool_dump(pool, text, sizeof text) > 0, "fj_pool_dump() failed");
    release.is_open = true;
    EXPECT_OK(fj_pool_destroy(pool));
    *(bool *)has_returned = true;
    check_thread_cancellation();
    return nullptr;
}

TEST(library_has_no_cancellation_points)
{
    bool has_returned = false;
    ck_assert_ptr_eq(join_thread(start_thread(call_with_cancellation_pending, &has_returned)),
                     PTHREAD_CANCELED);
    ck_assert(has_returned);
    EXPECT_OK(fj_pool_destroy(test_pool(1)));
}

static int exit_on_worker(void *)
{
    WAIT_UNTIL(is_worker_thread());
    pthread_exit(nullptr);
}

static int call_and_exit_on_worker(void *entry)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){});
    return ((const entry_point *)entry)
        ->call(FJ_OPTS(.pool = test_pool(2), .grain = 1), &(fj_action){exit_on_worker, nullptr});
}

TEST(unwinding_on_worker_aborts_process)
{
    FOR_EACH_ENTRY_POINT (entry, IS_PARALLEL) {
        begin_stderr_capture();
        int status = run_in_child(call_and_exit_on_worker, (void *)entry);
        const char *text = end_stderr_capture();
        EXPECT(status == 128 + SIGABRT && strstr(text, "on a worker thread"),
               "%s: status %d, stderr '%s'", entry->name, status, text);
    }
}
