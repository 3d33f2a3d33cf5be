/* The counting kernels of the baseline tier. A small table counts two values with each increment,
 * in a square joint histogram with one more row for unpaired values. */
#include "algos/histogram/kernels/sorted_pairs.h"

enum { MAX_PAIRED_BINS = 128, PAIR_COUNT = FJ_BIN_BLOCK_LENGTH / 2 };

static fj_counter_layout choose_layout(uint32_t bin_count, size_t value_count, size_t l1_size)
{
    size_t counter_count = (size_t)bin_count * (bin_count + 1);
    if (bin_count > MAX_PAIRED_BINS || counter_count > l1_size / sizeof(uint32_t) ||
        value_count < 16 * counter_count + FJ_BIN_BLOCK_LENGTH)
        return make_replica_layout(bin_count, bin_count, value_count, l1_size);
    fj_counter_layout layout = make_replica_layout(bin_count, counter_count, value_count, l1_size);
    layout.algorithm = FJ_COUNT_PAIRS;
    return layout;
}

/* SSE2 multiplies only 16-bit lanes, which suffice. */
ALWAYS_INLINE vec encode_pair(vec first, vec second, uint32_t bin_count)
{
    typedef VECTOR_OF(uint16_t, 2 * LANES) halves;
    return (vec)((halves)first * (uint16_t)bin_count) + second;
}

static void count_indices(const fj_counter_layout *layout, void *counters, uint32_t *indices,
                          size_t count, const fj_prefetch_cursor *cursor)
{
    uint32_t bin_count = layout->bin_count;
    if (layout->algorithm == FJ_COUNT_REPLICAS) {
        count_in_replicas(layout, counters, indices, count, cursor);
    } else if (count < FJ_BIN_BLOCK_LENGTH) {
        uint32_t *unpaired_row = (uint32_t *)counters + (size_t)bin_count * bin_count;
        increment_replicas(layout, unpaired_row, indices, false, count);
    } else {
        for (size_t i = 0; i < PAIR_COUNT; i += LANES)
            vec_store(indices + i, encode_pair(vec_load(indices + i),
                                               vec_load(indices + PAIR_COUNT + i), bin_count));
        increment_full_block(layout, counters, indices, TWO_STEPS, cursor);
    }
}

static void count_low_bits(const fj_counter_layout *layout, void *counters, const void *values,
                           const fj_prefetch_cursor *cursor)
{
    enum { SLICE_LENGTH = FJ_BIN_BLOCK_LENGTH / FJ_FUSED_SLICE_COUNT };
    uint32_t bin_count = layout->bin_count, mask = bin_count - 1;
    alignas(FJ_CACHE_LINE) uint32_t pairs[PAIR_COUNT];
    for (size_t slice = 0; slice < FJ_FUSED_SLICE_COUNT; slice++) {
        const char *source = (const char *)values + slice * cursor->slice_distance;
#pragma GCC unroll 4
        for (size_t i = 0; i < SLICE_LENGTH / 2; i += LANES, source += 2 * VEC_BYTES)
            vec_store(pairs + slice * SLICE_LENGTH / 2 + i,
                      encode_pair(vec_load(source) & mask, vec_load(source + VEC_BYTES) & mask,
                                  bin_count));
    }
    increment_full_block(layout, counters, pairs, FUSED_LINE, cursor);
}

/* The sum of row `bin` and column `bin` over all replicas. */
static uint32_t get_small_table_count(const fj_counter_layout *layout, const void *counters,
                                      size_t bin)
{
    const uint32_t *replica = counters;
    size_t bin_count = layout->bin_count;
    uint32_t total = 0;
    for (size_t k = 0; k < layout->replica_count; k++, replica += layout->replica_stride) {
        for (size_t column = 0; column < bin_count; column++)
            total += replica[bin * bin_count + column];
        for (size_t row = 0; row <= bin_count; row++)
            total += replica[row * bin_count + bin];
    }
    return total;
}

const struct fj_count_kernels INSTANCE(fj_count_kernels) = {
    .choose_layout = choose_layout,
    .count_indices = count_indices,
    .choose_byte_layout = choose_byte_layout,
    .count_bytes = count_bytes,
    .encode_pairs = encode_pairs,
    .count_pairs = count_pairs,
    .count_low_bits = count_low_bits,
    .flush_counters = flush_counters,
};
