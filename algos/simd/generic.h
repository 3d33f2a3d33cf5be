/* The operations of vec_ops.h, which includes this file, on 16-byte vectors of any architecture.
 * SSE2 intrinsics replace the portable code where compilers do not find the instruction. */
#ifndef FJ_SIMD_GENERIC_H
#define FJ_SIMD_GENERIC_H

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "algos/simd/vec.h"

enum { VEC_HAS_MASK_REGISTERS = false, VEC_HAS_COMPRESS = false, COMPRESS_LANES = LANES };

ALWAYS_INLINE vec_i64 compare_greater_i64(vec_i64 a, vec_i64 b)
{
#ifdef __SSE2__
    /* SSE2 cannot compare 64-bit lanes: take the sign of b - a, corrected for overflow. */
    vec_i64 difference = (vec_i64)((vec_u64)b - (vec_u64)a);
    return (difference ^ ((a ^ b) & (difference ^ b))) >> 63;
#else
    return a > b;
#endif
}

/* For vectors of any type. In this form a minimum and a maximum share all but the last xor. */
#define SELECT(mask, if_set, if_clear)                                                             \
    ((typeof(mask))(if_clear) ^ (((typeof(mask))(if_set) ^ (typeof(mask))(if_clear)) & (mask)))
#define SELECT_GREATER(a, b, if_greater, otherwise) SELECT((a) > (b), if_greater, otherwise)
#define SELECT_GREATER_I64(a, b, if_greater, otherwise)                                            \
    SELECT(compare_greater_i64(a, b), if_greater, otherwise)

DEFINE_MIN_MAX_BY_SELECT(i8, SELECT_GREATER)
DEFINE_MIN_MAX_BY_SELECT(u16, SELECT_GREATER)
DEFINE_MIN_MAX_BY_SELECT(i32, SELECT_GREATER)
DEFINE_MIN_MAX_BY_SELECT(u32, SELECT_GREATER)
DEFINE_MIN_MAX_BY_SELECT(i64, SELECT_GREATER_I64)
DEFINE_MIN_MAX_BY_SELECT(u64, SELECT_GREATER)
#ifdef __SSE2__
DEFINE_NATIVE_MIN_MAX(u8, _mm, epu8, __m128i)
DEFINE_NATIVE_MIN_MAX(i16, _mm, epi16, __m128i)
DEFINE_NATIVE_MIN_MAX(f32, _mm, ps, __m128)
DEFINE_NATIVE_MIN_MAX(f64, _mm, pd, __m128d)
#else
DEFINE_MIN_MAX_BY_SELECT(u8, SELECT_GREATER)
DEFINE_MIN_MAX_BY_SELECT(i16, SELECT_GREATER)
/* Clang would replace the selection with FMINNM or FMAXNM, which do not skip a signaling NaN. */
ALWAYS_INLINE vec_u8 make_opaque(vec_u8 mask)
{
#ifdef __aarch64__
    __asm__("" : "+w"(mask));
#endif
    return mask;
}
#define SELECT_GREATER_FLOAT(a, b, if_greater, otherwise)                                          \
    SELECT(make_opaque((vec_u8)((a) > (b))), if_greater, otherwise)
DEFINE_MIN_MAX_BY_SELECT(f32, SELECT_GREATER_FLOAT)
DEFINE_MIN_MAX_BY_SELECT(f64, SELECT_GREATER_FLOAT)
#endif

ALWAYS_INLINE uint64_t vec_mask_bits(vec_mask mask)
{
#ifdef __SSE2__
    __m128i lanes = ELEM_BITS == 16 ? _mm_packs_epi16((__m128i)mask, (__m128i){}) : (__m128i)mask;
    return (uint32_t)(ELEM_BITS <= 16   ? _mm_movemask_epi8(lanes)
                      : ELEM_BITS == 32 ? _mm_movemask_ps((__m128)lanes)
                                        : _mm_movemask_pd((__m128d)lanes));
#else
    uint64_t bits = 0;
    for (size_t lane = 0; lane < LANES; lane++)
        bits |= (uint64_t)(mask[lane] < 0) << lane;
    return bits;
#endif
}

ALWAYS_INLINE uint64_t vec_nonzero_bits(vec_bits value)
{
    return vec_mask_bits(value != 0);
}

ALWAYS_INLINE bool vec_any(vec_mask mask)
{
#ifdef __SSE2__
    return _mm_movemask_epi8((__m128i)mask) != 0;
#else
    return (((vec_u64)mask)[0] | ((vec_u64)mask)[1]) != 0;
#endif
}

ALWAYS_INLINE bool vec_any_greater(vec_bits a, vec_bits b)
{
    return vec_any(a > b);
}

