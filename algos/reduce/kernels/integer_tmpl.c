/* Exact sums, products and dot products of integers.
 *
 * Lanes are not widened for carries. Each has a sum that may wrap, and a sum of upper halves that
 * cannot. Together they determine the sum of the lower halves. */
#include "algos/reduce/kernels/template.h"
#if ELEM_BITS >= 32
#include "algos/reduce/kernels/ordered_sum.h"
#endif

#if ELEM_BITS == 64
typedef uint64_t sum_lane;
#else
typedef uint32_t sum_lane;
#endif

enum { HALF_BITS = 4 * sizeof(sum_lane), SUM_LANES = VEC_BYTES / sizeof(sum_lane) };

typedef VECTOR_OF(sum_lane, SUM_LANES) sum_vector;

/* XOR with this adds it, which makes a signed element unsigned. */
static const elem_bits BIAS = (elem_bits)ELEM_LOWEST;

/* For elements below 32 bits, each half of a lane holds one element, or the sum of two. */
ALWAYS_INLINE sum_vector load_selected(const unaligned_elem *elements, vec_bits mask)
{
    sum_vector value = (sum_vector)(((vec_bits)vec_load(elements) ^ BIAS) & mask);
    return ELEM_BITS == 8 ? (value & 0x00ff00ff) + (value >> 8 & 0x00ff00ff) : value;
}

ALWAYS_INLINE sum_vector load_biased(const unaligned_elem *elements)
{
    return load_selected(elements, ~(vec_bits){});
}

ALWAYS_INLINE fj_i128 join_halves(sum_lane wrapped_sum, sum_lane upper_sum)
{
    sum_lane lower_sum = wrapped_sum - (upper_sum << HALF_BITS);
    return ((fj_i128)upper_sum << (ELEM_BITS < 32 ? 0 : HALF_BITS)) + lower_sum;
}

ALWAYS_INLINE void store_i128(fj_i128 value, fj_scalar64 *low, fj_scalar64 *high)
{
    low->u64 = (uint64_t)value;
    high->i64 = (int64_t)(value >> 64);
}

static void sum_inner(const void *values, size_t count, unsigned, fj_partials output)
{
    const unaligned_elem *elements = values;
    sum_vector wrapped_sum = {}, upper_sum = {};
    vector_schedule schedule = schedule_vectors(count);
    for (size_t index = 0; index < schedule.end; index += schedule.step) {
        prefetch_vectors(schedule, elements + index);
        sum_vector a = load_biased(elements + index),
                   b = load_biased(elements + index + schedule.distance);
        sum_vector c = load_biased(elements + index + 2 * schedule.distance),
                   d = load_biased(elements + index + 3 * schedule.distance);
        sum_vector step_sum = (a + b) + (c + d);
        wrapped_sum += step_sum;
        upper_sum += ELEM_BITS == 8 ? step_sum >> HALF_BITS
                                    : ((a >> HALF_BITS) + (b >> HALF_BITS)) +
                                          ((c >> HALF_BITS) + (d >> HALF_BITS));
    }
    size_t index = schedule.covered_count;
    for (; index + LANES <= count; index += LANES) {
        wrapped_sum += load_biased(elements + index);
        upper_sum += load_biased(elements + index) >> HALF_BITS;
    }
    if (count > LANES) {
        sum_vector last = load_selected(elements + count - LANES, get_tail_mask(count));
        wrapped_sum += last;
        upper_sum += last >> HALF_BITS;
    }
    sum_lane wrapped_total = 0, upper_total = 0;
    for (int i = 0; i < SUM_LANES; i++) {
        wrapped_total += wrapped_sum[i];
        upper_total += upper_sum[i];
    }
    for (size_t i = 0; count < LANES && i < count; i++) {
        sum_lane value = (elem_bits)((elem_bits)elements[i] ^ BIAS);
        wrapped_total += value;
        upper_total += value >> HALF_BITS;
    }
    store_i128(join_halves(wrapped_total, upper_total) - (fj_i128)count * BIAS,
               fj_get_field(output, FJ_LOW), fj_get_field(output, FJ_HIGH));
}

/* For 64-bit elements: turns each sum of upper halves into bits 64 to 127 of the whole sum. */
ALWAYS_INLINE void carry_into_high_words(const fj_aliased_u64 *wrapped_sums,
                                         fj_aliased_u64 *upper_sums, size_t count)
{
    for (size_t k = 0; k < count; k++) {
        uint64_t lower_sum = wrapped_sums[k] - (upper_sums[k] << 32);
        upper_sums[k] = (uint64_t)((int64_t)(upper_sums[k] + (lower_sum >> 32)) >> 32);
    }
}

