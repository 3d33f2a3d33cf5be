/* fj_scan_with(): the order of its callbacks, the ownership of accumulators, and its errors. */
#include "generators.h"

enum { FOLD_ERROR = 7, EMIT_ERROR = 8 };

/* An accumulator of the indices [begin, end), which detects any out-of-order combination. */
typedef struct interval {
    size_t begin, end;
    bool is_invalid;
    char *allocation;
} interval;

typedef struct scan_log {
    size_t begin;
    _Atomic unsigned char *fold_counts, *emit_counts; /* for each index */
    bool allocates;
    _Atomic long allocation_count;
    size_t fold_failure_end, emit_failure_end; /* the failing index plus one, or 0 */
} scan_log;

static void append_range(interval *accumulator, size_t begin, size_t end, scan_log *log)
{
    bool is_empty = accumulator->begin == accumulator->end;
    accumulator->is_invalid |=
        (!is_empty && accumulator->end != begin) || (uintptr_t)accumulator % 64 != 0;
    accumulator->begin = is_empty ? begin : accumulator->begin;
    accumulator->end = end;
    if (log->allocates && !accumulator->allocation) {
        accumulator->allocation = test_alloc(1, 1);
        log->allocation_count++;
    }
}

static int fold_range(void *accumulator, size_t begin, size_t end, void *ctx)
{
    scan_log *log = ctx;
    append_range(accumulator, begin, end, log);
    /* A fold after the index's emit counts twice. */
    for (size_t i = begin - log->begin; i < end - log->begin; i++)
        log->fold_counts[i] += 1 + log->emit_counts[i];
    return log->fold_failure_end > begin && log->fold_failure_end <= end ? FOLD_ERROR : 0;
}

static void combine_intervals(void *left, const void *right, void *ctx)
{
    const interval *suffix = right;
    ((interval *)left)->is_invalid |= suffix->is_invalid;
    if (suffix->begin != suffix->end)
        append_range(left, suffix->begin, suffix->end, ctx);
}

static void release_interval(void *accumulator, void *ctx)
{
    char *allocation = ((interval *)accumulator)->allocation;
    ((scan_log *)ctx)->allocation_count -= allocation != nullptr;
    free(allocation);
}

static int emit_range(void *before, size_t begin, size_t end, void *ctx)
{
    scan_log *log = ctx;
    interval *prefix = before;
    append_range(prefix, begin, end, log);
    bool is_correct = !prefix->is_invalid && prefix->begin == log->begin && begin < end;
    for (size_t i = begin - log->begin; i < end - log->begin; i++)
        log->emit_counts[i] += is_correct ? 1 : 2;
    return log->emit_failure_end > begin && log->emit_failure_end <= end ? EMIT_ERROR : 0;
}

static int run_logged_scan(scan_log *log, size_t count, size_t accumulator_size, void *total,
                           const fj_opts *opts)
{
    fj_reducer reducer = {
        .size = accumulator_size, .fold = fold_range, .combine = combine_intervals};
    reducer.block = accumulator_size > 1000 || test_below(2) ? 0 : test_random_length(count + 2);
    reducer.release = log->allocates ? release_interval : nullptr;
    log->fold_counts = test_alloc(count, 1);
    log->emit_counts = test_alloc(count, 1);
    int status =
        fj_scan_with(log->begin, log->begin + count, &reducer, emit_range, log, total, opts);
    for (size_t i = 0; i < count && !status; i++)
        EXPECT(log->fold_counts[i] <= 1 && log->emit_counts[i] == 1,
               "index %zu of %zu: %d folds, %d emits", i, count, log->fold_counts[i],
               log->emit_counts[i]);
    free((void *)log->fold_counts);
    free((void *)log->emit_counts);
    return status;
}

