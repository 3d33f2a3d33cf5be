/* fj_quantiles against a sort. */
#include <math.h>

#include "selection_checks.h"

static double oracle_quantile(const fj_array *sorted, size_t count, double q)
{
    double rank = (double)(count - 1) * q;
    return oracle_interpolate(sorted->type, test_get_value(sorted, (size_t)rank),
                              test_get_value(sorted, (size_t)ceil(rank)), rank - floor(rank));
}

void check_quantiles(test_array values, const double *q, size_t q_count, const fj_opts *opts)
{
    test_array sorted = test_clone_array(&values);
    double *out = test_alloc(q_count, sizeof *out);
    int status = fj_quantiles(values.view, q, q_count, out, opts);
    test_expect_same_bits(&values.view, &sorted.view);

    oracle_sort(&sorted.view, false);
    size_t non_nan_count = sorted.count;
    while (non_nan_count && isnan(test_get_value(&sorted.view, non_nan_count - 1)))
        non_nan_count--;
    bool propagates_nan = non_nan_count < sorted.count && !(opts->flags & FJ_SKIP_NAN);
    ck_assert_int_eq(status, non_nan_count || propagates_nan ? FJ_OK : FJ_EEMPTY);
    for (size_t i = 0; status == FJ_OK && i < q_count; i++) {
        double expected = propagates_nan ? NAN : oracle_quantile(&sorted.view, non_nan_count, q[i]);
        EXPECT(out[i] == expected || (isnan(out[i]) && isnan(expected)),
               "quantile %a of %zu %s values is %a, expected %a", q[i], values.count,
               fj_type_name(values.view.type), out[i], expected);
    }
    free(out);
    test_free_array(&sorted);
    test_free_array(&values);
}

TEST_TIERS(quantiles_match_oracle_for_every_type_and_distribution)
{
    for (fj_type type = FJ_I8; type <= FJ_F64; type++) {
        for (test_distribution data = 0; data < DATA_COUNT; data++) {
            double q[30];
            size_t q_count = test_random_length(COUNT_OF(q));
            for (size_t i = 0; i < q_count; i++)
                q[i] = test_below(3) ? test_unit() : (double)test_below(3) / 2;
            fj_opts opts = get_random_opts(FJ_SKIP_NAN);
            check_quantiles(create_keys_in_random_layout(type, get_random_selection_length(), data),
                            q, q_count, &opts);
        }
    }
    test_destroy_pools();
}

TEST(quantiles_match_numpy_and_may_overwrite_q)
{
    int16_t values[] = {10, 7, 4, 3, 2, 1};
    double q[] = {0.5, 0, 1, 0.25, 0.9}, expected[] = {3.5, 1, 10, 2.25, 8.5};
    EXPECT_OK(fj_quantiles(FJ_ARRAY(values, 6), q, 5, q, nullptr));
    for (size_t i = 0; i < COUNT_OF(q); i++)
        ck_assert_double_eq(q[i], expected[i]);
}

TEST(quantiles_reject_invalid_arguments)
{
    double values[300] = {NAN, NAN}, out[2] = {7, 7}, median = 0.5;
    fj_array view = FJ_ARRAY(values, 300);
    EXPECT_ERROR(fj_quantiles(view, (double[]){0.5, 1.5}, 2, out, nullptr), FJ_EINVAL,
                 "q[1] (1.5) is outside [0, 1]");
    EXPECT_ERROR(fj_quantiles(view, (double[]){-0.1}, 1, out, nullptr), FJ_EINVAL, "outside");
    EXPECT_ERROR(fj_quantiles(view, (double[]){NAN}, 1, out, nullptr), FJ_EINVAL, "outside");
    EXPECT_ERROR(fj_quantiles(view, nullptr, 1, out, nullptr), FJ_EINVAL, "q is NULL");
    EXPECT_ERROR(fj_quantiles(view, &median, 1, nullptr, nullptr), FJ_EINVAL, "out is NULL");
    EXPECT_ERROR(fj_quantiles(view, &median, 1, values + 9, nullptr), FJ_EINVAL,
                 "out overlaps values");
    EXPECT_ERROR(fj_quantiles(FJ_ARRAY(out, 2), values + 2, 2, values + 3, nullptr), FJ_EINVAL,
                 "out overlaps q");
    EXPECT_ERROR(fj_quantiles(FJ_ARRAY(values, 0), &median, 1, out, nullptr), FJ_EEMPTY,
                 "values has 0 elements");
    EXPECT_ERROR(fj_quantiles(FJ_ARRAY(values, 2), &median, 1, out, FJ_OPTS(.flags = FJ_SKIP_NAN)),
                 FJ_EEMPTY, "all 2 elements of values are NaN");
    EXPECT_OK(fj_quantiles(view, nullptr, 0, nullptr, nullptr));
    EXPECT(out[0] == 7 && out[1] == 7, "a rejected call modified out");
}
