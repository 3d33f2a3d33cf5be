/* The accumulators' scatter-add loops and merges: sums, products, bitwise operations, maxima, and
 * Welford's variance with Chan's pairwise merge. */
#include "algos/histogram/accumulate/accumulators.h"

#include <math.h>
#include <stdckdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "algos/histogram/kernels/prefetch_cursor.h"

/* `index` selects the value. */
typedef void add_fn(void *accumulator, const void *values, size_t index);

[[gnu::always_inline]] static inline void
add_interleaved(add_fn *add, size_t size, void *const *stream_tables, const uint32_t *indices,
                const void *values, bool uses_subranges, fj_prefetch_cursor cursor)
{
    enum { STREAM_LENGTH = FJ_BIN_BLOCK_LENGTH / FJ_STREAM_COUNT };
    char *tables[FJ_STREAM_COUNT]; /* a local copy, which the stores cannot alias */
    for (size_t k = 0; k < FJ_STREAM_COUNT; k++)
        tables[k] = stream_tables[k];
    for (size_t i = 0; i < STREAM_LENGTH; i++) {
        fj_prefetch_step(&cursor);
        uint64_t packed = 0;
#pragma GCC unroll 8
        for (size_t k = 0; k < FJ_STREAM_COUNT; k++) {
            size_t index = uses_subranges ? k * STREAM_LENGTH + i : i * FJ_STREAM_COUNT + k;
            /* The load units limit this loop, so two adjacent indices share a load. */
            if (uses_subranges)
                packed = indices[index];
            else if (k % 2 == 0)
                memcpy(&packed, indices + index, sizeof packed);
            else
                packed >>= 32;
            add(tables[k] + (uint32_t)packed * size, values, index);
        }
    }
}

/* Nonzero unless `sum` is finite. Unlike isfinite(), its OR over a loop vectorizes on SSE2. */
static inline uint64_t get_nonfinite_bits(const void *sum)
{
    /* NOLINTNEXTLINE(misc-redundant-expression): the difference is 0 or NaN. */
    double difference = *(const double *)sum - *(const double *)sum;
    uint64_t bits;
    memcpy(&bits, &difference, sizeof bits);
    return bits;
}

/* Necessary because no merge may follow. */
[[gnu::cold]] static void canonicalize_nans(double *sums, size_t bin_count, const uint32_t *indices,
                                            size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (indices[i] < bin_count && isnan(sums[indices[i]]))
            sums[indices[i]] = NAN;
}

[[gnu::always_inline]] static inline bool add_in_order(add_fn *add, size_t size, bool is_f64_sum,
                                                       char *table, size_t bin_count,
                                                       const uint32_t *indices, const void *values,
                                                       size_t count)
{
    enum { MAX_CACHED_TABLE_SIZE = 512 << 10, PREFETCH_DISTANCE = 48 };
    uint64_t nonfinite_bits = 0;
    size_t i = 0;
/* `check` may read the updated `accumulator`. */
#define ADD_IF_IN_RANGE(check)                                                                     \
    if (FJ_LIKELY(indices[i] < bin_count)) {                                                       \
        void *accumulator = table + indices[i] * size;                                             \
        add(accumulator, values, i);                                                               \
        (void)(is_f64_sum ? (check) : 0);                                                          \
    }
    if (is_f64_sum && bin_count <= count) {
        /* It is cheaper to check each bin than each update. */
#pragma GCC unroll 4
        for (; i < count; i++) {
            ADD_IF_IN_RANGE(0)
        }
        for (size_t bin = 0; bin < bin_count; bin++)
            nonfinite_bits |= get_nonfinite_bits(table + bin * size);
    } else if (bin_count * size > MAX_CACHED_TABLE_SIZE) {
        /* Prefetching keeps more cache misses in flight than out-of-order execution does. */
        for (size_t k = 0; k < FJ_MIN_OF(count, PREFETCH_DISTANCE); k++)
            fj_prefetch_cache_line(table, (ptrdiff_t)(indices[k] * size));
        double total = 0; /* the cheapest check, where the misses hide its latency */
        for (; i + PREFETCH_DISTANCE < count; i++) {
            fj_prefetch_cache_line(table, (ptrdiff_t)(indices[i + PREFETCH_DISTANCE] * size));
            ADD_IF_IN_RANGE(total += *(double *)accumulator)
        }
        nonfinite_bits = get_nonfinite_bits(&total);
    }
#pragma GCC unroll 4
    for (; i < count; i++) {
        ADD_IF_IN_RANGE(nonfinite_bits |= get_nonfinite_bits(accumulator))
    }
    if (nonfinite_bits)
        canonicalize_nans((double *)table, bin_count, indices, count);
    return nonfinite_bits != 0;
}

