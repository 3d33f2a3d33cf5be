/* Unique, factorize and aggregate, against a stable argsort. */
#include <math.h>

#include "algos/keys/dictionary.h"
#include "tests/algos/sort/oracle.h"

typedef struct key_oracle {
    size_t unique_count;
    size_t *first_indices; /* by code */
    uint64_t *counts;      /* by code */
    uint32_t *codes;       /* by element */
} key_oracle;

static key_oracle create_oracle(const test_array *keys)
{
    size_t count = keys->count, *order = oracle_argsort(&keys->view, false);
    key_oracle oracle = {0, test_alloc(count + 1, sizeof(size_t)),
                         test_alloc(count + 1, sizeof(uint64_t)),
                         test_alloc(count + 1, sizeof(uint32_t))};
    long double previous = 0;
    for (size_t i = 0; i < count; i++) {
        long double key = test_get_value(&keys->view, order[i]);
        if (i == 0 || (isnan(key) ? !isnan(previous) : key != previous))
            oracle.first_indices[oracle.unique_count++] = order[i];
        oracle.counts[oracle.unique_count - 1]++;
        oracle.codes[order[i]] = (uint32_t)oracle.unique_count - 1;
        previous = key;
    }
    free(order);
    return oracle;
}

static void free_oracle(key_oracle *oracle)
{
    free(oracle->first_indices), free(oracle->counts), free(oracle->codes);
}

static test_array create_random_keys(size_t max_count)
{
    test_array keys = create_keys_in_random_layout(
        test_random_type(), test_random_length(max_count) - 1, test_random_distribution());
    test_inject_non_finite(&keys.view);
    return keys;
}

static void expect_uniques(const test_array *uniques, size_t unique_count, const test_array *keys,
                           const key_oracle *oracle)
{
    EXPECT(unique_count == oracle->unique_count, "%zu keys, not %zu", unique_count,
           oracle->unique_count);
    for (size_t code = 0; code < uniques->count; code++)
        EXPECT(
            test_get_bits(&uniques->view, code) ==
                (code < unique_count ? test_get_bits(&keys->view, oracle->first_indices[code]) : 0),
            "unique key %zu of type %s", code, fj_type_name(keys->view.type));
}

static void check_unique_and_factorize(const test_array *keys, fj_opts opts)
{
    key_oracle oracle = create_oracle(keys);
    size_t capacity = oracle.unique_count + test_below(3), unique_count;
    test_array uniques = test_create_random_array(keys->view.type, capacity);
    uint64_t *counts = test_alloc(capacity + 1, sizeof *counts);
    EXPECT_OK(fj_find_unique(keys->view, uniques.view, counts, &unique_count, &opts));
    expect_uniques(&uniques, unique_count, keys, &oracle);
    EXPECT(memcmp(counts, oracle.counts, unique_count * sizeof *counts) == 0, "wrong counts");
    free(counts);
    test_free_array(&uniques);

    uniques = test_create_random_array(keys->view.type, capacity);
    test_array codes = test_create_random_array(unique_count <= 256 ? FJ_U8 : FJ_I32, keys->count);
    EXPECT_OK(fj_factorize_keys(keys->view, codes.view, uniques.view, &unique_count, &opts));
    expect_uniques(&uniques, unique_count, keys, &oracle);
    for (size_t i = 0; i < keys->count; i++)
        EXPECT(test_get_bits(&codes.view, i) == oracle.codes[i], "code %zu", i);
    test_free_array(&codes), test_free_array(&uniques), free_oracle(&oracle);
}

TEST_TIERS(unique_and_factorize_match_a_stable_sort)
{
    for (size_t trial = 0; trial < test_trials(120); trial++) {
        test_array keys = create_random_keys(trial % 12 ? 5000 : 300000);
        check_unique_and_factorize(&keys, test_random_opts(0));
        test_free_array(&keys);
    }
    test_destroy_pools();
}

TEST(keys_with_one_hash_value_are_handled_beyond_the_probe_limit)
{
    enum { DISTINCT_COUNT = 4 * FJ_MAX_PROBE_COUNT };
    test_array keys = test_create_array(FJ_I64, 1, 20 * DISTINCT_COUNT, LAYOUT_CONTIGUOUS);
    for (int64_t key = 0, found_count = 0; found_count < DISTINCT_COUNT; key++)
        if (fj_hash_key(key, 12) == 0)
            test_set_bits(&keys.view, (size_t)found_count++, (uint64_t)key);
    for (size_t i = DISTINCT_COUNT; i < keys.count; i++)
        test_set_bits(&keys.view, i, test_get_bits(&keys.view, test_below(DISTINCT_COUNT)));
    check_unique_and_factorize(&keys, test_random_opts(0));
    test_free_array(&keys);
    test_destroy_pools();
}

