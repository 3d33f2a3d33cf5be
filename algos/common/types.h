/* Run-time traits of element types, generated from types.def. Except for fj_type_is_valid(), every
 * function requires a valid type. */
#ifndef FJ_COMMON_TYPES_H
#define FJ_COMMON_TYPES_H

#include <fj/array.h>

#include "algos/common/types.def"

__extension__ typedef __int128 fj_i128;
__extension__ typedef unsigned __int128 fj_u128;

/* The traits are bit fields of integer constants, so that a lookup needs no load. */
#define FJ_TYPE_BIT_(unused, name, id, ...) | 1U << FJ_##id
#define FJ_TYPE_SIZE_(unused, name, id, c_type, bits) | (uint64_t)(bits) / 8 << 4 * FJ_##id
#define FJ_TYPE_BY_SIZE_(unused, name, id, c_type, bits) | (uint64_t)FJ_##id << (bits) / 2
#define FJ_TYPE_ALIAS_(unused, name, id, ...) FJ_TYPE_##name = FJ_##id,
#define FJ_TYPE_SET_(TYPES) (0U TYPES(FJ_TYPE_BIT_, ))

enum {
    FJ_ALL_TYPES(FJ_TYPE_ALIAS_, )
    /* The length of an array that is indexed by fj_type. */
    FJ_TYPE_LIMIT = 1 + __builtin_popcount(FJ_TYPE_SET_(FJ_ALL_TYPES))
};

static_assert(FJ_TYPE_SET_(FJ_ALL_TYPES) == (1U << FJ_TYPE_LIMIT) - 2 && FJ_TYPE_LIMIT <= 16,
              "fj_type values must be consecutive from 1, and fit in 4 bits");

static inline bool fj_type_is_valid(fj_type type)
{
    return (unsigned)type - 1 < FJ_TYPE_LIMIT - 1;
}

static inline bool fj_type_is_float(fj_type type)
{
    return ~FJ_TYPE_SET_(FJ_INTEGER_TYPES) >> type & 1;
}

static inline bool fj_type_is_signed_integer(fj_type type)
{
    return FJ_TYPE_SET_(FJ_SIGNED_TYPES) >> type & 1;
}

static inline bool fj_type_is_unsigned_integer(fj_type type)
{
    return FJ_TYPE_SET_(FJ_UNSIGNED_TYPES) >> type & 1;
}

/* In bytes. */
static inline size_t fj_get_type_size(fj_type type)
{
    return (0 FJ_ALL_TYPES(FJ_TYPE_SIZE_, )) >> 4 * type & 0xf;
}

/* The integer types of `size` bytes, which is 1, 2, 4 or 8. */
static inline fj_type fj_get_signed_type(size_t size)
{
    return (fj_type)((0 FJ_SIGNED_TYPES(FJ_TYPE_BY_SIZE_, )) >> 4 * size & 0xf);
}

static inline fj_type fj_get_unsigned_type(size_t size)
{
    return (fj_type)((0 FJ_UNSIGNED_TYPES(FJ_TYPE_BY_SIZE_, )) >> 4 * size & 0xf);
}

/* The type whose kernels process elements of `type`: `type` itself, unless it is storage-only. */
static inline fj_type fj_get_kernel_type(fj_type type)
{
    return FJ_TYPE_SET_(FJ_STORAGE_TYPES) >> type & 1 ? FJ_F32 : type;
}

/* The limits of an integer type. */
static inline uint64_t fj_get_integer_max(fj_type type)
{
    return UINT64_MAX >> (64 - 8 * fj_get_type_size(type) + fj_type_is_signed_integer(type));
}

static inline int64_t fj_get_integer_min(fj_type type)
{
    return fj_type_is_signed_integer(type) ? (int64_t)~fj_get_integer_max(type) : 0;
}

#endif
