/* Finite input whose partial results overflow, and means that rounding moves outside [min, max]. */
#include "oracle.h"

#include <float.h>
#include <math.h>

static const unsigned segment_flags[] = {0, FJ_PER_ROW, FJ_PER_COLUMN};

static test_array create_random_matrix(fj_type type, size_t trial)
{
    size_t max_count = trial % 40 == 0 ? 300000 : 3000;
    size_t rows = test_random_length(trial % 2 ? 3 : max_count / 2);
    return test_create_array(type, rows, test_random_length(max_count / rows),
                             test_random_layout());
}

/* Checks `op` against the oracle, and the matching field of fj_describe() against `op`. */
static void check_segments(const fj_array *values, fj_op op, unsigned flags, fj_type result_type)
{
    size_t count = oracle_count_segments(values, flags);
    test_array result = test_create_array(result_type, 1, count, test_random_layout());
    fj_summary *summaries = test_alloc(count, sizeof *summaries);
    fj_opts opts = test_random_opts(flags);
    int status = fj_reduce(*values, op, result.view, &opts), expected_status = FJ_OK;
    fj_describe(*values, summaries, &opts);
    for (size_t k = 0; k < count; k++) {
        fj_array segment = oracle_get_segment(values, flags, k);
        expected_result expected = oracle_reduce(&segment, op, flags);
        if (expected.kind == RESULT_EMPTY) {
            expected_status = FJ_EEMPTY;
            continue;
        }
        double actual = (double)test_get_value(&result.view, k);
        EXPECT(oracle_matches(expected, &result.view, k),
               "op %d, flags %#x, segment %zu of %zu x %zu: %a, expected %La", op, flags, k,
               values->rows, values->columns, actual, expected.value);
        double field = op == FJ_MEAN      ? summaries[k].mean
                       : op == FJ_VAR_POP ? summaries[k].variance
                                          : summaries[k].sample_variance;
        fj_array field_view = FJ_SCALAR(&field), actual_view = FJ_SCALAR(&actual);
        if (op != FJ_SUM && result_type == FJ_F64 && (flags & FJ_SKIP_NAN))
            EXPECT(test_has_same_bits(&field_view, &actual_view),
                   "op %d: fj_describe returned %a, fj_reduce %a", op, field, actual);
    }
    ck_assert_int_eq(status, expected_status);
    free(summaries);
    test_free_array(&result);
}

TEST_TIERS(sums_and_variances_of_huge_values_match_the_oracle)
{
    static const fj_op ops[] = {FJ_SUM, FJ_MEAN, FJ_VAR_POP, FJ_VAR_SAMPLE};
    for (size_t trial = 0; trial < test_trials(600); trial++) {
        fj_op op = ops[test_below(COUNT_OF(ops))];
        test_array values = create_random_matrix(FJ_F64, trial);
        /* Small integer multiples of `unit`, so that the oracle's sums are exact. */
        double unit = op >= FJ_VAR_POP && test_below(4) ? 0x1p509 : 0x1p1021;
        for (size_t i = 0; i < values.count; i++)
            test_set_value(&values.view, i, unit * ((double)test_below(15) - 7));
        if (trial % 3 == 0)
            test_inject_non_finite(&values.view);
        check_segments(&values.view, op,
                       segment_flags[test_below(3)] | (test_below(2) ? FJ_SKIP_NAN : 0),
                       test_below(4) ? FJ_F64 : FJ_F32);
        test_free_array(&values);
    }
    test_destroy_pools();
}

TEST(sample_variance_of_one_huge_value_is_nan)
{
    const double values[] = {1e308, NAN, NAN, -DBL_MAX};
    double results[2];
    fj_array rows = FJ_ARRAY_2D(values, 2, 2, 2);
    ck_assert_int_eq(fj_reduce(rows, FJ_VAR_SAMPLE, FJ_ARRAY(results, 2),
                               FJ_OPTS(.flags = FJ_PER_ROW | FJ_SKIP_NAN)),
                     FJ_EEMPTY);
    ck_assert(isnan(results[0]) && isnan(results[1]));
    fj_summary summary;
    EXPECT_OK(fj_describe(FJ_ARRAY(values, 1), &summary, nullptr));
    ck_assert(summary.variance == 0 && isnan(summary.sample_variance));
}

TEST_TIERS(overflowing_sums_are_recomputed_exactly)
{
    for (size_t half = 2; half < 200000; half = 7 * half + 1) {
        double *values = test_alloc(2 * half + 1, sizeof *values), result;
        double *factors = test_alloc(2 * half + 1, sizeof *factors);
        for (size_t i = 0; i < half; i++) {
            values[i] = DBL_MAX * (0.75 + test_unit() / 4);
            values[half + i] = -values[i];
            factors[i] = factors[half + i] = 1e300 * test_unit();
        }
        values[2 * half] = 0.1;
        factors[2 * half] = 3;
        fj_array view = FJ_ARRAY(values, 2 * half + 1);
        fj_opts opts = test_random_opts(0);
        float float_result;
        EXPECT_OK(fj_reduce(view, FJ_SUM, FJ_SCALAR(&result), &opts));
        ck_assert(result == 0.1);
        EXPECT_OK(fj_reduce(view, FJ_SUM, FJ_SCALAR(&float_result), &opts));
        ck_assert(float_result == 0.1F);
        EXPECT_OK(fj_reduce(view, FJ_MEAN, FJ_SCALAR(&result), &opts));
        ck_assert(result == 0.1 / (double)view.columns);
        EXPECT_OK(fj_dot(view, FJ_ARRAY(factors, view.columns), FJ_SCALAR(&result), &opts));
        ck_assert(result == 0.1 * 3);

        factors[2 * half] = NAN;
        EXPECT_OK(fj_dot(view, FJ_ARRAY(factors, view.columns), FJ_SCALAR(&result), &opts));
        ck_assert(isnan(result));
        opts.flags = FJ_SKIP_NAN;
        EXPECT_OK(fj_dot(view, FJ_ARRAY(factors, view.columns), FJ_SCALAR(&result), &opts));
        ck_assert(result == 0);
        free(factors);
        free(values);
    }
    test_destroy_pools();
}

