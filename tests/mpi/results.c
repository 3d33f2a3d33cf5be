/* Distributed results against those of the single-process functions. */
#include "ranks.h"

#include <float.h>
#include <math.h>

/* Ranks may outnumber cores, and then each collective takes milliseconds. */
enum { TRIAL_COUNT = 150 };

/* Finite floating-point values are small integers, so that sums do not depend on their order. */
static test_array create_values(fj_type type, size_t count, bool is_small)
{
    static const double special_values[] = {NAN, -NAN, INFINITY, -INFINITY, -0.0};
    test_array array = test_create_array(type, 1, count, test_random_layout());
    bool is_float = fj_type_is_float(type), has_special_values = is_float && test_below(2);
    if (is_small || is_float)
        test_fill_view(&array.view, test_below(2) ? DATA_SMALL_INTEGERS : DATA_SAWTOOTH);
    else
        test_fill_view(&array.view, DATA_RANDOM_BITS);
    for (size_t i = has_special_values && count ? test_below(5) : 0; i > 0; i--) {
        size_t index = test_below(count);
        test_set_value(&array.view, index, special_values[test_below(COUNT_OF(special_values))]);
    }
    return array;
}

/* From 0 to max_count. */
static size_t get_random_count(size_t max_count)
{
    return test_random_length(max_count + 1) - 1;
}

static bool is_close(const fj_array *actual, const fj_array *expected, size_t index)
{
    long double x = test_get_value(actual, index), y = test_get_value(expected, index);
    return test_get_bits(actual, index) == test_get_bits(expected, index) ||
           (fj_type_is_float(actual->type) && isfinite(y) &&
            fabsl(x - y) <= (actual->type == FJ_F32 ? 2e-7 : 1e-13) * fabsl(y));
}

TEST(reduce_matches_single_process)
{
    init_mpi();
    for (int trial = 0; trial < 2 * TRIAL_COUNT; trial++) {
        fj_op op = FJ_SUM + trial % FJ_COUNT_NONZERO;
        fj_type type = test_random_type();
        fj_type result_types[] = {type, FJ_I64, FJ_F64, FJ_F64, test_random_type()};
        fj_type result_type = result_types[test_below(COUNT_OF(result_types))];
        size_t count = get_random_count(op == FJ_PRODUCT ? 60 : 3000);
        test_array values = create_values(type, count, test_below(2));
        fj_array local = slice_view(values.view, get_random_local_range(count));
        uint64_t results[2] = {7, 7};
        fj_array actual = fj_array_of(&results[0], 1, result_type);
        fj_array expected = fj_array_of(&results[1], 1, result_type);
        const fj_opts *opts = FJ_OPTS(.flags = test_random() & (FJ_WRAP | FJ_SKIP_NAN));
        int expected_status = fj_reduce(values.view, op, expected, opts);
        int status = fj_mpi_reduce(local, op, actual, WORLD, opts);
        bool is_rounded = op <= FJ_PRODUCT || (op >= FJ_MEAN && op <= FJ_VAR_SAMPLE);
        EXPECT(status == expected_status && (status == FJ_EOVERFLOW || results[0] == results[1] ||
                                             (is_rounded && is_close(&actual, &expected, 0))),
               "trial %d, op %d of %s: status %d and %.17Lg, expected %d and %.17Lg", trial, op,
               fj_type_name(type), status, test_get_value(&actual, 0), expected_status,
               test_get_value(&expected, 0));
        test_free_array(&values);
    }
}

