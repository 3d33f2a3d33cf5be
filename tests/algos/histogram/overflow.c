/* Finite input near DBL_MAX, whose results are representable although intermediates are not. */
#include <float.h>
#include <math.h>

#include "oracle.h"

/* Values are small integer multiples of this, so the oracle's long double sums are exact. */
constexpr double UNIT = 0x1p1020;

typedef struct problem {
    size_t length, bin_count;
    uint32_t *bins;
    double *values;
    long double *sums;
    size_t *counts;
} problem;

/* The values of a bin cancel in pairs, in an order that overflows. Every `bin_step`-th bin has such
 * values, and the others have values near 1, whose sums are inexact. */
static problem generate_problem(size_t pair_count, size_t bin_count, size_t bin_step)
{
    problem input = {.length = 2 * pair_count,
                     .bin_count = bin_count,
                     .bins = test_alloc(2 * pair_count, sizeof *input.bins),
                     .values = test_alloc(2 * pair_count, sizeof *input.values),
                     .sums = test_alloc(bin_count, sizeof *input.sums),
                     .counts = test_alloc(bin_count, sizeof *input.counts)};
    size_t used_bin_count = FJ_MIN_OF(bin_count, pair_count / 3 + 1);
    for (size_t i = 0; i < pair_count; i++) {
        size_t bin = test_below(used_bin_count) * (bin_count / used_bin_count);
        double first = 1 + test_unit(), second = 1 + test_unit();
        if (bin % bin_step == 0) {
            first = UNIT * (double)(9 + test_below(6));
            second = input.counts[bin] == 0 ? UNIT - first : -first;
        }
        input.bins[i] = input.bins[pair_count + i] = (uint32_t)bin;
        input.values[i] = first;
        input.values[pair_count + i] = second;
        input.sums[bin] += (long double)first + second;
        input.counts[bin] += 2;
    }
    return input;
}

static void free_problem(problem *input)
{
    free(input->bins), free(input->values), free(input->sums), free(input->counts);
}

typedef enum { WEIGHTED_1D, WEIGHTED_2D, GROUP_SUM, GROUP_MEAN, CALL_COUNT } call_kind;

static int run_call(call_kind kind, const problem *input, fj_array results, const fj_opts *opts)
{
    static const int zero = 0;
    fj_array keys = FJ_ARRAY(input->bins, input->length);
    fj_array values = FJ_ARRAY(input->values, input->length);
    fj_bins bins = fj_bins_index(input->bin_count);
    if (kind == WEIGHTED_1D)
        return fj_histogram_weighted(keys, values, bins, results.data, nullptr, opts);
    if (kind == WEIGHTED_2D)
        return fj_histogram_2d_weighted(FJ_STRIDED(&zero, input->length, 0), keys, values,
                                        fj_bins_index(1), bins, results.data, nullptr, opts);
    return fj_group_by(keys, values, kind == GROUP_SUM ? FJ_SUM : FJ_MEAN, results, opts);
}

/* Bins that overflow must be exact. The others must have the bits that they have without them. */
static void check_call(call_kind kind, size_t pair_count, size_t bin_count, size_t trial)
{
    size_t bin_step = test_random_length(bin_count);
    problem input = generate_problem(pair_count, bin_count, bin_step);
    unsigned flags = kind != GROUP_MEAN && test_below(2) ? FJ_ACCUMULATE : 0;
    test_array results = test_create_array(
        FJ_F64, 1, bin_count, kind < GROUP_SUM ? LAYOUT_CONTIGUOUS : test_random_layout());
    for (size_t bin = 0; bin < bin_count; bin++)
        test_set_value(&results.view, bin, bin % bin_step ? 0.1 : 14 * UNIT);
    test_array reference = test_clone_array(&results);
    fj_opts opts = test_random_opts(flags);
    EXPECT_OK(run_call(kind, &input, results.view, &opts));
    for (size_t i = 0; i < input.length; i++)
        if (input.bins[i] % bin_step == 0)
            input.values[i] = 0;
    EXPECT_OK(run_call(kind, &input, reference.view, FJ_OPTS(.flags = flags, .max_workers = 1)));

    for (size_t bin = 0; bin < bin_count; bin++) {
        double actual = (double)test_get_value(&results.view, bin);
        double expected = (double)test_get_value(&reference.view, bin);
        if (bin % bin_step == 0 && kind == GROUP_MEAN)
            expected = (double)input.sums[bin] / (double)input.counts[bin];
        else if (bin % bin_step == 0)
            expected = (double)input.sums[bin] + (flags ? 14 * UNIT : 0);
        EXPECT(actual == expected || (isnan(actual) && isnan(expected)),
               "trial %zu: call %d returned %a for bin %zu, expected %a", trial, kind, actual, bin,
               expected);
    }
    free_problem(&input);
    test_free_array(&results), test_free_array(&reference);
}

