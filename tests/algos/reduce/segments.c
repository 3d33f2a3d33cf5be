/* fj_reduce_segments() against the oracle and against calls on each segment alone, and its errors.
 */
#include "oracle.h"

#include <float.h>
#include <math.h>

#include "algos/common/ops.h"

enum { MAX_SEGMENT_COUNT = 700, PIECE_LENGTH = 16384 };

/* Ascending offsets in [0, count]: empty and short segments, and some near multiples of a block. */
static size_t generate_offsets(size_t *offsets, size_t count)
{
    size_t segment_count = 0, max_length = test_random_length(test_below(2) ? 40 : count + 1);
    size_t long_period = test_random_length(300);
    offsets[0] = test_below(2) ? 0 : test_below(count / 4 + 1);
    for (size_t attempt = 0; attempt < MAX_SEGMENT_COUNT; attempt++) {
        size_t unit = test_below(2) ? 2048 : PIECE_LENGTH;
        size_t length = test_below(long_period) ? test_below(max_length + 1)
                                                : unit * (1 + test_below(5)) + test_below(3) - 1;
        if (length > count - offsets[segment_count])
            continue;
        offsets[segment_count + 1] = offsets[segment_count] + length;
        segment_count++;
    }
    return segment_count;
}

static fj_array slice_row(fj_array row, size_t begin, size_t end)
{
    row = fj_view_flatten(row);
    if (end > begin)
        row.data = (char *)row.data + (ptrdiff_t)begin * row.stride;
    row.columns = end - begin;
    return row;
}

/* With FJ_PER_ROW, a call on one row treats an empty result as fj_reduce_segments() does. */
static void check_segments(const fj_array *values, fj_op op, unsigned flags, fj_type result_type,
                           bool uses_oracle)
{
    size_t offsets[MAX_SEGMENT_COUNT + 1], count = fj_view_get_count(values);
    size_t segment_count = generate_offsets(offsets, count);
    fj_type offset_type = test_random_integer_type();
    test_array offset_array = test_create_random_array(
        count > fj_get_integer_max(offset_type) ? FJ_I32 : offset_type, segment_count + 1);
    for (size_t i = 0; i <= segment_count; i++)
        test_set_bits(&offset_array.view, i, offsets[i]);
    test_array results = test_create_random_array(result_type, segment_count);
    test_fill_view(&results.view, DATA_UNIFORM);
    test_array expected = test_copy_view(&results.view, LAYOUT_CONTIGUOUS);
    test_array flat_values = test_copy_view(values, LAYOUT_CONTIGUOUS);

    fj_opts opts = test_random_opts(flags);
    int status = fj_reduce_segments(*values, offset_array.view, op, results.view, &opts);
    int expected_status = FJ_OK;
    for (size_t i = 0; i < segment_count; i++) {
        fj_array segment = slice_row(flat_values.view, offsets[i], offsets[i + 1]);
        int segment_status = fj_reduce(segment, op, slice_row(expected.view, i, i + 1),
                                       FJ_OPTS(.flags = flags | FJ_PER_ROW, .max_workers = 1));
        if (segment_status && expected_status != FJ_EOVERFLOW)
            expected_status = segment_status;
        EXPECT(!uses_oracle || segment.columns == 0 || status == FJ_EOVERFLOW || segment_status ||
                   oracle_matches(oracle_reduce(&segment, op, flags), &results.view, i),
               "segment %zu of %s, op %d, flags %#x", i, fj_type_name(values->type), op, flags);
    }
    EXPECT(status == expected_status &&
               (status == FJ_EOVERFLOW || test_has_same_bits(&results.view, &expected.view)),
           "%zu segments in %zu %s to %s, op %d, flags %#x, grain %zu: status %d, expected %d",
           segment_count, count, fj_type_name(values->type), fj_type_name(result_type), op, flags,
           opts.grain, status, expected_status);
    test_array *arrays[] = {&offset_array, &results, &expected, &flat_values};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        test_free_array(arrays[i]);
}

TEST_TIERS(each_segment_matches_the_oracle_and_a_call_on_it_alone)
{
    static const fj_type float_types[] = {FJ_F64, FJ_F32, FJ_F16, FJ_BF16};
    for (size_t trial = 0; trial < test_trials(700); trial++) {
        fj_op op = trial % 4 ? FJ_SUM + test_below(FJ_COUNT_NONZERO) : FJ_SUM;
        fj_type type = op >= FJ_AND && op <= FJ_XOR ? test_random_integer_type()
                       : test_below(8)              ? test_random_type()
                                                    : FJ_F16 + test_below(2);
        unsigned flags = test_random() & (FJ_SKIP_NAN | FJ_WRAP);
        if ((op == FJ_SUM || op == FJ_MEAN) && test_below(4) == 0)
            flags |= FJ_EXACT;
        fj_type result_type = fj_op_has_float_result(op, type)
                                  ? float_types[test_below(2) ? 0 : test_below(4)]
                                  : (test_below(2) ? FJ_I64 : test_random_type());
        bool is_long = trial % 13 == 0;
        size_t count = is_long ? 40000 + test_below(80000) : test_random_length(6000) - 1;
        test_array values = test_create_random_array(type, count);
        test_fill_view(&values.view, test_random_finite_distribution());
        if (test_below(4) == 0)
            test_inject_non_finite(&values.view);
        check_segments(&values.view, op, flags, result_type, !is_long && result_type <= FJ_F64);
        test_free_array(&values);
    }
    test_destroy_pools();
}