/* The distance between two keys crosses the capacity of the direct-address table. */
TEST(key_ranges_of_every_width_match_a_stable_sort)
{
    for (int64_t range = 1; range < 1200; range++) {
        test_array keys = test_create_array(FJ_I64, 1, 40, LAYOUT_CONTIGUOUS);
        for (size_t i = 0; i < keys.count; i++)
            test_set_bits(&keys.view, i, (uint64_t)(i % 3 ? range - 500 : -500));
        check_unique_and_factorize(&keys, (fj_opts){});
        test_free_array(&keys);
    }
}

enum { LONG_KEY_COUNT = 300000 };

/* Each selects one path for an input that is long enough to be sampled. */
static const struct key_mixture {
    size_t common_key_count;
    unsigned rare_percent, heavy_percent, thread_count;
} mixtures[] = {
    {5000, 0, 50, 4},  /* one key is half the input */
    {20000, 0, 0, 1},  /* a table beyond the L2 cache */
    {30000, 0, 0, 4},  /* partitioning */
    {20000, 0, 50, 4}, /* partitioning, with one large partition */
    {1000, 10, 0, 1},  /* the estimate is low, so the table spills */
    {1000, 40, 0, 2},  /* the spills would overflow, so the keys are sorted */
};

/* The order key 0 is among the common ones. Rare ones occur once. */
static test_array create_key_mixture(const struct key_mixture *mixture)
{
    test_array keys = test_create_array(FJ_U64, 1, LONG_KEY_COUNT, LAYOUT_CONTIGUOUS);
    for (size_t i = 0; i < keys.count; i++) {
        size_t percent = test_below(100), number = test_below(mixture->common_key_count);
        if (percent < mixture->rare_percent + mixture->heavy_percent)
            number = percent < mixture->rare_percent ? mixture->common_key_count + i : 7;
        test_set_bits(&keys.view, i, number * UINT64_C(0xd6e8feb86659fd93) ^ UINT64_C(1) << 63);
    }
    return keys;
}

TEST_ROUNDS(long_inputs_match_a_stable_sort_on_each_path, COUNT_OF(mixtures))
{
    test_array keys = create_key_mixture(&mixtures[round]);
    fj_opts opts = {.pool = test_pool(mixtures[round].thread_count),
                    .max_workers = mixtures[round].thread_count};
    check_unique_and_factorize(&keys, opts);
    EXPECT_OK(fj_pool_destroy(opts.pool));
    test_free_array(&keys);
}

TEST_ROUNDS(each_failed_allocation_of_a_long_input_returns_enomem, 2)
{
    static uint64_t uniques[LONG_KEY_COUNT], counts[LONG_KEY_COUNT];
    test_array keys = create_key_mixture(&(struct key_mixture){round ? 40000 : 100});
    size_t expected_count, count;
    fj_array out = FJ_ARRAY(uniques, LONG_KEY_COUNT);
    EXPECT_OK(fj_find_unique(keys.view, out, counts, &expected_count, FJ_OPTS(.max_workers = 1)));
    bool has_failed = true;
    for (size_t success_count = 0; has_failed; success_count++) {
        test_fail_allocation(success_count, false);
        int status = fj_find_unique(keys.view, out, counts, &count, FJ_OPTS(.max_workers = 1));
        has_failed = test_restore_allocation();
        EXPECT(status == FJ_OK ? count == expected_count : status == FJ_ENOMEM && has_failed,
               "status %d after %zu allocations", status, success_count);
        EXPECT(!status || strstr(fj_last_error(), "fj_find_unique:"), "%s", fj_last_error());
    }
    test_free_array(&keys);
}

