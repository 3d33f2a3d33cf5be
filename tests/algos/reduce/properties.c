/* Property tests: reductions match the oracle, and their bits depend only on the input. */
#include "oracle.h"

#include <math.h>

#include "algos/common/dispatch.h"

typedef struct {
    test_array values;
    fj_op op;
    unsigned flags;
    fj_type result_type;
} reduce_case;

static void fill_randomly(const fj_array *view)
{
    test_fill_view(view, test_random_finite_distribution());
    test_inject_non_finite(view);
}

static unsigned get_random_flags(void)
{
    return (unsigned)test_random() & (FJ_SKIP_NAN | FJ_WRAP);
}

static fj_type get_random_result_type(bool is_float)
{
    if (is_float)
        return test_below(4) ? FJ_F64 : FJ_F32;
    return test_below(2) ? FJ_I64 + test_below(2) : FJ_I8 + test_below(10);
}

static reduce_case create_random_case(size_t max_count, unsigned segment_flag)
{
    reduce_case input = {.op = FJ_SUM + test_below(FJ_COUNT_NONZERO),
                         .flags = get_random_flags() | segment_flag};
    fj_type type =
        input.op >= FJ_AND && input.op <= FJ_XOR ? FJ_I8 + test_below(8) : test_random_type();
    input.result_type = get_random_result_type((input.op >= FJ_MEAN && input.op <= FJ_VAR_SAMPLE) ||
                                               (input.op <= FJ_MAX && fj_type_is_float(type)));
    size_t first_extent =
        segment_flag || test_below(4) == 0 ? test_random_length(max_count / 2) : 1;
    size_t second_extent = test_below(2)
                               ? test_random_length(max_count / first_extent)
                               : max_count / first_extent - test_below(max_count / first_extent);
    input.values = segment_flag && test_below(2)
                       ? test_create_array(type, second_extent, first_extent, test_random_layout())
                       : test_create_array(type, first_extent, second_extent, test_random_layout());
    fill_randomly(&input.values.view);
    return input;
}

#define EXPECT_CASE(input, trial, condition)                                                       \
    EXPECT(condition, "%s: trial %d, op %d, flags %#x, %s %zu x %zu (%td, %td) into %s, %s",       \
           #condition, trial, (input).op, (input).flags, fj_type_name((input).values.view.type),   \
           (input).values.view.rows, (input).values.view.columns, (input).values.view.pitch,       \
           (input).values.view.stride, fj_type_name((input).result_type), fj_isa())

/* Frees the values of `input`. */
static void check_against_oracle(int trial, reduce_case input)
{
    unsigned segment_flag = input.flags & (FJ_PER_ROW | FJ_PER_COLUMN);
    size_t segment_count = oracle_count_segments(&input.values.view, input.flags);
    test_array result =
        test_create_array(input.result_type, 1, segment_count, test_random_layout());
    int status = fj_reduce(input.values.view, input.op, result.view,
                           FJ_OPTS(.flags = input.flags, .grain = test_below(2)));
    int expected_status = FJ_OK;
    for (size_t k = 0; k < segment_count; k++) {
        fj_array segment = oracle_get_segment(&input.values.view, input.flags, k);
        expected_result expected = oracle_reduce(&segment, input.op, input.flags);
        int segment_status = oracle_get_status(expected, input.result_type, input.flags);
        if (segment_status && expected_status != FJ_EOVERFLOW)
            expected_status = segment_status;
        if (segment_status == FJ_EEMPTY && !segment_flag)
            EXPECT_CASE(input, trial, test_get_value(&result.view, 0) == 0);
        else if (segment_status != FJ_EOVERFLOW)
            EXPECT_CASE(input, trial, oracle_matches(expected, &result.view, k));
    }
    EXPECT_CASE(input, trial, status == expected_status);
    test_free_array(&result);
    test_free_array(&input.values);
}

TEST_TIERS(whole_views_match_the_oracle)
{
    for (int trial = 0; trial < (int)test_trials(4000); trial++)
        check_against_oracle(trial, create_random_case(trial % 50 == 0  ? 150000
                                                       : trial % 5 == 0 ? 5000
                                                                        : 300,
                                                       0));
}

