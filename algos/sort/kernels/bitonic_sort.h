/* The quicksort's base case, as in vqsort: a matrix of up to 16 vectors is sorted by a sorting
 * network on its columns, bitonic merges across them, and a transposition. Every loop unrolls
 * completely, so the matrix stays in registers. */
#ifndef FJ_SORT_BITONIC_SORT_H
#define FJ_SORT_BITONIC_SORT_H

#include "algos/simd/networks.h"
#include "algos/sort/kernels/total_order_key.h"

enum {
    MAX_ROWS = FJ_MAX_NETWORK_ROWS,
    MAX_BITONIC_COUNT = MAX_ROWS * LANES,
    GROUP_LANES = 16 / sizeof(elem) /* shuffles within 128-bit groups are the cheapest */
};

#define UNROLLED _Pragma("GCC unroll 64")

/* An unrolled loop over [0, count), for a `count` up to MAX_ROWS. */
#define EACH_ROW(row, count) UNROLLED for (int row = 0; row < MAX_ROWS; row++) if (row < (count))

/* Interleaves the lower or upper halves of `a` and `b`, within each group or across the vector. */
ALWAYS_INLINE vec interleave_halves(vec a, vec b, bool upper, bool within_groups)
{
#define LOWER_INDEX(lane, span)                                                                    \
    ((lane) / (span) * (span) + (lane) % (span) / 2 + (lane) % 2 * LANES)
#define UPPER_INDEX(lane, span) (LOWER_INDEX(lane, span) + (span) / 2)
#define INTERLEAVE(span)                                                                           \
    (upper ? __builtin_shufflevector(a, b, EACH_LANE(UPPER_INDEX, span))                           \
           : __builtin_shufflevector(a, b, EACH_LANE(LOWER_INDEX, span)))
    return within_groups ? INTERLEAVE(GROUP_LANES) : INTERLEAVE(LANES);
}

/* Transposes each set of `span` consecutive rows, by log2(span) perfect shuffles. */
ALWAYS_INLINE void interleave_rows(vec *rows, int row_count, int span, bool within_groups)
{
    EACH_ROW (round, __builtin_ctz((unsigned)span)) {
        vec shuffled[MAX_ROWS];
        EACH_ROW (row, row_count) {
            int first = row / span * span + row % span / 2;
            shuffled[row] =
                interleave_halves(rows[first], rows[first + span / 2], row % 2, within_groups);
        }
        EACH_ROW (row, row_count)
            rows[row] = shuffled[row];
    }
}

/* Exchanges the lanes of *a whose index has `bit` set with those of *b whose index has it clear. */
ALWAYS_INLINE void exchange_lanes(vec *a, vec *b, int bit)
{
#define A_INDEX(lane, bit) ((lane) & (bit) ? (lane) - (bit) + LANES : (lane))
#define B_INDEX(lane, bit) ((lane) & (bit) ? (lane) + LANES : (lane) + (bit) % LANES)
#define SHUFFLE(index, bit) __builtin_shufflevector(old_a, old_b, EACH_LANE(index, bit))
    vec old_a = *a, old_b = *b;
    *a = bit == 2 ? SHUFFLE(A_INDEX, 2) : bit == 4 ? SHUFFLE(A_INDEX, 4) : SHUFFLE(A_INDEX, 8);
    *b = bit == 2 ? SHUFFLE(B_INDEX, 2) : bit == 4 ? SHUFFLE(B_INDEX, 4) : SHUFFLE(B_INDEX, 8);
}

/* Rearranges the matrix into column-major order. */
ALWAYS_INLINE void transpose_rows(vec *rows, int row_count)
{
    if (row_count < LANES) {
        interleave_rows(rows, row_count, row_count, false);
        return;
    }
    interleave_rows(rows, row_count, GROUP_LANES, true);
    EACH_ROW (step, __builtin_ctz(LANES / GROUP_LANES)) {
        EACH_ROW (row, row_count)
            if (row & GROUP_LANES << step)
                exchange_lanes(&rows[row - (GROUP_LANES << step)], &rows[row], GROUP_LANES << step);
    }
    vec square_tiles[MAX_ROWS];
    EACH_ROW (row, row_count)
        square_tiles[row] = rows[row];
    EACH_ROW (row, row_count)
        rows[row % LANES * (row_count / LANES) + row / LANES] = square_tiles[row];
}

