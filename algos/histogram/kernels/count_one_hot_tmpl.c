/* The counting kernels of the AVX2 tier: one-hot counting for the smallest tables, sorted pairs up
 * to 256 bins, and replicated counters beyond. */
#include "algos/histogram/kernels/one_hot.h"
#include "algos/histogram/kernels/sorted_pairs.h"

static_assert((int)ONE_HOT_BLOCK_LENGTH == FJ_BIN_BLOCK_LENGTH, "the block lengths must match");

/* The cost is linear in the bin count, and above this it exceeds that of sorted pairs. */
enum { MAX_ONE_HOT_BINS = 88 };

static fj_counter_layout choose_layout(uint32_t bin_count, size_t value_count, size_t l1_size)
{
    if (bin_count > BYTE_VALUE_COUNT || value_count < ONE_HOT_BLOCK_LENGTH + 64 * (size_t)bin_count)
        return make_replica_layout(bin_count, bin_count, value_count, l1_size);
    if (bin_count > MAX_ONE_HOT_BINS)
        return choose_sorted_pair_layout(bin_count, value_count, l1_size);
    return (fj_counter_layout){.algorithm = FJ_COUNT_ONE_HOT,
                               .bin_count = bin_count,
                               .size = fj_div_up(bin_count, 8) * sizeof(one_hot_octet)};
}

/* The shuffle takes bytes modulo ONE_HOT_PERIOD, so the total of bin b includes bins b + 16, b + 32
 * and so on. Subtracting the period makes the bytes of finished bins negative, which drops them. */
static void count_one_hot(one_hot_octet *octets, size_t octet_count, __m256i *rows,
                          fj_prefetch_cursor cursor)
{
    size_t step_count = fj_div_up(FJ_BIN_BLOCK_LENGTH / FJ_STREAM_COUNT, octet_count);
    for (size_t i = 0; i < octet_count; i++) {
        fj_prefetch_steps(&cursor, step_count);
        if (i && i % 2 == 0)
            add_block_to_octet(&octets[i], rows, false, true);
        else
            add_block_to_octet(&octets[i], rows, i % 2, false);
    }
}

static void count_rows(const fj_counter_layout *layout, void *counters, __m256i *rows,
                       const fj_prefetch_cursor *cursor)
{
    if (layout->algorithm == FJ_COUNT_ONE_HOT) {
        count_one_hot(counters, fj_div_up(layout->bin_count, 8), rows, *cursor);
        return;
    }
    alignas(FJ_CACHE_LINE) uint16_t pairs[PAIR_ROW_COUNT * COLUMN_COUNT];
    encode_sorted_columns((const uint8_t *)rows, pairs);
    count_pairs(layout, counters, pairs, cursor);
}

static void count_indices(const fj_counter_layout *layout, void *counters, uint32_t *indices,
                          size_t count, const fj_prefetch_cursor *cursor)
{
    if (layout->algorithm == FJ_COUNT_REPLICAS ||
        (layout->algorithm == FJ_COUNT_SORTED_PAIRS && count < FJ_BIN_BLOCK_LENGTH)) {
        count_in_replicas(layout, counters, indices, count, cursor);
        return;
    }
    for (size_t i = count; i < FJ_BIN_BLOCK_LENGTH; i++)
        indices[i] = ONE_HOT_PADDING;
    __m256i rows[ONE_HOT_ROW_COUNT];
    for (size_t row = 0; row < ONE_HOT_ROW_COUNT; row++)
        rows[row] = (__m256i)vec_load_narrowed_u32(indices + row * VEC_BYTES);
    count_rows(layout, counters, rows, cursor);
}

static void count_low_bits(const fj_counter_layout *layout, void *counters, const void *values,
                           const fj_prefetch_cursor *cursor)
{
    enum { VECTORS_PER_ROW = VEC_BYTES / LANES, ROW_SIZE = VECTORS_PER_ROW * VEC_BYTES };
    uint32_t mask = layout->bin_count - 1;
    size_t slice_distance = cursor->slice_distance;
    __m256i rows[ONE_HOT_ROW_COUNT];
#pragma GCC unroll 8
    for (size_t row = 0; row < ONE_HOT_ROW_COUNT; row++) {
        const char *source = (const char *)values + row % FJ_FUSED_SLICE_COUNT * slice_distance +
                             row / FJ_FUSED_SLICE_COUNT * ROW_SIZE;
        vec indices[VECTORS_PER_ROW];
        for (size_t k = 0; k < VECTORS_PER_ROW; k++)
            indices[k] = vec_load(source + k * VEC_BYTES) & mask;
        rows[row] = (__m256i)vec_load_narrowed_u32((const uint32_t *)indices);
    }
    count_rows(layout, counters, rows, cursor);
}

static uint32_t get_aliased_total(const fj_counter_layout *layout, const one_hot_octet *octets,
                                  size_t bin)
{
    return bin < layout->bin_count ? get_octet_total(&octets[bin / 8], (int)(bin % 8)) : 0;
}

static uint32_t get_small_table_count(const fj_counter_layout *layout, const void *counters,
                                      size_t bin)
{
    return get_aliased_total(layout, counters, bin) -
           get_aliased_total(layout, counters, bin + ONE_HOT_PERIOD);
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
