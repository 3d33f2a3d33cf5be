/* fj_partition_records against a serial counting sort. */
#include "oracle.h"

static fj_type choose_integer_type(size_t max_value)
{
    fj_type type = test_random_integer_type();
    while (max_value > fj_get_integer_max(type))
        type = test_random_integer_type();
    return type;
}

/* If is_skewed, one group has most of the records. */
static void check_partition(size_t count, size_t group_count, size_t record_size, bool is_skewed)
{
    test_array groups = test_create_random_array(choose_integer_type(group_count - 1), count);
    size_t *cursors = test_alloc(group_count + 1, sizeof *cursors);
    for (size_t i = 0; i < count; i++) {
        size_t group = is_skewed && test_below(4) ? group_count / 2 : test_below(group_count);
        test_set_bits(&groups.view, i, group);
        cursors[group + 1]++;
    }
    for (size_t group = 0; group < group_count; group++)
        cursors[group + 1] += cursors[group];
    test_array records = test_create_array(FJ_U8, 1, count * record_size, LAYOUT_CONTIGUOUS);
    test_array out = test_create_array(FJ_U8, 1, count * record_size, LAYOUT_MISALIGNED);
    test_array offsets =
        create_keys_in_random_layout(choose_integer_type(count), group_count + 1, DATA_RANDOM_BITS);
    test_fill_random(records.view.data, records.count);
    fj_opts opts = test_random_opts(0);
    EXPECT_OK(fj_partition_records(groups.view, records.view.data, record_size, out.view.data,
                                   offsets.view, &opts));

    expect_indices(&offsets.view, 0, cursors, group_count + 1);
    size_t *expected = test_alloc(count, sizeof *expected);
    for (size_t i = 0; i < count; i++)
        expected[cursors[test_get_bits(&groups.view, i)]++] = i;
    expect_permuted(out.view.data, records.view.data, expected, count, record_size);
    free(expected);
    free(cursors);
    test_free_array(&offsets);
    test_free_array(&out);
    test_free_array(&records);
    test_free_array(&groups);
}

TEST_TIERS(partition_matches_oracle)
{
    for (size_t trial = 0; trial < test_trials(150); trial++)
        check_partition(test_random_length(30000) - 1, test_random_length(10000),
                        test_random_length(200), trial % 2);
    test_destroy_pools();
}

TEST(partition_combines_writes_of_every_move_width)
{
    static const size_t sizes[] = {1, 3, 4, 7, 8, 12, 16, 31, 32, 50, 64, 127, 128, 129};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        check_partition(4300000 / sizes[i], test_random_length(2048), sizes[i], i % 2);
    test_destroy_pools();
}

/* The two highest counts leave groups too small for one pass. */
TEST(partition_handles_many_groups_in_one_or_two_passes)
{
    static const size_t group_counts[] = {2049, 4096, 70001, 1 << 20};
    for (size_t i = 0; i < 2 * COUNT_OF(group_counts); i++)
        check_partition(140000, group_counts[i / 2], 1 + test_below(76), i % 2);
    test_destroy_pools();
}

TEST(partition_rejects_groups_out_of_range)
{
    enum { COUNT = 140000, MAX_GROUP_COUNT = 5000 };
    static const fj_type types[] = {FJ_I8, FJ_I32, FJ_U32, FJ_I64};
    static char records[COUNT], out[COUNT];
    static uint32_t offsets[MAX_GROUP_COUNT + 1];
    memset(records, 1, COUNT);
    for (size_t i = 0; i < 2 * COUNT_OF(types); i++) {
        test_array groups = test_create_array(types[i / 2], 1, COUNT, LAYOUT_CONTIGUOUS);
        size_t group_count = i % 2 ? MAX_GROUP_COUNT : 100;
        fj_array offset_view = FJ_ARRAY(offsets, group_count + 1);
        test_set_bits(&groups.view, COUNT - 1,
                      types[i / 2] == FJ_I64 ? UINT64_C(1) << 32 : UINT64_MAX);
        EXPECT_ERROR(fj_partition_records(groups.view, records, 1, out, offset_view, nullptr),
                     FJ_ERANGE, "groups[139999]");
        test_set_bits(&groups.view, 7, 100);
        EXPECT_ERROR(
            fj_partition_records(groups.view, records, 1, out, FJ_ARRAY(offsets, 101), nullptr),
            FJ_ERANGE, "groups[7] (100) is outside [0, 100)");
        EXPECT(!memchr(out, 1, COUNT) && offsets[group_count] == 0, "a rejected call wrote output");
        test_free_array(&groups);
    }
}

TEST(partition_rejects_invalid_arguments)
{
    uint8_t groups[256] = {}, records[256] = {}, out[256], offsets[2] = {7, 7};
    fj_array two_groups = FJ_ARRAY(groups, 2), offset_view = FJ_ARRAY(offsets, 2);
    EXPECT_ERROR(fj_partition_records(FJ_ARRAY(groups, 256), records, 1, out, offset_view, nullptr),
                 FJ_EINVAL, "maximum (255) is below the length of groups (256)");
    EXPECT_ERROR(fj_partition_records(FJ_SCALAR(&(float){}), records, 1, out, offset_view, nullptr),
                 FJ_EINVAL, "groups has type f32");
    EXPECT_ERROR(fj_partition_records(two_groups, records, 0, out, offset_view, nullptr), FJ_EINVAL,
                 "record_size is 0");
    EXPECT_ERROR(fj_partition_records(two_groups, records, 1, nullptr, offset_view, nullptr),
                 FJ_EINVAL, "out is NULL");
    EXPECT_ERROR(fj_partition_records(two_groups, records, 1, records + 1, offset_view, nullptr),
                 FJ_EINVAL, "out overlaps records");
    EXPECT_ERROR(fj_partition_records(two_groups, records, 1, out, two_groups, nullptr), FJ_EINVAL,
                 "offsets overlaps groups");
    EXPECT_ERROR(fj_partition_records(two_groups, records, 1, out, FJ_ARRAY(offsets, 0), nullptr),
                 FJ_EINVAL, "the length of offsets (0)");
    EXPECT_ERROR(fj_partition_records(two_groups, records, 1, out, FJ_ARRAY(offsets, 1), nullptr),
                 FJ_ERANGE, "outside [0, 0)");
    ck_assert_int_eq(offsets[0], 7);
    EXPECT_OK(fj_partition_records(FJ_ARRAY(groups, 0), nullptr, 1, nullptr, offset_view, nullptr));
    EXPECT(offsets[0] == 0 && offsets[1] == 0, "the offsets of no records are not 0");
}
