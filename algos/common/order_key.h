/* Order keys: signed integers that compare as the floating-point values that they encode. This is
 * the radix sort bit trick, which turns sign-magnitude into two's complement. order_key_lanes.h has
 * the versions for a template's elements and vectors. */
#ifndef FJ_COMMON_ORDER_KEY_H
#define FJ_COMMON_ORDER_KEY_H

#include <stdint.h>
#include <string.h>

/* In these macros, `bits` is a signed integer of `width` bits, or a vector of them. `width`
 * must expand to a literal. */
#define FJ_MAX_KEY(width) FJ_PASTE_WIDTH_(INT, width, _MAX)
#define FJ_INFINITY_BITS(width) FJ_PASTE_WIDTH_(FJ_F, width, _INFINITY_BITS)
#define FJ_PASTE_WIDTH_(prefix, width, suffix) prefix##width##suffix

constexpr int32_t FJ_F32_INFINITY_BITS = INT32_C(0xff) << 23;
constexpr int64_t FJ_F64_INFINITY_BITS = INT64_C(0x7ff) << 52;

/* The key in IEEE 754 totalOrder: -0.0 is below +0.0, and NaNs lie beyond the infinity of their
 * sign. The mapping is its own inverse. */
#define FJ_TOTAL_ORDER_KEY(bits, width) ((bits) ^ ((bits) >> ((width) - 1) & FJ_MAX_KEY(width)))

/* The key under which both zeros are 0: the magnitude, which a NaN test shares, with its sign. */
#define FJ_WEAK_ORDER_KEY(bits, width)                                                             \
    ((((bits) & FJ_MAX_KEY(width)) ^ (bits) >> ((width) - 1)) - ((bits) >> ((width) - 1)))

#define FJ_IS_NAN_BITS(bits, width) (((bits) & FJ_MAX_KEY(width)) > FJ_INFINITY_BITS(width))

enum {
    FJ_KEY_DESCENDING = 1,  /* reverses the order of everything but NaNs */
    FJ_KEY_NAN_FIRST = 2,   /* NaNs get the minimum key, not the maximum */
    FJ_KEY_EQUAL_ZEROS = 4, /* -0.0 gets the key of +0.0 */
    FJ_KEY_UNSIGNED = 8,    /* keys are to be compared as unsigned integers */
};

/* Keys of fewer than 64 bits use the low bits of each field. */
typedef struct fj_key_policy {
    int64_t xor_mask; /* applied to the key of every value but a NaN */
    int64_t nan_key;
    bool has_equal_zeros; /* should be a constant in a kernel */
} fj_key_policy;

/* `flags` is a set of FJ_KEY_ values, and `width` is the key's, in bits. */
static inline fj_key_policy fj_make_key_policy(unsigned flags, int width)
{
    int64_t max_key = INT64_MAX >> (64 - width), bias = flags & FJ_KEY_UNSIGNED ? ~max_key : 0;
    return (fj_key_policy){.xor_mask = (flags & FJ_KEY_DESCENDING ? -1 : 0) ^ bias,
                           .nan_key = (flags & FJ_KEY_NAN_FIRST ? ~max_key : max_key) ^ bias,
                           .has_equal_zeros = flags & FJ_KEY_EQUAL_ZEROS};
}

static inline int64_t fj_f64_to_order_key(double value, fj_key_policy policy)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int64_t key =
        policy.has_equal_zeros ? FJ_WEAK_ORDER_KEY(bits, 64) : FJ_TOTAL_ORDER_KEY(bits, 64);
    return FJ_IS_NAN_BITS(bits, 64) ? policy.nan_key : key ^ policy.xor_mask;
}

/* The inverse. policy.nan_key from fj_make_key_policy() decodes to some NaN. */
static inline double fj_f64_from_order_key(int64_t key, fj_key_policy policy)
{
    key ^= policy.xor_mask;
    key -= policy.has_equal_zeros && key < 0 && key != INT64_MIN;
    int64_t bits = FJ_TOTAL_ORDER_KEY(key, 64);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The key of an integer that was widened to 64 bits. The mapping is its own inverse. */
static inline int64_t fj_integer_to_order_key(int64_t bits, bool is_unsigned, fj_key_policy policy)
{
    return bits ^ (is_unsigned ? INT64_MIN : 0) ^ policy.xor_mask;
}

#endif
