/* Converts each group's accumulator to its result. A group with too few values has the
 * floating-point result NaN. */
#include "algos/histogram/group_results.h"

#include <float.h>
#include <math.h>

#include "algos/common/ops.h"
#include "algos/common/view.h"

/* Preserves a NaN. */
static inline double clamp_mean(double mean, double min, double max)
{
    mean = FJ_MAX_OF(min, mean);
    return FJ_MIN_OF(max, mean);
}

static inline double get_integer_mean(fj_i128 sum, int64_t count)
{
    double mean = fj_convert_i128_to_f64(sum) / (double)count;
    constexpr int64_t MAX_EXACT_SUM = INT64_C(1) << DBL_MANT_DIG;
    if (sum >= -MAX_EXACT_SUM && sum <= MAX_EXACT_SUM)
        return mean;
    /* It was rounded twice. The floor and ceiling of the true mean are within the values' range. */
    fj_i128 quotient = sum / count, remainder = sum - quotient * count;
    return clamp_mean(mean, fj_convert_i128_to_f64(quotient - (remainder < 0)),
                      fj_convert_i128_to_f64(quotient + (remainder > 0)));
}

static inline fj_i128 get_key_sum(const fj_group_by_state *state, const fj_u128_sum_count *keys)
{
    /* A key is its value plus the key of zero. */
    uint64_t bias = (uint64_t)fj_integer_to_order_key(0, state->payload.values.type == FJ_U64,
                                                      state->payload.key_policy);
    fj_u128 key_sum = (fj_u128)keys->sum_high << 64 | keys->sum_low;
    return (fj_i128)(key_sum - (fj_u128)keys->count * bias);
}

static inline double get_variance(fj_op op, const fj_welford_state *welford)
{
    double degrees_of_freedom = welford->count - (op == FJ_VAR_SAMPLE);
    return welford->squared_deviations / FJ_MAX_OF(degrees_of_freedom, 0);
}

/* The result of group `index`. */
typedef double float_result_fn(const fj_group_by_state *state, size_t index);

static inline double get_f64_product(const fj_group_by_state *state, size_t index)
{
    enum { EXPONENT_LIMIT = 4096 };
    const fj_scaled_product *product = (const fj_scaled_product *)state->table + index;
    int64_t exponent = FJ_MAX_OF(FJ_MIN_OF(product->exponent, EXPONENT_LIMIT), -EXPONENT_LIMIT);
    double result = ldexp(fj_xor_f64(product->encoded_factor, 1), (int)exponent);
    return result == 0 && !fj_type_is_float(state->payload.values.type) ? 0 : result;
}

static inline double get_f64_mean(const fj_group_by_state *state, size_t index)
{
    fj_sum_count total = fj_get_f64_total(state, (const fj_sum_count *)state->table + index);
    if (!state->second_table)
        return total.sum / total.count;
    const fj_bounds *bounds = (const fj_bounds *)state->second_table + index;
    return clamp_mean(total.sum / total.count, fj_xor_f64(bounds->encoded_min, INFINITY),
                      fj_xor_f64(bounds->encoded_max, -INFINITY));
}

static inline double get_key_mean(const fj_group_by_state *state, size_t index)
{
    const fj_u128_sum_count *keys = (const fj_u128_sum_count *)state->table + index;
    return get_integer_mean(get_key_sum(state, keys), (int64_t)keys->count);
}

static inline double get_f64_extreme(const fj_group_by_state *state, size_t index)
{
    uint64_t key = ((const uint64_t *)state->table)[index];
    return key != 0 ? fj_f64_from_order_key((int64_t)key, state->payload.key_policy) : NAN;
}

static inline double get_group_variance(const fj_group_by_state *state, size_t index)
{
    const fj_welford_state *welford = (const fj_welford_state *)state->table + index;
    if (!state->second_table || isfinite(welford->squared_deviations))
        return get_variance(state->op, welford);
    const fj_welford_state *scaled = (const fj_welford_state *)state->second_table + index;
    return get_variance(state->op, scaled) / FJ_VARIANCE_SCALE / FJ_VARIANCE_SCALE;
}

