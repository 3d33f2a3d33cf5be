/* Sums and means: blocked pairwise summation for floating point, exact summation for integers. */
#include "algos/common/convert.h"
#include "algos/common/dispatch.h"
#include "algos/reduce/reduction.h"

FJ_KERNEL_TABLE(fj_float_reduce_kernels, FJ_FLOAT_TYPES);
FJ_KERNEL_TABLE(fj_integer_reduce_kernels, FJ_INTEGER_TYPES);

const struct fj_float_reduce_kernels *fj_get_float_reduce_kernels(fj_type type)
{
    return FJ_KERNELS(fj_float_reduce_kernels, type);
}

const struct fj_integer_reduce_kernels *fj_get_integer_reduce_kernels(fj_type type)
{
    return FJ_KERNELS(fj_integer_reduce_kernels, type);
}

void fj_combine_f64_sums(const fj_reduction *, fj_partials left, fj_partials right, size_t count)
{
    for (size_t k = 0; k < count; k++)
        fj_get_f64_field(left, FJ_TOTAL)[k] += fj_get_f64_field(right, FJ_TOTAL)[k];
}

void fj_combine_i64_sums(const fj_reduction *, fj_partials left, fj_partials right, size_t count)
{
    for (size_t k = 0; k < count; k++)
        fj_get_u64_field(left, FJ_LOW)[k] += fj_get_u64_field(right, FJ_LOW)[k];
}

static void combine_skip_nan_sums(const fj_reduction *reduction, fj_partials left,
                                  fj_partials right, size_t count)
{
    fj_combine_f64_sums(reduction, left, right, count);
    fj_combine_i64_sums(reduction, fj_skip_fields(left, FJ_NAN_COUNT),
                        fj_skip_fields(right, FJ_NAN_COUNT), count);
}

static void combine_i128_sums(const fj_reduction *, fj_partials left, fj_partials right,
                              size_t count)
{
    for (size_t k = 0; k < count; k++)
        fj_store_i128(left, k, fj_load_i128(left, k) + fj_load_i128(right, k));
}

static void divide_by_counts(fj_reduction *reduction, size_t count, fj_partials sums)
{
    fj_aliased_f64 *totals = fj_get_f64_field(sums, FJ_TOTAL);
    int64_t length = (int64_t)reduction->segment_length;
    if (!(reduction->mode & FJ_MODE_SKIP_NAN)) {
        for (size_t k = 0; k < count; k++)
            totals[k] /= (double)length;
        return;
    }
    for (size_t k = 0; k < count; k++) {
        int64_t value_count = length - fj_get_field(sums, FJ_NAN_COUNT)[k].i64;
        if (value_count == 0)
            fj_set_condition(reduction, FJ_HAS_EMPTY_SEGMENT);
        totals[k] = value_count ? totals[k] / (double)value_count : NAN;
    }
}

static void finalize_f64_sums(fj_reduction *reduction, size_t first_segment, size_t count,
                              fj_partials sums)
{
    fj_aliased_f64 *results = fj_get_f64_field(sums, FJ_TOTAL);
    if (reduction->op == FJ_MEAN) {
        divide_by_counts(reduction, count, sums);
        fj_verify_means(reduction, first_segment, count, results);
    } else {
        fj_verify_finite(reduction, first_segment, count, results);
    }
    fj_store_float_results(reduction, first_segment, count, sums.data);
}

[[gnu::noinline]] static void store_exact_mean(const fj_reduction *reduction, size_t segment_index,
                                               fj_i128 integer_sum)
{
    fj_exact_sum sum = {};
    fj_exact_sum_add_integer(&sum, integer_sum);
    fj_exact_sum_store(&sum, reduction->segment_length,
                       fj_view_get_address(reduction->result, segment_index),
                       reduction->result->type);
}

static void finalize_i64_sums(fj_reduction *reduction, size_t first_segment, size_t count,
                              fj_partials sums)
{
    if (reduction->op == FJ_MEAN && (reduction->flags & FJ_EXACT)) {
        for (size_t k = 0; k < count; k++)
            store_exact_mean(reduction, first_segment + k, sums.data[k].i64);
    } else if (reduction->op == FJ_MEAN) {
        fj_partials converted = fj_skip_fields(sums, FJ_HIGH);
        if (count == 1)
            converted.data->f64 = (double)sums.data->i64;
        else
            fj_get_conversion_kernels(FJ_I64)->widen_to[FJ_F64](sums.data, count, converted.data);
        finalize_f64_sums(reduction, first_segment, count, converted);
    } else {
        fj_store_integer_results(reduction, first_segment, count, sums.data, false);
    }
}

