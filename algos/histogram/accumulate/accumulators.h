/* The state of one bin of a weighted histogram or group-by. Zero bytes are each one's identity. */
#ifndef FJ_HISTOGRAM_ACCUMULATORS_H
#define FJ_HISTOGRAM_ACCUMULATORS_H

#include "algos/histogram/kernels.h"

/* The operations on tables of one kind of accumulator. Every value has 8 bytes. Those that return
 * bool return true if an fj_f64_sum_accumulator that they updated is not finite. A false alarm
 * is possible if another sum is not finite, or is near overflow. */
typedef struct fj_accumulator {
    size_t size;       /* in bytes */
    bool has_rounding; /* so the result depends on the grouping of the values */
    /* Adds values[i] to table[indices[i]], in order, skipping indices of bin_count or more. */
    bool (*add_in_order)(void *table, size_t bin_count, const uint32_t *indices, const void *values,
                         size_t count);
    /* Adds a full block, taking a value from each stream in turn. Stream k goes to tables[k]. It is
     * subrange k of the block if uses_subranges, and otherwise every FJ_STREAM_COUNT-th value. */
    void (*add_interleaved)(void *const *tables, const uint32_t *indices, const void *values,
                            bool uses_subranges, const fj_prefetch_cursor *cursor);
    /* Merges later[i], whose values follow in input order, into table[i]. */
    bool (*merge)(void *table, const void *later, size_t count);
    /* Merges the accumulator `later` into `target`, and resets it to the identity. */
    void (*spill)(void *target, void *later);
} fj_accumulator;

typedef struct fj_sum_count {
    double sum, count;
} fj_sum_count;

/* A rounded sum can put a mean outside the range of the values, but only if they are all close to
 * it. The fingerprint of any one value usually disproves that, and costs no memory. */
typedef struct fj_fingerprinted_sum {
    double sum;
    uint32_t count, fingerprint;
} fj_fingerprinted_sum;

enum { FJ_FINGERPRINT_SHIFT = 22 };

/* The low 2 bits of the exponent and the high 30 of the fraction. */
static inline uint32_t fj_get_fingerprint(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint32_t)(bits >> FJ_FINGERPRINT_SHIFT);
}

/* Converts between a double and its representation in an accumulator, where 0 is `identity`. */
static inline double fj_xor_f64(double value, double identity)
{
    uint64_t bits[2];
    memcpy(bits, (double[]){value, identity}, sizeof bits);
    bits[0] ^= bits[1];
    memcpy(&value, bits, sizeof value);
    return value;
}

typedef struct fj_bounds {
    double encoded_min, encoded_max; /* with the identities infinity and -infinity */
} fj_bounds;

/* factor * 2^exponent, which neither overflows nor underflows. */
typedef struct fj_scaled_product {
    double encoded_factor; /* with the identity 1 */
    int64_t exponent;
} fj_scaled_product;

typedef struct fj_integer_product {
    uint64_t magnitude_minus_one; /* modulo 2^64 */
    bool is_negative, has_wrapped, has_zero;
} fj_integer_product;

typedef struct fj_u128_sum_count {
    uint64_t sum_low, sum_high, count;
} fj_u128_sum_count;

typedef struct fj_optional_key {
    uint64_t key, has_value;
} fj_optional_key;

/* Welford's algorithm on data shifted by the first value, so that a large mean causes no
 * cancellation, even for integers that a double cannot represent. */
typedef struct fj_welford_state {
    union {
        double f64;
        uint64_t key;
    } shift;
    double count, mean, squared_deviations;
} fj_welford_state;

/* For doubles. */
extern const fj_accumulator fj_f64_sum_accumulator;      /* double; every NaN is canonical */
extern const fj_accumulator fj_f64_mean_accumulator;     /* fj_sum_count */
extern const fj_accumulator fj_f64_variance_accumulator; /* fj_welford_state */
extern const fj_accumulator fj_f64_fingerprinted_mean_accumulator; /* fj_fingerprinted_sum */
extern const fj_accumulator fj_f64_bounds_accumulator;             /* fj_bounds */
extern const fj_accumulator fj_f64_product_accumulator;            /* fj_scaled_product */
extern const fj_accumulator fj_f64_nonzero_count_accumulator;      /* uint64_t */

/* An fj_welford_state of the doubles times FJ_VARIANCE_SCALE, which cannot overflow. Values that
 * underflow are negligible if the unscaled state overflows. */
extern const fj_accumulator fj_f64_scaled_variance_accumulator;
constexpr double FJ_VARIANCE_SCALE = 0x1p-576;

/* For 64-bit integers. */
extern const fj_accumulator fj_i64_sum_accumulator;     /* uint64_t, which wraps */
extern const fj_accumulator fj_u64_and_accumulator;     /* uint64_t, complemented */
extern const fj_accumulator fj_u64_or_accumulator;      /* uint64_t */
extern const fj_accumulator fj_u64_xor_accumulator;     /* uint64_t */
extern const fj_accumulator fj_i64_product_accumulator; /* fj_integer_product */
extern const fj_accumulator fj_u64_product_accumulator; /* fj_integer_product */

/* For unsigned order keys. */
extern const fj_accumulator fj_key_sum_accumulator;         /* fj_u128_sum_count */
extern const fj_accumulator fj_nonzero_key_max_accumulator; /* uint64_t; 0 if empty */
extern const fj_accumulator fj_key_max_accumulator;         /* fj_optional_key */
extern const fj_accumulator fj_key_variance_accumulator;    /* fj_welford_state */

#endif
