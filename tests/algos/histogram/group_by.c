/* fj_group_by() against a serial oracle in long double. */
#include <float.h>
#include <math.h>

#include "oracle.h"

static const fj_op operations[] = {FJ_SUM, FJ_MIN, FJ_MAX, FJ_MEAN, FJ_VAR_POP, FJ_VAR_SAMPLE};

typedef struct group_stats {
    long double count, sum, sum_of_squares, min, max;
} group_stats;

static long double get_expected_result(const group_stats *stats, fj_op op)
{
    if (op == FJ_SUM || isnan(stats->sum))
        return stats->sum;
    if (stats->count < (op == FJ_VAR_SAMPLE ? 2 : 1))
        return NAN;
    if (op == FJ_MIN || op == FJ_MAX)
        return op == FJ_MIN ? stats->min : stats->max;
    long double mean = stats->sum / stats->count;
    return op == FJ_MEAN ? mean
                         : (stats->sum_of_squares - stats->sum * mean) /
                               (stats->count - (op == FJ_VAR_SAMPLE));
}

static void check_groups(size_t length, size_t group_count, fj_op op, size_t trial)
{
    test_array keys = test_create_random_array(test_random_integer_type(), length),
               values = test_create_random_array(test_random_type(), length);
    bool has_integer_results = op <= FJ_MAX && !fj_type_is_float(values.view.type) && test_below(2);
    test_array results =
        test_create_random_array(has_integer_results ? FJ_I64 : FJ_F64, group_count);
    tabulated_bins bins = tabulate_bins(fj_bins_index(group_count));
    fill_around_edges(&keys.view, &bins);
    unsigned flags = (unsigned)test_random() & (FJ_CLAMP | FJ_DROP_OUTSIDE | FJ_SKIP_NAN |
                                                (op == FJ_SUM ? FJ_ACCUMULATE : 0));
    group_stats *groups = test_alloc(group_count, sizeof *groups);
    for (size_t i = 0; i < group_count; i++) {
        test_set_saturated(&results.view, i, -77);
        groups[i] = (group_stats){
            .sum = flags & FJ_ACCUMULATE ? -77 : 0, .min = INFINITY, .max = -INFINITY};
    }
    fj_outside outside = {};
    for (size_t i = 0; i < length; i++) {
        test_set_saturated(&values.view, i,
                           test_below(3000) ? (long double)test_below(80000) / 4 - 9000 : NAN);
        long double value = isnan(test_get_value(&values.view, i))
                                ? NAN
                                : fmaxl(test_get_value(&values.view, i), -9000);
        test_set_saturated(&values.view, i, value);
        ptrdiff_t key = find_bin(&bins, test_get_value(&keys.view, i), flags, &outside);
        if (key < 0 || (isnan(value) && (flags & FJ_SKIP_NAN)))
            continue;
        group_stats *stats = &groups[key];
        *stats = (group_stats){
            stats->count + 1, stats->sum + value, stats->sum_of_squares + value * value,
            value < stats->min ? value : stats->min, value > stats->max ? value : stats->max};
    }

    fj_opts opts = test_random_opts(flags);
    int status = fj_group_by(keys.view, values.view, op, results.view, &opts),
        expected_status = FJ_OK;
    for (size_t i = 0; i < group_count; i++) {
        long double expected = get_expected_result(&groups[i], op),
                    actual = test_get_value(&results.view, i);
        if (has_integer_results && isnan(expected))
            expected_status = FJ_EEMPTY, expected = -77;
        long double tolerance =
            op >= FJ_VAR_POP ? 1e-10 * (expected + 1) : fabsl(expected) * DBL_EPSILON;
        EXPECT(isnan(expected) ? isnan(actual) : fabsl(actual - expected) <= tolerance,
               "trial %zu: op %d returned %Lg for group %zu, expected %Lg", trial, op, actual, i,
               expected);
    }
    if (outside.below + outside.above && !(flags & (FJ_CLAMP | FJ_DROP_OUTSIDE)))
        expected_status = FJ_ERANGE;
    EXPECT(status == expected_status, "trial %zu returned %d, expected %d", trial, status,
           expected_status);
    test_free_array(&keys), test_free_array(&values), test_free_array(&results), free(bins.edges),
        free(groups);
}

TEST_TIERS(every_operation_matches_oracle)
{
    for (size_t trial = 0; trial < test_trials(300); trial++)
        check_groups(test_random_length(50000) - 1, test_random_length(2000), operations[trial % 6],
                     trial);
}

