/* Loops over the user's code. */
#include <math.h>

#include "bench/scaling/case.h"

static int transform_range(size_t begin, size_t end, void *ctx)
{
    const scaling_input *input = ctx;
    double *output = input->output;
    for (size_t index = begin; index < end; index++)
        output[index] = input->mask[index] ? sqrt(input->values[index]) : 0;
    return FJ_OK;
}

static int transform_tile(fj_range rows, fj_range columns, void *ctx)
{
    const scaling_input *input = ctx;
    for (size_t row = rows.begin; row < rows.end; row++)
        transform_range(row * input->parameter + columns.begin,
                        row * input->parameter + columns.end, ctx);
    return FJ_OK;
}

static int run_for_each(const scaling_input *input)
{
    return fj_for_each(0, input->count, transform_range, (void *)input, input->opts);
}

static int run_for_each_2d(const scaling_input *input)
{
    return fj_for_each_2d(fj_axis_of(0, input->count / input->parameter, 0),
                          fj_axis_of(0, input->parameter, 0), transform_tile, (void *)input,
                          input->opts);
}

const scaling_case loop_cases[] = {
    {"for_each", run_for_each},
    {"for_each_2d", run_for_each_2d, 1000, .is_data_independent = true},
    {},
};
