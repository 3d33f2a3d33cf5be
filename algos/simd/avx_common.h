/* What avx2.h and avx512.h share. */
#ifndef FJ_SIMD_AVX_COMMON_H
#define FJ_SIMD_AVX_COMMON_H

#ifdef FJ_EMULATE_AVX512
#include "algos/simd/avx512_emulation.h"
#else
#include <immintrin.h>
#endif

#include "algos/simd/vec.h"

/* Eight indices of a byte shuffle that broadcasts the lane which ends at byte `end`. */
ALWAYS_INLINE long long get_last_lane_indices(size_t end, size_t lane_bytes)
{
    const uint64_t each_byte = UINT64_C(0x0101010101010101);
    uint64_t offsets = UINT64_C(0x0706050403020100) & each_byte * (lane_bytes - 1);
    uint64_t indices = offsets + each_byte * (end - lane_bytes);
    return (long long)indices;
}

ALWAYS_INLINE size_t vec_count_at_most_f64(const double *bounds, double value)
{
    __m256d at_most = _mm256_cmp_pd(_mm256_set1_pd(value), _mm256_loadu_pd(bounds), _CMP_GE_OQ);
    return (size_t)__builtin_popcount((unsigned)_mm256_movemask_pd(at_most));
}

#endif
