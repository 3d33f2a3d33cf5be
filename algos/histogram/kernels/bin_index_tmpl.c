/* The binning kernels: range checks, Barrett reduction, fixed-point estimates with an exact
 * fallback, and branchless searches over edges. */
#include "algos/common/types.h"
#include "algos/histogram/kernels.h"
#include "algos/simd/prefetch.h"
#include "algos/simd/vec_ops.h"

/* Adding this rounds a double to an integer, which is then in the low bits of the sum. */
constexpr double ROUNDING_BIAS = 0x1.8p52;

/* Maps LANES values. */
typedef vec map_vector_fn(const fj_binning_params *params, const char *values);

ALWAYS_INLINE void prefetch_input(const char *values, size_t size, uint32_t distance)
{
    fj_prefetch_range(values, distance, size, FJ_PREFETCH_L1);
}

/* Applies `map` to `count` values of `size` bytes, and returns whether it wrote a sentinel. */
ALWAYS_INLINE bool map_block(map_vector_fn *map, size_t size, const fj_binning_params *shared,
                             const char *values, size_t count, uint32_t *indices)
{
    const fj_binning_params params = *shared; /* a local copy, which the stores cannot alias */
    vec all_bits = {};
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        prefetch_input(values + i * size, LANES * size, params.prefetch_distance);
        vec bins = map(&params, values + i * size);
        vec_store(indices + i, bins);
        all_bits |= bins;
    }
    if (i < count) {
        vec tail[2];
        size_t lane_count = (count - i) * size / sizeof(uint32_t);
        tail[0] = vec_load_masked(values + i * size, lane_count, (vec){});
        if (size == 8)
            tail[1] = vec_load_masked((const void *)((uintptr_t)values + i * size + VEC_BYTES),
                                      lane_count > LANES ? lane_count - LANES : 0, (vec){});
        vec bins = map(&params, (const char *)tail);
        vec_store(indices + i, bins);
        all_bits |= vec_keep_first(bins, count - i);
    }
    return vec_mask_bits((vec_mask)all_bits) != 0;
}

/* Defines the fj_binning_fn `name` from name_vector(). */
#define DEFINE_BINNING_KERNEL(name, size, may_write_sentinels)                                     \
    static bool name(const fj_binning_params *params, const void *values, size_t count,            \
                     uint32_t *indices)                                                            \
    {                                                                                              \
        return map_block(name##_vector, size, params, values, count, indices) &&                   \
               (may_write_sentinels);                                                              \
    }

/* ---- Index and modulo bins ---- */

/* The lower or upper 32 bits of LANES 64-bit values. */
ALWAYS_INLINE vec load_halves(const char *values, bool upper)
{
    return vec_concat_halves_u32((vec_i64)vec_load(values), (vec_i64)vec_load(values + VEC_BYTES),
                                 upper);
}

/* All ones where the value with these top 32 bits is negative. */
ALWAYS_INLINE vec get_sign_mask(const fj_binning_params *params, vec top_bits)
{
    return (vec)((vec_mask)top_bits >> 31) & -(uint32_t)params->is_signed;
}

/* FJ_SENTINEL_ABOVE with all bits set is FJ_SENTINEL_BELOW. */
ALWAYS_INLINE vec check_index32_vector(const fj_binning_params *params, const char *values)
{
    vec value = vec_load(values);
    return vec_select(value < params->bin_count, value,
                      FJ_SENTINEL_ABOVE | get_sign_mask(params, value));
}

ALWAYS_INLINE vec map_index64_vector(const fj_binning_params *params, const char *values)
{
    vec lower = load_halves(values, false), upper = load_halves(values, true);
    return vec_select((lower < params->bin_count) & (upper == 0), lower,
                      FJ_SENTINEL_ABOVE | get_sign_mask(params, upper));
}

ALWAYS_INLINE vec map_mask32_vector(const fj_binning_params *params, const char *values)
{
    return vec_load(values) & (params->bin_count - 1);
}

ALWAYS_INLINE vec map_mask64_vector(const fj_binning_params *params, const char *values)
{
    return load_halves(values, false) & (params->bin_count - 1);
}

/* Barrett reduction: the estimated quotient is exact or too small by one. */
ALWAYS_INLINE vec compute_remainder(const fj_binning_params *params, vec value)
{
    vec quotient = vec_multiply_high_u32(value, (uint32_t)(params->reciprocal >> 32));
    vec remainder = value - quotient * params->bin_count;
    return vec_min(remainder, remainder - params->bin_count);
}

ALWAYS_INLINE vec map_modulo32_vector(const fj_binning_params *params, const char *values)
{
    vec value = vec_load(values), is_negative = (vec)((vec_mask)value >> 31);
    return compute_remainder(params, value + (is_negative & params->negative_bias));
}

/* Lemire's direct remainder, for a modulus m. Folding the 16-bit halves gives a congruent number of
 * at most 2^16 * m. Its product with ceil(2^32 / m) wraps to the remainder as a fraction of m, with
 * an excess below 1 / m. */
ALWAYS_INLINE vec map_small_modulo32_vector(const fj_binning_params *params, const char *values)
{
    const fj_small_modulus *modulus = &params->small_modulus;
    vec folded =
        vec_fold_halves_u32(vec_load(values) ^ modulus->xor_mask, modulus->upper_half_scale);
    return vec_scale_fraction_u32(folded * modulus->reciprocal + modulus->bias, params->bin_count);
}

/* For a negative v, v mod m is m - 1 - (~v mod m). `sum` fits in 32 bits for m below 2^16. */
ALWAYS_INLINE vec map_small_modulo64_vector(const fj_binning_params *params, const char *values)
{
    vec lower = load_halves(values, false), upper = load_halves(values, true);
    vec sign = get_sign_mask(params, upper);
    vec sum = compute_remainder(params, upper ^ sign) * params->upper_half_scale +
              compute_remainder(params, lower ^ sign);
    return (compute_remainder(params, sum) ^ sign) + (sign & params->bin_count);
}

DEFINE_BINNING_KERNEL(check_index32, 4, true)
DEFINE_BINNING_KERNEL(map_index64, 8, true)
DEFINE_BINNING_KERNEL(map_mask32, 4, false)
DEFINE_BINNING_KERNEL(map_mask64, 8, false)
DEFINE_BINNING_KERNEL(map_modulo32, 4, false)
DEFINE_BINNING_KERNEL(map_small_modulo32, 4, false)
DEFINE_BINNING_KERNEL(map_small_modulo64, 8, false)

/* Speculates that a full block or slice is in range, and copies it. */
static bool map_index32(const fj_binning_params *params, const void *input, size_t count,
                        uint32_t *indices)
{
    const char *values = input;
    if (count % FJ_SLICE_LENGTH == 0) {
        uint32_t prefetch_distance = params->prefetch_distance;
        vec max = {};
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i += LANES) {
            vec value = vec_load(values + i * sizeof *indices);
            prefetch_input(values + i * sizeof *indices, sizeof value, prefetch_distance);
            vec_store(indices + i, value);
            max = vec_max(max, value);
        }
        if (!vec_mask_bits(max >= params->bin_count))
            return false;
    }
    return check_index32(params, values, count, indices);
}