TEST_TIERS(rows_and_columns_match_the_oracle)
{
    for (int trial = 0; trial < (int)test_trials(2000); trial++)
        check_against_oracle(trial, create_random_case(trial % 50 == 0  ? 150000
                                                       : trial % 5 == 0 ? 10000
                                                                        : 600,
                                                       trial % 3 ? FJ_PER_COLUMN : FJ_PER_ROW));
}

/* Adjacent rows merge into one for each lane, which multiplies a kernel's column count. */
TEST_TIERS(widest_column_tiles_match_the_oracle)
{
    for (fj_op op = FJ_SUM; op <= FJ_COUNT_NONZERO; op++) {
        for (size_t column_count = 64; column_count <= 1024; column_count *= 2) {
            bool is_bitwise = op >= FJ_AND && op <= FJ_XOR;
            fj_type type = is_bitwise ? FJ_U8 : FJ_F32 + test_below(2);
            reduce_case input = {test_create_array(type, 67, column_count, LAYOUT_CONTIGUOUS), op,
                                 FJ_PER_COLUMN, FJ_F64};
            fill_randomly(&input.values.view);
            check_against_oracle(0, input);
        }
    }
}

TEST_TIERS(columns_reduce_into_their_own_integer_type)
{
    static const fj_op ops[] = {FJ_MIN, FJ_MAX, FJ_AND, FJ_OR, FJ_XOR};
    for (int trial = 0; trial < (int)test_trials(400); trial++) {
        fj_type type = FJ_I8 + test_below(8);
        reduce_case input = {
            test_create_array(type, 1 + test_below(9), 60 + test_below(2500), test_random_layout()),
            ops[trial % COUNT_OF(ops)], FJ_PER_COLUMN, type};
        fill_randomly(&input.values.view);
        check_against_oracle(trial, input);
    }
}

TEST_LONG(large_matrices_match_the_oracle)
{
    for (int trial = 0; trial < (int)test_trials(150); trial++)
        check_against_oracle(trial, create_random_case(4000000, trial % 3 ? FJ_PER_COLUMN : 0));
}

/* ---- Reproducibility ---- */

static const unsigned pool_sizes[] = {1, 2, 3, 7, 32, 128};

static fj_opts randomize_tier_and_grain(fj_pool *pool, unsigned flags)
{
    static const size_t grains[] = {0, 1, 1, 3000, 70000};
    fj_set_tier((fj_tier)test_below(fj_get_max_tier() + 1));
    return (fj_opts){.pool = pool, .flags = flags, .grain = grains[test_below(COUNT_OF(grains))]};
}

TEST_ROUNDS(bits_depend_on_neither_threads_grain_layout_nor_tier, COUNT_OF(pool_sizes))
{
    fj_pool *pool = test_pool(pool_sizes[round]);
    for (int trial = 0; trial < (int)test_trials(300); trial++) {
        unsigned segment_flag = trial % 3 == 0 ? 0 : trial % 3 == 1 ? FJ_PER_ROW : FJ_PER_COLUMN;
        reduce_case input = create_random_case(trial % 8 == 0 ? 100000 : 5000, segment_flag);
        input.flags |= FJ_WRAP;
        size_t segment_count = oracle_count_segments(&input.values.view, input.flags);
        test_array expected =
            test_create_array(input.result_type, 1, segment_count, LAYOUT_CONTIGUOUS);
        fj_set_tier(FJ_TIER_BASELINE);
        for (size_t k = 0; k < segment_count; k++) {
            if (segment_flag && fj_type_is_float(input.result_type))
                test_set_value(&expected.view, k, NAN);
            fj_reduce(oracle_get_segment(&input.values.view, input.flags, k), input.op,
                      fj_array_of(fj_view_get_address(&expected.view, k), 1, input.result_type),
                      FJ_OPTS(.flags = input.flags & ~segment_flag, .max_workers = 1));
        }
        for (int repeat = 0; repeat < 3; repeat++) {
            test_array copy = test_copy_view(&input.values.view, test_random_layout());
            test_array result =
                test_create_array(input.result_type, 1, segment_count, test_random_layout());
            fj_opts opts = randomize_tier_and_grain(pool, input.flags);
            int status = fj_reduce(copy.view, input.op, result.view, &opts);
            EXPECT_CASE(input, trial, status == FJ_OK || status == FJ_EEMPTY);
            EXPECT_CASE(input, trial, test_has_same_bits(&result.view, &expected.view));
            test_free_array(&result);
            test_free_array(&copy);
        }
        test_free_array(&expected);
        test_free_array(&input.values);
    }
    fj_pool_destroy(pool);
}

