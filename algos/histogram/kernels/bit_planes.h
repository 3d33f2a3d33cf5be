/* Counts bytes on AVX-512 by bit slicing. Plane b holds bit b of 512 bytes, so an AND of planes and
 * their complements selects the bytes of one value, and a population count counts them. */
#ifndef FJ_HISTOGRAM_BIT_PLANES_H
#define FJ_HISTOGRAM_BIT_PLANES_H

#include "algos/simd/vec_ops.h"

enum {
    PLANE_LENGTH = 512,
    PLANE_BATCH_COUNT = 2,
    PLANE_BLOCK_LENGTH = PLANE_BATCH_COUNT * PLANE_LENGTH,
};

/* Of 64 bytes, stores the low six bits of those whose top two bits equal `quadrant`, and returns
 * their count. It writes 64 bytes. */
ALWAYS_INLINE size_t compress_quadrant(const uint8_t *bytes, unsigned quadrant, uint8_t *output)
{
    __m512i offsets = _mm512_loadu_si512(bytes) ^ _mm512_set1_epi8((char)(quadrant << 6));
    __mmask64 selection = _mm512_testn_epi8_mask(offsets, _mm512_set1_epi8((char)0xc0));
    /* The zero-masking form has a false dependency on its destination on some CPUs. */
    _mm512_storeu_si512(output, _mm512_mask_compress_epi8(offsets, selection, offsets));
    return (size_t)__builtin_popcountll(selection);
}

/* Replaces eight vectors of bytes with their eight bit planes, permuting the bytes. */
ALWAYS_INLINE void transpose_to_planes(__m512i rows[8])
{
    /* Transposes each 64-bit lane as an 8 x 8 bit matrix. */
    __m512i identity = _mm512_set1_epi64((long long)UINT64_C(0x8040201008040201));
    for (int i = 0; i < 8; i++)
        rows[i] = _mm512_gf2p8affine_epi64_epi8(identity, rows[i], 0);
    /* Four perfect shuffles move byte b of every lane to vector b. */
#pragma GCC unroll 4
    for (int round = 0; round < 4; round++) {
        __m512i shuffled[8];
        for (int i = 0; i < 4; i++) {
            shuffled[2 * i] = _mm512_unpacklo_epi8(rows[i], rows[i + 4]);
            shuffled[2 * i + 1] = _mm512_unpackhi_epi8(rows[i], rows[i + 4]);
        }
        for (int i = 0; i < 8; i++)
            rows[i] = shuffled[i];
    }
}

/* A 3-to-8 decoder: masks[v] selects the bytes whose bits in these three planes equal v. */
ALWAYS_INLINE void decode_planes(__m512i low, __m512i middle, __m512i high, __m512i masks[8])
{
    masks[0] = _mm512_ternarylogic_epi64(high, middle, low, 0x01);
    masks[1] = _mm512_ternarylogic_epi64(high, middle, low, 0x02);
    masks[2] = _mm512_ternarylogic_epi64(high, middle, low, 0x04);
    masks[3] = _mm512_ternarylogic_epi64(high, middle, low, 0x08);
    masks[4] = _mm512_ternarylogic_epi64(high, middle, low, 0x10);
    masks[5] = _mm512_ternarylogic_epi64(high, middle, low, 0x20);
    masks[6] = _mm512_ternarylogic_epi64(high, middle, low, 0x40);
    masks[7] = _mm512_ternarylogic_epi64(high, middle, low, 0x80);
}

/* Counts a full block of bytes or 32-bit indices. `sums` has a vector of partial counts for each
 * of 8 * octet_count values. */
ALWAYS_INLINE void count_bit_planes(const void *block, bool is_bytes, size_t octet_count,
                                    __m512i *sums)
{
    __m512i low[PLANE_BATCH_COUNT][8], middle[PLANE_BATCH_COUNT][8], high[PLANE_BATCH_COUNT][8];
#pragma GCC unroll 2
    for (size_t batch = 0; batch < PLANE_BATCH_COUNT; batch++) {
        __m512i planes[8];
        for (size_t i = 0; i < 8; i++) {
            size_t offset = batch * PLANE_LENGTH + i * VEC_BYTES;
            planes[i] = is_bytes ? _mm512_loadu_si512((const uint8_t *)block + offset)
                                 : (__m512i)vec_load_narrowed_u32((const uint32_t *)block + offset);
        }
        transpose_to_planes(planes);
        decode_planes(planes[0], planes[1], planes[2], low[batch]);
        decode_planes(planes[3], planes[4], planes[5], middle[batch]);
        decode_planes(planes[6], planes[7], _mm512_setzero_si512(), high[batch]);
    }
    for (size_t octet = 0; octet < octet_count; octet++, sums += 8) {
        __m512i first = middle[0][octet % 8] & high[0][octet / 8];
        __m512i second = middle[1][octet % 8] & high[1][octet / 8];
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++)
            sums[i] +=
                _mm512_popcnt_epi64(first & low[0][i]) + _mm512_popcnt_epi64(second & low[1][i]);
    }
}

#endif
