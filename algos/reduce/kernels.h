/* The interface of the reduction kernels: pure functions from a block of elements to partials.
 *
 * A segment is the input of one result: a whole view, a row or a column. An inner kernel vectorizes
 * within one segment. An outer kernel gives each vector lane its own segment. Both produce the same
 * bits. */
#ifndef FJ_REDUCE_KERNELS_H
#define FJ_REDUCE_KERNELS_H

#include <math.h>

#include "algos/common/order_key.h"
#include "algos/common/types.h"

/* The order of floating-point operations, which is the same for every tier and layout. A segment is
 * split into blocks, whose elements are assigned to the lanes round-robin. A lane sums each full
 * run of its elements pairwise, and adds that to its total. The lanes are then combined in halves.
 * The remainder, or all of a block below FJ_MIN_INTERLEAVED_LENGTH, forms one more, final lane. */
enum {
    FJ_ORDERED_BLOCK_LENGTH = 2048,
    FJ_ORDERED_LANES = 8,
    FJ_RUN_LENGTH = 8,
    FJ_MIN_INTERLEAVED_LENGTH = 32,
};

/* A core reads memory faster in several streams than in one, so a long segment is read this many
 * blocks at a time. */
enum { FJ_STREAM_COUNT = 4 };

/* How many of a block's `count` elements are assigned round-robin. */
static inline size_t fj_get_interleaved_count(size_t count)
{
    return count < FJ_MIN_INTERLEAVED_LENGTH ? 0 : count - count % FJ_ORDERED_LANES;
}

/* Limits on one kernel call, which keep narrow counters from overflowing. An ordered operation's
 * tile may have FJ_ORDERED_LANES times as many columns. */
enum { FJ_MAX_INNER_BYTES = 256 << 10, FJ_MAX_TILE_ROWS = 1 << 15, FJ_MAX_TILE_COLUMNS = 1024 };

typedef union fj_scalar64 {
    double f64;
    int64_t i64;
    uint64_t u64;
} fj_scalar64;

/* The partial results of consecutive segments, as a struct of arrays. */
typedef struct fj_partials {
    fj_scalar64 *data;
    size_t pitch; /* from the array of one field to the next */
} fj_partials;

static inline fj_scalar64 *fj_get_field(fj_partials partials, unsigned field)
{
    return partials.data + field * partials.pitch;
}

/* The same arrays by type, because GCC does not vectorize a loop that updates union members. */
typedef double fj_aliased_f64 __attribute__((may_alias));
typedef uint64_t fj_aliased_u64 __attribute__((may_alias));

static inline fj_aliased_f64 *fj_get_f64_field(fj_partials partials, unsigned field)
{
    return (fj_aliased_f64 *)fj_get_field(partials, field);
}

static inline fj_aliased_u64 *fj_get_u64_field(fj_partials partials, unsigned field)
{
    return (fj_aliased_u64 *)fj_get_field(partials, field);
}

static inline fj_partials fj_skip_segments(fj_partials partials, size_t segment_count)
{
    return (fj_partials){partials.data + segment_count, partials.pitch};
}

static inline fj_partials fj_skip_fields(fj_partials partials, unsigned field_count)
{
    return (fj_partials){fj_get_field(partials, field_count), partials.pitch};
}

/* The fields of each kind of partial. */
enum { FJ_TOTAL, FJ_NAN_COUNT };   /* a floating-point sum; NaNs are counted only if skipped */
enum { FJ_LOW, FJ_HIGH };          /* an integer of 64 or 128 bits */
enum { FJ_VALUE, FJ_INDEX };       /* a widened minimum or maximum; NaN if all were skipped */
enum { FJ_MANTISSA, FJ_EXPONENT }; /* a floating-point product */
enum { FJ_WRAPPED, FJ_ESTIMATE };  /* an integer product, modulo 2^64 and as a double */
enum { FJ_COUNT, FJ_DATA_SHIFT, FJ_DEVIATION_SUM, FJ_SQUARE_SUM }; /* fj_moments */

/* The first fields of the four partials of fj_describe(). */
enum { FJ_SUMMARY_SUM = 0, FJ_SUMMARY_MIN = 2, FJ_SUMMARY_MAX = 3, FJ_SUMMARY_MOMENTS = 4 };

/* The input of an outer kernel. Each column is a segment. Each row is contiguous, and may be
 * misaligned. */
typedef struct fj_matrix_tile {
    const char *data;
    ptrdiff_t pitch;
    size_t row_count, column_count;
    /* The whole block. Column k of this tile is a lane of its column k % block->column_count. */
    const struct fj_matrix_tile *block;
    void *workspace; /* optional, and aligned to a cache line: stack that the caller does not use */
    size_t workspace_bytes;
} fj_matrix_tile;