TEST(overflowed_and_nearly_constant_segments_are_retried)
{
    static const fj_op ops[] = {FJ_SUM, FJ_MEAN, FJ_VAR_POP};
    for (size_t trial = 0; trial < test_trials(36); trial++) {
        test_array values = test_create_random_array(FJ_F64, trial % 5 ? 3000 : 70000);
        for (size_t i = 0; i < values.count; i++)
            test_set_value(&values.view, i, trial % 4 == 0 ? 0.1 : i % 4 < 2 ? DBL_MAX : -DBL_MAX);
        check_segments(&values.view, ops[trial % 3], 0, FJ_F64, false);
        test_free_array(&values);
    }
    test_destroy_pools();
}

/* One large element, at any index, takes the sums of its batch beyond 64 bits. */
TEST_TIERS(sums_of_64_bit_segments_are_exact)
{
    for (size_t trial = 0; trial < test_trials(200); trial++) {
        test_array values =
            test_create_random_array(trial % 2 ? FJ_I64 : FJ_U64, test_random_length(3000));
        test_fill_view(&values.view, trial % 4 < 2 ? DATA_SMALL_INTEGERS : DATA_ZEROS_OR_LIMITS);
        test_set_bits(&values.view, test_below(2) ? values.count - 1 : test_below(values.count),
                      (uint64_t)INT64_MAX + test_below(3));
        check_segments(&values.view, FJ_SUM, 0, FJ_F64, true);
        test_free_array(&values);
    }
    test_destroy_pools();
}

TEST(empty_segments_get_the_identity_or_no_result)
{
    const int values[] = {9, 3, 1, 2, 5, 4, 9};
    fj_array view = FJ_ARRAY(values, 7), offsets = FJ_ARRAY(((uint8_t[]){1, 4, 4, 6}), 4);
    int results[3] = {};
    double means[3] = {};
    EXPECT_OK(fj_reduce_segments(view, offsets, FJ_PRODUCT, FJ_ARRAY(results, 3), nullptr));
    ck_assert(memcmp(results, ((int[]){6, 1, 20}), sizeof results) == 0);
    results[1] = -1;
    EXPECT_ERROR(fj_reduce_segments(view, offsets, FJ_ARGMIN, FJ_ARRAY(results, 3), nullptr),
                 FJ_EEMPTY, "a segment of values has too few elements");
    ck_assert(memcmp(results, ((int[]){1, -1, 1}), sizeof results) == 0);
    EXPECT_ERROR(fj_reduce_segments(view, offsets, FJ_MEAN, FJ_ARRAY(means, 3), nullptr), FJ_EEMPTY,
                 "FJ_MEAN needs 1");
    ck_assert(means[0] == 2 && isnan(means[1]) && means[2] == 4.5);
    EXPECT_OK(fj_reduce_segments(FJ_ARRAY((int *)nullptr, 0), FJ_ARRAY((int[4]){}, 4), FJ_SUM,
                                 FJ_ARRAY(results, 3), nullptr));
    ck_assert(memcmp(results, (int[3]){}, sizeof results) == 0);
}

TEST(invalid_segment_arguments_leave_results_unchanged)
{
    int values[4] = {1, 1, 1, 1}, results[3] = {};
    fj_array view = FJ_ARRAY(values, 4), output = FJ_ARRAY(results, 2);
    fj_array offsets = FJ_ARRAY(((int[]){0, 1, 4}), 3);
#define EXPECT_REJECTED(text, ...)                                                                 \
    EXPECT_ERROR(fj_reduce_segments(view, __VA_ARGS__), FJ_EINVAL, text)
    EXPECT_REJECTED("offsets[2] (2) is outside [3, 4]", FJ_ARRAY(((int[]){0, 3, 2}), 3), FJ_SUM,
                    output, nullptr);
    EXPECT_REJECTED("offsets[2] (5) is outside [1, 4]", FJ_ARRAY(((int[]){0, 1, 5}), 3), FJ_SUM,
                    output, nullptr);
    EXPECT_REJECTED("offsets[0] (-1)", FJ_ARRAY(((int8_t[]){-1, 1, 4}), 3), FJ_SUM, output,
                    nullptr);
    EXPECT_REJECTED("results overlaps offsets", FJ_ARRAY(results, 3), FJ_SUM, output, nullptr);
    EXPECT_REJECTED("results overlaps values", offsets, FJ_SUM, FJ_ARRAY(values, 2), nullptr);
    EXPECT_REJECTED("results has 3 elements, not 2 (one for each segment)", offsets, FJ_SUM,
                    FJ_ARRAY(results, 3), nullptr);
    EXPECT_REJECTED("results has type i32", offsets, FJ_MEAN, output, nullptr);
    EXPECT_REJECTED("FJ_EXACT", offsets, FJ_MIN, output, FJ_OPTS(.flags = FJ_EXACT));
    EXPECT_REJECTED("FJ_PER_ROW", offsets, FJ_SUM, output, FJ_OPTS(.flags = FJ_PER_ROW));
    ck_assert(memcmp(results, (int[3]){}, sizeof results) == 0);
}

TEST(failed_allocation_leaves_results_unchanged)
{
    enum { COUNT = 1 << 22 };
    const uint8_t one = 1;
    int64_t sum = 0;
    fj_array offsets = FJ_ARRAY(((int[]){0, COUNT}), 2), values = FJ_STRIDED(&one, COUNT, 0);
    const fj_opts *opts = FJ_OPTS(.max_workers = 1);
    for (size_t success_count = 0;; success_count++) {
        test_fail_allocation(success_count, true);
        int status = fj_reduce_segments(values, offsets, FJ_SUM, FJ_SCALAR(&sum), opts);
        test_restore_allocation();
        if (status == FJ_OK) {
            ck_assert(success_count > 0 && sum == COUNT);
            break;
        }
        ck_assert(status == FJ_ENOMEM && sum == 0);
    }
}
