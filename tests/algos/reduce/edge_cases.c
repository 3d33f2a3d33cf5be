/* Known hard inputs for reductions, and the limits of the documented behavior. */
#include "generators.h"

#include <fenv.h>
#include <float.h>
#include <math.h>

static double reduce_to_f64(fj_array values, fj_op op, unsigned flags)
{
    double result, small_grain_result;
    EXPECT_OK(fj_reduce(values, op, FJ_SCALAR(&result), FJ_OPTS(.flags = flags)));
    EXPECT_OK(
        fj_reduce(values, op, FJ_SCALAR(&small_grain_result), FJ_OPTS(.flags = flags, .grain = 1)));
    ck_assert_mem_eq(&result, &small_grain_result, sizeof result);
    return result;
}

/* Without padding; in the vectorized part; across two block boundaries; and at the end. */
static const struct {
    size_t index, length;
} embeddings[] = {{0, 0}, {61, 500}, {2047, 5000}, {65535, 70000}, {69996, 70000}};

static test_array embed_values(fj_array values, size_t embedding, long double padding)
{
    size_t index = embeddings[embedding].index;
    size_t length = FJ_MAX_OF(embeddings[embedding].length, values.columns);
    test_array array = test_create_array(values.type, 1, length, LAYOUT_CONTIGUOUS);
    for (size_t i = 0; i < length; i++)
        test_set_value(&array.view, i,
                       i - index < values.columns ? test_get_value(&values, i - index) : padding);
    return array;
}

TEST(ill_conditioned_sum_is_reproducible)
{
    size_t count = 4000000;
    double *values = test_alloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (double[]){1e16, 1, 1, -1e16}[i % 4];
    double first = reduce_to_f64(FJ_ARRAY(values, count), FJ_SUM, 0), repeated;
    for (unsigned thread_count = 1; thread_count <= 128; thread_count *= 2) {
        fj_pool *pool = test_pool(thread_count);
        for (size_t grain = 0; grain < count; grain = 300 * grain + 1) {
            EXPECT_OK(fj_reduce(FJ_ARRAY(values, count), FJ_SUM, FJ_SCALAR(&repeated),
                                FJ_OPTS(.pool = pool, .grain = grain)));
            ck_assert_mem_eq(&first, &repeated, sizeof first);
        }
        fj_pool_destroy(pool);
    }
    free(values);
}

TEST(float_sum_is_exact_above_2_to_the_24)
{
    size_t count = 20000000;
    float *ones = test_alloc(count, sizeof *ones), sum, mean;
    for (size_t i = 0; i < count; i++)
        ones[i] = 1;
    for (ptrdiff_t step = -1; step <= 1; step++) {
        fj_array values = FJ_STRIDED(step < 0 ? ones + count - 1 : ones, count, step);
        EXPECT_OK(fj_reduce(values, FJ_SUM, FJ_SCALAR(&sum), nullptr));
        EXPECT_OK(fj_reduce(values, FJ_MEAN, FJ_SCALAR(&mean), nullptr));
        ck_assert(sum == 20000000 && mean == 1);
    }
    free(ones);
}

TEST(long_sum_has_pairwise_error_bound)
{
    const double tenth = 0.1;
    long double exact = (long double)tenth * 30000000;
    double sum = reduce_to_f64(FJ_STRIDED(&tenth, 30000000, 0), FJ_SUM, 0);
    ck_assert(fabsl(sum - exact) < 8 * DBL_EPSILON * exact);
}

TEST_TIERS(integer_sums_are_exact_or_return_eoverflow)
{
    const int64_t large = INT64_C(1) << 62, pair[] = {large, large};
    const int64_t cancelling[] = {INT64_MAX, INT64_MAX, INT64_MIN, INT64_MIN};
    for (size_t e = 0; e < COUNT_OF(embeddings); e++) {
        test_array overflowing = embed_values(FJ_ARRAY(pair, 2), e, 0);
        test_array cancelled = embed_values(FJ_ARRAY(cancelling, 4), e, 0);
        int64_t sum;
        uint64_t unsigned_sum;
        EXPECT_ERROR(
            fj_reduce(overflowing.view, FJ_SUM, FJ_SCALAR(&sum), FJ_OPTS(.grain = e % 2)),
            FJ_EOVERFLOW,
            "fj_reduce: a result does not fit type i64, whose range is [-9223372036854775808, ");
        EXPECT_OK(
            fj_reduce(overflowing.view, FJ_SUM, FJ_SCALAR(&unsigned_sum), FJ_OPTS(.grain = 1)));
        EXPECT_OK(fj_reduce(overflowing.view, FJ_SUM, FJ_SCALAR(&sum), FJ_OPTS(.flags = FJ_WRAP)));
        ck_assert(unsigned_sum == UINT64_C(1) << 63 && sum == INT64_MIN);
        EXPECT_OK(fj_reduce(cancelled.view, FJ_SUM, FJ_SCALAR(&sum), FJ_OPTS(.grain = 1)));
        ck_assert_int_eq(sum, -2);
        test_free_array(&overflowing);
        test_free_array(&cancelled);
    }
}

