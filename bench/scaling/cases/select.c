/* Quantiles and top-k. The parameter is the number of results. */
#include "bench/scaling/case.h"

static int run_quantiles(const scaling_input *input)
{
    double *quantiles = input->output;
    for (size_t index = 0; index < input->parameter; index++)
        quantiles[index] = (double)(index + 1) / (double)(input->parameter + 1);
    return fj_quantiles(VALUES(input), quantiles, input->parameter, quantiles, input->opts);
}

static int run_top_k(const scaling_input *input)
{
    return fj_top_k(VALUES(input), OUTPUT(input, uint64_t, input->parameter), input->opts);
}

const scaling_case select_cases[] = {
    {"quantiles_1", run_quantiles, 1},
    {"quantiles_9", run_quantiles, 9},
    {"top_k_100", run_top_k, 100},
    {"top_k_10k", run_top_k, 10'000},
    {},
};
