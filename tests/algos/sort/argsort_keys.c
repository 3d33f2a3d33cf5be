/* fj_argsort_keys against stable sorts by each key in turn. */
#include "oracle.h"

enum { MAX_KEY_COUNT = 12 };

static void check_argsort_keys(size_t count, size_t key_count, bool has_many_ties)
{
    test_array arrays[MAX_KEY_COUNT];
    fj_sort_key keys[MAX_KEY_COUNT];
    size_t *expected = test_alloc(count, sizeof *expected);
    for (size_t i = 0; i < count; i++)
        expected[i] = i;
    for (size_t key = key_count; key-- != 0;) {
        test_distribution data = has_many_ties
                                     ? (key % 2 ? DATA_SMALL_INTEGERS : DATA_ZEROS_OR_LIMITS)
                                     : test_random_distribution();
        arrays[key] = create_keys_in_random_layout(test_random_type(), count, data);
        keys[key] = (fj_sort_key){arrays[key].view, test_below(2) ? FJ_DESCENDING : 0};
        test_array permuted = test_create_array(keys[key].values.type, 1, count, LAYOUT_CONTIGUOUS);
        for (size_t i = 0; i < count; i++)
            test_set_bits(&permuted.view, i, test_get_bits(&keys[key].values, expected[i]));
        size_t *order = oracle_argsort(&permuted.view, keys[key].flags);
        for (size_t i = 0; i < count; i++)
            order[i] = expected[order[i]];
        free(expected);
        expected = order;
        test_free_array(&permuted);
    }
    test_array index = test_create_random_array(test_below(2) ? FJ_I32 : FJ_U64, count);
    fj_opts opts = test_random_opts(0);
    EXPECT_OK(fj_argsort_keys(keys, key_count, index.view, &opts));
    expect_indices(&index.view, 0, expected, count);
    free(expected);
    test_free_array(&index);
    for (size_t key = 0; key < key_count; key++)
        test_free_array(&arrays[key]);
}

TEST_TIERS(argsort_keys_matches_oracle)
{
    for (size_t trial = 0; trial < test_trials(120); trial++)
        check_argsort_keys(test_random_length(5000) - 1, 1 + test_below(MAX_KEY_COUNT), trial % 2);
    check_argsort_keys(140000, 2, true);
    test_destroy_pools();
}

TEST(argsort_keys_orders_more_one_bit_keys_than_one_composite_holds)
{
    enum { KEY_COUNT = 10, COUNT = 1 << KEY_COUNT };
    static uint8_t bits[COUNT][KEY_COUNT];
    fj_sort_key keys[KEY_COUNT];
    for (size_t key = 0; key < KEY_COUNT; key++) {
        for (size_t i = 0; i < COUNT; i++)
            bits[i][key] = i >> (KEY_COUNT - 1 - key) & 1;
        keys[key] =
            (fj_sort_key){fj_array_strided(&bits[0][key], COUNT, FJ_U8, KEY_COUNT), FJ_DESCENDING};
    }
    uint16_t index[COUNT];
    EXPECT_OK(fj_argsort_keys(keys, KEY_COUNT, FJ_ARRAY(index, COUNT), nullptr));
    for (size_t i = 0; i < COUNT; i++)
        EXPECT(index[i] == COUNT - 1 - i, "index[%zu] is %u", i, index[i]);
}

TEST(argsort_keys_rejects_invalid_arguments)
{
    int32_t values[3] = {}, index[3] = {7};
    fj_array index_view = FJ_ARRAY(index, 3);
    fj_sort_key keys[2] = {{FJ_ARRAY(values, 3)}, {FJ_ARRAY(values, 2)}};
    EXPECT_ERROR(fj_argsort_keys(keys, 0, index_view, nullptr), FJ_EINVAL, "key_count is 0");
    EXPECT_ERROR(fj_argsort_keys(nullptr, 2, index_view, nullptr), FJ_EINVAL, "keys is NULL");
    EXPECT_ERROR(fj_argsort_keys(keys, 2, index_view, nullptr), FJ_EINVAL,
                 "index has 3 elements and keys[1].values has 2");
    keys[1].values = index_view;
    EXPECT_ERROR(fj_argsort_keys(keys, 2, index_view, nullptr), FJ_EINVAL,
                 "index overlaps keys[1].values");
    keys[0].flags = FJ_SKIP_NAN;
    EXPECT_ERROR(fj_argsort_keys(keys, 1, index_view, nullptr), FJ_EINVAL, "keys[0].flags");
    ck_assert_int_eq(index[0], 7);
}
