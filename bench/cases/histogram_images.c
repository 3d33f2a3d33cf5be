/* Cases for the histograms of interleaved images, and for short calls. */
#include <string.h>

#include "histogram_calls.h"

typedef struct image_format {
    const char *name;
    fj_type type;
    size_t sample_count, channel_count; /* in a pixel, and the number that is counted */
} image_format;

typedef struct image_size {
    const char *name;
    size_t width, height;
} image_size;

typedef struct image_case {
    image_format format;
    image_size size;
    double min_speedup, target_speedup;
} image_case;

static size_t get_level_count(fj_type type)
{
    return (size_t)1 << 8 * fj_type_size(type);
}

/* Replaces the job's noise with a gradient for each channel, plus noise of up to 1/32 of the
 * range. */
static void smooth_image(const bench_job *job, const image_case *config)
{
    size_t width = config->size.width, height = config->size.height, index = 0;
    size_t level_count = get_level_count(job->type);
    for (size_t y = 0; y < height; y++) {
        for (size_t x = 0; x < width; x++) {
            for (size_t slope = 1; slope <= config->format.sample_count; slope++, index++) {
                size_t level = level_count * 7 / 8 * (slope * x + y) / (slope * width + height) +
                               (size_t)bench_load_element(job->in, job->type, index) / 32;
                if (job->type == FJ_U8)
                    ((uint8_t *)job->in)[index] = (uint8_t)level;
                else
                    ((uint16_t *)job->in)[index] = (uint16_t)level;
            }
        }
    }
}

/* The mask selects the largest centered disk. */
static void add_mask(bench_job *job, image_size size)
{
    uint8_t *mask = bench_alloc(job->n, 1);
    ptrdiff_t radius = (ptrdiff_t)size.height / 2;
    for (size_t i = 0; i < job->n; i++) {
        ptrdiff_t x = (ptrdiff_t)(i % size.width) - (ptrdiff_t)size.width / 2;
        ptrdiff_t y = (ptrdiff_t)(i / size.width) - radius;
        mask[i] = x * x + y * y < radius * radius;
    }
    job->in2 = mask;
    job->in2_type = FJ_U8;
    job->in2_size = job->n;
}

static void call_histogram_tables(bench_job *job)
{
    const fj_opts *opts = FJ_OPTS(.flags = (unsigned)job->args[ARG_FLAGS]);
    fj_array values = bench_get_input_view(job);
    bench_check_status(job->in2 ? fj_histogram_masked(values, FJ_BYTES(job->in2, job->in2_size),
                                                      get_job_bins(job), job->out, nullptr, opts)
                                : fj_histogram(values, get_job_bins(job), job->out, nullptr, opts));
}

/* For index bins, with a mask element for each row if there is a mask. */
static void compute_expected(bench_job *job)
{
    const uint8_t *mask = job->in2;
    size_t bin_count = get_job_bins(job).count, pitch = (size_t)(job->pitch / job->stride);
    uint64_t *counts = memset(job->out, 0, job->out_size);
    for (size_t row = 0; row < job->rows; row++) {
        for (size_t column = 0; column < job->columns && (!mask || mask[row]); column++) {
            size_t table = job->args[ARG_FLAGS] == FJ_PER_ROW ? row : column;
            size_t bin = (size_t)bench_load_element(job->in, job->type, row * pitch + column);
            counts[table * bin_count + bin]++;
        }
    }
}

/* Uniform values in bin_count index bins. `pitch` is in elements. */
static bench_job make_table_job(fj_type type, size_t rows, size_t columns, size_t pitch,
                                size_t bin_count, unsigned axis)
{
    bench_job job = bench_make_job(type, rows * pitch, 1, (bench_values){.high = (double)bin_count},
                                   FJ_U64, (axis == FJ_PER_ROW ? rows : columns) * bin_count);
    set_bins(&job, FJ_BINS_INDEX, bin_count, 0, 0);
    job.args[ARG_FLAGS] = axis;
    job.rows = rows;
    job.columns = columns;
    job.stride = (ptrdiff_t)fj_type_size(type);
    job.pitch = (ptrdiff_t)pitch * job.stride;
    return job;
}

static void run_image_case(const image_case *config, bool is_smooth, bool has_mask)
{
    const image_format *format = &config->format;
    if (!bench_begin_case("histogram/image/%s/%s/%s%s", format->name, config->size.name,
                          is_smooth ? "smooth" : "noise", has_mask ? "-masked" : ""))
        return;
    bench_job job = make_table_job(format->type, config->size.width * config->size.height,
                                   format->channel_count, format->sample_count,
                                   get_level_count(format->type), FJ_PER_COLUMN);
    job.n = job.rows;
    if (is_smooth)
        smooth_image(&job, config);
    if (has_mask)
        add_mask(&job, config->size);
    bench_run_case(&(bench_case){.job = job,
                                 .run_libfj = call_histogram_tables,
                                 .peers = {OPENMP("histogram_image")},
                                 .bandwidth_bound = BENCH_READ,
                                 .oracle = compute_expected,
                                 .min_speedup = config->min_speedup,
                                 .target_speedup = config->target_speedup});
}

BENCH(images)
{
    static const image_case configs[] = {
        {{"rgb8", FJ_U8, 3, 3}, {"12mp", 4000, 3000}, 1.1, 2},
        {{"rgb-of-rgba8", FJ_U8, 4, 3}, {"12mp", 4000, 3000}, 1, 1.6},
        {{"gray16", FJ_U16, 1, 1}, {"5mp", 2592, 1944}, 1, 1.5},
        {{"gray8", FJ_U8, 1, 1}, {"24mp", 6000, 4000}},
        {{"rgb16", FJ_U16, 3, 3}, {"5mp", 2592, 1944}},
        {{"rgb8", FJ_U8, 3, 3}, {"256x256", 256, 256}},
    };
    for (size_t i = 0; i < 4 * COUNT_OF(configs); i++)
        run_image_case(&configs[i / 4], i / 2 % 2 == 0, i % 2);
}

BENCH(short_tables)
{
    if (bench_begin_case("histogram/per-row/i32/4x56"))
        bench_run_case(&(bench_case){.job = make_table_job(FJ_I32, 4, 56, 56, 16, FJ_PER_ROW),
                                     .run_libfj = call_histogram_tables,
                                     .peers = {{"serial", "histogram_tables"}},
                                     .oracle = compute_expected,
                                     .min_speedup = 0.5,
                                     .target_speedup = 1,
                                     .min_allowance_ns = 60,
                                     .target_allowance_ns = 60});
}
