/* fj_sort against the oracle. */
#include <math.h>

#include "oracle.h"

TEST_TIERS(sort_matches_oracle_at_every_short_length)
{
    for (size_t count = 0; count <= 600; count++) {
        check_sort(create_keys_in_random_layout(FJ_I32, count, DATA_RANDOM_BITS), nullptr);
        check_sort(create_keys_in_random_layout(FJ_F64, count, DATA_RANDOM_BITS),
                   FJ_OPTS(.flags = FJ_DESCENDING));
    }
}

TEST_TIERS(short_sort_matches_oracle_for_every_type_and_distribution)
{
    for (fj_type type = FJ_I8; type <= FJ_F64; type++) {
        for (test_distribution data = 0; data < DATA_COUNT; data++) {
            for (size_t limit = 30; limit <= 30000; limit *= 10) {
                size_t count = limit / 30 + test_random_length(limit);
                check_sort(create_keys_in_random_layout(type, count, data),
                           FJ_OPTS(.flags = (unsigned)test_random() & FJ_DESCENDING));
            }
        }
    }
}

TEST_TIERS(parallel_sort_matches_oracle_for_every_distribution)
{
    for (test_distribution data = 0; data < DATA_COUNT; data++) {
        for (size_t trial = 0; trial < test_trials(2); trial++) {
            fj_opts opts = get_random_opts(FJ_DESCENDING);
            size_t count =
                (trial + data) % 2 ? 140000 + test_below(150000) : 8192 + test_random_length(60000);
            check_sort(create_keys_in_random_layout(test_random_type(), count, data), &opts);
        }
    }
    test_destroy_pools();
}

TEST_TIERS(sort_per_row_or_column_matches_oracle)
{
    for (int trial = 0; trial < 60; trial++) {
        bool is_per_row = trial % 2;
        size_t segment_count = trial < 2 ? 2 : test_random_length(300);
        size_t segment_length = trial < 2 ? 70000 : test_random_length(300);
        fj_opts opts = get_random_opts(FJ_DESCENDING);
        opts.flags |= is_per_row ? FJ_PER_ROW : FJ_PER_COLUMN;
        test_array keys = test_create_array(test_random_type(), segment_count, segment_length,
                                            test_random_layout());
        test_fill_view(&keys.view, test_random_distribution());
        test_array expected = test_clone_array(&keys);
        for (size_t i = 0; i < segment_count; i++) {
            fj_array segment = fj_view_get_row(expected.view, i);
            oracle_sort(&segment, opts.flags & FJ_DESCENDING);
        }
        EXPECT_OK(fj_sort(is_per_row ? keys.view : fj_view_transpose(keys.view), &opts));
        test_expect_same_bits(&keys.view, &expected.view);
        test_free_array(&expected);
        test_free_array(&keys);
    }
    test_destroy_pools();
}

static int ignore_progress(double, void *)
{
    return 0;
}

/* With a progress callback, one thread counts slices of 2^22 keys: of rows, or of columns. */
TEST_ROUNDS(counting_sort_with_progress_counts_every_slice, 2)
{
    size_t rows = round ? 2101 : 2, columns = round ? 4001 : 4200001;
    test_array keys = test_create_array(FJ_I8, rows, columns, LAYOUT_PADDED);
    for (size_t row = 0; row < rows; row++)
        test_fill_random(fj_view_get_row(keys.view, row).data, columns);
    test_array expected = test_clone_array(&keys);
    EXPECT_OK(fj_sort(expected.view, FJ_OPTS(.max_workers = 1)));
    EXPECT_OK(fj_sort(keys.view, FJ_OPTS(.max_workers = 1, .progress = ignore_progress)));
    EXPECT(memcmp(keys.memory, expected.memory, keys.memory_size) == 0,
           "the progress callback changed the result");
    test_free_array(&expected);
    test_free_array(&keys);
}

/* Sorts `input` alone and interspersed with zeros, which must follow the first `negative_count`
 * keys of `sorted`. */
static void expect_sorted_among_zeros(fj_array input, fj_array sorted, size_t negative_count)
{
    static const size_t zero_counts[] = {0, 1000, 100000};
    for (size_t trial = 0; trial < 2 * COUNT_OF(zero_counts); trial++) {
        size_t zero_count = zero_counts[trial / 2], count = input.columns + zero_count;
        test_array keys = test_create_array(input.type, 1, count, LAYOUT_CONTIGUOUS);
        test_array expected = test_clone_array(&keys);
        for (size_t i = 0; i < input.columns; i++) {
            test_set_bits(&keys.view, i * (count / input.columns), test_get_bits(&input, i));
            test_set_bits(&expected.view, i < negative_count ? i : i + zero_count,
                          test_get_bits(&sorted, i));
        }
        EXPECT_OK(fj_sort(keys.view, FJ_OPTS(.grain = trial % 2)));
        test_expect_same_bits(&keys.view, &expected.view);
        test_free_array(&expected);
        test_free_array(&keys);
    }
}

TEST_TIERS(sort_orders_nans_last_in_both_directions)
{
    double input[] = {5, NAN, 2, -NAN, 4};
    double ascending[] = {2, 4, 5, NAN, -NAN}, descending[] = {5, 4, 2, NAN, -NAN};
    fj_array keys = FJ_ARRAY(input, 5), expected = FJ_ARRAY(descending, 5);
    expect_sorted_among_zeros(keys, FJ_ARRAY(ascending, 5), 0);
    EXPECT_OK(fj_sort(keys, FJ_OPTS(.flags = FJ_DESCENDING)));
    test_expect_same_bits(&keys, &expected);
}

TEST_TIERS(sort_orders_negative_zero_before_positive_zero)
{
    float input[] = {0.0F, -0.0F, INFINITY, -INFINITY}, sorted[] = {-INFINITY, -0.0F, 0, INFINITY};
    expect_sorted_among_zeros(FJ_ARRAY(input, 4), FJ_ARRAY(sorted, 4), 2);
}

TEST_TIERS(sort_orders_minimum_integer_first)
{
    int32_t input[] = {3, -1, INT32_MIN, 0}, sorted[] = {INT32_MIN, -1, 0, 3};
    expect_sorted_among_zeros(FJ_ARRAY(input, 4), FJ_ARRAY(sorted, 4), 2);
}

TEST(sort_rejects_invalid_arguments)
{
    int32_t keys[] = {2, 1};
    EXPECT_ERROR(fj_sort(FJ_ARRAY((const int32_t *)keys, 2), nullptr), FJ_EINVAL, "read-only");
    EXPECT_ERROR(fj_sort(FJ_ARRAY((int32_t *)nullptr, 2), nullptr), FJ_EINVAL,
                 "fj_sort: keys is NULL");
    EXPECT_ERROR(fj_sort(FJ_STRIDED(keys, 2, 0), nullptr), FJ_EINVAL, "overlap");
    EXPECT_ERROR(fj_sort(FJ_ARRAY(keys, 2), FJ_OPTS(.flags = FJ_CLAMP)), FJ_EINVAL, "FJ_CLAMP");
    EXPECT(keys[0] == 2, "a rejected call modified keys");
    EXPECT_OK(fj_sort(FJ_ARRAY((int32_t *)nullptr, 0), nullptr));
}
