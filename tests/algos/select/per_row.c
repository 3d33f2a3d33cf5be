/* FJ_PER_ROW and FJ_PER_COLUMN in fj_argsort, fj_top_k and fj_quantiles. */
#include <math.h>

#include "selection_checks.h"

static void check_rows(fj_type type, size_t row_count, size_t length)
{
    bool is_per_column = test_below(2), is_descending = test_below(2);
    unsigned axis = is_per_column ? FJ_PER_COLUMN : FJ_PER_ROW;
    test_array values = test_create_array(type, is_per_column ? length : row_count,
                                          is_per_column ? row_count : length, test_random_layout());
    test_fill_view(&values.view, test_random_distribution());
    size_t k = test_random_length(length);
    test_array index = test_create_random_array(length <= 256 ? FJ_U8 : FJ_U32, row_count * length);
    test_array top = test_create_random_array(FJ_I64, row_count * k);
    double q[2] = {test_unit(), 0.5}, *quantiles = test_alloc(row_count, sizeof q);
    fj_opts opts = test_random_opts(axis | (is_descending ? FJ_DESCENDING : 0));
    EXPECT_OK(fj_argsort(values.view, index.view, &opts));
    opts.flags = axis;
    EXPECT_OK(fj_top_k(values.view, top.view, &opts));
    EXPECT_OK(fj_quantiles(values.view, q, 2, quantiles, &opts));

    for (size_t i = 0; i < row_count; i++) {
        fj_array row =
            fj_view_get_row(is_per_column ? fj_view_transpose(values.view) : values.view, i);
        size_t *expected = oracle_argsort(&row, is_descending),
               *expected_top = oracle_argsort(&row, true);
        expect_indices(&index.view, i * length, expected, length);
        expect_indices(&top.view, i * k, expected_top, k);
        double expected_quantiles[2];
        EXPECT(fj_quantiles(row, q, 2, expected_quantiles, nullptr) == FJ_OK, "%s",
               fj_last_error());
        fj_array actual_view = FJ_ARRAY(quantiles + 2 * i, 2),
                 expected_view = FJ_ARRAY(expected_quantiles, 2);
        test_expect_same_bits(&actual_view, &expected_view);
        free(expected_top);
        free(expected);
    }
    free(quantiles);
    test_free_array(&top);
    test_free_array(&index);
    test_free_array(&values);
}

TEST_TIERS(each_row_gets_the_result_of_a_call_on_it_alone)
{
    for (fj_type type = FJ_I8; type <= FJ_F64; type++) {
        for (size_t trial = 0; trial < test_trials(6); trial++) {
            size_t length = test_random_length(5000);
            check_rows(type, test_random_length(10000 / length), length);
        }
    }
    check_rows(FJ_F32, 2, 70000);
    test_destroy_pools();
}

TEST(row_without_values_gets_nan_quantiles)
{
    double values[3][2] = {{1, 3}, {NAN, NAN}, {NAN, 5}}, out[3], median = 0.5;
    fj_opts opts = {.flags = FJ_PER_ROW | FJ_SKIP_NAN};
    EXPECT_ERROR(fj_quantiles(FJ_ARRAY_2D(values[0], 3, 2, 2), &median, 1, out, &opts), FJ_EEMPTY,
                 "all 2 elements of a row of values are NaN");
    EXPECT(out[0] == 2 && isnan(out[1]) && out[2] == 5, "the medians are %g, %g and %g", out[0],
           out[1], out[2]);
    EXPECT_ERROR(fj_quantiles(FJ_ARRAY_2D(values[0], 3, 0, 2), &median, 1, out, &opts), FJ_EEMPTY,
                 "0 elements");
    EXPECT(isnan(out[0]) && isnan(out[2]), "the medians of empty rows are not NaN");
    EXPECT_OK(fj_quantiles(FJ_ARRAY_2D(values[0], 0, 2, 2), &median, 1, out, &opts));
}

TEST(per_row_calls_reject_invalid_outputs)
{
    double values[6] = {}, q[2] = {};
    uint8_t index[8];
    fj_array matrix = FJ_ARRAY_2D(values, 2, 3, 3);
    fj_opts opts = {.flags = FJ_PER_ROW};
    EXPECT_ERROR(fj_top_k(matrix, FJ_ARRAY(index, 3), &opts), FJ_EINVAL,
                 "(3) is not a multiple of the row count of values (2)");
    EXPECT_ERROR(fj_top_k(matrix, FJ_ARRAY(index, 8), &opts), FJ_EINVAL, "exceeds");
    EXPECT_ERROR(fj_argsort(matrix, FJ_ARRAY(index, 3), &opts), FJ_EINVAL, "the lengths differ");
    EXPECT_ERROR(fj_quantiles(matrix, q, 1, q, &opts), FJ_EINVAL, "out overlaps q");
}