/* An optimization barrier, for loops that compilers would vectorize at half the speed. */
ALWAYS_INLINE uint64_t prevent_vectorization(uint64_t value)
{
    __asm__("" : "+r"(value));
    return value;
}

static bool map_modulo64(const fj_binning_params *params, const void *values, size_t count,
                         uint32_t *indices)
{
    /* With four lanes, three vector reductions are slower than one scalar reduction. */
    if (LANES > 4 && params->bin_count <= UINT16_MAX)
        return map_small_modulo64(params, values, count, indices);
    uint64_t modulus = params->bin_count, reciprocal = params->reciprocal;
    uint64_t is_signed = params->is_signed;
    for (size_t i = 0; i < count; i++) {
        uint64_t value;
        memcpy(&value, (const char *)values + i * sizeof value, sizeof value);
        uint64_t sign = -(value >> 63 & is_signed);
        value = prevent_vectorization(value ^ sign);
        uint64_t remainder = value - (uint64_t)((fj_u128)value * reciprocal >> 64) * modulus;
        remainder -= modulus & -(uint64_t)(remainder >= modulus);
        indices[i] = (uint32_t)((remainder ^ sign) + (sign & modulus));
    }
    return false;
}

/* ---- Uniform bins ---- */

/* Maps F64_LANES values. Only the low 32 bits of each result count. */
typedef vec_i64 map_f64_fn(const fj_binning_params *params, vec_f64 value);

/* Loads F64_LANES floats or doubles, as `size` selects. */
ALWAYS_INLINE vec_f64 load_f64(const char *values, size_t size)
{
    return size == sizeof(float) ? vec_load_widened_f32(values) : (vec_f64)vec_load(values);
}

ALWAYS_INLINE vec map_f64_halves(map_f64_fn *map, size_t size, const fj_binning_params *params,
                                 const char *values)
{
    return vec_concat_halves_u32(map(params, load_f64(values, size)),
                                 map(params, load_f64(values + F64_LANES * size, size)), false);
}

/* A bin of -1 is already FJ_SENTINEL_BELOW. */
ALWAYS_INLINE vec_i64 insert_sentinels(const fj_binning_params *params, vec_i64 bin, vec_f64 value)
{
    vec_f64 above = (vec_f64)((vec_i64){} + FJ_SENTINEL_ABOVE);
    vec_f64 nan = (vec_f64)((vec_i64){} + FJ_SENTINEL_NAN);
    vec_f64 result =
        vec_select_greater_f64(value, vec_splat_f64(params->high), above, (vec_f64)bin);
    return (vec_i64)vec_select_nan_f64(value, nan, result);
}