TEST_TIERS(nan_propagates_unless_skipped)
{
    const double values[] = {4, NAN, 2, 2};
    for (size_t e = 0; e < COUNT_OF(embeddings); e++) {
        test_array some_nan = embed_values(FJ_ARRAY(values, 4), e, 9);
        test_array all_nan = embed_values(FJ_ARRAY(values + 1, 1), e, NAN);
        double index = (double)embeddings[e].index, preserved = 7;
        ck_assert(isnan(reduce_to_f64(some_nan.view, FJ_MIN, 0)));
        ck_assert(reduce_to_f64(some_nan.view, FJ_ARGMIN, 0) == index + 1);
        ck_assert(reduce_to_f64(some_nan.view, FJ_MIN, FJ_SKIP_NAN) == 2);
        ck_assert(reduce_to_f64(some_nan.view, FJ_ARGMIN, FJ_SKIP_NAN) == index + 2);
        for (fj_op op = FJ_MIN; op <= FJ_VAR_SAMPLE; op++)
            EXPECT_ERROR(
                fj_reduce(all_nan.view, op, FJ_SCALAR(&preserved), FJ_OPTS(.flags = FJ_SKIP_NAN)),
                FJ_EEMPTY, "too few elements that are not NaN");
        ck_assert(preserved == 7);
        test_free_array(&some_nan);
        test_free_array(&all_nan);
    }
}

TEST_TIERS(negative_zero_is_below_positive_zero)
{
    const double zeros[] = {0.0, -0.0, 0.0};
    for (size_t e = 0; e < COUNT_OF(embeddings); e++)
        for (size_t first = 0; first < 2; first++) {
            test_array with_larger = embed_values(FJ_ARRAY(zeros + first, 2), e, 1);
            test_array with_smaller = embed_values(FJ_ARRAY(zeros + first, 2), e, -1);
            double min = reduce_to_f64(with_larger.view, FJ_MIN, 0),
                   max = reduce_to_f64(with_smaller.view, FJ_MAX, 0);
            ck_assert(min == 0 && signbit(min) && max == 0 && !signbit(max));
            test_free_array(&with_larger);
            test_free_array(&with_smaller);
        }
}

TEST_TIERS(variance_is_accurate_with_a_large_mean)
{
    const double floats[] = {1e9 + 1, 1e9 + 2, 1e9 + 3};
    const uint64_t integers[] = {UINT64_MAX - 2, UINT64_MAX - 1, UINT64_MAX};
    const fj_array inputs[] = {FJ_ARRAY(floats, 3), FJ_ARRAY(integers, 3)};
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        ck_assert(reduce_to_f64(inputs[i], FJ_VAR_SAMPLE, 0) == 1);
        ck_assert(reduce_to_f64(inputs[i], FJ_VAR_POP, 0) == 2.0 / 3);
        for (size_t e = 1; e < COUNT_OF(embeddings); e++) {
            test_array array = embed_values(inputs[i], e, test_get_value(&inputs[i], 1));
            ck_assert_double_eq_tol(
                reduce_to_f64(array.view, FJ_VAR_POP, 0) * (double)embeddings[e].length, 2, 1e-14);
            test_free_array(&array);
        }
    }
    ck_assert(reduce_to_f64(FJ_ARRAY(((double[]){-1e200, 1e200}), 2), FJ_VAR_POP, 0) == INFINITY);
}

