/* Gather, scatter, search and merge, against serial oracles. */
#include <math.h>

#include "tests/algos/sort/oracle.h"

static test_array create_values(fj_type type, size_t count)
{
    return create_keys_in_random_layout(type, count, test_random_distribution());
}

/* Often 0, and sometimes long enough for several threads and rounds. */
static size_t get_random_count(void)
{
    return test_random_length(test_below(16) ? 5000 : 300000) - 1;
}

/* Indices below `limit`, and sometimes mostly equal. */
static test_array create_indices(size_t count, size_t limit)
{
    fj_type type = test_random_integer_type();
    test_array index = test_create_random_array(type, count);
    size_t bound = (size_t)FJ_MIN_OF((uint64_t)limit - 1, fj_get_integer_max(type)) + 1;
    bool is_skewed = test_below(3) == 0;
    for (size_t i = 0; i < count; i++)
        test_set_bits(&index.view, i, is_skewed && test_below(2) ? bound / 2 : test_below(bound));
    return index;
}

TEST_TIERS(gather_matches_indexed_loads)
{
    for (size_t trial = 0; trial < test_trials(90); trial++) {
        test_array values = create_values(test_random_type(), get_random_count() + 1);
        test_array index = create_indices(get_random_count(), values.count);
        test_array out = test_create_random_array(values.view.type, index.count);
        fj_opts opts = test_random_opts(0);
        EXPECT_OK(fj_gather_values(values.view, index.view, out.view, &opts));
        for (size_t i = 0; i < index.count; i++)
            EXPECT(test_get_bits(&out.view, i) ==
                       test_get_bits(&values.view, test_get_bits(&index.view, i)),
                   "trial %zu, element %zu", trial, i);
        test_free_array(&values), test_free_array(&index), test_free_array(&out);
    }
    test_destroy_pools();
}

static void check_scatter(size_t count, size_t out_count, fj_opts opts)
{
    test_array out = create_values(test_random_type(), out_count);
    test_array values = create_values(out.view.type, count);
    test_array index = create_indices(count, out_count);
    test_array expected = test_clone_array(&out);
    for (size_t i = 0; i < count; i++)
        test_set_bits(&expected.view, test_get_bits(&index.view, i),
                      test_get_bits(&values.view, i));
    EXPECT_OK(fj_scatter_values(values.view, index.view, out.view, &opts));
    test_expect_same_bits(&out.view, &expected.view);
    test_free_array(&values), test_free_array(&index);
    test_free_array(&out), test_free_array(&expected);
}

TEST_TIERS(scatter_stores_the_later_value_of_each_index)
{
    for (size_t trial = 0; trial < test_trials(90); trial++)
        check_scatter(get_random_count(), get_random_count() + 1, test_random_opts(0));
    test_destroy_pools();
}

