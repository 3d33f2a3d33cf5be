/* The AVX-512 intrinsics on an AVX2 CPU, so that any machine can test that tier: SIMDe's, and
 * scalar versions of those that SIMDe 0.7.4 lacks. */
#ifndef FJ_SIMD_AVX512_EMULATION_H
#define FJ_SIMD_AVX512_EMULATION_H

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/gfni.h>

#include <stdint.h>
#include <string.h>

/* Inlining these loops into unrolled kernels would multiply the compile time. */
#define EMULATION [[gnu::noinline, maybe_unused]] static

typedef uint8_t emulated_u8 __attribute__((vector_size(64)));
typedef uint16_t emulated_u16 __attribute__((vector_size(64)));
typedef uint32_t emulated_u32 __attribute__((vector_size(64)));
typedef uint64_t emulated_u64 __attribute__((vector_size(64)));

/* The operations on lanes of `bits` bits. As in hardware, a masked load or store accesses no byte
 * of an unselected lane. */
#define DEFINE_LANE_OPERATIONS(bits)                                                               \
    EMULATION __m512i emulate_load_##bits(__m512i fallback, uint64_t mask, const void *source)     \
    {                                                                                              \
        for (size_t lane = 0; lane < 512 / bits; lane++)                                           \
            if (mask >> lane & 1)                                                                  \
                memcpy((char *)&fallback + lane * (bits / 8),                                      \
                       (const char *)source + lane * (bits / 8), bits / 8);                        \
        return fallback;                                                                           \
    }                                                                                              \
    EMULATION void emulate_store_##bits(void *destination, uint64_t mask, __m512i value)           \
    {                                                                                              \
        for (size_t lane = 0; lane < 512 / bits; lane++)                                           \
            if (mask >> lane & 1)                                                                  \
                memcpy((char *)destination + lane * (bits / 8),                                    \
                       (char *)&value + lane * (bits / 8), bits / 8);                              \
    }                                                                                              \
    EMULATION __m512i emulate_compress_##bits(__m512i fallback, uint64_t mask, __m512i value)      \
    {                                                                                              \
        emulated_u##bits result = (emulated_u##bits)fallback;                                      \
        for (size_t lane = 0, count = 0; lane < 512 / bits; lane++)                                \
            if (mask >> lane & 1)                                                                  \
                result[count++] = ((emulated_u##bits)value)[lane];                                 \
        return (__m512i)result;                                                                    \
    }                                                                                              \
    EMULATION uint64_t emulate_greater_##bits(__m512i a, __m512i b)                                \
    {                                                                                              \
        uint64_t mask = 0;                                                                         \
        for (size_t lane = 0; lane < 512 / bits; lane++)                                           \
            mask |= (uint64_t)(((emulated_u##bits)a)[lane] > ((emulated_u##bits)b)[lane]) << lane; \
        return mask;                                                                               \
    }

DEFINE_LANE_OPERATIONS(8)
DEFINE_LANE_OPERATIONS(16)
DEFINE_LANE_OPERATIONS(32)
DEFINE_LANE_OPERATIONS(64)

EMULATION __m512i emulate_expand_8(uint64_t mask, __m512i value)
{
    emulated_u8 result = {};
    for (size_t lane = 0, count = 0; lane < 64; lane++)
        if (mask >> lane & 1)
            result[lane] = ((emulated_u8)value)[count++];
    return (__m512i)result;
}

/* In each group of `group_bytes`: the concatenation high:low, shifted right by `shift_bytes`. */
static inline __m512i emulate_align_right(__m512i high, __m512i low, size_t shift_bytes,
                                          size_t group_bytes)
{
    __m512i result;
    for (size_t offset = 0; offset < 64; offset += group_bytes) {
        char *group = (char *)&result + offset;
        memcpy(group, (char *)&low + offset + shift_bytes, group_bytes - shift_bytes);
        memcpy(group + group_bytes - shift_bytes, (char *)&high + offset, shift_bytes);
    }
    return result;
}

EMULATION __m512i emulate_shuffle_32(__m512i value, unsigned selectors)
{
    emulated_u32 result = {};
    for (size_t lane = 0; lane < 16; lane++)
        result[lane] = ((emulated_u32)value)[lane / 4 * 4 + (selectors >> lane % 4 * 2 & 3)];
    return (__m512i)result;
}

EMULATION __m512i emulate_multiply_high_u16(__m512i a, __m512i b)
{
    emulated_u16 result = {};
    for (size_t lane = 0; lane < 32; lane++)
        result[lane] = (uint32_t)((emulated_u16)a)[lane] * ((emulated_u16)b)[lane] >> 16;
    return (__m512i)result;
}

static inline long long emulate_sum_64(__m512i value)
{
    uint64_t sum = 0;
    for (size_t lane = 0; lane < 8; lane++)
        sum += (uint64_t)value[lane];
    return (long long)sum;
}

/* Clang, and GCC at -O0, define some of these names as macros. */
#undef _mm512_alignr_epi8
#undef _mm512_alignr_epi32
#undef _mm512_cmpgt_epu16_mask
#undef _mm512_cmpgt_epu32_mask
#undef _mm512_cmpgt_epu64_mask
#undef _mm512_mask_shuffle_epi32
#undef _mm512_shuffle_epi32
#undef _knot_mask16

/* SIMDe 0.7.4 gives this alias four parameters. */
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16

#define _mm512_mask_loadu_epi8 emulate_load_8
#define _mm512_mask_loadu_epi16 emulate_load_16
#define _mm512_mask_loadu_epi32 emulate_load_32
#define _mm512_mask_loadu_epi64 emulate_load_64
#define _mm512_maskz_loadu_epi8(mask, source) emulate_load_8((__m512i){}, mask, source)
#define _mm512_maskz_loadu_epi16(mask, source) emulate_load_16((__m512i){}, mask, source)
#define _mm512_maskz_loadu_epi32(mask, source) emulate_load_32((__m512i){}, mask, source)
#define _mm512_maskz_loadu_epi64(mask, source) emulate_load_64((__m512i){}, mask, source)
#define _mm512_mask_storeu_epi8 emulate_store_8
#define _mm512_mask_storeu_epi16 emulate_store_16
#define _mm512_mask_storeu_epi32 emulate_store_32
#define _mm512_mask_storeu_epi64 emulate_store_64
#define _mm512_mask_compress_epi8 emulate_compress_8
#define _mm512_maskz_compress_epi8(mask, value) emulate_compress_8((__m512i){}, mask, value)
#define _mm512_maskz_compress_epi16(mask, value) emulate_compress_16((__m512i){}, mask, value)
#define _mm512_maskz_expand_epi8 emulate_expand_8
#define _mm512_cmpgt_epu16_mask emulate_greater_16
#define _mm512_cmpgt_epu32_mask emulate_greater_32
#define _mm512_cmpgt_epu64_mask emulate_greater_64
#define _mm512_testn_epi8_mask(a, b) (~_mm512_test_epi8_mask(a, b))
#define _mm512_alignr_epi8(high, low, count) emulate_align_right(high, low, count, 16)
#define _mm512_alignr_epi32(high, low, count) emulate_align_right(high, low, 4 * (count), 64)
#define _mm512_shuffle_epi32 emulate_shuffle_32
#define _mm512_mask_shuffle_epi32(fallback, mask, value, selectors)                                \
    _mm512_mask_mov_epi32(fallback, mask, emulate_shuffle_32(value, selectors))
#define _mm512_mulhi_epu16 emulate_multiply_high_u16
#define _mm512_reduce_add_epi64 emulate_sum_64
#define _mm512_cvtps_pd(floats) __builtin_convertvector(floats, __m512d)
#define _knot_mask16(mask) ((__mmask16) ~(mask))

#endif
