/* Counts two bytes with each increment, in a joint histogram indexed by 256 * difference + minimum.
 * Unless the data is smooth, a sorting network pairs each byte with a close one, so the counters in
 * use fit in the L1 cache.
 * The joint histogram follows the replicas, which count the unpaired values. */
#ifndef FJ_HISTOGRAM_SORTED_PAIRS_H
#define FJ_HISTOGRAM_SORTED_PAIRS_H

#include "algos/histogram/kernels/increments.h"
#include "algos/histogram/kernels/packed_indices.h"
#include "algos/simd/networks.h"

/* A block is a matrix. With sorted columns, pair row r comes from rows 2r and 2r + 1. */
enum {
    ROW_COUNT = 16,
    PAIR_ROW_COUNT = ROW_COUNT / 2,
    COLUMN_COUNT = FJ_BIN_BLOCK_LENGTH / ROW_COUNT,
    MEDIAN_ROW_OFFSET = PAIR_ROW_COUNT / 2 * COLUMN_COUNT,
};

static inline fj_counter_layout choose_sorted_pair_layout(uint32_t bin_count, size_t value_count,
                                                          size_t l1_size)
{
    fj_counter_layout layout = make_replica_layout(bin_count, bin_count, value_count, l1_size);
    size_t pair_counter_count = (size_t)bin_count * BYTE_VALUE_COUNT;
    if (value_count >= 4 * pair_counter_count) {
        layout.algorithm = FJ_COUNT_SORTED_PAIRS;
        layout.size += pair_counter_count * sizeof(uint32_t);
    }
    return layout;
}

/* Loads VEC_BYTES bytes that are `stride` apart, in any order. The offsets of the loads put those
 * bytes in distinct lanes, so no shuffle is needed. */
ALWAYS_INLINE vec_u8 load_unordered(const uint8_t *bytes, size_t stride)
{
    vec_u8 lanes = (vec_u8)((vec_u32)vec_iota() * 0x04040404 + 0x03020100), row = {};
#pragma GCC unroll 4
    for (size_t k = 0; k < stride; k++) {
        uint8_t offset = (uint8_t)(k * (VEC_BYTES - (stride % 2 == 0)));
        row |= (vec_u8)vec_load(bytes + offset) & (vec_u8)((lanes + offset) % (uint8_t)stride == 0);
    }
    return row;
}

/* Stores 256 * upper + lower for each lane, in any order. */
ALWAYS_INLINE void store_byte_pairs(vec_u8 lower, vec_u8 upper, uint16_t *pairs)
{
#if VEC_BYTES == 32
    vec_store(pairs, (vec)_mm256_unpacklo_epi8((__m256i)lower, (__m256i)upper));
    vec_store(pairs + VEC_BYTES / 2, (vec)_mm256_unpackhi_epi8((__m256i)lower, (__m256i)upper));
#else
    vec_store(pairs, (vec)(((vec_u16)lower & 0xff) | (vec_u16)upper << 8));
    vec_store(pairs + VEC_BYTES / 2, (vec)((vec_u16)lower >> 8 | ((vec_u16)upper & 0xff00)));
#endif
}

ALWAYS_INLINE void load_sorted_columns(const uint8_t *bytes, size_t stride, vec_u8 *rows)
{
#pragma GCC unroll 16
    for (size_t row = 0; row < ROW_COUNT; row++)
        rows[row] = load_unordered(bytes + row * VEC_BYTES * stride, stride);
    vec_sort_columns_u8(rows, ROW_COUNT);
}

/* `pitch` is the distance between pair rows, in pairs. */
ALWAYS_INLINE void store_pair_rows(const vec_u8 *rows, size_t pitch, uint16_t *pairs)
{
#pragma GCC unroll 8
    for (size_t row = 0; row < PAIR_ROW_COUNT; row++)
        store_byte_pairs(rows[2 * row], rows[2 * row + 1] - rows[2 * row], pairs + row * pitch);
}

/* Encodes a block of bin indices. Their tables are mostly too small to amortize a merge. */
static inline void encode_sorted_columns(const uint8_t *bytes, uint16_t *pairs)
{
#pragma GCC unroll 1
    for (size_t column = 0; column < COLUMN_COUNT; column += VEC_BYTES) {
        vec_u8 rows[ROW_COUNT];
        load_sorted_columns(bytes + column * ROW_COUNT, 1, rows);
        store_pair_rows(rows, COLUMN_COUNT, pairs + column);
    }
}

