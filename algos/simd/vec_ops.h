/* The vector operations whose best form depends on the instruction set. As in Highway, each target
 * header defines all of them, so a kernel is written once for every tier. */
#ifndef FJ_SIMD_VEC_OPS_H
#define FJ_SIMD_VEC_OPS_H

#include "algos/simd/vec.h"

/* ---- Minimum and maximum, of two vectors of any one type ---- */

#define VEC_OVERLOAD_(name, value)                                                                 \
    _Generic((value),                                                                              \
        vec_i8: name##_i8,                                                                         \
        vec_u8: name##_u8,                                                                         \
        vec_i16: name##_i16,                                                                       \
        vec_u16: name##_u16,                                                                       \
        vec_i32: name##_i32,                                                                       \
        vec_u32: name##_u32,                                                                       \
        vec_i64: name##_i64,                                                                       \
        vec_u64: name##_u64,                                                                       \
        vec_f32: name##_f32,                                                                       \
        vec_f64: name##_f64)

/* a < b ? a : b, and a > b ? a : b. So the result is `b` if they are equal or either is NaN. */
#define vec_min(a, b) VEC_OVERLOAD_(vec_min, a)(a, b)
#define vec_max(a, b) VEC_OVERLOAD_(vec_max, a)(a, b)

/* For target headers: both functions of one type, from a pair of x86 intrinsics. */
#define DEFINE_NATIVE_MIN_MAX(type, prefix, suffix, native)                                        \
    ALWAYS_INLINE vec_##type vec_min_##type(vec_##type a, vec_##type b)                            \
    {                                                                                              \
        return (vec_##type)prefix##_min_##suffix((native)a, (native)b);                            \
    }                                                                                              \
    ALWAYS_INLINE vec_##type vec_max_##type(vec_##type a, vec_##type b)                            \
    {                                                                                              \
        return (vec_##type)prefix##_max_##suffix((native)a, (native)b);                            \
    }

/* The same from select_greater(a, b, if_greater, otherwise). */
#define DEFINE_MIN_MAX_BY_SELECT(type, select_greater)                                             \
    ALWAYS_INLINE vec_##type vec_min_##type(vec_##type a, vec_##type b)                            \
    {                                                                                              \
        return (vec_##type)select_greater(b, a, a, b);                                             \
    }                                                                                              \
    ALWAYS_INLINE vec_##type vec_max_##type(vec_##type a, vec_##type b)                            \
    {                                                                                              \
        return (vec_##type)select_greater(a, b, a, b);                                             \
    }

/* ---- Comparisons ---- */

/* Bit i is the sign bit of lane i. */
ALWAYS_INLINE uint64_t vec_mask_bits(vec_mask mask);

/* Bit i is set if lane i is nonzero. */
ALWAYS_INLINE uint64_t vec_nonzero_bits(vec_bits value);

/* Whether any lane is set. Each must be 0 or -1. */
ALWAYS_INLINE bool vec_any(vec_mask mask);

ALWAYS_INLINE bool vec_any_greater(vec_bits a, vec_bits b);

/* Some nonzero value in the lanes where a < b, and zero in the others. */
ALWAYS_INLINE vec_bits vec_flag_less(vec_bits a, vec_bits b);

#if ELEM_BITS >= 32
/* Bit i is set if a[i] > b[i]. */
ALWAYS_INLINE unsigned vec_greater_bits(vec_signed a, vec_signed b);

ALWAYS_INLINE vec_signed vec_select_greater(vec_signed a, vec_signed b, vec_signed if_greater,
                                            vec_signed otherwise);

ALWAYS_INLINE vec_signed vec_increment_if_equal(vec_signed counts, vec_signed a, vec_signed b);
#endif

/* ---- Partial vectors ----
 *
 * These select the first min(count, LANES) lanes, for a `count` up to 255, and access no memory of
 * the other lanes. They cost no more than a full load or store if VEC_HAS_MASK_REGISTERS. */

/* The other lanes come from `fallback`. */
ALWAYS_INLINE vec vec_load_masked(const void *source, size_t count, vec fallback);

ALWAYS_INLINE void vec_store_masked(void *destination, size_t count, vec value);

/* The other lanes become zero. Here `count` is at most LANES. */
ALWAYS_INLINE vec_bits vec_keep_first(vec_bits value, size_t count);

/* ---- Compression ---- */

/* Of COMPRESS_LANES elements at `source`, stores consecutively those whose bit in `selection` is
 * set, and returns their count. Unless VEC_HAS_MASK_REGISTERS, it may read and write all
 * COMPRESS_LANES elements. It is faster than a scalar loop only if VEC_HAS_COMPRESS. */
ALWAYS_INLINE size_t vec_compress_store(void *destination, const void *source, uint64_t selection);

#if ELEM_BITS >= 32
/* Partitions the first `count` (up to LANES) lanes of `values`. Those whose key is at most `pivot`,
 * which is the same in every lane, are stored from *left upward, and the others below *right. Both
 * pointers move past them. It may overwrite [*left, *left + LANES) and [*right - LANES, *right),
 * which must be disjoint, or else identical with `count` equal to LANES. */
ALWAYS_INLINE void vec_partition_store(vec values, vec_signed keys, unsigned count,
                                       vec_signed pivot, elem **left, elem **right);
#endif

/* ---- Shuffles. Each size is a power of two that is constant after inlining. ---- */

/* The last `shift_bytes` (up to VEC_BYTES / 2) of `previous`, followed by the start of `value`. */
ALWAYS_INLINE vec_u8 vec_shift_in(vec_u8 previous, vec_u8 value, size_t shift_bytes);

/* The last lane, of `lane_bytes` (up to 8), in every lane. */
ALWAYS_INLINE vec_u8 vec_broadcast_last(vec_u8 value, size_t lane_bytes);

/* One level of a Sklansky scan of 8-byte lanes. Each group of 2 * `half_bytes` gets zero in its
 * lower half, and the last lane of that half throughout its upper half. */
ALWAYS_INLINE vec_u8 vec_broadcast_to_upper_halves(vec_u8 value, size_t half_bytes);

/* Exchanges lanes 2i and 2i + 1. */
ALWAYS_INLINE vec vec_swap_adjacent(vec value);

/* Returns `value`. On targets where GCC would merge the shuffles before and after it into a slower
 * one, it is an optimization barrier. */
ALWAYS_INLINE vec vec_separate_shuffles(vec value);

/* ---- 32-bit integers ---- */

/* The lower or upper 32 bits of each lane of `a`, then of `b`. */
ALWAYS_INLINE vec_u32 vec_concat_halves_u32(vec_i64 a, vec_i64 b, bool upper);

/* VEC_BYTES values below 256 as bytes, in an unspecified order. */
ALWAYS_INLINE vec_u8 vec_load_narrowed_u32(const uint32_t *source);

/* The upper 32 bits of value * factor. */
ALWAYS_INLINE vec_u32 vec_multiply_high_u32(vec_u32 value, uint32_t factor);

/* lower + upper * factor, of the signed 16-bit halves of each lane, for a `factor` below 2^15. */
ALWAYS_INLINE vec_u32 vec_fold_halves_u32(vec_u32 value, uint32_t factor);

/* (value >> 16) * factor >> 16, for a `factor` below 2^16. */
ALWAYS_INLINE vec_u32 vec_scale_fraction_u32(vec_u32 value, uint32_t factor);

/* ---- Doubles ---- */

/* Converts F64_LANES floats. */
ALWAYS_INLINE vec_f64 vec_load_widened_f32(const void *source);

/* a * b + c, fused on some targets only, so no result's bits may depend on it. */
ALWAYS_INLINE vec_f64 vec_multiply_add_f64(vec_f64 a, vec_f64 b, vec_f64 c);

/* The sums of lanes 2i and 2i + 1 of `a`, then of `b`. */
ALWAYS_INLINE vec_f64 vec_add_pairs_f64(vec_f64 a, vec_f64 b);

ALWAYS_INLINE vec_f64 vec_select_greater_f64(vec_f64 a, vec_f64 b, vec_f64 if_greater,
                                             vec_f64 otherwise);

ALWAYS_INLINE vec_f64 vec_select_nan_f64(vec_f64 value, vec_f64 if_nan, vec_f64 otherwise);

ALWAYS_INLINE bool vec_any_nan_f64(vec_f64 value);

ALWAYS_INLINE vec_i64 vec_decrement_if_less_f64(vec_i64 counts, vec_f64 a, vec_f64 b);

/* How many of the four `bounds` are at most `value`. */
ALWAYS_INLINE size_t vec_count_at_most_f64(const double *bounds, double value);

#if VEC_BYTES == 64
#include "algos/simd/avx512.h"
#elif VEC_BYTES == 32
#include "algos/simd/avx2.h"
#else
#include "algos/simd/generic.h"
#endif

#endif
