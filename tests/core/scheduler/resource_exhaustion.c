/* Failures to create threads or allocate memory. The stress suite fails each allocation in turn. */
#include "mock_topology.h"

#include <sys/resource.h>

TEST(pool_recovers_from_one_failed_thread_creation)
{
    fj_pool *pool = CREATE_POOL(.parallelism = 6, .core_size = 6);
    fail_thread_creation(2);
    WAIT_UNTIL(sum_integers(100000, FJ_OPTS(.pool = pool, .grain = 1)) == 5000050000 &&
               get_stats(pool).failed_starts != 0);
    latch release = {};
    block_workers(pool, &release, 6);
    ck_assert_uint_eq(get_stats(pool).failed_starts, 1);
    ck_assert_uint_ge(get_stats(pool).size, 6);
    release.is_open = true;
    ck_assert_uint_eq(count_leaves_in_pool(pool, 10), 1024);
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(work_runs_on_caller_if_no_thread_can_be_created)
{
    fj_pool *pool = CREATE_POOL(.parallelism = 4, .stack_size = (size_t)1 << 60);
    atomic_uint run_count = 0;
    errno = EDOM;
    EXPECT(sum_integers(1000, FJ_OPTS(.pool = pool, .grain = 1)) == 500500, "wrong sum");
    EXPECT(errno == EDOM, "errno became %d", errno);
    ck_assert_uint_eq(count_leaves_in_pool(pool, 8), 256);
    EXPECT_OK(fj_submit(pool, nullptr, increment_counter, &run_count));
    ck_assert_uint_eq(run_count, 1);
    ck_assert(get_stats(pool).size == 0 && get_stats(pool).failed_starts > 0);
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(size_counts_only_threads_that_started)
{
    atomic_int thread_quota = 2;
    fj_pool *pool = CREATE_POOL(.parallelism = 8, .core_size = 8,
                                .start_thread = start_thread_with_quota, .ctx = &thread_quota);
    latch release = {};
    block_workers(pool, &release, 2);
    ck_assert_uint_eq(sum_integers(1000, FJ_OPTS(.pool = pool, .grain = 1)), 500500);
    ck_assert_uint_eq(get_stats(pool).size, 2);
    release.is_open = true;
    EXPECT_OK(fj_pool_destroy(pool));
}

static int fail_start_after_latch(void *(*)(void *), void *, void *release)
{
    wait_on_latch(release);
    return EAGAIN;
}

static void *fork_in_pool(void *pool)
{
    count_leaves_in_pool(pool, 1);
    return nullptr;
}

TEST(submission_during_failed_start_runs_at_next_submission)
{
    latch starting = {};
    atomic_uint run_count = 0;
    fj_pool *pool = CREATE_POOL(.parallelism = 2, .max_size = 2,
                                .start_thread = fail_start_after_latch, .ctx = &starting);
    pthread_t forking_thread = start_thread(fork_in_pool, pool);
    WAIT_UNTIL(starting.waiter_count);
    EXPECT_OK(fj_pool_set_parallelism(pool, 1));
    EXPECT_OK(fj_submit(pool, nullptr, increment_counter, &run_count));
    starting.is_open = true;
    join_thread(forking_thread);
    EXPECT_OK(fj_submit(pool, nullptr, increment_counter, &run_count));
    ck_assert_uint_eq(run_count, 2);
    EXPECT_OK(fj_pool_destroy(pool));
}

static int fork_past_capacity(void *)
{
    static fj_task tasks[1000];
    atomic_uint run_count = 0;
    fj_fork(&tasks[0], increment_counter, &run_count);
    test_fail_allocation(0, true);
    for (size_t i = 1; i < COUNT_OF(tasks); i++)
        fj_fork(&tasks[i], increment_counter, &run_count);
    ck_assert(test_restore_allocation() && fj_task_done(&tasks[999]) && !fj_task_done(&tasks[0]));
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        EXPECT_OK(fj_join(&tasks[i]));
    return run_count != COUNT_OF(tasks);
}

TEST(fork_runs_immediately_if_deque_cannot_grow)
{
    fj_pool *pool = test_pool(1);
    EXPECT_OK(fj_invoke(pool, fork_past_capacity, nullptr));
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(calls_run_on_caller_if_common_pool_cannot_be_allocated)
{
    fj_stats stats;
    fj_scope scope;
    test_fail_allocation(0, true);
    EXPECT(!fj_common_pool(), "the common pool was allocated");
    EXPECT(count_leaves(6) == 64 && count_leaves_in_pool(nullptr, 6) == 64, "wrong leaf count");
    EXPECT(sum_integers(1000, FJ_OPTS(.grain = 1)) == 500500, "wrong sum");
    EXPECT_OK(fj_scope_begin(&scope, nullptr));
    EXPECT_OK(fj_managed_block(do_nothing, nullptr));
    int statuses[] = {fj_spawn(&scope, do_nothing, nullptr), 0, 0, 0, 0};
    statuses[1] = fj_scope_end(&scope);
    statuses[2] = fj_submit(nullptr, &(fj_task){}, do_nothing, nullptr);
    statuses[3] = fj_pool_stats(nullptr, &stats);
    statuses[4] = fj_pool_set_parallelism(nullptr, 1);
    unsigned slot_count = fj_slot_count(nullptr);
    test_restore_allocation();
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        ck_assert_int_eq(statuses[i], FJ_ENOMEM);
    /* Scratch that was sized without a pool must suffice for the pool that is created now. */
    ck_assert_uint_ge(slot_count, fj_slot_count(nullptr));
}

static int exhaust_heap(void *ctx)
{
    static void *volatile last_block;
    for (size_t size = 1 << 20; size >= 8; size = size > 1024 ? size / 2 : size - 8)
        while ((last_block = malloc(size)))
            continue;
    return fj_managed_block(do_nothing, ctx);
}

/* A real limit, which also applies to hwloc while it loads the topology or pins a worker. */
static int run_with_exhausted_memory(void *is_topology_loaded)
{
    fj_pool *pool = CREATE_POOL(.parallelism = 2, .pinning = FJ_PIN_CORES);
    if (is_topology_loaded)
        run_on_worker(pool, do_nothing, nullptr);
    void *volatile reserved_block = malloc(7 << 10);
    setrlimit(RLIMIT_AS, &(struct rlimit){0, 0});
    if (is_topology_loaded)
        run_on_worker(pool, exhaust_heap, nullptr);
    exhaust_heap(nullptr);
    free(reserved_block);
    return sum_integers(1000, FJ_OPTS(.pool = pool, .grain = 1)) != 500500;
}

TEST_ROUNDS(pinned_pool_works_with_exhausted_memory, 2)
{
    if (is_emulated() || has_thread_sanitizer() || has_address_sanitizer())
        test_skip("qemu and the sanitizers cannot run under RLIMIT_AS");
    ck_assert_int_eq(run_in_child(run_with_exhausted_memory, INT_TO_POINTER(round)), 0);
}
