/* IEEE binary16 and bfloat16, as 16-bit patterns. The conversions use integer arithmetic, so they
 * vectorize, ignore the floating-point control state, and need nothing from the compiler's runtime,
 * whose older versions lack them. */
#ifndef FJ_COMMON_HALF_H
#define FJ_COMMON_HALF_H

#include <stdint.h>
#include <string.h>

/* Stored significand bits, under the type's name in types.def. The exponent has the other 15. */
enum { FJ_FRACTION_BITS_f16 = 10, FJ_FRACTION_BITS_bf16 = 7 };

static inline int fj_get_half_bias(int fraction_bits)
{
    return (1 << (14 - fraction_bits)) - 1;
}

static inline uint32_t fj_get_half_infinity(int fraction_bits)
{
    return 0x8000 - (1U << fraction_bits);
}

/* Exact. A NaN keeps its payload, and stays signaling if it was. */
static inline float fj_half_to_f32(uint16_t half, int fraction_bits)
{
    uint32_t magnitude = half & 0x7fff, bits = magnitude << (23 - fraction_bits);
    int bias = fj_get_half_bias(fraction_bits);
    if (bias != 127) {
        /* A subnormal is its integer significand, with a lower exponent. */
        float significand = (float)(int32_t)magnitude;
        uint32_t subnormal;
        memcpy(&subnormal, &significand, sizeof subnormal);
        subnormal -= magnitude ? (uint32_t)(bias + fraction_bits - 1) << 23 : 0;
        bits = magnitude >= fj_get_half_infinity(fraction_bits) ? bits | 0xffU << 23
               : magnitude >> fraction_bits                     ? bits + ((127U - bias) << 23)
                                                                : subnormal;
    }
    bits |= (uint32_t)(half & 0x8000) << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The same for binary16, but it may make a NaN quiet, so aarch64 can use its instruction. */
static inline float fj_widen_f16_quietly(uint16_t half)
{
#ifdef __aarch64__
    __fp16 value;
    memcpy(&value, &half, sizeof value);
    return value;
#else
    return fj_half_to_f32(half, FJ_FRACTION_BITS_f16);
#endif
}

/* The inverse, for a `value` that fj_half_to_f32() can return. */
static inline uint16_t fj_half_from_exact_f32(float value, int fraction_bits)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint32_t half = (bits & INT32_MAX) >> (23 - fraction_bits);
    int rebias = 127 - fj_get_half_bias(fraction_bits), exponent = (int)(half >> fraction_bits);
    if (rebias != 0) {
        uint32_t significand = (half & ((1U << fraction_bits) - 1)) | 1U << fraction_bits;
        half = exponent == 0xff    ? half & 0x7fff
               : exponent > rebias ? half - ((uint32_t)rebias << fraction_bits)
               : exponent != 0     ? significand >> ((1 + rebias - exponent) & 31)
                                   : 0;
    }
    return (uint16_t)(half | (bits >> 16 & 0x8000));
}

/* Rounds to nearest, ties to even. Every NaN becomes the positive quiet NaN. */
static inline uint16_t fj_round_to_half(double value, int fraction_bits)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int64_t magnitude = (int64_t)(bits & INT64_MAX), infinity = fj_get_half_infinity(fraction_bits);
    int64_t exponent = (magnitude >> 52) - 1023 + fj_get_half_bias(fraction_bits);
    int64_t shift = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    shift = shift < 63 ? shift : 63;
    uint64_t significand = (bits & ((UINT64_C(1) << 52) - 1)) | UINT64_C(1) << 52;
    uint64_t rounded =
        (significand + (UINT64_C(1) << (shift - 1)) - 1 + (significand >> shift & 1)) >> shift;
    /* The implicit bit of `rounded`, and a carry out of it, increment the exponent field. */
    int64_t half = (exponent < 1 ? 0 : (exponent - 1) << fraction_bits) + (int64_t)rounded;
    half = (half < infinity ? half : infinity) | (int64_t)(bits >> 48 & 0x8000);
    return (uint16_t)(magnitude > INT64_C(0x7ff) << 52 ? infinity | 1 << (fraction_bits - 1)
                                                       : half);
}

#endif
