/* fj_scan_segments() against serial scans of each segment alone, and its errors. */
#include "generators.h"

static const fj_op ops[] = {FJ_SUM, FJ_SUM, FJ_PRODUCT, FJ_MIN, FJ_MAX, FJ_AND, FJ_OR, FJ_XOR};
enum { FLOAT_OP_COUNT = 5 };

/* Ascending offsets in [0, count]: empty, short and long segments, many at multiples of 512. */
static size_t generate_offsets(size_t *offsets, size_t max_segment_count, size_t count)
{
    size_t segment_count = 0, max_length = test_random_length(count + 1);
    offsets[0] = test_below(2) ? 0 : test_below(count + 1);
    for (; segment_count < max_segment_count; segment_count++) {
        size_t length = test_below(8) ? test_random_length(max_length) - 1
                                      : 512 * test_below(count / 1024 + 1) + test_below(2);
        if (length > count - offsets[segment_count])
            break;
        offsets[segment_count + 1] = offsets[segment_count] + length;
    }
    return segment_count;
}

static fj_array slice_row(fj_array row, size_t begin, size_t end)
{
    row.data = (char *)row.data + (ptrdiff_t)begin * row.stride;
    row.columns = end - begin;
    return row;
}

static void check_random_segments(size_t count)
{
    enum { MAX_SEGMENT_COUNT = 700 };
    size_t offsets[MAX_SEGMENT_COUNT + 1];
    size_t segment_count = generate_offsets(offsets, MAX_SEGMENT_COUNT, count);
    fj_type offset_type = test_random_integer_type(), type = test_random_type(), out_type = type;
    test_array offset_array = test_create_random_array(
        count > fj_get_integer_max(offset_type) ? FJ_I32 : offset_type, segment_count + 1);
    for (size_t i = 0; i <= segment_count; i++)
        test_set_bits(&offset_array.view, i, offsets[i]);

    bool is_in_place = test_below(3) == 0;
    if (!is_in_place && test_below(2))
        out_type = fj_type_is_float(type) ? FJ_F64 : test_random_type();
    fj_op op = ops[test_below(fj_type_is_float(out_type) ? FLOAT_OP_COUNT : COUNT_OF(ops))];
    unsigned flags = (test_random() & (FJ_EXCLUSIVE | FJ_SKIP_NAN)) | (test_below(4) ? FJ_WRAP : 0);
    test_array in = test_create_random_array(type, count);
    test_fill_view(&in.view, test_random_distribution());
    if (test_below(8) == 0)
        test_inject_non_finite(&in.view);
    test_array out =
        is_in_place ? test_clone_array(&in) : test_create_random_array(out_type, count);
    test_array flat_in = test_copy_view(&in.view, LAYOUT_CONTIGUOUS);
    test_array expected = test_copy_view(&out.view, LAYOUT_CONTIGUOUS);

    int expected_status = FJ_OK;
    for (size_t i = 0; i < segment_count && !expected_status; i++)
        if (offsets[i] != offsets[i + 1])
            expected_status =
                fj_scan(slice_row(fj_view_flatten(flat_in.view), offsets[i], offsets[i + 1]), op,
                        slice_row(fj_view_flatten(expected.view), offsets[i], offsets[i + 1]),
                        FJ_OPTS(.flags = flags, .max_workers = 1));
    fj_opts opts = test_random_opts(flags);
    int status =
        fj_scan_segments(is_in_place ? out.view : in.view, offset_array.view, op, out.view, &opts);
    EXPECT(status == expected_status && (status || test_has_same_bits(&out.view, &expected.view)),
           "%zu segments in %zu %s to %s, op %d, flags %#x, grain %zu: status %d, expected %d",
           segment_count, count, fj_type_name(type), fj_type_name(out_type), op, flags, opts.grain,
           status, expected_status);
    test_array *arrays[] = {&offset_array, &in, &out, &flat_in, &expected};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        test_free_array(arrays[i]);
}

TEST_TIERS(each_segment_matches_a_scan_of_it_alone)
{
    for (size_t i = 0; i < test_trials(600); i++)
        check_random_segments(i % 4 ? test_random_length(6000) - 1 : 3000 + test_below(30000));
    test_destroy_pools();
}

TEST(segments_restart_and_other_elements_are_unchanged)
{
    int values[] = {9, 1, 2, 3, 4, 5, 9};
    fj_array view = FJ_ARRAY(values, 7);
    EXPECT_OK(
        fj_scan_segments(view, FJ_ARRAY(((uint8_t[]){1, 4, 4, 6}), 4), FJ_SUM, view, nullptr));
    ck_assert(memcmp(values, (int[]){9, 1, 3, 6, 4, 9, 9}, sizeof values) == 0);
}

TEST(invalid_offsets_leave_output_unchanged)
{
    int in[4] = {1, 1, 1, 1}, out[5] = {};
#define EXPECT_REJECTED(offsets, text)                                                             \
    EXPECT_ERROR(fj_scan_segments(FJ_ARRAY(in, 4), offsets, FJ_SUM, FJ_ARRAY(out, 4), nullptr),    \
                 FJ_EINVAL, text)
    EXPECT_REJECTED(FJ_ARRAY(((int[]){0, 3, 2, 4}), 4), "offsets[2] (2) is outside [3, 4]");
    EXPECT_REJECTED(FJ_ARRAY(((int[]){0, 5}), 2), "offsets[1] (5) is outside [0, 4]");
    EXPECT_REJECTED(FJ_ARRAY(((int8_t[]){-1, 4}), 2), "offsets[0] (-1)");
    EXPECT_REJECTED(FJ_ARRAY(((int8_t[]){-1}), 1), "offsets[0] (-1)");
    EXPECT_REJECTED(FJ_ARRAY(((uint64_t[]){0, INT64_MAX, UINT64_MAX - 1, 4}), 4), "offsets[1]");
    EXPECT_REJECTED(FJ_ARRAY(((float[]){0, 4}), 2), "offsets has type f32");
    EXPECT_REJECTED(FJ_ARRAY(in, 0), "offsets has 0 elements");
    EXPECT_REJECTED(FJ_ARRAY(out, 2), "out overlaps offsets");
    fj_array offsets = FJ_ARRAY(((int[]){0, 4}), 2);
    EXPECT_ERROR(fj_scan_segments(FJ_ARRAY(in, 4), offsets, FJ_SUM, FJ_ARRAY(out, 5),
                                  FJ_OPTS(.flags = FJ_EXCLUSIVE)),
                 FJ_EINVAL, "out has 5 elements");
    EXPECT_ERROR(fj_scan_segments(FJ_ARRAY(in, 4), offsets, FJ_SUM, FJ_ARRAY(out, 4),
                                  FJ_OPTS(.flags = FJ_PER_ROW)),
                 FJ_EINVAL, "FJ_PER_ROW");
    ck_assert(memcmp(out, (int[5]){}, sizeof out) == 0);
}
