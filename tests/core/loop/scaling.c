/* The cost of waking many threads, by counting on a pool that is larger than the machine. */
#include "core/scheduler/pool_context.h"
#include "pool_fixture.h"

enum { THREAD_COUNT = 256, LOG_THREAD_COUNT = 8 };

static int wait_at_barrier(size_t, size_t, void *barrier)
{
    pthread_barrier_wait(barrier);
    return FJ_OK;
}

/* The tree's depth depends on the kernel's scheduling, so many_threads.c controls that to bound it.
 */
TEST(each_of_256_threads_wakes_few_others)
{
    fj_pool *pool =
        CREATE_POOL(.parallelism = THREAD_COUNT, .core_size = THREAD_COUNT, .stack_size = 1 << 20);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, nullptr, THREAD_COUNT);
    /* The first call starts the threads, and the second unparks them. */
    for (int call = 0; call < 2; call++) {
        EXPECT_OK(fj_for_each(0, THREAD_COUNT, wait_at_barrier, &barrier,
                              FJ_OPTS(.pool = pool, .grain = 1)));
        EXPECT_OK(fj_pool_await_quiescence(pool, FJ_FOREVER));
        uint64_t total_count = 0, max_count = 0;
        fj_work_queue *queue;
        for (unsigned index = 0; (queue = fj_pool_get_queue(pool, index)); index++) {
            uint64_t wakeup_count = atomic_exchange(&queue->wakeup_count, 0);
            total_count += wakeup_count;
            max_count = FJ_MAX_OF(max_count, wakeup_count);
        }
        ck_assert_uint_ge(total_count, THREAD_COUNT - 1);
        ck_assert_uint_le(max_count, LOG_THREAD_COUNT);
    }
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(loop_starts_threads_in_proportion_to_its_length)
{
    fj_pool *pool = test_pool(THREAD_COUNT);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, nullptr, 4);
    EXPECT_OK(fj_for_each(0, 4, wait_at_barrier, &barrier, FJ_OPTS(.pool = pool)));
    ck_assert_uint_le(get_stats(pool).size, 2 * 4);
    EXPECT_OK(fj_pool_destroy(pool));
}
