/* The fields of fj_pool_config. */
#include "pool_fixture.h"

TEST(invalid_config_is_rejected)
{
    static const unsigned absent_cpu = 1u << 30;
    static const struct {
        fj_pool_config config;
        const char *expected_text;
    } cases[] = {
        {{.parallelism = FJ_MAX_THREADS + 1}, "parallelism (32768) is above FJ_MAX_THREADS"},
        {{.max_size = UINT_MAX}, "max_size (4294967295) is above FJ_MAX_THREADS"},
        {{.parallelism = 3, .max_size = 2}, "parallelism (3) is above max_size (2)"},
        {{.core_size = 3, .max_size = 2}, "core_size (3) is above max_size (2)"},
        {{.min_runnable = 3, .max_size = 2}, "min_runnable (3) is above max_size (2)"},
        {{.pinning = (fj_pinning)3}, "pinning (3) is not FJ_PIN_AUTO"},
        {{.stack_size = SIZE_MAX}, "stack_size"},
        {{.cpu_count = 1}, "cpus is NULL"},
        {{.cpus = &absent_cpu, .cpu_count = 1}, "no CPU that this process may use"},
    };
    fj_pool *pool = nullptr;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT_ERROR(fj_pool_create(&pool, &cases[i].config), FJ_EINVAL, cases[i].expected_text);
        EXPECT_ERROR(fj_common_pool_configure(&cases[i].config), FJ_EINVAL, cases[i].expected_text);
    }
    ck_assert_ptr_null(pool);
    EXPECT_ERROR(fj_pool_create(nullptr, nullptr), FJ_EINVAL, "pool is NULL");
}

TEST(threads_start_on_demand)
{
    fj_pool *pool;
    EXPECT_OK(fj_pool_create(&pool, nullptr));
    fj_stats stats = get_stats(pool);
    ck_assert(stats.size == 0 && stats.max_size == stats.parallelism + 256);
    EXPECT_OK(fj_pool_destroy(pool));

    pool = CREATE_POOL(.parallelism = 64, .keep_alive_ms = 1000000);
    for (unsigned task_count = 1; task_count <= 20; task_count++) {
        EXPECT_OK(fj_submit(pool, nullptr, do_nothing, nullptr));
        EXPECT_OK(fj_pool_await_quiescence(pool, FJ_FOREVER));
        ck_assert_uint_eq(get_stats(pool).wakeups, task_count);
    }
    ck_assert_uint_eq(get_stats(pool).size, 1);
    EXPECT_OK(fj_pool_destroy(pool));
}

static atomic_uint running_count, max_running_count;

static int record_concurrency(void *)
{
    unsigned count = ++running_count, max_count = max_running_count;
    while (count > max_count &&
           !atomic_compare_exchange_weak(&max_running_count, &max_count, count))
        continue;
    fj_sleep_ns(200 * FJ_US);
    running_count--;
    return FJ_OK;
}

TEST(parallelism_changes_at_run_time)
{
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .max_size = 6);
    latch release = {};
    block_workers(pool, &release, 1);
    for (int i = 0; i < 5; i++)
        EXPECT_OK(fj_submit(pool, nullptr, wait_on_latch, &release));
    EXPECT_ERROR(fj_pool_set_parallelism(pool, 7), FJ_EINVAL, "(7) is above max_size (6)");
    EXPECT_OK(fj_pool_set_parallelism(pool, 6));
    WAIT_UNTIL(release.waiter_count == 6);
    EXPECT_OK(fj_pool_set_parallelism(pool, 2));
    for (int i = 0; i < 100; i++)
        EXPECT_OK(fj_submit(pool, nullptr, record_concurrency, nullptr));
    release.is_open = true;
    EXPECT_OK(fj_pool_await_quiescence(pool, FJ_FOREVER));
    ck_assert_uint_le(max_running_count, 2);
    ck_assert_uint_eq(fj_slot_count(FJ_OPTS(.pool = pool)), 7);
    EXPECT_OK(fj_pool_set_parallelism(pool, 0));
    ck_assert_uint_eq(get_stats(pool).parallelism, FJ_MIN_OF(get_stats(nullptr).parallelism, 6));
    EXPECT_OK(fj_pool_destroy(pool));
}

static atomic_uint start_count, stop_count;
static thread_local unsigned worker_index = UINT_MAX;

static void record_start(unsigned worker, void *)
{
    worker_index = worker;
    start_count++;
}

static void record_stop(unsigned worker, void *)
{
    EXPECT(worker == worker_index, "worker %u stopped on another thread", worker);
    stop_count++;
}

