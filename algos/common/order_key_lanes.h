/* The order keys of order_key.h for a template's element type, as scalars and as vectors. Policies
 * come from fj_make_key_policy(flags, ELEM_BITS). Decoding requires a policy without
 * FJ_KEY_EQUAL_ZEROS, and decodes the policy's NaN key to some NaN. */
#ifndef FJ_COMMON_ORDER_KEY_LANES_H
#define FJ_COMMON_ORDER_KEY_LANES_H

#include "algos/common/order_key.h"
#include "algos/simd/vec.h"

/* Unsigned integers compare as signed ones once their top bit is inverted. */
ALWAYS_INLINE elem_signed get_key_xor_mask(fj_key_policy policy)
{
    return (elem_signed)(policy.xor_mask ^ (ELEM_IS_SIGNED ? 0 : ~FJ_MAX_KEY(ELEM_BITS)));
}

ALWAYS_INLINE elem_signed elem_to_order_key(elem value, fj_key_policy policy)
{
    elem_signed bits;
    memcpy(&bits, &value, sizeof bits);
#if ELEM_IS_FLOAT
    elem_signed key = policy.has_equal_zeros ? FJ_WEAK_ORDER_KEY(bits, ELEM_BITS)
                                             : FJ_TOTAL_ORDER_KEY(bits, ELEM_BITS);
    return isnan(value) ? (elem_signed)policy.nan_key : key ^ get_key_xor_mask(policy);
#else
    return (elem_signed)(bits ^ get_key_xor_mask(policy));
#endif
}

ALWAYS_INLINE elem elem_from_order_key(elem_signed key, fj_key_policy policy)
{
    key ^= get_key_xor_mask(policy);
#if ELEM_IS_FLOAT
    key = FJ_TOTAL_ORDER_KEY(key, ELEM_BITS);
#endif
    elem value;
    memcpy(&value, &key, sizeof value);
    return value;
}

ALWAYS_INLINE vec_mask vec_to_order_key(vec values, fj_key_policy policy)
{
    vec_mask bits = (vec_mask)values;
#if ELEM_IS_FLOAT
    vec_mask keys = policy.has_equal_zeros ? FJ_WEAK_ORDER_KEY(bits, ELEM_BITS)
                                           : FJ_TOTAL_ORDER_KEY(bits, ELEM_BITS);
    vec_mask nan_keys = (vec_mask){} + (elem_signed)policy.nan_key;
    return (vec_mask)vec_select(FJ_IS_NAN_BITS(bits, ELEM_BITS), (vec)nan_keys,
                                (vec)(keys ^ get_key_xor_mask(policy)));
#else
    return bits ^ get_key_xor_mask(policy);
#endif
}

ALWAYS_INLINE vec vec_from_order_key(vec_mask keys, fj_key_policy policy)
{
    keys ^= get_key_xor_mask(policy);
#if ELEM_IS_FLOAT
    keys = FJ_TOTAL_ORDER_KEY(keys, ELEM_BITS);
#endif
    return (vec)keys;
}

#endif