TEST_TIERS(skipped_nan_is_not_used_as_data_shift)
{
    const double matrix[] = {NAN, 1e200, 1e200, NAN, 1e200, 1e200};
    double variances[2];
    ck_assert(reduce_to_f64(FJ_ARRAY(matrix, 6), FJ_VAR_POP, FJ_SKIP_NAN) == 0);
    EXPECT_OK(fj_reduce(FJ_ARRAY_2D(matrix, 3, 2, 2), FJ_VAR_POP, FJ_ARRAY(variances, 2),
                        FJ_OPTS(.flags = FJ_PER_COLUMN | FJ_SKIP_NAN)));
    ck_assert(variances[0] == 0 && variances[1] == 0);
}

TEST_TIERS(partial_products_do_not_overflow)
{
    double factors[5000];
    for (size_t i = 0; i < COUNT_OF(factors); i++)
        factors[i] = (double[]){0x1p1000, DBL_TRUE_MIN, -0x1p37, -0x1p37}[i % 4];
    ck_assert(reduce_to_f64(FJ_ARRAY(factors, 5000), FJ_PRODUCT, 0) == 1);
    ck_assert(reduce_to_f64(FJ_STRIDED(factors, 1000, 4), FJ_PRODUCT, 0) == INFINITY);
    ck_assert(reduce_to_f64(FJ_STRIDED(factors + 1, 1000, 4), FJ_PRODUCT, 0) == 0);

    int64_t integers[100] = {-(INT64_C(1) << 62), 2, -1}, product;
    uint64_t unsigned_product;
    EXPECT_OK(fj_reduce(FJ_ARRAY(integers, 2), FJ_PRODUCT, FJ_SCALAR(&product), nullptr));
    EXPECT_OK(fj_reduce(FJ_ARRAY(integers, 3), FJ_PRODUCT, FJ_SCALAR(&unsigned_product), nullptr));
    ck_assert(product == INT64_MIN && unsigned_product == UINT64_C(1) << 63);
    EXPECT_ERROR(fj_reduce(FJ_ARRAY(integers, 3), FJ_PRODUCT, FJ_SCALAR(&product), nullptr),
                 FJ_EOVERFLOW, "does not fit");
    for (size_t i = 0; i < 99; i++)
        integers[i] = INT64_MAX;
    EXPECT_OK(fj_reduce(FJ_ARRAY(integers, 100), FJ_PRODUCT, FJ_SCALAR(&product), nullptr));
    ck_assert_int_eq(product, 0);
}

TEST(partial_dot_products_may_exceed_128_bits)
{
    int64_t a[17], b[17], dot;
    for (size_t i = 0; i < 17; i++) {
        a[i] = i == 16 ? 6 : INT64_MAX;
        b[i] = i == 16 ? 7 : i < 8 ? INT64_MAX : -INT64_MAX;
    }
    EXPECT_OK(fj_dot(FJ_ARRAY(a, 17), FJ_ARRAY(b, 17), FJ_SCALAR(&dot), nullptr));
    ck_assert_int_eq(dot, 42);
}

TEST(empty_input_returns_identity_or_eempty)
{
    const int8_t *null_data = nullptr;
    static const int identities[] = {[FJ_PRODUCT] = 1, [FJ_AND] = -1, [FJ_COUNT_NONZERO] = 0};
    for (fj_op op = FJ_SUM; op <= FJ_COUNT_NONZERO; op++) {
        bool is_error = op >= FJ_MIN && op <= FJ_VAR_SAMPLE;
        double single = 7, per_segment[2] = {7, 7};
        int status = is_error ? FJ_EEMPTY : FJ_OK;
        ck_assert_int_eq(fj_reduce(FJ_ARRAY(null_data, 0), op, FJ_SCALAR(&single), nullptr),
                         status);
        ck_assert_int_eq(fj_reduce(FJ_ARRAY_2D(null_data, 0, 2, 2), op, FJ_ARRAY(per_segment, 2),
                                   FJ_OPTS(.flags = FJ_PER_COLUMN)),
                         status);
        EXPECT_OK(fj_reduce(FJ_ARRAY_2D(null_data, 0, 2, 2), op, FJ_ARRAY(per_segment, 0),
                            FJ_OPTS(.flags = FJ_PER_ROW)));
        ck_assert(is_error ? single == 7 && isnan(per_segment[1])
                           : single == identities[op] && per_segment[1] == single);
    }
    uint64_t result;
    EXPECT_OK(fj_reduce(fj_array_of(nullptr, 0, FJ_U16), FJ_AND, FJ_SCALAR(&result), nullptr));
    ck_assert_uint_eq(result, UINT16_MAX);
    EXPECT_OK(fj_dot(FJ_ARRAY(null_data, 0), FJ_ARRAY(null_data, 0), FJ_SCALAR(&result), nullptr));
    ck_assert_uint_eq(result, 0);
    fj_summary summary;
    EXPECT_ERROR(fj_describe(FJ_ARRAY(null_data, 0), &summary, nullptr), FJ_EEMPTY,
                 "too few elements");
    ck_assert(summary.count == 0 && summary.nans == 0 && isnan(summary.min) && isnan(summary.mean));
}