TEST_SLOW_ROUNDS(large_tables_of_groups_match_oracle, 6)
{
    check_groups(100000, 140000, operations[round], 0);
}

TEST(integer_sums_are_exact_or_return_eoverflow)
{
    int keys[] = {0, 0, 0, 1, 1};
    int64_t large = INT64_C(1) << 62, values[] = {INT64_MAX, INT64_MAX, INT64_MIN, large, large},
            sums[2];
    uint64_t unsigned_sums[2];
    fj_array groups = FJ_ARRAY(keys, 5), summands = FJ_ARRAY(values, 5);
    EXPECT_ERROR(fj_group_by(groups, summands, FJ_SUM, FJ_ARRAY(sums, 2), nullptr), FJ_EOVERFLOW,
                 "group 1 does not fit in i64");
    EXPECT_OK(fj_group_by(groups, summands, FJ_SUM, FJ_ARRAY(unsigned_sums, 2), nullptr));
    ck_assert(unsigned_sums[0] == INT64_MAX - 1 && unsigned_sums[1] == UINT64_C(1) << 63);
    EXPECT_OK(fj_group_by(groups, summands, FJ_SUM, FJ_ARRAY(sums, 2), FJ_OPTS(.flags = FJ_WRAP)));
    ck_assert(sums[0] == INT64_MAX - 1 && sums[1] == INT64_MIN);
}

TEST(min_and_max_preserve_every_bit)
{
    uint8_t keys[] = {0, 0, 1, 1};
    double zeros[] = {0.0, -0.0, -0.0, 0.0}, actual[2];
    EXPECT_OK(
        fj_group_by(FJ_ARRAY(keys, 4), FJ_ARRAY(zeros, 4), FJ_MIN, FJ_ARRAY(actual, 2), nullptr));
    ck_assert(signbit(actual[0]) && signbit(actual[1]));
    EXPECT_OK(
        fj_group_by(FJ_ARRAY(keys, 4), FJ_ARRAY(zeros, 4), FJ_MAX, FJ_ARRAY(actual, 2), nullptr));
    ck_assert(!signbit(actual[0]) && !signbit(actual[1]));
    uint64_t integers[] = {0, 0, UINT64_MAX, UINT64_MAX - 1}, maxima[2];
    EXPECT_OK(fj_group_by(FJ_ARRAY(keys, 4), FJ_ARRAY(integers, 4), FJ_MAX, FJ_ARRAY(maxima, 2),
                          nullptr));
    ck_assert(maxima[0] == 0 && maxima[1] == UINT64_MAX);
}

TEST(variance_is_accurate_for_large_mean)
{
    int key = 0;
    double floats[] = {1e9 + 1, 1e9 + 2, 1e9 + 3}, variance;
    int64_t integers[] = {INT64_MAX - 2, INT64_MAX - 1, INT64_MAX};
    for (int is_float = 0; is_float < 2; is_float++) {
        fj_array values = is_float ? FJ_ARRAY(floats, 3) : FJ_ARRAY(integers, 3);
        EXPECT_OK(fj_group_by(FJ_STRIDED(&key, 3, 0), values, FJ_VAR_SAMPLE, FJ_SCALAR(&variance),
                              nullptr));
        ck_assert(variance == 1);
        values.rows = 100000;
        EXPECT_OK(fj_group_by(FJ_STRIDED(&key, 300000, 0), values, FJ_VAR_POP, FJ_SCALAR(&variance),
                              nullptr));
        ck_assert_double_eq_tol(variance, 2.0 / 3, 1e-13);
    }
}

TEST(float_results_are_rounded_once)
{
    int keys[] = {0, 0, 0};
    float values[] = {0x1p24F, 1, 1}, results[2];
    EXPECT_OK(
        fj_group_by(FJ_ARRAY(keys, 3), FJ_ARRAY(values, 3), FJ_SUM, FJ_ARRAY(results, 2), nullptr));
    ck_assert(results[0] == 0x1p24F + 2 && results[1] == 0);
    EXPECT_OK(
        fj_group_by(FJ_ARRAY(keys, 3), FJ_ARRAY(keys, 3), FJ_MIN, FJ_ARRAY(results, 2), nullptr));
    ck_assert(results[0] == 0 && isnan(results[1]));
}

