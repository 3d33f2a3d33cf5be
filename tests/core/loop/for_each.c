/* fj_for_each() and the parallel loop that implements it, on real threads. */
#include <signal.h>

#include "mock_kernel.h"

enum { MAX_SLOT_COUNT = 400 };

typedef struct coverage {
    size_t begin, end, max_leaf_length;
    atomic_uchar *visit_counts;
    unsigned slot_count;
    atomic_bool is_slot_in_use[MAX_SLOT_COUNT];
    atomic_bool has_invalid_leaf;
} coverage;

static int record_leaf(size_t begin, size_t end, void *ctx)
{
    coverage *record = ctx;
    unsigned slot = fj_slot();
    if (begin >= end || begin < record->begin || end > record->end ||
        end - begin > record->max_leaf_length || slot >= record->slot_count ||
        atomic_exchange(&record->is_slot_in_use[slot], true)) {
        record->has_invalid_leaf = true;
        return 0;
    }
    for (size_t i = begin; i < end; i++)
        record->visit_counts[i - record->begin]++;
    record->is_slot_in_use[slot] = false;
    return 0;
}

static bool is_each_index_run_once(size_t begin, size_t count, const fj_opts *opts)
{
    coverage record = {.begin = begin,
                       .end = begin + count,
                       .max_leaf_length = opts && opts->grain ? opts->grain : count,
                       .visit_counts = test_alloc(count, 1),
                       .slot_count = fj_slot_count(opts)};
    record.slot_count = FJ_MIN_OF(record.slot_count, MAX_SLOT_COUNT);
    bool is_correct = fj_for_each(begin, begin + count, record_leaf, &record, opts) == FJ_OK &&
                      !record.has_invalid_leaf;
    for (size_t i = 0; i < count; i++)
        is_correct &= record.visit_counts[i] == 1;
    free(record.visit_counts);
    return is_correct;
}

TEST_ROUNDS(each_index_runs_once_and_slots_are_exclusive, 4)
{
    fj_pool *pool = test_pool((unsigned[]){1, 2, 7, 128}[round]);
    for (int trial = 0; trial < 200; trial++) {
        size_t count = test_below((size_t)1 << test_below(17));
        size_t begin = test_below(2) ? test_below(1000) : SIZE_MAX - count;
        fj_opts opts = {.pool = pool,
                        .max_workers = test_below(2) * test_below(9),
                        .grain = test_below(2) * (1 + count / (1 + test_below(500)))};
        EXPECT(is_each_index_run_once(begin, count, &opts), "trial %d: %zu indices", trial, count);
    }
    ck_assert(is_each_index_run_once(SIZE_MAX - 10, 10, FJ_OPTS(.pool = pool, .grain = 4)));
    ck_assert(is_each_index_run_once(5, 10, FJ_OPTS(.pool = pool, .grain = SIZE_MAX)));
    EXPECT_OK(fj_pool_destroy(pool));
}

static int add_length(size_t begin, size_t end, void *total)
{
    *(atomic_size_t *)total += end - begin;
    return 0;
}

TEST(range_of_ptrdiff_max_is_covered)
{
    fj_pool *pool = test_pool(5);
    for (int call = 0; call < 3; call++) {
        atomic_size_t total = 0;
        fj_opts opts = {.pool = pool, .grain = call == 2 ? (size_t)1 << 50 : 0};
        EXPECT_OK(fj_for_each(SIZE_MAX - PTRDIFF_MAX, SIZE_MAX, add_length, &total, &opts));
        ck_assert_uint_eq(total, PTRDIFF_MAX);
    }
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(invalid_loop_arguments_are_rejected)
{
    atomic_size_t total = 0;
    EXPECT_ERROR(fj_for_each(2, 1, add_length, &total, nullptr), FJ_EINVAL,
                 "fj_for_each: begin (2)");
    EXPECT_ERROR(fj_for_each(0, SIZE_MAX, add_length, &total, nullptr), FJ_EINVAL, "PTRDIFF_MAX");
    EXPECT_ERROR(fj_for_each(0, 1, nullptr, nullptr, nullptr), FJ_EINVAL, "body is NULL");
    EXPECT_ERROR(fj_for_each(0, 1, add_length, &total, FJ_OPTS(.flags = FJ_CLAMP)), FJ_EINVAL,
                 "FJ_CLAMP does not apply");
    EXPECT_ERROR(fj_for_each(0, 1, add_length, &total, FJ_OPTS(.flags = FJ_SUM)), FJ_EINVAL,
                 "is not a flag");
    EXPECT_OK(fj_for_each(7, 7, add_length, &total, nullptr));
    ck_assert_uint_eq(total, 0);
}

enum { MAX_CONCURRENT_COUNT = 8 };

static int wait_in_first_indices(size_t begin, size_t end, void *barrier)
{
    for (size_t i = begin; i < FJ_MIN_OF(end, MAX_CONCURRENT_COUNT); i++)
        pthread_barrier_wait(barrier);
    return 0;
}

/* The loop returns only if each waiting index gets a thread of its own. */
TEST_ROUNDS(expensive_indices_spread_over_all_threads, 2)
{
    fj_pool *pool = test_pool(MAX_CONCURRENT_COUNT);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, nullptr, round == 0 ? MAX_CONCURRENT_COUNT : 2);
    EXPECT_OK(fj_for_each(0, round == 0 ? 64 : 2, wait_in_first_indices, &barrier,
                          FJ_OPTS(.pool = pool)));
    EXPECT_OK(fj_pool_destroy(pool));
}

