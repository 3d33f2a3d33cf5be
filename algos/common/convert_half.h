/* The conversions of convert_tmpl.c for a storage-only type. */
#ifndef FJ_COMMON_CONVERT_HALF_H
#define FJ_COMMON_CONVERT_HALF_H

#include "algos/common/element.h"
#include "algos/common/scalar.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

enum { FRACTION_BITS = PASTE3(FJ_FRACTION_BITS_, ELEM_NAME, ) };

static void widen_to_f32(const void *source, size_t count, void *restrict target)
{
    const unaligned_elem *halves = source;
    size_t index = 0;
#if defined(ELEM_F16) && defined(__F16C__)
    /* The instruction makes a NaN quiet, and a sort must keep its bits, so that block is redone. */
    __m128i max_magnitude = {},
            infinity = _mm_set1_epi16((short)fj_get_half_infinity(FRACTION_BITS));
#pragma GCC unroll 4
    for (; index + 8 <= count; index += 8) {
        __m128i block = _mm_loadu_si128((const __m128i_u *)(halves + index));
        max_magnitude = _mm_max_epi16(max_magnitude, block & _mm_set1_epi16(INT16_MAX));
        _mm256_storeu_ps((float *)target + index, _mm256_cvtph_ps(block));
    }
    if (_mm_movemask_epi8(_mm_cmpgt_epi16(max_magnitude, infinity)))
        index = 0;
#endif
    for (; index < count; index++)
        ((float *)target)[index] = fj_half_to_f32(halves[index], FRACTION_BITS);
}

static void widen_to_f64(const void *source, size_t count, void *restrict target)
{
    float floats[256];
    for (size_t begin = 0, length; begin < count; begin += length) {
        length = count - begin < 256 ? count - begin : 256;
        widen_to_f32((const unaligned_elem *)source + begin, length, floats);
        for (size_t i = 0; i < length; i++)
            ((double *)target)[begin + i] = floats[i];
    }
}

#define DEFINE_NARROW_HALF(name, source_type, convert)                                             \
    static bool name(const void *source, size_t count, void *restrict target)                      \
    {                                                                                              \
        for (size_t i = 0; i < count; i++)                                                         \
            ((unaligned_elem *)target)[i] =                                                        \
                convert(((const source_type *)source)[i], FRACTION_BITS);                          \
        return true;                                                                               \
    }

static inline uint16_t round_integer_to_half(fj_i128 value, int fraction_bits)
{
    return fj_round_to_half(fj_round_i128_to_odd(value), fraction_bits);
}

DEFINE_NARROW_HALF(narrow_from_i64, int64_t, round_integer_to_half)
DEFINE_NARROW_HALF(narrow_from_u64, uint64_t, round_integer_to_half)
DEFINE_NARROW_HALF(narrow_from_f64, double, fj_round_to_half)
DEFINE_NARROW_HALF(narrow_from_f32, float, fj_half_from_exact_f32)

#endif
