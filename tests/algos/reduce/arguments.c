/* Invalid arguments, cancellation and allocation failure in the built-in reductions. */
#include "generators.h"

#include <math.h>

#define EXPECT_EINVAL(call, words) EXPECT_ERROR(call, FJ_EINVAL, words)

TEST(reduce_rejects_invalid_arguments_without_writing)
{
    double values[6] = {1, 2, 3, 4, 5, 6}, output[3] = {7, 7, 7}, *null_data = nullptr;
    const double *read_only = output;
    int integer_result = 7;
    fj_array input = FJ_ARRAY(values, 6), matrix = FJ_ARRAY_2D(values, 2, 3, 3),
             result = FJ_SCALAR(output);
    EXPECT_EINVAL(fj_reduce(FJ_ARRAY(null_data, 1), FJ_SUM, result, nullptr),
                  "fj_reduce: values is NULL");
    EXPECT_EINVAL(fj_reduce(input, FJ_SUM, FJ_SCALAR(null_data), nullptr), "result is NULL");
    EXPECT_EINVAL(fj_reduce(input, FJ_SUM, FJ_SCALAR(read_only), nullptr),
                  "result is a read-only view");
    EXPECT_EINVAL(fj_reduce(input, 0, result, nullptr), "op (0) is not one of FJ_SUM, ");
    EXPECT_EINVAL(fj_reduce(input, (fj_op)FJ_SKIP_NAN, result, nullptr), "is not one of");
    EXPECT_EINVAL(fj_reduce(input, FJ_XOR, result, nullptr), "op (FJ_XOR) is bitwise");
    EXPECT_EINVAL(fj_reduce(input, FJ_MIN, FJ_SCALAR(&integer_result), nullptr),
                  "requires a floating-point type");
    EXPECT_EINVAL(fj_reduce(FJ_BYTES(values, 8), FJ_MEAN, FJ_SCALAR(&integer_result), nullptr),
                  "type i32");
    EXPECT_EINVAL(fj_reduce(input, FJ_SUM, FJ_ARRAY(output, 3), nullptr), "has 3 elements, not 1");
    EXPECT_EINVAL(fj_reduce(matrix, FJ_SUM, result, FJ_OPTS(.flags = FJ_PER_ROW)),
                  "not 2 (one for each row)");
    EXPECT_EINVAL(fj_reduce(matrix, FJ_SUM, result, FJ_OPTS(.flags = FJ_PER_COLUMN)),
                  "not 3 (one for each column)");
    EXPECT_EINVAL(fj_reduce(input, FJ_SUM, FJ_SCALAR(values + 5), nullptr),
                  "result overlaps values");
    EXPECT_EINVAL(fj_reduce(input, FJ_SUM, result, FJ_OPTS(.flags = FJ_CLAMP)), "FJ_CLAMP");
    ck_assert(output[0] == 7 && output[1] == 7 && integer_result == 7 && values[5] == 6);
}