TEST(workers_above_core_size_expire_and_hooks_are_paired)
{
    atomic_int thread_quota = 100;
    fj_pool *pool = CREATE_POOL(.parallelism = 5, .core_size = 2, .keep_alive_ms = 1,
                                .start_thread = start_thread_with_quota, .on_start = record_start,
                                .on_stop = record_stop, .ctx = &thread_quota);
    latch release = {};
    block_workers(pool, &release, 5);
    ck_assert_uint_ge(start_count, 5);
    ck_assert_int_le(thread_quota, 95);
    release.is_open = true;
    WAIT_UNTIL(get_stats(pool).size == 2);
    fj_sleep_ns(20 * FJ_MS);
    ck_assert_uint_eq(get_stats(pool).size, 2);
    EXPECT_OK(fj_pool_destroy(pool));
    ck_assert_uint_eq(stop_count, start_count);
}

TEST(submission_queue_shrinks_when_workers_expire)
{
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .keep_alive_ms = 1);
    atomic_uint run_count = 0;
    for (unsigned burst = 1; burst <= 2; burst++) {
        latch release = {};
        block_workers(pool, &release, 1);
        size_t initial_bytes = test_allocated_bytes();
        for (int i = 0; i < 10000; i++)
            EXPECT_OK(fj_submit(pool, nullptr, increment_counter, &run_count));
        ck_assert_uint_gt(test_allocated_bytes() - initial_bytes, 10000 * sizeof(fj_action));
        release.is_open = true;
        WAIT_UNTIL(run_count == burst * 10000 && get_stats(pool).size == 0);
    }
    EXPECT_OK(fj_pool_destroy(pool));
}

static void wait_in_on_stop(unsigned, void *release)
{
    wait_on_latch(release);
}

TEST(exiting_worker_stays_for_work_that_found_no_thread)
{
    latch exiting = {}, busy = {};
    fj_pool *pool = CREATE_POOL(.parallelism = 2, .max_size = 2, .core_size = 1, .keep_alive_ms = 1,
                                .on_stop = wait_in_on_stop, .ctx = &exiting);
    block_workers(pool, &busy, 1);
    EXPECT_OK(fj_submit(pool, nullptr, do_nothing, nullptr));
    WAIT_UNTIL(exiting.waiter_count);
    fj_task task;
    EXPECT_OK(fj_submit(pool, &task, do_nothing, nullptr));
    exiting.is_open = true;
    WAIT_UNTIL(fj_task_done(&task));
    busy.is_open = true;
    EXPECT_OK(fj_pool_destroy(pool));
}

typedef struct thread_properties {
    char name[16];
    size_t stack_size;
} thread_properties;

static int read_thread_properties(void *ctx)
{
    thread_properties *properties = ctx;
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstacksize(&attributes, &properties->stack_size);
    pthread_attr_destroy(&attributes);
    return pthread_getname_np(pthread_self(), properties->name, sizeof properties->name);
}

TEST_ROUNDS(workers_get_configured_name_and_stack_size, 4)
{
    static const struct {
        fj_pool_config config;
        thread_properties expected;
    } cases[] = {
        {{.name = nullptr}, {"fj-0", 8 << 20}},
        {{.name = "io", .stack_size = 1}, {"io-0", 250 << 10}},
        {{.name = "a-name-that-is-too-long", .stack_size = 32 << 20},
         {"a-name-that-i-0", 32 << 20}},
        {{.name = "ééééééééé", .stack_size = 3000001}, {"éééééé-0", 2990000}},
    };
    fj_pool *pool = create_pool(cases[round].config);
    thread_properties properties;
    EXPECT_OK(fj_submit(pool, nullptr, read_thread_properties, &properties));
    EXPECT_OK(fj_pool_destroy(pool));
    ck_assert_str_eq(properties.name, cases[round].expected.name);
    ck_assert_uint_ge(properties.stack_size, cases[round].expected.stack_size);
    ck_assert_uint_le(properties.stack_size, cases[round].expected.stack_size + (2 << 20));
}

static int expect_pool(size_t begin, size_t end, void *pool)
{
    EXPECT(fj_current_pool() == pool, "a nested call left its pool");
    return end - begin == 1 && begin >= 100
               ? fj_for_each(0, 8, expect_pool, pool, FJ_OPTS(.grain = 1))
               : FJ_OK;
}

TEST(nested_calls_stay_in_their_pool)
{
    fj_pool *pool = test_pool(4);
    EXPECT_OK(fj_for_each(100, 200, expect_pool, pool, FJ_OPTS(.pool = pool, .grain = 1)));
    ck_assert_uint_eq(get_stats(fj_common_pool()).wakeups, 0);
    EXPECT_OK(fj_pool_destroy(pool));
}
