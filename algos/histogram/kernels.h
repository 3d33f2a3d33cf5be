/* The kernels of the histogram pipeline. Each stage processes one block.
 *
 * 1. Binning maps each value to a 32-bit bin index, or to a sentinel if it is in no bin.
 * 2. Remapping applies the mask, counts the sentinels and replaces them with bin indices.
 * 3. Counting adds the indices to one thread's counters, after a radix partition if the table
 *    exceeds the cache.
 *
 * The user's values may be misaligned. */
#ifndef FJ_HISTOGRAM_KERNELS_H
#define FJ_HISTOGRAM_KERNELS_H

#include <fj/histogram.h>

#include "algos/common/order_key.h"
#include "core/base/macros.h"

enum {
    FJ_BIN_BLOCK_LENGTH = 1024,
    /* In bytes. It keeps memory busy while the later stages run. */
    FJ_BIN_PREFETCH_DISTANCE = 4096,
    /* A block is processed as this many interleaved streams, to break dependency chains. */
    FJ_STREAM_COUNT = 8,
    /* A core reads distant ranges of memory faster together than in turn. The order of counting is
     * free, so a split block takes one slice from each of this many ranges. */
    FJ_SLICE_COUNT = 4,
    FJ_SLICE_LENGTH = FJ_BIN_BLOCK_LENGTH / FJ_SLICE_COUNT,
    FJ_FUSED_SLICE_COUNT = 2 * FJ_SLICE_COUNT, /* where a slice costs no call of a binning kernel */
};

typedef struct fj_index_block {
    alignas(FJ_CACHE_LINE) uint32_t indices[FJ_BIN_BLOCK_LENGTH];
} fj_index_block;

/* Storage for a block of any element type. */
typedef union fj_value_block {
    alignas(FJ_CACHE_LINE) double f64[FJ_BIN_BLOCK_LENGTH];
    uint64_t u64[FJ_BIN_BLOCK_LENGTH];
} fj_value_block;

/* Addresses in two arrays that a long stage prefetches incrementally, since a burst of prefetches
 * would stall. The arrays may be the same. */
typedef struct fj_prefetch_cursor {
    uintptr_t first, second;
    size_t first_step, second_step; /* bytes per FJ_STREAM_COUNT elements */
    /* In bytes, for a split block. `first` then stands for FJ_SLICE_COUNT slices, and so does
     * `second` unless its step is 0. */
    size_t slice_distance;
} fj_prefetch_cursor;

/* ---- Kernels for each element type ---- */

typedef struct fj_value_range {
    double min, max;
} fj_value_range;

struct fj_element_kernels {
    /* 64-bit integer types only. Writes doubles that compare with every edge as the integers do:
     * rounded down, except that a value above `last_edge` stays above it. */
    void (*to_comparable_f64)(const void *values, size_t count, double last_edge, double *results);
    /* 8- and 16-bit integer types only. Extends the values to 32 bits, and returns whether all are
     * in [0, bin_count). */
    bool (*widen_indices)(const void *values, size_t count, uint32_t bin_count, uint32_t *indices);
    /* Writes 64-bit order keys. Every integer type but FJ_U64 is first extended to int64_t. */
    void (*to_order_keys)(const void *values, size_t count, const fj_key_policy *policy,
                          uint64_t *keys);
    /* Extends `range` to include every finite value, rounding outward. */
    void (*extend_finite_range)(const void *values, size_t count, fj_value_range *range);
};

/* ---- Binning ---- */

/* A sentinel has bit 31 set, which no bin index has. */
constexpr uint32_t FJ_SENTINEL_BELOW = UINT32_MAX;
constexpr uint32_t FJ_SENTINEL_ABOVE = UINT32_MAX - 1;
constexpr uint32_t FJ_SENTINEL_NAN = UINT32_MAX - 2;
constexpr uint32_t FJ_SENTINEL_MASKED = UINT32_MAX - 3;

enum {
    FJ_MAX_LINEAR_SEARCH_BINS = 16,
    FJ_MIN_SEARCH_LENGTH = 5,      /* bins that the last step of a binary search distinguishes */
    FJ_ESTIMATE_BATCH_LENGTH = 64, /* values whose estimated uniform bins are validated together */
    FJ_SMALL_MODULUS_LIMIT = 256,
};

/* A monotonic map from doubles to entries, each of which holds the first bin to search. */
typedef struct fj_guide_table {
    const uint32_t *first_bins; /* nullptr: every search starts at bin 0 */
    uint32_t search_length;     /* in bins */
    uint32_t entry_count;
    bool is_logarithmic; /* entries have equal widths in order keys, not in values */
    double origin, scale;
} fj_guide_table;