TEST_ROUNDS(dot_matches_the_oracle_and_repeats, COUNT_OF(pool_sizes))
{
    fj_pool *pool = test_pool(pool_sizes[round]);
    for (int trial = 0; trial < (int)test_trials(600); trial++) {
        size_t rows = test_below(4) ? 1 : 3,
               columns = test_random_length(trial % 30 ? 3000 : 100000);
        reduce_case input = {
            test_create_array(test_random_type(), rows, columns, test_random_layout()),
            .flags = get_random_flags()};
        fj_array a = input.values.view;
        test_array b = test_create_array(test_below(2) ? a.type : test_random_type(), 1,
                                         rows * columns, test_random_layout());
        fill_randomly(&a);
        fill_randomly(&b.view);
        input.result_type =
            get_random_result_type(fj_type_is_float(a.type) || fj_type_is_float(b.view.type));
        uint64_t first = 0, second = 0;
        fj_array result = fj_array_of(&first, 1, input.result_type);
        expected_result expected = oracle_dot(&a, &b.view, input.flags);
        fj_opts opts = randomize_tier_and_grain(pool, input.flags);
        int status = fj_dot(a, b.view, result, &opts);
        EXPECT_CASE(input, trial,
                    status == oracle_get_status(expected, input.result_type, input.flags));
        EXPECT_CASE(input, trial, status || oracle_matches(expected, &result, 0));

        test_array copy = test_copy_view(&a, test_random_layout());
        opts = randomize_tier_and_grain(nullptr, input.flags);
        EXPECT_CASE(input, trial,
                    fj_dot(b.view, copy.view, fj_array_of(&second, 1, result.type), &opts) ==
                        status);
        EXPECT_CASE(input, trial, status || first == second);
        test_free_array(&copy);
        test_free_array(&b);
        test_free_array(&input.values);
    }
    fj_pool_destroy(pool);
}

static bool has_reduce_bits(double value, fj_array segment, fj_op op)
{
    double expected = NAN;
    fj_array actual = FJ_SCALAR(&value), result = FJ_SCALAR(&expected);
    fj_reduce(segment, op, result, FJ_OPTS(.flags = FJ_SKIP_NAN));
    return test_has_same_bits(&actual, &result);
}

TEST_TIERS(describe_has_the_bits_of_reduce)
{
    for (int trial = 0; trial < (int)test_trials(600); trial++) {
        unsigned segment_flag = trial % 3 == 0 ? 0 : trial % 3 == 1 ? FJ_PER_ROW : FJ_PER_COLUMN;
        reduce_case input = create_random_case(trial % 10 == 0 ? 60000 : 3000, segment_flag);
        size_t segment_count = oracle_count_segments(&input.values.view, input.flags);
        fj_summary *summaries = test_alloc(segment_count, sizeof *summaries);
        int status = fj_describe(input.values.view, summaries,
                                 FJ_OPTS(.flags = input.flags, .grain = trial % 2));
        bool has_empty_segment = false;
        for (size_t k = 0; k < segment_count; k++) {
            fj_array segment = oracle_get_segment(&input.values.view, input.flags, k);
            fj_summary summary = summaries[k];
            size_t nan_count = 0;
            for (size_t i = 0; i < fj_view_get_count(&segment); i++)
                nan_count += isnan(test_get_value(&segment, i)) != 0;
            has_empty_segment |= summary.count == 0;
            EXPECT_CASE(input, trial,
                        summary.nans == nan_count &&
                            summary.count == fj_view_get_count(&segment) - nan_count);
            EXPECT_CASE(input, trial, has_reduce_bits(summary.min, segment, FJ_MIN));
            EXPECT_CASE(input, trial, has_reduce_bits(summary.max, segment, FJ_MAX));
            EXPECT_CASE(input, trial, has_reduce_bits(summary.mean, segment, FJ_MEAN));
            EXPECT_CASE(input, trial, has_reduce_bits(summary.variance, segment, FJ_VAR_POP));
            EXPECT_CASE(input, trial,
                        has_reduce_bits(summary.sample_variance, segment, FJ_VAR_SAMPLE));
        }
        EXPECT_CASE(input, trial, status == (has_empty_segment ? FJ_EEMPTY : FJ_OK));
        free(summaries);
        test_free_array(&input.values);
    }
}

