/* The operations of vec_ops.h, which includes this file, on AVX-512. */
#ifndef FJ_SIMD_AVX512_H
#define FJ_SIMD_AVX512_H

#include "algos/simd/avx_common.h"
#include "algos/simd/compress_table.h"

enum { VEC_HAS_MASK_REGISTERS = true, VEC_HAS_COMPRESS = true, COMPRESS_LANES = LANES };

/* The intrinsic for lanes of the element's width. */
#define LANE_INTRINSIC(prefix, suffix) PASTE3(prefix, ELEM_BITS, suffix)

DEFINE_NATIVE_MIN_MAX(i8, _mm512, epi8, __m512i)
DEFINE_NATIVE_MIN_MAX(u8, _mm512, epu8, __m512i)
DEFINE_NATIVE_MIN_MAX(i16, _mm512, epi16, __m512i)
DEFINE_NATIVE_MIN_MAX(u16, _mm512, epu16, __m512i)
DEFINE_NATIVE_MIN_MAX(i32, _mm512, epi32, __m512i)
DEFINE_NATIVE_MIN_MAX(u32, _mm512, epu32, __m512i)
DEFINE_NATIVE_MIN_MAX(i64, _mm512, epi64, __m512i)
DEFINE_NATIVE_MIN_MAX(u64, _mm512, epu64, __m512i)
DEFINE_NATIVE_MIN_MAX(f32, _mm512, ps, __m512)
DEFINE_NATIVE_MIN_MAX(f64, _mm512, pd, __m512d)

ALWAYS_INLINE uint64_t vec_mask_bits(vec_mask mask)
{
    return LANE_INTRINSIC(_mm512_movepi, _mask)((__m512i)mask);
}

ALWAYS_INLINE uint64_t vec_nonzero_bits(vec_bits value)
{
    return LANE_INTRINSIC(_mm512_test_epi, _mask)((__m512i)value, (__m512i)value);
}

ALWAYS_INLINE bool vec_any(vec_mask mask)
{
    return vec_mask_bits(mask) != 0;
}

ALWAYS_INLINE bool vec_any_greater(vec_bits a, vec_bits b)
{
    return LANE_INTRINSIC(_mm512_cmpgt_epu, _mask)((__m512i)a, (__m512i)b) != 0;
}

ALWAYS_INLINE vec_bits vec_flag_less(vec_bits a, vec_bits b)
{
    return vec_max(a, b) ^ a;
}

#if ELEM_BITS >= 32
ALWAYS_INLINE unsigned vec_greater_bits(vec_signed a, vec_signed b)
{
    return LANE_INTRINSIC(_mm512_cmpgt_epi, _mask)((__m512i)a, (__m512i)b);
}

ALWAYS_INLINE vec_signed vec_select_greater(vec_signed a, vec_signed b, vec_signed if_greater,
                                            vec_signed otherwise)
{
    return (vec_signed)LANE_INTRINSIC(_mm512_mask_blend_epi, )(
        vec_greater_bits(a, b), (__m512i)otherwise, (__m512i)if_greater);
}

ALWAYS_INLINE vec_signed vec_increment_if_equal(vec_signed counts, vec_signed a, vec_signed b)
{
    return (vec_signed)LANE_INTRINSIC(_mm512_mask_sub_epi, )(
        (__m512i)counts, LANE_INTRINSIC(_mm512_cmpeq_epi, _mask)((__m512i)b, (__m512i)a),
        (__m512i)counts, _mm512_set1_epi32(-1));
}
#endif

ALWAYS_INLINE uint64_t mask_first_lanes(size_t count)
{
    return LANES == 64 ? _bzhi_u64(UINT64_MAX, count) : _bzhi_u32(UINT32_MAX, (unsigned)count);
}

ALWAYS_INLINE vec vec_load_masked(const void *source, size_t count, vec fallback)
{
    return (vec)LANE_INTRINSIC(_mm512_mask_loadu_epi, )((__m512i)fallback, mask_first_lanes(count),
                                                        source);
}