/* ROUNDING_BIAS plus the integer in [0, max] nearest to (value - origin) * scale. NaN becomes 0. */
ALWAYS_INLINE vec_f64 quantize(vec_f64 value, double origin, double scale, uint32_t max)
{
    vec_f64 bias = vec_splat_f64(ROUNDING_BIAS);
    vec_f64 rounded = vec_multiply_add_f64(value - origin, vec_splat_f64(scale), bias);
    return vec_min(vec_max(rounded, bias), bias + (double)max);
}

/* Bounded errors cannot change which edge is nearest. This computes that edge exactly as
 * fj_compute_edge() does, and compares the value with it. */
ALWAYS_INLINE vec_i64 compute_uniform_bin(const fj_binning_params *params, vec_f64 value)
{
    vec_f64 nearest = quantize(value, params->low, params->scale, params->bin_count - 1);
    vec_f64 edge = (nearest - ROUNDING_BIAS) * params->step + params->low;
    return insert_sentinels(params, vec_decrement_if_less_f64((vec_i64)nearest, value, edge),
                            value);
}

ALWAYS_INLINE vec map_uniform_f32_vector(const fj_binning_params *params, const char *values)
{
    return map_f64_halves(compute_uniform_bin, sizeof(float), params, values);
}

ALWAYS_INLINE vec map_uniform_f64_vector(const fj_binning_params *params, const char *values)
{
    return map_f64_halves(compute_uniform_bin, sizeof(double), params, values);
}

/* One multiply-add gives a 32.32 fixed-point coordinate in the bits of a double. Its integer part
 * is the bin, unless the value is out of range or within the error margin of an edge. Returns the
 * number of values that precede the first batch with such a value. */
ALWAYS_INLINE size_t estimate_uniform_bins(const fj_binning_params *params, size_t size,
                                           const char *values, size_t count, uint32_t *indices)
{
    enum { BATCH = FJ_ESTIMATE_BATCH_LENGTH, INTEGER_BIAS = 0x41380000 /* of 1.5 * 2^20 */ };
    vec_f64 scale = vec_splat_f64(params->scale), offset = vec_splat_f64(params->offset);
    uint32_t bin_count = params->bin_count, error_margin = params->error_margin;
    size_t begin = 0;
    for (; begin + BATCH <= count && error_margin != UINT32_MAX; begin += BATCH) {
        vec max_bin = {}, min_fraction = ~(vec){};
        prefetch_input(values + begin * size, BATCH * size, params->prefetch_distance);
#pragma GCC unroll 8
        for (size_t i = 0; i < BATCH; i += LANES) {
            vec_i64 coordinates[2];
            for (size_t k = 0; k < 2; k++) {
                vec_f64 value = load_f64(values + (begin + i + k * F64_LANES) * size, size);
                coordinates[k] = (vec_i64)vec_multiply_add_f64(value, scale, offset);
            }
            vec bin = vec_concat_halves_u32(coordinates[0], coordinates[1], true) - INTEGER_BIAS;
            vec_store(indices + begin + i, bin);
            max_bin = vec_max(max_bin, bin);
            /* The upper halves of valid coordinates exceed every margin, so a minimum can replace
             * the shuffle, which is slower in wide vectors. */
            vec fraction = LANES > 4 ? vec_min((vec)coordinates[0], (vec)coordinates[1])
                                     : vec_concat_halves_u32(coordinates[0], coordinates[1], false);
            min_fraction = vec_min(min_fraction, fraction);
        }
        if (vec_mask_bits((max_bin >= bin_count) | (min_fraction <= error_margin)))
            break;
    }
    return begin;
}

ALWAYS_INLINE bool map_uniform(map_vector_fn *map_exactly, size_t size,
                               const fj_binning_params *params, const char *values, size_t count,
                               uint32_t *indices)
{
    size_t begin = estimate_uniform_bins(params, size, values, count, indices);
    return begin < count && map_block(map_exactly, size, params, values + begin * size,
                                      count - begin, indices + begin);
}

static bool map_uniform_f32(const fj_binning_params *params, const void *values, size_t count,
                            uint32_t *indices)
{
    return map_uniform(map_uniform_f32_vector, sizeof(float), params, values, count, indices);
}

static bool map_uniform_f64(const fj_binning_params *params, const void *values, size_t count,
                            uint32_t *indices)
{
    return map_uniform(map_uniform_f64_vector, sizeof(double), params, values, count, indices);
}

/* ---- Tabulated edges ---- */

