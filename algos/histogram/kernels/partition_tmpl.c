/* The count and scatter passes of a counting sort of one tile's bin indices by partition. */
#include "algos/histogram/kernels/prefetch_cursor.h"
#include "algos/simd/vec.h"

static void count_partitions(const fj_partition_cursors *cursors, const uint32_t *indices,
                             size_t count, fj_prefetch_cursor prefetch_cursor)
{
    uint32_t *lengths = cursors->offsets;
    size_t row_stride = cursors->partition_count, unrolled_count = count - count % FJ_STREAM_COUNT;
    unsigned bits = cursors->local_bits;
    for (size_t i = 0; i < unrolled_count; i += FJ_STREAM_COUNT) {
        fj_prefetch_step(&prefetch_cursor);
#pragma GCC unroll 8
        for (size_t k = 0; k < FJ_STREAM_COUNT; k++)
            (lengths + k % FJ_CURSORS_PER_PARTITION * row_stride)[indices[i + k] >> bits]++;
    }
    for (size_t i = unrolled_count; i < count; i++)
        lengths[indices[i] >> bits]++;
}

ALWAYS_INLINE void scatter_with_rows(size_t row_count, const fj_partition_cursors *cursors,
                                     const uint32_t *indices, size_t count, uint16_t *local_bins)
{
    uint32_t *offsets = cursors->offsets, mask = (UINT32_C(1) << cursors->local_bits) - 1;
    size_t row_stride = cursors->partition_count, unrolled_count = count - count % FJ_STREAM_COUNT;
    unsigned bits = cursors->local_bits;
    for (size_t i = 0; i < unrolled_count; i += FJ_STREAM_COUNT) {
#pragma GCC unroll 8
        for (size_t k = 0; k < FJ_STREAM_COUNT; k++) {
            uint32_t bin = indices[i + k], *row = offsets + k % row_count * row_stride;
            local_bins[row[bin >> bits]++] = (uint16_t)(bin & mask);
        }
    }
    for (size_t i = unrolled_count; i < count; i++)
        local_bins[offsets[indices[i] >> bits]++] = (uint16_t)(indices[i] & mask);
}

static void scatter_indices(const fj_partition_cursors *cursors, const uint32_t *indices,
                            size_t count, bool is_skewed, uint16_t *local_bins)
{
    if (is_skewed)
        scatter_with_rows(FJ_CURSORS_PER_PARTITION, cursors, indices, count, local_bins);
    else
        scatter_with_rows(1, cursors, indices, count, local_bins);
}

static void scatter_with_payload(const fj_partition_cursors *cursors, const uint32_t *indices,
                                 const void *values, size_t count, uint16_t *local_bins,
                                 uint64_t *payload)
{
    uint32_t *offsets = cursors->offsets, mask = (UINT32_C(1) << cursors->local_bits) - 1;
    unsigned bits = cursors->local_bits;
    for (size_t i = 0; i < count; i++) {
        const uint64_t *value = (const uint64_t *)values + i;
        if (i % FJ_STREAM_COUNT == 0)
            fj_prefetch_cache_line(value, FJ_BIN_PREFETCH_DISTANCE);
        uint32_t bin = indices[i], offset = offsets[bin >> bits]++;
        local_bins[offset] = (uint16_t)(bin & mask);
        memcpy(&payload[offset], value, sizeof *value);
    }
}

const struct fj_partition_kernels INSTANCE(fj_partition_kernels) = {
    .count_partitions = count_partitions,
    .scatter = scatter_indices,
    .scatter_with_payload = scatter_with_payload,
};
