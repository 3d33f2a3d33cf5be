/* The operators of exact_tmpl.c, on scalars and on vectors.
 *
 * They combine unsigned keys. One maximum then implements FJ_MIN and FJ_MAX for every type, through
 * order keys, and one OR implements FJ_OR and FJ_AND, through De Morgan's law. */
#ifndef FJ_SCAN_EXACT_OPS_H
#define FJ_SCAN_EXACT_OPS_H

#include <stdckdint.h>

#include "algos/common/order_key_lanes.h"
#include "algos/scan/kernels.h"
#include "algos/simd/vec_ops.h"

typedef enum {
    OP_WRAPPING_SUM,
    OP_UNSIGNED_SUM, /* checked, as are the next two */
    OP_MIXED_SUM,    /* of unsigned inputs, into signed outputs */
    OP_SIGNED_SUM,   /* of signed inputs, into outputs of either signedness */
    OP_WRAPPING_PRODUCT,
    OP_CHECKED_PRODUCT, /* scalar only */
    OP_MAX,
    OP_OR,
    OP_XOR
} op_kind;

typedef struct op_traits {
    op_kind kind; /* constant after inlining */
    elem_bits identity;
    fj_key_policy key_policy; /* integers use only its xor_mask */
    bool is_inverted;         /* FJ_MIN or FJ_AND */
    bool is_exclusive, is_input_signed, is_output_signed;
} op_traits;

constexpr elem_bits SIGN_BIT = (elem_bits)((elem_bits)1 << (ELEM_BITS - 1));
constexpr elem_bits ALL_BITS = (elem_bits)UINT64_MAX;

ALWAYS_INLINE bool is_sum(op_kind kind)
{
    return kind <= OP_SIGNED_SUM;
}

ALWAYS_INLINE bool is_checked_sum(op_kind kind)
{
    return is_sum(kind) && kind != OP_WRAPPING_SUM;
}

ALWAYS_INLINE op_traits make_op_traits(op_kind kind, const fj_scan_mode *mode)
{
    op_traits op = {.kind = kind,
                    .identity = kind == OP_WRAPPING_PRODUCT || kind == OP_CHECKED_PRODUCT,
                    .is_exclusive = mode->is_exclusive,
                    .is_input_signed = mode->is_input_signed,
                    .is_output_signed = mode->is_output_signed};
    if (is_checked_sum(kind)) {
        op.is_input_signed = kind == OP_SIGNED_SUM;
        op.is_output_signed = kind == OP_SIGNED_SUM ? mode->is_output_signed : kind == OP_MIXED_SUM;
    }
    if (kind == OP_MAX || kind == OP_OR) {
        op.is_inverted = mode->op == FJ_MIN || mode->op == FJ_AND;
        bool is_signed = kind == OP_MAX && (ELEM_IS_FLOAT || mode->is_output_signed);
        op.key_policy = fj_make_key_policy((op.is_inverted ? FJ_KEY_DESCENDING : 0) |
                                               (is_signed ? FJ_KEY_UNSIGNED : 0),
                                           ELEM_BITS);
    }
#if ELEM_IS_FLOAT
    /* A skipped NaN gets the key of the identity, which is an infinity. */
    if (mode->skips_nan)
        op.key_policy.nan_key = FJ_MAX_KEY(ELEM_BITS) - FJ_INFINITY_BITS(ELEM_BITS);
#endif
    return op;
}

ALWAYS_INLINE vec_bits splat_key(elem_bits key)
{
    return key + (vec_bits){};
}

ALWAYS_INLINE elem_bits encode_key(op_traits op, elem value)
{
#if ELEM_IS_FLOAT
    return (elem_bits)elem_to_order_key(value, op.key_policy);
#else
    return value ^ (elem_bits)op.key_policy.xor_mask;
#endif
}

ALWAYS_INLINE elem decode_key(op_traits op, elem_bits key)
{
#if ELEM_IS_FLOAT
    return key == ALL_BITS ? (elem)NAN : elem_from_order_key((elem_signed)key, op.key_policy);
#else
    return key ^ (elem_bits)op.key_policy.xor_mask;
#endif
}

ALWAYS_INLINE vec_bits encode_keys(op_traits op, vec values)
{
#if ELEM_IS_FLOAT
    return (vec_bits)vec_to_order_key(values, op.key_policy);
#else
    return values ^ (elem_bits)op.key_policy.xor_mask;
#endif
}

ALWAYS_INLINE vec decode_keys(op_traits op, vec_bits keys)
{
#if ELEM_IS_FLOAT
    return vec_select(keys == ALL_BITS, vec_splat(NAN),
                      vec_from_order_key((vec_mask)keys, op.key_policy));
#else
    return keys ^ (elem_bits)op.key_policy.xor_mask;
#endif
}

ALWAYS_INLINE elem_bits combine_keys(op_traits op, elem_bits a, elem_bits b)
{
    switch (op.kind) {
    case OP_WRAPPING_PRODUCT:
    case OP_CHECKED_PRODUCT:
        return (elem_bits)(1U * a * b);
    case OP_MAX:
        return a > b ? a : b;
    case OP_OR:
        return a | b;
    case OP_XOR:
        return a ^ b;
    default:
        return (elem_bits)(a + b);
    }
}

ALWAYS_INLINE vec_bits combine_vectors(op_traits op, vec_bits a, vec_bits b)
{
    switch (op.kind) {
    case OP_WRAPPING_PRODUCT:
    case OP_CHECKED_PRODUCT:
        return a * b;
    case OP_MAX:
        return vec_max(a, b);
    case OP_OR:
        return a | b;
    case OP_XOR:
        return a ^ b;
    default:
        return a + b;
    }
}

#define OVERFLOWS(checked_op, op, carry, key)                                                      \
    ((op).is_output_signed                                                                         \
         ? (op).is_input_signed                                                                    \
               ? checked_op(&(elem_signed){}, (elem_signed)(carry), (elem_signed)(key))            \
               : checked_op(&(elem_signed){}, (elem_signed)(carry), key)                           \
     : (op).is_input_signed ? checked_op(&(elem_bits){}, carry, (elem_signed)(key))                \
                            : checked_op(&(elem_bits){}, carry, key))

ALWAYS_INLINE bool would_overflow(op_traits op, elem_bits carry, elem_bits key)
{
    if (op.kind == OP_CHECKED_PRODUCT)
        return OVERFLOWS(ckd_mul, op, carry, key);
    return is_checked_sum(op.kind) && OVERFLOWS(ckd_add, op, carry, key);
}

/* Flags the lanes where adding `keys` overflowed and gave `sums`, for has_overflow_flag().
 * Inverting the sign bit of a sum maps the signed range to the unsigned one, and back. */
ALWAYS_INLINE vec_bits flag_overflows(op_traits op, vec_bits keys, vec_bits sums)
{
    elem_bits signed_bias = op.is_output_signed ? 0 : SIGN_BIT;
    if (op.kind == OP_UNSIGNED_SUM || op.kind == OP_MIXED_SUM)
        return vec_flag_less(op.kind == OP_MIXED_SUM ? sums ^ SIGN_BIT : sums, keys);
    if (op.kind == OP_SIGNED_SUM)
        return ((sums - keys) ^ sums) & (keys ^ sums ^ signed_bias);
    return (vec_bits){};
}

ALWAYS_INLINE bool has_overflow_flag(op_traits op, vec_bits flags)
{
    elem_bits significant_bits = op.kind == OP_SIGNED_SUM ? SIGN_BIT : ALL_BITS;
    return vec_any((flags & significant_bits) != 0);
}

#endif
