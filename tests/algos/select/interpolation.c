/* The interpolation of fj_quantiles, at the limits of each type. */
#include <float.h>
#include <math.h>

#include "selection_checks.h"

/* A two's complement fixed-point number with one bit per element, which represents any 64-bit
 * integer times any `double` in [0, 1]. */
enum { FRACTION_BITS = 1130, TOTAL_BITS = FRACTION_BITS + 70 };

/* Adds value * 2^shift. */
static void add_shifted(bool *bits, fj_i128 value, int shift)
{
    for (int i = FRACTION_BITS + shift; i < TOTAL_BITS; i++) {
        value += bits[i];
        bits[i] = value & 1;
        value >>= 1;
    }
}

/* Rounds lower + (upper - lower) * weight to nearest, with ties to even. */
static double interpolate_bitwise(fj_i128 lower, fj_i128 upper, double weight)
{
    int exponent, sign = -1;
    int64_t significand = (int64_t)ldexp(frexp(weight, &exponent), 53);
    bool bits[TOTAL_BITS];
    /* The first pass computes the negated value. If that is negative, the second recomputes it. */
    for (;; sign = 1) {
        memset(bits, 0, sizeof bits);
        add_shifted(bits, sign * lower, 0);
        add_shifted(bits, sign * (upper - lower) * significand, exponent - 53);
        if (!bits[TOTAL_BITS - 1])
            break;
    }
    int top = TOTAL_BITS - 1;
    while (top > 53 && !bits[top])
        top--;
    int64_t rounded = 0;
    for (int i = top; i > top - 53; i--)
        rounded = 2 * rounded + bits[i];
    bool is_above_half = memchr(bits, true, (size_t)(top - 53)) != nullptr;
    rounded += bits[top - 53] && (is_above_half || rounded % 2);
    return ldexp((double)(sign * rounded), top - 52 - FRACTION_BITS);
}

double oracle_interpolate(fj_type type, long double lower, long double upper, double weight)
{
    double a = (double)lower, b = (double)upper;
    if (lower == upper)
        return a;
    if (!fj_type_is_float(type) && fmaxl(fmaxl(-lower, upper), upper - lower) > 0x1p53L)
        return interpolate_bitwise((fj_i128)lower, (fj_i128)upper, weight);
    if (isinf(b - a))
        return a * (1 - weight) + b * weight;
    return weight < 0.5 ? a + (b - a) * weight : b - (b - a) * (1 - weight);
}

static double compute_quantile(fj_array values, double q)
{
    EXPECT_OK(fj_quantiles(values, &q, 1, &q, nullptr));
    return q;
}

TEST(quantile_of_64_bit_integers_is_exact_under_cancellation)
{
    static const struct {
        int64_t values[2];
        double q, expected;
    } cases[] = {
        {{-(INT64_C(1) << 62) - 1, (INT64_C(1) << 62) + 3}, 0.5, 1},
        {{-(INT64_C(1) << 52) - 1, (INT64_C(1) << 52) + 2}, 0.5, 0.5},
        {{INT64_MIN, INT64_MAX}, 0.5, -0.5},
        {{-1, INT64_MAX}, 0x1p-63, 0},
        {{-1, INT64_MAX - 1}, 0x1p-63, -0x1p-63},
        {{0, INT64_C(1) << 60}, DBL_TRUE_MIN, 0x1p-1014},
        /* The lower value is a rounding tie, which any positive weight breaks. */
        {{(INT64_C(1) << 53) + 1, INT64_MAX}, DBL_TRUE_MIN, 0x1p53 + 2},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double actual = compute_quantile(FJ_ARRAY(cases[i].values, 2), cases[i].q);
        EXPECT(actual == cases[i].expected, "case %zu is %a, expected %a", i, actual,
               cases[i].expected);
    }
}

/* Between two values, `q` is the weight. A third of the weights nearly cancel the lower value. */
TEST(quantile_of_two_integers_matches_oracle)
{
    for (size_t trial = 0; trial < test_trials(30000); trial++) {
        fj_type type = trial % 2 ? FJ_I64 : test_random_integer_type();
        test_array values = create_keys(type, 2, DATA_LOG_UNIFORM);
        for (size_t i = 0; i < 2; i++)
            if (test_below(2))
                test_set_bits(&values.view, i, ~test_get_bits(&values.view, i));
        long double a = test_get_value(&values.view, 0), b = test_get_value(&values.view, 1);
        double q = ldexp(test_unit(), test_below(2) ? 0 : -(int)test_random_length(1100));
        if (trial % 3 == 0 && a * b < 0)
            q = (double)(-fminl(a, b) / fabsl(b - a));
        check_quantiles(values, &q, 1, FJ_OPTS(.flags = 0));
    }
}

TEST(quantile_of_huge_doubles_is_finite_and_accurate)
{
    for (size_t trial = 0; trial < test_trials(30000); trial++) {
        double values[2], q = test_unit();
        for (size_t i = 0; i < 2; i++)
            values[i] = copysign(DBL_MAX * (test_below(3) ? test_unit() : 1), test_unit() - 0.5);
        double lower = fmin(values[0], values[1]), upper = fmax(values[0], values[1]);
        long double expected = lower + ((long double)upper - lower) * q;
        double actual = compute_quantile(FJ_ARRAY(values, 2), q);
        EXPECT(actual >= lower && actual <= upper &&
                   fabsl(actual - expected) <= 2 * DBL_EPSILON * fmax(-lower, upper),
               "quantile %a of %a and %a is %a, expected %La", q, lower, upper, actual, expected);
    }
}

TEST(quantile_next_to_infinity_is_that_infinity)
{
    double doubles[] = {-INFINITY, -DBL_MAX, DBL_MAX, INFINITY, INFINITY};
    float floats[] = {-INFINITY, -FLT_MAX, FLT_MAX, INFINITY, INFINITY};
    double q[] = {0, DBL_TRUE_MIN, 0.24, 0.375, 0.51, 0.75, 0.9, 1};
    double expected[] = {-INFINITY, -INFINITY, -INFINITY, 0,
                         INFINITY,  INFINITY,  INFINITY,  INFINITY};
    for (size_t i = 0; i < COUNT_OF(q); i++)
        EXPECT(compute_quantile(FJ_ARRAY(doubles, 5), q[i]) == expected[i] &&
                   compute_quantile(FJ_ARRAY(floats, 5), q[i]) == expected[i],
               "quantile %g is not %g", q[i], expected[i]);
    ck_assert(compute_quantile(FJ_ARRAY(doubles, 5), 0.5) == DBL_MAX);
    ck_assert(isnan(compute_quantile(FJ_ARRAY(((double[]){INFINITY, -INFINITY}), 2), 0.5)));
}
