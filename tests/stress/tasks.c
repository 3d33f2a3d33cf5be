/* Stress scenarios for forks, joins and scopes. */
#include "stress.h"

static int increment_integer(void *integer)
{
    ++*(unsigned *)integer;
    return FJ_OK;
}

typedef struct counted_task {
    fj_task task;
    unsigned run_count;
} counted_task;

static int fork_and_free(void *)
{
    for (int batch = 0; batch < 200; batch++) {
        enum { MAX_BATCH_SIZE = 12 };
        counted_task *items[MAX_BATCH_SIZE];
        size_t count = 1 + test_below(MAX_BATCH_SIZE);
        for (size_t i = 0; i < count; i++) {
            items[i] = test_alloc(1, sizeof(counted_task));
            if (test_below(8))
                fj_fork(&items[i]->task, increment_integer, &items[i]->run_count);
            else
                EXPECT_OK(
                    fj_submit(nullptr, &items[i]->task, increment_integer, &items[i]->run_count));
        }
        while (count--) {
            counted_task *item = items[count];
            bool is_canceled = test_below(8) == 0 && fj_task_cancel(&item->task);
            EXPECT(fj_join(&item->task) == (is_canceled ? FJ_ECANCELED : FJ_OK),
                   "fj_join() disagrees with fj_task_cancel()");
            EXPECT(item->run_count == !is_canceled, "a task ran %u times", item->run_count);
            /* So that a use after free crashes without a sanitizer too. */
            explicit_bzero(item, sizeof *item);
            free(item);
        }
    }
    return FJ_OK;
}

SCENARIO(tasks_are_freed_immediately_after_join)
{
    fj_pool *pool = create_monitored_pool(get_random_config());
    fj_action actions[] = {{fork_and_free, nullptr}, {fork_and_free, nullptr}};
    EXPECT_OK(fj_invoke_all(actions, 2, FJ_OPTS(.pool = pool)));
    destroy_monitored_pool(pool);
}

static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static unsigned lock_count;

static void lock_mutex(void)
{
    EXPECT(pthread_mutex_lock(&mutex) == 0, "a joiner ran a task that needs its mutex");
    lock_count++;
}

static int lock_and_unlock(void *)
{
    lock_mutex();
    return pthread_mutex_unlock(&mutex);
}

static int run_forks_and_loop(void *)
{
    return count_leaves(6) != 64 || sum_integers(100, FJ_OPTS(.grain = 10)) != 5050;
}

static int join_under_lock(void *)
{
    fj_task earlier, awaited, later;
    fj_fork(&earlier, lock_and_unlock, nullptr);
    lock_mutex();
    fj_fork(&awaited, run_forks_and_loop, nullptr);
    fj_fork(&later, lock_and_unlock, nullptr);
    spin_for(test_below(20 * FJ_US));
    EXPECT_OK(fj_join(&awaited));
    pthread_mutex_unlock(&mutex);
    return fj_join(&earlier) | fj_join(&later);
}

SCENARIO(mutex_is_held_across_join)
{
    fj_pool_config config = get_random_config();
    if (test_below(2))
        config.parallelism = config.max_size = 1 + (unsigned)test_below(2);
    fj_pool *pool = create_monitored_pool(config);
    lock_count = 0;
    for (int i = 0; i < 20; i++) {
        EXPECT_OK(fj_submit(pool, nullptr, lock_and_unlock, nullptr));
        EXPECT_OK(fj_submit(pool, nullptr, join_under_lock, nullptr));
        EXPECT_OK(fj_invoke(pool, join_under_lock, nullptr));
    }
    destroy_monitored_pool(pool);
    EXPECT(lock_count == 20 * 7, "the mutex was locked %u times", lock_count);
}

static int join_in_any_order(void *ctx)
{
    enum { FORK_COUNT = 100000, COPRIME_STRIDE = 7919 };
    const size_t strides[] = {1, FORK_COUNT - 1, COPRIME_STRIDE}, stride = strides[(uintptr_t)ctx];
    counted_task *items = test_alloc(FORK_COUNT, sizeof *items);
    for (size_t i = 0; i < FORK_COUNT; i++)
        fj_fork(&items[i].task, increment_integer, &items[i].run_count);
    for (size_t i = 0; i < FORK_COUNT; i++) {
        counted_task *item = &items[i * stride % FORK_COUNT];
        EXPECT_OK(fj_join(&item->task));
        EXPECT(item->run_count == 1, "a task ran %u times", item->run_count);
    }
    free(items);
    return FJ_OK;
}

SCENARIO(many_forks_are_joined_in_any_order)
{
    for (int is_async = 0; is_async < 2; is_async++) {
        fj_pool_config config = get_random_config();
        config.async_mode = is_async;
        fj_pool *pool = create_monitored_pool(config);
        void *order = (void *)test_below(3);
        EXPECT_OK(test_below(2) ? fj_invoke(pool, join_in_any_order, order)
                                : fj_submit(pool, nullptr, join_in_any_order, order));
        destroy_monitored_pool(pool);
    }
}

