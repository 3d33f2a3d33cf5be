/* fj_argsort, fj_sort_pairs and fj_sort_records against the oracle. */
#include <math.h>

#include "oracle.h"

static void check_argsort(fj_type type, size_t count, test_distribution distribution)
{
    fj_opts opts = get_random_opts(FJ_DESCENDING);
    test_array keys = create_keys_in_random_layout(type, count, distribution);
    test_array input = test_clone_array(&keys);
    fj_type index_type = test_random_integer_type();
    while (count > 0 && count - 1 > fj_get_integer_max(index_type))
        index_type = test_random_integer_type();
    test_array index = create_keys_in_random_layout(index_type, count, DATA_RANDOM_BITS);
    EXPECT_OK(fj_argsort(keys.view, index.view, &opts));
    size_t *expected = oracle_argsort(&input.view, opts.flags & FJ_DESCENDING);
    expect_indices(&index.view, 0, expected, count);
    test_expect_same_bits(&keys.view, &input.view);
    free(expected);
    test_free_array(&index);
    test_free_array(&input);
    test_free_array(&keys);
}

TEST_TIERS(argsort_matches_oracle_for_every_type_and_distribution)
{
    for (fj_type type = FJ_I8; type <= FJ_F64; type++)
        for (size_t trial = 0; trial < test_trials(2) * DATA_COUNT; trial++)
            check_argsort(type, test_random_length(20000) - 1, trial % DATA_COUNT);
    test_destroy_pools();
}

TEST_TIERS(argsort_breaks_long_runs_of_tied_prefixes)
{
    static const test_distribution distributions[] = {
        DATA_CLUSTERS, DATA_ONE_OUTLIER, DATA_BOUNDARY_VALUES, DATA_LOG_UNIFORM, DATA_ZIPF};
    for (size_t i = 0; i < COUNT_OF(distributions); i++)
        check_argsort(i % 2 ? FJ_I64 : FJ_F64, 150000, distributions[i]);
    test_destroy_pools();
}

/* Appends equal keys to `prefix`, which sort after its first `non_nan_count` sorted keys. */
static void expect_permutation(const double *prefix, size_t prefix_length, const size_t *expected,
                               size_t non_nan_count)
{
    static const size_t padding_lengths[] = {0, 1000, 100000};
    for (size_t trial = 0; trial < 2 * COUNT_OF(padding_lengths); trial++) {
        size_t padding_length = padding_lengths[trial / 2], count = prefix_length + padding_length;
        double *keys = test_alloc(count, sizeof *keys);
        uint32_t *index = test_alloc(count, sizeof *index);
        for (size_t i = 0; i < count; i++)
            keys[i] = i < prefix_length ? prefix[i] : 9;
        EXPECT_OK(
            fj_argsort(FJ_ARRAY(keys, count), FJ_ARRAY(index, count), FJ_OPTS(.grain = trial % 2)));
        for (size_t i = 0; i < prefix_length; i++)
            ck_assert_uint_eq(index[i < non_nan_count ? i : i + padding_length], expected[i]);
        free(keys);
        free(index);
    }
}

TEST_TIERS(argsort_treats_nans_as_equal)
{
    expect_permutation((double[]){5, NAN, 2, -NAN, 4}, 5, (size_t[]){2, 4, 0, 1, 3}, 3);
}

TEST_TIERS(argsort_treats_signed_zeros_as_equal)
{
    expect_permutation((double[]){0.0, -0.0, 0.0}, 3, (size_t[]){0, 1, 2}, 3);
}

static size_t get_random_record_size(void)
{
    return test_below(2) ? (size_t)1 << test_below(5) : 1 + test_below(100);
}

