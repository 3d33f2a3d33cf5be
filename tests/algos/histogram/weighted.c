/* Weighted histograms: sums against the oracle, and bits that are independent of the schedule. */
#include <math.h>

#include "algos/common/dispatch.h"
#include "oracle.h"

/* Integer weights sum exactly in any order. */
static void check_sums(size_t length, size_t x_count, size_t y_count, size_t trial)
{
    bool is_2d = y_count != 0;
    test_array x = test_create_random_array(test_random_type(), length),
               y = test_create_random_array(test_random_type(), length);
    test_array weights = test_create_random_array(test_random_type(), length);
    tabulated_bins x_bins = generate_bins(x.view.type, x_count);
    tabulated_bins y_bins = generate_bins(y.view.type, y_count + !is_2d);
    fill_around_edges(&x.view, &x_bins);
    if (is_2d)
        fill_around_edges(&y.view, &y_bins);
    unsigned flags = (unsigned)test_random() & (FJ_CLAMP | FJ_ACCUMULATE | FJ_SKIP_NAN);
    size_t bin_count = x_bins.bins.count * y_bins.bins.count;
    double *sums = test_alloc(bin_count, sizeof *sums),
           *expected = test_alloc(bin_count, sizeof *sums);
    for (size_t i = 0; i < bin_count; i++)
        sums[i] = 5, expected[i] = flags & FJ_ACCUMULATE ? 5 : 0;

    fj_outside outside = {}, expected_outside = {};
    uint64_t points = 0, expected_points = 0;
    for (size_t i = 0; i < length; i++) {
        bool is_nan = fj_type_is_float(weights.view.type) && test_below(2000) == 0;
        test_set_saturated(&weights.view, i, is_nan ? NAN : (long double)test_below(200) - 100);
        double weight = (double)test_get_value(&weights.view, i);
        fj_outside before = expected_outside;
        ptrdiff_t x_bin = find_bin(&x_bins, test_get_value(&x.view, i), flags, &expected_outside);
        ptrdiff_t y_bin =
            is_2d ? find_bin(&y_bins, test_get_value(&y.view, i), flags, &expected_outside) : 0;
        expected_points += memcmp(&before, &expected_outside, sizeof expected_outside) != 0;
        if (x_bin >= 0 && y_bin >= 0 && !(isnan(weight) && (flags & FJ_SKIP_NAN)))
            expected[x_bin * y_bins.bins.count + y_bin] += weight;
    }

    fj_opts opts = test_random_opts(flags);
    if (is_2d) {
        EXPECT_OK(fj_histogram_2d_weighted(x.view, y.view, weights.view, x_bins.bins, y_bins.bins,
                                           sums, &points, &opts));
        EXPECT(points == expected_points, "trial %zu: outside differs from the oracle", trial);
    } else {
        EXPECT_OK(fj_histogram_weighted(x.view, weights.view, x_bins.bins, sums, &outside, &opts));
        EXPECT(!memcmp(&outside, &expected_outside, sizeof expected_outside),
               "trial %zu: outside differs from the oracle", trial);
    }
    for (size_t i = 0; i < bin_count; i++)
        EXPECT(sums[i] == expected[i] || (isnan(sums[i]) && isnan(expected[i])),
               "trial %zu: sum %zu is %g, expected %g", trial, i, sums[i], expected[i]);
    test_free_array(&x), test_free_array(&y), test_free_array(&weights), free(x_bins.edges),
        free(y_bins.edges);
    free(sums), free(expected);
}

TEST_TIERS(weighted_sums_match_oracle)
{
    for (size_t trial = 0; trial < test_trials(200); trial++)
        check_sums(test_random_length(80000) - 1, test_random_length(trial % 2 ? 3000 : 60),
                   trial % 2 ? 0 : test_random_length(60), trial);
}

TEST_TIERS(large_weighted_tables_match_oracle)
{
    for (size_t trial = 0; trial < 6; trial++)
        check_sums(70000 + test_random_length(50000), trial % 2 ? 140000 : 512, trial % 2 ? 0 : 512,
                   trial);
}

TEST_SLOW_ROUNDS(sums_are_independent_of_thread_count_and_tier, 6)
{
    static const size_t bin_counts[] = {3, 700, 20000, 200000, 140000, 2200000};
    /* The last two use ordered chunks, and several rounds of partitioning. */
    size_t bins = bin_counts[round], columns = 250003, rows = round < 4 ? 1 : round == 4 ? 5 : 15;
    uint32_t *values = test_alloc(columns, sizeof *values);
    double *weights = test_alloc(2 * columns, sizeof *weights), total = 0;
    for (size_t i = 0; i < columns; i++) {
        values[i] = (uint32_t)(i % 2 ? test_random_length(bins) - 1 : test_below(bins));
        total += weights[2 * i] = ldexp(test_unit(), (int)test_below(30));
    }
    fj_array x = FJ_ARRAY_2D(values, rows, columns, 0);
    fj_array w = fj_array_2d(weights, rows, columns, FJ_F64, 0, 2 * sizeof *weights);
    double *serial_sums = test_alloc(bins, sizeof *serial_sums),
           *sums = test_alloc(bins, sizeof *sums);
    EXPECT_OK(fj_histogram_weighted(x, w, fj_bins_index(bins), serial_sums, nullptr,
                                    FJ_OPTS(.max_workers = 1)));
    double actual_total = 0;
    for (size_t i = 0; i < bins; i++)
        actual_total += serial_sums[i];
    ck_assert_double_eq_tol(actual_total / (double)rows / total, 1, 1e-10);
    for (unsigned run = 0; run < (round == 5 ? 3 : 12); run++) {
        fj_set_tier(run % (fj_get_max_tier() + 1));
        fj_opts opts = test_random_opts(0);
        EXPECT_OK(fj_histogram_weighted(x, w, fj_bins_index(bins), sums, nullptr, &opts));
        expect_equal_counts((uint64_t *)sums, (uint64_t *)serial_sums, bins, run);
    }
    free(values), free(weights), free(serial_sums), free(sums);
}