/* Constants for 32-bit values modulo a bin_count below FJ_SMALL_MODULUS_LIMIT. */
typedef struct fj_small_modulus {
    uint32_t xor_mask;         /* makes each 16-bit half of a value signed */
    uint32_t upper_half_scale; /* 2^16 mod bin_count */
    uint32_t reciprocal;       /* 2^32 / bin_count, rounded up */
    uint32_t bias;             /* cancels xor_mask, and rounds the fraction up to 16 bits */
} fj_small_modulus;

typedef struct fj_binning_params {
    uint32_t bin_count;
    uint32_t prefetch_distance; /* in bytes */
    bool is_signed;
    double low, high; /* the outer edges */

    /* Uniform bins. value * scale + offset is 1.5 * 2^20 plus the value's coordinate in bins. That
     * estimate is invalid within error_margin / 2^32 bins above an integer. */
    double step, scale, offset;
    uint32_t error_margin; /* UINT32_MAX: do not estimate */

    /* Modulo bins, by Barrett reduction. */
    uint64_t reciprocal;       /* UINT64_MAX / bin_count */
    uint32_t upper_half_scale; /* congruent to 2^32 */
    uint32_t negative_bias;    /* a multiple of bin_count of at least 2^31; 0 if unsigned */
    fj_small_modulus small_modulus;

    /* Tabulated edges. */
    const double *edges;
    fj_guide_table guide_table;
} fj_binning_params;

/* Returns whether it wrote a sentinel. It may write up to the next multiple of a vector. For
 * index32, `values` may equal `indices`. */
typedef bool fj_binning_fn(const fj_binning_params *params, const void *values, size_t count,
                           uint32_t *indices);

struct fj_binning_kernels {
    fj_binning_fn *index32, *index64;
    fj_binning_fn *mask32, *mask64, *small_modulo32, *modulo32, *modulo64;
    fj_binning_fn *uniform_f32, *uniform_f64, *linear_search, *binary_search;
    fj_binning_fn *guide_entries; /* writes indices of guide table entries, not of bins */
};

/* ---- Remapping ---- */

/* The bin index that replaces each sentinel. */
typedef struct fj_sentinel_bins {
    uint32_t below, above, nan;
} fj_sentinel_bins;

struct fj_remap_kernels {
    /* Adds the sentinels' counts to `outside`. It may write up to the next multiple of a vector. */
    void (*remap_sentinels)(uint32_t *indices, size_t count, fj_sentinel_bins replacements,
                            fj_outside *outside);
    /* Sets x[i] to x[i] * y_count + y[i]. */
    void (*flatten)(uint32_t *x, const uint32_t *y, size_t count, uint32_t y_count);
    /* The same where either may be a sentinel. A point with a NaN is counted in outside->nan, and
     * any other point with a sentinel in outside->above. */
    void (*flatten_with_sentinels)(uint32_t *x, const uint32_t *y, size_t count, uint32_t x_count,
                                   uint32_t y_count, bool clamps, uint32_t overflow_bin,
                                   fj_outside *outside);
    /* Adds table_indices[i] * bin_count to indices[i]. A sentinel becomes 0. */
    void (*add_table_offsets)(uint32_t *indices, const uint8_t *table_indices, size_t count,
                              uint32_t bin_count);
    /* Updates of one bin form a store-to-load dependency chain. If the block is sorted or skewed,
     * this replaces hot_bins[k] with first_replica_bin + k in each of its FJ_STREAM_COUNT
     * subranges, and returns true. The decision is the same on every tier. */
    bool (*replicate_hot_bins)(uint32_t *indices, size_t count, uint32_t first_replica_bin,
                               uint32_t *hot_bins);
    /* Sets indices[i] to overflow_bin where values[i] is NaN. */
    void (*remap_nans)(uint32_t *indices, const double *values, size_t count,
                       uint32_t overflow_bin);
    bool (*are_edges_sorted)(const double *edges, size_t bin_count);
};

/* ---- Masking, of at most one block. A nonzero mask byte selects its element. ---- */

struct fj_mask_kernels {
    size_t (*count_selected)(const uint8_t *mask, size_t count);
    /* Replaces each index that is not selected. */
    void (*replace_masked)(uint32_t *indices, const uint8_t *mask, size_t count,
                           uint32_t replacement);
    /* Copies the bytes to `output`, and returns their count. It omits vectors without a selected
     * byte, and writes zero for the other bytes that are not selected. */
    size_t (*select_bytes)(const uint8_t *bytes, const uint8_t *mask, size_t count,
                           uint8_t *output);
};

/* ---- Counting ---- */

