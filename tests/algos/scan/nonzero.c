/* fj_find_nonzero() against a serial oracle, and its errors. */
#include <math.h>

#include "generators.h"

static void check_random_values(size_t count)
{
    fj_type type = test_random_type(), index_type = test_random_integer_type();
    test_array values = test_create_random_array(type, count);
    size_t period = test_random_length(count + 2), expected_count = 0;
    bool is_dense = test_below(2);
    for (size_t i = 0; i < count; i++) {
        uint64_t has_bit = (test_below(period) == 0) != is_dense;
        test_set_bits(&values.view, i, has_bit << test_below(8 * fj_get_type_size(type)));
        expected_count += test_get_value(&values.view, i) != 0;
    }
    size_t capacities[] = {count, expected_count, test_below(expected_count + 1)};
    test_array index = test_create_random_array(
        count > fj_get_integer_max(index_type) ? FJ_U32 : index_type, capacities[test_below(3)]);
    test_fill_view(&index.view, DATA_RANDOM_BITS);
    test_array expected = test_clone_array(&index);
    for (size_t i = 0, stored_count = 0; i < count && stored_count < index.count; i++)
        if (test_get_value(&values.view, i) != 0)
            test_set_bits(&expected.view, stored_count++, i);

    size_t index_count = SIZE_MAX;
    fj_opts opts = test_random_opts(0);
    int status = fj_find_nonzero(values.view, index.view, &index_count, &opts);
    EXPECT(status == (expected_count > index.count ? FJ_ERANGE : FJ_OK) &&
               index_count == expected_count && test_has_same_bits(&index.view, &expected.view),
           "%zu %s: status %d, count %zu, expected %zu", count, fj_type_name(type), status,
           index_count, expected_count);
    test_free_array(&values);
    test_free_array(&index);
    test_free_array(&expected);
}

TEST_TIERS(nonzero_indices_match_oracle)
{
    for (size_t i = 0; i < test_trials(600); i++)
        check_random_values(i % 200 ? test_random_length(4000) - 1 : 200000);
    test_destroy_pools();
}

TEST(nan_is_nonzero_and_negative_zero_is_zero)
{
    uint8_t index[4];
    size_t count;
    EXPECT_OK(fj_find_nonzero(FJ_ARRAY(((float[]){0, 2.5F, -0.0F, NAN}), 4), FJ_ARRAY(index, 4),
                              &count, nullptr));
    ck_assert(count == 2 && index[0] == 1 && index[1] == 3);
}

TEST(invalid_nonzero_arguments_are_rejected)
{
    int values[300] = {1, 1, 1};
    uint8_t index[2];
    size_t count = 77;
    fj_array out = FJ_ARRAY(index, 2), in = FJ_ARRAY(values, 256);
    EXPECT_ERROR(fj_find_nonzero(in, out, nullptr, nullptr), FJ_EINVAL, "index_count is NULL");
    EXPECT_ERROR(fj_find_nonzero(in, in, &count, nullptr), FJ_EINVAL, "index overlaps values");
    EXPECT_ERROR(fj_find_nonzero(FJ_ARRAY(values, 257), out, &count, nullptr), FJ_EINVAL,
                 "maximum (255)");
    EXPECT_ERROR(fj_find_nonzero(in, FJ_SCALAR(&(float){}), &count, nullptr), FJ_EINVAL,
                 "index has type f32");
    ck_assert_uint_eq(count, 77);
    EXPECT_ERROR(fj_find_nonzero(in, out, &count, nullptr), FJ_ERANGE, "values has 3 nonzero");
}
