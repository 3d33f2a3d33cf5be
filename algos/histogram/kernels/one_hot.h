/* Counts small bytes on AVX2 by positional population count. A shuffle encodes eight values as
 * one-hot bytes, and a Harley-Seal tree of carry-save adders sums each bit position. */
#ifndef FJ_HISTOGRAM_ONE_HOT_H
#define FJ_HISTOGRAM_ONE_HOT_H

#include "algos/simd/vec_ops.h"

enum {
    ONE_HOT_TREE_DIGITS = 5,   /* which the tree of one block updates */
    ONE_HOT_RIPPLE_DIGITS = 3, /* above those; they defer counting the carries */
    ONE_HOT_DIGIT_COUNT = ONE_HOT_TREE_DIGITS + ONE_HOT_RIPPLE_DIGITS,
    ONE_HOT_ROW_COUNT = 1 << ONE_HOT_TREE_DIGITS,
    ONE_HOT_BLOCK_LENGTH = ONE_HOT_ROW_COUNT * VEC_BYTES,
    ONE_HOT_PERIOD = 16,    /* the shuffle takes bytes modulo this, and zeroes negative ones */
    ONE_HOT_PADDING = 0xff, /* stays negative after seven subtractions of the period */
};

/* The counts of eight consecutive values. */
typedef struct one_hot_octet {
    __m256i digits[ONE_HOT_DIGIT_COUNT]; /* a bit-sliced counter for each of the 256 positions */
    __m256i pending_carries;             /* out of the top digit */
    uint32_t carries[8];                 /* those that are no longer pending, for each value */
    uint32_t block_count;
} one_hot_octet;

/* Two bits at each position, encoded as (a, a ^ b). A full adder then takes four operations, not
 * five. */
typedef struct bit_pairs {
    __m256i first, parity;
} bit_pairs;

/* Adds four bits to *digit, and returns the two carries. */
ALWAYS_INLINE bit_pairs add_bit_pairs(__m256i *digit, bit_pairs a, bit_pairs b)
{
    __m256i partial_sum = *digit ^ a.parity;
    __m256i first = a.parity | (a.first ^ *digit);
    __m256i second = ~b.parity & (b.first ^ partial_sum);
    *digit = partial_sum ^ b.parity;
    return (bit_pairs){first ^ partial_sum, first ^ second};
}

/* Adds eight rows to the two lowest digits, and returns the carries. */
ALWAYS_INLINE bit_pairs add_eight_rows(__m256i *digits, __m256i *rows, __m256i encoding,
                                       bool subtracts_period)
{
    bit_pairs twos[2];
#pragma GCC unroll 2
    for (size_t half = 0; half < 2; half++, rows += 4) {
        __m256i bits[4];
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            if (subtracts_period)
                rows[i] = _mm256_add_epi8(rows[i], _mm256_set1_epi8(-ONE_HOT_PERIOD));
            bits[i] = _mm256_shuffle_epi8(encoding, rows[i]);
        }
        twos[half] = add_bit_pairs(&digits[0], (bit_pairs){bits[0], bits[0] ^ bits[1]},
                                   (bit_pairs){bits[2], bits[2] ^ bits[3]});
    }
    return add_bit_pairs(&digits[1], twos[0], twos[1]);
}

ALWAYS_INLINE uint32_t count_bytes_with_bit(__m256i bytes, int bit)
{
    return (uint32_t)__builtin_popcount(
        (unsigned)_mm256_movemask_epi8(_mm256_slli_epi16(bytes, 7 - bit)));
}

/* Adds the carry out of one block's tree. A position then carries out of the top digit at most once
 * in 2^ONE_HOT_RIPPLE_DIGITS blocks. */
ALWAYS_INLINE void add_tree_carry(one_hot_octet *octet, __m256i carry)
{
    for (size_t i = ONE_HOT_TREE_DIGITS; i < ONE_HOT_DIGIT_COUNT; i++) {
        __m256i digit = octet->digits[i];
        octet->digits[i] = digit ^ carry;
        carry &= digit;
    }
    carry |= octet->pending_carries;
    octet->pending_carries = carry;
    if (++octet->block_count % (1 << ONE_HOT_RIPPLE_DIGITS) != 0)
        return;
    octet->pending_carries = (__m256i){};
#pragma GCC unroll 8
    for (int bit = 0; bit < 8; bit++)
        octet->carries[bit] += count_bytes_with_bit(carry, bit);
}

/* Counts the bytes in the lower or upper half of the period. If subtracts_period, it first
 * subtracts ONE_HOT_PERIOD from `rows`, in place. */
ALWAYS_INLINE void add_block_to_octet(one_hot_octet *octet, __m256i *rows, bool is_upper_half,
                                      bool subtracts_period)
{
    const long long identity = (long long)UINT64_C(0x8040201008040201);
    __m256i encoding =
        is_upper_half ? (__m256i){0, identity, 0, identity} : (__m256i){identity, 0, identity, 0};
    __asm__ volatile("" : "+r"(rows));   /* or GCC hoists all the loads, and spills them */
    __m256i digits[ONE_HOT_TREE_DIGITS]; /* a local copy, which the stores cannot alias */
    for (size_t i = 0; i < ONE_HOT_TREE_DIGITS; i++)
        digits[i] = octet->digits[i];
    bit_pairs eights[2];
#pragma GCC unroll 2
    for (size_t half = 0; half < 2; half++, rows += 16) {
        bit_pairs fours = add_eight_rows(digits, rows, encoding, subtracts_period);
        eights[half] = add_bit_pairs(&digits[2], fours,
                                     add_eight_rows(digits, rows + 8, encoding, subtracts_period));
    }
    bit_pairs sixteens = add_bit_pairs(&digits[3], eights[0], eights[1]);
    __m256i carry = (sixteens.parity & digits[4]) | (~sixteens.parity & sixteens.first);
    digits[4] ^= sixteens.parity;
    for (size_t i = 0; i < ONE_HOT_TREE_DIGITS; i++)
        octet->digits[i] = digits[i];
    add_tree_carry(octet, carry);
}

static inline uint32_t get_octet_total(const one_hot_octet *octet, int bit)
{
    uint32_t total = octet->carries[bit] + count_bytes_with_bit(octet->pending_carries, bit);
    for (int digit = ONE_HOT_DIGIT_COUNT; digit--;)
        total = 2 * total + count_bytes_with_bit(octet->digits[digit], bit);
    return total;
}

#endif
