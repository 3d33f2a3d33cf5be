/* Edge arithmetic and fj_bins_fit(), on small inputs whose bins are known. */
#include <fenv.h>
#include <float.h>
#include <math.h>

#include "oracle.h"

enum { MAX_BINS = 64 };

/* Checks `values` once and repeated, which reaches the vector kernels, with a grain of 0 and 1. */
static void expect_counts(fj_array values, fj_bins bins, const uint64_t *expected,
                          fj_outside expected_outside)
{
    for (size_t run = 0; run < 4; run++) {
        size_t repeat_count = run < 2 ? 1 : 20001,
               size = values.columns * fj_type_size(values.type);
        char *repeated = test_alloc(repeat_count, size + 1);
        for (size_t i = 0; size && i < repeat_count; i++)
            memcpy(repeated + i * size, values.data, size);
        uint64_t counts[MAX_BINS];
        fj_outside outside;
        EXPECT_OK(fj_histogram(fj_array_of(repeated, repeat_count * values.columns, values.type),
                               bins, counts, &outside, FJ_OPTS(.grain = run % 2)));
        for (size_t i = 0; i < bins.count; i++)
            EXPECT(counts[i] == expected[i] * repeat_count, "bin %zu differs in run %zu", i, run);
        ck_assert_uint_eq(outside.below, expected_outside.below * repeat_count);
        ck_assert_uint_eq(outside.above, expected_outside.above * repeat_count);
        ck_assert_uint_eq(outside.nan, expected_outside.nan * repeat_count);
        free(repeated);
    }
}

static fj_bins fit_bins(fj_array values, size_t count)
{
    fj_bins bins;
    EXPECT_OK(fj_bins_fit(values, count, &bins, nullptr));
    ck_assert_uint_eq(bins.count, count);
    return bins;
}

static void expect_edges(fj_bins bins, const double *edges)
{
    for (size_t i = 0; i <= bins.count; i++)
        EXPECT(fj_bin_edge(bins, i) == edges[i], "edge %zu is %a, expected %a", i,
               fj_bin_edge(bins, i), edges[i]);
}

TEST_TIERS(consecutive_integers_fill_unit_bins)
{
    double values[49];
    uint64_t ones[MAX_BINS] = {};
    for (size_t i = 0; i < 49; i++)
        values[i] = (double)i, ones[i] = 1;
    expect_counts(FJ_ARRAY(values, 49), fj_bins_uniform(49, 0, 49), ones, (fj_outside){});
}

TEST_TIERS(decimal_values_follow_rounded_edges)
{
    double values[] = {1.0, 1.1};
    expect_counts(FJ_ARRAY(values, 2), fj_bins_uniform(10, 0.9, 1.1),
                  (uint64_t[MAX_BINS]){[5] = 1, [9] = 1}, (fj_outside){});
}

TEST_TIERS(float_is_compared_with_double_edge)
{
    float value = 0.7F;
    expect_counts(FJ_SCALAR(&value), fj_bins_uniform(10, 0.7, 1.7), (uint64_t[MAX_BINS]){},
                  (fj_outside){.below = 1});
}

TEST_TIERS(integers_above_2_to_the_53_are_not_rounded)
{
    int64_t width = INT64_C(1) << 60;
    int64_t values[] = {width - 1, width,         2 * width - 1, 2 * width,
                        3 * width, 3 * width + 1, INT64_MIN};
    expect_counts(FJ_ARRAY(values, 7), fj_bins_uniform(2, 0x1p60, 0x3p60),
                  (uint64_t[MAX_BINS]){2, 2}, (fj_outside){.below = 2, .above = 1});
    uint64_t max_value = UINT64_MAX;
    double edges[] = {0, 0x1p64, 0x1p65};
    expect_counts(FJ_SCALAR(&max_value), fj_bins_edges(2, edges), (uint64_t[MAX_BINS]){1, 0},
                  (fj_outside){});
}

TEST_TIERS(modulo_is_floored_and_index_bins_are_half_open)
{
    int32_t values[] = {-1, INT32_MIN, INT32_MAX, 0, 3};
    expect_counts(FJ_ARRAY(values, 5), fj_bins_modulo(3), (uint64_t[MAX_BINS]){2, 2, 1},
                  (fj_outside){});
    expect_counts(FJ_ARRAY(values, 5), fj_bins_index(3), (uint64_t[MAX_BINS]){1, 0, 0},
                  (fj_outside){.below = 2, .above = 2});
}

