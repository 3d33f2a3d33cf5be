/* Minimum, maximum, argmin and argmax, each as a minimum of order keys. */
#include "algos/common/dispatch.h"
#include "algos/common/order_key.h"
#include "algos/reduce/reduction.h"

FJ_KERNEL_TABLE(fj_extreme_kernels, FJ_KERNEL_TYPES);

static inline uint64_t get_order_key(fj_scalar64 value, fj_type type, fj_key_policy policy)
{
    return (uint64_t)(fj_type_is_float(type)
                          ? fj_f64_to_order_key(value.f64, policy)
                          : fj_integer_to_order_key(value.i64, type == FJ_U64, policy));
}

static inline fj_key_policy get_key_policy(const fj_reduction *reduction)
{
    return fj_make_key_policy(fj_get_extreme_key_flags(reduction->mode) | FJ_KEY_UNSIGNED, 64);
}

static void combine_values(const fj_reduction *reduction, fj_partials left, fj_partials right,
                           size_t count)
{
    fj_type type = reduction->inner_type;
    fj_key_policy policy = get_key_policy(reduction);
    for (size_t k = 0; k < count; k++) {
        fj_scalar64 a = left.data[k], b = right.data[k];
        left.data[k].u64 =
            get_order_key(b, type, policy) < get_order_key(a, type, policy) ? b.u64 : a.u64;
    }
}

/* Lanes are interleaved, so in a tie either side may have the lower index. */
static void combine_indices(const fj_reduction *reduction, fj_partials left, fj_partials right,
                            size_t count)
{
    fj_type type = reduction->inner_type;
    fj_key_policy policy = get_key_policy(reduction);
    fj_scalar64 *left_indices = fj_get_field(left, FJ_INDEX);
    const fj_scalar64 *right_indices = fj_get_field(right, FJ_INDEX);
    for (size_t k = 0; k < count; k++) {
        fj_u128 a = (fj_u128)get_order_key(left.data[k], type, policy) << 64 | left_indices[k].u64;
        fj_u128 b =
            (fj_u128)get_order_key(right.data[k], type, policy) << 64 | right_indices[k].u64;
        uint64_t right_mask = -(uint64_t)(b < a);
        left.data[k].u64 ^= (left.data[k].u64 ^ right.data[k].u64) & right_mask;
        left_indices[k].u64 ^= (left_indices[k].u64 ^ right_indices[k].u64) & right_mask;
    }
}

/* Returns the first index in [begin, end) of a segment whose elements were all skipped, or `end`.
 */
static size_t find_next_empty(const fj_reduction *reduction, fj_partials extremes, size_t begin,
                              size_t end)
{
    if (!(reduction->mode & FJ_MODE_SKIP_NAN))
        return end;
    while (begin < end && !isnan(extremes.data[begin].f64))
        begin++;
    return begin;
}

static void finalize_values(fj_reduction *reduction, size_t first_segment, size_t count,
                            fj_partials extremes)
{
    fj_type type = reduction->inner_type;
    if (find_next_empty(reduction, extremes, 0, count) < count)
        fj_set_condition(reduction, FJ_HAS_EMPTY_SEGMENT);
    if (fj_type_is_float(type))
        fj_store_float_results(reduction, first_segment, count, extremes.data);
    else
        fj_store_integer_results(reduction, first_segment, count, extremes.data, type == FJ_U64);
}

static void finalize_indices(fj_reduction *reduction, size_t first_segment, size_t count,
                             fj_partials extremes)
{
    for (size_t begin = 0, end; begin < count; begin = end + 1) {
        end = find_next_empty(reduction, extremes, begin, count);
        fj_store_integer_results(reduction, first_segment + begin, end - begin,
                                 fj_get_field(extremes, FJ_INDEX) + begin, false);
        if (end < count)
            fj_store_empty_result(reduction, first_segment + end);
    }
}

static const fj_reduce_operator extreme_value = {.field_count = 1,
                                                 .cost_ns = 0.008F,
                                                 .preserves_type = true,
                                                 .combine = combine_values,
                                                 .finalize = finalize_values};
static const fj_reduce_operator extreme_index = {.field_count = 2,
                                                 .cost_ns = 0.01F,
                                                 .has_index = true,
                                                 .combine = combine_indices,
                                                 .finalize = finalize_indices};

void fj_plan_min(fj_reduction *reduction)
{
    reduction->operation = &extreme_value;
    reduction->kernels = FJ_KERNELS(fj_extreme_kernels, reduction->inner_type)->min;
}

void fj_plan_max(fj_reduction *reduction)
{
    fj_plan_min(reduction);
    reduction->mode |= FJ_MODE_INVERT;
}

void fj_plan_argmin(fj_reduction *reduction)
{
    reduction->operation = &extreme_index;
    reduction->kernels = FJ_KERNELS(fj_extreme_kernels, reduction->inner_type)->argmin;
}

void fj_plan_argmax(fj_reduction *reduction)
{
    fj_plan_argmin(reduction);
    reduction->mode |= FJ_MODE_INVERT;
}
