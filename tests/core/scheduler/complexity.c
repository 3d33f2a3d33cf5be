/* The memory of a queue follows its live entries, and a wait scans few unrelated entries. */
#include "core/scheduler/deque.h"
#include "core/scheduler/task_state.h"
#include "mock_kernel.h"

/* ---- Tombstones ---- */

enum { WINDOW_SIZE = 24, REPLACEMENT_COUNT = 100000, MAX_QUEUE_BYTES = 64 << 10 };

typedef struct counted_task {
    fj_task task;
    atomic_uint run_count;
} counted_task;

static void queue_task(counted_task *item, bool is_submitted)
{
    item->run_count = 0;
    if (is_submitted)
        EXPECT_OK(fj_submit(nullptr, &item->task, increment_counter, &item->run_count));
    else
        fj_fork(&item->task, increment_counter, &item->run_count);
}

static void remove_task(counted_task *item)
{
    bool is_canceled = test_below(2);
    EXPECT(!is_canceled || fj_task_cancel(&item->task), "a queued task was not found");
    EXPECT(fj_join(&item->task) == (is_canceled ? FJ_ECANCELED : FJ_OK), "wrong status");
    EXPECT(item->run_count == !is_canceled, "a task ran %u times", item->run_count);
}

/* Entry 0 stays at the top, so that removing the others leaves tombstones. */
static int replace_tasks_in_window(void *is_submitted)
{
    counted_task window[WINDOW_SIZE];
    for (size_t i = 0; i < WINDOW_SIZE; i++)
        queue_task(&window[i], is_submitted);
    size_t initial_bytes = test_allocated_bytes();
    for (size_t i = 0; i < REPLACEMENT_COUNT; i++) {
        counted_task *item =
            &window[1 + (i < REPLACEMENT_COUNT / 2 ? i % 2 : test_below(WINDOW_SIZE - 1))];
        remove_task(item);
        queue_task(item, is_submitted);
    }
    ck_assert_uint_le(test_allocated_bytes() - initial_bytes, MAX_QUEUE_BYTES);
    fj_stats stats = get_stats(nullptr);
    ck_assert_uint_eq(stats.tasks + stats.submissions, WINDOW_SIZE);
    for (size_t i = 0; i < WINDOW_SIZE; i++)
        remove_task(&window[i]);
    return FJ_OK;
}

TEST_ROUNDS(queue_memory_is_bounded_by_live_tasks, 2)
{
    fj_pool *pool = test_pool(1);
    latch release = {};
    block_workers(pool, &release, 1);
    EXPECT_OK(fj_invoke(pool, replace_tasks_in_window, INT_TO_POINTER(round)));
    release.is_open = true;
    check_and_destroy_pool(pool);
}

static atomic_uint next_index;

static int check_index(void *index)
{
    EXPECT((uintptr_t)index == next_index++, "task %zu ran out of order", (size_t)index);
    return FJ_OK;
}

/* Leaves tombstones above the newest entry, until the queue has been compacted several times. */
static void force_compaction(bool is_submitted)
{
    counted_task pair[2];
    queue_task(&pair[0], is_submitted);
    for (size_t i = 0; i < 500; i++) {
        queue_task(&pair[(i + 1) % 2], is_submitted);
        remove_task(&pair[i % 2]);
    }
    remove_task(&pair[0]);
}

static int submit_between_tombstones(void *)
{
    for (uintptr_t index = 0; index < 100; index++) {
        fj_task canceled;
        EXPECT_OK(fj_submit(nullptr, &canceled, do_nothing, nullptr));
        EXPECT_OK(fj_submit(nullptr, nullptr, check_index, (void *)index));
        ck_assert(fj_task_cancel(&canceled));
        force_compaction(true);
    }
    return FJ_OK;
}

TEST(compaction_keeps_order_of_detached_submissions)
{
    fj_pool *pool = test_pool(1);
    latch release = {};
    block_workers(pool, &release, 1);
    EXPECT_OK(fj_invoke(pool, submit_between_tombstones, nullptr));
    release.is_open = true;
    check_and_destroy_pool(pool);
    ck_assert_uint_eq(next_index, 100);
}

/* Each scope's task moves to an index below the one at which it was pushed. */
static int spawn_above_tombstones(void *remaining_depth)
{
    fj_task older[20];
    fj_scope scope;
    atomic_uint run_count = 0;
    for (size_t i = 0; i < COUNT_OF(older); i++)
        fj_fork(&older[i], do_nothing, nullptr);
    EXPECT_OK(fj_scope_begin(&scope, nullptr));
    EXPECT_OK(fj_spawn(&scope, increment_counter, &run_count));
    for (size_t i = 1; i < COUNT_OF(older); i++)
        EXPECT_OK(fj_join(&older[i]));
    if (remaining_depth)
        EXPECT_OK(spawn_above_tombstones((void *)((uintptr_t)remaining_depth - 1)));
    force_compaction(false);
    EXPECT_OK(fj_scope_end(&scope));
    ck_assert_uint_eq(run_count, 1);
    return fj_join(&older[0]);
}

