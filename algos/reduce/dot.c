/* fj_dot(): a sum of products, in `double` or in an exact 192-bit integer. Arrays of different
 * types are both widened, one block at a time. `operation_ctx` is the second array. */
#include "algos/common/overlap.h"
#include "algos/reduce/reduction.h"

static void reduce_float_block(const fj_reduction *reduction, const fj_array *a, size_t begin,
                               size_t count, fj_partials output)
{
    const fj_array *b = reduction->operation_ctx;
    fj_type type = a->type == b->type ? reduction->inner_type : FJ_F64;
    fj_block_buffer a_buffer, b_buffer;
    output.data->f64 = fj_get_float_reduce_kernels(type)->dot(
        fj_read_block_unaligned(a, begin, count, type, &a_buffer),
        fj_read_block_unaligned(b, begin, count, type, &b_buffer), count, reduction->mode);
}

static void finalize_float_dot(fj_reduction *reduction, size_t, size_t, fj_partials sum)
{
    fj_verify_finite(reduction, 0, 1, fj_get_f64_field(sum, FJ_TOTAL));
    fj_store_float_results(reduction, 0, 1, sum.data);
}

static int retry_float_dot(fj_call *call, const fj_reduction *reduction, size_t)
{
    return fj_recompute_dot(call, reduction->values, reduction->operation_ctx, reduction->result);
}

/* Read as int64_t, a uint64_t whose top bit is set is too small by 2^64. Returns the resulting
 * error of the dot product, in units of 2^64. */
static fj_i128 compute_sign_correction(const void *unsigned_values, const void *factors,
                                       size_t count)
{
    fj_i128 sum = 0;
    for (size_t offset = 0; offset < count * sizeof(int64_t); offset += sizeof(int64_t)) {
        int64_t value, factor;
        memcpy(&value, (const char *)unsigned_values + offset, sizeof value);
        memcpy(&factor, (const char *)factors + offset, sizeof factor);
        sum += value < 0 ? factor : 0;
    }
    return sum;
}

static fj_i192 load_i192(fj_partials partials)
{
    return (fj_i192){fj_load_i128(fj_skip_fields(partials, 2), 0), fj_load_i128(partials, 0)};
}

/* Propagates the carry out of the low 64 bits, so that adding two values cannot overflow. */
static void store_i192(fj_partials partials, fj_i192 value)
{
    fj_store_i128(fj_skip_fields(partials, 2), 0, value.high + (value.low >> 64));
    fj_store_i128(partials, 0, (uint64_t)value.low);
}

static void reduce_integer_block(const fj_reduction *reduction, const fj_array *a, size_t begin,
                                 size_t count, fj_partials output)
{
    const fj_array *b = reduction->operation_ctx;
    fj_type type = a->type == b->type ? a->type : FJ_I64;
    fj_block_buffer a_buffer, b_buffer;
    const void *a_block = fj_read_block_unaligned(a, begin, count, type, &a_buffer);
    const void *b_block = fj_read_block_unaligned(b, begin, count, type, &b_buffer);
    fj_i192 sum =
        fj_get_integer_reduce_kernels(type)->dot(a_block, b_block, count, reduction->mode);
    if (type == FJ_I64 && a->type == FJ_U64)
        sum.high += compute_sign_correction(a_block, b_block, count);
    if (type == FJ_I64 && b->type == FJ_U64)
        sum.high += compute_sign_correction(b_block, a_block, count);
    store_i192(output, sum);
}

static void combine_integer_dots(const fj_reduction *, fj_partials left, fj_partials right, size_t)
{
    fj_i192 a = load_i192(left), b = load_i192(right);
    store_i192(left, (fj_i192){a.high + b.high, a.low + b.low});
}

static void finalize_integer_dot(fj_reduction *reduction, size_t, size_t, fj_partials partials)
{
    fj_i192 sum = load_i192(partials);
    bool fits_i128 = sum.high == (int64_t)sum.high;
    if (!fits_i128 && fj_type_is_float(reduction->result->type)) {
        /* sum.low is far below one ulp, so it acts only as a sticky bit. */
        fj_i128 high = sum.high | (sum.low != 0);
        double rounded =
            reduction->result->type == FJ_F64 ? (double)high : fj_round_i128_to_odd(high);
        fj_store_float_results(reduction, 0, 1, &(fj_scalar64){.f64 = rounded * 0x1p64});
        return;
    }
    fj_get_field(partials, FJ_HIGH)->i64 = fits_i128 ? (int64_t)sum.high : INT64_MAX;
    fj_store_i128_results(reduction, 0, 1, partials);
}

static const fj_reduce_operator float_dot = {.field_count = 1,
                                             .cost_ns = 0.014F,
                                             .is_ordered = true,
                                             .combine = fj_combine_f64_sums,
                                             .finalize = finalize_float_dot,
                                             .reduce_block = reduce_float_block,
                                             .retry = retry_float_dot};
static const fj_reduce_operator integer_dot = {.field_count = 4,
                                               .cost_ns = 0.04F,
                                               .combine = combine_integer_dots,
                                               .finalize = finalize_integer_dot,
                                               .reduce_block = reduce_integer_block};

int fj_dot(fj_array a, fj_array b, fj_array result, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_dot", opts, FJ_REDUCE_FLAGS);
    if (status || (status = fj_view_check(&call, "a", &a, FJ_INPUT)) ||
        (status = fj_view_check(&call, "b", &b, FJ_INPUT)) ||
        (status = fj_check_equal_counts(&call, "a", &a, "b", &b)))
        return status;
    bool is_float = fj_type_is_float(a.type) || fj_type_is_float(b.type);
    if ((status = fj_check_result(&call, "result", &result, 1, 0, is_float)) ||
        (status = fj_check_no_overlap(&call, "result", &result, "a", &a)) ||
        (status = fj_check_no_overlap(&call, "result", &result, "b", &b)))
        return status;

    fj_reduction reduction;
    fj_reduction_init(&reduction, &a, FJ_SUM, &result, call.flags);
    if (b.rows != 1)
        b = fj_view_flatten(b);
    reduction.operation = is_float ? &float_dot : &integer_dot;
    reduction.operation_ctx = &b;
    reduction.kernels = (fj_kernel_pair){};
    reduction.mode = call.flags & FJ_SKIP_NAN ? FJ_MODE_SKIP_NAN : 0;
    if ((call.flags & FJ_WRAP) && !fj_type_is_float(result.type))
        reduction.mode |= FJ_MODE_WRAP;
    fj_call_use_standard_fp_control(&call);
    if (reduction.segment_length == 0)
        fj_store_integer(result.data, result.type, 0);
    else
        status = fj_run_reduction(&call, &reduction);
    return fj_finish_reduction(&call, &reduction, status);
}