/* The error of a small modulus's estimate peaks where both halves of a value are extreme. */
TEST_TIERS(every_small_modulus_matches_remainder)
{
    enum { COUNT = 4096, MAX_MODULUS = 300 };
    static const uint32_t boundaries[] = {0, 0x7fffff00, 0x8000ff00, 0xffffff00};
    uint32_t values[COUNT];
    for (size_t modulus = 1; modulus <= MAX_MODULUS; modulus++) {
        for (size_t i = 0; i < COUNT; i++)
            values[i] = (uint32_t)(i % 2 ? test_random() : boundaries[i / 2 % 4] + i / 8);
        uint64_t counts[MAX_MODULUS], as_unsigned[MAX_MODULUS] = {}, as_signed[MAX_MODULUS] = {};
        for (size_t i = 0; i < COUNT; i++) {
            as_unsigned[values[i] % modulus]++;
            as_signed[(uint64_t)((int32_t)values[i] + (int64_t)(modulus << 31)) % modulus]++;
        }
        fj_bins bins = fj_bins_modulo(modulus);
        EXPECT_OK(fj_histogram(FJ_ARRAY(values, COUNT), bins, counts, nullptr, nullptr));
        expect_equal_counts(counts, as_unsigned, modulus, modulus);
        EXPECT_OK(fj_histogram(FJ_ARRAY((int32_t *)values, COUNT), bins, counts, nullptr, nullptr));
        expect_equal_counts(counts, as_signed, modulus, modulus);
    }
}

TEST_TIERS(range_width_may_overflow_or_be_subnormal)
{
    double wide[] = {-DBL_MAX, -DBL_TRUE_MIN, 0, DBL_MAX, INFINITY};
    fj_bins bins = fj_bins_uniform(2, -DBL_MAX, DBL_MAX);
    expect_edges(bins, (double[MAX_BINS]){-DBL_MAX, 0, DBL_MAX});
    expect_counts(FJ_ARRAY(wide, 5), bins, (uint64_t[MAX_BINS]){2, 2}, (fj_outside){.above = 1});
    double narrow[] = {-0.0, DBL_TRUE_MIN, 2 * DBL_TRUE_MIN, 3 * DBL_TRUE_MIN, 4 * DBL_TRUE_MIN};
    expect_counts(FJ_ARRAY(narrow, 5), fj_bins_uniform(3, 0, 3 * DBL_TRUE_MIN),
                  (uint64_t[MAX_BINS]){1, 1, 2}, (fj_outside){.above = 1});
}

TEST_TIERS(both_zeros_equal_an_edge_at_zero)
{
    double edges[41], zeros[] = {-0.0, 0.0};
    for (int i = 0; i < 20; i++)
        edges[21 + i] = ldexp(1, 50 * i - 1000), edges[19 - i] = -edges[21 + i];
    edges[20] = 0;
    expect_counts(FJ_ARRAY(zeros, 2), fj_bins_edges(40, edges), (uint64_t[MAX_BINS]){[20] = 2},
                  (fj_outside){});
}

TEST_TIERS(bin_between_equal_edges_is_empty_unless_last)
{
    int values[] = {-1, 0, 1, 1, 2, 3, 3, 3, 4};
    expect_counts(FJ_ARRAY(values, 9), fj_bins_edges(6, (double[]){0, 0, 1, 1, 3, 3, 3}),
                  (uint64_t[MAX_BINS]){0, 1, 0, 3, 0, 3}, (fj_outside){.below = 1, .above = 1});
    static const double zeros[41];
    expect_counts(FJ_ARRAY(values, 9), fj_bins_edges(40, zeros), (uint64_t[MAX_BINS]){[39] = 1},
                  (fj_outside){.below = 1, .above = 7});
}

TEST(edges_match_numpy)
{
    expect_edges(fj_bins_uniform(5, 0, 1),
                 (double[MAX_BINS]){0, 0.2, 0.4, 0.6000000000000001, 0.8, 1});
    expect_edges(fj_bins_uniform(3, -0.1, 0.2),
                 (double[MAX_BINS]){-0.1, 1.3877787807814457e-17, 0.10000000000000003, 0.2});
    expect_edges(fj_bins_log(3, 1, 1000), (double[MAX_BINS]){1, 10, 100, 1000});
    expect_edges(fj_bins_modulo(2), (double[MAX_BINS]){0, 1, 2});
    ck_assert(isnan(fj_bin_edge(fj_bins_index(2), 3)));
    ck_assert(isnan(fj_bin_edge(fj_bins_edges(2, nullptr), 0)));
    ck_assert(isnan(fj_bin_edge((fj_bins){}, 0)));
}

