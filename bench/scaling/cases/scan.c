/* Scans, filters and searches. */
#include "bench/scaling/case.h"

static int run_scan(const scaling_input *input)
{
    return fj_scan(VALUES(input), (fj_op)input->parameter, OUTPUT(input, double, input->count),
                   input->opts);
}

static int run_integer_scan(const scaling_input *input)
{
    return fj_scan(KEYS(input), FJ_SUM, OUTPUT(input, uint64_t, input->count), input->opts);
}

static int run_column_scan(const scaling_input *input)
{
    return fj_scan(MATRIX(input, input->values), FJ_SUM, MATRIX(input, (double *)input->output),
                   OPTS_WITH_FLAGS(input, FJ_PER_COLUMN));
}

static int run_segmented_scan(const scaling_input *input)
{
    return fj_scan_segments(VALUES(input), get_skewed_offsets(input), FJ_SUM,
                            OUTPUT(input, double, input->count), input->opts);
}

static int emit_sums(void *before, size_t begin, size_t end, void *ctx)
{
    const scaling_input *input = ctx;
    double sum = *(double *)before, *output = input->output;
    for (size_t index = begin; index < end; index++)
        output[index] = sum += input->values[index];
    return FJ_OK;
}

static int run_scan_with(const scaling_input *input)
{
    return fj_scan_with(0, input->count, &sum_reducer, emit_sums, (void *)input, nullptr,
                        input->opts);
}

static int filter_to_output(const scaling_input *input, fj_array values)
{
    size_t kept_count;
    return fj_filter(values, FJ_ARRAY(input->mask, input->count),
                     OUTPUT(input, double, input->count), &kept_count, input->opts);
}

static int run_filter(const scaling_input *input)
{
    return filter_to_output(input, VALUES(input));
}

static int run_filter_in_place(const scaling_input *input)
{
    return filter_to_output(input, OUTPUT(input, double, input->count));
}

static int test_mask(size_t begin, size_t end, bool *keep, void *ctx)
{
    const uint8_t *mask = ((const scaling_input *)ctx)->mask;
    for (size_t index = begin; index < end; index++)
        keep[index - begin] = mask[index];
    return FJ_OK;
}

static int run_filter_with(const scaling_input *input)
{
    size_t kept_count;
    return fj_filter_with(input->values, input->count, sizeof *input->values, test_mask,
                          (void *)input, input->output, &kept_count, input->opts);
}

static int run_find_nonzero(const scaling_input *input)
{
    size_t index_count;
    return fj_find_nonzero(FJ_ARRAY(input->mask, input->count),
                           OUTPUT(input, uint64_t, input->count), &index_count, input->opts);
}

static size_t find_negative(size_t begin, size_t end, void *ctx)
{
    const double *values = ((const scaling_input *)ctx)->values;
    while (begin < end && values[begin] >= 0)
        begin++;
    return begin;
}

static int run_find_first(const scaling_input *input)
{
    return fj_find_first(0, input->count, find_negative, (void *)input, input->output, input->opts);
}

const scaling_case scan_cases[] = {
    {"scan_sum", run_scan, FJ_SUM},
    {"scan_max", run_scan, FJ_MAX, .is_data_independent = true},
    {"scan_integers", run_integer_scan, .is_data_independent = true},
    {"scan_columns", run_column_scan, 1000, .is_data_independent = true},
    {"scan_segments", run_segmented_scan, .prepare = write_skewed_offsets,
     .is_data_independent = true},
    {"scan_with", run_scan_with, .is_data_independent = true},
    {"filter_copy", run_filter},
    {"filter_in_place", run_filter_in_place, .prepare = copy_values_to_output},
    {"filter_with", run_filter_with},
    {"find_nonzero", run_find_nonzero},
    {"find_first", run_find_first, .is_data_independent = true},
    {},
};