/* The layout of one thread's counters. They start as zero bytes, and count 2^32 - 1 values. */
typedef struct fj_counter_layout {
    enum {
        FJ_COUNT_REPLICAS,
        FJ_COUNT_PAIRS,
        FJ_COUNT_SORTED_PAIRS,
        FJ_COUNT_ONE_HOT,
        FJ_COUNT_BIT_PLANES
    } algorithm;
    uint32_t bin_count;
    uint32_t replica_count;  /* sub-histograms that take values round-robin */
    uint32_t replica_stride; /* in counters */
    size_t size;             /* in bytes */
} fj_counter_layout;

/* Whether count_indices() follows a cursor's slice_distance. The other algorithms either are slower
 * than memory or do not prefetch. */
static inline bool fj_counts_split_blocks(const fj_counter_layout *layout)
{
    return layout->algorithm == FJ_COUNT_ONE_HOT || layout->algorithm == FJ_COUNT_SORTED_PAIRS;
}

struct fj_count_kernels {
    fj_counter_layout (*choose_layout)(uint32_t bin_count, size_t value_count, size_t l1_size);
    /* May overwrite all FJ_BIN_BLOCK_LENGTH indices. */
    void (*count_indices)(const fj_counter_layout *layout, void *counters, uint32_t *indices,
                          size_t count, const fj_prefetch_cursor *cursor);
    /* For any number of bytes, each of which is its own bin index. */
    fj_counter_layout (*choose_byte_layout)(size_t value_count, size_t l1_size);
    void (*count_bytes)(const fj_counter_layout *layout, void *counters, const uint8_t *bytes,
                        size_t count, const fj_prefetch_cursor *cursor);
    /* The two stages of FJ_COUNT_SORTED_PAIRS, for one block of bytes that are 1 to 4 apart. The
     * first may read up to the element after the block, and the second may modify `pairs`. */
    void (*encode_pairs)(const uint8_t *bytes, size_t stride, uint16_t *pairs);
    void (*count_pairs)(const fj_counter_layout *layout, void *counters, uint16_t *pairs,
                        const fj_prefetch_cursor *cursor);
    /* Bins and counts a block of 32-bit values in FJ_FUSED_SLICE_COUNT slices, modulo a bin count
     * that is a power of two. Only where fj_counts_split_blocks(), and for FJ_COUNT_PAIRS. */
    void (*count_low_bits)(const fj_counter_layout *layout, void *counters, const void *values,
                           const fj_prefetch_cursor *cursor);
    /* Stores or adds the count of bin i in totals[i], for i in [begin, end). */
    void (*flush_counters)(const fj_counter_layout *layout, const void *counters, size_t begin,
                           size_t end, bool accumulates, uint64_t *totals);
};

/* In-place counting of a full block of 16-bit bin indices, in one array of 32-bit counters. */
struct fj_u16_count_kernels {
    /* Whether all indices are below `limit`, and too few repeat to form dependency chains. */
    bool (*is_countable)(const void *indices, uint32_t limit);
    /* `mask` may be nullptr. */
    void (*count_indices)(uint32_t *counters, const void *indices, const uint8_t *mask,
                          const fj_prefetch_cursor *cursor);
};

/* ---- Radix partition of one tile ---- */

enum { FJ_CURSORS_PER_PARTITION = 4 };

typedef struct fj_partition_cursors {
    unsigned local_bits; /* a partition has 2^local_bits bins */
    size_t partition_count;
    uint32_t *offsets; /* FJ_CURSORS_PER_PARTITION rows of partition_count, used round-robin */
} fj_partition_cursors;

struct fj_partition_kernels {
    /* Adds the length of each partition to its cursors. */
    void (*count_partitions)(const fj_partition_cursors *cursors, const uint32_t *indices,
                             size_t count, fj_prefetch_cursor prefetch_cursor);
    /* Writes the low local_bits of each index at its partition's first cursor. If is_skewed, it
     * uses all cursors to shorten dependency chains, and is not stable. */
    void (*scatter)(const fj_partition_cursors *cursors, const uint32_t *indices, size_t count,
                    bool is_skewed, uint16_t *local_bins);
    /* Stable. Also moves the 8-byte `values` into `payload`. */
    void (*scatter_with_payload)(const fj_partition_cursors *cursors, const uint32_t *indices,
                                 const void *values, size_t count, uint16_t *local_bins,
                                 uint64_t *payload);
};

/* The kernels of the current tier. */
const struct fj_element_kernels *fj_get_element_kernels(fj_type type);
const struct fj_binning_kernels *fj_get_binning_kernels(void);
const struct fj_remap_kernels *fj_get_remap_kernels(void);
const struct fj_mask_kernels *fj_get_mask_kernels(void);
const struct fj_count_kernels *fj_get_count_kernels(void);
const struct fj_u16_count_kernels *fj_get_u16_count_kernels(void);
const struct fj_partition_kernels *fj_get_partition_kernels(void);

#endif
