/* Correctly rounded floating-point sums, for FJ_EXACT and for the retry after an overflow.
 *
 * A kernel splits the sum of each chunk into two doubles without error, and only those reach the
 * superaccumulator. A chunk whose values span more than 80 bits is split repeatedly. */
#include "algos/common/dispatch.h"
#include "algos/common/tree_reduction.h"
#include "algos/reduce/reduction.h"

FJ_KERNEL_TABLE(fj_exact_sum_kernels, FJ_FLOAT_TYPES);

enum {
    CHUNK_LENGTH = FJ_ORDERED_BLOCK_LENGTH,
    BLOCK_LENGTH = 8 * CHUNK_LENGTH, /* amortizes clearing and merging a superaccumulator */
    MAX_TILE_SIZE = 16,
    SAMPLE_LENGTH = 8,
    HEADROOM_BITS = 4, /* of a predicted bound above the largest known magnitude */
};

/* Larger values bypass the kernels. */
static constexpr double MAX_SPLIT_MAGNITUDE = 0x1p1000;

/* ---- Chunks ---- */

/* A valid bound, which exceeds `magnitude` unless that exceeds MAX_SPLIT_MAGNITUDE. */
static double get_bound(double magnitude, int headroom_bits)
{
    enum { SHIFT = 52, BIAS = 1023 };
    int exponent = (int)((fj_scalar64){.f64 = magnitude}.u64 >> SHIFT) - BIAS + 1 + headroom_bits;
    exponent = FJ_MIN_OF(FJ_MAX_OF(exponent, FJ_MIN_BOUND_EXPONENT), FJ_MAX_BOUND_EXPONENT);
    return (fj_scalar64){.u64 = (uint64_t)(exponent + BIAS) << SHIFT}.f64;
}

static double sample_magnitude(const char *values, fj_type type, size_t count)
{
    double max = 0;
    for (size_t i = 0; i < FJ_MIN_OF(count, SAMPLE_LENGTH); i++) {
        const char *element = values + i * fj_get_type_size(type);
        double magnitude = fabs(fj_scalar_to_f64(fj_load_scalar(element, type)));
        max = magnitude > max ? magnitude : max;
    }
    return max;
}

static void add_split_sum(fj_exact_total *total, fj_split_sum split)
{
    fj_exact_sum_add_f64(&total->sum, split.high);
    fj_exact_sum_add_f64(&total->sum, split.low);
}

/* Adds the values that the kernel cannot split, uncounts NaNs, and replaces both with zeros.
 * Returns the largest magnitude that remains. */
static double remove_special_values(fj_exact_total *total, double *values, size_t count)
{
    double max = 0;
    for (size_t i = 0; i < count; i++) {
        if (fabs(values[i]) <= MAX_SPLIT_MAGNITUDE) {
            max = FJ_MAX_OF(fabs(values[i]), max);
            continue;
        }
        if (isnan(values[i]))
            total->count--;
        else
            fj_exact_sum_add_f64(&total->sum, values[i]);
        values[i] = 0;
    }
    return max;
}

/* Splits elements [begin, begin + count) of `segment` in one pass. `magnitude` predicts the
 * largest, or is 0 if unknown. Returns whether their sum is exactly split->high + split->low. */
static bool try_split_chunk(const fj_array *segment, size_t begin, size_t count, double magnitude,
                            fj_block_buffer *buffer, fj_split_sum *split)
{
    fj_type type = fj_get_kernel_type(segment->type);
    const void *values = fj_read_block_unaligned(segment, begin, count, type, buffer);
    double bound = get_bound(magnitude != 0 ? magnitude : sample_magnitude(values, type, count),
                             HEADROOM_BITS);
    *split = FJ_KERNELS(fj_exact_sum_kernels, type)->split_sum(values, count, bound);
    return split->max_magnitude <= bound && split->max_remainder == 0 && !isnan(split->high);
}