TEST_TIERS(overflowing_sums_and_means_are_exact)
{
    for (size_t trial = 0; trial < test_trials(400); trial++)
        check_call(trial % CALL_COUNT, test_random_length(20000), test_random_length(5000), trial);
}

TEST_SLOW_ROUNDS(overflow_is_detected_in_large_tables, 2 * CALL_COUNT)
{
    check_call(round % CALL_COUNT, round < CALL_COUNT ? 600000 : 50000,
               round < CALL_COUNT ? 140000 : 2200000, 0);
}

static double reduce_one_group(const double *values, size_t count, fj_op op, unsigned flags)
{
    int key = 0;
    double result;
    EXPECT_OK(fj_group_by(FJ_STRIDED(&key, count, 0), FJ_ARRAY(values, count), op,
                          FJ_SCALAR(&result), FJ_OPTS(.flags = flags)));
    return result;
}

TEST(retry_keeps_small_terms_and_nonfinite_values)
{
    double values[] = {DBL_MAX, DBL_MAX, DBL_TRUE_MIN, -DBL_MAX, -DBL_MAX, NAN};
    ck_assert(reduce_one_group(values, 2, FJ_SUM, 0) == INFINITY);
    ck_assert(reduce_one_group(values, 2, FJ_MEAN, 0) == DBL_MAX);
    ck_assert(reduce_one_group(values, 5, FJ_SUM, 0) == DBL_TRUE_MIN);
    ck_assert(reduce_one_group(values, 6, FJ_SUM, FJ_SKIP_NAN) == DBL_TRUE_MIN);
    ck_assert(isnan(reduce_one_group(values, 6, FJ_SUM, 0)));
    ck_assert(isnan(reduce_one_group(values, 6, FJ_MEAN, 0)));
    values[2] = -INFINITY;
    ck_assert(reduce_one_group(values, 3, FJ_SUM, 0) == -INFINITY);
    ck_assert(reduce_one_group(values, 3, FJ_MEAN, 0) == -INFINITY);
    ck_assert(isnan(reduce_one_group(values, 3, FJ_VAR_POP, 0)));
}

TEST(retry_stores_floats_and_counts_outside_once)
{
    int keys[] = {0, 0, 0, 0, 0, 1};
    double values[] = {DBL_MAX, DBL_MAX, 5, -DBL_MAX, -DBL_MAX, DBL_MAX}, sum;
    fj_outside outside;
    EXPECT_OK(fj_histogram_weighted(FJ_ARRAY(keys, 6), FJ_ARRAY(values, 6), fj_bins_index(1), &sum,
                                    &outside, nullptr));
    ck_assert(sum == 5 && outside.above == 1);
    const fj_op operations[] = {FJ_SUM, FJ_MEAN, FJ_VAR_POP};
    const float expected[] = {5, 1, INFINITY};
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        float result;
        EXPECT_ERROR(fj_group_by(FJ_ARRAY(keys, 6), FJ_ARRAY(values, 6), operations[i],
                                 FJ_SCALAR(&result), nullptr),
                     FJ_ERANGE, ": 1 elements of groups");
        ck_assert(result == expected[i]);
    }
}

