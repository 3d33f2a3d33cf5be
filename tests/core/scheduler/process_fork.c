/* A fork() child never runs its parent's work, and its own work behaves normally. */
#include <sys/mman.h>

#include "core/scheduler/deque.h"
#include "entry_points.h"

static int use_every_worker(void *pool)
{
    latch release = {};
    block_workers(pool, &release, get_stats(pool).parallelism);
    release.is_open = true;
    EXPECT_OK(fj_pool_await_quiescence(pool, FJ_FOREVER));
    return sum_integers(1000, FJ_OPTS(.pool = pool, .grain = 1)) != 500500;
}

static int use_and_destroy_pool(void *pool)
{
    return get_stats(pool).size != 0 || use_every_worker(nullptr) || use_every_worker(pool) ||
           fj_pool_destroy(pool);
}

TEST(pools_work_in_parent_and_child)
{
    require_fork_with_threads();
    fj_pool *pool = test_pool(3);
    EXPECT_OK(use_every_worker(nullptr) || use_every_worker(pool));
    EXPECT_OK(fj_pool_await_quiescence(nullptr, FJ_FOREVER) ||
              fj_pool_await_quiescence(pool, FJ_FOREVER));
    pid_t child = start_child(use_and_destroy_pool, pool);
    EXPECT_OK(use_every_worker(nullptr) || use_every_worker(pool));
    ck_assert_int_eq(wait_for_child(child), 0);
    EXPECT_OK(fj_pool_destroy(pool));
}

static int join_orphaned_task(void *task)
{
    return !fj_task_done(task) || fj_unfork(task) || fj_task_cancel(task) ||
           fj_join_for(task, 0) != FJ_ECANCELED || fj_join(task) != FJ_ECANCELED;
}

TEST(join_in_child_returns_ecanceled_for_running_and_queued_tasks)
{
    fj_pool *pool = test_pool(1);
    latch release = {};
    fj_task tasks[2];
    for (size_t i = 0; i < 2; i++)
        EXPECT_OK(fj_submit(pool, &tasks[i], wait_on_latch, &release));
    WAIT_UNTIL(release.waiter_count != 0);
    for (size_t i = 0; i < 2; i++)
        ck_assert_int_eq(run_in_child(join_orphaned_task, &tasks[i]), 0);
    release.is_open = true;
    EXPECT_OK(fj_join(&tasks[0]) || fj_join(&tasks[1]) || fj_pool_destroy(pool));
}

TEST(join_in_child_returns_ecanceled_for_stolen_unstarted_task)
{
    EXPECT_OK(fj_common_pool_configure(&(fj_pool_config){.parallelism = 1}));
    fj_task task;
    fj_fork(&task, do_nothing, nullptr);
    ck_assert_ptr_eq(fj_deque_steal(task.deque_, &(fj_deque_query){}), &task);
    ck_assert_int_eq(run_in_child(join_orphaned_task, &task), 0);
}

/* ---- fork() inside a callback ---- */

static bool is_child;

/* A worker must run this, and any work that the child's queues inherited would come first. */
static void run_new_work(void)
{
    fj_task task;
    EXPECT_OK(fj_submit(nullptr, &task, do_nothing, nullptr));
    EXPECT_OK(fj_join_for(&task, FJ_FOREVER));
    FOR_EACH_ENTRY_POINT (entry, 0)
        EXPECT_OK(entry->call(FJ_OPTS(.grain = 1), &(fj_action){do_nothing, nullptr}));
}

typedef struct forking_call {
    const char *name;
    bool forks_on_worker, waits_for_other_thread, uses_managed_block;
    atomic_bool has_claimed_fork;
    latch fork_done;
} forking_call;

static int fork_and_wait_for_child(void *ctx)
{
    forking_call *call = ctx;
    pid_t child = fork();
    if (child == 0) {
        is_child = true;
        run_new_work();
        if (call->forks_on_worker)
            _exit(0);
        return FJ_OK;
    }
    int status = wait_for_child(child);
    EXPECT(status == 0, "the child of %s exited with %d", call->name, status);
    return open_latch(&call->fork_done);
}

static int fork_in_one_callback(void *ctx)
{
    forking_call *call = ctx;
    EXPECT(!is_child, "the child ran a callback of its parent's %s", call->name);
    if (is_worker_thread() != call->forks_on_worker ||
        atomic_exchange(&call->has_claimed_fork, true))
        return wait_on_latch(&call->fork_done);
    WAIT_UNTIL(!call->waits_for_other_thread || call->fork_done.waiter_count != 0);
    return call->uses_managed_block ? fj_managed_block(fork_and_wait_for_child, call)
                                    : fork_and_wait_for_child(call);
}

/* The C library frees the stacks of the threads that a child lacks, and a loop is on its caller's.
 */
enum { CALLER_STACK_SIZE = 4 << 20 };
static void *caller_stack;

static int block_without_caller_stack(void *)
{
    return mprotect(caller_stack, CALLER_STACK_SIZE, PROT_NONE) ||
           fj_managed_block(do_nothing, nullptr);
}

static int fork_on_worker(size_t, size_t, void *fork_done)
{
    if (!is_worker_thread())
        return wait_on_latch(fork_done);
    ck_assert_int_eq(run_in_child(block_without_caller_stack, nullptr), 0);
    return open_latch(fork_done);
}