ALWAYS_INLINE void vec_store_masked(void *destination, size_t count, vec value)
{
    LANE_INTRINSIC(_mm512_mask_storeu_epi, )(destination, mask_first_lanes(count), (__m512i)value);
}

ALWAYS_INLINE vec_bits vec_keep_first(vec_bits value, size_t count)
{
    return (vec_bits)LANE_INTRINSIC(_mm512_maskz_mov_epi, )(mask_first_lanes(count),
                                                            (__m512i)value);
}

ALWAYS_INLINE size_t vec_compress_store(void *destination, const void *source, uint64_t selection)
{
    size_t count = (size_t)__builtin_popcountll(selection);
    __m512i lanes = LANE_INTRINSIC(_mm512_maskz_loadu_epi, )(selection, source);
    vec_store_masked(destination, count,
                     (vec)LANE_INTRINSIC(_mm512_maskz_compress_epi, )(selection, lanes));
    return count;
}

#if ELEM_BITS >= 32
ALWAYS_INLINE void vec_partition_store(vec values, vec_signed keys, unsigned count,
                                       vec_signed pivot, elem **left, elem **right)
{
    unsigned greater = vec_greater_bits(keys, pivot) & ((1U << count) - 1);
    size_t greater_count = (size_t)__builtin_popcount(greater);
#if ELEM_BITS == 32
    vec_store(*left, (vec)_mm512_maskz_compress_epi32(_knot_mask16(greater), (__m512i)values));
    vec_store_masked(*right - greater_count, greater_count,
                     (vec)_mm512_maskz_compress_epi32(greater, (__m512i)values));
#else
    vec_i64 indices = (vec_i64)_mm512_set1_epi32((int)fj_compress_table[greater]) >> 4 * vec_iota();
    values = (vec)_mm512_permutexvar_epi64((__m512i)indices, (__m512i)values);
    vec_store(*left, values);
    vec_store(*right - LANES, values);
#endif
    *left += count - greater_count;
    *right -= greater_count;
}
#endif

/* vec_shift_in() within each 16 bytes. */
ALWAYS_INLINE vec_u8 shift_in_blocks(__m512i previous, __m512i value, size_t shift_bytes)
{
    return (vec_u8)(shift_bytes == 1   ? _mm512_alignr_epi8(value, previous, 15)
                    : shift_bytes == 2 ? _mm512_alignr_epi8(value, previous, 14)
                                       : _mm512_alignr_epi8(value, previous, 8));
}

ALWAYS_INLINE vec_u8 vec_shift_in(vec_u8 previous, vec_u8 value, size_t shift_bytes)
{
    __m512i low = (__m512i)previous, high = (__m512i)value;
    if (shift_bytes < 4)
        return shift_in_blocks(_mm512_alignr_epi32(high, low, 12), high, shift_bytes);
    return (vec_u8)(shift_bytes == 4    ? _mm512_alignr_epi32(high, low, 15)
                    : shift_bytes == 8  ? _mm512_alignr_epi32(high, low, 14)
                    : shift_bytes == 16 ? _mm512_alignr_epi32(high, low, 12)
                                        : _mm512_alignr_epi32(high, low, 8));
}

ALWAYS_INLINE vec_u8 vec_broadcast_last(vec_u8 value, size_t lane_bytes)
{
    __m512i indices = _mm512_set1_epi64(get_last_lane_indices(VEC_BYTES, lane_bytes));
    return (vec_u8)_mm512_permutexvar_epi8(indices, (__m512i)value);
}

ALWAYS_INLINE vec_u8 vec_broadcast_to_upper_halves(vec_u8 value, size_t half_bytes)
{
    if (half_bytes == 8)
        return shift_in_blocks((__m512i){}, (__m512i)value, 8);
    __m512i indices = half_bytes == 16 ? (__m512i){0, 0, 1, 1, 0, 0, 5, 5} : _mm512_set1_epi64(3);
    return (vec_u8)_mm512_maskz_permutexvar_epi64(half_bytes == 16 ? 0xcc : 0xf0, indices,
                                                  (__m512i)value);
}

