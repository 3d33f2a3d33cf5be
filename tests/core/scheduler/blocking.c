/* fj_managed_block() and spare workers. */
#include "core/scheduler/pool_internal.h"
#include "pool_fixture.h"

static pthread_barrier_t barrier;

static int wait_at_barrier(void *)
{
    pthread_barrier_wait(&barrier);
    return FJ_OK;
}

static int block_at_barrier(void *ctx)
{
    return fj_managed_block(wait_at_barrier, ctx);
}

static int block_in_leaf(size_t begin, size_t end, void *ctx)
{
    for (size_t i = begin; i < end; i++)
        EXPECT_OK(block_at_barrier(ctx));
    return FJ_OK;
}

static int block_in_tree(void *depth)
{
    if (!depth)
        return block_at_barrier(nullptr);
    void *child_depth = (void *)((uintptr_t)depth - 1);
    fj_task task;
    fj_fork(&task, block_in_tree, child_depth);
    int status = block_in_tree(child_depth);
    return fj_join(&task) | status;
}

TEST_ROUNDS(compensation_lets_64_blocked_callbacks_reach_barrier, 2)
{
    fj_pool *pool = test_pool(1 + (unsigned)round);
    pthread_barrier_init(&barrier, nullptr, 64);
    EXPECT_OK(fj_for_each(0, 64, block_in_leaf, nullptr, FJ_OPTS(.pool = pool)));
    EXPECT_OK(fj_invoke(pool, block_in_tree, (void *)6));
    fj_scope scope;
    fj_scope_begin(&scope, FJ_OPTS(.pool = pool));
    for (int i = 0; i < 64; i++)
        fj_spawn(&scope, block_at_barrier, nullptr);
    EXPECT_OK(fj_scope_end(&scope));
    ck_assert_uint_le(get_stats(pool).size, 64 + 2 * get_stats(pool).parallelism);
    EXPECT_OK(fj_pool_destroy(pool));
}

static int sleep_and_count(void *run_count)
{
    fj_sleep_ns(10 * FJ_MS);
    return increment_counter(run_count);
}

static int block_briefly(void *run_count)
{
    return fj_managed_block(sleep_and_count, run_count);
}

TEST(spare_workers_stay_within_max_size_and_expire)
{
    atomic_uint run_count = 0;
    EXPECT_OK(fj_common_pool_configure(&(fj_pool_config){.keep_alive_ms = 20}));
    for (int i = 0; i < 1000; i++)
        EXPECT_OK(fj_submit(nullptr, nullptr, block_briefly, &run_count));
    unsigned max_size = get_stats(nullptr).parallelism + 256;
    WAIT_UNTIL(fj_common_pool()->thread_count > max_size || run_count == 1000);
    ck_assert_uint_eq(run_count, 1000);
    WAIT_UNTIL(get_stats(nullptr).size == 0);
}

typedef struct saturation_policy {
    bool allows_blocking;
    atomic_uint call_count;
} saturation_policy;

static bool apply_saturation_policy(fj_pool *pool, void *ctx)
{
    saturation_policy *policy = ctx;
    EXPECT(pool == fj_current_pool(), "saturate was given another pool");
    policy->call_count++;
    return policy->allows_blocking;
}

/* Blocks `max_blocked_count` workers, and returns the status of one more block. */
static int saturate_pool(fj_pool *pool, unsigned max_blocked_count)
{
    latch release = {};
    for (unsigned i = 0; i < max_blocked_count; i++)
        EXPECT_OK(fj_submit(pool, nullptr, block_on_latch, &release));
    WAIT_UNTIL(release.waiter_count == max_blocked_count);
    ck_assert_uint_eq(get_stats(pool).blocked, max_blocked_count);
    fj_task last;
    EXPECT_OK(fj_submit(pool, &last, block_on_latch, &release));
    WAIT_UNTIL(release.waiter_count > max_blocked_count || fj_task_done(&last));
    ck_assert_uint_eq(get_stats(pool).size, max_blocked_count + 1);
    release.is_open = true;
    int status = fj_join(&last);
    EXPECT_OK(fj_pool_await_quiescence(pool, FJ_FOREVER));
    ck_assert_uint_eq(release.waiter_count, max_blocked_count + (status == FJ_OK));
    return status;
}

TEST_ROUNDS(explicit_max_size_rejects_block_and_reserves_min_runnable, 3)
{
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .max_size = 5, .min_runnable = (unsigned)round);
    ck_assert_int_eq(saturate_pool(pool, round == 2 ? 3 : 4), FJ_EREJECTED);
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST_ROUNDS(saturate_callback_decides_at_max_size, 2)
{
    saturation_policy policy = {.allows_blocking = round};
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .max_size = 3,
                                .saturate = apply_saturation_policy, .ctx = &policy);
    ck_assert_int_eq(saturate_pool(pool, 2), round ? FJ_OK : FJ_EREJECTED);
    ck_assert_uint_eq(policy.call_count, 1);
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(default_max_size_blocks_without_spare_worker)
{
    setenv("FJ_THREADS", "1", 1);
    setenv("FJ_MAX_SPARES", "2", 1);
    EXPECT_OK(saturate_pool(nullptr, 2));
}

static int nest_managed_blocks(void *release)
{
    return fj_managed_block(block_on_latch, release);
}

TEST(nested_blocks_count_once_and_need_no_pool)
{
    ck_assert_int_eq(fj_managed_block(return_status, INT_TO_POINTER(6)), 6);
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .max_size = 2);
    latch release = {};
    EXPECT_OK(fj_submit(pool, nullptr, nest_managed_blocks, &release));
    WAIT_UNTIL(release.waiter_count);
    ck_assert(get_stats(pool).blocked == 1 && get_stats(pool).size == 1);
    release.is_open = true;
    EXPECT_OK(fj_pool_destroy(pool));
}
