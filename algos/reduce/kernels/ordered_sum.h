/* Blocked pairwise summation of one segment in `double`, in the order that kernels.h defines. */
#ifndef FJ_REDUCE_ORDERED_SUM_H
#define FJ_REDUCE_ORDERED_SUM_H

#include "algos/reduce/kernels/template.h"

/* A batch is one run of every lane. */
enum {
    VECTOR_COUNT = FJ_ORDERED_LANES / F64_LANES,
    BATCH_LENGTH = FJ_RUN_LENGTH * FJ_ORDERED_LANES
};

/* Defines the summand of an element. It is a constant after inlining. */
typedef struct {
    enum { VALUES, PRODUCTS, DEVIATIONS } kind;
    bool skip_nan;
} summand_policy;

typedef struct {
    double sum, square_sum; /* square_sum is used only for DEVIATIONS */
    double values;          /* the sum of the elements themselves */
    int64_t nan_count;
} partial_sums;

typedef struct {
    vec_f64 sum, square_sum, values;
    vec_i64 nan_count;
} vector_sums;

typedef struct {
    const unaligned_elem *values, *factors;
    double data_shift;
    vec *bounds; /* optional: the minima of the elements in full batches, and of their negations */
    elem base;   /* see convert_relative() */
} summand_source;

/* A 64-bit integer is converted as its difference from a base. That is computed before rounding, so
 * that values above 2^53 keep their variance. */
#define ELEM_IS_RELATIVE (ELEM_BITS == 64 && !ELEM_IS_FLOAT)

#if ELEM_IS_RELATIVE
constexpr uint64_t BITS_OF_2_TO_52 = UINT64_C(0x4330000000000000);

/* Placing a number below 2^32 in the mantissa of 2^52 needs no conversion instruction. */
ALWAYS_INLINE double add_2_to_52(uint64_t half)
{
    return (fj_scalar64){.u64 = BITS_OF_2_TO_52 | half}.f64;
}

ALWAYS_INLINE double convert_relative(elem value, elem base)
{
    uint64_t bits = (uint64_t)value ^ (uint64_t)ELEM_LOWEST;
    uint64_t base_bits = (uint64_t)base ^ (uint64_t)ELEM_LOWEST;
    return (add_2_to_52(bits >> 32) - add_2_to_52(base_bits >> 32)) * 0x1p32 +
           (add_2_to_52(bits & UINT32_MAX) - add_2_to_52(base_bits & UINT32_MAX));
}
#else
ALWAYS_INLINE double convert_relative(elem value, elem)
{
    return value;
}
#endif

/* ---- Scalars ---- */

ALWAYS_INLINE partial_sums add_sums(partial_sums a, partial_sums b)
{
    return (partial_sums){a.sum + b.sum, a.square_sum + b.square_sum, a.values + b.values,
                          a.nan_count + b.nan_count};
}

ALWAYS_INLINE partial_sums load_summand(summand_policy policy, summand_source source,
                                        ptrdiff_t offset)
{
    double value = convert_relative(*(const unaligned_elem *)((const char *)source.values + offset),
                                    source.base);
    double element = value;
    int64_t is_skipped = policy.skip_nan && isnan(value);
    if (policy.kind == PRODUCTS) {
        double factor = (double)*(const unaligned_elem *)((const char *)source.factors + offset);
        is_skipped |= policy.skip_nan && isnan(factor);
        value *= factor;
    } else if (policy.kind == DEVIATIONS) {
        value -= source.data_shift;
    }
    value = fj_zero_if(is_skipped, value);
    return (partial_sums){value, value * value, fj_zero_if(is_skipped, element), is_skipped};
}

ALWAYS_INLINE partial_sums sum_four(summand_policy policy, summand_source source, ptrdiff_t offset,
                                    ptrdiff_t stride)
{
    return add_sums(add_sums(load_summand(policy, source, offset),
                             load_summand(policy, source, offset + stride)),
                    add_sums(load_summand(policy, source, offset + 2 * stride),
                             load_summand(policy, source, offset + 3 * stride)));
}

