/* Products. A floating-point product has a separate 64-bit exponent, so only the final result can
 * overflow or underflow. An integer product is computed modulo 2^64, with an estimate in `double`
 * that detects overflow. */
#include "algos/common/dispatch.h"
#include "algos/reduce/reduction.h"

FJ_KERNEL_TABLE(fj_float_product_kernels, FJ_FLOAT_TYPES);

static void combine_float_products(const fj_reduction *, fj_partials left, fj_partials right,
                                   size_t count)
{
    for (size_t k = 0; k < count; k++) {
        fj_extended_float product = fj_split_exponent(fj_get_f64_field(left, FJ_MANTISSA)[k] *
                                                      fj_get_f64_field(right, FJ_MANTISSA)[k]);
        fj_get_f64_field(left, FJ_MANTISSA)[k] = product.mantissa;
        fj_get_u64_field(left, FJ_EXPONENT)[k] +=
            fj_get_u64_field(right, FJ_EXPONENT)[k] + product.exponent;
    }
}

/* ldexp() for a 64-bit exponent, with no libm call in the normal range. */
static double apply_exponent(double mantissa, int64_t exponent)
{
    enum { BIAS = 1023, EXPONENT_LIMIT = 4096 };
    if (exponent > -BIAS && exponent <= BIAS)
        return mantissa * (fj_scalar64){.i64 = (exponent + BIAS) << 52}.f64;
    return ldexp(mantissa, (int)FJ_MAX_OF(FJ_MIN_OF(exponent, EXPONENT_LIMIT), -EXPONENT_LIMIT));
}

static void finalize_float_products(fj_reduction *reduction, size_t first_segment, size_t count,
                                    fj_partials products)
{
    /* Adding +0.0 turns -0.0, which is not an integer, into +0.0. Adding -0.0 changes nothing. */
    double zero = fj_type_is_float(reduction->values->type) ? -0.0 : 0.0;
    const fj_scalar64 *exponents = fj_get_field(products, FJ_EXPONENT);
    for (size_t k = 0; k < count; k++)
        products.data[k].f64 = apply_exponent(products.data[k].f64, exponents[k].i64) + zero;
    fj_store_float_results(reduction, first_segment, count, products.data);
}

static void combine_integer_products(const fj_reduction *, fj_partials left, fj_partials right,
                                     size_t count)
{
    for (size_t k = 0; k < count; k++) {
        fj_get_u64_field(left, FJ_WRAPPED)[k] *= fj_get_u64_field(right, FJ_WRAPPED)[k];
        fj_get_f64_field(left, FJ_ESTIMATE)[k] *= fj_get_f64_field(right, FJ_ESTIMATE)[k];
    }
}

/* The product is wrapped + high * 2^64, and `estimate` is accurate enough to determine `high`.
 * Beyond 2^66, any value that overflows every result type will do. */
static int64_t recover_high_bits(uint64_t wrapped, double estimate)
{
    if (fabs(estimate) < 0x1p62)
        return -(int64_t)(wrapped >> 63);
    if (isnan(estimate)) /* an infinite estimate times a zero factor */
        return 0;
    return fabs(estimate) > 0x1p66 ? 4 : llround((estimate - (double)wrapped) * 0x1p-64);
}

static void finalize_integer_products(fj_reduction *reduction, size_t first_segment, size_t count,
                                      fj_partials products)
{
    const fj_scalar64 *wrapped = fj_get_field(products, FJ_WRAPPED);
    if (reduction->mode & FJ_MODE_WRAP) {
        fj_store_integer_results(reduction, first_segment, count, wrapped, false);
        return;
    }
    for (size_t k = 0; k < count; k++)
        fj_get_field(products, FJ_HIGH)[k].i64 =
            recover_high_bits(wrapped[k].u64, fj_get_f64_field(products, FJ_ESTIMATE)[k]);
    fj_store_i128_results(reduction, first_segment, count, products);
}

static const fj_reduce_operator float_product = {.field_count = 2,
                                                 .cost_ns = 0.04F,
                                                 .is_ordered = true,
                                                 .combine = combine_float_products,
                                                 .finalize = finalize_float_products};
static const fj_reduce_operator integer_product = {.field_count = 2,
                                                   .cost_ns = 0.04F,
                                                   .combine = combine_integer_products,
                                                   .finalize = finalize_integer_products};

void fj_plan_product(fj_reduction *reduction)
{
    if (fj_type_is_float(reduction->result->type)) {
        if (!fj_type_is_float(reduction->inner_type))
            reduction->inner_type = reduction->outer_type = FJ_F64;
        reduction->operation = &float_product;
        reduction->kernels = FJ_KERNELS(fj_float_product_kernels, reduction->inner_type)->product;
    } else {
        reduction->operation = &integer_product;
        reduction->kernels = fj_get_integer_reduce_kernels(reduction->inner_type)->product;
        reduction->mode = reduction->flags & FJ_WRAP ? FJ_MODE_WRAP : 0;
    }
}