TEST(result_ignores_the_callers_rounding_mode)
{
    const double third = 1.0 / 3;
    fj_array values = FJ_STRIDED(&third, 100001, 0);
    double to_nearest = reduce_to_f64(values, FJ_MEAN, 0);
    fesetround(FE_UPWARD);
    ck_assert(reduce_to_f64(values, FJ_MEAN, 0) == to_nearest);
    ck_assert_int_eq(fegetround(), FE_UPWARD);
    fesetround(FE_TONEAREST);
}

/* Each type's largest magnitude, for more rows than one kernel call takes. */
TEST_TIERS(narrow_counters_do_not_overflow)
{
    enum { ROWS = 70000, COLUMNS = 40 };
    for (fj_type type = FJ_I8; type <= FJ_U64; type++) {
        size_t bits = 8 * fj_get_type_size(type);
        long double extreme =
            fj_type_is_signed_integer(type) ? -ldexpl(1, (int)bits - 1) : ldexpl(1, (int)bits) - 1;
        test_array row = test_create_array(type, 1, ROWS, LAYOUT_CONTIGUOUS);
        for (size_t i = 0; i < ROWS; i++)
            test_set_value(&row.view, i, extreme);
        fj_array matrix = fj_array_2d(row.view.data, ROWS, COLUMNS, type, 0, row.view.stride);
        double sums[COLUMNS], counts[COLUMNS], dot;
        const fj_opts *per_column = FJ_OPTS(.flags = FJ_PER_COLUMN);
        EXPECT_OK(fj_reduce(matrix, FJ_SUM, FJ_ARRAY(sums, COLUMNS), per_column));
        EXPECT_OK(fj_reduce(matrix, FJ_COUNT_NONZERO, FJ_ARRAY(counts, COLUMNS), per_column));
        EXPECT_OK(fj_dot(row.view, row.view, FJ_SCALAR(&dot), nullptr));
        ck_assert(sums[COLUMNS - 1] == (double)(extreme * ROWS) && counts[0] == ROWS);
        ck_assert(reduce_to_f64(row.view, FJ_SUM, 0) == sums[0]);
        ck_assert(reduce_to_f64(row.view, FJ_COUNT_NONZERO, 0) == ROWS);
        ck_assert(dot == (double)(extreme * extreme * ROWS));
        test_free_array(&row);
    }
}

TEST(mean_of_thousands_of_overlapping_rows)
{
    enum { ROWS = 5000, COLUMNS = 4100 };
    double *ascending = test_alloc(ROWS + COLUMNS, sizeof *ascending),
           *means = test_alloc(ROWS, sizeof *means);
    for (size_t i = 0; i < ROWS + COLUMNS; i++)
        ascending[i] = (double)i;
    /* Overlapping rows form a sliding window. A negative pitch selects the inner kernel. */
    EXPECT_OK(fj_reduce(FJ_ARRAY_2D(ascending + ROWS - 1, ROWS, COLUMNS, -1), FJ_MEAN,
                        FJ_STRIDED(means + ROWS - 1, ROWS, -1), FJ_OPTS(.flags = FJ_PER_ROW)));
    for (size_t row = 0; row < ROWS; row++)
        EXPECT(means[row] == (double)row + (COLUMNS - 1) / 2.0, "row %zu", row);
    free(means);
    free(ascending);
}

