/* The operations of vec_ops.h, which includes this file, on AVX2. */
#ifndef FJ_SIMD_AVX2_H
#define FJ_SIMD_AVX2_H

#include "algos/simd/avx_common.h"
#include "algos/simd/compress_table.h"

enum {
    VEC_HAS_MASK_REGISTERS = false,
    VEC_HAS_COMPRESS = true,
    COMPRESS_LANES = ELEM_BITS == 64 ? 4 : 8,
};

#define SELECT_GREATER_64(a, b, if_greater, otherwise)                                             \
    _mm256_blendv_pd((__m256d)(otherwise), (__m256d)(if_greater), (__m256d)((a) > (b)))

DEFINE_NATIVE_MIN_MAX(i8, _mm256, epi8, __m256i)
DEFINE_NATIVE_MIN_MAX(u8, _mm256, epu8, __m256i)
DEFINE_NATIVE_MIN_MAX(i16, _mm256, epi16, __m256i)
DEFINE_NATIVE_MIN_MAX(u16, _mm256, epu16, __m256i)
DEFINE_NATIVE_MIN_MAX(i32, _mm256, epi32, __m256i)
DEFINE_NATIVE_MIN_MAX(u32, _mm256, epu32, __m256i)
DEFINE_MIN_MAX_BY_SELECT(i64, SELECT_GREATER_64)
DEFINE_MIN_MAX_BY_SELECT(u64, SELECT_GREATER_64)
DEFINE_NATIVE_MIN_MAX(f32, _mm256, ps, __m256)
DEFINE_NATIVE_MIN_MAX(f64, _mm256, pd, __m256d)

ALWAYS_INLINE uint64_t vec_mask_bits(vec_mask mask)
{
    __m256i lanes = (__m256i)mask;
    if (ELEM_BITS == 16)
        return (uint16_t)_mm_movemask_epi8(
            _mm_packs_epi16(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1)));
    return (uint32_t)(ELEM_BITS == 8    ? _mm256_movemask_epi8(lanes)
                      : ELEM_BITS == 32 ? _mm256_movemask_ps((__m256)lanes)
                                        : _mm256_movemask_pd((__m256d)lanes));
}

ALWAYS_INLINE uint64_t vec_nonzero_bits(vec_bits value)
{
    return vec_mask_bits(value != 0);
}

ALWAYS_INLINE bool vec_any(vec_mask mask)
{
    return _mm256_movemask_epi8((__m256i)mask) != 0;
}

ALWAYS_INLINE bool vec_any_greater(vec_bits a, vec_bits b)
{
    return vec_any(a > b);
}

ALWAYS_INLINE vec_bits vec_flag_less(vec_bits a, vec_bits b)
{
    return ELEM_BITS < 64 ? vec_max(a, b) ^ a : (vec_bits)(a < b);
}

#if ELEM_BITS >= 32
ALWAYS_INLINE unsigned vec_greater_bits(vec_signed a, vec_signed b)
{
    return (unsigned)vec_mask_bits(a > b);
}

ALWAYS_INLINE vec_signed vec_select_greater(vec_signed a, vec_signed b, vec_signed if_greater,
                                            vec_signed otherwise)
{
    return (vec_signed)_mm256_blendv_epi8((__m256i)otherwise, (__m256i)if_greater,
                                          (__m256i)(a > b));
}

ALWAYS_INLINE vec_signed vec_increment_if_equal(vec_signed counts, vec_signed a, vec_signed b)
{
    return counts - (a == b);
}
#endif

ALWAYS_INLINE vec_mask mask_first_lanes(size_t count)
{
    return (elem_signed)count > vec_iota();
}

/* AVX2 has no masked load or store of lanes narrower than 32 bits. */
ALWAYS_INLINE vec vec_load_masked(const void *source, size_t count, vec fallback)
{
    if (ELEM_BITS < 32) {
        memcpy(&fallback, source, (count < LANES ? count : LANES) * sizeof(elem));
        return fallback;
    }
    vec_mask mask = mask_first_lanes(count);
    return (vec)((vec_mask)_mm256_maskload_epi32(source, (__m256i)mask) |
                 ((vec_mask)fallback & ~mask));
}

ALWAYS_INLINE void vec_store_masked(void *destination, size_t count, vec value)
{
    if (ELEM_BITS < 32)
        memcpy(destination, &value, (count < LANES ? count : LANES) * sizeof(elem));
    else
        _mm256_maskstore_epi32(destination, (__m256i)mask_first_lanes(count), (__m256i)value);
}