TEST(edges_and_counts_ignore_rounding_mode)
{
    double values[] = {1.0, 1.1};
    fj_bins bins = fj_bins_uniform(10, 0.9, 1.1);
    tabulated_bins nearest = tabulate_bins(bins);
    fesetround(FE_UPWARD);
    expect_edges(bins, nearest.edges);
    expect_counts(FJ_ARRAY(values, 2), bins, (uint64_t[MAX_BINS]){[5] = 1, [9] = 1},
                  (fj_outside){});
    ck_assert_int_eq(fegetround(), FE_UPWARD);
    free(nearest.edges);
}

TEST(fj_bins_has_documented_layout)
{
    ck_assert_uint_eq(sizeof(fj_bins), 40);
    ck_assert_uint_eq(offsetof(fj_bins, low), 8);
    ck_assert_uint_eq(offsetof(fj_bins, high), 16);
    ck_assert_uint_eq(offsetof(fj_bins, edges), 24);
    ck_assert_uint_eq(offsetof(fj_bins, kind), 32);
}

TEST_TIERS(fit_ignores_nonfinite_values)
{
    double values[] = {1, 2, NAN, INFINITY};
    fj_bins bins = fit_bins(FJ_ARRAY(values, 4), 2);
    expect_edges(bins, (double[MAX_BINS]){1, 1.5, 2});
    expect_counts(FJ_ARRAY(values, 4), bins, (uint64_t[MAX_BINS]){1, 1},
                  (fj_outside){.above = 1, .nan = 1});
    expect_edges(fit_bins(FJ_ARRAY(values + 2, 2), 1), (double[MAX_BINS]){0, 1});
}

TEST_TIERS(fit_of_empty_or_constant_input_matches_numpy)
{
    int sevens[] = {7, 7, 7};
    fj_bins bins = fit_bins(FJ_ARRAY(sevens, 0), 3);
    ck_assert(bins.low == 0 && bins.high == 1);
    expect_counts(FJ_ARRAY(sevens, 0), bins, (uint64_t[MAX_BINS]){0, 0, 0}, (fj_outside){});
    bins = fit_bins(FJ_ARRAY(sevens, 3), 3);
    ck_assert(bins.low == 6.5 && bins.high == 7.5);
    expect_counts(FJ_ARRAY(sevens, 3), bins, (uint64_t[MAX_BINS]){0, 3, 0}, (fj_outside){});
}

TEST(fit_widens_until_edges_ascend)
{
    double pairs[][2] = {{1e300, 1e300},    {DBL_MAX, DBL_MAX},   {-DBL_MAX, -DBL_MAX},
                         {0, DBL_TRUE_MIN}, {1, 1 + DBL_EPSILON}, {-DBL_MAX, DBL_MAX}};
    uint64_t counts[1000];
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        fj_array values = FJ_ARRAY(pairs[i], 2);
        EXPECT_OK(fj_histogram(values, fit_bins(values, 1000), counts, nullptr, nullptr));
    }
}

TEST_TIERS(fit_is_tightest_covering_range)
{
    for (size_t trial = 0; trial < 400; trial++) {
        test_array values = test_create_random_array(test_random_type(), test_random_length(20000));
        tabulated_bins generator_bins = generate_bins(values.view.type, 5);
        fill_around_edges(&values.view, &generator_bins);
        long double min = INFINITY, max = -INFINITY;
        for (size_t i = 0; i < values.count; i++) {
            long double value = test_get_value(&values.view, i);
            if (isfinite(value))
                min = fminl(min, value), max = fmaxl(max, value);
        }
        fj_bins bins;
        fj_opts opts = test_random_opts(0);
        EXPECT_OK(fj_bins_fit(values.view, 1, &bins, &opts));
        EXPECT(bins.low <= min && bins.high >= max, "trial %zu: the range excludes values", trial);
        EXPECT(min >= max ||
                   (nextafter(bins.low, INFINITY) > min && nextafter(bins.high, -INFINITY) < max),
               "trial %zu: the range is too wide", trial);
        test_free_array(&values), free(generator_bins.edges);
    }
}