ALWAYS_INLINE partial_sums sum_run(summand_policy policy, summand_source source, ptrdiff_t offset,
                                   ptrdiff_t stride)
{
    return add_sums(sum_four(policy, source, offset, stride),
                    sum_four(policy, source, offset + 4 * stride, stride));
}

/* ---- Vectors ---- */

ALWAYS_INLINE vec_f64 load_as_f64(const unaligned_elem *source, elem base)
{
    vec_f64 values = {};
#if ELEM_IS_RELATIVE
    vec_u64 bits = (vec_bits)vec_load(source) ^ (uint64_t)ELEM_LOWEST;
    uint64_t base_bits = (uint64_t)base ^ (uint64_t)ELEM_LOWEST;
    values =
        ((vec_f64)(bits >> 32 | BITS_OF_2_TO_52) - add_2_to_52(base_bits >> 32)) * 0x1p32 +
        ((vec_f64)((bits & UINT32_MAX) | BITS_OF_2_TO_52) - add_2_to_52(base_bits & UINT32_MAX));
#elif defined(ELEM_U32)
    /* Only signed integers convert in one instruction. */
    VECTOR_OF(int32_t, F64_LANES) biased;
    memcpy(&biased, (const void *)source, sizeof biased);
    biased ^= INT32_MIN;
    for (int i = 0; i < F64_LANES; i++)
        values[i] = biased[i];
    values += convert_relative((elem)INT32_MIN, base);
#else
    for (int i = 0; i < F64_LANES; i++)
        values[i] = convert_relative(source[i], base);
#endif
    return values;
}

ALWAYS_INLINE vector_sums add_vector_sums(vector_sums a, vector_sums b)
{
    return (vector_sums){a.sum + b.sum, a.square_sum + b.square_sum, a.values + b.values,
                         a.nan_count + b.nan_count};
}

ALWAYS_INLINE vector_sums load_vector_summand(summand_policy policy, summand_source source,
                                              size_t index)
{
    vec_f64 element = load_as_f64(source.values + index, source.base), value = element;
    vec_i64 is_skipped = value != value; /* NOLINT(misc-redundant-expression): tests for NaN */
    if (policy.kind == PRODUCTS) {
        vec_f64 factor = load_as_f64(source.factors + index, source.base);
        is_skipped |= factor != factor; /* NOLINT(misc-redundant-expression) */
        value *= factor;
    } else if (policy.kind == DEVIATIONS) {
        value -= source.data_shift;
    }
    if (!policy.skip_nan)
        is_skipped = (vec_i64){};
    value = (vec_f64)((vec_i64)value & ~is_skipped);
    return (vector_sums){value, value * value, (vec_f64)((vec_i64)element & ~is_skipped),
                         -is_skipped};
}

/* One load in each statement: GCC evaluates arguments from the right, and would read backwards. */
ALWAYS_INLINE vector_sums sum_two_vectors(summand_policy policy, summand_source source,
                                          size_t index)
{
    vector_sums first = load_vector_summand(policy, source, index);
    return add_vector_sums(first, load_vector_summand(policy, source, index + FJ_ORDERED_LANES));
}

ALWAYS_INLINE vector_sums sum_four_vectors(summand_policy policy, summand_source source,
                                           size_t index)
{
    vector_sums first = sum_two_vectors(policy, source, index);
    return add_vector_sums(first, sum_two_vectors(policy, source, index + BATCH_LENGTH / 4));
}

ALWAYS_INLINE partial_sums extract_lane(const vector_sums *lane_sums, int i)
{
    vector_sums vector = lane_sums[i / F64_LANES];
    return (partial_sums){vector.sum[i % F64_LANES], vector.square_sum[i % F64_LANES],
                          vector.values[i % F64_LANES], vector.nan_count[i % F64_LANES]};
}

ALWAYS_INLINE partial_sums sum_alternate_lanes(const vector_sums *lane_sums, int i)
{
    return add_sums(add_sums(extract_lane(lane_sums, i), extract_lane(lane_sums, i + 4)),
                    add_sums(extract_lane(lane_sums, i + 2), extract_lane(lane_sums, i + 6)));
}