#define IS_F64_SUM(type) _Generic((type *)nullptr, double *: true, default: false)

/* Defines fj_NAME_accumulator from add() and merge(), which update one accumulator of `type`. */
#define DEFINE_ACCUMULATOR(name, type, value_type, add, merge, has_rounding)                       \
    static inline void name##_add_one(void *accumulator, const void *values, size_t index)         \
    {                                                                                              \
        add(accumulator, ((const value_type *)values)[index]);                                     \
    }                                                                                              \
    static bool name##_add_in_order(void *table, size_t bin_count, const uint32_t *indices,        \
                                    const void *values, size_t count)                              \
    {                                                                                              \
        return add_in_order(name##_add_one, sizeof(type), IS_F64_SUM(type), table, bin_count,      \
                            indices, values, count);                                               \
    }                                                                                              \
    static void name##_add_interleaved(void *const *tables, const uint32_t *indices,               \
                                       const void *values, bool uses_subranges,                    \
                                       const fj_prefetch_cursor *cursor)                           \
    {                                                                                              \
        if (uses_subranges)                                                                        \
            add_interleaved(name##_add_one, sizeof(type), tables, indices, values, true, *cursor); \
        else                                                                                       \
            add_interleaved(name##_add_one, sizeof(type), tables, indices, values, false,          \
                            *cursor);                                                              \
    }                                                                                              \
    static bool name##_merge_tables(void *restrict table, const void *restrict later,              \
                                    size_t count)                                                  \
    {                                                                                              \
        uint64_t nonfinite_bits = 0;                                                               \
        for (size_t i = 0; i < count; i++) {                                                       \
            merge((type *)table + i, (const type *)later + i);                                     \
            if (IS_F64_SUM(type))                                                                  \
                nonfinite_bits |= get_nonfinite_bits((type *)table + i);                           \
        }                                                                                          \
        return nonfinite_bits != 0;                                                                \
    }                                                                                              \
    static void name##_spill(void *target, void *later)                                            \
    {                                                                                              \
        merge(target, later);                                                                      \
        memset(later, 0, sizeof(type));                                                            \
    }                                                                                              \
    const fj_accumulator fj_##name##_accumulator = {sizeof(type),        has_rounding,             \
                                                    name##_add_in_order, name##_add_interleaved,   \
                                                    name##_merge_tables, name##_spill}

enum { EXACT = false, ROUNDED = true };

/* ---- Sums ---- */

static inline void add_f64(double *sum, double value)
{
    *sum += value;
}

static inline void merge_f64_sums(double *sum, const double *later)
{
    double total = *sum + *later;
    *sum = isnan(total) ? NAN : total;
}

DEFINE_ACCUMULATOR(f64_sum, double, double, add_f64, merge_f64_sums, ROUNDED);

static inline void merge_sum_counts(fj_sum_count *state, const fj_sum_count *later)
{
    state->sum += later->sum;
    state->count += later->count;
}

static inline void add_to_sum_count(fj_sum_count *state, double value)
{
    merge_sum_counts(state, &(fj_sum_count){value, 1});
}

DEFINE_ACCUMULATOR(f64_mean, fj_sum_count, double, add_to_sum_count, merge_sum_counts, ROUNDED);

static inline void add_to_fingerprinted_sum(fj_fingerprinted_sum *state, double value)
{
#ifdef __SSE2__
    /* One vector store is faster than three scalar stores. */
    __m128d addend = _mm_set_sd(value);
    __m128 lanes = (__m128)_mm_add_epi32((__m128i)_mm_add_sd(_mm_loadu_pd(&state->sum), addend),
                                         _mm_setr_epi32(0, 0, 1, 0));
    __m128 upper = _mm_shuffle_ps((__m128)_mm_srli_epi64((__m128i)addend, FJ_FINGERPRINT_SHIFT),
                                  lanes, _MM_SHUFFLE(2, 2, 0, 0));
    _mm_storeu_pd(&state->sum, (__m128d)_mm_shuffle_ps(lanes, upper, _MM_SHUFFLE(0, 2, 1, 0)));
#else
    state->sum += value;
    state->count++;
    state->fingerprint = fj_get_fingerprint(value);
#endif
}

static inline void merge_fingerprinted_sums(fj_fingerprinted_sum *state,
                                            const fj_fingerprinted_sum *later)
{
    state->sum += later->sum;
    state->count += later->count;
    state->fingerprint = later->count != 0 ? later->fingerprint : state->fingerprint;
}

DEFINE_ACCUMULATOR(f64_fingerprinted_mean, fj_fingerprinted_sum, double, add_to_fingerprinted_sum,
                   merge_fingerprinted_sums, ROUNDED);