/* The bits of a kernel's `mode`. */
enum {
    FJ_MODE_SKIP_NAN = 1,
    FJ_MODE_INVERT = 2,     /* maximum instead of minimum, AND instead of OR */
    FJ_MODE_FLOAT_BITS = 4, /* the integers encode floating-point values, so -0.0 is zero */
    FJ_MODE_WRAP = 8,       /* only the low 64 bits of a product are needed */
    FJ_MODE_UNCACHED = 16,  /* the input is long, so streams are worth extra instructions */
    FJ_MODE_UNWIDENED =
        32, /* an outer kernel's output.data is an unaligned array of its integers */
};

/* Each overwrites `output`, and requires at least one element in each segment. */
typedef void fj_inner_kernel(const void *values, size_t count, unsigned mode, fj_partials output);
typedef void fj_outer_kernel(const fj_matrix_tile *tile, unsigned mode, fj_partials output);

/* An inner kernel for FJ_STREAM_COUNT full blocks, whose starts are `distance` bytes apart. It
 * writes one partial for each. */
typedef void fj_multistream_kernel(const void *values, size_t distance, unsigned mode,
                                   fj_partials output);

/* An inner kernel for `count` adjacent segments of any lengths, including 0, which together have at
 * most FJ_ORDERED_BLOCK_LENGTH elements. Segment k starts at values[offsets[k] - offsets[0]]. */
typedef void fj_ragged_kernel(const void *values, const uint64_t *offsets, size_t count,
                              fj_partials output);

enum { FJ_MIN_PACKED_LENGTH = 2, FJ_MAX_PACKED_LENGTH = FJ_MIN_INTERLEAVED_LENGTH - 1 };

typedef struct fj_kernel_pair {
    fj_inner_kernel *inner;
    fj_outer_kernel *outer;
} fj_kernel_pair;

struct fj_float_reduce_kernels {
    fj_kernel_pair sum, moments;
    double (*dot)(const void *a, const void *b, size_t count, unsigned mode);
    /* The partials of fj_describe() in one loop. Bit N of the result is set if the partial whose
     * first field is N is valid. */
    unsigned (*summarize)(const void *values, size_t count, fj_partials output);
    fj_multistream_kernel *sum_streams, *moments_streams;
    /* For FJ_F32 only: sum_streams for values of a storage-only `type`. It skips no NaNs. */
    void (*sum_half_streams)(const void *values, size_t distance, fj_type type, fj_partials output);
    void (*summarize_streams)(const void *values, size_t distance, fj_partials output,
                              unsigned valid_parts[FJ_STREAM_COUNT]);
    /* Sums `count` adjacent rows of FJ_MIN_PACKED_LENGTH to FJ_MAX_PACKED_LENGTH elements. */
    void (*sum_packed_rows)(const void *values, size_t count, size_t length, unsigned mode,
                            fj_aliased_f64 *sums);
    fj_ragged_kernel *sum_ragged; /* skips no NaNs */
    /* Replaces each FJ_COUNT with the variance. Returns false if a segment has too few values. */
    bool (*compute_variances)(fj_partials moments, size_t count, bool is_sample);
    /* Whether any value is NaN, or has a magnitude of at least `limit`. */
    bool (*reaches_limit)(const fj_aliased_f64 *values, size_t count, double limit);
    /* Whether fj_is_mean_near_element() holds for any k < count. */
    bool (*has_mean_near_element)(const fj_aliased_f64 *means, const void *elements,
                                  ptrdiff_t stride, size_t count, double tolerance);
};

/* The values of a block as high + low + the sum of their remainders. */
typedef struct fj_split_sum {
    double high, low; /* NaN if a value is NaN or infinite */
    double max_magnitude, max_remainder;
} fj_split_sum;

/* The range of a bound's exponent, in which no step of a split overflows or underflows. */
enum { FJ_MIN_BOUND_EXPONENT = -995, FJ_MAX_BOUND_EXPONENT = 1010 };

struct fj_exact_sum_kernels {
    /* Splits up to FJ_ORDERED_BLOCK_LENGTH values. `bound` is a power of two. If max_magnitude does
     * not exceed it, the split is exact, and each remainder is at most 2^-80 times `bound`. */
    fj_split_sum (*split_sum)(const void *values, size_t count, double bound);
    /* For FJ_F64 only: the same, and it replaces each value with its remainder. */
    fj_split_sum (*split_sum_in_place)(double *values, size_t count, double bound);
};

struct fj_float_product_kernels {
    fj_kernel_pair product;
};

/* The 192-bit integer high * 2^64 + low. */
typedef struct fj_i192 {
    fj_i128 high, low;
} fj_i192;

struct fj_integer_reduce_kernels {
    fj_kernel_pair sum; /* `outer` writes FJ_HIGH only for 64-bit types */
    fj_ragged_kernel *sum_ragged;
    fj_kernel_pair product;
    fj_i192 (*dot)(const void *a, const void *b, size_t count, unsigned mode);
    /* For a short segment, it matches the bits of the kernel for doubles. For 64-bit types,
     * FJ_DATA_SHIFT is relative to values[0]. */
    fj_inner_kernel *moments;
    /* For 64-bit types: output[i] = values[i] - bases[i % base_count], rounded once. */
    void (*subtract_bases)(const void *values, size_t count, const void *bases, size_t base_count,
                           double *output);
};

