/* The counting kernels of the AVX-512 tier: bit planes up to 256 bins, and replicated counters
 * beyond. */
#include "algos/histogram/kernels/bit_planes.h"
#include "algos/histogram/kernels/increments.h"

enum {
    SUMS_PER_BIN = VEC_BYTES / sizeof(uint64_t),
    QUADRANT_COUNT = 4,
    QUADRANT_BINS = BYTE_VALUE_COUNT / QUADRANT_COUNT,
};

static_assert((int)PLANE_BLOCK_LENGTH == FJ_BIN_BLOCK_LENGTH, "the block lengths must match");

static fj_counter_layout choose_layout(uint32_t bin_count, size_t value_count, size_t l1_size)
{
    if (bin_count > BYTE_VALUE_COUNT || value_count < PLANE_BLOCK_LENGTH / 2 + 6 * bin_count)
        return make_replica_layout(bin_count, bin_count, value_count, l1_size);
    return (fj_counter_layout){.algorithm = FJ_COUNT_BIT_PLANES,
                               .bin_count = bin_count,
                               .size = fj_div_up(bin_count, 8) * 8 * VEC_BYTES};
}

static fj_counter_layout choose_byte_layout(size_t value_count, size_t l1_size)
{
    return choose_layout(BYTE_VALUE_COUNT, value_count, l1_size);
}

/* May pad a partial block with zeros. */
ALWAYS_INLINE void count_block(uint64_t *sums, size_t octet_count, void *block, bool is_bytes,
                               size_t count)
{
    if (count < PLANE_BLOCK_LENGTH / 4) {
        for (size_t i = 0; i < count; i++)
            sums[load_index(block, is_bytes, i) * SUMS_PER_BIN + i % SUMS_PER_BIN]++;
        return;
    }
    size_t size = is_bytes ? 1 : sizeof(uint32_t);
    if (count < PLANE_BLOCK_LENGTH) {
        memset((char *)block + count * size, 0, (PLANE_BLOCK_LENGTH - count) * size);
        sums[0] -= PLANE_BLOCK_LENGTH - count;
    }
    count_bit_planes(block, is_bytes, octet_count, (__m512i *)sums);
}

static void count_indices(const fj_counter_layout *layout, void *counters, uint32_t *indices,
                          size_t count, const fj_prefetch_cursor *cursor)
{
    /* Bit planes need no prefetch, since they finish before the binning stage's prefetches do. */
    if (layout->algorithm == FJ_COUNT_BIT_PLANES)
        count_block(counters, fj_div_up(layout->bin_count, 8), indices, false, count);
    else
        count_in_replicas(layout, counters, indices, count, cursor);
}

static void count_quadrant(uint64_t *sums, size_t quadrant, uint8_t *bytes, size_t count)
{
    count_block(sums + quadrant * QUADRANT_BINS * SUMS_PER_BIN, QUADRANT_BINS / 8, bytes, true,
                count);
}

/* The cost is linear in the bin count, so the bytes are first partitioned by their top two bits. */
static void count_bytes(const fj_counter_layout *layout, void *counters, const uint8_t *bytes,
                        size_t count, const fj_prefetch_cursor *start)
{
    if (layout->algorithm == FJ_COUNT_REPLICAS) {
        increment_replicas(layout, counters, bytes, true, count);
        return;
    }
    alignas(FJ_CACHE_LINE) uint8_t buffers[QUADRANT_COUNT][2 * PLANE_BLOCK_LENGTH + VEC_BYTES];
    size_t lengths[QUADRANT_COUNT] = {}, i = 0;
    fj_prefetch_cursor cursor = *start;
    while (i + VEC_BYTES <= count) {
        size_t end = FJ_MIN_OF(i + PLANE_BLOCK_LENGTH, count);
        for (; i + VEC_BYTES <= end; i += VEC_BYTES) {
            fj_prefetch_steps(&cursor, VEC_BYTES / FJ_STREAM_COUNT);
#pragma GCC unroll 4
            for (unsigned k = 0; k < QUADRANT_COUNT; k++)
                lengths[k] += compress_quadrant(bytes + i, k, buffers[k] + lengths[k]);
        }
#pragma GCC unroll 4
        for (size_t k = 0; k < QUADRANT_COUNT; k++) {
            if (lengths[k] >= PLANE_BLOCK_LENGTH) {
                lengths[k] -= PLANE_BLOCK_LENGTH;
                count_quadrant(counters, k, buffers[k] + lengths[k], PLANE_BLOCK_LENGTH);
            }
        }
    }
#pragma GCC unroll 4
    for (size_t k = 0; k < QUADRANT_COUNT; k++)
        count_quadrant(counters, k, buffers[k], lengths[k]);
    for (uint64_t *sums = counters; i < count; i++)
        sums[bytes[i] * SUMS_PER_BIN]++;
}

static void flush_counters(const fj_counter_layout *layout, const void *counters, size_t begin,
                           size_t end, bool accumulates, uint64_t *totals)
{
    if (layout->algorithm == FJ_COUNT_REPLICAS) {
        flush_replicas(layout, counters, begin, end, accumulates, totals);
        return;
    }
    const __m512i *sums = counters;
    for (size_t bin = begin; bin < end; bin++)
        totals[bin] =
            (accumulates ? totals[bin] : 0) + (uint64_t)_mm512_reduce_add_epi64(sums[bin]);
}

const struct fj_count_kernels INSTANCE(fj_count_kernels) = {
    .choose_layout = choose_layout,
    .count_indices = count_indices,
    .choose_byte_layout = choose_byte_layout,
    .count_bytes = count_bytes,
    .flush_counters = flush_counters,
};