static inline void add_u64(uint64_t *sum, uint64_t value)
{
    *sum += value;
}

static inline void merge_u64_sums(uint64_t *sum, const uint64_t *later)
{
    *sum += *later;
}

DEFINE_ACCUMULATOR(i64_sum, uint64_t, uint64_t, add_u64, merge_u64_sums, EXACT);

static inline void count_nonzero(uint64_t *count, double value)
{
    *count += value != 0;
}

DEFINE_ACCUMULATOR(f64_nonzero_count, uint64_t, double, count_nonzero, merge_u64_sums, EXACT);

static inline void merge_u128_sums(fj_u128_sum_count *state, const fj_u128_sum_count *later)
{
    state->sum_high += later->sum_high + ckd_add(&state->sum_low, state->sum_low, later->sum_low);
    state->count += later->count;
}

static inline void add_to_u128_sum(fj_u128_sum_count *state, uint64_t key)
{
    merge_u128_sums(state, &(fj_u128_sum_count){.sum_low = key, .count = 1});
}

DEFINE_ACCUMULATOR(key_sum, fj_u128_sum_count, uint64_t, add_to_u128_sum, merge_u128_sums, EXACT);

/* ---- Products ---- */

/* Moves a power of two to *exponent unless `factor` can be multiplied by any other such result. */
static inline double rescale_factor(double factor, int64_t *exponent)
{
    if (FJ_LIKELY(fabs(factor) > 0x1p-500 && fabs(factor) < 0x1p500) || !isfinite(factor))
        return factor;
    int shift;
    factor = frexp(factor, &shift);
    *exponent += shift;
    return factor;
}

static inline void multiply_f64(fj_scaled_product *product, double value)
{
    double factor =
        fj_xor_f64(product->encoded_factor, 1) * rescale_factor(value, &product->exponent);
    product->encoded_factor = fj_xor_f64(rescale_factor(factor, &product->exponent), 1);
}

static inline void merge_f64_products(fj_scaled_product *product, const fj_scaled_product *later)
{
    product->exponent += later->exponent;
    multiply_f64(product, fj_xor_f64(later->encoded_factor, 1));
}

DEFINE_ACCUMULATOR(f64_product, fj_scaled_product, double, multiply_f64, merge_f64_products,
                   ROUNDED);

static inline void merge_integer_products(fj_integer_product *product,
                                          const fj_integer_product *later)
{
    uint64_t magnitude;
    bool wraps =
        ckd_mul(&magnitude, product->magnitude_minus_one + 1, later->magnitude_minus_one + 1);
    product->magnitude_minus_one = magnitude - 1;
    product->is_negative ^= later->is_negative;
    product->has_wrapped |= later->has_wrapped | wraps;
    product->has_zero |= later->has_zero;
}

static inline void multiply_u64(fj_integer_product *product, uint64_t value)
{
    merge_integer_products(
        product, &(fj_integer_product){.magnitude_minus_one = value - 1, .has_zero = value == 0});
}

static inline void multiply_i64(fj_integer_product *product, int64_t value)
{
    multiply_u64(product, value < 0 ? -(uint64_t)value : (uint64_t)value);
    product->is_negative ^= value < 0;
}

DEFINE_ACCUMULATOR(u64_product, fj_integer_product, uint64_t, multiply_u64, merge_integer_products,
                   EXACT);
DEFINE_ACCUMULATOR(i64_product, fj_integer_product, int64_t, multiply_i64, merge_integer_products,
                   EXACT);

/* ---- Bitwise operations. An AND is the complement of the OR of the complements. ---- */