TEST(partitioned_groups_skip_nans)
{
    enum { GROUPS = 200000 };
    int *keys = test_alloc(GROUPS, sizeof *keys);
    double *values = test_alloc(GROUPS, sizeof *values), *results = test_alloc(GROUPS, 8);
    for (int i = 0; i < GROUPS; i++)
        keys[i] = i / 2, values[i] = i % 2 ? NAN : (double)i;
    fj_pool *pool = test_pool(8);
    EXPECT_OK(fj_group_by(FJ_ARRAY(keys, GROUPS), FJ_ARRAY(values, GROUPS), FJ_MAX,
                          FJ_ARRAY(results, GROUPS),
                          FJ_OPTS(.pool = pool, .grain = 1, .flags = FJ_SKIP_NAN)));
    for (int i = 0; i < GROUPS; i++)
        EXPECT(i < GROUPS / 2 ? results[i] == 2 * i : isnan(results[i]),
               "group %d differs from the oracle", i);
    fj_pool_destroy(pool);
    free(keys), free(values), free(results);
}

TEST(zero_groups_are_valid)
{
    int key = 0;
    fj_array empty = FJ_ARRAY((double *)nullptr, 0);
    EXPECT_OK(fj_group_by(FJ_ARRAY(&key, 0), empty, FJ_SUM, empty, nullptr));
    for (size_t length = 1; length <= 100000; length *= 10) {
        fj_array zeros = FJ_STRIDED(&key, length, 0);
        EXPECT_ERROR(fj_group_by(zeros, zeros, FJ_MEAN, empty, nullptr), FJ_ERANGE,
                     "outside [0, 0)");
    }
}

/* fj_reduce(), which has its own oracle, reduces a copy of each group. */
TEST_TIERS(products_indices_and_bitwise_results_match_reduce)
{
    static const fj_op ops[] = {FJ_PRODUCT, FJ_ARGMIN, FJ_ARGMAX,       FJ_AND,
                                FJ_OR,      FJ_XOR,    FJ_COUNT_NONZERO};
    for (size_t trial = 0; trial < test_trials(350); trial++) {
        fj_op op = ops[trial % COUNT_OF(ops)];
        bool is_bitwise = op >= FJ_AND && op <= FJ_XOR,
             is_index = op == FJ_ARGMIN || op == FJ_ARGMAX;
        size_t length = test_random_length(20000), group_count = test_random_length(40);
        fj_type type = is_bitwise ? test_random_integer_type() : test_random_type();
        test_array values = test_create_random_array(type, length);
        test_fill_view(&values.view, test_random_distribution());
        test_inject_non_finite(&values.view);
        bool is_float_product = op == FJ_PRODUCT && (fj_type_is_float(type) || trial % 3 == 0);
        for (size_t i = 0; is_float_product && i < length; i++) {
            /* Powers of two have exact products in any order. */
            int exponent = type == FJ_F64 ? (int)test_below(1201) - 600 : test_below(20) == 0;
            test_set_saturated(&values.view, i, ldexp(test_below(500) ? 1 : -1, exponent));
        }
        uint8_t *keys = test_alloc(length, 1);
        for (size_t i = 0; i < length; i++)
            keys[i] = (uint8_t)(test_random_length(group_count) - 1);
        fj_type result_type = is_float_product ? FJ_F64 : type == FJ_U64 ? FJ_U64 : FJ_I64;
        unsigned flags = (unsigned)test_random() & (FJ_SKIP_NAN | FJ_WRAP);
        uint64_t results[40] = {};
        fj_opts opts = test_random_opts(flags);
        int status = fj_group_by(FJ_ARRAY(keys, length), values.view, op,
                                 fj_array_of(results, group_count, result_type), &opts);

        int expected_status = FJ_OK;
        test_array members = test_create_array(type, 1, length, LAYOUT_CONTIGUOUS);
        size_t *indices = test_alloc(length, sizeof *indices);
        for (size_t group = 0; group < group_count; group++) {
            size_t count = 0;
            for (size_t i = 0; i < length; i++) {
                if (keys[i] == group) {
                    test_set_bits(&members.view, count, test_get_bits(&values.view, i));
                    indices[count++] = i;
                }
            }
            uint64_t expected = 0;
            int group_status =
                fj_reduce(fj_array_of(members.view.data, count, type), op,
                          fj_array_of(&expected, 1, result_type), FJ_OPTS(.flags = flags));
            expected_status = group_status ? group_status : expected_status;
            if (is_index && group_status == FJ_OK)
                expected = indices[expected];
            EXPECT(group_status == FJ_EOVERFLOW || results[group] == expected,
                   "trial %zu: op %d differs in group %zu", trial, op, group);
        }
        EXPECT(status == expected_status, "trial %zu returned %d, expected %d", trial, status,
               expected_status);
        test_free_array(&values), test_free_array(&members), free(keys), free(indices);
    }
}

