/* Nesting that would overflow a thread's stack fails with FJ_ENOMEM. */
#include "entry_points.h"

typedef struct recursion {
    const entry_point *entry;
    fj_opts opts;
    atomic_uint depth, failure_count;
} recursion;

typedef struct recursion_level {
    recursion *shared;
    atomic_bool has_recursed;
} recursion_level;

/* One callback of each call recurses. Not every entry point returns its callback's status. */
static int recurse(void *ctx)
{
    recursion_level *level = ctx, inner = {level->shared};
    recursion *shared = level->shared;
    if (atomic_exchange(&level->has_recursed, true))
        return FJ_OK;
    shared->depth++;
    int status = shared->entry->call(&shared->opts, &(fj_action){recurse, &inner});
    if (status != FJ_OK) {
        EXPECT(status == FJ_ENOMEM && strstr(fj_last_error(), "nested too deeply"),
               "%s returned %d: %s", shared->entry->name, status, fj_last_error());
        shared->failure_count++;
    }
    return status;
}

static int recurse_in_every_entry_point(void *pool)
{
    FOR_EACH_ENTRY_POINT (entry, 0) {
        recursion shared = {entry, {.pool = pool, .grain = 16}};
        int status = recurse(&(recursion_level){&shared});
        EXPECT(shared.failure_count != 0 && shared.depth > 1, "%s failed %u times at depth %u",
               entry->name, shared.failure_count, shared.depth);
        EXPECT(status == (entry->traits & RETURNS_STATUS ? FJ_ENOMEM : FJ_OK), "%s returned %d",
               entry->name, status);
    }
    return FJ_OK;
}

static void *recurse_on_thread(void *pool)
{
    recurse_in_every_entry_point(pool);
    return nullptr;
}

/* A sanitizer enlarges frames, and glibc on aarch64 accepts no stack below 128 KiB. */
static size_t get_stack_size(size_t requested_size)
{
    bool is_instrumented = has_address_sanitizer() || has_thread_sanitizer();
    return FJ_MAX_OF(requested_size, is_instrumented ? 512 << 10 : (size_t)PTHREAD_STACK_MIN);
}

TEST_ROUNDS(deep_nesting_on_external_thread_returns_enomem, 3)
{
    fj_pool *pool = test_pool(1);
    latch release = {};
    block_workers(pool, &release, 1);
    size_t stack_size = get_stack_size((size_t[]){64 << 10, 128 << 10, 1 << 20}[round]);
    join_thread(start_thread_with_stack(recurse_on_thread, pool, stack_size));
    release.is_open = true;
    check_and_destroy_pool(pool);
}

static bool allow_blocking(fj_pool *, void *)
{
    return true;
}

TEST_ROUNDS(deep_nesting_on_workers_returns_enomem, 2)
{
    fj_pool *pool = CREATE_POOL(.parallelism = 1 + round, .max_size = 1 + round,
                                .stack_size = get_stack_size(1), .saturate = allow_blocking);
    EXPECT_OK(run_on_worker(pool, recurse_in_every_entry_point, pool));
    check_and_destroy_pool(pool);
}

static int fork_and_join_recursively(void *depth)
{
    fj_task task;
    ++*(size_t *)depth;
    fj_fork(&task, fork_and_join_recursively, depth);
    return fj_join(&task);
}

/* Older entries make each new fork private, so that its join takes the fast path. */
static int recurse_above_older_forks(void *depth)
{
    fj_task tasks[16];
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        fj_fork(&tasks[i], do_nothing, nullptr);
    EXPECT_ERROR(fork_and_join_recursively(depth), FJ_ENOMEM, "nested too deeply");
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        EXPECT_OK(fj_join(&tasks[i]));
    return FJ_OK;
}

TEST(deep_chain_of_private_joins_returns_enomem)
{
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .stack_size = 1 << 20);
    size_t depth = 0;
    EXPECT_OK(run_on_worker(pool, recurse_above_older_forks, &depth));
    ck_assert_uint_gt(depth, 500);
    check_and_destroy_pool(pool);
}

/* The first parallel call creates the common pool, loads the topology and starts a thread. */
static int start_pool_at_stack_limit(void *pool)
{
    int status = fj_invoke(pool, start_pool_at_stack_limit, pool);
    fj_task task;
    if (status == FJ_ENOMEM) {
        EXPECT_OK(fj_submit(fj_common_pool(), &task, do_nothing, nullptr));
        return fj_join_for(&task, FJ_FOREVER);
    }
    return status;
}

