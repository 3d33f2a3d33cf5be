/* The conversion table: vectorized conversion of contiguous elements between types. block_io.h
 * applies it to views. The user's side of a conversion may be misaligned, and the two sides must
 * not overlap. */
#ifndef FJ_COMMON_CONVERT_H
#define FJ_COMMON_CONVERT_H

#include "algos/common/scalar.h"

/* Converts as a C cast does: integers are sign- or zero-extended according to the source type. */
typedef void fj_widen_fn(const void *source, size_t count, void *target);

/* Converts as fj_store_scalar() does. Returns false if any integer wrapped. */
typedef bool fj_narrow_fn(const void *source, size_t count, void *target);

/* The conversions of one element type, indexed by the other type. Unsupported ones are nullptr. */
struct fj_conversion_kernels {
    /* To FJ_F64 and to fj_get_kernel_type() of a storage-only type. For an integer type, also to
     * FJ_I64, FJ_U64 and every wider integer type. */
    fj_widen_fn *widen_to[FJ_TYPE_LIMIT];
    /* From FJ_I64 and FJ_U64. From FJ_I32 for a narrower integer type. From FJ_F64 for a
     * floating-point type, and from the FJ_F32 values that a storage-only type widens to. */
    fj_narrow_fn *narrow_from[FJ_TYPE_LIMIT];
};

const struct fj_conversion_kernels *fj_get_conversion_kernels(fj_type type);

#endif
