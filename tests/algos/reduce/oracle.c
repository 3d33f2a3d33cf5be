/* The serial oracle of the reductions. Sums use Neumaier's compensated summation. */
#include "oracle.h"

#include <float.h>
#include <math.h>

/* An element passes through at most this many roundings on its way to the sum. */
static const long double RELATIVE_SUM_ERROR = 48 * DBL_EPSILON / 2;

static fj_i128 convert_to_integer(long double value)
{
    return value < 0 ? (fj_i128)(int64_t)value : (fj_i128)(uint64_t)value;
}

static expected_result expect_integer(fj_i128 value)
{
    return (expected_result){.kind = RESULT_INTEGER, .integer = value, .value = (long double)value};
}

static expected_result expect_float(long double value, long double tolerance)
{
    return (expected_result){.kind = RESULT_FLOAT, .value = value, .tolerance = tolerance};
}

static expected_result compute_sum(const long double *values, size_t count, bool is_float)
{
    long double sum = 0, compensation = 0, magnitude = 0;
    fj_i128 exact = 0;
    for (size_t i = 0; i < count; i++) {
        long double next = sum + values[i];
        compensation +=
            fabsl(sum) > fabsl(values[i]) ? sum - next + values[i] : values[i] - next + sum;
        sum = next;
        magnitude += fabsl(values[i]);
        exact += is_float ? 0 : convert_to_integer(values[i]);
    }
    return is_float ? expect_float(isfinite(sum) ? sum + compensation : sum,
                                   RELATIVE_SUM_ERROR * magnitude)
                    : expect_integer(exact);
}

static expected_result compute_product(const long double *values, size_t count, bool is_float)
{
    long double mantissa = 1;
    fj_u128 wrapped = 1;
    int exponent = 0;
    for (size_t i = 0; i < count; i++) {
        int step_exponent = 0;
        mantissa = frexpl(mantissa * values[i], &step_exponent);
        exponent += isfinite(mantissa) ? step_exponent : 0;
        wrapped *= is_float ? 1 : (fj_u128)convert_to_integer(values[i]);
    }
    long double product = ldexpl(mantissa, exponent);
    expected_result expected =
        expect_float(product, fabsl(product) * (long double)count * DBL_EPSILON);
    if (!is_float) {
        expected.kind = RESULT_INTEGER;
        expected.value += 0.0L;
        expected.integer = (fj_i128)wrapped;
        expected.is_truncated = fabsl(product) > 0x1p100L;
    }
    return expected;
}

static expected_result compute_variance(const long double *values, size_t count, bool is_sample)
{
    if (count <= is_sample)
        return (expected_result){.kind = RESULT_EMPTY};
    long double mean = 0, square_sum = 0;
    for (size_t i = 0; i < count; i++)
        mean += (values[i] - values[0]) / count;
    for (size_t i = 0; i < count; i++)
        square_sum += (values[i] - values[0] - mean) * (values[i] - values[0] - mean);
    long double variance = square_sum / (count - is_sample);
    return expect_float(variance, 1e-13L * variance);
}

static bool is_more_extreme(long double a, long double b, bool is_max)
{
    if (isnan(a) || isnan(b))
        return !isnan(b);
    if (a == b)
        return !signbit(a) != !signbit(b) && !signbit(a) == is_max;
    return is_max ? a > b : a < b;
}

static expected_result find_extreme(const fj_array *values, fj_op op, unsigned flags)
{
    size_t extreme_index = SIZE_MAX;
    long double extreme = 0;
    for (size_t i = 0; i < fj_view_get_count(values); i++) {
        long double value = test_get_value(values, i);
        if (!(isnan(value) && (flags & FJ_SKIP_NAN)) &&
            (extreme_index == SIZE_MAX ||
             is_more_extreme(value, extreme, op == FJ_MAX || op == FJ_ARGMAX))) {
            extreme_index = i;
            extreme = value;
        }
    }
    if (extreme_index == SIZE_MAX)
        return (expected_result){.kind = RESULT_EMPTY};
    if (op == FJ_ARGMIN || op == FJ_ARGMAX)
        return expect_integer(extreme_index);
    return fj_type_is_float(values->type) ? expect_float(extreme, 0)
                                          : expect_integer(convert_to_integer(extreme));
}

static expected_result reduce_bits(const long double *values, size_t count, fj_op op)
{
    fj_i128 result = op == FJ_AND ? -1 : 0;
    for (size_t i = 0; i < count; i++)
        if (op == FJ_COUNT_NONZERO)
            result += values[i] != 0;
        else if (op == FJ_AND)
            result &= convert_to_integer(values[i]);
        else
            result = op == FJ_OR ? result | convert_to_integer(values[i])
                                 : result ^ convert_to_integer(values[i]);
    return expect_integer(result);
}

