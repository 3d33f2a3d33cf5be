/* Conversion between vectors of keys and of total order keys, for templates.
 *
 * Floating-point order keys ascend from one infinity to the other, with -0.0 below +0.0. All NaNs
 * follow, ordered by their bits. Unlike the policies of order_key.h, this keeps the mapping
 * bijective, so that a sort in place preserves NaN payloads. */
#ifndef FJ_SORT_TOTAL_ORDER_KEY_H
#define FJ_SORT_TOTAL_ORDER_KEY_H

#include "algos/common/order_key.h"
#include "algos/simd/prefetch.h"
#include "algos/simd/vec_ops.h"
#include "algos/sort/kernels.h"

/* The floating-point type of the keys' width. */
#if ELEM_BITS == 32
typedef float elem_float;
#else
typedef double elem_float;
#endif

typedef VECTOR_OF(elem_float, LANES) vec_float;

/* One 32-bit lane for each key. */
typedef VECTOR_OF(int32_t, LANES) lanes_i32;
typedef VECTOR_OF(uint32_t, LANES) lanes_u32;

constexpr elem INFINITY_BITS = FJ_INFINITY_BITS(ELEM_BITS);
constexpr elem MANTISSA_MASK = ELEM_HIGHEST - INFINITY_BITS; /* also the NaNs of each sign */

/* Prefetches keys[offset, offset + count), which may lie beyond the array. */
ALWAYS_INLINE void prefetch_keys(const elem *keys, size_t offset, size_t count)
{
    fj_prefetch_range(keys, (ptrdiff_t)(offset * sizeof *keys), count * sizeof *keys,
                      FJ_PREFETCH_L2);
}

/* max - min, without overflow. */
ALWAYS_INLINE elem_bits get_span(elem min, elem max)
{
    return (elem_bits)max - (elem_bits)min;
}

static inline vec encode_keys(vec keys, fj_key_order order)
{
    vec masked = keys ^ (elem)order.xor_mask;
    if (!order.is_float)
        return masked;
    /* Subtracting MANTISSA_MASK frees the highest order keys for the negative NaNs. */
    vec infinity = vec_splat(INFINITY_BITS), negated = keys ^ ELEM_LOWEST;
    vec ordered = vec_select_greater(keys, infinity, keys, FJ_TOTAL_ORDER_KEY(masked, ELEM_BITS));
    return vec_select_greater(negated, infinity, negated, (vec)((vec_bits)ordered - MANTISSA_MASK));
}

static inline vec decode_keys(vec order_keys, fj_key_order order)
{
    if (!order.is_float)
        return order_keys ^ (elem)order.xor_mask;
    vec infinity = vec_splat(INFINITY_BITS), ordered = (vec)((vec_bits)order_keys + MANTISSA_MASK);
    vec keys = vec_select_greater(ordered, infinity, ordered,
                                  FJ_TOTAL_ORDER_KEY(ordered, ELEM_BITS) ^ (elem)order.xor_mask);
    return vec_select_greater(order_keys, infinity, order_keys ^ ELEM_LOWEST, keys);
}

/* The values of floating-point order keys other than NaNs, negated in a descending sort. */
ALWAYS_INLINE vec_float decode_floats(vec order_keys)
{
    vec ordered = (vec)((vec_bits)order_keys + MANTISSA_MASK);
    return (vec_float)FJ_TOTAL_ORDER_KEY(ordered, ELEM_BITS);
}

#endif
