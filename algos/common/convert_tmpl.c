/* One element type's row of the conversion table. The compiler vectorizes these loops. */
#include "algos/common/convert.h"
#include "algos/common/element.h"

#define DEFINE_WIDEN(name, target_type)                                                            \
    static void name(const void *source, size_t count, void *restrict target)                      \
    {                                                                                              \
        for (size_t i = 0; i < count; i++)                                                         \
            ((target_type *)target)[i] = (target_type)((const unaligned_elem *)source)[i];         \
    }

/* `excess_bits` is an expression in `value` that is nonzero if it is outside elem's range. */
#define DEFINE_NARROW_INTEGER(name, source_type, excess_bits)                                      \
    static bool name(const void *source, size_t count, void *restrict target)                      \
    {                                                                                              \
        source_type excess = 0;                                                                    \
        for (size_t i = 0; i < count; i++) {                                                       \
            source_type value = ((const source_type *)source)[i];                                  \
            ((unaligned_elem *)target)[i] = (elem)value;                                           \
            excess |= (source_type)(excess_bits);                                                  \
        }                                                                                          \
        return excess == 0;                                                                        \
    }

#define DEFINE_NARROW_FLOAT(name, source_type)                                                     \
    static bool name(const void *source, size_t count, void *restrict target)                      \
    {                                                                                              \
        for (size_t i = 0; i < count; i++) {                                                       \
            elem value = (elem)((const source_type *)source)[i];                                   \
            ((unaligned_elem *)target)[i] = isnan(value) ? (elem)NAN : value;                      \
        }                                                                                          \
        return true;                                                                               \
    }

#if ELEM_IS_IN(FJ_STORAGE_TYPES)
#include "algos/common/convert_half.h"
#elif ELEM_IS_FLOAT
DEFINE_WIDEN(widen_to_f64, double)
DEFINE_NARROW_INTEGER(narrow_from_i64, int64_t, 0)
DEFINE_NARROW_INTEGER(narrow_from_u64, uint64_t, 0)
DEFINE_NARROW_FLOAT(narrow_from_f64, double)
#else
DEFINE_WIDEN(widen_to_f64, double)
DEFINE_WIDEN(widen_to_64_bits, int64_t)
DEFINE_NARROW_INTEGER(narrow_from_u64, uint64_t, value & ~(uint64_t)ELEM_HIGHEST)
#if ELEM_BITS == 64
DEFINE_NARROW_INTEGER(narrow_from_i64, int64_t, ELEM_IS_SIGNED ? 0 : value &INT64_MIN)
#else
DEFINE_NARROW_INTEGER(narrow_from_i64, int64_t,
                      ((uint64_t)value - (uint64_t)ELEM_LOWEST) >> ELEM_BITS)
#endif
#if ELEM_BITS < 32
DEFINE_WIDEN(widen_to_32_bits, int32_t)
DEFINE_NARROW_INTEGER(narrow_from_i32, int32_t,
                      ((uint32_t)value - (uint32_t)ELEM_LOWEST) >> ELEM_BITS)
#endif
#if ELEM_BITS < 16
DEFINE_WIDEN(widen_to_16_bits, int16_t)
#endif
#endif

const struct fj_conversion_kernels INSTANCE(fj_conversion_kernels) = {
    .widen_to[FJ_F64] = widen_to_f64,
    .narrow_from[FJ_I64] = narrow_from_i64,
    .narrow_from[FJ_U64] = narrow_from_u64,
#if ELEM_IS_FLOAT
    .narrow_from[FJ_F64] = narrow_from_f64,
#if ELEM_IS_IN(FJ_STORAGE_TYPES)
    .widen_to[FJ_F32] = widen_to_f32,
    .narrow_from[FJ_F32] = narrow_from_f32,
#endif
#else
    .widen_to[FJ_I64] = widen_to_64_bits,
    .widen_to[FJ_U64] = widen_to_64_bits,
#if ELEM_BITS < 32
    .widen_to[FJ_I32] = widen_to_32_bits,
    .widen_to[FJ_U32] = widen_to_32_bits,
    .narrow_from[FJ_I32] = narrow_from_i32,
#endif
#if ELEM_BITS < 16
    .widen_to[FJ_I16] = widen_to_16_bits,
    .widen_to[FJ_U16] = widen_to_16_bits,
#endif
#endif
};