TEST(dot_and_describe_reject_invalid_arguments_without_writing)
{
    double values[8] = {}, output = 7, *null_data = nullptr;
    int integer_result = 7;
    fj_array a = FJ_ARRAY(values, 2), b = FJ_ARRAY(values + 2, 2), result = FJ_SCALAR(&output);
    EXPECT_EINVAL(fj_dot(FJ_ARRAY(null_data, 2), b, result, nullptr), "fj_dot: a is NULL");
    EXPECT_EINVAL(fj_dot(a, FJ_ARRAY(null_data, 2), result, nullptr), "b is NULL");
    EXPECT_EINVAL(fj_dot(a, FJ_ARRAY(values, 3), result, nullptr), "a has 2 elements and b has 3");
    EXPECT_EINVAL(fj_dot(FJ_BYTES(values, 2), b, FJ_SCALAR(&integer_result), nullptr),
                  "floating-point");
    EXPECT_EINVAL(fj_dot(a, b, FJ_SCALAR(values + 1), nullptr), "result overlaps a");
    EXPECT_EINVAL(fj_dot(a, b, FJ_SCALAR(values + 2), nullptr), "result overlaps b");
    EXPECT_EINVAL(fj_dot(a, b, result, FJ_OPTS(.flags = FJ_PER_ROW)), "FJ_PER_ROW");

    fj_summary summary = {.count = 7};
    EXPECT_EINVAL(fj_describe(FJ_ARRAY(null_data, 1), &summary, nullptr),
                  "fj_describe: values is NULL");
    EXPECT_EINVAL(fj_describe(a, nullptr, nullptr), "summary is NULL");
    EXPECT_EINVAL(fj_describe(FJ_SCALAR(&summary.mean), &summary, nullptr), "summary overlaps");
    EXPECT_EINVAL(
        fj_describe(FJ_STRIDED(values, PTRDIFF_MAX, 0), &summary, FJ_OPTS(.flags = FJ_PER_COLUMN)),
        "would span more");
    ck_assert(output == 7 && integer_result == 7 && summary.count == 7);
}

TEST(result_may_be_another_column_of_the_input_matrix)
{
    int matrix[2][3] = {{1, 2, 0}, {3, 4, 0}};
    EXPECT_OK(fj_reduce(FJ_ARRAY_2D(matrix[0], 2, 2, 3), FJ_SUM, FJ_STRIDED(&matrix[0][2], 2, 3),
                        FJ_OPTS(.flags = FJ_PER_ROW)));
    ck_assert(matrix[0][2] == 3 && matrix[1][2] == 7);
}

TEST(empty_column_preserves_its_integer_result)
{
    const float matrix[] = {NAN, NAN, 5, 1, NAN, 4};
    int indices[3] = {7, 7, 7};
    EXPECT_ERROR(fj_reduce(FJ_ARRAY_2D(matrix, 2, 3, 3), FJ_ARGMAX, FJ_ARRAY(indices, 3),
                           FJ_OPTS(.flags = FJ_PER_COLUMN | FJ_SKIP_NAN)),
                 FJ_EEMPTY, "a column of values");
    ck_assert(indices[0] == 1 && indices[1] == 7 && indices[2] == 0);
}

static int request_stop(double, void *)
{
    return 5;
}

TEST(progress_callback_stops_long_and_short_reductions)
{
    const double element = 1;
    double sum = 7;
    ck_assert_int_eq(fj_reduce(FJ_STRIDED(&element, UINT64_C(1) << 39, 0), FJ_SUM, FJ_SCALAR(&sum),
                               FJ_OPTS(.progress = request_stop)),
                     5);
    ck_assert_int_eq(fj_reduce(FJ_STRIDED(&element, 50000, 0), FJ_SUM, FJ_SCALAR(&sum),
                               FJ_OPTS(.progress = request_stop)),
                     5);
    ck_assert(sum == 7);
}

TEST(per_column_sum_survives_each_allocation_failure)
{
    enum { ROWS = 9000, COLUMNS = 700 };
    double row[COLUMNS], sums[COLUMNS];
    for (size_t k = 0; k < COLUMNS; k++)
        row[k] = (double)k;
    fj_pool *pool = test_pool(3);
    bool has_failed = true;
    for (size_t success_count = 0; has_failed; success_count++) {
        test_fail_allocation(success_count, success_count % 2);
        int status = fj_reduce(FJ_ARRAY_2D(row, ROWS, COLUMNS, 0), FJ_SUM, FJ_ARRAY(sums, COLUMNS),
                               FJ_OPTS(.pool = pool, .flags = FJ_PER_COLUMN, .grain = 1));
        has_failed = test_restore_allocation();
        ck_assert(status == FJ_OK || (has_failed && status == FJ_ENOMEM));
        for (size_t k = 0; status == FJ_OK && k < COLUMNS; k++)
            EXPECT(sums[k] == ROWS * row[k], "column %zu", k);
    }
    fj_pool_destroy(pool);
}
