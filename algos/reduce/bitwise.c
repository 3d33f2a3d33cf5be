/* Reductions that depend only on the bits of each element: AND, OR, XOR and the nonzero count. */
#include "algos/common/dispatch.h"
#include "algos/reduce/reduction.h"

FJ_KERNEL_TABLE(fj_bitwise_kernels, FJ_UNSIGNED_TYPES);

static const struct fj_bitwise_kernels *get_kernels(const fj_reduction *reduction)
{
    return FJ_KERNELS(fj_bitwise_kernels,
                      fj_get_unsigned_type(fj_get_type_size(reduction->inner_type)));
}

static void combine_bits(const fj_reduction *reduction, fj_partials left, fj_partials right,
                         size_t count)
{
    fj_aliased_u64 *a = fj_get_u64_field(left, FJ_LOW), *b = fj_get_u64_field(right, FJ_LOW);
    fj_op op = reduction->op;
    for (size_t k = 0; k < count; k++)
        a[k] = op == FJ_AND ? a[k] & b[k] : op == FJ_OR ? a[k] | b[k] : a[k] ^ b[k];
}

static void finalize_bits(fj_reduction *reduction, size_t first_segment, size_t count,
                          fj_partials partials)
{
    fj_type type = reduction->inner_type;
    fj_aliased_u64 *bits = fj_get_u64_field(partials, FJ_LOW);
    uint64_t sign_bit = UINT64_C(1) << (8 * fj_get_type_size(type) - 1);
    for (size_t k = 0; fj_type_is_signed_integer(type) && k < count; k++)
        bits[k] = (bits[k] ^ sign_bit) - sign_bit; /* sign extension */
    fj_store_integer_results(reduction, first_segment, count, partials.data, type == FJ_U64);
}

static void finalize_counts(fj_reduction *reduction, size_t first_segment, size_t count,
                            fj_partials counts)
{
    fj_store_integer_results(reduction, first_segment, count, counts.data, false);
}

static const fj_reduce_operator bitwise = {.field_count = 1,
                                           .cost_ns = 0.006F,
                                           .preserves_type = true,
                                           .combine = combine_bits,
                                           .finalize = finalize_bits};
static const fj_reduce_operator nonzero_count = {.field_count = 1,
                                                 .cost_ns = 0.008F,
                                                 .combine = fj_combine_i64_sums,
                                                 .finalize = finalize_counts};

void fj_plan_or(fj_reduction *reduction)
{
    reduction->operation = &bitwise;
    reduction->kernels = get_kernels(reduction)->bitwise_or;
}

void fj_plan_and(fj_reduction *reduction)
{
    fj_plan_or(reduction);
    reduction->mode |= FJ_MODE_INVERT;
}

void fj_plan_xor(fj_reduction *reduction)
{
    reduction->operation = &bitwise;
    reduction->kernels = get_kernels(reduction)->bitwise_xor;
}

void fj_plan_count_nonzero(fj_reduction *reduction)
{
    reduction->operation = &nonzero_count;
    reduction->kernels = get_kernels(reduction)->count_nonzero;
    reduction->mode |= fj_type_is_float(reduction->inner_type) ? FJ_MODE_FLOAT_BITS : 0;
}
