/* The remapping kernels: branchless rewrites of a block of bin indices. */
#include "algos/histogram/kernels.h"
#include "algos/simd/vec.h"

enum { SAMPLE_LENGTH = 32, MIN_HOT_BIN_MATCHES = 3 };

ALWAYS_INLINE uint32_t sum_lanes(vec counts)
{
    uint32_t sum = 0;
    for (size_t lane = 0; lane < LANES; lane++)
        sum += counts[lane];
    return sum;
}

static void remap_sentinels(uint32_t *indices, size_t count, fj_sentinel_bins replacements,
                            fj_outside *outside)
{
    vec below_counts = {}, above_counts = {}, nan_counts = {};
    for (size_t i = count; i % LANES != 0; i++)
        indices[i] = 0;
    for (size_t i = 0; i < count; i += LANES) {
        vec bin = vec_load(indices + i), is_nan = (vec)(bin == FJ_SENTINEL_NAN);
        vec is_below = (vec)(bin == FJ_SENTINEL_BELOW), is_above = (vec)(bin == FJ_SENTINEL_ABOVE);
        below_counts -= is_below;
        above_counts -= is_above;
        nan_counts -= is_nan;
        vec_store(indices + i, bin ^ (is_below & (replacements.below ^ FJ_SENTINEL_BELOW)) ^
                                   (is_above & (replacements.above ^ FJ_SENTINEL_ABOVE)) ^
                                   (is_nan & (replacements.nan ^ FJ_SENTINEL_NAN)));
    }
    outside->below += sum_lanes(below_counts);
    outside->above += sum_lanes(above_counts);
    outside->nan += sum_lanes(nan_counts);
}

static void flatten_indices(uint32_t *restrict x, const uint32_t *restrict y, size_t count,
                            uint32_t y_count)
{
    for (size_t i = 0; i < count; i++)
        x[i] = x[i] * y_count + y[i];
}

static inline uint32_t clamp_sentinel(uint32_t bin, uint32_t last_bin)
{
    bin &= -(uint32_t)(bin != FJ_SENTINEL_BELOW);
    return FJ_MIN_OF(bin, last_bin);
}

static void flatten_with_sentinels(uint32_t *restrict x, const uint32_t *restrict y, size_t count,
                                   uint32_t x_count, uint32_t y_count, bool clamps,
                                   uint32_t overflow_bin, fj_outside *outside)
{
    uint32_t sentinel_count = 0, nan_count = 0, drop_mask = clamps ? 0 : UINT32_MAX;
    for (size_t i = 0; i < count; i++) {
        uint32_t is_sentinel = -((x[i] | y[i]) >> 31);
        uint32_t is_nan =
            -(uint32_t)(x[i] == FJ_SENTINEL_NAN) | -(uint32_t)(y[i] == FJ_SENTINEL_NAN);
        uint32_t is_dropped = is_nan | (is_sentinel & drop_mask);
        uint32_t bin =
            clamp_sentinel(x[i], x_count - 1) * y_count + clamp_sentinel(y[i], y_count - 1);
        sentinel_count -= is_sentinel;
        nan_count -= is_nan;
        x[i] = (bin & ~is_dropped) | (overflow_bin & is_dropped);
    }
    outside->above += sentinel_count - nan_count;
    outside->nan += nan_count;
}

static void add_table_offsets(uint32_t *restrict indices, const uint8_t *restrict table_indices,
                              size_t count, uint32_t bin_count)
{
    for (size_t i = 0; i < count; i++)
        indices[i] = (indices[i] + table_indices[i] * bin_count) & ((indices[i] >> 31) - 1);
}

/* Detects runs that cross most stream boundaries. Once the first run of each stream is replicated,
 * no two streams of sorted input share a bin. */
static inline bool find_boundary_runs(const uint32_t *indices, size_t stream_length,
                                      uint32_t *hot_bins)
{
    size_t crossing_count = 0;
    for (size_t k = 1; k < FJ_STREAM_COUNT; k++)
        crossing_count += indices[k * stream_length] == indices[k * stream_length - 1];
    if (crossing_count < FJ_STREAM_COUNT - 2)
        return false;
    for (size_t k = 0; k < FJ_STREAM_COUNT; k++)
        hot_bins[k] = indices[k * stream_length];
    return true;
}

/* Detects a frequent bin from collisions between samples of the first two streams. */
static inline bool find_frequent_bin(const uint32_t *indices, size_t stream_length,
                                     uint32_t *hot_bins)
{
    uint32_t match_count = 0, hot_bin = 0;
#pragma GCC unroll 1
    for (size_t i = 0; i < SAMPLE_LENGTH; i++) {
        uint32_t is_match = -(uint32_t)(indices[i] == indices[stream_length + i]);
        uint32_t bin = indices[i] & is_match;
        match_count -= is_match;
        hot_bin = FJ_MAX_OF(bin, hot_bin);
    }
    for (size_t k = 0; k < FJ_STREAM_COUNT; k++)
        hot_bins[k] = hot_bin;
    return match_count >= MIN_HOT_BIN_MATCHES;
}

static bool replicate_hot_bins(uint32_t *indices, size_t count, uint32_t first_replica_bin,
                               uint32_t *hot_bins)
{
    size_t stream_length = count / FJ_STREAM_COUNT;
    if (stream_length < SAMPLE_LENGTH || !(find_boundary_runs(indices, stream_length, hot_bins) ||
                                           find_frequent_bin(indices, stream_length, hot_bins)))
        return false;
    for (uint32_t k = 0; k < FJ_STREAM_COUNT; k++, indices += stream_length) {
        uint32_t hot_bin = hot_bins[k], xor_mask = hot_bin ^ (first_replica_bin + k);
        for (size_t i = 0; i < stream_length; i++)
            indices[i] ^= xor_mask & -(uint32_t)(indices[i] == hot_bin);
    }
    return true;
}

static void remap_nans(uint32_t *indices, const double *values, size_t count, uint32_t overflow_bin)
{
    for (size_t i = 0; i < count; i++)
        indices[i] = isnan(values[i]) ? overflow_bin : indices[i];
}

static bool are_edges_sorted(const double *edges, size_t bin_count)
{
    uint64_t ordered_count = 0;
    for (size_t i = 0; i < bin_count; i++)
        ordered_count += edges[i] <= edges[i + 1];
    return ordered_count == bin_count;
}

const struct fj_remap_kernels INSTANCE(fj_remap_kernels) = {
    .remap_sentinels = remap_sentinels,
    .flatten = flatten_indices,
    .flatten_with_sentinels = flatten_with_sentinels,
    .add_table_offsets = add_table_offsets,
    .replicate_hot_bins = replicate_hot_bins,
    .remap_nans = remap_nans,
    .are_edges_sorted = are_edges_sorted,
};
