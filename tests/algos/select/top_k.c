/* fj_top_k against a descending argsort. */
#include "selection_checks.h"

void check_top_k(test_array values, size_t k, const fj_opts *opts)
{
    test_array input = test_clone_array(&values);
    uint32_t *index = test_alloc(k, sizeof *index);
    EXPECT_OK(fj_top_k(values.view, FJ_ARRAY(index, k), opts));
    size_t *expected = oracle_argsort(&input.view, true);
    for (size_t i = 0; i < k; i++)
        EXPECT(index[i] == expected[i],
               "index[%zu] of the top %zu of %zu %s values is %u, expected %zu", i, k, values.count,
               fj_type_name(values.view.type), index[i], expected[i]);
    test_expect_same_bits(&values.view, &input.view);
    free(expected);
    free(index);
    test_free_array(&input);
    test_free_array(&values);
}

TEST_TIERS(top_k_matches_oracle_for_every_type_and_distribution)
{
    for (fj_type type = FJ_I8; type <= FJ_F64; type++) {
        for (test_distribution data = 0; data < DATA_COUNT; data++) {
            size_t count = get_random_selection_length(), k = test_random_length(count + 1) - 1;
            fj_opts opts = test_random_opts(0);
            check_top_k(create_keys_in_random_layout(type, count, data), k, &opts);
        }
    }
    test_destroy_pools();
}

TEST(top_k_rejects_invalid_index)
{
    double values[300] = {};
    uint8_t index[3];
    EXPECT_ERROR(fj_top_k(FJ_ARRAY(values, 300), FJ_ARRAY(index, 3), nullptr), FJ_EINVAL,
                 "maximum (255) is below the last index of values (299)");
    EXPECT_ERROR(fj_top_k(FJ_ARRAY(values, 2), FJ_ARRAY(index, 3), nullptr), FJ_EINVAL,
                 "the length of index (3) exceeds the length of values (2)");
}