TEST(exact_reduce_is_independent_of_the_partition)
{
    init_mpi();
    for (int trial = 0; trial < TRIAL_COUNT; trial++) {
        fj_op op = trial % 2 ? FJ_SUM : FJ_MEAN;
        fj_type type = trial % 3 ? FJ_F64 : test_random_type();
        fj_type result_type = test_below(3) ? FJ_F64 : FJ_F32;
        size_t count = get_random_count(trial % 10 ? 300 : 50000);
        test_array values = test_create_array(type, 1, count, test_random_layout());
        test_fill_view(&values.view, test_random_distribution());
        uint64_t actual = 7, expected = 7;
        const fj_opts *opts = FJ_OPTS(.flags = FJ_EXACT | (test_random() & FJ_SKIP_NAN));
        int expected_status =
            fj_reduce(values.view, op, fj_array_of(&expected, 1, result_type), opts);
        int status = fj_mpi_reduce(slice_view(values.view, get_random_local_range(count)), op,
                                   fj_array_of(&actual, 1, result_type), WORLD, opts);
        EXPECT(status == expected_status && actual == expected,
               "trial %d: status %d and bits %jx, expected %d and %jx", trial, status,
               (uintmax_t)actual, expected_status, (uintmax_t)expected);
        test_free_array(&values);
    }
    double value = 1, result;
    EXPECT_STATUS(fj_mpi_reduce(FJ_SCALAR(&value), FJ_MIN, FJ_SCALAR(&result), WORLD,
                                FJ_OPTS(.flags = FJ_EXACT)),
                  FJ_EINVAL, "FJ_EXACT");
}

/* Rank r gets elements 2r and 2r + 1 of six. */
static fj_array get_local_pair(fj_array values)
{
    size_t begin = FJ_MIN_OF(2 * (size_t)rank, 6);
    return slice_view(values, (fj_range){begin, FJ_MIN_OF(begin + 2, 6)});
}

static void expect_reduction(fj_array values, fj_op op, unsigned flags, double expected)
{
    double result = 0;
    EXPECT_OK(fj_mpi_reduce(get_local_pair(values), op, FJ_SCALAR(&result), WORLD,
                            FJ_OPTS(.flags = flags)));
    bool is_variance = op == FJ_VAR_POP || op == FJ_VAR_SAMPLE;
    EXPECT(result == expected || (isnan(result) && isnan(expected)) ||
               (is_variance && fabs(result / expected - 1) < 1e-12),
           "op %d returned %.17g, expected %.17g", op, result, expected);
}

#define SIX(type, ...) FJ_ARRAY(((type[6]){__VA_ARGS__}), 6)

TEST(reduce_survives_overflow_of_a_local_result)
{
    init_mpi();
    const double max = DBL_MAX;
    const uint64_t top = UINT64_MAX;
    expect_reduction(SIX(int64_t, INT64_MAX, INT64_MAX, INT64_MIN, INT64_MIN, 3, 4), FJ_SUM, 0, 5);
    expect_reduction(SIX(double, 0x1p900, 0x1p900, 0x1p-1000, 0x1p-1000, NAN, 0x1p203), FJ_PRODUCT,
                     FJ_SKIP_NAN, 8);
    expect_reduction(SIX(uint64_t, top - 6, top - 5, top - 4, top - 2, top - 1, top), FJ_VAR_SAMPLE,
                     0, 5.6);
    expect_reduction(SIX(double, max, max, -max, 3, -max, NAN), FJ_SUM, FJ_SKIP_NAN, 3);
    expect_reduction(SIX(double, max, max, -max, 3, -max, NAN), FJ_SUM, 0, NAN);
    expect_reduction(SIX(double, max, max, -INFINITY), FJ_SUM, 0, -INFINITY);
    expect_reduction(SIX(double, max, max, max, max, max, max), FJ_MEAN, 0, max);
    expect_reduction(SIX(double, max, 0, max, 0, max, 0), FJ_MEAN, 0, max / 2);
    expect_reduction(SIX(double, 2e154, -2e154), FJ_VAR_SAMPLE, 0, 1.6e308);
    expect_reduction(SIX(double, 1e154, 1e154, -1e154, -1e154), FJ_VAR_SAMPLE, 0, 8e307);
    expect_reduction(SIX(double, max, -max), FJ_VAR_POP, 0, INFINITY);
    /* The local variance is 2^1024, and the local mean is not representable. */
    const double base = 0x1p565, ulp = 0x1p513;
    expect_reduction(SIX(double, base, base + ulp, base, base, base, base), FJ_VAR_SAMPLE, 0,
                     ulp / 6 * ulp);
}