static void check_sort_pairs(fj_type type, size_t count, size_t value_size,
                             test_distribution distribution)
{
    fj_opts opts = get_random_opts(FJ_DESCENDING);
    test_array keys = create_keys_in_random_layout(type, count, distribution);
    test_array values = test_create_array(FJ_U8, 1, count * value_size, LAYOUT_CONTIGUOUS);
    test_fill_random(values.view.data, values.count);
    test_array input_keys = test_clone_array(&keys), input_values = test_clone_array(&values);
    EXPECT_OK(fj_sort_pairs(keys.view, values.view.data, value_size, &opts));

    size_t *expected = oracle_argsort(&input_keys.view, opts.flags & FJ_DESCENDING);
    for (size_t i = 0; i < count; i++)
        EXPECT(test_get_bits(&keys.view, i) == test_get_bits(&input_keys.view, expected[i]),
               "key %zu of %zu is not input key %zu", i, count, expected[i]);
    expect_permuted(values.view.data, input_values.view.data, expected, count, value_size);
    free(expected);
    test_free_array(&input_values);
    test_free_array(&input_keys);
    test_free_array(&values);
    test_free_array(&keys);
}

TEST_TIERS(sort_pairs_permutes_keys_and_values)
{
    for (int trial = 0; trial < 60; trial++)
        check_sort_pairs(test_random_type(), test_random_length(60000), get_random_record_size(),
                         test_random_distribution());
    test_destroy_pools();
}

static void check_sort_records(fj_type type, size_t count, size_t other_bytes,
                               test_distribution distribution)
{
    fj_opts opts = get_random_opts(FJ_DESCENDING);
    size_t record_size = other_bytes + fj_get_type_size(type);
    test_array records = test_create_array(FJ_U8, 1, count * record_size, LAYOUT_CONTIGUOUS);
    test_fill_random(records.view.data, records.count);
    fj_array key = fj_array_strided((char *)records.view.data + test_below(other_bytes + 1), count,
                                    type, (ptrdiff_t)record_size);
    test_fill_view(&key, distribution);
    test_array input = test_clone_array(&records);
    size_t *expected = oracle_argsort(&key, opts.flags & FJ_DESCENDING);
    EXPECT_OK(fj_sort_records(records.view.data, record_size, key, &opts));
    expect_permuted(records.view.data, input.view.data, expected, count, record_size);
    free(expected);
    test_free_array(&input);
    test_free_array(&records);
}

TEST_TIERS(sort_records_permutes_records_by_member)
{
    for (int trial = 0; trial < 60; trial++)
        check_sort_records(test_random_type(), test_random_length(60000),
                           get_random_record_size() - 1, test_random_distribution());
    test_destroy_pools();
}

/* Long enough for the distribution pass. Records above 32 bytes also fill write-combining buffers.
 */
static size_t get_distributed_count(void)
{
    return (1 << 17) + test_below(10000);
}

TEST_SLOW_ROUNDS(distributed_payload_sort_matches_oracle, DATA_COUNT)
{
    fj_type type = test_random_type();
    if (round % 2)
        check_sort_pairs(type, get_distributed_count(),
                         test_below(3) ? 1 + test_below(72) : fj_get_type_size(type), round);
    else
        check_sort_records(type, get_distributed_count(), test_below(120), round);
    test_destroy_pools();
}

TEST_TIERS(distributed_sort_pairs_interleaves_equal_sizes)
{
    check_sort_pairs(FJ_F32, get_distributed_count(), 4, DATA_RANDOM_BITS);
    check_sort_pairs(FJ_I64, get_distributed_count(), 8, DATA_MOSTLY_EQUAL);
    test_destroy_pools();
}

/* Keys that the sample misses share buckets with frequent ones, which must then be sorted. */
TEST_ROUNDS(counting_argsort_finds_rare_keys_in_equality_buckets, 6)
{
    static const fj_type index_types[] = {FJ_I32, FJ_U64};
    size_t count = get_distributed_count(), distinct_count = round < 2 ? 2 : 100;
    test_array keys = test_create_array(FJ_F64, 1, count, LAYOUT_CONTIGUOUS);
    for (size_t i = 0; i < count; i++)
        test_set_value(&keys.view, i, test_below(distinct_count) + (test_below(5000) ? 0 : 1e-12L));
    test_array index = test_create_array(index_types[round % 2], 1, count,
                                         round < 4 ? LAYOUT_CONTIGUOUS : LAYOUT_STRIDED);
    fj_opts opts = get_random_opts(FJ_DESCENDING);
    EXPECT_OK(fj_argsort(keys.view, index.view, &opts));
    size_t *expected = oracle_argsort(&keys.view, opts.flags & FJ_DESCENDING);
    expect_indices(&index.view, 0, expected, count);
    free(expected);
    test_free_array(&index);
    test_free_array(&keys);
    test_destroy_pools();
}

