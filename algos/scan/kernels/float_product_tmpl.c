/* Prefix products of floating-point elements, in `double`, from left to right.
 *
 * A running product that would overflow or become subnormal is rescaled, and its carry keeps the
 * excess exponent. So an output that is out of range does not affect the later ones. */
#include "algos/scan/kernels/extended_range.h"
#include "algos/scan/kernels/float_lanes.h"
#include "core/engine.h"

/* The number value * 2^(1000 * scale). `value` is normal unless `scale` is 0. */
typedef struct scaled_product {
    double value;
    int64_t scale;
} scaled_product;

/* Two factors whose successive application converts a value of `scale` to a double, with one
 * rounding: the first product is exact, or else so extreme that the second is zero or infinite. */
ALWAYS_INLINE const double *get_scale_factors(int64_t scale)
{
    static const double factors[7][2] = {{0, 1},       {0x1p-1000, 0x1p-1000}, {0x1p-1000, 1},
                                         {1, 1},       {0x1p1000, 1},          {0x1p1000, 0x1p1000},
                                         {INFINITY, 1}};
    return factors[FJ_MIN_OF(FJ_MAX_OF(scale, -3), 3) + 3];
}

ALWAYS_INLINE double convert_to_output(scaled_product product)
{
    const double *factors = get_scale_factors(product.scale);
    double output = product.value * factors[0] * factors[1];
    if (product.scale > 0 && isinf(output))
        return fj_get_overflowed_output(product.value * (factors[0] / 2) * factors[1]);
    return output;
}

/* Whether a product is finite and was rounded to 53 bits. The lowest normal exponent is excluded,
 * because DBL_MIN may be a rounded subnormal. */
ALWAYS_INLINE bool has_full_precision(double product)
{
    uint64_t bits;
    memcpy(&bits, &product, sizeof bits);
    return 2 * bits - (UINT64_C(2) << 53) < UINT64_C(2045) << 53;
}

/* -1 in the upper half of each lane for which that is false, and otherwise 0. Every tier can
 * compare 32-bit lanes, and the addition wraps the valid exponents to the lowest signed values. */
ALWAYS_INLINE vec_mask find_imprecise_lanes(vec_f64 products)
{
    constexpr uint64_t sign_bit = UINT64_C(1) << 63;
    vec_u64 exponents =
        ((vec_u64)products & UINT64_C(2047) << 52) + (sign_bit - (UINT64_C(2) << 52));
    return (vec_mask)((vec_i32)exponents >
                      (vec_i32)((vec_u64){} + (sign_bit + (UINT64_C(2044) << 52))));
}

/* Zero, infinity and NaN, which no scaling changes. */
ALWAYS_INLINE bool is_absorbing(double value)
{
    return value == 0 || !isfinite(value);
}

[[gnu::noinline]] static scaled_product multiply_rescaled(scaled_product product, double factor)
{
    if (is_absorbing(factor))
        return (scaled_product){product.value * factor, 0};
    int value_exponent, factor_exponent;
    double significand = frexp(product.value, &value_exponent) * frexp(factor, &factor_exponent);
    int exponent = value_exponent + factor_exponent;
    int scale = (exponent + (exponent < 0 ? -500 : 500)) / 1000;
    return (scaled_product){ldexp(significand, exponent - 1000 * scale), product.scale + scale};
}

ALWAYS_INLINE double load_factor(const char *source, bool skips_nan)
{
    double value = load_element(source);
    return skips_nan && isnan(value) ? 1 : value;
}

/* Scans from `index` until an element needs rescaling, and returns its index. `scale` is at most 0.
 */
ALWAYS_INLINE ptrdiff_t scan_at_fixed_scale(fj_scan_mode mode, const fj_scan_tile *tile,
                                            const char *in, char *out, ptrdiff_t index,
                                            double *value, int64_t scale)
{
    double first_factor = get_scale_factors(scale)[0], second_factor = get_scale_factors(scale)[1];
    for (; index < (ptrdiff_t)tile->length; index++) {
        double next = *value * load_factor(in + index * tile->in_stride, mode.skips_nan);
        if (FJ_UNLIKELY(!has_full_precision(next)))
            break;
        double output = mode.is_exclusive ? *value : next;
        *(unaligned_elem *)(out + index * tile->out_stride) =
            (elem)(scale == 0 ? output : output * first_factor * second_factor);
        *value = next;
    }
    return index;
}

/* Scans one segment from `index` on. */
ALWAYS_INLINE scaled_product scan_inner(fj_scan_mode mode, const fj_scan_tile *tile, size_t segment,
                                        ptrdiff_t index, scaled_product product)
{
    const char *in = tile->in + (ptrdiff_t)segment * tile->in_segment_stride;
    char *out = tile->out + (ptrdiff_t)segment * tile->out_segment_stride;
    for (; index < (ptrdiff_t)tile->length; index++) {
        if (FJ_LIKELY(product.scale == 0))
            index = scan_at_fixed_scale(mode, tile, in, out, index, &product.value, 0);
        else if (product.scale < 0)
            index = scan_at_fixed_scale(mode, tile, in, out, index, &product.value, product.scale);
        if (index == (ptrdiff_t)tile->length || is_absorbing(product.value))
            break;
        double factor = load_factor(in + index * tile->in_stride, mode.skips_nan);
        scaled_product previous = product;
        product.value *= factor;
        if (!has_full_precision(product.value))
            product = multiply_rescaled(previous, factor);
        store_element(out + index * tile->out_stride,
                      convert_to_output(mode.is_exclusive ? previous : product));
    }
    for (; index < (ptrdiff_t)tile->length; index++) {
        double previous = product.value;
        product.value *= load_factor(in + index * tile->in_stride, mode.skips_nan);
        store_element(out + index * tile->out_stride, mode.is_exclusive ? previous : product.value);
    }
    return product;
}

