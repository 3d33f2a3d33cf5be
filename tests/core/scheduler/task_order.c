/* The order in which one thread takes queued tasks, with and without async_mode. */
#include "pool_fixture.h"

enum { TASK_COUNT = 200 };

static unsigned start_order[TASK_COUNT], started_count;

static int record_start(void *index)
{
    start_order[started_count++] = (unsigned)(uintptr_t)index;
    return FJ_OK;
}

static void expect_order(bool is_fifo)
{
    ck_assert_uint_eq(started_count, TASK_COUNT);
    for (unsigned i = 0; i < TASK_COUNT; i++)
        ck_assert_uint_eq(start_order[i], is_fifo ? i : TASK_COUNT - 1 - i);
    started_count = 0;
}

TEST_ROUNDS(submissions_of_one_thread_are_fifo, 2)
{
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .async_mode = round);
    for (uintptr_t i = 0; i < TASK_COUNT; i++)
        EXPECT_OK(fj_submit(pool, nullptr, record_start, (void *)i));
    EXPECT_OK(fj_pool_destroy(pool));
    expect_order(true);
}

static int fork_without_joining(void *)
{
    static fj_task tasks[TASK_COUNT];
    for (uintptr_t i = 0; i < TASK_COUNT; i++)
        fj_fork(&tasks[i], record_start, (void *)i);
    return FJ_OK;
}

static int spawn_in_scope(void *)
{
    fj_scope scope;
    fj_scope_begin(&scope, nullptr);
    for (uintptr_t i = 0; i < TASK_COUNT; i++)
        fj_spawn(&scope, record_start, (void *)i);
    return fj_scope_end(&scope);
}

static fj_completer children[TASK_COUNT];

static int record_child_start(fj_completer *self)
{
    return record_start(INT_TO_POINTER(self - children));
}

static int fork_children(fj_completer *root)
{
    for (size_t i = 0; i < TASK_COUNT; i++) {
        fj_completer_init(&children[i], root, record_child_start, nullptr);
        EXPECT_OK(fj_completer_fork(&children[i]));
    }
    return FJ_OK;
}

static int invoke_completer(void *)
{
    fj_completer root;
    fj_completer_init(&root, nullptr, fork_children, nullptr);
    return fj_completer_invoke(&root, nullptr);
}

TEST_ROUNDS(async_mode_is_fifo_and_default_is_lifo, 2)
{
    static const fj_fn producers[] = {fork_without_joining, spawn_in_scope, invoke_completer};
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .async_mode = round);
    for (size_t i = 0; i < COUNT_OF(producers); i++) {
        EXPECT_OK(run_on_worker(pool, producers[i], nullptr));
        expect_order(round);
        EXPECT_OK(fj_invoke(pool, producers[i], nullptr));
        EXPECT_OK(fj_pool_await_quiescence(pool, FJ_FOREVER));
        expect_order(round);
    }
    EXPECT_OK(fj_pool_destroy(pool));
}

enum { CHAIN_LENGTH = 3000, MAX_DELAY = 128 };

typedef struct task_chain {
    fj_task tasks[CHAIN_LENGTH];
    fj_scope *scope; /* nullptr: the chain consists of forks */
    latch submitted;
    unsigned length, length_at_submission_start;
} task_chain;

static int extend_chain(void *ctx)
{
    task_chain *chain = ctx;
    unsigned index = chain->length++;
    if (index == MAX_DELAY)
        wait_on_latch(&chain->submitted);
    if (index < CHAIN_LENGTH && chain->scope)
        return fj_spawn(chain->scope, extend_chain, chain);
    if (index < CHAIN_LENGTH)
        fj_fork(&chain->tasks[index], extend_chain, chain);
    return FJ_OK;
}

static int record_chain_length(void *ctx)
{
    task_chain *chain = ctx;
    chain->length_at_submission_start = chain->length;
    return FJ_OK;
}

TEST_ROUNDS(chain_of_forks_or_spawns_does_not_starve_submission, 4)
{
    static task_chain chain;
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .async_mode = round % 2);
    fj_scope scope;
    EXPECT_OK(fj_scope_begin(&scope, FJ_OPTS(.pool = pool)));
    chain.scope = round / 2 ? &scope : nullptr;
    fj_task first, last;
    EXPECT_OK(fj_submit(pool, &first, extend_chain, &chain));
    WAIT_UNTIL(chain.submitted.waiter_count == 1);
    EXPECT_OK(fj_submit(pool, &last, record_chain_length, &chain));
    chain.submitted.is_open = true;
    EXPECT_OK(fj_join_for(&last, FJ_FOREVER));
    EXPECT_OK(fj_scope_end(&scope));
    EXPECT_OK(fj_pool_destroy(pool));
    ck_assert_uint_eq(chain.length, CHAIN_LENGTH + 1);
    ck_assert_uint_le(chain.length_at_submission_start, 2 * MAX_DELAY);
}