TEST(scatter_on_many_threads_partitions_in_several_rounds)
{
    fj_pool *pool = test_pool(12);
    for (size_t trial = 0; trial < test_trials(8); trial++)
        check_scatter(300001, 20000 + test_below(400000), (fj_opts){.pool = pool, .grain = 1024});
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(scatter_of_repeated_indices_on_many_threads_stores_the_later_value)
{
    fj_pool *pool = test_pool(12);
    for (size_t out_count = 1; out_count <= 10000; out_count *= 10)
        check_scatter(300001, out_count, (fj_opts){.pool = pool, .grain = 1024});
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(scatter_of_repeated_indices_leaves_other_targets_unchanged)
{
    enum { COUNT = 1 << 22, TARGET_COUNT = COUNT / 16 };
    static uint32_t index[COUNT], values[COUNT];
    static uint32_t out[TARGET_COUNT], expected[TARGET_COUNT];
    for (uint32_t i = 0; i < COUNT; i++) {
        index[i] = 2 * (uint32_t)test_below(TARGET_COUNT / 2);
        expected[index[i]] = values[i] = i + 1;
    }
    fj_pool *pool = test_pool(12);
    EXPECT_OK(fj_scatter_values(FJ_ARRAY(values, COUNT), FJ_ARRAY(index, COUNT),
                                FJ_ARRAY(out, TARGET_COUNT), FJ_OPTS(.pool = pool)));
    ck_assert_int_eq(memcmp(out, expected, sizeof out), 0);
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(scatter_into_a_large_array_stores_the_later_value_on_two_threads)
{
    fj_pool *pool = test_pool(2);
    for (size_t trial = 0; trial < test_trials(4); trial++)
        check_scatter(40000, 1200000, (fj_opts){.pool = pool, .grain = trial % 2 ? 0 : 1024});
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(an_index_out_of_range_is_named_and_nothing_is_written)
{
    enum { COUNT = 50000 };
    static int64_t index[COUNT];
    static float values[COUNT] = {1}, out[COUNT];
    const int64_t invalid_indices[] = {COUNT, -1, INT64_MIN, INT64_MAX};
    const fj_opts *opts = FJ_OPTS(.pool = test_pool(4), .grain = 1000);
    for (size_t k = 0; k < COUNT_OF(invalid_indices); k++) {
        index[40001] = index[49999] = invalid_indices[k];
        EXPECT_ERROR(fj_gather_values(FJ_ARRAY(values, COUNT), FJ_ARRAY(index, COUNT),
                                      FJ_ARRAY(out, COUNT), opts),
                     FJ_ERANGE, "index[40001] is");
        EXPECT_ERROR(fj_scatter_values(FJ_ARRAY(values, COUNT), FJ_ARRAY(index, COUNT),
                                       FJ_ARRAY(out, COUNT), opts),
                     FJ_ERANGE, "out has 50000 elements");
        ck_assert_float_eq(out[0] + out[1], 0);
    }
    EXPECT_ERROR(fj_gather_values(FJ_ARRAY(values, 0), FJ_ARRAY(index, 1), FJ_ARRAY(out, 1), opts),
                 FJ_ERANGE, "index[0] is 0, but values has 0");
    const int8_t narrow_index[] = {127, -128};
    EXPECT_ERROR(fj_gather_values(FJ_ARRAY(values, COUNT), FJ_ARRAY(narrow_index, 2),
                                  FJ_ARRAY(out, 2), opts),
                 FJ_ERANGE, "index[1] is -128");
    EXPECT_OK(fj_pool_destroy(opts->pool));
}

/* The order of fj_argsort(). */
static bool is_less(long double a, long double b)
{
    return a < b || (isnan(b) && !isnan(a));
}

TEST_TIERS(search_finds_each_lower_and_upper_bound)
{
    for (size_t trial = 0; trial < test_trials(120); trial++) {
        test_array sorted = create_values(test_random_type(), test_random_length(3000) - 1);
        test_inject_non_finite(&sorted.view);
        oracle_sort(&sorted.view, false);
        test_array queries = create_values(sorted.view.type, test_random_length(3000) - 1);
        for (size_t i = 0; sorted.count != 0 && i < queries.count; i += 2)
            test_set_bits(&queries.view, i, test_get_bits(&sorted.view, test_below(sorted.count)));
        if (trial % 3 == 0)
            oracle_sort(&queries.view, false);
        test_array index = test_create_random_array(trial % 2 ? FJ_I16 : FJ_U64, queries.count);
        fj_opts opts = get_random_opts(FJ_UPPER_BOUND);
        EXPECT_OK(fj_search_sorted(sorted.view, queries.view, index.view, &opts));
        for (size_t i = 0; i < queries.count; i++) {
            size_t bound = test_get_bits(&index.view, i);
            long double query = test_get_value(&queries.view, i);
            EXPECT(bound <= sorted.count, "the bound is %zu", bound);
            for (size_t k = bound - (bound != 0); k <= bound && k < sorted.count; k++) {
                long double element = test_get_value(&sorted.view, k);
                bool precedes = opts.flags ? !is_less(query, element) : is_less(element, query);
                EXPECT(precedes == (k < bound), "trial %zu, query %zu", trial, i);
            }
        }
        test_free_array(&sorted), test_free_array(&queries), test_free_array(&index);
    }
    test_destroy_pools();
}

TEST(search_handles_the_extreme_keys)
{
    const int64_t sorted[] = {INT64_MIN, INT64_MIN, 0, INT64_MAX},
                  queries[] = {INT64_MIN, INT64_MAX};
    uint8_t lower[2], upper[2];
    EXPECT_OK(
        fj_search_sorted(FJ_ARRAY(sorted, 4), FJ_ARRAY(queries, 2), FJ_ARRAY(lower, 2), nullptr));
    EXPECT_OK(fj_search_sorted(FJ_ARRAY(sorted, 4), FJ_ARRAY(queries, 2), FJ_ARRAY(upper, 2),
                               FJ_OPTS(.flags = FJ_UPPER_BOUND)));
    ck_assert(lower[0] == 0 && lower[1] == 3 && upper[0] == 2 && upper[1] == 4);
}

TEST(search_treats_zeros_as_equal_and_nans_as_highest)
{
    const double sorted[] = {-INFINITY, -0x1p-1074, 0.0, -0.0, INFINITY, -NAN, NAN};
    const uint8_t expected[2][7] = {{0, 1, 2, 2, 4, 5, 5}, {1, 2, 4, 4, 5, 7, 7}};
    for (size_t is_upper = 0; is_upper < 2; is_upper++) {
        uint8_t bounds[7];
        EXPECT_OK(fj_search_sorted(FJ_ARRAY(sorted, 7), FJ_ARRAY(sorted, 7), FJ_ARRAY(bounds, 7),
                                   FJ_OPTS(.flags = is_upper ? FJ_UPPER_BOUND : 0)));
        ck_assert_mem_eq(bounds, expected[is_upper], sizeof bounds);
    }
}

TEST_TIERS(merge_is_stable_and_permutes_even_unsorted_input)
{
    for (size_t trial = 0; trial < test_trials(3000); trial++) {
        fj_type type = test_random_type();
        bool is_long = trial % 31 == 0;
        bool is_sorted = trial % 3 != 0, is_contiguous = is_long && trial % 4 == 0;
        test_distribution distribution = test_random_distribution();
        test_array inputs[2];
        for (size_t side = 0; side < 2; side++) {
            inputs[side] = is_contiguous ? create_keys(type, 5000 + test_below(10000), distribution)
                                         : create_keys_in_random_layout(
                                               type, test_random_length(is_long ? 20000 : 100) - 1,
                                               distribution);
            test_inject_non_finite(&inputs[side].view);
            if (is_sorted)
                oracle_sort(&inputs[side].view, false);
        }
        size_t count = inputs[0].count + inputs[1].count;
        test_array out = is_contiguous ? test_create_array(type, 1, count, LAYOUT_CONTIGUOUS)
                                       : test_create_random_array(type, count);
        test_array both = test_create_array(type, 1, count, LAYOUT_CONTIGUOUS);
        for (size_t i = 0; i < count; i++) {
            size_t side = i >= inputs[0].count;
            test_set_bits(&both.view, i,
                          test_get_bits(&inputs[side].view, i - side * inputs[0].count));
        }
        fj_opts opts = test_random_opts(0);
        EXPECT_OK(fj_merge_sorted(inputs[0].view, inputs[1].view, out.view, &opts));
        if (!is_sorted) {
            oracle_sort(&out.view, false);
            oracle_sort(&both.view, false);
        }
        size_t *order = oracle_argsort(&both.view, false);
        for (size_t i = 0; i < count; i++)
            EXPECT(test_get_bits(&out.view, i) == test_get_bits(&both.view, order[i]),
                   "trial %zu, element %zu", trial, i);
        free(order);
        test_free_array(&inputs[0]), test_free_array(&inputs[1]);
        test_free_array(&out), test_free_array(&both);
    }
    test_destroy_pools();
}

TEST(invalid_arguments_are_named)
{
    static int32_t integers[300], other[600];
    float floats[4] = {};
    uint8_t bytes[4] = {};
    fj_array four = FJ_ARRAY(integers, 4), out = FJ_ARRAY(other, 4);
    EXPECT_ERROR(fj_gather_values(four, FJ_ARRAY(floats, 4), out, nullptr), FJ_EINVAL,
                 "index has type f32");
    EXPECT_ERROR(fj_gather_values(FJ_ARRAY(floats, 4), four, out, nullptr), FJ_EINVAL,
                 "out has type i32");
    EXPECT_ERROR(fj_scatter_values(four, FJ_ARRAY(bytes, 3), out, nullptr), FJ_EINVAL,
                 "the lengths differ");
    EXPECT_ERROR(fj_scatter_values(four, FJ_ARRAY(bytes, 4), four, nullptr), FJ_EINVAL,
                 "out overlaps values");
    EXPECT_ERROR(fj_search_sorted(FJ_ARRAY(integers, 300), out, FJ_ARRAY(bytes, 4), nullptr),
                 FJ_EINVAL, "maximum (255)");
    EXPECT_ERROR(fj_search_sorted(four, FJ_ARRAY(floats, 4), out, nullptr), FJ_EINVAL,
                 "queries has type f32");
    EXPECT_ERROR(fj_merge_sorted(four, four, out, nullptr), FJ_EINVAL, "left and right have 8");
}