ALWAYS_INLINE vec vec_swap_adjacent(vec value)
{
    /* For 64-bit lanes GCC would choose a slower shuffle, which crosses 16-byte blocks. */
    return ELEM_BITS == 64 ? (vec)_mm512_shuffle_epi32((__m512i)value, _MM_PERM_BADC)
                           : VEC_PERMUTE_XOR(value, 1);
}

ALWAYS_INLINE vec vec_separate_shuffles(vec value)
{
#ifndef FJ_EMULATE_AVX512
    __asm__("" : "+v"(value));
#endif
    return value;
}

ALWAYS_INLINE vec_u32 vec_concat_halves_u32(vec_i64 a, vec_i64 b, bool upper)
{
    vec_u32 even = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    return (vec_u32)_mm512_permutex2var_epi32((__m512i)a, (__m512i)(even + (uint32_t)upper),
                                              (__m512i)b);
}

ALWAYS_INLINE vec_u8 vec_load_narrowed_u32(const uint32_t *source)
{
    return (vec_u8)_mm512_packus_epi16(
        _mm512_packus_epi32(_mm512_loadu_si512(source), _mm512_loadu_si512(source + 16)),
        _mm512_packus_epi32(_mm512_loadu_si512(source + 32), _mm512_loadu_si512(source + 48)));
}

ALWAYS_INLINE vec_u32 vec_multiply_high_u32(vec_u32 value, uint32_t factor)
{
    __m512i factors = _mm512_set1_epi32((int)factor);
    __m512i even = _mm512_mul_epu32((__m512i)value, factors);
    __m512i odd = _mm512_mul_epu32(_mm512_srli_epi64((__m512i)value, 32), factors);
    return (vec_u32)_mm512_mask_shuffle_epi32(odd, 0x5555, even, _MM_PERM_CDAB);
}

ALWAYS_INLINE vec_u32 vec_fold_halves_u32(vec_u32 value, uint32_t factor)
{
    return (vec_u32)_mm512_madd_epi16((__m512i)value, _mm512_set1_epi32((int)(factor << 16 | 1)));
}

ALWAYS_INLINE vec_u32 vec_scale_fraction_u32(vec_u32 value, uint32_t factor)
{
    return (vec_u32)_mm512_mulhi_epu16((__m512i)(value >> 16), _mm512_set1_epi32((int)factor));
}

ALWAYS_INLINE vec_f64 vec_load_widened_f32(const void *source)
{
    return _mm512_cvtps_pd(_mm256_loadu_ps(source));
}

ALWAYS_INLINE vec_f64 vec_multiply_add_f64(vec_f64 a, vec_f64 b, vec_f64 c)
{
    return _mm512_fmadd_pd(a, b, c);
}

ALWAYS_INLINE vec_f64 vec_add_pairs_f64(vec_f64 a, vec_f64 b)
{
    return __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14) +
           __builtin_shufflevector(a, b, 1, 3, 5, 7, 9, 11, 13, 15);
}

ALWAYS_INLINE vec_f64 vec_select_greater_f64(vec_f64 a, vec_f64 b, vec_f64 if_greater,
                                             vec_f64 otherwise)
{
    return _mm512_mask_mov_pd(otherwise, _mm512_cmp_pd_mask(a, b, _CMP_GT_OQ), if_greater);
}

ALWAYS_INLINE vec_f64 vec_select_nan_f64(vec_f64 value, vec_f64 if_nan, vec_f64 otherwise)
{
    return _mm512_mask_mov_pd(otherwise, _mm512_cmp_pd_mask(value, value, _CMP_UNORD_Q), if_nan);
}

ALWAYS_INLINE bool vec_any_nan_f64(vec_f64 value)
{
    return _mm512_cmp_pd_mask(value, value, _CMP_UNORD_Q) != 0;
}

ALWAYS_INLINE vec_i64 vec_decrement_if_less_f64(vec_i64 counts, vec_f64 a, vec_f64 b)
{
    return (vec_i64)_mm512_mask_add_epi64((__m512i)counts, _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ),
                                          (__m512i)counts, _mm512_set1_epi64(-1));
}

#endif