TEST(nan_sums_are_canonical)
{
    int values[] = {0, 0, 1, 2};
    double weights[] = {INFINITY, -INFINITY, -NAN, 1};
    for (size_t rows = 1; rows <= 10000; rows *= 100) {
        double sums[3], expected[] = {NAN, NAN, (double)rows};
        EXPECT_OK(fj_histogram_weighted(FJ_ARRAY_2D(values, rows, 4, 0),
                                        FJ_ARRAY_2D(weights, rows, 4, 0), fj_bins_index(3), sums,
                                        nullptr, nullptr));
        expect_equal_counts((uint64_t *)sums, (uint64_t *)expected, 3, rows);
    }
}

/* Exact sums expose lost or repeated values, and inexact ones a change of grouping. */
TEST_SLOW_ROUNDS(heavy_bins_are_exact_and_independent_of_thread_count, 6)
{
    static const size_t bin_counts[] = {140000, 9000, 2100000};
    size_t bin_count = bin_counts[round % 3], length = 1200000 + test_below(5000);
    uint32_t *bins = test_alloc(length, sizeof *bins);
    double *weights = test_alloc(length, sizeof *weights);
    double *expected = test_alloc(bin_count, sizeof *expected), *sums = test_alloc(bin_count, 8);
    bool is_exact = round < 3;
    for (size_t i = 0; i < length; i++) {
        /* The bins from bin_count on are outside. */
        bins[i] = (uint32_t)((test_random_length(bin_count) * 7919 + 5) % (bin_count + 9));
        weights[i] = i % 97 == 0 ? NAN : is_exact ? (double)test_below(1000) : test_unit();
        if (is_exact && bins[i] < bin_count && !isnan(weights[i]))
            expected[bins[i]] += 2 * weights[i];
    }
    for (unsigned thread_count = 1; thread_count <= 64; thread_count *= 8) {
        fj_pool *pool = test_pool(thread_count);
        for (unsigned pass = 0; pass < 2; pass++) {
            unsigned flags = FJ_SKIP_NAN | FJ_DROP_OUTSIDE | (pass ? FJ_ACCUMULATE : 0);
            EXPECT_OK(fj_histogram_weighted(FJ_ARRAY(bins, length), FJ_ARRAY(weights, length),
                                            fj_bins_index(bin_count), sums, nullptr,
                                            FJ_OPTS(.pool = pool, .flags = flags, .grain = 4096)));
        }
        if (!is_exact && thread_count == 1)
            memcpy(expected, sums, bin_count * sizeof *sums);
        expect_equal_counts((uint64_t *)sums, (uint64_t *)expected, bin_count, thread_count);
        fj_pool_destroy(pool);
    }
    free(bins), free(weights), free(expected), free(sums);
}

TEST_SLOW_ROUNDS(sums_of_five_million_tenths_are_within_256_ulp, 9)
{
    enum { LENGTH = 5000000 };
    static const struct {
        uint32_t bin_count, used_count;
        bool is_sorted;
    } cases[] = {{4, 4},      {3000000, 1000}, {4, 1},           {3000000, 1},        {1000, 3},
                 {60000, 30}, {3000000, 4},    {200, 100, true}, {3000000, 500, true}};
    uint32_t bin_count = cases[round].bin_count, used_count = cases[round].used_count;
    uint32_t *bins = test_alloc(LENGTH, sizeof *bins), step = bin_count / used_count;
    size_t *counts = test_alloc(used_count, sizeof *counts);
    for (size_t i = 0; i < LENGTH; i++) {
        size_t index = cases[round].is_sorted ? i * used_count / LENGTH : i % used_count;
        bins[i] = (uint32_t)index * step;
        counts[index]++;
    }
    double tenth = 0.1, *sums = test_alloc(bin_count, sizeof *sums);
    fj_array keys = FJ_ARRAY(bins, LENGTH), tenths = FJ_STRIDED(&tenth, LENGTH, 0);
    EXPECT_OK(round % 2 ? fj_histogram_weighted(keys, tenths, fj_bins_index(bin_count), sums,
                                                nullptr, nullptr)
                        : fj_group_by(keys, tenths, FJ_SUM, FJ_ARRAY(sums, bin_count), nullptr));
    for (size_t index = 0; index < used_count; index++) {
        double expected = (double)counts[index] * tenth, sum = sums[index * step];
        double ulp_count = fabs(sum - expected) / (nextafter(expected, INFINITY) - expected);
        EXPECT(ulp_count <= 256, "bin %zu has an error of %g ulp", index * step, ulp_count);
    }
    free(bins), free(counts), free(sums);
}