static void *run_forking_loop(void *pool)
{
    EXPECT_OK(fj_for_each(0, 2, fork_on_worker, &(latch){}, FJ_OPTS(.pool = pool, .grain = 1)));
    return nullptr;
}

TEST(child_of_helper_blocks_without_reading_the_loop)
{
    require_fork_with_threads();
    fj_pool *pool = test_pool(2);
    caller_stack = mmap(nullptr, CALLER_STACK_SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_attr_t attributes;
    pthread_t caller;
    ck_assert(caller_stack != MAP_FAILED && pthread_attr_init(&attributes) == 0 &&
              pthread_attr_setstack(&attributes, caller_stack, CALLER_STACK_SIZE) == 0 &&
              pthread_create(&caller, &attributes, run_forking_loop, pool) == 0);
    join_thread(caller);
    pthread_attr_destroy(&attributes);
    munmap(caller_stack, CALLER_STACK_SIZE);
    check_and_destroy_pool(pool);
}

enum { FORK_WITH_QUEUED_WORK, FORK_WITH_RUNNING_HELPER, FORK_ON_WORKER, FORK_CASE_COUNT };

TEST_ROUNDS(child_forked_in_callback_runs_only_new_work, 2 * FORK_CASE_COUNT)
{
    int fork_case = round / 2;
    require_fork_with_threads();
    fj_pool *pool = test_pool(2);
    latch release = {};
    if (fork_case == FORK_WITH_QUEUED_WORK)
        block_workers(pool, &release, 2);
    FOR_EACH_ENTRY_POINT (entry, IS_PARALLEL) {
        forking_call call = {entry->name, fork_case == FORK_ON_WORKER,
                             fork_case != FORK_WITH_QUEUED_WORK, round % 2};
        int status = entry->call(FJ_OPTS(.pool = pool, .grain = 1),
                                 &(fj_action){fork_in_one_callback, &call});
        EXPECT(status == (is_child ? FJ_ECANCELED : FJ_OK), "%s returned %d in the %s", entry->name,
               status, is_child ? "child" : "parent");
        if (is_child) {
            check_and_destroy_pool(pool);
            _exit(0);
        }
    }
    release.is_open = true;
    check_and_destroy_pool(pool);
}

static int fork_and_return_in_both(void *child)
{
    pid_t result = fork();
    is_child = result == 0;
    *(pid_t *)child = result;
    return FJ_OK;
}

static int fail_in_child(void *)
{
    EXPECT(!is_child, "the child ran a task of its parent");
    return FJ_OK;
}

static void exit_with_17(unsigned, void *)
{
    if (is_child)
        _exit(17);
}

TEST(worker_in_child_skips_queued_submissions_and_expires)
{
    require_fork_with_threads();
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .keep_alive_ms = 1, .on_stop = exit_with_17);
    latch release = {};
    pid_t child;
    block_workers(pool, &release, 1);
    EXPECT_OK(fj_submit(pool, nullptr, fork_and_return_in_both, &child));
    EXPECT_OK(fj_submit(pool, nullptr, fail_in_child, nullptr));
    release.is_open = true;
    check_and_destroy_pool(pool);
    ck_assert_int_eq(wait_for_child(child), 17);
}

/* ---- Scopes that are open at fork() ---- */

typedef struct inherited_scope {
    fj_scope scope;
    int expected_status;
    unsigned remaining_generation_count;
    atomic_uint started_count, finished_count;
} inherited_scope;

static int sleep_in_scope(void *ctx)
{
    inherited_scope *inherited = ctx;
    inherited->started_count++;
    /* An fj_scope_end() that does not wait would return meanwhile. */
    fj_sleep_ns(5 * FJ_MS);
    inherited->finished_count++;
    return FJ_OK;
}

static int spawn_and_end_scope(void *ctx)
{
    inherited_scope *inherited = ctx;
    if (inherited->remaining_generation_count-- != 0)
        ck_assert_int_eq(run_in_child(spawn_and_end_scope, inherited), 0);
    for (int i = 0; i < 4; i++)
        EXPECT_OK(fj_spawn(&inherited->scope, sleep_in_scope, inherited));
    WAIT_UNTIL(inherited->started_count != 0);
    ck_assert_int_eq(fj_scope_end(&inherited->scope), inherited->expected_status);
    ck_assert_uint_eq(inherited->finished_count, 4);
    return 0;
}

TEST_ROUNDS(scope_end_in_child_waits_for_new_tasks_only, 2)
{
    require_fork_with_threads();
    fj_pool *pool = test_pool(2);
    latch release = {};
    block_workers(pool, &release, 2);
    inherited_scope inherited = {.expected_status = round ? FJ_ECANCELED : FJ_OK,
                                 .remaining_generation_count = 1};
    EXPECT_OK(fj_scope_begin(&inherited.scope, FJ_OPTS(.pool = pool)));
    if (round)
        EXPECT_OK(fj_spawn(&inherited.scope, sleep_in_scope, &inherited));
    ck_assert_int_eq(run_in_child(spawn_and_end_scope, &inherited), 0);
    release.is_open = true;
    EXPECT_OK(fj_scope_end(&inherited.scope));
    ck_assert_int_eq(inherited.finished_count, round);
    check_and_destroy_pool(pool);
}