/* Only a long contiguous segment is read in several streams. */
TEST(multistream_reading_has_the_bits_of_a_strided_view)
{
    for (size_t trial = 0; trial < FJ_MAX_OF(test_trials(6), 2); trial++) {
        fj_type type = trial % 3 == 2 ? test_random_type() : trial % 3 == 1 ? FJ_F32 : FJ_F64;
        if (trial % 5 == 0)
            type = trial % 2 ? FJ_F16 : FJ_BF16;
        size_t row_count = 1 + test_below(2), length = (1 << 21) / row_count + test_below(20000);
        test_array values = test_create_array(type, row_count, length, LAYOUT_PADDED);
        test_fill_view(&values.view, type >= FJ_F16 ? DATA_NORMAL : test_random_distribution());
        if (trial % 4 > 1)
            test_inject_non_finite(&values.view);
        test_array strided = test_copy_view(&values.view, LAYOUT_STRIDED);
        fj_opts opts = test_random_opts(FJ_PER_ROW | (test_random() & FJ_SKIP_NAN));
        for (fj_op op = FJ_SUM; op <= FJ_COUNT_NONZERO; op++) {
            double actual[2] = {}, expected[2] = {};
            ck_assert_int_eq(fj_reduce(values.view, op, FJ_ARRAY(actual, row_count), &opts),
                             fj_reduce(strided.view, op, FJ_ARRAY(expected, row_count), &opts));
            ck_assert_mem_eq(actual, expected, sizeof actual);
        }
        fj_summary actual[2] = {}, expected[2] = {};
        ck_assert_int_eq(fj_describe(values.view, actual, &opts),
                         fj_describe(strided.view, expected, &opts));
        ck_assert_mem_eq(actual, expected, sizeof actual);
        test_free_array(&values);
        test_free_array(&strided);
    }
    test_destroy_pools();
}

/* Only a large matrix is read in streams, and a single row or column of it never is. */
TEST_TIERS(large_narrow_matrix_has_the_bits_of_its_strided_segments)
{
    static const size_t widths[] = {4, 54, 10, 2, 3, 24, 12, 7, 25, 13, 31};
    static const fj_op ops[] = {FJ_SUM, FJ_VAR_POP, FJ_MIN};
    for (size_t trial = 0; trial < test_trials(COUNT_OF(widths)); trial++) {
        size_t columns = widths[trial], rows = (1 << 21) / columns + 1 + test_below(2048);
        fj_type type = trial % 3 == 1 ? FJ_F32 : FJ_F64;
        size_t size = fj_type_size(type);
        test_array values = test_create_array(type, rows, columns, LAYOUT_MISALIGNED);
        fj_array period = fj_array_of(values.view.data, 9973, type);
        test_fill_view(&period, DATA_WIDE_RANGE);
        for (size_t i = 9973; i < rows * columns; i += 9973)
            memcpy((char *)values.view.data + i * size, values.view.data,
                   FJ_MIN_OF(rows * columns - i, 9973) * size);
        double *results = test_alloc(rows, sizeof *results);
        for (size_t i = 0; i <= COUNT_OF(ops); i++) {
            unsigned flag = i < COUNT_OF(ops) ? FJ_PER_COLUMN : FJ_PER_ROW;
            fj_op op = ops[i % COUNT_OF(ops)];
            size_t count = oracle_count_segments(&values.view, flag);
            EXPECT_OK(fj_reduce(values.view, op, FJ_ARRAY(results, count), FJ_OPTS(.flags = flag)));
            for (size_t k = 0; k < count; k += 1 + test_below(count > 40 ? 200 : 3)) {
                double expected;
                EXPECT_OK(fj_reduce(oracle_get_segment(&values.view, flag, k), op,
                                    FJ_SCALAR(&expected), nullptr));
                EXPECT(results[k] == expected, "op %d, %zu columns, segment %zu", op, columns, k);
            }
        }
        free(results);
        test_free_array(&values);
    }
}

