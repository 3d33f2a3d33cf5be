/* Reductions. */
#include "bench/scaling/case.h"

static int run_reduce(const scaling_input *input)
{
    return fj_reduce(VALUES(input), (fj_op)input->parameter, OUTPUT(input, double, 1), input->opts);
}

static int run_exact_sum(const scaling_input *input)
{
    return fj_reduce(VALUES(input), FJ_SUM, OUTPUT(input, double, 1),
                     OPTS_WITH_FLAGS(input, FJ_EXACT));
}

static int run_row_sums(const scaling_input *input)
{
    return fj_reduce(MATRIX(input, input->values), FJ_SUM,
                     OUTPUT(input, double, input->count / input->parameter),
                     OPTS_WITH_FLAGS(input, FJ_PER_ROW));
}

static int run_column_sums(const scaling_input *input)
{
    return fj_reduce(MATRIX(input, input->values), FJ_SUM, OUTPUT(input, double, input->parameter),
                     OPTS_WITH_FLAGS(input, FJ_PER_COLUMN));
}

enum { SHORT_SEGMENT_LENGTH = 15 };

fj_array get_skewed_offsets(const scaling_input *input)
{
    return FJ_ARRAY((uint64_t *)input->output + input->count,
                    input->count / 2 / SHORT_SEGMENT_LENGTH + 2);
}

void write_skewed_offsets(const scaling_input *input)
{
    fj_array view = get_skewed_offsets(input);
    uint64_t *offsets = view.data;
    for (size_t segment = 0; segment < view.columns; segment++)
        offsets[segment] = segment * SHORT_SEGMENT_LENGTH;
    offsets[view.columns - 1] = input->count;
}

static int run_segment_sums(const scaling_input *input)
{
    fj_array offsets = get_skewed_offsets(input);
    return fj_reduce_segments(VALUES(input), offsets, FJ_SUM,
                              OUTPUT(input, double, offsets.columns - 1), input->opts);
}

static int run_dot(const scaling_input *input)
{
    return fj_dot(VALUES(input), KEYS(input), OUTPUT(input, double, 1), input->opts);
}

static int run_describe(const scaling_input *input)
{
    return fj_describe(VALUES(input), input->output, input->opts);
}

static double sum_range(size_t begin, size_t end, void *ctx)
{
    const scaling_input *input = ctx;
    double sum = 0;
    for (size_t index = begin; index < end; index++)
        sum += input->values[index];
    return sum;
}

static int fold_range(void *sum, size_t begin, size_t end, void *ctx)
{
    *(double *)sum += sum_range(begin, end, ctx);
    return FJ_OK;
}

static void add_sums(void *left, const void *right, void *)
{
    *(double *)left += *(const double *)right;
}

const fj_reducer sum_reducer = {.size = sizeof(double), .fold = fold_range, .combine = add_sums};

static int run_reduce_with(const scaling_input *input)
{
    return fj_reduce_with(0, input->count, &sum_reducer, (void *)input, input->output, input->opts);
}

static int run_sum_with(const scaling_input *input)
{
    return fj_sum_with(0, input->count, sum_range, (void *)input, input->output, input->opts);
}

const scaling_case reduce_cases[] = {
    {"reduce_sum", run_reduce, FJ_SUM},
    {"reduce_exact", run_exact_sum},
    {"reduce_argmin", run_reduce, FJ_ARGMIN},
    {"reduce_variance", run_reduce, FJ_VAR_POP, .is_data_independent = true},
    {"reduce_rows", run_row_sums, 100, .is_data_independent = true},
    {"reduce_columns", run_column_sums, 1000, .is_data_independent = true},
    {"reduce_segments", run_segment_sums, .prepare = write_skewed_offsets,
     .is_data_independent = true},
    {"reduce_dot", run_dot, .is_data_independent = true},
    {"reduce_describe", run_describe},
    {"reduce_with", run_reduce_with, .is_data_independent = true},
    {"reduce_sum_with", run_sum_with, .is_data_independent = true},
    {},
};