/* A bitonic merge of two sets of sorted columns, which halves the differences. */
static void encode_merged_columns(const vec_u8 *first, const vec_u8 *second, uint16_t *pairs)
{
#pragma GCC unroll 2
    for (size_t half = 0; half < 2; half++) {
        vec_u8 rows[ROW_COUNT];
#pragma GCC unroll 16
        for (size_t row = 0; row < ROW_COUNT; row++) {
            vec_u8 low = first[row], high = second[ROW_COUNT - 1 - row];
            vec_compare_exchange_u8(&low, &high);
            rows[row] = half ? high : low;
        }
#pragma GCC unroll 4
        for (size_t distance = ROW_COUNT / 2; distance != 0; distance /= 2)
#pragma GCC unroll 16
            for (size_t row = 0; row < ROW_COUNT; row++)
                if (!(row & distance))
                    vec_compare_exchange_u8(&rows[row], &rows[row | distance]);
        store_pair_rows(rows, COLUMN_COUNT / 2, pairs + half * MEDIAN_ROW_OFFSET);
        __asm__ volatile("" ::: "memory"); /* or GCC keeps both halves live, and spills them */
    }
}

/* Whether most bytes of a sample are close to their neighbors, as in a photograph. */
ALWAYS_INLINE bool is_smooth(const uint8_t *bytes, size_t stride)
{
    enum { MAX_DIFFERENCE = 24 };
    bytes += FJ_BIN_BLOCK_LENGTH / 2 * stride;
    vec_u8 low = load_unordered(bytes, stride);
    vec_u8 high = load_unordered(bytes + VEC_BYTES * stride, stride);
    vec_compare_exchange_u8(&low, &high);
    vec_u64 is_distant = (vec_u64)(high - low > MAX_DIFFERENCE);
    uint64_t lane_counts = 0;
    for (size_t i = 0; i < F64_LANES; i++)
        lane_counts += is_distant[i] & UINT64_MAX / UINT8_MAX;
    return lane_counts * (UINT64_MAX / UINT8_MAX) >> 56 <= VEC_BYTES / 4;
}

/* Smooth data needs no sort. Noise needs long columns, since the input shares the L1 cache. */
ALWAYS_INLINE void encode_block(const uint8_t *bytes, size_t stride, uint16_t *pairs)
{
    if (is_smooth(bytes, stride)) {
#pragma GCC unroll 2
        for (size_t i = 0; i < FJ_BIN_BLOCK_LENGTH / 2; i += VEC_BYTES) {
            vec_u8 low = load_unordered(bytes + 2 * i * stride, stride);
            vec_u8 high = load_unordered(bytes + (2 * i + VEC_BYTES) * stride, stride);
            vec_compare_exchange_u8(&low, &high);
            store_byte_pairs(low, high - low, pairs + i);
        }
        return;
    }
    vec_u8 sorted[COLUMN_COUNT / VEC_BYTES][ROW_COUNT];
#pragma GCC unroll 1
    for (size_t i = 0; i < COLUMN_COUNT / VEC_BYTES; i++) {
        vec_u8 rows[ROW_COUNT];
        load_sorted_columns(bytes + i * VEC_BYTES * ROW_COUNT * stride, stride, rows);
#pragma GCC unroll 16
        for (size_t row = 0; row < ROW_COUNT; row++)
            sorted[i][row] = rows[row];
    }
    for (size_t i = 0; i < COLUMN_COUNT / VEC_BYTES / 2; i++)
        encode_merged_columns(sorted[2 * i], sorted[2 * i + 1], pairs + i * VEC_BYTES);
}

static void encode_pairs(const uint8_t *bytes, size_t stride, uint16_t *pairs)
{
    if (stride == 1)
        encode_block(bytes, 1, pairs);
    else if (stride == 2)
        encode_block(bytes, 2, pairs);
    else if (stride == 3)
        encode_block(bytes, 3, pairs);
    else
        encode_block(bytes, 4, pairs);
}

/* If hot_pair fills most of the median row, its increments would form a dependency chain. This then
 * replaces it with first_replica + r in each pair row r, and returns true. */
ALWAYS_INLINE bool replicate_hot_pair(uint16_t *pairs, uint16_t hot_pair, uint16_t first_replica)
{
    enum { SAMPLE_LENGTH = 16 };
    uint16_t match_count = 0;
#pragma GCC unroll 1
    for (size_t i = 0; i < SAMPLE_LENGTH; i++)
        match_count += pairs[MEDIAN_ROW_OFFSET + i] == hot_pair;
    if (match_count <= SAMPLE_LENGTH / 2)
        return false;
    for (size_t row = 0; row < PAIR_ROW_COUNT; row++, pairs += COLUMN_COUNT)
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            pairs[i] = pairs[i] == hot_pair ? (uint16_t)(first_replica + row) : pairs[i];
    return true;
}

ALWAYS_INLINE bool is_constant(const uint16_t *pairs)
{
    enum { PAIR_COUNT = PAIR_ROW_COUNT * COLUMN_COUNT };
    /* One rarely true condition is predictable. */
    if ((pairs[0] ^ pairs[PAIR_COUNT - 1]) | (pairs[1] ^ pairs[PAIR_COUNT - 2]) |
        (pairs[2] ^ pairs[MEDIAN_ROW_OFFSET]))
        return false;
    uint16_t difference_bits = 0;
    for (size_t i = 0; i < PAIR_COUNT; i++)
        difference_bits |= pairs[i] ^ pairs[0];
    return difference_bits == 0;
}

