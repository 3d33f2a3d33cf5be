/* Memory bounds, and inputs that are too large for the oracle. */
#include <math.h>

#include "oracle.h"

TEST(sort_pairs_meets_memory_bound)
{
    enum { COUNT = 500000, VALUE_SIZE = 24, THREAD_COUNT = 4 };
    fj_pool *pool = test_pool(THREAD_COUNT);
    test_array keys = create_keys(FJ_F64, COUNT, DATA_NORMAL);
    void *values = test_alloc(COUNT, VALUE_SIZE);
    size_t initial_bytes = test_allocated_bytes();
    EXPECT_OK(fj_sort_pairs(keys.view, values, VALUE_SIZE, FJ_OPTS(.pool = pool)));
    ck_assert_uint_le(test_allocated_bytes() - initial_bytes,
                      COUNT * (8 + VALUE_SIZE + 16) + (THREAD_COUNT << 20));
    EXPECT_OK(fj_pool_destroy(pool));
    free(values);
    test_free_array(&keys);
}

/* The second round's long tail overflows the hash tables only near the end of the input. */
TEST_ROUNDS(skewed_keys_with_thousands_of_values_are_sorted, 2)
{
    enum { COUNT = 1200000, LIMIT = 1 << 18 };
    static uint32_t counts[LIMIT];
    fj_type type = round ? FJ_I32 : FJ_F64;
    test_array keys = test_create_array(type, 1, COUNT, LAYOUT_CONTIGUOUS);
    for (size_t i = 0; i < COUNT; i++) {
        size_t key =
            round && i > COUNT - 90000 ? test_below(LIMIT) : test_below(1 + test_below(6000));
        test_set_value(&keys.view, i, (long double)key - 100);
        counts[key]++;
    }
    EXPECT_OK(
        fj_sort(keys.view, FJ_OPTS(.max_workers = 2 - (unsigned)round, .flags = FJ_DESCENDING)));
    size_t index = 0;
    for (size_t key = LIMIT; key-- != 0;)
        for (; counts[key] != 0; counts[key]--, index++)
            EXPECT(test_get_value(&keys.view, index) == (long double)key - 100, "index %zu", index);
    test_free_array(&keys);
}

/* Checks that the result is an ascending permutation, and the documented memory bound. */
static void check_large_sort(fj_type type, size_t count, test_distribution distribution,
                             unsigned thread_count)
{
    test_array keys = create_keys(type, count, distribution);
    uint64_t input_hash = hash_multiset(keys.view.data, count, fj_get_type_size(type));
    size_t initial_bytes = test_allocated_bytes();
    EXPECT_OK(fj_sort(keys.view, FJ_OPTS(.max_workers = thread_count)));
    ck_assert_uint_le(test_allocated_bytes() - initial_bytes, (32 + 4 * thread_count) << 20);
    EXPECT(hash_multiset(keys.view.data, count, fj_get_type_size(type)) == input_hash,
           "the keys are not a permutation of the input");
    long double previous = test_get_value(&keys.view, 0);
    for (size_t i = 1; i < count; i++) {
        long double value = test_get_value(&keys.view, i);
        EXPECT(value >= previous || isnan(value), "key %zu of distribution %d is out of order", i,
               (int)distribution);
        previous = value;
    }
    test_free_array(&keys);
}

TEST_TIERS(serial_sort_orders_keys_beyond_cache)
{
    check_large_sort(FJ_U32, 1100000, DATA_RANDOM_BITS, 1);
    check_large_sort(FJ_F64, 600000, test_random_distribution(), 1);
}

TEST_LONG(sort_orders_ten_million_keys_of_every_distribution)
{
    for (test_distribution data = 0; data < DATA_COUNT; data++)
        check_large_sort((fj_type)(FJ_I32 + data % 6), 10000000, data, 8);
}

TEST_LONG(sort_orders_more_than_4_gib)
{
    size_t count = ((size_t)1 << 30) + 12345;
    uint32_t *keys = test_alloc(count, sizeof *keys);
    /* An increment that is coprime to `count` generates a permutation. */
    for (size_t i = 0, key = 0; i < count; i++) {
        keys[i] = (uint32_t)key;
        key += 663608941;
        key -= key >= count ? count : 0;
    }
    size_t initial_bytes = test_allocated_bytes();
    EXPECT_OK(fj_sort(FJ_ARRAY(keys, count), FJ_OPTS(.max_workers = 8)));
    ck_assert_uint_le(test_allocated_bytes() - initial_bytes, count * sizeof *keys / 50);
    for (size_t i = 0; i < count; i++)
        EXPECT(keys[i] == i, "key %zu is %u", i, keys[i]);
    free(keys);
}

TEST_LONG(sort_and_top_k_handle_counts_above_uint32_max)
{
    size_t count = ((size_t)1 << 32) + 99;
    int8_t *keys = test_alloc(count, 1);
    keys[5] = 1;
    keys[count - 1] = -1;
    keys[count - 2] = 2;
    uint64_t top[3];
    EXPECT_OK(fj_top_k(FJ_ARRAY(keys, count), FJ_ARRAY(top, 3), nullptr));
    EXPECT(top[0] == count - 2 && top[1] == 5 && top[2] == 0, "the top 3 indices are wrong");
    EXPECT_OK(fj_sort(FJ_ARRAY(keys, count), nullptr));
    EXPECT(keys[0] == -1 && keys[1] == 0 && memcmp(keys + 1, keys + 2, count - 4) == 0 &&
               keys[count - 2] == 1 && keys[count - 1] == 2,
           "the keys are out of order");
    free(keys);
}
