/* Sorts. */
#include "bench/scaling/case.h"

typedef struct record {
    uint32_t key, payload[3];
} record;

static int run_sort(const scaling_input *input)
{
    return fj_sort(OUTPUT(input, uint32_t, input->count), input->opts);
}

static int run_sort_doubles(const scaling_input *input)
{
    return fj_sort(OUTPUT(input, double, input->count), input->opts);
}

static int run_argsort(const scaling_input *input)
{
    return fj_argsort(KEYS(input), OUTPUT(input, uint32_t, input->count), input->opts);
}

static int run_sort_pairs(const scaling_input *input)
{
    return fj_sort_pairs(OUTPUT(input, uint32_t, input->count),
                         (uint32_t *)input->output + input->count, sizeof(uint32_t), input->opts);
}

static void make_records(const scaling_input *input)
{
    record *records = input->output;
    for (size_t index = 0; index < input->count; index++)
        records[index] = (record){input->keys[index]};
}

static int run_sort_records(const scaling_input *input)
{
    record *records = input->output;
    return fj_sort_records(records, sizeof *records, FJ_FIELD(records, input->count, key),
                           input->opts);
}

static int run_argsort_rows(const scaling_input *input)
{
    size_t count = input->count - input->count % input->parameter;
    return fj_argsort(MATRIX(input, input->keys), OUTPUT(input, uint32_t, count),
                      OPTS_WITH_FLAGS(input, FJ_PER_ROW));
}

static int run_argsort_keys(const scaling_input *input)
{
    const fj_sort_key keys[] = {{FJ_ARRAY(input->mask, input->count)},
                                {KEYS(input), FJ_DESCENDING}};
    return fj_argsort_keys(keys, 2, OUTPUT(input, uint32_t, input->count), input->opts);
}

/* The parameter is the group count. */
static int run_partition(const scaling_input *input)
{
    uint64_t *offsets = (uint64_t *)input->output + input->count;
    return fj_partition_records(KEYS(input), input->values, sizeof *input->values, input->output,
                                FJ_ARRAY(offsets, input->parameter + 1), input->opts);
}

/* One segment has half the keys, and the others have `parameter` keys each. */
static fj_array get_segment_offsets(const scaling_input *input)
{
    return FJ_ARRAY((uint32_t *)input->output + input->count,
                    input->count / 2 / input->parameter + 2);
}

static void make_segments(const scaling_input *input)
{
    fj_array view = get_segment_offsets(input);
    uint32_t *offsets = view.data;
    copy_keys_to_output(input);
    for (size_t index = 0; index + 1 < view.columns; index++)
        offsets[index] = (uint32_t)(index * input->parameter);
    offsets[view.columns - 1] = (uint32_t)input->count;
}

static int run_sort_segments(const scaling_input *input)
{
    return fj_sort_segments(OUTPUT(input, uint32_t, input->count), get_segment_offsets(input),
                            input->opts);
}

static int compare_keys(const void *left, const void *right, void *)
{
    uint32_t left_key = *(const uint32_t *)left, right_key = *(const uint32_t *)right;
    return (left_key > right_key) - (left_key < right_key);
}

static int run_sort_with(const scaling_input *input)
{
    return fj_sort_with(input->output, input->count, sizeof(uint32_t), compare_keys, nullptr,
                        input->opts);
}

const scaling_case sort_cases[] = {
    {"sort_u32", run_sort, .prepare = copy_keys_to_output},
    {"sort_f64", run_sort_doubles, .prepare = copy_values_to_output},
    {"argsort", run_argsort},
    {"argsort_100_keys", run_argsort, .key_limit = 100},
    {"argsort_rows", run_argsort_rows, 1000},
    {"argsort_keys", run_argsort_keys},
    {"partition_256", run_partition, 256, .key_limit = 256},
    {"partition_1m", run_partition, 1'000'000, .key_limit = 1'000'000},
    {"sort_segments", run_sort_segments, 50, .prepare = make_segments},
    {"sort_pairs", run_sort_pairs, .prepare = copy_keys_to_output},
    {"sort_records", run_sort_records, .prepare = make_records},
    {"sort_with", run_sort_with, .prepare = copy_keys_to_output},
    {},
};
