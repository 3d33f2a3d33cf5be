/* fj_sort_with, under consistent and inconsistent comparators. */
#include <limits.h>
#include <stdatomic.h>

#include "oracle.h"

static const size_t element_sizes[] = {1, 3, 4, 8, 12, 16, 24, 40, 64, 65, 200};

/* Compares the first *key_size bytes as unsigned integers, and returns extreme values. */
static int compare_keys(const void *a, const void *b, void *key_size)
{
    uint32_t a_key = 0, b_key = 0;
    memcpy(&a_key, a, *(size_t *)key_size);
    memcpy(&b_key, b, *(size_t *)key_size);
    return a_key < b_key ? INT_MIN : a_key > b_key ? INT_MAX : 0;
}

static test_array create_random_elements(size_t count, size_t size)
{
    test_array elements = test_create_array(FJ_U8, 1, count * size, LAYOUT_CONTIGUOUS);
    test_fill_random(elements.view.data, elements.count);
    return elements;
}

static void check_sort_with(size_t count, size_t size)
{
    fj_opts opts = get_random_opts(FJ_DESCENDING);
    test_array elements = create_random_elements(count, size);
    size_t key_size = size < 4 ? 1 : 4;
    fj_array keys = fj_array_strided(elements.view.data, count, fj_get_unsigned_type(key_size),
                                     (ptrdiff_t)size);
    test_fill_view(&keys, test_random_distribution());
    test_array input = test_clone_array(&elements);
    size_t *expected = oracle_argsort(&keys, opts.flags & FJ_DESCENDING);
    EXPECT_OK(fj_sort_with(elements.view.data, count, size, compare_keys, &key_size, &opts));
    expect_permuted(elements.view.data, input.view.data, expected, count, size);
    free(expected);
    test_free_array(&input);
    test_free_array(&elements);
}

TEST_SLOW_ROUNDS(sort_with_is_stable_at_every_element_size, COUNT_OF(element_sizes))
{
    for (size_t count = 0; count < 140; count++)
        check_sort_with(count, element_sizes[round]);
    for (size_t trial = 0; trial < test_trials(30); trial++)
        check_sort_with(test_random_length(50000), element_sizes[round]);
    test_destroy_pools();
}

static int compare_without_equality(const void *a, const void *b, void *)
{
    return *(const char *)a < *(const char *)b ? -1 : 1;
}

static int compare_randomly(const void *, const void *, void *)
{
    return (int)test_below(3) - 1;
}

static int compare_with_rare_errors(const void *a, const void *b, void *ctx)
{
    return test_below(500) ? *(const char *)a - *(const char *)b : compare_randomly(a, b, ctx);
}

TEST(sort_with_keeps_permutation_if_equal_keys_compare_greater)
{
    enum { COUNT = 1000 };
    uint32_t elements[COUNT];
    for (uint32_t i = 0; i < COUNT; i++)
        elements[i] = i << 8;
    uint64_t input_hash = hash_multiset(elements, COUNT, sizeof *elements);
    for (size_t grain = 0; grain < 2; grain++) {
        EXPECT_OK(fj_sort_with(elements, COUNT, sizeof *elements, compare_without_equality, nullptr,
                               FJ_OPTS(.grain = grain)));
        ck_assert_uint_eq(hash_multiset(elements, COUNT, sizeof *elements), input_hash);
    }
}

TEST(sort_with_keeps_permutation_under_inconsistent_comparator)
{
    for (size_t trial = 0; trial < test_trials(300); trial++) {
        size_t count = test_random_length(20000);
        size_t size = element_sizes[trial % COUNT_OF(element_sizes)];
        test_array elements = create_random_elements(count, size);
        uint64_t input_hash = hash_multiset(elements.view.data, count, size);
        fj_opts opts = get_random_opts(FJ_DESCENDING);
        EXPECT_OK(fj_sort_with(elements.view.data, count, size,
                               trial % 2 ? compare_randomly : compare_with_rare_errors, nullptr,
                               &opts));
        EXPECT(hash_multiset(elements.view.data, count, size) == input_hash,
               "%zu elements of %zu bytes are not a permutation of the input", count, size);
        test_free_array(&elements);
    }
    test_destroy_pools();
}

static int compare_and_count(const void *a, const void *b, void *comparison_count)
{
    ++*(atomic_size_t *)comparison_count;
    return compare_keys(a, b, &(size_t){4});
}

TEST(sort_with_makes_at_most_n_log_n_comparisons)
{
    enum { LOG_COUNT = 14, COUNT = 1 << LOG_COUNT };
    for (test_distribution data = 0; data < DATA_COUNT; data++) {
        test_array keys = create_keys(FJ_U32, COUNT, data);
        atomic_size_t comparison_count = 0;
        EXPECT_OK(
            fj_sort_with(keys.view.data, COUNT, 4, compare_and_count, &comparison_count, nullptr));
        ck_assert_uint_le(comparison_count, COUNT * (data == DATA_ASCENDING ? 5 : LOG_COUNT));
        test_free_array(&keys);
    }
}

TEST(sort_with_rejects_invalid_arguments)
{
    char bytes[2] = {2, 1};
    EXPECT_ERROR(fj_sort_with(bytes, 2, 1, nullptr, nullptr, nullptr), FJ_EINVAL,
                 "compare is NULL");
    EXPECT_ERROR(fj_sort_with(bytes, 2, 0, compare_randomly, nullptr, nullptr), FJ_EINVAL,
                 "size is 0, but must be at least 1");
    EXPECT_ERROR(fj_sort_with(nullptr, 2, 1, compare_randomly, nullptr, nullptr), FJ_EINVAL,
                 "base is NULL");
    EXPECT_ERROR(fj_sort_with(bytes, SIZE_MAX, 1, compare_randomly, nullptr, nullptr), FJ_EINVAL,
                 "PTRDIFF_MAX");
    ck_assert_int_eq(bytes[0], 2);
    EXPECT_OK(fj_sort_with(nullptr, 0, 1, compare_randomly, nullptr, nullptr));
}