/* Scaling by a power of two is exact, so scaled input is a bit-exact oracle. */
TEST_TIERS(overflowing_variances_equal_those_of_scaled_values)
{
    for (size_t trial = 0; trial < test_trials(100); trial++) {
        size_t length = 8 + test_random_length(60000), group_count = test_random_length(length / 8);
        fj_op op = trial % 2 ? FJ_VAR_POP : FJ_VAR_SAMPLE;
        uint32_t *keys = test_alloc(length, sizeof *keys);
        double *values = test_alloc(length, sizeof *values);
        double *expected = test_alloc(group_count, sizeof *expected);
        double *actual = test_alloc(group_count, sizeof *actual);
        for (size_t i = 0; i < length; i++) {
            keys[i] = (uint32_t)test_below(group_count);
            values[i] = 2 * test_unit() - 1;
        }
        EXPECT_OK(fj_group_by(FJ_ARRAY(keys, length), FJ_ARRAY(values, length), op,
                              FJ_ARRAY(expected, group_count), nullptr));
        for (size_t i = 0; i < length; i++)
            values[i] = ldexp(values[i], keys[i] % 2 ? -100 : 512);
        fj_opts opts = test_random_opts(0);
        EXPECT_OK(fj_group_by(FJ_ARRAY(keys, length), FJ_ARRAY(values, length), op,
                              FJ_ARRAY(actual, group_count), &opts));
        for (size_t group = 0; group < group_count; group++) {
            double variance = ldexp(expected[group], group % 2 ? -200 : 1024);
            EXPECT(actual[group] == variance || (isnan(actual[group]) && isnan(variance)),
                   "trial %zu: group %zu is %a, expected %a", trial, group, actual[group],
                   variance);
        }
        free(keys), free(values), free(expected), free(actual);
    }
}

TEST_TIERS(constant_groups_have_their_value_as_mean_and_zero_variance)
{
    enum { MAX_GROUPS = 300 };
    for (size_t trial = 0; trial < test_trials(150); trial++) {
        size_t group_count = test_random_length(MAX_GROUPS), length = test_random_length(30000);
        length += group_count;
        test_array constants = test_create_random_array(test_random_type(), group_count);
        test_array values = test_create_random_array(constants.view.type, length);
        test_fill_view(&constants.view, trial % 2 ? DATA_RANDOM_BITS : DATA_BOUNDARY_VALUES);
        uint32_t *keys = test_alloc(length, sizeof *keys);
        for (size_t i = 0; i < length; i++) {
            keys[i] = (uint32_t)(i < group_count ? i : test_below(group_count));
            test_set_bits(&values.view, i, test_get_bits(&constants.view, keys[i]));
        }
        double means[MAX_GROUPS], variances[MAX_GROUPS];
        fj_opts opts = test_random_opts(0);
        EXPECT_OK(fj_group_by(FJ_ARRAY(keys, length), values.view, FJ_MEAN,
                              FJ_ARRAY(means, group_count), &opts));
        EXPECT_OK(fj_group_by(FJ_ARRAY(keys, length), values.view, FJ_VAR_POP,
                              FJ_ARRAY(variances, group_count), &opts));
        for (size_t group = 0; group < group_count; group++) {
            double value = (double)test_get_value(&constants.view, group);
            EXPECT(!isfinite(value) || (means[group] == value && variances[group] == 0),
                   "trial %zu: copies of %a have mean %a and variance %a", trial, value,
                   means[group], variances[group]);
        }
        free(keys);
        test_free_array(&constants), test_free_array(&values);
    }
}

TEST(mean_of_adjacent_doubles_is_within_their_range)
{
    double values[3000];
    for (size_t trial = 0; trial < test_trials(300); trial++) {
        /* Trailing zeros make the sums of short groups exact. */
        double min =
            (double)((test_random() >> 11 | UINT64_C(1) << 52) & UINT64_MAX << test_below(13)) *
            (trial % 3 ? 0x1p-54 : -0x1p-54);
        double max = trial % 2 ? min : nextafter(min, 1);
        size_t count = test_random_length(COUNT_OF(values));
        for (size_t i = 0; i < count; i++)
            values[i] = test_below(2) ? min : max;
        double mean = reduce_one_group(values, count, FJ_MEAN, 0);
        EXPECT(mean >= min && mean <= max, "trial %zu: %a is outside [%a, %a]", trial, mean, min,
               max);
    }
}

/* Rounds with few and with many bins use privatized accumulators and sorting, respectively. */
TEST_ROUNDS(retry_memory_is_proportional_to_input, 2)
{
    size_t bin_count = round ? 30000 : 20;
    problem input = generate_problem(100000, bin_count, 1);
    double *sums = test_alloc(bin_count, sizeof *sums);
    fj_pool *pool = test_pool(16);
    size_t input_size = input.length * (sizeof *input.bins + sizeof *input.values);
    size_t initial_size = test_allocated_bytes();
    EXPECT_OK(run_call(GROUP_SUM, &input, FJ_ARRAY(sums, bin_count), FJ_OPTS(.pool = pool)));
    ck_assert_uint_lt(test_allocated_bytes() - initial_size, 3 * input_size);
    ck_assert(sums[0] == (double)input.sums[0]);
    fj_pool_destroy(pool);
    free(sums), free_problem(&input);
}