ALWAYS_INLINE vec_bits vec_flag_less(vec_bits a, vec_bits b)
{
    return (vec_bits)(a < b);
}

#if ELEM_BITS >= 32
ALWAYS_INLINE unsigned vec_greater_bits(vec_signed a, vec_signed b)
{
    return LANES == 2 ? (unsigned)(a[0] > b[0]) | (unsigned)(a[1] > b[1]) << 1
                      : (unsigned)vec_mask_bits(a > b);
}

ALWAYS_INLINE vec_signed vec_select_greater(vec_signed a, vec_signed b, vec_signed if_greater,
                                            vec_signed otherwise)
{
#if ELEM_BITS == 64
    return SELECT_GREATER_I64(a, b, if_greater, otherwise);
#else
    return SELECT_GREATER(a, b, if_greater, otherwise);
#endif
}

ALWAYS_INLINE vec_signed vec_increment_if_equal(vec_signed counts, vec_signed a, vec_signed b)
{
    return counts - (a == b);
}
#endif

ALWAYS_INLINE vec vec_load_masked(const void *source, size_t count, vec fallback)
{
    if (count >= LANES)
        return vec_load(source);
    for (size_t lane = 0; lane < LANES - 1; lane++) {
        if (lane < count) {
            elem value;
            memcpy(&value, (const char *)source + lane * sizeof value, sizeof value);
            fallback[lane] = value;
        }
    }
    return fallback;
}

ALWAYS_INLINE void vec_store_masked(void *destination, size_t count, vec value)
{
    if (count >= LANES) {
        vec_store(destination, value);
        return;
    }
    for (size_t lane = 0; lane < LANES - 1; lane++)
        if (lane < count)
            memcpy((char *)destination + lane * sizeof(elem), &(elem){value[lane]}, sizeof(elem));
}

ALWAYS_INLINE vec_bits vec_keep_first(vec_bits value, size_t count)
{
    return value & (vec_bits)((elem_signed)count > vec_iota());
}

ALWAYS_INLINE size_t vec_compress_store(void *destination, const void *source, uint64_t selection)
{
    vec values = vec_load(source), selected = {};
    size_t count = 0;
    for (; selection != 0; selection &= selection - 1)
        selected[count++] = values[__builtin_ctzll(selection)];
    vec_store(destination, selected);
    return count;
}

#if ELEM_BITS >= 32
ALWAYS_INLINE void vec_partition_store(vec values, vec_signed keys, unsigned count,
                                       vec_signed pivot, elem **left, elem **right)
{
    for (unsigned lane = 0; lane < count; lane++) {
        bool is_greater = keys[lane] > pivot[0];
        **left = (*right)[-1] = values[lane];
        *left += !is_greater;
        *right -= is_greater;
    }
}
#endif

ALWAYS_INLINE vec_u8 vec_shift_in(vec_u8 previous, vec_u8 value, size_t shift_bytes)
{
#ifdef __SSE2__
#define SHIFT_IN(bytes)                                                                            \
    (vec_u8)(_mm_srli_si128((__m128i)previous, 16 - (bytes)) |                                     \
             _mm_slli_si128((__m128i)value, bytes))
#else
#define SHIFTED_INDEX(lane, bytes) ((lane) + 16 - (bytes))
#define SHIFT_IN(bytes) __builtin_shufflevector(previous, value, LANES_16_(SHIFTED_INDEX, bytes, 0))
#endif
    return shift_bytes == 1   ? SHIFT_IN(1)
           : shift_bytes == 2 ? SHIFT_IN(2)
           : shift_bytes == 4 ? SHIFT_IN(4)
                              : SHIFT_IN(8);
}

/* In steps that are each one SSE2 instruction. */
ALWAYS_INLINE vec_u8 vec_broadcast_last(vec_u8 value, size_t lane_bytes)
{
    if (lane_bytes == 1)
        value = __builtin_shufflevector(value, value, 8, 8, 9, 9, 10, 10, 11, 11, 12, 12, 13, 13,
                                        14, 14, 15, 15);
    vec_u16 lanes_16 = (vec_u16)value;
    if (lane_bytes <= 2)
        lanes_16 = __builtin_shufflevector(lanes_16, lanes_16, 0, 1, 2, 3, 7, 7, 7, 7);
    vec_u32 lanes_32 = (vec_u32)lanes_16;
    return lane_bytes == 8 ? (vec_u8)__builtin_shufflevector(lanes_32, lanes_32, 2, 3, 2, 3)
                           : (vec_u8)__builtin_shufflevector(lanes_32, lanes_32, 3, 3, 3, 3);
}

ALWAYS_INLINE vec_u8 vec_broadcast_to_upper_halves(vec_u8 value, size_t half_bytes)
{
    return vec_shift_in((vec_u8){}, value, half_bytes);
}

