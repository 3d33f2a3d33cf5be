/* FJ_EXACT, against rational arithmetic that shares no code with the library. */
#include "oracle.h"

#include <float.h>
#include <math.h>

/* ---- A signed integer multiple of 2^MIN_EXPONENT, with one counter for each bit ---- */

enum { MIN_EXPONENT = -1200, BIT_COUNT = 2400 };

typedef struct big_number {
    fj_i128 counters[BIT_COUNT];
} big_number;

/* Adds factor * value. A long double holds every element exactly. */
static void add_multiple(big_number *number, long double value, int64_t factor)
{
    int exponent;
    fj_i128 significand = (uint64_t)ldexpl(frexpl(fabsl(value), &exponent), 64);
    number->counters[exponent - 64 - MIN_EXPONENT] += significand * (value < 0 ? -factor : factor);
}

/* The sign of sum / divisor - (a + b) / 2. */
static int compare_to_midpoint(const big_number *sum, int64_t divisor, long double a, long double b)
{
    static big_number difference;
    difference = *sum;
    add_multiple(&difference, a / 2, -divisor);
    add_multiple(&difference, b / 2, -divisor);
    fj_i128 carry = 0;
    bool has_set_bit = false;
    for (size_t bit = 0; bit < BIT_COUNT; bit++) {
        carry += difference.counters[bit];
        has_set_bit |= carry & 1;
        carry >>= 1;
    }
    return carry < 0 ? -1 : has_set_bit;
}

/* The value of an encoding, where infinity continues the finite values. */
static long double decode_magnitude(uint64_t bits, fj_type type)
{
    uint64_t storage[2];
    fj_array view = fj_array_of(storage, 2, type);
    test_set_bits(&view, 0, bits);
    test_set_bits(&view, 1, bits - 1);
    long double value = test_get_value(&view, 0);
    return isinf(value) ? ldexpl(1, ilogbl(test_get_value(&view, 1)) + 1) : value;
}

/* Whether result[index] is nearest to sum / divisor, and even in a tie. */
static bool is_correctly_rounded(const big_number *sum, int64_t divisor, const fj_array *result,
                                 size_t index)
{
    long double actual = test_get_value(result, index);
    if (isnan(actual))
        return false;
    int sign = signbit(actual) ? -1 : 1;
    uint64_t bits =
        test_get_bits(result, index) & UINT64_MAX >> (65 - 8 * fj_type_size(result->type));
    long double value = sign * decode_magnitude(bits, result->type);
    long double inner = bits ? sign * decode_magnitude(bits - 1, result->type) : 0;
    int inner_order = sign * compare_to_midpoint(sum, divisor, value, inner);
    if (inner_order < (bits % 2 || (bits == 0 && sign < 0)))
        return false;
    if (isinf(actual))
        return true;
    long double outer = sign * decode_magnitude(bits + 1, result->type);
    return -sign * compare_to_midpoint(sum, divisor, value, outer) >= (int)(bits % 2);
}

/* Returns whether the segment has too few elements. */
static bool check_segment(const fj_array *segment, fj_op op, unsigned flags, const fj_array *result,
                          size_t index)
{
    static big_number sum;
    sum = (big_number){};
    long double nonfinite_sum = 0;
    int64_t count = 0;
    for (size_t i = 0; i < segment->rows * segment->columns; i++) {
        long double value = test_get_value(segment, i);
        count += !isnan(value) || !(flags & FJ_SKIP_NAN);
        if (isfinite(value))
            add_multiple(&sum, value, 1);
        else if (isinf(value) || !(flags & FJ_SKIP_NAN))
            nonfinite_sum += value;
    }
    long double actual = test_get_value(result, index);
    bool is_empty = op == FJ_MEAN && count == 0;
    EXPECT(is_empty ? (flags & (FJ_PER_ROW | FJ_PER_COLUMN) ? isnan(actual) : actual == 0)
           : isnan(nonfinite_sum) ? isnan(actual)
           : isinf(nonfinite_sum)
               ? actual == nonfinite_sum
               : is_correctly_rounded(&sum, op == FJ_MEAN ? count : 1, result, index),
           "op %d of %jd %s values gave %s %La", op, (intmax_t)count, fj_type_name(segment->type),
           fj_type_name(result->type), actual);
    return is_empty;
}

static void check_exact_reduction(const fj_array *values, unsigned flags)
{
    static const fj_type result_types[] = {FJ_F64, FJ_F64, FJ_F64, FJ_F32, FJ_F16, FJ_BF16};
    size_t segment_count = oracle_count_segments(values, flags);
    for (int is_mean = 0; is_mean < 2; is_mean++) {
        fj_op op = is_mean ? FJ_MEAN : FJ_SUM;
        test_array result = test_create_array(result_types[test_below(COUNT_OF(result_types))], 1,
                                              segment_count, test_random_layout());
        fj_opts opts = test_random_opts(flags | FJ_EXACT);
        int status = fj_reduce(*values, op, result.view, &opts);
        bool has_empty_segment = false;
        for (size_t i = 0; i < segment_count; i++) {
            fj_array segment = oracle_get_segment(values, flags, i);
            has_empty_segment |= check_segment(&segment, op, flags, &result.view, i);
        }
        ck_assert_int_eq(status, has_empty_segment ? FJ_EEMPTY : FJ_OK);
        test_free_array(&result);
    }
}