/* Adds such a chunk, and updates `*magnitude` for the next one. */
static void add_chunk(fj_exact_total *total, const fj_array *segment, size_t begin, size_t count,
                      double *magnitude)
{
    fj_block_buffer buffer;
    fj_split_sum split;
    bool is_exact = try_split_chunk(segment, begin, count, *magnitude, &buffer, &split);
    total->count += count;
    *magnitude = split.max_magnitude;
    if (FJ_LIKELY(is_exact)) {
        add_split_sum(total, split);
        return;
    }
    fj_copy_block(segment, begin, count, FJ_F64, &buffer);
    if (isnan(split.high) || split.max_magnitude > MAX_SPLIT_MAGNITUDE)
        *magnitude = remove_special_values(total, buffer.elements, count);
    split.max_remainder = *magnitude;
    while (split.max_remainder != 0) {
        split = FJ_KERNELS(fj_exact_sum_kernels, FJ_F64)
                    ->split_sum_in_place(buffer.elements, count, get_bound(split.max_remainder, 0));
        add_split_sum(total, split);
    }
}

void fj_sum_range_exactly(const fj_array *segment, size_t begin, size_t count,
                          fj_exact_total *total)
{
    *total = (fj_exact_total){};
    double magnitude = 0;
    for (size_t offset = 0; offset < count; offset += CHUNK_LENGTH)
        add_chunk(total, segment, begin + offset, FJ_MIN_OF(CHUNK_LENGTH, count - offset),
                  &magnitude);
}

void fj_merge_exact_totals(fj_exact_total *total, const fj_exact_total *other)
{
    fj_exact_sum_merge(&total->sum, &other->sum);
    total->count += other->count;
}

bool fj_try_store_short_sum(const fj_reduction *reduction, const fj_array *segment,
                            size_t segment_index)
{
    enum { MAX_LENGTH = 512 }; /* beyond which a failed attempt would cost more than it can save */
    fj_block_buffer buffer;
    fj_split_sum split;
    if (reduction->segment_length > MAX_LENGTH || reduction->op != FJ_SUM ||
        reduction->result->type != FJ_F64 ||
        !try_split_chunk(segment, 0, reduction->segment_length, 0, &buffer, &split))
        return false;
    fj_store_float(fj_view_get_address(reduction->result, segment_index), FJ_F64,
                   split.high + split.low);
    return true;
}

/* ---- Tiles of segments ---- */

typedef struct exact_job {
    fj_reduction *reduction;
    fj_exact_total *output; /* if set, it receives the total of the only segment */
    size_t tile_size;
} exact_job;

static size_t count_segments(const exact_job *job, size_t tile)
{
    return FJ_MIN_OF(job->tile_size, job->reduction->segment_count - tile * job->tile_size);
}

static int sum_block(void *ctx, size_t tile, size_t block, void *accumulator)
{
    const exact_job *job = ctx;
    fj_exact_total *totals = accumulator;
    size_t segment_count = count_segments(job, tile);
    size_t end = FJ_MIN_OF((block + 1) * BLOCK_LENGTH, job->reduction->segment_length);
    double magnitudes[MAX_TILE_SIZE] = {};
    memset(totals, 0, segment_count * sizeof *totals);
    for (size_t begin = block * BLOCK_LENGTH; begin < end; begin += CHUNK_LENGTH) {
        for (size_t k = 0; k < segment_count; k++) {
            fj_array segment = fj_get_segment(job->reduction, tile * job->tile_size + k);
            add_chunk(&totals[k], &segment, begin, FJ_MIN_OF(CHUNK_LENGTH, end - begin),
                      &magnitudes[k]);
        }
    }
    return FJ_OK;
}

static int merge_totals(void *ctx, size_t tile, void *left, void *right)
{
    fj_exact_total *totals = left;
    const fj_exact_total *others = right;
    for (size_t k = 0; k < count_segments(ctx, tile); k++)
        fj_merge_exact_totals(&totals[k], &others[k]);
    return FJ_OK;
}