/* Lane i of the result is lane i ^ `bits` of `keys`. */
ALWAYS_INLINE vec permute_xor(vec keys, int bits)
{
    return bits == 1   ? vec_swap_adjacent(keys)
           : bits == 2 ? VEC_PERMUTE_XOR(keys, 2)
           : bits == 3 ? VEC_PERMUTE_XOR(keys, 3)
           : bits == 4 ? VEC_PERMUTE_XOR(keys, 4)
           : bits == 7 ? VEC_PERMUTE_XOR(keys, 7)
                       : VEC_PERMUTE_XOR(keys, 15);
}

/* Selects each lane by whether its index has `bit` set. */
ALWAYS_INLINE vec blend_lanes(vec if_clear, vec if_set, int bit)
{
#define BLEND_INDEX(lane, bit) ((lane) + ((lane) & (bit) ? LANES : 0))
#define BLEND(bit) __builtin_shufflevector(if_clear, if_set, EACH_LANE(BLEND_INDEX, bit))
    vec blended = bit == 1 ? BLEND(1) : bit == 2 ? BLEND(2) : bit == 4 ? BLEND(4) : BLEND(8);
    return vec_separate_shuffles(blended);
}

/* A bitonic merge of adjacent sorted runs of `run_width` columns each. */
ALWAYS_INLINE void merge_columns(vec *rows, int row_count, int run_width)
{
    if (run_width >= LANES)
        return;
    int mirror_bits = 2 * run_width - 1;
    EACH_ROW (row, (row_count + 1) / 2) {
        vec min = rows[row], max = permute_xor(rows[row_count - 1 - row], mirror_bits);
        vec_compare_exchange(&min, &max);
        rows[row_count - 1 - row] = permute_xor(blend_lanes(max, min, run_width), mirror_bits);
        rows[row] = blend_lanes(min, max, run_width);
    }
    /* Half-cleaners between columns, then between rows. */
    UNROLLED
    for (int step = 2; step >= 0; step--) {
        EACH_ROW (row, 1 << step < run_width ? row_count : 0) {
            vec min = rows[row], max = permute_xor(min, 1 << step);
            vec_compare_exchange(&min, &max);
            rows[row] = blend_lanes(min, max, 1 << step);
        }
    }
    UNROLLED
    for (int step = 3; step >= 0; step--) {
        EACH_ROW (row, row_count)
            if (row & 1 << step)
                vec_compare_exchange(&rows[row - (1 << step)], &rows[row]);
    }
}

/* `convert` is encode_keys or decode_keys. */
ALWAYS_INLINE void convert_rows(vec *rows, int row_count, fj_key_order order,
                                vec (*convert)(vec, fj_key_order))
{
    if (order.is_float) {
        EACH_ROW (row, row_count)
            rows[row] = convert(rows[row], order);
    } else if (order.xor_mask) {
        EACH_ROW (row, row_count)
            rows[row] ^= (elem)order.xor_mask;
    }
}

/* The keys must fill at least the first row_count / 2 rows. */
ALWAYS_INLINE void sort_matrix(elem *keys, size_t count, fj_key_order order, int row_count)
{
    vec rows[MAX_ROWS], padding = decode_keys(vec_splat(ELEM_HIGHEST), order);
    EACH_ROW (row, row_count) {
        size_t offset = FJ_MIN_OF((size_t)row * LANES, count);
        rows[row] = row < row_count / 2 ? vec_load(keys + row * LANES)
                                        : vec_load_masked(keys + offset, count - offset, padding);
    }
    convert_rows(rows, row_count, order, encode_keys);
    vec_sort_columns(rows, row_count);
    merge_columns(rows, row_count, 1);
    merge_columns(rows, row_count, 2);
    merge_columns(rows, row_count, 4);
    merge_columns(rows, row_count, 8);
    transpose_rows(rows, row_count);
    convert_rows(rows, row_count, order, decode_keys);
    EACH_ROW (row, row_count) {
        size_t offset = FJ_MIN_OF((size_t)row * LANES, count);
        if (row < row_count / 2)
            vec_store(keys + row * LANES, rows[row]);
        else
            vec_store_masked(keys + offset, count - offset, rows[row]);
    }
}

/* `count` is at most MAX_BITONIC_COUNT. */
[[gnu::noinline, gnu::flatten]] static void sort_bitonic(elem *keys, size_t count,
                                                         fj_key_order order)
{
    if (count <= LANES)
        sort_matrix(keys, count, order, 1);
    else if (count <= 2 * LANES)
        sort_matrix(keys, count, order, 2);
    else if (count <= 4 * LANES)
        sort_matrix(keys, count, order, 4);
    else if (count <= 8 * LANES)
        sort_matrix(keys, count, order, 8);
    else
        sort_matrix(keys, count, order, 16);
}

#endif