TEST_LONG(counts_and_indices_exceed_2_to_the_32)
{
    size_t count = (UINT64_C(1) << 32) + 5;
    uint8_t *bytes = test_alloc(count, 1);
    uint64_t result;
    uint32_t narrow;
    bytes[count - 2] = 1;
    EXPECT_OK(fj_reduce(FJ_ARRAY(bytes, count), FJ_ARGMAX, FJ_SCALAR(&result), nullptr));
    ck_assert_uint_eq(result, count - 2);
    EXPECT_ERROR(fj_reduce(FJ_ARRAY(bytes, count), FJ_ARGMAX, FJ_SCALAR(&narrow), nullptr),
                 FJ_EOVERFLOW, "u32");
    free(bytes);
    const uint32_t pair[] = {UINT32_MAX, 1};
    uint64_t sums[2];
    count -= 5;
    EXPECT_OK(fj_reduce(FJ_ARRAY_2D(pair, count, 2, 0), FJ_SUM, FJ_ARRAY(sums, 2),
                        FJ_OPTS(.flags = FJ_PER_COLUMN)));
    ck_assert(sums[0] == count * UINT32_MAX && sums[1] == count);
}

static double sum_lane(const double *values, size_t count, size_t step)
{
    double total = 0;
    for (; count >= 8; count -= 8, values += 8 * step)
        total += ((values[0] + values[step]) + (values[2 * step] + values[3 * step])) +
                 ((values[4 * step] + values[5 * step]) + (values[6 * step] + values[7 * step]));
    for (size_t i = 0; i < count; i++)
        total += values[i * step];
    return total;
}

static double sum_in_documented_order(const double *values, size_t count)
{
    size_t left = 2048, lane_length = count < 32 ? 0 : count / 8;
    while (2 * left < count)
        left *= 2;
    if (left < count)
        return sum_in_documented_order(values, left) +
               sum_in_documented_order(values + left, count - left);
    double lanes[8];
    for (size_t i = 0; i < 8; i++)
        lanes[i] = sum_lane(values + i, lane_length, 8);
    for (size_t half = 4; half != 0; half /= 2)
        for (size_t i = 0; i < half; i++)
            lanes[i] += lanes[i + half];
    return lanes[0] + sum_lane(values + 8 * lane_length, count - 8 * lane_length, 1);
}

TEST_TIERS(sum_follows_the_documented_order)
{
    enum { MAX_COUNT = 700000 };
    double *values = test_alloc(MAX_COUNT, sizeof *values);
    for (size_t i = 0; i < MAX_COUNT; i++)
        values[i] = test_unit() / 3 - 0.1;
    for (int trial = 0; trial < 300; trial++) {
        size_t count = test_random_length(MAX_COUNT);
        EXPECT(reduce_to_f64(FJ_ARRAY(values, count), FJ_SUM, 0) ==
                   sum_in_documented_order(values, count),
               "%zu values", count);
    }
    free(values);
}

TEST_TIERS(outlying_data_shift_does_not_overflow_the_variance)
{
    static double values[2001][8];
    double variances[8];
    values[0][0] = 1e153;
    double expected = 1e306 / 2001 * (2000.0 / 2001);
    double actual = reduce_to_f64(FJ_STRIDED(&values[0][0], 2001, 8), FJ_VAR_POP, 0);
    ck_assert_double_eq_tol(actual / expected, 1, 1e-12);
    EXPECT_OK(fj_reduce(FJ_ARRAY_2D(&values[0][0], 2001, 8, 8), FJ_VAR_POP, FJ_ARRAY(variances, 8),
                        FJ_OPTS(.flags = FJ_PER_COLUMN)));
    ck_assert_double_eq(variances[0], actual);
}

static int record_rounding_mode(double, void *mode)
{
    *(int *)mode = fegetround();
    return 0;
}

TEST(only_progress_callback_uses_the_callers_rounding_mode)
{
    double tiny = 0x1p-60, sum, *values = test_alloc(100000, sizeof *values);
    values[0] = 1;
    values[99999] = tiny;
    int mode = FE_TONEAREST;
    fesetround(FE_UPWARD);
    EXPECT_OK(fj_reduce(FJ_ARRAY(values, 100000), FJ_SUM, FJ_SCALAR(&sum),
                        FJ_OPTS(.progress = record_rounding_mode, .progress_ctx = &mode)));
    ck_assert(mode == FE_UPWARD && fegetround() == FE_UPWARD && sum == 1);
    fesetround(FE_TONEAREST);
    free(values);
}

TEST(per_row_and_per_column_are_mutually_exclusive)
{
    int single = 1, sum;
    EXPECT_ERROR(fj_reduce(FJ_SCALAR(&single), FJ_SUM, FJ_SCALAR(&sum),
                           FJ_OPTS(.flags = FJ_PER_ROW | FJ_PER_COLUMN)),
                 FJ_EINVAL, "exclude each other");
}