void fj_store_exact_total(fj_reduction *reduction, size_t segment_index,
                          const fj_exact_total *total)
{
    const fj_array *result = reduction->result;
    void *target = fj_view_get_address(result, segment_index);
    uint64_t divisor = reduction->op == FJ_MEAN ? total->count : 1;
    if (total->count != reduction->segment_length && !(reduction->flags & FJ_SKIP_NAN))
        fj_store_float(target, result->type, NAN);
    else if (divisor == 0)
        fj_store_empty_result(reduction, segment_index);
    else
        fj_exact_sum_store(&total->sum, divisor, target, result->type);
}

static void finalize_tile(void *ctx, size_t tile, void *accumulator)
{
    const exact_job *job = ctx;
    const fj_exact_total *totals = accumulator;
    if (job->output)
        *job->output = *totals;
    else
        for (size_t k = 0; k < count_segments(job, tile); k++)
            fj_store_exact_total(job->reduction, tile * job->tile_size + k, &totals[k]);
}

static int sum_single_block_tiles(size_t begin, size_t end, void *ctx)
{
    exact_job *job = ctx;
    fj_exact_total totals[MAX_TILE_SIZE];
    for (size_t tile = begin; tile < end; tile++) {
        if (job->tile_size == 1 && !job->output) {
            fj_array segment = fj_get_segment(job->reduction, tile);
            if (fj_try_store_short_sum(job->reduction, &segment, tile))
                continue;
        }
        sum_block(job, tile, 0, totals);
        finalize_tile(job, tile, totals);
    }
    return FJ_OK;
}

int fj_sum_segments_exactly(fj_call *call, fj_reduction *reduction, fj_exact_total *output)
{
    enum { SEGMENT_NS = 100, MAX_SHORT_LENGTH = 256 };
    const fj_array *values = reduction->values;
    size_t length = reduction->segment_length;
    if (reduction->segment_count == 1 && length <= CHUNK_LENGTH)
        return sum_single_block_tiles(0, 1, &(exact_job){reduction, output, 1});
    /* Segments that share cache lines go in one tile, which reads them before eviction. */
    bool is_interleaved = fj_get_magnitude(values->pitch) < fj_get_magnitude(values->stride);
    exact_job state = {reduction, output,
                       is_interleaved ? FJ_MIN_OF(reduction->segment_count, MAX_TILE_SIZE) : 1};
    bool is_contiguous = fj_view_has_unit_stride(values);
    fj_job job = {.end = fj_div_up(reduction->segment_count, state.tile_size),
                  .leaf = sum_single_block_tiles,
                  .ctx = &state,
                  .site = (uintptr_t)sum_block,
                  .elements_per_index = state.tile_size * FJ_MIN_OF(length, BLOCK_LENGTH),
                  .progress = reduction->progress,
                  .cost_ns = (is_contiguous ? 0.25F : 0.5F) + SEGMENT_NS / (float)length,
                  .site_variant = (uint16_t)(values->type << 2 | is_contiguous << 1 |
                                             (length <= MAX_SHORT_LENGTH))};
    if (length <= BLOCK_LENGTH)
        return fj_run(call, &job);
    fj_tree_reduction trees = {.tree_count = job.end,
                               .block_count = fj_div_up(length, BLOCK_LENGTH),
                               .accumulator_size = state.tile_size * sizeof(fj_exact_total),
                               .ctx = &state,
                               .reduce_block = sum_block,
                               .combine = merge_totals,
                               .finalize = finalize_tile,
                               .site = job.site,
                               .elements_per_block = job.elements_per_index,
                               .progress = job.progress,
                               .cost_ns = job.cost_ns,
                               .site_variant = job.site_variant};
    return fj_run_tree_reduction(call, &trees);
}