TEST_TIERS(aggregates_match_group_by_on_the_codes)
{
    static const fj_op ops[] = {FJ_SUM, FJ_MIN, FJ_MEAN, FJ_VAR_SAMPLE, FJ_ARGMAX};
    for (size_t trial = 0; trial < test_trials(45); trial++) {
        test_array keys = create_random_keys(trial % 12 ? 5000 : 100000);
        key_oracle oracle = create_oracle(&keys);
        size_t capacity = oracle.unique_count + test_below(3), unique_count;
        test_array values = create_keys_in_random_layout(test_random_type(), keys.count,
                                                         test_random_finite_distribution());
        test_array uniques = test_create_random_array(keys.view.type, capacity);
        test_array results[COUNT_OF(ops)];
        fj_aggregate aggregates[COUNT_OF(ops)];
        for (size_t k = 0; k < COUNT_OF(ops); k++) {
            results[k] = test_create_random_array(FJ_F64, capacity);
            aggregates[k] = (fj_aggregate){values.view, ops[k], results[k].view};
        }
        fj_opts opts = test_random_opts(0);
        EXPECT_OK(fj_aggregate_by_key(keys.view, aggregates, COUNT_OF(ops), uniques.view,
                                      &unique_count, &opts));
        expect_uniques(&uniques, unique_count, &keys, &oracle);
        for (size_t k = 0; k < COUNT_OF(ops); k++) {
            test_array expected = test_create_array(FJ_F64, 1, capacity, LAYOUT_CONTIGUOUS);
            EXPECT_OK(fj_group_by(FJ_ARRAY(oracle.codes, keys.count), values.view, ops[k],
                                  fj_array_of(expected.view.data, unique_count, FJ_F64), nullptr));
            test_expect_same_bits(&results[k].view, &expected.view);
            test_free_array(&expected), test_free_array(&results[k]);
        }
        test_free_array(&keys), test_free_array(&values), test_free_array(&uniques);
        free_oracle(&oracle);
    }
    test_destroy_pools();
}

TEST(a_short_output_reports_the_required_length_and_stays_unchanged)
{
    int16_t keys[300], uniques[300] = {};
    uint8_t codes[300] = {};
    int64_t sums[300] = {};
    size_t count = 0;
    for (size_t i = 0; i < 300; i++)
        keys[i] = (int16_t)(300 - i);
    fj_array view = FJ_ARRAY(keys, 300), out = FJ_ARRAY(uniques, 300);
    EXPECT_ERROR(fj_find_unique(view, FJ_ARRAY(uniques, 299), nullptr, &count, nullptr), FJ_ERANGE,
                 "uniques has 299 elements");
    ck_assert_uint_eq(count, 300);
    EXPECT_ERROR(fj_factorize_keys(view, FJ_ARRAY(codes, 300), out, &count, nullptr), FJ_EOVERFLOW,
                 "codes has type u8");
    fj_aggregate sum = {view, FJ_SUM, FJ_ARRAY(sums, 2)};
    EXPECT_ERROR(fj_aggregate_by_key(view, &sum, 1, out, &count, nullptr), FJ_ERANGE,
                 "aggregates[0].results has 2");
    ck_assert(uniques[0] == 0 && codes[0] == 0 && sums[0] == 0);

    sum.op = FJ_MEAN;
    EXPECT_ERROR(fj_aggregate_by_key(view, &sum, 1, out, &count, nullptr), FJ_EINVAL,
                 "aggregates[0].results has type i64");
    EXPECT_ERROR(fj_find_unique(view, FJ_ARRAY(sums, 300), nullptr, &count, nullptr), FJ_EINVAL,
                 "uniques has type i64");
    EXPECT_ERROR(fj_find_unique(view, view, nullptr, &count, nullptr), FJ_EINVAL, "overlaps keys");

    fj_aggregate both[] = {{view, FJ_SUM, FJ_ARRAY(codes, 300)},
                           {view, FJ_MAX, FJ_ARRAY(sums, 300)}};
    EXPECT_ERROR(fj_aggregate_by_key(view, both, 2, out, &count, nullptr), FJ_EOVERFLOW,
                 "aggregates[0]");
    ck_assert_int_eq(sums[299], 300);
}

TEST_ROUNDS(each_failed_allocation_returns_enomem, 2)
{
    enum { COUNT = 20000 };
    static double keys[COUNT], uniques[COUNT], sums[COUNT];
    size_t distinct_count = round ? COUNT : 100, count;
    for (size_t i = 0; i < COUNT; i++)
        keys[i] = (double)(i * 7919 % distinct_count);
    fj_aggregate sum = {FJ_ARRAY(keys, COUNT), FJ_SUM, FJ_ARRAY(sums, COUNT)};
    bool has_failed = true;
    for (size_t success_count = 0; has_failed; success_count++) {
        sums[3] = 0;
        test_fail_allocation(success_count, false);
        int status = fj_aggregate_by_key(sum.values, &sum, 1, FJ_ARRAY(uniques, COUNT), &count,
                                         FJ_OPTS(.max_workers = 1));
        has_failed = test_restore_allocation();
        EXPECT(status == FJ_OK ? count == distinct_count && sums[3] * (double)count == 3.0 * COUNT
                               : status == FJ_ENOMEM && has_failed,
               "status %d after %zu allocations", status, success_count);
        EXPECT(!status || strstr(fj_last_error(), "fj_aggregate_by_key:"), "%s", fj_last_error());
    }
}