static const struct {
    fj_type type;
    int precision;
    double out_of_range;
} narrow_formats[] = {{FJ_F16, 11, 0x1p20}, {FJ_BF16, 8, 0x1.ff8p127}, {FJ_F32, 24, 0x1p200}};

/* Each sum is 1 plus half an ulp plus `offset`, which is too small for a double to hold. */
TEST_ROUNDS(retry_rounds_ties_once_to_the_result_type, COUNT_OF(narrow_formats))
{
    double half_ulp = ldexp(1, -narrow_formats[round].precision);
    double excess = narrow_formats[round].out_of_range;
    uint64_t storage;
    fj_array result = fj_array_of(&storage, 1, narrow_formats[round].type);
    for (int sign = -1; sign <= 1; sign++) {
        double offset = sign * 0x1p-80, expected = sign > 0 ? 1 + 2 * half_ulp : 1;
#define EXPECT_ROUNDED_ONCE(call)                                                                  \
    EXPECT((call) == FJ_OK && test_get_value(&result, 0) == expected, "%s, offset %a", #call,      \
           offset)
        /* The sum in double is finite, but a rounding error takes it beyond the result's range. */
        const double inexact[] = {0x1p300, -excess, -0x1p300, excess, 1, half_ulp, offset};
        const double overflowing[] = {DBL_MAX, DBL_MAX, -DBL_MAX, -DBL_MAX, 1, half_ulp, offset};
        fj_array ones = FJ_STRIDED(&(int){1}, 7, 0), groups = FJ_STRIDED(&(int){0}, 7, 0);
        EXPECT_ROUNDED_ONCE(fj_reduce(FJ_ARRAY(inexact, 7), FJ_SUM, result, nullptr));
        EXPECT_ROUNDED_ONCE(fj_dot(ones, FJ_ARRAY(inexact, 7), result, nullptr));
        EXPECT_ROUNDED_ONCE(fj_dot(ones, FJ_ARRAY(overflowing, 7), result, nullptr));
        for (int is_exact = 0; is_exact < 2; is_exact++) {
            const fj_opts *opts = FJ_OPTS(.flags = is_exact ? FJ_EXACT : 0);
            EXPECT_ROUNDED_ONCE(fj_reduce(FJ_ARRAY(overflowing, 7), FJ_SUM, result, opts));
            EXPECT_ROUNDED_ONCE(
                fj_group_by(groups, FJ_ARRAY(overflowing, 7), FJ_SUM, result, opts));
        }
    }
}

TEST(integer_dot_beyond_128_bits_is_rounded_once)
{
    const uint64_t a[] = {1ULL << 63, 1ULL << 63, 1ULL << 63, 1},
                   b[] = {1ULL << 63, 1ULL << 63, 1ULL << 56, 1};
    uint16_t storage;
    fj_array result = fj_array_of(&storage, 1, FJ_BF16);
    EXPECT_OK(fj_dot(FJ_ARRAY(a, 3), FJ_ARRAY(b, 3), result, nullptr));
    ck_assert(test_get_value(&result, 0) == 0x1p127);
    EXPECT_OK(fj_dot(FJ_ARRAY(a, 4), FJ_ARRAY(b, 4), result, nullptr));
    ck_assert(test_get_value(&result, 0) == 0x1.02p127);
}

TEST_TIERS(mean_of_nearly_equal_values_is_within_their_bounds)
{
    for (size_t trial = 0; trial < test_trials(600); trial++) {
        fj_type type = trial % 5 ? FJ_F64 : FJ_U64;
        test_array values = create_random_matrix(type, trial);
        double base = type == FJ_F64 ? test_unit() - 0.5 : 0x1p63 * (0.5 + test_unit());
        bool is_constant = test_below(2);
        for (size_t i = 0; i < values.count; i++)
            test_set_value(&values.view, i,
                           is_constant || test_below(50) ? base : nextafter(base, 0));
        if (type == FJ_F64 && trial % 3 == 0)
            test_set_value(&values.view, 0, NAN);
        unsigned flags = segment_flags[test_below(3)] | FJ_SKIP_NAN;
        size_t count = oracle_count_segments(&values.view, flags);
        fj_summary *summaries = test_alloc(count, sizeof *summaries);
        fj_describe(values.view, summaries, FJ_OPTS(.flags = flags));
        for (size_t k = 0; k < count; k++) {
            fj_summary summary = summaries[k];
            EXPECT(summary.count == 0 ||
                       (summary.min <= summary.mean && summary.mean <= summary.max &&
                        (!is_constant || summary.variance == 0)),
                   "trial %zu: mean %a in [%a, %a], variance %a", trial, summary.mean, summary.min,
                   summary.max, summary.variance);
        }
        check_segments(&values.view, FJ_MEAN, flags, FJ_F64);
        free(summaries);
        test_free_array(&values);
    }
    test_destroy_pools();
}