static int run_nested_loops(size_t begin, size_t end, void *pool)
{
    unsigned slot = fj_slot();
    for (size_t i = begin; i < end; i++)
        if (!is_each_index_run_once(0, 300, FJ_OPTS(.grain = i % 3)) || fj_slot() != slot ||
            fj_current_pool() != pool)
            return 1;
    return 0;
}

TEST_ROUNDS(nested_loops_keep_their_slot_and_pool, 3)
{
    fj_pool *pool = test_pool(6);
    fj_opts opts = {.pool = pool, .grain = round == 1, .max_workers = round == 2};
    EXPECT_OK(fj_for_each(0, 100, run_nested_loops, pool, &opts));
    EXPECT_OK(fj_pool_destroy(pool));
}

static void *run_loops_of_growing_length(void *failure_count)
{
    for (size_t count = 1; count < 50000; count *= 2)
        *(atomic_int *)failure_count += !is_each_index_run_once(0, count, nullptr);
    return nullptr;
}

TEST(external_threads_run_loops_concurrently)
{
    pthread_t threads[16];
    atomic_int failure_count = 0;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = start_thread(run_loops_of_growing_length, &failure_count);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        join_thread(threads[i]);
    ck_assert_int_eq(failure_count, 0);
}

static int count_leaf_and_fail(size_t, size_t, void *leaf_count)
{
    ++*(atomic_int *)leaf_count;
    return 42;
}

TEST(failure_skips_unstarted_leaves)
{
    fj_pool *pool = test_pool(4);
    atomic_int leaf_count = 0;
    EXPECT_ERROR(
        fj_for_each(0, 100000, count_leaf_and_fail, &leaf_count, FJ_OPTS(.pool = pool, .grain = 1)),
        42, "fj_for_each: a callback returned 42");
    ck_assert_int_le(leaf_count, 4);
    EXPECT_OK(fj_pool_destroy(pool));
}

static fj_cancel token;

static void cancel_from_handler(int)
{
    fj_cancel_request(&token);
}

static int raise_signal_on_caller(size_t, size_t, void *)
{
    return fj_slot() == 0 ? raise(SIGUSR1) : 0;
}

TEST_ROUNDS(signal_handler_cancels_loop, 2)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = cancel_from_handler}, nullptr);
    fj_opts opts = {.cancel = &token, .grain = 1, .max_workers = round};
    ck_assert_int_eq(fj_for_each(0, PTRDIFF_MAX, raise_signal_on_caller, nullptr, &opts),
                     FJ_ECANCELED);
    EXPECT_ERROR(fj_for_each(0, 1, raise_signal_on_caller, nullptr, &opts), FJ_ECANCELED, "before");
    fj_cancel_reset(&token);
    ck_assert(is_each_index_run_once(0, 100, &opts));
}

typedef struct progress_log {
    pthread_t caller;
    double last_fraction;
    int report_count;
} progress_log;

static int record_progress(double fraction, void *ctx)
{
    progress_log *self = ctx;
    if (!pthread_equal(pthread_self(), self->caller) || fraction < self->last_fraction ||
        fraction > 1)
        return 1;
    self->last_fraction = fraction;
    return ++self->report_count == 3 ? 77 : 0;
}

static int simulate_slow_leaf(size_t, size_t, void *)
{
    advance_clock(10 * FJ_MS);
    return 0;
}

TEST_ROUNDS(progress_increases_on_caller_and_can_stop_loop, 2)
{
    mock_clocks(FJ_US, FJ_US);
    fj_pool *pool = test_pool(4);
    progress_log self = {.caller = pthread_self()};
    fj_opts opts = {.pool = pool,
                    .max_workers = round,
                    .grain = 1,
                    .progress = record_progress,
                    .progress_ctx = &self};
    ck_assert_int_eq(fj_for_each(0, INT32_MAX, simulate_slow_leaf, nullptr, &opts), 77);
    ck_assert(self.last_fraction > 0 && self.last_fraction < 0.5);
    EXPECT_OK(fj_pool_destroy(pool));
}