ALWAYS_INLINE vec vec_swap_adjacent(vec value)
{
    return VEC_PERMUTE_XOR(value, 1);
}

ALWAYS_INLINE vec vec_separate_shuffles(vec value)
{
    return value;
}

ALWAYS_INLINE vec_u32 vec_concat_halves_u32(vec_i64 a, vec_i64 b, bool upper)
{
    return (vec_u32)(upper ? __builtin_shufflevector((vec_f32)a, (vec_f32)b, 1, 3, 5, 7)
                           : __builtin_shufflevector((vec_f32)a, (vec_f32)b, 0, 2, 4, 6));
}

ALWAYS_INLINE vec_u8 vec_load_narrowed_u32(const uint32_t *source)
{
    vec_u32 bytes = {};
    for (size_t i = 0; i < 4; i++)
        bytes |= (vec_u32)vec_load(source + 4 * i) << 8 * i;
    return (vec_u8)bytes;
}

ALWAYS_INLINE vec_u32 vec_multiply_high_u32(vec_u32 value, uint32_t factor)
{
#ifdef __SSE2__
    __m128i factors = _mm_set1_epi32((int)factor);
    vec_u64 even = (vec_u64)_mm_mul_epu32((__m128i)value, factors);
    vec_u64 odd = (vec_u64)_mm_mul_epu32(_mm_srli_epi64((__m128i)value, 32), factors);
    return (vec_u32)(even >> 32 | (odd & ~(uint64_t)UINT32_MAX));
#else
    typedef VECTOR_OF(uint64_t, 4) products;
    return __builtin_convertvector(__builtin_convertvector(value, products) * factor >> 32,
                                   vec_u32);
#endif
}

ALWAYS_INLINE vec_u32 vec_fold_halves_u32(vec_u32 value, uint32_t factor)
{
#ifdef __SSE2__
    return (vec_u32)_mm_madd_epi16((__m128i)value, _mm_set1_epi32((int)(factor << 16 | 1)));
#else
    return (vec_u32)((vec_i32)(value << 16) >> 16) + (vec_u32)((vec_i32)value >> 16) * factor;
#endif
}

ALWAYS_INLINE vec_u32 vec_scale_fraction_u32(vec_u32 value, uint32_t factor)
{
#ifdef __SSE2__
    return (vec_u32)_mm_mulhi_epu16((__m128i)(value >> 16), _mm_set1_epi32((int)factor));
#else
    return (value >> 16) * factor >> 16;
#endif
}

ALWAYS_INLINE vec_f64 vec_load_widened_f32(const void *source)
{
    VECTOR_OF(float, F64_LANES) floats;
    memcpy(&floats, source, sizeof floats);
    return __builtin_convertvector(floats, vec_f64);
}

ALWAYS_INLINE vec_f64 vec_multiply_add_f64(vec_f64 a, vec_f64 b, vec_f64 c)
{
    return a * b + c;
}

ALWAYS_INLINE vec_f64 vec_add_pairs_f64(vec_f64 a, vec_f64 b)
{
    return __builtin_shufflevector(a, b, 0, 2) + __builtin_shufflevector(a, b, 1, 3);
}

ALWAYS_INLINE vec_f64 select_f64(vec_u8 mask, vec_f64 if_set, vec_f64 if_clear)
{
    return (vec_f64)(((vec_u8)if_set & mask) | ((vec_u8)if_clear & ~mask));
}

ALWAYS_INLINE vec_f64 vec_select_greater_f64(vec_f64 a, vec_f64 b, vec_f64 if_greater,
                                             vec_f64 otherwise)
{
    return select_f64((vec_u8)(a > b), if_greater, otherwise);
}

ALWAYS_INLINE vec_f64 vec_select_nan_f64(vec_f64 value, vec_f64 if_nan, vec_f64 otherwise)
{
    /* NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself */
    return select_f64((vec_u8)(value == value), otherwise, if_nan);
}

ALWAYS_INLINE bool vec_any_nan_f64(vec_f64 value)
{
    /* NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself */
    return vec_any((vec_mask)(value != value));
}

ALWAYS_INLINE vec_i64 vec_decrement_if_less_f64(vec_i64 counts, vec_f64 a, vec_f64 b)
{
    return counts + (vec_i64)(a < b);
}

ALWAYS_INLINE size_t vec_count_at_most_f64(const double *bounds, double value)
{
    vec_i64 negated_counts = (vec_i64)(vec_splat_f64(value) >= (vec_f64)vec_load(bounds)) +
                             (vec_i64)(vec_splat_f64(value) >= (vec_f64)vec_load(bounds + 2));
    return (size_t)(-negated_counts[0] - negated_counts[1]);
}

#endif