TEST(exact_results_are_correctly_rounded_for_any_view)
{
    static const unsigned segment_flags[] = {0, FJ_PER_ROW, FJ_PER_COLUMN};
    for (size_t trial = 0; trial < test_trials(300); trial++) {
        unsigned flags = segment_flags[trial % 3] | (test_random() & FJ_SKIP_NAN);
        size_t length = test_random_length(trial % 10 ? 300 : 40000);
        size_t count = test_random_length(length > 300 && trial % 50 ? 3 : 20);
        bool is_tall = flags & FJ_PER_COLUMN;
        test_array values =
            test_create_array(test_below(2) ? FJ_F64 : test_random_type(), is_tall ? length : count,
                              is_tall ? count : length, test_random_layout());
        test_fill_view(&values.view, test_random_distribution());
        if (test_below(8) == 0)
            test_inject_non_finite(&values.view);
        check_exact_reduction(&values.view, flags);
        test_free_array(&values);
    }
    test_destroy_pools();
}

static void shuffle_values(double *values, size_t count)
{
    for (size_t i = count; i > 1; i--) {
        size_t other = test_below(i);
        double value = values[other];
        values[other] = values[i - 1];
        values[i - 1] = value;
    }
}

/* Pairs of opposite values hide a sum that is at a rounding tie, or next to one. */
TEST(cancellation_leaves_ties_exact_in_any_order)
{
    static const int top_exponents[] = {-1040, -990, 0, 100, 1003, 1012, 1024};
    static double values[40003];
    for (size_t trial = 0; trial < test_trials(200); trial++) {
        int top = top_exponents[trial % COUNT_OF(top_exponents)];
        size_t span = test_random_length(trial % 2 ? 30 : 2000);
        size_t count = 3 + 2 * test_random_length(trial % 10 ? 3000 : 20000);
        for (size_t i = 3; i < count; i++)
            values[i] = i < (count + 3) / 2 ? ldexp(test_unit(), top - (int)test_below(span))
                                            : -values[i - (count - 3) / 2];
        int precision = test_below(2) ? DBL_MANT_DIG : FLT_MANT_DIG;
        int exponent = top - precision - (int)test_below(span);
        values[0] =
            ldexp((double)(test_random() >> (64 - precision) | 1ULL << (precision - 1)), exponent);
        values[1] = ldexp(1, exponent - 1);
        values[2] = ldexp((double)test_below(3) - 1, exponent - 2 - (int)test_below(span));
        double expected, actual;
        fj_array view = FJ_ARRAY(values, count);
        check_exact_reduction(&view, 0);
        EXPECT_OK(fj_reduce(view, FJ_SUM, FJ_SCALAR(&expected), FJ_OPTS(.flags = FJ_EXACT)));
        shuffle_values(values, count);
        check_exact_reduction(&view, 0);
        EXPECT_OK(fj_reduce(view, FJ_SUM, FJ_SCALAR(&actual), FJ_OPTS(.flags = FJ_EXACT)));
        ck_assert_mem_eq(&actual, &expected, sizeof actual);
    }
    test_destroy_pools();
}

static double sum_three(double a, double b, double c)
{
    double values[] = {a, b, c}, sum;
    EXPECT_OK(fj_reduce(FJ_ARRAY(values, 3), FJ_SUM, FJ_SCALAR(&sum), FJ_OPTS(.flags = FJ_EXACT)));
    return sum;
}

TEST(exact_sum_has_known_values)
{
    ck_assert(sum_three(1e100, 1, -1e100) == 1);
    ck_assert(sum_three(1, 0x1p-53, 0) == 1);
    ck_assert(sum_three(1, 0x1p-53, DBL_TRUE_MIN) == 1 + 0x1p-52);
    ck_assert(sum_three(DBL_MAX, 0x1p970, 0) == INFINITY);
    ck_assert(sum_three(DBL_MAX, 0x1p970, -DBL_TRUE_MIN) == DBL_MAX);
    ck_assert(!signbit(sum_three(-0.0, -0.0, -0.0)));
}

TEST(exact_flag_is_rejected_for_other_operations)
{
    double value = 1, result = 7;
    EXPECT_ERROR(
        fj_reduce(FJ_SCALAR(&value), FJ_MIN, FJ_SCALAR(&result), FJ_OPTS(.flags = FJ_EXACT)),
        FJ_EINVAL, "FJ_EXACT applies to FJ_SUM and FJ_MEAN, not to FJ_MIN");
    ck_assert(result == 7);
}