/* Each value is an integer times 2^scale, so the exact sum is a 128-bit integer. The mean of a
 * power of two of them is also just a conversion of that integer. */
TEST(exact_sums_and_means_are_correctly_rounded)
{
    for (size_t trial = 0; trial < test_trials(120); trial++) {
        size_t group_count = test_random_length(300),
               group_length = (size_t)2 << test_below(group_count < 9 ? 12 : 6);
        size_t length = group_count * group_length + 1;
        bool is_mean = trial % 3 == 2;
        int scale = (int[]){is_mean ? -1000 : -1074, -50, 1023 - 100}[trial / 3 % 3];
        uint32_t *keys = test_alloc(length, sizeof *keys);
        double *values = test_alloc(length, sizeof *values), *results = test_alloc(group_count, 8);
        fj_i128 *sums = test_alloc(group_count, sizeof *sums);
        for (size_t i = 0; i + 1 < length; i++) {
            keys[i] = (uint32_t)(i % group_count);
            /* Few significant bits make ties, and negated partial sums cancel. */
            double term = test_below(4) == 0
                              ? fmax(fmin(-(double)sums[keys[i]], 0x1p100), -0x1p100)
                              : ldexp((double)test_below(7) - 3,
                                      (int)(test_below(2) ? test_below(99) : 53 * test_below(2)));
            values[i] = ldexp(term, scale);
            sums[keys[i]] += (fj_i128)term;
        }
        keys[length - 1] = UINT32_MAX;
        unsigned flags = FJ_EXACT | (!is_mean && test_below(2) ? FJ_ACCUMULATE : 0);
        for (size_t group = 0; group < group_count; group++) {
            results[group] = ldexp(1, scale);
            sums[group] += (flags & FJ_ACCUMULATE) != 0;
        }
        fj_opts opts = test_random_opts(flags);
        if (trial % 3 == 0) {
            fj_outside outside = {};
            EXPECT_OK(fj_histogram_weighted(FJ_ARRAY(keys, length), FJ_ARRAY(values, length),
                                            fj_bins_index(group_count), results, &outside, &opts));
            ck_assert_uint_eq(outside.above, 1);
        } else {
            EXPECT_ERROR(fj_group_by(FJ_ARRAY(keys, length), FJ_ARRAY(values, length),
                                     is_mean ? FJ_MEAN : FJ_SUM, FJ_ARRAY(results, group_count),
                                     &opts),
                         FJ_ERANGE, ": 1 elements");
        }
        for (size_t group = 0; group < group_count; group++) {
            double expected =
                ldexp((double)sums[group] / (is_mean ? (double)group_length : 1), scale);
            EXPECT(results[group] == expected, "trial %zu: group %zu is %a, expected %a", trial,
                   group, results[group], expected);
        }
        free(keys), free(values), free(results), free(sums);
    }
}

TEST(exact_results_are_rounded_once_for_every_type)
{
    int key = 0;
    fj_array keys = FJ_STRIDED(&key, 3, 0);
    const fj_opts *opts = FJ_OPTS(.flags = FJ_EXACT);
    float single;
    EXPECT_OK(fj_group_by(keys, FJ_ARRAY(((double[]){1, 0x1p-24, 0x1p-200}), 3), FJ_SUM,
                          FJ_SCALAR(&single), opts));
    ck_assert(single == 1 + 0x1p-23F);
    uint16_t half;
    EXPECT_OK(fj_group_by(keys, FJ_ARRAY(((double[]){3, 0x3p-11, 0x1p-200}), 3), FJ_MEAN,
                          fj_array_of(&half, 1, FJ_F16), opts));
    ck_assert_uint_eq(half, 0x3c01);
    int64_t integers[] = {INT64_MAX, 8, -INT64_MAX + 1};
    double result;
    EXPECT_OK(fj_histogram_weighted(keys, FJ_ARRAY(integers, 3), fj_bins_index(1), &result, nullptr,
                                    opts));
    ck_assert(result == 9);
    EXPECT_OK(fj_group_by(keys, FJ_ARRAY(integers, 3), FJ_MEAN, FJ_SCALAR(&result), opts));
    ck_assert(result == 3);
}