ALWAYS_INLINE partial_sums add_lanes_and_tail(const vector_sums *lane_sums, partial_sums tail)
{
    return add_sums(add_sums(sum_alternate_lanes(lane_sums, 0), sum_alternate_lanes(lane_sums, 1)),
                    tail);
}

/* ---- Blocks ---- */

#if ELEM_IS_FLOAT
ALWAYS_INLINE void update_bounds(vec *bounds, const unaligned_elem *batch, int count)
{
#pragma GCC unroll 32
    for (int index = 0; index < count; index += LANES) {
        bounds[0] = vec_min(vec_load(batch + index), bounds[0]);
        bounds[1] = vec_min(-vec_load(batch + index), bounds[1]);
    }
}
#endif

/* Sums half of a batch, with loads in ascending order. GCC would otherwise scramble them, and the
 * hardware prefetcher then reads memory a sixth slower. */
ALWAYS_INLINE void sum_half_batch(summand_policy policy, summand_source source, size_t index,
                                  vector_sums *half_sums)
{
#pragma GCC unroll 2
    for (size_t quarter = 0; quarter < 2; quarter++, index += BATCH_LENGTH / 4) {
#pragma GCC unroll 4
        for (size_t vector = 0; vector < VECTOR_COUNT; vector++) {
            vector_sums sums = sum_two_vectors(policy, source, index + vector * F64_LANES);
            half_sums[vector] = quarter == 0 ? sums : add_vector_sums(half_sums[vector], sums);
        }
#if ELEM_IS_FLOAT
        if (source.bounds)
            update_bounds(source.bounds, source.values + index, BATCH_LENGTH / 4);
#endif
        __asm__ volatile("" : : : "memory");
    }
}

ALWAYS_INLINE void sum_batch(summand_policy policy, summand_source source, size_t index,
                             bool should_prefetch, vector_sums *batch_sums)
{
    if (should_prefetch)
        prefetch_stream(source.values + index, BATCH_LENGTH * sizeof(elem));
#if ELEM_IS_FLOAT
    if (source.bounds)
        update_bounds(source.bounds, source.values + index, BATCH_LENGTH);
#endif
#pragma GCC unroll 4
    for (size_t vector = 0; vector < VECTOR_COUNT; vector++) {
        vector_sums first = sum_four_vectors(policy, source, index + vector * F64_LANES);
        batch_sums[vector] = add_vector_sums(
            first, sum_four_vectors(policy, source, index + vector * F64_LANES + BATCH_LENGTH / 2));
    }
}

ALWAYS_INLINE void add_batch(vector_sums *lane_sums, const vector_sums *batch_sums)
{
#pragma GCC unroll 4
    for (size_t vector = 0; vector < VECTOR_COUNT; vector++)
        lane_sums[vector] = add_vector_sums(lane_sums[vector], batch_sums[vector]);
}

ALWAYS_INLINE bool may_have_nan(const vector_sums *batch_sums)
{
    /* One sum would suffice, but GCC would then defer the others and spill registers. */
    vector_sums total = batch_sums[0];
    for (size_t vector = 1; vector < VECTOR_COUNT; vector++)
        total = add_vector_sums(total, batch_sums[vector]);
    vec_f64 lane_totals = total.sum + total.square_sum + total.values;
    double sum = lane_totals[0];
    for (size_t i = 1; i < F64_LANES; i++)
        sum += lane_totals[i];
    return isnan(sum);
}