TEST_ROUNDS(allocation_failure_leaves_sums_unchanged_or_correct, 8)
{
    size_t bin_count = round % 2 ? 300 : 3;
    problem input = generate_problem(3000, bin_count, 1);
    test_array sums =
        test_create_array(FJ_F64, 1, bin_count, round & 2 ? LAYOUT_STRIDED : LAYOUT_CONTIGUOUS);
    unsigned flags = round & 4 ? FJ_ACCUMULATE : 0;
    size_t recovery_count = 0;
    for (size_t success_count = 0, has_failed = true; has_failed; success_count++) {
        for (size_t bin = 0; bin < bin_count; bin++)
            test_set_value(&sums.view, bin, UNIT);
        test_fail_allocation(success_count, true);
        int status =
            run_call(GROUP_SUM, &input, sums.view, FJ_OPTS(.flags = flags, .max_workers = 1));
        has_failed = test_restore_allocation();
        ck_assert(status == FJ_OK || (has_failed && status == FJ_ENOMEM));
        recovery_count += has_failed && status == FJ_OK;
        for (size_t bin = 0; bin < bin_count; bin++)
            EXPECT(test_get_value(&sums.view, bin) ==
                       (status ? UNIT : input.sums[bin] + (flags ? UNIT : 0)),
                   "sum %zu differs after status %d", bin, status);
    }
    ck_assert_uint_gt(recovery_count, 0);
    free_problem(&input), test_free_array(&sums);
}

static double generate_huge_value(void)
{
    double magnitude = test_below(4) ? DBL_MAX * test_unit() : DBL_MAX;
    return test_below(2) ? magnitude : -magnitude;
}

/* Fits bins to two huge values, and counts with uniform, log or explicit edges over that range. */
TEST_TIERS(bins_near_dbl_max_match_oracle)
{
    enum { MAX_BINS = 200, LENGTH = 3000 };
    for (size_t trial = 0; trial < test_trials(300); trial++) {
        double limits[] = {generate_huge_value(), generate_huge_value()}, values[LENGTH];
        fj_bins fitted;
        EXPECT_OK(fj_bins_fit(FJ_ARRAY(limits, 2), test_random_length(MAX_BINS), &fitted, nullptr));
        EXPECT(fitted.low <= fmin(limits[0], limits[1]) &&
                   fitted.high >= fmax(limits[0], limits[1]),
               "trial %zu: [%a, %a] excludes a value", trial, fitted.low, fitted.high);
        tabulated_bins bins = tabulate_bins(fitted);
        long double width = (long double)fitted.high - fitted.low;
        for (size_t i = 0; i <= fitted.count; i++)
            EXPECT(fabsl(bins.edges[i] - (fitted.low + width * i / fitted.count)) <= 0x1p974,
                   "trial %zu: edge %zu is %a", trial, i, bins.edges[i]);
        if (trial % 3 == 1) {
            bins.bins = fj_bins_edges(fitted.count, bins.edges);
        } else if (trial % 3 == 2) {
            free(bins.edges);
            bins = tabulate_bins(
                fj_bins_log(fitted.count, ldexp(DBL_MAX, -(int)test_random_length(2090)), DBL_MAX));
        }
        fj_array view = FJ_ARRAY(values, test_random_length(LENGTH));
        fill_around_edges(&view, &bins);
        uint64_t counts[MAX_BINS], expected[MAX_BINS] = {};
        fj_outside outside, expected_outside = {};
        for (size_t i = 0; i < view.columns; i++) {
            ptrdiff_t bin = find_bin(&bins, values[i], 0, &expected_outside);
            if (bin >= 0)
                expected[bin]++;
        }
        EXPECT_OK(fj_histogram(view, bins.bins, counts, &outside, nullptr));
        expect_equal_counts(counts, expected, fitted.count, trial);
        ck_assert_mem_eq(&outside, &expected_outside, sizeof outside);
        free(bins.edges);
    }
}