static void finalize_i128_sums(fj_reduction *reduction, size_t first_segment, size_t count,
                               fj_partials sums)
{
    if (reduction->op == FJ_MEAN && (reduction->flags & FJ_EXACT)) {
        for (size_t k = 0; k < count; k++)
            store_exact_mean(reduction, first_segment + k, fj_load_i128(sums, k));
    } else if (reduction->op == FJ_MEAN) {
        for (size_t k = 0; k < count; k++)
            fj_get_f64_field(sums, FJ_TOTAL)[k] = fj_convert_i128_to_f64(fj_load_i128(sums, k));
        finalize_f64_sums(reduction, first_segment, count, sums);
    } else {
        fj_store_i128_results(reduction, first_segment, count, sums);
    }
}

static void sum_streams(const fj_reduction *reduction, const void *values, size_t distance,
                        fj_partials output)
{
    auto kernels = fj_get_float_reduce_kernels(reduction->inner_type);
    if (reduction->values->type == reduction->inner_type)
        kernels->sum_streams(values, distance, reduction->mode, output);
    else
        kernels->sum_half_streams(values, distance, reduction->values->type, output);
}

static void sum_packed_rows(const fj_reduction *reduction, const void *values, size_t count,
                            fj_partials output)
{
    fj_get_float_reduce_kernels(reduction->inner_type)
        ->sum_packed_rows(values, count, reduction->segment_length, reduction->mode,
                          fj_get_f64_field(output, FJ_TOTAL));
}

static void sum_ragged(const fj_reduction *reduction, const void *values, const uint64_t *offsets,
                       size_t count, fj_partials output)
{
    fj_type type = reduction->inner_type;
    (fj_type_is_float(type)
         ? fj_get_float_reduce_kernels(type)->sum_ragged
         : fj_get_integer_reduce_kernels(type)->sum_ragged)(values, offsets, count, output);
}

static const fj_reduce_operator f64_sum = {.field_count = 1,
                                           .cost_ns = 0.007F,
                                           .is_ordered = true,
                                           .widens_streams = true,
                                           .combine = fj_combine_f64_sums,
                                           .finalize = finalize_f64_sums,
                                           .reduce_streams = sum_streams,
                                           .reduce_packed_rows = sum_packed_rows,
                                           .reduce_ragged = sum_ragged,
                                           .retry = fj_retry_result};
static const fj_reduce_operator skip_nan_sum = {.field_count = 2,
                                                .cost_ns = 0.01F,
                                                .is_ordered = true,
                                                .combine = combine_skip_nan_sums,
                                                .finalize = finalize_f64_sums,
                                                .reduce_streams = sum_streams,
                                                .retry = fj_retry_result};
static const fj_reduce_operator i64_sum = {.field_count = 2,
                                           .cost_ns = 0.007F,
                                           .combine = fj_combine_i64_sums,
                                           .finalize = finalize_i64_sums,
                                           .reduce_ragged = sum_ragged,
                                           .retry = fj_retry_result};
static const fj_reduce_operator i128_sum = {.field_count = 2,
                                            .cost_ns = 0.007F,
                                            .combine = combine_i128_sums,
                                            .finalize = finalize_i128_sums,
                                            .reduce_ragged = sum_ragged,
                                            .retry = fj_retry_result};

double fj_load_sum_as_f64(const fj_reduction *reduction, fj_partials sum)
{
    if (fj_type_is_float(reduction->inner_type))
        return sum.data->f64;
    return fj_convert_i128_to_f64(reduction->operation == &i128_sum ? fj_load_i128(sum, 0)
                                                                    : sum.data->i64);
}

void fj_plan_sum(fj_reduction *reduction)
{
    fj_type type = reduction->inner_type;
    if (fj_type_is_float(type)) {
        reduction->operation = reduction->mode & FJ_MODE_SKIP_NAN ? &skip_nan_sum : &f64_sum;
        reduction->kernels = fj_get_float_reduce_kernels(type)->sum;
        return;
    }
    size_t width = 8 * fj_get_type_size(type);
    bool fits_i64 = width < 64 && reduction->segment_length >> (63 - width) == 0;
    reduction->operation = fits_i64 ? &i64_sum : &i128_sum;
    reduction->kernels = fj_get_integer_reduce_kernels(type)->sum;
    if (width < 64 && !fits_i64)
        reduction->kernels.outer = nullptr;
}

void fj_plan_mean(fj_reduction *reduction)
{
    fj_plan_sum(reduction);
}
