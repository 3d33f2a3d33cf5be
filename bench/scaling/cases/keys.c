/* Distinct keys, indexed copies, and operations on sorted arrays. */
#include "bench/scaling/case.h"

/* The output holds two arrays of `count` 64-bit elements. */
static void *get_second_output(const scaling_input *input)
{
    return (uint64_t *)input->output + input->count;
}

static int run_unique(const scaling_input *input)
{
    size_t unique_count;
    return fj_find_unique(KEYS(input), OUTPUT(input, uint32_t, input->count),
                          get_second_output(input), &unique_count, input->opts);
}

static int run_factorize(const scaling_input *input)
{
    size_t unique_count;
    return fj_factorize_keys(KEYS(input), OUTPUT(input, uint32_t, input->count),
                             FJ_ARRAY((uint32_t *)get_second_output(input), input->count),
                             &unique_count, input->opts);
}

static int run_aggregate(const scaling_input *input)
{
    size_t unique_count;
    fj_aggregate sum = {VALUES(input), FJ_SUM,
                        FJ_ARRAY((double *)get_second_output(input), input->count)};
    return fj_aggregate_by_key(KEYS(input), &sum, 1, OUTPUT(input, uint32_t, input->count),
                               &unique_count, input->opts);
}

static int run_gather(const scaling_input *input)
{
    return fj_gather_values(VALUES(input), KEYS(input), OUTPUT(input, double, input->count),
                            input->opts);
}

static int run_scatter(const scaling_input *input)
{
    return fj_scatter_values(VALUES(input), KEYS(input), OUTPUT(input, double, input->count),
                             input->opts);
}

static uint32_t *get_permutation(const scaling_input *input)
{
    return (uint32_t *)((double *)input->output + input->count);
}

/* A prime step above the count visits every index. */
static void make_permutation(const scaling_input *input)
{
    uint32_t *permutation = get_permutation(input);
    size_t step = 2654435761 % input->count;
    for (size_t position = 0, index = 0; position < input->count; position++) {
        permutation[position] = (uint32_t)index;
        index += step - (index + step >= input->count ? input->count : 0);
    }
}

static int run_permutation(const scaling_input *input)
{
    return fj_scatter_values(VALUES(input), FJ_ARRAY(get_permutation(input), input->count),
                             OUTPUT(input, double, input->count), input->opts);
}

/* Two ascending halves, which interleave at random. */
static void make_sorted_halves(const scaling_input *input)
{
    uint32_t *keys = input->output;
    for (size_t index = 0; index < input->count; index++)
        keys[index] = (uint32_t)(index % (input->count / 2) * 16) + input->keys[index] % 16;
}

static int run_search(const scaling_input *input)
{
    return fj_search_sorted(OUTPUT(input, uint32_t, 1000), KEYS(input),
                            FJ_ARRAY((uint32_t *)get_second_output(input), input->count),
                            input->opts);
}

static int run_merge(const scaling_input *input)
{
    size_t half = input->count / 2;
    return fj_merge_sorted(OUTPUT(input, uint32_t, half),
                           FJ_ARRAY((uint32_t *)input->output + half, half),
                           FJ_ARRAY((uint32_t *)get_second_output(input), 2 * half), input->opts);
}

const scaling_case keys_cases[] = {
    {"unique_1e4", run_unique, .key_limit = 10000},
    {"unique_1e6", run_unique, .key_limit = 1000000},
    {"factorize_1e4", run_factorize, .key_limit = 10000},
    {"aggregate_1e4", run_aggregate, .key_limit = 10000},
    {"gather", run_gather, .key_limit = 1000000},
    {"scatter", run_scatter, .key_limit = 1000000},
    {"scatter_permutation", run_permutation, .prepare = make_permutation,
     .is_data_independent = true},
    {"search_sorted", run_search, .key_limit = 16000, .prepare = make_sorted_halves,
     .is_data_independent = true},
    {"merge_sorted", run_merge, .prepare = make_sorted_halves, .is_data_independent = true},
    {},
};
