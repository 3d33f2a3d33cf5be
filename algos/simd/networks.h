/* Sorting networks for 1, 2, 4, 8 and 16 inputs, applied to all lanes of a vector at once. */
#ifndef FJ_SIMD_NETWORKS_H
#define FJ_SIMD_NETWORKS_H

#include "algos/simd/vec_ops.h"

enum { MAX_COMPARATOR_COUNT = 60 };

ALWAYS_INLINE int get_comparator_count(int input_count)
{
    return input_count == 16  ? MAX_COMPARATOR_COUNT
           : input_count == 8 ? 19
           : input_count == 4 ? 5
                              : input_count - 1;
}

/* The two hexadecimal digits of a comparator are the indices of its inputs. */
ALWAYS_INLINE const uint8_t *get_comparators(int input_count)
{
    /* Batcher's odd-even merge sort, which begins with the networks for 2 and 4 inputs. */
    static const uint8_t batcher_8[] = {0x01, 0x23, 0x02, 0x13, 0x12, 0x45, 0x67, 0x46, 0x57, 0x56,
                                        0x04, 0x15, 0x26, 0x37, 0x24, 0x35, 0x12, 0x34, 0x56};
    static const uint8_t green_16[] = {
        0x01, 0x23, 0x45, 0x67, 0x89, 0xab, 0xcd, 0xef, 0x02, 0x13, 0x46, 0x57, 0x8a, 0x9b, 0xce,
        0xdf, 0x04, 0x15, 0x26, 0x37, 0x8c, 0x9d, 0xae, 0xbf, 0x08, 0x19, 0x2a, 0x3b, 0x4c, 0x5d,
        0x6e, 0x7f, 0x5a, 0x69, 0x3c, 0x7b, 0xde, 0x48, 0x12, 0x14, 0x7d, 0x28, 0xbe, 0x24, 0x56,
        0x9a, 0xbd, 0x38, 0x7c, 0x35, 0x68, 0x79, 0xac, 0x34, 0x56, 0x78, 0x9a, 0xbc, 0x67, 0x89};
    return input_count == 16 ? green_16 : batcher_8;
}

/* For vectors of one integer type, defines:
 * - compare_exchange(), which leaves each lane's minimum in *low and its maximum in *high. With
 *   this order of operands, a target without those instructions compares only once.
 * - sort_columns(), which sorts each lane across `row_count` vectors, a constant after inlining. */
#define DEFINE_SORTING_NETWORK(vector, compare_exchange, sort_columns)                             \
    ALWAYS_INLINE void compare_exchange(vector *low, vector *high)                                 \
    {                                                                                              \
        vector a = *low, b = *high;                                                                \
        *low = vec_min(b, a);                                                                      \
        *high = vec_max(a, b);                                                                     \
    }                                                                                              \
    ALWAYS_INLINE void sort_columns(vector *rows, int row_count)                                   \
    {                                                                                              \
        const uint8_t *comparators = get_comparators(row_count);                                   \
        _Pragma("GCC unroll 64") for (int i = 0; i < MAX_COMPARATOR_COUNT; i++)                    \
        {                                                                                          \
            if (i < get_comparator_count(row_count))                                               \
                compare_exchange(&rows[comparators[i] >> 4], &rows[comparators[i] & 15]);          \
        }                                                                                          \
    }

DEFINE_SORTING_NETWORK(vec_signed, vec_compare_exchange, vec_sort_columns)
DEFINE_SORTING_NETWORK(vec_u8, vec_compare_exchange_u8, vec_sort_columns_u8)

#endif