struct fj_extreme_kernels {
    fj_kernel_pair min, argmin;
};

/* Built for the unsigned types, which serve all types of the same size. */
struct fj_bitwise_kernels {
    fj_kernel_pair bitwise_or, bitwise_xor, count_nonzero;
};

/* ---- Scalar arithmetic that kernels and drivers share ---- */

/* The order key flags under which the result of an extreme kernel has the minimum key. */
static inline unsigned fj_get_extreme_key_flags(unsigned mode)
{
    return (mode & FJ_MODE_INVERT ? FJ_KEY_DESCENDING : 0) |
           (mode & FJ_MODE_SKIP_NAN ? 0 : FJ_KEY_NAN_FIRST);
}

/* Unlike a conditional expression, this always vectorizes. */
static inline double fj_zero_if(bool condition, double value)
{
    return (fj_scalar64){.i64 = (fj_scalar64){.f64 = value}.i64 & (condition ? 0 : -1)}.f64;
}

/* Whether `element` is NaN, or differs from `mean` but by at most `tolerance` times its magnitude.
 */
static inline bool fj_is_mean_near_element(double mean, double element, double tolerance)
{
    return !(fabs(element - mean) > tolerance * fabs(mean)) & (element != mean);
}

/* The state of the shifted-data variance algorithm. A deviation is x - data_shift. */
typedef struct fj_moments {
    double count, data_shift, deviation_sum, square_sum;
} fj_moments;

static inline fj_moments fj_load_moments(fj_partials partials)
{
    return (fj_moments){
        *fj_get_f64_field(partials, FJ_COUNT), *fj_get_f64_field(partials, FJ_DATA_SHIFT),
        *fj_get_f64_field(partials, FJ_DEVIATION_SUM), *fj_get_f64_field(partials, FJ_SQUARE_SUM)};
}

static inline void fj_store_moments(fj_partials partials, fj_moments moments)
{
    *fj_get_f64_field(partials, FJ_COUNT) = moments.count;
    *fj_get_f64_field(partials, FJ_DATA_SHIFT) = moments.data_shift;
    *fj_get_f64_field(partials, FJ_DEVIATION_SUM) = moments.deviation_sum;
    *fj_get_f64_field(partials, FJ_SQUARE_SUM) = moments.square_sum;
}

/* Among fewer values, none is far enough from the mean to be an ill-conditioned data shift. */
enum { FJ_MIN_ILL_CONDITIONED_COUNT = 16 };

/* Whether data_shift is so far from the mean (about four standard deviations) that computing the
 * variance would cancel more than four bits, or may have made square_sum overflow. */
static inline bool fj_is_ill_conditioned(fj_moments moments)
{
    return moments.count >= FJ_MIN_ILL_CONDITIONED_COUNT &&
           (moments.square_sum == INFINITY ||
            moments.deviation_sum * (moments.deviation_sum / moments.count) >
                0.9375 * moments.square_sum);
}

/* Divides by count - ddof (delta degrees of freedom). With too few values that is 0 / 0, or NaN. */
static inline double fj_compute_variance(fj_moments moments, double ddof)
{
    double square_sum =
        moments.square_sum - moments.deviation_sum * (moments.deviation_sum / moments.count);
    return fj_zero_if(square_sum < 0, square_sum) / (moments.count - ddof);
}

/* mantissa * 2^exponent. */
typedef struct fj_extended_float {
    double mantissa;
    uint64_t exponent; /* in two's complement */
} fj_extended_float;

/* A branch-free frexp(), with a mantissa in [1, 2). Zeros, infinities and NaNs keep their value. */
static inline fj_extended_float fj_split_exponent(double value)
{
    enum { SHIFT = 52, BIAS = 1023, EXPONENT_MASK = 2047, SUBNORMAL_SCALE_LOG2 = 64 };
    uint64_t scale_log2 = (((fj_scalar64){.f64 = value}.u64 >> SHIFT & EXPONENT_MASK) - 1) >> 32 &
                          SUBNORMAL_SCALE_LOG2;
    fj_scalar64 normal = {.f64 = value * (fj_scalar64){.u64 = (BIAS + scale_log2) << SHIFT}.f64};
    uint64_t biased_exponent = normal.u64 >> SHIFT & EXPONENT_MASK;
    uint64_t is_special = (((biased_exponent + 1) & (EXPONENT_MASK - 1)) - 1) >> 63;
    uint64_t exponent = (biased_exponent - BIAS) & (is_special - 1);
    return (fj_extended_float){(fj_scalar64){.u64 = normal.u64 - (exponent << SHIFT)}.f64,
                               exponent - scale_log2};
}

#endif
