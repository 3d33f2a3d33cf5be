/* fj_sort_segments against the oracle on each segment. */
#include "oracle.h"

static void check_sort_segments(fj_type type, size_t count, size_t max_length)
{
    size_t *starts = test_alloc(2 * count + 1, sizeof *starts), segment_count = 0;
    size_t end = count - test_below(count / 8 + 1);
    starts[0] = test_below(count / 8 + 1);
    for (; starts[segment_count] < end && segment_count < 2 * count; segment_count++) {
        size_t length = test_random_length(max_length + 1) - 1;
        starts[segment_count + 1] = FJ_MIN_OF(starts[segment_count] + length, end);
    }
    test_array offsets =
        test_create_random_array(test_below(2) ? FJ_I32 : FJ_U64, segment_count + 1);
    for (size_t i = 0; i <= segment_count; i++)
        test_set_bits(&offsets.view, i, starts[i]);
    test_array keys = create_keys_in_random_layout(type, count, test_random_distribution());
    test_array expected = test_copy_view(&keys.view, LAYOUT_CONTIGUOUS);
    fj_opts opts = get_random_opts(FJ_DESCENDING);
    EXPECT_OK(fj_sort_segments(keys.view, offsets.view, &opts));

    for (size_t i = 0; i < segment_count; i++) {
        fj_array segment =
            fj_array_of((char *)expected.view.data + starts[i] * fj_get_type_size(type),
                        starts[i + 1] - starts[i], type);
        oracle_sort(&segment, opts.flags & FJ_DESCENDING);
    }
    test_expect_same_bits(&keys.view, &expected.view);
    free(starts);
    test_free_array(&expected);
    test_free_array(&keys);
    test_free_array(&offsets);
}

TEST_TIERS(sort_segments_matches_oracle_for_every_type)
{
    for (fj_type type = FJ_I8; type <= FJ_F64; type++)
        for (size_t trial = 0; trial < test_trials(9); trial++)
            check_sort_segments(type, test_random_length(20000) - 1, test_random_length(5000));
    test_destroy_pools();
}

TEST(sort_segments_sorts_long_segments_among_short_ones)
{
    static const uint32_t offsets[] = {1, 3, 40000, 40000, 40007, 190000, 190001, 239999};
    for (unsigned thread_count = 1; thread_count <= 4; thread_count *= 4) {
        test_array keys = create_keys(FJ_I32, 240000, DATA_RANDOM_BITS),
                   expected = test_clone_array(&keys);
        fj_pool *pool = test_pool(thread_count);
        EXPECT_OK(fj_sort_segments(keys.view, FJ_ARRAY(offsets, COUNT_OF(offsets)),
                                   FJ_OPTS(.pool = pool, .grain = 4096)));
        for (size_t i = 1; i < COUNT_OF(offsets); i++) {
            fj_array segment = FJ_ARRAY((int32_t *)expected.view.data + offsets[i - 1],
                                        offsets[i] - offsets[i - 1]);
            oracle_sort(&segment, false);
        }
        test_expect_same_bits(&keys.view, &expected.view);
        EXPECT_OK(fj_pool_destroy(pool));
        test_free_array(&expected);
        test_free_array(&keys);
    }
}

TEST(sort_segments_rejects_invalid_offsets)
{
    int32_t keys[4] = {2, 1, 4, 4}, decreasing[3] = {0, 2, 1}, too_large[3] = {0, 2, 5};
    fj_array view = FJ_ARRAY(keys, 4);
    EXPECT_ERROR(fj_sort_segments(view, FJ_ARRAY(decreasing, 3), nullptr), FJ_EINVAL,
                 "offsets[2] (1)");
    EXPECT_ERROR(fj_sort_segments(view, FJ_ARRAY(too_large, 3), nullptr), FJ_EINVAL,
                 "offsets[2] (5)");
    EXPECT_ERROR(fj_sort_segments(view, FJ_ARRAY(keys + 2, 2), nullptr), FJ_EINVAL,
                 "keys overlaps offsets");
    ck_assert_int_eq(keys[0], 2);
}
