/* Histograms, weighted sums and group-by. The parameter is the number of bins or groups. */
#include "bench/scaling/case.h"

static fj_bins get_bins(const scaling_input *input)
{
    return fj_bins_uniform(input->parameter, 0, 1);
}

static int run_histogram(const scaling_input *input)
{
    return fj_histogram(VALUES(input), get_bins(input), input->output, nullptr, input->opts);
}

static int run_index_histogram(const scaling_input *input)
{
    return fj_histogram(KEYS(input), fj_bins_index(input->parameter), input->output, nullptr,
                        input->opts);
}

static int run_histogram_2d(const scaling_input *input)
{
    return fj_histogram_2d(VALUES(input), KEYS(input), get_bins(input),
                           fj_bins_index(input->parameter), input->output, nullptr, input->opts);
}

/* The bytes of the values are RGBA pixels, and the alpha channel is the mask. */
static int run_masked_image(const scaling_input *input)
{
    const uint8_t *pixels = (const uint8_t *)input->values;
    return fj_histogram_masked(FJ_ARRAY_2D(pixels, input->count, 3, 4),
                               FJ_STRIDED(pixels + 3, input->count, 4),
                               fj_bins_index(input->parameter), input->output, nullptr,
                               OPTS_WITH_FLAGS(input, FJ_PER_COLUMN));
}

static int run_weighted(const scaling_input *input)
{
    return fj_histogram_weighted(VALUES(input), KEYS(input), get_bins(input), input->output,
                                 nullptr, input->opts);
}

static int run_weighted_2d(const scaling_input *input)
{
    return fj_histogram_2d_weighted(VALUES(input), KEYS(input), VALUES(input), get_bins(input),
                                    fj_bins_index(input->parameter), input->output, nullptr,
                                    input->opts);
}

static int run_fit(const scaling_input *input)
{
    return fj_bins_fit(VALUES(input), input->parameter, input->output, input->opts);
}

static int run_group_by(const scaling_input *input)
{
    return fj_group_by(KEYS(input), VALUES(input), FJ_MEAN, OUTPUT(input, double, input->parameter),
                       input->opts);
}

const scaling_case histogram_cases[] = {
    {"histogram_256", run_histogram, 256},
    {"histogram_64k", run_histogram, 1 << 16},
    {"histogram_1m", run_histogram, 1 << 20},
    {"histogram_16m", run_index_histogram, 1 << 24, 1 << 24},
    {"histogram_image", run_masked_image, 256},
    {"histogram_fit", run_fit, 100, .is_data_independent = true},
    {"histogram_2d", run_histogram_2d, 100, 100},
    {"weighted_2d", run_weighted_2d, 100, 100},
    {"weighted_256", run_weighted, 256, 100},
    {"weighted_64k", run_weighted, 1 << 16, 100},
    {"group_by_1k", run_group_by, 1000, 1000},
    {"group_by_1m", run_group_by, 1 << 20, 1 << 20},
    {},
};
