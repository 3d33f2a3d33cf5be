/* Kernels that encode, summarize and filter batches of 64-bit weak order keys. */
#include "algos/simd/prefetch.h"
#include "algos/simd/vec_ops.h"
#include "algos/sort/indirect/weak_order_key.h"

enum { PREFETCH_DISTANCE = 2048 }; /* in bytes */

static size_t encode_f64(const void *values, size_t count, const fj_key_policy *policy,
                         int64_t *restrict keys)
{
    const fj_key_policy local = {policy->xor_mask, policy->nan_key, .has_equal_zeros = true};
    size_t nan_count = 0;
    for (size_t i = 0; i < count; i++) {
        double value;
        memcpy(&value, (const char *)values + i * sizeof value, sizeof value);
        keys[i] = fj_f64_to_order_key(value, local);
        nan_count += FJ_IS_NAN_BITS(((const unaligned_elem *)values)[i], 64);
    }
    return nan_count;
}

static void encode_i64(const void *values, size_t count, int64_t xor_mask, int64_t *restrict keys)
{
    for (size_t i = 0; i < count; i++)
        keys[i] = ((const unaligned_elem *)values)[i] ^ xor_mask;
}

static void update_stats(const int64_t *keys, size_t count, fj_key_stats *stats)
{
    fj_key_stats local = *stats;
    for (size_t i = 0; i < count; i++) {
        local.min = FJ_MIN_OF(local.min, keys[i]);
        local.max = FJ_MAX_OF(local.max, keys[i]);
        local.set_bits |= (uint64_t)keys[i];
        local.clear_bits |= ~(uint64_t)keys[i];
    }
    *stats = local;
}

static size_t find_tie(const uint64_t *packed_keys, size_t count, uint64_t index_mask)
{
    /* Inverting the sign bits makes the signed comparison an unsigned one. */
    vec limit = vec_splat((elem)(index_mask + 1) ^ INT64_MIN);
    size_t i = 0;
    for (; i + LANES < count; i += LANES) {
        fj_prefetch_cache_line(packed_keys + i, PREFETCH_DISTANCE);
        vec differences = vec_load(packed_keys + i) ^ vec_load(packed_keys + i + 1);
        unsigned ties = vec_greater_bits(limit, differences ^ INT64_MIN);
        if (ties)
            return i + (size_t)__builtin_ctz(ties);
    }
    while (i + 1 < count && (packed_keys[i] ^ packed_keys[i + 1]) > index_mask)
        i++;
    return i;
}

ALWAYS_INLINE void filter_vector(const int64_t *keys, fj_bracket *bracket, int64_t **output)
{
    vec values = vec_load(keys), min = vec_splat(bracket->min), max = vec_splat(bracket->max);
    unsigned above_min = vec_greater_bits(values, min);
    bracket->below_min_count += (size_t)__builtin_popcount(vec_greater_bits(min, values));
    bracket->at_most_min_count += LANES - (size_t)__builtin_popcount(above_min);
    bracket->at_most_max_count += LANES - (size_t)__builtin_popcount(vec_greater_bits(values, max));
    for (unsigned bits = above_min & vec_greater_bits(max, values); bits; bits &= bits - 1)
        *(*output)++ = keys[__builtin_ctz(bits)];
}

static size_t filter_bracket(const int64_t *keys, size_t count, fj_bracket *bracket,
                             int64_t *interior_keys)
{
    fj_bracket local = *bracket;
    int64_t *next = interior_keys;
    size_t i = 0;
    /* With two lanes, the branchless scalar loop is faster. */
    for (; LANES > 2 && i + LANES <= count; i += LANES)
        filter_vector(keys + i, &local, &next);
    for (; i < count; i++) {
        int64_t key = *next = keys[i];
        local.below_min_count += key < local.min;
        local.at_most_min_count += key <= local.min;
        local.at_most_max_count += key <= local.max;
        next += (key > local.min) & (key < local.max);
    }
    local.interior_count += (size_t)(next - interior_keys);
    *bracket = local;
    return (size_t)(next - interior_keys);
}

static size_t find_at_most(const int64_t *keys, size_t count, int64_t max_key, size_t first_index,
                           uint64_t *indices)
{
    size_t match_count = 0, i = 0;
    for (; i + LANES <= count; i += LANES) {
        unsigned above = vec_greater_bits(vec_load(keys + i), vec_splat(max_key));
        for (unsigned bits = above ^ ((1U << LANES) - 1); bits; bits &= bits - 1)
            indices[match_count++] = first_index + i + (size_t)__builtin_ctz(bits);
    }
    for (; i < count; i++)
        if (keys[i] <= max_key)
            indices[match_count++] = first_index + i;
    return match_count;
}

static size_t find_in_range(const uint64_t *keys, size_t count, uint64_t min_key, uint64_t length,
                            uint64_t *indices)
{
    vec lane_indices = vec_iota();
    size_t match_count = 0, i = 0;
#pragma GCC unroll 2
    for (; VEC_HAS_COMPRESS && i + LANES <= count; i += LANES, lane_indices += (elem)LANES) {
        /* Adding the sign bits makes the signed comparison an unsigned one. */
        vec offsets = (vec)((vec_bits)vec_load(keys + i) + ((UINT64_C(1) << 63) - min_key));
        unsigned matches = vec_greater_bits(vec_splat((elem)length ^ INT64_MIN), offsets);
        match_count += vec_compress_store(indices + match_count, &lane_indices, matches);
    }
    for (; i < count; i++) {
        indices[match_count] = i;
        match_count += keys[i] - min_key < length;
    }
    return match_count;
}

const struct fj_weak_order_kernels INSTANCE(fj_weak_order_kernels) = {
    .encode_f64 = encode_f64,
    .encode_i64 = encode_i64,
    .update_stats = update_stats,
    .find_tie = find_tie,
    .filter_bracket = filter_bracket,
    .find_at_most = find_at_most,
    .find_in_range = find_in_range};