ALWAYS_INLINE vec search_linear_vector(const fj_binning_params *params, const char *values)
{
    vec_f64 first = (vec_f64)vec_load(values), second = (vec_f64)vec_load(values + VEC_BYTES);
    vec_i64 first_bin = (vec_i64){} + (params->bin_count - 1), second_bin = first_bin;
    for (size_t i = 0; i < params->bin_count; i++) {
        vec_f64 edge = vec_splat_f64(params->edges[i]);
        first_bin = vec_decrement_if_less_f64(first_bin, first, edge);
        second_bin = vec_decrement_if_less_f64(second_bin, second, edge);
    }
    return vec_concat_halves_u32(insert_sentinels(params, first_bin, first),
                                 insert_sentinels(params, second_bin, second), false);
}

ALWAYS_INLINE vec_i64 compute_guide_entry(const fj_binning_params *params, vec_f64 value)
{
    const fj_guide_table *table = &params->guide_table;
    if (table->is_logarithmic) {
        /* The top 52 bits of the unsigned order key, as the mantissa of a double in [1, 2). Adding
         * 0.0 gives both zeros one key. */
        vec_i64 bits = (vec_i64)(value + 0.0);
        vec_u64 key = (vec_u64)(FJ_TOTAL_ORDER_KEY(bits, 64) ^ INT64_MIN);
        value = (vec_f64)(key >> 12 | (vec_u64)vec_splat_f64(1));
    }
    return (vec_i64)quantize(value, table->origin, table->scale, table->entry_count - 1);
}

ALWAYS_INLINE vec map_guide_entries_vector(const fj_binning_params *params, const char *values)
{
    return map_f64_halves(compute_guide_entry, sizeof(double), params, values);
}

/* The value's sentinel, or 0 if it is in range. */
ALWAYS_INLINE vec_i64 compute_sentinel(const fj_binning_params *params, vec_f64 value)
{
    vec_i64 bin = vec_decrement_if_less_f64((vec_i64){}, value, vec_splat_f64(params->low));
    return insert_sentinels(params, bin, value);
}

ALWAYS_INLINE vec map_sentinels_vector(const fj_binning_params *params, const char *values)
{
    return map_f64_halves(compute_sentinel, sizeof(double), params, values);
}

DEFINE_BINNING_KERNEL(search_linear, 8, true)
DEFINE_BINNING_KERNEL(map_guide_entries, 8, false)
DEFINE_BINNING_KERNEL(map_sentinels, 8, true)

typedef double __attribute__((aligned(1), may_alias)) unaligned_f64;

/* One step of every value's binary search, so that the loads are independent. If first_bins is
 * given, `indices` holds guide entries. A `step` of 0 is the last, which compares four edges. */
ALWAYS_INLINE void advance_searches(const double *edges, const uint32_t *first_bins, size_t step,
                                    const unaligned_f64 *values, size_t count,
                                    uint32_t *restrict indices)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        size_t bin = prevent_vectorization(first_bins ? first_bins[indices[i]] : indices[i]);
        indices[i] = (uint32_t)(bin + (step ? step & -(size_t)(values[i] >= edges[bin + step])
                                            : vec_count_at_most_f64(edges + bin + 1, values[i])));
    }
}

static bool search_binary(const fj_binning_params *params, const void *values, size_t count,
                          uint32_t *restrict indices)
{
    const uint32_t *first_bins = params->guide_table.first_bins;
    size_t length = params->guide_table.search_length;
    if (first_bins)
        map_guide_entries(params, values, count, indices);
    else
        memset(indices, 0, count * sizeof *indices);
    for (; length > FJ_MIN_SEARCH_LENGTH; first_bins = nullptr) {
        size_t step = FJ_MIN_OF(length / 2, length - FJ_MIN_SEARCH_LENGTH);
        advance_searches(params->edges, first_bins, step, values, count, indices);
        length -= step;
    }
    advance_searches(params->edges, first_bins, 0, values, count, indices);

    uint32_t sentinels[FJ_BIN_BLOCK_LENGTH];
    if (!map_sentinels(params, values, count, sentinels))
        return false;
    for (size_t i = 0; i < count; i++)
        indices[i] = sentinels[i] ? sentinels[i] : indices[i];
    return true;
}

const struct fj_binning_kernels INSTANCE(fj_binning_kernels) = {
    .index32 = map_index32,
    .index64 = map_index64,
    .mask32 = map_mask32,
    .mask64 = map_mask64,
    .small_modulo32 = map_small_modulo32,
    .modulo32 = map_modulo32,
    .modulo64 = map_modulo64,
    .uniform_f32 = map_uniform_f32,
    .uniform_f64 = map_uniform_f64,
    .linear_search = search_linear,
    .binary_search = search_binary,
    .guide_entries = map_guide_entries,
};
