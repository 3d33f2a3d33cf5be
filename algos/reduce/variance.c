/* Variances, by the shifted-data algorithm. Blocks are combined pairwise, as Chan, Golub and
 * LeVeque describe, with the data shift moved to their common mean. */
#include "algos/reduce/reduction.h"

/* Keeps the squared deviations of any 2^63 doubles finite. */
static constexpr double OVERFLOW_SCALE = 0x1p-600;

static fj_moments change_data_shift(fj_moments moments, double data_shift)
{
    double delta = moments.data_shift - data_shift;
    double deviation_sum = moments.deviation_sum + moments.count * delta;
    return (fj_moments){moments.count, data_shift, deviation_sum,
                        moments.square_sum + delta * (moments.deviation_sum + deviation_sum)};
}

static void combine_moments(const fj_reduction *, fj_partials left, fj_partials right, size_t count)
{
    for (size_t k = 0; k < count; k++) {
        fj_moments a = fj_load_moments(fj_skip_segments(left, k));
        fj_moments b = fj_load_moments(fj_skip_segments(right, k));
        /* The lanes of one block have the same data shift. */
        if (a.data_shift != b.data_shift) {
            double deviation_sum =
                a.deviation_sum + change_data_shift(b, a.data_shift).deviation_sum;
            double mean =
                a.count == 0 ? b.data_shift : a.data_shift + deviation_sum / (a.count + b.count);
            a = change_data_shift(a, mean);
            b = change_data_shift(b, mean);
        }
        fj_store_moments(fj_skip_segments(left, k), (fj_moments){a.count + b.count, a.data_shift,
                                                                 a.deviation_sum + b.deviation_sum,
                                                                 a.square_sum + b.square_sum});
    }
}

static size_t find_next_unstable(const fj_reduction *reduction, fj_partials partials, size_t begin,
                                 size_t end)
{
    if (reduction->segment_length < FJ_MIN_ILL_CONDITIONED_COUNT)
        return end;
    while (begin < end &&
           !fj_is_ill_conditioned(fj_load_moments(fj_skip_segments(partials, begin))))
        begin++;
    return begin;
}

void fj_rebase_moments(const fj_array *segment, const void *block, fj_partials moments)
{
    double offset;
    fj_get_integer_reduce_kernels(segment->type)
        ->subtract_bases(block, 1, segment->data, 1, &offset);
    *fj_get_f64_field(moments, FJ_DATA_SHIFT) += offset;
}

static void reduce_relative_block(const fj_reduction *reduction, const fj_array *segment,
                                  size_t begin, size_t count, fj_partials output)
{
    fj_block_buffer buffer;
    const void *block = fj_read_block_unaligned(segment, begin, count, segment->type, &buffer);
    reduction->kernels.inner(block, count, reduction->mode, output);
    fj_rebase_moments(segment, block, output);
}

static void reduce_scaled_block(const fj_reduction *reduction, const fj_array *segment,
                                size_t begin, size_t count, fj_partials output)
{
    fj_block_buffer buffer;
    fj_copy_block(segment, begin, count, FJ_F64, &buffer);
    for (size_t i = 0; i < count; i++)
        buffer.elements[i] *= OVERFLOW_SCALE;
    reduction->kernels.inner(&buffer, count, reduction->mode, output);
}

static void reduce_streams(const fj_reduction *reduction, const void *values, size_t distance,
                           fj_partials output)
{
    fj_get_float_reduce_kernels(reduction->inner_type)
        ->moments_streams(values, distance, reduction->mode, output);
}

static void finalize_variances(fj_reduction *reduction, size_t first_segment, size_t count,
                               fj_partials moments)
{
    if (!fj_get_float_reduce_kernels(FJ_F64)->compute_variances(moments, count,
                                                                reduction->op == FJ_VAR_SAMPLE))
        fj_set_condition(reduction, FJ_HAS_EMPTY_SEGMENT);
    if (reduction->inner_type == FJ_F64) /* the squares of other types cannot overflow */
        fj_verify_finite(reduction, first_segment, count, fj_get_f64_field(moments, FJ_COUNT));
    fj_store_float_results(reduction, first_segment, count, fj_get_field(moments, FJ_COUNT));
}

#define VARIANCE_OPERATOR(cost, block_function, streams_function)                                  \
    {.field_count = 4,                                                                             \
     .cost_ns = (cost),                                                                            \
     .is_ordered = true,                                                                           \
     .combine = combine_moments,                                                                   \
     .finalize = finalize_variances,                                                               \
     .reduce_block = (block_function),                                                             \
     .reduce_streams = (streams_function),                                                         \
     .find_next_unstable = find_next_unstable,                                                     \
     .retry = fj_retry_result}

static const fj_reduce_operator variance = VARIANCE_OPERATOR(0.012F, nullptr, reduce_streams);
static const fj_reduce_operator relative_variance =
    VARIANCE_OPERATOR(0.02F, reduce_relative_block, nullptr);
static const fj_reduce_operator scaled_variance =
    VARIANCE_OPERATOR(0.05F, reduce_scaled_block, nullptr);

void fj_plan_var_pop(fj_reduction *reduction)
{
    fj_type type = reduction->inner_type;
    if (fj_type_is_float(type)) {
        reduction->operation = &variance;
        reduction->kernels = fj_get_float_reduce_kernels(type)->moments;
        return;
    }
    /* Converting 64-bit integers before subtracting would round their differences away. */
    reduction->has_relative_input = fj_get_type_size(type) == sizeof(int64_t);
    reduction->operation = reduction->has_relative_input ? &relative_variance : &variance;
    reduction->outer_type = FJ_F64;
    reduction->kernels = (fj_kernel_pair){fj_get_integer_reduce_kernels(type)->moments,
                                          fj_get_float_reduce_kernels(FJ_F64)->moments.outer};
}

void fj_plan_var_sample(fj_reduction *reduction)
{
    fj_plan_var_pop(reduction);
}

int fj_reduce_scaled_variance(fj_call *call, fj_reduction *reduction)
{
    reduction->operation = &scaled_variance;
    reduction->kernels = fj_get_float_reduce_kernels(FJ_F64)->moments;
    int status = fj_run_reduction(call, reduction);
    double *result = reduction->result->data;
    *result = *result / OVERFLOW_SCALE / OVERFLOW_SCALE;
    return status;
}