TEST_ROUNDS(emit_receives_ordered_prefix_of_each_range, 3)
{
    fj_pool *pool = test_pool((unsigned[]){1, 4, 128}[round]);
    for (int i = 0; i < 200; i++) {
        size_t count = test_random_length(20000) - 1, size = i % 20 ? sizeof(interval) : 100000;
        scan_log log = {.begin = i % 3 ? test_below(100) : SIZE_MAX - count,
                        .allocates = test_below(2)};
        interval *total = test_below(2) ? test_alloc(1, size) : nullptr;
        size_t grain = test_below(2) ? 0 : test_random_length(count + 2);
        EXPECT_OK(run_logged_scan(
            &log, count, size, total,
            FJ_OPTS(.pool = pool, .flags = test_random() & FJ_ANY_ORDER, .grain = grain)));
        if (total) {
            ck_assert(!total->is_invalid && total->end - total->begin == count);
            release_interval(total, &log);
        }
        ck_assert_int_eq(log.allocation_count, 0);
        free(total);
    }
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(callback_failure_stops_scan_and_releases_accumulators)
{
    fj_pool *pool = test_pool(8);
    for (int i = 0; i < 200; i++) {
        scan_log log = {.allocates = true};
        *(i % 2 ? &log.emit_failure_end : &log.fold_failure_end) = 1 + test_below(5000);
        interval total = {.end = 99};
        const fj_opts *opts = FJ_OPTS(.pool = pool, .grain = test_random_length(5000) - 1);
        ck_assert_int_eq(run_logged_scan(&log, 5000, sizeof total, &total, opts),
                         i % 2 ? EMIT_ERROR : FOLD_ERROR);
        ck_assert(log.allocation_count == 0 && total.end == 99);
    }
    EXPECT_OK(fj_pool_destroy(pool));
}

static int count_indices(void *accumulator, size_t begin, size_t end, void *)
{
    *(size_t *)accumulator += end - begin;
    return 0;
}

static void add_counts(void *left, const void *right, void *)
{
    *(size_t *)left += *(const size_t *)right;
}

TEST(allocation_failure_returns_enomem)
{
    static size_t total[4096];
    fj_reducer reducer = {.size = sizeof total, .fold = count_indices, .combine = add_counts};
    bool has_failed = true;
    for (size_t success_count = 0; has_failed; success_count++) {
        total[0] = 0;
        test_fail_allocation(success_count, false);
        int status = fj_scan_with(0, 10, &reducer, count_indices, nullptr, total, nullptr);
        has_failed = test_restore_allocation();
        ck_assert(status == FJ_OK ? total[0] == 10 : has_failed && status == FJ_ENOMEM);
    }
}

static int fold_with_scratch(void *, size_t, size_t, void *ctx)
{
    *(_Atomic size_t *)ctx += fj_get_scratch() == nullptr;
    return 0;
}

static void combine_with_scratch(void *left, const void *, void *ctx)
{
    fold_with_scratch(left, 0, 0, ctx);
}

static void release_with_scratch(void *accumulator, void *ctx)
{
    fold_with_scratch(accumulator, 0, 0, ctx);
}

static int filter_with_scratch(size_t begin, size_t end, bool *keep, void *ctx)
{
    memset(keep, true, end - begin);
    return fold_with_scratch(nullptr, begin, end, ctx);
}

static size_t search_with_scratch(size_t begin, size_t end, void *ctx)
{
    fold_with_scratch(nullptr, begin, end, ctx);
    return end;
}

TEST(every_callback_gets_scratch)
{
    static char records[5000];
    _Atomic size_t missing_count = 0;
    for (size_t trial = 0; trial < test_trials(150); trial++) {
        fj_opts opts = test_random_opts(0);
        opts.scratch_size = 100;
        size_t count = test_random_length(sizeof records), result;
        fj_reducer reducer = {.size = 8,
                              .fold = fold_with_scratch,
                              .combine = combine_with_scratch,
                              .release = trial % 2 ? release_with_scratch : nullptr};
        void *ctx = (void *)&missing_count;
        EXPECT_OK(fj_scan_with(0, count, &reducer, fold_with_scratch, ctx, nullptr, &opts));
        EXPECT_OK(
            fj_filter_with(records, count, 1, filter_with_scratch, ctx, records, &result, &opts));
        EXPECT_OK(fj_find_first(0, count, search_with_scratch, ctx, &result, &opts));
    }
    ck_assert_uint_eq(missing_count, 0);
    test_destroy_pools();
}

TEST(invalid_reducers_and_ranges_are_rejected)
{
    fj_reducer reducer = {.size = 8, .fold = count_indices, .combine = add_counts};
    EXPECT_ERROR(fj_scan_with(2, 1, &reducer, emit_range, nullptr, nullptr, nullptr), FJ_EINVAL,
                 "begin");
    EXPECT_ERROR(fj_scan_with(0, 1, nullptr, emit_range, nullptr, nullptr, nullptr), FJ_EINVAL,
                 "reducer is NULL");
    EXPECT_ERROR(fj_scan_with(0, 1, &reducer, nullptr, nullptr, nullptr, nullptr), FJ_EINVAL,
                 "emit is NULL");
    EXPECT_ERROR(
        fj_scan_with(0, 1, &reducer, emit_range, nullptr, nullptr, FJ_OPTS(.flags = FJ_EXCLUSIVE)),
        FJ_EINVAL, "FJ_EXCLUSIVE");
}
