/* Allocation failure, bounds on memory, and cancellation. */
#include "oracle.h"

enum { LENGTH = 150000 };

static const size_t bin_counts[] = {200, 30000, 1100000};

static uint32_t *generate_values_below(size_t bound)
{
    uint32_t *values = test_alloc(LENGTH, sizeof *values);
    for (size_t i = 0; i < LENGTH; i++)
        values[i] = (uint32_t)(1 + test_below(bound - 1));
    return values;
}

TEST_ROUNDS(counting_succeeds_when_allocation_fails, 6)
{
    size_t count = bin_counts[round % 3];
    uint32_t *values = generate_values_below(count);
    fj_array view = round == 0 ? FJ_BYTES(values, LENGTH) : FJ_ARRAY(values, LENGTH);
    fj_bins bins = round < 3 ? fj_bins_modulo(count) : fj_bins_log(count / 10, 1, (double)count);
    uint64_t *expected = test_alloc(count, sizeof *expected), *counts = test_alloc(count, 8);
    const fj_opts *opts = FJ_OPTS(.grain = 5000);
    EXPECT_OK(fj_histogram(view, bins, expected, nullptr, opts));
    for (size_t success_count = 0, has_failed = true; has_failed; success_count++) {
        memset(counts, 0xff, bins.count * sizeof *counts);
        test_fail_allocation(success_count, true);
        int status = fj_histogram(view, bins, counts, nullptr, opts);
        has_failed = test_restore_allocation();
        EXPECT_OK(status);
        expect_equal_counts(counts, expected, bins.count, success_count);
    }
    free(values), free(expected), free(counts);
}

TEST_ROUNDS(enomem_leaves_accumulated_sums_unchanged, 6)
{
    size_t count = bin_counts[round % 3];
    uint32_t *values = generate_values_below(count);
    fj_array view = FJ_ARRAY(values, LENGTH);
    double *sums = test_alloc(count, sizeof *sums), *increments = test_alloc(count, sizeof *sums);
    for (size_t i = 0; i < LENGTH; i++)
        increments[values[i]] += values[i];
    const fj_opts *opts = FJ_OPTS(.flags = FJ_ACCUMULATE);
    for (size_t success_count = 0, has_failed = true, call_count = 0; has_failed; success_count++) {
        test_fail_allocation(success_count, true);
        int status =
            round < 3 ? fj_histogram_weighted(view, view, fj_bins_index(count), sums, nullptr, opts)
                      : fj_group_by(view, view, FJ_SUM, FJ_ARRAY(sums, count), opts);
        has_failed = test_restore_allocation();
        ck_assert(status == FJ_OK || (has_failed && status == FJ_ENOMEM));
        call_count += status == FJ_OK;
        for (size_t i = 0; i < count; i++)
            EXPECT(sums[i] == increments[i] * (double)call_count, "sum %zu differs after status %d",
                   i, status);
    }
    free(values), free(sums), free(increments);
}

TEST(memory_does_not_grow_as_threads_times_bins)
{
    enum { THREADS = 32, BINS = 1 << 23 };
    uint32_t *values = generate_values_below(BINS);
    fj_array view = FJ_ARRAY_2D(values, 40, LENGTH, 0);
    void *table = test_alloc(BINS, 8);
    fj_pool *pool = test_pool(THREADS);
    const fj_opts *opts = FJ_OPTS(.pool = pool);
    size_t bound = (32 + 4 * THREADS) << 20, before = test_allocated_bytes();
    EXPECT_OK(fj_histogram(view, fj_bins_index(BINS), table, nullptr, opts));
    ck_assert_uint_lt(test_allocated_bytes() - before, bound);
    before = test_allocated_bytes();
    EXPECT_OK(fj_histogram_weighted(view, view, fj_bins_index(BINS), table, nullptr, opts));
    ck_assert_uint_lt(test_allocated_bytes() - before, bound);
    fj_pool_destroy(pool);
    free(values), free(table);
}

static int stop_at_first_report(double fraction, void *ctx)
{
    *(double *)ctx = fraction;
    return 42;
}

/* Each of these inputs would take hours. */
TEST_ROUNDS(progress_callback_stops_long_call, 6)
{
    size_t count = bin_counts[round % 2 * 2];
    uint32_t *values = generate_values_below(count);
    fj_array view = FJ_ARRAY_2D(values, (size_t)1 << 30, LENGTH, 0);
    void *table = test_alloc(count, 8);
    double fraction = -1;
    const fj_opts *opts = FJ_OPTS(.progress = stop_at_first_report, .progress_ctx = &fraction);
    fj_bins bins = fj_bins_index(count);
    int status = round < 2   ? fj_histogram(view, bins, table, nullptr, opts)
                 : round < 4 ? fj_histogram_weighted(view, view, bins, table, nullptr, opts)
                 : round < 5
                     ? fj_bins_fit(view, count, &bins, opts)
                     : fj_group_by(view, view, FJ_MAX, fj_array_of(table, count, FJ_F64), opts);
    ck_assert_int_eq(status, 42);
    EXPECT(fraction >= 0 && fraction < 1, "the fraction was %g", fraction);
    free(values), free(table);
}

TEST(progress_callback_stops_per_row_call)
{
    enum { BINS = 300000, ROWS = 3 };
    uint32_t *values = generate_values_below(BINS);
    uint64_t *counts = test_alloc((size_t)ROWS * BINS, sizeof *counts);
    double fraction = -1;
    fj_array rows = fj_array_2d(values, ROWS, (size_t)1 << 46, FJ_U32, 4, 0);
    ck_assert_int_eq(fj_histogram(rows, fj_bins_index(BINS), counts, nullptr,
                                  FJ_OPTS(.flags = FJ_PER_ROW, .progress = stop_at_first_report,
                                          .progress_ctx = &fraction)),
                     42);
    EXPECT(fraction >= 0 && fraction < 1.0 / ROWS, "the fraction was %g", fraction);
    free(values), free(counts);
}