/* subtract_prefix_sums() sets sums[k] to the sum modulo 2^64 of the elements of segment k, each
 * shifted right. That needs no branch on a segment's length. It returns whether every sum is known
 * to fit int64_t. */
#if ELEM_BITS == 64
/* Each lane has its own prefix sums, and the lanes are added only at the offsets. */
ALWAYS_INLINE bool subtract_prefix_sums(const unaligned_elem *elements, const uint64_t *offsets,
                                        size_t count, int shift, fj_aliased_u64 *restrict sums)
{
    constexpr uint64_t limit = (UINT64_C(1) << 62) / FJ_ORDERED_BLOCK_LENGTH;
    constexpr uint64_t bias = ELEM_IS_SIGNED ? limit : 0;
    vec_bits prefixes[FJ_ORDERED_BLOCK_LENGTH / LANES + 1], sum = prefixes[0] = (vec_bits){};
    size_t first = offsets[0], length = offsets[count] - first, tail_length = length % LANES;
    vec_bits biased_bits = {};
#pragma GCC unroll 2
    for (size_t i = 0; i < length / LANES; i++) {
        prefetch_stream(elements + i * LANES, VEC_BYTES);
        vec values = vec_load(elements + i * LANES);
        prefixes[i + 1] = sum += (vec_bits)(values >> shift);
        biased_bits |= (vec_bits)values + bias;
    }
    biased_bits |=
        (vec_bits)vec_load_masked(elements + length - tail_length, tail_length, (vec){}) + bias;
    uint64_t previous = 0;
    for (size_t k = 0; k < count; k++) {
        /* Continues the first loop's prefetches, so that the memory is not idle. */
        prefetch_stream((const void *)((uintptr_t)(elements + length) + k * FJ_CACHE_LINE), 1);
        size_t end = offsets[k + 1] - first;
        vec last = vec_load_masked(elements + end - end % LANES, end % LANES, (vec){});
        vec_bits lanes = prefixes[end / LANES] + (vec_bits)(last >> shift);
        for (size_t bit = LANES / 2; bit != 0; bit /= 2)
            lanes += bit == 4   ? VEC_PERMUTE_XOR(lanes, 4)
                     : bit == 2 ? VEC_PERMUTE_XOR(lanes, 2)
                                : VEC_PERMUTE_XOR(lanes, 1);
        sums[k] = lanes[0] - previous;
        previous = lanes[0];
    }
    return !vec_any((vec_mask)(biased_bits >= 2 * limit));
}
#else
ALWAYS_INLINE bool subtract_prefix_sums(const unaligned_elem *elements, const uint64_t *offsets,
                                        size_t count, int shift, fj_aliased_u64 *restrict sums)
{
    enum { STEP = 8 };
    uint64_t prefixes[FJ_ORDERED_BLOCK_LENGTH + 1], sum = prefixes[0] = 0;
    size_t first = offsets[0], length = offsets[count] - first, index = 0;
    for (; index + STEP <= length; index += STEP) {
        prefetch_stream(elements + index, STEP * sizeof(elem));
#pragma GCC unroll 8
        for (size_t i = 0; i < STEP; i++)
            prefixes[index + i + 1] = sum += (uint64_t)(elements[index + i] >> shift);
    }
    for (; index < length; index++)
        prefixes[index + 1] = sum += (uint64_t)(elements[index] >> shift);
    uint64_t previous = 0;
    for (size_t k = 0; k < count; k++) {
        uint64_t prefix = prefixes[offsets[k + 1] - first];
        sums[k] = prefix - previous;
        previous = prefix;
    }
    return true;
}
#endif

static void sum_ragged(const void *values, const uint64_t *offsets, size_t count,
                       fj_partials output)
{
    enum { MIN_VECTORIZED_LENGTH = 64 };
    size_t length = offsets[count] - offsets[0];
    if (length >= count * MIN_VECTORIZED_LENGTH) {
        for (size_t k = 0; k < count; k++)
            sum_inner((const char *)values + (offsets[k] - offsets[0]) * sizeof(elem),
                      offsets[k + 1] - offsets[k], 0, fj_skip_segments(output, k));
        return;
    }
    fj_aliased_u64 *low = fj_get_u64_field(output, FJ_LOW),
                   *high = fj_get_u64_field(output, FJ_HIGH);
    if (subtract_prefix_sums(values, offsets, count, 0, low)) {
        for (size_t k = 0; k < count; k++)
            high[k] = -(low[k] >> 63);
        return;
    }
    subtract_prefix_sums(values, offsets, count, HALF_BITS, high);
    carry_into_high_words(low, high, count);
}