TEST(scan_survives_overflow_of_a_local_sum)
{
    init_mpi();
    double out[6] = {}, expected[6] = {0, -DBL_MAX, 0, DBL_MAX, 0, DBL_MAX / 2};
    fj_array local_out = get_local_pair(FJ_ARRAY(out, 6));
    fj_array local_expected = get_local_pair(FJ_ARRAY(expected, 6));
    EXPECT_OK(fj_mpi_scan(
        get_local_pair(SIX(double, 0, -DBL_MAX, DBL_MAX, DBL_MAX, -DBL_MAX, DBL_MAX / 2)), FJ_SUM,
        local_out, WORLD, nullptr));
    EXPECT(test_has_same_bits(&local_out, &local_expected), "outputs are %g and %g",
           out[2 * rank % 6], out[2 * rank % 6 + 1]);
}

static void expect_bin_sum(fj_array weights, double initial, double expected)
{
    double sums[2] = {initial, 5};
    EXPECT_OK(fj_mpi_histogram_weighted(get_local_pair(SIX(int, 0, 0, 0, 0, 0, 1)),
                                        get_local_pair(weights), fj_bins_index(2), sums, nullptr,
                                        WORLD, FJ_OPTS(.flags = FJ_ACCUMULATE)));
    EXPECT(sums[0] == expected && sums[1] == 5 + test_get_value(&weights, 5), "sums are %g and %g",
           sums[0], sums[1]);
}

TEST(weighted_histogram_survives_overflow_of_a_local_sum)
{
    init_mpi();
    expect_bin_sum(SIX(double, DBL_MAX, DBL_MAX, -DBL_MAX, -DBL_MAX, 3, 1), 0, 3);
    expect_bin_sum(SIX(double, DBL_MAX, 0, DBL_MAX, 0, -DBL_MAX, 1), 0, DBL_MAX);
    expect_bin_sum(SIX(double, DBL_MAX, 0, DBL_MAX, 0, 0, 1), -DBL_MAX, DBL_MAX);
    expect_bin_sum(SIX(double, DBL_MAX, DBL_MAX, -INFINITY, 0, 0, 1), 0, -INFINITY);
}

TEST(reduce_skips_a_rank_with_only_nans)
{
    init_mpi();
    fj_array values = SIX(double, 1, NAN, NAN, NAN, 3, 8);
    expect_reduction(values, FJ_MEAN, FJ_SKIP_NAN, 4);
    expect_reduction(values, FJ_MAX, FJ_SKIP_NAN, 8);
    expect_reduction(values, FJ_ARGMAX, FJ_SKIP_NAN, 5);
    expect_reduction(values, FJ_VAR_SAMPLE, FJ_SKIP_NAN, 13);
}

