/* Loading and storing one element of a run-time type, at any alignment. */
#ifndef FJ_COMMON_SCALAR_H
#define FJ_COMMON_SCALAR_H

#include <math.h>
#include <string.h>

#include "algos/common/half.h"
#include "algos/common/types.h"

/* The exact value of an element of any type. */
typedef struct fj_scalar {
    bool is_float;
    union {
        double f64;
        fj_i128 integer;
    };
} fj_scalar;

static inline fj_scalar fj_make_float(double value)
{
    return (fj_scalar){.is_float = true, .f64 = value};
}

static inline fj_scalar fj_make_integer(fj_i128 value)
{
    return (fj_scalar){.integer = value};
}

/* Avoids the slow library call for values that fit in 64 bits. */
static inline double fj_convert_i128_to_f64(fj_i128 value)
{
    return value == (int64_t)value ? (double)(int64_t)value : (double)value;
}

static inline double fj_scalar_to_f64(fj_scalar value)
{
    return value.is_float ? value.f64 : fj_convert_i128_to_f64(value.integer);
}

#define FJ_LOAD_CASE_(make_scalar, name, id, c_type, bits)                                         \
    case FJ_##id: {                                                                                \
        c_type element;                                                                            \
        memcpy(&element, source, sizeof element);                                                  \
        return make_scalar(element);                                                               \
    }
#define FJ_STORE_CASE_(value, name, id, c_type, bits)                                              \
    case FJ_##id: {                                                                                \
        c_type element = (c_type)(value);                                                          \
        memcpy(target, &element, sizeof element);                                                  \
        break;                                                                                     \
    }

#define FJ_LOAD_HALF_CASE_(unused, name, id, c_type, bits)                                         \
    case FJ_##id: {                                                                                \
        c_type element;                                                                            \
        memcpy(&element, source, sizeof element);                                                  \
        return fj_make_float(fj_half_to_f32(element, FJ_FRACTION_BITS_##name));                    \
    }
#define FJ_STORE_HALF_CASE_(value, name, ...)                                                      \
    FJ_STORE_CASE_(fj_round_to_half(value, FJ_FRACTION_BITS_##name), name, __VA_ARGS__)

/* Rounds to 53 bits, to odd, after which rounding to a narrower type is as if from `value`. */
static inline double fj_round_i128_to_odd(fj_i128 value)
{
    fj_u128 magnitude = value < 0 ? -(fj_u128)value : (fj_u128)value;
    double scale = value < 0 ? -1 : 1;
    for (; magnitude >> 53; scale *= 2)
        magnitude = magnitude >> 1 | (magnitude & 1);
    return (double)(int64_t)magnitude * scale;
}

static inline fj_scalar fj_load_scalar(const void *source, fj_type type)
{
    switch (type) {
        FJ_INTEGER_TYPES(FJ_LOAD_CASE_, fj_make_integer)
        FJ_FLOAT_TYPES(FJ_LOAD_CASE_, fj_make_float)
        FJ_STORAGE_TYPES(FJ_LOAD_HALF_CASE_, )
    }
    unreachable();
}

/* Rounds `value` to the floating-point `type`. Every NaN becomes the positive quiet NaN. */
static inline void fj_store_float(void *target, fj_type type, double value)
{
    if (isnan(value))
        value = NAN;
    switch (type) {
        FJ_FLOAT_TYPES(FJ_STORE_CASE_, value)
        FJ_STORAGE_TYPES(FJ_STORE_HALF_CASE_, value)
    default:
        unreachable();
    }
}

/* Rounds `value` once to a floating-point `type`, or wraps it to an integer `type`. Returns false
 * if it wrapped. */
static inline bool fj_store_integer(void *target, fj_type type, fj_i128 value)
{
    if (type == FJ_F64) {
        fj_store_float(target, type, fj_convert_i128_to_f64(value));
        return true;
    }
    switch (type) {
        FJ_KERNEL_TYPES(FJ_STORE_CASE_, value)
        FJ_STORAGE_TYPES(FJ_STORE_HALF_CASE_, fj_round_i128_to_odd(value))
    }
    return fj_type_is_float(type) ||
           (value >= fj_get_integer_min(type) && value <= fj_get_integer_max(type));
}

/* A floating-point `value` requires a floating-point `type`. Returns false if an integer wrapped.
 */
static inline bool fj_store_scalar(void *target, fj_type type, fj_scalar value)
{
    if (!value.is_float)
        return fj_store_integer(target, type, value.integer);
    fj_store_float(target, type, value.f64);
    return true;
}

#endif