/* ---- Products: modulo 2^64, and estimated in `double` to detect overflow ---- */

static void product_outer(const fj_matrix_tile *tile, unsigned mode, fj_partials output)
{
    size_t column_count = get_column_count(tile), row_count = tile->row_count;
    fj_aliased_u64 *restrict wrapped = fj_get_u64_field(output, FJ_WRAPPED);
    fj_aliased_f64 *restrict estimates = fj_get_f64_field(output, FJ_ESTIMATE);
    for (size_t k = 0; k < column_count; k++) {
        wrapped[k] = 1;
        estimates[k] = 1;
    }
    for (size_t row = 0; row < row_count; row++) {
        const unaligned_elem *elements = get_row(tile, row);
        for (size_t k = 0; k < column_count; k++)
            wrapped[k] *= (uint64_t)elements[k];
        if (!(mode & FJ_MODE_WRAP))
            for (size_t k = 0; k < column_count; k++)
                estimates[k] *= (double)elements[k];
    }
}

static double estimate_product(const unaligned_elem *elements, size_t count)
{
    double estimate = 1;
    size_t index = 0;
    for (; index + 4 <= count; index += 4)
        estimate *= ((double)elements[index] * (double)elements[index + 1]) *
                    ((double)elements[index + 2] * (double)elements[index + 3]);
    for (; index < count; index++)
        estimate *= (double)elements[index];
    return estimate;
}

static void product_inner(const void *values, size_t count, unsigned mode, fj_partials output)
{
    const unaligned_elem *elements = values;
    uint64_t wrapped = 1;
    for (size_t i = 0; i < count; i++)
        wrapped *= (uint64_t)elements[i];
    *fj_get_u64_field(output, FJ_WRAPPED) = wrapped;
    *fj_get_f64_field(output, FJ_ESTIMATE) =
        mode & FJ_MODE_WRAP ? 1 : estimate_product(elements, count);
}

#if ELEM_BITS < 64
/* NOLINTBEGIN(readability-redundant-preprocessor): it confuses different tests of ELEM_BITS */

static void sum_outer(const fj_matrix_tile *tile, unsigned, fj_partials output)
{
#if ELEM_BITS < 32
    typedef int32_t column_sum;
#else
    typedef int64_t column_sum;
#endif
    size_t column_count = get_column_count(tile);
    column_sum sums[FJ_MAX_TILE_COLUMNS];
    memset(sums, 0, column_count * sizeof *sums);
    for (size_t row = 0; row < tile->row_count; row += 4) {
        four_rows rows = get_four_rows(tile, row, fj_zero_row);
        for (size_t k = 0; k < column_count; k++)
            sums[k] += (column_sum)rows.a[k] + rows.b[k] + rows.c[k] + rows.d[k];
    }
    for (size_t k = 0; k < column_count; k++)
        output.data[k].i64 = sums[k];
}

static fj_i192 compute_dot(const void *a_values, const void *b_values, size_t count, unsigned)
{
    const unaligned_elem *a = a_values, *b = b_values;
#if ELEM_BITS == 8
    uint32_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (uint32_t)(a[i] * b[i]);
    return (fj_i192){.low = ELEM_IS_SIGNED ? (int64_t)(int32_t)sum : (int64_t)sum};
#else
#if ELEM_BITS == 16
    typedef uint32_t product;
#else
    typedef uint64_t product;
#endif
    const product bias = (product)ELEM_IS_SIGNED << (2 * ELEM_BITS - 1);
    product wrapped_sum = 0, upper_sum = 0;
    for (size_t i = 0; i < count; i++) {
        product value = (product)a[i] * (product)b[i] ^ bias;
        wrapped_sum += value;
        upper_sum += value >> ELEM_BITS;
    }
    product lower_sum = wrapped_sum - (upper_sum << ELEM_BITS);
    return (fj_i192){.low = ((fj_i128)upper_sum << ELEM_BITS) + lower_sum - (fj_i128)count * bias};
#endif
}