typedef struct pool_pair {
    fj_pool *current_pool, *other_pool;
    unsigned remaining_call_count;
} pool_pair;

static int call_other_pool(void *ctx)
{
    const pool_pair *pair = ctx;
    EXPECT(fj_current_pool() == pair->current_pool, "a task ran in the wrong pool");
    if (pair->remaining_call_count == 0)
        return run_forks_and_loop(nullptr);
    pool_pair next = {pair->other_pool, pair->current_pool, pair->remaining_call_count - 1};
    fj_task local, remote;
    fj_fork(&local, run_forks_and_loop, nullptr);
    if (test_below(2))
        return fj_invoke(next.current_pool, call_other_pool, &next) | fj_join(&local);
    EXPECT_OK(fj_submit(next.current_pool, &remote, call_other_pool, &next));
    spin_for(test_below(50 * FJ_US));
    return fj_join(&remote) | fj_join(&local);
}

SCENARIO(single_worker_pools_call_each_other)
{
    fj_pool_config config = get_random_config();
    config.parallelism = 1;
    config.max_size = test_below(2);
    pool_pair start = {create_monitored_pool(config), create_monitored_pool(config), 6};
    fj_task tasks[8];
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        EXPECT_OK(fj_submit(start.current_pool, &tasks[i], call_other_pool, &start));
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        EXPECT_OK(fj_join(&tasks[i]));
    destroy_monitored_pool(start.current_pool);
    destroy_monitored_pool(start.other_pool);
}

typedef struct caller_group {
    pthread_barrier_t start;
    fj_pool *pool;
} caller_group;

static void *call_from_external_thread(void *ctx)
{
    caller_group *shared = ctx;
    pthread_barrier_wait(&shared->start);
    fj_task task;
    EXPECT_OK(fj_submit(shared->pool, &task, run_forks_and_loop, nullptr));
    EXPECT(sum_integers(1000, FJ_OPTS(.pool = shared->pool, .grain = 50)) == 500500, "wrong sum");
    EXPECT(count_leaves(4) == 16, "wrong leaf count in the common pool");
    EXPECT_OK(fj_join(&task));
    return nullptr;
}

SCENARIO(thousand_external_threads_call_concurrently)
{
    pthread_t threads[1000];
    /* Each thread takes megabytes under ThreadSanitizer, and milliseconds under qemu. */
    unsigned count = can_fork_with_threads() ? COUNT_OF(threads) : 100;
    caller_group shared = {.pool = create_monitored_pool(get_random_config())};
    pthread_barrier_init(&shared.start, nullptr, count);
    for (unsigned i = 0; i < count; i++)
        threads[i] = start_thread(call_from_external_thread, &shared);
    for (unsigned i = 0; i < count; i++)
        join_thread(threads[i]);
    pthread_barrier_destroy(&shared.start);
    destroy_monitored_pool(shared.pool);
}

typedef struct growing_scope {
    fj_scope scope;
    atomic_int remaining_spawn_count;
    atomic_uint started_count, finished_count;
} growing_scope;

static int sleep_briefly(void *)
{
    fj_sleep_ns(50 * FJ_US);
    return FJ_OK;
}

static int spawn_children(void *ctx)
{
    growing_scope *shared = ctx;
    shared->started_count++;
    for (int child = 0; child < 3 && shared->remaining_spawn_count-- > 0; child++)
        fj_spawn(&shared->scope, spawn_children, shared);
    int status = test_below(50) ? FJ_OK : fj_managed_block(sleep_briefly, nullptr);
    shared->finished_count++;
    return status;
}

static void *change_parallelism(void *pool)
{
    for (unsigned i = 0; i < 8; i++) {
        EXPECT_OK(fj_pool_set_parallelism(pool, 1 + i * 5 % 6));
        EXPECT(get_stats(pool).size <= get_stats(pool).max_size, "size exceeds max_size");
    }
    return nullptr;
}

static void *stop_pool(void *pool)
{
    EXPECT_OK(fj_pool_shutdown_now(pool));
    return nullptr;
}

SCENARIO(scope_grows_while_pool_is_resized_or_stopped)
{
    fj_pool *pool = create_monitored_pool(get_random_config());
    bool is_stopped = test_below(4) == 0;
    growing_scope shared = {.remaining_spawn_count = 2000};
    EXPECT_OK(fj_scope_begin(&shared.scope, FJ_OPTS(.pool = pool)));
    pthread_t controller = start_thread(is_stopped ? stop_pool : change_parallelism, pool);
    spawn_children(&shared);
    int status = fj_scope_end(&shared.scope);
    EXPECT(shared.started_count == shared.finished_count, "a task outlived its scope");
    EXPECT(status == FJ_OK ? shared.finished_count == 2001 : is_stopped, "status %d after %u tasks",
           status, (unsigned)shared.finished_count);
    join_thread(controller);
    destroy_monitored_pool(pool);
}