ALWAYS_INLINE vec_bits vec_keep_first(vec_bits value, size_t count)
{
    return value & (vec_bits)mask_first_lanes(count);
}

/* The 32-bit lanes whose bit in `mask` is clear, then the others. Computing the permutation with
 * pext would need no table, but pext takes hundreds of cycles before Zen 3. */
ALWAYS_INLINE __m256i partition_lanes_32(__m256i lanes, unsigned mask)
{
    __m256i indices = _mm256_srlv_epi32(_mm256_set1_epi32((int)fj_compress_table[mask]),
                                        _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
    return _mm256_permutevar8x32_epi32(lanes, indices);
}

ALWAYS_INLINE size_t vec_compress_store(void *destination, const void *source, uint64_t selection)
{
    unsigned rejected = (uint8_t)~selection;
#if ELEM_BITS <= 16
    __m256i widened = ELEM_BITS == 8 ? _mm256_cvtepu8_epi32(_mm_loadl_epi64(source))
                                     : _mm256_cvtepu16_epi32(_mm_loadu_si128(source));
    widened = partition_lanes_32(widened, rejected);
    __m128i narrowed =
        _mm_packus_epi32(_mm256_castsi256_si128(widened), _mm256_extracti128_si256(widened, 1));
    if (ELEM_BITS == 8)
        narrowed = _mm_packus_epi16(narrowed, narrowed);
    memcpy(destination, &narrowed, COMPRESS_LANES * sizeof(elem));
#else
    /* A mask of four 64-bit lanes, as one of eight 32-bit lanes. */
    static const uint8_t duplicated_bits[] = {0x00, 0x03, 0x0c, 0x0f, 0x30, 0x33, 0x3c, 0x3f,
                                              0xc0, 0xc3, 0xcc, 0xcf, 0xf0, 0xf3, 0xfc, 0xff};
    unsigned mask = ELEM_BITS == 64 ? duplicated_bits[rejected % 16] : rejected;
    _mm256_storeu_si256(destination, partition_lanes_32(_mm256_loadu_si256(source), mask));
#endif
    return (size_t)__builtin_popcountll(selection);
}

#if ELEM_BITS >= 32
ALWAYS_INLINE void vec_partition_store(vec values, vec_signed keys, unsigned count,
                                       vec_signed pivot, elem **left, elem **right)
{
    unsigned greater = vec_greater_bits(keys, pivot) & ((1U << count) - 1);
    size_t greater_count = (size_t)__builtin_popcount(greater);
    unsigned greater_32 = (unsigned)_mm256_movemask_ps((__m256)(keys > pivot));
    greater_32 &= (1U << count * (8 / LANES)) - 1;
    values = (vec)partition_lanes_32((__m256i)values, greater_32);
    vec_store(*left, values);
    vec_store(*right - LANES, values);
    *left += count - greater_count;
    *right -= greater_count;
}
#endif

/* vec_shift_in() within each 16 bytes. */
ALWAYS_INLINE vec_u8 shift_in_blocks(__m256i previous, __m256i value, size_t shift_bytes)
{
    return (vec_u8)(shift_bytes == 1   ? _mm256_alignr_epi8(value, previous, 15)
                    : shift_bytes == 2 ? _mm256_alignr_epi8(value, previous, 14)
                    : shift_bytes == 4 ? _mm256_alignr_epi8(value, previous, 12)
                                       : _mm256_alignr_epi8(value, previous, 8));
}

ALWAYS_INLINE vec_u8 vec_shift_in(vec_u8 previous, vec_u8 value, size_t shift_bytes)
{
    __m256i shifted_16 = _mm256_permute2x128_si256((__m256i)previous, (__m256i)value, 0x21);
    return shift_bytes == 16 ? (vec_u8)shifted_16
                             : shift_in_blocks(shifted_16, (__m256i)value, shift_bytes);
}

ALWAYS_INLINE vec_u8 vec_broadcast_last(vec_u8 value, size_t lane_bytes)
{
    __m256i last = (__m256i)value;
    if (lane_bytes < 8)
        last = _mm256_shuffle_epi8(last, _mm256_set1_epi64x(get_last_lane_indices(16, lane_bytes)));
    return (vec_u8)_mm256_permute4x64_epi64(last, 0xff);
}

ALWAYS_INLINE vec_u8 vec_broadcast_to_upper_halves(vec_u8 value, size_t half_bytes)
{
    if (half_bytes == 8)
        return shift_in_blocks((__m256i){}, (__m256i)value, 8);
    __m128i lower = _mm256_castsi256_si128((__m256i)value);
    return (vec_u8)_mm256_inserti128_si256((__m256i){}, _mm_unpackhi_epi64(lower, lower), 1);
}

ALWAYS_INLINE vec vec_swap_adjacent(vec value)
{
    return VEC_PERMUTE_XOR(value, 1);
}

ALWAYS_INLINE vec vec_separate_shuffles(vec value)
{
    __asm__("" : "+v"(value));
    return value;
}

ALWAYS_INLINE vec_u32 vec_concat_halves_u32(vec_i64 a, vec_i64 b, bool upper)
{
    __m256 by_block = upper ? _mm256_shuffle_ps((__m256)a, (__m256)b, 0xdd)
                            : _mm256_shuffle_ps((__m256)a, (__m256)b, 0x88);
    return (vec_u32)_mm256_permute4x64_pd((__m256d)by_block, 0xd8);
}

ALWAYS_INLINE vec_u8 vec_load_narrowed_u32(const uint32_t *source)
{
    const __m256i_u *vectors = (const __m256i_u *)source;
    return (vec_u8)_mm256_packus_epi16(_mm256_packus_epi32(vectors[0], vectors[1]),
                                       _mm256_packus_epi32(vectors[2], vectors[3]));
}

ALWAYS_INLINE vec_u32 vec_multiply_high_u32(vec_u32 value, uint32_t factor)
{
    __m256i factors = _mm256_set1_epi32((int)factor);
    __m256i even = _mm256_mul_epu32((__m256i)value, factors);
    __m256i odd = _mm256_mul_epu32(_mm256_srli_epi64((__m256i)value, 32), factors);
    return (vec_u32)_mm256_blend_epi32(odd, _mm256_srli_epi64(even, 32), 0x55);
}

ALWAYS_INLINE vec_u32 vec_fold_halves_u32(vec_u32 value, uint32_t factor)
{
    return (vec_u32)_mm256_madd_epi16((__m256i)value, _mm256_set1_epi32((int)(factor << 16 | 1)));
}

ALWAYS_INLINE vec_u32 vec_scale_fraction_u32(vec_u32 value, uint32_t factor)
{
    return (vec_u32)_mm256_mulhi_epu16((__m256i)(value >> 16), _mm256_set1_epi32((int)factor));
}

ALWAYS_INLINE vec_f64 vec_load_widened_f32(const void *source)
{
    return _mm256_cvtps_pd(_mm_loadu_ps(source));
}

ALWAYS_INLINE vec_f64 vec_multiply_add_f64(vec_f64 a, vec_f64 b, vec_f64 c)
{
    return _mm256_fmadd_pd(a, b, c);
}

ALWAYS_INLINE vec_f64 vec_add_pairs_f64(vec_f64 a, vec_f64 b)
{
    vec_f64 sums =
        __builtin_shufflevector(a, b, 0, 4, 2, 6) + __builtin_shufflevector(a, b, 1, 5, 3, 7);
    return __builtin_shufflevector(sums, sums, 0, 2, 1, 3);
}

ALWAYS_INLINE vec_f64 vec_select_greater_f64(vec_f64 a, vec_f64 b, vec_f64 if_greater,
                                             vec_f64 otherwise)
{
    return _mm256_blendv_pd(otherwise, if_greater, _mm256_cmp_pd(a, b, _CMP_GT_OQ));
}

ALWAYS_INLINE vec_f64 vec_select_nan_f64(vec_f64 value, vec_f64 if_nan, vec_f64 otherwise)
{
    return _mm256_blendv_pd(otherwise, if_nan, _mm256_cmp_pd(value, value, _CMP_UNORD_Q));
}

ALWAYS_INLINE bool vec_any_nan_f64(vec_f64 value)
{
    return _mm256_movemask_pd(_mm256_cmp_pd(value, value, _CMP_UNORD_Q)) != 0;
}

ALWAYS_INLINE vec_i64 vec_decrement_if_less_f64(vec_i64 counts, vec_f64 a, vec_f64 b)
{
    return counts + (vec_i64)(a < b);
}

#endif
