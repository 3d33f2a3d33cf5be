/* The permutations that compress or partition a vector of 8 lanes. */
#ifndef FJ_SIMD_COMPRESS_TABLE_H
#define FJ_SIMD_COMPRESS_TABLE_H

#include <stdint.h>

/* Nibble i of fj_compress_table[mask] is the source lane of lane i: first the lanes whose bit in
 * `mask` is clear, then the others, each in ascending order. */
extern const uint32_t fj_compress_table[256];

#endif