TEST(counting_argsort_matches_oracle_for_every_type)
{
    for (fj_type type = FJ_I8; type <= FJ_F64; type++)
        check_argsort(type, get_distributed_count(),
                      type % 3 ? DATA_FEW_DISTINCT : DATA_BOUNDARY_VALUES);
    test_destroy_pools();
}

TEST(argsort_rejects_invalid_index)
{
    float keys[257] = {}, float_index[2];
    uint8_t index[257] = {7};
    EXPECT_ERROR(fj_argsort(FJ_ARRAY(keys, 257), FJ_ARRAY(index, 257), nullptr), FJ_EINVAL,
                 "index has type u8, whose maximum (255) is below the last index of keys (256)");
    EXPECT_ERROR(fj_argsort(FJ_ARRAY(keys, 129), FJ_ARRAY((int8_t *)index, 129), nullptr),
                 FJ_EINVAL, "maximum (127)");
    EXPECT_ERROR(fj_argsort(FJ_ARRAY(keys, 2), FJ_ARRAY(float_index, 2), nullptr), FJ_EINVAL,
                 "must have an integer type");
    EXPECT_ERROR(fj_argsort(FJ_ARRAY(keys, 3), FJ_ARRAY(index, 2), nullptr), FJ_EINVAL,
                 "index has 2 elements and keys has 3");
    EXPECT_ERROR(fj_argsort(FJ_ARRAY(index, 3), FJ_ARRAY(index, 3), nullptr), FJ_EINVAL,
                 "index overlaps keys");
    EXPECT_ERROR(fj_argsort(FJ_ARRAY(keys, 3), FJ_ARRAY((const uint8_t *)index, 3), nullptr),
                 FJ_EINVAL, "read-only");
    ck_assert_int_eq(index[0], 7);
    EXPECT_OK(fj_argsort(FJ_ARRAY(keys, 256), FJ_ARRAY(index, 256), nullptr));
    ck_assert_int_eq(index[255], 255);
}

TEST(sort_pairs_and_sort_records_reject_invalid_arguments)
{
    struct {
        int32_t id, key;
    } records[4] = {{0, 9}, {1, 3}};
    int32_t keys[2] = {2, 1};
    fj_array key_view = FJ_ARRAY(keys, 2);
    fj_array id_member = FJ_FIELD(records, 2, id), key_member = FJ_FIELD(records, 2, key);
    EXPECT_ERROR(fj_sort_pairs(key_view, nullptr, 4, nullptr), FJ_EINVAL, "values is NULL");
    EXPECT_ERROR(fj_sort_pairs(key_view, records, 0, nullptr), FJ_EINVAL, "value_size is 0");
    EXPECT_ERROR(fj_sort_pairs(key_view, records, SIZE_MAX, nullptr), FJ_EINVAL, "PTRDIFF_MAX");
    EXPECT_ERROR(fj_sort_pairs(key_view, keys, 4, nullptr), FJ_EINVAL, "values overlaps keys");
    EXPECT_ERROR(fj_sort_records(nullptr, 8, id_member, nullptr), FJ_EINVAL, "records is NULL");
    EXPECT_ERROR(fj_sort_records(records, 7, key_member, nullptr), FJ_EINVAL,
                 "key (4 bytes at offset 4) is outside the first record (record_size is 7)");
    EXPECT_ERROR(fj_sort_records(records + 1, 8, key_member, nullptr), FJ_EINVAL, "offset -4");
    EXPECT_ERROR(fj_sort_records(records, 2, id_member, nullptr), FJ_EINVAL, "outside");
    EXPECT_ERROR(fj_sort_records(records, 16, key_member, nullptr), FJ_EINVAL, "key has stride 8");
    EXPECT(keys[0] == 2 && records[0].key == 9, "a rejected call modified its input");
    EXPECT_OK(fj_sort_records(nullptr, 8, FJ_ARRAY((int32_t *)nullptr, 0), nullptr));
    EXPECT_OK(fj_sort_pairs(FJ_ARRAY((int32_t *)nullptr, 0), nullptr, 8, nullptr));
}