static void *start_pool_on_thread(void *pool)
{
    EXPECT_OK(start_pool_at_stack_limit(pool));
    return nullptr;
}

TEST(stack_reserve_suffices_to_start_first_worker)
{
    fj_pool *pool = test_pool(1);
    setenv("FJ_PIN", "cores", 1);
    join_thread(start_thread_with_stack(start_pool_on_thread, pool, get_stack_size(128 << 10)));
    ck_assert_uint_ge(get_stats(fj_common_pool()).wakeups, 1);
    check_and_destroy_pool(pool);
}

/* The matrix is long enough for the kernels that read uncached input. */
enum { VALUE_COUNT = 100000, BIN_COUNT = 1000, ROW_COUNT = 1 << 18, COLUMN_COUNT = 16 };

static void *run_built_in_calls(void *frame_address)
{
    static double values[VALUE_COUNT], output[VALUE_COUNT];
    static float matrix[ROW_COUNT * COLUMN_COUNT];
    static uint64_t indices[VALUE_COUNT], counts[BIN_COUNT];
    *(void **)frame_address = __builtin_frame_address(0);
    for (size_t i = 0; i < VALUE_COUNT; i++)
        values[i] = test_unit();
    fj_array input = FJ_ARRAY(values, VALUE_COUNT), results = FJ_ARRAY(output, VALUE_COUNT);
    fj_bins bins = fj_bins_uniform(BIN_COUNT, 0, 1);
    const fj_op ops[] = {FJ_SUM, FJ_PRODUCT, FJ_ARGMIN, FJ_VAR_POP};
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        EXPECT_OK(fj_reduce(input, ops[i], FJ_SCALAR(output), nullptr));
        EXPECT_OK(fj_reduce(FJ_ARRAY_2D(matrix, ROW_COUNT, COLUMN_COUNT, COLUMN_COUNT), ops[i],
                            FJ_ARRAY(output, COLUMN_COUNT), FJ_OPTS(.flags = FJ_PER_COLUMN)));
    }
    EXPECT_OK(fj_reduce(input, FJ_SUM, FJ_SCALAR(output), FJ_OPTS(.flags = FJ_EXACT)));
    EXPECT_OK(fj_scan(input, FJ_SUM, results, nullptr));
    EXPECT_OK(fj_histogram(input, bins, counts, nullptr, nullptr));
    EXPECT_OK(fj_histogram_weighted(input, input, bins, output, nullptr, nullptr));
    fj_array bytes = FJ_ARRAY((uint8_t *)matrix, ROW_COUNT),
             mask = FJ_ARRAY((int16_t *)values, ROW_COUNT);
    EXPECT_OK(fj_histogram_masked(bytes, mask, bins, counts, nullptr,
                                  FJ_OPTS(.flags = FJ_PER_ROW, .grain = 1 << 14)));
    EXPECT_OK(fj_quantiles(input, &(double){0.5}, 1, output, nullptr));
    EXPECT_OK(fj_argsort(input, FJ_ARRAY(indices, VALUE_COUNT), nullptr));
    EXPECT_OK(fj_sort(input, nullptr));
    return nullptr;
}

/* The lowest overwritten byte of a prefilled stack gives its peak use. The bound is the documented
 * 64 KiB, with a margin for other compilers. */
TEST_TIERS(built_in_calls_fit_in_stack_reserve)
{
    enum { MAX_PEAK = 68 << 10, FILL_BYTE = 0x5a };
    alignas(4096) static char stack[1 << 20];
    if (has_address_sanitizer() || has_thread_sanitizer())
        test_skip("a sanitizer enlarges frames");
    memset(stack, FILL_BYTE, sizeof stack);
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, sizeof stack);
    char *frame_address = nullptr;
    ck_assert_int_eq(pthread_create(&thread, &attributes, run_built_in_calls, &frame_address), 0);
    pthread_attr_destroy(&attributes);
    join_thread(thread);
    const char *lowest_address = stack;
    while (*lowest_address == FILL_BYTE)
        lowest_address++;
    ck_assert_int_lt(frame_address - lowest_address, MAX_PEAK);
}