TEST(float_sums_are_equal_on_every_rank_and_thread_count)
{
    init_mpi();
    enum { COUNT = 30000, BIN_COUNT = 7 };
    static double values[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        values[i] = test_unit();
    fj_array local = slice_view(FJ_ARRAY(values, COUNT), get_random_local_range(COUNT));
    double expected[BIN_COUNT + 1], sums[BIN_COUNT + 1];
    for (unsigned thread_count = 1; thread_count < 20; thread_count *= 4) {
        fj_opts opts = {.pool = test_pool(thread_count + (unsigned)rank), .grain = thread_count};
        EXPECT_OK(fj_mpi_histogram_weighted(local, local, fj_bins_uniform(BIN_COUNT, 0, 1), sums,
                                            nullptr, WORLD, &opts));
        EXPECT_OK(fj_mpi_reduce(local, FJ_SUM, FJ_SCALAR(&sums[BIN_COUNT]), WORLD, &opts));
        EXPECT_OK(fj_pool_destroy(opts.pool));
        if (thread_count == 1)
            MPI_Bcast(memcpy(expected, sums, sizeof sums), BIN_COUNT + 1, MPI_DOUBLE, 0, WORLD);
        for (size_t i = 0; i <= BIN_COUNT; i++)
            EXPECT(sums[i] == expected[i], "sum is %a, expected %a", sums[i], expected[i]);
    }
}

TEST(scan_matches_single_process)
{
    static const fj_op ops[] = {FJ_SUM, FJ_MIN, FJ_MAX, FJ_PRODUCT, FJ_AND, FJ_OR, FJ_XOR};
    init_mpi();
    for (int trial = 0; trial < TRIAL_COUNT; trial++) {
        fj_op op = ops[trial % COUNT_OF(ops)];
        fj_type (*get_type)(void) = op >= FJ_AND ? test_random_integer_type : test_random_type;
        fj_type type = get_type(), out_type = test_below(2) ? type : get_type();
        size_t count = get_random_count(op == FJ_PRODUCT ? 8 : 3000);
        const fj_opts *opts =
            FJ_OPTS(.flags = test_random() & (FJ_WRAP | FJ_SKIP_NAN | FJ_EXCLUSIVE));
        size_t total_count = (opts->flags & FJ_EXCLUSIVE) && test_below(2);
        test_array values = create_values(type, count, fj_type_is_float(out_type) || test_below(4));
        test_array expected =
            test_create_array(out_type, 1, count + total_count, test_random_layout());
        test_array actual = test_clone_array(&expected);
        fj_range inputs = get_random_local_range(count),
                 outputs = {inputs.begin, inputs.end + total_count};
        int expected_status = fj_scan(values.view, op, expected.view, opts);
        int status = fj_mpi_scan(slice_view(values.view, inputs), op,
                                 slice_view(actual.view, outputs), WORLD, opts);
        EXPECT(status == expected_status, "trial %d: status %d, expected %d: %s", trial, status,
               expected_status, fj_last_error());
        for (size_t i = outputs.begin; i < outputs.end && !status; i++)
            EXPECT(is_close(&actual.view, &expected.view, i), "trial %d, output %zu", trial, i);
        test_free_array(&values);
        test_free_array(&expected);
        test_free_array(&actual);
    }
}

TEST(histograms_and_fitted_bins_match_single_process)
{
    enum { MAX_BIN_COUNT = 50, FLAGS = FJ_ACCUMULATE | FJ_CLAMP | FJ_DROP_OUTSIDE | FJ_SKIP_NAN };
    init_mpi();
    for (int trial = 0; trial < TRIAL_COUNT / 2; trial++) {
        size_t count = get_random_count(3000), bin_count = 1 + test_below(MAX_BIN_COUNT);
        fj_type type = test_random_type();
        test_array values = create_values(type, count, test_below(2));
        test_array weights = create_values(FJ_I16, count, false);
        fj_range range = get_random_local_range(count);
        fj_array local = slice_view(values.view, range);
        fj_bins bins, fitted;
        EXPECT_OK(fj_bins_fit(values.view, bin_count, &bins, nullptr));
        EXPECT_OK(fj_mpi_bins_fit(local, bin_count, &fitted, WORLD, nullptr));
        EXPECT(fitted.low == bins.low && fitted.high == bins.high && fitted.count == bin_count,
               "trial %d: [%g, %g], expected [%g, %g]", trial, fitted.low, fitted.high, bins.low,
               bins.high);
        static const double edges[] = {-9, 0, 1, 20};
        if (trial % 3 == 0)
            bins = fj_bins_edges(3, edges);

        struct {
            uint64_t counts[MAX_BIN_COUNT];
            double sums[MAX_BIN_COUNT];
            fj_outside outside;
        } actual = {{1, 2}, {3, 4}, {5, 6, 7}}, expected = actual;
        const fj_opts *opts = FJ_OPTS(.flags = test_random() & FLAGS);
        fj_outside *outside = test_below(2) ? &actual.outside : nullptr;
        fj_outside *expected_outside = outside ? &expected.outside : nullptr;
        int status = trial % 2 ? fj_mpi_histogram(local, bins, actual.counts, outside, WORLD, opts)
                               : fj_mpi_histogram_weighted(local, slice_view(weights.view, range),
                                                           bins, actual.sums, outside, WORLD, opts);
        int expected_status =
            trial % 2 ? fj_histogram(values.view, bins, expected.counts, expected_outside, opts)
                      : fj_histogram_weighted(values.view, weights.view, bins, expected.sums,
                                              expected_outside, opts);
        EXPECT(status == expected_status &&
                   memcmp((char *)&actual, (char *)&expected, sizeof actual) == 0,
               "trial %d: status %d, expected %d", trial, status, expected_status);
        test_free_array(&values);
        test_free_array(&weights);
    }
}

TEST(sort_matches_single_process_and_preserves_local_lengths)
{
    static const test_distribution distributions[] = {DATA_RANDOM_BITS, DATA_BOUNDARY_VALUES,
                                                      DATA_MOSTLY_EQUAL};
    enum { TYPE_COUNT = FJ_TYPE_LIMIT - 1 };
    init_mpi();
    for (size_t trial = 0; trial < TYPE_COUNT * COUNT_OF(distributions); trial++) {
        fj_type type = (fj_type)(1 + trial % TYPE_COUNT);
        size_t count = trial + 1 == FJ_F64 ? 600000 : get_random_count(3000);
        test_array expected = test_create_array(type, 1, count, test_random_layout());
        test_fill_view(&expected.view, distributions[trial / TYPE_COUNT]);
        test_array actual = test_clone_array(&expected);
        fj_range range = get_random_local_range(count);
        fj_array local = slice_view(actual.view, range),
                 local_expected = slice_view(expected.view, range);
        const fj_opts *opts = FJ_OPTS(.flags = test_random() & FJ_DESCENDING);
        EXPECT_OK(fj_sort(expected.view, opts));
        EXPECT_OK(fj_mpi_sort(local, WORLD, opts));
        EXPECT(test_has_same_bits(&local, &local_expected), "trial %zu, %zu keys", trial, count);
        test_free_array(&expected);
        test_free_array(&actual);
    }
}

TEST(single_rank_calls_match_single_process)
{
    init_mpi();
    int keys[] = {3, -1, 7, 2}, sum = 0;
    EXPECT_OK(fj_mpi_reduce(FJ_ARRAY(keys, 4), FJ_SUM, FJ_SCALAR(&sum), MPI_COMM_SELF, nullptr));
    EXPECT(sum == 11, "sum is %d, expected 11", sum);
    EXPECT_OK(fj_mpi_sort(FJ_ARRAY(keys, 4), MPI_COMM_SELF, FJ_OPTS(.flags = FJ_DESCENDING)));
    EXPECT(memcmp(keys, (int[]){7, 3, 2, -1}, sizeof keys) == 0, "keys are not descending");
    EXPECT_STATUS(fj_mpi_sort(fj_array_of(nullptr, 4, FJ_I32), MPI_COMM_SELF, nullptr), FJ_EINVAL,
                  "rank 0: keys is NULL");
}

/* Rank 0 has more than 2^31 keys, and sends some from beyond that offset. */
TEST_LONG(local_arrays_may_exceed_int_max)
{
    init_mpi();
    size_t large_count = ((size_t)1 << 31) + 5000, count = rank == 0 ? large_count : 1000;
    size_t zero_count = 1000 * (size_t)(rank_count - 1);
    uint8_t *keys = memset(test_alloc(count, 1), rank == 0, count);
    keys[count - 1] += rank == 0;
    fj_array local = FJ_ARRAY(keys, count);
    uint64_t counts[3], sum, index;
    EXPECT_OK(fj_mpi_histogram(local, fj_bins_index(3), counts, nullptr, WORLD, nullptr));
    EXPECT(counts[0] == zero_count && counts[1] == large_count - 1 && counts[2] == 1,
           "wrong counts");
    EXPECT_OK(fj_mpi_sort(local, WORLD, nullptr));
    EXPECT_OK(fj_mpi_reduce(local, FJ_SUM, FJ_SCALAR(&sum), WORLD, nullptr));
    EXPECT_OK(fj_mpi_reduce(local, FJ_ARGMAX, FJ_SCALAR(&index), WORLD, nullptr));
    EXPECT(sum == large_count + 1 && index == large_count + zero_count - 1, "wrong sum or index");
    EXPECT(rank != 0 || (keys[zero_count - 1] == 0 && keys[zero_count] == 1), "wrong order");
    EXPECT_OK(fj_mpi_scan(local, FJ_SUM, local, WORLD, FJ_OPTS(.flags = FJ_WRAP)));
    EXPECT(rank + 1 < rank_count || keys[count - 1] == (uint8_t)sum, "wrong last output");
    free(keys);
}
