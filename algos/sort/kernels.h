/* The kernels of the key sort, instantiated for 32-bit and 64-bit keys. They compare total order
 * keys: signed integers, one for each bit pattern of a key, that ascend in the requested order. */
#ifndef FJ_SORT_KERNELS_H
#define FJ_SORT_KERNELS_H

#include "algos/common/dispatch.h"

/* The mapping from a key's bits to its total order key. Zero is the identity. */
typedef struct fj_key_order {
    int64_t xor_mask; /* applied first, for an unsigned type or a descending sort */
    bool is_float;
} fj_key_order;

/* A closed interval of total order keys. */
typedef struct fj_key_range {
    int64_t min, max;
} fj_key_range;

/* ---- Serial sorting ---- */

/* The monotonicity of a sequence: whether any key is above, or below, its predecessor. */
enum { FJ_HAS_ASCENT = 1, FJ_HAS_DESCENT = 2, FJ_NOT_MONOTONIC = FJ_HAS_ASCENT | FJ_HAS_DESCENT };

enum {
    FJ_MAX_NETWORK_ROWS = 16,          /* the inputs of the largest sorting network */
    FJ_MAX_SCRATCH_CAPACITY = 64 << 10 /* in keys */
};

/* The scratch capacity that a serial sort of `count` keys can use, a multiple of a cache line. A
 * smaller one only costs time. */
static inline size_t fj_get_scratch_capacity(size_t count)
{
    return FJ_MIN_OF(count * 3 / 16 * 16 + 1024, (size_t)FJ_MAX_SCRATCH_CAPACITY);
}

struct fj_quicksort_kernels {
    /* `scratch` is aligned to a cache line, and holds `scratch_capacity` keys. */
    void (*sort)(void *keys, size_t count, fj_key_order order, void *scratch,
                 size_t scratch_capacity);
    /* Sorts each column of up to FJ_MAX_NETWORK_ROWS rows. `pitch` is in keys, and is a multiple of
     * the vector length. */
    void (*sort_columns)(void *keys, size_t row_count, size_t column_count, size_t pitch,
                         fj_key_order order);
    /* Moves the keys whose order key is at most `pivot` to the front, and returns their count. */
    size_t (*partition)(void *keys, size_t count, fj_key_order order, int64_t pivot);
    unsigned (*get_monotonicity)(const void *keys, size_t count, fj_key_order order);
    /* Swaps front[i] with back[count - 1 - i]. */
    void (*swap_reversed)(void *front, void *back, size_t count);
    /* `count` is at least 1. */
    fj_key_range (*find_range)(const void *keys, size_t count, fj_key_order order);
};

/* ---- Classification ---- */

/* What a key's coordinate is proportional to. */
typedef enum {
    FJ_SCALING_LINEAR,      /* the offset of its order key from range.min */
    FJ_SCALING_LOGARITHMIC, /* the logarithm of that offset */
    FJ_SCALING_FLOAT        /* its floating-point value, less float_origin */
} fj_key_scaling;

enum {
    FJ_COORDINATE_BITS = 28,
    FJ_COARSE_BITS = 18,       /* the upper bits of a coordinate, for equal-width buckets */
    FJ_PIECE_OFFSET_BITS = 16, /* the lower bits of a coordinate, within one linear piece */
    FJ_PIECE_COUNT = 1 << (FJ_COORDINATE_BITS - FJ_PIECE_OFFSET_BITS),
    FJ_BUCKET_FRACTION_BITS = 20 /* bucket indices are computed in fixed point, modulo 2^32 */
};

typedef struct fj_linear_piece {
    uint32_t intercept, slope;
} fj_linear_piece;

/* A monotonic function from keys to bucket indices. It clamps an order key to `range` and scales it
 * to a coordinate. Buckets are equal-width intervals of coordinates, or the quantiles of a
 * piecewise linear model of their cumulative distribution function (CDF). */
typedef struct fj_classifier {
    fj_key_order order;
    fj_key_range range;
    fj_key_scaling scaling;
    double float_origin, float_scale; /* for FJ_SCALING_FLOAT */
    unsigned right_shift, left_shift; /* for FJ_SCALING_LINEAR */
    uint32_t bucket_scale;            /* buckets per coarse coordinate, in fixed point */
    const fj_linear_piece *cdf_model; /* nullptr for equal-width buckets */
    /* A heavy hitter, which is filtered out and appended to its bucket with vector stores. */
    bool has_heavy_key;
    uint32_t heavy_bucket;
    uint64_t heavy_key;
} fj_classifier;

/* Whether values in [min, max] scale to coordinates without overflow, even in `float`. */
static inline bool fj_can_scale_floats(double min, double max)
{
    return min > -1e28 && max < 1e28 && max - min > 1e-28;
}

typedef struct fj_bucket_buffer {
    void *next, *end; /* a kernel may overwrite one cache line beyond `end` */
} fj_bucket_buffer;

/* One thread's buffer blocks, indexed by bucket. */
typedef struct fj_bucket_buffers {
    fj_bucket_buffer *buffers;
    void (*flush)(struct fj_bucket_buffers *self, size_t bucket); /* empties a full buffer */
} fj_bucket_buffers;

struct fj_classifier_kernels {
    /* The capacity of `buckets` is `count` rounded up to a multiple of lane_count. */
    void (*classify)(const void *keys, size_t count, const fj_classifier *classifier,
                     uint32_t *buckets);
    /* Appends each key to its bucket's buffer. */
    void (*classify_into_buffers)(const void *keys, size_t count, const fj_classifier *classifier,
                                  fj_bucket_buffers *buffers);
    /* `count` is a multiple of 64. */
    size_t (*count_equal)(const void *keys, size_t count, uint64_t key);
    size_t lane_count; /* keys per vector */
};

#endif