static expected_result reduce_values(const long double *values, size_t count, fj_op op,
                                     bool is_float)
{
    if (op == FJ_PRODUCT)
        return compute_product(values, count, is_float);
    if (op == FJ_VAR_POP || op == FJ_VAR_SAMPLE)
        return compute_variance(values, count, op == FJ_VAR_SAMPLE);
    if (op != FJ_SUM && op != FJ_MEAN)
        return reduce_bits(values, count, op);
    expected_result sum = compute_sum(values, count, is_float);
    if (op == FJ_SUM)
        return sum;
    return count == 0 ? (expected_result){.kind = RESULT_EMPTY}
                      : expect_float(sum.value / count,
                                     (sum.tolerance + fabsl(sum.value) * DBL_EPSILON) / count);
}

expected_result oracle_reduce(const fj_array *values, fj_op op, unsigned flags)
{
    if (op >= FJ_MIN && op <= FJ_ARGMAX)
        return find_extreme(values, op, flags);
    long double *selected = test_alloc(fj_view_get_count(values), sizeof *selected);
    size_t count = 0;
    for (size_t i = 0; i < fj_view_get_count(values); i++) {
        selected[count] = test_get_value(values, i);
        count += !(isnan(selected[count]) && (flags & FJ_SKIP_NAN));
    }
    expected_result expected = reduce_values(selected, count, op, fj_type_is_float(values->type));
    free(selected);
    return expected;
}

expected_result oracle_dot(const fj_array *a, const fj_array *b, unsigned flags)
{
    bool is_float = fj_type_is_float(a->type) || fj_type_is_float(b->type);
    size_t count = fj_view_get_count(a);
    long double *products = test_alloc(count, sizeof *products);
    fj_u128 wrapped = 0;
    for (size_t i = 0; i < count; i++) {
        long double x = test_get_value(a, i), y = test_get_value(b, i);
        products[i] = (flags & FJ_SKIP_NAN) && (isnan(x) || isnan(y)) ? 0 : x * y;
        wrapped += is_float ? 0 : (fj_u128)convert_to_integer(x) * (fj_u128)convert_to_integer(y);
    }
    expected_result expected = compute_sum(products, count, true);
    free(products);
    if (is_float)
        return expected;
    if (fabsl(expected.value) < 0x1p126L)
        return expect_integer((fj_i128)wrapped);
    return (expected_result){RESULT_INTEGER, (fj_i128)wrapped, true, expected.value,
                             expected.tolerance};
}

int oracle_get_status(expected_result expected, fj_type result_type, unsigned flags)
{
    if (expected.kind == RESULT_EMPTY)
        return FJ_EEMPTY;
    if (fj_type_is_float(result_type) || (flags & FJ_WRAP))
        return FJ_OK;
    bool is_signed = fj_type_is_signed_integer(result_type);
    fj_i128 limit = (fj_i128)1 << (8 * fj_get_type_size(result_type) - is_signed);
    bool fits = !expected.is_truncated && expected.integer < limit &&
                expected.integer >= -limit * is_signed;
    return fits ? FJ_OK : FJ_EOVERFLOW;
}

bool oracle_matches(expected_result expected, const fj_array *result, size_t index)
{
    if (!fj_type_is_float(result->type))
        return !memcmp(fj_view_get_address(result, index), &expected.integer,
                       fj_get_type_size(result->type));
    long double actual = test_get_value(result, index);
    if (expected.kind == RESULT_EMPTY || isnan(expected.value))
        return isnan(actual) && !signbit(actual);
    bool is_float = result->type == FJ_F32;
    long double rounded = is_float ? (float)expected.value : (double)expected.value;
    if (expected.tolerance == 0 || isinf(rounded))
        return actual == rounded && !signbit(actual) == !signbit(rounded);
    long double ulp = is_float ? fabsl(rounded) * FLT_EPSILON + FLT_TRUE_MIN : DBL_TRUE_MIN;
    return fabsl(actual - expected.value) <= expected.tolerance + ulp;
}

size_t oracle_count_segments(const fj_array *values, unsigned flags)
{
    return flags & FJ_PER_ROW ? values->rows : flags & FJ_PER_COLUMN ? values->columns : 1;
}

fj_array oracle_get_segment(const fj_array *values, unsigned flags, size_t index)
{
    if (flags & FJ_PER_COLUMN)
        return fj_view_get_row(fj_view_transpose(*values), index);
    return flags & FJ_PER_ROW ? fj_view_get_row(*values, index) : *values;
}
