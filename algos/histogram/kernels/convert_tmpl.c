/* The histogram kernels that depend on the element type: directed rounding of 64-bit integers,
 * widening of narrow indices, order keys, and the finite minimum and maximum. */
#include "algos/histogram/kernels.h"
#include "algos/simd/vec.h"

#if ELEM_IS_FLOAT
#include "algos/simd/vec_ops.h"
#endif

#define IS_64_BIT_INTEGER (ELEM_BITS == 64 && !ELEM_IS_FLOAT)

#if IS_64_BIT_INTEGER
ALWAYS_INLINE uint64_t get_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

ALWAYS_INLINE double make_f64(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Converts each 32-bit half exactly by inserting it into a mantissa, which vectorizes without a
 * conversion instruction. Fast2Sum then gives the nearest double and its exact *error. */
ALWAYS_INLINE double round_to_nearest(elem value, double *error)
{
    uint64_t bias = ELEM_IS_SIGNED ? UINT64_C(1) << 63 : 0;
    uint64_t biased = (uint64_t)value ^ bias;
    double upper = make_f64(get_bits(0x1p84) | biased >> 32) - (0x1p84 + (double)bias);
    double lower = make_f64(get_bits(0x1p52) | (biased & UINT32_MAX)) - 0x1p52;
    double sum = upper + lower;
    *error = lower - (sum - upper);
    return sum;
}

/* ulp_count is -1, 0 or 1, and must be 0 if `value` is zero. */
ALWAYS_INLINE double add_ulps(double value, int64_t ulp_count)
{
    uint64_t bits = get_bits(value), sign = -(bits >> 63);
    return make_f64(bits + (((uint64_t)ulp_count ^ sign) - sign));
}

ALWAYS_INLINE double round_down(elem value)
{
    double error, nearest = round_to_nearest(value, &error);
    return add_ulps(nearest, -(int64_t)(get_bits(error) >> 63));
}

ALWAYS_INLINE double round_up(elem value)
{
    double error, nearest = round_to_nearest(value, &error);
    return add_ulps(nearest, error > 0);
}

/* Speculates that every value fits in a mantissa, and returns false if one does not. */
static bool try_convert_exactly(const unaligned_elem *values, size_t count,
                                double *restrict results)
{
    uint64_t bias = ELEM_IS_SIGNED ? UINT64_C(1) << 51 : 0, all_bits = 0;
    if (count == 0 || ((uint64_t)values[0] + bias) >> 52)
        return false;
    for (size_t i = 0; i < count; i++) {
        uint64_t biased = (uint64_t)values[i] + bias;
        all_bits |= biased;
        results[i] = make_f64(get_bits(0x1p52) | biased) - (0x1p52 + (double)bias);
    }
    return all_bits >> 52 == 0;
}

static void convert_to_comparable_f64(const void *input, size_t count, double last_edge,
                                      double *restrict results)
{
    const unaligned_elem *values = input;
    if (try_convert_exactly(values, count, results))
        return;
    for (size_t i = 0; i < count; i++) {
        double error, rounded = round_down(values[i]);
        round_to_nearest(values[i], &error);
        results[i] = add_ulps(rounded, (rounded == last_edge) & (error != 0));
    }
}
#else
/* The conversion is exact. */
#define round_down(value) ((double)(value))
#define round_up(value) ((double)(value))
#endif

#define IS_NARROW_INTEGER (ELEM_BITS < 32 && !ELEM_IS_FLOAT)

#if IS_NARROW_INTEGER
static bool widen_indices(const void *input, size_t count, uint32_t bin_count,
                          uint32_t *restrict indices)
{
    const unaligned_elem *values = input;
    elem_bits max = 0; /* unsigned, so that a negative value exceeds ELEM_HIGHEST */
    for (size_t i = 0; i < count; i++) {
        indices[i] = (uint32_t)(int32_t)values[i];
        max = FJ_MAX_OF((elem_bits)values[i], max);
    }
    return max < FJ_MIN_OF(bin_count, (uint32_t)ELEM_HIGHEST + 1);
}
#endif

static void convert_to_order_keys(const void *input, size_t count, const fj_key_policy *shared,
                                  uint64_t *restrict keys)
{
    const unaligned_elem *values = input;
    fj_key_policy policy = {shared->xor_mask, shared->nan_key};
    for (size_t i = 0; i < count; i++) {
#if ELEM_IS_FLOAT
        keys[i] = (uint64_t)fj_f64_to_order_key(values[i], policy);
#else
        keys[i] = (uint64_t)fj_integer_to_order_key((int64_t)values[i],
                                                    IS_64_BIT_INTEGER && !ELEM_IS_SIGNED, policy);
#endif
    }
}

/* No comparison selects a NaN. */
#define INFINITY_TO_NAN(value) ((value) + (value) * 0)

static void extend_finite_range(const void *input, size_t count, fj_value_range *range)
{
    const unaligned_elem *values = input;
    elem min = ELEM_HIGHEST, max = ELEM_LOWEST;
    size_t i = 0;
#if ELEM_IS_FLOAT
    /* Compilers vectorize the loop below only for integers. */
    enum { UNROLL = 4 };
    vec minima[UNROLL], maxima[UNROLL];
    for (size_t k = 0; k < UNROLL; k++) {
        minima[k] = vec_splat(min);
        maxima[k] = vec_splat(max);
    }
    for (; i + UNROLL * LANES <= count; i += UNROLL * LANES) {
        for (size_t k = 0; k < UNROLL; k++) {
            vec value = vec_load((const char *)input + (i + k * LANES) * sizeof(elem));
            minima[k] = vec_min(INFINITY_TO_NAN(value), minima[k]);
            maxima[k] = vec_max(INFINITY_TO_NAN(value), maxima[k]);
        }
    }
    for (size_t k = 1; k < UNROLL; k++) {
        minima[0] = vec_min(minima[k], minima[0]);
        maxima[0] = vec_max(maxima[k], maxima[0]);
    }
    for (size_t lane = 0; i != 0 && lane < LANES; lane++) {
        min = FJ_MIN_OF(minima[0][lane], min);
        max = FJ_MAX_OF(maxima[0][lane], max);
    }
#endif
    for (; i < count; i++) {
        elem value = INFINITY_TO_NAN(values[i]);
        min = FJ_MIN_OF(value, min);
        max = FJ_MAX_OF(value, max);
    }
    if (min <= max) {
        range->min = FJ_MIN_OF(round_down(min), range->min);
        range->max = FJ_MAX_OF(round_up(max), range->max);
    }
}

const struct fj_element_kernels INSTANCE(fj_element_kernels) = {
#if IS_64_BIT_INTEGER
    .to_comparable_f64 = convert_to_comparable_f64,
#endif
#if IS_NARROW_INTEGER
    .widen_indices = widen_indices,
#endif
    .to_order_keys = convert_to_order_keys,
    .extend_finite_range = extend_finite_range,
};