ALWAYS_INLINE partial_sums sum_ordered(summand_policy policy, summand_source source, size_t count)
{
    size_t interleaved_count = fj_get_interleaved_count(count), index = 0;
    vector_sums lane_sums[VECTOR_COUNT] = {}, batch_sums[VECTOR_COUNT];
    /* A short segment is probably cached, and a dot product already reads two streams. */
    bool should_prefetch = count > FJ_ORDERED_BLOCK_LENGTH / 2 && policy.kind != PRODUCTS;
    /* fj_describe() is compute-bound, so it masks NaNs only from the first batch that has one. */
    for (; source.bounds && index + BATCH_LENGTH <= interleaved_count; index += BATCH_LENGTH) {
        sum_batch((summand_policy){policy.kind, false}, source, index, should_prefetch, batch_sums);
        if (may_have_nan(batch_sums))
            break;
        add_batch(lane_sums, batch_sums);
    }
    for (; index + BATCH_LENGTH <= interleaved_count; index += BATCH_LENGTH) {
        sum_batch(policy, source, index, should_prefetch, batch_sums);
        add_batch(lane_sums, batch_sums);
    }
    for (; index < interleaved_count; index += FJ_ORDERED_LANES)
#pragma GCC unroll 4
        for (size_t vector = 0; vector < VECTOR_COUNT; vector++)
            lane_sums[vector] = add_vector_sums(
                lane_sums[vector], load_vector_summand(policy, source, index + vector * F64_LANES));

    partial_sums tail = {};
    for (; index + FJ_RUN_LENGTH <= count; index += FJ_RUN_LENGTH)
        tail = add_sums(tail, sum_run(policy, source, index * sizeof(elem), sizeof(elem)));
    for (; index < count; index++)
        tail = add_sums(tail, load_summand(policy, source, index * sizeof(elem)));
    return add_lanes_and_tail(lane_sums, tail);
}

/* sum_ordered() for FJ_STREAM_COUNT full blocks, half a batch of each in turn. It skips no NaNs. */
ALWAYS_INLINE void sum_ordered_streams(summand_policy policy, const summand_source *sources,
                                       partial_sums *totals)
{
    vector_sums lane_sums[FJ_STREAM_COUNT][VECTOR_COUNT] = {};
    for (size_t index = 0; index < FJ_ORDERED_BLOCK_LENGTH; index += BATCH_LENGTH) {
        vector_sums batch_sums[FJ_STREAM_COUNT][VECTOR_COUNT], half_sums[VECTOR_COUNT];
#pragma GCC unroll 4
        for (int stream = 0; stream < FJ_STREAM_COUNT; stream++)
            sum_half_batch(policy, sources[stream], index, batch_sums[stream]);
#pragma GCC unroll 4
        for (int stream = 0; stream < FJ_STREAM_COUNT; stream++) {
            sum_half_batch(policy, sources[stream], index + BATCH_LENGTH / 2, half_sums);
            add_batch(batch_sums[stream], half_sums);
            add_batch(lane_sums[stream], batch_sums[stream]);
        }
    }
#pragma GCC unroll 4
    for (int stream = 0; stream < FJ_STREAM_COUNT; stream++)
        totals[stream] = add_lanes_and_tail(lane_sums[stream], (partial_sums){});
}

/* The first element that is not NaN, or 0. */
ALWAYS_INLINE double find_data_shift(const void *values, ptrdiff_t stride, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        elem value = *(const unaligned_elem *)((const char *)values + (ptrdiff_t)i * stride);
        if (!isnan(convert_relative(value, value)))
            return convert_relative(value, value);
    }
    return 0;
}

/* Returns false if the sums should be recomputed with the mean as the data shift. */
ALWAYS_INLINE bool store_sums_as_moments(partial_sums total, size_t count, double data_shift,
                                         fj_partials output)
{
    fj_moments moments = {(double)((int64_t)count - total.nan_count), data_shift, total.sum,
                          total.square_sum};
    fj_store_moments(output, moments);
    return !fj_is_ill_conditioned(moments);
}

/* The first element is nearly always a good data shift. If not, a second pass uses the mean. */
static inline void moments_inner(const void *values, size_t count, unsigned mode,
                                 fj_partials output)
{
    summand_source source = {.values = values,
                             .data_shift = find_data_shift(values, sizeof(elem), count),
                             .base = *(const unaligned_elem *)values};
    for (bool is_second_pass = false;; is_second_pass = true) {
        partial_sums total = ELEM_IS_FLOAT && (mode & FJ_MODE_SKIP_NAN)
                                 ? sum_ordered((summand_policy){DEVIATIONS, true}, source, count)
                                 : sum_ordered((summand_policy){DEVIATIONS, false}, source, count);
        if (store_sums_as_moments(total, count, source.data_shift, output) || is_second_pass)
            return;
        source.data_shift += total.sum / *fj_get_f64_field(output, FJ_COUNT);
    }
}

#endif
