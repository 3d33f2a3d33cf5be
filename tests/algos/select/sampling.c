/* Selection by sampling: its fallback, and its memory use. */
#include "algos/select/sampling.h"
#include "selection_checks.h"

typedef enum { SAMPLE_BELOW, SAMPLE_ABOVE, SAMPLE_ALTERNATING, SAMPLE_BIAS_COUNT } sample_bias;

/* The sampled values lie outside the range of all others. */
static test_array create_biased_values(size_t count, sample_bias bias)
{
    test_array values = create_keys(FJ_F64, count, DATA_UNIFORM);
    size_t sample_count = fj_get_selection_sample_count(count, 1);
    for (size_t i = 0; i < sample_count; i++) {
        bool is_above = bias == SAMPLE_ALTERNATING ? i % 2 == 1 : bias == SAMPLE_ABOVE;
        size_t index = fj_get_sample_index(i, count / sample_count);
        ((double *)values.view.data)[index] += is_above ? 10 : -10;
    }
    return values;
}

TEST_ROUNDS(selection_tolerates_unrepresentative_sample, SAMPLE_BIAS_COUNT)
{
    sample_bias bias = (sample_bias)round;
    check_quantiles(create_biased_values(50000, bias), (double[]){0.5}, 1, FJ_OPTS(.flags = 0));
    check_top_k(create_biased_values(50000, bias), 2000, nullptr);
}

TEST(selection_allocates_less_than_half_of_input)
{
    enum { COUNT = 1000000 };
    static const test_distribution distributions[] = {
        DATA_UNIFORM,      DATA_NORMAL,          DATA_LOG_UNIFORM, DATA_ZIPF,
        DATA_FEW_DISTINCT, DATA_MANY_DUPLICATES, DATA_ALL_EQUAL};
    for (size_t i = 0; i < COUNT_OF(distributions); i++) {
        test_array values = create_keys(FJ_F64, COUNT, distributions[i]);
        uint32_t top[100];
        double median = 0.5;
        size_t initial_bytes = test_allocated_bytes();
        EXPECT_OK(fj_quantiles(values.view, &median, 1, &median,
                               FJ_OPTS(.max_workers = 1, .flags = FJ_SKIP_NAN)));
        EXPECT_OK(fj_top_k(values.view, FJ_ARRAY(top, 100), FJ_OPTS(.max_workers = 1)));
        ck_assert_uint_lt(test_allocated_bytes() - initial_bytes, COUNT * sizeof(double) / 2);
        test_free_array(&values);
    }
}