TEST_ROUNDS(scope_end_finds_its_tasks_after_compaction, 2)
{
    /* With one thread, no other can run a task that the waiter misses. */
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .max_size = 1, .async_mode = round);
    EXPECT_OK(run_on_worker(pool, spawn_above_tombstones, (void *)3));
    check_and_destroy_pool(pool);
}

/* ---- Scans ---- */

static bool is_counting_scans;
static atomic_size_t scan_count;

static bool count_and_test_entry(const fj_task *task, const void *original_query)
{
    const fj_deque_query *query = original_query;
    atomic_fetch_add_explicit(&scan_count, 1, memory_order_relaxed);
    return query->predicate(task, query->ctx);
}

static fj_task *run_counted_query(fj_task *(*operation)(fj_deque *, fj_deque_query *),
                                  fj_deque *deque, fj_deque_query *query)
{
    if (!is_counting_scans || !query->predicate)
        return operation(deque, query);
    fj_deque_query original = *query;
    query->predicate = count_and_test_entry;
    query->ctx = &original;
    fj_task *task = operation(deque, query);
    query->predicate = original.predicate;
    query->ctx = original.ctx;
    return task;
}

WRAP(fj_deque_take);
WRAP(fj_deque_steal);

fj_task *wrap_fj_deque_take(fj_deque *deque, fj_deque_query *query)
{
    return run_counted_query(real_fj_deque_take, deque, query);
}

fj_task *wrap_fj_deque_steal(fj_deque *deque, fj_deque_query *query)
{
    return run_counted_query(real_fj_deque_steal, deque, query);
}

enum { QUEUED_TASK_COUNT = 50000, WAIT_COUNT = 20, MAX_SCANS_PER_WAIT = 4000 };

static fj_pool *reply_pool;
static latch all_spawned;
static atomic_uint started_count;

static int reply_when_waiter_sleeps(void *ctx)
{
    fj_completer *root = ctx;
    WAIT_UNTIL(__atomic_load_n(&root->task_.state_, __ATOMIC_RELAXED) & FJ_TASK_HAS_WAITER);
    fj_completer_arrive(root, FJ_OK);
    return FJ_OK;
}

static int request_reply(fj_completer *root)
{
    fj_completer_add_pending(root, 1);
    return fj_submit(reply_pool, nullptr, reply_when_waiter_sleeps, root);
}

static int wait_for_reply(void *token)
{
    wait_on_latch(&all_spawned);
    if (++started_count >= WAIT_COUNT)
        fj_cancel_request(token);
    fj_completer root;
    fj_completer_init(&root, nullptr, request_reply, nullptr);
    return fj_completer_invoke(&root, nullptr);
}

static int run_scope_of_waiting_tasks(void *)
{
    fj_cancel token = {};
    fj_scope scope;
    EXPECT_OK(fj_scope_begin(&scope, FJ_OPTS(.cancel = &token)));
    for (size_t i = 0; i < QUEUED_TASK_COUNT; i++)
        EXPECT_OK(fj_spawn(&scope, wait_for_reply, &token));
    all_spawned.is_open = true;
    return fj_scope_end(&scope);
}

TEST_ROUNDS(nested_wait_does_not_scan_tasks_of_outer_scope, 4)
{
    mock_clocks(10 * FJ_US, 10 * FJ_US);
    is_counting_scans = true;
    reply_pool = test_pool(2);
    unsigned worker_count = 1 + round / 2;
    fj_pool *pool =
        CREATE_POOL(.parallelism = worker_count, .max_size = worker_count, .async_mode = round % 2);
    ck_assert_int_eq(run_on_worker(pool, run_scope_of_waiting_tasks, nullptr), FJ_ECANCELED);
    ck_assert_uint_ge(started_count, WAIT_COUNT);
    /* The outer waiter tests each of its own tasks once. */
    ck_assert_uint_le(scan_count, QUEUED_TASK_COUNT + WAIT_COUNT * MAX_SCANS_PER_WAIT);
    check_and_destroy_pool(pool);
    check_and_destroy_pool(reply_pool);
}

static int spawn_into_outer_scope(void *scope)
{
    return fj_spawn(scope, do_nothing, nullptr);
}

static int run_interleaved_scopes(void *task_count)
{
    fj_scope outer, inner;
    EXPECT_OK(fj_scope_begin(&outer, nullptr));
    EXPECT_OK(fj_scope_begin(&inner, nullptr));
    for (size_t i = 0; i < (size_t)task_count; i++)
        EXPECT_OK(fj_spawn(&inner, spawn_into_outer_scope, &outer));
    EXPECT_OK(fj_scope_end(&inner));
    return fj_scope_end(&outer);
}

TEST_ROUNDS(waiter_scans_each_task_of_another_scope_few_times, 2)
{
    const size_t task_count = 4000;
    is_counting_scans = true;
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .async_mode = round);
    EXPECT_OK(fj_invoke(pool, run_interleaved_scopes, (void *)task_count));
    ck_assert_uint_ge(scan_count, 2 * task_count);
    ck_assert_uint_le(scan_count, 6 * task_count);
    check_and_destroy_pool(pool);
}