/* Scans F64_LANES adjacent segments until one needs rescaling or saturation. Returns the number of
 * elements scanned. */
ALWAYS_INLINE ptrdiff_t scan_outer(fj_scan_mode mode, const fj_scan_tile *tile, size_t segment,
                                   double *values, const int64_t *scales, bool is_scaled)
{
    const char *in = tile->in + segment * ELEM_SIZE;
    char *out = tile->out + segment * ELEM_SIZE;
    vec_f64 first_factors = {}, second_factors = {};
    for (size_t lane = 0; is_scaled && lane < F64_LANES; lane++) {
        if (scales[lane] > 0)
            return 0;
        first_factors[lane] = get_scale_factors(scales[lane])[0];
        second_factors[lane] = get_scale_factors(scales[lane])[1];
    }
    vec_f64 products = load_field(values, CONTIGUOUS);
    ptrdiff_t index = 0;
    for (; index < (ptrdiff_t)tile->length; index++) {
        prefetch_next_tile(tile, in + index * tile->in_stride, out + index * tile->out_stride);
        vec_f64 factors = load_lanes(in + index * tile->in_stride, CONTIGUOUS);
        vec_f64 next = products * (mode.skips_nan ? replace_nans(factors, 1) : factors);
        vec_f64 outputs = mode.is_exclusive ? products : next;
        if (is_scaled)
            outputs = outputs * first_factors * second_factors;
        vec_mask is_imprecise = find_imprecise_lanes(next);
        if (FJ_UNLIKELY(vec_mask_bits(is_imprecise) != 0)) {
            /* Zero where the running product is absorbing. */
            vec_f64 operands = vec_select_nan_f64(products * 0, (vec_f64){}, products);
            if (vec_mask_bits(is_imprecise & (vec_mask)(operands != 0)) != 0)
                break;
            outputs = replace_nans(outputs, NAN);
        }
        store_lanes(out + index * tile->out_stride, CONTIGUOUS, outputs);
        products = next;
    }
    store_field(values, CONTIGUOUS, products);
    return index;
}

/* Scans segments [segment, end_segment) from `index` on. */
[[gnu::noinline]] static void scan_segments(const fj_scan_mode *mode,
                                            const fj_scan_tile *shared_tile, size_t segment,
                                            size_t end_segment, ptrdiff_t index, double *values,
                                            int64_t *scales)
{
    const fj_scan_tile tile = *shared_tile; /* a copy, which stores to the output cannot alias */
    for (; segment < end_segment; segment++) {
        scaled_product product = {values[segment], scales[segment]};
        product = is_default_mode(mode)
                      ? scan_inner((fj_scan_mode){}, &tile, segment, index, product)
                      : scan_inner(*mode, &tile, segment, index, product);
        values[segment] = product.value;
        scales[segment] = product.scale;
    }
}

/* Scans the first `segment_count` segments, which are adjacent. */
[[gnu::noinline]] static void scan_adjacent_segments(const fj_scan_mode *mode,
                                                     const fj_scan_tile *shared_tile,
                                                     size_t segment_count, double *values,
                                                     int64_t *scales)
{
    const fj_scan_tile tile = *shared_tile;
    bool is_default = is_default_mode(mode);
    for (size_t segment = 0; segment < segment_count; segment += F64_LANES) {
        int64_t scale_bits = 0;
        for (size_t lane = 0; lane < F64_LANES; lane++)
            scale_bits |= scales[segment + lane];
        ptrdiff_t index =
            FJ_LIKELY(is_default && scale_bits == 0)
                ? scan_outer((fj_scan_mode){}, &tile, segment, values + segment, nullptr, false)
                : scan_outer(*mode, &tile, segment, values + segment, scales + segment,
                             scale_bits != 0);
        if (FJ_UNLIKELY(index != (ptrdiff_t)tile.length))
            scan_segments(mode, shared_tile, segment, segment + F64_LANES, index, values, scales);
    }
}

/* The carries are an array of values followed by an array of scales. */
static bool scan_tile(const fj_scan_mode *mode, const fj_scan_tile *tile, void *carries)
{
    size_t segment_count = tile->segment_count;
    size_t outer_count = has_adjacent_segments(tile) ? segment_count / F64_LANES * F64_LANES : 0;
    double *values = carries;
    int64_t *scales = (int64_t *)(values + segment_count);
    if (outer_count != 0)
        scan_adjacent_segments(mode, tile, outer_count, values, scales);
    if (outer_count != segment_count)
        scan_segments(mode, tile, outer_count, segment_count, 0, values, scales);
    for (size_t segment = 0; tile->writes_total && segment < segment_count; segment++)
        store_element(tile->out + (ptrdiff_t)tile->length * tile->out_stride +
                          (ptrdiff_t)segment * tile->out_segment_stride,
                      convert_to_output((scaled_product){values[segment], scales[segment]}));
    return true;
}

const struct fj_scan_kernels INSTANCE(fj_float_product_scan) = {
    .scan = scan_tile, .carry_size = sizeof(scaled_product), .min_vector_lanes = F64_LANES};
