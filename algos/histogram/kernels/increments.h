/* Counting by scalar increments of replicated 32-bit counters, which every tier uses for tables of
 * many bins. */
#ifndef FJ_HISTOGRAM_INCREMENTS_H
#define FJ_HISTOGRAM_INCREMENTS_H

#include "algos/histogram/kernels/prefetch_cursor.h"
#include "algos/simd/vec.h"

enum {
    BYTE_VALUE_COUNT = 256,
    MAX_REPLICA_COUNT = 8,
    COUNTERS_PER_CACHE_LINE = FJ_CACHE_LINE / sizeof(uint32_t),
};

extern const struct fj_remap_kernels INSTANCE(fj_remap_kernels);

/* Each replica has counter_count counters, followed by a replica bin for each stream. */
static inline fj_counter_layout make_replica_layout(uint32_t bin_count, size_t counter_count,
                                                    size_t value_count, size_t l1_size)
{
    /* An odd number of cache lines keeps the replicas of one bin from 4K aliasing. */
    size_t line_count = fj_div_up(counter_count + FJ_STREAM_COUNT, COUNTERS_PER_CACHE_LINE) | 1;
    size_t stride = line_count * COUNTERS_PER_CACHE_LINE;
    size_t max_counter_count = FJ_MIN_OF(l1_size * 3 / 4 / sizeof(uint32_t), value_count / 2);
    uint32_t replica_count =
        MAX_REPLICA_COUNT * stride <= max_counter_count ? MAX_REPLICA_COUNT : 1;
    return (fj_counter_layout){.algorithm = FJ_COUNT_REPLICAS,
                               .bin_count = bin_count,
                               .replica_count = replica_count,
                               .replica_stride = (uint32_t)stride,
                               .size = replica_count * stride * sizeof(uint32_t)};
}

ALWAYS_INLINE size_t load_index(const void *indices, bool is_bytes, size_t i)
{
    return is_bytes ? ((const uint8_t *)indices)[i] : ((const uint32_t *)indices)[i];
}

/* The same for consecutive constants `i`. Four bytes share a load, which shifts unpack. */
ALWAYS_INLINE size_t unpack_index(const void *indices, bool is_bytes, size_t i, uint32_t *packed)
{
    if (!is_bytes)
        return load_index(indices, false, i);
    if (i % sizeof *packed == 0)
        memcpy(packed, (const uint8_t *)indices + i, sizeof *packed);
    return *packed >> i % sizeof *packed * 8 & UINT8_MAX;
}

/* How a block's loop prefetches in each iteration, of MAX_REPLICA_COUNT indices. */
typedef enum { NO_PREFETCH, ONE_STEP, TWO_STEPS, FUSED_LINE } prefetch_pattern;

ALWAYS_INLINE void prefetch_in_iteration(fj_prefetch_cursor *cursor, prefetch_pattern pattern,
                                         size_t iteration)
{
    if (pattern == FUSED_LINE)
        fj_prefetch_fused_line(cursor, iteration);
    if (pattern == ONE_STEP || pattern == TWO_STEPS)
        fj_prefetch_step(cursor);
    if (pattern == TWO_STEPS)
        fj_prefetch_step(cursor);
}

ALWAYS_INLINE void increment_with_prefetch(const fj_counter_layout *layout, uint32_t *counters,
                                           const void *indices, bool is_bytes, size_t count,
                                           fj_prefetch_cursor cursor, prefetch_pattern pattern)
{
    uint32_t *replicas[MAX_REPLICA_COUNT];
    for (size_t k = 0; k < MAX_REPLICA_COUNT; k++) {
        replicas[k] = counters + (k & (layout->replica_count - 1)) * layout->replica_stride;
        __asm__("" : "+r"(replicas[k])); /* or GCC recomputes the sum for every increment */
    }
    size_t unrolled_count = count - count % MAX_REPLICA_COUNT;
    for (size_t i = 0; i < unrolled_count; i += MAX_REPLICA_COUNT) {
        prefetch_in_iteration(&cursor, pattern, i / MAX_REPLICA_COUNT);
        const char *run = (const char *)indices + i * (is_bytes ? 1 : sizeof(uint32_t));
        uint32_t packed = 0;
#pragma GCC unroll 8
        for (size_t k = 0; k < MAX_REPLICA_COUNT; k++)
            replicas[k][unpack_index(run, is_bytes, k, &packed)]++;
    }
    for (size_t i = unrolled_count; i < count; i++)
        counters[load_index(indices, is_bytes, i)]++;
}

ALWAYS_INLINE void increment_replicas(const fj_counter_layout *layout, uint32_t *counters,
                                      const void *indices, bool is_bytes, size_t count)
{
    increment_with_prefetch(layout, counters, indices, is_bytes, count, (fj_prefetch_cursor){},
                            NO_PREFETCH);
}

/* Counts a full block, in which each index encodes one value for ONE_STEP, and otherwise two.
 *
 * Consecutive increments of one counter form a store-to-load dependency chain. When replica_count
 * is 1, interleaving subranges of the block breaks short chains, and replicate_hot_bins() breaks
 * long ones. */
ALWAYS_INLINE void increment_full_block(const fj_counter_layout *layout, uint32_t *counters,
                                        uint32_t *indices, prefetch_pattern pattern,
                                        const fj_prefetch_cursor *start)
{
    size_t count = FJ_BIN_BLOCK_LENGTH / (pattern == ONE_STEP ? 1 : 2),
           stream_length = count / FJ_STREAM_COUNT;
    if (layout->replica_count > 1) {
        increment_with_prefetch(layout, counters, indices, false, count, *start, pattern);
        return;
    }
    uint32_t first_replica_bin = layout->replica_stride - FJ_STREAM_COUNT;
    uint32_t hot_bins[FJ_STREAM_COUNT];
    bool has_hot_bins =
        INSTANCE(fj_remap_kernels).replicate_hot_bins(indices, count, first_replica_bin, hot_bins);
    fj_prefetch_cursor cursor = *start;
    for (size_t i = 0; i < stream_length; i++) {
        prefetch_in_iteration(&cursor, pattern, i);
#pragma GCC unroll 8
        for (size_t k = 0; k < FJ_STREAM_COUNT; k++)
            counters[indices[k * stream_length + i]]++;
    }
    for (size_t k = 0; has_hot_bins && k < FJ_STREAM_COUNT; k++) {
        counters[hot_bins[k]] += counters[first_replica_bin + k];
        counters[first_replica_bin + k] = 0;
    }
}

static inline void count_in_replicas(const fj_counter_layout *layout, uint32_t *counters,
                                     uint32_t *indices, size_t count,
                                     const fj_prefetch_cursor *cursor)
{
    if (count == FJ_BIN_BLOCK_LENGTH)
        increment_full_block(layout, counters, indices, ONE_STEP, cursor);
    else
        increment_replicas(layout, counters, indices, false, count);
}

static inline void flush_replicas(const fj_counter_layout *layout, const uint32_t *counters,
                                  size_t begin, size_t end, bool accumulates, uint64_t *totals)
{
    for (size_t k = 0; k < layout->replica_count; k++, counters += layout->replica_stride) {
        for (size_t bin = begin; bin < end; bin++)
            totals[bin] = (accumulates ? totals[bin] : 0) + counters[bin];
        accumulates = true;
    }
}

#endif
