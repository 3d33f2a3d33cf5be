/* Floating-point scans whose running values or partial sums leave the range of `double`. */
#include <float.h>
#include <math.h>

#include "generators.h"

/* One segment in each row. `starts` has one element for each. */
typedef struct range_case {
    fj_op op;
    unsigned flags;
    test_array values, starts, expected;
} range_case;

static range_case create_case(fj_op op, fj_type type)
{
    size_t rows = test_below(2) ? 1 : test_random_length(70);
    size_t columns = test_random_length(12000 / rows);
    unsigned flags = FJ_PER_ROW | (test_random() & (FJ_EXCLUSIVE | FJ_SKIP_NAN));
    bool has_totals = (flags & FJ_EXCLUSIVE) && test_below(2);
    return (range_case){op, flags, test_create_array(type, rows, columns, LAYOUT_CONTIGUOUS),
                        test_create_array(FJ_F64, 1, rows, LAYOUT_CONTIGUOUS),
                        test_create_array(type, rows, columns + has_totals, LAYOUT_CONTIGUOUS)};
}

/* Compares the bits of scans with random layouts and options, in place or not, and frees `test`. */
static void check_case(range_case *test)
{
    const fj_array *values = &test->values.view, *expected = &test->expected.view;
    for (int variant = 0; variant < 3; variant++) {
        test_layout layout = test_below(3) ? test_random_layout() : LAYOUT_COLUMN_MAJOR;
        test_array in = test_copy_view(values, layout);
        test_array out = test_create_array(expected->type, expected->rows, expected->columns,
                                           test_below(4) ? layout : test_random_layout());
        fj_array result =
            values->columns == expected->columns && test_below(2) ? in.view : out.view;
        fj_opts opts = test_random_opts(test->flags);
        EXPECT_OK(fj_scan_from(in.view, test->op, test->starts.view, result, &opts));
        test_expect_same_bits(&result, expected);
        test_free_array(&in);
        test_free_array(&out);
    }
    test_free_array(&test->values);
    test_free_array(&test->starts);
    test_free_array(&test->expected);
}

/* Stores the running value after `count` inputs of `row`, if it is an output. */
static void set_expected(const range_case *test, size_t row, size_t count, double value)
{
    const fj_array *expected = &test->expected.view;
    size_t column = test->flags & FJ_EXCLUSIVE ? count : count - 1;
    if (column < expected->columns)
        test_set_value(expected, row * expected->columns + column, isnan(value) ? NAN : value);
}

/* value * scale, where a result within a factor of 1 + 2^-32 of 2^1024 saturates. */
static double scale_output(double value, double scale)
{
    double half = fabs(value) * (scale / 2);
    return half >= 0x1p1023 && half <= 0x1.00000001p1023 ? copysign(DBL_MAX, value) : value * scale;
}

/* A random walk that returns toward zero from beyond `limit`. */
static double generate_step(double position, double limit, double max_step)
{
    double step = (2 * test_unit() - 1) * max_step;
    return fabs(position) > limit ? copysign(step, -position) : step;
}

TEST_TIERS(exactly_representable_sums_match_oracle)
{
    constexpr double unit = 0x1p1020;
    static const double special_values[] = {NAN, INFINITY, -INFINITY};
    for (size_t trial = 0; trial < test_trials(240); trial++) {
        range_case test = create_case(FJ_SUM, FJ_F64);
        size_t columns = test.values.view.columns, step_period = test_random_length(columns);
        size_t special_period = test_below(3) ? SIZE_MAX : columns;
        double limit = (double)test_random_length(100);
        for (size_t row = 0; row < test.starts.count; row++) {
            double units = trunc(generate_step(0, limit, 16));
            test_set_value(&test.starts.view, row, units * unit);
            set_expected(&test, row, 0, 0 + units * unit);
            for (size_t i = 0; i < columns; i++) {
                double step = test_below(step_period) ? 0 : trunc(generate_step(units, limit, 16));
                if (test_below(special_period) == 0)
                    step = special_values[test_below(COUNT_OF(special_values))];
                test_set_value(&test.values.view, row * columns + i, step * unit);
                units += isnan(step) && (test.flags & FJ_SKIP_NAN) ? 0 : step;
                set_expected(&test, row, i + 1, scale_output(0 + units, unit));
            }
        }
        check_case(&test);
    }
    test_destroy_pools();
}

/* Scaling by a power of two is exact, and makes the reference scan stay far from overflow. */
TEST_TIERS(rounded_sums_have_the_bits_of_a_scaled_scan)
{
    constexpr double scale = 0x1p1023;
    for (size_t trial = 0; trial < test_trials(240); trial++) {
        range_case test = create_case(FJ_SUM, FJ_F64);
        size_t columns = test.values.view.columns, step_period = test_random_length(columns);
        double *values = test.values.view.data, *starts = test.starts.view.data;
        double *expected = test.expected.view.data, limit = (double)test_random_length(40) / 4;
        for (size_t row = 0; row < test.starts.count; row++) {
            double sum = starts[row] = generate_step(0, limit, 1.9);
            for (size_t i = row * columns; i < (row + 1) * columns; i++)
                sum += values[i] = generate_step(sum, limit, test_below(step_period) ? 1e-9 : 1.9);
        }
        EXPECT_OK(fj_scan_from(test.values.view, FJ_SUM, test.starts.view, test.expected.view,
                               FJ_OPTS(.flags = test.flags)));
        for (size_t i = 0; i < test.values.count; i++)
            values[i] *= scale;
        for (size_t i = 0; i < test.starts.count; i++)
            starts[i] *= scale;
        for (size_t i = 0; i < test.expected.count; i++)
            expected[i] = scale_output(expected[i], scale);
        check_case(&test);
    }
    test_destroy_pools();
}