[[gnu::always_inline]] static inline void store_float_results(float_result_fn *get_result,
                                                              const fj_group_by_state *state,
                                                              size_t begin, size_t end)
{
    const fj_array *results = &state->results;
    if (results->type == FJ_F64 && fj_view_is_aligned_array(results)) {
        double *restrict targets = results->data;
        for (size_t group = begin; group < end; group++) {
            double result = get_result(state, group);
            targets[group] = isnan(result) ? NAN : result;
        }
        return;
    }
    for (size_t group = begin; group < end; group++)
        fj_store_float(fj_view_get_address(results, group), results->type,
                       get_result(state, group));
}

int fj_store_float_groups(size_t begin, size_t end, void *ctx)
{
    const fj_group_by_state *state = ctx;
    if (state->accumulator == &fj_key_sum_accumulator)
        store_float_results(get_key_mean, state, begin, end);
    else if (state->op == FJ_MEAN)
        store_float_results(get_f64_mean, state, begin, end);
    else if (state->accumulator == &fj_f64_product_accumulator)
        store_float_results(get_f64_product, state, begin, end);
    else if (state->accumulator == &fj_nonzero_key_max_accumulator)
        store_float_results(get_f64_extreme, state, begin, end);
    else
        store_float_results(get_group_variance, state, begin, end);
    return FJ_OK;
}

static fj_i128 get_integer_product(const fj_integer_product *product)
{
    /* Bit 64 makes every store overflow, and does not change the wrapped result. */
    fj_i128 magnitude = (fj_i128)product->has_wrapped << 64 | (product->magnitude_minus_one + 1);
    return product->has_zero ? 0 : product->is_negative ? -magnitude : magnitude;
}

static fj_i128 get_bitwise_result(const fj_group_by_state *state, uint64_t bits)
{
    fj_type type = state->payload.values.type;
    bits = state->op == FJ_AND ? ~bits : bits;
    return fj_type_is_signed_integer(type) ? (int64_t)bits
                                           : (fj_i128)(bits & fj_get_integer_max(type));
}

/* Returns false for an extreme of an empty group. */
static inline bool get_integer_result(const fj_group_by_state *state, size_t index, fj_i128 *result)
{
    const void *group = (const char *)state->table + index * state->accumulator->size;
    if (fj_is_index_op(state->op)) {
        *result = ~((const uint64_t *)state->second_table)[index];
        return *result != UINT64_MAX;
    }
    if (state->op == FJ_PRODUCT) {
        *result = get_integer_product(group);
        return true;
    }
    if (state->op == FJ_COUNT_NONZERO ||
        fj_get_op_traits(state->op).result_kind == FJ_RESULT_BITWISE) {
        uint64_t bits = *(const uint64_t *)group;
        *result = state->op == FJ_COUNT_NONZERO ? bits : get_bitwise_result(state, bits);
        return true;
    }
    if (state->op == FJ_SUM) {
        *result = state->accumulator == &fj_i64_sum_accumulator ? *(const int64_t *)group
                                                                : get_key_sum(state, group);
        return true;
    }
    fj_optional_key max = fj_get_max_key(state, group);
    bool is_u64 = state->payload.values.type == FJ_U64;
    int64_t bits = fj_integer_to_order_key((int64_t)max.key, is_u64, state->payload.key_policy);
    *result = is_u64 ? (fj_i128)(uint64_t)bits : bits;
    return max.has_value;
}

int fj_store_integer_groups(size_t begin, size_t end, void *ctx)
{
    const fj_group_by_state *state = ctx;
    fj_group_errors *errors = fj_combinable_get_local(&state->slot_errors);
    fj_type type = state->results.type;
    bool accumulates = state->flags & FJ_ACCUMULATE;
    for (size_t group = begin; group < end; group++) {
        void *target = fj_view_get_address(&state->results, group);
        fj_i128 result;
        if (!get_integer_result(state, group, &result)) {
            if (fj_type_is_float(type))
                fj_store_float(target, type, NAN);
            else
                errors->empty = FJ_MIN_OF(errors->empty, group);
        } else if (accumulates && fj_type_is_float(type)) {
            fj_store_float(target, type,
                           fj_load_scalar(target, type).f64 + fj_convert_i128_to_f64(result));
        } else {
            if (accumulates)
                result += fj_load_scalar(target, type).integer;
            if (!fj_store_integer(target, type, result) && !(state->flags & FJ_WRAP))
                errors->overflowed = FJ_MIN_OF(errors->overflowed, group);
        }
    }
    return FJ_OK;
}