#define DEFINE_BITWISE_ACCUMULATOR(name, assignment, mask)                                         \
    static inline void add_to_##name(uint64_t *bits, uint64_t value)                               \
    {                                                                                              \
        *bits assignment value ^ (mask);                                                           \
    }                                                                                              \
    static inline void merge_##name(uint64_t *bits, const uint64_t *later)                         \
    {                                                                                              \
        *bits assignment *later;                                                                   \
    }                                                                                              \
    DEFINE_ACCUMULATOR(name, uint64_t, uint64_t, add_to_##name, merge_##name, EXACT)

DEFINE_BITWISE_ACCUMULATOR(u64_and, |=, UINT64_MAX);
DEFINE_BITWISE_ACCUMULATOR(u64_or, |=, 0);
DEFINE_BITWISE_ACCUMULATOR(u64_xor, ^=, 0);

/* ---- Maxima. A minimum is the maximum of descending keys. ---- */

static inline void extend_bounds(fj_bounds *bounds, double min, double max)
{
    double old_min = fj_xor_f64(bounds->encoded_min, INFINITY);
    double old_max = fj_xor_f64(bounds->encoded_max, -INFINITY);
    *bounds = (fj_bounds){fj_xor_f64(FJ_MIN_OF(min, old_min), INFINITY),
                          fj_xor_f64(FJ_MAX_OF(max, old_max), -INFINITY)};
}

static inline void add_to_bounds(fj_bounds *bounds, double value)
{
    extend_bounds(bounds, value, value);
}

static inline void merge_bounds(fj_bounds *bounds, const fj_bounds *later)
{
    extend_bounds(bounds, fj_xor_f64(later->encoded_min, INFINITY),
                  fj_xor_f64(later->encoded_max, -INFINITY));
}

DEFINE_ACCUMULATOR(f64_bounds, fj_bounds, double, add_to_bounds, merge_bounds, EXACT);

static inline void update_max(uint64_t *max, uint64_t key)
{
    *max = FJ_MAX_OF(*max, key);
}

static inline void merge_maxima(uint64_t *max, const uint64_t *later)
{
    update_max(max, *later);
}

DEFINE_ACCUMULATOR(nonzero_key_max, uint64_t, uint64_t, update_max, merge_maxima, EXACT);

static inline void update_optional_max(fj_optional_key *max, uint64_t key)
{
    *max = (fj_optional_key){FJ_MAX_OF(max->key, key), true};
}

static inline void merge_optional_maxima(fj_optional_key *max, const fj_optional_key *later)
{
    *max = (fj_optional_key){FJ_MAX_OF(max->key, later->key), max->has_value | later->has_value};
}

DEFINE_ACCUMULATOR(key_max, fj_optional_key, uint64_t, update_optional_max, merge_optional_maxima,
                   EXACT);

/* ---- Variances ---- */

/* Branchless, since small groups would make a branch unpredictable. */
static inline void set_shift_if_empty(fj_welford_state *state, uint64_t value_bits)
{
    uint64_t count_bits;
    memcpy(&count_bits, &state->count, sizeof count_bits);
    state->shift.key |= value_bits & -(uint64_t)(count_bits == 0);
}

static inline void update_welford(fj_welford_state *state, double shifted_value)
{
    double delta = shifted_value - state->mean;
    state->count += 1;
    state->mean += delta * (1 / state->count); /* this division does not depend on the mean */
    state->squared_deviations += delta * (shifted_value - state->mean);
}

/* shift_difference is later->shift minus state->shift. */
static inline void merge_welford(fj_welford_state *state, const fj_welford_state *later,
                                 double shift_difference)
{
    if (state->count == 0) {
        *state = *later;
    } else if (later->count != 0) {
        double count = state->count + later->count;
        double delta = shift_difference + (later->mean - state->mean);
        double mean_change = delta * (later->count / count);
        state->squared_deviations += later->squared_deviations + delta * mean_change * state->count;
        state->mean += mean_change;
        state->count = count;
    }
}

static inline void add_f64_to_variance(fj_welford_state *state, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    set_shift_if_empty(state, bits);
    update_welford(state, value - state->shift.f64);
}

static inline void merge_f64_variances(fj_welford_state *state, const fj_welford_state *later)
{
    merge_welford(state, later, later->shift.f64 - state->shift.f64);
}

DEFINE_ACCUMULATOR(f64_variance, fj_welford_state, double, add_f64_to_variance, merge_f64_variances,
                   ROUNDED);

static inline void add_scaled_f64_to_variance(fj_welford_state *state, double value)
{
    add_f64_to_variance(state, value * FJ_VARIANCE_SCALE);
}

DEFINE_ACCUMULATOR(f64_scaled_variance, fj_welford_state, double, add_scaled_f64_to_variance,
                   merge_f64_variances, ROUNDED);

/* a - b, rounded once. */
static inline double subtract_keys(uint64_t a, uint64_t b)
{
    double upper = (double)((int64_t)(a >> 32) - (int64_t)(b >> 32));
    return upper * 0x1p32 + (double)((int64_t)(uint32_t)a - (int64_t)(uint32_t)b);
}

static inline void add_key_to_variance(fj_welford_state *state, uint64_t key)
{
    set_shift_if_empty(state, key);
    update_welford(state, subtract_keys(key, state->shift.key));
}

static inline void merge_key_variances(fj_welford_state *state, const fj_welford_state *later)
{
    merge_welford(state, later, subtract_keys(later->shift.key, state->shift.key));
}

DEFINE_ACCUMULATOR(key_variance, fj_welford_state, uint64_t, add_key_to_variance,
                   merge_key_variances, ROUNDED);