TEST_TIERS(products_match_oracle_with_unbounded_exponent)
{
    static const double special_values[] = {NAN, INFINITY, 0, -0.0};
    for (size_t trial = 0; trial < test_trials(240); trial++) {
        range_case test = create_case(FJ_PRODUCT, trial % 3 ? FJ_F64 : FJ_F32);
        size_t columns = test.values.view.columns, step_period = test_random_length(columns);
        size_t special_period = test_below(3) ? SIZE_MAX : columns;
        double limit = 500 * (double)test_random_length(10), max_step = trial % 3 ? 1070 : 145;
        for (size_t row = 0; row < test.starts.count; row++) {
            int exponent, increment;
            double start = ldexp(0.75, (int)generate_step(0, limit, 1020) - 40);
            double significand = frexp(start, &exponent);
            test_set_value(&test.starts.view, row, start);
            set_expected(&test, row, 0, start);
            for (size_t i = 0; i < columns; i++) {
                int step =
                    test_below(step_period) ? 0 : (int)generate_step(exponent, limit, max_step);
                double factor = ldexp((test_below(2) ? 1 : -1) * (0.56 + test_unit()), step);
                if (test_below(special_period) == 0)
                    factor = special_values[test_below(COUNT_OF(special_values))];
                test_set_value(&test.values.view, row * columns + i,
                               fabs(factor) > (trial % 3 ? DBL_MAX : FLT_MAX) && step ? 2 : factor);
                factor = (double)test_get_value(&test.values.view, row * columns + i);
                if (!isnan(factor) || !(test.flags & FJ_SKIP_NAN)) {
                    significand *= frexp(factor, &increment);
                    exponent += isfinite(factor) ? increment : 0;
                    significand = frexp(significand, &increment);
                    exponent = isnormal(significand) ? exponent + increment : 0;
                }
                set_expected(&test, row, i + 1, ldexp(significand, exponent));
            }
        }
        check_case(&test);
    }
    test_destroy_pools();
}

/* Multiples of DBL_MAX are rounded, so a sum that returns to DBL_MAX can exceed it slightly. */
TEST_TIERS(rounding_error_does_not_turn_dbl_max_into_infinity)
{
    enum { COUNT = 20000 };
    static double sums[COUNT], multiples[COUNT];
    double multiple = 0;
    for (size_t i = 0; i < COUNT; i++) {
        double sign = copysign(1, generate_step(multiple, 6, 1));
        sums[i] = sign * DBL_MAX;
        multiples[i] = multiple += sign;
    }
    EXPECT_OK(fj_scan(FJ_ARRAY(sums, COUNT), FJ_SUM, FJ_ARRAY(sums, COUNT), nullptr));
    for (size_t i = 0; i < COUNT; i++)
        EXPECT(fabs(multiples[i]) > 1 ? sums[i] == multiples[i] * INFINITY
                                      : fabs(sums[i] / DBL_MAX - multiples[i]) < 1e-11,
               "sums[%zu] is %g, expected %g * DBL_MAX", i, sums[i], multiples[i]);

    double factors[] = {DBL_MAX, 1 + DBL_EPSILON, 1.001, 0.5};
    EXPECT_OK(fj_scan(FJ_ARRAY(factors, 4), FJ_PRODUCT, FJ_ARRAY(factors, 4), nullptr));
    ck_assert(factors[1] == DBL_MAX && factors[2] == INFINITY && factors[3] == 0x1p1023 * 1.001);
}

TEST(sum_keeps_subnormals_after_returning_into_range)
{
    double values[] = {DBL_MAX, DBL_MAX, -DBL_MAX, -DBL_MAX, DBL_TRUE_MIN, DBL_TRUE_MIN};
    EXPECT_OK(fj_scan(FJ_ARRAY(values, 6), FJ_SUM, FJ_ARRAY(values, 6), nullptr));
    ck_assert(values[1] == INFINITY && values[2] == DBL_MAX && values[3] == 0 &&
              values[5] == 2 * DBL_TRUE_MIN);
}

TEST(float_outputs_recover_from_overflow)
{
    float floats[] = {FLT_MAX, FLT_MAX, -FLT_MAX}, out[5];
    EXPECT_OK(fj_scan(FJ_ARRAY(floats, 3), FJ_SUM, FJ_ARRAY(floats, 3), nullptr));
    ck_assert(floats[1] == INFINITY && floats[2] == FLT_MAX);
    const double doubles[] = {0x1p1023, 0x1p1023, -0x1p1023, -0x1p1023, 3};
    EXPECT_OK(fj_scan(FJ_ARRAY(doubles, 5), FJ_SUM, FJ_ARRAY(out, 5), nullptr));
    ck_assert(out[2] == INFINITY && out[3] == 0 && out[4] == 3);
}
