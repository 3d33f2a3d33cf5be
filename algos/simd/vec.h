/* Vector types of the tier's register width, and the operations that the compiler's vector
 * extensions can express. vec_ops.h has those that need intrinsics, whose headers compile slowly.
 */
#ifndef FJ_SIMD_VEC_H
#define FJ_SIMD_VEC_H

#include <string.h>

#include "algos/common/element.h"

#if defined(__AVX512F__) || (defined(FJ_EMULATE_AVX512) && defined(__AVX2__))
#define VEC_BYTES 64
#elif defined(__AVX2__)
#define VEC_BYTES 32
#else
#define VEC_BYTES 16
#endif

#define ALWAYS_INLINE [[gnu::always_inline]] static inline
#define VECTOR_OF(type, lanes) type __attribute__((vector_size(sizeof(type) * (lanes))))

enum { LANES = VEC_BYTES / sizeof(elem), F64_LANES = VEC_BYTES / sizeof(double) };

/* Vectors whose lanes are as wide as the template's element. */
typedef VECTOR_OF(elem, LANES) vec;
typedef VECTOR_OF(elem_bits, LANES) vec_bits;
typedef VECTOR_OF(elem_signed, LANES) vec_signed;
typedef vec_signed vec_mask; /* the result of a comparison: 0 or -1 in each lane */

typedef VECTOR_OF(int8_t, VEC_BYTES) vec_i8;
typedef VECTOR_OF(uint8_t, VEC_BYTES) vec_u8;
typedef VECTOR_OF(int16_t, VEC_BYTES / 2) vec_i16;
typedef VECTOR_OF(uint16_t, VEC_BYTES / 2) vec_u16;
typedef VECTOR_OF(int32_t, VEC_BYTES / 4) vec_i32;
typedef VECTOR_OF(uint32_t, VEC_BYTES / 4) vec_u32;
typedef VECTOR_OF(int64_t, VEC_BYTES / 8) vec_i64;
typedef VECTOR_OF(uint64_t, VEC_BYTES / 8) vec_u64;
typedef VECTOR_OF(float, VEC_BYTES / 4) vec_f32;
typedef VECTOR_OF(double, VEC_BYTES / 8) vec_f64;

/* EACH_LANE(f, x) expands to f(0, x), ..., f(LANES - 1, x): the indices of a shuffle. */
#define LANES_2_(f, x, i) f(i, x), f(i + 1, x)
#define LANES_4_(f, x, i) LANES_2_(f, x, i), LANES_2_(f, x, i + 2)
#define LANES_8_(f, x, i) LANES_4_(f, x, i), LANES_4_(f, x, i + 4)
#define LANES_16_(f, x, i) LANES_8_(f, x, i), LANES_8_(f, x, i + 8)
#define LANES_32_(f, x, i) LANES_16_(f, x, i), LANES_16_(f, x, i + 16)
#define LANES_64_(f, x, i) LANES_32_(f, x, i), LANES_32_(f, x, i + 32)
#if VEC_BYTES * 8 == 2 * ELEM_BITS
#define EACH_LANE(f, x) LANES_2_(f, x, 0)
#elif VEC_BYTES * 8 == 4 * ELEM_BITS
#define EACH_LANE(f, x) LANES_4_(f, x, 0)
#elif VEC_BYTES * 8 == 8 * ELEM_BITS
#define EACH_LANE(f, x) LANES_8_(f, x, 0)
#elif VEC_BYTES * 8 == 16 * ELEM_BITS
#define EACH_LANE(f, x) LANES_16_(f, x, 0)
#elif VEC_BYTES * 8 == 32 * ELEM_BITS
#define EACH_LANE(f, x) LANES_32_(f, x, 0)
#else
#define EACH_LANE(f, x) LANES_64_(f, x, 0)
#endif

/* Lane i of the result is lane (i ^ bits) % LANES of `value`. `bits` is a constant expression. */
#define XOR_INDEX_(lane, bits) (((lane) ^ (bits)) % LANES)
#define VEC_PERMUTE_XOR(value, bits)                                                               \
    __builtin_shufflevector(value, value, EACH_LANE(XOR_INDEX_, bits))

/* Lane i is i. */
ALWAYS_INLINE vec_signed vec_iota(void)
{
    return (vec_signed){EACH_LANE(XOR_INDEX_, 0)};
}

/* No load or store requires alignment. */
ALWAYS_INLINE vec vec_load(const void *source)
{
    vec value;
    memcpy(&value, source, sizeof value);
    return value;
}

ALWAYS_INLINE void vec_store(void *destination, vec value)
{
    memcpy(destination, &value, sizeof value);
}

/* Subtracting zero preserves -0.0, which adding it would not. */
ALWAYS_INLINE vec vec_splat(elem value)
{
    return value - (vec){};
}

ALWAYS_INLINE vec_f64 vec_splat_f64(double value)
{
    return value - (vec_f64){};
}

ALWAYS_INLINE vec vec_select(vec_mask mask, vec if_set, vec if_clear)
{
    return (vec)(((vec_mask)if_set & mask) | ((vec_mask)if_clear & ~mask));
}

#endif
