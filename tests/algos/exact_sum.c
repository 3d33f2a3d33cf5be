/* The superaccumulator, against single IEEE 754 operations, which are correctly rounded. */
#include "algos/common/exact_sum.h"

#include <float.h>
#include <math.h>

#include "test.h"

static double get_random_finite(void)
{
    double value;
    do
        test_fill_random(&value, sizeof value);
    while (!isfinite(value));
    return value;
}

static double round_quotient(const double *values, size_t count, uint64_t divisor)
{
    fj_exact_sum sum = {};
    for (size_t i = 0; i < count; i++)
        fj_exact_sum_add_f64(&sum, values[i]);
    return fj_exact_sum_round(&sum, divisor, FJ_F64);
}

TEST(exact_sum_rounds_like_one_addition_division_or_conversion)
{
    for (size_t trial = 0; trial < test_trials(30000); trial++) {
        double a = trial % 4 ? get_random_finite() : ldexp(test_unit(), (int)test_below(300) - 160);
        double b = ldexp(a, -(int)test_below(60)) * (trial % 2 ? test_unit() - 0.5 : 1);
        uint64_t divisor = (test_random() >> (11 + test_below(53))) + 1;
        EXPECT(round_quotient((double[]){a, b}, 2, 1) == a + b, "%a + %a", a, b);
        EXPECT(round_quotient(&a, 1, divisor) == a / (double)divisor, "%a / %a", a,
               (double)divisor);
        fj_exact_sum sum = {};
        fj_exact_sum_add_f64(&sum, a);
        EXPECT(fj_exact_sum_round(&sum, 1, FJ_F32) == (float)a, "(float)%a", a);
    }
}

TEST(exact_sum_rounds_like_one_fused_multiply_add)
{
    for (size_t trial = 0; trial < test_trials(30000); trial++) {
        double a = get_random_finite(), b = get_random_finite();
        double c = trial % 2 && isfinite(a * b) ? -(a * b) : get_random_finite();
        fj_exact_sum sum = {};
        fj_exact_sum_add_product(&sum, a, b);
        fj_exact_sum_add_f64(&sum, c);
        EXPECT(fj_exact_sum_round(&sum, 1, FJ_F64) == fma(a, b, c), "%a * %a + %a", a, b, c);
    }
}

TEST(exact_sum_cancels_across_merges)
{
    fj_exact_sum sum = {}, negated = {};
    for (int i = 0; i < 1000; i++) {
        double a = get_random_finite(), b = get_random_finite();
        fj_exact_sum_add_product(&sum, a, b);
        fj_exact_sum_add_product(&negated, -b, a);
    }
    fj_exact_sum_add_integer(&sum, UINT64_MAX);
    fj_exact_sum_add_integer(&negated, INT64_MIN);
    fj_exact_sum_add_integer(&negated, INT64_MIN);
    fj_exact_sum_merge(&sum, &negated);
    ck_assert(fj_exact_sum_round(&sum, 1, FJ_F64) == -1);
}

TEST(exact_sum_holds_2_to_the_63_summands)
{
    fj_exact_sum sum = {};
    fj_exact_sum_add_f64(&sum, -DBL_MAX);
    for (int i = 1; i < 64; i++) {
        fj_exact_sum copy = sum;
        fj_exact_sum_merge(&sum, &copy);
        ck_assert(fj_exact_sum_round(&sum, UINT64_C(1) << i, FJ_F64) == -DBL_MAX);
        ck_assert(fj_exact_sum_round(&sum, 1, FJ_F64) == -INFINITY);
    }
}

TEST(exact_sum_handles_ties_and_nonfinite_summands)
{
    ck_assert(round_quotient((double[]){1, 0x1p-53}, 2, 1) == 1);
    ck_assert(round_quotient((double[]){1, 0x1p-53, DBL_TRUE_MIN}, 3, 1) == 1 + DBL_EPSILON);
    ck_assert(round_quotient((double[]){DBL_TRUE_MIN}, 1, 2) == 0);
    ck_assert(round_quotient((double[]){3 * DBL_TRUE_MIN}, 1, 2) == 2 * DBL_TRUE_MIN);
    ck_assert(round_quotient((double[]){DBL_MAX, 0x1p970}, 2, 1) == INFINITY);
    ck_assert(round_quotient((double[]){DBL_MAX, 0x1p970, -DBL_TRUE_MIN}, 3, 1) == DBL_MAX);
    ck_assert(!signbit(round_quotient((double[]){-1, 1}, 2, 1)));
    ck_assert(round_quotient((double[]){DBL_MAX, DBL_MAX, -INFINITY}, 3, 1) == -INFINITY);
    ck_assert(isnan(round_quotient((double[]){INFINITY, -INFINITY}, 2, 1)));
    ck_assert(isnan(round_quotient((double[]){1, NAN}, 2, 1)));
    ck_assert(isnan(round_quotient(nullptr, 0, 0)));
}