TEST_TIERS(argmax_of_a_long_block_is_the_first_of_equal_maxima)
{
    for (size_t trial = 0; trial < test_trials(60); trial++) {
        fj_type type = test_random_type();
        size_t length = (256 << 10) / fj_type_size(type) + test_below(5000), expected = length;
        test_array values = test_create_array(type, 1, length, LAYOUT_MISALIGNED);
        for (size_t tie_count = 1 + test_below(6); tie_count != 0; tie_count--) {
            size_t index = test_below(length);
            test_set_value(&values.view, index, fj_type_is_float(type) && trial % 2 ? NAN : 1);
            expected = FJ_MIN_OF(expected, index);
        }
        uint64_t actual;
        EXPECT_OK(fj_reduce(values.view, FJ_ARGMAX, FJ_SCALAR(&actual), nullptr));
        EXPECT(actual == expected, "trial %zu, type %s", trial, fj_type_name(type));
        test_free_array(&values);
    }
}

/* Overlapping rows make an input that is large enough for the longest blocks. */
TEST_TIERS(longest_blocks_of_extreme_integers_do_not_overflow_their_lanes)
{
    enum { BYTE_COUNT = 256 << 10, ROW_COUNT = 520 };
    static unsigned char bytes[BYTE_COUNT];
    static double results[ROW_COUNT];
    memset(bytes, 0xff, sizeof bytes);
    for (fj_type type = FJ_U8; type <= FJ_U32; type += FJ_U16 - FJ_U8) {
        fj_array rows = fj_array_of(bytes, BYTE_COUNT / fj_type_size(type), type);
        rows.rows = ROW_COUNT;
        rows.pitch = 0;
        fj_opts opts = {.flags = FJ_PER_ROW};
        EXPECT_OK(fj_reduce(rows, FJ_SUM, FJ_ARRAY(results, ROW_COUNT), &opts));
        ck_assert(results[0] == (double)rows.columns * test_get_value(&rows, 0));
        EXPECT_OK(fj_reduce(rows, FJ_COUNT_NONZERO, FJ_ARRAY(results, ROW_COUNT), &opts));
        ck_assert(results[ROW_COUNT - 1] == (double)rows.columns);
    }
}

/* The tiles of short rows are large enough for several streams only in a large matrix. */
TEST(each_short_row_of_a_large_matrix_gets_its_own_result)
{
    enum { LENGTH = 201, ROW_COUNT = 50003 };
    static double values[LENGTH + ROW_COUNT], sums[ROW_COUNT];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = (double)i;
    fj_array rows = FJ_ARRAY(values, LENGTH);
    rows.rows = ROW_COUNT;
    rows.pitch = sizeof *values;
    EXPECT_OK(fj_reduce(rows, FJ_SUM, FJ_ARRAY(sums, ROW_COUNT), FJ_OPTS(.flags = FJ_PER_ROW)));
    for (size_t row = 0; row < ROW_COUNT; row++)
        EXPECT(sums[row] == LENGTH * (values[row] + (LENGTH - 1) / 2.0), "row %zu", row);
}

/* Overlapping rows make an input that is large enough for the longest blocks from little memory. */
TEST(scaled_blocks_have_the_bits_of_short_blocks)
{
    enum { LENGTH = 170001, ROW_COUNT = 400, PITCH = 2 };
    static const fj_op ops[] = {FJ_SUM, FJ_VAR_POP, FJ_ARGMIN};
    static double values[LENGTH + ROW_COUNT * PITCH], results[ROW_COUNT];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = test_unit() - 0.5;
    fj_array rows = FJ_ARRAY(values, LENGTH);
    rows.rows = ROW_COUNT;
    rows.pitch = PITCH * sizeof *values;
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        EXPECT_OK(
            fj_reduce(rows, ops[i], FJ_ARRAY(results, ROW_COUNT), FJ_OPTS(.flags = FJ_PER_ROW)));
        for (size_t row = 0; row < ROW_COUNT; row += 57) {
            double expected;
            EXPECT_OK(fj_reduce(FJ_ARRAY(values + row * PITCH, LENGTH), ops[i],
                                FJ_SCALAR(&expected), nullptr));
            EXPECT(results[row] == expected, "op %d, row %zu", ops[i], row);
        }
    }
}