static void count_pairs(const fj_counter_layout *layout, void *counters, uint16_t *pairs,
                        const fj_prefetch_cursor *start)
{
    enum { STEP = 2 * PACKED_INDEX_COUNT }; /* in columns */
    fj_prefetch_cursor cursor = *start;
    /* These counters are unused, since the maximum difference implies a minimum of zero. */
    uint16_t first_replica = (uint16_t)(layout->bin_count * BYTE_VALUE_COUNT - PAIR_ROW_COUNT);
    uint16_t hot_pair = pairs[MEDIAN_ROW_OFFSET];
    uint32_t *pair_counters =
        (uint32_t *)counters + (size_t)layout->replica_count * layout->replica_stride;
    if (is_constant(pairs)) {
        fj_prefetch_steps(&cursor, FJ_BIN_BLOCK_LENGTH / FJ_STREAM_COUNT);
        pair_counters[hot_pair] += PAIR_ROW_COUNT * COLUMN_COUNT;
        return;
    }
    bool is_replicated = replicate_hot_pair(pairs, hot_pair, first_replica);
#pragma GCC unroll 1
    for (size_t column = 0; column < COLUMN_COUNT; column += STEP) {
        fj_prefetch_steps(&cursor, STEP * ROW_COUNT / FJ_STREAM_COUNT);
#pragma GCC unroll 2
        for (size_t offset = 0; offset < STEP; offset += PACKED_INDEX_COUNT)
#pragma GCC unroll 8
            for (size_t row = 0; row < PAIR_ROW_COUNT; row++)
                increment_packed(pair_counters, pairs + row * COLUMN_COUNT + column + offset, true);
    }
    for (size_t row = 0; is_replicated && row < PAIR_ROW_COUNT; row++) {
        pair_counters[hot_pair] += pair_counters[first_replica + row];
        pair_counters[first_replica + row] = 0;
    }
}

static fj_counter_layout choose_byte_layout(size_t value_count, size_t l1_size)
{
    return choose_sorted_pair_layout(BYTE_VALUE_COUNT, value_count, l1_size);
}

static void count_bytes(const fj_counter_layout *layout, void *counters, const uint8_t *bytes,
                        size_t count, const fj_prefetch_cursor *start)
{
    fj_prefetch_cursor cursor = *start;
    for (; layout->algorithm == FJ_COUNT_SORTED_PAIRS && count >= FJ_BIN_BLOCK_LENGTH;
         bytes += FJ_BIN_BLOCK_LENGTH, count -= FJ_BIN_BLOCK_LENGTH) {
        alignas(FJ_CACHE_LINE) uint16_t pairs[PAIR_ROW_COUNT * COLUMN_COUNT];
        encode_pairs(bytes, 1, pairs);
        count_pairs(layout, counters, pairs, &cursor);
        fj_skip_steps(&cursor, FJ_BIN_BLOCK_LENGTH / FJ_STREAM_COUNT);
    }
    increment_replicas(layout, counters, bytes, true, count);
}

/* Flushes the replicas, and both marginals of the joint histogram if the layout has one. */
static inline void flush_sorted_pairs(const fj_counter_layout *layout, const uint32_t *counters,
                                      size_t begin, size_t end, bool accumulates, uint64_t *totals)
{
    flush_replicas(layout, counters, begin, end, accumulates, totals);
    if (layout->algorithm != FJ_COUNT_SORTED_PAIRS)
        return;
    const uint32_t *row = counters + (size_t)layout->replica_count * layout->replica_stride;
    uint32_t sums[BYTE_VALUE_COUNT] = {};
    for (size_t difference = 0; difference < layout->bin_count; difference++) {
        for (size_t bin = begin; bin < FJ_MIN_OF(end, layout->bin_count - difference); bin++)
            sums[bin] += row[bin];
        for (size_t bin = FJ_MAX_OF(begin, difference); bin < end; bin++)
            sums[bin] += row[bin - difference];
        row += BYTE_VALUE_COUNT;
    }
    for (size_t bin = begin; bin < end; bin++)
        totals[bin] += sums[bin];
}

/* The count of `bin` under the including tier's algorithm for the smallest tables. */
static uint32_t get_small_table_count(const fj_counter_layout *layout, const void *counters,
                                      size_t bin);

static void flush_counters(const fj_counter_layout *layout, const void *counters, size_t begin,
                           size_t end, bool accumulates, uint64_t *totals)
{
    if (layout->algorithm == FJ_COUNT_REPLICAS || layout->algorithm == FJ_COUNT_SORTED_PAIRS) {
        flush_sorted_pairs(layout, counters, begin, end, accumulates, totals);
        return;
    }
    for (size_t bin = begin; bin < end; bin++)
        totals[bin] =
            (accumulates ? totals[bin] : 0) + get_small_table_count(layout, counters, bin);
}

#endif