#if ELEM_BITS < 32
/* A block's sums are below 2^53, so summing in `double` would produce the same values. */
static void moments_inner(const void *values, size_t count, unsigned mode, fj_partials output)
{
    fj_scalar64 sum_fields[2];
    sum_inner(values, count, mode, (fj_partials){sum_fields, 1});
    int64_t length = (int64_t)count, sum = sum_fields[FJ_LOW].i64;
    int64_t square_sum = (int64_t)compute_dot(values, values, count, mode).low;
    int64_t shift = *(const unaligned_elem *)values;
    for (bool is_second_pass = false;; is_second_pass = true) {
        fj_moments moments = {(double)length, (double)shift, (double)(sum - length * shift),
                              (double)(square_sum - shift * (2 * sum - length * shift))};
        fj_store_moments(output, moments);
        if (is_second_pass || !fj_is_ill_conditioned(moments))
            return;
        shift = llround((double)sum / (double)length);
    }
}
#endif

const struct fj_integer_reduce_kernels INSTANCE(fj_integer_reduce_kernels) = {
    .sum = {sum_inner, sum_outer},
    .sum_ragged = sum_ragged,
    .product = {product_inner, product_outer},
    .dot = compute_dot,
    .moments = moments_inner,
};

/* NOLINTEND(readability-redundant-preprocessor) */
#else

ALWAYS_INLINE sum_lane get_upper_half(elem value)
{
    return ((sum_lane)value ^ BIAS) >> HALF_BITS;
}

ALWAYS_INLINE void add_rows(four_rows rows, size_t column_count,
                            fj_aliased_u64 *restrict wrapped_sum,
                            fj_aliased_u64 *restrict upper_sum)
{
    for (size_t k = 0; k < column_count; k++) {
        elem a = rows.a[k], b = rows.b[k], c = rows.c[k], d = rows.d[k];
        wrapped_sum[k] += (sum_lane)a + (sum_lane)b + (sum_lane)c + (sum_lane)d;
        upper_sum[k] += get_upper_half(a) + get_upper_half(b) + get_upper_half(c) +
                        get_upper_half(d) - 4 * get_upper_half(0);
    }
}

static void sum_outer(const fj_matrix_tile *tile, unsigned, fj_partials output)
{
    size_t column_count = get_column_count(tile);
    fj_aliased_u64 *low = clear_field(output, FJ_LOW, column_count),
                   *high = clear_field(output, FJ_HIGH, column_count);
    for (size_t row = 0; row < tile->row_count; row += 4)
        add_rows(get_four_rows(tile, row, fj_zero_row), column_count, low, high);
    carry_into_high_words(low, high, column_count);
}

/* The highest set bit of the result bounds the bit width of `value`, including its sign. */
ALWAYS_INLINE sum_lane get_significant_bits(elem value)
{
    return ELEM_IS_SIGNED ? (sum_lane)value ^ (sum_lane)value << 1 : (sum_lane)value;
}

/* The wrapped sum vectorizes, and is exact if the factors are small, which is the common case. */
static fj_i192 compute_dot(const void *a_values, const void *b_values, size_t count, unsigned mode)
{
    const unaligned_elem *a = a_values, *b = b_values;
    sum_lane wrapped_sum = 0, a_bits = 1, b_bits = 1;
    for (size_t i = 0; i < count; i++) {
        wrapped_sum += (sum_lane)a[i] * (sum_lane)b[i];
        a_bits |= get_significant_bits(a[i]);
        b_bits |= get_significant_bits(b[i]);
    }
    int leading_zero_count =
        __builtin_clzll(a_bits) + __builtin_clzll(b_bits) + __builtin_clzll(count);
    if (leading_zero_count >= 2 * 64 || (mode & FJ_MODE_WRAP))
        return (fj_i192){.low = (elem)wrapped_sum};
    fj_i192 sum = {};
    for (size_t i = 0; i < count; i++) {
        fj_u128 product = (fj_u128)a[i] * (fj_u128)b[i];
        sum.low += (uint64_t)product;
        sum.high += (elem)(product >> 64);
    }
    return sum;
}

static void subtract_bases(const void *values, size_t count, const void *bases, size_t base_count,
                           double *restrict output)
{
    const unaligned_elem *elements = values, *base_elements = bases;
    for (size_t offset = 0; offset < count; offset += base_count)
        for (size_t k = 0; k < base_count; k++)
            output[offset + k] = convert_relative(elements[offset + k], base_elements[k]);
}

const struct fj_integer_reduce_kernels INSTANCE(fj_integer_reduce_kernels) = {
    .sum = {sum_inner, sum_outer},
    .sum_ragged = sum_ragged,
    .dot = compute_dot,
    .product = {product_inner, product_outer},
    .moments = moments_inner,
    .subtract_bases = subtract_bases,
};

#endif
