/* A user's program, built with ThreadSanitizer against an uninstrumented libfj. It passes
 * non-atomic data across every happens-before edge that libfj guarantees. With an argument, it has
 * an actual race instead. */
#include <fj.h>

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { COUNTER_COUNT = 64, KEY_COUNT = 100000, FILTERED_COUNT = 256 };

static long counters[COUNTER_COUNT], round_count;
static int failure_count;

static int increment_counter(void *counter)
{
    usleep(50); /* lets other threads steal work */
    ++*(long *)counter;
    return FJ_OK;
}

static int increment_range(size_t begin, size_t end, void *ctx)
{
    (void)ctx;
    for (size_t i = begin; i < end; i++)
        increment_counter(&counters[i]);
    return FJ_OK;
}

static void expect_all_incremented(int status)
{
    round_count++;
    failure_count += status != FJ_OK;
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        failure_count += counters[i] != round_count;
}

static int fork_all(void *ctx)
{
    fj_task tasks[COUNTER_COUNT];
    int status = FJ_OK;
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        if (ctx)
            fj_submit(ctx, &tasks[i], increment_counter, &counters[i]);
        else
            fj_fork(&tasks[i], increment_counter, &counters[i]);
    for (size_t i = COUNTER_COUNT; i-- != 0;)
        status |= fj_join(&tasks[i]);
    return status;
}

static int spawn_all(const fj_opts *opts)
{
    fj_scope scope;
    fj_scope_begin(&scope, opts);
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        fj_spawn(&scope, increment_counter, &counters[i]);
    return fj_scope_end(&scope);
}

static fj_pool *submit_all(fj_pool *pool)
{
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        fj_submit(pool, nullptr, increment_counter, &counters[i]);
    return pool;
}

static int increment_and_count(void *count, size_t begin, size_t end, void *ctx)
{
    *(size_t *)count += end - begin;
    return increment_range(begin, end, ctx);
}

static int count_indices(void *count, size_t begin, size_t end, void *ctx)
{
    (void)ctx;
    *(size_t *)count += end - begin;
    return FJ_OK;
}

static void add_counts(void *left, const void *right, void *ctx)
{
    (void)ctx;
    *(size_t *)left += *(const size_t *)right;
}

/* An accumulator that owns heap memory, which another thread may combine and free. */
static int fold_on_heap(void *accumulator, size_t begin, size_t end, void *ctx)
{
    size_t **count = accumulator;
    if (!*count && !(*count = calloc(1, sizeof **count)))
        return FJ_ENOMEM;
    return increment_and_count(*count, begin, end, ctx);
}

static void combine_on_heap(void *left, const void *right, void *ctx)
{
    size_t **left_count = left, *right_count = *(size_t *const *)right;
    if (!right_count)
        return;
    if (!*left_count && !(*left_count = calloc(1, sizeof **left_count)))
        abort();
    add_counts(*left_count, right_count, ctx);
}

static void release_on_heap(void *accumulator, void *ctx)
{
    (void)ctx;
    free(*(size_t **)accumulator);
}

static double sum_ones(size_t begin, size_t end, void *ctx)
{
    increment_range(begin, end, ctx);
    return (double)(end - begin);
}

static void reduce_and_scan(const fj_opts *opts)
{
    size_t count = 0, *heap_count = nullptr;
    double sum = 0;
    fj_reducer reducer = {.size = sizeof count, .fold = increment_and_count, .combine = add_counts};
    expect_all_incremented(fj_reduce_with(0, COUNTER_COUNT, &reducer, nullptr, &count, opts));
    failure_count += count != COUNTER_COUNT;

    reducer.fold = count_indices;
    expect_all_incremented(
        fj_scan_with(0, COUNTER_COUNT, &reducer, increment_and_count, nullptr, &count, opts));
    failure_count += count != COUNTER_COUNT;

    reducer = (fj_reducer){.size = sizeof heap_count,
                           .fold = fold_on_heap,
                           .combine = combine_on_heap,
                           .release = release_on_heap};
    expect_all_incremented(fj_reduce_with(0, COUNTER_COUNT, &reducer, nullptr, &heap_count, opts));
    failure_count += !heap_count || *heap_count != COUNTER_COUNT;
    free(heap_count);

    expect_all_incremented(fj_sum_with(0, COUNTER_COUNT, sum_ones, nullptr, &sum, opts));
    failure_count += sum != COUNTER_COUNT;
}

static int compare_keys(const void *left, const void *right, void *ctx)
{
    (void)ctx;
    return *(const int *)left - *(const int *)right;
}

static int keep_even_keys(size_t begin, size_t end, bool *keep, void *keys)
{
    usleep(50); /* lets other threads steal work */
    for (size_t i = begin; i < end; i++)
        keep[i - begin] = ((const int *)keys)[i] % 2 == 0;
    return FJ_OK;
}

static void sort_and_filter(const fj_opts *opts)
{
    static int keys[KEY_COUNT];
    for (int has_comparator = 0; has_comparator < 2; has_comparator++) {
        for (int i = 0; i < KEY_COUNT; i++)
            keys[i] = i * 7919 % KEY_COUNT;
        int status = has_comparator
                         ? fj_sort_with(keys, KEY_COUNT, sizeof *keys, compare_keys, nullptr, opts)
                         : fj_sort(FJ_ARRAY(keys, KEY_COUNT), opts);
        failure_count += status != FJ_OK || keys[77] != 77;
    }
    /* In place, so that one thread overwrites keys that another's predicate has read. */
    size_t kept_count = 0;
    int status = fj_filter_with(keys, FILTERED_COUNT, sizeof *keys, keep_even_keys, keys, keys,
                                &kept_count, opts);
    failure_count += status != FJ_OK || kept_count != FILTERED_COUNT / 2 || keys[77] != 2 * 77;
}

/* Two leaves alternate through a relaxed atomic, which creates no happens-before edge. */
static int cause_race(size_t begin, size_t end, void *step)
{
    (void)end;
    atomic_fetch_add_explicit((atomic_size_t *)step, 1, memory_order_relaxed);
    while (atomic_load_explicit((atomic_size_t *)step, memory_order_relaxed) < 2 + begin)
        sched_yield();
    counters[0]++;
    atomic_fetch_add_explicit((atomic_size_t *)step, 1, memory_order_relaxed);
    while (atomic_load_explicit((atomic_size_t *)step, memory_order_relaxed) < 4)
        sched_yield();
    return FJ_OK;
}

int main(int argc, char **argv)
{
    (void)argv;
    fj_pool *pool;
    if (fj_pool_create(&pool, &(fj_pool_config){.parallelism = 4}) != FJ_OK)
        return EXIT_FAILURE;
    const fj_opts *opts = FJ_OPTS(.pool = pool, .grain = 1);
    atomic_size_t step = 0;
    if (argc > 1)
        return fj_for_each(0, 2, cause_race, &step, opts);
    for (int round = 0; round < 5; round++) {
        expect_all_incremented(
            fj_for_each(0, COUNTER_COUNT, increment_range, nullptr, round % 2 ? opts : nullptr));
        expect_all_incremented(fork_all(nullptr));
        expect_all_incremented(fj_invoke(pool, fork_all, nullptr));
        expect_all_incremented(fork_all(pool));
        expect_all_incremented(spawn_all(opts));
        expect_all_incremented(fj_pool_await_quiescence(submit_all(pool), FJ_FOREVER));
        reduce_and_scan(round % 2 ? opts : nullptr);
        sort_and_filter(round % 2 ? opts : nullptr);
    }
    expect_all_incremented(fj_pool_destroy(submit_all(pool)));
    return failure_count != 0;
}
